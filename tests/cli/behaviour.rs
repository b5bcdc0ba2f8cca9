//! What holds for every command: exit statuses, pipes, and inputs left as they were.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Dialect, Rpd, Sandbox};

fn one_kernel(sandbox: &Sandbox, file: &str) {
    Rpd::create(sandbox.path(file), Dialect::Rpd2).kernel("my_kernel", 0, 10, 30);
}

#[test]
fn every_dialect_gives_the_same_phases() {
    for dialect in Dialect::ALL {
        let sandbox = Sandbox::new();
        let mut rpd = Rpd::create(sandbox.path("t.db"), dialect);
        for gpu in 0..2 {
            rpd.on(gpu, 0)
                .push("prefill", 10)
                .push("layer", 20)
                .kernel("a", 30, 1000, 1700)
                .pop(40)
                .pop(50);
            rpd.push("decode", 60).kernel("b", 70, 1600, 1800 + gpu).pop(5000);
        }
        drop(rpd);
        let phases = sandbox.json(&["phases", "t.db"]);
        let totals = phases["phase_stats"].as_array().unwrap().iter();
        let totals: Vec<_> = totals
            .map(|row| json!([row["phase"], row["total_ns"], row["steps"], row["method"]]))
            .collect();
        assert_eq!(
            totals,
            [json!(["prefill", 1400, 1, "launch"]), json!(["decode", 401, 1, "launch"])],
            "{dialect:?}"
        );
        assert_eq!(phases["overview"]["busy_ns"], 1601);
    }
}

#[test]
fn bad_input_is_named_and_fails() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("empty.db"), "").unwrap();
    fs::write(sandbox.path("picture.db"), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").unwrap();
    for command in ["summary", "info", "phases", "report"] {
        for file in ["missing.db", "empty.db", "picture.db"] {
            let outcome = sandbox.rtl(&[command, file]);
            assert_eq!(outcome.stdout, "");
            assert!(outcome.failure(1).contains(file));
        }
    }
    assert_eq!(sandbox.files(), ["empty.db", "picture.db"]);
}

#[test]
fn one_bad_file_among_good_ones_gives_results_and_fails() {
    let sandbox = Sandbox::new();
    one_kernel(&sandbox, "good.db");
    let outcome = sandbox.rtl(&["summary", "good.db", "missing.db"]);
    assert!(outcome.stdout.contains("my_kernel"));
    assert!(outcome.failure(1).contains("missing.db"));
}

#[test]
fn a_trace_with_no_ops_warns_and_suggests_why() {
    let sandbox = Sandbox::new();
    Rpd::create(sandbox.path("t.db"), Dialect::Rpd3).call("hipLaunchKernel", 1, 2);
    let outcome = sandbox.rtl(&["summary", "t.db"]);
    assert!(outcome.stderr.contains("Kernels were launched but none was recorded"), "{outcome:?}");
    assert!(outcome.success().contains("0 GPU ops"));
    assert_eq!(sandbox.json(&["info", "t.db"])["health"][0]["severity"], "warning");
}

#[test]
fn every_command_applies_the_selection_and_states_it() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("t.db"), Dialect::Rpd3);
    rpd.kernel("on_zero", 0, 10, 30).on(1, 0).kernel("on_one", 0, 10, 30);
    drop(rpd);
    let commands: [&[&str]; 6] = [
        &["summary"],
        &["summary", "--format", "csv"],
        &["phases"],
        &["info"],
        &["report", "-o", "-"],
        &["sql", "-c", "SELECT name FROM ops"],
    ];
    for command in commands {
        let outcome = sandbox.rtl(&[command, &["t.db", "--gpu", "1", "--to", "5ns"]].concat());
        assert!(
            format!("{}{}", outcome.stdout, outcome.stderr).contains("GPU 1; to 5 ns"),
            "{command:?}"
        );
        assert!(!outcome.success().contains("on_zero"), "{command:?}");
    }
    assert!(
        sandbox.rtl(&["summary", "t.db", "--from", "1s"]).failure(1).contains("no op is selected")
    );
    assert!(sandbox.rtl(&["summary", "t.db", "--from", "soon"]).failure(2).contains("200ms"));
}

#[test]
fn the_query_of_every_finding_shows_rows() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("t.db"), Dialect::Rpd2);
    for start in (0..5).map(|round| round * 1000) {
        for gpu in 0..2 {
            let arrival = start + 300 + 200 * gpu;
            rpd.on(gpu, 0).kernel("it's_a_gemm", start, start + 10, arrival);
            rpd.kernel("ncclDevKernel_Generic", start + 1, arrival, start + 600);
            rpd.op("", "CopyDeviceToHost", None, start + 600, start + 700);
        }
    }
    drop(rpd);
    let summary = sandbox.json(&["summary", "t.db"]);
    let findings = summary["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 5);
    for finding in findings {
        assert_ne!(
            sandbox.query(&["t.db"], finding["query"].as_str().unwrap()),
            json!([]),
            "{finding}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("t.db"), Dialect::Lite);
    (0..1500).for_each(|op| _ = rpd.kernel(&format!("kernel_number_{op}"), op, op, op + 1));
    drop(rpd);
    for format in ["table", "json", "csv", "markdown"] {
        let mut command = sandbox.command();
        command.args(["summary", "t.db", "-n", "0", "--format", format]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
            (Some(0), "")
        );
    }
}

#[test]
fn a_users_rules_file_works_as_windows_saves_it() {
    let sandbox = Sandbox::new();
    one_kernel(&sandbox, "t.db");
    let rules = "\u{feff}[[rule]]\r\ncategory = \"mine\"\r\ncontains = [\"my_kernel\"]\r\n";
    fs::write(
        sandbox.path("r.toml"),
        rules.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    )
    .unwrap();
    assert_eq!(
        sandbox.json(&["summary", "t.db", "--rules", "r.toml"])["kernel_stats"][0]["category"],
        "mine"
    );
    assert!(
        sandbox.rtl(&["summary", "t.db", "--rules", "none.toml"]).failure(1).contains("none.toml")
    );
}
