//! Real recordings of AMD's profilers, against the answers that they wrote beside them.

use std::collections::BTreeMap;
use std::path::Path;

use rtl_model::{OpKind, Trace};
use rusqlite::Connection;

use crate::rocprof_files::{counters, detail, shared, troubles};
use crate::rpd_files::read;

type Durations<'trace> = BTreeMap<&'trace str, Vec<i64>>;

fn op_durations(trace: &Trace, keep: fn(OpKind) -> bool) -> Durations<'_> {
    let mut durations = Durations::new();
    for op in trace.ops.rows().filter(|&op| keep(trace.ops.kind[op])) {
        durations.entry(trace.ops.name.get(op).unwrap()).or_default().push(trace.ops.duration(op));
    }
    durations
}

fn table(path: &Path) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn assert_equals_statistics(mut ours: Durations, statistics: &Path) {
    for row in table(statistics) {
        let all = ours.remove(row["Name"].as_str()).unwrap_or_else(|| panic!("{row:?}"));
        let (min, max) = (*all.iter().min().unwrap(), *all.iter().max().unwrap());
        let found = [
            ("Calls", all.len() as i64),
            ("TotalDurationNs", all.iter().sum()),
            ("MinNs", min),
            ("MaxNs", max),
        ];
        for (column, value) in found.into_iter().filter(|(column, _)| row.contains_key(*column)) {
            assert_eq!(value.to_string(), row[column], "{column} of {row:?}");
        }
    }
    assert!(ours.is_empty(), "{ours:?}");
}

#[test]
fn kernels_equal_amds_statistics() {
    let cases = [
        ("rocprofv3-csv/wave-gemm", "", "3785403_kernel_stats.csv"),
        ("rocprofv3-csv/flydsl-flash-attn", "", "discover_kernel_stats.csv"),
        ("rocprof-legacy/laplacian", "", "results.stats.csv"),
        ("rocprof-legacy/laplacian", "results.csv", "results.stats.csv"),
        ("rocprof-legacy/laplacian", "results.db", "results.stats.csv"),
    ];
    for (folder, file, statistics) in cases {
        let Some(folder) = shared(folder) else { return };
        let trace = read(&if file.is_empty() { folder.clone() } else { folder.join(file) });
        assert_equals_statistics(op_durations(&trace, |_| true), &folder.join(statistics));
        assert_eq!((trace.sources.len(), troubles(&trace)), (1, vec![]));
    }
}

#[test]
fn a_hip_trace_is_read_from_its_database() {
    let Some(folder) = shared("rocprof-legacy/hipkittens-hip-trace") else { return };
    let trace = read(&folder);
    assert!(detail(&trace, "duplicate_passed_over").contains("results.db was read, not"));
    assert_equals_statistics(
        op_durations(&trace, |kind| kind == OpKind::Kernel),
        &folder.join("results.stats.csv"),
    );
    assert_equals_statistics(
        op_durations(&trace, |kind| kind == OpKind::Copy),
        &folder.join("results.copy_stats.csv"),
    );
    let calls = &trace.calls;
    for domain in ["hip", "hsa"] {
        let mut durations = Durations::new();
        for call in calls.rows().filter(|&call| calls.domain.get(call) == Some(domain)) {
            durations
                .entry(calls.name.get(call).unwrap())
                .or_default()
                .push(calls.end[call] - calls.start[call]);
        }
        assert_equals_statistics(durations, &folder.join(format!("results.{domain}_stats.csv")));
    }
    assert!(trace.ops.call.iter().all(|call| call.is_some()));
    assert_eq!(trace.launches().unwrap().get(0).unwrap().bytes, Some(66_977_856));
}

#[test]
fn markers_alone_are_read_once_too() {
    let Some(folder) = shared("rocprof-legacy/matrix-transpose") else { return };
    let trace = read(&folder);
    assert_eq!((trace.markers.id.len(), trace.sources.len()), (500, 1));
}

#[test]
fn rocpd_equals_its_kernels_view() {
    let Some(path) = shared("rocpd/bmm-nov2025/15_results.db") else { return };
    let trace = read(&path);
    let database = Connection::open(format!("file:{}?immutable=1", path.display())).unwrap();
    let query = "SELECT k.name, json_array(dispatch_id, agent_type_index, queue_id, k.start, k.end,
            grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, k.pid, k.tid, r.start)
        FROM kernels k JOIN regions r USING (stack_id) ORDER BY k.start";
    let mut statement = database.prepare(query).unwrap();
    let theirs = statement.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap);
    let ops = &trace.ops;
    let ours = ops.rows().map(|op| {
        let (launch, thread) =
            (trace.launches().unwrap().get(op).unwrap(), trace.thread_of(op).unwrap());
        let own = [
            ops.id.get(op),
            trace.gpus[trace.gpu_of(op)].number,
            ops.queue.get(op),
            ops.start[op],
            ops.end[op],
        ];
        let host = [
            thread.pid.unwrap(),
            thread.tid.unwrap(),
            trace.calls.start[ops.call[op].row().unwrap()],
        ];
        let numbers = [&own[..], &launch.grid.unwrap(), &launch.workgroup.unwrap(), &host].concat();
        (ops.name.get(op).unwrap().to_owned(), serde_json::to_string(&numbers).unwrap())
    });
    assert_eq!(ours.collect::<Vec<_>>(), theirs.collect::<Vec<(String, String)>>());
    assert_eq!((ops.id.len(), trace.calls.id.len(), troubles(&trace)), (301, 623, vec![]));
    assert_eq!(trace.gpus[0].property("shader_engines"), Some("32"));
}

#[test]
fn vector_copies_have_every_counter_of_their_joined_table() {
    for workload in ["MI200", "MI300X_A1", "MI300X_A1_rocpd", "MI350"] {
        let Some(folder) = shared(&format!("rocprof-compute/vcopy-{workload}")) else { return };
        let trace = read(&folder);
        assert_eq!((trace.ops.id.len(), trace.gpus[0].property("wave_size")), (3, Some("64")));
        let rows = table(&folder.join("pmc_perf.csv"));
        for op in trace.ops.rows() {
            let mut expected = BTreeMap::<&str, f64>::new();
            for row in
                rows.iter().filter(|row| row["Dispatch_ID"] == trace.ops.id.get(op).to_string())
            {
                let long = row.get("Counter_Name").map(|name| (name, &row["Counter_Value"]));
                let blocks = ["SQ", "TCC_", "TCP_", "TA_", "TD_", "SPI_", "CP", "GRBM_"];
                let cells = row
                    .iter()
                    .chain(long)
                    .filter(|(name, _)| blocks.iter().any(|block| name.starts_with(block)));
                for (name, value) in cells {
                    *expected.entry(name.split('[').next().unwrap()).or_default() +=
                        value.parse::<f64>().unwrap();
                }
            }
            let ours = counters(&trace, op);
            assert!(expected.len() > 200);
            assert_eq!(ours.contains_key("SQ_LEVEL_WAVES_ACCUM"), workload != "MI350");
            for (name, value) in expected {
                assert_eq!(ours.get(name), Some(&value), "{name} of {workload}");
            }
        }
    }
}

#[test]
fn an_early_database_links_its_ops_to_calls() {
    let Some(folder) = shared("../casebook/rocprof-legacy/kokkos") else { return };
    let trace = read(&folder);
    let linked = trace.ops.call.iter().filter(|call| call.is_some()).count();
    assert_eq!((trace.ops.id.len(), linked, trace.gpus[0].pid), (42, 42, Some(1_094_896)));
}
