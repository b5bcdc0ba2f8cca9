//! Puts the files that are embedded in the binary where a workload can load them.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::{Error, naming};

const FOR_PYTHON: [(&str, &str); 2] = [
    ("sitecustomize.py", include_str!("../python/sitecustomize.py")),
    ("operators.cpp", include_str!("../python/operators.cpp")),
];

/// The files stay after the run: what the workload leaves running still has them in its
/// environment. They are in a folder named after their content, so versions do not collide.
#[derive(Debug)]
pub struct Installed(PathBuf);

impl Installed {
    pub fn new(library: &[u8]) -> Result<Self, Error> {
        if library.is_empty() {
            return Err(Error::Unsupported);
        }
        let mut digest = Sha256::new_with_prefix(library);
        FOR_PYTHON.iter().for_each(|(_, text)| digest.update(text));
        let digest = digest.finalize();
        let version: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let install = |cache: PathBuf| {
            prepare(&cache).ok().filter(|&is_usable| is_usable)?;
            let this = Self(cache.join(&version));
            place(&this.library(), library).ok()?;
            for (name, text) in FOR_PYTHON {
                place(&this.python_path().join(name), text.as_bytes()).ok()?;
            }
            Some(this)
        };
        caches().find_map(install).ok_or(Error::NowhereToInstall)
    }

    pub fn library(&self) -> PathBuf {
        self.0.join("librtl.so")
    }

    pub(crate) fn python_path(&self) -> PathBuf {
        self.0.join("python")
    }
}

fn caches() -> impl Iterator<Item = PathBuf> {
    let under = |variable, name| env::var_os(variable).map(|folder| Path::new(&folder).join(name));
    let own = format!("rtl-{}", rustix::process::geteuid().as_raw());
    let temporary = [env::temp_dir(), "/var/tmp".into()].map(|folder| Some(folder.join(&own)));
    // Spaces and colons separate the entries of `LD_PRELOAD`, and nothing quotes them.
    let is_listable =
        |path: &PathBuf| !path.as_os_str().as_bytes().iter().any(|it| b" :".contains(it));
    [under("XDG_CACHE_HOME", "rtl"), under("HOME", ".cache/rtl")]
        .into_iter()
        .chain(temporary)
        .flatten()
        .filter(move |path| path.is_absolute() && is_listable(path))
}

/// Makes the folder, and says whether code can be loaded from it that nobody else can replace.
fn prepare(cache: &Path) -> io::Result<bool> {
    DirBuilder::new().recursive(true).mode(0o755).create(cache)?;
    let folder = fs::symlink_metadata(cache)?;
    let is_ours = folder.uid() == rustix::process::geteuid().as_raw() && folder.mode() & 0o022 == 0;
    #[cfg(target_os = "linux")]
    if rustix::fs::statvfs(cache)?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC) {
        return Ok(false);
    }
    Ok(folder.is_dir() && is_ours)
}

/// Ranks may do this at the same time, and another run may have the file mapped.
fn place(path: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|found| found == content) {
        return Ok(());
    }
    let folder = naming::parent(path);
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let mut draft = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}
