//! The writing side of a spool: hands out mapped chunks, one to each thread that records.

mod file;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rtl_spool::layout::{HEADER_BYTES, SLOT_BYTES, chunk, chunk_offset, control, header};
use rtl_spool::{Attachment, Record, Stop};

use self::file::SpoolFile;
use crate::sys::{self, Mapping};
use crate::{lock, settings};

const CHUNK_BYTES: usize = 256 << 10;
/// How long to wait after a failure that may pass, such as running out of file descriptors.
const RETRY_NS: u64 = 100_000_000;

pub(crate) struct Spool {
    file: SpoolFile,
    pub(crate) header: Mapping,
    chunks: Mutex<Chunks>,
    /// The file may not grow before this time.
    stopped_until: AtomicU64,
    /// The header's count of released chunks when none was last left.
    exhausted_at: AtomicU64,
}

#[derive(Default)]
struct Chunks {
    in_file: u64,
    begun: u64,
    /// Where the search for a released chunk goes on from.
    search_from: u64,
    /// Partly filled by threads that have ended.
    spare: Vec<Chunk>,
    /// What a new chunk is written with.
    zeros: Vec<u8>,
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

    pub(crate) fn seal(self) {
        self.memory.byte(chunk::STATE).store(chunk::SEALED, Release);
    }
}

impl Spool {
    pub(crate) fn create() -> Option<Self> {
        let settings = settings::get();
        let made = SpoolFile::create(settings, CHUNK_BYTES)?.and_then(|file| {
            let header = Mapping::new(&file.open()?, 0, HEADER_BYTES)?;
            let (stopped_until, exhausted_at) = Default::default();
            Ok(Self { file, header, chunks: Mutex::default(), stopped_until, exhausted_at })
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

    /// A chunk to write to, unless the spool is out of room. Being refused is cheap.
    pub(crate) fn take_chunk(&self) -> Option<Chunk> {
        let released = self.header.word(header::RELEASED).load(Relaxed);
        let may_reuse = || released != self.exhausted_at.load(Relaxed);
        let may_grow = || match self.stopped_until.load(Relaxed) {
            0 => true,
            u64::MAX => false,
            time => sys::now() >= time,
        };
        if !may_reuse() && !may_grow() {
            return None;
        }
        sys::unnoticed(|| {
            let mut chunks = lock(&self.chunks);
            if let Some(chunk) = chunks.spare.pop() {
                return Some(chunk);
            }
            let reused = may_reuse().then(|| self.reuse(&mut chunks).ok().flatten()).flatten();
            if reused.is_none() {
                self.exhausted_at.store(released, Relaxed);
            }
            let memory = reused.or_else(|| may_grow().then(|| self.grow(&mut chunks)).flatten())?;
            chunks.begun += 1;
            memory.word(chunk::SEQUENCE).store(chunks.begun, Relaxed);
            memory.byte(chunk::STATE).store(chunk::OPEN, Release);
            Some(Chunk { memory, used: SLOT_BYTES })
        })
    }

    /// Keeps an ended thread's chunk for the next thread, so that short threads waste no space.
    pub(crate) fn give_back(&self, chunk: Chunk) {
        lock(&self.chunks).spare.push(chunk);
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

    fn grow(&self, chunks: &mut Chunks) -> Option<Mapping> {
        let offset = chunk_offset(chunks.in_file, CHUNK_BYTES);
        if offset + CHUNK_BYTES as u64 > sys::file_size_limit() || !charge_for_chunk() {
            self.stop(Stop::SizeLimit, &"its size limit is reached");
            return None;
        }
        chunks.zeros.resize(CHUNK_BYTES, 0);
        match self.file.open().and_then(|file| map_new_chunk(&file, offset, &chunks.zeros)) {
            Ok(memory) => {
                chunks.in_file += 1;
                self.header.word(header::CHUNKS).store(chunks.in_file, Relaxed);
                Some(memory)
            }
            Err(error) => {
                refund_chunk();
                use io::ErrorKind::{QuotaExceeded, StorageFull};
                let full = matches!(error.kind(), StorageFull | QuotaExceeded);
                self.stop(if full { Stop::DiskFull } else { Stop::Unwritable }, &error);
                None
            }
        }
    }

    fn stop(&self, reason: Stop, cause: &dyn std::fmt::Display) {
        let until = if reason == Stop::Unwritable { sys::now() + RETRY_NS } else { u64::MAX };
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
