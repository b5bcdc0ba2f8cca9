//! Writers that repeat themselves, race and die.

use std::process::{Child, Stdio};
use std::time::Duration;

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
    assert_eq!(site.json(&["store", "list", "STORE"]), before);
    assert_eq!(leftovers(site), 0);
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
fn a_store_survives_a_killed_writer() {
    kill(&Site::folder());
}

pub(super) fn kill(site: &Site) {
    site.write("a.db", 700_000);
    site.add(&["a.db", "--name", "first"]);
    let whole = "SELECT run, (SELECT count(*) FROM ops WHERE ops.run = runs.run) FROM runs";
    // Early, midway and late among the files.
    for (table, is_added_again) in [("ops", true), ("kernel_stats", false), ("idle_totals", true)] {
        let name = kill_part_way(site, table);
        assert_eq!(site.query(whole), json!([["first", 24]]));
        assert_eq!(site.query("SELECT count(*) FROM ops"), json!([[24]]));
        assert!(site.rtl(&["info", &format!("STORE@{name}")]).failure(1).contains("has no run"));
        if is_added_again {
            site.add(&["a.db", "--name", &name]);
            assert_eq!(site.query("SELECT count(*) FROM ops"), json!([[48]]));
            assert_eq!(leftovers(site), 0);
            site.rtl(&["store", "remove", "STORE", &name]).success();
        } else {
            let young = site.rtl(&["store", "clean", "STORE"]).failure(0);
            assert!(young.contains("deleted 0 files"), "{young}");
            assert!(leftovers(site) > 0);
        }
    }
    site.rtl(&["report", "STORE@first"]).success();
}

/// Kills a writer that has reached `table`, and returns its run's name. One that gets to the end
/// first must have added its whole run, and another is tried.
fn kill_part_way(site: &Site, table: &str) -> String {
    for attempt in 0..100 {
        let name = format!("{table}-{attempt}");
        let mut writer = start(site, &["a.db", "--name", &name]);
        while !site.has(&format!("tables/{table}/{name}")) && writer.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        writer.kill().unwrap();
        let status = writer.wait().unwrap();
        if !site.has(&format!("runs/{name}.json")) {
            assert_eq!(status.code(), None);
            return name;
        }
        site.rtl(&["report", &format!("STORE@{name}")]).success();
        site.rtl(&["store", "remove", "STORE", &name]).success();
    }
    panic!("no writer was caught at work");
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
