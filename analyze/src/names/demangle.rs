//! Itanium C++ symbols to text, as far as each can be read.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::signature::closing;

/// Composable Kernel's symbols reach a few kilobytes, and their text some tens.
const LONGEST_SYMBOL: usize = 16 << 10;
const LONGEST_TEXT: usize = 128 << 10;
const RECURSION_LIMIT: u32 = 160;

/// Stands in for `Tn`. A literal takes no place in the table of substitutions.
const DECLARATION_MARK: &str = "2147480013";

pub(super) fn demangle(recorded: &str) -> String {
    let name = recorded.trim();
    let name = name.strip_suffix(" [clone .kd]").or(name.strip_suffix(".kd")).unwrap_or(name);
    if !name.starts_with("_Z") {
        return name.to_owned();
    }
    render(name, &DemangleOptions::new())
        .or_else(|| render_without_declarations(name))
        .or_else(|| outline(name))
        .unwrap_or_else(|| name.to_owned())
}

/// Refuses to grow without end, as substitutions that refer to each other would have it.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_TEXT { Err(fmt::Error) } else { Ok(()) }
    }
}

fn render(symbol: &str, options: &DemangleOptions) -> Option<String> {
    if symbol.len() > LONGEST_SYMBOL {
        return None;
    }
    let limit = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let parsed = Symbol::new_with_options(symbol, &limit).ok()?;
    let mut text = Bounded(String::with_capacity(2 * symbol.len()));
    parsed.structured_demangle(&mut text, &options.recursion_limit(2 * RECURSION_LIMIT)).ok()?;
    Some(text.0)
}

/// Clang puts `Tn <type>` before a template argument whose type depends on another, and
/// cpp_demangle cannot read it. Later substitutions count on that type, so it is parsed as one
/// more argument and cut from the text. That renumbers the arguments, so the function's
/// parameters, which refer to them by number, are left out.
fn render_without_declarations(symbol: &str) -> Option<String> {
    if symbol.len() > LONGEST_SYMBOL || !symbol.contains("Tn") {
        return None;
    }
    let mark = format!("Li{DECLARATION_MARK}E");
    let marked: String = Pieces(symbol)
        .map(|piece| match piece {
            Piece::Code(code) => code.replace("Tn", &mark),
            Piece::Identifier(name) => format!("{}{name}", name.len()),
        })
        .collect();
    let text = render(&marked, &DemangleOptions::new().no_params().no_return_type())?;
    let (mut kept, mut rest) = (String::new(), text.as_str());
    while let Some((before, after)) = rest.split_once(&format!("{DECLARATION_MARK}, ")) {
        kept.push_str(before);
        rest = after[closing(after, b',')?..].strip_prefix(", ")?;
    }
    Some(kept + rest)
}

/// The qualified name and the first name among its template arguments, which is all that can be
/// trusted of a symbol that is cut short or uses a grammar newer than the demangler's.
fn outline(symbol: &str) -> Option<String> {
    let mut pieces = Pieces(super::head(symbol, LONGEST_SYMBOL)).peekable();
    let nested = matches!(pieces.next()?, Piece::Code(code) if code.contains('N'));
    let mut path = Vec::new();
    while let Some(Piece::Identifier(name)) =
        pieces.next_if(|piece| matches!(piece, Piece::Identifier(_)) && (nested || path.is_empty()))
    {
        path.push(if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name });
    }
    if path.is_empty() {
        return None;
    }
    let path = path.join("::");
    if !matches!(pieces.next(), Some(Piece::Code(code)) if code.starts_with('I')) {
        return Some(path);
    }
    let first = pieces.map_while(Piece::identifier).last();
    Some(first.map_or_else(|| format!("{path}<…>"), |first| format!("{path}<{first}, …>")))
}

enum Piece<'a> {
    Identifier(&'a str),
    Code(&'a str),
}

impl<'a> Piece<'a> {
    fn identifier(self) -> Option<&'a str> {
        match self {
            Self::Identifier(name) => Some(name),
            Self::Code(_) => None,
        }
    }
}

/// Splits a symbol into its length-prefixed identifiers and the codes between them.
struct Pieces<'a>(&'a str);

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let text = self.0;
        let mut at = 0;
        while at < text.len() {
            let digits = text.as_bytes()[at..].iter().take_while(|b| b.is_ascii_digit()).count();
            match identifier_at(text, at, digits) {
                Some(name) if at == 0 => {
                    self.0 = &text[digits + name.len()..];
                    return Some(Piece::Identifier(name));
                }
                Some(_) => break,
                None => at += digits.max(1),
            }
        }
        self.0 = &text[at..];
        (at > 0).then(|| Piece::Code(&text[..at]))
    }
}

/// The identifier whose length is the `digits` at `at`, unless they are a value or an index.
fn identifier_at(text: &str, at: usize, digits: usize) -> Option<&str> {
    if digits == 0 {
        return None;
    }
    let (before, after) = (&text.as_bytes()[..at], &text[at + digits..]);
    let is_number = match (before, after.as_bytes()) {
        ([.., b'D', b'F' | b'B' | b'U' | b'v'], _) => true,
        ([.., b'L', b'a'..=b'z'] | [.., b'L', b'a'..=b'z', b'n'], _) => true,
        ([.., b'S' | b'T' | b'A'], [b'_', ..] | [b'A'..=b'Z', b'_', ..]) => true,
        ([.., b'S' | b'T', b'A'..=b'Z'] | [.., b'E'], [b'_', ..]) => true,
        ([.., b'E' | b'_'], [b'E', next, ..]) => !next.is_ascii_lowercase(),
        _ => text.as_bytes()[at] == b'0',
    };
    let name = after.get(..text[at..at + digits].parse().ok()?)?;
    (!is_number).then_some(name)
}
