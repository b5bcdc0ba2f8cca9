//! Sees a queue's packets before the GPU does, by holding back its write index.
//!
//! Producers advance an index of ours. When one rings the doorbell, each kernel packet that is
//! complete gets a signal, in place; only then does the real index move, and the real bell ring.
//! Nothing here waits for the GPU or for another producer's packet. Pausing changes none of this:
//! packets are then passed on as they are.
//!
//! Graph replays pass the same way, so they need no special case. ROCm 10's HIP asks
//! `hsa_amd_queue_create` for a ring in device memory, and gets system memory instead, since the
//! packets must be read back. A kernel in an extended dispatch packet has a grid of clusters ×
//! workgroups in each × work-items.

mod signals;

use std::collections::VecDeque;
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Acquire;

use rtl_spool::Loss;

pub(super) use self::signals::Search;
use self::signals::{Collection, Pool};
use super::abi::{HsaQueue, Packet, Signal, packet};
use super::api;
use super::op::{Dispatch, Op};
use super::tracker::Tracker;
use crate::brief_lock::BriefLock;
use crate::thread::{self, Origin};
use crate::{prefetch, process, settings};

pub(super) struct Queue {
    hsa: *const HsaQueue,
    ring: *mut Packet,
    size: u64,
    pub(super) doorbell: Signal,
    gpu: u8,
    id: u16,
    front: BriefLock<Front>,
    /// Locked before `front`, never after.
    collection: Mutex<Collection>,
}

// SAFETY: the pointers are to memory that the runtime shares among threads. They are followed only
// with `front` locked, and never once the queue is closed.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

/// What producers work with.
struct Front {
    /// The write index that the workload sees.
    claimed: u64,
    /// The write index that the GPU sees.
    published: u64,
    /// The end of the last packets that were counted as unseen.
    bypassed_to: u64,
    /// The GPU's read index when we last looked. Looking costs a cache miss, as the GPU writes it.
    read: u64,
    /// Who claimed the last slots. Whoever rings next may be another thread.
    claimant: Option<Origin>,
    /// Who claimed any unpublished slots before those, as runs: each one's end and its origin.
    claims: VecDeque<(u64, Option<Origin>)>,
    /// Where packets were held back when the collector last looked.
    stalled_at: Option<u64>,
    pool: Pool,
    closed: bool,
}

impl Front {
    /// Remembers who claimed the unpublished slots up to `end`, unless the same origin goes on.
    #[inline(never)]
    fn keep_claim(&mut self, end: u64, origin: Option<Origin>) {
        if origin != self.claimant {
            self.claims.push_back((end, origin));
        }
    }

    /// Who claimed a slot. They are asked for in order.
    #[inline(always)]
    fn claimant_of(&mut self, index: u64) -> Option<&Origin> {
        while self.claims.pop_front_if(|(end, _)| *end <= index).is_some() {}
        self.claims.front().map_or(&self.claimant, |(_, origin)| origin).as_ref()
    }

    /// Counts the packets up to the real write index that we did not publish.
    #[cold]
    fn count_bypassed(&mut self, real: u64) {
        let packets = real.saturating_sub(self.published.max(self.bypassed_to));
        if packets > 0 {
            self.bypassed_to = real;
            if settings::get().is_recording() {
                process::lose(Loss::UnseenPackets, packets);
            }
        }
    }
}

impl Queue {
    /// # Safety
    /// `hsa` is a queue of this GPU, which lives until [`Self::close`] has returned.
    pub(super) unsafe fn new(hsa: *const HsaQueue, gpu: u8) -> Self {
        // SAFETY: the caller's promise.
        let (queue, index) = unsafe { (&*hsa, api::queue_load_write_index(hsa)) };
        let front = Front {
            claimed: index,
            published: index,
            bypassed_to: 0,
            read: 0,
            claimant: None,
            claims: VecDeque::with_capacity(64),
            stalled_at: None,
            pool: Pool::new(queue.size as usize),
            closed: false,
        };
        let (ring, size, doorbell) = (queue.ring, queue.size.into(), queue.doorbell);
        let (collection, front) =
            (Mutex::new(Collection::for_pool(&front.pool)), BriefLock::new(front));
        Self { hsa, ring, size, doorbell, gpu, id: queue.id as u16, front, collection }
    }

    pub(super) fn write_index(&self) -> u64 {
        let mut front = self.front.lock();
        self.catch_up(&mut front);
        front.claimed
    }

    /// Moves the workload's write index, and returns what it was.
    #[inline(always)]
    pub(super) fn claim(&self, next: impl FnOnce(u64) -> u64) -> u64 {
        let origin = thread::origin();
        let mut front = self.front.lock();
        self.catch_up(&mut front);
        let (before, after) = (front.claimed, next(front.claimed));
        front.claimed = after;
        if after > before {
            let earlier = mem::replace(&mut front.claimant, origin);
            if before > front.published {
                front.keep_claim(before, earlier);
            }
        } else if after < before {
            self.give_up_claims(&mut front);
        }
        prefetch::to_write(self.slot(before.wrapping_add(2)).addr());
        before
    }

    #[inline]
    fn slot(&self, index: u64) -> *mut Packet {
        // The ring has `size` packets, a power of two.
        self.ring.wrapping_add((index & (self.size - 1)) as usize)
    }

