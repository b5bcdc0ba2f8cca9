//! Goes round all threads, again and again.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use foldhash::HashSet;
use rtl_captured::StackLine;
use rtl_ptrace::Tracee;

use super::descendants::{Descendants, numbered_in};
use super::log::{Log, Names};
use super::native::{Binaries, Registers};
use super::process::{Process, Snapshot, Stack, Target};
use super::thread::{Sample, State, Thread};
use crate::host::now;

const PERIOD_NS: i64 = 10_000_000;
/// The period grows so that it stays so many times the stops of any one process, and the sampler's work.
const TIMES_STOPS: i64 = 50;
const TIMES_WORK: i64 = 4;
/// It follows those slowly, or it would depend on what the workload is doing.
const SMOOTHING_ROUNDS: i64 = 32;
const ROUNDS_PER_SEARCH: u64 = 5;
/// A thread on a CPU stops within this. The others are not waited for.
const STOP_WAIT_NS: i64 = 200_000;
const POLL: Duration = Duration::from_micros(10);
/// A thread that is ending refuses too, but only once.
const REFUSALS_BELIEVED: u32 = 5;
/// How often to read a blocked thread that wakes while it is read.
const TRIES: usize = 3;

struct Watched {
    process: Process,
    threads: BTreeMap<i32, Thread>,
    /// For how long its threads have been held in this round.
    stopped_ns: i64,
}

struct Stopping {
    tracee: Tracee,
    ids: (i32, i32),
    target: Target,
    time: i64,
    running: bool,
}

pub(super) struct Sampler {
    log: Log,
    names: Names,
    binaries: Binaries,
    descendants: Descendants,
    watched: BTreeMap<i32, Watched>,
    stopping: Vec<Stopping>,
    period: i64,
    /// The processes whose trouble is in the log.
    told: HashSet<(i32, std::mem::Discriminant<StackLine<'static>>)>,
}

impl Sampler {
    pub(super) fn new(log: Log) -> Self {
        let (names, binaries, descendants, watched, stopping, told) = Default::default();
        Self { log, names, binaries, descendants, watched, stopping, period: PERIOD_NS, told }
    }

    /// Until `stop` is closed.
    pub(super) fn run(mut self, stop: &Receiver<()>) {
        for round in 0_u64.. {
            let began = now();
            if self.log.is_open() {
                self.round();
                // After the round, so that a process that has just forked is left to run its program.
                if round % ROUNDS_PER_SEARCH == 0 || self.watched.is_empty() {
                    self.search();
                }
            } else {
                self.forget(|_| true);
            }
            self.log.flush();
            // Uneven, so that it does not keep step with a workload that has a period of its own.
            let next = began + self.period + fastrand::i64(-self.period / 4..=self.period / 4);
            self.settle(next);
            let rest = Duration::from_nanos((next - now()).max(0) as u64);
            if stop.recv_timeout(rest) == Err(RecvTimeoutError::Disconnected) {
                break;
            }
        }
        self.stopping.iter().for_each(|it| it.tracee.hurry());
        self.settle(now() + 50 * PERIOD_NS);
        self.forget(|_| true);
        self.log.flush();
    }

    fn search(&mut self) {
        let pids = self.descendants.find();
        self.forget(|it| pids.binary_search(&it.pid).is_err() || it.runs_another_program());
        for pid in pids {
            let new =
                || Watched { process: Process::new(pid), threads: BTreeMap::new(), stopped_ns: 0 };
            let threads = &mut self.watched.entry(pid).or_insert_with(new).threads;
            for tid in numbered_in(format!("/proc/{pid}/task").as_ref()) {
                threads.entry(tid).or_insert_with(|| Thread::new(pid, tid));
            }
        }
    }

    fn forget(&mut self, is_over: impl Fn(&Process) -> bool) {
        for (_, mut watched) in self.watched.extract_if(.., |_, it| is_over(&it.process)) {
            watched.threads.values_mut().for_each(|thread| thread.close(now(), &mut self.log));
        }
    }

    fn round(&mut self) {
        let worked = || {
            Duration::from(
                nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("the clock exists"),
            )
        };
        let (before, mut stops) = (worked(), 0);
        for pid in Vec::from_iter(self.watched.keys().copied()) {
            let Some(watched) = self.watched.get_mut(&pid) else { continue };
            stops = std::mem::take(&mut watched.stopped_ns).max(stops);
            watched.process.begin_round(&mut self.binaries);
            let (time, has_unknown_python) = (now(), watched.process.has_unknown_python());
            let due = watched.threads.iter().filter(|(_, thread)| thread.due <= time);
            for tid in Vec::from_iter(due.map(|(&tid, _)| tid)) {
                self.look(pid, tid);
            }
            if has_unknown_python {
                self.tell(pid, StackLine::UnknownPython);
            }
        }
        let wanted = (stops * TIMES_STOPS).max((worked() - before).as_nanos() as i64 * TIMES_WORK);
        self.period += (wanted.min(2 * self.period) - self.period) / SMOOTHING_ROUNDS;
        self.period = self.period.max(PERIOD_NS);
    }

