//! Selections, searches, ranges and the report's links, against SQL.

use serde_json::{Value, json};

use super::Served;
use super::timeline::{EPOCH, exact, inference, list};
use crate::support::{Dialect, Rpd, Sandbox};

fn rows<const N: usize>(objects: &Value, row: impl Fn(&Value) -> [Value; N]) -> Value {
    list(objects).map(|object| Value::from_iter(row(object))).collect()
}

fn number(value: &Value) -> Value {
    exact(value).into()
}

#[test]
fn an_op_has_the_times_step_call_and_rank_that_sql_gives_it() {
    let (sandbox, served) = inference();
    let sql = "SELECT id, start_ns, duration_ns, gpu, queue, short_name, step_id, call_id, marker_id,
            rank() OVER (PARTITION BY name ORDER BY duration_ns DESC) - 1 FROM ops ORDER BY id LIMIT 40";
    for expected in list(&sandbox.query(&["run.db"], sql)) {
        let op = served.answer(&format!("item?op={}", expected[0]));
        let own = ["id", "start_ns", "duration_ns", "gpu", "queue"].map(|field| number(&op[field]));
        let links = ["step", "call", "marker"].map(|field| number(&op[field]["id"]));
        let (name, longer) = (op["short_name"].clone(), op["distribution"]["longer"].clone());
        assert_eq!(
            &Value::from_iter(own.into_iter().chain([name]).chain(links).chain([longer])),
            expected
        );
        let call = served.answer(&format!("item?call={}", expected[7]));
        assert_eq!(call["launched"]["first"][0]["id"], op["id"]);
    }
}

#[test]
fn a_graph_launch_leads_to_all_its_kernels() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Rpd3);
    let launch = rpd.call("hipGraphLaunch", EPOCH, EPOCH + 50);
    for start in (0..300).map(|op| EPOCH + 100 + op * 10) {
        rpd.op("k", "KernelExecution", Some(launch), start, start + 7);
    }
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    let launched = &served.answer(&format!("item?call={launch}"))["launched"];
    assert_eq!((&launched["ops"], &launched["total_ns"]), (&json!(300), &json!("2100")));
    let neighbour = |skip| served.answer(&format!("item?op=299&skip={skip}"))["id"].clone();
    assert_eq!([-400, -1, 1, 2].map(neighbour), ["1", "298", "300", "300"]);
}

/// Every 100 ns, 9,000 times: a marker, a call and an op that start together, under two more markers.
fn nested() -> (Sandbox, Served) {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Rpd3);
    for (nth, start) in (0..9000).map(|nth| (nth, EPOCH + nth * 100)) {
        for (name, ops) in [("outer", 4500), ("middle", 1500), ("x marker", 1)] {
            if nth % ops == 0 {
                rpd.push(name, start).pop(start + ops * 100 - 50);
            }
        }
        let launch = rpd.call("x call", start, start + 10);
        rpd.op("x op", "KernelExecution", Some(launch), start, start + 20 + nth % 7);
    }
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    (sandbox, served)
}

#[test]
fn a_marker_leads_to_the_ops_of_all_markers_inside_it() {
    let (sandbox, served) = nested();
    let sql = "SELECT m.id, count(*), sum(o.duration_ns), min(o.id) FROM markers m JOIN ops o
        ON o.start_ns BETWEEN m.start_ns AND m.end_ns WHERE m.name <> 'x marker' GROUP BY m.id";
    let markers = sandbox.query(&["run.db"], sql);
    assert_eq!(list(&markers).len(), 8);
    for expected in list(&markers) {
        let launched = &served.answer(&format!("item?marker={}", expected[0]))["launched"];
        let (total, first) = (number(&launched["total_ns"]), number(&launched["first"][0]["id"]));
        assert_eq!(&json!([expected[0], launched["ops"], total, first]), expected);
    }
}

