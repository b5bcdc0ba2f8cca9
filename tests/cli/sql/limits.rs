//! A query that would never end, or never fit, is stopped; one that can spill gives its answer.

use std::io::Read;
use std::process::Stdio;

use super::*;

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// Stdout, stderr, and the most bytes that the process was seen to hold.
fn measured(sandbox: &Sandbox, engine: &str, limit: &str, sql: &str) -> (String, String, u64) {
    let mut command = sandbox.command();
    command.args([
        "sql",
        "t.db",
        "--format",
        "csv",
        "--engine",
        engine,
        "--memory-limit",
        limit,
        sql,
    ]);
    command.env("TMPDIR", sandbox.path("")).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let mut peak = 0;
    while process.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
        peak = peak.max(line.map_or(0, |it| it.trim_end_matches("kB").trim().parse().unwrap()));
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let [mut stdout, mut stderr] = [String::new(), String::new()];
    process.stdout.unwrap().read_to_string(&mut stdout).unwrap();
    process.stderr.unwrap().read_to_string(&mut stderr).unwrap();
    (stdout, stderr, peak * 1024)
}

#[test]
fn a_query_that_never_ends_is_stopped() {
    let sandbox = sandbox();
    for engine in ENGINES {
        for sql in [
            format!("{ENDLESS} SELECT count(*) FROM n"),
            format!(
                "SELECT sum(a.id * z.id) FROM ops a, {}ops z",
                "(SELECT 1 FROM ops), ".repeat(6)
            ),
        ] {
            let args = ["sql", "t.db", "--engine", engine, "--time-limit", "300ms", &sql];
            let error = sandbox.rtl(&args).failure(1);
            assert!(error.contains("time limit of 300 ms") && !error.contains("SQLite"), "{error}");
        }
    }
}

#[test]
fn what_cannot_fit_is_refused_before_it_is_allocated() {
    let sandbox = sandbox();
    let doubling =
        "WITH RECURSIVE t(s) AS (SELECT 'x' || id FROM ops UNION ALL SELECT s || s FROM t)
        SELECT max(length(s)) FROM t";
    let both = [
        doubling,
        "SELECT length(printf('%900000000d', id)) FROM ops",
        "SELECT length(replace(printf('%100000s', name), ' ', printf('%9000s', name))) FROM ops",
        "SELECT length(group_concat(printf('%90000s', a.name))) FROM ops a, ops b, ops c",
    ];
    let datafusion = [
        "SELECT length(repeat('x', 2000000000))",
        "SELECT length(repeat(name, 3000000)) FROM ops",
        "SELECT length(lpad(name, 40000000)), length(rpad(name, 40000000)) FROM ops",
        "SELECT length(regexp_replace(repeat(name, 1000), '.', repeat(name, 400), 'g')) FROM ops",
        "SELECT array_agg(repeat(a.name, 1000)) IS NULL FROM ops a, ops b, ops c",
    ];
    let wide = format!("SELECT {}", vec!["randomblob(9000000)"; 200].join(", "));
    let sqlite = ["SELECT length(hex(zeroblob(400000000)))", &wide];
    for (engine, own) in [("datafusion", &datafusion[..]), ("sqlite", &sqlite)] {
        for sql in both.iter().chain(own) {
            let (_, error, peak) = measured(&sandbox, engine, "200M", sql);
            assert!(error.contains("memory limit of 200 MB"), "{engine}: {sql}: {error}");
            assert!(peak < 200_000_000, "{engine}: {sql}: {peak}");
        }
    }
}

#[test]
fn a_sort_larger_than_the_limit_spills_and_leaves_nothing() {
    let sandbox = sandbox();
    let before = sandbox.files();
    // 110,592 keys of 2 kB each.
    let sql = "WITH keyed AS (
            SELECT printf('%03d %03d %03d %2000s', c.id, b.id, a.id, '') AS key,
                a.id + 7 * b.id + 31 * c.id AS value
            FROM ops a, ops b, ops c)
        SELECT value FROM keyed ORDER BY key DESC LIMIT -1 OFFSET 110500";
    let plain = sql.replace("%2000s", "%s");
    let expected =
        sandbox.rtl(&["sql", "t.db", "--engine=sqlite", "--format=csv", &plain]).success();
    for engine in ENGINES {
        // SQLite's OFFSET needs a LIMIT, and DataFusion has no negative one.
        let sql = if engine == "sqlite" { sql } else { &sql.replace("LIMIT -1", "") };
        let (answer, error, peak) = measured(&sandbox, engine, "200M", sql);
        assert_eq!((answer.as_str(), error.as_str()), (expected.as_str(), ""), "{engine}");
        assert!(peak < 200_000_000, "{engine}: {peak}");
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_limit_changes_no_answer() {
    let sandbox = sandbox();
    let run = |flags: &[&str]| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/sql/same_as_sqlite.sql");
        let more =
            "SELECT lpad(name, 20, '.') || repeat('-', gpu) AS n, count(*) FROM ops GROUP BY 1;
            SELECT overlay(name, '_', 2), regexp_replace(name, '_.', '', 'g') FROM ops LIMIT 4";
        let common = ["sql", "t.db", "--format", "csv"];
        [["--file", script], ["-c", more]]
            .map(|source| sandbox.rtl(&[&common[..], &source, flags].concat()).success())
    };
    assert_eq!(run(&["--memory-limit", "1G", "--time-limit", "1h"]), run(&[]));
}

#[test]
fn a_limit_that_nothing_fits_in_says_so() {
    let sandbox = sandbox();
    let run = |limit| sandbox.rtl(&["sql", "t.db", "--memory-limit", limit, "SELECT 1"]);
    assert!(run("1M").failure(1).contains("in use before it starts"));
    assert!(run("512").failure(2).contains("unit"));
}

#[test]
fn pasted_spaces_are_spaces_except_in_quotes() {
    let sandbox = sandbox();
    let sql = "\u{feff}SELECT\u{a0}1\u{a0}+\u{202f}1,\u{200b}'a\u{a0}b'\u{3000}AS\u{a0}t\u{a0}";
    for engine in ENGINES {
        let rows = sandbox.json(&["sql", "t.db", "--engine", engine, "-c", sql]);
        assert_eq!(rows, json!([{"1 + 1": 2, "t": "a\u{a0}b"}]));
        let wrong = "SELECT\u{a0}\u{a0}id\u{a0}FROM\u{a0}ops\u{a0}o\u{a0}WHERE\u{a0}1=o.nam";
        let error = sandbox.rtl(&["sql", "t.db", "--engine", engine, wrong]).failure(1);
        let carets = error.lines().find(|line| line.ends_with('^')).unwrap();
        assert_eq!(carets.find('^'), Some(" 1 | SELECT  id FROM ops o WHERE 1=".len()), "{error}");
    }
}
