//! The database being written: its statements and its strings.

use std::path::Path;

use foldhash::HashMap;
use rtl_model::Health;
use rtl_sql::Dialect;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Result, Statement, params};

/// Labels may all differ, so only so much of their text is remembered. SQLite knows the rest.
const REMEMBERED_BYTES: usize = 8 << 20;
const BYTES_PER_ENTRY: usize = 64;

pub(super) fn create(path: &Path) -> Result<Connection> {
    // Without `SQLITE_OPEN_URI`, under which some file names would mean something else.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags)?;
    database.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA temp.journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA foreign_keys = OFF; PRAGMA cache_size = -8192; BEGIN",
    )?;
    database.execute_batch(include_str!("schema.sql"))?;
    for view in rtl_sql::views(Dialect::Lite) {
        database.execute_batch(&format!("CREATE VIEW {} AS\n{}", view.name, view.sql))?;
    }
    Ok(database)
}

pub(super) fn finish(
    database: Connection,
    metadata: &[(&str, String)],
    health: &Health,
) -> Result<()> {
    for (tag, value) in metadata {
        database.execute("INSERT INTO rocpd_metadata VALUES (NULL, ?, ?)", (tag, value))?;
    }
    for found in health.findings() {
        let row =
            params![found.code, found.severity.as_str(), found.occurrences as i64, found.detail];
        database.execute("INSERT INTO rtl_health VALUES (?, ?, ?, ?)", row)?;
    }
    database.execute_batch("COMMIT")?;
    database.close().map_err(|(_, error)| error)
}

pub(super) struct Store<'db> {
    pub(super) database: &'db Connection,
    pub(super) kernel: Statement<'db>,
    pub(super) copy: Statement<'db>,
    pub(super) call: Statement<'db>,
    pub(super) link: Statement<'db>,
    pub(super) marker_start: Statement<'db>,
    pub(super) marker_end: Statement<'db>,
    /// The largest id of a marker or call so far. The next spool's ids follow it.
    pub(super) last_id: i64,
    strings: HashMap<Box<str>, i64>,
    remembered: usize,
    kernel_name: &'db mut dyn FnMut(&str) -> String,
}

impl<'db> Store<'db> {
    pub(super) fn new(
        database: &'db Connection,
        kernel_name: &'db mut dyn FnMut(&str) -> String,
    ) -> Result<Self> {
        let insert = |row| database.prepare(&format!("INSERT OR IGNORE INTO {row}"));
        Ok(Self {
            database,
            kernel: insert(
                "rocpd_op VALUES (NULL, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)",
            )?,
            copy: insert(
                "rocpd_op VALUES (NULL, ?1, NULL, 0, NULL, ?2, ?3, ?4, ?4, ?, ?, ?, NULL, ?, ?, ?)",
            )?,
            call: insert("rocpd_api VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?,
            link: insert("rocpd_api_ops VALUES (NULL, ?, ?)")?,
            marker_start: insert("marker_start VALUES (?, ?, ?, ?, ?, ?)")?,
            marker_end: insert("marker_end VALUES (?, ?)")?,
            last_id: 0,
            strings: HashMap::default(),
            remembered: 0,
            kernel_name,
        })
    }

    pub(super) fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = match self.find("SELECT id FROM rocpd_string WHERE string = ?", text)? {
            Some(id) => id,
            None => {
                let insert = "INSERT INTO rocpd_string VALUES (NULL, ?)";
                self.database.prepare_cached(insert)?.insert([text])?
            }
        };
        if self.remembered > REMEMBERED_BYTES {
            self.strings.clear();
            self.remembered = 0;
        }
        self.remembered += text.len() + BYTES_PER_ENTRY;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    /// The string that names the kernel with this symbol.
    pub(super) fn kernel_string(&mut self, symbol: &str) -> Result<i64> {
        if let Some(id) = self.find("SELECT name_id FROM rtl_symbol WHERE symbol = ?", symbol)? {
            return Ok(id);
        }
        let name = (self.kernel_name)(symbol);
        let id = self.string(&name)?;
        let insert = "INSERT INTO rtl_symbol VALUES (?, ?)";
        self.database.prepare_cached(insert)?.execute((symbol, id))?;
        Ok(id)
    }

    fn find(&self, query: &str, text: &str) -> Result<Option<i64>> {
        self.database.prepare_cached(query)?.query_row([text], |row| row.get(0)).optional()
    }
}
