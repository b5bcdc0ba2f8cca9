//! Real JSON and Perfetto recordings against independent readers, and our exports read back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;

use serde_json::{Value, json};

use crate::support::{Dialect, Perfetto, Rpd, Sandbox, real_trace};

const WARNINGS: &str = "SELECT code, detail FROM health WHERE severity <> 'info'";

fn sorted(mut rows: Vec<Value>) -> Vec<Value> {
    rows.sort_by_cached_key(Value::to_string);
    rows
}

fn rows(sandbox: &Sandbox, trace: &str, query: &str) -> Vec<Value> {
    sorted(serde_json::from_value(sandbox.query(&[trace], query)).unwrap())
}

/// Perfetto stops at the zero that Omnitrace leaves between two packets.
fn without_stray_zeros(mut rest: &[u8]) -> Vec<u8> {
    let mut clean = Vec::new();
    while let [key, after @ ..] = rest {
        if *key == 0 {
            rest = after;
            continue;
        }
        let mut content = after;
        let length = prost::decode_length_delimiter(&mut content).unwrap();
        clean.extend(rest.split_off(..rest.len() - content.len() + length).unwrap());
    }
    clean
}

#[test]
fn protobuf_recordings_equal_perfettos_reading() {
    let Some(root) = real_trace("perfetto") else { return };
    let folders = fs::read_dir(root)
        .unwrap()
        .flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
    let files: Vec<_> = folders.map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 4);
    let (sandbox, mut perfetto) = (Sandbox::new(), Perfetto::start());
    for path in &files {
        let file = path.to_str().unwrap();
        fs::write(sandbox.path("clean"), without_stray_zeros(&fs::read(path).unwrap())).unwrap();
        perfetto.load(&sandbox.path("clean"));
        let slices = "SELECT name, start_ns, duration_ns FROM calls UNION ALL SELECT name, start_ns, duration_ns FROM markers";
        assert_eq!(
            rows(&sandbox, file, slices),
            sorted(perfetto.rows("name, ts, dur", "slice")),
            "{file}"
        );

        // The user's own regions are markers to us.
        let self_time = "slice s LEFT JOIN (SELECT parent_id, sum(dur) AS inner FROM slice GROUP BY 1) c \
            ON c.parent_id = s.id WHERE category != 'user' GROUP BY name";
        let theirs = perfetto.rows("name, sum(dur - ifnull(c.inner, 0))", self_time);
        let ours = rows(&sandbox, file, "SELECT name, sum(self_ns) FROM call_stats GROUP BY name");
        assert_eq!(ours, sorted(theirs), "{file}");

        let theirs = perfetto.rows("ts, CAST(round(value) AS INT)", "counter");
        let ours =
            rows(&sandbox, file, "SELECT time_ns, CAST(round(value) AS BIGINT) FROM samples");
        assert_eq!(ours, sorted(theirs), "{file}");

        assert_eq!(sandbox.query(&[file], WARNINGS), json!([]), "{file}");
        assert!(sandbox.rtl(&["summary", file]).success().contains("Host calls"));
        sandbox.rtl(&["report", file, "-o", "report.html"]).success();
    }
}

#[test]
fn rocprofs_json_equals_its_statistics() {
    let Some(folder) = real_trace("rocprof-legacy/hipkittens-hip-trace") else { return };
    let (sandbox, file) = (Sandbox::new(), format!("{folder}/results.json"));
    let calls = |domain| format!("call_stats WHERE domain = '{domain}'");
    for (statistics, table) in [
        ("stats", "kernel_stats WHERE category <> 'copy'".to_owned()),
        ("copy_stats", "kernel_stats WHERE category = 'copy'".to_owned()),
        ("hip_stats", calls("hip")),
        ("hsa_stats", calls("hsa")),
    ] {
        let mut theirs =
            csv::Reader::from_path(format!("{folder}/results.{statistics}.csv")).unwrap();
        let theirs = theirs.deserialize::<(String, i64, i64, i64, f64)>().map(Result::unwrap);
        let theirs = theirs.map(|(name, calls, total, ..)| json!([name, calls, total])).collect();
        let ours = rows(&sandbox, &file, &format!("SELECT name, calls, total_ns FROM {table}"));
        assert_eq!(ours, sorted(theirs), "{statistics}");
    }
    let launches = "SELECT c.name, count(*) FROM ops o JOIN calls c ON c.id = o.call_id GROUP BY 1";
    assert_eq!(sandbox.query(&[&file], launches), json!([["hipModuleLaunchKernel", 11]]));
    assert_eq!(sandbox.query(&[&file], WARNINGS), json!([]));
}

#[test]
fn rocprofv3s_json_equals_serde_jsons_reading() {
    let Some(file) = real_trace("rocprofv3-json/tracelens-908/908_results.json.gz") else { return };
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(File::open(&file).unwrap()).read_to_end(&mut bytes).unwrap();
    let whole: Value = serde_json::from_str(&String::from_utf8_lossy(&bytes)).unwrap();
    let process = &whole["rocprofiler-sdk-tool"][0];
    let mut theirs = BTreeMap::<_, (i64, i64)>::new();
    for record in process["buffer_records"]["kernel_dispatch"].as_array().unwrap() {
        let symbol = &process["kernel_symbols"]
            [record["dispatch_info"]["kernel_id"].as_u64().unwrap() as usize];
        let (calls, total) =
            theirs.entry(symbol["formatted_kernel_name"].as_str().unwrap()).or_default();
        *calls += 1;
        *total +=
            record["end_timestamp"].as_i64().unwrap() - record["start_timestamp"].as_i64().unwrap();
    }
    let theirs = theirs.into_iter().map(|(name, (calls, total))| json!([name, calls, total]));
    assert_eq!(
        rows(&Sandbox::new(), &file, "SELECT name, calls, total_ns FROM kernel_stats"),
        sorted(theirs.collect())
    );
}

fn assert_reads_back(sandbox: &Sandbox, trace: &str) {
    let ops = "SELECT gpu, kind, name, start_ns, end_ns, grid_x, workgroup_x, phase FROM ops";
    let queries = ["SELECT * FROM kernel_stats", ops, "SELECT name, start_ns, end_ns FROM markers"];
    let expected = queries.map(|query| rows(sandbox, trace, query));
    assert!(!expected[0].is_empty());
    for (format, name) in
        [("perfetto", "a.json.gz"), ("pftrace", "b.pftrace"), ("rocprofv3", "c.json")]
    {
        sandbox.rtl(&["convert", trace, "-f", format, "-o", name]).success();
        for (query, expected) in queries.iter().zip(&expected) {
            assert!(rows(sandbox, name, query) == *expected, "{format} of {trace}: {query}");
        }
    }
}

#[test]
fn exports_read_back_to_the_same_kernel_stats() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("t.db"), Dialect::Rpd3);
    let origin = 1_700_000_000_000_000_001;
    rpd.push("decode", origin)
        .kernel("void ns::gemm<\"é\">(int)", origin + 1, origin + 10, origin + 31)
        .pop(origin + 2);
    rpd.kernel("overlapping", origin + 3, origin + 20, origin + 40).on(5, 1).kernel(
        "instant",
        origin + 12,
        origin + 20,
        origin + 20,
    );
    drop(rpd);
    assert_reads_back(&sandbox, "t.db");
}

#[test]
fn exports_of_real_recordings_read_back() {
    for name in
        ["kineto/vllm_decode_full", "kineto/nvidia-h100-bert-small", "rpd/matmul/matmul_result.rpd"]
    {
        let Some(trace) = real_trace(name) else { return };
        assert_reads_back(&Sandbox::new(), &trace);
    }
}
