//! A file's content as it is read: decompressed, and as UTF-8 with no byte-order mark if it is text.

mod ahead;
mod gunzip;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rtl_model::Progress;

use super::{Cause, limits};
use crate::text::decoded;
pub(super) use ahead::read_ahead;
use gunzip::Gunzip;

pub(super) const BUFFER_BYTES: usize = 256 << 10;
/// Enough to tell a [`Codec`].
const SIGNATURE_BYTES: u64 = 4;

type Layer<'input> = Box<dyn Read + Send + 'input>;

pub(super) struct Stream<'input> {
    content: Layer<'input>,
    shared: Arc<Shared>,
    given: u64,
    /// The most that it may give for each stored byte. `None` where nothing is compressed.
    ratio: Option<u64>,
}

/// What the inner layers have found.
#[derive(Default)]
struct Shared {
    cut: AtomicBool,
    stored_bytes: AtomicU64,
}

impl<'input> Stream<'input> {
    /// `meter` advances by stored bytes. `cut` says that the stored file is known to end early.
    pub(super) fn open(path: &Path, cut: bool, meter: &'input dyn Progress) -> Result<Self, Cause> {
        let shared = Arc::new(Shared { cut: cut.into(), ..Shared::default() });
        let stored = Stored { file: File::open(path)?, meter, shared: shared.clone() };
        let mut stream = Self { content: Box::new(stored), shared, given: 0, ratio: None };
        for _ in 0..=limits::LAYERS {
            let mut start = Vec::new();
            (&mut stream.content).take(SIGNATURE_BYTES).read_to_end(&mut start)?;
            let codec = Codec::of(&start);
            let packed = io::Cursor::new(start).chain(stream.content);
            let Some(codec) = codec else {
                stream.content = Box::new(decoded(packed));
                return Ok(stream);
            };
            stream.content = codec.unpack(packed, stream.shared.clone())?;
            stream.ratio = stream.ratio.max(Some(codec.ratio()));
        }
        Err(Cause::Limit(format!("it is compressed more than {} times over", limits::LAYERS)))
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.ratio.is_some()
    }

    /// The file ends early. Known once it has been read to its end.
    pub(super) fn is_cut(&self) -> bool {
        self.shared.cut.load(Relaxed)
    }

    fn check_size(&self, ratio: u64) -> Result<(), Cause> {
        let plausible = self.shared.stored_bytes.load(Relaxed).saturating_mul(ratio);
        if self.given > limits::UNPACKED_BYTES {
            let limit = limits::UNPACKED_BYTES >> 30;
            Err(Cause::Limit(format!("it unpacks to more than {limit} GiB")))
        } else if self.given > plausible.max(limits::UNSUSPICIOUS_BYTES) {
            Err(Cause::Limit(format!("it unpacks to more than {ratio} times its size")))
        } else {
            Ok(())
        }
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read(buffer)?;
        self.given += length as u64;
        self.ratio.map_or(Ok(()), |ratio| self.check_size(ratio)).map_err(io::Error::other)?;
        Ok(length)
    }
}

struct Stored<'input> {
    file: File,
    meter: &'input dyn Progress,
    shared: Arc<Shared>,
}

impl Read for Stored<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.meter.advance(length as u64);
        self.shared.stored_bytes.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}

#[derive(Clone, Copy)]
enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a frame to be skipped, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    fn ratio(self) -> u64 {
        match self {
            Self::Gzip => limits::GZIP_RATIO,
            Self::Zstd => limits::ZSTD_RATIO,
        }
    }

    fn unpack<'input>(
        self,
        packed: impl Read + Send + 'input,
        shared: Arc<Shared>,
    ) -> io::Result<Layer<'input>> {
        let (name, decoder): (_, Layer) = match self {
            Self::Gzip => ("gzip", Box::new(Gunzip::new(packed))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(packed)?;
                // As `zstd --long=31` writes.
                decoder.window_log_max(31)?;
                ("zstd", Box::new(decoder))
            }
        };
        Ok(Box::new(Unpacking { name, decoder, shared }))
    }
}

/// Like `gzip`, gives what there is of a stream that is cut.
struct Unpacking<'input> {
    name: &'static str,
    decoder: Layer<'input>,
    shared: Arc<Shared>,
}

impl Read for Unpacking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).or_else(|error| {
            let from_within = error.get_ref().is_some_and(|inner| inner.is::<Cause>());
            if error.kind() == ErrorKind::UnexpectedEof {
                self.shared.cut.store(true, Relaxed);
                self.decoder = Box::new(io::empty());
                Ok(0)
            } else if from_within || error.raw_os_error().is_some() {
                Err(error)
            } else {
                Err(io::Error::other(Cause::Corrupt(self.name, error)))
            }
        })
    }
}
