//! Which rank holds the others up, and with which kernel or host code.
//!
//! A rank's cost must be twice any other's, or the largest while it nearly always comes last. A
//! rank is rarely last if it is so less than 1.5 times as often as chance. Only the window in which
//! all ranks of a group were traced counts, so waiting for a rank to start is skew, and not
//! communication.

use crate::distribution::{percent, rank};
use crate::{Analysis, Communication, GpuTime, Role};

/// A rank that is habitually last is a straggler if it costs this percentage of the run.
const HABITUAL_PERCENT: f64 = 1.0;
/// One that is rarely last must cost this much.
const OCCASIONAL_PERCENT: f64 = 5.0;
/// A kernel is named if its excess is one in so many of the straggler's cost.
const MIN_PART: i64 = 3;

/// Some rank is always last, so being last must be a habit, or cost far more than anyone else's.
pub(super) fn is_straggler(row: &Communication, runner_up_ns: i64, by_chance: f64) -> bool {
    let (cost_ns, last) = (row.cost_ns.unwrap_or(0), row.last_percent.unwrap_or(0.0));
    let nearly_always = last >= f64::midpoint(by_chance, 100.0) && cost_ns > runner_up_ns;
    let needed = if last >= 1.5 * by_chance { HABITUAL_PERCENT } else { OCCASIONAL_PERCENT };
    (nearly_always || cost_ns / 2 >= runner_up_ns)
        && percent(cost_ns, row.window_ns) >= Some(needed)
}

/// Gives each straggler the kernel in which it most exceeds the median of the other ranks.
pub(super) fn name_slow_kernels(analysis: &Analysis, rows: &mut [Communication]) {
    if !rows.iter().any(|row| row.straggler) {
        return;
    }
    let (trace, names) = (&analysis.trace, analysis.names());
    let kernel_times = |row: &Communication| {
        let mut times = vec![0; names.len()];
        let gpu = &trace.gpus[trace.gpus.partition_point(|gpu| gpu.number < row.gpu)];
        gpu.ops.clone().for_each(|op| times[trace.ops.name_key(op)] += trace.ops.duration(op));
        (row.gpu, row.rank_group, times)
    };
    let ranks: Vec<_> = rows.iter().map(kernel_times).collect();
    for (row, (.., own)) in rows.iter_mut().zip(&ranks).filter(|(row, _)| row.straggler) {
        let (gpu, group) = (row.gpu, row.rank_group);
        let others = || ranks.iter().filter(move |other| other.0 != gpu && other.1 == group);
        let excess =
            |name: usize| Some((own[name] - rank(others().map(|it| it.2[name]), 50)?, name));
        let computing = (0..names.len()).filter(|&name| names[name].role != Role::Communication);
        let worst = computing.filter_map(excess).max();
        let Some((_, name)) =
            worst.filter(|&(ns, _)| Some(ns.saturating_mul(MIN_PART)) >= row.cost_ns)
        else {
            continue;
        };
        (row.fastest_ns, row.fastest_gpu) = others().map(|it| (it.2[name], it.0)).min().unzip();
        (row.slow_kernel, row.slow_kernel_ns) = (Some(names[name].short.clone()), Some(own[name]));
    }
}

/// Says whether each straggler computes or idles for longer than the others, and what its host does meanwhile.
pub(super) fn compare_with_others(analysis: &Analysis, rows: &mut [Communication]) {
    let times = analysis.gpu_time();
    let place = |row: &Communication| times.partition_point(|time| time.gpu < row.gpu);
    let ranks = Vec::from_iter(rows.iter().map(|row| (row.rank_group, &times[place(row)])));
    for row in rows.iter_mut().filter(|row| row.straggler) {
        let extra = |part: fn(&GpuTime) -> i64| {
            let others = ranks.iter().filter(|it| it.0 == row.rank_group && it.1.gpu != row.gpu);
            let extra = part(&times[place(row)]) - rank(others.map(|it| part(it.1)), 50)?;
            (Some(extra.saturating_mul(MIN_PART)) >= row.cost_ns).then_some(extra)
        };
        (row.extra_compute_ns, row.extra_idle_ns) =
            (extra(|it| it.compute_ns), extra(|it| it.idle_ns));
        let most =
            row.extra_idle_ns.and_then(|_| analysis.idle_totals_on(place(row)).into_iter().next());
        row.host_code = most.and_then(|total| total.host_call.or(total.marker));
    }
}
