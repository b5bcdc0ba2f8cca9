//! Keeps text from a trace as text.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// The longest name, in characters, that is shown in a sentence, a label or a cell.
pub(crate) const LABEL_CHARS: usize = 160;

/// What every `{{ value }}` of a template goes through, unless it is marked `|safe`. Characters that
/// would hide or reorder their neighbours are spelled out.
#[derive(Clone, Copy)]
pub(crate) struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: Write>(&self, mut page: W, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| match character {
            '<' => page.write_str("&lt;"),
            '>' => page.write_str("&gt;"),
            '&' => page.write_str("&amp;"),
            '"' => page.write_str("&#34;"),
            '\'' => page.write_str("&#39;"),
            _ if is_invisible(character) => write!(page, "‹U+{:04X}›", u32::from(character)),
            _ => page.write_char(character),
        })
    }
}

fn is_invisible(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(
            character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
        )
}

/// At most `chars` characters of `text`, and an ellipsis if there were more.
pub(crate) fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

pub(crate) fn label(text: &str) -> String {
    clip(text, LABEL_CHARS).into_owned()
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// A category as it is written in a sentence.
pub(crate) fn category_name(category: &str) -> String {
    match category {
        "gemm" | "fft" => category.to_uppercase(),
        "moe" => "MoE".to_owned(),
        "rope" => "RoPE".to_owned(),
        "kv_cache" => "KV cache".to_owned(),
        "state_space" => "state space".to_owned(),
        "other" => "uncategorised".to_owned(),
        _ => label(category),
    }
}

pub(crate) fn phase_name(phase: Option<&str>) -> String {
    label(phase.unwrap_or("no phase"))
}
