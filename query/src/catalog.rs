//! What each name in a query stands for. Both engines read it.

mod dialect;
mod own_table;
mod stored_schema;
mod table;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rtl_analyze::Analysis;
use rtl_model::Source;
use rtl_store::StoredTable;

use self::stored_schema::StoredSchema;
pub(crate) use self::table::{BATCH_ROWS, Table};
use crate::Error;
use crate::statement::NewView;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// One of rtl's tables, which every trace has.
    Analysis,
    /// A table that the files hold.
    FileTable,
    /// A usual view of the files' dialect, as rtl defines it.
    DialectView,
    /// A view that only the files define.
    FileView,
    /// A view that a statement created.
    Session,
}

#[derive(Clone, Debug)]
pub struct TableInfo {
    pub name: String,
    pub origin: Origin,
    pub description: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ColumnInfo {
    pub name: String,
    /// `INTEGER`, `REAL`, `TEXT`, `BLOB` or `BOOLEAN`, where it is known.
    pub sql_type: Option<&'static str>,
    pub description: Option<&'static str>,
}

pub(crate) struct View {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// Empty where the query names them.
    pub(crate) columns: Vec<String>,
    pub(crate) query: String,
    description: Option<String>,
}

impl View {
    pub(crate) fn defined(sql: &str, new: NewView, origin: Origin) -> Self {
        let query = sql[new.query_start..].to_owned();
        Self { name: new.name, origin, columns: new.columns, query, description: None }
    }
}

#[derive(Clone)]
pub(crate) enum Relation {
    Table(Arc<Table>),
    View(Arc<View>),
}

impl Relation {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Table(table) => &table.name,
            Self::View(view) => &view.name,
        }
    }

    pub(crate) fn info(&self) -> TableInfo {
        let (origin, description) = match self {
            Self::Table(table) => (table.origin, table.description.map(str::to_owned)),
            Self::View(view) => (view.origin, view.description.clone()),
        };
        TableInfo { name: self.name().to_owned(), origin, description }
    }
}

pub(crate) struct Catalog {
    sources: Vec<Source>,
    tables: Vec<Arc<Table>>,
    stored: OnceLock<StoredSchema>,
    views: OnceLock<Vec<Arc<View>>>,
    session_views: Mutex<Vec<Arc<View>>>,
}

impl Catalog {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        let ours = rtl_analyze::tables().iter().map(|table| Table::of_analysis(&analysis, table));
        let own = own_table::unions(&analysis.trace().sources).into_iter().map(Table::of_files);
        Self::of(ours.chain(own), analysis.trace().sources.clone())
    }

    pub(crate) fn of_store(tables: Vec<StoredTable>) -> Self {
        Self::of(tables.into_iter().map(Table::of_store), Vec::new())
    }

    pub(crate) fn is_store(&self) -> bool {
        self.sources.is_empty()
    }

    fn of(tables: impl Iterator<Item = Table>, sources: Vec<Source>) -> Self {
        let (tables, session_views) = (tables.map(Arc::new).collect(), Mutex::default());
        Self { sources, tables, stored: OnceLock::new(), views: OnceLock::new(), session_views }
    }

    /// Names ignore case. Tables come first, so that no view in a file can stand in for one.
    pub(crate) fn find(&self, name: &str) -> Option<Relation> {
        let named = |other: &str| other.eq_ignore_ascii_case(name);
        if let Some(table) = self.tables.iter().find(|table| named(&table.name)) {
            return Some(Relation::Table(Arc::clone(table)));
        }
        if named("sqlite_master") || named("sqlite_schema") {
            return Some(Relation::Table(Arc::new(self.stored().to_table())));
        }
        self.relations().into_iter().find(|relation| named(relation.name()))
    }

    /// In order of precedence, without those that another hides.
    pub(crate) fn relations(&self) -> Vec<Relation> {
        let views = self.views.get_or_init(|| {
            let usual = dialect::views(&self.sources, &self.tables, self.stored());
            usual.into_iter().chain(self.stored().views()).map(Arc::new).collect()
        });
        let created = self.session_views.lock().clone();
        let views = created.into_iter().chain(views.iter().cloned()).map(Relation::View);
        let mut seen = HashSet::new();
        let all = self.tables.iter().cloned().map(Relation::Table).chain(views);
        all.filter(|relation| seen.insert(relation.name().to_ascii_lowercase())).collect()
    }

    /// The error for a table that `sql` names and [`Self::find`] does not know.
    pub(crate) fn unknown(&self, name: &str, sql: &str) -> Error {
        Error::unknown("table", name, sql, self.relations().iter().map(Relation::name))
    }

    /// Where SQLite can read the run's own tables in place: only if it is one file.
    pub(crate) fn sole_sqlite_uri(&self) -> Option<String> {
        let [source] = &self.sources[..] else { return None };
        source.own_tables.as_ref()?.sqlite_uri()
    }

    pub(crate) fn add_view(&self, view: View) {
        let mut views = self.session_views.lock();
        views.retain(|old| !old.name.eq_ignore_ascii_case(&view.name));
        views.push(Arc::new(view));
    }

    pub(crate) fn drop_view(&self, name: &str, if_exists: bool) -> Result<(), Error> {
        match self.find(name) {
            Some(Relation::View(view)) if view.origin == Origin::Session => {
                self.session_views.lock().retain(|other| !Arc::ptr_eq(other, &view));
                Ok(())
            }
            // Scripts drop a view in order to define it again, which needs no dropping here.
            None | Some(Relation::View(_)) if if_exists => Ok(()),
            None => Err(Error::new(format!("no such view: {name}"))),
            Some(_) => Err(Error::new(format!("{name} belongs to the trace, which is read-only"))),
        }
    }

    fn stored(&self) -> &StoredSchema {
        self.stored.get_or_init(|| StoredSchema::read(&self.sources))
    }
}
