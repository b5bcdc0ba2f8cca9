//! The median step of each phase, before and after a change.

use crate::distribution::percentile;
use crate::replay::Replay;
use crate::tables::table;
use crate::{Analysis, PhaseStat, Step};

table! {
    /// One row per phase that has steps which count.
    pub struct WhatIfPhase in "phases" {
        /// As in `phase_stats`.
        phase: String,
        /// As in `phase_stats`.
        steps: i64,
        /// `phase_stats.median_period_ns`, or `median_step_ns` if no step has its whole period in
        /// the selection.
        step_before_ns: f64,
        /// The same, as predicted.
        step_after_ns: f64,
        /// The first less the second.
        step_saved_ns: f64,
        /// Whether those are periods. Otherwise they lack the host's time between steps.
        is_period: bool,
    }
}

impl Analysis {
    pub(super) fn phases_after(&self, replay: &Replay<'_>) -> Vec<WhatIfPhase> {
        let (trace, table, steps) = (&self.trace, self.step_table(), self.steps());
        let gpu_of = |step: &Step| trace.gpus.partition_point(|gpu| gpu.number < step.gpu);
        let start_shift =
            |row: usize| Some(replay.start(table.ops_of(row).next()?) - steps[row].start_ns);
        let replayed_period = |row: usize| {
            let (step, cost) = (&steps[row], steps[row].cost_ns()?);
            // In a selection, the next row need not be the next step.
            steps.get(row + 1).filter(|next| {
                let between = trace.recorded.within(gpu_of(step), step.start_ns, next.start_ns);
                next.gpu == step.gpu && step.period_ns == Some(between)
            })?;
            Some((
                cost,
                cost.saturating_add(start_shift(row + 1)?.saturating_sub(start_shift(row)?)),
            ))
        };
        // A host that was ahead when the trace began leaves open what the first step would have
        // queued behind. So that step changes in the proportion of the next.
        let period = |row: usize| {
            let (step, (before, after)) = (&steps[row], replayed_period(row)?);
            let is_unsettled = steps[..row].last().is_none_or(|other| other.gpu != step.gpu)
                && steps[row + 1].phase == step.phase
                && self.dependencies().began_ahead(trace, table.ops_of(row).next()?);
            let next = is_unsettled.then(|| replayed_period(row + 1)).flatten();
            let like = |(from, to): (i64, i64)| (before as f64 * (to as f64 / from as f64)) as i64;
            Some((before, next.filter(|&(from, _)| from > 0).map_or(after, like)))
        };
        let duration = |row: usize| {
            let step = &steps[row];
            let end_shift = table.ops_of(row).map(|op| replay.end(op)).max()? - step.end_ns;
            Some((
                step.duration_ns,
                step.duration_ns.saturating_add(end_shift.saturating_sub(start_shift(row)?)),
            ))
        };
        let of_phase = |stat: &PhaseStat| {
            let phase = stat.phase.as_ref()?;
            let rows = || {
                (0..steps.len())
                    .filter(|&row| steps[row].phase == *phase && steps[row].excluded.is_none())
            };
            let (mut before, mut after): (Vec<_>, Vec<_>) = rows().filter_map(period).unzip();
            let is_period = !before.is_empty();
            if !is_period {
                (before, after) = rows().filter_map(duration).unzip();
            }
            after.iter_mut().for_each(|ns| *ns = (*ns).max(0));
            let (before, after) = (percentile(&mut before, 50)?, percentile(&mut after, 50)?);
            let phase = phase.clone();
            Some(WhatIfPhase {
                phase,
                steps: stat.steps,
                step_before_ns: before,
                step_after_ns: after,
                step_saved_ns: before - after,
                is_period,
            })
        };
        self.phase_stats().iter().filter_map(of_phase).collect()
    }
}
