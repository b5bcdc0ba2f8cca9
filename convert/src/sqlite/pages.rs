//! The database file as numbered pages. It is read, not mapped, so one that shrinks raises no signal.

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::{Error, MAGIC};

pub(super) const HEADER_BYTES: usize = 100;
/// SQLite refuses pages with less room than this.
const MIN_USABLE_BYTES: usize = 480;

/// Differs once a file has been written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    bytes: u64,
    modified: (i64, i64),
    /// File times are too coarse to show every write.
    change_counter: [u8; 4],
}

impl Stamp {
    pub(super) fn of(file: &File) -> std::io::Result<Self> {
        let metadata: Metadata = file.metadata()?;
        let mut change_counter = [0; 4];
        file.read_at(&mut change_counter, 24)?;
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Ok(Self { bytes: metadata.len(), modified, change_counter })
    }
}

pub(super) struct Pages {
    file: File,
    stamp: Stamp,
    header: [u8; HEADER_BYTES],
    size: usize,
}

pub(super) fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[inline]
pub(super) fn u16_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

impl Pages {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        let stamp = Stamp::of(&file)?;
        let mut header = [0; HEADER_BYTES];
        file.read_exact_at(&mut header, 0).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Error::Cut,
            _ => error.into(),
        })?;
        let size = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size => usize::from(size),
        };
        let usable = size.saturating_sub(header[20].into());
        let payload_fractions = &header[21..24];
        if !header.starts_with(MAGIC)
            || !size.is_power_of_two()
            || usable < MIN_USABLE_BYTES
            || payload_fractions != [64, 32, 32]
        {
            return Err(Error::Corrupt("its header is not valid".into()));
        }
        Ok(Self { file, stamp, header, size })
    }

    fn header_field(&self, at: usize) -> u32 {
        u32_at(&self.header, at).unwrap_or_default()
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The size of a page without the bytes that extensions reserve at its end.
    pub(super) fn usable(&self) -> usize {
        self.size - usize::from(self.header[20])
    }

    pub(super) fn bytes(&self) -> u64 {
        self.stamp.bytes
    }

    /// Includes a last page that is only partly there.
    pub(super) fn count(&self) -> u32 {
        self.bytes().div_ceil(self.size as u64).try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn contains(&self, page: u32) -> bool {
        (1..=self.count()).contains(&page)
    }

    pub(super) fn declared_bytes(&self) -> u64 {
        // Writers before SQLite 3.7 left the page count stale, which these two counters show.
        let current = self.header_field(24) == self.header_field(92);
        let pages = Some(self.header_field(28)).filter(|&pages| current && pages > 0);
        u64::from(pages.unwrap_or(self.count())) * self.size as u64
    }

    pub(super) fn is_cut(&self) -> bool {
        self.bytes() < self.declared_bytes()
    }

    pub(super) fn is_utf16(&self) -> bool {
        self.header_field(56) > 1
    }

    /// The first page of the list of free pages, and how many are free.
    pub(super) fn free_list(&self) -> (u32, u32) {
        (self.header_field(32), self.header_field(36))
    }

    fn offset(&self, page: u32) -> u64 {
        u64::from(page - 1) * self.size as u64
    }

    /// How many usable bytes of a page the file holds.
    pub(super) fn present(&self, page: u32) -> usize {
        (self.bytes() - self.offset(page)).min(self.usable() as u64) as usize
    }

    /// Reads consecutive pages, from one that the file contains, as far as the file goes.
    pub(super) fn read_run(&self, first: u32, buffer: &mut [u8]) -> Result<(), Error> {
        let offset = self.offset(first);
        let present = (self.bytes() - offset).min(buffer.len() as u64) as usize;
        Ok(self.file.read_exact_at(&mut buffer[..present], offset)?)
    }

    /// The usable bytes of a page: none if the file does not contain it.
    pub(super) fn read<'buffer>(
        &self,
        page: u32,
        buffer: &'buffer mut Vec<u8>,
    ) -> Result<&'buffer [u8], Error> {
        if !self.contains(page) {
            return Ok(&[]);
        }
        buffer.resize(self.present(page), 0);
        self.read_run(page, buffer)?;
        Ok(buffer)
    }

    /// Damage is expected of a cut file, and an error in any other.
    #[cold]
    pub(super) fn damaged(&self, page: u32, how: &str) -> Result<(), Error> {
        if self.is_cut() { Ok(()) } else { Err(Error::Corrupt(format!("page {page} {how}"))) }
    }

    /// Whatever was read from a file that has since changed, rows or an error, means nothing.
    pub(super) fn unless_changed<T>(&self, read: Result<T, Error>) -> Result<T, Error> {
        if Stamp::of(&self.file)? == self.stamp { read } else { Err(Error::Changed) }
    }
}
