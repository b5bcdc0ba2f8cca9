//! What outputs are called.

use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::render::printable;

/// Parses the value of `-o`.
pub(crate) fn output() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(outside_stores)
}

/// A file among a store's own would replace a run's, or be taken for one.
pub(crate) fn outside_stores(path: PathBuf) -> Result<PathBuf, String> {
    match rtl_store::store_owning(&path) {
        Some(store) if !is_stdout(&path) => {
            Err(format!("the store {} keeps its own files there", shell_word(&store)))
        }
        _ => Ok(path),
    }
}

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
    let looks_like_flag = path.as_os_str().as_encoded_bytes().starts_with(b"-");
    shell_quoted(Path::new(if looks_like_flag { "." } else { "" }).join(path).as_os_str())
}

/// `word` as a shell must be given it. Only `$'..'` can spell what a terminal must not be sent.
pub(crate) fn shell_quoted(word: &OsStr) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._-+=:,".contains(it);
    match word.to_str().filter(|text| printable(text) == *text) {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
