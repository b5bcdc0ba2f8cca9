//! What each dialect of RPD becomes in the model.

use rtl_model::{Launch, Link, OpKind, TextColumn, Trace, UNKNOWN};

use crate::rpd_files::{LITE, RPD, findings, kernels, read, trace_of, write};

fn texts(column: &TextColumn) -> Vec<&str> {
    (0..column.keys().len()).map(|row| column.get(row).unwrap_or("NULL")).collect()
}

/// The ids of the markers that `links` lead to; zero for none.
fn marker_ids(trace: &Trace, links: &[Link]) -> Vec<i64> {
    links.iter().map(|link| link.row().map_or(0, |row| trace.markers.id[row])).collect()
}

fn launches(trace: &Trace) -> Vec<Launch> {
    let launches = trace.launches().unwrap();
    trace.ops.rows().map(|op| launches.get(op).copied().unwrap_or_default()).collect()
}

#[test]
fn lite_links_kernels_to_markers_by_id_not_by_time() {
    let trace = trace_of(
        LITE,
        "INSERT INTO rocpd_op VALUES
            (1, -1, 0, NULL, 110, 120, 6, 3, 2),
            (2, -1, 0, NULL, 100, 130, 5, 3, 1),
            (3, -1, 0, NULL, 100, 130, 5, 3, 3),
            (4, 2, 139637976727552, 'hwq=0x7f wg=256,1,1 grid=1024,2,1', 9100000000000001,
                9100000000000004, 4, 2, 2),
            (5, 2, NULL, NULL, 115, 118, 4, 2, 0);
         INSERT INTO rocpd_metadata VALUES (1, 'pid', '77'), (2, 'synthetic', 'true')",
    );
    assert_eq!(Vec::from_iter(trace.ops.id.iter()), [5, 4]);
    assert_eq!(trace.ops.start, [115, 9_100_000_000_000_001]);
    assert_eq!(Vec::from_iter(trace.ops.queue.iter()), [UNKNOWN, 139_637_976_727_552]);
    assert_eq!(marker_ids(&trace, &trace.ops.marker), [0, 1]);
    assert_eq!(texts(&trace.markers.name), ["layer", "decode", "decode"]);
    assert_eq!(marker_ids(&trace, &trace.markers.parent), [2, 0, 0], "3 is another thread's");
    let shape = Launch { grid: Some([1024, 2, 1]), workgroup: Some([256, 1, 1]), bytes: None };
    assert_eq!(launches(&trace), [Launch::default(), shape]);
    assert_eq!((trace.gpus[0].number, trace.gpus[0].pid), (2, Some(77)));
    assert_eq!(
        (trace.sources[0].format_name().as_str(), trace.sources[0].synthetic),
        ("rocm-trace-lite", true)
    );
    assert_eq!(findings(&trace), [("clock_outlier", 1)]);
}

#[test]
fn lite_processes_that_share_marker_ids_stay_apart() {
    let process = |gpu, shift| {
        format!(
            "INSERT INTO rocpd_op VALUES (NULL, -1, 0, NULL, 110 + {shift}, 120 + {shift}, 6, 3, 2),
                (NULL, -1, 0, NULL, 100 + {shift}, 130 + {shift}, 5, 3, 1),
                (NULL, {gpu}, 0, NULL, 200, 210, 4, 2, 2);"
        )
    };
    let unlinked = "INSERT INTO rocpd_op VALUES (NULL, 0, 0, NULL, 300, 310, 4, 2, 0);";
    let trace = trace_of(LITE, &(process(0, 0) + unlinked + &process(1, 5)));
    assert_eq!(marker_ids(&trace, &trace.ops.marker), [1, 0, 5]);
    assert_eq!(marker_ids(&trace, &trace.markers.parent), [2, 0, 6, 0]);
    assert_eq!(findings(&trace), [("marker_id_reused", 2)]);
}

