//! The signals that a queue lends to kernels that have none, and takes back when they end.

use std::collections::VecDeque;
use std::mem;

use rtl_spool::Loss;

use super::Queue;
use crate::hsa::abi::{SIGNAL_GPU_ONLY, SUCCESS, Signal};
use crate::hsa::api;
use crate::hsa::op::{self, Dispatch};
use crate::hsa::tracker::Tracker;
use crate::{lock, prefetch, process};

/// How many signals a queue may have beyond one for each slot, before a producer that finds none
/// free records finished kernels itself.
const HEADROOM: usize = 8192;
const MADE_AT_ONCE: usize = 64;
/// Kernels end roughly in order, so after this many that have not, few later ones will have.
const UNFINISHED_IN_A_ROW: usize = 64;
/// How many kernels ahead the collector fetches signals, which the GPU wrote last.
const FETCHED_AHEAD: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::hsa) enum Search {
    Likely,
    Everything,
}

#[derive(Clone, Copy)]
struct Flying {
    signal: Signal,
    dispatch: Dispatch,
}

/// The collector's side of a queue, on cache lines of its own.
#[repr(align(64))]
pub(super) struct Collection {
    /// Kernels that carry a signal of ours, oldest first.
    flying: VecDeque<Flying>,
    /// Empty, and ready to take the place of [`Pool::lent`].
    arrivals: Vec<Flying>,
    /// Empty between searches.
    freed: Vec<Signal>,
}

impl Collection {
    pub(super) fn for_pool(pool: &Pool) -> Self {
        let arrivals = Vec::with_capacity(pool.lent.capacity());
        Self { flying: VecDeque::new(), arrivals, freed: Vec::new() }
    }
}

/// The producers' side.
pub(super) struct Pool {
    free: Vec<Signal>,
    /// Lent since the collector last came.
    lent: Vec<Flying>,
    made: usize,
    enough: usize,
}

impl Pool {
    pub(super) fn new(queue_size: usize) -> Self {
        let enough = queue_size + HEADROOM;
        // With room for every signal, lending never allocates. Pages that it never reaches are free.
        Self { free: Vec::new(), lent: Vec::with_capacity(enough), made: 0, enough }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.free.is_empty()
    }

    /// A signal for this kernel, or none if the runtime would make no more.
    #[inline(always)]
    pub(super) fn lend(&mut self, dispatch: Dispatch) -> Signal {
        let Some(signal) = self.free.pop() else {
            process::lose(Loss::Untimed, 1);
            return Signal::NONE;
        };
        prefetch::to_read(self.free.as_ptr_range().end.addr() - prefetch::CACHE_LINE);
        prefetch::push(&mut self.lent, Flying { signal, dispatch });
        signal
    }
}

impl Queue {
    /// Finds or makes free signals, and returns whether there are any.
    #[cold]
    pub(super) fn replenish(&self, tracker: &Tracker) -> bool {
        tracker.collector.rouse();
        let mut front = self.front.lock();
        if front.pool.made >= front.pool.enough {
            drop(front);
            self.collect(tracker, Search::Likely);
            front = self.front.lock();
        }
        let pool = &mut front.pool;
        if pool.is_empty() {
            pool.free.extend((0..MADE_AT_ONCE).map_while(|_| {
                let mut signal = Signal::NONE;
                // SAFETY: there is a tracker, and no list of consumers is given.
                let status = unsafe { api::signal_create(1, 0, 0, SIGNAL_GPU_ONLY, &mut signal) };
                (status == SUCCESS).then_some(signal)
            }));
            pool.made += pool.free.len();
        }
        !pool.is_empty()
    }

    /// Records kernels that have ended. Returns how many there were in all, and how many are left.
    pub(in crate::hsa) fn collect(&self, tracker: &Tracker, search: Search) -> (usize, usize) {
        let mut collection = lock(&self.collection);
        let Collection { flying, arrivals, freed } = &mut *collection;
        // A swap, so that producers never wait for a copy.
        mem::swap(arrivals, &mut self.front.lock().pool.lent);
        flying.extend(arrivals.drain(..));
        let seen = flying.len();

        let (mut unfinished, mut in_a_row) = (Vec::new(), 0);
        while search == Search::Everything || in_a_row < UNFINISHED_IN_A_ROW {
            let Some(kernel) = flying.pop_front() else { break };
            flying.get(FETCHED_AHEAD).inspect(|later| prefetch::to_read(later.signal.0 as usize));
            // SAFETY: our signals live until `release`, which empties `flying`.
            if unsafe { kernel.signal.value() } > 0 {
                unfinished.push(kernel);
                in_a_row += 1;
                continue;
            }
            // SAFETY: as above; and the GPU has finished with this one.
            unsafe {
                if let Some(ticks) = op::kernel_ticks(kernel.signal) {
                    kernel.dispatch.record(tracker, ticks);
                }
                api::signal_silent_store(kernel.signal, 1);
            }
            freed.push(kernel.signal);
            in_a_row = 0;
        }
        unfinished.into_iter().rev().for_each(|kernel| flying.push_front(kernel));
        self.front.lock().pool.free.append(freed);
        (seen, flying.len())
    }

    /// Gives up all signals, once the runtime has destroyed the queue.
    pub(in crate::hsa) fn release(&self, tracker: &Tracker) {
        self.collect(tracker, Search::Everything);
        let cancelled = mem::take(&mut lock(&self.collection).flying);
        if !cancelled.is_empty() {
            process::lose(Loss::Untimed, cancelled.len() as u64);
        }
        self.front.lock().pool.free.extend(cancelled.iter().map(|kernel| kernel.signal));
        self.free_idle_signals();
    }

    pub(in crate::hsa) fn free_idle_signals(&self) {
        for signal in mem::take(&mut self.front.lock().pool.free) {
            // SAFETY: it is ours, and no packet has it.
            unsafe { api::signal_destroy(signal) };
        }
    }
}
