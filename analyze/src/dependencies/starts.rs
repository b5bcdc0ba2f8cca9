//! Decides what held up the start of each op, and how much slack the rest had.
//!
//! An op is ready a usual gap after the op before it, and a usual latency after its launch. If it
//! started much later than both, and an op on another lane ended in between, it waited for that one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rtl_model::{Link, Ops, Trace};

use super::waits::SUBMIT_NS;
use super::{Edge, EdgeKind, GpuGraph, Hosts, Node, Pause, Wait, launched_at};
use crate::distribution::rank;
use crate::host::{HostCalls, SLOW_LAUNCH_NS};

const SAMPLE: usize = 2_000;
/// For a GPU that shows too few cases of its own.
const DEFAULT_GAP_NS: i64 = 2_000;
const DEFAULT_LATENCY_NS: i64 = 10_000;
/// A shorter delay needs no explanation.
const MIN_DELAY_NS: i64 = 20_000;

pub(super) struct Starts<'a> {
    pub(super) trace: &'a Trace,
    pub(super) calls: &'a HostCalls,
    pub(super) hosts: &'a Hosts,
    pub(super) waits: &'a [Wait],
    /// By the op that waits.
    pub(super) streams: &'a [Edge],
}

/// Of one GPU.
#[derive(Clone, Copy)]
struct Usual {
    /// Between two ops that are both queued.
    gap: i64,
    /// From the start of a launch onto an idle GPU to the start of its op.
    latency: i64,
}

