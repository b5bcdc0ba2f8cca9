//! Says when two runs cannot be compared, since a wrong verdict is worse than none.

use std::collections::BTreeSet;

use super::measured::{Comparison, time_of};
use super::pairing::{Evidence, Pair};
use super::rows::{DiffNote, DiffRun};
use super::side::{Recording, Side};
use super::{Attempt, Diff, SIDES};
use crate::{Analysis, units};

/// Runs are related if they share this much of their kernels,
const LEAST_SHARED: f64 = 0.3;
/// or spread this much of their work alike over so many categories.
const LEAST_ALIKE: f64 = 0.6;
const LEAST_CATEGORIES: usize = 3;
/// The warnings that say that ops may be missing.
const LOSSES: [&str; 8] = [
    "capture_skips_kernels",
    "graph_too_few_kernels",
    "gzip_unverified",
    "launches_failed_or_lost",
    "op_ends_before_start",
    "op_time_out_of_range",
    "op_without_gpu",
    "unusable_row",
];

/// A side's row, and its recordings' own warnings, each kind once.
pub(super) fn describe(side: usize, attempts: &[Attempt<'_>]) -> (DiffRun, Vec<DiffNote>) {
    let (run, recordings) = (SIDES[side], attempts.len() as i64);
    let Some(Ok(analysis)) = attempts.first() else {
        return (DiffRun { run, recordings, ..DiffRun::default() }, Vec::new());
    };
    let (overview, steps) = (analysis.overview(), analysis.steps());
    let row = DiffRun {
        run,
        recordings,
        gpus: Some(overview.gpus),
        model: analysis.gpus().first().and_then(|gpu| gpu.model.clone().or(gpu.arch.clone())),
        ops: Some(overview.ops),
        steps: Some(steps.chunk_by(|a, b| a.gpu == b.gpu).map(<[_]>::len).max().unwrap_or(0) as i64),
        inferred: Some(steps.iter().any(|step| step.method == "inferred")),
        span_ns: overview.span_ns,
        total_ns: Some(overview.total_ns),
        synthetic: Some(attempts.iter().flatten().any(|it| it.overview().synthetic)),
        selection: overview.selection.clone(),
    };
    let mut seen = BTreeSet::from(["no_ops"]);
    let mut notes = Vec::new();
    for row in attempts.iter().flatten().flat_map(|analysis| analysis.health()) {
        let text = match row.code {
            "several_runs" => format!(
                "{} If they are repeats, name each, as in `rtl diff A1 A2 --against B1 B2`.",
                row.detail
            ),
            _ if row.severity == "warning" => row.detail.clone(),
            _ => continue,
        };
        if seen.insert(row.code) {
            notes.push(DiffNote { code: row.code, run: Some(run), text });
        }
    }
    (row, notes)
}

/// Such as `A`, or `A2` for the second of several.
fn name(side: usize, recording: usize, recordings: usize) -> String {
    match recordings {
        1 => SIDES[side].to_owned(),
        _ => format!("{}{}", SIDES[side], recording + 1),
    }
}

/// All recordings, unless one is unreadable, empty or known to have lost a part.
pub(super) fn usable<'a>(attempts: [&[Attempt<'a>]; 2]) -> Result<[Vec<&'a Analysis>; 2], String> {
    let fault = |run: String, attempt: &Attempt<'_>| {
        let analysis = match attempt {
            Ok(analysis) => analysis,
            Err(cause) => {
                return Some(format!("{run} cannot be read: {}.", cause.trim_end_matches('.')));
            }
        };
        match analysis.health().iter().find(|row| row.severity == "error" || row.code == "no_ops") {
            Some(row) if row.code == "no_ops" => Some(format!("{run} is empty. {}", row.detail)),
            Some(row) => Some(format!("Part of {run} is lost [{}]. {}", row.code, row.detail)),
            None if analysis.overview().ops == 0 => Some(format!("{run} has no GPU ops.")),
            None if analysis.overview().total_ns == 0 => {
                Some(format!("The ops of {run} took no time."))
            }
            None => None,
        }
    };
    let mut faults = Vec::new();
    for (side, attempts) in attempts.iter().enumerate() {
        let numbered = attempts.iter().enumerate();
        faults.extend(numbered.filter_map(|(at, it)| fault(name(side, at, attempts.len()), it)));
    }
    if faults.is_empty() {
        Ok(attempts.map(|attempts| attempts.iter().flatten().copied().collect()))
    } else {
        Err(faults.join(" "))
    }
}