    /// Follows a producer that moved the real index itself, as a GPU that launches kernels does.
    #[inline]
    fn catch_up(&self, front: &mut Front) -> bool {
        // SAFETY: a queue that is in use is alive.
        let real = unsafe { api::queue_load_write_index(self.hsa) };
        let behind = real > front.published;
        if behind {
            front.count_bypassed(real);
            (front.published, front.claimed) = (real, front.claimed.max(real));
        }
        behind
    }

    /// The workload has moved its index back.
    #[cold]
    fn give_up_claims(&self, front: &mut Front) {
        let claimed = front.claimed;
        while let Some((_, origin)) = front.claims.pop_back_if(|(end, _)| *end >= claimed) {
            front.claimant = origin;
        }
        if claimed < front.published {
            front.published = claimed;
            // SAFETY: a queue that is in use is alive.
            unsafe { api::queue_store_write_index(self.hsa, claimed) };
        }
    }

    /// Hands the GPU every complete packet up to the first that is not.
    #[inline]
    pub(super) fn ring(&self, tracker: &Tracker) {
        let mut may_wait_for_signals = true;
        while !self.publish(tracker, may_wait_for_signals) {
            may_wait_for_signals = self.replenish(tracker);
        }
    }

    /// Returns false if it stopped for want of a signal.
    #[inline]
    fn publish(&self, tracker: &Tracker, may_wait_for_signals: bool) -> bool {
        let mut front = self.front.lock();
        if front.closed {
            return true;
        }
        let bypassed = self.catch_up(&mut front);
        // A slot a whole ring ahead of the GPU still holds a packet of the last lap.
        if front.claimed > front.read.saturating_add(self.size) || front.stalled_at.is_some() {
            // SAFETY: the queue is not closed.
            front.read = unsafe { api::queue_load_read_index(self.hsa) };
        }
        let read = front.read;
        let end = front.claimed.min(read.saturating_add(self.size));
        let (start, mut finished) = (front.published, true);
        let mut index = start.max(read.min(end));
        while index < end {
            let slot = self.slot(index);
            // SAFETY: it is in the ring, and producers and the GPU write a header atomically.
            let kind = unsafe { &(*slot).header }.load(Acquire) as u8;
            if kind == packet::INVALID {
                break;
            }
            // SAFETY: its producer has finished with the packet, and the GPU does not know of it.
            let it = unsafe { &mut *slot };
            if front.pool.is_empty()
                && may_wait_for_signals
                && packet::is_kernel(kind, it.setup as u8)
            {
                finished = false;
                break;
            }
            self.inspect(tracker, &mut front, index, kind, it);
            index += 1;
        }
        if index > start || bypassed {
            front.published = index;
            // SAFETY: the queue is not closed. The lock keeps the bell's values in order.
            unsafe {
                api::queue_store_write_index(self.hsa, index);
                api::signal_store(self.doorbell, (index - 1) as i64);
            }
        }
        finished
    }

    #[inline]
    fn inspect(&self, tracker: &Tracker, front: &mut Front, index: u64, kind: u8, it: &mut Packet) {
        // By fields: a wider copy would stall on the stores that have just written them.
        let copy = |&Origin { tid, marker, call }| Origin { tid, marker, call };
        let origin = front.claimant_of(index).map(copy);
        let format = it.setup as u8;
        let dispatch = origin.filter(|_| packet::is_kernel(kind, format)).map(|origin| Dispatch {
            origin,
            object: it.kernel_object,
            grid: it.grid(kind),
            workgroup: it.workgroup,
            queue: self.id,
            gpu: self.gpu,
        });
        if kind == packet::VENDOR && format > packet::EXTENDED_KERNEL_FORMAT && origin.is_some() {
            process::lose(Loss::UnseenPackets, 1);
        }
        match (dispatch, it.completion) {
            (None, Signal::NONE) => {}
            (None, signal) => tracker.borrowed.disturb(tracker, signal),
            (Some(dispatch), Signal::NONE) => it.completion = front.pool.lend(dispatch),
            // SAFETY: the workload keeps a signal alive while it submits a packet that has it.
            (Some(dispatch), signal) => unsafe {
                tracker.borrowed.watch(tracker, signal, Op::Kernel(dispatch));
            },
        }
    }

    /// Publishes packets that have waited since the collector's last visit. A GPU may take a packet
    /// that nobody rang for, and a workload that relies on that must not hang here.
    pub(super) fn rescue_stalled(&self, tracker: &Tracker) {
        let mut front = self.front.lock();
        let at = (front.claimed > front.published).then_some(front.published);
        let stalled = mem::replace(&mut front.stalled_at, at) == at && at.is_some();
        drop(front);
        if stalled {
            self.ring(tracker);
        }
    }

    /// Counts the packets of a producer that never calls the runtime, not even to ring.
    pub(super) fn count_bypassed(&self) {
        let mut front = self.front.lock();
        if !front.closed {
            // SAFETY: the queue is not closed.
            front.count_bypassed(unsafe { api::queue_load_write_index(self.hsa) });
        }
    }

    /// Records what has ended, and never touches the runtime's queue again.
    pub(super) fn close(&self, tracker: &Tracker) {
        self.count_bypassed();
        self.front.lock().closed = true;
        self.collect(tracker, Search::Everything);
    }
}
