//! The ops of a step, by queue, merged until they fit.

use std::collections::BTreeMap;

use rtl_analyze::NameInfo;
use rtl_model::known;
use serde::Serialize;

use super::{LONGEST_STEP_NS, Shown, time_ns};

/// Further queues share the last lane.
const MAX_QUEUES: usize = 6;

/// One op, or several short neighbours. Times count from the step's start.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    start: i64,
    end: i64,
    ops: i64,
    /// The sum of their durations.
    pub(super) total_ns: i64,
    longest_ns: i64,
    /// Of the longest.
    pub(super) name: &'a NameInfo,
}

/// Blocks by start, as columns.
#[derive(Default, Serialize)]
pub(super) struct Lane {
    label: String,
    /// From the end of the block before, which keeps the numbers short.
    gaps: Vec<i64>,
    durations: Vec<i64>,
    names: Vec<usize>,
    /// The place, ops and total of each block that is not a single op.
    merged: Vec<(usize, i64, i64)>,
}

impl Lane {
    pub(super) fn new(
        label: String,
        blocks: &[Block],
        mut place_of: impl FnMut(&NameInfo) -> usize,
    ) -> Self {
        let (mut lane, mut end) = (Self { label, ..Self::default() }, 0);
        for (place, block) in blocks.iter().enumerate() {
            lane.gaps.push(block.start - end);
            lane.durations.push(block.end - block.start);
            lane.names.push(place_of(block.name));
            lane.merged.extend((block.ops > 1).then_some((place, block.ops, block.total_ns)));
            end = block.end;
        }
        lane
    }
}

/// The label and blocks of each lane: at most `max_blocks` in all, or one a lane.
pub(super) fn blocks<'a>(shown: &Shown<'a>, max_blocks: usize) -> Vec<(String, Vec<Block<'a>>)> {
    let lanes = lanes(shown);
    let fits = |width| {
        lanes.iter().map(|(_, ops)| merged(ops, width).count()).sum::<usize>() <= max_blocks
    };
    if lanes.iter().map(|(_, ops)| ops.len()).sum::<usize>() <= max_blocks {
        return lanes;
    }
    // The narrowest width that fits, to within a few percent.
    let (mut narrow, mut wide) = (0, LONGEST_STEP_NS);
    while wide - narrow > 1 + narrow / 32 {
        let between = ((narrow.max(1) as f64 * wide as f64).sqrt() as i64).max(narrow + 1);
        *(if fits(between) { &mut wide } else { &mut narrow }) = between;
    }
    lanes.iter().map(|(label, ops)| (label.clone(), merged(ops, wide).collect())).collect()
}

/// Joins neighbours into blocks of at most `width`, so every longer op or gap stays as it is.
fn merged<'a>(ops: &[Block<'a>], width: i64) -> impl Iterator<Item = Block<'a>> {
    let mut ops = ops.iter().peekable();
    std::iter::from_fn(move || {
        let mut block = *ops.next()?;
        while let Some(op) = ops.next_if(|op| op.end.max(block.end) - block.start <= width) {
            (block.end, block.ops) = (block.end.max(op.end), block.ops + 1);
            block.total_ns += op.total_ns;
            if op.longest_ns > block.longest_ns {
                (block.longest_ns, block.name) = (op.longest_ns, op.name);
            }
        }
        Some(block)
    })
}

/// Whatever else the GPU started meanwhile gets a lane too, lest its time look idle.
fn lanes<'a>(&Shown { analysis, step, .. }: &Shown<'a>) -> Vec<(String, Vec<Block<'a>>)> {
    let (trace, steps, names) = (analysis.trace(), analysis.steps(), analysis.names());
    let ops = &trace.ops;
    let rows = trace.gpus.iter().find(|gpu| gpu.number == step.gpu).map(|gpu| gpu.ops.clone());
    let rows = rows.unwrap_or_default();
    let first = rows.start + ops.start[rows.clone()].partition_point(|&at| at < step.start_ns);
    let (mut queues, mut others) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let length = time_ns(step);
    for op in (first..rows.end).take_while(|&op| ops.start[op] - step.start_ns <= length) {
        let (start, ns) = (ops.start[op] - step.start_ns, ops.duration(op));
        let name = &names[ops.name_key(op)];
        let block = Block { start, end: start + ns, ops: 1, total_ns: ns, longest_ns: ns, name };
        if analysis.step_of(op).is_some_and(|row| steps[row].id == step.id) {
            queues.entry(ops.queue.get(op)).or_default().push(block);
        } else if start < length && block.end < LONGEST_STEP_NS {
            others.push(block);
        }
    }
    let label = |queue| known(queue).map_or("Ops".to_owned(), |queue| format!("Queue {queue}"));
    let mut lanes: Vec<_> = queues.into_iter().map(|(queue, ops)| (label(queue), ops)).collect();
    if lanes.len() > MAX_QUEUES {
        let rest = lanes.split_off(MAX_QUEUES - 1);
        let label = format!("{} more", rest.len());
        let mut ops: Vec<_> = rest.into_iter().flat_map(|(_, ops)| ops).collect();
        ops.sort_by_key(|op| op.start);
        lanes.push((label, ops));
    }
    lanes.extend((!others.is_empty()).then(|| ("Not in step".to_owned(), others)));
    lanes
}
