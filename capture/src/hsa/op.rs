//! An op between its launch and its end, and how it becomes a record.

use rtl_spool::{Kernel, Loss, Record, Transfer};

use super::abi::{self, SUCCESS, Signal};
use super::api::{self, Saved};
use super::beneath;
use super::tracker::Tracker;
use crate::thread::{self, Origin};
use crate::{embed, process};

const NS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(super) enum Op {
    Kernel(Dispatch),
    /// With no times yet.
    Copy(Transfer),
}

#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    pub(super) origin: Origin,
    pub(super) object: u64,
    pub(super) grid: [u32; 3],
    pub(super) workgroup: [u16; 3],
    pub(super) queue: u16,
    pub(super) gpu: u8,
}

/// An op's start and end: a kernel's on the GPU's clock, and a copy's on the runtime's.
pub(super) type Ticks = [u64; 2];

/// They are translated later, which may take a call to the driver. `None`, and counted, if the
/// signal does not have them.
///
/// # Safety
/// `signal` is alive, and a kernel completed it last.
#[inline(always)]
pub(super) unsafe fn kernel_ticks(signal: Signal) -> Option<Ticks> {
    if beneath::take_moved(signal) {
        process::lose(Loss::MovedSignal, 1);
        return None;
    }
    // SAFETY: the caller's promise.
    Some(unsafe { signal.ticks() })
}

/// # Safety
/// `signal` is alive, and a copy completed it last.
pub(super) unsafe fn copy_ticks(signal: Signal) -> Ticks {
    let mut ticks = [0; 2];
    // SAFETY: the caller's promise. A failure leaves ticks that are not plausible.
    unsafe { api::get_async_copy_time(signal, &mut ticks) };
    ticks
}

impl Dispatch {
    #[inline(always)]
    pub(super) fn record(&self, tracker: &Tracker, [start, end]: Ticks) {
        let Self { origin: Origin { tid, marker, call }, object, grid, workgroup, queue, gpu } =
            *self;
        let agent = tracker.gpus.agent(gpu);
        let translate = |on_gpu| {
            let mut tick = 0;
            if on_gpu != 0 {
                // SAFETY: there is a tracker, and the agent is a GPU.
                unsafe { api::translate_tick(agent, on_gpu, &mut tick) };
            }
            tick
        };
        // The end goes first: the runtime may recalibrate for it, and both must be on one scale.
        let (end, start) = (translate(end), translate(start));
        let Some([start, end]) = tracker.clock.times([start, end]) else {
            return process::lose(Loss::Untimed, 1);
        };
        tracker.gpus.introduce(gpu);
        tracker.symbols.with_name(object, |name, text| {
            let kernel =
                Kernel { name, gpu, queue, tid, start, end, marker, call, grid, workgroup };
            thread::record(Record::Kernel(kernel), Loss::KernelsWithoutRoom);
            embed::announce_kernel(&kernel, text);
        });
    }
}

impl Op {
    pub(super) fn record(&self, tracker: &Tracker, ticks: Ticks) {
        let copy = match self {
            Self::Kernel(dispatch) => return dispatch.record(tracker, ticks),
            Self::Copy(copy) => copy,
        };
        let Some([start, end]) = tracker.clock.times(ticks) else {
            return process::lose(Loss::Untimed, 1);
        };
        let gpus = [Some(copy.gpu), copy.from, copy.to];
        gpus.into_iter().flatten().for_each(|gpu| tracker.gpus.introduce(gpu));
        thread::record(Record::Copy(Transfer { start, end, ..*copy }), Loss::CopiesWithoutRoom);
    }
}

/// The runtime's system clock, to which it translates the GPU's.
pub(super) struct Clock {
    ticks_per_second: u64,
    /// The runtime translates a time that the GPU never wrote to one far from here.
    plausible: std::ops::Range<u64>,
}

impl Clock {
    pub(super) fn find(_: &Saved) -> Option<Self> {
        let ask = |what| {
            let mut value = 0;
            // SAFETY: the tables are saved, and both answers are 64 bits.
            (unsafe { api::system_get_info(what, &mut value) } == SUCCESS).then_some(value)
        };
        let ticks_per_second = ask(abi::SYSTEM_TIMESTAMP_FREQUENCY).filter(|&ticks| ticks > 0)?;
        let earliest = ask(abi::SYSTEM_TIMESTAMP)?.saturating_sub(ticks_per_second).max(1);
        Some(Self { ticks_per_second, plausible: earliest..1 << 63 })
    }

    /// An op's start and end in nanoseconds, if it has them.
    #[inline]
    fn times(&self, ticks: Ticks) -> Option<[u64; 2]> {
        if !ticks.iter().all(|tick| self.plausible.contains(tick)) {
            return None;
        }
        Some(ticks.map(|tick| match self.ticks_per_second {
            NS_PER_SECOND => tick,
            rate => (u128::from(tick) * u128::from(NS_PER_SECOND) / u128::from(rate)) as u64,
        }))
    }
}
