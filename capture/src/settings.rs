//! What the environment asks for. It is read when the library loads, since the workload may later
//! change its environment or its folder.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rtl_spool::env::{self, Mode};
use rtl_spool::layout::control;

use crate::sys::{self, Mapping};

pub(crate) struct Settings {
    pub(crate) destination: Destination,
    pub(crate) mode: Mode,
    pub(crate) keep_arguments: bool,
    debug: bool,
    control: Option<Mapping>,
    /// Set through roctx. Recording needs the consent of both the workload and the launcher.
    pub(crate) paused_by_workload: AtomicBool,
}

pub(crate) enum Destination {
    /// A launcher's folder.
    Folder(PathBuf),
    /// A path that may hold `%p`, and the folder that it is relative to.
    File { pattern: PathBuf, relative_to: PathBuf, asked_for: bool },
}

#[inline]
pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| sys::unnoticed(Settings::from_environment))
}

/// Writes a line to stderr. Unlike `eprintln!`, it takes no lock, and a closed stderr is no error.
pub(crate) fn say(message: std::fmt::Arguments<'_>) {
    use std::os::fd::AsFd;
    if let Ok(stderr) = std::io::stderr().as_fd().try_clone_to_owned() {
        let line = format!("rtl[{}]: {message}\n", std::process::id());
        let _ = sys::unnoticed(|| File::from(stderr).write_all(line.as_bytes()));
    }
}

impl Settings {
    fn from_environment() -> Self {
        let path = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let relative_to = std::env::current_dir().unwrap_or_default();
        let folder = path(env::SPOOL).map(|folder| relative_to.join(folder));
        let output = path(env::OUTPUT).or_else(|| path(env::OLD_OUTPUT));
        Self {
            control: folder.as_deref().and_then(map_control),
            destination: folder.map(Destination::Folder).unwrap_or_else(|| Destination::File {
                asked_for: output.is_some(),
                pattern: output.unwrap_or_else(|| env::DEFAULT_OUTPUT.into()),
                relative_to,
            }),
            mode: mode(),
            keep_arguments: env::is_set(env::KEEP_ARGUMENTS),
            debug: env::is_set(env::DEBUG),
            paused_by_workload: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        !self.paused_by_workload.load(Relaxed)
            && self.control.as_ref().is_none_or(|map| map.byte(control::PAUSED).load(Relaxed) == 0)
    }

    pub(crate) fn has_launcher(&self) -> bool {
        matches!(self.destination, Destination::Folder(_))
    }

    /// A word of the control file, which all of the launcher's processes share.
    pub(crate) fn shared(&self, at: usize) -> Option<&AtomicU64> {
        self.control.as_ref().map(|map| map.word(at))
    }

    pub(crate) fn debug(&self, message: std::fmt::Arguments<'_>) {
        if self.debug {
            say(message);
        }
    }

    /// Reports trouble. A launcher reads it from the spool and reports it once, for all processes.
    pub(crate) fn warn(&self, message: std::fmt::Arguments<'_>) {
        if self.debug || !self.has_launcher() {
            say(message);
        }
    }
}

fn mode() -> Mode {
    let name = std::env::var_os(env::MODE).unwrap_or_default();
    name.to_str().and_then(Mode::from_name).unwrap_or_else(|| {
        if !name.is_empty() {
            say(format_args!("{} is {name:?}, which is no mode; using hip", env::MODE));
        }
        Mode::default()
    })
}

fn map_control(folder: &Path) -> Option<Mapping> {
    let path = folder.join(control::FILE_NAME);
    let mut file = File::options().read(true).write(true).open(path).ok()?;
    let mut bytes = [0; control::BYTES];
    file.read_exact(&mut bytes).ok().filter(|()| bytes.starts_with(control::MAGIC))?;
    Mapping::new(&file, 0, control::BYTES).ok()
}
