//! The one thread of ours. It polls for ops that have ended, so launching seldom has to wake it,
//! and one kernel that runs for long holds up no other.
//!
//! It polls every millisecond while kernels run, and every 16 when none do. If it falls behind,
//! launching threads write the records themselves, so memory is bounded and nothing is dropped.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::queue::Search;
use super::tracker::Tracker;
use crate::{process, sys};

const BUSY_PERIOD: Duration = Duration::from_millis(1);
const IDLE_PERIOD: Duration = Duration::from_millis(16);
/// How often to look behind a long run of unfinished kernels.
const FULL_SEARCH_PERIOD: Duration = Duration::from_millis(50);
/// An exit from a signal handler may have interrupted the holder of a lock that the collector
/// needs. The process must still exit.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Collector {
    thread: OnceLock<Thread>,
    /// Counts of requests to record everything.
    asked: AtomicU64,
    answered: AtomicU64,
    /// Whether it will be back within [`BUSY_PERIOD`].
    is_alert: AtomicBool,
    stopping: AtomicBool,
    stopped: AtomicBool,
}

impl Collector {
    pub(super) fn start(tracker: &'static Tracker) -> std::io::Result<()> {
        let run = || {
            // After a bug of ours, producers collect for themselves, and the workload goes on.
            let _ = catch_unwind(AssertUnwindSafe(|| tracker.collector.run(tracker)));
            tracker.collector.stopped.store(true, SeqCst);
        };
        let builder = thread::Builder::new().name("rtl-collector".into());
        let handle = sys::with_signals_blocked(|| builder.spawn(run))?;
        tracker.collector.thread.get_or_init(|| handle.thread().clone());
        Ok(())
    }

    fn run(&self, tracker: &Tracker) {
        let (mut period, mut searched) = (IDLE_PERIOD, Instant::now());
        loop {
            thread::park_timeout(period);
            let (stopping, asked) = (self.stopping.load(SeqCst), self.asked.load(SeqCst));
            let mut search = Search::Likely;
            if stopping
                || asked > self.answered.load(SeqCst)
                || searched.elapsed() > FULL_SEARCH_PERIOD
            {
                (search, searched) = (Search::Everything, Instant::now());
            }
            let was_roused = period > BUSY_PERIOD && self.is_alert.load(SeqCst);
            let busy = tracker.collect(search) || was_roused;
            if stopping {
                return;
            }
            self.answered.store(asked, SeqCst);
            tracker.queues.all().iter().for_each(|queue| queue.rescue_stalled(tracker));
            process::existing_spool().inspect(|spool| spool.restock());
            period = if busy { BUSY_PERIOD } else { IDLE_PERIOD.min(2 * period) };
            self.is_alert.store(busy, SeqCst);
        }
    }

    /// Ends a long sleep, in which ops would pile up until their threads had to record them.
    #[cold]
    pub(super) fn rouse(&self) {
        if !self.is_alert.swap(true, SeqCst) {
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }

    /// Has every op that has ended recorded.
    pub(super) fn flush(&self) {
        let request = self.asked.fetch_add(1, SeqCst) + 1;
        self.wait_until(|| self.answered.load(SeqCst) >= request);
    }

    /// Flushes, and ends the thread, which must not outlive the runtime.
    pub(super) fn stop(&self) {
        if !self.stopping.swap(true, SeqCst) {
            self.wait_until(|| false);
        }
    }

    /// Whether the thread has a pass still to begin.
    pub(super) fn will_return(&self) -> bool {
        !self.stopping.load(SeqCst) && !self.is_stopped()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    fn wait_until(&self, done: impl Fn() -> bool) {
        self.thread.get().inspect(|thread| thread.unpark());
        let start = Instant::now();
        while !done() && !self.is_stopped() && start.elapsed() < PATIENCE {
            sys::unnoticed(|| thread::sleep(Duration::from_micros(50)));
        }
    }
}
