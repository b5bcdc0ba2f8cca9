use std::process::Command;

use serde_json::{Value, json};

use super::{read_with, sorted, sorted_query, write_rank};
use crate::support::{Dialect, Rpd, Sandbox, real_trace};

/// Converts `traces`, and checks every op, call and marker as the OTF2 library reads them.
fn round_trip(sandbox: &Sandbox, traces: &[&str]) -> Value {
    sandbox.rtl(&[&["convert", "-o", "out.otf2"], traces].concat()).success();
    let mut print = Command::new("otf2-print");
    let printed = print.args(["-Werror", "--silent"]).arg(sandbox.path("out.otf2")).output();
    let printed = printed.expect("run scripts/setup first");
    assert!(printed.status.success() && printed.stderr.is_empty(), "{printed:?}");

    let archive = read_with(sandbox, "otf2_spans.py", &["out.otf2"]);
    let spans = |on_gpu: bool, fields: &[&str]| {
        let spans = archive["spans"].as_array().unwrap().iter();
        let chosen = spans.filter(|span| span["on_gpu"] == on_gpu);
        sorted(chosen.map(|span| fields.iter().map(|&field| span[field].clone()).collect()))
    };
    let ops = "SELECT 'GPU ' || gpu, name, start_ns, end_ns, grid_x, workgroup_x, bytes FROM ops";
    let fields = ["group", "name", "start", "end", "grid_x", "workgroup_x", "bytes"];
    assert_eq!(spans(true, &fields), sorted_query(sandbox, traces, ops));
    let host = "SELECT name, start_ns, end_ns FROM calls
                UNION ALL SELECT name, start_ns, end_ns FROM markers";
    assert_eq!(spans(false, &fields[1..4]), sorted_query(sandbox, traces, host));
    archive
}

#[test]
fn ranks_of_every_dialect_come_back_with_roles_and_telemetry() {
    let sandbox = Sandbox::new();
    for (shift, dialect) in (0..).zip(Dialect::ALL) {
        write_rank(&sandbox, &format!("{shift}.db"), dialect, shift);
    }
    let archive = round_trip(&sandbox, &["0.db", "1.db", "2.db"]);
    let spans = archive["spans"].as_array().unwrap();
    let role = |name| &spans.iter().find(|span| span["name"] == name).unwrap()["role"];
    let roles = ["gemm_0", "CopyHostToDevice", "FillBuffer", "Barrier", "decode"].map(role);
    assert_eq!(roles, ["FUNCTION", "DATA_TRANSFER", "DATA_TRANSFER", "BARRIER", "CODE"]);
    let readings = archive["readings"].as_array().unwrap();
    assert_eq!(readings.len(), 9);
    assert!(readings.contains(&json!(["GPU 2", "sclk", 6102, 0.5])), "{readings:?}");
}

#[test]
fn events_and_definitions_run_over_several_chunks() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("trace.db"), Dialect::Rpd2);
    let (mut random, mut time) = (fastrand::Rng::with_seed(4), 9_100_000_000_000_000);
    for op in 0..14_000 {
        time += random.i64(0..1000);
        let length = if op % 50 == 0 { random.i64(0..5000) } else { random.i64(0..3) };
        rpd.op(&format!("kernel_{}", op % 300), "KernelExecution", None, time, time + length);
    }
    // Ranges that overlap without nesting, and five megabytes of names.
    for range in 0..10 {
        let name = format!("{range}{}", "x".repeat(500_000));
        rpd.push(&name, time + 10 * range).pop(time + 10 * range + 25);
    }
    drop(rpd);
    round_trip(&sandbox, &["trace.db"]);
    let size = |name: &str| sandbox.path(name).metadata().unwrap().len();
    assert!(size("out.def") > 4 << 20);
    assert!((0..6).any(|location| size(&format!("out/{location}.evt")) > 256 << 10));
}

#[test]
fn negative_times_are_shifted_and_a_zero_in_a_name_is_replaced() {
    let sandbox = Sandbox::new();
    Rpd::create(sandbox.path("trace.db"), Dialect::Lite).kernel("a\0b", 0, -70, 30);
    let printed = sandbox.rtl(&["convert", "trace.db", "--otf2"]).success();
    assert_eq!(printed, "trace-otf2/traces.otf2\n");
    let span = &read_with(&sandbox, "otf2_spans.py", &[printed.trim()])["spans"][0];
    assert_eq!(json!([span["name"], span["start"], span["end"]]), json!(["a\u{fffd}b", 0, 100]));
}

#[test]
fn an_archive_replaces_an_earlier_one_but_nothing_else() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("ranks")).unwrap();
    write_rank(&sandbox, "ranks/0.db", Dialect::Rpd2, 0);
    let refusal = sandbox.rtl(&["convert", "ranks", "-o", "ranks.otf2"]).failure(1);
    assert!(refusal.contains("ranks is in the way"), "{refusal}");
    sandbox.rtl(&["convert", ".", "-o", "out.otf2", "--steps", "1"]).success();
    round_trip(&sandbox, &["ranks"]);
    assert_eq!(sandbox.files(), ["out", "out.def", "out.otf2", "ranks"]);
}

#[test]
fn real_recordings_come_back() {
    for trace in ["rpd/mixtral-tp8/trace_3.rpd", "rpd/matmul", "rpd/wave-no-ops"] {
        let Some(trace) = real_trace(trace) else { return };
        round_trip(&Sandbox::new(), &[&trace]);
    }
}
