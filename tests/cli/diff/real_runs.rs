//! Real recordings whose right comparison is known.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Sandbox, real_trace};

/// The result under a gate of 3%, and the exit status.
fn gate(sandbox: &Sandbox, a: &str, b: &str) -> (Value, i32) {
    let outcome = sandbox.rtl(&["diff", a, b, "--fail-above=3%", "--format=json"]);
    (serde_json::from_str(&outcome.stdout).unwrap(), outcome.status.unwrap())
}

fn real_pair(a: &str, b: &str) -> Option<(Value, i32)> {
    let (a, b) = (real_trace(a)?, real_trace(b)?);
    [&a, &b].iter().all(|it| Path::new(it).exists()).then(|| gate(&Sandbox::new(), &a, &b))
}

#[track_caller]
fn assert_ms(diff: &Value, fields: [&str; 2], expected: [f64; 2]) {
    for (field, expected) in fields.into_iter().zip(expected) {
        let steps = diff["steps"].as_f64().unwrap_or(1.0);
        let ms = diff[field].as_f64().unwrap() * steps / 1e6;
        assert!((ms / expected - 1.0).abs() < 0.005, "{field} is {ms} ms, not {expected}");
    }
}

#[test]
fn elapsed_time_falls_while_kernel_time_rises() {
    let pair = real_pair("kineto/nvidia-h100-bert-small", "kineto/mi300-bert-small");
    let Some((diff, status)) = pair else { return };
    assert_ms(&diff, ["a_ns", "b_ns"], [3.91, 3.50]);
    assert_ms(&diff, ["a_kernel_ns", "b_kernel_ns"], [0.309, 0.391]);
    assert_eq!(
        json!([diff["verdict"], diff["high_percent"], status]),
        json!(["inconclusive", null, 4])
    );
}

/// The figures are those of TraceLens's comparison of the two.
#[test]
fn two_makes_of_gpu_are_compared_in_the_profiled_step_and_add_is_add() {
    let pair = real_pair("../casebook/nvidia/h100-qwen1.5", "../casebook/kineto/mi300-qwen1.5");
    let Some((diff, _)) = pair else { return };
    assert_ms(&diff, ["a_ns", "b_ns"], [34.89, 33.13]);
    assert_ms(&diff, ["a_kernel_ns", "b_kernel_ns"], [31.91, 29.74]);
    for (function, change_us) in [("_add<", -712), ("neg_kernel", -70)] {
        let has = |name: &Value| name.as_str().is_some_and(|name| name.contains(function));
        let mut change_ns = 0;
        for row in diff["kernels"].as_array().unwrap() {
            if has(&row["name"]) || has(&row["renamed_from"]) {
                assert!(has(&row["name"]) && row["a_calls"] == row["b_calls"], "{row}");
                assert!(row["renamed_from"].is_null() || has(&row["renamed_from"]), "{row}");
                change_ns += row["change_ns"].as_i64().unwrap();
            }
        }
        assert_eq!((change_ns - 500) / 1_000, change_us);
    }
}

#[test]
fn a_prefill_and_a_decode_are_incomparable() {
    let pair = real_pair("kineto/sglang_prefilldecode", "../casebook/kineto/sglang_decode");
    let Some((diff, status)) = pair else { return };
    assert!(diff["reason"].as_str().unwrap().contains("no phase in common"), "{diff}");
    assert_eq!(status, 3);
}

#[test]
fn two_slower_prefills_fail_the_gate() {
    let Some(a) = real_trace("rpd/raptor-mytrace/mytrace.rpd.gz") else { return };
    let sandbox = Sandbox::new();
    let mut copy = File::create(sandbox.path("b.rpd")).unwrap();
    io::copy(&mut GzDecoder::new(File::open(&a).unwrap()), &mut copy).unwrap();
    let starts = sandbox.query(&[&a], "SELECT min(start_ns) FROM steps GROUP BY phase ORDER BY 1");
    let (from, to) = (&starts[0][0], &starts[1][0]);
    let stretch =
        |time| format!("{time} = {time} + (max({from}, min({time}, {to})) - {from}) * 6 / 10");
    let update = |table| format!("UPDATE {table} SET {}, {};", stretch("start"), stretch("end"));
    let copy = rusqlite::Connection::open(sandbox.path("b.rpd")).unwrap();
    copy.execute_batch(&["rocpd_op", "rocpd_api"].map(update).concat()).unwrap();

    let (diff, status) = gate(&sandbox, &a, "b.rpd");
    assert_ms(&diff, ["a_ns", "b_ns"], [453.0, 644.0]);
    assert_eq!(json!([diff["verdict"], status]), json!(["regressed", 3]));
}

