//! Keeps apart the runs that a profiler left in one folder, one after another.

use rtl_model::{Health, PackedPart};

use super::rocprof;

/// Processes that were never active at the same time do not share a GPU's timeline, on which the
/// time between the runs would count as idle.
pub(super) fn keep_apart(parts: &mut [PackedPart], health: &mut Health) {
    let profiled = parts.iter_mut().filter(|part| rocprof::wrote(part));
    let mut spans: Vec<_> = profiled.filter_map(|part| Some((span(part)?, part))).collect();
    spans.sort_by_key(|(span, _)| *span);
    let (mut firsts, mut run_end) = (Vec::new(), i64::MIN);
    for ((start, end), part) in spans {
        if start > run_end {
            firsts.push(part.source.path.clone());
        }
        run_end = run_end.max(end);
        let identities = part.devices.iter_mut().filter_map(|device| device.identity.as_mut());
        let identities = identities.filter(|_| firsts.len() > 1);
        identities.for_each(|identity| *identity += &format!(" in run {}", firsts.len()));
    }
    health.record_runs(&firsts);
}

fn span(part: &PackedPart) -> Option<(i64, i64)> {
    let ops = part.all_ops().map(|op| (op.start, op.end));
    let calls = part.calls.iter().flatten().map(|call| (call.start, call.end));
    let markers = part.markers.iter().flatten().map(|marker| (marker.start, marker.end));
    ops.chain(calls).chain(markers).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}
