//! Turns the paths that a user gave into a list of files.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Cause, ReadError};

/// A file in a folder that has one of these endings was meant to be a trace.
const TRACE_EXTENSIONS: [&str; 4] = ["rpd", "db", "sqlite", "sqlite3"];

pub(super) struct Found {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    /// The user gave this very file, not a folder around it.
    named: bool,
    /// The other paths that led to it.
    aliases: Vec<PathBuf>,
}

impl Found {
    pub(super) fn is_within(&self, folder: &Path) -> bool {
        self.aliases.iter().chain([&self.path]).any(|path| path.starts_with(folder))
    }

    /// Whether the file only happens to lie in a folder of traces, given why it was not read.
    pub(super) fn is_bystander(&self, cause: &Cause) -> bool {
        !self.named
            && match cause {
                Cause::ForeignDatabase => true,
                Cause::Sqlite(_) | Cause::Unpack(_) => false,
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
    allow_open_files(search.found.len() as u64);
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
            let (path, bytes) = (path.into(), metadata.len());
            self.found.push(Found { path, bytes, named, aliases: Vec::new() });
        } else {
            return Err(Cause::Device);
        }
        Ok(())
    }
}

/// Leaves out what is hidden, such as `.git` and the `._` files of macOS.
fn children(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.file_name()));
    let mut names = names.collect::<Result<Vec<_>, _>>()?;
    names.retain(|name| !name.as_bytes().starts_with(b".") && name != "lost+found");
    names.sort_by_cached_key(|name| (natural_key(name), name.clone()));
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

/// Orders runs of digits by their value, so that `trace_2` precedes `trace_10`.
fn natural_key(name: &OsStr) -> Vec<u8> {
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
    key
}

/// Every file stays open, for what is read from it later, and a large job has more ranks than the
/// usual soft limit allows. Should this fail, the files beyond the limit are reported.
fn allow_open_files(files: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (2 * files).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}
