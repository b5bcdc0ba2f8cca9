//! Runs the [`Dependencies`] again with a change, and finds how far each op shifts.
//!
//! Each GPU goes through its ops until one needs something that another GPU has yet to reach.

mod path;

use std::ops::Range;

use rtl_model::{Link, Ops, UNKNOWN, known};

use crate::Analysis;
use crate::dependencies::{Dependencies, EdgeKind, Member};
use crate::operators::Operators;
pub(crate) use path::{Stretch, StretchKind};

/// What is different in a replay.
#[derive(Clone, Default)]
pub(crate) struct Edits {
    /// By name key, what an op's duration is multiplied by.
    pub(crate) by_name: Vec<Option<f64>>,
    /// The same, by the estimate of its operator's call. Of two factors the smaller counts.
    pub(crate) by_estimate: Vec<Option<f64>>,
    pub(crate) free_host: bool,
    pub(crate) balance_ranks: bool,
    /// The places of GPUs that never come last to a collective.
    pub(crate) punctual: Vec<usize>,
    /// Ops, ascending, and the gap before each that is no more.
    pub(crate) closed_gaps: Vec<(u32, i64)>,
    /// Whether an unexplained gap is the host being late, rather than a cost that follows the op before.
    pub(crate) blames_host: bool,
}

impl Edits {
    #[inline]
    pub(crate) fn factor(&self, ops: &Ops, operators: &Operators, op: usize) -> Option<f64> {
        let of_name = self.by_name.get(ops.name_key(op)).copied().flatten();
        let of_operator =
            operators.call_of(op).and_then(|call| *self.by_estimate.get(call.estimate)?);
        of_name.into_iter().chain(of_operator).reduce(f64::min)
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "the ranks' collectives are in an order that cannot have run: op {op} on GPU {gpu} waits for a \
     rank that waits for it. Are the files all from one run, and of the same stretch of it?"
)]
pub struct Cycle {
    gpu: i64,
    op: i64,
}

pub(crate) struct Replay<'a> {
    analysis: &'a Analysis,
    ops: &'a Ops,
    graph: &'a Dependencies,
    operators: &'a Operators,
    edits: &'a Edits,
    /// How much later each op ends; [`UNKNOWN`] until that is known.
    ends: Vec<i64>,
    holds: Vec<Hold>,
    /// Beside the graph's waits, members and rounds.
    resumes: Vec<Resume>,
    arrivals: Vec<i64>,
    joins: Vec<Join>,
    /// For each host, its first wait that is not yet replayed.
    next_waits: Vec<usize>,
    /// For each GPU, whether a launch has held it up since its last collective.
    starved: Vec<bool>,
}

/// What held up an op's start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    Nothing,
    Queue,
    Launch,
    /// By its place among the op's.
    Edge(u8),
}

#[derive(Clone, Copy, Default)]
struct Resume {
    shift: i64,
    /// What has been added to the host's work since, or taken from it.
    extra: i64,
    /// The op that the host waited for, if it had to.
    released_by: Link,
}

#[derive(Clone, Copy, Default)]
struct Join {
    arrived: usize,
    shift: i64,
    /// The member that the others waited for.
    last: usize,
}

impl<'a> Replay<'a> {
    /// Do not call this from inside a rayon task.
    pub(crate) fn of(analysis: &'a Analysis, edits: &'a Edits) -> Result<Self, Cycle> {
        let (trace, graph) = (&analysis.trace, analysis.dependencies());
        let first_wait = |host| graph.waits.partition_point(|wait| wait.host < host);
        let mut this = Self {
            analysis,
            ops: &trace.ops,
            graph,
            operators: analysis.operators(),
            edits,
            ends: vec![UNKNOWN; graph.nodes.len()],
            holds: vec![Hold::Nothing; graph.nodes.len()],
            resumes: vec![Resume::default(); graph.waits.len()],
            arrivals: vec![0; graph.members.len()],
            joins: vec![Join::default(); graph.rounds.len()],
            next_waits: (0..graph.hosts.all.len()).map(first_wait).collect(),
            starved: vec![false; trace.gpus.len()],
        };
        let mut left =
            Vec::from_iter((0..trace.gpus.len()).map(|gpu| (gpu, trace.recorded.ops(gpu))));
        while let Some((gpu, rows)) = left.first().cloned() {
            let advance =
                |any, (gpu, rows): &mut (usize, Range<usize>)| this.advance(*gpu, rows) || any;
            if !left.iter_mut().fold(false, advance) {
                let stuck = (trace.recorded.ops(gpu).start..rows.start)
                    .find(|&op| this.ends[op] == UNKNOWN);
                return Err(Cycle {
                    gpu: trace.gpus[gpu].number,
                    op: trace.ops.id.get(stuck.unwrap_or(rows.start)),
                });
            }
            left.retain(|(_, rows)| !rows.is_empty());
        }
        Ok(this)
    }

