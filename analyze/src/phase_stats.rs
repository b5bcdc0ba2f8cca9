//! Prefill against decode.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rayon::prelude::*;
use rtl_model::{Gpu, Ops};

use crate::batch_stats::{Timing, most_on_a_gpu};
use crate::distribution::percent;
use crate::intervals::Union;
use crate::kernel_stats::by_category;
use crate::steps::Steps;
use crate::tables::table;
use crate::{Analysis, Step};

table! {
    /// One row per phase that has ops, and one for the ops of no phase if there are any.
    pub struct PhaseStat in "phase_stats" {
        /// As in `ops`; NULL for the ops of no phase.
        phase: Option<String>,
        /// Its ops, on all GPUs.
        ops: i64,
        /// The sum of their durations.
        total_ns: i64,
        /// Time in which at least one of them ran, added up over the GPUs.
        busy_ns: i64,
        /// `total_ns` as a percentage of all ops' durations.
        percent: Option<f64>,
        /// Its steps, excluded ones too, on the GPU that has most.
        steps: i64,
        /// The median of its steps' `duration_ns`, over all GPUs. Excluded steps stay out of this
        /// and of every other statistic of steps.
        median_step_ns: Option<f64>,
        /// The 99th percentile of the same.
        p99_step_ns: Option<f64>,
        /// The `method` of its steps; several are joined by commas.
        method: Option<String>,
        /// How many of its steps are excluded, on the GPU that has most.
        excluded_steps: i64,
        /// The median of its steps' `period_ns - wait_ns`.
        median_period_ns: Option<f64>,
        /// The 99th percentile of the same.
        p99_period_ns: Option<f64>,
        /// Its steps' tokens over their `period_ns - wait_ns`, where both are known. GPUs are
        /// averaged, not added, as tensor-parallel ranks work on the same tokens.
        tokens_per_second: Option<f64>,
        /// Time spent waiting for requests after its steps, on the GPU that waited most.
        wait_ns: Option<i64>,
    }
}

table! {
    /// One row per phase and name in `ops`: by phase, then largest total first.
    pub struct PhaseKernel in "phase_kernels" {
        /// As in `phase_stats`.
        phase: Option<String>,
        /// As in `ops`.
        name: String,
        /// As in `ops`.
        short_name: String,
        /// As in `ops`.
        category: String,
        /// How often it ran in the phase.
        calls: i64,
        /// The sum of those durations.
        total_ns: i64,
        /// Their mean.
        mean_ns: f64,
        /// `total_ns` as a percentage of the phase's.
        percent: Option<f64>,
    }
}

table! {
    /// One row per phase and category in `ops`: by phase, then largest total first.
    pub struct PhaseCategory in "phase_categories" {
        /// As in `phase_stats`.
        phase: Option<String>,
        /// As in `ops`.
        category: String,
        /// Its ops in the phase.
        calls: i64,
        /// The sum of their durations.
        total_ns: i64,
        /// `total_ns` as a percentage of the phase's.
        percent: Option<f64>,
    }
}

#[derive(Default)]
pub(crate) struct Phases {
    stats: Vec<PhaseStat>,
    kernels: Vec<PhaseKernel>,
    categories: Vec<PhaseCategory>,
}

/// One phase's share of one GPU.
#[derive(Clone, Default)]
struct Tally {
    busy: Union,
    /// Calls and total duration, by name key.
    kernels: HashMap<usize, (i64, i64)>,
}

impl Analysis {
    pub fn phase_stats(&self) -> &[PhaseStat] {
        &self.phases().stats
    }

    pub fn phase_kernels(&self) -> &[PhaseKernel] {
        &self.phases().kernels
    }

    pub fn phase_categories(&self) -> &[PhaseCategory] {
        &self.phases().categories
    }