    fn look(&mut self, pid: i32, tid: i32) -> Option<()> {
        let Watched { process, threads, .. } = self.watched.get_mut(&pid)?;
        let thread = threads.get_mut(&tid)?;
        if thread.sleeps_on(now(), self.period, tid == pid, &mut self.log) {
            return None;
        }
        let (target, mut running) = (process.target(tid, thread.top), true);
        thread.asleep = None;
        for _ in 0..TRIES {
            let (time, activity) = (now(), thread.activity());
            let (syscall, registers) = match thread.state() {
                Ok(State::Running) => break,
                Ok(State::Blocked { syscall, registers }) => (syscall, registers),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return self.refused((pid, tid), StackLine::Unreadable);
                }
                Err(_) => {
                    threads.remove(&tid)?.close(time, &mut self.log);
                    return None;
                }
            };
            let snapshot = process.snapshot(target, Some(registers));
            if thread.activity() != activity {
                continue;
            }
            let stack = process.stack(snapshot, &mut self.binaries, &mut self.names);
            if stack.needs_stop && rtl_ptrace::resumes_exactly(syscall) && thread.refusals == 0 {
                running = false;
                break;
            }
            thread.asleep = activity.filter(|_| stack.is_final).map(|counts| (time, counts));
            return self.record((pid, tid), &stack, time, false);
        }
        // Stopping a thread that has long been blocked would start its timeout again.
        let has_blocked = running && !matches!(thread.state(), Ok(State::Running));
        if has_blocked || self.stopping.iter().any(|it| it.ids == (pid, tid)) {
            return None;
        }
        let (ids, time) = ((pid, tid), now());
        match Tracee::interrupt(pid, tid) {
            Ok(tracee) => {
                thread.refusals = 0;
                self.stopping.push(Stopping { tracee, ids, target, time, running });
                while self.serve()
                    && self.stopping.last()?.ids == ids
                    && now() - time < STOP_WAIT_NS
                {
                    std::thread::sleep(POLL);
                }
                None
            }
            Err(_) => {
                let snapshot = process.snapshot(target, None);
                self.finish(ids, snapshot, time, running);
                self.refused(ids, StackLine::Unstoppable)
            }
        }
    }

    /// Samples the threads that have stopped, and lets them go. Returns whether any is left.
    fn serve(&mut self) -> bool {
        let mut taken = Vec::new();
        self.stopping.retain_mut(|Stopping { tracee, ids, target, time, running }| {
            !tracee.poll(|all| {
                let Some(watched) = self.watched.get_mut(&ids.0) else { return };
                let (began, registers) =
                    (now(), Registers { ip: all.rip, sp: all.rsp, bp: Some(all.rbp) });
                taken.push((
                    *ids,
                    watched.process.snapshot(*target, Some(registers)),
                    *time,
                    *running,
                ));
                watched.stopped_ns += now() - began + POLL.as_nanos() as i64;
            })
        });
        for (ids, snapshot, time, running) in taken {
            self.finish(ids, snapshot, time, running);
        }
        !self.stopping.is_empty()
    }

    /// Serves the threads that are slow to stop, until there are none or it is `deadline`.
    fn settle(&mut self, deadline: i64) {
        while self.serve() && now() < deadline {
            // The rest of a write may take any time.
            let waited = now() - self.stopping.last().map_or(0, |it| it.time);
            std::thread::sleep(Duration::from_nanos(waited as u64 / 8).clamp(POLL, 100 * POLL));
        }
        self.stopping.retain_mut(|it| !it.tracee.is_gone());
    }

    fn finish(
        &mut self,
        ids: (i32, i32),
        snapshot: Snapshot,
        time: i64,
        running: bool,
    ) -> Option<()> {
        let process = &mut self.watched.get_mut(&ids.0)?.process;
        let stack = process.stack(snapshot, &mut self.binaries, &mut self.names);
        self.record(ids, &stack, time, running)
    }

    fn record(
        &mut self,
        (pid, tid): (i32, i32),
        stack: &Stack,
        time: i64,
        running: bool,
    ) -> Option<()> {
        let Watched { process, threads, .. } = self.watched.get_mut(&pid)?;
        let thread = threads.get_mut(&tid)?;
        if stack.is_ours && tid != pid {
            thread.due = i64::MAX;
            return None;
        }
        thread.top = stack.top;
        thread.number.get_or_insert_with(|| self.log.thread(pid, tid, process.rank));
        let frame = self.log.frame(&stack.names, &self.names);
        thread.record(Sample { time, interval: self.period, frame, running }, &mut self.log);
        Some(())
    }

    fn refused(&mut self, (pid, tid): (i32, i32), line: StackLine<'static>) -> Option<()> {
        let thread = self.watched.get_mut(&pid)?.threads.get_mut(&tid)?;
        thread.refusals = thread.refusals.saturating_add(1);
        (thread.refusals == REFUSALS_BELIEVED).then(|| self.tell(pid, line))
    }

    fn tell(&mut self, pid: i32, line: StackLine<'static>) {
        if self.told.insert((pid, std::mem::discriminant(&line))) {
            self.log.add(line);
        }
    }
}