    /// When `op` starts, which must lie in recorded time.
    pub(crate) fn start(&self, op: usize) -> i64 {
        let of_end = || self.ends[op].saturating_sub(self.growth(op, self.ops.duration(op)));
        let shift = self.graph.nodes[op].member.row().map_or_else(of_end, |it| self.arrivals[it]);
        shifted(self.ops.start[op], shift)
    }

    #[inline]
    pub(crate) fn end(&self, op: usize) -> i64 {
        shifted(self.ops.end[op], self.ends[op])
    }

    /// Takes off `rows` as many as can be replayed now, and says whether there was one.
    fn advance(&mut self, gpu: usize, rows: &mut Range<usize>) -> bool {
        let (first, closed) = (rows.start, &self.edits.closed_gaps);
        let closed = &closed[closed.partition_point(|&(op, _)| (op as usize) < first)..];
        let mut closed = closed.iter().peekable();
        for op in rows.clone() {
            let gap = closed.next_if(|it| it.0 as usize == op).map_or(0, |it| it.1);
            let Some((shift, hold)) = self.start_shift(op, gap) else { break };
            self.holds[op] = hold;
            self.starved[gpu] |= hold == Hold::Launch;
            let member = self.graph.nodes[op].member.row();
            if member.is_none_or(|member| self.graph.members[member].wait.is_none()) {
                self.ends[op] = sum(shift, self.growth(op, self.ops.duration(op)));
            }
            member.into_iter().for_each(|member| self.arrive(member, shift));
            rows.start += 1;
        }
        rows.start > first
    }

    /// `None` until all that `op` depends on is known. `closed` is taken off what held it up.
    #[inline]
    fn start_shift(&mut self, op: usize, closed: i64) -> Option<(i64, Hold)> {
        let (node, edits) = (self.graph.nodes[op], self.edits);
        let less =
            |shift: i64, slack: i64| shift.saturating_sub(if slack == 0 { closed } else { slack });
        let mut best = (i64::MIN, Hold::Nothing);
        let mut offer =
            |shift: i64, hold| best = if shift >= best.0 { (shift, hold) } else { best };
        if let Some(previous) = node.previous.row() {
            offer(less(known(self.ends[previous])?, node.queue_slack), Hold::Queue);
        }
        for (place, edge) in (0..=u8::MAX).zip(self.graph.edges_of(op)) {
            let shift = less(known(self.ends[edge.on as usize])?, edge.slack);
            let gap = self.ops.start[op] - self.ops.end[edge.on as usize];
            match edge.kind == EdgeKind::Unexplained && edits.blames_host {
                true if edits.free_host => offer(shift.saturating_sub(gap), Hold::Edge(place)),
                true => offer(0, Hold::Edge(place)),
                false => offer(shift, Hold::Edge(place)),
            }
        }
        if let Some(wait) = node.wait.row() {
            self.resume_up_to(wait)?;
            let resume = &mut self.resumes[wait];
            resume.extra -= if node.launch_slack == 0 { closed } else { 0 };
            let shift = match edits.free_host {
                true => shifted(self.graph.waits[wait].resumed, resume.shift) - self.ops.start[op],
                false => sum(resume.shift, resume.extra).saturating_sub(node.launch_slack),
            };
            offer(shift, Hold::Launch);
        }
        Some(if best.1 == Hold::Nothing { (0, Hold::Nothing) } else { best })
    }

