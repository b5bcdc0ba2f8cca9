//! The launcher's samples of host stacks: a file with a line of tab-separated fields for each fact,
//! written as it happens. Threads and frames count from 1, in the order of their lines.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use foldhash::HashMap;
use rtl_model::{Health, Severity};
use rtl_rows::rpd;
use rusqlite::{Connection, Result, params};

/// Raised by a change that an older reader would misread. It passes over new kinds of line.
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StackLine<'text> {
    /// The first line.
    Version(u32),
    Thread {
        pid: i32,
        tid: i32,
        rank: Option<u32>,
    },
    /// The caller of an outermost frame is 0. The name has no control characters.
    Frame {
        caller: u32,
        name: &'text str,
    },
    /// `frame` is the innermost.
    Sample {
        thread: u32,
        time: i64,
        duration: i64,
        frame: u32,
        running: bool,
    },
    /// The system does not let a process be read.
    Unreadable,
    /// It does not let a process's running threads be stopped.
    Unstoppable,
    UnknownPython,
    /// Sampling ended at the size limit.
    Full,
}

impl<'text> StackLine<'text> {
    pub const FIRST: Self = Self::Version(VERSION);

    fn parse(line: &'text str) -> Option<Self> {
        Some(match line.split('\t').collect::<Vec<_>>()[..] {
            ["rtl-stacks", version] => Self::Version(version.parse().ok()?),
            ["thread", pid, tid, rank] => Self::Thread {
                pid: pid.parse().ok()?,
                tid: tid.parse().ok()?,
                rank: rank.parse().ok(),
            },
            ["frame", caller, name] => Self::Frame { caller: caller.parse().ok()?, name },
            [state @ ("running" | "blocked"), thread, time, duration, frame] => Self::Sample {
                thread: thread.parse().ok()?,
                time: time.parse().ok()?,
                duration: duration.parse().ok()?,
                frame: frame.parse().ok()?,
                running: state == "running",
            },
            ["unreadable"] => Self::Unreadable,
            ["unstoppable"] => Self::Unstoppable,
            ["unknown-python"] => Self::UnknownPython,
            ["full"] => Self::Full,
            _ => return None,
        })
    }
}

impl fmt::Display for StackLine<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Version(version) => writeln!(out, "rtl-stacks\t{version}"),
            Self::Thread { pid, tid, rank } => {
                let rank = rank.map(|rank| rank.to_string()).unwrap_or_default();
                writeln!(out, "thread\t{pid}\t{tid}\t{rank}")
            }
            Self::Frame { caller, name } => writeln!(out, "frame\t{caller}\t{name}"),
            Self::Sample { thread, time, duration, frame, running } => {
                let state = if running { "running" } else { "blocked" };
                writeln!(out, "{state}\t{thread}\t{time}\t{duration}\t{frame}")
            }
            Self::Unreadable => writeln!(out, "unreadable"),
            Self::Unstoppable => writeln!(out, "unstoppable"),
            Self::UnknownPython => writeln!(out, "unknown-python"),
            Self::Full => writeln!(out, "full"),
        }
    }
}

const ALLOW: &str = "Allow ptrace: `--cap-add SYS_PTRACE` for a container, or `sysctl \
    kernel.yama.ptrace_scope=1` on a host. A process that is setuid or being debugged cannot be sampled.";

/// Copies the file into the trace, which has its ops by now. Returns the number of samples.
pub(crate) fn write(path: &Path, database: &Connection, health: &mut Health) -> Result<u64> {
    let Ok(mut file) = File::open(path).map(BufReader::new) else { return Ok(0) };
    let mut warn = |code, detail: &str| health.record(code, Severity::Warning, 1, detail);
    let [mut threads, mut frames, mut samples] = rpd::create_host_samples(database)?;
    let by_thread =
        "SELECT pid, tid, count(*) FROM rocpd_op WHERE gpuId >= 0 AND tid GROUP BY 1, 2";
    let count = |row: &rusqlite::Row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?));
    let launched: HashMap<(i64, i64), i64> =
        database.prepare(by_thread)?.query_map([], count)?.collect::<Result<_>>()?;

    let (mut last_thread, mut last_frame, mut count, mut line) = (0, 0, 0, Vec::new());
    // A kill or a full disk may have cut the last line short.
    while file.read_until(b'\n', &mut line).is_ok() && line.pop() == Some(b'\n') {
        match StackLine::parse(&String::from_utf8_lossy(&line)) {
            Some(StackLine::Version(VERSION)) => {}
            Some(StackLine::Version(_)) => {
                warn("stacks_cut", "A later rtl sampled the host's stacks, which are left out.");
                break;
            }
            Some(StackLine::Thread { pid, tid, rank }) => {
                last_thread += 1;
                let ops = launched.get(&(pid.into(), tid.into())).unwrap_or(&0);
                threads.row(params![last_thread, pid, tid, rank, ops])?;
            }
            Some(StackLine::Frame { caller, name }) => {
                last_frame += 1;
                frames.row(params![last_frame, (caller > 0).then_some(caller), name])?;
            }
            Some(StackLine::Sample { thread, time, duration, frame, running }) => {
                count += 1;
                samples.row(params![thread, time, duration, frame, running])?;
            }
            Some(StackLine::Unreadable) => warn(
                "stacks_forbidden",
                &format!(
                    "The system forbids reading some processes, so they have no stacks. {ALLOW}"
                ),
            ),
            Some(StackLine::Unstoppable) => warn(
                "native_stacks_forbidden",
                &format!(
                    "The system forbids stopping some threads, so they have no native frames while \
                     they run. {ALLOW}"
                ),
            ),
            Some(StackLine::UnknownPython) => warn(
                "unknown_python",
                "Stacks have the frames of Python 3.8 to 3.15, with the GIL. Some processes ran \
                 another, and have only native frames.",
            ),
            Some(StackLine::Full) => warn(
                "stacks_cut",
                "Sampling of the host's stacks stopped at the size limit; raise --max-size.",
            ),
            None if line.starts_with(b"thread") || line.starts_with(b"frame") => {
                warn("stacks_cut", "The host's stacks are damaged, and the later ones left out.");
                break;
            }
            None => {}
        }
        line.clear();
    }
    [threads, frames, samples].iter_mut().try_for_each(|rows| rows.flush())?;
    Ok(count)
}
