//! Runs `rtl` in a folder of the test's own.

mod perfetto;
mod rpd;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::skip::real_traces;
pub(crate) use crate::skip::skipped;
pub(crate) use perfetto::Perfetto;
pub(crate) use rpd::{Dialect, Rpd};

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The names in the folder, sorted.
    pub(crate) fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rtl"));
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env("XDG_STATE_HOME", self.path(".state")).env_remove("CLICOLOR_FORCE");
        command
    }

    pub(crate) fn rtl(&self, args: &[impl AsRef<OsStr>]) -> Outcome {
        Outcome::of(self.command().args(args))
    }

    /// Runs a command that must succeed, with `--format json`.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.rtl(&[args, &["--format", "json"]].concat()).success()).unwrap()
    }

    /// The rows of a query, each as an array, to compare with `json!([[..], ..])`. `args` holds the
    /// traces and any flags.
    #[track_caller]
    pub(crate) fn query(&self, args: &[&str], sql: &str) -> Value {
        let rows = self.json(&[&["sql"], args, &["-c", sql]].concat());
        let values = |row: &Value| row.as_object().unwrap().values().cloned().collect::<Value>();
        rows.as_array().unwrap().iter().map(values).collect()
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Stdout of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Stderr of a command that must have exited with `status`.
    #[track_caller]
    pub(crate) fn failure(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self.stderr
    }
}

/// A path under the real recordings, which are not part of the repository. Where they are missing,
/// says that the test is skipped.
pub(crate) fn real_trace(path: &str) -> Option<String> {
    let traces = real_traces();
    if !traces.is_dir() {
        skipped("there is no ../shared/traces");
        return None;
    }
    Some(traces.join(path).to_str().unwrap().to_owned())
}

/// `RTL_TEST_PYTHON`, or the CPU build that `scripts/setup` fetches, or `python3`.
pub(crate) fn python_with_torch() -> Option<String> {
    const FETCHED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.venv/pytorch/bin/python");
    let usual = if std::path::Path::new(FETCHED).exists() { FETCHED } else { "python3" };
    let python = std::env::var("RTL_TEST_PYTHON").unwrap_or_else(|_| usual.to_owned());
    let probe = "from importlib.metadata import version as v\n\
                 exit([int(part) for part in v('torch').split('.')[:2]] < [2, 5])";
    if Command::new(&python).args(["-c", probe]).output().unwrap().status.success() {
        return Some(python);
    }
    skipped("no PyTorch 2.5 or later: run scripts/setup, or set RTL_TEST_PYTHON");
    None
}
