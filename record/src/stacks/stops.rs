//! The threads that have been asked to stop. Each is copied and let go as soon as it has.

use std::time::Duration;
use std::{io, thread};

use rtl_ptrace::Tracee;

use super::native::Registers;
use super::process::{Snapshot, Target};
use crate::host::now;

const POLL: Duration = Duration::from_micros(10);

/// A sample that is being taken.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) tid: i32,
    pub(super) target: Target,
    pub(super) time: i64,
    pub(super) running: bool,
}

pub(super) struct Taken {
    pub(super) wanted: Wanted,
    pub(super) snapshot: Snapshot,
    pub(super) stopped_ns: i64,
}

#[derive(Default)]
pub(super) struct Stops {
    pending: Vec<(Tracee, Wanted)>,
    pub(super) taken: Vec<Taken>,
}

impl Stops {
    pub(super) fn ask(&mut self, wanted: Wanted) -> io::Result<()> {
        self.pending.push((Tracee::interrupt(wanted.target.pid, wanted.tid)?, wanted));
        Ok(())
    }

    pub(super) fn has(&self, tid: i32) -> bool {
        self.pending.iter().any(|(_, wanted)| wanted.tid == tid)
    }

    /// Whether it has yet to be seen. Until then it runs none of its own code.
    pub(super) fn awaits(&self, tid: i32) -> bool {
        self.pending.iter().any(|(tracee, wanted)| wanted.tid == tid && !tracee.is_writing())
    }

    /// Serves the threads that stop, until none is left or it is `enough`.
    pub(super) fn serve(&mut self, enough: impl Fn(&Self) -> bool) {
        loop {
            self.pending.retain_mut(|(tracee, wanted)| {
                !tracee.poll(|all| {
                    let began = now();
                    let registers = Registers { ip: all.rip, sp: all.rsp, bp: Some(all.rbp) };
                    let snapshot = wanted.target.snapshot(Some(registers));
                    let stopped_ns = now() - began + POLL.as_nanos() as i64;
                    self.taken.push(Taken { wanted: *wanted, snapshot, stopped_ns });
                })
            });
            let Some((_, latest)) = self.pending.last().filter(|_| !enough(self)) else { return };
            // The rest of a write may take any time.
            let waited = Duration::from_nanos((now() - latest.time) as u64);
            thread::sleep((waited / 8).clamp(POLL, 100 * POLL));
        }
    }

    /// Serves all until `deadline`, and forgets those that ended instead of stopping.
    pub(super) fn settle(&mut self, deadline: i64) {
        self.serve(|_| now() >= deadline);
        self.pending.retain(|(tracee, _)| !tracee.is_gone());
    }

    pub(super) fn hurry(&self) {
        self.pending.iter().for_each(|(tracee, _)| tracee.hurry());
    }
}
