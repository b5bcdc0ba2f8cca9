//! A typical step of each phase, kernel by kernel.

mod fold;
mod slow;

use rtl_model::{Trace, known};

pub use slow::SlowStep;

use crate::distribution::{percent, percentile};
use crate::tables::table;
use crate::{Analysis, Step};

/// Statistics come from at most this many steps, spread over the run.
const MAX_STEPS_SAMPLED: usize = 64;

table! {
    /// The kernels of a typical step of each phase, in order, with repeated layers folded. The step is
    /// the median one among those with the most usual number of ops, on the first GPU; the times are
    /// those of all steps like it.
    pub struct TypicalOp in "typical_step" {
        /// As in `steps`.
        phase: String,
        /// The median step. See `steps`.
        step_id: i64,
        /// The row's place in the step, from 1.
        position: i64,
        /// Rows of one block follow each other `repeats` times over.
        block: i64,
        /// How often the block repeats; 1 if it does not.
        repeats: i64,
        /// As in `ops`. Where queues race, so that layers repeat only within each, rows go queue by queue.
        queue: Option<i64>,
        /// As in `ops`.
        short_name: String,
        /// As in `ops`.
        category: String,
        /// Its median duration at this place.
        median_ns: f64,
        /// The 10th percentile.
        p10_ns: f64,
        /// The 90th percentile.
        p90_ns: f64,
        /// The median time for which the step had run nothing before it.
        gap_ns: f64,
        /// Its time in the median step, over all repeats.
        total_ns: i64,
        /// `total_ns` as a percentage of that step's ops' durations.
        percent: Option<f64>,
    }
}

impl Analysis {
    pub fn typical_step(&self) -> &[TypicalOp] {
        self.cached_rows(|| {
            let phases = self.step_table().phase_names.iter();
            phases.filter_map(|phase| self.typical_of(phase)).flatten().collect()
        })
    }

    /// The steps of one GPU, by start.
    pub(crate) fn steps_on(&self, gpu: i64) -> &[Step] {
        let steps = self.steps();
        &steps[steps.partition_point(|step| step.gpu < gpu)
            ..steps.partition_point(|step| step.gpu <= gpu)]
    }

    /// The rows of a step's ops, by start.
    fn ops_of(&self, step: &Step) -> Vec<usize> {
        let row = self.steps().element_offset(step);
        row.into_iter().flat_map(|row| self.step_table().ops_of(row)).collect()
    }

    fn typical_of(&self, phase: &str) -> Option<Vec<TypicalOp>> {
        let counted =
            || self.steps().iter().filter(|step| step.phase == phase && step.excluded.is_none());
        let gpu = counted().next()?.gpu;
        let mut steps: Vec<_> = counted().take_while(|step| step.gpu == gpu).collect();
        steps.sort_by_key(|step| (step.ops, step.duration_ns));
        let usual = steps.chunk_by(|a, b| a.ops == b.ops).max_by_key(|alike| alike.len())?;
        let median = Step::median(usual)?;

        let arranged = |step, order| timings(&self.trace, &self.ops_of(step), order);
        let names =
            |timings: &[Timing]| timings.iter().map(|timing| timing.name).collect::<Vec<_>>();
        let folded = |order| fold::fold(&names(&arranged(median, order)));
        let rows_of =
            |blocks: &[fold::Block]| blocks.iter().map(|block| block.period).sum::<usize>();
        let (by_start, by_queue) = (folded(Order::Start), folded(Order::Queue));
        let races = rows_of(&by_queue) * 3 < rows_of(&by_start) * 2;
        let (order, blocks) =
            if races { (Order::Queue, by_queue) } else { (Order::Start, by_start) };

        let mut timings = vec![arranged(median, order)];
        let sequence = names(&timings[0]);
        let sampled = usual.iter().step_by(usual.len().div_ceil(MAX_STEPS_SAMPLED));
        let others = sampled.filter(|step| step.id != median.id).map(|step| arranged(step, order));
        timings.extend(others.filter(|other| names(other) == sequence));
        let step_ns = timings[0].iter().map(|timing| timing.duration).sum();

        let mut rows = Vec::new();
        for (number, block) in (1..).zip(blocks) {
            for first in block.start..block.start + block.period {
                let places = || (first..).step_by(block.period).take(block.repeats);
                let all = || timings.iter().flat_map(|step| places().map(|place| step[place]));
                let (mut durations, mut gaps): (Vec<_>, Vec<_>) =
                    all().map(|timing| (timing.duration, timing.gap)).unzip();
                let (name, total_ns) = (
                    &self.names()[sequence[first]],
                    places().map(|place| timings[0][place].duration).sum(),
                );
                rows.push(TypicalOp {
                    phase: phase.to_owned(),
                    step_id: median.id,
                    position: rows.len() as i64 + 1,
                    block: number,
                    repeats: block.repeats as i64,
                    queue: known(timings[0][first].queue),
                    short_name: name.short.clone(),
                    category: name.category.clone(),
                    median_ns: percentile(&mut durations, 50)?,
                    p10_ns: percentile(&mut durations, 10)?,
                    p90_ns: percentile(&mut durations, 90)?,
                    gap_ns: percentile(&mut gaps, 50)?,
                    total_ns,
                    percent: percent(total_ns, step_ns),
                });
            }
        }
        Some(rows)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Start,
    /// Queues in the order of their first ops.
    Queue,
}

#[derive(Clone, Copy)]
struct Timing {
    name: usize,
    queue: i64,
    duration: i64,
    gap: i64,
}

fn timings(trace: &Trace, rows: &[usize], order: Order) -> Vec<Timing> {
    let (ops, mut covered) = (&trace.ops, None);
    let timing = |&op: &usize| {
        let gap = covered.map_or(0, |covered: i64| (ops.start[op] - covered).max(0));
        covered = covered.max(Some(ops.end[op]));
        Timing { name: ops.name_key(op), queue: ops.queue.get(op), duration: ops.duration(op), gap }
    };
    let mut timings: Vec<_> = rows.iter().map(timing).collect();
    if order == Order::Queue {
        let first_places =
            timings.iter().enumerate().rev().map(|(place, timing)| (timing.queue, place));
        let first_places: foldhash::HashMap<_, _> = first_places.collect();
        timings.sort_by_key(|timing| first_places[&timing.queue]);
    }
    timings
}
