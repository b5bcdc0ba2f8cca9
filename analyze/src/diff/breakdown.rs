//! Splits the change among kernels, categories, idle time and overlap.
//!
//! Each kernel's time is rounded once, and all else is added up from that, so the sums are exact.

use std::cmp::Reverse;

use super::measured::{Change, STEADY_IDLE};
use super::pairing::Pair;
use super::rows::{DiffCategory, DiffKernel};
use super::wording::VERDICTS;
use super::{Comparison, Diff};
use crate::distribution::percent;
use crate::{Analysis, units};

pub(super) fn fill(
    runs: [&Analysis; 2],
    comparison: &Comparison,
    floor: f64,
    diff: &mut Diff,
) -> Result<(), String> {
    let mut of_phases = vec![Vec::new(); comparison.parts.len()];
    for (category, pairs) in comparison.by_category(runs) {
        let first = diff.kernels.len();
        for &pair in &pairs {
            let time = comparison.time_of(&[pair]);
            diff.kernels.extend(kernel(runs, pair, comparison.change(time.each_ref()), floor));
            for (part, rows) in
                comparison.parts.iter().zip(&mut of_phases).filter(|(part, _)| part.phase.is_some())
            {
                let row = kernel(runs, pair, comparison.change_in(part, time.each_ref()), floor);
                rows.extend(row.map(|row| DiffKernel { phase: part.phase.clone(), ..row }));
            }
        }
        let change = comparison.change(comparison.time_of(&pairs).each_ref());
        diff.categories.extend(category_row(category, &diff.kernels[first..], change, floor));
    }
    let whole_ns =
        summarise(comparison, floor, diff).ok_or("The compared part of A took no time.")?;
    rank(&mut diff.kernels, whole_ns);
    diff.categories.sort_by_key(|row| Reverse(row.change_ns.abs()));
    diff.categories
        .iter_mut()
        .for_each(|row| row.effect_percent = percent(row.change_ns, whole_ns));
    for (part, mut rows) in comparison.parts.iter().zip(of_phases) {
        let phase = diff.phases.iter().find(|row| Some(&row.phase) == part.phase.as_ref());
        rank(&mut rows, phase.and_then(|row| row.a_ns).unwrap_or(0));
        diff.phase_kernels.extend(rows);
    }
    Ok(())
}

fn rounded(change: Change) -> [i64; 2] {
    change.ns.map(|ns| ns.round() as i64)
}

fn totals(kernels: &[DiffKernel]) -> [i64; 2] {
    kernels.iter().fold([0, 0], |[a, b]: [i64; 2], row| {
        [a.saturating_add(row.a_ns), b.saturating_add(row.b_ns)]
    })
}

/// None if neither run has such ops.
fn status(change: Change, floor: f64) -> Option<&'static str> {
    match change.calls.map(|calls| calls > 0.0) {
        [false, false] => None,
        [false, true] => Some("added"),
        [true, false] => Some("removed"),
        [true, true] => Some(change.judge(floor, ["faster", "unchanged", "slower"])),
    }
}

fn kernel(runs: [&Analysis; 2], pair: &Pair, change: Change, floor: f64) -> Option<DiffKernel> {
    let status = status(change, floor)?;
    let named = |side: usize, key: usize| {
        (runs[side].trace().ops.name.value(key), &runs[side].names()[key])
    };
    let (side, key) = pair.latest();
    let (name, info) = named(side, key);
    let in_a = || pair.keys[0].iter().map(|&key| named(0, key));
    let earlier = in_a().next().filter(|_| in_a().all(|(earlier, _)| earlier != name));
    let [a_ns, b_ns] = rounded(change);
    let mean =
        |side: usize| (change.calls[side] > 0.0).then(|| change.ns[side] / change.calls[side]);
    Some(DiffKernel {
        name: name.to_owned(),
        short_name: info.short.clone(),
        category: info.category.clone(),
        status,
        renamed_from: earlier.map(|(name, _)| name.to_owned()),
        renamed_from_short: earlier.map(|(_, info)| info.short.clone()),
        paired_by: earlier.map(|_| pair.by.as_str()),
        a_ns,
        b_ns,
        change_ns: b_ns - a_ns,
        margin_ns: change.margin.round() as i64,
        change_percent: percent(b_ns - a_ns, a_ns),
        a_calls: change.calls[0],
        b_calls: change.calls[1],
        a_mean_ns: mean(0),
        b_mean_ns: mean(1),
        ..DiffKernel::default()
    })
}

