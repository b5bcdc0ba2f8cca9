//! The finished trace against the simulated GPU's own log.

use std::fs;

use serde_json::{Value, json};

use super::support::*;
use crate::support::Sandbox;

/// Start, end, process, GPU and width, by start. The runtime's own kernels, 2,048 wide, run where
/// no tool sees them.
fn logged_kernels(sandbox: &Sandbox) -> Value {
    let log = fs::read_to_string(sandbox.path(".log")).unwrap();
    let fields = log.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let kernels = fields.filter(|fields| fields[0] == "kernel" && fields[5] != "2048");
    let mut rows: Vec<_> =
        kernels.map(|it| [6, 7, 1, 2, 5].map(|at| it[at].parse::<i64>().unwrap())).collect();
    rows.sort_unstable();
    json!(rows)
}

#[test]
fn merges_ranks_exactly_with_their_calls_and_markers() {
    let sandbox = Sandbox::new();
    let streams = SIMULATOR.join("streams");
    let ranks = ["trace", "sh", "-c", r#""$0" streams & "$0" streams"#];
    let stdout = rtl(&sandbox, &ranks).arg(streams).simulated(&sandbox).outcome().success();
    assert!(stdout.contains("400 GPU ops on 2 GPUs"), "{stdout}");
    let query = "SELECT start_ns, end_ns, pid, gpu, grid_x FROM ops ORDER BY 1, 2, 3, 4, 5";
    assert_eq!(sandbox.query(&["trace.db"], query), logged_kernels(&sandbox));

    // Each kernel was launched in a range that is named for its symbol and width.
    let query = "SELECT name.string, api_name.string, count(*) FROM rocpd_op op
        JOIN rocpd_op marker ON marker.gpuId = -1 AND marker.roctxId = op.roctxId
        JOIN rocpd_string label ON label.id = marker.description_id
        JOIN rocpd_string name ON name.id = op.description_id
        JOIN rtl_symbol ON name_id = op.description_id
        JOIN rocpd_api_ops ON op_id = op.id
        JOIN rocpd_api api ON api.id = api_id AND api.pid = op.pid AND api.start < op.start
        JOIN rocpd_string api_name ON api_name.id = apiName_id
        WHERE marker.pid = op.pid AND label.string LIKE symbol || ' %'
            AND op.completionSignal LIKE '% grid=' || substr(label.string, length(symbol) + 2) || ',1,1'
        GROUP BY 1, 2";
    let expected =
        json!([["plain", "hipLaunchKernel", 200], ["void generic<int>", "hipLaunchKernel", 200]]);
    assert_eq!(sqlite(&sandbox, "trace.db", query), expected);
    assert_eq!(sqlite(&sandbox, "trace.db", "SELECT sum(Calls) FROM top"), json!([[400]]));
    assert_eq!(
        sqlite(&sandbox, "trace.db", "SELECT gpuId, ops FROM busy"),
        json!([[0, 200], [1, 200]])
    );
    assert_eq!(sqlite(&sandbox, "trace.db", "SELECT * FROM rtl_health"), json!([]));
}

#[test]
fn gpus_that_each_rank_calls_zero_are_told_apart() {
    let sandbox = Sandbox::new();
    let ranks = r#"ROCR_VISIBLE_DEVICES=1 "$@" fill:3 copy; ROCR_VISIBLE_DEVICES=0 "$@" fill:5"#;
    let args = ["trace", "sh", "-c", ranks, "sh", &PYTHON, WORKLOAD];
    rtl(&sandbox, &args).simulated(&sandbox).outcome().success();
    let query =
        "SELECT gpu, kind, count(*), sum(bytes), count(pid) FROM ops GROUP BY 1, 2 ORDER BY 1, 2";
    let expected =
        json!([[0, "fill", 5, null, 5], [1, "copy", 1, 8 << 20, 1], [1, "fill", 3, null, 3]]);
    assert_eq!(sandbox.query(&["trace.db"], query), expected);
    let gpus = "SELECT count(DISTINCT pciAddress), min(arch) FROM rtl_gpu";
    assert_eq!(sqlite(&sandbox, "trace.db", gpus), json!([[2, "gfx90a"]]));
}

#[test]
fn the_markers_of_emit_nvtx_give_operators() {
    let (sandbox, marker) = (Sandbox::new(), "push:Fill, seq = 1, op_id = 2, sizes = [[256], []]");
    let args = ["trace", &PYTHON, WORKLOAD, marker, "fill:2", "pop", "fill:1"];
    rtl(&sandbox, &args).simulated(&sandbox).outcome().success();
    let query = "SELECT framework_op, input_dims FROM ops ORDER BY start_ns";
    let fill = ["Fill", "[[256],[]]"];
    assert_eq!(sandbox.query(&["trace.db"], query), json!([fill, fill, [null, null]]));
}

#[test]
fn replays_carry_the_markers_of_a_capture_during_a_pause() {
    let sandbox = Sandbox::new();
    let mut command = rtl(&sandbox, &["trace"]);
    command.arg(SIMULATOR.join("streams")).arg("marked_graphs").simulated(&sandbox);
    command.outcome().success();
    rtl(&sandbox, &["convert", "trace.db", "-o", "export.rpd"]).outcome().success();

    let query =
        "SELECT CASE o.kind WHEN 'fill' THEN 0 ELSE grid_x END, input_dims, r.name, count(*)
                 FROM ops o JOIN regions r ON r.id = region_id GROUP BY 1, 2, 3 ORDER BY 1";
    let expected = json!([
        [0, "[[256]]", "layer", 6],
        [11, "[[11]]", "layer", 3],
        // Another thread launched it.
        [12, "[[12]]", "step", 3],
        [13, "[[13]]", "layer", 3],
        [21, "[[21]]", "layer", 3],
        [22, "[[22]]", "step", 3],
        [23, "[[23]]", "layer", 3],
        [31, "[[31]]", "step", 3],
        [32, "[[32]]", "step", 3],
        [33, "[[33]]", "step", 3],
        // Branches with one kernel may run in either order.
        [41, null, "step", 3],
        [43, null, "step", 3],
        [44, "[[44]]", "step", 3],
        // These are not the graphs that were captured.
        [51, null, "step", 3],
        [53, null, "step", 3],
        [63, null, "step", 3],
    ]);
    for trace in ["trace.db", "export.rpd"] {
        assert_eq!(sandbox.query(&[trace], query), expected);
    }
    let regions = "SELECT name, depth, calls FROM regions ORDER BY depth";
    assert_eq!(sandbox.query(&["trace.db"], regions), json!([["step", 0, 3], ["layer", 1, 6]]));
    let health =
        "SELECT code, occurrences FROM health WHERE code LIKE '%replay%' OR severity != 'info'";
    assert_eq!(sandbox.query(&["trace.db"], health), json!([["replay_unmatched", 6]]));
}

/// Each kernel waits for the other stream's, and the host is far ahead.
#[test]
fn the_critical_path_follows_recorded_waits_between_streams() {
    let step = "gemm:20000 record:0 stream:1 wait:0 attention:20000 record:1 stream:0 wait:1 norm:20000 sync";
    let sandbox = Sandbox::new();
    let mut command = rtl(&sandbox, &["trace"]);
    command.arg(SIMULATOR.join("steps")).arg("3").args(step.split(' ')).simulated(&sandbox);
    command.env("SIMULATOR_PUNCTUAL", "1").env("SIMULATOR_KERNEL_NS", "3000").outcome().success();
    let path =
        "SELECT count(DISTINCT o.id), count(DISTINCT queue), count(CASE WHEN inferred THEN 1 END)
        FROM critical_path JOIN ops o ON o.id = op_id";
    assert_eq!(sandbox.query(&["trace.db"], path), json!([[9, 2, 0]]));
}
