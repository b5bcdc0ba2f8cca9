//! Times ops that carry the workload's own signal: copies, timed events, collectives.
//!
//! The signal stays in the packet, since the workload reads its times and other queues wait on it.
//! We read the times too, once it completes, and at the latest just before the workload uses it
//! again or destroys it. The hooks for those take the same lock as the collector, so every signal
//! still watched is alive, and holds the times of the op that is listed with it.
//!
//! Where several ops in flight share one signal, none is recorded: it holds the times of only one.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtl_spool::Loss;

use super::abi::Signal;
use super::op::{self, Op, Ticks};
use super::queue::Search;
use super::symbols::{AddressMap, scramble};
use super::tracker::Tracker;
use crate::brief_lock::BriefLock;
use crate::{lock, prefetch, process};

const SHARDS: usize = 16;
/// How many new ops a shard keeps for the collector, before the workload's thread records them.
const MOST_KEPT: usize = 1024;
/// How many it keeps before it rouses an idle collector.
const ROUSES_AT: usize = 64;
/// How many watches ahead a search fetches signals, which the GPU wrote last.
const FETCHED_AHEAD: usize = 8;

#[derive(Default)]
pub(super) struct Borrowed {
    shards: [Shard; SHARDS],
    /// Ops taken from a shard. It stays locked until they are recorded, so a flush waits for them.
    recording: Mutex<Log>,
}

/// Aligned, so that a thread that locks one does not take another's cache line.
#[derive(Default)]
#[repr(align(64))]
struct Shard {
    contents: BriefLock<Contents>,
    /// So that most signal operations need no lock.
    in_use: AtomicBool,
}

#[derive(Default)]
struct Contents {
    /// The place in the log of each signal's latest watch.
    places: AddressMap<usize>,
    log: Log,
    /// How many watches came from the last log.
    carried: usize,
}

/// Ops and their watches, in order. The collector takes it whole, so a launching thread seldom
/// needs a cache line that the collector has had.
#[derive(Default)]
struct Log {
    ops: Vec<Op>,
    watches: Vec<Watch>,
}

#[derive(Clone, Copy)]
struct Watch {
    signal: Signal,
    /// The signal's value once all packets that have it have ended.
    done_at: i64,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    /// With the signal's end time from before it.
    Kernel(u64),
    Copy,
    /// Several packets have the signal at once. It holds the times of whichever ended last, so none
    /// of them can be timed.
    Shared,
    /// From here on, the signal may be destroyed.
    Ended(Ticks),
    Forgotten,
}

impl Log {
    #[inline(always)]
    fn push(&mut self, op: Op, watch: Watch) -> usize {
        prefetch::push(&mut self.ops, op);
        prefetch::push(&mut self.watches, watch);
        self.watches.len() - 1
    }

    /// Settles the watch at `place`, if there is one, and returns it if its op is still running.
    #[inline(always)]
    fn unsettled(&mut self, tracker: &Tracker, place: usize) -> Option<&mut Watch> {
        let watch = self.watches.get_mut(place)?;
        if !watch.settle(true) {
            return Some(watch);
        }
        if !tracker.collector.will_return() {
            watch.record(tracker, &self.ops[place]);
        }
        None
    }

    /// Records the ops that have ended, and returns how many.
    fn record(&mut self, tracker: &Tracker) -> usize {
        let all = self.watches.iter_mut().zip(&self.ops);
        all.map(|(watch, op)| usize::from(watch.record(tracker, op))).sum()
    }
}

impl Watch {
    /// Whether it waits for an op that can be timed.
    #[inline(always)]
    fn is_timing(&self) -> bool {
        matches!(self.state, State::Kernel(_) | State::Copy)
    }

    /// Takes the op's times if it has ended, and returns whether the watch is over. A signal that
    /// stays above zero may be counting other things too, so it is believed only if this is the
    /// `last` chance.
    #[inline(always)]
    fn settle(&mut self, last: bool) -> bool {
        if matches!(self.state, State::Ended(_) | State::Forgotten) {
            return true;
        }
        let signal = self.signal;
        // SAFETY: a watched signal is alive.
        let (value, tick) = unsafe { (signal.value(), signal.ticks()[1]) };
        let is_done = value <= self.done_at && (value <= 0 || last);
        // SAFETY: it is alive, and nothing has been submitted with it since this op.
        self.state = unsafe {
            match self.state {
                // The host may lower a signal too.
                State::Kernel(old_tick) if is_done && tick != old_tick => {
                    op::kernel_ticks(signal).map_or(State::Forgotten, State::Ended)
                }
                State::Copy if is_done => State::Ended(op::copy_ticks(signal)),
                State::Shared if value <= self.done_at || last && value <= 0 => State::Forgotten,
                _ => return false,
            }
        };
        true
    }

    /// Records `op` if it has ended, and returns whether it had.
    #[inline]
    fn record(&mut self, tracker: &Tracker, op: &Op) -> bool {
        let State::Ended(ticks) = self.state else { return false };
        self.state = State::Forgotten;
        op.record(tracker, ticks);
        true
    }

    /// Another packet now has the signal too.
    #[cold]
    fn share(&mut self) {
        if self.is_timing() {
            process::lose(Loss::SharedSignal, 1);
        }
        (self.done_at, self.state) = (self.done_at.saturating_sub(1), State::Shared);
    }
}

