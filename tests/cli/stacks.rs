//! What is made of host stacks, on the run that `stacks.sql` describes.

use rusqlite::Connection;
use serde_json::json;

use crate::support::{Perfetto, Sandbox};

const BATCH: &str = "scheduler.py: get_next_batch";
const ALL: &str = "SELECT * FROM host_samples ORDER BY pid, tid, time_ns";
const NAMED: &str = "SELECT host_function, host_function_percent FROM idle_totals";

/// `trace.db`, after `change`.
fn run(change: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let database = Connection::open(sandbox.path("trace.db")).unwrap();
    database
        .execute_batch(&format!(
            "PRAGMA foreign_keys = OFF; BEGIN; {}; {change}; COMMIT",
            include_str!("stacks.sql")
        ))
        .unwrap();
    sandbox
}

#[test]
fn gaps_and_findings_name_the_function_and_the_rank() {
    let sandbox = run("");
    let query = |sql: &str| sandbox.query(&["trace.db"], sql);
    assert_eq!(query(NAMED), json!([[BATCH, 75.0]]));
    assert_eq!(query("SELECT DISTINCT host_function FROM largest_gaps"), json!([[BATCH]]));
    let functions = "SELECT host_function, self_ns, running_ns, idle_ns, idle_percent FROM host_functions LIMIT 1";
    assert_eq!(query(functions), json!([[BATCH, 600_000_000, 300_000_000, 600_000_000, 75.0]]));
    assert_eq!(
        query("SELECT rank, name, percent FROM mpi_calls"),
        json!([[0, "MPI_Allreduce", 80.0]])
    );
    let ranks =
        "SELECT rank, gpu, mpi_percent, awaited_percent, late, host_function FROM mpi_ranks";
    assert_eq!(
        query(ranks),
        json!([[0, null, 80.0, 0.0, false, null], [1, 0, 0.0, 80.0, true, BATCH]])
    );

    let findings = query(
        "SELECT evidence, query, at_stake_ns FROM findings WHERE code IN ('idle', 'late_rank')",
    );
    assert_eq!(findings.as_array().unwrap().len(), 2);
    for finding in findings.as_array().unwrap() {
        let evidence = finding[0].as_str().unwrap();
        assert!(evidence.contains("75.0% of ") && evidence.contains(BATCH), "{evidence}");
        let figures = query(finding[1].as_str().unwrap());
        assert!(figures[0][0] == finding[2] && figures.to_string().contains(BATCH), "{figures}");
    }
}

#[test]
fn names_nothing_without_evidence() {
    let nothing = json!([[null, null]]);
    let spread = "UPDATE rtl_host_frame SET caller_id = 1 WHERE id IN (3, 4, 7, 8);
        UPDATE rtl_host_sample SET frame_id = CASE time / 10000000 % 4 WHEN 0 THEN 3 WHEN 1 THEN 4
            WHEN 2 THEN 7 ELSE 2 END WHERE thread_id = 2";
    let mostly_unsampled = "DELETE FROM rtl_host_sample WHERE time > 1300000000";
    let other_threads_only = "DELETE FROM rtl_host_sample WHERE thread_id = 2";
    for change in [spread, mostly_unsampled, other_threads_only] {
        assert_eq!(run(change).query(&["trace.db"], NAMED), nothing, "{change}");
    }

    let taking_turns =
        "UPDATE rtl_host_sample SET frame_id = iif(time / 100000000 % 2 = thread_id % 2, 9, 4)
        WHERE thread_id < 3";
    let starting = "UPDATE rtl_host_frame SET name = 'libmpich.so: MPI_Init' WHERE id = 8";
    for change in [taking_turns, starting] {
        let late = run(change).query(&["trace.db"], "SELECT late FROM mpi_ranks");
        assert_eq!(late, json!([[false], [false]]), "{change}");
    }
}

#[test]
fn selections_exports_and_stores_keep_the_samples() {
    let sandbox = run("");
    let whole = sandbox.query(&["trace.db"], ALL);
    assert_eq!(whole.as_array().unwrap().len(), 210);
    sandbox.rtl(&["store", "add", "runs", "trace.db", "--name", "a"]).success();
    sandbox.rtl(&["convert", "trace.db", "-o", "copied.rpd"]).success();
    sandbox.rtl(&["convert", "runs@a", "-o", "rewritten.rpd"]).success();
    for trace in ["runs@a", "copied.rpd", "rewritten.rpd"] {
        assert_eq!(sandbox.query(&[trace], ALL), whole, "{trace}");
        assert_eq!(sandbox.query(&[trace], NAMED), json!([[BATCH, 75.0]]), "{trace}");
    }

    let count = "SELECT pid, count(*) FROM host_samples GROUP BY 1 ORDER BY 1";
    assert_eq!(sandbox.query(&["trace.db", "--gpu", "0"], count), json!([[20, 110]]));
    sandbox.rtl(&["convert", "trace.db", "--from", "500ms", "-o", "half.rpd"]).success();
    for half in [&["trace.db", "--from", "500ms"][..], &["half.rpd"]] {
        assert_eq!(sandbox.query(half, count), json!([[10, 50], [20, 55]]));
    }
}

