//! Tells queries from the statements that the session handles itself, and refuses the rest.

use crate::Error;
use crate::lexer::{self, Kind, Token};

pub(crate) enum Action {
    Query,
    CreateView(NewView),
    DropView { name: String, if_exists: bool },
}

pub(crate) struct NewView {
    pub(crate) name: String,
    pub(crate) columns: Vec<String>,
    /// Where its query starts in the statement.
    pub(crate) query_start: usize,
    pub(crate) replace: bool,
    pub(crate) if_not_exists: bool,
}

/// Each engine has its own guard too. This list is for a clear message.
const WRITING: &[&str] = &[
    "alter",
    "analyze",
    "attach",
    "begin",
    "commit",
    "copy",
    "create",
    "delete",
    "detach",
    "drop",
    "insert",
    "merge",
    "reindex",
    "replace",
    "rollback",
    "savepoint",
    "set",
    "truncate",
    "update",
    "vacuum",
];

pub(crate) fn classify(sql: &str) -> Result<Action, Error> {
    let tokens: Vec<_> = lexer::tokens(sql).collect();
    let Some(first) = tokens.first() else { return Err(Error::new("the statement is empty")) };
    if let Some(open) = tokens.last().filter(|token| token.kind == Kind::Unclosed) {
        let what = if open.text.starts_with("/*") { "comment" } else { "quotation" };
        return Err(Error::new(format!("this {what} is never closed")).at(Some(open.span())));
    }
    if let Some(second) = tokens.iter().skip_while(|token| !token.is(";")).find(|t| !t.is(";")) {
        return Err(Error::new("give one statement at a time").at(Some(second.span())));
    }
    let mut cursor = Cursor { rest: &tokens, end: sql.len() };
    if cursor.take(&["drop", "view"]) {
        let if_exists = cursor.take(&["if", "exists"]);
        return Ok(Action::DropView { name: cursor.view_name()?, if_exists });
    }
    if cursor.take(&["create"]) {
        let replace = cursor.take(&["or", "replace"]);
        let _ = cursor.take(&["temp"]) || cursor.take(&["temporary"]);
        if cursor.take(&["view"]) {
            return cursor.new_view(replace).map(Action::CreateView);
        }
    }
    if first.is_any(WRITING) {
        return Err(Error::read_only().at(Some(first.span())));
    }
    Ok(Action::Query)
}

struct Cursor<'tokens> {
    rest: &'tokens [Token<'tokens>],
    end: usize,
}

impl Cursor<'_> {
    fn take(&mut self, words: &[&str]) -> bool {
        let Some((head, rest)) = self.rest.split_at_checked(words.len()) else { return false };
        let found = head.iter().zip(words).all(|(token, word)| token.is(word));
        if found {
            self.rest = rest;
        }
        found
    }

    fn expected(&self, what: &str) -> Error {
        let span = self.rest.first().map_or(self.end..self.end, Token::span);
        Error::new(format!("syntax error: expected {what}")).at(Some(span))
    }

    fn name(&mut self) -> Result<String, Error> {
        let name =
            self.rest.first().and_then(Token::name).ok_or_else(|| self.expected("a name"))?;
        self.rest = &self.rest[1..];
        Ok(name)
    }

    fn view_name(&mut self) -> Result<String, Error> {
        let _ = self.take(&["temp", "."]) || self.take(&["main", "."]);
        self.name()
    }

    fn new_view(&mut self, replace: bool) -> Result<NewView, Error> {
        let if_not_exists = self.take(&["if", "not", "exists"]);
        let name = self.view_name()?;
        let mut columns = Vec::new();
        if self.take(&["("]) {
            while !self.take(&[")"]) {
                columns.push(self.name()?);
                self.take(&[","]);
            }
        }
        if !self.take(&["as"]) {
            return Err(self.expected("AS"));
        }
        let query = self.rest.first().filter(|token| token.is_any(&["select", "with", "values"]));
        let query_start = query.ok_or_else(|| self.expected("a query"))?.start;
        Ok(NewView { name, columns, query_start, replace, if_not_exists })
    }
}
