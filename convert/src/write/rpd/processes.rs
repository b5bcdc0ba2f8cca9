//! Processes of different files are never the same, so in one file their ids must differ.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rtl_model::Trace;

/// What RPD adds to the pids of each further node. It leaves the recorded id legible.
pub(super) const PID_STRIDE: i64 = 10_000_000;

pub(super) struct Processes<'trace> {
    trace: &'trace Trace,
    /// By source and recorded id, where that has to change.
    renumbered: BTreeMap<(usize, i64), i64>,
}

impl<'trace> Processes<'trace> {
    pub(super) fn of(trace: &'trace Trace) -> Self {
        let threads = trace.threads.iter().chain(trace.stacks.threads.iter().map(|it| &it.thread));
        let of_threads = threads.filter_map(|it| Some((it.source, it.pid?)));
        let of_gpus = trace.gpus.iter().filter_map(|gpu| Some((gpu.sources[0], gpu.pid?)));
        let recorded: BTreeSet<_> = of_threads.chain(of_gpus).collect();
        let mut taken: BTreeSet<_> = recorded.iter().map(|&(_, pid)| pid).collect();
        let mut claimed = BTreeSet::new();
        let conflicts = recorded.into_iter().filter(|&(_, pid)| !claimed.insert(pid));
        let renumbered = conflicts.map(|(source, pid)| ((source, pid), free_id(pid, &mut taken)));
        Self { trace, renumbered: renumbered.collect() }
    }

    #[inline]
    pub(super) fn pid(&self, source: usize, recorded: i64) -> i64 {
        self.renumbered.get(&(source, recorded)).copied().unwrap_or(recorded)
    }

    /// The process that used all the GPUs of a file, if one did.
    pub(super) fn only_pid(&self, source: usize) -> Option<i64> {
        let gpus = self.trace.gpus.iter().filter(|gpu| gpu.sources.contains(&source));
        Some(self.pid(source, gpus.map(|gpu| gpu.pid).all_equal_value().ok()??))
    }
}

/// Takes `id`, or else the first free one that is whole strides above it.
pub(in crate::write) fn free_id(mut id: i64, taken: &mut BTreeSet<i64>) -> i64 {
    while !taken.insert(id) {
        id = id.wrapping_add(PID_STRIDE);
    }
    id
}
