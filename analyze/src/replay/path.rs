//! Follows what held each thing up, back from the end of a replay to its start.

use std::ops::Range;

use super::{Hold, Replay, shifted};
use crate::dependencies::EdgeKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StretchKind {
    Op,
    /// From the end of the op that it waited for to an op's start.
    Gap {
        is_inferred: bool,
    },
    /// The same, where the host may have been the cause.
    Unexplained,
    /// From a launch's return to its op's start.
    Launch,
    /// By its place, with how much later than recorded it all happens.
    Host {
        host: usize,
        shift: i64,
    },
    NoRequests,
}

#[derive(Clone)]
pub(crate) struct Stretch {
    pub(crate) kind: StretchKind,
    pub(crate) time: Range<i64>,
    /// The op that runs, or that the stretch leads to.
    pub(crate) op: usize,
}

/// Goes back in time. What has been visited is never visited again, even where times overlap.
struct Walk<Visit> {
    time: i64,
    /// When the run starts, on the clock that `time` is on.
    floor: i64,
    visit: Visit,
}

impl<Visit: FnMut(Stretch)> Walk<Visit> {
    fn back_to(&mut self, time: i64, kind: StretchKind, op: usize) {
        let time = time.max(self.floor);
        if time < self.time {
            (self.visit)(Stretch { kind, time: time..self.time, op });
            self.time = time;
        }
    }
}

impl Replay<'_> {
    /// Visits the critical path, last stretch first.
    pub(crate) fn walk_back(&self, visit: impl FnMut(Stretch)) {
        let (trace, clocks) = (&self.analysis.trace, self.analysis.trace.clocks());
        let last_on = |gpu: usize| {
            let lasts = self.extents(gpu).iter().flatten().map(|&(_, last)| last);
            Some((gpu, lasts.max_by_key(|&op| self.end(op))?))
        };
        let mut lasts = Vec::from_iter((0..trace.gpus.len()).filter_map(last_on));
        lasts.sort_by_key(|&(gpu, last)| {
            self.end(last).saturating_sub(self.analysis.origin_of(gpu))
        });
        let Some(&(mut gpu, _)) = lasts.last() else { return };
        let mut walk = Walk { time: i64::MAX, floor: 0, visit };
        // Where a chain begins, the path goes on with any GPU that had finished by then.
        for (other, last) in lasts.into_iter().rev() {
            let mut next =
                Some(last).filter(|_| clocks[other] == clocks[gpu] && self.end(last) <= walk.time);
            walk.time = next.map_or(walk.time, |last| self.end(last));
            walk.floor = self.analysis.run_start(other);
            let mut reached = None;
            while let Some(op) = next {
                let op = *reached.insert(self.through_collective(op, &mut walk));
                walk.back_to(self.start(op), StretchKind::Op, op);
                next = self.before(op, &mut walk);
            }
            gpu = reached.map_or(gpu, |op| trace.gpu_of(op));
        }
    }

    /// Goes back to when the last rank came, and gives that rank's op.
    fn through_collective(&self, op: usize, walk: &mut Walk<impl FnMut(Stretch)>) -> usize {
        let members = &self.graph.members;
        let own = self.graph.node(op).member.row().map(|member| members[member]);
        let Some(own) = own.filter(|own| own.wait.is_some()) else { return op };
        let (join, last) = (self.joins[own.round], members[self.joins[own.round].last]);
        // One moment, on the clocks of the two.
        let [here, there] = [own, last].map(|it| shifted(self.ops.start[it.op], it.lead));
        walk.back_to(shifted(here, join.shift), StretchKind::Op, op);
        walk.time = shifted(walk.time, there - here);
        walk.floor = if there == here { walk.floor } else { self.analysis.run_start(last.gpu) };
        last.op
    }

    /// Goes back from the start of `op` to the end of the op that held it up.
    fn before(&self, op: usize, walk: &mut Walk<impl FnMut(Stretch)>) -> Option<usize> {
        let node = self.graph.node(op);
        let (on, kind) = match self.holds[op] {
            Hold::Pending | Hold::Nothing => return None,
            Hold::Launch => return self.through_host(op, node.wait.row()?, walk),
            Hold::Queue => (node.previous.row()?, StretchKind::Gap { is_inferred: false }),
            Hold::Edge(place) => {
                let edge = self.graph.around(op).edges_of(op).get(usize::from(place))?;
                let kind = match edge.kind {
                    EdgeKind::Pause => return Some(self.through_pause(edge.on as usize, op, walk)),
                    EdgeKind::Unexplained => StretchKind::Unexplained,
                    kind => StretchKind::Gap { is_inferred: kind == EdgeKind::Inferred },
                };
                (edge.on as usize, kind)
            }
        };
        walk.back_to(self.end(on), kind, op);
        Some(on)
    }

    /// Of the time back to the end of `on`, only what was recorded is on the path.
    fn through_pause(&self, on: usize, op: usize, walk: &mut Walk<impl FnMut(Stretch)>) -> usize {
        let (trace, from) = (&self.analysis.trace, self.ops.end[on]);
        let length = walk.time.saturating_sub(self.end(on));
        let recorded = trace.recorded.within(trace.gpu_of(on), from, shifted(from, length));
        let is_whole = recorded == length;
        let kind = if is_whole {
            StretchKind::NoRequests
        } else {
            StretchKind::Gap { is_inferred: false }
        };
        walk.back_to(walk.time - recorded, kind, op);
        walk.time = walk.time.min(self.end(on));
        on
    }

    fn through_host(
        &self,
        op: usize,
        last_wait: usize,
        walk: &mut Walk<impl FnMut(Stretch)>,
    ) -> Option<usize> {
        let (trace, waits) = (&self.analysis.trace, &self.graph.waits);
        let returned = trace.calls.end[trace.ops.call[op].row()?];
        if !self.edits.free_host {
            let queued = self.graph.node(op).launch_slack;
            let latency = (self.ops.start[op] - returned - queued).max(0);
            walk.back_to(self.start(op) - latency, StretchKind::Launch, op);
        }
        for (wait, resume) in waits[..=last_wait].iter().zip(&self.resumes[..=last_wait]).rev() {
            let kind = StretchKind::Host { host: wait.host, shift: resume.shift };
            let resumed = shifted(wait.resumed, resume.shift);
            match resume.released_by.row() {
                Some(on) if wait.is_pause => {
                    walk.back_to(resumed, kind, op);
                    return Some(self.through_pause(on, op, walk));
                }
                Some(on) => {
                    walk.back_to(self.end(on), kind, op);
                    return Some(on);
                }
                None if wait.host_slack.is_some() => walk.back_to(resumed, kind, op),
                None => {
                    // Before its first op, the host was at work for as long as the trace shows its calls.
                    let first_call = self.graph.hosts.all[wait.host].calls.first();
                    let began =
                        first_call.map_or(resumed, |&call| trace.calls.start[call as usize]);
                    walk.back_to(began.min(resumed), kind, op);
                    break;
                }
            }
        }
        None
    }
}
