//! Just enough of SQLite's lexical rules to find statements and names. It accepts any text.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, a name or a number.
    Word,
    QuotedName,
    Text,
    Symbol,
    /// A quotation or a comment that runs to the end.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'sql> {
    pub(crate) kind: Kind,
    pub(crate) text: &'sql str,
    pub(crate) start: usize,
}

impl Token<'_> {
    pub(crate) fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Whether it is this keyword or symbol.
    pub(crate) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(crate) fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// The name that it spells, without quotes.
    pub(crate) fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.text.to_owned()),
            Kind::QuotedName => {
                let (inner, quote) = self.text[1..].split_at(self.text.len() - 2);
                Some(inner.replace(&quote.repeat(2), quote))
            }
            _ => None,
        }
    }

    pub(crate) fn names(&self, name: &str) -> bool {
        self.name().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

/// The tokens of `sql`, without space and comments.
pub(crate) fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end;
            let (kind, length) = scan(&sql[start..])?;
            end += length;
            if let Some(kind) = kind {
                return Some(Token { kind, text: &sql[start..end], start });
            }
        }
    })
}

/// The kind (none for space and comments) and length of what `rest` starts with.
fn scan(rest: &str) -> Option<(Option<Kind>, usize)> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || !(c.is_ascii() || is_space(c));
    let closed = |kind, length: Option<usize>| match length {
        Some(length) => (kind, length),
        None => (Some(Kind::Unclosed), rest.len()),
    };
    Some(match rest.chars().next()? {
        '-' if rest.starts_with("--") => (None, rest.find('\n').unwrap_or(rest.len())),
        '/' if rest.starts_with("/*") => closed(None, rest[2..].find("*/").map(|at| at + 4)),
        '\'' => closed(Some(Kind::Text), quotation(rest, '\'')),
        quote @ ('"' | '`') => closed(Some(Kind::QuotedName), quotation(rest, quote)),
        '[' => closed(Some(Kind::QuotedName), rest.find(']').map(|at| at + 1)),
        c if is_space(c) => (None, c.len_utf8()),
        c if in_word(c) => (Some(Kind::Word), rest.find(|c| !in_word(c)).unwrap_or(rest.len())),
        _ => (Some(Kind::Symbol), 1),
    })
}

/// Spaces without width, which come along when text is copied, count too.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

fn quotation(rest: &str, quote: char) -> Option<usize> {
    let mut length = 0;
    while rest[length..].starts_with(quote) {
        length += rest[length + 1..].find(quote)? + 2;
    }
    Some(length)
}

/// `name` as an identifier, whatever it holds.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