impl Starts<'_> {
    /// `previous` is beside the GPU's recorded ops.
    pub(super) fn link(&self, gpu: usize, pauses: &[Pause], previous: &[Link]) -> GpuGraph {
        let (trace, ops, rows) = (self.trace, &*self.trace.ops, self.trace.recorded.ops(gpu));
        let first_op = rows.start;
        let usual = self.usual(gpu, |op| previous[op - first_op]);
        let tolerance = MIN_DELAY_NS.max(2 * usual.gap).max(usual.latency);
        let streams =
            &self.streams[self.streams.partition_point(|it| (it.op as usize) < rows.start)..];
        let (mut streams, mut pauses) = (streams.iter().peekable(), pauses.iter().peekable());
        let mut ended = Ended { next: first_op, running: BinaryHeap::new(), last: None };
        let (mut nodes, mut least_slacks) = (Vec::with_capacity(rows.len()), Vec::new());
        let (mut edges, mut last_wait, mut paused_until) = (Vec::<Edge>::new(), 0, i64::MIN);
        for (op, &previous) in rows.zip(previous) {
            let (start, first_edge) = (ops.start[op], edges.len());
            let mut node = Node { previous, ..Node::default() };
            while let Some(&edge) = streams.next_if(|it| it.op as usize == op) {
                edges.push(edge);
            }
            let pause = pauses.next_if(|gap| gap.next == op);
            paused_until = pause.map_or(paused_until, |gap| gap.end);

            let launch = self.hosts.launch(trace, op);
            let launched = launch.filter(|_| pause.is_none()).map(|call| {
                last_wait = self.wait_before(call, op, last_wait);
                node.wait = Link::to(last_wait);
                self.launched(call, op, node.previous, usual)
            });
            let after = |other: usize| (ops.end[other] + usual.gap).min(start);
            let queued = node.previous.row().map(after);
            let of_edges = edges[first_edge..].iter().map(|edge| after(edge.on as usize));
            let ready = of_edges.max().max(queued).max(launched).unwrap_or(i64::MIN);
            let delay = start.saturating_sub(ready);

            let needs_cause = delay > tolerance || pause.is_some();
            let cause = needs_cause.then(|| ended.last_before(ops, op)).flatten().and_then(|on| {
                let is_elsewhere = node.previous.row() != Some(on) && ops.end[on] > ready;
                let is_unknown = launch.is_none() && !trace.launched_before_recording(op);
                let kind = match () {
                    () if ops.end[on] < paused_until && (pause.is_some() || launch.is_none()) => {
                        EdgeKind::Pause
                    }
                    () if is_unknown && start - ops.end[on] > tolerance => EdgeKind::Unexplained,
                    () if is_elsewhere
                        && (launch.is_none()
                            || launched_at(trace, on) <= launched_at(trace, op)) =>
                    {
                        EdgeKind::Inferred
                    }
                    () => return None,
                };
                Some(Edge { op: op as u32, on: on as u32, slack: 0, kind })
            });
            // A short delay is jitter of what held the op up. A long one is the op's own, and stays.
            let slack = |own: i64| match cause {
                None if own == ready || delay > SLOW_LAUNCH_NS => ready.saturating_sub(own),
                _ => start.saturating_sub(own),
            };
            (node.queue_slack, node.launch_slack) =
                (queued.map_or(0, slack), launched.map_or(0, slack));
            edges[first_edge..]
                .iter_mut()
                .for_each(|edge| edge.slack = slack(after(edge.on as usize)));
            cause.into_iter().for_each(|cause| edges.push(cause));
            node.edges = (edges.len() > first_edge).then_some(first_edge).into();
            // It was queued behind work that the trace does not have.
            if op == first_op && delay > SLOW_LAUNCH_NS {
                node.wait = Link::NONE;
            }
            match (node.wait.row(), least_slacks.last_mut()) {
                (Some(wait), Some((last, least))) if wait == *last => {
                    *least = node.launch_slack.min(*least);
                }
                (Some(wait), _) if self.waits[wait].ops.is_empty() => {
                    least_slacks.push((wait, node.launch_slack));
                }
                _ => {}
            }
            nodes.push(node);
        }
        GpuGraph { first_op, nodes, edges, least_slacks }
    }

    /// When `op` could have started, as far as its launch goes.
    #[inline]
    fn launched(&self, call: usize, op: usize, previous: Link, usual: Usual) -> i64 {
        let (ops, calls) = (&self.trace.ops, &*self.trace.calls);
        let (called, returned, start) = (calls.start[call], calls.end[call], ops.start[op]);
        // A graph's ops are submitted one by one.
        let submitted = self.calls.replay_of(call).map_or(0, |replay| {
            let each = ((returned - called) / replay.ops.max(1) as i64).min(SUBMIT_NS);
            each * (op - replay.first).min(replay.ops) as i64
        });
        // A launch that has not returned has not been made: it loads code, or stages a copy.
        let idle = previous.row().map_or(i64::MAX, |previous| start - ops.end[previous]);
        let is_starved =
            idle > if submitted > 0 { SLOW_LAUNCH_NS } else { MIN_DELAY_NS.max(2 * usual.gap) };
        // A blocking copy, though, returns late because its op was late.
        let is_held = is_starved && !self.calls.role(calls, call).blocks;
        (called + usual.latency + submitted).max(if is_held { returned } else { called }).min(start)
    }

    /// The host's last wait before `call`, which is mostly `guess` again.
    #[inline]
    fn wait_before(&self, call: usize, op: usize, guess: usize) -> usize {
        let calls = &*self.trace.calls;
        let host = self.hosts.of_thread[calls.thread[call] as usize];
        let (called, start) = (calls.start[call], self.trace.ops.start[op]);
        let precedes = |wait: &Wait| {
            Some(wait.host) < host
                || Some(wait.host) == host && wait.since <= called && wait.last_start < start
        };
        if precedes(&self.waits[guess]) && !self.waits.get(guess + 1).is_some_and(precedes) {
            return guess;
        }
        self.waits.partition_point(precedes) - 1
    }

    fn usual(&self, gpu: usize, previous: impl Fn(usize) -> Link) -> Usual {
        let (ops, calls, rows) =
            (&self.trace.ops, &*self.trace.calls, self.trace.recorded.ops(gpu));
        let (mut queued, mut unknown, mut latencies) = (Vec::new(), Vec::new(), Vec::new());
        // An odd stride, so as not to meet the same op of a short loop each time.
        for op in rows.clone().step_by((rows.len() / SAMPLE) | 1) {
            let Some(free) = previous(op).row().map(|previous| ops.end[previous]) else { continue };
            match self.hosts.launch(self.trace, op) {
                None => unknown.push(ops.start[op] - free),
                Some(call) if calls.end[call] < free => queued.push(ops.start[op] - free),
                Some(call) if calls.start[call] >= free.max(ops.end[op - 1]) => {
                    latencies.push(ops.start[op] - calls.start[call])
                }
                Some(_) => {}
            }
        }
        let median = |values: Vec<i64>| (values.len() >= 3).then(|| rank(values, 50)).flatten();
        let gap = median(queued).or_else(|| Some(median(unknown)?.min(MIN_DELAY_NS / 2)));
        Usual {
            gap: gap.unwrap_or(DEFAULT_GAP_NS).clamp(0, SLOW_LAUNCH_NS),
            latency: median(latencies).unwrap_or(DEFAULT_LATENCY_NS).clamp(0, SLOW_LAUNCH_NS),
        }
    }
}

/// Follows which of a GPU's ops ended last. Few ops ask, so it catches up only then.
struct Ended {
    /// The first op that it has not seen.
    next: usize,
    running: BinaryHeap<Reverse<(i64, usize)>>,
    last: Option<(i64, usize)>,
}

impl Ended {
    fn last_before(&mut self, ops: &Ops, op: usize) -> Option<usize> {
        for other in std::mem::replace(&mut self.next, op)..op {
            match (ops.end[other], other) {
                ended if ended.0 <= ops.start[op] => self.last = self.last.max(Some(ended)),
                running => self.running.push(Reverse(running)),
            }
        }
        while self.running.peek().is_some_and(|Reverse((end, _))| *end <= ops.start[op]) {
            self.last = self.last.max(self.running.pop().map(|Reverse(ended)| ended));
        }
        self.last.map(|(_, ended)| ended)
    }
}
