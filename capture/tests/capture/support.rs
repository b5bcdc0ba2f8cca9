//! Builds the library and the test programs, and runs them.

mod recording;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

use rtl_spool::{Control, spools_in};
use tempfile::TempDir;

pub(crate) use self::recording::{Logged, Recording};

fn sources() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folder of the runtime's libraries, unless it is the system's.
fn runtime_under_test() -> Option<String> {
    env::var("RTL_TEST_ROCM").ok()
}

fn folder_for(runtime: Option<&str>) -> PathBuf {
    let runtime = runtime.unwrap_or_default().replace('/', "-");
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("capture{runtime}"))
}

/// Holds `librtl.so`, and the programs for the runtime under test.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = folder_for(runtime_under_test().as_deref());
    fs::create_dir_all(&folder).unwrap();
    crate::compile::library(sources(), &folder, None).unwrap_or_else(|error| panic!("{error}"));
    folder
});

pub(crate) fn library() -> PathBuf {
    BUILT.join("librtl.so")
}

/// The path of something that the Makefile builds, up to date.
pub(crate) fn built(name: &str) -> PathBuf {
    built_for(runtime_under_test().as_deref(), name)
}

fn built_for(runtime: Option<&str>, name: &str) -> PathBuf {
    static MADE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    LazyLock::force(&BUILT);
    let folder = folder_for(runtime);
    let path = folder.join(name);
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    if !made.contains(&path) {
        let mut make = Command::new("make");
        make.current_dir(sources().join("tests")).env("OUT", folder).arg(&path);
        let output = make.envs(runtime.map(|it| ("ROCM", it))).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "cannot build {name}; is scripts/setup done?\n{errors}");
        made.push(path.clone());
    }
    path
}

/// A launcher's folder, and the settings of the programs that record into it.
pub(crate) struct Run {
    folder: TempDir,
    pub(crate) control: Control,
    settings: Vec<(String, Option<String>)>,
    runtime: Option<String>,
}

impl Run {
    pub(crate) fn new() -> Self {
        Self::limited(None)
    }

    pub(crate) fn limited(max_bytes: Option<u64>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let control = Control::create(folder.path(), max_bytes, false).unwrap();
        Self { folder, control, settings: Vec::new(), runtime: runtime_under_test() }
    }

    /// On the ROCr that `scripts/setup` fetches, if it is there and no other is under test.
    pub(crate) fn on_recent_runtime(mut self) -> Self {
        let fetched = crate::skip::repository().join(".venv/rocr/lib");
        if self.runtime.is_none() && fetched.is_dir() {
            self.runtime = Some(fetched.to_str().unwrap().to_owned());
        }
        self
    }

    pub(crate) fn built(&self, name: &str) -> PathBuf {
        built_for(self.runtime.as_deref(), name)
    }

    /// One run on a GPU that waits for the doorbell, and one on a GPU that does not.
    pub(crate) fn on_both_gpus() -> [Self; 2] {
        [Self::new(), Self::new().with("SIMULATOR_EAGER", "1")]
    }

    pub(crate) fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push((variable.into(), Some(value.as_ref().to_str().unwrap().into())));
        self
    }

    pub(crate) fn without(mut self, variable: &str) -> Self {
        self.settings.push((variable.into(), None));
        self
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    fn command(&self, program: &str, scenario: &str) -> Command {
        let mut command = Command::new(self.built(program));
        if ["queues", "newer", "streams", "embedded"].contains(&program) {
            for code in ["first.hsaco", "second.hsaco"] {
                self.built(code);
            }
            command = Command::new(self.built("simulate"));
            command.arg(self.built(program));
        }
        command.arg(scenario).current_dir(self.path()).env("RTL_SPOOL", self.path());
        command.env("LD_PRELOAD", library()).env("HSA_TOOLS_LIB", library());
        command.env("SIMULATOR_LOG", self.path().join("log")).env("TIME_LIMIT", "120");
        for (variable, value) in &self.settings {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        command
    }

    pub(crate) fn output(&self, program: &str, scenario: &str) -> Output {
        self.command(program, scenario).output().unwrap()
    }

    /// Runs a scenario to a clean end, and returns what it printed.
    pub(crate) fn finish(&self, program: &str, scenario: &str) -> String {
        let Output { status, stdout, stderr } = self.output(program, scenario);
        assert!(status.success(), "{scenario}: {status}\n{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    pub(crate) fn start(&self, program: &str, scenario: &str) -> Running {
        let mut command = self.command(program, scenario);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Running { lines: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub(crate) fn spools(&self) -> Vec<PathBuf> {
        spools_in(self.path()).unwrap()
    }

    /// Every process's recording, oldest first.
    pub(crate) fn recordings(&self) -> Vec<Recording> {
        let mut all: Vec<_> = self.spools().iter().map(|path| Recording::read(path)).collect();
        all.sort_by_key(|recording| recording.header.started);
        all
    }

    pub(crate) fn recording(&self) -> Recording {
        let mut all = self.recordings();
        assert_eq!(all.len(), 1);
        all.remove(0)
    }

    /// What the simulated GPU ran of this kind, by start. The runtime's own kernels, which run on
    /// queues that no tool sees, are left out: they alone are 2,048 wide.
    pub(crate) fn logged(&self, kind: &str) -> Vec<Logged> {
        let log = fs::read_to_string(self.path().join("log")).unwrap();
        // A kill may cut the last line.
        let whole = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let mut all: Vec<_> = whole.filter_map(|line| Logged::parse(line, kind)).collect();
        all.retain(|logged| kind != "kernel" || logged.size != 2048);
        all.sort();
        all
    }

    /// Checks that the spools hold exactly the log's kernels, and that nothing was lost.
    pub(crate) fn exact(&self, count: usize) -> Vec<Recording> {
        let recordings = self.recordings();
        for Recording { header, .. } in &recordings {
            assert_eq!((header.losses().collect::<Vec<_>>(), header.in_flight), (vec![], 0));
        }
        let mut recorded: Vec<_> = recordings.iter().flat_map(Recording::as_logged).collect();
        recorded.sort();
        let logged = self.logged("kernel");
        assert_eq!((recorded.len(), logged.len()), (count, count));
        recorded.iter().zip(&logged).for_each(|(recorded, logged)| assert_eq!(recorded, logged));
        recordings
    }

    /// As [`Self::exact`], for programs that name a range for each launch.
    pub(crate) fn exact_and_marked(&self, count: usize) -> Vec<Recording> {
        let recordings = self.exact(count);
        recordings.iter().for_each(Recording::check_markers);
        recordings
    }
}

pub(crate) struct Running {
    pub(crate) child: Child,
    lines: BufReader<ChildStdout>,
}

impl Running {
    /// Empty once the program has ended.
    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    /// Lets a program that waits in `meet` go on.
    pub(crate) fn proceed(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    pub(crate) fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