    /// Replays the waits of a host, as far as `last`.
    #[inline]
    fn resume_up_to(&mut self, last: usize) -> Option<()> {
        let (waits, is_free) = (&self.graph.waits, self.edits.free_host);
        let host = waits[last].host;
        for place in self.next_waits[host]..=last {
            let wait = &waits[place];
            // A host that is never late does no work, and so goes on at once.
            let at_once = |time: i64, shift: i64| shifted(time, shift) - wait.resumed;
            let mut best = wait.host_slack.map(|slack| {
                let Resume { shift, extra, .. } = self.resumes[place - 1];
                let own = sum(shift, extra).saturating_sub(slack);
                (if is_free { at_once(waits[place - 1].resumed, shift) } else { own }, Link::NONE)
            });
            for &(op, slack) in &wait.ops {
                let (op, shift) = (op as usize, known(self.ends[op as usize])?);
                let is_free = is_free && !wait.is_pause;
                let shift = if is_free {
                    at_once(self.ops.end[op], shift)
                } else {
                    shift.saturating_sub(slack)
                };
                best = best.filter(|best| best.0 > shift).or(Some((shift, Link::to(op))));
            }
            let (shift, released_by) =
                best.unwrap_or((if is_free { 0 } else { wait.lead }, Link::NONE));
            self.resumes[place] = Resume { shift, extra: 0, released_by };
            self.next_waits[host] = place + 1;
        }
        Some(())
    }

    /// Once all ranks are there, ends the collective on each.
    fn arrive(&mut self, member: usize, shift: i64) {
        let (graph, edits) = (self.graph, self.edits);
        let round = graph.members[member].round;
        self.arrivals[member] = shift;
        self.joins[round].arrived += 1;
        if self.joins[round].arrived < graph.rounds[round].len() {
            return;
        }
        let members = || graph.rounds[round].clone().map(|place| (place, graph.members[place]));
        let staying = || members().filter(|(_, it)| it.wait.is_some());
        // From when the last rank came in the recording. Waiting for a rank to be traced is no imbalance.
        let arrival = |(place, it): (usize, Member)| {
            let skew = it.wait.filter(|&wait| wait < it.lead).map_or(i64::MIN, |wait| -wait);
            (self.arrivals[place].saturating_sub(it.lead).max(skew), place)
        };
        let (latest, last) = members().map(arrival).max().unwrap_or_default();
        let others = members().filter(|(_, it)| !edits.punctual.contains(&it.gpu));
        let (mut shift, waited_for) = others.map(arrival).max().unwrap_or((latest, last));
        if edits.balance_ranks {
            let total: i128 = staying().map(|it| i128::from(arrival(it).0)).sum();
            shift = shift.min((total / staying().count().max(1) as i128) as i64);
        }
        // Where the host made a rank late, it is the hosts' work that is evened out.
        let moves_host_work = shift < latest && self.starved[graph.members[last].gpu];
        let moved = Vec::from_iter(staying().filter(|_| moves_host_work).map(arrival));
        for (arrival, place) in
            moved.into_iter().filter(|&(it, _)| edits.balance_ranks || it > shift)
        {
            if let Some(wait) = graph.nodes[graph.members[place].op].wait.row() {
                self.resumes[wait].extra =
                    sum(self.resumes[wait].extra, shift.saturating_sub(arrival));
            }
        }
        for (_, it) in staying() {
            self.ends[it.op] = sum(shift, self.growth(it.op, self.ops.duration(it.op) - it.lead));
            self.starved[it.gpu] = false;
        }
        self.joins[round] = Join { shift, last: waited_for, ..self.joins[round] };
    }

    /// How much longer `op` takes for the `work_ns` that it did.
    #[inline]
    fn growth(&self, op: usize, work_ns: i64) -> i64 {
        let factor = self.edits.factor(self.ops, self.operators, op);
        factor.map_or(0, |factor| (work_ns as f64 * (factor - 1.0)).round() as i64)
    }
}

/// Like the times of a trace, those of a replay can be subtracted without overflow.
#[inline]
fn shifted(time: i64, shift: i64) -> i64 {
    time.saturating_add(shift).clamp(-i64::MAX / 2, i64::MAX / 2)
}

/// Never [`UNKNOWN`].
#[inline]
fn sum(shift: i64, more: i64) -> i64 {
    shift.saturating_add(more).max(UNKNOWN + 1)
}
