//! Cuts steps at the kernels that run once in each: the embedding, the logits and the sampling.

use std::ops::Range;

use super::kernel_traits::KernelTraits;
use super::repetition::Repetition;
use super::track::Track;

/// A shorter gap is launch overhead, and no sign that the host was between steps.
const HOST_GAP_NS: i64 = 10_000;
/// A step has at most so many ops before the model's first or after its last.
const MOST_BOOKKEEPING: usize = 256;

/// An op that lies near the edge of a step.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    op: usize,
    /// Otherwise it is near the start.
    pub(super) closes: bool,
}

pub(super) fn may_have_named_anchors(track: &Track<'_>) -> bool {
    track
        .any_name_has(KernelTraits::SAMPLING | KernelTraits::EMBEDDING | KernelTraits::TOKEN_CHOICE)
}

/// The embeddings and the sampling, in order.
pub(super) fn named_anchors(track: &Track<'_>, repetition: &Repetition) -> Vec<Anchor> {
    let anchor = |op| Anchor { op, closes: track.has(op, KernelTraits::SAMPLING) };
    let once_per_step = repetition
        .once_per_step
        .iter()
        .filter(|&&op| track.has(op, KernelTraits::SAMPLING | KernelTraits::EMBEDDING));
    let mut anchors: Vec<_> = once_per_step.copied().map(anchor).collect();
    if !anchors.iter().any(|anchor| anchor.closes) {
        // With very few layers, or with a draft model, the choice of a token recurs too soon to
        // look like one that runs once in a step.
        anchors.extend(
            track.ops().filter(|&op| track.has(op, KernelTraits::TOKEN_CHOICE)).map(anchor),
        );
        anchors.sort_by_key(|anchor| anchor.op);
    }
    anchors
}

/// The runs of the commonest kernel that runs once in a step. Of equals it is the last in the step.
pub(super) fn recurring_anchors(track: &Track<'_>, repetition: &Repetition) -> Vec<Anchor> {
    let mut count_and_first = vec![(0, 0); track.names()];
    for &op in repetition.once_per_step.iter().rev() {
        let entry = &mut count_and_first[track.name(op)];
        *entry = (entry.0 + 1, op);
    }
    let Some((2.., first)) = count_and_first.into_iter().max() else { return Vec::new() };
    let runs = repetition.once_per_step.iter().filter(|&&op| track.name(op) == track.name(first));
    runs.map(|&op| Anchor { op, closes: first > repetition.layer }).collect()
}

/// The passes between `anchors`. Anchors with little work between them form one seam.
pub(super) fn cut(
    track: &Track<'_>,
    repetition: &Repetition,
    anchors: &[Anchor],
) -> Vec<Range<usize>> {
    if anchors.is_empty() {
        return Vec::new();
    }
    let end = track.ops().end;
    let starts = std::iter::once(0).chain(anchors.iter().map(|anchor| anchor.op + 1));
    let ends = anchors.iter().map(|anchor| anchor.op).chain([end]);
    let work_in = |(start, end)| (start..end).filter(|&op| repetition.is_work(track, op)).count();
    // Entry `n` is the work just before anchor `n`.
    let work: Vec<_> = starts.zip(ends).map(work_in).collect();
    let most = work.iter().copied().max().unwrap_or(0);
    let between = typical(&work[1..anchors.len()]);
    // With a single seam, only the work outside the anchors shows how large a step is.
    let inner_bodies = work[1..anchors.len()].iter().filter(|&&work| 4 * work >= between).count();
    let size = if inner_bodies < 4 && 4 * between < most { most } else { between }.max(1);

    let (mut cuts, mut first) = (vec![0], 0);
    for next in 1..=anchors.len() {
        if next == anchors.len() || 4 * work[next] >= size {
            cuts.extend(cut_seam(track, repetition, &anchors[first..next]));
            first = next;
        }
    }
    cuts.push(end);
    cuts.sort_unstable();
    cuts.windows(2).filter_map(|pair| trimmed(track, repetition, pair[0]..pair[1])).collect()
}

/// The size that half of all the work is in stretches no larger than.
fn typical(sizes: &[usize]) -> usize {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    let (all, mut seen) = (sizes.iter().sum::<usize>(), 0);
    let reaches_half = |size: &usize| {
        seen += size;
        2 * seen >= all
    };
    sizes.into_iter().find(reaches_half).unwrap_or(0)
}

/// The op at which the next step starts. `None` if the seam is the trace's own edge.
fn cut_seam(track: &Track<'_>, repetition: &Repetition, seam: &[Anchor]) -> Option<usize> {
    let (first, last) = (seam.first()?.op, seam.last()?.op);
    let work_after =
        |op: usize| (op + 1..track.ops().end).find(|&op| repetition.is_work(track, op));
    let (choices, otherwise) = match seam.iter().rposition(|anchor| anchor.closes) {
        Some(at) => {
            let opener = seam.get(at + 1).map(|anchor| anchor.op);
            (seam[at].op + 1..work_after(seam[at].op).max(opener)? + 1, seam[at].op + 1)
        }
        None => {
            let work_before = (0..first).rfind(|&op| repetition.is_work(track, op))?;
            (work_before + 1..work_after(last).unwrap_or(last) + 1, last)
        }
    };
    // A step goes on until its tokens are on their way to the host.
    let inputs = choices.clone().find(|&op| track.has(op, KernelTraits::TO_DEVICE));
    let results = (choices.start..inputs.unwrap_or(choices.end - 1))
        .find(|&op| track.has(op, KernelTraits::TO_HOST))
        .map(|op| op + 1);
    let choices = results.unwrap_or(choices.start)..choices.end;
    let longest = track.gaps(choices.clone()).map(|(_, gap)| gap).max()?;
    if longest >= HOST_GAP_NS {
        // The first of similar gaps, so that noise does not move the cut from step to step.
        return track.gaps(choices).find(|&(_, gap)| gap > longest / 2).map(|(op, _)| op);
    }
    inputs.or(results).or(Some(otherwise))
}

/// `ops` without what lies far from the model's work, as the loading of weights does.
fn trimmed(track: &Track<'_>, repetition: &Repetition, ops: Range<usize>) -> Option<Range<usize>> {
    let first = ops.clone().find(|&op| repetition.is_work(track, op))?;
    let last = ops.clone().rfind(|&op| repetition.is_work(track, op))?;
    let far = track.span(first, last).saturating_mul(4);
    let far_gaps = |ops| track.gaps(ops).filter(|&(_, gap)| gap > far).map(|(op, _)| op);
    let start = ops.start.max(first.saturating_sub(MOST_BOOKKEEPING));
    let end = ops.end.min(last + 1 + MOST_BOOKKEEPING);
    Some(
        far_gaps(start..first + 1).last().unwrap_or(start)
            ..far_gaps(last + 1..end).next().unwrap_or(end),
    )
}
