use std::fs::File;

use serde_json::{Value, json};

use super::{sorted, sorted_query, write_rank};
use crate::support::{Dialect, Sandbox, real_trace};

fn entry(file: impl std::io::Read) -> Value {
    let mut document: Value = serde_json::from_reader(std::io::BufReader::new(file)).unwrap();
    assert_eq!(document["rocprofiler-sdk-tool"].as_array().unwrap().len(), 1);
    document["rocprofiler-sdk-tool"][0].take()
}

fn records<'a>(entry: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    entry["buffer_records"][list].as_array().unwrap().iter()
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// Looks a record's name up as AMD's own scripts do.
fn operation<'a>(entry: &'a Value, record: &Value) -> &'a Value {
    &entry["strings"]["buffer_records"][index(&record["kind"])]["operations"]
        [index(&record["operation"])]
}

/// The GPU, name, start, end, launch's start, grid and copied bytes of each op.
fn ops(entry: &Value) -> Vec<String> {
    let gpu = |ids: &[&Value]| {
        let mut agents = entry["agents"].as_array().unwrap().iter();
        agents.find(|agent| agent["type"] == 2 && ids.contains(&&agent["id"])).unwrap()["gpu_index"]
            .clone()
    };
    let calls = records(entry, "hip_api");
    let launches: std::collections::HashMap<_, _> =
        calls.map(|call| (&call["correlation_id"], &call["start_timestamp"])).collect();
    let row = |record: &Value, gpu, name: &Value, grid: &Value, bytes: &Value| {
        let (start, end) = (&record["start_timestamp"], &record["end_timestamp"]);
        let known = |size: &Value| size.as_i64().unwrap_or(0);
        let launch = launches.get(&record["correlation_id"]);
        json!([gpu, name, start, end, launch, known(grid), known(bytes)])
    };
    let kernels = records(entry, "kernel_dispatch").map(|record| {
        let info = &record["dispatch_info"];
        let name = &entry["kernel_symbols"][index(&info["kernel_id"])]["truncated_kernel_name"];
        row(record, gpu(&[&info["agent_id"]]), name, &info["grid_size"]["x"], &record["rtl_bytes"])
    });
    let copies = records(entry, "memory_copy").map(|record| {
        let gpu = gpu(&[&record["dst_agent_id"], &record["src_agent_id"]]);
        row(record, gpu, operation(entry, record), &Value::Null, &record["bytes"])
    });
    sorted(kernels.chain(copies))
}

const OPS: &str = "SELECT gpu, ops.name, ops.start_ns, ops.end_ns, calls.start_ns AS launch,
                       coalesce(grid_x, 0), coalesce(bytes, 0)
                   FROM ops LEFT JOIN calls ON calls.id = call_id";

#[test]
fn every_op_call_and_marker_is_there() {
    let sandbox = Sandbox::new();
    write_rank(&sandbox, "0.db", Dialect::Lite, 0);
    write_rank(&sandbox, "1.db", Dialect::Rpd3, 1);
    let traces = ["0.db", "1.db"];
    let outcome = sandbox.rtl(&["convert", "0.db", "1.db", "-f", "rocprofv3", "-o", "out.json.gz"]);
    assert!(outcome.stderr.contains("telemetry readings (6)"), "{}", outcome.stderr);
    let file = File::open(sandbox.path("out.json.gz")).unwrap();
    let entry = entry(flate2::read::GzDecoder::new(file));
    assert_eq!(ops(&entry), sorted_query(&sandbox, &traces, OPS));

    let calls =
        records(&entry, "hip_api").map(|it| json!([operation(&entry, it), it["end_timestamp"]]));
    assert_eq!(sorted(calls), sorted_query(&sandbox, &traces, "SELECT name, end_ns FROM calls"));
    let texts = entry["strings"]["marker_api"].as_array().unwrap();
    let markers = records(&entry, "marker_api").map(|marker| {
        let text = texts.iter().find(|text| text["key"] == marker["correlation_id"]["internal"]);
        json!([text.unwrap()["value"], marker["end_timestamp"]])
    });
    assert_eq!(
        sorted(markers),
        sorted_query(&sandbox, &traces, "SELECT name, end_ns FROM markers")
    );
    // Host to device, in rocprofiler-sdk's numbers.
    assert!(records(&entry, "memory_copy").all(|copy| copy["operation"] == 2));
}

#[test]
fn each_gpu_can_have_a_file() {
    let sandbox = Sandbox::new();
    write_rank(&sandbox, "0.db", Dialect::Rpd2, 0);
    write_rank(&sandbox, "1.db", Dialect::Rpd2, 1);
    sandbox.rtl(&["convert", "0.db", "1.db", "-o", "run_results.json", "--split", "gpu"]).success();
    for gpu in 0..2 {
        let entry = entry(File::open(sandbox.path(&format!("run-gpu{gpu}_results.json"))).unwrap());
        let query = format!("{OPS} WHERE gpu = {gpu}");
        assert_eq!(ops(&entry), sorted_query(&sandbox, &["0.db", "1.db"], &query));
        let metadata = ["pid", "init_time", "fini_time"].map(|key| &entry["metadata"][key]);
        assert_eq!(metadata, [100, 5000 + gpu, 6750 + gpu]);
    }
}

#[test]
fn a_real_recording_is_whole_and_numbered_as_rocprofv3_does() {
    let Some(trace) = real_trace("rpd/mixtral-tp8/trace_5.rpd") else { return };
    let sandbox = Sandbox::new();
    sandbox.rtl(&["convert", &trace, "--rocprofv3"]).success();
    let ours = entry(File::open(sandbox.path("trace_5_results.json")).unwrap());
    assert_eq!(ops(&ours), sorted_query(&sandbox, &[&trace], OPS));

    let real = real_trace("rocprofv3-json/tracelens-908/908_results.json.gz").unwrap();
    let real = entry(flate2::read::GzDecoder::new(File::open(real).unwrap()));
    let kinds = |entry: &Value| -> Vec<Value> {
        let kinds = entry["strings"]["buffer_records"].as_array().unwrap();
        kinds.iter().map(|kind| kind["kind"].clone()).collect()
    };
    assert_eq!(kinds(&ours), kinds(&real));
    let [ours, real] = [&ours, &real].map(|entry| &entry["buffer_records"]["kernel_dispatch"][0]);
    for (key, value) in real.as_object().unwrap() {
        assert_eq!(ours[key].is_object(), value.is_object(), "{key}");
        assert!(!["size", "kind", "operation"].contains(&key.as_str()) || ours[key] == *value);
        assert!(!ours[key].is_null(), "{key}");
    }
}
