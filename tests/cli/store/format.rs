//! The layout is a promise: to later releases, and to other tools.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{EPOCH, Site, rows};
use crate::exports::read_with;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store");

/// A store that an earlier release wrote. It must never be written again.
pub(super) fn unpack(name: &str) -> Site<'static> {
    let site = Site { store: name.into(), ..Site::folder() };
    let mut tar = Command::new("tar");
    tar.current_dir(site.sandbox.path("")).args(["xzf", &format!("{FIXTURES}/{name}.tar.gz")]);
    assert!(tar.status().unwrap().success());
    site
}

pub(crate) fn edit(site: &Site, path: &str, change: impl Fn(&mut Value)) {
    let path = site.sandbox.path(&site.store).join(path);
    let mut content = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    change(&mut content);
    fs::write(path, content.to_string()).unwrap();
}

pub(crate) fn file_of(site: &Site, run: &str, pointer: &str) -> PathBuf {
    let store = site.sandbox.path(&site.store);
    let manifest = fs::read(store.join(format!("runs/{run}.json"))).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    store.join(manifest.pointer(pointer).unwrap()["path"].as_str().unwrap())
}

#[test]
fn version_1_still_opens() {
    let site = unpack("version-1");
    let of_run = |run: &str, sql| rows(&site.json(&["sql", &format!("STORE@{run}"), sql]));
    let ops = "SELECT o.name, o.gpu, queue, o.start_ns, o.duration_ns, c.name, c.tid, m.name, \
               m.depth, phase, grid_x, workgroup_y FROM ops o JOIN calls c ON c.id = call_id \
               JOIN markers m ON m.id = marker_id ORDER BY o.start_ns LIMIT 1";
    assert_eq!(
        of_run("steps", ops),
        json!([[
            "gemm",
            3,
            1,
            EPOCH + 100,
            700,
            "hipLaunchKernel",
            41,
            "layer",
            1,
            "decode",
            1024,
            2
        ]])
    );
    assert_eq!(of_run("steps", "SELECT * FROM last_op"), json!([[4]]));
    assert_eq!(of_run("steps", "SELECT gpu, value FROM samples"), json!([[3, 412.5]]));
    let counters = "SELECT name, sum(value) FROM counters GROUP BY 1 ORDER BY 1 LIMIT 2";
    assert_eq!(
        of_run("kind=counters", counters),
        json!([["GRBM_GUI_ACTIVE", 4200.5], ["SQ_WAVES", 72.0]])
    );
    let waiting = "SELECT start_cycle FROM att_wave_states WHERE state = 'waiting' ORDER BY 1";
    assert_eq!(of_run("threads", waiting), json!([[812], [860]]));

    let totals = "SELECT time, label_kind, total_ns FROM runs JOIN overview USING (run) ORDER BY 1";
    assert_eq!(
        site.query(totals),
        json!([
            ["2026-01-01T00:00:00Z", "steps", 2_800],
            ["2026-01-02T00:00:00Z", "counters", 2_500],
            ["2026-01-03T00:00:00Z", null, 0]
        ])
    );
    let all = Vec::from_iter(
        rtl_analyze::tables()
            .iter()
            .filter(|it| it.is_stored)
            .map(|it| format!("SELECT * FROM {};", it.name)),
    );
    site.rtl(&["sql", "STORE", "-c", &all.concat()]).success();
    assert_eq!(site.json(&["history", "STORE"])["points"][0]["value_ns"], 1_000.0);

    // The same trace still gets the same name, and new runs go in beside the old.
    site.add(&[&format!("{FIXTURES}/counters.csv"), "-l", "kind=counters"]);
    site.write("a.db", 700_000);
    site.add(&["a.db"]);
    assert_eq!(site.query("SELECT count(*) FROM runs"), json!([[4]]));
}

#[test]
fn version_1_with_checksums_and_options_still_opens() {
    let site = unpack("version-1-checksums");
    let sql = "SELECT phase, category, sum(duration_ns) FROM ops WHERE name = 'gemm' GROUP BY 1, 2";
    for source in ["STORE", "STORE@kind=steps"] {
        assert_eq!(rows(&site.json(&["sql", source, sql])), json!([["mine", "solver", 2_800]]));
    }
}

