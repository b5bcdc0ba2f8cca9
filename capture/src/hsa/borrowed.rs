//! Times ops that carry the workload's own signal: copies, timed events, collectives.
//!
//! The signal stays in the packet, since the workload reads its times and other queues wait on it.
//! We read the times too, once it completes, and at the latest just before the workload uses it
//! again or destroys it. The hooks for those take the same lock as the collector, so every signal
//! in a shard is alive, and holds the times of the op that is listed with it.
//!
//! Where several ops in flight share one signal, none is recorded: it holds the times of only one.

use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtl_spool::Loss;

use super::abi::Signal;
use super::op::{Ended, Op};
use super::queue::Search;
use super::symbols::{AddressMap, scramble};
use super::tracker::Tracker;
use crate::brief_lock::BriefLock;
use crate::{lock, prefetch, process};

const SHARDS: usize = 16;
/// How many ended ops a shard keeps for the collector, before the workload's thread records them.
const MOST_KEPT: usize = 1024;

#[derive(Default)]
pub(super) struct Borrowed {
    shards: [Shard; SHARDS],
    /// Ops taken from a shard. It stays locked until they are recorded, so a flush waits for them.
    recording: Mutex<Vec<Ended>>,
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
    watches: AddressMap<Watch>,
    ended: Vec<Ended>,
}

struct Watch {
    /// `None` if several packets have the signal at once. It holds the times of whichever ended
    /// last, so none of them can be timed.
    op: Option<Op>,
    /// The signal's value once they have all ended.
    done_at: i64,
    /// The signal's end time from before the op.
    old_tick: u64,
}

impl Watch {
    /// Moves the op to `ended` if it has, and returns whether the watch is over. A signal that
    /// stays above zero may be counting other things too, so it is believed only if this is the
    /// `last` chance.
    fn settle(&self, signal: Signal, last: bool, ended: &mut Vec<Ended>) -> bool {
        // SAFETY: a watched signal is alive.
        let (value, tick) = unsafe { (signal.value(), signal.ticks()[1]) };
        let Some(op) = self.op else { return value <= self.done_at || last && value <= 0 };
        // The host may lower a signal too. The times of copies lie elsewhere.
        let stamped = tick != self.old_tick || matches!(op, Op::Copy(_));
        let over = stamped && value <= self.done_at && (value <= 0 || last);
        // SAFETY: it is alive, and nothing has been submitted with it since this op.
        if over && let Some(op) = unsafe { op.end(signal) } {
            prefetch::push(ended, op);
        }
        over
    }

    /// Another packet now has the signal too.
    fn share(&mut self) {
        self.done_at = self.done_at.saturating_sub(1);
        if self.op.take().is_some() {
            process::lose(Loss::SharedSignal, 1);
        }
    }
}

impl Contents {
    /// Settles the watch on `signal`, and returns it if its op is still running.
    fn unsettled(&mut self, tracker: &Tracker, signal: Signal) -> Option<&mut Watch> {
        let Entry::Occupied(watch) = self.watches.entry(signal.0) else { return None };
        if !watch.get().settle(signal, true, &mut self.ended) {
            return Some(watch.into_mut());
        }
        watch.remove();
        if self.ended.len() > MOST_KEPT || !tracker.collector.will_return() {
            self.ended.drain(..).for_each(|ended| ended.record(tracker));
        }
        None
    }
}

impl Shard {
    fn edit(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.contents.lock();
        change(&mut contents);
        self.in_use.store(!contents.watches.is_empty() || !contents.ended.is_empty(), Release);
    }

    #[inline]
    fn edit_if_in_use(&self, change: impl FnOnce(&mut Contents)) {
        if self.in_use.load(Acquire) {
            self.edit(change);
        }
    }
}

impl Borrowed {
    #[inline]
    fn shard(&self, signal: Signal) -> &Shard {
        &self.shards[(scramble(signal.0) >> 40) as usize % SHARDS]
    }

    /// # Safety
    /// `signal` is alive, and `op` is about to be submitted with it.
    pub(super) unsafe fn watch(&self, tracker: &Tracker, signal: Signal, op: Op) {
        self.shard(signal).edit(|shard| {
            if let Some(earlier) = shard.unsettled(tracker, signal) {
                earlier.share();
                return process::lose(Loss::SharedSignal, 1);
            }
            // SAFETY: the caller's promise.
            let (done_at, old_tick) =
                unsafe { (signal.value().saturating_sub(1), signal.ticks()[1]) };
            shard.watches.insert(signal.0, Watch { op: Some(op), done_at, old_tick });
        });
    }

    /// The runtime refused the op that `signal` was watched for.
    pub(super) fn cancel(&self, signal: Signal) {
        self.shard(signal).edit_if_in_use(|shard| _ = shard.watches.remove(&signal.0));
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
            shard.unsettled(tracker, signal);
            if shard.watches.remove(&signal.0).is_some_and(|watch| watch.op.is_some()) {
                process::lose(Loss::Untimed, 1);
            }
        });
    }

    /// Records ops that have ended. Returns how many there were in all, and how many are left.
    pub(super) fn collect(&self, tracker: &Tracker, search: Search) -> (usize, usize) {
        let (mut recording, mut recorded, mut left) = (lock(&self.recording), 0, 0);
        for shard in &self.shards {
            shard.edit_if_in_use(|Contents { watches, ended }| {
                watches.retain(|&signal, watch| {
                    let is_op = watch.op.is_some();
                    let last = is_op && search == Search::Everything;
                    let over = watch.settle(Signal(signal), last, ended);
                    left += usize::from(is_op && !over);
                    !over
                });
                recording.append(ended);
            });
            recorded += recording.len();
            recording.drain(..).for_each(|ended| ended.record(tracker));
        }
        (recorded + left, left)
    }
}
