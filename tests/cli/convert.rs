//! `rtl convert`: choosing formats and names, selecting and splitting.

mod failure;
mod perfetto;

use std::fs;
use std::io::Read;

use serde_json::{Value, json};

use crate::support::{Dialect, Rpd, Sandbox};

/// Four steps of two kernels on each of two GPUs, in `run.db`. A step starts every 1000 ns.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Rpd2);
    for (gpu, step) in (0..2).flat_map(|gpu| (0..4).map(move |step| (gpu, step))) {
        let at = 5000 + 1000 * step;
        rpd.on(gpu, 0).push(if step == 0 { "prefill" } else { "decode" }, at);
        rpd.kernel("gemm", at + 10, at + 100, at + 500).kernel("norm", at + 20, at + 500, at + 900);
        rpd.pop(at + 50);
    }
    sandbox
}

fn events(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let mut text = fs::read(sandbox.path(name)).unwrap();
    if name.ends_with(".gz") {
        let packed = std::mem::take(&mut text);
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut text).unwrap();
    }
    serde_json::from_slice::<Value>(&text).unwrap()["traceEvents"].as_array().unwrap().clone()
}

/// The GPU, start and duration of each kernel in a JSON export.
fn kernels(sandbox: &Sandbox, name: &str) -> Vec<[i64; 3]> {
    let events = events(sandbox, name);
    let origin: i64 = events[0]["args"]["origin_ns"].as_str().unwrap().parse().unwrap();
    let ns = |us: &Value| (us.as_f64().unwrap() * 1000.0).round() as i64;
    let kernels = events.iter().filter(|event| event["cat"] == "kernel");
    let row =
        |it: &Value| [it["args"]["gpu"].as_i64().unwrap(), origin + ns(&it["ts"]), ns(&it["dur"])];
    kernels.map(row).collect()
}

#[test]
fn the_format_comes_from_a_flag_or_the_name_and_the_name_from_the_input() {
    let sandbox = sandbox();
    let (gzip, json, pftrace) = (0x1f, b'{', 0x0a);
    for (args, name, first_byte) in [
        (&[][..], "run.json.gz", gzip),
        (&["-f", "perfetto"], "run.json.gz", gzip),
        (&["--pftrace"], "run.pftrace", pftrace),
        (&["--format", "pftrace", "-o", "odd.json"], "odd.json", pftrace),
        (&["-o", "a.json"], "a.json", json),
        (&["-o", "a.JSON.GZ"], "a.JSON.GZ", gzip),
        (&["-o", "a.perfetto-trace"], "a.perfetto-trace", pftrace),
        (&["-o", "bare"], "bare", json),
    ] {
        let printed = sandbox.rtl(&[&["convert", "run.db"], args].concat()).success();
        assert_eq!(printed, format!("{name}\n"));
        assert_eq!(fs::read(sandbox.path(name)).unwrap()[0], first_byte, "{args:?}");
    }
    assert_eq!(events(&sandbox, "run.json.gz"), events(&sandbox, "a.json"));
    let piped = sandbox.rtl(&["convert", "run.db", "-o", "-"]).success();
    assert_eq!(piped, fs::read_to_string(sandbox.path("a.json")).unwrap());
}

#[test]
fn wrong_usage_writes_nothing() {
    let sandbox = sandbox();
    for (args, complaint) in [
        (&["-o", "run.txt"][..], "choose one with -f: perfetto (.json.gz), pftrace"),
        (&["-f", "svg"], "possible values: perfetto, pftrace"),
        (&["-f", "perfetto", "--pftrace"], "cannot be used with"),
        (&["--split", "0"], "expected gpu, or a number of parts"),
        (&["--split", "gpu", "-o", "-"], "not stdout"),
    ] {
        let said = sandbox.rtl(&[&["convert", "run.db"], args].concat()).failure(2);
        assert!(said.contains(complaint), "{said}");
    }
    assert_eq!(sandbox.files(), ["run.db"]);
}

#[test]
fn a_selection_keeps_ops_whole_and_is_stated() {
    let sandbox = sandbox();
    let outcome =
        sandbox.rtl(&["convert", "run.db", "--gpu", "1", "--from", "1200ns", "--to", "1500ns"]);
    assert!(outcome.stderr.contains("selected: GPU 1; from"), "{outcome:?}");
    assert_eq!(kernels(&sandbox, "run.json.gz"), [[1, 6100, 400], [1, 6500, 400]]);
    let about = &events(&sandbox, "run.json.gz")[0]["args"];
    assert_eq!(about["selection"], outcome.stderr.trim().strip_prefix("selected: ").unwrap());
}

#[test]
fn every_op_is_in_exactly_one_part() {
    let sandbox = sandbox();
    let mut long = Rpd::create(sandbox.path("long.db"), Dialect::Lite);
    long.on(2, 0).kernel("across_every_cut", 0, 5000, 9000);
    drop(long);
    let convert = |split: &[&str]| {
        let args = [&["convert", "run.db", "long.db", "-o", "all.json.gz"], split].concat();
        let names = sandbox.rtl(&args).success();
        let parts: Vec<_> = names.lines().map(|name| kernels(&sandbox, name)).collect();
        let mut all = parts.concat();
        all.sort();
        (names, parts.iter().map(Vec::len).collect::<Vec<_>>(), all)
    };
    let (_, _, whole) = convert(&[]);
    let by_gpu = "all-gpu0.json.gz\nall-gpu1.json.gz\nall-gpu2.json.gz\n";
    assert_eq!(convert(&["--split", "gpu"]), (by_gpu.into(), vec![8, 8, 1], whole.clone()));
    let by_time = "all-part1.json.gz\nall-part2.json.gz\nall-part3.json.gz\n";
    assert_eq!(convert(&["--split", "3"]), (by_time.into(), vec![5, 6, 6], whole.clone()));
    assert_eq!(events(&sandbox, "all-part2.json.gz")[0]["args"]["selection"], "part 2 of 3");
    let (_, sizes, all) = convert(&["--split", "40"]);
    assert_eq!((sizes.len(), all), (9, whole), "ops start at nine different times");
}

#[test]
fn a_phase_does_not_span_steps_that_are_left_out() {
    let sandbox = sandbox();
    sandbox.rtl(&["convert", "run.db", "--gpu", "0", "--steps", "2,4"]).success();
    let events = events(&sandbox, "run.json.gz");
    let phases = events.iter().filter(|event| event["cat"] == "phase");
    let phases: Value = phases.map(|phase| json!([phase["name"], phase["dur"]])).collect();
    assert_eq!(phases, json!([["decode", 0.8], ["decode", 0.8]]));
}

#[test]
fn json_that_perfetto_would_round_is_warned_of() {
    let sandbox = Sandbox::new();
    Rpd::create(sandbox.path("run.db"), Dialect::Lite).kernel("first", 0, 1, 2).kernel(
        "last",
        0,
        1 << 60,
        (1 << 60) + 7,
    );
    assert!(sandbox.rtl(&["convert", "run.db"]).stderr.contains("With --pftrace they stay exact"));
    assert_eq!(sandbox.rtl(&["convert", "run.db", "--pftrace"]).stderr, "");
}
