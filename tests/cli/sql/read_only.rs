//! No statement changes the trace, or touches another file.

use super::*;

#[test]
fn writing_statements_are_refused_by_both_engines() {
    let sandbox = sandbox();
    std::fs::write(sandbox.path("other.csv"), "a\n1\n").unwrap();
    sandbox.rtl(&["sql", "t.db", "SELECT 1 AS a", "-o", "other.parquet"]).success();
    let before = (sandbox.files(), std::fs::read(sandbox.path("t.db")).unwrap());
    for engine in ENGINES {
        for statement in [
            "DELETE FROM rocpd_op",
            "/* first */ update rocpd_op SET start = 0",
            "INSERT INTO ops (id) VALUES (1)",
            "WITH gone AS (SELECT 1) DELETE FROM rocpd_op",
            "WITH gone AS (SELECT 1) DELETE FROM ops",
            "DROP TABLE rocpd_op",
            "DROP VIEW top",
            "CREATE TABLE copied AS SELECT 1",
            "CREATE VIEW ops AS SELECT 1",
            "SELECT 1 INTO copied",
            "CREATE EXTERNAL TABLE other STORED AS CSV LOCATION 'other.csv'",
            "SELECT * FROM 'other.csv'",
            "SELECT * FROM 'other.parquet'",
            "SELECT * FROM \"./other.parquet\"",
            "SELECT * FROM other.parquet",
            "SELECT * FROM read_parquet('other.parquet')",
            "SELECT * FROM parquet_metadata('other.parquet')",
            "SELECT * FROM information_schema.df_settings",
            "CREATE VIEW other AS SELECT * FROM 'other.parquet'",
            "DESCRIBE 'other.parquet'",
            "EXPLAIN SELECT * FROM 'other.parquet'",
            "EXPLAIN CREATE EXTERNAL TABLE other STORED AS PARQUET LOCATION 'other.parquet'",
            "SELECT readfile('other.csv')",
            "SELECT * FROM range(1000000000000)",
            "SET datafusion.execution.batch_size = 1",
            "EXPLAIN SET datafusion.runtime.memory_limit = '1T'",
            "PRAGMA hard_heap_limit = 1",
            "SELECT * FROM pragma_temp_store_directory('.')",
            "\u{a0}ATTACH\u{a0}'t.db' AS again",
            "EXPLAIN ATTACH 't.db' AS again",
            "COPY (SELECT 1) TO 'out.parquet'",
            "COPY (SELECT 1) TO 'out.csv'",
            "EXPLAIN ANALYZE COPY (SELECT 1) TO 'out.csv'",
            "ATTACH 'out.db' AS out",
            "VACUUM INTO 'out.db'",
            "PRAGMA journal_mode = WAL",
            "PRAGMA user_version(3)",
            "PRAGMA temp_store_directory = '.'",
            "SELECT load_extension('other')",
            "SELECT writefile('out.txt', 'x')",
        ] {
            sandbox.rtl(&["sql", "t.db", "--engine", engine, "-c", statement]).failure(1);
        }
        let view = "CREATE VIEW mine AS SELECT id FROM rocpd_op; SELECT min(id) FROM mine";
        assert_eq!(sandbox.query(&["t.db", "--engine", engine], view), json!([[1]]));
    }
    assert!(before == (sandbox.files(), std::fs::read(sandbox.path("t.db")).unwrap()));
}
