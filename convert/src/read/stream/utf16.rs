//! UTF-16, as PowerShell and spreadsheets save text, read as UTF-8.

use std::io::{self, Cursor, Read};

use super::BUFFER_BYTES;

#[derive(Clone, Copy)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// By the byte-order mark, or else by a start that is all ASCII.
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        let pairs = start.as_chunks().0;
        let is_text = |unit| matches!(unit, 0x09 | 0x0a | 0x0d | 0x20..0x7f);
        [Self::Little, Self::Big].into_iter().find(|order| {
            pairs.first().is_some_and(|&pair| order.unit(pair) == 0xfeff)
                || pairs.len() >= 8 && pairs.iter().all(|&pair| is_text(order.unit(pair)))
        })
    }

    fn unit(self, pair: [u8; 2]) -> u16 {
        match self {
            Self::Little => u16::from_le_bytes(pair),
            Self::Big => u16::from_be_bytes(pair),
        }
    }
}

pub(super) struct Utf16<R> {
    source: R,
    order: ByteOrder,
    /// The start of a character whose end has not been read.
    undecoded: Vec<u8>,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16<R> {
    pub(super) fn new(source: R, order: ByteOrder) -> Self {
        Self { source, order, undecoded: Vec::new(), decoded: Cursor::default() }
    }

    /// Returns whether the source had more.
    fn refill(&mut self) -> io::Result<bool> {
        let read = (&mut self.source).take(BUFFER_BYTES as u64).read_to_end(&mut self.undecoded)?;
        let pairs = self.undecoded.as_chunks().0;
        let mut units: Vec<_> = pairs.iter().map(|&pair| self.order.unit(pair)).collect();
        units.pop_if(|last| (0xd800..0xdc00).contains(last));
        self.undecoded.drain(..2 * units.len());
        self.decoded = Cursor::new(String::from_utf16_lossy(&units));
        Ok(read > 0)
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.decoded.read(buffer)?;
            if length > 0 || buffer.is_empty() || !self.refill()? {
                return Ok(length);
            }
        }
    }
}
