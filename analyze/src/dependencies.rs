//! What each op of a run waited for: the op before it, its launch, other streams and other ranks.
//!
//! A dependency is kept as its slack: how much later it could have been met without delaying the
//! op. One that held the op up has none. So a replay works on shifts from the recorded times, a
//! replay with no change is exact, and ranks need no common clock.
//!
//! The host has nodes only where it waited for the GPU. Between those it does a fixed amount of
//! work, so all its launches there shift alike.
//!
//! Every dependency leads to an op that started earlier, except those of collectives.

mod hosts;
mod lanes;
mod starts;
mod streams;
mod waits;

use std::ops::Range;

use rayon::prelude::*;
use rtl_model::{Link, Trace};

use crate::Analysis;
use crate::collectives::Arrival;
use crate::host::SLOW_LAUNCH_NS;
pub(crate) use hosts::{Hosts, launched_at};

pub(crate) struct Dependencies {
    /// Beside the trace's GPUs.
    pub(crate) gpus: Vec<GpuGraph>,
    pub(crate) hosts: Hosts,
    /// Host by host, and then in order. Each host's first stands for its start.
    pub(crate) waits: Vec<Wait>,
    pub(crate) members: Vec<Member>,
    /// The members of each collective.
    pub(crate) rounds: Vec<Range<usize>>,
}

pub(crate) struct GpuGraph {
    first_op: usize,
    /// Beside the GPU's recorded ops.
    nodes: Vec<Node>,
    /// By the op that waits.
    edges: Vec<Edge>,
    /// Waits that are a host's start, each with the least slack of some launches that follow it.
    least_slacks: Vec<(usize, i64)>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    /// The op before it on its queue.
    pub(crate) previous: Link,
    pub(crate) queue_slack: i64,
    /// The host's last wait before its launch.
    pub(crate) wait: Link,
    pub(crate) launch_slack: i64,
    pub(crate) member: Link,
    /// The first of its edges.
    edges: Link,
}

/// An op's start depends on the end of another than the one before it.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) op: u32,
    pub(crate) on: u32,
    pub(crate) slack: i64,
    pub(crate) kind: EdgeKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EdgeKind {
    /// The trace names both streams.
    Recorded,
    Inferred,
    /// A long gap before an op with no launch, which the host may have caused.
    Unexplained,
    /// Time that was not recorded, or in which there were no requests. It stays as long as it was.
    Pause,
}

/// The host goes on only once some ops have ended.
#[derive(Clone, Default)]
pub(crate) struct Wait {
    pub(crate) host: usize,
    /// When the host went on.
    pub(crate) resumed: i64,
    /// For how long it was blocked. With none, it does not depend on the wait before it.
    pub(crate) host_slack: Option<i64>,
    /// For a host's start: how much later it could have been without delaying anything. It got that
    /// far ahead before the trace began, so no change may spend it.
    pub(crate) lead: i64,
    /// Each op, and its slack.
    pub(crate) ops: Vec<(u32, i64)>,
    /// It stands for whatever the host waited for during a pause.
    pub(crate) is_pause: bool,
    /// Launches from this time on follow it.
    since: i64,
    /// The last start of the ops of this wait and all before it.
    last_start: i64,
}

/// One rank's op in one collective.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) op: usize,
    pub(crate) gpu: usize,
    pub(crate) round: usize,
    /// How long before the last rank it arrived.
    pub(crate) lead: i64,
    /// The part of that in which all ranks were being traced. With none, it left before the last came.
    pub(crate) wait: Option<i64>,
}

impl GpuGraph {
    #[inline]
    pub(crate) fn node(&self, op: usize) -> &Node {
        &self.nodes[op - self.first_op]
    }

    #[inline]
    pub(crate) fn edges_of(&self, op: usize) -> &[Edge] {
        let Some(first) = self.node(op).edges.row() else { return &[] };
        self.edges[first..].chunk_by(|a, b| a.op == b.op).next().unwrap_or_default()
    }
}

impl Dependencies {
    /// That of the GPU which ran `op`, in recorded time.
    #[inline]
    pub(crate) fn around(&self, op: usize) -> &GpuGraph {
        &self.gpus[self.gpus.partition_point(|gpu| gpu.first_op <= op) - 1]
    }

    #[inline]
    pub(crate) fn node(&self, op: usize) -> &Node {
        self.around(op).node(op)
    }

