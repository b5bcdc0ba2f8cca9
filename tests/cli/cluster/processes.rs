//! A cluster on loopback, and a store for it.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::store::Site;
use crate::support::{Dialect, Outcome, Rpd};

/// Only a hang takes this long, even on a crowded machine.
const DEADLINE: Duration = Duration::from_secs(300);
/// A state in `/proc/net/tcp`.
const LISTENING: &str = "0A";

#[track_caller]
pub(super) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < DEADLINE, "it never came about that {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Killed when dropped.
pub(super) struct Process {
    child: Child,
    /// Its output, and its temporary files.
    pub(super) folder: TempDir,
}

impl Process {
    pub(super) fn start(mut command: Command) -> Self {
        let folder = TempDir::new().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        command.stdout(file("out")).stderr(file("log")).env("TMPDIR", folder.path());
        Self { child: command.spawn().unwrap(), folder }
    }

    pub(super) fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The rest of the first line of its log that holds `text`.
    #[track_caller]
    pub(super) fn says(&mut self, text: &str) -> String {
        let mut rest = None;
        wait_until(&format!("it said {text:?}"), || {
            let (has_ended, log) = (self.child.try_wait().unwrap().is_some(), self.log());
            rest = log.split_once(text).and_then(|it| Some(it.1.split_once('\n')?.0.to_owned()));
            assert!(rest.is_some() || !has_ended, "it ended without saying {text:?}:\n{log}");
            rest.is_some()
        });
        rest.unwrap()
    }

    pub(super) fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// In hundredths of a second.
    pub(super) fn processor_time(&self) -> u64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|it| it.parse::<u64>().unwrap()).sum()
    }

    /// A thread that has work is never asleep, however little of the processor it gets.
    pub(super) fn is_asleep(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let mut states = threads.flat_map(|it| fs::read_to_string(it.path().join("status")));
        states.all(|status| status.contains("State:\tS"))
    }

    pub(super) fn listening_ports(&self) -> Vec<u16> {
        let open = fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().flatten();
        let open = Vec::from_iter(open.flat_map(|it| fs::read_link(it.path())));
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let port = |line: &str| {
            let fields = Vec::from_iter(line.split_whitespace());
            let is_its_own = open.contains(&format!("socket:[{}]", fields[9]).into());
            let port = u16::from_str_radix(fields[1].split_once(':')?.1, 16).ok();
            port.filter(|_| is_its_own && fields[3] == LISTENING)
        };
        table.lines().filter_map(port).collect()
    }

    #[track_caller]
    pub(super) fn finish(&mut self) -> Outcome {
        wait_until("it ended", || self.child.try_wait().unwrap().is_some());
        let stdout = fs::read_to_string(self.folder.path().join("out")).unwrap();
        Outcome { status: self.child.wait().unwrap().code(), stdout, stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(8).collect();
            eprintln!("the log of {}, last line first:\n{}", self.child.id(), last.join("\n"));
        }
    }
}

pub(super) struct Cluster<'a> {
    site: &'a Site<'a>,
    pub(super) url: String,
    pub(super) scheduler: Process,
    pub(super) executors: Vec<Process>,
}

impl<'a> Cluster<'a> {
    pub(super) fn start(site: &'a Site<'a>, executors: usize) -> Self {
        let mut command = site.command(&["cluster", "scheduler", "--port", "0"]);
        // It needs no credentials.
        command.env_clear().env("HOME", site.sandbox.path(""));
        let mut scheduler = Process::start(command);
        let url = scheduler.says("the scheduler is at ");
        let mut cluster = Self { site, url, scheduler, executors: Vec::new() };
        (0..executors).for_each(|_| cluster.add_executor(|_| {}));
        cluster
    }

    pub(super) fn add_executor(&mut self, adjust: impl FnOnce(&mut Command)) {
        let mut command = self.site.command(&["cluster", "executor", &self.url, "--cores", "2"]);
        adjust(command.current_dir("/"));
        let mut executor = Process::start(command);
        executor.says("joined");
        self.executors.push(executor);
    }

    /// Starts `rtl sql` on the store, for CSV.
    pub(super) fn sql(&self, args: &[&str]) -> Process {
        let first = ["sql", "STORE", "--format", "csv", "--cluster", &self.url];
        Process::start(self.site.command(&[&first, args].concat()))
    }

    /// How many rows the tasks of each executor have given.
    pub(super) fn rows_given(&self) -> Vec<u64> {
        let rows = |line: &str| line.split_once(" gave ")?.1.split(' ').next()?.parse::<u64>().ok();
        self.executors.iter().map(|it| it.log().lines().filter_map(rows).sum()).collect()
    }
}

pub(super) const RUNS: [&str; 4] = ["a", "b", "c", "d"];

/// Adds the runs, from `a.db` and so on. Each has `steps` steps of five kernels, on each of two GPUs.
pub(super) fn fill(site: &Site, steps: i64) {
    fill_with(site, steps, &RUNS);
}

pub(super) fn fill_with(site: &Site, steps: i64, runs: &[&str]) {
    let mut random = fastrand::Rng::with_seed(9);
    for (day, run) in (1..).zip(runs) {
        let file = format!("{run}.db");
        let mut rpd = Rpd::create(site.sandbox.path(&file), Dialect::Rpd2);
        // Beyond what a float holds exactly.
        let mut now = 1_700_000_000_000_000_001;
        for step in 0..steps * 2 {
            rpd.on(step % 2, 0).push(if step < 4 { "prefill" } else { "decode" }, now);
            for name in ["gemm<é, \"x\">", "rmsnorm", "gemm<é, \"x\">", "Attn", "ncclDevKernel"] {
                let start = now + random.i64(1_000..90_000);
                let end = start + random.i64(1_000..400_000);
                rpd.kernel(name, now + 1, start, end);
                now = end;
            }
            rpd.pop(now);
        }
        drop(rpd);
        // The runs differ in their columns.
        let label = if day < 3 { format!("commit=c{day}") } else { "model=m".into() };
        site.add(&[&file, "--name", run, "--time", &format!("2026-03-0{day}"), "-l", &label]);
    }
}
