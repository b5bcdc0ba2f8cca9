//! SQL copied from a web page or a chat has no-break spaces, which both engines take for letters.

use crate::{Error, lexer};

/// A statement with plain spaces between its tokens. Quoted text and names are as they were.
pub(crate) struct Respaced {
    pub(crate) text: String,
    /// Where in `text` each space was replaced, and how many bytes that saved.
    savings: Vec<(usize, usize)>,
}

impl Respaced {
    pub(crate) fn new(sql: &str) -> Self {
        let (mut text, mut savings) = (String::with_capacity(sql.len()), Vec::new());
        let mut done = 0;
        let tokens = lexer::tokens(sql).map(|token| token.span());
        for token in tokens.chain(std::iter::once(sql.len()..sql.len())) {
            for c in sql[done..token.start].chars() {
                if lexer::is_space(c) && !c.is_ascii_whitespace() {
                    savings.push((text.len(), c.len_utf8() - 1));
                    text.push(' ');
                } else {
                    text.push(c);
                }
            }
            done = token.end;
            text.push_str(&sql[token]);
        }
        Self { text, savings }
    }

    /// Makes the error point into the statement as it was written.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let written = |offset: usize| {
            let earlier = self.savings.iter().take_while(|(at, _)| *at < offset);
            offset + earlier.map(|(_, saved)| saved).sum::<usize>()
        };
        let span = error.span.clone().map(|span| written(span.start)..written(span.end));
        error.at(span)
    }
}
