//! The tables and views of RPD's schema 3, for exports and the demo.

use rusqlite::{Connection, Result};

pub(crate) fn create(database: &Connection) -> Result<()> {
    database.execute_batch(include_str!("rpd_schema3.sql"))?;
    for view in rtl_sql::views(rtl_sql::Dialect::Rpd3) {
        database.execute_batch(&format!("CREATE VIEW {} AS\n{}", view.name, view.sql))?;
    }
    Ok(())
}