#[test]
fn the_files_of_ranks_stay_apart_though_their_ids_agree() {
    let (sandbox, other) = (
        run(""),
        "UPDATE rtl_host_thread SET rank = rank + 2;
        UPDATE rocpd_op SET start = start + 1; UPDATE rtl_gpu SET host = 'node18';
        UPDATE rtl_host_frame SET name = 'disk.py: load' WHERE id = 4",
    );
    std::fs::write(sandbox.path("other.db"), run(other).read("trace.db")).unwrap();
    sandbox.rtl(&["convert", "trace.db", "other.db", "-o", "both.rpd"]).success();
    for traces in [&["trace.db", "other.db"][..], &["both.rpd"]] {
        let gaps = "SELECT DISTINCT gpu, host_function FROM largest_gaps ORDER BY 1";
        assert_eq!(sandbox.query(traces, gaps), json!([[0, BATCH], [1, "disk.py: load"]]));
        let ranks = sandbox.query(traces, "SELECT rank, gpu FROM mpi_ranks");
        assert_eq!(ranks, json!([[0, null], [1, 0], [2, null], [3, 1]]));
    }
}

#[test]
fn pages_name_no_host_and_redacted_ones_no_file() {
    let sandbox = run("");
    let page = |flags: &[&str]| {
        sandbox.rtl(&[&["report", "trace.db", "-o", "page.html"], flags].concat()).success();
        String::from_utf8(sandbox.read("page.html")).unwrap()
    };
    let sent = page(&[]);
    assert!(
        sent.contains("Flame graph of idle time")
            && sent.contains(BATCH)
            && !sent.contains("node17")
    );
    let redacted = page(&["--redact"]);
    assert!(redacted.contains("75.0% of this idle time is in `‹file 3›.py: get_next_batch`"));
    assert!(["node17", "scheduler.py", "engine.py"].iter().all(|name| !redacted.contains(name)));
    assert!(redacted.contains("sem_wait (libc.so)") && redacted.contains("Rank 1 is late"));
}

#[test]
fn perfetto_shows_them_and_they_come_back_as_no_calls() {
    let (sandbox, mut perfetto) = (run(""), Perfetto::start());
    for file in ["out.json", "out.pftrace"] {
        sandbox.rtl(&["convert", "trace.db", "-o", file]).success();
        perfetto.load(&sandbox.path(file));
        let from = "slice s JOIN thread_track k ON k.id = track_id JOIN thread t USING (utid)
            JOIN process p USING (upid) WHERE s.name GLOB '*get_next_batch' GROUP BY t.utid";
        let rows = perfetto.rows("p.name, t.name, depth, count(*), sum(dur)", from);
        assert_eq!(rows, [json!(["Host (rank 1)", "Stacks of thread 20", 2, 10, 600_000_000])]);
        assert_eq!(
            sandbox.query(&[file], "SELECT ops, calls, markers FROM overview"),
            json!([[11, 0, 0]])
        );
    }
}

#[test]
fn damaged_rows_are_counted_and_cost_only_themselves() {
    let sandbox = run("UPDATE rtl_host_frame SET caller_id = 6 WHERE id = 1;
        INSERT INTO rtl_host_sample VALUES (9, 1, 1, 1, 1), (1, 'soon', 1, 1, 1), (1, 1, 1, 99, 1),
            (3, 9223372036854775807, 9223372036854775807, 10, 1), (3, -9223372036854775807, -5, 10, 1)");
    assert_eq!(sandbox.query(&["trace.db"], NAMED), json!([[BATCH, 75.0]]));
    let health = "SELECT occurrences FROM health WHERE code = 'unusable_row'";
    assert_eq!(sandbox.query(&["trace.db"], health), json!([[3]]));
    sandbox.rtl(&["report", "trace.db", "-o", "page.html"]).success();
    sandbox.rtl(&["convert", "trace.db", "-o", "out.pftrace"]).success();
}
