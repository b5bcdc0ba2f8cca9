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
use rtl_model::Link;

use crate::Analysis;
use crate::steps::split_by_gpu;
pub(crate) use hosts::Hosts;

pub(crate) struct Dependencies {
    /// By row of ops.
    pub(crate) nodes: Vec<Node>,
    /// By the op that waits.
    pub(crate) edges: Vec<Edge>,
    pub(crate) hosts: Hosts,
    /// Host by host, and then in order. Each host's first stands for its start.
    pub(crate) waits: Vec<Wait>,
    pub(crate) members: Vec<Member>,
    /// The members of each collective.
    pub(crate) rounds: Vec<Range<usize>>,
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
    pub(crate) edges: Link,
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

impl Dependencies {
    pub(crate) fn edges_of(&self, op: usize) -> impl Iterator<Item = &Edge> {
        let first = self.nodes[op].edges.row().unwrap_or(self.edges.len());
        self.edges[first..].iter().take_while(move |edge| edge.op as usize == op)
    }

    pub(crate) fn has_unexplained_gaps(&self) -> bool {
        self.edges.iter().any(|edge| edge.kind == EdgeKind::Unexplained)
    }
}

impl Analysis {
    pub(crate) fn dependencies(&self) -> &Dependencies {
        self.cached(|| {
            let (trace, calls) = (&self.trace, self.host_calls());
            let hosts = Hosts::of(trace);
            let pauses = Vec::from_iter((0..trace.gpus.len()).map(|gpu| self.pauses(gpu)));
            let mut nodes = Vec::new();
            nodes.par_extend(rayon::iter::repeat_n(Node::default(), trace.ops.id.len()));

            let shares = split_by_gpu(&mut nodes, &trace.gpus).into_par_iter().enumerate();
            let lanes: Vec<_> = shares
                .flat_map_iter(|(gpu, nodes)| lanes::of_gpu(trace, &hosts, gpu, nodes))
                .collect();
            let mut of_hosts = vec![Vec::new(); hosts.all.len()];
            for lane in &lanes {
                lane.host.into_iter().for_each(|host| of_hosts[host].push(lane));
            }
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
            let shares = split_by_gpu(&mut nodes, &trace.gpus).into_par_iter().enumerate();
            let edges: Vec<_> = shares
                .flat_map_iter(|(gpu, nodes)| starts.link(gpu, &pauses[gpu], nodes))
                .collect();
            for (place, edge) in edges.iter().enumerate().rev() {
                nodes[edge.op as usize].edges = Link::to(place);
            }
            waits::find_leads(&nodes, &mut waits);

            let (mut members, mut rounds) = (Vec::new(), Vec::new());
            self.visit_collectives(|arrivals| {
                let first = members.len();
                for it in arrivals {
                    nodes[it.op].member = Link::to(members.len());
                    let (gpu, wait) = (trace.gpu_of(it.op), it.stayed.then_some(it.wait));
                    members.push(Member {
                        op: it.op,
                        gpu,
                        round: rounds.len(),
                        lead: it.lead,
                        wait,
                    });
                }
                rounds.push(first..members.len());
            });
            Dependencies { nodes, edges, hosts, waits, members, rounds }
        })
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
