//! Runs the [`Dependencies`] again with a change, and finds how far each op shifts.
//!
//! Each GPU goes through its ops until one needs something that another GPU has yet to reach.

mod path;

use std::ops::Range;

use rtl_model::{Link, Ops};

use crate::Analysis;
use crate::dependencies::{Dependencies, EdgeKind, GpuGraph, Member};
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
    #[inline(always)]
    pub(crate) fn factor(&self, ops: &Ops, operators: &Operators, op: usize) -> Option<f64> {
        let of_name = self.by_name.get(ops.name_key(op)).copied().flatten();
        let of_operator =
            operators.call_of(op).and_then(|call| *self.by_estimate.get(call.estimate)?);
        of_name.zip(of_operator).map(|(a, b)| a.min(b)).or(of_name).or(of_operator)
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
    /// How much later each op ends. While its hold is [`Hold::Pending`], how much longer it takes.
    ends: Vec<i64>,
    holds: Vec<Hold>,
    /// For each GPU and each of its recorded stretches, the first op and the last to end.
    extents: Vec<Vec<Option<(usize, usize)>>>,
    /// Beside the graph's waits, members and rounds.
    resumes: Vec<Resume>,
    arrivals: Vec<(i64, Hold)>,
    joins: Vec<Join>,
    /// For each host, its first wait that is not yet replayed.
    next_waits: Vec<usize>,
    /// For each GPU, whether a launch has held it up since its last collective.
    starved: Vec<bool>,
}

