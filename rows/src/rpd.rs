//! A new RPD file, written in one transaction.

use std::path::Path;

use rtl_sql::Dialect;
use rusqlite::{Connection, Error, Result};

use crate::Inserter;

/// `path` is empty or absent. It gets its name only when complete, so it needs no journal on disk.
pub fn open(path: &Path) -> Result<Connection> {
    // An absolute path cannot be mistaken for a URI.
    let absolute = std::path::absolute(path).map_err(|_| Error::InvalidPath(path.into()))?;
    let out = Connection::open(absolute)?;
    out.execute_batch(
        "PRAGMA journal_mode = MEMORY; PRAGMA temp.journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA foreign_keys = OFF; PRAGMA trusted_schema = OFF; PRAGMA cache_size = -8192; BEGIN",
    )?;
    Ok(out)
}

pub fn finish(out: Connection) -> Result<()> {
    out.execute_batch("COMMIT")?;
    out.close().map_err(|(_, error)| error)
}

/// Runs the statements in `tables`, and adds the dialect's views.
pub fn create(out: &Connection, tables: &str, dialect: Dialect) -> Result<()> {
    out.execute_batch(tables)?;
    for view in rtl_sql::views(dialect) {
        out.execute_batch(&format!("CREATE VIEW {} AS\n{}", view.name, view.sql))?;
    }
    Ok(())
}

pub fn create_schema3(out: &Connection) -> Result<()> {
    create(out, include_str!("rpd_schema3.sql"), Dialect::Rpd3)
}

/// Returns what fills `rtl_host_thread`, `rtl_host_frame` and `rtl_host_sample`.
pub fn create_host_samples(out: &Connection) -> Result<[Inserter<'_>; 3]> {
    out.execute_batch(include_str!("host_samples.sql"))?;
    let rows = |table| Inserter::of_table(out, table);
    Ok([rows("rtl_host_thread")?, rows("rtl_host_frame")?, rows("rtl_host_sample")?])
}

pub fn add_metadata(out: &Connection, entries: &[(&str, String)]) -> Result<()> {
    out.execute_batch(
        "CREATE TABLE IF NOT EXISTS rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT)",
    )?;
    let mut rows = Inserter::new(out, "rocpd_metadata", &["tag", "value"])?;
    entries.iter().try_for_each(|(tag, value)| rows.row(&[tag, value]))?;
    rows.flush()
}