    /// The wait that stands for the start of `host`.
    pub(crate) fn first_wait(&self, host: usize) -> usize {
        self.waits.partition_point(|wait| wait.host < host)
    }

    /// Whether the host of `op` was well ahead of its GPUs when the trace began.
    pub(crate) fn began_ahead(&self, trace: &Trace, op: usize) -> bool {
        let host = self.hosts.of_op(trace, trace.gpu_of(op), op);
        host.is_some_and(|host| self.waits[self.first_wait(host)].lead > SLOW_LAUNCH_NS)
    }

    pub(crate) fn has_unexplained_gaps(&self) -> bool {
        self.gpus.iter().flat_map(|gpu| &gpu.edges).any(|edge| edge.kind == EdgeKind::Unexplained)
    }
}

impl Analysis {
    pub(crate) fn dependencies(&self) -> &Dependencies {
        self.cached(|| {
            let (trace, calls) = (&self.trace, self.host_calls());
            let hosts = Hosts::of(trace);
            let gpus = || (0..trace.gpus.len()).into_par_iter();
            let (lanes, previous): (Vec<_>, Vec<_>) =
                gpus().map(|gpu| lanes::of_gpu(trace, &hosts, gpu)).unzip();
            let mut of_hosts = vec![Vec::new(); hosts.all.len()];
            for lane in lanes.iter().flatten() {
                lane.host.into_iter().for_each(|host| of_hosts[host].push(lane));
            }
            let pauses = Vec::from_iter((0..trace.gpus.len()).map(|gpu| self.pauses(gpu)));
            let paused =
                Vec::from_iter(pauses.iter().map(|it| waits::of_pauses(trace, &hosts, it)));
            let of_host = |host: usize| {
                let lanes = &of_hosts[host];
                let waits = waits::of_host(trace, calls, &hosts, host, lanes, &paused);
                (waits, streams::of_host(trace, calls, &hosts.all[host], lanes))
            };
            let (waits, streams): (Vec<_>, Vec<_>) =
                (0..hosts.all.len()).into_par_iter().map(of_host).unzip();
            let mut waits = Vec::from_iter(waits.into_iter().flatten());
            let mut streams = streams.concat();
            streams.sort_by_key(|edge| edge.op);

            let starts =
                starts::Starts { trace, calls, hosts: &hosts, waits: &waits, streams: &streams };
            drop(lanes);
            let link = |(gpu, previous): (_, Vec<_>)| starts.link(gpu, &pauses[gpu], &previous);
            let mut gpus: Vec<_> = gpus().zip(previous).map(link).collect();
            waits::find_leads(&gpus, &mut waits);
            let (members, rounds) = self.link_collectives(&mut gpus);
            Dependencies { gpus, hosts, waits, members, rounds }
        })
    }

    fn link_collectives(&self, graphs: &mut [GpuGraph]) -> (Vec<Member>, Vec<Range<usize>>) {
        let (mut members, mut rounds) = (Vec::with_capacity(self.arrival_count()), Vec::new());
        self.visit_collectives(|arrivals| {
            let (first, round) = (members.len(), rounds.len());
            for &Arrival { op, lead, stayed, wait, .. } in arrivals {
                let gpu = self.trace.gpu_of(op);
                let GpuGraph { first_op, nodes, .. } = &mut graphs[gpu];
                nodes[op - *first_op].member = Link::to(members.len());
                members.push(Member { op, gpu, round, lead, wait: stayed.then_some(wait) });
            }
            rounds.push(first..members.len());
        });
        (members, rounds)
    }

    /// The ops on either side of each gap that was not recorded, or had no requests.
    fn pauses(&self, gpu: usize) -> Vec<Pause> {
        let mut times = self.waits_for_requests(gpu);
        times.extend(self.trace.recorded.holes(gpu));
        times.sort_by_key(|time| time.start);
        let mut times = times.into_iter().peekable();
        let rows = self.trace.recorded.ops(gpu);
        let gaps = times.peek().map(|_| self.trace.ops.gaps(rows)).into_iter().flatten();
        let is_pause = |gap: &Pause| {
            while times.next_if(|time| time.end <= gap.start).is_some() {}
            times.peek().is_some_and(|time| time.start < gap.end)
        };
        gaps.filter(is_pause).collect()
    }
}

type Pause = rtl_model::Gap;
