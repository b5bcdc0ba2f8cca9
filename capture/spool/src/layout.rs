//! Where everything lies in a spool and in a control file. Only the library needs this.
//!
//! Whatever a live writer and its reader signal to each other is a single byte, because a reader
//! that uses `pread` may see a wider value half written.
//!
//! # Format, version 3
//!
//! Integers are little-endian, times are nanoseconds on `CLOCK_BOOTTIME`, and text is padded with
//! NULs. A header is followed by chunks of equal size. The file is memory-mapped, so a record
//! survives SIGKILL, `_exit`, a crash and `exec`, though not a power cut.
//!
//! ```text
//! Offset      Bytes    Header field
//! 0           8        RTLSPOOL
//! 8, 12       4        format version; bytes in a chunk
//! 16, 20      4        process id; its parent's
//! 24, 32      8        when the spool was made; the same instant since 1970
//! 40          4        rank; all ones if unknown
//! 44          1        mode: 0 standard, 1 HIP calls too
//! 45, 46      1        `Attachment`; `Stop`, or 0
//! 47          1        1 once the process has exited or called exec
//! 48, 56, 64  8        chunks in the file; ops launched and not yet ended; chunks released
//! 128         8 each   a count for each `Loss`, in order; version 1 lacks the last two
//! 384         128      host
//! 512, 1024   512      path of the HSA runtime; why the library stood aside
//! 2048        2048     command
//! ```
//!
//! A chunk is filled by one thread at a time, in slots. Its last slot is never used, and records
//! follow one another until a zero byte. A follower that needs no trace afterwards zeroes each
//! sealed chunk that it has read, marks it released and raises the header's count. The process then
//! fills that chunk again instead of growing the file.
//!
//! Every process maps the control file in the launcher's folder, so a change to it acts at once.
//!
//! ```text
//! Offset  Bytes  Control field
//! 0       8      RTLCTRL1
//! 8       1      1 while recording is paused
//! 16      8      the most bytes that the chunks of all spools may take; 0 for no limit
//! 64      8      the bytes that they take
//! 72      8      processes that could not make a spool
//! ```

pub const MAGIC: &[u8; 8] = b"RTLSPOOL";
pub const VERSION: u32 = 3;
pub const HEADER_BYTES: usize = 4096;
/// Records are a whole number of slots, and a chunk's first slot describes the chunk.
pub const SLOT_BYTES: usize = 32;
/// Longer names are cut.
pub const MAX_TEXT_BYTES: usize = 65_535;

/// The offset of a chunk in its file.
#[inline]
pub const fn chunk_offset(index: u64, chunk_bytes: usize) -> u64 {
    HEADER_BYTES as u64 + index * chunk_bytes as u64
}

pub mod header {
    use std::ops::Range;

    pub const VERSION: usize = 8;
    pub const CHUNK_BYTES: usize = 12;
    pub const PID: usize = 16;
    pub const PARENT_PID: usize = 20;
    pub const STARTED: usize = 24;
    pub const STARTED_UNIX: usize = 32;
    pub const RANK: usize = 40;
    pub const MODE: usize = 44;
    pub const ATTACHMENT: usize = 45;
    pub const STOP: usize = 46;
    pub const EXITED: usize = 47;
    pub const CHUNKS: usize = 48;
    pub const IN_FLIGHT: usize = 56;
    /// How many times a follower has released a chunk. The only field that it writes.
    pub const RELEASED: usize = 64;
    /// A 64-bit count for each [`crate::Loss`].
    pub const LOSSES: usize = 128;
    pub const HOST: Range<usize> = 384..512;
    pub const RUNTIME: Range<usize> = 512..1024;
    pub const DETAIL: Range<usize> = 1024..1536;
    pub const COMMAND: Range<usize> = 2048..4096;
}

pub mod chunk {
    pub const STATE: usize = 0;
    /// Counts the chunks that the process has begun, which gives their order.
    pub const SEQUENCE: usize = 8;

    /// A state: being filled. Before that, the state is 0.
    pub const OPEN: u8 = 1;
    /// A state: it will get no more records.
    pub const SEALED: u8 = 2;
    /// A state: a follower has read and zeroed it, and the writer may begin it again.
    pub const RELEASED: u8 = 3;
}

pub mod control {
    pub const FILE_NAME: &str = "control";
    pub const MAGIC: &[u8; 8] = b"RTLCTRL1";
    pub const BYTES: usize = 4096;
    pub const PAUSED: usize = 8;
    /// 0 for no limit.
    pub const MAX_BYTES: usize = 16;
    pub const USED_BYTES: usize = 64;
    pub const UNRECORDED_PROCESSES: usize = 72;
}

/// The ending of a spool's name in a launcher's folder.
pub const EXTENSION: &str = "spool";
