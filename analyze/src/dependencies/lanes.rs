//! Sorts a GPU's ops into lanes, on each of which they run one after another.
//!
//! A lane is one host's share of a queue. Several streams may have one queue id, so ops that
//! overlap get lanes of their own.

use foldhash::HashMap;
use rtl_model::{Link, Trace};

use super::hosts::launched_at;
use super::{Hosts, Node};

/// An op's recorded start may precede the end of the one that it follows by this much.
const MAX_OVERLAP_NS: i64 = 10_000;
const MAX_LANES_PER_QUEUE: usize = 32;

pub(super) struct Lane {
    pub(super) gpu: usize,
    pub(super) host: Option<usize>,
    /// Never empty.
    pub(super) ops: Vec<u32>,
    end: i64,
}

impl Lane {
    /// How many of its ops had been launched by `time`.
    pub(super) fn launched_by(&self, trace: &Trace, time: i64) -> usize {
        self.ops.partition_point(|&op| launched_at(trace, op as usize) <= time)
    }

    /// The last op that had been launched by `time`.
    pub(super) fn last_launched(&self, trace: &Trace, time: i64) -> Option<usize> {
        Some(*self.ops[..self.launched_by(trace, time)].last()? as usize)
    }
}

/// Also sets `previous` in `nodes`, which are the GPU's.
pub(super) fn of_gpu(trace: &Trace, hosts: &Hosts, gpu: usize, nodes: &mut [Node]) -> Vec<Lane> {
    let (ops, first_row) = (&trace.ops, trace.gpus[gpu].ops.start);
    let (mut queues, mut places) = (Vec::<Vec<Lane>>::new(), HashMap::default());
    let mut last = None;
    for op in trace.recorded.ops(gpu) {
        let (start, end) = (ops.start[op], ops.end[op]);
        let key @ (_, host) = (ops.queue.get(op), hosts.of_op(trace, gpu, op));
        let place = match last {
            Some((last_key, place)) if last_key == key => place,
            _ => last.insert((key, *places.entry(key).or_insert(queues.len()))).1,
        };
        queues.resize_with(places.len(), Vec::new);
        let lanes = &mut queues[place];
        let is_full = lanes.len() == MAX_LANES_PER_QUEUE;
        let free = lanes.iter_mut().filter(|lane| is_full || lane.end - start <= MAX_OVERLAP_NS);
        match free.min_by_key(|lane| lane.end.abs_diff(start)) {
            Some(lane) => {
                nodes[op - first_row].previous = Link::to(lane.ops[lane.ops.len() - 1] as usize);
                lane.ops.push(op as u32);
                lane.end = end;
            }
            None => lanes.push(Lane { gpu, host, ops: vec![op as u32], end }),
        }
    }
    queues.into_iter().flatten().collect()
}
