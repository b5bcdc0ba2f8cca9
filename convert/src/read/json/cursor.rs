//! Splits JSON that lies in memory into keys and unparsed values.

use super::{MAX_DEPTH, Value};

/// Why a cursor could not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::read) enum Stop {
    /// The text ended. There may be more of it to come.
    End,
    Syntax,
    TooDeep,
}

pub(in crate::read) type Scan<T> = Result<T, Stop>;

pub(in crate::read) struct Cursor<'json> {
    text: &'json [u8],
    at: usize,
    depth: u32,
}

/// Bytes that may be part of a number or of a word such as `true`.
static IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        byte += 1;
    }
    table
};

const ONES: u64 = u64::MAX / 255;

/// Sets the top bit of the first byte of `word` that equals `byte`, and of none before it.
#[inline(always)]
fn first_equal(word: u64, byte: u8) -> u64 {
    let difference = word ^ (ONES * u64::from(byte));
    difference.wrapping_sub(ONES) & !difference & (ONES << 7)
}

impl<'json> Cursor<'json> {
    pub(super) fn new(text: &'json [u8], depth: u32) -> Self {
        Self { text, at: 0, depth }
    }

    pub(super) fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn word_at(&self, at: usize) -> Option<u64> {
        self.text.get(at..)?.first_chunk().map(|bytes| u64::from_le_bytes(*bytes))
    }

    /// Moves to the next byte that is not white space.
    #[inline(always)]
    pub(in crate::read) fn peek(&mut self) -> Scan<u8> {
        loop {
            match *self.text.get(self.at).ok_or(Stop::End)? {
                byte if byte > b' ' => return Ok(byte),
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' => {
                    self.at += 1;
                    // Indentation is a third of some files.
                    while let Some(word) = self.word_at(self.at) {
                        let spaces = (word ^ (ONES * u64::from(b' '))).trailing_zeros() / 8;
                        self.at += spaces as usize;
                        if spaces < 8 {
                            break;
                        }
                    }
                }
                _ => return Err(Stop::Syntax),
            }
        }
    }

    /// Passes `byte` if it comes next.
    #[inline(always)]
    pub(in crate::read) fn take(&mut self, byte: u8) -> Scan<bool> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Scan<()> {
        if self.take(byte)? { Ok(()) } else { Err(Stop::Syntax) }
    }

    /// Passes the rest of a string, and its closing quote.
    #[inline(always)]
    fn finish_string(&mut self) -> Scan<()> {
        // Most strings end before a call of `memchr` would pay.
        for _ in 0..3 {
            let Some(word) = self.word_at(self.at) else { break };
            let found = first_equal(word, b'"') | first_equal(word, b'\\');
            if found != 0 {
                self.at += found.trailing_zeros() as usize / 8;
                if self.text[self.at] == b'\\' {
                    break;
                }
                self.at += 1;
                return Ok(());
            }
            self.at += 8;
        }
        self.finish_long_string()
    }

    fn finish_long_string(&mut self) -> Scan<()> {
        loop {
            let rest = self.text.get(self.at..).ok_or(Stop::End)?;
            let length = memchr::memchr2(b'"', b'\\', rest).ok_or(Stop::End)?;
            self.at += length + 1;
            if rest[length] == b'"' {
                return Ok(());
            }
            self.at += 1;
        }
    }

    /// A key, with its escapes as written, and the colon after it.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Scan<&'json [u8]> {
        self.expect(b'"')?;
        let start = self.at;
        self.finish_string()?;
        let key = &self.text[start..self.at - 1];
        self.expect(b':')?;
        Ok(key)
    }

    /// Passes the next value, of any type.
    #[inline(always)]
    pub(in crate::read) fn value(&mut self) -> Scan<Value<'json>> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => {
                self.at += 1;
                self.finish_string()?;
            }
            b'{' | b'[' => self.skip_container(first)?,
            _ => {
                let rest = &self.text[start..];
                match rest.iter().position(|&byte| !IN_WORD[usize::from(byte)]) {
                    None => return Err(Stop::End),
                    Some(0) => return Err(Stop::Syntax),
                    Some(length) => self.at += length,
                }
            }
        }
        Ok(Value::new(&self.text[start..self.at]))
    }

    fn skip_container(&mut self, opening: u8) -> Scan<()> {
        match opening {
            b'{' => self.object(|_, cursor| cursor.value().map(drop)).map(drop),
            _ => self.array(|cursor| cursor.value().map(drop)).map(drop),
        }
    }

    /// `member` must pass the value of each key. The result is the whole object.
    #[inline(always)]
    pub(in crate::read) fn object(
        &mut self,
        mut member: impl FnMut(&'json [u8], &mut Self) -> Scan<()>,
    ) -> Scan<Value<'json>> {
        self.container(
            *b"{}",
            #[inline(always)]
            |cursor| member(cursor.key()?, cursor),
        )
    }

    /// `element` must pass one value. The result is the whole array.
    #[inline(always)]
    pub(in crate::read) fn array(
        &mut self,
        element: impl FnMut(&mut Self) -> Scan<()>,
    ) -> Scan<Value<'json>> {
        self.container(*b"[]", element)
    }

    #[inline(always)]
    fn container(
        &mut self,
        [opening, closing]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Scan<()>,
    ) -> Scan<Value<'json>> {
        self.expect(opening)?;
        let start = self.at - 1;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Stop::TooDeep);
        }
        while !self.take(closing)? {
            item(self)?;
            if !self.take(b',')? {
                self.expect(closing)?;
                break;
            }
        }
        self.depth -= 1;
        Ok(Value::new(&self.text[start..self.at]))
    }
}
