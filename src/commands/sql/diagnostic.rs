//! Shows a query's error with the place that it is about.

use std::ops::Range;

use rtl_query::{Error, Statement};
use unicode_width::UnicodeWidthStr;

use super::runner::Script;
use crate::render::printable;

/// How much of a long line is shown on each side of the place, in characters.
const CONTEXT: usize = 48;

pub(super) fn explain(
    error: &Error,
    statement: Statement<'_>,
    script: &Script,
    interactive: bool,
) -> String {
    let mut lines = vec![error.message.clone()];
    let start = statement.offset;
    match &error.span {
        Some(span) => lines.extend(excerpt(script, start + span.start..start + span.end)),
        // In a file, at least say which statement it was.
        None if script.origin.is_some() && !error.cancelled => {
            lines.extend(excerpt(script, start..start));
        }
        None => {}
    }
    lines.extend(error.help.iter().map(|help| format!("help: {help}")));
    if error.sqlite_accepts {
        let switch = if interactive { ".engine sqlite" } else { "--engine sqlite" };
        lines.push(format!("help: SQLite accepts this query: try `{switch}`"));
    }
    lines.join("\n")
}

fn excerpt(script: &Script, span: Range<usize>) -> Vec<String> {
    let text = &script.text;
    let number = text[..span.start].matches('\n').count() + 1;
    let before = text[..span.start].rsplit('\n').next().unwrap_or_default();
    let rest = text[span.start..].split('\n').next().unwrap_or_default();
    let (marked, after) = rest.split_at(span.len().min(rest.len()));
    let column = before.chars().count() + 1;

    let shown = |part: &str| printable(&part.replace('\t', "    ")).into_owned();
    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((cut, _)) if cut > 0 => format!("…{}", shown(&before[cut..])),
        _ => shown(before),
    };
    let after = match after.char_indices().nth(CONTEXT) {
        Some((cut, _)) => format!("{}…", shown(&after[..cut])),
        None => shown(after),
    };
    let marked = shown(marked);
    let margin = " ".repeat(number.to_string().len());
    let carets = " ".repeat(before.width()) + &"^".repeat(marked.width().max(1));
    let origin =
        script.origin.iter().map(|origin| format!(" {margin}--> {origin}:{number}:{column}"));
    origin
        .chain([format!(" {number} | {before}{marked}{after}"), format!(" {margin} | {carets}")])
        .collect()
}
