//! Finds which GPUs take part in the same collectives, and which of their ops belong together.
//!
//! Traces do not record communicators. But the ranks of a collective all leave it at nearly the same
//! moment, which identifies a group and shows that its clocks agree. Failing that, ranks that ran the
//! same sequence of collectives are matched by order.

use std::ops::Range;

use rayon::prelude::*;
use rtl_model::{Ops, Trace};

use crate::{GpuTime, Role};

/// How many of a GPU's collectives are tested for ending together with another's.
const SAMPLE: usize = 200;
/// Ranks leave a collective within this time of each other, or within half of its transfer.
const END_TOLERANCE_NS: i64 = 5_000;
/// The share of the sample, in percent, that must end together.
const TOGETHER_PERCENT: usize = 75;

pub(crate) struct Group {
    /// A GPU that matches no other is alone in its group.
    pub(crate) members: Vec<Member>,
    pub(super) shares_clock: bool,
}

pub(crate) struct Member {
    /// Its place among the trace's GPUs.
    pub(crate) gpu: usize,
    /// One op for each of the group's collectives.
    pub(super) matched: Vec<usize>,
    pub(super) unmatched: usize,
    /// When all members were being traced, on this one's clock.
    pub(super) window: Range<i64>,
}

pub(super) fn find_groups(trace: &Trace, roles: &[Role], times: &[GpuTime]) -> Vec<Group> {
    let ops = &trace.ops;
    let communicating =
        trace.gpus.par_iter().zip(times).enumerate().filter(|(_, (_, time))| time.comm_ns > 0);
    let members = communicating.map(|(place, (gpu, time))| Member {
        gpu: place,
        matched: gpu
            .ops
            .clone()
            .filter(|&op| roles[ops.name_key(op)] == Role::Communication)
            .collect(),
        unmatched: 0,
        window: time.start_ns..time.end_ns,
    });

    let mut by_clock: Vec<Vec<Member>> = Vec::new();
    for member in members.collect::<Vec<_>>() {
        let host = |member: &Member| trace.gpus[member.gpu].host.as_ref();
        let same_host = |other: &Member| host(other).zip(host(&member)).is_none_or(|(a, b)| a == b);
        match by_clock
            .iter_mut()
            .find(|group| same_host(&group[0]) && end_together(ops, &group[0], &member))
        {
            Some(group) => group.push(member),
            None => by_clock.push(vec![member]),
        }
    }

    let mut groups: Vec<Group> = Vec::new();
    for mut members in by_clock {
        if members.len() > 1 {
            match_by_time(ops, &mut members);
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
    for group in &mut groups {
        match &mut group.members[..] {
            [alone] => alone.unmatched = std::mem::take(&mut alone.matched).len(),
            members if !group.shares_clock => skip_start_up(ops, members),
            _ => {}
        }
    }
    groups
}

fn end_together(ops: &Ops, first: &Member, second: &Member) -> bool {
    let common =
        first.window.start.max(second.window.start)..=first.window.end.min(second.window.end);
    let in_common: Vec<_> =
        second.matched.iter().filter(|&&op| common.contains(&ops.end[op])).collect();
    let sample = in_common.iter().step_by(in_common.len().div_ceil(SAMPLE).max(1));
    let has_partner = |op: usize| {
        let begun = &first.matched
            [..first.matched.partition_point(|&other| ops.start[other] <= ops.end[op])];
        begun.iter().rev().take(3).any(|&other| {
            let tolerance = (ops.duration(op).min(ops.duration(other)) / 2).max(END_TOLERANCE_NS);
            let overlap = ops.end[other] >= ops.start[op];
            overlap
                && ops.name_key(other) == ops.name_key(op)
                && (ops.end[other] - ops.end[op]).abs() <= tolerance
        })
    };
    let (tested, together) = sample.fold((0, 0), |(tested, together), &&op| {
        (tested + 1, together + usize::from(has_partner(op)))
    });
    tested > 0 && together * 100 >= tested * TOGETHER_PERCENT
}

/// Keeps the collectives in which all members were at once, so that a lost op shifts no other.
fn match_by_time(ops: &Ops, members: &mut [Member]) {
    let lists: Vec<_> =
        members.iter_mut().map(|member| std::mem::take(&mut member.matched)).collect();
    let mut next = vec![0; lists.len()];
    while next.iter().zip(&lists).all(|(&next, list)| next < list.len()) {
        let heads = || next.iter().zip(&lists).map(|(&next, list)| list[next]);
        let last_start = heads().map(|op| ops.start[op]).max().unwrap_or(0);
        let (first_to_end, op) =
            heads().enumerate().min_by_key(|&(_, op)| ops.end[op]).unwrap_or_default();
        if last_start <= ops.end[op] && heads().all(|other| ops.name_key(other) == ops.name_key(op))
        {
            members.iter_mut().zip(heads()).for_each(|(member, op)| member.matched.push(op));
            next.iter_mut().for_each(|next| *next += 1);
        } else {
            next[first_to_end] += 1;
        }
    }
    let start = members.iter().map(|member| member.window.start).max().unwrap_or(0);
    let end = members.iter().map(|member| member.window.end).min().unwrap_or(0);
    for (member, list) in members.iter_mut().zip(lists) {
        member.unmatched = list.len() - member.matched.len();
        member.window = start..end;
    }
}

/// Two groups that were told apart on one clock really are separate, as data-parallel replicas are.
fn may_match_by_order(trace: &Trace, first: &Group, second: &Group) -> bool {
    let (a, b) = (&first.members[0], &second.members[0]);
    let overlap = a.window.start < b.window.end && b.window.start < a.window.end;
    let one_clock = overlap && trace.gpus[a.gpu].host == trace.gpus[b.gpu].host;
    let separate =
        one_clock && first.shares_clock && first.members.len() > 1 && second.members.len() > 1;
    let name = |&op: &usize| trace.ops.name_key(op);
    !separate
        && a.matched.len() == b.matched.len()
        && a.matched.iter().map(name).eq(b.matched.iter().map(name))
}

/// Without a common clock, the first collective is the first moment known to be common to all.
fn skip_start_up(ops: &Ops, members: &mut [Member]) {
    let firsts = members
        .iter()
        .filter_map(|member| member.matched.first().map(|&op| ops.end[op] - member.window.start));
    let Some(shortest_lead) = firsts.min() else { return };
    for member in members {
        member.window.start = ops.end[member.matched[0]] - shortest_lead;
    }
}
