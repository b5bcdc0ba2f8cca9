//! The writing side of a spool: hands out mapped chunks, one to each thread that records.
//!
//! Making a chunk takes some hundred microseconds. The collector makes them ahead, so that a thread
//! that launches kernels does not keep the GPU waiting.

mod file;

use std::fs::File;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{io, mem};

use rtl_spool::layout::{HEADER_BYTES, SLOT_BYTES, chunk, chunk_offset, control, header};
use rtl_spool::{Attachment, Record, Stop};

use self::file::SpoolFile;
use crate::sys::{self, Mapping};
use crate::{lock, settings};

const CHUNK_BYTES: usize = 256 << 10;
/// How long to wait after a failure that may pass, such as running out of file descriptors.
const RETRY_NS: u64 = 100_000_000;
/// How many chunks are made ahead, once a process has filled so many that they will not be wasted.
const MADE_AHEAD: usize = 2;
const BUSY_CHUNKS: u64 = 4;

pub(crate) struct Spool {
    file: SpoolFile,
    pub(crate) header: Mapping,
    /// Held while a chunk is made, which `stock` never is.
    chunks: Mutex<Chunks>,
    stock: Mutex<Stock>,
    begun: AtomicU64,
    /// The file may not grow before this time.
    stopped_until: AtomicU64,
    /// The header's count of released chunks when none was last left.
    exhausted_at: AtomicU64,
}

#[derive(Default)]
struct Chunks {
    in_file: u64,
    /// Where the search for a released chunk goes on from.
    search_from: u64,
    /// What a new chunk is written with.
    zeros: Vec<u8>,
}

#[derive(Default)]
struct Stock {
    /// Partly filled by threads that have ended.
    spare: Vec<Chunk>,
    blank: Vec<Mapping>,
    /// Left in exchange for blank ones, for the collector to unmap.
    full: Vec<Chunk>,
}

/// An open chunk, which only its holder writes to.
pub(crate) struct Chunk {
    memory: Mapping,
    used: usize,
}

impl Chunk {
    /// Appends the record, unless the chunk is too full.
    #[inline(always)]
    pub(crate) fn append(&mut self, record: &Record<'_>) -> bool {
        let (start, end) = (self.used, self.used + record.encoded_len());
        if end > CHUNK_BYTES - SLOT_BYTES {
            return false;
        }
        let kind = record.encode(&mut self.memory.bytes_mut()[start..end]);
        self.memory.byte(start).store(kind, Release);
        self.used = end;
        true
    }
}

impl Spool {
    pub(crate) fn create() -> Option<Self> {
        let settings = settings::get();
        let made = SpoolFile::create(settings, CHUNK_BYTES)?.and_then(|file| {
            let header = Mapping::new(&file.open()?, 0, HEADER_BYTES)?;
            let (chunks, stock, begun, stopped_until, exhausted_at) = Default::default();
            Ok(Self { file, header, chunks, stock, begun, stopped_until, exhausted_at })
        });
        made.inspect_err(|error| {
            settings::say(format_args!("cannot make a spool, so nothing is recorded: {error}"));
            if let Some(count) = settings.shared(control::UNRECORDED_PROCESSES) {
                count.fetch_add(1, Relaxed);
            }
        })
        .ok()
    }

    pub(crate) fn describe_runtime(&self, attachment: Attachment, path: &str, detail: &str) {
        for (field, text) in [(header::RUNTIME, path), (header::DETAIL, detail)] {
            for (at, byte) in field.zip(text.bytes().chain(std::iter::repeat(0))) {
                self.header.byte(at).store(byte, Relaxed);
            }
        }
        self.header.byte(header::ATTACHMENT).store(attachment as u8, Release);
    }

    /// Seals `full`, and gives a chunk to write to, unless the spool is out of room. Being refused is
    /// cheap.
    pub(crate) fn next_chunk(&self, full: Option<Chunk>) -> Option<Chunk> {
        full.iter().for_each(|it| it.memory.byte(chunk::STATE).store(chunk::SEALED, Release));
        let mut stock = lock(&self.stock);
        if let Some(chunk) = stock.spare.pop() {
            return Some(chunk);
        }
        let memory = if let Some(blank) = stock.blank.pop() {
            stock.full.extend(full);
            blank
        } else {
            drop((stock, full));
            self.make_chunk().inspect_err(|error| sys::unnoticed(|| self.stop(error))).ok()??
        };
        memory.word(chunk::SEQUENCE).store(self.begun.fetch_add(1, Relaxed) + 1, Relaxed);
        memory.byte(chunk::STATE).store(chunk::OPEN, Release);
        Some(Chunk { memory, used: SLOT_BYTES })
    }

