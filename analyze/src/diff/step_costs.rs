//! What each step of a recording cost, and which of the ops outside its steps count.
//!
//! A pause is a wait for requests only where a prompt, a larger batch or the engine's own empty
//! steps show that. Ops between two steps belong to the first, and a GPU's last step is taken to
//! end in the usual gap. Work after the last step is shared out over the steps. So is work that
//! runs into the first with no pause as long as three steps, as far back as both runs have it. What
//! comes before that is start-up.

use std::ops::Range;

use foldhash::HashMap;
use rtl_model::Gpu;

use super::side::Recording;
use crate::Step;
use crate::distribution::rank;

/// What precedes a pause of this many steps, before the first step, is start-up.
const START_UP_PAUSE_STEPS: i64 = 3;

pub(super) struct StepCosts<'a> {
    pub(super) recording: &'a Recording<'a>,
    pub(super) steps: &'a [Step],
    /// For each step, its recorded time less any wait for requests. None if it stays out.
    pub(super) costs: Vec<Option<i64>>,
    /// For each step, the wait for requests that is left out of its cost.
    pub(super) waits: Vec<i64>,
    /// For each step, until when ops that are in no step are its own.
    ends: Vec<i64>,
    /// The GPUs that have steps.
    pub(super) gpus: Vec<GpuSteps<'a>>,
}

pub(super) struct GpuSteps<'a> {
    /// Among the trace's GPUs.
    pub(super) place: usize,
    pub(super) gpu: &'a Gpu,
    /// Its rows of the steps.
    pub(super) rows: Range<usize>,
    /// The ops that run into the first step with no pause, such as a prefill with no marker.
    pub(super) before: Range<usize>,
    /// The ops that follow the last step.
    pub(super) after: Range<usize>,
}

impl<'a> StepCosts<'a> {
    pub(super) fn of(recording: &'a Recording<'a>) -> Self {
        let steps = recording.analysis.steps();
        let mut costs = Self {
            recording,
            steps,
            costs: vec![None; steps.len()],
            waits: vec![0; steps.len()],
            ends: vec![0; steps.len()],
            gpus: Vec::new(),
        };
        for &(place, gpu) in &recording.gpus {
            let first = steps.partition_point(|step| step.gpu < gpu.number);
            let rows = first..steps.partition_point(|step| step.gpu <= gpu.number);
            if !rows.is_empty() {
                let mut own = GpuSteps { place, gpu, rows, before: 0..0, after: 0..0 };
                costs.fill(&own);
                (own.before, own.after) = (costs.ops_before(&own), costs.ops_after(&own));
                costs.gpus.push(own);
            }
        }
        costs
    }

    /// Each step that counts, with its row and its cost.
    pub(super) fn counted(&self) -> impl Iterator<Item = (usize, &'a Step, i64)> {
        let all = self.steps.iter().zip(&self.costs).enumerate();
        all.filter_map(|(row, (step, cost))| Some((row, step, (*cost)?)))
    }

    /// Each op of `gpu` that is in a step, or between it and the next, with the step's row.
    pub(super) fn ops_in_steps(&self, gpu: &GpuSteps<'_>) -> impl Iterator<Item = (usize, usize)> {
        let (analysis, Range { start: mut current, end }) =
            (self.recording.analysis, gpu.rows.clone());
        let (starts, table) = (&analysis.trace.ops.start, analysis.step_table());
        gpu.gpu.ops.clone().filter_map(move |op| {
            let start = starts[op];
            while current + 1 < end && self.steps[current + 1].start_ns <= start {
                current += 1;
            }
            let follows = || (self.steps[current].start_ns..self.ends[current]).contains(&start);
            let own = || (follows() && !self.recording.leaves_out(op)).then_some(current);
            Some((op, table.step_of(op).or_else(own)?))
        })
    }

    /// The recorded time that the ops before and after the steps of `gpu` add to it.
    pub(super) fn outside_ns(&self, gpu: &GpuSteps<'_>) -> f64 {
        let ops = &self.recording.analysis.trace.ops;
        let start = gpu.before.clone().next().map(|op| ops.start[op]);
        let end = gpu.after.clone().map(|op| ops.end[op]).max();
        let before = start.map(|it| self.recorded(gpu, it, self.steps[gpu.rows.start].start_ns));
        let after = end.map(|it| self.recorded(gpu, self.ends[gpu.rows.end - 1], it));
        before.unwrap_or(0) as f64 + after.unwrap_or(0) as f64
    }

