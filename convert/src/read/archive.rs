//! Unpacks a tar archive into a private folder.
//!
//! Members are stored under numbers. Their own names are only shown, so none can lead elsewhere.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::discover::{self, Found};
use super::input::{Input, copy_to};
use super::{Cause, limits};
use crate::temporary::Temporary;

/// SQLite finds these by the name of their database.
const SIDECARS: [&str; 2] = ["-wal", "-journal"];

pub(super) struct Members {
    /// In the order in which a folder of them would be read.
    pub(super) files: Vec<Found>,
    pub(super) cut: bool,
}

pub(super) fn is_tar(input: &Input) -> bool {
    input.head.get(257..262) == Some(b"ustar")
}

pub(super) fn unpack(input: &Input) -> Result<Members, Cause> {
    let folder = Arc::new(Temporary::private_folder().map_err(Cause::Unpack)?);
    let mut unpacker = Unpacker { folder, stored: HashMap::default(), files: HashMap::default() };
    let mut archive = tar::Archive::new(Watched { inner: input.stream()?, ended: false });
    let unpacked = unpacker.unpack_all(&mut archive, &input.path);
    // A whole archive has an end marker, at which reading stops.
    let Watched { inner: mut rest, ended: cut } = archive.into_inner();
    match unpacked {
        Err(Cause::Io(_)) if cut => {}
        Err(Cause::Io(error)) if error.raw_os_error().is_none() => {
            return Err(Cause::Corrupt("tar", error));
        }
        unpacked => unpacked?,
    }
    // The checksum of compressed data comes last.
    io::copy(&mut rest, &mut io::sink())?;
    let mut files: Vec<_> = unpacker.files.into_values().collect();
    files.sort_by_cached_key(|file| {
        file.path.iter().map(discover::natural_order).collect::<Vec<_>>()
    });
    Ok(Members { files, cut })
}

struct Unpacker {
    folder: Arc<Temporary>,
    /// The number of each name, which a database shares with its sidecars.
    stored: HashMap<Vec<u8>, usize>,
    /// A later member replaces an earlier one of its name.
    files: HashMap<PathBuf, Found>,
}

impl Unpacker {
    fn unpack_all(
        &mut self,
        archive: &mut tar::Archive<impl Read>,
        at: &Path,
    ) -> Result<(), Cause> {
        let mut holes = 0_u64;
        for (count, entry) in archive.entries()?.enumerate() {
            let mut entry = entry?;
            if count >= limits::ARCHIVE_MEMBERS {
                let limit = limits::ARCHIVE_MEMBERS;
                return Err(Cause::Limit(format!("it has more than {limit} members")));
            }
            let kind = entry.header().entry_type();
            if kind.is_gnu_sparse() {
                holes =
                    holes.saturating_add(entry.size().saturating_sub(entry.header().entry_size()?));
            }
            if holes > limits::UNSUSPICIOUS_BYTES {
                let limit = limits::UNSUSPICIOUS_BYTES >> 20;
                return Err(Cause::Limit(format!(
                    "its sparse files have over {limit} MiB of holes"
                )));
            }
            let is_file = kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous();
            let Some(name) = shown_name(&entry.path()?).filter(|_| is_file) else { continue };
            let (path, stored) = (at.join(&name), self.place_for(&name));
            let bytes = copy_to(&mut entry, &stored)?;
            let cut = bytes < entry.size();
            let member = Found::member(path.clone(), stored, bytes, cut, self.folder.clone());
            self.files.insert(path, member);
        }
        Ok(())
    }

    fn place_for(&mut self, name: &Path) -> PathBuf {
        let name = name.as_os_str().as_bytes();
        let sidecar = SIDECARS.into_iter().find(|end| name.ends_with(end.as_bytes())).unwrap_or("");
        let next = self.stored.len();
        let number = self.stored.entry(name[..name.len() - sidecar.len()].into()).or_insert(next);
        self.folder.path().join(format!("{number}{sidecar}"))
    }
}

/// `None` for what a search of a folder would leave out.
fn shown_name(name: &Path) -> Option<PathBuf> {
    let parts = name.components().filter(|part| matches!(part, Component::Normal(_)));
    let name: PathBuf = parts.collect();
    (name.file_name().is_some() && !name.iter().any(discover::is_hidden)).then_some(name)
}

/// Notes whether a read met the end.
struct Watched<R> {
    inner: R,
    ended: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.ended |= length == 0 && !buffer.is_empty();
        Ok(length)
    }
}
