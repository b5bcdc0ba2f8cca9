//! Inferred steps, against what is known of real and generated runs.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Sandbox, real_trace};

/// Asks SQLite for the start of each step's one `once` kernel, and for whether a `prompt` kernel ran
/// since the step before.
fn steps_by_sqlite(file: &Path, once: &str, prompt: &str) -> Value {
    let db = Connection::open(file).unwrap();
    let query = "
        WITH named AS (SELECT start, string AS name FROM rocpd_op JOIN rocpd_string s ON s.id = description_id),
        ends AS (SELECT start, lag(start, 1, 0) OVER (ORDER BY start) AS since FROM named WHERE name LIKE ?1)
        SELECT start, iif(EXISTS (SELECT 1 FROM named n WHERE name LIKE ?2 AND n.start BETWEEN since AND e.start),
                          'prefill', 'decode')
        FROM ends e ORDER BY start";
    let mut statement = db.prepare(query).unwrap();
    let rows = statement.query_map([once, prompt], |row| {
        Ok(json!([row.get::<_, i64>(0)?, row.get::<_, String>(1)?]))
    });
    rows.unwrap().map(Result::unwrap).collect()
}

/// Each step must hold one `once` kernel and all of its `layers` runs of `per_layer`.
fn check(sandbox: &Sandbox, [once, prompt, per_layer]: [&str; 3], layers: i64, counts: [i64; 2]) {
    let ask = |sql: &str| sandbox.query(&["trace.rpd"], sql);
    assert_eq!(
        ask(&format!("SELECT start_ns, phase FROM ops WHERE name LIKE '{once}' ORDER BY 1")),
        steps_by_sqlite(&sandbox.path("trace.rpd"), once, prompt)
    );
    let contents = format!(
        "SELECT phase, onces, layers, count(*) FROM (
             SELECT phase, count(*) FILTER (WHERE name LIKE '{once}') AS onces,
                    count(*) FILTER (WHERE name LIKE '{per_layer}') AS layers
             FROM ops GROUP BY step_id, phase)
         GROUP BY 1, 2, 3 ORDER BY 1 DESC"
    );
    let expected = json!([["prefill", 1, layers, counts[0]], ["decode", 1, layers, counts[1]]]);
    assert_eq!(ask(&contents), expected);
}

#[test]
fn vllm_runs_two_prefills_and_twenty_decodes() {
    let Some(file) = real_trace("rpd/raptor-mytrace/mytrace.rpd.gz") else { return };
    let sandbox = Sandbox::new();
    let mut copy = File::create(sandbox.path("trace.rpd")).unwrap();
    std::io::copy(&mut flate2::read::GzDecoder::new(File::open(file).unwrap()), &mut copy).unwrap();
    check(&sandbox, ["%ArgMaxOps%", "%FmhaFwdKernel%", "%reshape_and_cache%"], 32, [2, 20]);
}

/// No attention kernel has a name here. The prompt's attention is a batched GEMM, which decode does
/// as reductions.
#[test]
fn compiled_mixtral_alternates_prefill_and_decode_on_every_rank() {
    let Some(folder) = real_trace("rpd/mixtral-tp8") else { return };
    let sandbox = Sandbox::new();
    std::fs::write(
        sandbox.path("trace.rpd"),
        std::fs::read(format!("{folder}/trace_0.rpd")).unwrap(),
    )
    .unwrap();
    check(&sandbox, ["%argmax%", "Cijk_Ailk%", "%bitonicSortKVInPlace%"], 32, [4, 4]);
    let by_turn =
        "SELECT number % 2, phase, method, count(*) FROM steps GROUP BY 1, 2, 3 ORDER BY 1";
    assert_eq!(
        sandbox.query(&[&folder], by_turn),
        json!([[0, "decode", "inferred", 32], [1, "prefill", "inferred", 32]])
    );
}

#[test]
fn two_runs_of_a_matmul_benchmark_have_no_phases() {
    let Some(folder) = real_trace("rpd/matmul") else { return };
    let phases = Sandbox::new().query(&[&folder], "SELECT DISTINCT phase FROM ops");
    assert_eq!(phases, json!([[null]]));
    // Its two files were recorded 21 hours apart.
    let runs = "SELECT severity, occurrences FROM health WHERE code = 'several_runs'";
    assert_eq!(Sandbox::new().query(&[&folder], runs), json!([["warning", 2]]));
}

#[test]
fn the_generators_phases_are_found_to_the_nanosecond() {
    let Some(generator) = real_trace("../tools/make_trace.py") else { return };
    let sandbox = Sandbox::new();
    for flags in [&["--no-markers"][..], &["--no-markers", "--dialect", "rpd3"], &[]] {
        let mut command = Command::new("python3");
        command.arg(&generator).arg(sandbox.path("t.db")).args(["--ops", "8000", "--gpus", "2"]);
        assert!(command.args(flags).status().unwrap().success());
        let truth = std::fs::read(sandbox.path("t.db.truth.json")).unwrap();
        let truth: Value = serde_json::from_slice(&truth).unwrap();
        let expected = ["prefill", "decode"].map(|phase| {
            let kernels = truth["phases"][phase].as_object().unwrap().values();
            let total: i64 = kernels.map(|kernel| kernel["total_ns"].as_i64().unwrap()).sum();
            json!([phase, total, truth["steps_per_gpu"][phase], 0, 0])
        });
        let query = "SELECT phase, total_ns, steps, excluded_steps, wait_ns FROM phase_stats";
        assert_eq!(sandbox.query(&["t.db"], query), json!(expected), "{flags:?}");
    }
}

#[test]
fn the_demo_has_the_same_steps_without_its_markers() {
    let sandbox = Sandbox::new();
    sandbox.rtl(&["demo", "-o", "demo.db"]).success();
    let query = "SELECT s.gpu, number, s.phase, wait_ns > 0, sum(o.duration_ns)
                 FROM steps s JOIN ops o ON o.step_id = s.id WHERE category <> 'copy'
                 GROUP BY 1, 2, 3, 4 ORDER BY 1, 2";
    let marked = sandbox.query(&["demo.db"], query);
    let text = sandbox.rtl(&["phases", "demo.db"]).success();
    assert!(text.contains("Step time by batch size") && !text.contains("inferred"), "{text}");

    let unmark = "DELETE FROM rocpd_api
                  WHERE apiName_id IN (SELECT id FROM rocpd_string WHERE string = 'UserMarker')";
    Connection::open(sandbox.path("demo.db")).unwrap().execute(unmark, []).unwrap();
    assert_eq!(sandbox.query(&["demo.db"], query), marked);
    assert!(sandbox.rtl(&["summary", "demo.db"]).success().contains("phases are inferred"));
}
