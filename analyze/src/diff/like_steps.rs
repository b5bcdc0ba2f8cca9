//! Gives both runs the same mix of steps, and decides which phases the verdict rests on.

use std::ops::Range;

use super::estimate::{ENOUGH, noise_of_ratios};
use super::measured::{Change, Measured, Part, VAGUE};
use super::rows::{DiffMix, DiffPhase};
use super::wording::VERDICTS;
use super::{Comparison, Diff};
use crate::units;

/// A size may be interpolated between two that are no further from it than this factor,
const INTERPOLATED: f64 = 1.25;
/// or else stand for one that is as close as this.
const NEARLY_EQUAL: f64 = 1.02;
/// The least share of a run's step time that must have like steps in the other.
const LEAST_COVERAGE: f64 = 0.2;
const GOOD_COVERAGE: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size<'a> {
    pub(super) phase: &'a str,
    pub(super) tokens: Option<i64>,
    pub(super) batch: Option<i64>,
}

impl Size<'_> {
    fn amount(&self) -> Option<f64> {
        self.tokens.or(self.batch).filter(|&amount| amount > 0).map(|amount| amount as f64)
    }
}

/// A phase in which the runs have like steps.
struct Matched {
    part: Part,
    /// Its row of [`Diff::phases`].
    row: usize,
    cells: Range<usize>,
    change: Change,
    /// The like steps of the run that has fewer.
    steps: usize,
    /// Whether a longer step can be told from a larger one.
    sized: bool,
}

impl Matched {
    fn is_sharp(&self) -> bool {
        self.steps >= ENOUGH && self.change.margin <= VAGUE * self.change.ns[0]
    }

    fn is_evident(&self) -> bool {
        (self.sized || self.steps >= ENOUGH) && self.change.is_beyond_doubt()
    }
}

