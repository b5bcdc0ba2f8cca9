use std::fs;
use std::process::Command;

use serde_json::json;

use super::support::*;
use crate::support::Sandbox;

#[test]
fn finishes_the_job_of_a_killed_launcher() {
    let sandbox = Sandbox::new();
    let recover = |args: &[&str]| rtl(&sandbox, &["recover"]).args(args).outcome();
    assert!(recover(&[]).failure(1).contains("nothing to recover"));
    let mut run = trace(&sandbox, "-o run.db --no-perfetto", "mark:before meet mark:after").start();
    run.meet();
    assert!(recover(&[]).failure(1).contains("is running"));

    run.child.kill().unwrap();
    run.child.wait().unwrap();
    assert!(recover(&["run.db", "-o", "so-far.db"]).stderr.contains("still running"));
    assert_eq!(markers(&sandbox, "so-far.db"), "before");
    run.finish();
    recover(&[]).success();
    assert_eq!(markers(&sandbox, "run.db"), "before after");
    assert_eq!(sandbox.files(), ["run.db", "run_summary.txt", "so-far.db", "so-far_summary.txt"]);
}

#[test]
fn never_replaces_a_later_runs_trace() {
    let sandbox = Sandbox::new();
    let mut run = trace(&sandbox, "", "mark:killed meet").start();
    run.meet();
    run.child.kill().unwrap();
    run.finish();
    let [folder] = &recordings(&sandbox)[..] else { panic!() };
    let stderr = trace(&sandbox, "", "mark:later").outcome().stderr;
    assert!(stderr.contains(&format!("rtl recover ./{folder}")), "{stderr}");

    rtl(&sandbox, &["recover", &format!("{folder}/")]).outcome().success();
    let recovered = format!("trace.recovered-{}.db", folder.rsplit('-').next().unwrap());
    assert_eq!([markers(&sandbox, "trace.db"), markers(&sandbox, &recovered)], ["later", "killed"]);
}

#[test]
fn a_damaged_spool_costs_only_its_own_records_and_is_kept() {
    let sandbox = Sandbox::new();
    let mut run = trace(&sandbox, "", "mark:whole meet").start();
    run.meet();
    let folder = sandbox.path(&recordings(&sandbox)[0]);
    fs::write(folder.join("bad.spool"), [7; 5000]).unwrap();
    assert!(run.finish().failure(1).contains("bad.spool"));
    assert_eq!(markers(&sandbox, "trace.db"), "whole");
    assert!(folder.join("bad.spool").exists());
}

#[test]
fn the_library_alone_leaves_what_every_command_opens() {
    let sandbox = Sandbox::new();
    let library = rtl(&sandbox, &["trace", "--library"]).outcome().success();
    for (output, step) in [("a.db", "mark:a"), ("b.db", "mark:b")] {
        let mut alone = Command::new(&*PYTHON);
        alone.args([WORKLOAD, step]).env("LD_PRELOAD", library.trim());
        alone.env("RTL_OUTPUT", sandbox.path(output)).outcome().success();
    }
    let names = sandbox.query(&["."], "SELECT name FROM markers ORDER BY start_ns");
    assert_eq!(names, json!([["a"], ["b"]]));
    assert_eq!(sandbox.query(&["a.db"], "SELECT count(*) FROM rocpd_op"), json!([[1]]));

    let onto_input = rtl(&sandbox, &["recover", "a.db", "b.db", "-o", "b.db"]).outcome();
    assert!(onto_input.failure(1).contains("one of the inputs"));
    rtl(&sandbox, &["recover", "a.db", "b.db"]).outcome().success();
    assert_eq!(markers(&sandbox, "trace.db"), "a b");
    assert!(sandbox.path("a.db").exists());
}