#[test]
fn matches_that_start_together_are_each_visited_once() {
    let (_sandbox, served) = nested();
    for (backwards, kinds, places) in [
        (false, ["marker", "call", "op", "marker"], [15_001, 15_002, 15_003, 15_004]),
        (true, ["op", "call", "marker", "op"], [15_000, 14_999, 14_998, 14_997]),
    ] {
        let mut at = format!("from={}", EPOCH + 500_000);
        for (kind, place) in kinds.into_iter().zip(places) {
            let found = served.answer(&format!("search?text=x%20&{at}&backwards={backwards}"));
            let answer = json!([found["item"]["kind"], found["place"], found["matches"]]);
            assert_eq!(answer, json!([kind, place, 27_000]));
            at = format!("{kind}={}", exact(&found["item"]["id"]));
        }
    }
}

#[test]
fn next_and_previous_walk_all_matches_in_order_and_go_round() {
    let (sandbox, served) = inference();
    let pattern = "text=ATTENTION&min=2500";
    let sql = "SELECT id FROM ops WHERE name = 'paged_attention' AND duration_ns >= 2500 ORDER BY start_ns";
    let ids: Vec<_> =
        list(&sandbox.query(&["run.db"], sql)).map(|row| row[0].to_string()).collect();
    assert!(ids.len() > 10);
    for (place, id) in ids.iter().enumerate() {
        for (backwards, step) in [(false, 1), (true, ids.len() - 1)] {
            let found = served.answer(&format!("search?{pattern}&op={id}&backwards={backwards}"));
            let expected = (place + step) % ids.len();
            assert_eq!(found["item"]["id"], ids[expected]);
            assert_eq!(
                (&found["place"], &found["matches"]),
                (&json!(expected + 1), &json!(ids.len()))
            );
        }
    }
    let window = format!("from={EPOCH}&to={}&width=50", EPOCH + 10_000_000);
    let counts = served.answer(&format!("matches?{pattern}&{window}"));
    assert_eq!(
        list(&counts["counts"]).map(|count| count.as_u64().unwrap()).sum::<u64>(),
        ids.len() as u64
    );
    assert_eq!(
        served.answer("search?name=attention_"),
        json!({"matches": 0, "place": null, "item": null})
    );
}

#[test]
fn a_range_has_the_kernels_and_phases_of_the_same_selection_on_the_command_line() {
    let (sandbox, served) = inference();
    let (from, to) = ((EPOCH + 20_001).to_string(), (EPOCH + 300_003).to_string());
    for (filter, flags) in [("", &[][..]), ("&gpu=1", &["--gpu", "1"])] {
        let range = served.answer(&format!("range?from={from}&to={to}{filter}"));
        let args = [&["run.db", "--from", &from, "--to", &to], flags].concat();
        let kernels = rows(&range["kernels"], |row| {
            let [name, calls, median] =
                ["short_name", "calls", "median_ns"].map(|field| row[field].clone());
            [name, calls, median, number(&row["total_ns"]), number(&row["max_ns"])]
        });
        let sql = "SELECT short_name, calls, median_ns, total_ns, max_ns FROM kernel_stats";
        assert_eq!(kernels, sandbox.query(&args, sql));
        let phases = rows(&range["phases"], |row| {
            [
                row["phase"].clone(),
                row["ops"].clone(),
                row["steps"].clone(),
                number(&row["total_ns"]),
            ]
        });
        let sql = "SELECT phase, ops, steps, total_ns FROM phase_stats ORDER BY total_ns DESC";
        assert_eq!(phases, sandbox.query(&args, sql));
    }
}

