//! Walks the outer arrays and objects of a stream, with one record at a time in memory.

use std::io::{ErrorKind, Read};

use super::{Cursor, Error, MAX_DEPTH, MAX_RECORD_BYTES, Scan, Stop, Value};

/// Small enough to stay in the processor's cache.
const BUFFER_BYTES: usize = 256 << 10;

pub(in crate::read) struct Document<'stream> {
    stream: &'stream mut dyn Read,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been filled but not yet passed.
    start: usize,
    end: usize,
    /// Of the start of `buffer` in the stream.
    offset: u64,
    depth: u32,
}

impl<'stream> Document<'stream> {
    pub(in crate::read) fn new(stream: &'stream mut dyn Read) -> Self {
        Self::with_buffer(stream, BUFFER_BYTES)
    }

    pub(super) fn with_buffer(stream: &'stream mut dyn Read, bytes: usize) -> Self {
        Self { stream, buffer: vec![0; bytes], start: 0, end: 0, offset: 0, depth: 0 }
    }

    /// In the stream.
    pub(in crate::read) fn position(&self) -> u64 {
        self.offset + self.start as u64
    }

    /// Reads more, keeping what has not been passed.
    #[cold]
    fn refill(&mut self) -> Result<(), Error> {
        let blank =
            self.buffer[self.start..self.end].iter().take_while(|byte| byte.is_ascii_whitespace());
        self.start += blank.count();
        self.buffer.copy_within(self.start..self.end, 0);
        (self.offset, self.end, self.start) = (self.position(), self.end - self.start, 0);
        if self.end >= MAX_RECORD_BYTES {
            return Err(Error::TooLong(self.offset));
        }
        if self.end == self.buffer.len() {
            self.buffer.resize((4 * self.end).min(MAX_RECORD_BYTES), 0);
        }
        let before = self.end;
        while self.end < self.buffer.len() {
            match self.stream.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(length) => self.end += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::Io(error)),
            }
        }
        if self.end > before { Ok(()) } else { Err(Error::Cut) }
    }

    /// Runs `scan` on what comes next. If that is not yet all in memory, `scan` is run again, so it
    /// must change nothing until it has passed all that it wants. After a failure, nothing is passed.
    #[inline]
    pub(in crate::read) fn record<T>(
        &mut self,
        mut scan: impl FnMut(&mut Cursor) -> Scan<T>,
    ) -> Result<T, Error> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.start..self.end], self.depth);
            let scanned = scan(&mut cursor);
            let length = cursor.position();
            match scanned {
                Ok(found) => {
                    self.start += length;
                    return Ok(found);
                }
                Err(Stop::End) => self.refill()?,
                Err(Stop::Syntax) => return Err(Error::Syntax(self.position() + length as u64)),
                Err(Stop::TooDeep) => return Err(Error::TooDeep(self.position() + length as u64)),
            }
        }
    }

    /// Calls `read` once, with the whole of the next value.
    pub(in crate::read) fn value<T>(
        &mut self,
        mut read: impl FnMut(Value) -> T,
    ) -> Result<T, Error> {
        self.record(|cursor| cursor.value().map(&mut read))
    }

    /// Calls `read` with each element of an array. Any other value has none.
    pub(in crate::read) fn each_value(&mut self, mut read: impl FnMut(Value)) -> Result<(), Error> {
        match self.peek()? {
            b'[' => self.array(|document| document.value(&mut read)),
            _ => self.skip(),
        }
    }

    pub(in crate::read) fn peek(&mut self) -> Result<u8, Error> {
        self.record(|cursor| cursor.peek())
    }

    /// Passes `byte` if it comes next.
    #[inline]
    pub(in crate::read) fn take(&mut self, byte: u8) -> Result<bool, Error> {
        self.record(|cursor| cursor.take(byte))
    }

    /// Passes the next value, however large it is.
    pub(in crate::read) fn skip(&mut self) -> Result<(), Error> {
        match self.peek()? {
            b'{' => self.object(|_, document| document.skip()),
            b'[' => self.array(Self::skip),
            _ => self.value(|_| ()),
        }
    }

    /// `member` must pass the value of each key.
    pub(in crate::read) fn object(
        &mut self,
        mut member: impl FnMut(&[u8], &mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut key = Vec::new();
        self.container(*b"{}", |document| {
            document.record(|cursor| cursor.key().map(|found| found.clone_into(&mut key)))?;
            member(&key, document)
        })
    }

    /// `element` must pass one value.
    pub(in crate::read) fn array(
        &mut self,
        element: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.container(*b"[]", element)
    }

    fn container(
        &mut self,
        [opening, closing]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.record(|cursor| cursor.expect(opening))?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::TooDeep(self.position()));
        }
        while !self.take(closing)? {
            item(self)?;
            if !self.take(b',')? {
                self.record(|cursor| cursor.expect(closing))?;
                break;
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// After a fault in an array of objects, moves on to what looks like the start of the next one.
    pub(in crate::read) fn find_next_object(&mut self) -> Result<(), Error> {
        loop {
            let Some(place) = memchr::memchr(b'}', &self.buffer[self.start..self.end]) else {
                self.start = self.end;
                self.refill()?;
                continue;
            };
            self.start += place + 1;
            match self.record(|cursor| Ok(cursor.take(b',')? && cursor.peek()? == b'{')) {
                Ok(true) => return Ok(()),
                Ok(false) | Err(Error::Syntax(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
