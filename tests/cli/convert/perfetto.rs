//! What Perfetto's trace processor reads from both formats, against what SQLite reads from the input.

use std::fs::{self, File};
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{events, sandbox};
use crate::support::{Dialect, Perfetto, Rpd, Sandbox, real_trace};

const SLICES: &str = "slice JOIN thread_track ON thread_track.id = track_id
    JOIN (SELECT utid, upid, name AS thread FROM thread) USING (utid)
    JOIN (SELECT upid, name AS process FROM process) USING (upid)";
const IS_OP: &str = "category IN ('kernel', 'copy', 'fill', 'barrier', 'other')";
/// Beyond 2^53, where a double loses nanoseconds.
const EPOCH: i64 = 1_700_000_000_123_456_789;

/// One export, loaded.
struct Loaded<'a> {
    perfetto: &'a mut Perfetto,
    is_json: bool,
}

impl Loaded<'_> {
    /// `$key` in `columns` is an argument of the slice, and `$start` its time on the trace's clock.
    fn rows(&mut self, columns: &str, rest: &str) -> Vec<Value> {
        let prefix = if self.is_json { "args" } else { "debug" };
        let column = |column: &str| match column.strip_prefix('$') {
            Some("start") => format!(
                "ts + (SELECT CAST(string_value AS INT) FROM args WHERE key = '{prefix}.origin_ns')"
            ),
            Some("recorded") => {
                format!("coalesce(extract_arg(slice.arg_set_id, '{prefix}.name'), slice.name)")
            }
            Some(key) => format!("extract_arg(slice.arg_set_id, '{prefix}.{key}')"),
            None => column.to_owned(),
        };
        self.perfetto.rows(&columns.split(", ").map(column).collect::<Vec<_>>().join(", "), rest)
    }

    fn slices(&mut self, columns: &str, condition: &str) -> Vec<Value> {
        self.rows(columns, &format!("{SLICES} WHERE {condition}"))
    }
}

fn in_both_formats(
    perfetto: &mut Perfetto,
    sandbox: &Sandbox,
    inputs: &[&str],
    check: impl Fn(&mut Loaded),
) {
    for name in ["out.json.gz", "out.pftrace"] {
        println!("{inputs:?} as {name}");
        sandbox.rtl(&[&["convert", "-o", name], inputs].concat()).success();
        perfetto.load(&sandbox.path(name));
        check(&mut Loaded { perfetto, is_json: name.contains("json") });
    }
}

fn sqlite(path: &Path, columns: &str, rest: &str) -> Vec<Value> {
    let db = Connection::open(format!("file:{}?immutable=1", path.display())).unwrap();
    let mut query = db.prepare(&format!("SELECT json_array({columns}) FROM {rest}")).unwrap();
    let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
    rows.map(|row| serde_json::from_str(&row.unwrap()).unwrap()).collect()
}

