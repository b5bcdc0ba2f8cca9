//! `rtl whatif`, and the critical path of real recordings.

use serde_json::{Value, json};

use crate::support::{Sandbox, real_trace};

fn saved_ms(trace: &str, flags: &[&str]) -> f64 {
    let answer = Sandbox::new().json(&[&["whatif", trace], flags].concat());
    let ns = |name: &str| answer[name].as_i64().unwrap();
    assert_eq!(ns("before_ns") - ns("after_ns"), ns("saved_ns"));
    assert_eq!(answer["before_ns"], answer["overview"]["span_ns"]);
    ns("saved_ns") as f64 / 1e6
}

#[test]
fn mixtral_gains_what_another_replay_found() {
    let Some(trace) = real_trace("rpd/mixtral-tp8") else { return };
    let cases = [("--fix-rank=3", 4.7), ("--balance-ranks", 14.5), ("--speedup=bmm_10=2", 73.8)];
    for (flag, expected) in cases {
        let saved = saved_ms(&trace, &[flag]);
        assert!((saved / expected - 1.0).abs() < 0.1, "{flag}: {saved} ms");
    }
}

#[test]
fn a_selected_step_is_not_measured_to_another_gpus_step() {
    let Some(trace) = real_trace("rpd/mixtral-tp8") else { return };
    let sandbox = Sandbox::new();
    let answer = sandbox.json(&["whatif", &trace, "--steps=3-4", "--speedup=bmm_10=2"]);
    let saved = |phase: &str| {
        let row = answer["phases"].as_array().unwrap().iter().find(|it| it["phase"] == phase);
        row.unwrap()["step_saved_ns"].as_f64().unwrap() / 1e6
    };
    // The kernel runs in prefill alone.
    assert!(saved("decode").abs() < 0.1 && (18.0..19.0).contains(&saved("prefill")), "{answer}");

    let refusal = |flag: &str| sandbox.rtl(&["whatif", &trace, flag]).failure(1);
    assert!(refusal("--fix-rank=9").contains("which are 0, 1, 2"));
    assert!(refusal("--fix-rank=0,1,2,3,4,5,6,7").contains("one rank must come last"));
}

#[test]
fn a_step_is_never_faster_than_its_host_can_launch_it() {
    let Some(trace) = real_trace("../casebook/kineto/resnet-act-checkpoint") else { return };
    // The markers of the steps last 15.9 to 16.8 ms, and the host never waits in them.
    for flag in ["--speedup=communication=2", "--speedup=communication=inf", "--speedup=.=inf"] {
        let answer = Sandbox::new().json(&["whatif", &trace, flag]);
        let step_ms = answer["phases"][0]["step_after_ns"].as_f64().unwrap() / 1e6;
        assert!((15.0..17.5).contains(&step_ms), "{flag}: {step_ms}");
    }
}

#[test]
fn a_finding_on_several_late_hosts_frees_them_all() {
    let Some(trace) = real_trace("kineto/fused-multi-rank") else { return };
    let sql = "SELECT whatif, gain_ns FROM findings WHERE code = 'late_host'";
    let found = Sandbox::new().query(&[&trace], sql);
    assert_eq!(found[0][0], "--free-host");
    assert_eq!(found[0][1].as_f64().unwrap() / 1e6, saved_ms(&trace, &["--free-host"]));
}

#[test]
fn the_path_of_a_real_run_is_as_long_as_the_run() {
    let traces = [
        "rpd/matmul",
        "rpd/raptor-mytrace",
        "kineto/vllm_decode_full",
        "../casebook/kineto/sglang_decode",
        "../casebook/kineto/resnet-act-checkpoint",
    ];
    for trace in traces.into_iter().filter_map(real_trace) {
        let sql = "SELECT (SELECT sum(duration_ns) FROM critical_path) - span_ns, (SELECT sum(total_ns) FROM critical_split) - span_ns FROM overview";
        assert_eq!(Sandbox::new().query(&[&trace], sql), json!([[0, 0]]), "{trace}");
    }
}

