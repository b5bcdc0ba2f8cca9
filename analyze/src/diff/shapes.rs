//! Tells a smaller batch from a gain: it launches the same kernels, on other shapes.

use std::collections::BTreeSet;

use super::SIDES;
use super::measured::Comparison;
use super::side::Side;
use crate::{Analysis, FrameworkShape};

/// Runs with other shapes do the same work if their FLOPs are within this ratio.
const SAME_FLOPS: f64 = 1.1;

type Rows<'a> = Vec<&'a FrameworkShape>;

pub(super) fn check(sides: &[Side<'_>; 2], comparison: &Comparison) -> Result<(), String> {
    let runs = sides.each_ref().map(|side| side.recordings[0].analysis);
    // Steps of known sizes have been compared with their like.
    let has_sizes = |run: &&Analysis| run.steps().iter().any(|it| it.tokens.or(it.batch).is_some());
    if runs.iter().all(has_sizes) || !runs.into_iter().all(is_attributed) {
        return Ok(());
    }
    let [a, b] = runs.map(|run| Rows::from_iter(run.framework_shapes().iter().filter(has_flops)));
    let Some((a, b)) = reshaped(&a, &b).zip(reshaped(&b, &a)) else { return Ok(()) };
    let compared = |side: usize, rows: &Rows| {
        let trace = &runs[side].trace;
        let ops = trace.ops.id.len().saturating_sub(trace.recorded.strays().count());
        flops(rows) * comparison.all_ops().calls[side] / ops as f64
    };
    let work = [compared(0, &a), compared(1, &b)];
    let Some(larger) = (0..2).find(|&side| work[side] > SAME_FLOPS * work[1 - side]) else {
        return Ok(());
    };
    let [a, b] = [a, b].map(|rows| {
        let most = rows.into_iter().max_by(|a, b| flops(&[a]).total_cmp(&flops(&[b])));
        most.map(|it| [&it.name, &it.shape].map(|text| text.clone().unwrap_or_default()).join(" "))
            .unwrap_or_default()
    });
    Err(format!(
        "The same operators have other shapes, and {} does more FLOPs. The most are in {a} for A, and in {b} for B. Record both with the same batch and sizes.",
        SIDES[larger]
    ))
}

fn has_flops(row: &&FrameworkShape) -> bool {
    row.flops > Some(0)
}

fn flops(rows: &[&FrameworkShape]) -> f64 {
    rows.iter().map(|it| it.flops.unwrap_or(0) as f64 * it.calls as f64).sum()
}

/// Otherwise FLOPs may be missing rather than fewer.
fn is_attributed(run: &Analysis) -> bool {
    let trace = &run.trace;
    let strays_ns: i64 = trace.recorded.strays().map(|op| trace.ops.duration(op)).sum();
    let named = run.framework_ops().iter().filter(|it| it.name.is_some());
    named.map(|it| it.total_ns).sum::<i64>() > (run.overview().total_ns - strays_ns) / 10 * 9
}

/// Those of `own` whose operator `other` has too, if most of all its FLOPs are theirs, on inputs of
/// sizes that `other` lacks. A change of type alone is none.
fn reshaped<'a>(own: &Rows<'a>, other: &Rows) -> Option<Rows<'a>> {
    let names = BTreeSet::from_iter(other.iter().map(|it| &it.name));
    let sizes = BTreeSet::from_iter(other.iter().map(|it| &it.input_dims));
    let shared = Rows::from_iter(own.iter().copied().filter(|it| names.contains(&it.name)));
    let foreign = shared.iter().copied().filter(|it| !sizes.contains(&it.input_dims));
    (2.0 * flops(&Rows::from_iter(foreign)) > flops(own)).then_some(shared)
}
