//! The kernels and phases of a stretch of time, without narrowing the trace to it.
//!
//! Ops are summed up in blocks beforehand, so only the blocks at the window's edges are read. As in
//! a selection, an op that crosses an edge counts whole in the statistics, but not in the totals.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;
use rtl_model::{Gpu, Ops};

use crate::steps::Steps;
use crate::{Analysis, OpGroup};

pub(crate) const BLOCK_OPS: usize = 1 << 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhaseTime<'a> {
    pub phase: Option<&'a str>,
    pub ops: i64,
    pub total_ns: i64,
}

/// The count and the time of the ops of each phase.
type PhaseSums<Phase> = HashMap<Option<Phase>, (i64, i64)>;

struct Block {
    rows: Range<usize>,
    /// From the first start to the last end.
    time: Range<i64>,
    phases: PhaseSums<usize>,
}

impl Block {
    fn of(ops: &Ops, steps: &Steps, rows: Range<usize>) -> Self {
        let end = ops.end[rows.clone()].iter().copied().max().unwrap_or(0);
        let phases = phase_sums(ops, steps, rows.clone(), &(i64::MIN..i64::MAX));
        Self { time: ops.start[rows.start]..end, rows, phases }
    }

    fn is_inside(&self, window: &Range<i64>) -> bool {
        window.start <= self.time.start && self.time.end < window.end
    }
}

/// Whether a span has any time in `window`, or is an instant in it.
pub fn overlaps(window: &Range<i64>, start: i64, end: i64) -> bool {
    start < window.end && (end > window.start || start >= window.start)
}

fn time_inside(ops: &Ops, op: usize, window: &Range<i64>) -> i64 {
    ops.end[op].min(window.end) - ops.start[op].max(window.start)
}

fn phase_sums(
    ops: &Ops,
    steps: &Steps,
    rows: Range<usize>,
    window: &Range<i64>,
) -> PhaseSums<usize> {
    let mut sums = PhaseSums::default();
    for op in rows.filter(|&op| overlaps(window, ops.start[op], ops.end[op])) {
        let sum = sums.entry(steps.phase_of(op)).or_default();
        *sum = (sum.0 + 1, sum.1 + time_inside(ops, op, window));
    }
    sums
}

impl Analysis {
    /// The ops of each name on one GPU or all during `window`, largest total first.
    pub fn kernels_during(&self, window: &Range<i64>, gpu: Option<i64>) -> Vec<OpGroup> {
        let (ops, named) = (&*self.trace.ops, self.named_ops());
        let is_during = |&op: &usize| overlaps(window, ops.start[op], ops.end[op]);
        // By name: the rows that began before the window, and the time that is outside it.
        let mut edges = HashMap::<_, (Vec<_>, i64)>::default();
        let at_edge = self.blocks_during(window, gpu).filter(|block| !block.is_inside(window));
        for op in at_edge.flat_map(|block| block.rows.clone()).filter(is_during) {
            let (earlier, outside_ns) = edges.entry(ops.name_key(op)).or_default();
            earlier.extend((ops.start[op] < window.start).then_some(op..op + 1));
            *outside_ns += ops.duration(op) - time_inside(ops, op, window);
        }
        let gpus = self.places_of(gpu);
        for &(op, whole) in &self.narrowing.clipped {
            if is_during(&op) && gpus.binary_search(&self.trace.gpu_of(op)).is_ok() {
                edges.entry(ops.name_key(op)).or_default().1 += whole - ops.duration(op);
            }
        }
        let begun_inside = |&gpu: &usize| {
            let rows = &self.trace.gpus[gpu].ops;
            let from = |time| rows.start + ops.start[rows.clone()].partition_point(|&it| it < time);
            from(window.start)..from(window.end)
        };
        let begun_inside = Vec::from_iter(gpus.iter().map(begun_inside));
        let describe = |key: usize| {
            let (mut rows, outside_ns) = edges.get(&key).cloned().unwrap_or_default();
            rows.extend_from_slice(&begun_inside);
            rows.sort_by_key(|rows| rows.start);
            let whole = named[key].describe(&rows)?;
            Some(OpGroup { total_ns: whole.total_ns - outside_ns, ..whole })
        };
        let mut kernels: Vec<_> = (0..named.len()).into_par_iter().filter_map(describe).collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
        kernels
    }

    /// The ops of each phase on one GPU or all during `window`, largest total first.
    pub fn phases_during(&self, window: &Range<i64>, gpu: Option<i64>) -> Vec<PhaseTime<'_>> {
        let (steps, mut sums) = (self.step_table(), PhaseSums::<&str>::default());
        let mut add = |of_block: &PhaseSums<usize>| {
            for (phase, (ops, total_ns)) in of_block {
                let sum = sums.entry(phase.map(|it| &*steps.phase_names[it])).or_default();
                *sum = (sum.0 + ops, sum.1 + total_ns);
            }
        };
        for block in self.blocks_during(window, gpu) {
            match block.is_inside(window) {
                true => add(&block.phases),
                false => add(&phase_sums(&self.trace.ops, steps, block.rows.clone(), window)),
            }
        }
        let row = |(phase, (ops, total_ns))| PhaseTime { phase, ops, total_ns };
        let mut rows = Vec::from_iter(sums.into_iter().map(row));
        rows.sort_by_key(|row| (Reverse(row.total_ns), row.phase));
        rows
    }

    /// Of the GPU with that number, or of all.
    pub(crate) fn places_of(&self, gpu: Option<i64>) -> Vec<usize> {
        let all = &self.trace.gpus;
        let chosen = |&place: &usize| gpu.is_none_or(|number| all[place].number == number);
        (0..all.len()).filter(chosen).collect()
    }

    fn blocks_during(&self, window: &Range<i64>, gpu: Option<i64>) -> impl Iterator<Item = &Block> {
        let of_gpus = self.cached_rows(|| {
            let (ops, steps) = (&self.trace.ops, self.step_table());
            let of_gpu = |gpu: &Gpu| {
                let blocks = rtl_model::pieces(gpu.ops.clone(), BLOCK_OPS);
                Vec::from_iter(blocks.map(|rows| Block::of(ops, steps, rows)))
            };
            self.trace.gpus.par_iter().map(of_gpu).collect()
        });
        let blocks = self.places_of(gpu).into_iter().flat_map(|gpu| &of_gpus[gpu]);
        blocks.filter(|block| block.time.start < window.end && block.time.end >= window.start)
    }
}
