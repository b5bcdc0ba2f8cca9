//! Itanium C++ symbols to text, as far as each can be read.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::{head, vetting};

/// Composable Kernel's symbols reach a few kilobytes, and their text some tens.
const LONGEST_SYMBOL: usize = 16 << 10;
const LONGEST_TEXT: usize = 128 << 10;
const RECURSION_LIMIT: u32 = 160;

/// A name that is not a C++ symbol stays as it is. `…` stands for what could not be read.
pub fn demangle(recorded: &str) -> String {
    let name = recorded.trim();
    let name = name.strip_suffix(" [clone .kd]").or(name.strip_suffix(".kd")).unwrap_or(name);
    if !name.starts_with("_Z") {
        return name.to_owned();
    }
    render(name).or_else(|| outline(name)).unwrap_or_else(|| name.to_owned())
}

/// Refuses to grow without end, as substitutions that refer to each other would have it.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_TEXT { Err(fmt::Error) } else { Ok(()) }
    }
}

fn render(symbol: &str) -> Option<String> {
    if symbol.len() > LONGEST_SYMBOL || !vetting::is_safe(symbol) {
        return None;
    }
    let limit = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let parsed = Symbol::new_with_options(symbol, &limit).ok()?;
    let mut text = Bounded(String::with_capacity(2 * symbol.len()));
    let options = DemangleOptions::new().recursion_limit(RECURSION_LIMIT);
    parsed.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// The qualified name and the first name among its template arguments, which is all that can be
/// trusted of a symbol that is cut short or that the demangler cannot read.
fn outline(symbol: &str) -> Option<String> {
    let mut rest = head(symbol, LONGEST_SYMBOL).strip_prefix("_Z")?;
    let path = qualified_name(&mut rest)?.join("::");
    let Some(mut rest) = rest.strip_prefix('I') else { return Some(path) };
    while rest.starts_with('L') {
        rest = rest.split_once('E').map_or("", |(_literal, after)| after);
    }
    Some(match qualified_name(&mut rest).and_then(|mut names| names.pop()) {
        Some(first) => format!("{path}<{first}, …>"),
        None => format!("{path}<…>"),
    })
}

fn qualified_name<'a>(rest: &mut &'a str) -> Option<Vec<&'a str>> {
    *rest = rest.trim_start_matches('Z');
    let is_nested = rest.starts_with('N');
    *rest = rest.trim_start_matches(['N', 'K']);
    if let Some((_earlier_scope, after)) = rest.strip_prefix('S').and_then(|r| r.split_once('_')) {
        *rest = after;
    }
    let names = std::iter::from_fn(|| identifier(rest));
    let names: Vec<_> = names.take(if is_nested { usize::MAX } else { 1 }).collect();
    (!names.is_empty()).then_some(names)
}

fn identifier<'a>(rest: &mut &'a str) -> Option<&'a str> {
    // `L` marks a static function.
    let text = rest.strip_prefix('L').unwrap_or(rest);
    let (length, text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let name;
    (name, *rest) = text.split_at_checked(length.parse().ok().filter(|&length| length > 0)?)?;
    Some(if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name })
}
