//! Sorts a GPU's ops into lanes, on each of which they run one after another.
//!
//! A lane is one host's share of a queue. Several streams may have one queue id, so ops that
//! overlap get lanes of their own.

use foldhash::HashMap;
use rtl_model::{Link, Trace};

use super::{Hosts, launched_at};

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

/// Also gives the op before each of the GPU's recorded ops.
pub(super) fn of_gpu(trace: &Trace, hosts: &Hosts, gpu: usize) -> (Vec<Lane>, Vec<Link>) {
    let (ops, rows) = (&*trace.ops, trace.recorded.ops(gpu));
    let (mut queues, mut places) = (Vec::<Vec<Lane>>::new(), HashMap::default());
    // A GPU mostly goes on with one queue, or back to the one before.
    let mut recent = [(None, 0); 2];
    let previous = |op: usize| {
        let (start, end) = (ops.start[op], ops.end[op]);
        let key @ (_, host) = (ops.queue.get(op), hosts.of_op(trace, gpu, op));
        if recent[0].0 != Some(key) {
            recent.swap(0, 1);
            if recent[0].0 != Some(key) {
                recent[0] = (Some(key), *places.entry(key).or_insert(queues.len()));
                queues.resize_with(places.len(), Vec::new);
            }
        }
        let lanes = &mut queues[recent[0].1];
        let is_full = lanes.len() == MAX_LANES_PER_QUEUE;
        let is_free = |lane: &&mut Lane| is_full || lane.end - start <= MAX_OVERLAP_NS;
        let nearest = match &mut lanes[..] {
            [only] => Some(only).filter(is_free),
            all => all.iter_mut().filter(is_free).min_by_key(|lane| lane.end.abs_diff(start)),
        };
        let Some(lane) = nearest else {
            lanes.push(Lane { gpu, host, ops: vec![op as u32], end });
            return Link::NONE;
        };
        let previous = Link::to(lane.ops[lane.ops.len() - 1] as usize);
        lane.ops.push(op as u32);
        lane.end = end;
        previous
    };
    let previous = rows.map(previous).collect();
    (queues.into_iter().flatten().collect(), previous)
}
