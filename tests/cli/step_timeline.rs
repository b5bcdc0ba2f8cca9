//! The data of the timelines in the report and the comparison.

use serde_json::{Value, json};

use crate::support::{Dialect, Rpd, Sandbox};

fn timelines(page: &str) -> Vec<Value> {
    let attributes =
        page.split("data-steps=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    attributes.map(|text| serde_json::from_str(&text.replace("&#34;", "\"")).unwrap()).collect()
}

fn numbers(list: &Value) -> Vec<i64> {
    list.as_array().unwrap().iter().map(|number| number.as_i64().unwrap()).collect()
}

/// The start, duration, ops and total of each block of a track, by start.
fn blocks(track: &Value) -> Vec<[i64; 4]> {
    let mut all = Vec::new();
    for lane in track["lanes"].as_array().unwrap() {
        let (first, mut end) =
            (all.len(), track["start"].as_str().unwrap().parse::<i64>().unwrap());
        for (gap, ns) in numbers(&lane["gaps"]).into_iter().zip(numbers(&lane["durations"])) {
            all.push([end + gap, ns, 1, ns]);
            end += gap + ns;
        }
        for merged in lane["merged"].as_array().unwrap().iter().map(numbers) {
            all[first + merged[0] as usize][2..].copy_from_slice(&merged[1..]);
        }
    }
    all.sort_unstable();
    all
}

#[test]
fn each_op_is_where_sql_has_it_on_a_clock_past_2_to_the_53() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Rpd3);
    let mut at = 1_700_000_000_123_456_789;
    for step in 0..7 {
        let slow = if step == 4 { 900 } else { 0 };
        rpd.push("decode", at).on(0, 0).kernel("gemm", at + 1, at + 11, at + 412 + slow);
        rpd.on(0, 3).kernel("all_reduce", at + 3, at + 300, at + 503).pop(at + 6);
        rpd.on(0, 0).kernel("sample", at + 8, at + 600 + slow, at + 617 + slow);
        at += 1_000 + slow;
    }
    drop(rpd);
    let page = sandbox.rtl(&["report", "run.db", "-o", "-"]).success();
    let [_, slow] = &timelines(&page)[..] else { panic!("not two timelines") };
    assert_eq!(slow["scenes"], json!([[["Typical", 0], ["Slow", 1]]]));
    let track = &slow["tracks"][1];
    let labels: Vec<_> = track["lanes"].as_array().unwrap().iter().map(|it| &it["label"]).collect();
    assert_eq!(labels, ["Queue 0", "Queue 3", "Not in step"]);
    assert_eq!([&track["end"], &track["length"]], [1_301, 1_900]);
    let sql = "SELECT o.start_ns, o.duration_ns, 1 AS n, o.duration_ns AS total FROM ops o, steps s \
        WHERE number = 5 AND o.start_ns >= s.start_ns AND o.start_ns < s.start_ns + period_ns ORDER BY 1";
    assert_eq!(json!(blocks(track)), sandbox.query(&["run.db"], sql));
}

#[test]
fn a_step_of_very_many_ops_keeps_its_totals_and_its_long_ops_in_little_room() {
    const OPS: i64 = 30_000;
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Lite);
    let names: Vec<_> = (0..400).map(|name| format!("k{name}_{}", "'".repeat(150))).collect();
    let mut at = 1_000;
    for step in 0..3 {
        rpd.push("decode", at);
        for op in 0..OPS {
            let ns = if op == 777 { 5_000_001 + step % 2 } else { 1_000 };
            rpd.on(0, op % 9).kernel(&names[op as usize % names.len()], at, at, at + ns);
            at += ns + 10;
        }
        rpd.pop(at - 1);
    }
    drop(rpd);
    let page = sandbox.rtl(&["report", "run.db", "-o", "-"]).success();
    let section = page.split_once("<section id=\"steps\"").unwrap().1;
    let bytes: usize = section.split("data-steps=\"").skip(1).map(|it| it.find('"').unwrap()).sum();
    assert!(bytes < 900_000 && page.len() < 5_000_000, "{bytes} of {}", page.len());
    let timelines = timelines(&page);
    let tracks: Vec<_> = timelines.iter().flat_map(|it| it["tracks"].as_array().unwrap()).collect();
    assert_eq!(tracks.len(), 3);
    for track in tracks {
        let blocks = blocks(track);
        let [_, long, ops, _] = *blocks.iter().max_by_key(|block| block[1]).unwrap();
        assert!(matches!((long, ops), (5_000_001..=5_000_002, 1)), "{long} {ops}");
        let sum = |column: usize| blocks.iter().map(|block| block[column]).sum::<i64>();
        assert_eq!([sum(2), sum(3)], [OPS, (OPS - 1) * 1_000 + long]);
        assert!((1_000..=12_000).contains(&blocks.len()), "{}", blocks.len());
        assert_eq!(track["lanes"][5]["label"], "4 more");
    }
}

#[test]
fn a_comparison_shows_steps_of_one_size() {
    let sandbox = Sandbox::new();
    for (name, usual, ns_per_request) in [("a.db", 2, 1_000), ("b.db", 8, 1_500)] {
        let mut rpd = Rpd::create(sandbox.path(name), Dialect::Rpd3);
        for step in 0..40 {
            let (at, batch) = (1_000 + step * 20_000, if step % 5 < 3 { usual } else { 4 });
            rpd.push(&format!("step[DECODE bs={batch}]"), at);
            rpd.kernel("gemm", at + 1, at + 10, at + 10 + batch * ns_per_request).pop(at + 5);
        }
    }
    let page = sandbox.rtl(&["diff", "a.db", "b.db", "-o", "-"]).success();
    let tracks = &timelines(&page)[0]["tracks"];
    assert_eq!([&tracks[0]["end"], &tracks[1]["end"]], [4_000, 6_000]);
    assert!(tracks[1]["about"].as_str().unwrap().contains("batch 4"));
}