#[test]
fn idle_time_in_a_range_has_the_reports_causes_and_is_cut_at_its_edges() {
    let (sandbox, served) = inference();
    let idle = |window: String| {
        rows(&served.answer(&format!("range?{window}"))["idle"], |row| {
            [row["cause"].clone(), row["gaps"].clone(), number(&row["idle_ns"])]
        })
    };
    let all = sandbox.query(&["run.db"], "SELECT cause, gaps, idle_ns FROM idle_totals");
    assert!(list(&all).len() > 1);
    assert_eq!(idle(format!("from=0&to={}", i64::MAX)), all);
    let gap = &sandbox.query(&["run.db"], "SELECT gpu, cause, start_ns FROM largest_gaps")[0];
    let from = gap[2].as_i64().unwrap() + 5;
    assert_eq!(
        idle(format!("from={from}&to={}&gpu={}", from + 123, gap[0])),
        json!([[gap[1], 1, 123]])
    );
}

#[test]
fn a_straggler_leads_to_the_collective_at_which_it_was_latest() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Lite);
    for round in 0..30 {
        let start = EPOCH + round * 1_000_000;
        let late = start + if round == 17 { 800_000 } else { 400_000 };
        for gpu in 0..3 {
            let arrival = if gpu == 2 { late } else { start + 100_000 + gpu };
            rpd.on(gpu, 0).kernel("gemm_kernel", 0, start, arrival);
            rpd.kernel("ncclDevKernel_Generic", 0, arrival, late + 50_000);
        }
    }
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    let rank = sandbox.query(&["run.db"], "SELECT rank FROM findings WHERE code = 'straggler'");
    for route in ["place?straggler=2".to_owned(), format!("place?finding={}", rank[0][0])] {
        let op = served.answer(&format!("item?op={}", exact(&served.answer(&route)["op"])));
        assert_eq!((exact(&op["gpu"]), exact(&op["start_ns"])), (2, EPOCH + 17_800_000));
    }
    assert_eq!(served.api("place?straggler=0").0, 404);
}

#[test]
fn every_finding_of_the_demo_has_a_place() {
    let sandbox = Sandbox::new();
    sandbox.rtl(&["demo", "-o", "run.db"]).success();
    let served = Served::start(&sandbox, &["--port", "0"]);
    let findings = sandbox.query(&["run.db"], "SELECT rank, title FROM findings");
    assert!(list(&findings).len() > 0);
    for finding in list(&findings) {
        let place = served.answer(&format!("place?finding={}", finding[0]));
        assert!(place["note"].as_str().unwrap().starts_with(finding[1].as_str().unwrap()));
        assert!(["op", "step", "range"].iter().any(|field| !place[field].is_null()), "{place}");
    }
}

#[test]
fn a_kernels_page_splits_its_calls_as_sql_does() {
    let (sandbox, served) = inference();
    let page = |query: &str| served.get(&format!("{}kernel{query}", served.home), &served.address);
    let (status, html) = page("?name=gemm_kernel");
    assert_eq!(status, 200);
    let values = |table: &str, column: usize| -> Vec<f64> {
        let table = html.split(&format!("One row per {table}\"")).nth(1).unwrap();
        let rows = table.split("</table>").next().unwrap().split("<tr>").skip(2);
        let value =
            |row: &str| row.split("data-value=\"").nth(column + 1)?.split('"').next()?.parse().ok();
        rows.map(|row| value(row).unwrap()).collect()
    };
    for (table, column, sql) in [
        ("GPU", 1, "SELECT sum(duration_ns) FROM own GROUP BY gpu ORDER BY gpu"),
        ("phase", 2, "SELECT count(*) FROM own GROUP BY phase ORDER BY sum(duration_ns) DESC"),
        ("slow call", 0, "SELECT duration_ns FROM own ORDER BY 1 DESC LIMIT 20"),
    ] {
        let sql = format!("WITH own AS (SELECT * FROM ops WHERE name = 'gemm_kernel') {sql}");
        let expected = sandbox.query(&["run.db"], &sql);
        assert_eq!(
            values(table, column),
            Vec::from_iter(list(&expected).map(|row| row[0].as_f64().unwrap()))
        );
    }
    let (status, html) = page("?name=%3Ci%3Egone");
    assert!(
        status == 404 && html.contains("&lt;i&gt;gone") && html.contains("kernel?name=gemm_kernel")
    );
}