/// In any order. Shows the first difference, not thousands of rows.
#[track_caller]
fn assert_same(found: Vec<Value>, expected: Vec<Value>) {
    let [found, expected] = [found, expected].map(|rows| {
        let mut rows: Vec<_> = rows.iter().map(Value::to_string).collect();
        rows.sort();
        rows
    });
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

/// Every op, call and marker of the RPD file, and every arrow that goes forward in time.
fn assert_reads_back(loaded: &mut Loaded, rpd: &Path) {
    let ops = "rocpd_op JOIN rocpd_string name ON name.id = description_id
        JOIN rocpd_string type ON type.id = opType_id";
    let name = "coalesce(nullif(name.string, ''), type.string)";
    assert_same(
        loaded.slices("$start, dur, $recorded, $gpu, $queue", IS_OP),
        sqlite(
            rpd,
            &format!("start, end - start, {name}, gpuId, queueId"),
            &format!("{ops} WHERE gpuId >= 0"),
        ),
    );
    let host = "(SELECT start, end FROM rocpd_api UNION ALL SELECT start, end FROM rocpd_op WHERE gpuId < 0)";
    assert_same(
        loaded.slices("$start, dur", "category IN ('call', 'marker')"),
        sqlite(rpd, "start, end - start", host),
    );
    let arrows = "flow JOIN slice ON slice.id = slice_in
        JOIN (SELECT id AS slice_out, ts AS call_ts, dur AS call_dur FROM slice) USING (slice_out)";
    let links =
        "rocpd_api_ops JOIN rocpd_api api ON api.id = api_id JOIN rocpd_op op ON op.id = op_id
        WHERE api.start < op.start";
    assert_same(
        loaded.rows("$start, dur, ts - call_ts, call_dur", arrows),
        sqlite(
            rpd,
            "op.start, op.end - op.start, op.start - api.start, api.end - api.start",
            links,
        ),
    );
}

#[test]
fn real_traces_read_back_exactly() {
    let Some(traces) = real_trace("rpd") else { return };
    let (sandbox, mut perfetto) = (Sandbox::new(), Perfetto::start());
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = entries(traces.as_ref()).flat_map(|folder| entries(&folder)).collect();
    assert!(!files.is_empty());
    for file in files {
        let mut plain = file.clone();
        if file.extension().unwrap() == "gz" {
            plain = sandbox.path("unpacked.rpd");
            let mut packed = flate2::read::GzDecoder::new(File::open(&file).unwrap());
            std::io::copy(&mut packed, &mut File::create(&plain).unwrap()).unwrap();
        }
        let check = |loaded: &mut Loaded| assert_reads_back(loaded, &plain);
        in_both_formats(&mut perfetto, &sandbox, &[file.to_str().unwrap()], check);
    }
}

/// So crowded that spans nest, overlap, touch, coincide and have no length, in every combination.
fn write_crowd(rpd: &mut Rpd, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let span = |random: &mut fastrand::Rng| {
        let start = EPOCH + random.i64(0..400);
        (start, start + random.choice([0, 0, 1, 1, 2, 3, 5, 8, 40, 300]).unwrap())
    };
    for _ in 0..600 {
        rpd.on(random.i64(0..2), random.i64(0..2));
        let (marker, call) = (span(&mut random), span(&mut random));
        rpd.push(random.choice(["decode", "prefill", "layer"]).unwrap(), marker.0);
        let call = rpd.call("hipGraphLaunch", call.0, call.1);
        for _ in 0..random.usize(0..4) {
            let (start, end) = span(&mut random);
            rpd.op(
                &format!("kernel_{}", random.u8(..5)),
                "KernelExecution",
                Some(call),
                start,
                end,
            );
        }
        rpd.pop(marker.1);
    }
    let deeper_than_perfetto_allows = 0..300;
    for depth in deeper_than_perfetto_allows {
        rpd.call("recurse", EPOCH + 1000 + depth, EPOCH + 2000 - depth);
    }
}

#[test]
fn nested_overlapping_and_empty_spans_read_back_exactly() {
    let (sandbox, mut perfetto) = (Sandbox::new(), Perfetto::start());
    for (seed, dialect) in (0..).zip(Dialect::ALL) {
        let name = format!("{dialect:?}.db");
        write_crowd(&mut Rpd::create(sandbox.path(&name), dialect), seed);
        let steps = sandbox.query(&[&name], "SELECT start_ns, duration_ns, number FROM steps");
        in_both_formats(&mut perfetto, &sandbox, &[&name], |loaded| {
            assert_reads_back(loaded, &sandbox.path(&name));
            let found = loaded.slices("$start, dur, $number", "category = 'step'");
            assert_same(found, steps.as_array().unwrap().clone());
        });
    }
}

#[test]
fn ops_that_touch_read_back_across_pieces_with_a_queue_id_each() {
    let sandbox = Sandbox::new();
    let mut rpd = Rpd::create(sandbox.path("old.db"), Dialect::Lite);
    for op in 0..20_000 {
        let start = EPOCH + 1001 * op;
        rpd.on(0, 0x7f00_0000_0000 + 64 * op).kernel("gemm", 0, start, start + 1001);
    }
    drop(rpd);
    in_both_formats(&mut Perfetto::start(), &sandbox, &["old.db"], |loaded| {
        assert_reads_back(loaded, &sandbox.path("old.db"));
        assert_eq!(loaded.slices("thread", &format!("{IS_OP} GROUP BY utid")), [json!(["Queue"])]);
    });
}

#[test]
fn ranks_with_the_same_ids_keep_their_own_processes_and_arrows() {
    let sandbox = Sandbox::new();
    for (file, launch) in [("0.db", 10), ("1.db", 17)] {
        Rpd::create(sandbox.path(file), Dialect::Rpd2).kernel(file, launch, 100, 200);
    }
    in_both_formats(&mut Perfetto::start(), &sandbox, &["0.db", "1.db"], |loaded| {
        let arrows =
            "flow JOIN slice op ON op.id = slice_in JOIN slice call ON call.id = slice_out";
        let expected = vec![json!(["0.db", 90]), json!(["1.db", 83])];
        assert_same(loaded.rows("op.name, op.ts - call.ts", arrows), expected);
        let processes = loaded.slices("count(DISTINCT upid)", "category IN ('kernel', 'call')");
        assert_eq!(processes, [json!([4])]);
    });
}

#[test]
fn hostile_names_stay_text() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let incompressible: String = (0..800_000).map(|_| random.alphanumeric()).collect();
    let names = [
        "quote\" and \\\" and }]},{",
        "ends in a backslash\\",
        r#"\\"\\\"" ends in two \\"#,
        "line\nbreak\r\t\u{1}\u{1b}[31m\u{7f}",
        "</script>\u{2028}é漢字🦀",
        "void ns::kernel<\"a\", '\\n'>(float*)",
        &incompressible,
    ];
    let mut rpd = Rpd::create(sandbox.path("names.db"), Dialect::Rpd2);
    for (at, name) in (0..).step_by(100).zip(names.into_iter().chain(["invalid", "zero\0byte"])) {
        rpd.push(name, at).kernel(name, at + 1, at + 10, at + 20).pop(at + 5);
    }
    let spoil = "UPDATE rocpd_string SET string = CAST(x'61ff62' AS TEXT) WHERE string = 'invalid'";
    rpd.db.execute(spoil, []).unwrap();
    drop(rpd);

    let expected = [&names[..], &["a\u{fffd}b"]].concat();
    // Perfetto shows a JSON string that has a `\u` escape just as it is written.
    let unescaped = |row: &Value| match row[0].as_str().unwrap() {
        shown if shown.contains(r"\u") => serde_json::from_str(&format!("\"{shown}\"")).unwrap(),
        shown => shown.to_owned(),
    };
    in_both_formats(&mut Perfetto::start(), &sandbox, &["names.db"], |loaded| {
        for category in ["kernel", "marker"] {
            let found = loaded.slices("$recorded", &format!("category = '{category}' ORDER BY ts"));
            // Perfetto ends a string at a zero byte, but must still have the slice.
            assert_eq!(found.len(), expected.len() + 1);
            for (found, expected) in found.iter().map(unescaped).zip(&expected) {
                assert!(found == *expected, "{found:.100} is not {expected:.100}");
            }
        }
    });
    let events = events(&sandbox, "out.json.gz");
    let markers = events.iter().filter(|event| event["cat"] == "marker");
    let names = markers.map(|marker| marker["name"].as_str().unwrap());
    assert!(names.eq(expected.into_iter().chain(["zero\0byte"])));
}

