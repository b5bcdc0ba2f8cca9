//! What the timeline draws, against SQL and against traces small enough to check by hand.

use serde_json::{Value, json};

use super::Served;
use crate::support::{Dialect, Rpd, Sandbox};

/// Beyond 2⁵³, and odd, so that any float on the way would show.
pub(super) const EPOCH: i64 = 1_700_000_000_000_000_001;

impl Served {
    /// The status and body of a JSON route.
    pub(super) fn api(&self, route: &str) -> (u16, Value) {
        let (status, response) = self.get(&format!("{}api/v1/{route}", self.home), &self.address);
        (status, serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    #[track_caller]
    pub(super) fn answer(&self, route: &str) -> Value {
        let (status, answer) = self.api(route);
        assert_eq!(status, 200, "{route}: {answer}");
        answer
    }

    fn tracks(&self, kind: &str) -> String {
        let layout = self.answer("lanes");
        let lanes = list(&layout["groups"]).flat_map(|group| list(&group["lanes"]));
        let tracks = lanes.filter(|lane| lane["kind"] == kind).flat_map(|lane| {
            lane["tracks"]["start"].as_u64().unwrap()..lane["tracks"]["end"].as_u64().unwrap()
        });
        tracks.map(|track| track.to_string()).collect::<Vec<_>>().join(",")
    }

    fn whole(&self, tracks: &str, width: u32) -> Value {
        let layout = self.answer("lanes");
        let (from, to) = (exact(&layout["start_ns"]), exact(&layout["end_ns"]) + 1);
        self.answer(&format!("timeline?from={from}&to={to}&width={width}&tracks={tracks}"))
    }
}

#[track_caller]
pub(super) fn exact(value: &Value) -> i64 {
    value.as_str().unwrap().parse().unwrap()
}

#[track_caller]
pub(super) fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().unwrap().iter()
}

/// Steps on two GPUs, whose ops partly overlap on one queue, and whose host is sometimes late.
pub(super) fn inference() -> (Sandbox, Served) {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Rpd3);
    let mut time = EPOCH;
    for step in 0..12 {
        let (phase, begun) = (if step % 6 == 0 { "prefill" } else { "decode" }, time);
        for op in 0..40 {
            let name = ["gemm_kernel", "paged_attention", "a \"quoted\" <b>name</b>"][op % 3];
            let start = time + random.i64(10..900);
            let gpu = op as i64 % 2;
            rpd.on(gpu, random.i64(0..2)).kernel(
                name,
                time + 2,
                start,
                start + random.i64(1..3_000),
            );
            time += random.i64(100..1_500);
        }
        for gpu in 0..2 {
            rpd.on(gpu, 0).push(phase, begun).pop(time);
        }
        time += 10_000;
    }
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    (sandbox, served)
}

#[test]
fn zoomed_in_every_span_is_drawn_once_and_exactly_though_ops_overlap() {
    let (sandbox, served) = inference();
    let end = exact(&served.answer("lanes")["end_ns"]);
    for (kind, table) in
        [("op", "ops"), ("call", "calls"), ("marker", "markers"), ("step", "steps")]
    {
        let mut drawn = Vec::new();
        for track in served.tracks(kind).split(',') {
            // A cell of 8 ns is too narrow for two spans of one track to share.
            for from in (EPOCH..end).step_by(1 << 17) {
                let window = format!("from={from}&to={}&width=16384", from + (1 << 17));
                let frame = served.answer(&format!("timeline?{window}&tracks={track}"));
                let spans = list(&frame["tracks"][0]["blocks"]).map(|block| {
                    let start = exact(&frame["from_ns"]) + exact(&block[0]);
                    [start, start + exact(&block[1])]
                });
                drawn.extend(spans.filter(|span| span[0] >= from));
            }
        }
        drawn.sort_unstable();
        let sql = format!("SELECT start_ns, end_ns FROM {table} ORDER BY 1, 2");
        assert_eq!(json!(drawn), sandbox.query(&["run.db"], &sql), "{table}");
    }
}

#[test]
fn zoomed_out_no_op_is_lost_and_the_busy_track_is_the_gpus_busy_time() {
    let (sandbox, served) = inference();
    for width in [1, 7, 100] {
        let frame = served.whole(&served.tracks("op"), width);
        let blocks = || list(&frame["tracks"]).map(|track| list(&track["blocks"]));
        assert_eq!(blocks().flatten().map(|block| block[3].as_i64().unwrap()).sum::<i64>(), 480);
        assert!(blocks().all(|blocks| blocks.len() <= 2 * width as usize + 2));
    }
    let busy = served.whole(&served.answer("lanes")["groups"][0]["summary"].to_string(), 16_384);
    let blocks = || list(&busy["tracks"][0]["blocks"]);
    let lengths = |filled: fn(&Value) -> bool| -> i64 {
        blocks().filter(|block| filled(&block[4])).map(|block| exact(&block[1])).sum()
    };
    let expected = sandbox.query(&["run.db"], "SELECT busy_ns FROM gpu_time WHERE gpu = 0");
    let (least, most) = (lengths(|percent| percent == 100), lengths(|_| true));
    assert!((least..=most).contains(&expected[0][0].as_i64().unwrap()) && most - least < most / 50);
}