fn category_row(
    category: &str,
    kernels: &[DiffKernel],
    change: Change,
    floor: f64,
) -> Option<DiffCategory> {
    let [a_ns, b_ns] = totals(kernels);
    Some(DiffCategory {
        category: category.to_owned(),
        status: status(change, floor)?,
        a_ns,
        b_ns,
        change_ns: b_ns - a_ns,
        margin_ns: change.margin.round() as i64,
        change_percent: percent(b_ns - a_ns, a_ns),
        effect_percent: None,
    })
}

fn rank(kernels: &mut [DiffKernel], whole_ns: i64) {
    kernels.sort_by_key(|row| (Reverse(row.change_ns.abs()), Reverse(row.b_ns)));
    kernels.iter_mut().for_each(|row| row.effect_percent = percent(row.change_ns, whole_ns));
}

/// One stall of the host can widen the interval enough to hide any change in the kernels. Where busy
/// time did change, and the whole is consistent with that, both runs get the lesser idle time.
fn idle_and_whole(comparison: &Comparison, floor: f64, diff: &mut Diff) -> ([i64; 2], Change) {
    let idle = comparison.change(comparison.both(|run| &run.idle));
    let busy = comparison.change(comparison.both(|run| &run.busy));
    let whole = comparison.change(comparison.both(|run| &run.whole));
    let usual_idle = idle.ns[0].min(idle.ns[1]);
    let steadied = Change { ns: busy.ns.map(|ns| ns + usual_idle), ..busy };
    let is_unchanged = |change: Change| change.judge(floor, VERDICTS) == "unchanged";
    let is_hidden =
        is_unchanged(whole) && !is_unchanged(steadied) && whole.margin > STEADY_IDLE * whole.ns[0];
    if !is_hidden || idle.difference().abs() > whole.margin {
        return (rounded(idle), whole);
    }
    let [a, b] = idle.ns.map(units::duration);
    diff.note(
        "idle_left_out",
        format!("Idle time ({a} in A, {b} in B) is too uneven to compare, so the verdict takes it as equal."),
    );
    ([usual_idle.round() as i64; 2], steadied)
}

/// Returns A's whole time, if there is any.
fn summarise(comparison: &Comparison, floor: f64, diff: &mut Diff) -> Option<i64> {
    let kernels = totals(&diff.kernels);
    let (idle, whole) = idle_and_whole(comparison, floor, diff);
    let overlap = rounded(comparison.change(comparison.both(|run| &run.overlap)));
    let [a_ns, b_ns] =
        [0, 1].map(|side| (kernels[side] - overlap[side]).saturating_add(idle[side]));
    let (change, margin) = (percent(b_ns - a_ns, a_ns)?, 100.0 * whole.margin / a_ns as f64);
    let summary = &mut diff.summary;
    summary.verdict = Change { ns: [a_ns as f64, b_ns as f64], ..whole }.judge(floor, VERDICTS);
    (summary.a_ns, summary.b_ns, summary.change_ns) = (Some(a_ns), Some(b_ns), Some(b_ns - a_ns));
    summary.change_percent = Some(change);
    (summary.low_percent, summary.high_percent) =
        (Some((change - margin).max(-100.0)), Some(change + margin));
    summary.kernel_change_ns = Some(kernels[1] - kernels[0]);
    summary.idle_change_ns = Some(idle[1] - idle[0]);
    summary.overlap_change_ns = Some(overlap[0] - overlap[1]);
    summary.noise_floor_percent = floor;
    Some(a_ns)
}
