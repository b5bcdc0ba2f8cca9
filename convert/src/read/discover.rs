//! Turns the paths that a user gave into a list of files.
//!
//! Folders are searched in natural order, and a file that is reached twice is read once. Files that
//! are no traces are skipped quietly, but for a broken SQLite file, or an empty or unreadable one
//! with a database's ending. An archive beside traces is opened only if it is named.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Cause, ReadError};
use crate::temporary::Temporary;

/// `trace.db` is kept as `trace.db.earlier-1`, which `*.db` does not match.
pub const EARLIER: &str = ".earlier-";

/// A file in a folder that has one of these endings was meant to be a trace.
const TRACE_EXTENSIONS: [&str; 4] = ["rpd", "db", "sqlite", "sqlite3"];

pub(super) struct Found {
    /// As the user knows it. A member of an archive lies under the archive's path.
    pub(super) path: PathBuf,
    pub(super) stored: PathBuf,
    pub(super) bytes: u64,
    /// Holds `stored`, for a member of an archive.
    pub(super) private_folder: Option<Arc<Temporary>>,
    /// Its archive ends inside it.
    pub(super) cut: bool,
    /// The user gave this very file, not a folder around it.
    pub(super) named: bool,
    /// The other paths that led to it.
    pub(super) aliases: Vec<PathBuf>,
}

impl Found {
    pub(super) fn at(path: &Path, bytes: u64, named: bool) -> Self {
        let (path, stored) = (path.into(), path.into());
        Self { path, stored, bytes, private_folder: None, cut: false, named, aliases: Vec::new() }
    }

    pub(super) fn member(
        path: PathBuf,
        stored: PathBuf,
        bytes: u64,
        cut: bool,
        folder: Arc<Temporary>,
    ) -> Self {
        Self { stored, cut, private_folder: Some(folder), ..Self::at(&path, bytes, false) }
    }

    /// Whether the file only happens to lie in a folder of traces, given why it was not read.
    pub(super) fn is_bystander(&self, cause: &Cause) -> bool {
        !self.named
            && match cause {
                Cause::ForeignDatabase => true,
                Cause::Sqlite(_) | Cause::Unpack(_) | Cause::CutHeader | Cause::Unanalysable(_) => {
                    false
                }
                _ => !has_trace_name(&self.path),
            }
    }
}

fn has_trace_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let packed =
        [".gz", ".zst", ".xz", ".bz2", ".zip"].iter().find_map(|end| name.strip_suffix(end));
    let extension = packed.unwrap_or(&name).rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|extension| TRACE_EXTENSIONS.contains(&extension)) && name != "thumbs.db"
}

/// Each file once, in the order given; within folders, in natural order.
pub(super) fn files(paths: &[PathBuf]) -> (Vec<Found>, Vec<ReadError>) {
    let mut search = Search::default();
    for path in paths {
        search.folders.clear();
        search.visit(path, true);
    }
    (search.found, search.failures)
}

/// A device and an inode.
type Identity = (u64, u64);

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    failures: Vec<ReadError>,
    places: HashMap<Identity, usize>,
    /// Links may lead round in a circle.
    folders: HashSet<Identity>,
}

impl Search {
    fn visit(&mut self, path: &Path, named: bool) {
        if let Err(cause) = self.try_visit(path, named)
            && (named || has_trace_name(path) || path.is_dir())
        {
            self.failures.push(ReadError::new(path, cause));
        }
    }

    fn try_visit(&mut self, path: &Path, named: bool) -> Result<(), Cause> {
        let metadata = fs::metadata(path)?;
        let identity = (metadata.dev(), metadata.ino());
        if metadata.is_dir() {
            if self.folders.insert(identity) {
                children(path)?.iter().for_each(|child| self.visit(child, false));
            }
        } else if let Some(&place) = self.places.get(&identity) {
            self.found[place].named |= named;
            self.found[place].aliases.push(path.into());
        } else if metadata.is_file() || (named && metadata.file_type().is_fifo()) {
            self.places.insert(identity, self.found.len());
            self.found.push(Found::at(path, metadata.len(), named));
        } else {
            return Err(Cause::Device);
        }
        Ok(())
    }
}

/// Such as `.git`, the `._` files of macOS, and the earlier runs that `rtl trace` has set aside.
pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".")
        || name == "lost+found"
        || name.to_string_lossy().contains(EARLIER)
}

fn children(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.file_name()));
    let mut names = names.collect::<Result<Vec<_>, _>>()?;
    // What `rtl trace` is still recording may already be in the trace beside it.
    let is_recording = |name: &OsStr| {
        name.to_string_lossy().contains(".recording-") && folder.join(name).join("journal").exists()
    };
    names.retain(|name| !is_hidden(name) && !is_recording(name));
    names.sort_by_cached_key(|name| natural_order(name));
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

/// Orders runs of digits by their value, so that `trace_2` precedes `trace_10`.
pub(super) fn natural_order(name: &OsStr) -> (Vec<u8>, OsString) {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            key.extend([b'0', digits.len() as u8]);
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    (key, name.into())
}

/// Every file stays open, for what is read from it later, and a large job has more ranks than the
/// usual soft limit allows. Should this fail, the files beyond the limit are reported.
pub(super) fn allow_open_files(files: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (2 * files).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}