    fn phases(&self) -> &Phases {
        self.cache.phases.get_or_init(|| {
            let (trace, steps) = (&self.trace, self.step_table());
            let of_gpus: Vec<_> =
                trace.gpus.par_iter().map(|gpu| tally(&trace.ops, steps, gpu)).collect();
            let mut phases = Phases::default();
            let names = steps.phase_names.iter().map(Some).chain([None]);
            for (index, phase) in names.enumerate() {
                self.add_phase(&mut phases, phase, of_gpus.iter().map(|tallies| &tallies[index]));
            }
            let all_ns = phases.stats.iter().map(|stat| stat.total_ns).sum();
            phases.stats.iter_mut().for_each(|stat| stat.percent = percent(stat.total_ns, all_ns));
            phases
        })
    }

    fn add_phase<'t>(
        &self,
        phases: &mut Phases,
        phase: Option<&String>,
        gpus: impl Iterator<Item = &'t Tally>,
    ) {
        let mut stat = PhaseStat { phase: phase.cloned(), ..PhaseStat::default() };
        let mut by_name = HashMap::<usize, (i64, i64)>::default();
        for tally in gpus {
            stat.busy_ns += tally.busy.length;
            for (&key, &(calls, total_ns)) in &tally.kernels {
                let sum = by_name.entry(key).or_default();
                *sum = (sum.0 + calls, sum.1 + total_ns);
                stat.ops += calls;
                stat.total_ns += total_ns;
            }
        }
        if stat.ops == 0 {
            return;
        }

        let names = self.names();
        let kernels = by_name.into_iter().map(|(key, (calls, total_ns))| PhaseKernel {
            phase: phase.cloned(),
            name: self.trace.ops.name.value(key).to_owned(),
            short_name: names[key].short.clone(),
            category: names[key].category.clone(),
            calls,
            total_ns,
            mean_ns: total_ns as f64 / calls as f64,
            percent: percent(total_ns, stat.total_ns),
        });
        let mut kernels: Vec<_> = kernels.collect();
        kernels.sort_by(|a, b| b.total_ns.cmp(&a.total_ns).then_with(|| a.name.cmp(&b.name)));
        let totals =
            kernels.iter().map(|kernel| (&*kernel.category, kernel.calls, kernel.total_ns));
        phases.categories.extend(by_category(totals).into_iter().map(|sum| PhaseCategory {
            phase: phase.cloned(),
            category: sum.category,
            calls: sum.calls,
            total_ns: sum.total_ns,
            percent: sum.percent,
        }));
        phases.kernels.append(&mut kernels);

        let steps: Vec<_> = self.steps().iter().filter(|step| Some(&step.phase) == phase).collect();
        describe_steps(&mut stat, &steps);
        phases.stats.push(stat);
    }
}

/// One tally for each phase, then one for the ops of none.
fn tally(ops: &Ops, steps: &Steps, gpu: &Gpu) -> Vec<Tally> {
    let no_phase = steps.phase_names.len();
    let mut tallies = vec![Tally::default(); no_phase + 1];
    for op in gpu.ops.clone() {
        let tally = &mut tallies[steps.phase_of(op).unwrap_or(no_phase)];
        tally.busy.add(ops.start[op], ops.end[op]);
        let sum = tally.kernels.entry(ops.name_key(op)).or_default();
        *sum = (sum.0 + 1, sum.1 + ops.duration(op));
    }
    tallies
}

/// `steps` are ordered by GPU.
fn describe_steps(stat: &mut PhaseStat, steps: &[&Step]) {
    stat.steps = most_on_a_gpu(steps, |_| Some(1)).unwrap_or(0);
    stat.excluded_steps = most_on_a_gpu(steps, |step| step.excluded.map(|_| 1)).unwrap_or(0);
    stat.wait_ns = most_on_a_gpu(steps, |step| step.wait_ns);
    let timing = Timing::of(steps);
    (stat.median_step_ns, stat.p99_step_ns) = (timing.median_step_ns, timing.p99_step_ns);
    (stat.median_period_ns, stat.p99_period_ns) = (timing.median_period_ns, timing.p99_period_ns);
    stat.tokens_per_second = timing.tokens_per_second;
    let methods: BTreeSet<_> = steps.iter().map(|step| step.method).collect();
    stat.method = (!methods.is_empty()).then(|| Vec::from_iter(methods).join(", "));
}