/// Fills in the parts of `comparison`, and the phases and mix of `diff`.
pub(super) fn weigh(
    sizes: &[Size<'_>],
    comparison: &mut Comparison,
    floor: f64,
    diff: &mut Diff,
) -> Result<(), String> {
    diff.mix = mix(sizes, &comparison.runs);
    let (mut matched, mut first) = (Vec::new(), 0);
    for of_phase in sizes.chunk_by(|a, b| a.phase == b.phase) {
        let cells = first..first + of_phase.len();
        first = cells.end;
        let steps = |side: usize| {
            cells.clone().map(|cell| comparison.runs[side].cells[cell].most as i64).sum()
        };
        let mut row = DiffPhase {
            phase: of_phase[0].phase.to_owned(),
            verdict: "incomparable",
            a_steps: steps(0),
            b_steps: steps(1),
            ..DiffPhase::default()
        };
        if let Some(found) = match_phase(sizes, cells, comparison, diff) {
            let Change { ns, margin, .. } = found.change;
            let [a_ns, b_ns] = ns.map(|ns| ns.round() as i64);
            let percent = |of: f64| (ns[0] > 0.0).then(|| 100.0 * of / ns[0]);
            (row.a_ns, row.b_ns, row.change_ns) = (Some(a_ns), Some(b_ns), Some(b_ns - a_ns));
            (row.change_percent, row.margin_percent) = (percent(ns[1] - ns[0]), percent(margin));
            row.verdict = found.change.judge(floor, VERDICTS);
            matched.push(found);
        }
        diff.phases.push(row);
    }
    check_coverage(&comparison.runs, diff)?;
    share_out(&mut matched, diff);
    diff.summary.mix_change_ns = Some(mix_change(&matched, &comparison.runs).round() as i64);
    comparison.parts = matched.into_iter().map(|matched| matched.part).collect();
    Ok(())
}

fn time(run: &Measured, cell: usize) -> f64 {
    run.whole.0.get(&cell).map_or(0.0, |sums| sums.total())
}

fn mean(run: &Measured, cell: usize) -> Option<f64> {
    (run.cells[cell].most > 0).then(|| time(run, cell) / run.cells[cell].counts.total())
}

fn mix(sizes: &[Size<'_>], runs: &[Measured; 2]) -> Vec<DiffMix> {
    let all =
        runs.each_ref().map(|run| run.cells.iter().map(|cell| cell.counts.total()).sum::<f64>());
    let row = |(cell, size): (usize, &Size<'_>)| {
        let [a, b] = runs.each_ref().map(|run| mean(run, cell));
        let percent = |side: usize| 100.0 * runs[side].cells[cell].counts.total() / all[side];
        DiffMix {
            phase: size.phase.to_owned(),
            batch: size.batch,
            tokens: size.tokens,
            a_steps: runs[0].cells[cell].most as i64,
            b_steps: runs[1].cells[cell].most as i64,
            a_percent: percent(0),
            b_percent: percent(1),
            a_ns: a.map(|ns| ns.round() as i64),
            b_ns: b.map(|ns| ns.round() as i64),
            change_percent: a.filter(|&a| a > 0.0).zip(b).map(|(a, b)| 100.0 * (b - a) / a),
            matched: "none",
        }
    };
    sizes.iter().enumerate().map(row).collect()
}

/// Each size weighs by the harmonic mean of its two counts, so that one which is rare in either run
/// has little say, and so that swapping the runs only changes the sign.
fn match_phase(
    sizes: &[Size<'_>],
    cells: Range<usize>,
    comparison: &Comparison,
    diff: &mut Diff,
) -> Option<Matched> {
    let runs = &comparison.runs;
    let mut weights = [vec![0.0; sizes.len()], vec![0.0; sizes.len()]];
    let (mut all, mut lone_ratios) = (0.0, Vec::new());
    for cell in cells.clone() {
        let blends = runs.each_ref().map(|run| blend(sizes, cells.clone(), run, cell));
        if blends.iter().any(Vec::is_empty) {
            continue;
        }
        let blended = |side: usize, of: &dyn Fn(usize) -> f64| -> f64 {
            blends[side].iter().map(|&(cell, share)| share * of(cell)).sum()
        };
        let [a, b] = [0, 1].map(|side| blended(side, &|cell| runs[side].cells[cell].most as f64));
        let exact = runs.iter().all(|run| run.cells[cell].most > 0);
        // Near sizes find each other, and so come twice.
        let weight = a * b / (a + b) * if exact { 1.0 } else { 0.5 };
        for (weights, blend) in weights.iter_mut().zip(&blends) {
            blend.iter().for_each(|&(cell, share)| weights[cell] += weight * share);
        }
        all += weight;
        diff.mix[cell].matched = if exact { "exact" } else { "near" };
        let means =
            [0, 1].map(|side| blended(side, &|cell| mean(&runs[side], cell).unwrap_or(0.0)));
        if a.min(b) < ENOUGH as f64 && means.iter().all(|&mean| mean > 0.0) {
            lone_ratios.push(means[1] / means[0]);
        }
    }
    if all == 0.0 {
        return None;
    }
    weights.iter_mut().flatten().for_each(|weight| *weight /= all);
    let [a, b] = [0, 1].map(|side| {
        let used = cells.clone().filter(|&cell| weights[side][cell] > 0.0);
        used.map(|cell| runs[side].cells[cell].most).sum::<usize>()
    });
    let phase = Some(sizes[cells.start].phase.to_owned());
    let part =
        Part { phase, weights, noise: noise_of_ratios(&lone_ratios), may_pair: a == b, share: 0.0 };
    Some(Matched {
        change: comparison.change_in(&part, comparison.both(|run| &run.whole)),
        part,
        row: diff.phases.len(),
        steps: a.min(b),
        sized: sizes[cells.clone()].iter().any(|size| size.amount().is_some()),
        cells,
    })
}

/// The cells of `run` that stand for the size `cell`, with their shares. Nothing is extrapolated.
fn blend(
    sizes: &[Size<'_>],
    phase: Range<usize>,
    run: &Measured,
    cell: usize,
) -> Vec<(usize, f64)> {
    if run.cells[cell].most > 0 {
        return vec![(cell, 1.0)];
    }
    let size = sizes[cell];
    let Some(amount) = size.amount() else { return Vec::new() };
    let is_near = |a: f64, b: f64, factor: f64| a.max(b) <= factor * a.min(b);
    let nearest = |outwards: &mut dyn Iterator<Item = usize>| {
        let amounts = outwards.map_while(|other| Some((other, sizes[other].amount()?)));
        amounts.take_while(|&(_, other)| is_near(amount, other, INTERPOLATED)).find(
            |&(other, _)| {
                let batches = size.batch.zip(sizes[other].batch);
                run.cells[other].most > 0
                    && batches.is_none_or(|(a, b)| is_near(a as f64, b as f64, INTERPOLATED))
            },
        )
    };
    match (nearest(&mut (phase.start..cell).rev()), nearest(&mut (cell + 1..phase.end))) {
        (Some((below, low)), Some((above, high))) if low < high => {
            let share = (amount - low) / (high - low);
            vec![(below, 1.0 - share), (above, share)]
        }
        (Some((other, its)), _) | (_, Some((other, its))) if is_near(amount, its, NEARLY_EQUAL) => {
            vec![(other, 1.0)]
        }
        _ => Vec::new(),
    }
}

fn check_coverage(runs: &[Measured; 2], diff: &mut Diff) -> Result<(), String> {
    let [a, b] = runs.each_ref().map(|run| {
        let cells = || 0..diff.mix.len();
        let like = cells().filter(|&cell| diff.mix[cell].matched != "none");
        let all: f64 = cells().map(|cell| time(run, cell)).sum();
        like.fold(0.0, |sum, cell| sum + time(run, cell)) / all.max(1.0)
    });
    let shares = format!(
        "{} of A's step time and {} of B's is in steps of a phase and size that both have",
        units::percent(100.0 * a),
        units::percent(100.0 * b)
    );
    if a.max(b) < LEAST_COVERAGE {
        return Err(format!(
            "The runs did different work: {shares}. Record both with the same batch sizes and prompt lengths."
        ));
    }
    if a.min(b) < GOOD_COVERAGE {
        diff.note("few_like_steps", format!("Only {shares}. The other steps are not compared."));
    }
    Ok(())
}

/// A phase weighs as much as its share of the steps, in the mean of both runs. Where some phase is
/// measured well, one that is not must show an evident change to count.
fn share_out(matched: &mut [Matched], diff: &mut Diff) {
    let any_sharp = matched.iter().any(Matched::is_sharp);
    for phase in
        matched.iter_mut().filter(|phase| !any_sharp || phase.is_sharp() || phase.is_evident())
    {
        let sizes = diff.mix[phase.cells.clone()].iter();
        phase.part.share = sizes.map(|size| size.a_percent + size.b_percent).sum();
    }
    let all: f64 = matched.iter().map(|phase| phase.part.share).sum();
    for phase in matched {
        phase.part.share /= all;
        let row = &mut diff.phases[phase.row];
        if phase.part.share > 0.0 {
            row.weight_percent = Some(100.0 * phase.part.share);
        } else {
            row.verdict = "inconclusive";
        }
    }
}

/// The change in the plain mean step that is left once the change in like steps is taken out.
fn mix_change(matched: &[Matched], runs: &[Measured; 2]) -> f64 {
    let counted = || matched.iter().filter(|phase| phase.part.share > 0.0);
    let [a, b] = runs.each_ref().map(|run| {
        let cells = || counted().flat_map(|phase| phase.cells.clone());
        let steps: f64 = cells().map(|cell| run.cells[cell].counts.total()).sum();
        cells().map(|cell| time(run, cell)).sum::<f64>() / steps
    });
    b - a - counted().map(|phase| phase.part.share * phase.change.difference()).sum::<f64>()
}
