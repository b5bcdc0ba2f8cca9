//! What a query may take, and the watch that stops it when it takes more.
//!
//! One step such as `repeat` or `group_concat` may make text up to an eighth of what the memory
//! limit leaves. Spill files have no name, so none is left behind, and a query stops once nine
//! tenths of the free space have gone.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rtl_analyze::units;

use crate::{Error, machine};

const WATCH_POLL: Duration = Duration::from_millis(4);

/// By default there are none. [`Rows::at_most`](crate::Rows::at_most) limits the rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// For each statement.
    pub time: Option<Duration>,
    /// For the whole process, the trace included, since that is what a system kills it for.
    pub memory_bytes: Option<usize>,
    /// Makes the allocator hand back what is free, which would otherwise count as used.
    pub release_memory: Option<fn()>,
    /// What the allocator keeps on disk. A statement's own share of it counts as memory.
    pub swapped_bytes: Option<fn() -> usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Time,
    Memory,
}

impl Limits {
    /// What the process may still take.
    pub(crate) fn room(&self) -> Option<usize> {
        let limit = self.memory_bytes?;
        Some(limit.saturating_sub(self.memory_in_use(limit / 2)))
    }

    fn swapped(&self) -> usize {
        self.swapped_bytes.map_or(0, |swapped| swapped())
    }

    /// Up to `harmless` bytes, the answer may include memory that is free.
    fn memory_in_use(&self, harmless: usize) -> usize {
        match (machine::resident_bytes(), self.release_memory) {
            (used, Some(release)) if used > harmless => {
                release();
                machine::resident_bytes()
            }
            (used, _) => used,
        }
    }
}

/// Shared by all that work on one statement. They give up once it has been stopped.
#[derive(Debug)]
pub(crate) struct Watch {
    limits: Limits,
    /// The bytes that were left of the memory limit when the statement started.
    pub(crate) room: Option<usize>,
    swapped_before: usize,
    stopped: OnceLock<Error>,
}

impl Watch {
    pub(crate) fn start(limits: Limits) -> Result<Arc<Self>, Error> {
        let (room, swapped_before) = (limits.room(), limits.swapped());
        let watch = Arc::new(Self { limits, room, swapped_before, stopped: OnceLock::new() });
        if watch.room == Some(0) {
            let used = units::bytes(machine::resident_bytes() as i64);
            let help = Some(format!("{used} are in use before it starts: raise --memory-limit"));
            return Err(Error { help, ..watch.out_of_memory() });
        }
        if limits.time.is_some() || limits.memory_bytes.is_some() {
            let watch = Arc::clone(&watch);
            let thread = std::thread::Builder::new().name("query watch".into());
            thread.spawn(move || watch.patrol()).map_err(Error::new)?;
        }
        Ok(watch)
    }

    /// The first reason stands.
    pub(crate) fn stop(&self, reason: Error) -> Error {
        self.stopped.get_or_init(|| reason).clone()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.stopped.get().cloned().map_or(Ok(()), Err)
    }

    /// How much text one step may make. A step cannot be stopped, and its result may be copied.
    pub(crate) fn text_allowance(&self) -> Option<usize> {
        self.room.map(|room| room / 8)
    }

    pub(crate) fn out_of_memory(&self) -> Error {
        let Some(limit) = self.limits.memory_bytes else { return Error::new("out of memory") };
        let limit = units::bytes(limit as i64);
        let message = format!("the query needs more than the memory limit of {limit}");
        Error::exceeding(Limit::Memory, message, "ask for less, or raise --memory-limit")
    }

    fn holds_more_than(&self, bytes: usize) -> bool {
        let most = bytes.saturating_sub(self.limits.swapped().saturating_sub(self.swapped_before));
        self.limits.memory_in_use(most) > most
    }

    /// The engines count only some of what they allocate, so the process itself is measured.
    fn patrol(&self) {
        let started = Instant::now();
        // The last fifth is for what the query takes before it notices.
        let ceiling = self.limits.memory_bytes.zip(self.room).map(|(limit, room)| limit - room / 5);
        let disk_floor = ceiling.and_then(|_| machine::free_temporary_bytes()).map(|it| it / 10);
        while self.stopped.get().is_none() {
            if let Some(time) = self.limits.time.filter(|&time| started.elapsed() > time) {
                let time = units::exact_duration(time.as_nanos() as i64);
                let message = format!("the query ran longer than the time limit of {time}");
                let help = "ask for less, or raise --time-limit";
                self.stop(Error::exceeding(Limit::Time, message, help));
            } else if ceiling.is_some_and(|most| self.holds_more_than(most)) {
                self.stop(self.out_of_memory());
            } else if disk_floor.is_some_and(|least| {
                machine::free_temporary_bytes().is_some_and(|free| free < least)
            }) {
                let folder = std::env::temp_dir();
                let message = format!("the disk of {} is too full to spill to", folder.display());
                self.stop(Error::exceeding(Limit::Memory, message, "ask for less, or set TMPDIR"));
            }
            std::thread::sleep(WATCH_POLL);
        }
    }
}