#[test]
fn tracks_steps_arguments_and_counters_are_where_the_manual_says() {
    let sandbox = sandbox();
    let mut other = Rpd::create(sandbox.path("other.db"), Dialect::Rpd2);
    other.on(0, 3).kernel("void ns::scale<int>(int*)", 5000, 5100, 5300);
    other.op("", "CopyHostToDevice", None, 5200, 5400);
    let more = "INSERT INTO rocpd_kernelapi VALUES (1, '0', 4, 2, 1, 64, 1, 1, 0, 0, 1);
        CREATE TABLE rocpd_monitor (id INTEGER PRIMARY KEY, deviceType TEXT, deviceId INTEGER,
            monitorType TEXT, start INTEGER, end INTEGER, value TEXT);
        INSERT INTO rocpd_monitor VALUES (1, 'gpu', 0, 'power', 5050, 5060, '410.5'),
            (2, 'gpu', 7, 'power', 4000, 4010, '90');";
    other.db.execute_batch(more).unwrap();
    drop(other);

    in_both_formats(&mut Perfetto::start(), &sandbox, &["run.db", "other.db"], |loaded| {
        let tracks = loaded.slices("process, thread, count(*)", "1 GROUP BY utid ORDER BY 1");
        let expected = json!([
            ["GPU 0", "Phases", 2],
            ["GPU 0", "Queue 0", 8],
            ["GPU 0", "Steps", 4],
            ["GPU 1", "Phases", 2],
            ["GPU 1", "Queue 0", 8],
            ["GPU 1", "Steps", 4],
            ["GPU 2", "Queue 3 (overlap 1)", 1],
            ["GPU 2", "Queue 3", 1],
            ["Host (other.db, pid 100)", "Thread 100", 1],
            ["Host (run.db)", "Thread", 12],
            ["Host (run.db)", "Thread", 12],
        ]);
        assert_eq!(json!(tracks), expected);
        assert_eq!(
            loaded
                .slices("$start, dur, $ops", "slice.name = 'decode step 3' AND process = 'GPU 1'"),
            [json!([7100, 800, 2])]
        );
        assert_eq!(
            loaded.slices(
                "$step, $marker, $category",
                "slice.name = 'gemm' ORDER BY ts DESC LIMIT 1"
            ),
            [json!([4, "decode", "gemm"])]
        );
        assert_eq!(
            loaded.slices("category, $grid, $workgroup", "process = 'GPU 2' ORDER BY ts"),
            [json!(["kernel", "256,2,1", "64,1,1"]), json!(["copy", null, null])]
        );
        assert_eq!(
            loaded.slices("min(depth)", "category = 'call' AND process = 'Host (run.db)'"),
            [json!([1])]
        );

        let counters = "counter JOIN process_counter_track track ON track.id = track_id
            JOIN process USING (upid) WHERE track.name GLOB";
        assert_eq!(
            loaded.rows("process.name, $start, value", &format!("{counters} 'power*' ORDER BY ts")),
            [json!(["GPU 7", 4000, 90.0]), json!(["GPU 2", 5050, 410.5])]
        );
        assert_eq!(
            loaded.rows("min(value), max(value)", &format!("{counters} 'Utilization*'")),
            [json!([0.0, 100.0])]
        );
    });
}
