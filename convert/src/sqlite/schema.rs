//! The tables of a database. SQLite parses their definitions in memory, away from the file, so
//! that a cut file or a broken view does not stand in the way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, types};

use super::pages::Pages;
use super::{ALL_ROWS, Error, Row, Value, btree, engine, leaf};

/// No definition or default value is longer.
const MAX_DEFINITION_BYTES: i32 = 1 << 20;

pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) columns: Vec<Definition>,
    pub(super) root: u32,
    pub(super) has_rowid: bool,
    pub(super) needs_engine: bool,
}

pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) column: Column,
    /// Declared as a foreign key.
    pub(crate) is_reference: bool,
    default: types::Value,
}

/// Says where a [`Row`] keeps one column of its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(super) place: Storage,
    pub(super) affinity: Affinity,
}

/// A place among a row's fields. The two that are none lie beyond all, so one check finds either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Storage(pub(super) usize);

impl Storage {
    pub(super) const ROWID: Self = Self(usize::MAX - 1);
    const ABSENT: Self = Self(usize::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Affinity {
    Integer,
    Text,
    Blob,
    Real,
    Numeric,
}

impl Affinity {
    /// SQLite's rule, in its order.
    fn of(declared_type: &str) -> Self {
        let declared = declared_type.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        match () {
            () if has(&["INT"]) => Self::Integer,
            () if has(&["CHAR", "CLOB", "TEXT"]) => Self::Text,
            () if has(&["BLOB"]) || declared.is_empty() => Self::Blob,
            () if has(&["REAL", "FLOA", "DOUB"]) => Self::Real,
            () => Self::Numeric,
        }
    }
}

impl Column {
    /// Reads as NULL.
    const ABSENT: Self = Self { place: Storage::ABSENT, affinity: Affinity::Blob };
    pub(crate) const ROWID: Self = Self { place: Storage::ROWID, affinity: Affinity::Integer };

    pub(crate) fn exists(self) -> bool {
        self.place != Storage::ABSENT
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub(super) fn is_real(self) -> bool {
        self.affinity == Affinity::Real
    }
}

impl Definition {
    /// The value in rows that were written before the column was added.
    pub(super) fn default(&self) -> Value<'_> {
        engine::value((&self.default).into())
    }
}

impl Table {
    /// Ignores letter case. A column that the table lacks reads as NULL.
    pub(crate) fn column(&self, name: &str) -> Column {
        let found = self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name));
        found.map_or(Column::ABSENT, |definition| definition.column)
    }
}

/// A row of `sqlite_schema`.
struct Entry {
    name: String,
    root: u32,
    sql: String,
}

pub(super) fn read(pages: &Pages, uri: &str) -> Result<Vec<Table>, Error> {
    let parser = Parser::new()?;
    let sql = "CREATE TABLE listing(type TEXT, name TEXT, tbl_name TEXT, rootpage INT, sql TEXT)";
    let mut listing = parser.define(&Entry { name: "listing".into(), root: 1, sql: sql.into() })?;
    let columns = ["type", "name", "rootpage", "sql"].map(|name| listing.column(name));
    let visit = |entries: &mut Vec<Entry>, row: &Row| entries.extend(entry(row, columns));
    let mut entries = Vec::new();
    if pages.is_utf16() {
        listing.name = "sqlite_schema".into();
        engine::scan(uri, pages, &listing, &mut |row| visit(&mut entries, row))?;
    } else {
        let leaves = btree::walk(pages, listing.root, &ALL_ROWS)?.leaves;
        entries = leaf::scan(pages, &listing, &leaves, &mut Vec::new(), |_| Vec::new(), visit)?;
    }
    let table = |entry: &Entry| {
        let mut table = parser.define(entry).or_else(|_| describe_in_file(uri, entry))?;
        table.needs_engine |= pages.is_utf16();
        Ok(table)
    };
    entries.iter().map(table).collect()
}

fn entry(row: &Row, [kind, name, root, sql]: [Column; 4]) -> Option<Entry> {
    // Virtual tables have no pages.
    let root = row.integer(root)?.try_into().ok().filter(|&root| root > 0)?;
    let name = row.value(name).text()?.into_owned();
    let wanted = row.value(kind) == Value::Text(b"table") && !name.starts_with("sqlite_");
    wanted.then_some(Entry { name, root, sql: row.value(sql).text()?.into_owned() })
}

