//! Names as sequences of words, so that `rope` finds `fusedRope` and `qk_rope` but not `property`.

use super::head;

/// No real name needs more to say what it is.
const MOST_BYTES: usize = 1024;

/// The words of `parts` in lower case, with `_` before and after each.
pub(super) fn of(parts: &[&str]) -> String {
    let mut words = String::with_capacity(96);
    words.push('_');
    for part in parts {
        push(&mut words, head(part, MOST_BYTES));
    }
    words
}

/// What to look for in the result of [`of`]. A `*` at either end lets the word go on.
pub(super) fn pattern(text: &str) -> Option<String> {
    let words = of(&[text]);
    let start = usize::from(text.starts_with('*'));
    let end = words.len() - usize::from(text.ends_with('*'));
    (words.len() > 1).then(|| words[start..end].to_owned())
}

fn push(words: &mut String, text: &str) {
    let mut previous = '_';
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if !c.is_alphanumeric() || starts_word(previous, c, chars.peek()) {
            end_word(words);
        }
        if c.is_alphanumeric() {
            words.push(c.to_ascii_lowercase());
        }
        previous = c;
    }
    end_word(words);
}

fn starts_word(previous: char, c: char, next: Option<&char>) -> bool {
    let after_acronym =
        || previous.is_ascii_uppercase() && next.is_some_and(char::is_ascii_lowercase);
    previous.is_ascii_digit() != c.is_ascii_digit()
        || c.is_ascii_uppercase() && (previous.is_ascii_lowercase() || after_acronym())
}

fn end_word(words: &mut String) {
    if !words.ends_with('_') {
        words.push('_');
    }
}