/// What held up an op's start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    /// Its end is not yet known.
    Pending,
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
        let mut this = Self {
            analysis,
            ops: &trace.ops,
            graph,
            operators: analysis.operators(),
            edits,
            ends: Vec::new(),
            holds: vec![Hold::Pending; trace.ops.id.len()],
            extents: Vec::new(),
            resumes: vec![Resume::default(); graph.waits.len()],
            arrivals: vec![(0, Hold::Pending); graph.members.len()],
            joins: vec![Join::default(); graph.rounds.len()],
            next_waits: (0..graph.hosts.all.len()).map(|host| graph.first_wait(host)).collect(),
            starved: vec![false; trace.gpus.len()],
        };
        // In one pass, since the replay jumps from GPU to GPU, and each column that it reads costs.
        this.ends = trace.ops.rows().map(|op| this.growth(op, 0)).collect();
        for it in graph.members.iter().filter(|it| it.wait.is_some()) {
            if this.ends[it.op] != 0 {
                this.ends[it.op] = this.growth(it.op, it.lead);
            }
        }
        let mut left =
            Vec::from_iter((0..trace.gpus.len()).map(|gpu| (gpu, trace.recorded.ops(gpu))));
        while let Some((gpu, rows)) = left.first().cloned() {
            let advance =
                |any, (gpu, rows): &mut (usize, Range<usize>)| this.advance(*gpu, rows) || any;
            if !left.iter_mut().fold(false, advance) {
                let stuck = (trace.recorded.ops(gpu).start..rows.start)
                    .find(|&op| this.holds[op] == Hold::Pending);
                return Err(Cycle {
                    gpu: trace.gpus[gpu].number,
                    op: trace.ops.id.get(stuck.unwrap_or(rows.start)),
                });
            }
            left.retain(|(_, rows)| !rows.is_empty());
        }
        this.extents = (0..trace.gpus.len()).map(|gpu| this.find_extents(gpu)).collect();
        Ok(this)
    }

    pub(crate) fn frees_host(&self) -> bool {
        self.edits.free_host
    }

    /// For each recorded stretch of `gpu`, its first op and the last to end, if it has any.
    pub(crate) fn extents(&self, gpu: usize) -> &[Option<(usize, usize)>] {
        &self.extents[gpu]
    }

    fn find_extents(&self, gpu: usize) -> Vec<Option<(usize, usize)>> {
        let recorded = &self.analysis.trace.recorded;
        let mut rows = recorded.ops(gpu);
        let extent = |time: &Range<i64>| {
            let first = rows.start;
            rows.start += self.ops.start[rows.clone()].partition_point(|&start| start <= time.end);
            Some((first, (first..rows.start).max_by_key(|&op| self.end(op))?))
        };
        recorded.stretches(gpu).iter().map(extent).collect()
    }

    /// When `op` starts, which must lie in recorded time.
    pub(crate) fn start(&self, op: usize) -> i64 {
        let of_end = || self.ends[op].saturating_sub(self.growth(op, 0));
        let shift = self.graph.node(op).member.row().map_or_else(of_end, |it| self.arrivals[it].0);
        shifted(self.ops.start[op], shift)
    }

    #[inline]
    pub(crate) fn end(&self, op: usize) -> i64 {
        shifted(self.ops.end[op], self.ends[op])
    }

    #[inline]
    fn end_shift(&self, op: usize) -> Option<i64> {
        (self.holds[op] != Hold::Pending).then(|| self.ends[op])
    }

    /// Takes off `rows` as many as can be replayed now, and says whether there was one.
    fn advance(&mut self, gpu: usize, rows: &mut Range<usize>) -> bool {
        let (first, graph, closed) = (rows.start, &self.graph.gpus[gpu], &self.edits.closed_gaps);
        let closed = &closed[closed.partition_point(|&(op, _)| (op as usize) < first)..];
        let (mut closed, mut op) = (closed.iter().peekable(), first);
        while op < rows.end {
            let gap = closed.next_if(|it| it.0 as usize == op).map_or(0, |it| it.1);
            let Some((shift, hold)) = self.start_shift(graph, op, gap) else { break };
            self.starved[gpu] |= hold == Hold::Launch;
            let member = graph.node(op).member.row();
            if member.is_none_or(|member| self.graph.members[member].wait.is_none()) {
                (self.ends[op], self.holds[op]) = (self.ends[op].saturating_add(shift), hold);
            }
            if let Some(member) = member {
                self.arrivals[member] = (shift, hold);
                self.arrive(self.graph.members[member].round);
            }
            op += 1;
        }
        rows.start = op;
        op > first
    }

    /// `None` until all that `op` depends on is known. `closed` is taken off what held it up.
    #[inline]
    fn start_shift(&mut self, graph: &GpuGraph, op: usize, closed: i64) -> Option<(i64, Hold)> {
        let (node, edits) = (graph.node(op), self.edits);
        let less =
            |shift: i64, slack: i64| shift.saturating_sub(if slack == 0 { closed } else { slack });
        let mut best = (i64::MIN, Hold::Nothing);
        let mut offer =
            |shift: i64, hold| best = if shift >= best.0 { (shift, hold) } else { best };
        if let Some(previous) = node.previous.row() {
            offer(less(self.end_shift(previous)?, node.queue_slack), Hold::Queue);
        }
        for (edge, place) in graph.edges_of(op).iter().zip(0..=u8::MAX) {
            let shift = less(self.end_shift(edge.on as usize)?, edge.slack);
            let gap = self.ops.start[op] - self.ops.end[edge.on as usize];
            match edge.kind == EdgeKind::Unexplained && edits.blames_host {
                true if edits.free_host => offer(shift.saturating_sub(gap), Hold::Edge(place)),
                true => offer(0, Hold::Edge(place)),
                false => offer(shift, Hold::Edge(place)),
            }
        }
        if let Some(wait) = node.wait.row() {
            if self.next_waits[self.graph.waits[wait].host] <= wait {
                self.resume_up_to(wait)?;
            }
            let resume = &mut self.resumes[wait];
            resume.extra -= if node.launch_slack == 0 { closed } else { 0 };
            let shift = match edits.free_host {
                true => shifted(self.graph.waits[wait].resumed, resume.shift) - self.ops.start[op],
                false => {
                    resume.shift.saturating_add(resume.extra).saturating_sub(node.launch_slack)
                }
            };
            offer(shift, Hold::Launch);
        }
        Some(if best.1 == Hold::Nothing { (0, Hold::Nothing) } else { best })
    }

    /// Replays the waits of a host, as far as `last`.
    #[inline(never)]
    fn resume_up_to(&mut self, last: usize) -> Option<()> {
        let (waits, is_free) = (&self.graph.waits, self.edits.free_host);
        let host = waits[last].host;
        for place in self.next_waits[host]..=last {
            let wait = &waits[place];
            // A host that is never late does no work, and so goes on at once.
            let at_once = |time: i64, shift: i64| shifted(time, shift) - wait.resumed;
            let mut best = wait.host_slack.map(|slack| {
                let Resume { shift, extra, .. } = self.resumes[place - 1];
                let own = shift.saturating_add(extra).saturating_sub(slack);
                (if is_free { at_once(waits[place - 1].resumed, shift) } else { own }, Link::NONE)
            });
            for &(op, slack) in &wait.ops {
                let (op, shift) = (op as usize, self.end_shift(op as usize)?);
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
    #[inline]
    fn arrive(&mut self, round: usize) {
        self.joins[round].arrived += 1;
        if self.joins[round].arrived == self.graph.rounds[round].len() {
            self.join(round);
        }
    }

    #[inline(never)]
    fn join(&mut self, round: usize) {
        let (graph, edits) = (self.graph, self.edits);
        let places = graph.rounds[round].clone();
        let members = || places.clone().zip(&graph.members[places.clone()]);
        // From when the last rank came in the recording. Waiting for a rank to be traced is no imbalance.
        let arrival = |(shift, _): (i64, Hold), it: &Member| {
            let skew = it.wait.filter(|&wait| wait < it.lead).map_or(i64::MIN, |wait| -wait);
            shift.saturating_sub(it.lead).max(skew)
        };
        let (mut latest, mut awaited, mut total, mut staying) = ((i64::MIN, 0), None, 0, 0);
        for (place, it) in members() {
            let own = (arrival(self.arrivals[place], it), place);
            latest = latest.max(own);
            if !edits.punctual.contains(&it.gpu) {
                awaited = awaited.max(Some(own));
            }
            if it.wait.is_some() {
                (total, staying) = (total + i128::from(own.0), staying + 1);
            }
        }
        let (mut shift, last) = awaited.unwrap_or(latest);
        if edits.balance_ranks {
            shift = shift.min((total / staying.max(1)) as i64);
        }
        // Where the host made a rank late, it is the hosts' work that is evened out.
        let moves_host_work = shift < latest.0 && self.starved[graph.members[latest.1].gpu];
        for (place, it) in members().filter(|(_, it)| it.wait.is_some()) {
            let arrival = arrival(self.arrivals[place], it);
            if moves_host_work
                && (edits.balance_ranks || arrival > shift)
                && let Some(wait) = graph.gpus[it.gpu].node(it.op).wait.row()
            {
                let extra = &mut self.resumes[wait].extra;
                *extra = extra.saturating_add(shift.saturating_sub(arrival));
            }
            self.ends[it.op] = shift.saturating_add(self.ends[it.op]);
            self.holds[it.op] = self.arrivals[place].1;
            self.starved[it.gpu] = false;
        }
        self.joins[round] = Join { shift, last, ..self.joins[round] };
    }

    /// How much longer `op` takes, of which `waiting_ns` are no work.
    #[inline(always)]
    fn growth(&self, op: usize, waiting_ns: i64) -> i64 {
        let Some(factor) = self.edits.factor(self.ops, self.operators, op) else { return 0 };
        ((self.ops.duration(op) - waiting_ns) as f64 * (factor - 1.0)).round() as i64
    }
}

/// Like the times of a trace, those of a replay can be subtracted without overflow.
#[inline]
fn shifted(time: i64, shift: i64) -> i64 {
    time.saturating_add(shift).clamp(-i64::MAX / 2, i64::MAX / 2)
}