#[test]
fn what_a_run_lacks_is_null_and_what_it_adds_is_passed_over() {
    let site = unpack("version-1");
    edit(&site, "runs/steps.json", |run| {
        // As if `ops` had once had only the columns of `markers`.
        run["tables"]["later"] = run["tables"]["ops"].take();
        let old = run["tables"]["markers"].clone();
        let path = old["path"].as_str().unwrap();
        let (store, moved) = (site.sandbox.path(&site.store), path.replace("markers", "ops"));
        fs::copy(store.join(path), store.join(&moved)).unwrap();
        run["tables"]["ops"] = old;
        run["tables"]["ops"]["path"] = moved.into();
        run["tables"].as_object_mut().unwrap().remove("steps");
        run["later"] = true.into();
    });
    for engine in ["datafusion", "sqlite"] {
        let sql = "SELECT count(name), count(category), (SELECT count(*) FROM steps WHERE run = 'steps') FROM ops";
        assert_eq!(
            rows(&site.json(&["sql", "STORE", sql, "--engine", engine])),
            json!([[10, 2, 0]])
        );
    }
}

#[test]
fn a_newer_version_is_refused() {
    for path in ["rtl-store.json", "runs/steps.json"] {
        let site = unpack("version-1");
        site.write("a.db", 700_000);
        edit(&site, path, |json| *json = json!({"version": 2, "labels": "another shape"}));
        let commands = [
            "sql STORE -c .tables",
            "info STORE@steps",
            "store clean STORE",
            "store add STORE a.db --name steps",
        ];
        for command in commands {
            let said = site.rtl(&Vec::from_iter(command.split(' '))).failure(1);
            assert!(said.contains("version 2") && said.contains("upgrade rtl"), "{said}");
        }
    }
}

#[test]
fn damage_is_an_error_and_never_a_smaller_answer() {
    let site = unpack("version-1");
    fs::remove_file(file_of(&site, "steps", "/tables/ops")).unwrap();
    let said = site.rtl(&["sql", "STORE", "SELECT count(*) FROM ops"]).failure(1);
    assert!(said.contains("tables/ops/steps/") && said.contains("is missing"), "{said}");

    let path = file_of(&site, "steps", "/trace/ops.parquet");
    let mut data = fs::read(&path).unwrap();
    data[30] ^= 1;
    fs::write(path, data).unwrap();
    assert!(site.rtl(&["summary", "STORE@steps"]).failure(1).contains("checksum"));

    site.rtl(&["store", "remove", "STORE", "steps"]).success();
    assert_eq!(site.query("SELECT count(*) FROM ops"), json!([[2]]));

    edit(&site, "runs/threads.json", |run| run["tables"]["ops"]["path"] = "rtl-store.json".into());
    assert!(site.rtl(&["store", "remove", "STORE", "threads"]).failure(1).contains("not its file"));
    assert!(site.sandbox.path(&site.store).join("rtl-store.json").exists());
    assert!(site.rtl(&["store", "list", "STORE"]).failure(1).contains("Restore it, or delete it"));
}

#[test]
fn adding_a_run_again_notices_that_it_is_damaged() {
    let site = Site::folder();
    site.write("a.db", 700_000);
    let add = ["store", "add", "STORE", "a.db", "--name", "a"];
    let flip = |path: &PathBuf| {
        let mut data = fs::read(path).unwrap();
        data[30] ^= 1;
        fs::write(path, data).unwrap();
    };
    let harms: [(_, fn(&PathBuf)); 2] =
        [("/tables/ops", flip), ("/trace/ops.parquet", |path| fs::remove_file(path).unwrap())];
    for (file, harm) in harms {
        site.rtl(&add).success();
        harm(&file_of(&site, "a", file));
        let said = site.rtl(&add).failure(1);
        assert!(said.contains(".parquet") && said.contains("add it again"), "{said}");
        site.rtl(&["store", "remove", "STORE", "a"]).success();
    }
}

#[test]
fn duckdb_reads_a_store_as_the_manual_says() {
    let site = Site { store: "nightly".into(), ..Site::folder() };
    for (name, gemm_ns) in [("a", 700_000), ("b", 900_000)] {
        site.write(name, gemm_ns);
        site.add(&[name, "--name", name]);
    }
    let manual =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/store.md"))
            .unwrap();
    let recipe =
        manual.split("```").find(|block| block.contains("read_parquet(getvariable")).unwrap();
    let everything = "FROM 'nightly/tables/ops/*/*.parquet' ORDER BY run, id";
    let found =
        read_with(&site.sandbox, "duckdb_rows.py", &[recipe.trim_start_matches("sql"), everything]);
    assert_eq!(found[0], json!([["a", 10_800_000], ["b", 13_200_000]]));
    assert_eq!(found[1], site.query("SELECT * FROM ops ORDER BY run, id"));
}
