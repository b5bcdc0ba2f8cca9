//! Finds which GPUs take part in the same collectives, and which of their ops belong together.
//!
//! PyTorch records process groups; other traces do not. But the ranks of a collective all leave it at nearly the same
//! moment, which identifies a group and shows that its clocks agree. Failing that, ranks that ran the
//! same sequence of collectives are matched by order.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use rtl_model::{Ops, Trace};

use crate::distribution::rank;
use crate::{GpuTime, Role};

/// How many of a GPU's collectives are tested for ending together with another's.
const SAMPLE: usize = 200;
/// Ranks leave a collective within this time of each other, or within half of its transfer.
const END_TOLERANCE_NS: i64 = 5_000;
/// The share of the sample, in percent, that must end together. The root of a broadcast does not wait.
const TOGETHER_PERCENT: usize = 66;

/// The ranks of one communicator. A GPU may be in several.
pub(crate) struct Group {
    /// A GPU that matches no other is alone in its group.
    pub(crate) members: Vec<Member>,
    pub(super) shares_clock: bool,
}

pub(crate) struct Member {
    /// Its place among the trace's GPUs.
    pub(crate) gpu: usize,
    /// One op for each of the group's collectives.
    pub(super) matched: Vec<Op>,
    pub(super) unmatched: Vec<Op>,
    /// When all members were being traced, on this one's clock.
    pub(super) window: Range<i64>,
}

/// A communication op. They lie far apart in the trace's columns, and are visited several times.
#[derive(Clone, Copy, Default)]
pub(super) struct Op {
    row: u32,
    name: u32,
    pub(super) start: i64,
    pub(super) end: i64,
}

impl Op {
    fn at(ops: &Ops, row: usize) -> Self {
        let (name, start, end) = (ops.name_key(row) as u32, ops.start[row], ops.end[row]);
        Self { row: row as u32, name, start, end }
    }

    pub(super) fn row(self) -> usize {
        self.row as usize
    }

    pub(super) fn duration(self) -> i64 {
        self.end - self.start
    }
}

pub(super) fn find_groups(trace: &Trace, roles: &[Role], times: &[GpuTime]) -> Vec<Group> {
    let ops = &*trace.ops;
    let members_on = |(gpu, time): (usize, &GpuTime)| {
        let communicates = |&op: &usize| roles[ops.name_key(op)] == Role::Communication;
        let rows = trace.recorded.ops(gpu).filter(communicates);
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        if trace.process_groups.is_empty() {
            // Lists that grow leave much memory behind.
            let mut list = Vec::with_capacity(rows.clone().count());
            list.extend(rows.map(|op| Op::at(ops, op)));
            lists.extend((!list.is_empty()).then_some((None, list)));
        } else {
            for op in rows {
                lists.entry(trace.process_group(op)).or_default().push(Op::at(ops, op));
            }
        }
        let window = time.start_ns..time.end_ns;
        lists.into_iter().map(move |(group, matched)| {
            (group, Member { gpu, matched, unmatched: Vec::new(), window: window.clone() })
        })
    };
    let communicating = times.par_iter().enumerate().filter(|(_, time)| time.comm_ns > 0);
    let mut by_process_group = BTreeMap::<_, Vec<_>>::new();
    for (group, member) in communicating.flat_map_iter(members_on).collect::<Vec<_>>() {
        by_process_group.entry(group).or_default().push(member);
    }
    let mut groups = by_evidence(trace, by_process_group.remove(&None).unwrap_or_default());
    groups.extend(by_process_group.into_values().map(|members| of_process_group(trace, members)));
    for group in &mut groups {
        match &mut group.members[..] {
            [alone] => alone.unmatched = std::mem::take(&mut alone.matched),
            members if !group.shares_clock => skip_start_up(members),
            _ => {}
        }
    }
    groups
}

fn of_process_group(trace: &Trace, mut members: Vec<Member>) -> Group {
    let first = &members[0];
    let host = |member: &Member| trace.gpus[member.gpu].host.as_ref();
    let one_host = members.iter().all(|it| host(it).zip(host(first)).is_none_or(|(a, b)| a == b));
    let is_alike = members.iter().all(|other| same_sequence(first, other));
    let at_once = |round: usize| {
        let ops = || members.iter().map(|member| member.matched[round]);
        ops().map(|op| op.start).max() <= ops().map(|op| op.end).min()
    };
    let in_step = is_alike && mostly(&Vec::from_iter(0..first.matched.len()), at_once);
    // Ranks that were traced over different times may still have as many collectives.
    let is_shifted = || one_host && members.iter().all(|other| end_together(trace, first, other));
    let shares_clock = one_host && (in_step || !is_alike || is_shifted());
    if members.len() > 1 && (!is_alike || shares_clock && !in_step) {
        match_by_time(&mut members);
    }
    if shares_clock {
        share_window(&mut members);
    }
    Group { members, shares_clock }
}

