//! Says when two runs cannot be compared, since a wrong verdict is worse than none.

use super::pairing::{Evidence, Pair};
use super::rows::{DiffNote, DiffRun};
use super::{Comparison, Diff, SIDES};
use crate::{Analysis, units};

/// Runs are related if they share this much of their kernels,
const LEAST_SHARED: f64 = 0.3;
/// or spread this much of their work alike over so many categories.
const LEAST_ALIKE: f64 = 0.6;
const LEAST_CATEGORIES: usize = 3;
/// The warnings that say that ops may be missing.
const LOSSES: [&str; 7] = [
    "capture_skips_kernels",
    "graph_too_few_kernels",
    "gzip_unverified",
    "op_ends_before_start",
    "op_time_out_of_range",
    "op_without_gpu",
    "unusable_row",
];

/// A run's row, and its own warnings.
pub(super) fn describe(side: usize, analysis: Option<&Analysis>) -> (DiffRun, Vec<DiffNote>) {
    let run = SIDES[side];
    let Some(analysis) = analysis else {
        return (DiffRun { run, ..DiffRun::default() }, Vec::new());
    };
    let (overview, steps) = (analysis.overview(), analysis.steps());
    let row = DiffRun {
        run,
        gpus: Some(overview.gpus),
        model: analysis.gpus().first().and_then(|gpu| gpu.model.clone().or(gpu.arch.clone())),
        ops: Some(overview.ops),
        steps: Some(steps.chunk_by(|a, b| a.gpu == b.gpu).map(<[_]>::len).max().unwrap_or(0) as i64),
        inferred: Some(steps.iter().any(|step| step.method == "inferred")),
        span_ns: overview.span_ns,
        total_ns: Some(overview.total_ns),
        synthetic: Some(overview.synthetic),
        selection: overview.selection.clone(),
    };
    let warnings =
        analysis.health().iter().filter(|row| row.severity == "warning" && row.code != "no_ops");
    let notes =
        warnings.map(|row| DiffNote { code: row.code, run: Some(run), text: row.detail.clone() });
    (row, notes.collect())
}

/// Both runs, unless one is unreadable, empty or known to have lost a part.
pub(super) fn usable<'a>(
    attempts: [Result<&'a Analysis, &str>; 2],
) -> Result<[&'a Analysis; 2], String> {
    let check = |side: usize| {
        let run = SIDES[side];
        let analysis = attempts[side]
            .map_err(|cause| format!("{run} cannot be read: {}.", cause.trim_end_matches('.')))?;
        match analysis.health().iter().find(|row| row.severity == "error" || row.code == "no_ops") {
            Some(row) if row.code == "no_ops" => Err(format!("{run} is empty. {}", row.detail)),
            Some(row) => Err(format!("Part of {run} is lost [{}]. {}", row.code, row.detail)),
            None if analysis.overview().ops == 0 => Err(format!("{run} has no GPU ops.")),
            None if analysis.overview().total_ns == 0 => {
                Err(format!("The ops of {run} took no time."))
            }
            None => Ok(analysis),
        }
    };
    match [check(0), check(1)] {
        [Ok(a), Ok(b)] => Ok([a, b]),
        checked => Err(checked.into_iter().filter_map(Result::err).collect::<Vec<_>>().join(" ")),
    }
}

pub(super) fn check_related(
    runs: [&Analysis; 2],
    comparison: &Comparison,
    diff: &mut Diff,
) -> Result<(), String> {
    let all = comparison.all_ops();
    // Of each run's time, and of each run's calls.
    let shares = |pairs: &[&Pair]| {
        let part = comparison.change(comparison.time_of(pairs).each_ref());
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        [(part.ns, all.ns), (part.calls, all.calls)]
            .map(|(part, all)| [0, 1].map(|side| share(part[side], all[side])))
    };
    let named =
        comparison.pairs.iter().filter(|pair| pair.is_shared() && pair.by != Evidence::Position);
    let [time, calls] = shares(&named.collect::<Vec<_>>());
    let shared = (time[0] + calls[0]).min(time[1] + calls[1]) / 2.0;
    diff.summary.similarity_percent = Some((1000.0 * shared).round() / 10.0);
    if shared >= LEAST_SHARED {
        return Ok(());
    }
    let known =
        comparison.by_category(runs).into_iter().filter(|(category, _)| *category != "other");
    let alike =
        known.map(|(_, pairs)| shares(&pairs).iter().map(|[a, b]| a.min(*b) / 2.0).sum::<f64>());
    let alike: Vec<_> = alike.filter(|&share| share >= 0.01).collect();
    let shared = units::percent(100.0 * shared);
    if alike.len() < LEAST_CATEGORIES || alike.iter().sum::<f64>() < LEAST_ALIKE {
        return Err(format!(
            "The runs seem unrelated: they have {shared} of their kernels in common, by time and calls, and spend their time on different kinds of work."
        ));
    }
    diff.note(
        "different_kernels",
        format!("The runs have only {shared} of their kernels in common, but do the same kinds of work, as on two makes of GPU. Read the categories, and check that the model is the same."),
    );
    Ok(())
}

/// A run that may have lost ops, and has fewer than the other, must not come out as the faster.
pub(super) fn check_losses(
    runs: [&Analysis; 2],
    comparison: &Comparison,
    diff: &Diff,
) -> Result<(), String> {
    let calls = comparison.all_ops().calls;
    for side in (0..2).filter(|&side| calls[side] < 0.99 * calls[1 - side]) {
        let Some(loss) = runs[side].health().iter().find(|row| LOSSES.contains(&row.code)) else {
            continue;
        };
        // With the time of lost ops unknown, a total may hide a regression too. A period cannot.
        if diff.summary.basis != Some("step")
            || diff.summary.verdict == ["regressed", "improved"][side]
        {
            return Err(format!(
                "{} has fewer ops than {} for the same work, and may have lost them in recording [{}], which would make it look faster.",
                SIDES[side],
                SIDES[1 - side],
                loss.code
            ));
        }
    }
    Ok(())
}
