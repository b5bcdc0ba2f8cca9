//! The database being written: its statements and its strings.

use foldhash::HashMap;
use rtl_rows::Inserter;
use rusqlite::{Connection, OptionalExtension, Result};

/// Labels may all differ, so only so much of their text is remembered. SQLite knows the rest.
const REMEMBERED_BYTES: usize = 8 << 20;
const BYTES_PER_ENTRY: usize = 64;

pub(crate) struct Store<'db> {
    pub(crate) database: &'db Connection,
    pub(crate) op: Inserter<'db>,
    pub(crate) call: Inserter<'db>,
    pub(crate) link: Inserter<'db>,
    pub(crate) marker_start: Inserter<'db>,
    pub(crate) marker_end: Inserter<'db>,
    pub(crate) last_op: i64,
    /// The largest id of a marker or call so far. The next spool's ids follow it.
    pub(crate) last_id: i64,
    string: Inserter<'db>,
    symbol: Inserter<'db>,
    last_string: i64,
    strings: HashMap<Box<str>, i64>,
    remembered: usize,
    /// Each one's name, and its string once a kernel has run with it.
    symbols: HashMap<Box<str>, (String, Option<i64>)>,
    kernel_name: &'db mut dyn FnMut(&str) -> String,
}

impl<'db> Store<'db> {
    pub(crate) fn new(
        database: &'db Connection,
        kernel_name: &'db mut dyn FnMut(&str) -> String,
    ) -> Result<Self> {
        let rows = |table| Inserter::of_table(database, table);
        Ok(Self {
            database,
            op: rows("rocpd_op")?,
            call: rows("rocpd_api")?,
            link: rows("rocpd_api_ops")?,
            marker_start: rows("marker_start")?,
            marker_end: rows("marker_end")?,
            string: rows("rocpd_string")?,
            symbol: rows("rtl_symbol")?,
            last_string: 0,
            symbols: HashMap::default(),
            last_op: 0,
            last_id: 0,
            strings: HashMap::default(),
            remembered: 0,
            kernel_name,
        })
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        let Self { op, call, link, marker_start, marker_end, string, symbol, .. } = self;
        [op, call, link, marker_start, marker_end, string, symbol]
            .into_iter()
            .try_for_each(Inserter::flush)
    }

    pub(crate) fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        // What has been forgotten has been flushed.
        let find = "SELECT id FROM rocpd_string WHERE string = ?";
        let found = self.database.prepare_cached(find)?.query_row([text], |row| row.get(0));
        let id = found.optional()?.unwrap_or(self.last_string + 1);
        if id > self.last_string {
            self.last_string = id;
            self.string.row(&[&id, &text])?;
        }
        if self.remembered > REMEMBERED_BYTES {
            self.string.flush()?;
            self.strings.clear();
            self.remembered = 0;
        }
        self.remembered += text.len() + BYTES_PER_ENTRY;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    fn of_symbol(&mut self, symbol: &str) -> &mut (String, Option<i64>) {
        self.symbols.entry(symbol.into()).or_insert_with(|| ((self.kernel_name)(symbol), None))
    }

    pub(crate) fn kernel_name(&mut self, symbol: &str) -> String {
        self.of_symbol(symbol).0.clone()
    }

    /// The string that names the kernel with this symbol.
    pub(crate) fn kernel_string(&mut self, symbol: &str) -> Result<i64> {
        if let Some(id) = self.of_symbol(symbol).1 {
            return Ok(id);
        }
        let name = self.kernel_name(symbol);
        let id = self.string(&name)?;
        self.symbol.row(&[&symbol, &id])?;
        self.of_symbol(symbol).1 = Some(id);
        Ok(id)
    }
}
