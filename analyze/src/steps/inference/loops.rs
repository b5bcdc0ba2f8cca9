//! Splits a marker that holds a whole decode loop into its steps.

use std::ops::Range;

use rtl_model::Link;

use super::repetition::Repetition;
use super::track::Track;
use super::{find_passes, seams};
use crate::steps::labels::{DECODE, Kind};
use crate::steps::{Method, Segment};

/// Loops come about one to a request, so this many decode markers in a row between markers of
/// other phases are single steps.
const LONG_RUN: usize = 32;
/// Too few to be a prefill.
const FEW_OPS: usize = 64;

pub(super) fn are_possible(segments: &[Segment]) -> bool {
    let mut runs = segments.split(|segment| !may_be_loop(segment));
    segments.iter().any(may_be_loop)
        && !runs.any(|run| (LONG_RUN..segments.len()).contains(&run.len()))
}

fn may_be_loop(segment: &Segment) -> bool {
    segment.is_step && segment.label.phase == DECODE && segment.label.kind == Kind::StepOrLoop
}

/// Moves the ops of each loop to one new segment per step, and returns how many it made.
pub(super) fn split(track: &Track<'_>, share: &mut [Link], segments: &mut Vec<Segment>) -> usize {
    let spans = spans_of_loops(share, segments);
    let is_adjacent = |pair: &[(usize, Range<usize>)]| {
        pair[1].0 == pair[0].0 + 1 && pair[1].1.start < pair[0].1.end + FEW_OPS
    };
    // Markers that follow each other are most likely steps. Only named kernels can overrule them.
    let passes = match spans.windows(2).any(is_adjacent) {
        true if !seams::may_have_named_anchors(track) => Vec::new(),
        true => Repetition::of(track).map_or_else(Vec::new, |repetition| {
            seams::cut(track, &repetition, &seams::named_anchors(track, &repetition))
        }),
        false => find_passes(track),
    };
    let before = segments.len();
    for (at, span) in spans {
        for step in steps_within(&passes, &span).windows(2) {
            let slots = share[step[0]..step[1]].iter_mut().filter(|slot| slot.row() == Some(at));
            slots.for_each(|slot| *slot = Link::to(segments.len()));
            segments.push(Segment { method: Method::Inferred, ..segments[at].clone() });
        }
    }
    segments.len() - before
}

/// The place of each segment that may be a loop, and its ops from the first to the last.
fn spans_of_loops(share: &[Link], segments: &[Segment]) -> Vec<(usize, Range<usize>)> {
    let mut spans = vec![0..0; segments.len()];
    let mut end = 0;
    for run in share.chunk_by(|a, b| a == b) {
        end += run.len();
        if let Some(span) = run[0].row().map(|segment| &mut spans[segment]) {
            *span = if span.end == 0 { end - run.len() } else { span.start }..end;
        }
    }
    spans.into_iter().enumerate().filter(|&(at, _)| may_be_loop(&segments[at])).collect()
}

/// The edges of the steps in `span`, or none if it is a single step.
fn steps_within(passes: &[Range<usize>], span: &Range<usize>) -> Vec<usize> {
    let first = passes.partition_point(|pass| pass.end <= span.start);
    let touched = passes[first..].iter().take_while(|pass| pass.start < span.end);
    let shared = |pass: &Range<usize>| pass.end.min(span.end) - pass.start.max(span.start);
    let mostly_inside = touched.filter(|pass| 2 * shared(pass) > pass.len());
    let cuts: Vec<_> = mostly_inside.skip(1).map(|pass| pass.start).collect();
    if cuts.is_empty() { cuts } else { [&[span.start], &cuts[..], &[span.end]].concat() }
}