#[test]
fn one_long_kernel_and_one_gap_among_thousands_are_marked_in_a_few_pixels() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Lite);
    let mut time = EPOCH;
    for op in 0..20_000 {
        let length = if op == 12_345 { 3_001 } else { 1_000 };
        rpd.kernel(if op == 12_345 { "rare" } else { "usual" }, 0, time, time + length);
        time += length + if op == 4_321 { 777 } else { 100 };
    }
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    let frame = served.whole("0,1", 100);
    let (busy, queue) = (&frame["tracks"][0], &frame["tracks"][1]);
    assert_eq!(busy["gaps"], json!([[(4_321 * 1_100 + 1_000).to_string(), "777"]]));
    let [long] = list(&queue["long"]).as_slice() else { panic!("{}", queue["long"]) };
    let block = &queue["blocks"][long[0].as_u64().unwrap() as usize];
    assert_eq!(long[1], "3001");
    assert_eq!(frame["names"][block[2].as_u64().unwrap() as usize]["text"], "rare");
    let from = EPOCH + exact(&block[0]);
    let picked = served.answer(&format!("item?track=1&from={from}&to={}", from + exact(&block[1])));
    assert_eq!((&picked["id"], &picked["duration_ns"]), (&json!("12346"), &json!("3001")));
}

#[test]
fn an_answer_stays_under_a_megabyte_however_much_is_asked() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Lite);
    rpd.kernel("k", 0, EPOCH, EPOCH + 1);
    for marker in 0..8_000 {
        let start = EPOCH + marker * 1_000;
        rpd.push(&format!("{marker} {}", "long ".repeat(40)), start).pop(start + 900);
    }
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    let frame = served.whole(&served.tracks("marker"), 16_384);
    assert!((100_000..1_000_000).contains(&frame.to_string().len()));
    let counts = list(&frame["tracks"][0]["blocks"]).map(|block| block[3].as_i64().unwrap());
    assert_eq!(counts.sum::<i64>(), 8_000);
}

#[test]
fn a_spike_in_telemetry_survives_any_zoom() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("run.db"), Dialect::Rpd2);
    rpd.kernel("k", 1_000, 1_000, 2_000_000);
    let readings = "CREATE TABLE rocpd_monitor (id INTEGER PRIMARY KEY, deviceType TEXT,
            deviceId INTEGER, monitorType TEXT, start INTEGER, end INTEGER, value TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
        INSERT INTO rocpd_monitor SELECT i, 'gpu', 0, 'sclk', i * 1000, i * 1000 + 1000,
            CASE i WHEN 313 THEN 2100 WHEN 777 THEN 95 ELSE 1000 + i % 7 END FROM n";
    rpd.db.execute_batch(readings).unwrap();
    drop(rpd);
    let served = Served::start(&sandbox, &["--port", "0"]);
    let expected = sandbox.query(&["run.db"], "SELECT min(value), max(value) FROM samples");
    for width in [1, 13, 4_000] {
        let frame = served.whole(&served.tracks("readings"), width);
        let values = |at: usize| {
            list(&frame["tracks"][0]["points"]).map(move |point| point[at].as_f64().unwrap())
        };
        assert_eq!(json!([[values(1).reduce(f64::min), values(2).reduce(f64::max)]]), expected);
        assert!(values(1).count() <= width as usize + 1);
    }
}

#[test]
fn wrong_requests_say_what_is_wrong_and_extreme_ones_are_answered() {
    let (_sandbox, served) = inference();
    for (route, status, words) in [
        ("timeline?from=2&to=1&width=9&tracks=0", 400, "from must be earlier"),
        ("timeline?from=1.5&to=2&width=9&tracks=0", 400, "'1.5' is not a 64-bit integer"),
        ("timeline?from=1&to=2&width=0&tracks=0", 400, "width must be"),
        ("timeline?from=1&to=2&width=9&tracks=999", 404, "no track '999'"),
        ("timeline?from=1&to=2&width=9", 400, "tracks"),
        ("item?op=999999", 404, "no op 999999"),
        ("item", 400, "name an op"),
        ("range?from=1&to=2&gpu=9", 404, "no GPU 9"),
        ("place?finding=9", 404, "no finding 9"),
        ("nothing", 404, "no such route"),
    ] {
        let (found, answer) = served.api(route);
        assert_eq!(found, status, "{route}");
        assert!(answer["error"]["message"].as_str().unwrap().contains(words), "{route}: {answer}");
    }
    let (min, max) = (i64::MIN, i64::MAX);
    for (from, to, ops) in [(min, max, 480), (min, min + 1, 0), (max - 1, max, 0)] {
        let window = format!("from={from}&to={to}&width=1");
        served.answer(&format!("timeline?{window}&tracks=0,1,2"));
        assert_eq!(served.answer(&format!("range?{window}"))["ops"], ops);
        assert_eq!(served.answer(&format!("matches?{window}&min=0"))["counts"], json!([ops]));
    }
}
