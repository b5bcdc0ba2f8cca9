//! The parts of a demangled name.

use super::head;

/// Bounds the work that is done on a name of any length.
const MOST_BYTES: usize = 128 << 10;
const ANONYMOUS: &str = "(anonymous namespace)";

/// `void scope::name<arguments>(parameters)`. Text that is not C++ is all `name`.
#[derive(Default)]
pub(super) struct Signature<'a> {
    pub(super) scope: &'a str,
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
    pub(super) parameters: &'a str,
}

impl<'a> Signature<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let text = head(text, MOST_BYTES);
        let is_cpp = text.contains(['<', '(', ':']);
        is_cpp
            .then(|| Self::parse_cpp(text))
            .flatten()
            .unwrap_or(Self { name: text, ..Self::default() })
    }

    fn parse_cpp(text: &'a str) -> Option<Self> {
        let bytes = text.as_bytes();
        let mut found = Self::default();
        let (mut scope_start, mut name_start, mut name_end) = (0, 0, None);
        let mut at = 0;
        while at < bytes.len() {
            match bytes[at] {
                b'(' if text[at..].starts_with(ANONYMOUS) => at += ANONYMOUS.len() - 1,
                open @ (b'<' | b'(') => {
                    let inner = &text[at + 1..];
                    let length = closing(inner).unwrap_or(inner.len());
                    name_end.get_or_insert(at);
                    at += length + 1;
                    if open == b'<' {
                        found.arguments = &inner[..length];
                    } else {
                        found.parameters = &inner[..length];
                        break;
                    }
                }
                b':' if bytes.get(at + 1) == Some(&b':') => {
                    found.scope = &text[scope_start..at];
                    at += 1;
                    (name_start, name_end, found.arguments) = (at + 1, None, "");
                }
                // What came before was the return type.
                b' ' => {
                    (scope_start, name_start, name_end) = (at + 1, at + 1, None);
                    found = Self::default();
                }
                byte if is_identifier(byte) || matches!(byte, b'*' | b'&' | b'.') => {}
                _ => return None,
            }
            at += 1;
        }
        found.name = &text[name_start..name_end.unwrap_or(text.len())];
        (!found.name.is_empty()).then_some(found)
    }
}

fn is_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// The place of the first closing bracket that was not opened in `text`.
fn closing(text: &str) -> Option<usize> {
    let (mut angles, mut rounds) = (0_usize, 0_usize);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => rounds += 1,
            b')' if rounds == 0 => return Some(at),
            b')' => rounds -= 1,
            // Between round brackets, `<` and `>` may be comparisons.
            _ if rounds > 0 => {}
            b'<' => angles += 1,
            b'>' if angles > 0 => angles -= 1,
            b'>' => return Some(at),
            _ => {}
        }
    }
    None
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    /// A name without its namespaces, or a number without its cast and suffix.
    Word(&'a str),
    Open(u8),
    Comma,
    Close(u8),
}

/// The tokens of a list of template arguments or parameters.
pub(super) struct Tokens<'a>(pub(super) &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let text = self.0;
            let first = *text.as_bytes().first()?;
            let length = 1 + if is_identifier(first) || first == b'-' {
                text.bytes().skip(1).take_while(|&byte| is_identifier(byte)).count()
            } else {
                0
            };
            self.0 = &text[length..];
            match first {
                b'(' if self.skip_aside() => {}
                b'<' | b'(' => return Some(Token::Open(first)),
                b'>' | b')' => return Some(Token::Close(first)),
                b',' => return Some(Token::Comma),
                b'0'..=b'9' | b'-' => {
                    return Some(Token::Word(text[..length].trim_end_matches(['u', 'l'])));
                }
                _ if is_identifier(first) && !self.0.starts_with("::") => {
                    return Some(Token::Word(&text[..length]));
                }
                _ => {}
            }
        }
    }
}

impl Tokens<'_> {
    /// After `(`, skips the rest of `(anonymous namespace)` or of the cast in `(Layout)2`.
    fn skip_aside(&mut self) -> bool {
        if let Some(rest) = self.0.strip_prefix(&ANONYMOUS[1..]) {
            self.0 = rest;
            return true;
        }
        let in_type = |&byte: &u8| is_identifier(byte) || byte == b':' || byte == b' ';
        let length = self.0.bytes().take_while(in_type).count();
        let is_cast = matches!(self.0.as_bytes()[length..], [b')', b'0'..=b'9' | b'-', ..]);
        if is_cast {
            self.0 = &self.0[length + 1..];
        }
        is_cast
    }
}
