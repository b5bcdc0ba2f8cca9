//! One input file, opened far enough to tell its format.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rtl_model::{FileFormat, Progress, Silent, Source};
use rustix::fs::{Mode, OFlags};

use super::Cause;
use super::discover::Found;
use super::meter::Meter;
use super::stream::BUFFER_BYTES;
pub(super) use super::stream::Stream;
use crate::sqlite::{self, Database};
use crate::temporary::Temporary;

const HEAD_BYTES: u64 = 64 << 10;

pub(super) struct Input<'run> {
    /// As the user knows it.
    pub(super) path: PathBuf,
    /// The start of [`Self::stream`]. Never empty.
    pub(super) head: Vec<u8>,
    /// Open if the content is a SQLite database.
    pub(super) database: Option<Database>,
    /// Holds [`Self::content`] where that is a copy. Keep it for as long as that is read.
    pub(super) private_folder: Option<Arc<Temporary>>,
    /// The compressed stream or the archive around it ends early. Known once [`Self::content`] was called.
    pub(super) cut: bool,
    /// Readers advance it by the bytes that they have read.
    pub(super) meter: Meter<'run>,
    pub(super) bytes: u64,
    stored: PathBuf,
    /// The stored file is compressed.
    packed: bool,
    stored_is_cut: bool,
}

impl<'run> Input<'run> {
    pub(super) fn open(file: &Found, progress: &'run dyn Progress) -> Result<Self, Cause> {
        let mut input = Self {
            path: file.path.clone(),
            head: Vec::new(),
            database: None,
            private_folder: file.private_folder.clone(),
            cut: file.cut,
            meter: Meter::new(progress, file.bytes),
            bytes: file.bytes,
            stored: file.stored.clone(),
            packed: false,
            stored_is_cut: file.cut,
        };
        if !file.stored.is_file() {
            input.drain_pipe()?;
        }
        input.read_head()?;
        if input.head.starts_with(sqlite::MAGIC) {
            input.database = Some(Database::open(input.content()?)?);
        }
        Ok(input)
    }

    pub(super) fn source(&self, format: FileFormat) -> Source {
        Source { path: self.path.clone(), format, bytes: self.bytes, ..Source::default() }
    }

    /// The content from its start: decompressed, and as UTF-8 with no byte-order mark if it is
    /// text. Reading advances [`Self::meter`].
    pub(super) fn stream(&self) -> Result<Stream<'_>, Cause> {
        Stream::open(&self.stored, self.stored_is_cut, &self.meter)
    }

    /// A plain file that holds the content, decompressed. The first call may have to make it.
    pub(super) fn content(&mut self) -> Result<&Path, Cause> {
        if self.packed {
            let mut stream = self.stream()?;
            let (folder, copy) = private_copy(&mut stream)?;
            let cut = stream.is_cut();
            drop(stream);
            (self.cut, self.stored_is_cut) = (cut, cut);
            (self.private_folder, self.stored, self.packed) = (Some(folder), copy, false);
        }
        Ok(&self.stored)
    }

    /// From here on, the content is a database that was made from it.
    pub(super) fn replace_with_database(
        &mut self,
        folder: Arc<Temporary>,
        path: PathBuf,
    ) -> Result<(), Cause> {
        self.database = Some(Database::open(&path)?);
        (self.private_folder, self.stored, self.cut) = (Some(folder), path, false);
        Ok(())
    }

    fn drain_pipe(&mut self) -> Result<(), Cause> {
        // A plain `open` would wait for ever on a pipe that nobody writes to.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let pipe = rustix::fs::open(&self.path, flags, Mode::empty()).map_err(io::Error::from)?;
        rustix::fs::fcntl_setfl(&pipe, OFlags::empty()).map_err(io::Error::from)?;
        let (folder, copy) = private_copy(&mut File::from(pipe))?;
        self.bytes = copy.metadata()?.len();
        (self.private_folder, self.stored) = (Some(folder), copy);
        Ok(())
    }

    fn read_head(&mut self) -> Result<(), Cause> {
        let mut stream = Stream::open(&self.stored, self.stored_is_cut, &Silent)?;
        (&mut stream).take(HEAD_BYTES).read_to_end(&mut self.head)?;
        (self.packed, self.cut) = (stream.is_compressed(), stream.is_cut());
        match self.head.is_empty() {
            true if self.cut => Err(Cause::NothingLeft),
            true => Err(Cause::Empty),
            false => Ok(()),
        }
    }
}

fn private_copy(from: &mut impl Read) -> Result<(Arc<Temporary>, PathBuf), Cause> {
    let folder = Temporary::private_folder().map_err(Cause::Unpack)?;
    let path = folder.path().join("content");
    copy_to(from, &path)?;
    Ok((Arc::new(folder), path))
}

/// Unlike `io::copy`, tells a failure of `from` from one of the temporary folder.
pub(super) fn copy_to(from: &mut impl Read, path: &Path) -> Result<u64, Cause> {
    let mut to = File::create(path).map_err(Cause::Unpack)?;
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut copied = 0;
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(copied),
            Ok(length) => {
                to.write_all(&buffer[..length]).map_err(Cause::Unpack)?;
                copied += length as u64;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}
