//! Traces that are larger than the memory that `rtl` is given.

mod excerpts;
mod limits;

use std::process::Command;

use serde_json::json;

use crate::support::{Dialect, Outcome, Rpd, Sandbox};

const OPS: i64 = 1_000_000;
/// In kB. A summary of [`OPS`] needs more.
const TIGHT: &str = "-d 50000";
const DISK: &str = env!("CARGO_TARGET_TMPDIR");
const NO_DISK: &str = "absent";

/// `big.db`: op `i` runs on GPU `i % 8` from `i` times 100 µs, for `1000 + i % 997` ns.
fn with_big_trace(ops: i64) -> Sandbox {
    let sandbox = Sandbox::new();
    let rpd = Rpd::create(sandbox.path("big.db"), Dialect::Lite);
    let rows = format!(
        "INSERT INTO rocpd_string VALUES (1, 'KernelExecution'), (2, 'gemm'), (3, 'softmax');
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ops})
         INSERT INTO rocpd_op (gpuId, queueId, start, end, description_id, opType_id)
         SELECT i % 8, 0, i * 100000, i * 100000 + 1000 + i % 997, 2 + i % 3 / 2, 1 FROM n"
    );
    rpd.db.execute_batch(&rows).unwrap();
    sandbox
}

fn total_ns(ops: impl Iterator<Item = i64>) -> i64 {
    ops.map(|op| 1000 + op % 997).sum()
}

fn limited(sandbox: &Sandbox, ulimit: &str, temporary: &str, args: &[&str]) -> Outcome {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {ulimit}; exec \"$@\""), "sh", env!("CARGO_BIN_EXE_rtl")]);
    // Their stacks count too.
    shell.env("RAYON_NUM_THREADS", "2").env("TOKIO_WORKER_THREADS", "1").env("TMPDIR", temporary);
    Outcome::of(shell.current_dir(sandbox.path("")).args(args))
}

#[test]
fn what_does_not_fit_goes_on_disk_and_gives_the_same_answers() {
    let sandbox = with_big_trace(OPS);
    let args = ["summary", "big.db", "--gpu", "1,2", "--from", "10%", "--format", "json"];
    let summary = limited(&sandbox, TIGHT, DISK, &args);
    assert!(summary.stderr.contains("some data is kept on disk"), "{summary:#?}");
    assert_eq!(summary.success(), sandbox.rtl(&args).success());
}

#[test]
fn a_trace_larger_than_memory_is_stored_and_grouped() {
    const OPS: i64 = 150_000;
    let sandbox = with_big_trace(OPS);
    let added = limited(&sandbox, "-d 130000", DISK, &["store", "add", "store", "big.db"]);
    assert!(added.stderr.contains("some data is kept on disk"), "{added:#?}");
    added.success();
    let again = sandbox.rtl(&["store", "add", "store", "big.db"]);
    assert!(again.stderr.contains("has this run already"), "{again:#?}");

    // With no disk the query fails, so it does spill.
    let query = "SELECT count(*) AS ops, sum(ns) AS ns FROM \
                 (SELECT sum(duration_ns) AS ns FROM ops GROUP BY repeat(name, 100) || id)";
    let sql = |disk| {
        limited(&sandbox, "-d 200000", disk, &["sql", "store", "-c", query, "--format", "csv"])
    };
    assert_eq!(sql(DISK).success(), format!("ops,ns\n{OPS},{}\n", total_ns(1..=OPS)));
    assert!(sql(NO_DISK).failure(1).contains("cannot spill"));
}

#[test]
fn with_no_disk_a_trace_is_refused_and_a_selection_is_read_alone() {
    const OPS: i64 = 2_000_000;
    let sandbox = with_big_trace(OPS);
    let summary = |flags: &[&str]| {
        limited(
            &sandbox,
            "-d 100000",
            NO_DISK,
            &[&["summary", "big.db", "--format", "json"], flags].concat(),
        )
    };
    let refusal = summary(&[]).failure(1);
    for part in ["this trace needs about", "`ulimit -d`'s 102", "--gpu", "TMPDIR", "rtl store add"]
    {
        assert!(refusal.contains(part), "{refusal}");
    }
    let time = |flags| {
        let outcome = summary(flags);
        assert!(outcome.stderr.contains("[selected_while_reading]"), "{outcome:#?}");
        let tables: serde_json::Value = serde_json::from_str(&outcome.success()).unwrap();
        json!([tables["overview"]["ops"], tables["overview"]["total_ns"]])
    };
    assert_eq!(time(&["--gpu", "3"]), json!([OPS / 8, total_ns((3..=OPS).step_by(8))]));
    assert_eq!(
        time(&["--from", "50s", "--to", "51s"]),
        json!([10_000, total_ns(500_001..510_001)])
    );
    let absent = summary(&["--gpu", "9"]).failure(1);
    assert!(absent.contains("no GPU 9; it has 0, 1, 2, 3, 4, 5, 6, 7"), "{absent}");

    // What does fit is not refused, or even remarked on.
    assert_eq!(
        limited(&sandbox, "-d 200000", NO_DISK, &["sql", "big.db", "SELECT count(*) FROM ops"])
            .stderr,
        ""
    );
}

/// `ulimit -d` fails an allocation. Like a cgroup, `ulimit -m` does not.
#[test]
fn running_out_of_memory_is_an_error_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    Rpd::create(sandbox.path("t.db"), Dialect::Lite).kernel("gemm", 0, 10, 20);
    let query = "SELECT repeat(name, 200000000) FROM ops";
    for ulimit in ["-d 200000", "-m 200000"] {
        let args = ["sql", "t.db", "-c", query, "-o", "out.csv"];
        let error = limited(&sandbox, ulimit, NO_DISK, &args).failure(1);
        assert!(error.starts_with("error: out of memory") && error.contains("TMPDIR"), "{error}");
        assert_eq!(sandbox.files(), ["t.db"]);
    }
}

#[test]
fn a_query_cannot_pass_its_limit_by_way_of_the_disk() {
    let sandbox = Sandbox::new();
    Rpd::create(sandbox.path("t.db"), Dialect::Lite).kernel("a_name_of_20_letters", 0, 10, 20);
    // The engine counts none of these 20 MB texts.
    let columns = Vec::from_iter((0..32).map(|it| format!("repeat(name, 1000000 + {it})")));
    let query = format!("SELECT {} FROM ops", columns.join(", "));
    let args = ["sql", "t.db", "-c", &query, "--memory-limit", "390M", "--format", "csv"];
    let outcome = limited(&sandbox, "-d 400000", DISK, &args);
    assert!(outcome.stderr.contains("more than the memory limit"), "{}", outcome.stderr);
}
