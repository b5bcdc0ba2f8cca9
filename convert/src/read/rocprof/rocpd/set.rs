//! The tables of one process.

use rtl_model::{IdIndex, Progress};

use crate::read::chunks::Chunks;
use crate::sqlite::{self, Column, Database, Error, Table};

pub(super) struct Set<'file> {
    pub(super) database: &'file Database,
    pub(super) suffix: &'file str,
    /// Its place among the file's sets.
    pub(super) number: u64,
    pub(super) progress: &'file dyn Progress,
}

/// The columns that were asked for, by their place in the request. A missing one reads as NULL.
pub(super) struct Row<'scan> {
    row: &'scan sqlite::Row<'scan>,
    columns: &'scan [Column],
}

impl Row<'_> {
    #[inline]
    pub(super) fn integer(&self, place: usize) -> Option<i64> {
        self.row.integer(self.columns[place])
    }

    /// Of `COUNT` columns from `first` on.
    #[inline]
    pub(super) fn integers<const COUNT: usize>(&self, first: usize) -> [Option<i64>; COUNT] {
        std::array::from_fn(|offset| self.integer(first + offset))
    }

    pub(super) fn number(&self, place: usize) -> Option<f64> {
        self.row.value(self.columns[place]).number()
    }

    /// `None` if it is empty.
    pub(super) fn text(&self, place: usize) -> Option<String> {
        self.borrowed(place).filter(|text| !text.is_empty()).map(String::from)
    }

    pub(super) fn borrowed(&self, place: usize) -> Option<std::borrow::Cow<'_, str>> {
        self.row.value(self.columns[place]).text()
    }
}

impl Set<'_> {
    pub(super) fn table(&self, name: &str) -> Option<&Table> {
        self.database.table(&format!("rocpd_{name}{}", self.suffix))
    }

    /// Folds stretches of a table side by side, and gives them to `take` in order. A missing table
    /// has none.
    pub(super) fn fold<const COUNT: usize, State: Default + Send>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        visit: impl Fn(&mut State, i64, &Row) + Sync,
        take: impl FnMut(State),
    ) -> Result<(), Error> {
        let Some(table) = self.table(table) else { return Ok(()) };
        let (id, columns) = (table.column("id"), columns.map(|name| table.column(name)));
        let visit = |state: &mut State, row: &sqlite::Row| {
            visit(state, row.integer(id).unwrap_or(row.rowid()), &Row { row, columns: &columns });
        };
        self.database.scan_in_turns(table, self.progress, visit, take)
    }

    /// Reads rows side by side, and gives each to `take` in order.
    pub(super) fn rows<const COUNT: usize, T: Send>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        read: impl Fn(i64, &Row) -> T + Sync,
        mut take: impl FnMut(T),
    ) -> Result<(), Error> {
        let visit = |rows: &mut Vec<T>, id, row: &Row| rows.push(read(id, row));
        self.fold(table, columns, visit, |rows| rows.into_iter().for_each(&mut take))
    }

    pub(super) fn by_id<const COUNT: usize, T: Send>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        read: impl Fn(&Row) -> Option<T> + Sync,
    ) -> Result<ById<T>, Error> {
        self.mapped_by_id(table, columns, read, |row| row)
    }

    /// Like [`Self::by_id`], and passes the rows through `change` in order.
    pub(super) fn mapped_by_id<const COUNT: usize, T: Send, U>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        read: impl Fn(&Row) -> Option<T> + Sync,
        mut change: impl FnMut(T) -> U,
    ) -> Result<ById<U>, Error> {
        let mut all = Unindexed::default();
        let take = |(id, row): (i64, Option<T>)| all.extend(row.map(|row| (id, change(row))));
        self.rows(table, columns, |id, row| (id, read(row)), take)?;
        Ok(all.into())
    }
}

/// Ids, and their rows.
pub(super) type Unindexed<T> = (Chunks<i64>, Chunks<T>);

pub(super) struct ById<T> {
    rows: Chunks<T>,
    index: IdIndex,
}

impl<T> ById<T> {
    #[inline]
    pub(super) fn get(&self, id: Option<i64>) -> Option<&T> {
        self.index.find(id?).row().map(|row| &self.rows[row])
    }
}

impl<T> From<Unindexed<T>> for ById<T> {
    fn from((ids, rows): Unindexed<T>) -> Self {
        Self { index: IdIndex::new(ids.iter().copied()), rows }
    }
}
