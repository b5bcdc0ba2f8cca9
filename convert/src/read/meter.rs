//! One file's share of the progress of a run.

use std::sync::atomic::{AtomicU64, Ordering};

use rtl_model::Progress;

/// Passes on no more than the file's size, and the rest of that when it is dropped, so readers need
/// not account exactly.
pub(super) struct Meter<'run> {
    run: &'run dyn Progress,
    share: u64,
    used: AtomicU64,
}

impl<'run> Meter<'run> {
    pub(super) fn new(run: &'run dyn Progress, share: u64) -> Self {
        Self { run, share, used: AtomicU64::new(0) }
    }
}

impl Progress for Meter<'_> {
    fn begin(&self, _stage: &str, _total: u64) {}

    fn advance(&self, units: u64) {
        let before = self.used.fetch_add(units, Ordering::Relaxed);
        self.run.advance(units.min(self.share.saturating_sub(before)));
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.advance(self.share);
    }
}
