//! An op between its launch and its end, and how it becomes a record.

use rtl_spool::{Kernel, Loss, Record, Transfer};

use super::abi::{self, SUCCESS, Signal, Status};
use super::api::{self, Saved};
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

/// An op with its start and end, which no longer needs its signal.
pub(super) struct Ended(Op, [u64; 2]);

impl Op {
    /// Reads the op's times. If it has none, that is counted.
    ///
    /// # Safety
    /// `signal` is alive, and this op completed it last.
    #[inline]
    pub(super) unsafe fn end(self, tracker: &Tracker, signal: Signal) -> Option<Ended> {
        // SAFETY: the caller's promise.
        let times = tracker.clock.times(|ticks| unsafe {
            match self {
                Self::Kernel(it) => {
                    api::get_dispatch_time(tracker.gpus.agent(it.gpu), signal, ticks)
                }
                Self::Copy(_) => api::get_async_copy_time(signal, ticks),
            }
        });
        times.map(|times| Ended(self, times))
    }
}

impl Ended {
    #[inline]
    pub(super) fn record(self, tracker: &Tracker) {
        let Self(op, [start, end]) = self;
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

    /// An op's start and end in nanoseconds. If it has none, that is counted.
    #[inline]
    fn times(&self, ask: impl FnOnce(&mut [u64; 2]) -> Status) -> Option<[u64; 2]> {
        let mut ticks = [0; 2];
        if ask(&mut ticks) != SUCCESS || !ticks.iter().all(|tick| self.plausible.contains(tick)) {
            process::lose(Loss::Untimed, 1);
            return None;
        }
        Some(ticks.map(|tick| match self.ticks_per_second {
            NS_PER_SECOND => tick,
            rate => (u128::from(tick) * u128::from(NS_PER_SECOND) / u128::from(rate)) as u64,
        }))
    }
}