    fn recorded(&self, gpu: &GpuSteps<'_>, start: i64, end: i64) -> i64 {
        self.recording.analysis.trace.recorded.within(gpu.place, start, end)
    }

    fn fill(&mut self, gpu: &GpuSteps<'_>) {
        let steps = self.steps;
        let mut gaps = HashMap::<&str, Vec<i64>>::default();
        let mut open_ended = Vec::new();
        for row in gpu.rows.clone() {
            let step = &steps[row];
            let Some(period) = step.period_ns else {
                open_ended.push(row);
                continue;
            };
            let gap = period.saturating_sub(step.duration_ns);
            self.ends[row] = step.end_ns.saturating_add(gap);
            self.waits[row] = self.wait_for_requests(row);
            let cost = (period - self.waits[row]).max(0);
            if step.excluded.is_none() {
                self.costs[row] = Some(cost);
                gaps.entry(&step.phase).or_default().push(gap.saturating_sub(self.waits[row]));
            }
        }
        // The recording ends or pauses before the gap after such a step does, so it gets the usual one.
        let usual: HashMap<_, _> =
            gaps.into_iter().map(|(phase, gaps)| (phase, rank(gaps, 50))).collect();
        for row in open_ended {
            let step = &steps[row];
            let gap = usual.get(&*step.phase).copied().flatten().unwrap_or(0).max(0);
            self.ends[row] = step.end_ns.saturating_add(gap);
            let cost = step.duration_ns.saturating_add(gap);
            self.costs[row] = step.excluded.is_none().then_some(cost);
        }
    }

    /// A pause counts as a stall unless something shows that requests ended it: a prompt, a larger
    /// batch, or the engine's own empty steps.
    fn wait_for_requests(&self, row: usize) -> i64 {
        let step = &self.steps[row];
        let Some(wait) = step.wait_ns.filter(|&wait| wait > 0) else { return 0 };
        // A selection may have taken the next step away.
        let follows = |next: &&Step| next.gpu == step.gpu && next.number == step.number + 1;
        let has_requests = self.steps.get(row + 1).filter(follows).is_none_or(|next| {
            matches!(&*next.phase, "prefill" | "mixed") || next.batch > step.batch
        });
        let findings = self.recording.analysis.step_table().health.entries();
        if has_requests || findings.iter().any(|it| it.code == "idle_steps") { wait } else { 0 }
    }

    fn first_op_from(&self, gpu: &GpuSteps<'_>, time: i64) -> usize {
        let starts = &self.recording.analysis.trace.ops.start[gpu.gpu.ops.clone()];
        gpu.gpu.ops.start + starts.partition_point(|&start| start < time)
    }

    fn ops_before(&self, gpu: &GpuSteps<'_>) -> Range<usize> {
        let (ops, steps) = (&self.recording.analysis.trace.ops, &self.steps[gpu.rows.clone()]);
        let end = self.first_op_from(gpu, steps[0].start_ns);
        if self.costs[gpu.rows.start].is_none() {
            return end..end;
        }
        let usual_step = rank(steps.iter().map(|step| step.duration_ns), 50).unwrap_or(0);
        let pause = usual_step.saturating_mul(START_UP_PAUSE_STEPS);
        let runs_on = |&op: &usize| {
            !self.recording.leaves_out(op) && ops.start[op + 1] - ops.end[op] <= pause
        };
        (gpu.gpu.ops.start..end).rev().take_while(runs_on).last().unwrap_or(end)..end
    }

    /// None of them, if they are only the start of a step that the recording cut short.
    fn ops_after(&self, gpu: &GpuSteps<'_>) -> Range<usize> {
        let (analysis, last) = (self.recording.analysis, gpu.rows.end - 1);
        let (first, end) =
            (self.first_op_from(gpu, self.ends[last]), analysis.trace.recorded.ops(gpu.place).end);
        let first = (first..end).find(|&op| analysis.step_of(op).is_none()).unwrap_or(end);
        let usual_ops = rank(self.steps[gpu.rows.clone()].iter().map(|step| step.ops), 50);
        let is_of_steps = || {
            let mut in_steps = vec![false; analysis.names().len()];
            let key = |op| analysis.trace.ops.name_key(op);
            (self.first_op_from(gpu, self.steps[gpu.rows.start].start_ns)..first)
                .for_each(|op| in_steps[key(op)] = true);
            (first..end).all(|op| in_steps[key(op)])
        };
        let is_short = (1..usual_ops.unwrap_or(0)).contains(&((end - first) as i64));
        if self.costs[last].is_none() || (is_short && is_of_steps()) {
            end..end
        } else {
            first..end
        }
    }
}