/// Every recording but A's first, with its name.
fn others<'a>(sides: &'a [Side<'a>; 2]) -> impl Iterator<Item = (String, &'a Recording<'a>)> {
    let named = sides.iter().enumerate().flat_map(|(side, Side { recordings, .. })| {
        recordings.iter().enumerate().map(move |(at, it)| (name(side, at, recordings.len()), it))
    });
    named.skip(1)
}

/// A mean over the other ranks says nothing of one that is missing, which may be the slow one.
pub(super) fn check_ranks(sides: &[Side<'_>; 2]) -> Result<(), String> {
    let (first, a) = (&sides[0].recordings[0], name(0, 0, sides[0].recordings.len()));
    let warning = |recording: &Recording<'_>| {
        let mut warnings =
            recording.analysis.health().iter().filter(|row| row.severity == "warning");
        let row = warnings.find(|row| ["missing_rank", "short_rank"].contains(&row.code))?;
        Some(row.code)
    };
    for (b, other) in others(sides) {
        if other.gpus.len() != first.gpus.len() {
            return Err(format!(
                "{a} ran on {} and {b} on {}, so a rank is missing, or the work is split another way. Give the files of all ranks, or choose the same GPUs of both with --gpu.",
                units::counted(first.gpus.len() as i64, "GPU"),
                other.gpus.len()
            ));
        }
        // What both have belongs to the program, as a rank that does less than the others does.
        if let (Some(code), None) | (None, Some(code)) = (warning(first), warning(other)) {
            let run = if warning(first).is_some() { &a } else { &b };
            return Err(format!(
                "A rank of {run} is missing, wholly or in part [{code}]. Record it again, or choose the same GPUs of both with --gpu."
            ));
        }
    }
    Ok(())
}

pub(super) fn check_phases(sides: &[Side<'_>; 2]) -> Result<(), String> {
    fn phases<'a>(recording: &Recording<'a>) -> BTreeSet<&'a str> {
        recording.analysis.steps().iter().map(|step| &*step.phase).collect()
    }
    let (first, a) = (phases(&sides[0].recordings[0]), name(0, 0, sides[0].recordings.len()));
    for (b, other) in others(sides) {
        let other = phases(other);
        if !first.is_empty() && !other.is_empty() && first.is_disjoint(&other) {
            let [first, other] = [first, other].map(|it| Vec::from_iter(it).join(", "));
            return Err(format!(
                "The runs have no phase in common: {a} has {first}, and {b} has {other}. If those are the same work, give them one name with --phase."
            ));
        }
    }
    Ok(())
}

pub(super) fn check_related(
    sides: &[Side<'_>; 2],
    comparison: &Comparison,
    operators_agree: bool,
    diff: &mut Diff,
) -> Result<(), String> {
    let all = comparison.all_ops();
    // Of each run's time, and of each run's calls.
    let shares = |pairs: &[&Pair]| {
        let part = comparison.change(time_of(pairs));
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
        comparison.by_category(sides).into_iter().filter(|(category, _)| *category != "other");
    let alike =
        known.map(|(_, pairs)| shares(&pairs).iter().map(|[a, b]| a.min(*b) / 2.0).sum::<f64>());
    let alike: Vec<_> = alike.filter(|&share| share >= 0.01).collect();
    let shared = units::percent(100.0 * shared);
    if operators_agree {
        diff.note(
            "different_kernels",
            format!("The runs have only {shared} of their kernels in common, but call the same operators, as on two makes of GPU. Their shapes show whether the model is the same."),
        );
        return Ok(());
    }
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
    sides: &[Side<'_>; 2],
    comparison: &Comparison,
    diff: &Diff,
) -> Result<(), String> {
    let calls = comparison.all_ops().calls;
    for side in (0..2).filter(|&side| calls[side] < 0.99 * calls[1 - side]) {
        let mut health = sides[side].recordings.iter().flat_map(|it| it.analysis.health());
        let Some(loss) = health.find(|row| LOSSES.contains(&row.code)) else {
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