#[test]
fn lite_merge_that_lost_its_marker_ids_says_so() {
    let trace = trace_of(
        LITE,
        "INSERT INTO rocpd_op VALUES (1, -1, 0, NULL, 100, 130, 5, 3, 1),
            (2, 0, 0, NULL, 200, 210, 4, 2, 1), (3, -1, 0, NULL, 110, 120, 6, 3, 0),
            (4, -1, 0, NULL, 101, 129, 5, 3, 0), (5, 1, 0, NULL, 200, 210, 4, 2, 0);
         INSERT INTO rocpd_metadata VALUES (1, 'pid', '77'), (2, 'pid', '78')",
    );
    assert_eq!(marker_ids(&trace, &trace.markers.parent), [0, 4, 0]);
    assert_eq!(trace.gpus[0].pid, None);
    assert_eq!(findings(&trace), [("marker_id_lost", 2)]);
}

#[test]
fn only_the_gpu_and_the_times_are_required() {
    let schema = "CREATE TABLE ROCPD_OP (extra, END, START, GPUID); DROP TABLE rocpd_metadata;";
    let trace = trace_of(schema, "INSERT INTO rocpd_op VALUES ('x', '9100000000000001', 5.0, 0)");
    assert_eq!(
        (trace.ops.id.get(0), trace.ops.start[0], trace.ops.end[0]),
        (1, 5, 9_100_000_000_000_001)
    );
    assert_eq!(findings(&trace), []);
}

#[test]
fn schema_2_links_ops_through_their_calls() {
    let trace = trace_of(
        RPD,
        "INSERT INTO rocpd_metadata VALUES (1, 'schema_version', '2');
         INSERT INTO rocpd_string VALUES (8, 'hipExtModuleLaunchKernel'), (9, 'hipGraphLaunch'),
            (10, 'Task'), (11, 'hipMemcpy'), (12, 'CopyHostToDevice'), (13, 'OpTable::writeRows'),
            (14, '__amd_rocclr_fillBufferAligned'), (4294967297, 'gemm');
         INSERT INTO rocpd_api VALUES (1, 9, 9, 100, 200, 3, 5), (2, 9, 9, 110, 112, 7, 1),
            (3, 9, 10, 110, 112, 8, 1), (4, 9, 9, 120, 122, 9, 1), (5, 9, 9, 210, 212, 11, 1),
            (4294967297, 9, 11, 0, 1, 13, 6);
         INSERT INTO rocpd_op VALUES (1, 2, 0, 300, 301, 4, 2), (2, 2, 0, 302, 303, 4294967297, 2),
            (3, 2, 0, 304, 305, 4, 10), (4, 2, 0, 306, 307, 14, 10), (5, 2, 0, 308, 309, 1, 12),
            (4294967297, 2, 0, 310, 311, 1, 12);
         INSERT INTO rocpd_api_ops (api_id, op_id)
            VALUES (2, 1), (3, 2), (4, 3), (4, 4), (5, 5), (5, 4294967297);
         INSERT INTO rocpd_kernelapi VALUES (3, 512, 1, 1, 64, 1, 1), (2, 8, 2, 1, 64, 1, 1),
            (4, 1, 1, 1, 1, 1, 1);
         INSERT INTO rocpd_copyapi VALUES (5, 0, 100, 3, 1);
         CREATE TABLE rocpd_monitor (deviceType, deviceId, monitorType, start, end, value);
         INSERT INTO rocpd_monitor VALUES ('gpu', 2, 'power', 50, 60, '212.5')",
    );
    use OpKind::{Copy, Fill, Kernel};
    assert_eq!(trace.ops.kind, [Kernel, Kernel, Kernel, Fill, Copy, Copy]);
    let names: Vec<_> = trace.ops.name.values().collect();
    assert_eq!(names, ["gemm", "__amd_rocclr_fillBufferAligned", "CopyHostToDevice"]);
    assert_eq!(marker_ids(&trace, &trace.ops.marker), [1, 0, 1, 1, 0, 0]);
    assert_eq!(trace.calls.id, [2, 3, 4, 5, 4_294_967_297]);
    assert_eq!(texts(&trace.calls.domain), ["hip", "hip", "hip", "hip", "rpd_tracer"]);
    assert_eq!(texts(&trace.calls.args), ["NULL", "NULL", "NULL", "NULL", "layer"]);
    let sizes: Vec<_> = launches(&trace).iter().map(|launch| (launch.grid, launch.bytes)).collect();
    let (grids, none) = ([Some([512, 2, 1]), Some([512, 1, 1])], (None, None));
    assert_eq!(sizes, [(grids[0], None), (grids[1], None), none, none, (None, Some(300)), none]);
    let samples = &trace.samples;
    assert_eq!((samples.gpu[0], samples.time[0], samples.value[0]), (2, 50, 212.5));
    assert_eq!(texts(&samples.metric), ["power"]);
    assert_eq!(
        (trace.sources[0].format_name().as_str(), trace.sources[0].synthetic),
        ("RPD schema 2", false)
    );
    assert_eq!(findings(&trace), []);
}

