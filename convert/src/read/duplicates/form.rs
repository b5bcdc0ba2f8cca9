//! Whether two files may be one run that was saved in two ways.

use std::ffi::OsStr;

use rtl_model::{FileFormat, PackedPart};

use super::content::is_export;
use crate::read::rocprof;

pub(super) struct Form {
    /// `None` for any dialect of RPD.
    format: Option<FileFormat>,
    is_export: bool,
    is_rocprof: bool,
    ops: usize,
    /// The file's name as it is unpacked.
    name: String,
    /// Compressed, or in an archive.
    is_packed: bool,
}

impl Form {
    pub(super) fn of(part: &PackedPart) -> Self {
        let (path, format) = (&part.source.path, part.source.format);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let unpacked = [".gz", ".zst"].iter().find_map(|end| name.strip_suffix(end));
        let is_archived = path.parent().is_some_and(|folder| folder.iter().any(is_archive));
        Self {
            format: (!format.is_rpd() || format == FileFormat::Spool).then_some(format),
            is_export: is_export(part),
            is_rocprof: rocprof::wrote(part),
            ops: part.op_count(),
            name: unpacked.unwrap_or(&name).into(),
            is_packed: unpacked.is_some() || is_archived,
        }
    }

    /// Whether equal times are enough to make two files one run. Of one format under unrelated
    /// names, they may be ranks, so their names and threads must agree too.
    pub(super) fn is_other_than(&self, other: &Self) -> bool {
        let is_merged = self.is_rocprof && self.ops != other.ops;
        self.format != other.format
            || self.is_export
            || other.is_export
            || is_merged
            || (self.is_packed || other.is_packed) && self.name == other.name
    }
}

fn is_archive(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.contains(".tar") || name.ends_with(".tgz")
}