/// An empty database in which to try out definitions.
struct Parser {
    connection: Connection,
    may_select: Arc<AtomicBool>,
}

impl Parser {
    fn new() -> rusqlite::Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_DEFINITION_BYTES)?;
        let may_select = Arc::new(AtomicBool::new(false));
        let allowed = Arc::clone(&may_select);
        connection.authorizer(Some(move |context: AuthContext| match context.action {
            AuthAction::Select if !allowed.load(Relaxed) => Authorization::Deny,
            _ => Authorization::Allow,
        }))?;
        Ok(Self { connection, may_select })
    }

    fn define(&self, entry: &Entry) -> rusqlite::Result<Table> {
        if !entry.sql.get(..12).is_some_and(|start| start.eq_ignore_ascii_case("CREATE TABLE")) {
            return Err(rusqlite::Error::InvalidQuery);
        }
        let _undone_on_drop = self.connection.unchecked_transaction()?;
        // The statement comes from the file, and `CREATE TABLE ... AS SELECT` could run for ever.
        self.may_select.store(false, Relaxed);
        self.connection.execute(&entry.sql, [])?;
        self.may_select.store(true, Relaxed);
        describe(&self.connection, entry)
    }
}

/// For definitions that SQLite accepts only from a file, as one with a collation of its writer's.
fn describe_in_file(uri: &str, entry: &Entry) -> Result<Table, Error> {
    let table = engine::connect(uri).and_then(|connection| describe(&connection, entry));
    let invalid =
        |_| Error::Corrupt(format!("the definition of table {:?} is not valid", entry.name));
    Ok(Table { needs_engine: true, ..table.map_err(invalid)? })
}

fn describe(connection: &Connection, entry: &Entry) -> rusqlite::Result<Table> {
    // An INTEGER PRIMARY KEY is the rowid exactly when it needs no index.
    const COLUMNS: &str = "
        SELECT name, type, dflt_value, hidden > 0,
               pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'),
               name IN (SELECT \"from\" FROM pragma_foreign_key_list(?1))
        FROM pragma_table_xinfo(?1)";
    let has_rowid: bool =
        connection.query_row("SELECT NOT wr FROM pragma_table_list(?1)", [&entry.name], |row| {
            row.get(0)
        })?;
    let (mut columns, mut defaults, mut needs_engine) = (Vec::new(), Vec::new(), !has_rowid);
    let mut statement = connection.prepare_cached(COLUMNS)?;
    let mut rows = statement.query([&entry.name])?;
    while let Some(row) = rows.next()? {
        let affinity = Affinity::of(&row.get::<_, String>(1)?);
        needs_engine |= row.get::<_, bool>(3)?;
        defaults.push(row.get::<_, Option<String>>(2)?);
        let place = if row.get(4)? { Storage::ROWID } else { Storage(columns.len()) };
        columns.push(Definition {
            name: row.get(0)?,
            column: Column { place, affinity },
            is_reference: row.get(5)?,
            default: types::Value::Null,
        });
    }
    for (definition, default) in columns.iter_mut().zip(defaults) {
        let value = default.and_then(|sql| evaluate(connection, definition.column.affinity, &sql));
        definition.default = value.unwrap_or(types::Value::Null);
    }
    Ok(Table { name: entry.name.clone(), columns, root: entry.root, has_rowid, needs_engine })
}

/// What SQLite shows for a column with this default in a row that predates it. Where it refuses to
/// add such a column, no such row exists.
fn evaluate(connection: &Connection, affinity: Affinity, default: &str) -> Option<types::Value> {
    let one_row = "DROP TABLE IF EXISTS temp.older; CREATE TEMP TABLE older AS SELECT 1";
    connection.execute_batch(one_row).ok()?;
    let add = format!("ALTER TABLE temp.older ADD value {affinity:?} DEFAULT");
    let added = connection.execute(&format!("{add} {default}"), []);
    added.or_else(|_| connection.execute(&format!("{add} ({default})"), [])).ok()?;
    connection.query_row("SELECT value FROM temp.older", [], |row| row.get(0)).ok()
}