#[test]
fn schema_3_has_domains_nodes_and_counters() {
    let trace = trace_of(
        RPD,
        "ALTER TABLE rocpd_api ADD domain_id INT; ALTER TABLE rocpd_api ADD category_id INT;
         CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string TEXT);
         CREATE TABLE rocpd_counter (id INTEGER PRIMARY KEY, value REAL, op_id INT, name_id INT);
         INSERT INTO rocpd_metadata (tag, value)
            VALUES ('gpu_stride', '1000'), ('pid_stride', '10000000'), ('schema_version', '3');
         INSERT INTO rocpd_string VALUES (8, 'roctx'), (9, 'torch'), (10, 'user_scope'), (11, 'hip'),
            (12, 'function'), (13, 'aten::mm'), (14, 'SQ_WAVES'), (15, 'Memcpy'), (16, 'Fill'),
            (17, 'Barrier'), (18, 'RocprofDataSource::buffer_callback');
         INSERT INTO rocpd_ustring VALUES (1, ''), (4, 'prefill'), (5, '{\"seq\": 1}');
         INSERT INTO rocpd_api VALUES (1, 10000009, 9, 100, 200, 3, 4, 8, 1),
            (2, 10000009, 9, 105, 150, 6, 5, 9, 10), (3, 10000009, 9, 108, 140, 13, 5, 9, 12),
            (4, 10000009, 9, 110, 112, 7, 1, 11, 1), (5, 9, 9, 110, 112, 18, 1, 0, 0);
         INSERT INTO rocpd_op VALUES (1, 1002, 0, 300, 301, 4, 2), (2, 2, 0, 300, 301, 16, 15),
            (3, 2, 0, 302, 303, 1, 17);
         INSERT INTO rocpd_api_ops VALUES (1, 4, 1);
         INSERT INTO rocpd_kernelapi VALUES (4, 512, 1, 1, 64, 1, 1);
         INSERT INTO rocpd_counter VALUES (1, 8, 1, 14)",
    );
    let gpus: Vec<_> = trace.gpus.iter().map(|gpu| (gpu.number, gpu.host.as_deref())).collect();
    assert_eq!(gpus, [(2, Some("node 0")), (1002, Some("node 1"))]);
    assert_eq!(trace.ops.kind, [OpKind::Fill, OpKind::Barrier, OpKind::Kernel]);
    assert_eq!(texts(&trace.markers.name), ["prefill", "layer"]);
    assert_eq!(marker_ids(&trace, &trace.markers.parent), [0, 1]);
    assert_eq!(marker_ids(&trace, &trace.ops.marker), [0, 0, 2]);
    assert_eq!(texts(&trace.calls.domain), ["torch", "hip", "rpd_tracer"]);
    assert_eq!(texts(&trace.calls.args), ["{\"seq\": 1}", "NULL", "NULL"]);
    assert_eq!(launches(&trace)[2].grid, Some([512, 1, 1]), "rocprofiler-sdk gives work-items");
    assert_eq!(texts(&trace.counters.name), ["SQ_WAVES"]);
    assert_eq!((trace.counters.op_id[0], trace.counters.value[0]), (1, 8.0));
    assert_eq!(findings(&trace), [("several_hosts", 1)]);
}

