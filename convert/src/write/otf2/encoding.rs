//! OTF2's bytes: integers, records, and the chunks that hold them.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Little-endian data follows.
pub(super) const HEADER: [u8; 2] = [0x03, 0x42];
pub(super) const END_OF_FILE: [u8; 2] = [0x02, 0x01];
/// Of event files. Readers hold a chunk of every location in memory, so it is the least allowed.
pub(super) const EVENT_CHUNK_BYTES: usize = 256 << 10;
pub(super) const DEFINITION_CHUNK_BYTES: usize = 4 << 20;
const UNDEFINED: u8 = 0xff;
const TIMESTAMP: u8 = 0x05;

/// The fields of a record.
#[derive(Default)]
pub(super) struct Fields(pub(super) Vec<u8>);

impl Fields {
    pub(super) fn byte(&mut self, value: u8) -> &mut Self {
        self.0.push(value);
        self
    }

    /// A length, then that many bytes.
    #[inline]
    pub(super) fn number(&mut self, value: impl Into<u64>) -> &mut Self {
        let value = value.into();
        let length = 8 - value.leading_zeros() as usize / 8;
        self.0.push(length as u8);
        self.0.extend(&value.to_le_bytes()[..length]);
        self
    }

    pub(super) fn undefined(&mut self) -> &mut Self {
        self.byte(UNDEFINED)
    }

    pub(super) fn optional(&mut self, value: Option<u32>) -> &mut Self {
        match value {
            Some(value) => self.number(value),
            None => self.undefined(),
        }
    }

    /// A C string, which cannot hold a zero.
    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend(text.replace('\0', "\u{fffd}").as_bytes());
        self.byte(0)
    }

    /// A whole record: its tag, its length and `fields`.
    pub(super) fn record(&mut self, tag: u8, fields: &Self) -> &mut Self {
        self.byte(tag);
        match u8::try_from(fields.0.len()) {
            Ok(length) if length < 0xff => self.0.push(length),
            _ => self.byte(0xff).0.extend((fields.0.len() as u64).to_le_bytes()),
        }
        self.0.extend(&fields.0);
        self
    }
}

/// A file of chunks of one size, the last of which is not padded. No record crosses into the next.
pub(super) struct ChunkFile {
    file: File,
    size: usize,
    body: Vec<u8>,
    /// Events before this chunk, and up to its end.
    earlier_events: u64,
    events: u64,
    /// The last one written in this chunk.
    time: Option<u64>,
}

impl ChunkFile {
    const HEADER_BYTES: usize = HEADER.len() + 16;

    pub(super) fn create(path: &Path, size: usize) -> io::Result<Self> {
        let (body, earlier_events, events, time) = Default::default();
        Ok(Self { file: File::create(path)?, size, body, earlier_events, events, time })
    }

    pub(super) fn definition(&mut self, record: &Fields) -> io::Result<()> {
        self.make_room(record.0.len())?;
        self.body.extend(&record.0);
        Ok(())
    }

    /// `records` is one event, after its attributes if it has any. Times must not go back.
    #[inline]
    pub(super) fn event(&mut self, time: u64, records: &Fields) -> io::Result<()> {
        self.make_room(1 + size_of_val(&time) + records.0.len())?;
        if self.time.replace(time) != Some(time) {
            self.body.push(TIMESTAMP);
            self.body.extend(time.to_le_bytes());
        }
        self.body.extend(&records.0);
        self.events += 1;
        Ok(())
    }

    /// Returns the number of events.
    pub(super) fn finish(mut self) -> io::Result<u64> {
        self.body.extend(END_OF_FILE);
        self.write_chunk()?;
        Ok(self.events)
    }

    /// Room is always left for what ends the chunk or the file.
    #[inline]
    fn make_room(&mut self, bytes: usize) -> io::Result<()> {
        if Self::HEADER_BYTES + self.body.len() + bytes + END_OF_FILE.len() < self.size {
            return Ok(());
        }
        self.body.resize(self.size - Self::HEADER_BYTES, 0);
        self.write_chunk()
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let (first, last) = ((self.earlier_events + 1).to_le_bytes(), self.events.to_le_bytes());
        self.file.write_all(&[&HEADER[..], &first, &last].concat())?;
        self.file.write_all(&self.body)?;
        self.body.clear();
        (self.earlier_events, self.time) = (self.events, None);
        Ok(())
    }
}
