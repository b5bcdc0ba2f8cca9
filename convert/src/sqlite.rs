//! Reads SQLite tables fast, whatever their schema.
//!
//! Tables are scanned page by page, in parallel. SQLite itself parses the table definitions,
//! replays journals on a private copy, and reads what the scanner does not: UTF-16, `WITHOUT ROWID`
//! and generated columns. Either way the caller visits the same [`Row`].

mod batches;
mod btree;
mod engine;
mod layouts;
mod leaf;
mod limit;
mod pages;
mod record;
mod salvage;
mod schema;
mod snapshot;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::OnceLock;

use rayon::prelude::*;
use rtl_model::{Health, Progress, Severity};

pub(crate) use batches::FileTables;
use btree::Leaf;
pub(crate) use engine::{connect, value};
pub use limit::decode_pages;
use pages::Pages;
pub(crate) use record::{Row, Value};
pub(crate) use rtl_rows::quoted;
pub(crate) use schema::{Column, Definition, Table};
use snapshot::Snapshot;

pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";
const ALL_ROWS: RangeInclusive<i64> = i64::MIN..=i64::MAX;
/// One task scans this much of the file.
const SEGMENT_BYTES: usize = 2 << 20;
const MAX_SEGMENTS_IN_TURN: usize = 8;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the database is corrupt: {0}")]
    Corrupt(String),
    #[error("the file is cut short, and too little of it is left to read")]
    Cut,
    #[error("the database is locked by another process; try again when that has finished")]
    Locked,
    #[error("the file changed while it was being read; try again, or read a copy")]
    Changed,
    #[error("cannot make a private copy in the temporary folder (set TMPDIR to use another): {0}")]
    Copy(io::Error),
    #[error("SQLite cannot read it: {0}")]
    Engine(#[from] rusqlite::Error),
}

/// One consistent state of a database file, which is never written to.
pub(crate) struct Database {
    /// Where SQLite can open the file. Empty after [`Self::unlink_copy`], until SQLite needs it.
    snapshot: OnceLock<Snapshot>,
    pages: Pages,
    tables: Vec<Table>,
    /// For each table of a cut file, the leaves whose parents are lost.
    salvaged: OnceLock<Vec<Vec<Leaf>>>,
    filters: OnceLock<Vec<RowFilter>>,
}

/// Which rows of a table a scan visits.
pub(crate) struct RowFilter {
    table: String,
    keeps: Box<dyn Fn(&Row) -> bool + Send + Sync>,
}

impl RowFilter {
    pub(crate) fn new(table: &Table, keeps: impl Fn(&Row) -> bool + Send + Sync + 'static) -> Self {
        Self { table: table.name.clone(), keeps: Box::new(keeps) }
    }
}

/// A stretch of a table that can be read on its own.
enum Segment {
    Leaves(Vec<Leaf>),
    /// The whole table, through SQLite.
    Engine,
}

