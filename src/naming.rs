//! What outputs are called.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::render::printable;

/// The path must then not be printed after the output.
pub(crate) fn is_stdout(path: &Path) -> bool {
    if path == Path::new("-") {
        return true;
    }
    let stdout =
        io::stdout().as_fd().try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    path.starts_with("/dev") && fs::metadata(path).ok().map(identity) == stdout.ok().map(identity)
}

/// In the current folder, after the first trace.
pub(crate) fn default_name(traces: &[PathBuf], ending: &str) -> PathBuf {
    let mut name = traces.first().and_then(|trace| stem(trace)).unwrap_or_else(|| "trace".into());
    if traces.len() > 1 {
        name.push(format!("-and-{}-more", traces.len() - 1));
    }
    name.push(ending);
    name.into()
}

/// A folder's or stored run's name, or a file's without its extension and that of its compression.
fn stem(trace: &Path) -> Option<OsString> {
    if let Some(address) = rtl_store::Address::parse(trace) {
        return Some(address.run.replace(['/', '=', ','], "-").into());
    }
    if trace.is_dir() {
        return trace
            .file_name()
            .map(OsString::from)
            .or_else(|| Some(trace.canonicalize().ok()?.file_name()?.into()));
    }
    let compressed =
        trace.extension().is_some_and(|extension| extension == "gz" || extension == "zst");
    let name = if compressed { Path::new(trace.file_stem()?) } else { trace };
    name.file_stem().map(OsString::from)
}

/// `path` as it can be pasted into a shell.
pub(crate) fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let path = format!("{}{}", if path.starts_with('-') { "./" } else { "" }, printable(&path));
    if path.chars().all(|character| character.is_alphanumeric() || "/._-+".contains(character)) {
        return path;
    }
    format!("'{}'", path.replace('\'', r"'\''"))
}
