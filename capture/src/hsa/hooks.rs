//! The functions that take the runtime's place in its tables.
//!
//! Each calls the entry that it replaced, with the arguments that it was given. That is the reason
//! why every `call!` here is sound. A hook is generic over its slot, because the runtime has one
//! function for each memory order.

use std::ptr;

use rtl_spool::Loss;

use super::abi::{self, Agent, CopyRequest, HsaQueue, QueueRequest, SUCCESS, Signal, Status};
use super::api::{self, Slot, Tables, extension};
use super::copies::{self, End};
use super::queue::Queue;
use super::tracker::{self, Tracker};
use super::unfollowed;
use crate::{process, settings};

pub(super) fn install(tables: &Tables) {
    macro_rules! hooks {
        ($($hook:ident: $($slot:expr),*;)*) => {
            $($(tables.replace($slot, $hook::<{ $slot }> as *const ());)*)*
        };
    }
    hooks! {
        queue_create: 7;
        queue_destroy: 9;
        load_write_index: 13, 14;
        store_write_index: 15, 16;
        swap_write_index: 17, 18, 19, 20;
        add_write_index: 21, 22, 23, 24;
        signal_destroy: 38;
        signal_store: 41, 42, 102, 103;
        signal_exchange: 57, 58, 59, 60;
        signal_add: 61, 62, 63, 64;
        signal_swap: 69, 70, 71, 72;
        executable_freeze: 86;
        keep_profiling_queue: extension(2);
        keep_profiling_copies: extension(3);
        copy: extension(15);
        copy_on_engine: extension(16);
        copy_rectangle: extension(40);
        copy_batch: extension(78);
        queues_create: extension(86);
    }
}

/// Defines hooks, in which `call!()` calls the replaced function with the hook's own arguments.
macro_rules! define {
    ($call:ident; $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name<const SLOT: Slot>($($argument: $type),*) $(-> $result)? {
            // SAFETY: see the top of this file.
            let $call = move || unsafe {
                api::original::<unsafe extern "C" fn($($type),*) $(-> $result)?>(SLOT)($($argument),*)
            };
            $body
        }
    )*};
}

#[inline]
fn tracked(queue: *const HsaQueue) -> Option<&'static Queue> {
    tracker::get()?.queues.by_address(queue)
}

/// Moves a write index to `next` of what it was, and returns that.
#[inline]
fn claim(queue: *const HsaQueue, next: impl Fn(u64) -> u64, original: impl FnOnce() -> u64) -> u64 {
    if let Some(tracked) = tracked(queue) {
        return tracked.claim(next);
    }
    let before = original();
    count_unseen(queue, next(before).saturating_sub(before));
    before
}

/// Counts packets on a queue that was made by a way that we do not replace.
#[cold]
fn count_unseen(queue: *const HsaQueue, packets: u64) {
    // SAFETY: the runtime has just used this queue.
    let runs_kernels = unsafe { (*queue).runs_kernels() };
    if runs_kernels && tracker::get().is_some() && settings::get().is_recording() {
        process::lose(Loss::UnseenPackets, packets);
    }
}

/// Takes a finished op's times from a signal before the workload uses that signal again.
#[inline]
fn before_reuse(signal: Signal) {
    if let Some(tracker) = tracker::get() {
        tracker.borrowed.before_reuse(tracker, signal);
    }
}