impl Database {
    /// Reads the file in place, unless a journal has to be replayed.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        match Self::of(Snapshot::take(path, false)?) {
            Err(Error::Changed) => Self::open_copy(path),
            opened => opened,
        }
    }

    /// Reads a private copy: for a file that gave [`Error::Changed`].
    pub(crate) fn open_copy(path: &Path) -> Result<Self, Error> {
        Self::of(Snapshot::take(path, true)?)
    }

    fn of(snapshot: Snapshot) -> Result<Self, Error> {
        let pages = Pages::open(snapshot.path())?;
        let tables = schema::read(&pages, &snapshot.uri());
        let tables = pages.unless_changed(tables)?;
        Ok(Self {
            snapshot: snapshot.into(),
            pages,
            tables,
            salvaged: OnceLock::new(),
            filters: OnceLock::new(),
        })
    }

    /// Lets a private copy live on as an open file only, so that nothing is left behind however the
    /// process ends. `is_copy` says that the caller opened one. Returns whether it may be deleted.
    fn unlink_copy(&mut self, is_copy: bool) -> bool {
        let is_copy = is_copy || self.snapshot.get().is_some_and(Snapshot::is_private);
        let unlink = is_copy && !self.tables.iter().any(|table| table.needs_engine);
        if unlink {
            self.snapshot.take();
        }
        unlink
    }

    fn uri(&self) -> Result<String, Error> {
        if let Some(snapshot) = self.snapshot.get() {
            return Ok(snapshot.uri());
        }
        let copy = Snapshot::of_pages(&self.pages)?;
        Ok(self.snapshot.get_or_init(|| copy).uri())
    }

    pub(crate) fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// Like SQL, ignores letter case.
    pub(crate) fn table(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.name.eq_ignore_ascii_case(name))
    }

    /// Whether the file is shorter than its header says. Scans then give the rows that are left,
    /// where in a whole file any damage is an error.
    pub(crate) fn is_cut(&self) -> bool {
        self.pages.is_cut()
    }

    pub(crate) fn record_cut(&self, name: &Path, health: &mut Health) {
        let detail = format!(
            "{} is cut short: {} of its {} bytes are there. The rows that are left were read, so \
             totals are too low and some names and links may be missing. Copy the file again if \
             you can.",
            name.display(),
            self.pages.bytes(),
            self.pages.declared_bytes(),
        );
        health.record("file_cut", Severity::Error, self.is_cut().into(), detail);
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.pages.bytes()
    }

    /// From a few pages, however large the table is. Zero if they do not tell.
    pub(crate) fn estimate_rows(&self, table: &Table) -> u64 {
        btree::estimate_rows(&self.pages, table.root).min(self.bytes())
    }

    /// For all later calls of [`Self::scan`]. Queries of the file's own tables still see every row.
    pub(crate) fn filter_rows(&self, filters: Vec<RowFilter>) {
        self.filters.get_or_init(|| filters);
    }

    pub(crate) fn is_filtered(&self) -> bool {
        self.filters.get().is_some()
    }

    /// Visits every row of `table`. Stretches of it are read side by side, each into a state that
    /// `start` makes from an estimate of its rows. The states are returned in the table's order.
    /// `progress` advances by bytes read.
    pub(crate) fn scan<State: Send>(
        &self,
        table: &Table,
        progress: &dyn Progress,
        start: impl Fn(usize) -> State + Sync,
        visit: impl Fn(&mut State, &Row) + Sync,
    ) -> Result<Vec<State>, Error> {
        self.scan_and_finish(table, progress, start, visit, |_| ())
    }

    /// Like [`Self::scan`], and calls `finish` on each state as soon as its stretch is read.
    pub(crate) fn scan_and_finish<State: Send>(
        &self,
        table: &Table,
        progress: &dyn Progress,
        start: impl Fn(usize) -> State + Sync,
        visit: impl Fn(&mut State, &Row) + Sync,
        finish: fn(&mut State),
    ) -> Result<Vec<State>, Error> {
        self.scan_segments(table, &self.segments(table, &ALL_ROWS)?, progress, start, visit, finish)
    }

    /// Like [`Self::scan`], but hands each state to `take`, in order, and so holds only a few.
    pub(crate) fn scan_in_turns<State: Default + Send>(
        &self,
        table: &Table,
        progress: &dyn Progress,
        visit: impl Fn(&mut State, &Row) + Sync,
        mut take: impl FnMut(State),
    ) -> Result<(), Error> {
        let at_once = rayon::current_num_threads().min(MAX_SEGMENTS_IN_TURN);
        for segments in self.segments(table, &ALL_ROWS)?.chunks(at_once) {
            let start = |_| State::default();
            let states = self.scan_segments(table, segments, progress, start, &visit, |_| ())?;
            states.into_iter().for_each(&mut take);
        }
        Ok(())
    }

    fn scan_segments<State: Send>(
        &self,
        table: &Table,
        segments: &[Segment],
        progress: &dyn Progress,
        start: impl Fn(usize) -> State + Sync,
        visit: impl Fn(&mut State, &Row) + Sync,
        finish: fn(&mut State),
    ) -> Result<Vec<State>, Error> {
        let filter = self.filters.get().into_iter().flatten().find(|it| it.table == table.name);
        let start = |rows| start(if filter.is_some() { 0 } else { rows });
        let read = |buffer: &mut Vec<u8>, segment: &Segment| {
            let mut state = self.read_segment(table, segment, buffer, filter, start, &visit)?;
            finish(&mut state);
            if let Segment::Leaves(leaves) = segment {
                progress.advance((leaves.len() * self.pages.size()) as u64);
            }
            Ok(state)
        };
        segments.par_iter().map_init(Vec::new, read).collect()
    }

    /// The greatest rowid of `table`, found without reading all of it.
    pub(crate) fn last_rowid(&self, table: &Table) -> Result<Option<i64>, Error> {
        let visit = |last: &mut Option<i64>, row: &Row| *last = (*last).max(Some(row.rowid()));
        let last_of =
            |segment| self.read_segment(table, &segment, &mut Vec::new(), None, |_| None, &visit);
        if table.needs_engine {
            return last_of(Segment::Engine);
        }
        let rows = if self.is_cut() { ALL_ROWS } else { i64::MAX..=i64::MAX };
        let leaves = self.pages.unless_changed(self.leaves(table, &rows))?;
        let mut found = leaves.into_iter().rev().map(|leaf| last_of(Segment::Leaves(vec![leaf])));
        found.find_map(Result::transpose).transpose()
    }

    /// The stretches that hold all of `rowids`, and perhaps other rows.
    fn segments(&self, table: &Table, rowids: &RangeInclusive<i64>) -> Result<Vec<Segment>, Error> {
        if table.needs_engine {
            return Ok(vec![Segment::Engine]);
        }
        let leaves = self.pages.unless_changed(self.leaves(table, rowids))?;
        let stretches = leaves.chunks(SEGMENT_BYTES / self.pages.size());
        Ok(stretches.map(|leaves| Segment::Leaves(leaves.to_vec())).collect())
    }

    fn leaves(&self, table: &Table, rowids: &RangeInclusive<i64>) -> Result<Vec<Leaf>, Error> {
        let mut leaves = btree::walk(&self.pages, table.root, rowids)?.leaves;
        if self.is_cut() {
            let salvaged = self.salvaged.get_or_init(|| salvage::find(&self.pages, &self.tables));
            let place = self.tables.iter().position(|other| other.name == table.name);
            leaves.extend(place.and_then(|place| salvaged.get(place)).into_iter().flatten());
            leaves.sort_by_key(|leaf| leaf.first);
        }
        Ok(leaves)
    }

    fn read_segment<State>(
        &self,
        table: &Table,
        segment: &Segment,
        buffer: &mut Vec<u8>,
        filter: Option<&RowFilter>,
        start: impl Fn(usize) -> State,
        visit: &impl Fn(&mut State, &Row),
    ) -> Result<State, Error> {
        let keeps = |row: &Row| filter.is_none_or(|filter| (filter.keeps)(row));
        self.pages.unless_changed(match segment {
            Segment::Leaves(leaves) => leaf::scan(
                &self.pages,
                table,
                leaves,
                buffer,
                start,
                #[inline(always)]
                |state, row| {
                    if keeps(row) {
                        (*visit)(state, row);
                    }
                },
            ),
            Segment::Engine => {
                let mut state = start(0);
                let scanned = engine::scan(&self.uri()?, &self.pages, table, &mut |row| {
                    if keeps(row) {
                        visit(&mut state, row);
                    }
                });
                match scanned {
                    Err(error) if !self.is_cut() => Err(error.into()),
                    _ => Ok(state),
                }
            }
        })
    }
}
