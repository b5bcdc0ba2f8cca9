//! The recordings in `../shared/traces/rpd`, against what SQLite reads from them.

use std::fs::File;
use std::path::{Path, PathBuf};

use rtl_model::{OpKind, Trace};
use rusqlite::{Connection, OpenFlags};

use crate::rpd_files::read;

fn shared(name: &str) -> Option<PathBuf> {
    crate::rocprof_files::shared(&format!("rpd/{name}"))
}

type Record = (i64, i64, i64, i64, String, Option<i64>);

fn records(database: &Connection, query: &str) -> Vec<Record> {
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

fn sorted(records: impl Iterator<Item = Record>) -> Vec<Record> {
    let mut records: Vec<_> = records.collect();
    records.sort();
    records
}

fn assert_equals_sqlite(path: &Path) {
    let trace = read(path);
    let mut copy = tempfile::NamedTempFile::new().unwrap();
    let mut file = File::open(path).unwrap();
    match path.extension().unwrap() == "gz" {
        true => std::io::copy(&mut flate2::read::GzDecoder::new(file), &mut copy),
        false => std::io::copy(&mut file, &mut copy),
    }
    .unwrap();
    let database = Connection::open_with_flags(&copy, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let Trace { ops, calls, markers, .. } = &trace;
    let tid = |thread: u32| trace.threads[thread as usize].tid.unwrap();

    let read = sorted(ops.rows().map(|op| {
        let (gpu, name) = (trace.gpus[trace.gpu_of(op)].number, ops.name.get(op).unwrap().into());
        let call = ops.call[op].row().map(|call| calls.id[call]);
        (ops.id.get(op), gpu, ops.start[op], ops.end[op], name, call)
    }));
    let query = "SELECT o.id, gpuId, start, end, coalesce(nullif(d.string, ''), t.string), api_id
        FROM rocpd_op o JOIN rocpd_string d ON d.id = description_id
        JOIN rocpd_string t ON t.id = opType_id LEFT JOIN rocpd_api_ops ON op_id = o.id ORDER BY 1";
    assert_eq!(read, records(&database, query));

    let of_calls = calls.rows().map(|row| {
        let name = calls.name.get(row).unwrap().into();
        (calls.id[row], tid(calls.thread[row]), calls.start[row], calls.end[row], name, None)
    });
    let of_markers = markers.rows().map(|row| {
        let (name, tid) = (markers.name.get(row).unwrap().into(), tid(markers.thread[row]));
        (markers.id[row], tid, markers.start[row], markers.end[row], name, Some(1))
    });
    let query = "SELECT a.id, tid, start, end, iif(n.string = 'UserMarker', g.string, n.string),
        nullif(n.string = 'UserMarker', 0) FROM rocpd_api a
        JOIN rocpd_string n ON n.id = apiName_id JOIN rocpd_string g ON g.id = args_id ORDER BY 1";
    assert_eq!(sorted(of_calls.chain(of_markers)), records(&database, query));

    let samples = database.query_row("SELECT count(*) FROM rocpd_monitor", [], |row| row.get(0));
    assert_eq!(Ok(trace.samples.time.len() as i64), samples);
    assert_eq!(trace.health.entries(), []);
    assert_eq!(trace.sources[0].format_name(), "RPD schema 2");
}

#[test]
fn every_row_equals_sqlites() {
    let ranks = (0..8).map(|rank| format!("mixtral-tp8/trace_{rank}.rpd"));
    let others = [
        "matmul/matmul_result.rpd",
        "matmul/matmul_result_large.rpd",
        "raptor-mytrace/mytrace.rpd.gz",
        "wave-no-ops/cool.rpd",
    ];
    for path in ranks.chain(others.map(String::from)).filter_map(|name| shared(&name)) {
        assert_equals_sqlite(&path);
    }
}

#[test]
fn a_folder_of_ranks_is_one_run() {
    let Some(folder) = shared("mixtral-tp8") else { return };
    let trace = read(&folder);
    let gpus: Vec<_> = trace.gpus.iter().map(|gpu| (gpu.number, gpu.ops.len())).collect();
    assert_eq!(gpus, (0..8).map(|gpu| (gpu, 5412)).collect::<Vec<_>>());
}

#[test]
fn grids_are_in_work_items_whichever_call_launched_them() {
    let Some(path) = shared("matmul/matmul_result.rpd") else { return };
    let trace = read(&path);
    let launch_of = |call: i64| {
        let is_of_call = |&op: &usize| trace.calls.id[trace.ops.call[op].row().unwrap()] == call;
        let op = trace.ops.rows().find(is_of_call).unwrap();
        assert_eq!(trace.ops.kind[op], OpKind::Kernel);
        trace.launches().unwrap().get(op).unwrap().grid
    };
    assert_eq!(launch_of(29), Some([1792, 782, 1]), "hipExtModuleLaunchKernel, as recorded");
    assert_eq!(launch_of(33), Some([128, 2, 1]), "hipLaunchKernel, 1 x 2 groups of 128");
}
