//! Times ops that carry the workload's own signal: copies, timed events, collectives.
//!
//! The signal stays in the packet, since the workload reads its times and other queues wait on it.
//! We read the times too, once it completes, and at the latest just before the workload uses it
//! again or destroys it. The hooks for those take the same lock as the collector, so every signal
//! in a shard is alive, and holds the times of the op that is listed with it.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtl_spool::Loss;

use super::abi::Signal;
use super::op::Op;
use super::queue::Search;
use super::symbols::{AddressMap, scramble};
use super::tracker::Tracker;
use crate::{lock, process};

const SHARDS: usize = 16;

#[derive(Default)]
pub(super) struct Borrowed {
    shards: [Shard; SHARDS],
}

/// Aligned, so that a thread that locks one does not take another's cache line.
#[derive(Default)]
#[repr(align(64))]
struct Shard {
    watches: Mutex<AddressMap<Watch>>,
    /// How many there are, so that most signal operations need no lock.
    count: AtomicUsize,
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
    /// Records the op if it has ended, and returns whether the watch is over. A signal that stays
    /// above zero may be counting other things as well, so it is believed only at the `last_chance`.
    fn settle(&self, tracker: &Tracker, signal: Signal, last_chance: bool) -> bool {
        // SAFETY: a watched signal is alive.
        let (value, tick) = unsafe { (signal.value(), signal.end_tick()) };
        let Some(op) = &self.op else { return value <= self.done_at || last_chance && value <= 0 };
        // The host may lower a signal too. The times of copies lie elsewhere.
        let stamped = tick != self.old_tick || matches!(op, Op::Copy(_));
        let ended = stamped && value <= self.done_at && (value <= 0 || last_chance);
        if ended {
            // SAFETY: it is alive, and nothing has been submitted with it since this op.
            unsafe { op.record(tracker, signal) };
        }
        ended
    }

    /// Another packet now has the signal too.
    fn share(&mut self) {
        self.done_at = self.done_at.saturating_sub(1);
        if self.op.take().is_some() {
            process::lose(Loss::SharedSignal, 1);
        }
    }
}

impl Shard {
    fn edit<T>(&self, change: impl FnOnce(&mut AddressMap<Watch>) -> T) -> T {
        let mut watches = lock(&self.watches);
        let result = change(&mut watches);
        self.count.store(watches.len(), Release);
        result
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.count.load(Acquire) == 0
    }
}

/// Settles the watch on `signal`, and returns it if its op is still running.
fn unsettled<'a>(
    watches: &'a mut AddressMap<Watch>,
    tracker: &Tracker,
    signal: Signal,
) -> Option<&'a mut Watch> {
    use std::collections::hash_map::Entry;
    match watches.entry(signal.0) {
        Entry::Occupied(watch) if watch.get().settle(tracker, signal, true) => {
            watch.remove();
            None
        }
        Entry::Occupied(watch) => Some(watch.into_mut()),
        Entry::Vacant(_) => None,
    }
}

impl Borrowed {
    #[inline]
    fn shard(&self, signal: Signal) -> &Shard {
        &self.shards[(scramble(signal.0) >> 40) as usize % SHARDS]
    }

    #[inline]
    fn edit_if_watched(&self, signal: Signal, change: impl FnOnce(&mut AddressMap<Watch>)) {
        let shard = self.shard(signal);
        if !shard.is_empty() {
            shard.edit(change);
        }
    }

    /// # Safety
    /// `signal` is alive, and `op` is about to be submitted with it.
    pub(super) unsafe fn watch(&self, tracker: &Tracker, signal: Signal, op: Op) {
        self.shard(signal).edit(|watches| {
            if let Some(earlier) = unsettled(watches, tracker, signal) {
                earlier.share();
                return process::lose(Loss::SharedSignal, 1);
            }
            // SAFETY: the caller's promise.
            let (value, old_tick) = unsafe { (signal.value(), signal.end_tick()) };
            watches.insert(
                signal.0,
                Watch { op: Some(op), done_at: value.saturating_sub(1), old_tick },
            );
        });
    }

    /// The runtime refused the op that `signal` was watched for.
    pub(super) fn cancel(&self, signal: Signal) {
        self.edit_if_watched(signal, |watches| _ = watches.remove(&signal.0));
    }

    /// Something that is not recorded is about to be submitted with `signal`.
    #[inline]
    pub(super) fn disturb(&self, tracker: &Tracker, signal: Signal) {
        self.edit_if_watched(signal, |watches| {
            if let Some(earlier) = unsettled(watches, tracker, signal) {
                earlier.share();
            }
        });
    }

    #[inline]
    pub(super) fn before_reuse(&self, tracker: &Tracker, signal: Signal) {
        self.edit_if_watched(signal, |watches| {
            unsettled(watches, tracker, signal);
        });
    }

    pub(super) fn before_destroy(&self, tracker: &Tracker, signal: Signal) {
        self.edit_if_watched(signal, |watches| {
            unsettled(watches, tracker, signal);
            if watches.remove(&signal.0).is_some_and(|watch| watch.op.is_some()) {
                process::lose(Loss::Untimed, 1);
            }
        });
    }

    /// Records ops that have ended. Returns how many there were in all, and how many are left.
    pub(super) fn collect(&self, tracker: &Tracker, search: Search) -> (usize, usize) {
        let (mut seen, mut left) = (0, 0);
        for shard in self.shards.iter().filter(|shard| !shard.is_empty()) {
            shard.edit(|watches| {
                watches.retain(|&signal, watch| {
                    let is_op = watch.op.is_some();
                    let last_chance = is_op && search == Search::Everything;
                    let over = watch.settle(tracker, Signal(signal), last_chance);
                    seen += usize::from(is_op);
                    left += usize::from(is_op && !over);
                    !over
                });
            });
        }
        (seen, left)
    }
}
