//! Goes round all threads, again and again.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use foldhash::HashSet;
use rtl_captured::StackLine;

use super::Shared;
use super::descendants::{Descendants, numbered_in};
use super::log::Log;
use super::process::{Process, Stack};
use super::stops::{Stops, Taken, Wanted};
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

pub(super) struct Sampler {
    log: Log,
    shared: Shared,
    stops: Stops,
    descendants: Descendants,
    watched: BTreeMap<i32, Watched>,
    period: i64,
    /// The processes whose trouble is in the log.
    told: HashSet<(i32, std::mem::Discriminant<StackLine<'static>>)>,
}

impl Sampler {
    pub(super) fn new(log: Log) -> Self {
        let (shared, stops, descendants, watched, told) = Default::default();
        Self { log, shared, stops, descendants, watched, period: PERIOD_NS, told }
    }

    /// Until `stop` is closed.
    pub(super) fn run(mut self, stop: &Receiver<()>) {
        for round in 0_u64.. {
            // Uneven, so that it does not keep step with a workload that has a period of its own.
            let next = now() + self.period + fastrand::i64(-self.period / 4..=self.period / 4);
            let is_open = self.log.is_open();
            if is_open {
                self.round();
            }
            // First, since searching and writing may be slow.
            self.stops.settle(next);
            self.finish_stops();
            if !is_open {
                self.forget(|_| true);
            } else if round % ROUNDS_PER_SEARCH == 0 || self.watched.is_empty() {
                // After the round, so that a process that has just forked is left to run its program.
                self.search();
            }
            self.log.flush();
            let rest = Duration::from_nanos((next - now()).max(0) as u64);
            if stop.recv_timeout(rest) == Err(RecvTimeoutError::Disconnected) {
                break;
            }
        }
        self.stops.hurry();
        self.stops.settle(now() + 50 * PERIOD_NS);
        self.finish_stops();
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
            watched.process.begin_round(&mut self.shared);
            let (time, has_unknown_python) = (now(), watched.process.has_unknown_python());
            let due = watched.threads.iter().filter(|(_, thread)| thread.due <= time);
            for tid in Vec::from_iter(due.map(|(&tid, _)| tid)) {
                self.look(pid, tid);
                self.finish_stops();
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
        if self.stops.awaits(tid) || thread.sleeps_on(now(), self.period, tid == pid, &mut self.log)
        {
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
            let snapshot = target.snapshot(Some(registers));
            if thread.activity() != activity {
                continue;
            }
            let stack = process.stack(snapshot, &mut self.shared);
            if stack.needs_stop && rtl_ptrace::resumes_exactly(syscall) && thread.refusals == 0 {
                running = false;
                break;
            }
            thread.asleep = activity.filter(|_| stack.is_final).map(|counts| (time, counts));
            return self.record((pid, tid), &stack, time, false);
        }
        // Stopping a thread that has long been blocked would start its timeout again.
        let has_blocked = running && !matches!(thread.state(), Ok(State::Running));
        if has_blocked || self.stops.has(tid) {
            return None;
        }
        let (stops, wanted) = (&mut self.stops, Wanted { tid, target, time: now(), running });
        if stops.ask(wanted).is_err() {
            stops.taken.push(Taken { wanted, snapshot: target.snapshot(None), stopped_ns: 0 });
            return self.refused((pid, tid), StackLine::Unstoppable);
        }
        thread.refusals = 0;
        stops.serve(|stops| !stops.awaits(tid) || now() - wanted.time >= STOP_WAIT_NS);
        None
    }

    /// Makes samples of what was copied during stops.
    fn finish_stops(&mut self) {
        self.stops.serve(|_| true);
        while let Some(Taken { wanted, snapshot, stopped_ns }) = self.stops.taken.pop() {
            let Wanted { tid, target, time, running } = wanted;
            let Some(watched) = self.watched.get_mut(&target.pid) else { continue };
            watched.stopped_ns += stopped_ns;
            let stack = watched.process.stack(snapshot, &mut self.shared);
            self.record((target.pid, tid), &stack, time, running);
        }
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
        let frame = self.log.frame(&stack.names, &self.shared.names);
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
