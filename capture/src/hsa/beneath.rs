//! Notices when a profiler beneath us takes a kernel's signal away from it.
//!
//! While `torch.profiler` traces, older rocprofiler-sdk gives each kernel a signal of its own, and
//! moves the one that the kernel had to a barrier after it. That signal then holds the barrier's
//! times. It does this on the runtime's intercept queues, where a marker packet calls us back as the
//! packets before it reach the real queue, so that we see what became of the kernel.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::abi::{HsaQueue, Packet, Signal, Status, packet};
use super::api::{self, Slot, extension};
use crate::lock;

const INTERCEPT_REGISTER: Slot = extension(38);
/// Came with ROCm 6.2, as rocprofiler-sdk did. Some older runtimes pass marker packets to the GPU.
const QUEUE_GET_INFO: Slot = extension(68);

/// A packet of any kind.
type Words = [u64; 8];
type Writer = unsafe extern "C" fn(*const Words, u64);
type Handler = unsafe extern "C" fn(*const Words, u64, u64, usize, Writer);

/// The signals that a barrier will complete in their kernel's place.
static MOVED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
static ANY_MOVED: AtomicBool = AtomicBool::new(false);

/// # Safety
/// There is a tracker, and `queue` is alive.
pub(super) unsafe fn watch(queue: *const HsaQueue) {
    type Register = unsafe extern "C" fn(*const HsaQueue, Handler, usize) -> Status;
    if api::has(INTERCEPT_REGISTER) && api::has(QUEUE_GET_INFO) {
        // SAFETY: this is the entry's type. It refuses any queue but an intercept queue, and runs
        // the newest handler first.
        unsafe { api::original::<Register>(INTERCEPT_REGISTER)(queue, add_markers, 0) };
    }
}

/// Whether the times in `signal` are a barrier's. Each move is reported once.
#[inline]
pub(super) fn take_moved(signal: Signal) -> bool {
    ANY_MOVED.load(Acquire) && note(signal, false)
}

/// Returns whether that changed anything.
#[cold]
fn note(signal: Signal, is_moved: bool) -> bool {
    let mut moved = lock(&MOVED);
    let changed = if is_moved { moved.insert(signal.0) } else { moved.remove(&signal.0) };
    ANY_MOVED.store(!moved.is_empty(), Release);
    changed
}

unsafe extern "C" fn add_markers(
    packets: *const Words,
    count: u64,
    _: u64,
    _: usize,
    write: Writer,
) {
    let mut marked = Vec::with_capacity(2 * count as usize);
    // SAFETY: the runtime passes so many whole packets.
    for words in unsafe { slice::from_raw_parts(packets, count as usize) } {
        marked.push(*words);
        let [start, .., signal] = *words;
        if signal != 0 && packet::is_kernel(start as u8, (start >> 16) as u8) {
            let start = u64::from(packet::INTERCEPT_MARKER_FORMAT) << 16;
            let callback = (check as *const ()).expose_provenance() as u64;
            marked.push([start, callback, signal, 0, 0, 0, 0, 0]);
        }
    }
    // SAFETY: the runtime copies the packets before it returns.
    unsafe { write(marked.as_ptr(), marked.len() as u64) };
}

/// Called with the real queue and the index of its next packet, before the GPU may take the last.
unsafe extern "C" fn check(marker: &Words, queue: &HsaQueue, next: u64) {
    let place = next.wrapping_sub(1) & u64::from(queue.size - 1);
    // SAFETY: it is in the ring, which the caller alone writes to.
    let last: &Packet = unsafe { &*queue.ring.add(place as usize) };
    let signal = Signal(marker[2]);
    // Its header may not be written yet, but a barrier has no kernel object.
    if last.kernel_object != 0 && last.completion == signal {
        take_moved(signal);
    } else {
        note(signal, true);
    }
}
