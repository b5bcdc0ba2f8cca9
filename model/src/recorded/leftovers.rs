//! Work that was under way when a recording began.

use std::ops::Range;

use foldhash::HashMap;

use crate::{Ops, Trace};

/// `rows` without the first ops, which were over before `start`. If all were, the start is on
/// another clock, and says nothing.
pub(super) fn after_start(ops: &Ops, rows: Range<usize>, start: i64) -> Range<usize> {
    let is_inside = |&op: &usize| ops.end[op] > start || ops.start[op] >= start;
    rows.clone().find(is_inside).map_or(rows.clone(), |first| first..rows.end)
}

/// The ops of each stretch that have no launch, and come before any of their queue that has one.
pub(super) fn unlaunched(
    trace: &Trace,
    rows: Range<usize>,
    stretches: &[Range<i64>],
) -> Vec<usize> {
    let (ops, mut found) = (&trace.ops, Vec::new());
    if trace.calls.id.is_empty() {
        return found;
    }
    let mut rest = rows;
    for stretch in stretches {
        let end = rest.start + ops.start[rest.clone()].partition_point(|&at| at <= stretch.end);
        found.extend(of_stretch(ops, rest.start..end));
        rest.start = end;
    }
    found
}

/// The long gaps after `leftovers` that begin well before the host was recorded.
pub(super) fn gaps_before_first_call(
    trace: &Trace,
    rows: Range<usize>,
    leftovers: &[usize],
) -> Vec<Range<i64>> {
    const LONG_NS: i64 = 1_000_000;
    let Some(&last) = leftovers.last() else { return Vec::new() };
    let first_call = trace.calls.start.iter().copied().min().unwrap_or(i64::MIN);
    let gaps = trace.ops.gaps(rows).take_while(|gap| gap.previous <= last);
    let early = gaps.filter(|gap| gap.end.min(first_call).saturating_sub(gap.start) > LONG_NS);
    early.map(|gap| gap.start..gap.end).collect()
}

fn of_stretch(ops: &Ops, rows: Range<usize>) -> Vec<usize> {
    let has_launch = |op: usize| ops.call[op].is_some() || ops.marker[op].is_some();
    if rows.is_empty() || has_launch(rows.start) {
        return Vec::new();
    }
    let Some(first_launched) = rows.clone().find(|&op| has_launch(op)) else { return Vec::new() };
    let mut of_queue = HashMap::default();
    for op in rows.clone().filter(|&op| has_launch(op)) {
        of_queue.entry(ops.queue.get(op)).or_insert(op);
    }
    let is_early = |&op: &usize| op < *of_queue.get(&ops.queue.get(op)).unwrap_or(&first_launched);
    let (early, later): (Vec<_>, Vec<_>) = rows.filter(|&op| !has_launch(op)).partition(is_early);
    // Where ops lack launches all along, the tracer does not record some kind of launch.
    if later.len() * 4 < early.len() { early } else { Vec::new() }
}
