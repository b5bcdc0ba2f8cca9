//! An op between its launch and its end, and how it becomes a record.

use std::mem;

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

/// An op that no longer needs its signal, with its start and end: a kernel's on the GPU's clock,
/// and a copy's on the runtime's.
pub(super) struct Ended(Op, [u64; 2]);

impl Op {
    /// Reads the op's times. A kernel's are translated later, which may take a call to the driver.
    /// `None`, and counted, if the signal does not have them.
    ///
    /// # Safety
    /// `signal` is alive, and this op completed it last.
    #[inline]
    pub(super) unsafe fn end(self, signal: Signal) -> Option<Ended> {
        let mut ticks = [0; 2];
        // SAFETY: the caller's promise. A failure leaves ticks that are not plausible.
        unsafe {
            match self {
                Self::Kernel(_) if beneath::take_moved(signal) => {
                    process::lose(Loss::MovedSignal, 1);
                    return None;
                }
                Self::Kernel(_) => ticks = signal.ticks(),
                Self::Copy(_) => _ = api::get_async_copy_time(signal, &mut ticks),
            }
        }
        Some(Ended(self, ticks))
    }
}

impl Ended {
    #[inline]
    pub(super) fn record(self, tracker: &Tracker) {
        let Self(op, mut ticks) = self;
        if let Op::Kernel(Dispatch { gpu, .. }) = op {
            // The end goes first: the runtime may recalibrate for it, and both must be on one scale.
            for tick in ticks.iter_mut().rev().filter(|tick| **tick != 0) {
                let on_gpu = mem::take(tick);
                // SAFETY: there is a tracker, and the agent is a GPU.
                unsafe { api::translate_tick(tracker.gpus.agent(gpu), on_gpu, tick) };
            }
        }
        let Some([start, end]) = tracker.clock.times(ticks) else {
            return process::lose(Loss::Untimed, 1);
        };
        match op {
            Op::Kernel(Dispatch { origin, object, grid, workgroup, queue, gpu }) => {
                let Origin { tid, marker, call } = origin;
                tracker.gpus.introduce(gpu);
                tracker.symbols.with_name(object, |name, text| {
                    let kernel =
                        Kernel { name, gpu, queue, tid, start, end, marker, call, grid, workgroup };
                    thread::record(Record::Kernel(kernel), Loss::KernelsWithoutRoom);
                    embed::announce_kernel(&kernel, text);
                });
            }
            Op::Copy(copy) => {
                let gpus = [Some(copy.gpu), copy.from, copy.to];
                gpus.into_iter().flatten().for_each(|gpu| tracker.gpus.introduce(gpu));
                let copy = Record::Copy(Transfer { start, end, ..copy });
                thread::record(copy, Loss::CopiesWithoutRoom);
            }
        }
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
    fn times(&self, ticks: [u64; 2]) -> Option<[u64; 2]> {
        if !ticks.iter().all(|tick| self.plausible.contains(tick)) {
            return None;
        }
        Some(ticks.map(|tick| match self.ticks_per_second {
            NS_PER_SECOND => tick,
            rate => (u128::from(tick) * u128::from(NS_PER_SECOND) / u128::from(rate)) as u64,
        }))
    }
}
