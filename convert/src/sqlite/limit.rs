//! The least that reading a database can take, for the benchmark.

use std::io;
use std::path::Path;

use rtl_model::Silent;

use super::schema::Affinity;
use super::{Database, Error, Row};

/// Decodes every integer of every table, and keeps only their sum, which wraps around.
pub fn decode_pages(path: &Path) -> io::Result<i64> {
    sum(path).map_err(io::Error::other)
}

fn sum(path: &Path) -> Result<i64, Error> {
    let (database, mut total) = (Database::open(path)?, 0);
    for table in database.tables() {
        let columns = table.columns.iter().map(|definition| definition.column);
        let columns: Vec<_> = columns.filter(|it| it.affinity == Affinity::Integer).collect();
        let add = |sum: &mut i64, row: &Row| {
            *sum = columns.iter().filter_map(|&it| row.integer(it)).fold(*sum, i64::wrapping_add);
        };
        total =
            database.scan(table, &Silent, |_| 0, add)?.into_iter().fold(total, i64::wrapping_add);
    }
    Ok(total)
}
