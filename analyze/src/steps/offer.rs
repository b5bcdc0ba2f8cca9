//! The marker that a trace with no steps could take as its step.

use std::cmp::Reverse;

use foldhash::HashMap;
use rtl_model::{FrameKind, Health, Severity, Trace};

use super::labels::ITERATION;
use crate::attribution::Label;
use crate::distribution::percent;
use crate::units;

pub(super) const CODE: &str = "step_marker";
const MIN_REPEATS: i64 = 3;
/// Of the GPU time, or a marker is only a part of the loop.
const MIN_PERCENT: f64 = 50.0;

/// Offers the outermost marker that repeats, counters aside, and launches most of the work.
pub(super) fn record(trace: &Trace, health: &mut Health) {
    let (ops, markers) = (&trace.ops, &*trace.markers);
    let (mut gpu_ns, mut total_ns) = (vec![0; markers.id.len()], 0);
    for op in ops.rows().filter(|_| !markers.id.is_empty()) {
        total_ns += ops.duration(op);
        ops.marker[op].row().into_iter().for_each(|marker| gpu_ns[marker] += ops.duration(op));
    }
    let patterns: Vec<_> = markers.name.values().map(pattern_of_step).collect();
    // By depth and pattern: the first marker, the GPU time, and the repeats on each thread.
    let mut kinds = HashMap::<_, (usize, i64, HashMap<u32, i64>)>::default();
    for marker in markers.outer_first().rev() {
        let own_ns = gpu_ns[marker];
        markers.parent[marker].row().into_iter().for_each(|parent| gpu_ns[parent] += own_ns);
        let Some(key) = markers.name.keys()[marker].row().filter(|_| own_ns > 0) else { continue };
        let Some(pattern) = &patterns[key] else { continue };
        let kind = kinds.entry((markers.depth[marker], pattern)).or_default();
        (kind.0, kind.1) = (marker, kind.1 + own_ns);
        *kind.2.entry(markers.thread[marker]).or_default() += 1;
    }
    let candidates = kinds.into_iter().filter_map(|((depth, pattern), (first, ns, repeats))| {
        let repeats = repeats.into_values().max().filter(|&repeats| repeats >= MIN_REPEATS)?;
        let share = percent(ns, total_ns).filter(|&share| share >= MIN_PERCENT)?;
        let name = Label::of_marker(markers.name.get(first)?).name;
        Some((Reverse(depth), pattern, name, repeats, share))
    });
    if let Some((_, pattern, name, repeats, share)) = candidates.max_by_key(|it| it.0) {
        let detail = format!(
            "The marker `{name}` repeats {} times and launches {} of the GPU time. To take it as \
             the step, add: --phase '{ITERATION}={}'",
            units::count(repeats),
            units::percent(share),
            pattern.replace('\'', r"\x27"),
        );
        health.record(CODE, Severity::Info, 1, detail);
    }
}

/// A framework's operator is no iteration.
fn pattern_of_step(text: &str) -> Option<String> {
    (Label::of_marker(text).kind != FrameKind::Operator).then(|| pattern(text))
}

/// Matches `name` with any numbers in place of its own.
fn pattern(name: &str) -> String {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let piece = |run: &[u8]| match run[0].is_ascii_digit() {
        true => r"\d+".to_owned(),
        false => regex::escape(&String::from_utf8_lossy(run)),
    };
    format!("^{}$", runs.map(piece).collect::<String>())
}