#[test]
fn a_stall_that_doubles_the_run_fails_the_gate() {
    let Some(a) = real_trace("kineto/vllm_decode_full/graph_execution.json.gz") else { return };
    let text = io::read_to_string(GzDecoder::new(File::open(&a).unwrap())).unwrap();
    let mut trace: Value = serde_json::from_str(&text).unwrap();
    let events = trace["traceEvents"].as_array_mut().unwrap();
    let kernels = events.iter().filter(|event| event["cat"] == "kernel");
    let mut starts: Vec<_> = kernels.map(|event| event["ts"].as_f64().unwrap()).collect();
    starts.sort_by(f64::total_cmp);
    for event in events {
        if let Some(start) = event["ts"].as_f64().filter(|&it| it >= starts[starts.len() / 2]) {
            event["ts"] = json!(start + 10_000.0);
        }
    }
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("b.json"), trace.to_string()).unwrap();
    let (diff, status) = gate(&sandbox, &a, "b.json");
    assert_ms(&diff, ["a_ns", "b_ns"], [10.74, 20.74]);
    assert_eq!(json!([diff["verdict"], status]), json!(["regressed", 3]));
}

#[test]
fn pauses_between_inferred_steps_do_not_pass_as_waits_for_requests() {
    let Some(a) = real_trace("rpd/mixtral-tp8/trace_0.rpd") else { return };
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("b.rpd"), fs::read(&a).unwrap()).unwrap();
    let last =
        &sandbox.query(&[&a], "SELECT max(start_ns) FROM steps WHERE phase = 'prefill'")[0][0];
    let delay = |table| {
        format!(
            "UPDATE {table} SET start = start + 300000000, end = end + 300000000 WHERE start >= {last} - 200000;"
        )
    };
    let copy = rusqlite::Connection::open(sandbox.path("b.rpd")).unwrap();
    copy.execute_batch(&["rocpd_op", "rocpd_api"].map(delay).concat()).unwrap();
    let (diff, status) = gate(&sandbox, &a, "b.rpd");
    assert_eq!(status, 4, "{diff}");
    assert!(diff["advice"].as_str().unwrap().contains("waits for requests or stalls"), "{diff}");
}

#[test]
fn seven_ranks_of_eight_are_incomparable() {
    let Some(a) = real_trace("rpd/mixtral-tp8") else { return };
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("b")).unwrap();
    for file in (0..7).map(|rank| format!("trace_{rank}.rpd")) {
        fs::copy(format!("{a}/{file}"), sandbox.path("b").join(file)).unwrap();
    }
    let (diff, status) = gate(&sandbox, &a, "b");
    assert!(diff["reason"].as_str().unwrap().contains("rank is missing"), "{diff}");
    assert_eq!(status, 3);
}

#[test]
fn a_smaller_batch_is_no_gain() {
    // ResNet-18 with batches of 512 and of 10.
    let [large, small] = ["kineto/mi300-ddp-resnet18", "../casebook/kineto/resnet-act-checkpoint"];
    let Some((diff, status)) = real_pair(large, small) else { return };
    assert_eq!((&diff["verdict"], status), (&json!("incomparable"), 3));
    let reason = diff["reason"].as_str().unwrap();
    assert!(["A does more FLOPs", " 512×", " 10×"].iter().all(|it| reason.contains(it)), "{diff}");
}

#[test]
fn another_type_in_operators_with_no_model_is_the_same_work() {
    let file = "../casebook/kineto/mi300-qwen1.5/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz";
    let Some(a) = real_trace(file) else { return };
    let text = io::read_to_string(GzDecoder::new(File::open(&a).unwrap())).unwrap();
    let changes =
        [("c10::BFloat16", "c10::Half"), ("aten::mm", "own::mm"), ("aten::addmm", "own::add")];
    let other = changes.into_iter().fold(text, |text, (from, to)| {
        assert!(text.contains(from));
        text.replace(from, to)
    });
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("b.json"), other).unwrap();
    assert_eq!(gate(&sandbox, &a, "b.json").0["verdict"], "unchanged");
}

#[test]
fn two_ranks_are_alike_and_a_larger_product_is_slower() {
    let Some(folder) = real_trace("rpd") else { return };
    let diff = |a: &str, b: &str| {
        Sandbox::new().json(&["diff", &format!("{folder}/{a}"), &format!("{folder}/{b}")])
    };
    assert_eq!(diff("mixtral-tp8/trace_1.rpd", "mixtral-tp8/trace_2.rpd")["verdict"], "unchanged");
    assert_eq!(diff("mixtral-tp8", "matmul/matmul_result.rpd")["verdict"], "incomparable");
    let larger = diff("matmul/matmul_result.rpd", "matmul/matmul_result_large.rpd");
    assert_eq!(
        json!([larger["verdict"], larger["kernels"][1]["paired_by"]]),
        json!(["regressed", "stem"])
    );
}
