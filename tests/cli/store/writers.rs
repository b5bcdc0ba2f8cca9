//! Writers that repeat themselves, race and run out of room.

use std::process::{Child, Stdio};

use serde_json::json;

use super::{Site, outcome};

fn start(site: &Site, args: &[&str]) -> Child {
    let mut command = site.command(&[&["store", "add", "STORE"], args].concat());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Deletes the files that belong to no run, and counts them.
pub(super) fn leftovers(site: &Site) -> usize {
    let said = site.rtl(&["store", "clean", "STORE", "--older-than", "0"]).failure(0);
    said.split(' ').nth(2).unwrap().parse().unwrap()
}

#[test]
fn adding_again_changes_nothing() {
    again(&Site::folder());
}

pub(super) fn again(site: &Site) {
    site.write("a.db", 700_000);
    site.write("copy.db", 700_000);
    site.write("b.db", 700_001);
    let run = site.add(&["a.db", "-l", "commit=1"]);
    let before = site.json(&["store", "list", "STORE"]);
    let repeated = site.rtl(&["store", "add", "STORE", "copy.db", "-l", "commit=1"]);
    assert!(repeated.stderr.contains("already"));
    assert_eq!(repeated.success().trim_end(), run);

    let name = run.rsplit('@').next().unwrap();
    let refusal = |args: &[&str]| site.rtl(&[&["store", "add", "STORE"], args].concat()).failure(1);
    assert!(refusal(&["a.db", "-l", "commit=2"]).contains("other labels (commit=1)"));
    assert!(refusal(&["a.db", "-l", "commit=1", "--time", "2020-01-01"]).contains("another time"));
    assert!(refusal(&["b.db", "-l", "commit=1", "--name", name]).contains("another trace"));
    assert!(refusal(&["a.db", "-l", "commit=1", "--phase", "mine=dec"]).contains("other --phase"));
    assert_eq!(site.json(&["store", "list", "STORE"]), before);
    assert_eq!(leftovers(site), 0);
}

#[test]
fn a_trace_with_the_same_times_may_be_another_run() {
    let site = Site::folder();
    let add = |file: &str, queue, block: i64| {
        let event = json!({"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": queue,
            "ts": 1, "dur": 2, "args": {"device": 0, "stream": queue, "block": [block, 1, 1]}});
        std::fs::write(site.sandbox.path(file), json!({"traceEvents": [event]}).to_string())
            .unwrap();
        site.rtl(&["store", "add", "STORE", file])
    };
    assert_eq!(add("a.json", 1, 8).success(), add("b.json", 1, 8).success());
    assert!(add("queue.json", 2, 8).failure(1).contains("the same times, but"));
    assert!(add("shape.json", 1, 9).failure(1).contains("the same times, but"));
}

#[test]
fn rules_count_by_their_content() {
    let site = Site::folder();
    site.write("a.db", 700_000);
    let add = |file, text| {
        std::fs::write(site.sandbox.path(file), text).unwrap();
        site.rtl(&["store", "add", "STORE", "a.db", "--phase", "mine=dec", "--rules", file])
    };
    assert_eq!(add("a.toml", "").success(), add("b.toml", "").success());
    assert!(add("a.toml", "version = 1").failure(1).contains("other --phase or --rules"));
}

#[test]
fn writers_may_race() {
    race(&Site::folder());
}

/// On a store that does not exist yet: two add one run, and two claim one name.
pub(super) fn race(site: &Site) {
    for (name, gemm_ns) in [("a.db", 700_000), ("b.db", 800_000), ("c.db", 900_000)] {
        site.write(name, gemm_ns);
    }
    let claims = [("a.db", "same"), ("a.db", "same"), ("b.db", "wanted"), ("c.db", "wanted")];
    let writers = claims.map(|(trace, name)| start(site, &[trace, "--name", name]));
    let [one, other, b, c] = writers.map(|writer| outcome(writer.wait_with_output().unwrap()));
    assert_ne!(one.stderr.contains("already"), other.stderr.contains("already"));
    assert_eq!(one.success(), other.success());
    let (winner, loser, gemm_ns) =
        if b.status == Some(0) { (b, c, 800_000) } else { (c, b, 900_000) };
    winner.success();
    assert!(loser.failure(1).contains("another trace"));
    assert_eq!(leftovers(site), 0);
    assert_eq!(
        site.query("SELECT run, count(*), max(duration_ns) FROM ops GROUP BY 1 ORDER BY 1"),
        json!([["same", 24, 700_000], ["wanted", 24, gemm_ns]])
    );
    site.rtl(&["report", "STORE@wanted"]).success();
}

#[test]
fn a_full_disk_leaves_the_store_as_it_was() {
    let site = Site::folder();
    site.write("a.db", 700_000);
    site.add(&["a.db", "--name", "first"]);
    let mut limited = std::process::Command::new("sh");
    limited.current_dir(site.sandbox.path("")).args(["-c", "ulimit -f 4; exec \"$@\"", "sh"]);
    limited.args([env!("CARGO_BIN_EXE_rtl"), "store", "add", &site.store, "a.db"]);
    let said = outcome(limited.output().unwrap()).failure(1);
    assert!(said.contains("cannot write") && said.contains("too large"), "{said}");
    assert_eq!(site.query("SELECT run FROM runs"), json!([["first"]]));
    assert_eq!(leftovers(&site), 0);
}
