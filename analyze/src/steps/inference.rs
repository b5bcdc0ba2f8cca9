//! Finds steps in the kernels alone: on a GPU with no phase markers, and inside a marker that holds
//! a whole decode loop. docs/phases.md explains the rules.

mod classify;
mod layers;
mod rhythm;
mod seams;
mod signs;
mod summary;
mod track;

use std::ops::Range;

use rayon::prelude::*;
use rtl_model::{Health, Link, Severity, Trace};

use super::labels::{DECODE, Kind};
use super::{Method, Segment, extents};
use crate::NameInfo;
use rhythm::Rhythm;
use signs::Signs;
use summary::Summary;
use track::Track;

/// Whether [`complete`] could add anything to a GPU with these segments.
pub(super) fn is_needed(segments: &[Segment]) -> bool {
    segments.is_empty() || segments.iter().any(may_be_loop) && !marks_each_step(segments)
}

/// Adds inferred steps to the `segments` that markers gave each GPU, and moves its share of the ops
/// to them.
pub(super) fn complete(
    trace: &Trace,
    names: &[NameInfo],
    shares: &mut [&mut [Link]],
    segments: &mut [Vec<Segment>],
    health: &mut Health,
) {
    let signs: Vec<_> = names.iter().map(Signs::of).collect();
    let may_be_inference = signs.iter().any(|signs| signs.has(Signs::ATTENTION | Signs::SAMPLING));
    let summaries: Vec<_> = (&trace.gpus, &mut *shares, &mut *segments)
        .into_par_iter()
        .map(|(gpu, share, segments)| {
            let track = Track::new(trace, gpu, &signs);
            if segments.is_empty() && may_be_inference {
                return find_passes(&track)
                    .into_iter()
                    .map(|ops| Summary::of(&track, ops))
                    .collect();
            }
            if !segments.is_empty() && is_needed(segments) {
                let spans = extents(trace, gpu, share, segments.len());
                let local = |op| op - gpu.ops.start;
                let spans = spans
                    .iter()
                    .map(|e| (e.ops > 0).then(|| local(e.first_op)..local(e.last_op) + 1));
                split_loops(&find_passes(&track), &spans.collect::<Vec<_>>(), share, segments);
            }
            Vec::new()
        })
        .collect();
    let inferred = |segments: &[Vec<Segment>]| {
        segments.iter().flatten().filter(|segment| segment.method == Method::Inferred).count()
            as u64
    };
    let from_loops = inferred(segments);

    // Not in parallel, because this may read the launch shapes.
    for (at, summaries) in summaries.iter().enumerate() {
        let first_op = trace.gpus[at].ops.start;
        let rows_of = |op| workgroups(trace, first_op + op);
        for step in classify::steps(summaries, rows_of) {
            shares[at][step.ops].fill(Link::to(segments[at].len()));
            segments[at].push(Segment {
                phase: step.phase,
                kind: Kind::Step,
                is_step: true,
                is_partial: step.is_partial,
                batch: None,
                tokens: None,
                marker: Link::NONE,
                method: Method::Inferred,
            });
        }
    }
    health.record(
        "steps_inferred",
        Severity::Info,
        inferred(segments) - from_loops,
        "No marker names a phase, so steps and phases are inferred from the kernels' order, names \
         and durations. To be certain, put a range named prefill or decode around each step.",
    );
    health.record(
        "loop_split",
        Severity::Info,
        from_loops,
        "One marker holds a whole decode loop, so the steps inside it are inferred from the \
         kernels' order. To be certain, put a range around each step.",
    );
}

/// The track's passes through the model, in order: its steps, if the work is inference.
fn find_passes(track: &Track<'_>) -> Vec<Range<usize>> {
    let Some(rhythm) = Rhythm::of(track) else { return Vec::new() };
    let named = seams::named_anchors(track, &rhythm);
    let mut passes = seams::cut(track, &rhythm, &named);
    let is_settled = passes.len() > 1 || named.iter().any(|anchor| anchor.closes);
    // The named kernels may run in only some steps, as a prefill's own embedding does.
    let by_recurrence = seams::cut(track, &rhythm, &seams::recurring_anchors(track, &rhythm));
    if by_recurrence.len() > 2 * passes.len().max(1) {
        passes = by_recurrence;
    }
    if !is_settled {
        let by_depth = layers::cut(track, &rhythm);
        if 2 * by_depth.len() > 3 * passes.len() {
            passes = by_depth;
        }
    }
    passes
}

fn workgroups(trace: &Trace, op: usize) -> Option<i64> {
    let launch = trace.launches().ok()?.get(op)?;
    let mut sizes = launch.grid?.into_iter().zip(launch.workgroup?);
    sizes
        .try_fold(1_i64, |count, (grid, workgroup)| count.checked_mul(grid.checked_div(workgroup)?))
}

fn may_be_loop(segment: &Segment) -> bool {
    segment.is_step && segment.phase == DECODE && segment.kind == Kind::StepOrLoop
}

/// Loops come one to a request, so long runs of decode markers are single steps.
fn marks_each_step(segments: &[Segment]) -> bool {
    const LONG_RUN: usize = 32;
    let has_other_phases = segments.iter().any(|segment| segment.phase != DECODE);
    has_other_phases
        && segments.split(|segment| !may_be_loop(segment)).any(|run| run.len() >= LONG_RUN)
}

/// Gives the ops of each loop to one new segment per pass. `spans` holds each segment's ops, from
/// its first to its last.
fn split_loops(
    passes: &[Range<usize>],
    spans: &[Option<Range<usize>>],
    share: &mut [Link],
    segments: &mut Vec<Segment>,
) {
    for (at, span) in spans.iter().enumerate() {
        let Some(span) = span.as_ref().filter(|_| may_be_loop(&segments[at])) else { continue };
        let first = passes.partition_point(|pass| pass.end <= span.start);
        let touched = passes[first..].iter().take_while(|pass| pass.start < span.end);
        let mostly_inside = touched
            .filter(|pass| 2 * (pass.end.min(span.end) - pass.start.max(span.start)) > pass.len());
        let mut starts: Vec<_> = mostly_inside.map(|pass| pass.start).collect();
        if starts.len() < 2 {
            continue;
        }
        starts[0] = span.start;
        starts.push(span.end);
        for pair in starts.windows(2) {
            let slots = share[pair[0]..pair[1]].iter_mut().filter(|slot| slot.row() == Some(at));
            slots.for_each(|slot| *slot = Link::to(segments.len()));
            segments.push(Segment { method: Method::Inferred, ..segments[at].clone() });
        }
    }
}
