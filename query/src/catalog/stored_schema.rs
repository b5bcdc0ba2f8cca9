//! What the files' `sqlite_master` says.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use rtl_model::{OwnTables, SchemaEntry as Entry, Source};

use super::{Table, View};
use crate::Origin;
use crate::statement::{Action, classify};

const COLUMNS: [&str; 4] = ["type", "name", "tbl_name", "sql"];

/// Where several files have an entry of one name, it is the first file's.
pub(super) struct StoredSchema(Vec<Entry>);

impl StoredSchema {
    /// A file that SQLite cannot open, such as a cut one, adds nothing.
    pub(super) fn read(sources: &[Source]) -> Self {
        let files = sources.iter().filter_map(|source| source.own_tables.as_deref());
        let of_file =
            |own: &dyn OwnTables| own.copied_schema().or_else(|| entries(&own.sqlite_uri()?).ok());
        let entries = files.filter_map(of_file).flatten();
        let mut names = HashSet::new();
        Self(entries.filter(|[_, name, ..]| names.insert(name.clone())).collect())
    }

    pub(super) fn views(&self) -> impl Iterator<Item = View> {
        self.0.iter().filter_map(|[.., sql]| {
            let sql = sql.as_deref()?;
            let Ok(Action::CreateView(new)) = classify(sql) else { return None };
            Some(View::defined(sql, new, Origin::FileView))
        })
    }

    pub(super) fn to_table(&self) -> Table {
        let columns = COLUMNS.iter().enumerate().map(|(place, name)| {
            let values = self.0.iter().map(|entry| entry[place].as_deref());
            (name, Arc::new(StringViewArray::from_iter(values)) as ArrayRef)
        });
        let batch = RecordBatch::try_from_iter(columns).expect("the columns have one length");
        Table::of_batch("sqlite_master", batch)
    }
}

fn entries(uri: &str) -> rusqlite::Result<Vec<Entry>> {
    let connection = crate::sqlite::open_read_only(uri)?;
    let mut query =
        connection.prepare(&format!("SELECT {} FROM sqlite_master", COLUMNS.join(",")))?;
    query.query_map([], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?]))?.collect()
}
