//! Queries mean what they mean in SQLite, or fail and say so.

use super::*;

#[test]
fn saved_queries_give_sqlites_answers() {
    let sandbox = sandbox();
    let script = include_str!("same_as_sqlite.sql");
    let queries: Vec<_> = rtl_query::statements(script).map(|statement| statement.text).collect();
    assert_agree(&sandbox, &["t.db"], &Connection::open(sandbox.path("t.db")).unwrap(), &queries);
}

#[test]
fn what_would_differ_is_refused_and_names_the_other_engine() {
    let sandbox = sandbox();
    for query in [
        "SELECT 9223372036854775807 + id FROM rocpd_op",
        "SELECT value / 2 FROM rocpd_monitor",
        "SELECT 2 * 3 || 4",
        "SELECT rowid FROM rocpd_op",
        "SELECT * FROM rocpd_op GROUP BY gpuId",
        "SELECT string FROM rocpd_string ORDER BY string COLLATE NOCASE",
        "PRAGMA table_info(rocpd_op)",
    ] {
        let refusal = sandbox.rtl(&["sql", "t.db", "-c", query]);
        assert_eq!(refusal.stdout, "");
        assert!(refusal.failure(1).contains("`--engine sqlite`"), "{query}");
        assert_ne!(sandbox.query(&["t.db", "--engine", "sqlite"], query), json!([]));
    }
}

#[test]
fn big_times_are_exact_and_a_sum_never_wraps() {
    let sandbox = Sandbox::new();
    let mut trace = Rpd::create(sandbox.path("t.db"), Dialect::Lite);
    for op in 0..8 {
        trace.kernel("k", EPOCH, EPOCH + 10 * op, EPOCH + 10 * op + 3);
    }
    drop(trace);
    for engine in ENGINES {
        let args = ["t.db", "--engine", engine];
        let query =
            "SELECT min(start_ns), sum(start_ns) FILTER (WHERE id < 3), avg(start_ns) FROM ops";
        assert_eq!(sandbox.query(&args, query), json!([[EPOCH, 2 * EPOCH + 10, 1.7e18]]));
        let sum = [&["sql"], &args[..], &["-c", "SELECT sum(start_ns) FROM ops"]].concat();
        assert!(sandbox.rtl(&sum).failure(1).contains("integer overflow"));
    }
}

#[test]
fn pushed_down_filters_keep_exactly_the_right_rows() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    // More rows than one batch, so that bounds meet the edges of batches and partitions.
    let mut trace = Rpd::create(sandbox.path("t.db"), Dialect::Lite);
    trace.kernel("k", 0, 1, 2);
    let rows = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)
        INSERT INTO rocpd_op (id, gpuId, queueId, start, end, description_id, opType_id)
        SELECT i, i % 3, nullif(i % 5, 0), i, i + i % 7, description_id, opType_id FROM n, rocpd_op";
    trace.db.execute_batch(rows).unwrap();
    drop(trace);
    let judge = Connection::open(sandbox.path("t.db")).unwrap();
    let view =
        "CREATE TEMP VIEW ops AS SELECT id, gpuId gpu, queueId queue, start start_ns FROM rocpd_op";
    judge.execute_batch(view).unwrap();
    let mut queries = vec!["SELECT id FROM rocpd_op LIMIT 3 OFFSET 30000".to_owned()];
    for (table, [gpu, queue, start]) in
        [("ops", ["gpu", "queue", "start_ns"]), ("rocpd_op", ["gpuId", "queueId", "start"])]
    {
        for op in ["=", "<", "<=", ">", ">=", "<>"] {
            let (small, time) = (random.i64(0..3), random.i64(0..40000));
            let filter = format!("{queue} {op} {small} AND {time} >= {start} OR 0 = 1");
            queries.push(format!("SELECT count(*), sum(id) FROM {table} WHERE {filter}"));
            queries.push(format!("SELECT count(*) FROM {table} WHERE {small} {op} {gpu}"));
        }
        queries.push(format!("SELECT count(*) FROM {table} WHERE {start} > {}", i64::MAX));
    }
    assert_agree(&sandbox, &["t.db"], &judge, &Vec::from_iter(queries.iter().map(String::as_str)));
}

#[test]
fn several_files_are_one_table_whose_joins_hold() {
    let sandbox = Sandbox::new();
    for (file, kernel, end) in [("a.db", "first", 15), ("b.db", "second", 30)] {
        let mut trace = Rpd::create(sandbox.path(file), Dialect::Lite);
        trace.kernel(kernel, 1, 10, end);
        trace
            .db
            .execute_batch(&format!("ALTER TABLE rocpd_op ADD {kernel} INTEGER DEFAULT 4"))
            .unwrap();
    }
    for engine in ENGINES {
        let query = |sql| sandbox.query(&["a.db", "b.db", "--engine", engine], sql);
        let joined = "SELECT string, end, first, second, ops.name FROM rocpd_op
            JOIN rocpd_string ON rocpd_string.id = description_id JOIN ops ON ops.id = rocpd_op.id";
        assert_eq!(
            query(joined),
            json!([["first", 15, 4, null, "first"], ["second", 30, null, 4, "second"]])
        );
        let offset = query("SELECT max(id_offset) FROM sources")[0][0].as_i64().unwrap();
        let by_id = format!("SELECT end FROM rocpd_op WHERE id = {}", offset + 1);
        assert_eq!(sandbox.query(&["a.db", "b.db", "--engine", engine], &by_id), json!([[30]]));
        assert_eq!(query("SELECT end FROM rocpd_op WHERE second > 0"), json!([[30]]));
        assert_eq!(query("SELECT count(*) FROM rocpd_op WHERE roctxId > 0"), json!([[0]]));
        assert_eq!(query("SELECT count(*) FROM ops JOIN rocpd_op USING (id)"), json!([[2]]));
        assert_eq!(query("SELECT Name FROM top"), json!([["second"], ["first"]]));
    }
}

#[test]
fn both_engines_see_the_same_catalogue() {
    let sandbox = sandbox();
    let tables = rtl_analyze::tables().iter();
    let script = String::from_iter(tables.map(|table| format!("SELECT * FROM {};", table.name)));
    let [ours, sqlites] = ENGINES.map(|it| results(&sandbox, &["t.db", "--engine", it], &script));
    assert_eq!(ours.len(), rtl_analyze::tables().len());
    // SQLite has no truth values.
    let ours = json!(ours).to_string().replace(":false", ":0").replace(":true", ":1");
    assert_eq!(ours, json!(sqlites).to_string());
}

#[test]
fn values_of_mixed_types_keep_their_types_under_sqlite() {
    let query =
        "SELECT NULL UNION ALL SELECT 9007199254740993 UNION ALL SELECT 'a' UNION ALL SELECT 2.5";
    let rows = sandbox().query(&["t.db", "--engine", "sqlite"], query);
    assert_eq!(rows, json!([[null], [9_007_199_254_740_993_i64], ["a"], [2.5]]));
}
