//! The usual views, the files' own, and the user's.

use rusqlite::OpenFlags;

use super::*;
use crate::support::real_trace;

#[test]
fn top_and_busy_have_their_dialects_columns_whatever_the_file_says() {
    let rpd_busy = json!({"gpuId": 0, "GpuTime": 7500, "WallTime": 5000, "Busy": 1.5});
    let lite_busy =
        json!({"gpuId": 0, "utilization_pct": 150.0, "ops": 2, "busy_ns": 7500, "wall_ns": 5000});
    let tops = [
        json!({"Name": "k", "Calls": 2, "TotalNs": 7500, "AvgNs": 3750.0, "MinNs": 2500, "MaxNs": 5000, "Pct": 100.0}),
        json!({"Name": "k", "TotalCalls": 2, "TotalDuration": 7, "Ave": 3, "Percentage": 100.0}),
        json!({"Name": "k", "TotalCalls": 2, "TotalDuration_us": 7, "Ave_us": 3.75, "Percentage": 100.0}),
    ];
    for (dialect, top) in Dialect::ALL.into_iter().zip(tops) {
        let sandbox = Sandbox::new();
        let mut trace = Rpd::create(sandbox.path("t.db"), dialect);
        trace.push("marker", 0).kernel("k", 1, 1000, 6000).kernel("k", 3, 2000, 4500).pop(9000);
        trace.db.execute_batch("CREATE VIEW top AS SELECT 1; CREATE VIEW ops AS SELECT 1").unwrap();
        drop(trace);
        let busy = if top.get("Pct").is_some() { &lite_busy } else { &rpd_busy };
        for engine in ENGINES {
            let script = "SELECT * FROM top; SELECT * FROM busy; SELECT count(*) n FROM ops";
            let found = results(&sandbox, &["t.db", "--engine", engine], script);
            assert_same(&json!(found), &json!([[top], [busy], [{"n": 2}]]), engine);
        }
    }
}

#[test]
fn schema_3_views_take_the_node_out_of_ids() {
    let sandbox = Sandbox::new();
    let mut trace = Rpd::create(sandbox.path("t.db"), Dialect::Rpd3);
    trace.on(2003, 1).kernel("k", 1, 10, 20);
    let strides =
        "INSERT INTO rocpd_metadata VALUES (7, 'gpu_stride', '1000'), (8, 'pid_stride', '100');
        UPDATE rocpd_api SET domain_id = apiName_id, category_id = apiName_id";
    trace.db.execute_batch(strides).unwrap();
    drop(trace);
    for engine in ENGINES {
        let query = "SELECT nop.node, gpuId, description, napi.node, pid FROM nop, napi";
        assert_eq!(
            sandbox.query(&["t.db", "--engine", engine], query),
            json!([[2, 3, "k", 21, 3]])
        );
    }
}

#[test]
fn the_users_views_outlive_a_change_of_engine() {
    let script = "CREATE TEMP VIEW IF NOT EXISTS Longest (Op, Ns) AS
            SELECT id, duration_ns FROM ops ORDER BY 2 DESC, 1;
        SELECT *, row_number() OVER () AS place FROM longest LIMIT 2;
        .engine sqlite
        SELECT *, row_number() OVER () AS place FROM longest LIMIT 2;
        DROP VIEW longest; DROP VIEW IF EXISTS longest; CREATE VIEW longest AS SELECT 5 AS Five;
        SELECT * FROM longest";
    let found = results(&sandbox(), &["t.db"], script);
    assert_eq!(found[0], found[1]);
    assert!(found[0][0]["Ns"].as_i64().unwrap() >= found[0][1]["Ns"].as_i64().unwrap());
    assert_eq!(found[2], json!([{"Five": 5}]));
}

#[test]
fn on_real_files_views_agree_with_those_that_the_file_holds() {
    let usual = [
        "SELECT * FROM top LIMIT 10",
        "SELECT * FROM top ORDER BY Name",
        "SELECT * FROM busy",
        "SELECT sum(Percentage) FROM top WHERE Name LIKE '%cijk%'",
        "SELECT * FROM op ORDER BY id LIMIT 50",
        "SELECT * FROM api ORDER BY id LIMIT 50",
        "SELECT * FROM kernel ORDER BY id LIMIT 50",
        "SELECT id, apiName, size, kind, sync FROM copy ORDER BY id LIMIT 50",
        "SELECT id, apiName, size, duration FROM copyop ORDER BY id LIMIT 50",
    ];
    let raptor = [
        "SELECT * FROM autogradKernel ORDER BY 1, 2, 3",
        "SELECT args, avg(gpu_time) FROM callStack_inclusive_name GROUP BY args",
    ];
    for (path, own) in [
        ("rpd/mixtral-tp8/trace_3.rpd", &["SELECT * FROM ktop ORDER BY Name"][..]),
        ("rpd/wave-no-ops/cool.rpd", &["SELECT * FROM stackframe"]),
        ("rpd/raptor-mytrace/mytrace.rpd.gz", &raptor),
    ] {
        let (Some(path), sandbox) = (real_trace(path), Sandbox::new()) else { return };
        let mut bytes = std::fs::read(&path).unwrap();
        if path.ends_with(".gz") {
            let packed = std::mem::take(&mut bytes);
            std::io::copy(&mut flate2::read::GzDecoder::new(&packed[..]), &mut bytes).unwrap();
        }
        std::fs::write(sandbox.path("judge.db"), bytes).unwrap();
        let judge = Connection::open_with_flags(sandbox.path("judge.db"), OpenFlags::default());
        assert_agree(&sandbox, &[&path], &judge.unwrap(), &[&usual, own].concat());
    }
}
