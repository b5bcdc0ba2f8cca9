//! What rocprofv3's files show of the times in which it was not recording.

use std::ops::Range;

use rtl_model::{Health, OpKind, Severity, UNKNOWN};

use super::recording::Op;
use crate::read::json::Value;

/// More windows than this are taken as a fault of the file.
const MAX_WINDOWS: usize = 1 << 16;

/// A process numbers all of its dispatches, so a number that is skipped is a kernel that a filter
/// or an editor left out. Gives the instant before each op that follows such a kernel.
pub(super) fn skipped_dispatches<'op>(
    ops: impl Iterator<Item = &'op Op>,
    health: &mut Health,
) -> Vec<(i32, Range<i64>)> {
    let numbered = ops.filter(|op| op.kind == OpKind::Kernel && op.number != UNKNOWN);
    let mut numbered: Vec<_> = numbered.filter(|op| op.end > 0).collect();
    numbered.sort_by_key(|op| (op.process, op.number));
    let skips = numbered.array_windows().filter(|[op, next]| {
        op.process == next.process && next.number.saturating_sub(op.number) > 1
    });
    let missing: Vec<_> =
        skips.map(|[_, op]| (op.gpu, op.start.saturating_sub(1)..op.start)).collect();
    health.record(
        "dispatches_skipped",
        Severity::Info,
        missing.len() as u64,
        "Dispatch ids are skipped, so a filter left kernels out, or rows were cut from the file. \
         Totals cover the rest, and the time of the missing ones is neither busy nor idle.",
    );
    missing
}

/// The windows of `--collection-period`, which count from the profiler's start. `metadata` is that
/// of a process in the JSON output.
pub(super) fn collection_periods(metadata: Value) -> Vec<Range<i64>> {
    let (mut windows, Some(mut time)) = (Vec::new(), metadata.get("init_time").integer()) else {
        return Vec::new();
    };
    let periods = metadata.get("config").get("collection_periods");
    // The serialiser wraps a queue's elements in a member of this name.
    let periods = Some(periods.get("container")).filter(|it| it.exists()).unwrap_or(periods);
    periods.each_element(|period| {
        let [delay, duration, repeat] = period
            .members(["delay", "duration", "repeat"])
            .map(|it| it.integer().unwrap_or(0).max(0));
        for _ in (0..repeat.max(1)).take(MAX_WINDOWS - windows.len()) {
            let start = time.saturating_add(delay);
            time = start.saturating_add(duration);
            windows.push(start..time);
        }
    });
    windows
}
