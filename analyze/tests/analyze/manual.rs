//! `docs/tables.md` is written from the catalogue. `UPDATE_GOLDEN=1` rewrites it.

use std::fmt::Write;
use std::fs;

use arrow::datatypes::DataType;

const INTRODUCTION: &str = "\
# Tables

These tables exist for every trace, whatever its format. [SQL](reference/sql.md) says how to query them, and
`.schema TABLE` in the shell prints the same descriptions.

Times are integer nanoseconds on the file's own clock; only statistics such as a mean have a fraction.
A value that the trace does not record is NULL, never 0. Tables and columns may be added, but those
listed here keep their names and meanings.
";

#[test]
fn the_manual_lists_every_table_and_column() {
    let mut manual = INTRODUCTION.to_owned();
    let links: Vec<_> =
        rtl_analyze::tables().iter().map(|table| format!("[{0}](#{0})", table.name)).collect();
    writeln!(manual, "\n{}", links.join(" ·\n")).unwrap();
    for table in rtl_analyze::tables() {
        writeln!(manual, "\n## {}\n\n{}\n", table.name, table.description).unwrap();
        writeln!(manual, "| Column | Type | Meaning |\n|---|---|---|").unwrap();
        for column in &table.columns {
            let kind = match column.data_type {
                DataType::Int64 => "integer",
                DataType::Float64 => "real",
                DataType::Boolean => "boolean",
                _ => "text",
            };
            writeln!(manual, "| `{}` | {kind} | {} |", column.name, column.description).unwrap();
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tables.md");
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(path, &manual).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == manual,
        "docs/tables.md is stale: set UPDATE_GOLDEN=1"
    );
}
