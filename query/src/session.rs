use std::sync::Arc;

use rtl_analyze::Analysis;

use crate::catalog::{Catalog, Relation, View};
use crate::fusion::Fusion;
use crate::rows::Sink;
use crate::sqlite::Sqlite;
use crate::statement::{Action, NewView, classify};
use crate::{Cancel, ColumnInfo, Error, Origin, Rows, TableInfo};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Columnar and parallel.
    #[default]
    DataFusion,
    /// Slower, but it takes all of SQLite's dialect.
    Sqlite,
}

/// Answers SQL about one trace. Clones share the views that statements create.
///
/// Nothing is read or computed before a query needs it.
#[derive(Clone)]
pub struct Session {
    catalog: Arc<Catalog>,
    fusion: Arc<Fusion>,
    sqlite: Arc<Sqlite>,
}

impl Session {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        let catalog = Arc::new(Catalog::new(analysis));
        Self {
            fusion: Arc::new(Fusion::new(Arc::clone(&catalog))),
            sqlite: Arc::new(Sqlite::new(Arc::clone(&catalog))),
            catalog,
        }
    }

    /// Starts one statement, and blocks until it has been planned.
    pub fn run(&self, sql: &str, engine: Engine, cancel: &Cancel) -> Result<Rows, Error> {
        let (session, sql) = (self.clone(), sql.to_owned());
        Rows::spawn(cancel, move |sink| match classify(&sql)? {
            Action::Query => session.query(&sql, engine, sink),
            Action::CreateView(view) => session.create_view(&sql, view, engine),
            Action::DropView { name, if_exists } => session.catalog.drop_view(&name, if_exists),
        })
    }

    /// Every table and view that a query can name.
    pub fn tables(&self) -> Vec<TableInfo> {
        self.catalog.relations().iter().map(Relation::info).collect()
    }

    pub fn columns(&self, table: &str) -> Result<Vec<ColumnInfo>, Error> {
        match self.catalog.find(table).ok_or_else(|| self.catalog.unknown(table, table))? {
            Relation::Table(table) => Ok(table.columns.clone()),
            Relation::View(view) => {
                self.fusion.columns(&view).or_else(|_| self.sqlite.columns(&view.name))
            }
        }
    }

    /// The functions that the default engine knows, in alphabetical order.
    pub fn functions(&self) -> Vec<String> {
        self.fusion.function_names()
    }

    fn query(&self, sql: &str, engine: Engine, sink: &Sink) -> Result<(), Error> {
        match engine {
            Engine::Sqlite => self.sqlite.run(sql, sink),
            Engine::DataFusion => self.fusion.run(sql, sink).map_err(|error| Error {
                sqlite_accepts: !error.cancelled && self.sqlite.check(sql).is_ok(),
                ..error
            }),
        }
    }

    fn create_view(&self, sql: &str, new: NewView, engine: Engine) -> Result<(), Error> {
        match self.catalog.find(&new.name) {
            Some(_) if new.if_not_exists => return Ok(()),
            Some(Relation::Table(table)) => {
                return Err(Error::new(format!("{} is already a table", table.name)));
            }
            // A view of the file's or of ours gives way: saved scripts often define them again.
            Some(Relation::View(view)) if view.origin == Origin::Session && !new.replace => {
                let help = Some("use CREATE OR REPLACE VIEW, or DROP VIEW first".into());
                return Err(Error { help, ..Error::new(format!("view {} exists", view.name)) });
            }
            _ => {}
        }
        let start = new.query_start;
        let view = View::defined(sql, new, Origin::Session);
        // Either engine may be the one that reads it.
        let failure = match (self.fusion.columns(&view), self.sqlite.check(&view.query), engine) {
            (Err(error), Err(_), Engine::DataFusion) | (Err(_), Err(error), _) => error,
            _ => {
                self.catalog.add_view(view);
                return Ok(());
            }
        };
        let span = failure.span.clone().map(|span| span.start + start..span.end + start);
        Err(failure.at(span))
    }
}