impl Contents {
    /// # Safety
    /// As for [`Borrowed::watch`].
    unsafe fn watch(&mut self, tracker: &Tracker, signal: Signal, op: &Op) {
        match self.log.watches.len() - self.carried {
            ROUSES_AT => tracker.collector.rouse(),
            new if new > self.carried + MOST_KEPT => self.collect(tracker),
            _ => {}
        }
        let place = self.places.entry(signal.0).or_insert(usize::MAX);
        if let Some(earlier) = self.log.unsettled(tracker, *place) {
            earlier.share();
            return process::lose(Loss::SharedSignal, 1);
        }
        // SAFETY: the caller's promise.
        let (value, tick) = unsafe { (signal.value(), signal.ticks()[1]) };
        let state = if matches!(op, Op::Copy(_)) { State::Copy } else { State::Kernel(tick) };
        *place = self.log.push(*op, Watch { signal, done_at: value.saturating_sub(1), state });
    }

    #[inline(always)]
    fn unsettled(&mut self, tracker: &Tracker, signal: Signal) -> Option<&mut Watch> {
        self.log.unsettled(tracker, *self.places.get(&signal.0)?)
    }

    /// Swaps the log for `taken`, which has nothing left to record. Watches that are not over are
    /// carried to the new log. Returns how many of them are timing an op.
    fn take_log(&mut self, taken: &mut Log, search: Search) -> usize {
        taken.ops.clear();
        taken.watches.clear();
        mem::swap(&mut self.log, taken);
        self.places.clear();
        let mut left = 0;
        for at in 0..taken.watches.len() {
            if let Some(later) = taken.watches.get(at + FETCHED_AHEAD).filter(|it| it.is_timing()) {
                prefetch::to_read(later.signal.0 as usize);
            }
            let watch = &mut taken.watches[at];
            if !watch.settle(watch.is_timing() && search == Search::Everything) {
                left += usize::from(watch.is_timing());
                self.places.insert(watch.signal.0, self.log.push(taken.ops[at], *watch));
            }
        }
        self.carried = self.log.watches.len();
        left
    }

    /// Does the work of a collector that has fallen behind.
    #[cold]
    fn collect(&mut self, tracker: &Tracker) {
        let mut taken = Log::default();
        self.take_log(&mut taken, Search::Likely);
        taken.record(tracker);
    }
}

impl Shard {
    #[inline(always)]
    fn edit(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.contents.lock();
        change(&mut contents);
        self.in_use.store(!contents.log.watches.is_empty(), Release);
    }

    #[inline]
    fn edit_if_in_use(&self, change: impl FnOnce(&mut Contents)) {
        if self.in_use.load(Acquire) {
            self.edit(change);
        }
    }
}

impl Borrowed {
    /// A page of signals has one shard, which stays in the cache while they are used in turn.
    #[inline]
    fn shard(&self, signal: Signal) -> &Shard {
        &self.shards[(scramble(signal.0 >> 12) >> 40) as usize % SHARDS]
    }

    /// # Safety
    /// `signal` is alive, and `op` is about to be submitted with it.
    #[inline(always)]
    pub(super) unsafe fn watch(&self, tracker: &Tracker, signal: Signal, op: Op) {
        // SAFETY: the caller's promise.
        self.shard(signal).edit(|shard| unsafe { shard.watch(tracker, signal, &op) });
    }

    /// The runtime refused the op that `signal` was watched for.
    pub(super) fn cancel(&self, signal: Signal) {
        self.shard(signal).edit_if_in_use(|shard| {
            if let Some(&place) = shard.places.get(&signal.0)
                && let watch = &mut shard.log.watches[place]
                && !matches!(watch.state, State::Ended(_))
            {
                watch.state = State::Forgotten;
            }
        });
    }

    /// Something that is not recorded is about to be submitted with `signal`.
    #[inline]
    pub(super) fn disturb(&self, tracker: &Tracker, signal: Signal) {
        self.shard(signal)
            .edit_if_in_use(|shard| _ = shard.unsettled(tracker, signal).map(Watch::share));
    }

    #[inline]
    pub(super) fn before_reuse(&self, tracker: &Tracker, signal: Signal) {
        prefetch::to_write(signal.0 as usize);
        self.shard(signal).edit_if_in_use(|shard| _ = shard.unsettled(tracker, signal));
    }

    pub(super) fn before_destroy(&self, tracker: &Tracker, signal: Signal) {
        self.shard(signal).edit_if_in_use(|shard| {
            let Some(watch) = shard.unsettled(tracker, signal) else { return };
            if watch.is_timing() {
                process::lose(Loss::Untimed, 1);
            }
            watch.state = State::Forgotten;
        });
    }

    /// Records ops that have ended. Returns how many there were in all, and how many are left.
    pub(super) fn collect(&self, tracker: &Tracker, search: Search) -> (usize, usize) {
        let (mut recording, mut recorded, mut left) = (lock(&self.recording), 0, 0);
        for shard in &self.shards {
            shard.edit_if_in_use(|shard| left += shard.take_log(&mut recording, search));
            recorded += recording.record(tracker);
        }
        (recorded + left, left)
    }
}
