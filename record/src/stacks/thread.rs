//! One thread: what `/proc` says of it, and its latest sample.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use rtl_captured::StackLine;

use super::log::Log;
use super::native::Registers;

/// A thread other than the main one that has slept for some time is next looked at after one part
/// in so many of that. Most threads of a large program sleep throughout.
const PARTS_OF_SLEEP: i64 = 50;
const LONGEST_NEGLECT_NS: i64 = 1_000_000_000;
/// A sample stands for no more than so many times its interval, however late the next is. That
/// covers the 100 ms for which a container's quota of CPU may hold both workload and sampler.
const MOST_INTERVALS: i64 = 12;

pub(super) enum State {
    /// Or ready to.
    Running,
    /// The call is -1 in a page fault.
    Blocked { syscall: i64, registers: Registers },
}

/// The scheduler's counts, which change whenever the thread gets a CPU.
pub(super) type Activity = [u8; 64];

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) time: i64,
    /// Until the next is planned.
    pub(super) interval: i64,
    pub(super) frame: u32,
    pub(super) running: bool,
}

#[derive(Default)]
pub(super) struct Thread {
    folder: String,
    schedstat: Option<File>,
    /// In the log.
    pub(super) number: Option<u32>,
    pub(super) top: u64,
    /// It is not to be looked at before this.
    pub(super) due: i64,
    /// Since when it is known not to have run, while its counts stay these.
    pub(super) asleep: Option<(i64, Activity)>,
    /// How many times in a row the system has refused to read or to stop it.
    pub(super) refusals: u32,
    last: Option<Sample>,
}

impl Thread {
    pub(super) fn new(pid: i32, tid: i32) -> Self {
        let folder = format!("/proc/{pid}/task/{tid}");
        Self {
            schedstat: File::open(format!("{folder}/schedstat")).ok(),
            folder,
            ..Self::default()
        }
    }

    /// None on a kernel that keeps no counts.
    pub(super) fn activity(&self) -> Option<Activity> {
        let mut counts = [0; 64];
        self.schedstat.as_ref()?.read_at(&mut counts, 0).ok()?;
        (counts[0] != b'0').then_some(counts)
    }

    pub(super) fn state(&self) -> io::Result<State> {
        let line = fs::read_to_string(format!("{}/syscall", self.folder))?;
        let hex = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
        let state = || match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["running"] => Some(State::Running),
            // One that has ended has no stack.
            [syscall, .., sp, ip] => {
                let registers =
                    Registers { ip: hex(ip)?, sp: hex(sp).filter(|&sp| sp != 0)?, bp: None };
                Some(State::Blocked { syscall: syscall.parse().ok()?, registers })
            }
            _ => None,
        };
        state().ok_or(io::ErrorKind::NotFound.into())
    }

    /// Repeats the last sample if the thread has not run since. Returns whether that is so.
    pub(super) fn sleeps_on(
        &mut self,
        now: i64,
        period: i64,
        is_main: bool,
        log: &mut Log,
    ) -> bool {
        let unchanged = self.asleep.filter(|&(_, counts)| self.activity() == Some(counts));
        let (Some((since, _)), Some(last)) = (unchanged, self.last) else { return false };
        let neglect =
            if is_main { 0 } else { (now - since) / PARTS_OF_SLEEP }.min(LONGEST_NEGLECT_NS);
        self.due = now + neglect - period;
        self.record(Sample { time: now, interval: neglect.max(period), ..last }, log);
        true
    }

    pub(super) fn record(&mut self, sample: Sample, log: &mut Log) {
        // A stop may come so late that it has been overtaken.
        if self.last.is_none_or(|last| last.time < sample.time) {
            self.close(sample.time, log);
            self.last = Some(sample);
        }
    }

    /// A sample is written when it is known how long it stands for.
    pub(super) fn close(&mut self, now: i64, log: &mut Log) {
        if let (Some(Sample { time, interval, frame, running }), Some(thread)) =
            (self.last.take(), self.number)
        {
            let duration = (now - time).min(interval * MOST_INTERVALS);
            log.add(StackLine::Sample { thread, time, duration, frame, running });
        }
    }
}