fn by_evidence(trace: &Trace, members: Vec<Member>) -> Vec<Group> {
    let mut by_clock: Vec<Vec<Member>> = Vec::new();
    for member in members {
        let host = |member: &Member| trace.gpus[member.gpu].host.as_ref();
        let same_host = |other: &Member| host(other).zip(host(&member)).is_none_or(|(a, b)| a == b);
        match by_clock
            .iter_mut()
            .find(|group| same_host(&group[0]) && end_together(trace, &group[0], &member))
        {
            Some(group) => group.push(member),
            None => by_clock.push(vec![member]),
        }
    }

    let mut groups: Vec<Group> = Vec::new();
    for mut members in by_clock {
        if members.len() > 1 {
            match_by_time(&mut members);
            share_window(&mut members);
        }
        let group = Group { members, shares_clock: true };
        match groups.iter_mut().find(|earlier| may_match_by_order(trace, earlier, &group)) {
            Some(earlier) => {
                earlier.members.extend(group.members);
                earlier.shares_clock = false;
            }
            None => groups.push(group),
        }
    }
    groups
}

fn end_together(trace: &Trace, first: &Member, second: &Member) -> bool {
    let common =
        first.window.start.max(second.window.start)..=first.window.end.min(second.window.end);
    if common.is_empty() {
        return false;
    }
    let in_common: Vec<_> = (0..second.matched.len())
        .filter(|&round| common.contains(&second.matched[round].end))
        .collect();
    // A regular workload on a clock that is off by whole rounds also ends together.
    let in_step = !on_one_clock(trace, first, second) && same_sequence(first, second);
    let has_partner = |round: usize| {
        let op = second.matched[round];
        let begun = first.matched.partition_point(|&other| other.start <= op.end);
        (begun.saturating_sub(3)..begun).filter(|&other| !in_step || other == round).any(|other| {
            let other = first.matched[other];
            other.end >= op.start && other.name == op.name && end_within_tolerance(op, other, 0)
        })
    };
    mostly(&in_common, has_partner)
}

/// Whether the two leave each collective together, once a constant offset of their clocks is taken off.
fn end_in_lockstep(first: &Member, second: &Member) -> bool {
    let pairs: Vec<_> = first.matched.iter().copied().zip(second.matched.iter().copied()).collect();
    let offset = rank(pairs.iter().map(|&(op, other)| other.end - op.end), 50).unwrap_or(0);
    mostly(&pairs, |(op, other)| end_within_tolerance(op, other, offset))
}

fn end_within_tolerance(op: Op, other: Op, offset: i64) -> bool {
    let tolerance = (op.duration().min(other.duration()) / 2).max(END_TOLERANCE_NS);
    (other.end - op.end).abs_diff(offset) <= tolerance.unsigned_abs()
}

fn mostly<T: Copy>(items: &[T], holds: impl Fn(T) -> bool) -> bool {
    let sample = items.iter().step_by(items.len().div_ceil(SAMPLE).max(1));
    let tested = sample.len();
    tested > 0 && sample.filter(|&&item| holds(item)).count() * 100 >= tested * TOGETHER_PERCENT
}

/// Files that do not name their hosts may each have a clock of their own.
fn on_one_clock(trace: &Trace, first: &Member, second: &Member) -> bool {
    let (a, b) = (&trace.gpus[first.gpu], &trace.gpus[second.gpu]);
    a.host == b.host && (a.host.is_some() || a.sources == b.sources)
}

fn same_sequence(first: &Member, second: &Member) -> bool {
    let name = |op: &Op| op.name;
    first.matched.len() == second.matched.len()
        && first.matched.iter().map(name).eq(second.matched.iter().map(name))
}

/// Keeps the collectives in which all members were at once, so that a lost op shifts no other.
fn match_by_time(members: &mut [Member]) {
    let (mut next, mut kept) = (vec![0; members.len()], 0);
    while next.iter().zip(&*members).all(|(&next, member)| next < member.matched.len()) {
        let heads = || next.iter().zip(&*members).map(|(&next, member)| member.matched[next]);
        let last_start = heads().map(|op| op.start).max().unwrap_or(0);
        let (first_to_end, op) =
            heads().enumerate().min_by_key(|&(_, op)| op.end).unwrap_or_default();
        if last_start <= op.end && heads().all(|other| other.name == op.name) {
            for (member, next) in members.iter_mut().zip(&mut next) {
                member.matched[kept] = member.matched[*next];
                *next += 1;
            }
            kept += 1;
        } else {
            members[first_to_end].unmatched.push(op);
            next[first_to_end] += 1;
        }
    }
    for (member, next) in members.iter_mut().zip(next) {
        member.unmatched.extend(&member.matched[next..]);
        member.matched.truncate(kept);
    }
}

fn share_window(members: &mut [Member]) {
    let start = members.iter().map(|member| member.window.start).max().unwrap_or(0);
    let end = members.iter().map(|member| member.window.end).min().unwrap_or(0);
    members.iter_mut().for_each(|member| member.window = start..end);
}

/// Groups whose own ranks end together are data-parallel replicas, unless only their clocks differ.
fn may_match_by_order(trace: &Trace, first: &Group, second: &Group) -> bool {
    let (a, b) = (&first.members[0], &second.members[0]);
    let are_groups = first.members.len() > 1 && second.members.len() > 1;
    same_sequence(a, b)
        && (!are_groups
            || !first.shares_clock
            || !on_one_clock(trace, a, b) && end_in_lockstep(a, b))
}

/// Without a common clock, the first collective is the first moment known to be common to all.
fn skip_start_up(members: &mut [Member]) {
    let firsts = members
        .iter()
        .filter_map(|member| member.matched.first().map(|&op| op.end - member.window.start));
    let Some(shortest_lead) = firsts.min() else { return };
    for member in members {
        member.window.start = member.matched[0].end - shortest_lead;
    }
}