    /// Keeps an ended thread's chunk for the next thread, so that short threads waste no space.
    pub(crate) fn give_back(&self, chunk: Chunk) {
        lock(&self.stock).spare.push(chunk);
    }

    /// A failure is left for a thread that needs the room to meet.
    pub(crate) fn restock(&self) {
        let full = mem::take(&mut lock(&self.stock).full);
        drop(full);
        while self.begun.load(Relaxed) > BUSY_CHUNKS
            && lock(&self.stock).blank.len() < MADE_AHEAD
            && let Ok(Some(blank)) = self.make_chunk()
        {
            lock(&self.stock).blank.push(blank);
        }
    }

    /// `None` if the spool has stopped already.
    fn make_chunk(&self) -> io::Result<Option<Mapping>> {
        let released = self.header.word(header::RELEASED).load(Relaxed);
        let may_reuse = || released != self.exhausted_at.load(Relaxed);
        let may_grow = || match self.stopped_until.load(Relaxed) {
            0 => true,
            u64::MAX => false,
            time => sys::now() >= time,
        };
        if !may_reuse() && !may_grow() {
            return Ok(None);
        }
        sys::unnoticed(|| {
            let mut chunks = lock(&self.chunks);
            if may_reuse()
                && let Ok(Some(memory)) = self.reuse(&mut chunks)
            {
                // Or the next search would find it again.
                memory.byte(chunk::STATE).store(0, Relaxed);
                return Ok(Some(memory));
            }
            self.exhausted_at.store(released, Relaxed);
            may_grow().then(|| self.grow(&mut chunks)).transpose()
        })
    }

    fn reuse(&self, chunks: &mut Chunks) -> io::Result<Option<Mapping>> {
        let file = self.file.open()?;
        for _ in 0..chunks.in_file {
            let offset = chunk_offset(chunks.search_from, CHUNK_BYTES);
            chunks.search_from = (chunks.search_from + 1) % chunks.in_file;
            let mut state = [0];
            file.read_exact_at(&mut state, offset + chunk::STATE as u64)?;
            if state == [chunk::RELEASED] {
                return Mapping::new(&file, offset, CHUNK_BYTES).map(Some);
            }
        }
        Ok(None)
    }

    fn grow(&self, chunks: &mut Chunks) -> io::Result<Mapping> {
        let offset = chunk_offset(chunks.in_file, CHUNK_BYTES);
        if offset + CHUNK_BYTES as u64 > sys::file_size_limit() || !charge_for_chunk() {
            return Err(io::Error::new(FileTooLarge, "its size limit is reached"));
        }
        chunks.zeros.resize(CHUNK_BYTES, 0);
        let memory = self.file.open().and_then(|file| map_new_chunk(&file, offset, &chunks.zeros));
        let memory = memory.inspect_err(|_| refund_chunk())?;
        chunks.in_file += 1;
        self.header.word(header::CHUNKS).store(chunks.in_file, Relaxed);
        Ok(memory)
    }

    fn stop(&self, cause: &io::Error) {
        let (reason, until) = match cause.kind() {
            FileTooLarge => (Stop::SizeLimit, u64::MAX),
            StorageFull | QuotaExceeded => (Stop::DiskFull, u64::MAX),
            _ => (Stop::Unwritable, sys::now() + RETRY_NS),
        };
        self.stopped_until.store(until, Relaxed);
        if self.header.byte(header::STOP).swap(reason as u8, Relaxed) == 0 {
            settings::get()
                .warn(format_args!("the spool cannot grow, so recording stops: {cause}"));
        }
    }
}

/// Writing the zeros reserves the space, on any file system, while failure is still an error.
fn map_new_chunk(file: &File, offset: u64, zeros: &[u8]) -> io::Result<Mapping> {
    file.write_all_at(zeros, offset)
        .and_then(|()| Mapping::new(file, offset, CHUNK_BYTES))
        .inspect_err(|_| drop(file.set_len(offset)))
}

/// Counts a chunk against the launcher's limit, unless it would pass it.
fn charge_for_chunk() -> bool {
    let shared = |at| settings::get().shared(at);
    let (Some(max), Some(used)) = (shared(control::MAX_BYTES), shared(control::USED_BYTES)) else {
        return true;
    };
    let max = Some(max.load(Relaxed)).filter(|&max| max != 0).unwrap_or(u64::MAX);
    let charged = |used: u64| used.checked_add(CHUNK_BYTES as u64).filter(|&used| used <= max);
    used.fetch_update(Relaxed, Relaxed, charged).is_ok()
}

fn refund_chunk() {
    if let Some(used) = settings::get().shared(control::USED_BYTES) {
        used.fetch_sub(CHUNK_BYTES as u64, Relaxed);
    }
}