#[test]
fn a_host_that_frees_memory_is_the_limit_and_faster_kernels_buy_little() {
    let Some(trace) = real_trace("kineto/mi300-ddp-resnet18") else { return };
    let most = Sandbox::new()
        .query(&[&trace], "SELECT kind, name, percent > 80 FROM critical_split LIMIT 1");
    assert_eq!(most, json!([["host", "hipFree", true]]));
    // Half of the 359 ms that the kernels take, since each `hipFree` waits for them first.
    assert!((170.0..180.0).contains(&saved_ms(&trace, &["--speedup=.=2"])));
}

#[test]
fn a_findings_flags_give_its_gain() {
    let sandbox = Sandbox::new();
    sandbox.rtl(&["demo"]).success();
    let trace = ["rtl-demo.db", "--steps=47-50"];
    let findings =
        sandbox.query(&trace, "SELECT whatif, gain_ns FROM findings WHERE whatif IS NOT NULL");
    assert!(!findings.as_array().unwrap().is_empty());
    for finding in findings.as_array().unwrap() {
        let flags = shlex::split(finding[0].as_str().unwrap()).unwrap();
        let flags = Vec::from_iter(flags.iter().map(String::as_str));
        assert_eq!(
            sandbox.json(&[&["whatif"], &trace[..], &flags].concat())["saved_ns"],
            finding[1]
        );
    }
}

#[test]
fn operators_at_their_roof_save_their_headroom_where_the_gpu_is_the_limit() {
    let Some(trace) = real_trace("kineto/sglang_prefilldecode") else { return };
    let headroom =
        Sandbox::new().query(&[&trace], "SELECT sum(headroom_ns) / 1e6 FROM framework_shapes");
    let share = saved_ms(&trace, &["--at-limit"]) / headroom[0][0].as_f64().unwrap();
    assert!((0.98..1.001).contains(&share), "{share}");
}

/// On CUDA, PyTorch records which stream waits for which. Here the second kernel waits for the
/// first, although another was launched in between.
#[test]
fn a_wait_that_pytorch_records_is_followed() {
    let event = |cat: &str, name: &str, ts: i64, dur: i64, args: Value| json!({"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": args});
    let call = |name, id: i64| event("cuda_runtime", name, id * 10, 4, json!({"correlation": id}));
    let kernel = |name, id: i64, stream: i64, ts, dur| {
        event("kernel", name, ts, dur, json!({"correlation": id, "device": 0, "stream": stream}))
    };
    let wait = json!({"correlation": 3, "stream": 9, "device": 0, "wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2});
    let events = [
        call("cudaLaunchKernel", 1),
        call("cudaEventRecord", 2),
        call("cudaStreamWaitEvent", 3),
        event("cuda_sync", "Stream Wait Event", 31, 1, wait),
        call("cudaLaunchKernel", 4),
        call("cudaLaunchKernel", 5),
        kernel("first", 1, 7, 20, 1000),
        kernel("other", 4, 8, 50, 100),
        kernel("second", 5, 9, 1022, 500),
    ];
    let sandbox = Sandbox::new();
    std::fs::write(
        sandbox.path("t.json"),
        json!({"schemaVersion": 1, "traceEvents": events}).to_string(),
    )
    .unwrap();
    let path = sandbox.query(&["t.json"], "SELECT kind, op_id, inferred FROM critical_path");
    assert_eq!(path, json!([["kernel", 1, false], ["gap", 3, false], ["kernel", 3, false]]));

    let refusal = |flag: &str, status| sandbox.rtl(&["whatif", "t.json", flag]).failure(status);
    assert!(
        refusal("--speedup=third=2", 1).contains("the largest kernels are first, second, other")
    );
    assert!(refusal("--speedup=fir(st=2", 1).contains("nor a regular expression"));
    for factor in ["0", "-2", "nan", "fast", ""] {
        assert!(refusal(&format!("--speedup=first={factor}"), 2).contains("expected REGEX=FACTOR"));
    }
    assert!(refusal("--at-limit", 1).contains("record_shapes=True"));
    assert!(refusal("--balance-ranks", 1).contains("give the files of all ranks"));
}