#[test]
fn an_op_with_no_call_or_marker_has_its_own_process() {
    let folder = tempfile::tempdir().unwrap();
    for (file, pids) in [("a.db", "iif(id = 3, NULL, 100 + id / 2)"), ("b.db", "7")] {
        let rows = format!(
            "{} ALTER TABLE rocpd_op ADD pid; UPDATE rocpd_op SET pid = {pids}",
            kernels(5)
        );
        write(&folder.path().join(file), LITE, &rows);
    }
    let trace = read(folder.path());
    let pids: Vec<_> = trace.ops.rows().map(|op| trace.pid_of(op).unwrap_or(0)).collect();
    assert_eq!(pids, [100, 101, 0, 102, 102, 7, 7, 7, 7, 7]);
}

#[test]
fn bad_rows_are_counted() {
    let trace = trace_of(
        LITE,
        "INSERT INTO rocpd_string VALUES (8, CAST(x'6162ff' AS TEXT));
         CREATE TABLE rocpd_api_ops (api_id, op_id); INSERT INTO rocpd_api_ops VALUES (9, 1);
         INSERT INTO rocpd_op VALUES (1, 0, 0, NULL, 1, 2, 99, 2, 0), (2, 0, 'q', NULL, 3, 4, 8, 2, 42),
            (3, 0, 0, NULL, 6, 5, 4, 2, 0), (4, 0, 0, NULL, 7.5, 8, 4, 2, 0),
            (5, NULL, 0, NULL, 7, 8, 4, 2, 0), (6, -1, 0, NULL, 7, 8, 4, 2, 0)",
    );
    assert_eq!(texts(&trace.ops.name), ["KernelExecution", "ab\u{fffd}"]);
    let expected = [
        ("dangling_string_id", 1),
        ("invalid_utf8", 1),
        ("dangling_link", 2),
        ("unusable_row", 2),
        ("unusable_value", 1),
        ("op_without_gpu", 1),
        ("op_ends_before_start", 1),
    ];
    assert_eq!(findings(&trace), expected);
}

#[test]
fn ids_need_not_be_keys() {
    let trace = trace_of(
        "CREATE TABLE rocpd_op (id, gpuId, start, end, description_id);
         DROP TABLE rocpd_string; CREATE TABLE rocpd_string (id, string);",
        "INSERT INTO rocpd_string VALUES (7, 'c'), (1, 'a'), (2, 'b'), (2, 'b');
         INSERT INTO rocpd_op VALUES (9, 0, 1, 2, 2), (3, 0, 3, 4, 7), (4, 0, 5, 6, 1)",
    );
    assert_eq!(Vec::from_iter(trace.ops.id.iter()), [9, 3, 4]);
    assert_eq!(texts(&trace.ops.name), ["b", "c", "a"]);
    assert_eq!(findings(&trace), [("duplicate_id", 1)]);
}

#[test]
fn the_data_source_decides_the_unit_of_a_grid() {
    for (source, grid) in [("Roctracer", [512, 8]), ("Rocprof", [8, 8]), ("Clr", [512, 512])] {
        let rows = format!(
            "INSERT INTO rocpd_metadata VALUES (1, 'process_datasource', '{source}DataSource');
             INSERT INTO rocpd_string VALUES (8, 'hipExtModuleLaunchKernel');
             INSERT INTO rocpd_api VALUES (1, 9, 9, 1, 2, 7, 1), (2, 9, 9, 3, 4, 8, 1);
             INSERT INTO rocpd_op VALUES (1, 0, 0, 5, 6, 4, 2), (2, 0, 0, 7, 8, 4, 2);
             INSERT INTO rocpd_api_ops VALUES (1, 1, 1), (2, 2, 2);
             INSERT INTO rocpd_kernelapi VALUES (1, 8, 1, 1, 64, 1, 1), (2, 8, 1, 1, 64, 1, 1)"
        );
        let read: Vec<_> =
            launches(&trace_of(RPD, &rows)).iter().map(|l| l.grid.unwrap()[0]).collect();
        assert_eq!(read, grid, "{source}");
    }
}
