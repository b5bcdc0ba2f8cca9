//! Copies that go through the runtime's asynchronous functions, normally to a DMA engine.

use rtl_spool::Transfer;

use super::abi::{self, Agent, PointerInfo, SUCCESS, Signal, Status};
use super::api;
use super::op::Op;
use super::tracker::{self, Tracker};
use crate::thread::{self, Origin};

/// One end of a copy: an address, and the agent that the caller named for it.
#[derive(Clone, Copy)]
pub(super) struct End(pub(super) usize, pub(super) Agent);

/// Starts a copy with `submit`, and watches its signal.
pub(super) fn traced(
    from: End,
    to: End,
    bytes: u64,
    done: Signal,
    submit: impl FnOnce() -> Status,
) -> Status {
    let Some(tracker) = tracker::get().filter(|_| bytes > 0 && done != Signal::NONE) else {
        return submit();
    };
    // The runtime gives the work to the source if that is a GPU.
    let gpu = tracker.gpus.index_of(from.1).or_else(|| tracker.gpus.index_of(to.1));
    let Some((gpu, Origin { tid, marker, call })) = gpu.zip(thread::origin()) else {
        tracker.borrowed.disturb(tracker, done);
        return submit();
    };
    tracker.introduce();
    // SAFETY: there is a tracker. If this fails, the copies have no times, and are counted.
    tracker.timing_copies.call_once(|| _ = unsafe { api::async_copy_enable(true) });
    let (from, to) = (from.gpu(tracker), to.gpu(tracker));
    let copy = Transfer { gpu, from, to, bytes, tid, marker, call, start: 0, end: 0 };
    // SAFETY: the workload keeps a signal alive while it submits a copy that has it.
    unsafe { tracker.borrowed.watch(tracker, done, Op::Copy(copy)) };
    let status = submit();
    if status != SUCCESS {
        tracker.borrowed.cancel(done);
    }
    status
}

impl End {
    /// The GPU whose memory this is. HIP names agents to choose an engine, so they may not say.
    fn gpu(self, tracker: &Tracker) -> Option<u8> {
        let mut info = PointerInfo { size: size_of::<PointerInfo>() as u32, ..Default::default() };
        // SAFETY: there is a tracker, any address may be asked about, and no agents are asked for.
        let status = unsafe { api::pointer_info(self.0, &mut info, 0, 0, 0) };
        match info.kind {
            _ if status != SUCCESS => tracker.gpus.index_of(self.1),
            abi::POINTER_LOCKED => None,
            kind if kind == abi::POINTER_UNKNOWN || info.owner == 0 => {
                tracker.gpus.index_of(self.1)
            }
            _ => tracker.gpus.index_of(info.owner),
        }
    }
}
