//! Real recordings, against what SQLite computes from their raw tables.

use std::collections::BTreeMap;
use std::fs::File;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Sandbox, real_trace};

/// Percentiles by window functions, interpolated between the two nearest ranks.
const KERNEL_STATS: &str = "
    WITH named AS (
        SELECT coalesce(nullif(d.string, ''), t.string) AS name, o.end - o.start AS ns
        FROM rocpd_op o JOIN rocpd_string d ON d.id = o.description_id JOIN rocpd_string t ON t.id = o.opType_id
        WHERE o.gpuId >= 0),
    ranked AS (
        SELECT name, ns, row_number() OVER by_ns - 1 AS rank, count(*) OVER all_of_name - 1 AS last,
               coalesce(lead(ns) OVER by_ns, ns) - ns AS step, avg(ns) OVER all_of_name AS mean
        FROM named WINDOW all_of_name AS (PARTITION BY name), by_ns AS (PARTITION BY name ORDER BY ns))
    SELECT name, count(*), sum(ns), min(ns), max(ns), avg(ns),
           sum(iif(rank = last / 2, ns + step * (last % 2) / 2.0, 0.0)),
           sum(iif(rank = last * 99 / 100, ns + step * (last * 99 % 100) / 100.0, 0.0)),
           100.0 * sum(ns) / (SELECT sum(ns) FROM named),
           sum((ns - mean) * (ns - mean)) / nullif(count(*) - 1, 0)
    FROM ranked GROUP BY name";

#[test]
fn kernel_stats_equal_sqlites() {
    let Some(folder) = real_trace("rpd") else { return };
    let subfolders = std::fs::read_dir(folder).unwrap();
    let files =
        subfolders.flat_map(|subfolder| std::fs::read_dir(subfolder.unwrap().path()).unwrap());
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 12);
    for file in files {
        let sandbox = Sandbox::new();
        let (mut stored, mut copy) =
            (File::open(&file).unwrap(), File::create(sandbox.path("copy.db")).unwrap());
        match file.extension().unwrap() == "gz" {
            true => std::io::copy(&mut flate2::read::GzDecoder::new(stored), &mut copy),
            false => std::io::copy(&mut stored, &mut copy),
        }
        .unwrap();
        let summary = sandbox.json(&["summary", file.to_str().unwrap(), "-n", "0"]);
        compare(
            summary["kernel_stats"].as_array().unwrap(),
            &Connection::open(sandbox.path("copy.db")).unwrap(),
        );
    }
}

fn compare(ours: &[Value], db: &Connection) {
    let mut ours: BTreeMap<_, _> =
        ours.iter().map(|row| (row["name"].as_str().unwrap(), row)).collect();
    let mut statement = db.prepare(KERNEL_STATS).unwrap();
    let mut rows = statement.query([]).unwrap();
    while let Some(row) = rows.next().unwrap() {
        let name: String = row.get(0).unwrap();
        let stat = ours.remove(name.as_str()).unwrap_or_else(|| panic!("{name} is missing"));
        for (index, column) in (1..).zip(["calls", "total_ns", "min_ns", "max_ns"]) {
            assert_eq!(stat[column], row.get::<_, i64>(index).unwrap(), "{column} of {name}");
        }
        let floats =
            ["mean_ns", "median_ns", "p99_ns", "percent"].map(|column| stat[column].as_f64());
        let variance = stat["stddev_ns"].as_f64().map(|stddev| stddev * stddev);
        for (index, found) in (5..).zip(floats.into_iter().chain([variance])) {
            match (found, row.get::<_, Option<f64>>(index).unwrap()) {
                (Some(a), Some(b)) => {
                    assert!((a - b).abs() <= 1e-9 * b, "column {index} of {name}: {a} {b}")
                }
                (a, b) => assert_eq!(a, b, "column {index} of {name}"),
            }
        }
    }
    assert!(ours.is_empty(), "{ours:?}");
}

#[test]
fn a_folder_of_ranks_is_one_run() {
    let Some(folder) = real_trace("rpd/mixtral-tp8") else { return };
    let summary = Sandbox::new().json(&["summary", &folder]);
    let gpus = summary["gpu_time"].as_array().unwrap();
    assert_eq!(
        gpus.iter().map(|gpu| gpu["gpu"].clone()).collect::<Value>(),
        json!([0, 1, 2, 3, 4, 5, 6, 7])
    );
    assert!(gpus.iter().all(|gpu| gpu["ops"] == 5412 && gpu["exposed_comm_ns"].as_i64() > Some(0)));
}
