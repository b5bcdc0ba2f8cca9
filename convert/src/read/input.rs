//! One input file, opened far enough to tell its format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::bufread::GzDecoder;
use rtl_model::{Progress, Source};
use rustix::fs::{Mode, OFlags};

use super::Cause;
use super::discover::Found;
use super::meter::Meter;
use crate::sqlite::{self, Database};
use crate::temporary::Temporary;

const HEAD_BYTES: u64 = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// What rtl does not unpack: where its signature lies, the signature, and what to call it.
const PACKED: [(usize, &[u8], &str); 5] = [
    (0, b"PK\x03\x04", "a zip archive"),
    (257, b"ustar", "a tar archive"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (0, b"\xfd7zXZ\0", "compressed with xz"),
    (0, b"BZh", "compressed with bzip2"),
];

pub(super) struct Input<'run> {
    /// As the user knows it.
    pub(super) path: PathBuf,
    /// The start of the content, unpacked. Never empty.
    pub(super) head: Vec<u8>,
    /// Open if the content is a SQLite database.
    pub(super) database: Option<Database>,
    /// Holds [`Self::content`] where that is a copy. Keep it for as long as that is read.
    pub(super) private_folder: Option<Arc<Temporary>>,
    /// The gzip stream ends early. Known once [`Self::content`] was called.
    pub(super) cut: bool,
    /// Readers advance it by the bytes that they have read.
    pub(super) meter: Meter<'run>,
    bytes: u64,
    stored: PathBuf,
    packed: bool,
}

impl<'run> Input<'run> {
    pub(super) fn open(file: &Found, progress: &'run dyn Progress) -> Result<Self, Cause> {
        let mut input = Self {
            path: file.path.clone(),
            head: Vec::new(),
            database: None,
            private_folder: None,
            cut: false,
            meter: Meter::new(progress, file.bytes),
            bytes: file.bytes,
            stored: file.path.clone(),
            packed: false,
        };
        if !file.path.is_file() {
            input.drain_pipe()?;
        }
        input.read_head()?;
        if input.head.starts_with(sqlite::MAGIC) {
            input.database = Some(Database::open(input.content()?)?);
        }
        Ok(input)
    }

    pub(super) fn source(&self, format: impl Into<String>) -> Source {
        let (path, format) = (self.path.clone(), format.into());
        Source { path, format, bytes: self.bytes, ..Source::default() }
    }

    /// A plain file with the content. The first call unpacks gzip.
    pub(super) fn content(&mut self) -> Result<&Path, Cause> {
        if self.packed {
            let stored = Metered { file: File::open(&self.stored)?, meter: &self.meter };
            let mut gunzip = Gunzip::new(stored);
            let (folder, copy) = private_copy(&mut gunzip, Cause::Gzip)?;
            self.cut = gunzip.cut;
            (self.private_folder, self.stored, self.packed) = (Some(folder), copy, false);
        }
        Ok(&self.stored)
    }

    pub(super) fn why_unrecognised(&self) -> Cause {
        let starts =
            |at: usize, with| self.head.get(at..).is_some_and(|rest| rest.starts_with(with));
        match &self.database {
            Some(database) if database.is_cut() => sqlite::Error::Cut.into(),
            Some(_) => Cause::ForeignDatabase,
            None if sqlite::MAGIC.starts_with(&self.head) => sqlite::Error::Cut.into(),
            None if starts(0, b"version https://git-lfs") => Cause::LfsPointer,
            None => match PACKED.iter().find(|(at, signature, _)| starts(*at, signature)) {
                Some((.., what)) => Cause::Packed(what),
                None => Cause::Foreign,
            },
        }
    }

    fn drain_pipe(&mut self) -> Result<(), Cause> {
        // A plain `open` would wait for ever on a pipe that nobody writes to.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let pipe = rustix::fs::open(&self.path, flags, Mode::empty()).map_err(io::Error::from)?;
        rustix::fs::fcntl_setfl(&pipe, OFlags::empty()).map_err(io::Error::from)?;
        let (folder, copy) = private_copy(&mut File::from(pipe), Cause::Io)?;
        self.bytes = copy.metadata()?.len();
        (self.private_folder, self.stored) = (Some(folder), copy);
        Ok(())
    }

    fn read_head(&mut self) -> Result<(), Cause> {
        File::open(&self.stored)?.take(HEAD_BYTES).read_to_end(&mut self.head)?;
        self.packed = self.head.starts_with(GZIP_MAGIC);
        if self.packed {
            self.head.clear();
            let mut gunzip = Gunzip::new(File::open(&self.stored)?);
            (&mut gunzip).take(HEAD_BYTES).read_to_end(&mut self.head).map_err(Cause::Gzip)?;
            self.cut = gunzip.cut;
        }
        match self.head.is_empty() {
            true if self.cut => Err(Cause::NothingLeft),
            true => Err(Cause::Empty),
            false => Ok(()),
        }
    }
}

/// `unreadable` names a failure of `from`, as against one of the temporary folder.
fn private_copy(
    from: &mut impl Read,
    unreadable: fn(io::Error) -> Cause,
) -> Result<(Arc<Temporary>, PathBuf), Cause> {
    let folder = Temporary::private_folder().map_err(Cause::Unpack)?;
    let path = folder.path().join("content");
    let mut to = File::create(&path).map_err(Cause::Unpack)?;
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok((Arc::new(folder), path)),
            Ok(length) => to.write_all(&buffer[..length]).map_err(Cause::Unpack)?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(unreadable(error)),
        }
    }
}

struct Metered<'input> {
    file: File,
    meter: &'input dyn Progress,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&length| self.meter.advance(length as u64))
    }
}

/// Unpacks every member of a gzip stream. Like `gzip`, it gives what there is of a cut stream, and
/// ignores padding after the last member.
struct Gunzip<R> {
    member: Option<GzDecoder<BufReader<R>>>,
    cut: bool,
}

impl<R: Read> Gunzip<R> {
    fn new(packed: R) -> Self {
        let member = GzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, packed));
        Self { member: Some(member), cut: false }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.member.take() {
            match member.read(buffer) {
                Ok(0) if !buffer.is_empty() => {
                    let mut rest = member.into_inner();
                    let another = rest.fill_buf()?.first() == GZIP_MAGIC.first();
                    self.member = another.then(|| GzDecoder::new(rest));
                }
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.cut = true,
                read => {
                    self.member = Some(member);
                    return read;
                }
            }
        }
        Ok(0)
    }
}