fn with_tracker(work: impl FnOnce(&'static Tracker)) {
    if let Some(tracker) = tracker::get() {
        work(tracker);
    }
}

/// Whether there are requests, and of the version whose size and fields we know.
///
/// # Safety
/// `first` is null, or the start of a request of any version.
unsafe fn are_known<Request>(first: *const Request, count: u32) -> bool {
    // SAFETY: every version starts with its number.
    count > 0 && unsafe { first.cast::<u16>().as_ref() } == Some(&abi::REQUEST_VERSION)
}

/// `hsa_pitched_ptr_t`: an address and two pitches.
type Pitched = [usize; 3];

define! {
    original;

    fn queue_create(
        agent: Agent, size: u32, kind: u32, on_error: usize, data: usize, private: u32, group: u32,
        made: *mut *const HsaQueue
    ) -> Status {
        let status = original();
        if status == SUCCESS {
            // SAFETY: the runtime has just stored a new queue there.
            with_tracker(|tracker| unsafe { tracker.add_queue(agent, *made) });
        }
        status
    }

    fn queues_create(agent: Agent, requests: *mut QueueRequest, count: u32) -> Status {
        // SAFETY: the workload passes so many requests, and destroys its queues through our hook.
        unsafe {
            let all = ptr::slice_from_raw_parts_mut(requests, count as usize);
            match tracker::get() {
                Some(tracker) if are_known(requests, count) => tracker.add_queues(agent, all, original),
                Some(_) => unfollowed::unknown_call(original),
                None => original(),
            }
        }
    }

    fn queue_destroy(queue: *const HsaQueue) -> Status {
        let closed = tracker::get().and_then(|tracker| tracker.remove_queue(queue));
        let status = original();
        // Only now is the GPU certain not to write to our signals.
        if let Some(closed) = closed.filter(|_| status == SUCCESS) {
            with_tracker(|tracker| closed.release(tracker));
        }
        status
    }

    fn load_write_index(queue: *const HsaQueue) -> u64 {
        tracked(queue).map_or_else(original, Queue::write_index)
    }

    fn store_write_index(queue: *const HsaQueue, index: u64) {
        let Some(tracked) = tracked(queue) else {
            original();
            return count_unseen(queue, 1);
        };
        tracked.claim(|_| index);
    }

    fn swap_write_index(queue: *const HsaQueue, expected: u64, index: u64) -> u64 {
        claim(queue, |now| if now == expected { index } else { now }, original)
    }

    fn add_write_index(queue: *const HsaQueue, count: u64) -> u64 {
        claim(queue, |now| now.wrapping_add(count), original)
    }

    fn signal_store(signal: Signal, value: i64) {
        let Some(tracker) = tracker::get() else { return original() };
        match tracker.queues.by_doorbell(signal) {
            Some(queue) => queue.ring(tracker),
            None => {
                tracker.borrowed.before_reuse(tracker, signal);
                original();
            }
        }
    }

    fn signal_exchange(signal: Signal, value: i64) -> i64 {
        before_reuse(signal);
        original()
    }

    fn signal_add(signal: Signal, value: i64) {
        before_reuse(signal);
        original();
    }

    fn signal_swap(signal: Signal, expected: i64, value: i64) -> i64 {
        before_reuse(signal);
        original()
    }

    fn signal_destroy(signal: Signal) -> Status {
        with_tracker(|tracker| tracker.borrowed.before_destroy(tracker, signal));
        original()
    }

    fn executable_freeze(executable: u64, options: usize) -> Status {
        let status = original();
        if status == SUCCESS {
            // SAFETY: the runtime has just frozen this executable.
            with_tracker(|tracker| unsafe { tracker.symbols.add(executable, || tracker.drain()) });
        }
        status
    }

    fn keep_profiling_queue(queue: *const HsaQueue, enable: i32) -> Status {
        if tracked(queue).is_some() { SUCCESS } else { original() }
    }

    fn keep_profiling_copies(enable: bool) -> Status {
        if enable || tracker::get().is_none() { original() } else { SUCCESS }
    }

    fn copy(
        to: usize, to_agent: Agent, from: usize, from_agent: Agent, bytes: usize, waits: u32,
        wait_for: usize, done: Signal
    ) -> Status {
        copies::traced(End(from, from_agent), End(to, to_agent), bytes as u64, done, original)
    }

    fn copy_on_engine(
        to: usize, to_agent: Agent, from: usize, from_agent: Agent, bytes: usize, waits: u32,
        wait_for: usize, done: Signal, engine: u32, force: u8
    ) -> Status {
        copies::traced(End(from, from_agent), End(to, to_agent), bytes as u64, done, original)
    }

    fn copy_batch(requests: *const CopyRequest, count: u32, waits: u32, wait_for: usize) -> Status {
        // SAFETY: the workload passes so many requests, each with its lists and its signal.
        unsafe {
            match are_known(requests, count) {
                true => copies::batch(&*ptr::slice_from_raw_parts(requests, count as usize), original),
                false => unfollowed::unknown_call(original),
            }
        }
    }

    fn copy_rectangle(
        to: Option<&Pitched>, to_offset: usize, from: Option<&Pitched>, from_offset: usize,
        range: Option<&[u32; 3]>, agent: Agent, direction: u32, waits: u32, wait_for: usize,
        done: Signal
    ) -> Status {
        let (Some(to), Some(from), Some(range)) = (to, from, range) else { return original() };
        let bytes = range.iter().fold(1, |bytes: u64, &side| bytes.saturating_mul(side.into()));
        copies::traced(End(from[0], agent), End(to[0], agent), bytes, done, original)
    }
}
