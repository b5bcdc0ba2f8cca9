use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;

use crate::support::{Outcome, Sandbox};

pub(super) const WORKLOAD: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/trace/workload.py");

/// The interpreter itself: a version manager's wrapper is slow, and runs under capture too.
pub(super) static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8(found.unwrap().stdout).unwrap().trim().to_owned()
});

/// The folder with the simulated driver, and the HIP program of the library's tests.
pub(super) static SIMULATOR: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("capture");
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("capture/tests");
    let made = Command::new("make")
        .current_dir(sources)
        .env("OUT", &folder)
        .args(["hip", "whatif"])
        .output();
    let made = made.unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    folder
});

/// `rtl` with its own cache, and nothing of this machine's job, tracers or sensors.
pub(super) fn rtl(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command();
    let prefixes = ["RTL_", "HSA_", "SLURM_", "OMPI_", "PMI", "RANK", "WORLD_SIZE", "LOCAL_RANK"];
    for (variable, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| variable.to_string_lossy().starts_with(prefix)) {
            command.env_remove(variable);
        }
    }
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("RTL_SYSROOT", sandbox.path(".root")).args(args);
    command
}

/// `rtl trace FLAGS workload.py STEPS`, each split at spaces.
pub(super) fn trace(sandbox: &Sandbox, flags: &str, steps: &str) -> Command {
    let mut command = rtl(sandbox, &["trace"]);
    command.args(flags.split_whitespace()).args([&PYTHON, WORKLOAD]).args(steps.split(' '));
    command
}

pub(super) trait Launch {
    fn simulated(&mut self, sandbox: &Sandbox) -> &mut Self;
    fn outcome(&mut self) -> Outcome;
    fn start(&mut self) -> Running;
}

impl Launch for Command {
    fn simulated(&mut self, sandbox: &Sandbox) -> &mut Self {
        self.env("LD_PRELOAD", SIMULATOR.join("simulator.so"));
        self.env("SIMULATOR_LOG", sandbox.path(".log"))
    }

    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8);
        Outcome { status: output.status.code(), stdout: stdout.unwrap(), stderr: stderr.unwrap() }
    }

    fn start(&mut self) -> Running {
        let piped = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.process_group(0).spawn().unwrap();
        Running {
            stdin: child.stdin.take(),
            stdout: BufReader::new(child.stdout.take().unwrap()),
            stderr: BufReader::new(child.stderr.take().unwrap()),
            child,
        }
    }
}

/// Dropping it closes the workload's input, so that it runs to its end.
pub(super) struct Running {
    pub(super) child: Child,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr: BufReader<ChildStderr>,
}

/// What follows `start` in the next line that has it.
#[track_caller]
fn after(from: &mut impl BufRead, start: &str) -> String {
    let mut seen = String::new();
    loop {
        let line = seen.len();
        assert!(from.read_line(&mut seen).unwrap() > 0, "no {start:?} in {seen:?}");
        if let Some((_, rest)) = seen[line..].split_once(start) {
            return rest.trim().to_owned();
        }
    }
}

impl Running {
    #[track_caller]
    pub(super) fn printed(&mut self, start: &str) -> String {
        after(&mut self.stdout, start)
    }

    #[track_caller]
    pub(super) fn said(&mut self, start: &str) -> String {
        after(&mut self.stderr, start)
    }

    /// Waits for the workload's next `meet`, and returns its process id.
    #[track_caller]
    pub(super) fn meet(&mut self) -> u32 {
        self.printed("met ").parse().unwrap()
    }

    pub(super) fn proceed(&mut self) {
        self.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    pub(super) fn signal(&self, name: &str) {
        let mut kill = Command::new("sh");
        kill.args(["-c", &format!("kill -s {name} {}", self.child.id())]);
        assert!(kill.status().unwrap().success());
    }

    pub(super) fn finish(mut self) -> Outcome {
        self.stdin = None;
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.stdout.read_to_string(&mut stdout).unwrap();
        self.stderr.read_to_string(&mut stderr).unwrap();
        Outcome { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

#[track_caller]
pub(super) fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A query's rows as SQLite itself reads the file.
#[track_caller]
pub(super) fn sqlite(sandbox: &Sandbox, trace: &str, query: &str) -> Value {
    assert!(sandbox.path(trace).exists(), "{:?}", sandbox.files());
    let database = Connection::open(sandbox.path(trace)).unwrap();
    let mut statement = database.prepare(query).unwrap();
    let columns = statement.column_count();
    let value = |value: ValueRef| match value {
        ValueRef::Integer(value) => value.into(),
        ValueRef::Real(value) => value.into(),
        ValueRef::Text(text) => str::from_utf8(text).unwrap().into(),
        _ => Value::Null,
    };
    let row =
        |row: &rusqlite::Row| Ok((0..columns).map(|at| value(row.get_ref_unwrap(at))).collect());
    statement.query_map([], row).unwrap().collect::<Result<Vec<Value>, _>>().unwrap().into()
}

/// By start, joined by spaces.
#[track_caller]
pub(super) fn markers(sandbox: &Sandbox, trace: &str) -> String {
    let query = "SELECT string FROM rocpd_op o JOIN rocpd_string s ON s.id = description_id
                 WHERE gpuId = -1 ORDER BY start";
    let rows = sqlite(sandbox, trace, query);
    let names = rows.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

pub(super) fn recordings(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files().into_iter().filter(|name| name.contains(".recording-")).collect()
}

pub(super) fn put(path: PathBuf, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
