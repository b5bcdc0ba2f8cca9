//! A cluster gives the answers of one machine.

use super::processes::{Cluster, RUNS, fill, fill_with};
use crate::store::{Seaweed, Site};

const STEPS: i64 = 20;
const OPS: u64 = RUNS.len() as u64 * STEPS as u64 * 10;
const NEXT: &str = "SELECT 'next' AS \"-----\"";

fn queries() -> Vec<&'static str> {
    let all = include_str!("queries.sql").lines().filter_map(|line| line.strip_suffix(';'));
    all.collect()
}

/// The arguments that run `queries`, for [`apart`].
fn script(queries: &[impl AsRef<str>]) -> Vec<&str> {
    queries.iter().flat_map(|query| ["-c", query.as_ref(), "-c", NEXT]).collect()
}

fn apart(output: &str) -> Vec<&str> {
    output.split_terminator("-----\nnext\n").map(str::trim).collect()
}

#[track_caller]
fn assert_same(queries: &[impl AsRef<str>], found: &str, expected: &str) {
    let (found, expected) = (apart(found), apart(expected));
    assert_eq!((found.len(), expected.len()), (queries.len(), queries.len()));
    let answers = queries.iter().zip(found.into_iter().zip(expected));
    let differences = answers.filter(|(_, (a, b))| a != b).map(|(query, (found, expected))| {
        let first = found.lines().zip(expected.lines()).find(|(a, b)| a != b);
        format!("{}\n  {first:?}\n", query.as_ref())
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[track_caller]
fn compare(site: &Site, cluster: &Cluster, flags: &[&str], queries: &[impl AsRef<str>]) {
    let args = [flags, &script(queries)].concat();
    let expected = site.rtl(&[&["sql", "STORE", "--format", "csv"], &*args].concat()).success();
    assert_same(queries, &cluster.sql(&args).finish().success(), &expected);
}

/// Every table of a stored run is that of its file.
fn compare_with_file(site: &Site, cluster: &Cluster) {
    let select = |condition: &str| {
        let queries = rtl_analyze::tables().iter().filter(|it| it.is_stored).map(|table| {
            let columns = Vec::from_iter(table.columns.iter().map(|it| format!("\"{}\"", it.name)));
            format!("SELECT {} FROM {} {condition}", columns.join(", "), table.name)
        });
        Vec::from_iter(queries)
    };
    let (of_file, of_store) = (select(""), select("WHERE run = 'b'"));
    let expected = site.rtl(&[&["sql", "b.db", "--format", "csv"], &*script(&of_file)].concat());
    assert_same(
        &of_store,
        &cluster.sql(&script(&of_store)).finish().success(),
        &expected.success(),
    );
}

#[test]
fn a_folder_gives_the_same_answers() {
    let site = Site::folder();
    fill(&site, STEPS);
    let cluster = Cluster::start(&site, 2);
    compare(&site, &cluster, &[], &queries());
    compare_with_file(&site, &cluster);
    compare(&site, &cluster, &["--memory-limit", "2G"], &queries()[queries().len() - 4..]);
    let view = "CREATE VIEW slow AS SELECT run, id FROM ops ORDER BY duration_ns DESC, run, id";
    compare(&site, &cluster, &["-c", view], &["SELECT * FROM slow LIMIT 5"]);
}

#[test]
fn named_queries_give_the_same_answers() {
    let site = Site::folder();
    // They are written for one run. Over several, their joins give ties, in any order.
    fill_with(&site, STEPS, &RUNS[..1]);
    let cluster = Cluster::start(&site, 2);
    let texts = Vec::from_iter(rtl_query::named_queries().iter().map(|query| query.sql));
    compare(&site, &cluster, &[], &texts);
}

#[test]
fn a_bucket_gives_the_same_answers() {
    if !Seaweed::is_installed() {
        return;
    }
    let server = Seaweed::start();
    let site = Site::bucket(&server, "night ly");
    fill(&site, STEPS);
    let mut cluster = Cluster::start(&site, 2);
    compare(&site, &cluster, &[], &Vec::from_iter(queries().into_iter().step_by(3)));
    compare_with_file(&site, &cluster);
    assert!(cluster.rows_given().iter().all(|&rows| rows > 0));

    cluster = Cluster::start(&site, 0);
    cluster.add_executor(|command| _ = command.env_clear().env("HOME", site.sandbox.path("")));
    let refusal = cluster.sql(&["SELECT sum(id) FROM ops"]).finish().failure(1);
    assert!(refusal.contains("credentials"), "{refusal}");
    assert!(cluster.executors[0].says("cannot read s3://").contains("AWS_ACCESS_KEY_ID"));
}

#[test]
fn the_executors_do_the_work() {
    let site = Site::folder();
    fill(&site, STEPS);
    let cluster = Cluster::start(&site, 2);
    let joined =
        "SELECT a.name, sum(b.duration_ns) FROM ops a JOIN ops b USING (run, id) GROUP BY 1";
    compare(&site, &cluster, &[], &[joined]);
    let given = cluster.rows_given();
    assert!(given.iter().all(|&rows| rows > 0) && given.iter().sum::<u64>() > 2 * OPS, "{given:?}");

    let explain = |query: &str| format!("EXPLAIN {query}");
    let plan = cluster.sql(&["-c", &explain(joined)]).finish().success();
    assert!(plan.starts_with("plan\nCluster: http://"), "{plan}");

    let queries = Vec::from_iter(queries().into_iter().map(explain));
    let plans = cluster.sql(&script(&queries)).finish().success();
    for plan in apart(&plans) {
        let mut cluster_depth = usize::MAX;
        for line in plan.lines().map(|line| line.trim_start_matches('"')) {
            let (step, depth) = (line.trim_start(), line.len() - line.trim_start().len());
            if depth <= cluster_depth {
                assert!(!step.contains("file_type=parquet"), "this process reads files:\n{plan}");
                cluster_depth = if step.starts_with("Cluster:") { depth } else { usize::MAX };
            }
        }
    }
    assert_eq!(cluster.rows_given(), given);
}
