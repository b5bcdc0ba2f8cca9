//! Outputs appear by rename when complete, and never replace an input.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OutputError {
    #[error("{} is one of the inputs, so it cannot be the output", .0.display())]
    IsInput(PathBuf),
    #[error("{} is a folder; name a file to write", .0.display())]
    IsFolder(PathBuf),
    #[error("cannot write {}", .path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// A file being written. Dropped before [`Self::finish`], it leaves nothing behind, and an earlier
/// file of its name is untouched.
pub struct Output {
    path: PathBuf,
    target: Target,
}

enum Target {
    Renamed {
        draft: NamedTempFile,
        to: PathBuf,
    },
    /// A pipe or a device, such as `/dev/stdout`, which a rename would destroy.
    Direct(File),
}

impl Output {
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self, OutputError> {
        let existing = fs::metadata(path).ok();
        if let Some(existing) = &existing {
            let same = |input: fs::Metadata| {
                (input.dev(), input.ino()) == (existing.dev(), existing.ino())
            };
            if existing.is_dir() {
                return Err(OutputError::IsFolder(path.into()));
            }
            if inputs.into_iter().any(|input| fs::metadata(input).is_ok_and(same)) {
                return Err(OutputError::IsInput(path.into()));
            }
        }
        let target = match existing {
            Some(existing) if !existing.is_file() => File::create(path).map(Target::Direct),
            // Writing through a symbolic link keeps the link.
            Some(_) => fs::canonicalize(path).and_then(Target::beside),
            None => Target::beside(path.into()),
        };
        let target = target.map_err(|source| OutputError::Io { path: path.into(), source })?;
        Ok(Self { path: path.into(), target })
    }

    pub fn file(&self) -> &File {
        match &self.target {
            Target::Renamed { draft, .. } => draft.as_file(),
            Target::Direct(file) => file,
        }
    }

    /// Where the unfinished file is, for writers that open it themselves.
    pub fn draft_path(&self) -> &Path {
        match &self.target {
            Target::Renamed { draft, .. } => draft.path(),
            Target::Direct(_) => &self.path,
        }
    }

    /// Names this file as the one that `source` kept from being written.
    pub fn failure(&self, source: io::Error) -> OutputError {
        OutputError::Io { path: self.path.clone(), source }
    }

    pub fn finish(self) -> Result<(), OutputError> {
        let Target::Renamed { draft, to } = self.target else { return Ok(()) };
        let renamed = draft.persist(to).map(drop);
        renamed.map_err(|failed| OutputError::Io { path: self.path, source: failed.error })
    }
}

impl Target {
    fn beside(to: PathBuf) -> io::Result<Self> {
        let folder = to.parent().filter(|folder| !folder.as_os_str().is_empty());
        let draft = tempfile::Builder::new()
            .prefix(".rtl-")
            .suffix(".part")
            // As for any new file, the umask decides.
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder.unwrap_or(Path::new(".")))
            // The draft's name, which the error carries, would only confuse.
            .map_err(|error| io::Error::from(error.kind()))?;
        Ok(Self::Renamed { draft, to })
    }
}
