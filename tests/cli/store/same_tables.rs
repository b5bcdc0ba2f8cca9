//! A stored run gives the tables that its files gave.

use std::fs;

use super::Site;
use crate::support::{Dialect, Rpd, real_trace};

/// What each of `queries` prints, as CSV.
fn answers(site: &Site, traces: &[&str], queries: &[String]) -> Vec<String> {
    let script = queries.join(";\nSELECT 'next' AS cut_here;\n");
    fs::write(site.sandbox.path("all.sql"), script).unwrap();
    let output = site.rtl(&[&["sql", "--format", "csv", "--file", "all.sql"], traces].concat());
    let answers: Vec<_> =
        output.success().split("cut_here\nnext\n").map(|it| it.trim().into()).collect();
    assert_eq!(answers.len(), queries.len());
    answers
}

/// Every table and view, of the run alone and as a part of the whole store.
#[track_caller]
fn compare(site: &Site, traces: &[&str]) {
    let run = site.add(traces);
    let listed = site.json(&[&["sql", "-c", ".tables"], traces].concat());
    assert_eq!(site.json(&["sql", "-c", ".tables", &run]), listed);
    let ours = rtl_analyze::tables();
    // Some views that files define are too slow, or beyond DataFusion; those that rtl defines are not.
    let rest =
        listed.as_array().unwrap()[ours.len()..].iter().filter(|it| it["kind"] != "file view");
    let rest = rest.map(|table| table["name"].as_str().unwrap());
    let names = ours.iter().map(|table| table.name).chain(rest).chain(["sqlite_master"]);
    let queries: Vec<_> = names.map(|name| format!("SELECT * FROM \"{name}\"")).collect();
    let expected = answers(site, traces, &queries);

    let name = run.rsplit('@').next().unwrap();
    let stored = || ours.iter().zip(&expected).filter(|(table, _)| table.is_stored);
    let within_store = stored().map(|(table, _)| {
        let columns = Vec::from_iter(table.columns.iter().map(|it| format!("\"{}\"", it.name)));
        format!("SELECT {} FROM {} WHERE run = '{name}'", columns.join(", "), table.name)
    });
    let of_store = ("STORE", within_store.collect(), Vec::from_iter(stored().map(|it| it.1)));
    for (source, queries, expected) in [(&*run, queries, Vec::from_iter(&expected)), of_store] {
        for ((found, expected), query) in
            answers(site, &[source], &queries).iter().zip(expected).zip(&queries)
        {
            let difference = found.lines().zip(expected.lines()).find(|(a, b)| a != b);
            assert!(found == expected, "{traces:?}: {query}: {difference:?}");
        }
    }
}

fn write_ranks(site: &Site, dialect: Dialect) {
    // Both claim GPU 0, and the same ids.
    for (name, shift) in [("rank0.db", 0), ("rank1.db", 7)] {
        let mut rpd = Rpd::create(site.sandbox.path(&format!("{dialect:?}-{name}")), dialect);
        for start in (0..6).map(|step| super::EPOCH + dialect as i64 + shift + step * 1_000) {
            rpd.push("decode", start).push("layer, \"1\"\n", start + 1);
            rpd.kernel("gemm<é>", start + 10, start + 100, start + 400 + shift).pop(start + 15);
            rpd.kernel("ncclDevKernel_AllReduce", start + 20, start + 500, start + 900);
            rpd.op("", "CopyDeviceToHost", None, start + 900, start + 950).pop(start + 50);
        }
        rpd.db.execute_batch("CREATE VIEW mine AS SELECT max(id) AS last FROM rocpd_op").unwrap();
    }
}

#[test]
fn generated_traces_keep_every_table() {
    generated(&Site::folder());
}

pub(super) fn generated(site: &Site) {
    for dialect in Dialect::ALL {
        write_ranks(site, dialect);
        let ranks = [0, 1].map(|rank| format!("{dialect:?}-rank{rank}.db"));
        compare(site, &[&ranks[0], &ranks[1]]);
    }
    assert_eq!(
        site.query("SELECT count(DISTINCT id), count(DISTINCT gpu) FROM ops GROUP BY run")[0],
        serde_json::json!([36, 2])
    );
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    compare(site, &[&format!("{fixtures}/att")]);
    compare(site, &[&format!("{fixtures}/store/counters.csv")]);
}

#[test]
fn an_op_keeps_a_process_that_only_its_own_row_names() {
    let site = Site::folder();
    let mut rpd = Rpd::create(site.sandbox.path("shared.db"), Dialect::Lite);
    rpd.kernel("a", 0, 10, 20).kernel("b", 0, 30, 40);
    rpd.db.execute_batch("ALTER TABLE rocpd_op ADD pid; UPDATE rocpd_op SET pid = 6 + id").unwrap();
    drop(rpd);
    let pids = site.sandbox.query(&["shared.db"], "SELECT pid FROM ops");
    assert_eq!(pids, serde_json::json!([[7], [8]]));
    compare(&site, &["shared.db"]);
}

#[test]
fn other_formats_keep_every_table() {
    let site = Site::folder();
    write_ranks(&site, Dialect::Rpd3);
    for (format, name) in [("perfetto", "a.json"), ("pftrace", "b.pftrace"), ("rocprofv3", "c")] {
        let stored = Site { store: format!("{format}-store"), ..Site::folder() };
        let path = stored.sandbox.path(name).display().to_string();
        site.rtl(&["convert", "Rpd3-rank0.db", "-f", format, "-o", &path]).success();
        compare(&stored, &[&path]);
    }
}

#[test]
fn real_traces_keep_every_table() {
    let traces = [
        "rpd/matmul",
        "rpd/wave-no-ops",
        "kineto/mi300-bert-small",
        "rocprofv3-csv/mkn-markers",
        "rocprof-compute/vcopy-MI300X_A1",
        "rocprof-legacy/matrix-transpose",
    ];
    for trace in traces.into_iter().filter_map(real_trace) {
        compare(&Site::folder(), &[&trace]);
    }
}

#[test]
fn commands_take_a_stored_run_like_a_file() {
    let site = Site::folder();
    site.write("a.db", 700_000);
    site.write("b.db", 900_000);
    site.add(&["a.db", "--name", "a.db"]);
    site.add(&["b.db", "--name", "b.db"]);
    let commands = [
        "summary a.db --format json",
        "info a.db --format json",
        "phases a.db --format json --steps 3-9 --phase mine=dec",
        "diff a.db b.db --format json",
        "report a.db -o -",
        "convert a.db -f perfetto -o -",
        "sql a.db --format csv --engine sqlite -c SELECT~*~FROM~top",
        "sql a.db --format csv -c SELECT~end~FROM~rocpd_op~WHERE~id>3~AND~id<9~AND~gpuId=0",
    ];
    let run = |command: &str| {
        let words = Vec::from_iter(command.split(' ').map(|word| word.replace('~', " ")));
        site.rtl(&Vec::from_iter(words.iter().map(String::as_str))).success()
    };
    let expected = commands.map(run);
    for name in ["a.db", "b.db"] {
        fs::remove_file(site.sandbox.path(name)).unwrap();
    }
    for (command, expected) in commands.into_iter().zip(expected) {
        let stored = command.replace(" a.db", " STORE@a.db").replace(" b.db", " STORE@b.db");
        assert!(run(&stored) == expected, "{command}");
    }
    site.rtl(&["convert", "STORE@a.db", "-o", "again.rpd"]).success();
    let ops = |trace| site.json(&["sql", trace, "SELECT name, start_ns, end_ns, phase FROM ops"]);
    assert_eq!(ops("again.rpd"), ops("STORE@a.db"));
}
