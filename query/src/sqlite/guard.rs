//! Lets a user's statement read, and do nothing else.

use std::collections::HashSet;
use std::sync::mpsc::channel;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::Failure;
use crate::Error;

/// Tables and their columns, in lower case.
pub(super) type Reads = HashSet<(String, String)>;

/// These take the name of a table or an index, never a setting.
const DESCRIBING_PRAGMAS: &[&str] = &[
    "foreign_key_list",
    "function_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];
/// These only read, if they are given no value.
const READABLE_PRAGMAS: &[&str] = &[
    "application_id",
    "compile_options",
    "database_list",
    "encoding",
    "freelist_count",
    "journal_mode",
    "page_count",
    "page_size",
    "schema_version",
    "user_version",
];

/// Compiles `sql`, and says what it would read.
pub(super) fn inspect(connection: &mut Connection, sql: &str) -> Result<Reads, Failure> {
    guarded(connection, |connection| {
        let statement = connection.prepare(sql)?;
        if statement.parameter_count() > 0 {
            return Err(Error::new("the query has a parameter: write its value instead").into());
        }
        let is_pragma = crate::lexer::tokens(sql).next().is_some_and(|first| first.is("pragma"));
        if statement.readonly() || is_pragma { Ok(()) } else { Err(Error::read_only().into()) }
    })
}

pub(super) fn guarded(
    connection: &mut Connection,
    work: impl FnOnce(&Connection) -> Result<(), Failure>,
) -> Result<Reads, Failure> {
    let (sender, reads) = channel();
    connection.authorizer(Some(move |context: AuthContext<'_>| {
        if let AuthAction::Read { table_name, column_name } = context.action {
            let _ =
                sender.send((table_name.to_ascii_lowercase(), column_name.to_ascii_lowercase()));
        }
        if only_reads(&context.action) { Authorization::Allow } else { Authorization::Deny }
    }))?;
    let result = work(connection);
    connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    result.map(|()| reads.try_iter().collect())
}

fn only_reads(action: &AuthAction<'_>) -> bool {
    let among = |name: &str, names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    match *action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => {
            !among(function_name, &["load_extension", "fts3_tokenizer"])
        }
        AuthAction::Pragma { pragma_name, pragma_value } => {
            among(pragma_name, DESCRIBING_PRAGMAS)
                || pragma_value.is_none() && among(pragma_name, READABLE_PRAGMAS)
        }
        _ => false,
    }
}
