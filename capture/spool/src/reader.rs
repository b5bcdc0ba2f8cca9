//! Reads a spool, whether its process is running, has exited or was killed.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{fmt, io};

use crate::bytes::{read_at, u16_at, u32_at, u64_at, word_at};
use crate::encoding::{SLOTS_AT, is_definition};
use crate::layout::{self, HEADER_BYTES, SLOT_BYTES, chunk, chunk_offset, header};
use crate::{Header, Record};

const CHUNK_SIZES: std::ops::RangeInclusive<usize> = 256..=64 << 20;

#[derive(Debug)]
pub enum Error {
    Io(io::Error),
    NotASpool,
    /// Written by another version of the library, in the format with this number.
    Version(u32),
    DamagedHeader,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::NotASpool => f.write_str("not a spool"),
            Self::Version(version) => write!(
                f,
                "the spool has format version {version}, and this rtl reads up to {}",
                layout::VERSION
            ),
            Self::DamagedHeader => f.write_str("the spool's header is cut short or damaged"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A position in one spool.
#[derive(Debug)]
pub struct Reader {
    file: File,
    chunk_bytes: usize,
    chunks: Vec<Chunk>,
    /// How many chunks have been released, if this reader releases them.
    released: Option<u64>,
    unreadable: u64,
    buffer: Vec<u8>,
}

/// How far one chunk has been read. Offsets count from the end of its first slot.
#[derive(Clone, Copy, Debug, Default)]
struct Chunk {
    sequence: u64,
    /// Records before this are whole.
    committed: usize,
    /// Where each [`Pass`] goes on from.
    delivered: [usize; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Definitions,
    Others,
}

impl Reader {
    /// Opens a spool, and will never write to it.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(File::open(path)?, None)
    }

    /// Opens a spool to use it up: each full chunk, once read, is erased and handed back to the
    /// process, so that the file stops growing. A spool can have only one such reader.
    pub fn consume(path: &Path) -> Result<Self, Error> {
        Self::new(File::options().read(true).write(true).open(path)?, Some(0))
    }

    fn new(file: File, released: Option<u64>) -> Result<Self, Error> {
        let mut start = [0; 128];
        read_at(&file, 0, &mut start)?;
        if !crate::is_spool(&start) {
            return Err(Error::NotASpool);
        }
        if file.metadata()?.len() < HEADER_BYTES as u64 {
            return Err(Error::DamagedHeader);
        }
        let version = u32_at(&start, header::VERSION);
        if !(1..=layout::VERSION).contains(&version) {
            return Err(Error::Version(version));
        }
        let chunk_bytes = u32_at(&start, header::CHUNK_BYTES) as usize;
        if !CHUNK_SIZES.contains(&chunk_bytes) || !chunk_bytes.is_multiple_of(SLOT_BYTES) {
            return Err(Error::DamagedHeader);
        }
        let released = released.map(|_| u64_at(&start, header::RELEASED));
        let (chunks, buffer) = (Vec::new(), Vec::new());
        Ok(Self { file, chunk_bytes, chunks, released, unreadable: 0, buffer })
    }

    /// The header as it is now. Its counts change for as long as the process lives.
    pub fn header(&self) -> Result<Header, Error> {
        let mut bytes = [0; HEADER_BYTES];
        read_at(&self.file, 0, &mut bytes)?;
        Ok(Header::decode(&bytes))
    }

    /// Gives `visit` each record that has been written since the last call. One call reads all of
    /// the spool of a process that has ended.
    ///
    /// A [`Record::Gpu`], [`Record::Name`] or [`Record::Marker`] comes before every kernel, copy,
    /// call and marker end that refers to it, and a [`Record::GraphFrame`] before its nodes, unless
    /// it found no room. There is no other order.
    pub fn read(&mut self, mut visit: impl FnMut(Record<'_>)) -> Result<(), Error> {
        // What a record refers to was written before it, but perhaps to a chunk that had already
        // been looked at. A second look finds it.
        self.look()?;
        let first_look: Vec<usize> = self.chunks.iter().map(|chunk| chunk.committed).collect();
        self.look()?;

        let mut order: Vec<usize> = (0..self.chunks.len()).collect();
        order.sort_by_key(|&index| self.chunks[index].sequence);
        for &index in &order {
            self.deliver(index, Pass::Definitions, self.chunks[index].committed, &mut visit)?;
        }
        for &index in &order {
            let end = first_look.get(index).copied().unwrap_or(0);
            self.deliver(index, Pass::Others, end, &mut visit)?;
        }
        Ok(self.release()?)
    }

    /// How many records or runs of records made no sense, and were skipped.
    pub fn unreadable(&self) -> u64 {
        self.unreadable
    }

    /// Whether the file is shorter than its process left it.
    pub fn is_cut(&self) -> Result<bool, Error> {
        Ok(self.chunk_area()? / (self.chunk_bytes as u64) < word_at(&self.file, header::CHUNKS)?)
    }

    /// Whether a consuming reader has erased records from this spool.
    pub fn was_consumed(&self) -> Result<bool, Error> {
        Ok(word_at(&self.file, header::RELEASED)? != 0)
    }

    fn chunk_area(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len().saturating_sub(HEADER_BYTES as u64))
    }

    /// The room for records in a chunk.
    fn capacity(&self) -> usize {
        self.chunk_bytes - SLOT_BYTES
    }

    fn records_offset(&self, index: usize) -> u64 {
        chunk_offset(index as u64, self.chunk_bytes) + SLOT_BYTES as u64
    }

    /// Finds out how much of each chunk is committed.
    fn look(&mut self) -> io::Result<()> {
        let count = self.chunk_area()?.div_ceil(self.chunk_bytes as u64) as usize;
        self.chunks.resize(count.max(self.chunks.len()), Chunk::default());
        for index in 0..count {
            if self.chunks[index].committed == self.capacity() {
                continue;
            }
            let offset = chunk_offset(index as u64, self.chunk_bytes);
            let mut state = [0];
            read_at(&self.file, offset + chunk::STATE as u64, &mut state)?;
            let committed = match state[0] {
                0 | chunk::RELEASED => continue,
                chunk::OPEN => self.committed_in_open(index)?,
                _ => self.capacity(),
            };
            let sequence = word_at(&self.file, offset as usize + chunk::SEQUENCE)?;
            self.chunks[index] = Chunk { sequence, committed, ..self.chunks[index] };
        }
        Ok(())
    }

    /// A record's first byte is written last, but one read may copy bytes in any order. So a
    /// record counts if one read shows that byte, and its length is taken from the next read.
    fn committed_in_open(&mut self, index: usize) -> io::Result<usize> {
        let known = self.chunks[index].committed;
        let (offset, rest) = (self.records_offset(index) + known as u64, self.capacity() - known);
        let mut next_kind = [0];
        read_at(&self.file, offset, &mut next_kind)?;
        if next_kind == [0] {
            return Ok(known);
        }
        self.buffer.resize(2 * rest, 0);
        let (kinds, lengths) = self.buffer.split_at_mut(rest);
        read_at(&self.file, offset, kinds)?;
        read_at(&self.file, offset, lengths)?;
        let mut at = 0;
        while kinds.get(at).is_some_and(|&kind| kind != 0) {
            // A length of nothing is damage, which delivery will count.
            at += record_len(lengths, at).max(SLOT_BYTES);
        }
        // Only a sealed chunk may look full: the writer still has this one in hand.
        Ok((known + at).min(self.capacity() - SLOT_BYTES))
    }

    fn deliver(
        &mut self,
        index: usize,
        pass: Pass,
        end: usize,
        visit: &mut impl FnMut(Record<'_>),
    ) -> io::Result<()> {
        let start = self.chunks[index].delivered[pass as usize];
        if start >= end {
            return Ok(());
        }
        let offset = self.records_offset(index) + start as u64;
        // A record that the file's end cuts through must not be completed with zeros.
        let in_file = self.file.metadata()?.len().saturating_sub(offset);
        self.buffer.resize(in_file.min((end - start) as u64) as usize, 0);
        read_at(&self.file, offset, &mut self.buffer)?;
        self.chunks[index].delivered[pass as usize] = end;

        let mut rest = &self.buffer[..];
        while let Some(&kind) = rest.first().filter(|&&kind| kind != 0) {
            let Some((bytes, after)) =
                rest.split_at_checked(record_len(rest, 0)).filter(|(bytes, _)| !bytes.is_empty())
            else {
                self.unreadable += u64::from(pass == Pass::Others);
                break;
            };
            if is_definition(kind) == (pass == Pass::Definitions) {
                match Record::decode(bytes) {
                    Some(record) => visit(record),
                    None => self.unreadable += 1,
                }
            }
            rest = after;
        }
        Ok(())
    }

    fn release(&mut self) -> io::Result<()> {
        let Some(mut released) = self.released else { return Ok(()) };
        for index in 0..self.chunks.len() {
            if self.chunks[index].delivered != [self.capacity(); 2] {
                continue;
            }
            self.buffer.clear();
            self.buffer.resize(self.capacity(), 0);
            self.file.write_all_at(&self.buffer, self.records_offset(index))?;
            let state = chunk_offset(index as u64, self.chunk_bytes) + chunk::STATE as u64;
            self.file.write_all_at(&[chunk::RELEASED], state)?;
            self.chunks[index] = Chunk::default();
            released = released.wrapping_add(1);
            self.released = Some(released);
            self.file.write_all_at(&released.to_le_bytes(), header::RELEASED as u64)?;
        }
        Ok(())
    }
}

fn record_len(bytes: &[u8], at: usize) -> usize {
    usize::from(u16_at(bytes, at + SLOTS_AT)) * SLOT_BYTES
}
