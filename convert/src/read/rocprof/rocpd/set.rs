//! The tables of one process.

use std::iter::Flatten;
use std::vec::IntoIter;

use rtl_model::{IdIndex, Progress};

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

    /// Folds stretches of a table side by side. A missing table has none.
    pub(super) fn fold<const COUNT: usize, State: Default + Send>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        visit: impl Fn(&mut State, i64, &Row) + Sync,
    ) -> Result<Vec<State>, Error> {
        let Some(table) = self.table(table) else { return Ok(Vec::new()) };
        let (id, columns) = (table.column("id"), columns.map(|name| table.column(name)));
        let visit = |state: &mut State, row: &sqlite::Row| {
            visit(state, row.integer(id).unwrap_or(row.rowid()), &Row { row, columns: &columns });
        };
        self.database.scan(table, self.progress, |_| State::default(), visit)
    }

    pub(super) fn rows<const COUNT: usize, T: Send>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        read: impl Fn(&Row) -> Option<T> + Sync,
    ) -> Result<Flatten<IntoIter<Vec<T>>>, Error> {
        let chunks =
            self.fold(table, columns, |rows: &mut Vec<T>, _, row| rows.extend(read(row)))?;
        Ok(chunks.into_iter().flatten())
    }

    pub(super) fn by_id<const COUNT: usize, T: Send>(
        &self,
        table: &str,
        columns: [&str; COUNT],
        read: impl Fn(&Row) -> Option<T> + Sync,
    ) -> Result<ById<T>, Error> {
        let visit = |rows: &mut Vec<_>, id, row: &Row| rows.extend(read(row).map(|row| (id, row)));
        Ok(self.fold(table, columns, visit)?.into_iter().flatten().collect())
    }
}

pub(super) struct ById<T> {
    rows: Vec<(i64, T)>,
    index: IdIndex,
}

impl<T> ById<T> {
    #[inline]
    pub(super) fn get(&self, id: Option<i64>) -> Option<&T> {
        self.index.find(id?).row().map(|row| &self.rows[row].1)
    }

    pub(super) fn map<U>(self, mut change: impl FnMut(T) -> U) -> ById<U> {
        let rows = self.rows.into_iter().map(|(id, row)| (id, change(row)));
        ById { rows: rows.collect(), index: self.index }
    }
}

impl<T> FromIterator<(i64, T)> for ById<T> {
    fn from_iter<Rows: IntoIterator<Item = (i64, T)>>(rows: Rows) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self { index: IdIndex::new(rows.iter().map(|row| row.0)), rows }
    }
}
