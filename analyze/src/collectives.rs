//! Communication between GPUs: who waited for whom.

mod matching;
mod rounds;
mod sizes;
mod stragglers;

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use rtl_model::{Gpu, Ops};

use crate::distribution::percent;
use crate::intervals::Layers;
use crate::tables::table;
use crate::{Analysis, Role};
pub(crate) use matching::Group;
pub(crate) use rounds::Arrival;
pub use sizes::CollectiveSize;

table! {
    /// One row per GPU that communicates. Only the window in which all ranks of its group were being
    /// traced counts, so that waiting for a rank to start is not called communication.
    pub struct Communication in "communication" {
        /// See `gpus`.
        gpu: i64,
        /// GPUs of one group share collectives, directly or through each other; NULL if none could be matched.
        rank_group: Option<i64>,
        /// `start` where the ranks' clocks agree, so that arrivals are compared. Otherwise `duration`:
        /// the rank with the shortest op is taken to have come last.
        basis: Option<&'static str>,
        /// The length of the common window.
        window_ns: i64,
        /// Time in the window in which communication ran, and no compute.
        exposed_ns: i64,
        /// `exposed_ns` as a percentage of `window_ns`.
        exposed_percent: Option<f64>,
        /// Exposed communication outside the window: start-up and shut-down skew.
        skew_ns: i64,
        /// Its collectives that were matched on every rank that takes part.
        collectives: i64,
        /// Its communication ops that were not.
        unmatched: i64,
        /// Time that it spent in matched collectives, waiting for the last rank.
        wait_ns: Option<i64>,
        /// The sum of those collectives' shortest durations.
        transfer_ns: Option<i64>,
        /// The percentage of them at which it arrived last.
        last_percent: Option<f64>,
        /// How long it alone kept all others waiting: its lag behind the second last, where it was last.
        cost_ns: Option<i64>,
        /// Whether its cost stands out from the other ranks', and is at least 1% of the window.
        straggler: bool,
        /// For a straggler, the short name of the kernel in which it most exceeds the other ranks, if
        /// that explains a third of its cost.
        slow_kernel: Option<String>,
        /// That kernel's total time on it.
        slow_kernel_ns: Option<i64>,
        /// The rank of its group on which that kernel takes least.
        fastest_gpu: Option<i64>,
        /// Its total time there.
        fastest_ns: Option<i64>,
        /// For a straggler, how much longer it computes than the median of the other ranks, if that
        /// explains a third of its cost.
        extra_compute_ns: Option<i64>,
        /// Likewise, how much longer it is idle.
        extra_idle_ns: Option<i64>,
        /// The call or marker in which its host spends most of its idle time, if the trace shows one.
        host_code: Option<String>,
    }
}

table! {
    /// One row per matched collective and GPU.
    pub struct Collective in "collectives" {
        /// The same on all ranks of one collective.
        id: i64,
        /// See `gpus`.
        gpu: i64,
        /// See `ops`.
        op_id: i64,
        /// The op's duration.
        duration_ns: i64,
        /// How long it waited for the last rank, within the common window.
        wait_ns: i64,
        /// The collective's shortest duration on any rank.
        transfer_ns: i64,
        /// Whether this rank arrived last.
        is_last: bool,
    }
}

impl Analysis {
    pub fn communication(&self) -> &[Communication] {
        self.cache.communication.get_or_init(|| self.communication_in(self, |_| true))
    }

    pub fn collectives(&self) -> &[Collective] {
        self.cache.collectives.get_or_init(|| self.collectives_among(|_| true))
    }

    fn rank_groups(&self) -> &[Group] {
        let find = || matching::find_groups(&self.trace, &self.roles(), self.gpu_time());
        self.cache.numbers.rank_groups.get_or_init(find)
    }

    /// Whether `kept` has some ranks of a group, but not all.
    pub(crate) fn splits_a_group(&self, kept: &[Gpu]) -> bool {
        let is_kept = |gpu: usize| {
            kept.binary_search_by_key(&self.trace.gpus[gpu].number, |it| it.number).is_ok()
        };
        let is_split = |group: &Group| !group.members.iter().map(|it| is_kept(it.gpu)).all_equal();
        self.rank_groups().iter().any(is_split)
    }

    /// How many [`Self::visit_collectives`] gives in all.
    pub(crate) fn arrival_count(&self) -> usize {
        self.rank_groups().iter().flat_map(|group| &group.members).map(|it| it.matched.len()).sum()
    }

    /// Gives `each` the arrivals at every collective that is matched within this analysis.
    pub(crate) fn visit_collectives(&self, mut each: impl FnMut(&[Arrival])) {
        self.rank_groups()
            .iter()
            .for_each(|group| rounds::visit(group, |_, arrivals| each(arrivals)));
    }

    pub(crate) fn collectives_among(&self, is_selected: impl Fn(usize) -> bool) -> Vec<Collective> {
        let (trace, mut rows, mut id) = (&self.trace, Vec::new(), 0);
        for group in self.rank_groups() {
            rounds::visit(group, |transfer_ns, arrivals| {
                id += 1;
                let selected = arrivals
                    .iter()
                    .zip(&group.members)
                    .filter(|(arrival, _)| is_selected(arrival.op));
                rows.extend(selected.map(|(arrival, member)| Collective {
                    id,
                    gpu: trace.gpus[member.gpu].number,
                    op_id: trace.ops.id.get(arrival.op),
                    duration_ns: trace.ops.duration(arrival.op),
                    wait_ns: arrival.wait,
                    transfer_ns,
                    is_last: arrival.lag.is_some(),
                }));
            });
        }
        rows
    }

    /// The communication of `part`, a selection of this analysis. Collectives are matched on the
    /// whole trace, since the rank that the others wait for need not be among the selected.
    pub(crate) fn communication_in(
        &self,
        part: &Self,
        is_selected: impl Fn(usize) -> bool + Sync,
    ) -> Vec<Communication> {
        let tallies = self.tally_ranks(is_selected);
        let (roles, times) = (part.roles(), part.gpu_time());
        // The two greatest costs in each group.
        let mut dearest = HashMap::<_, [i64; 2]>::default();
        for tally in &tallies {
            let [first, second] = dearest.entry(tally.group).or_default();
            (*first, *second) = (tally.cost.max(*first), tally.cost.min(*first).max(*second));
        }
        let row = |(gpu, tally): (&Gpu, &Tally)| {
            let place = times.binary_search_by_key(&gpu.number, |time| time.gpu).ok()?;
            let time = Some(&times[place]).filter(|time| time.comm_ns > 0)?;
            let window = tally.window.start.max(time.start_ns)..tally.window.end.min(time.end_ns);
            let skew_ns = if window.is_empty() {
                time.exposed_comm_ns
            } else {
                exposed_outside(&part.trace.ops, &roles, part.trace.recorded.ops(place), &window)
            };
            let exposed_ns = time.exposed_comm_ns - skew_ns;
            let window_ns = part.trace.recorded.within(place, window.start, window.end);
            let matched = |ns: i64| tally.group.map(|_| ns);
            let mut row = Communication {
                gpu: gpu.number,
                rank_group: tally.group,
                basis: tally.group.map(|_| if tally.by_duration { "duration" } else { "start" }),
                window_ns,
                exposed_ns,
                exposed_percent: percent(exposed_ns, window_ns),
                skew_ns,
                collectives: tally.collectives,
                unmatched: tally.unmatched,
                wait_ns: matched(tally.wait),
                transfer_ns: matched(tally.transfer),
                last_percent: percent(tally.times_last, tally.collectives),
                cost_ns: matched(tally.cost),
                ..Communication::default()
            };
            let [first, second] = dearest[&tally.group];
            let runner_up = if tally.cost == first { second } else { first };
            let by_chance = 100.0 * tally.last_by_chance / tally.collectives as f64;
            row.straggler =
                tally.collectives > 0 && stragglers::is_straggler(&row, runner_up, by_chance);
            Some(row)
        };
        let mut rows: Vec<_> = self.trace.gpus.par_iter().zip(&tallies).filter_map(row).collect();
        stragglers::name_slow_kernels(part, &mut rows);
        stragglers::compare_with_others(part, &mut rows);
        rows
    }

    /// One for each GPU, over all the groups that it is in.
    fn tally_ranks(&self, is_selected: impl Fn(usize) -> bool) -> Vec<Tally> {
        let whole = Tally { window: i64::MIN..i64::MAX, ..Tally::default() };
        let mut tallies = vec![whole; self.trace.gpus.len()];
        // For each GPU in a group, an earlier one that it is joined to, or else itself.
        let mut joined: Vec<_> = (0..tallies.len()).map(|_| None).collect();
        for Group { members, shares_clock } in self.rank_groups() {
            for member in members {
                let tally = &mut tallies[member.gpu];
                tally.unmatched +=
                    member.unmatched.iter().filter(|op| is_selected(op.row())).count() as i64;
                tally.window = tally.window.start.max(member.window.start)
                    ..tally.window.end.min(member.window.end);
                tally.by_duration |= !shares_clock;
            }
            if members.len() > 1 {
                let firsts = members.iter().map(|it| first_joined(&mut joined, it.gpu));
                let firsts = Vec::from_iter(firsts);
                let first = firsts.iter().copied().min();
                firsts.into_iter().for_each(|it| joined[it] = first);
            }
        }
        for group in self.rank_groups() {
            rounds::visit(group, |transfer_ns, arrivals| {
                if !arrivals.iter().any(|arrival| is_selected(arrival.op)) {
                    return;
                }
                for (member, &Arrival { wait, lag, .. }) in group.members.iter().zip(arrivals) {
                    let tally = &mut tallies[member.gpu];
                    tally.collectives += 1;
                    tally.transfer += transfer_ns;
                    tally.wait += wait;
                    tally.times_last += i64::from(lag.is_some());
                    tally.last_by_chance += 1.0 / arrivals.len() as f64;
                    tally.cost += lag.unwrap_or(0);
                }
            });
        }
        let firsts: Vec<_> = (0..joined.len()).filter(|&gpu| joined[gpu] == Some(gpu)).collect();
        for (gpu, tally) in tallies.iter_mut().enumerate() {
            let first = joined[gpu].map(|_| first_joined(&mut joined, gpu));
            tally.group = first.map(|first| firsts.partition_point(|&other| other <= first) as i64);
        }
        tallies
    }
}

#[derive(Clone, Default)]
struct Tally {
    group: Option<i64>,
    by_duration: bool,
    window: Range<i64>,
    collectives: i64,
    unmatched: i64,
    transfer: i64,
    wait: i64,
    times_last: i64,
    last_by_chance: f64,
    cost: i64,
}

/// The first of the GPUs that `gpu` is joined to, to which it then leads at once.
fn first_joined(joined: &mut [Option<usize>], gpu: usize) -> usize {
    let earlier = |&gpu: &usize| joined[gpu].filter(|&other| other != gpu);
    let first = std::iter::successors(Some(gpu), earlier).last().unwrap_or(gpu);
    *joined[gpu].insert(first)
}

/// Few ops reach outside the window, so this is quicker to find than the time within.
fn exposed_outside(ops: &Ops, roles: &[Role], rows: Range<usize>, window: &Range<i64>) -> i64 {
    let mut layers = Layers::default();
    for op in rows.clone().take_while(|&op| ops.start[op] < window.start) {
        layers.add(roles[ops.name_key(op)], ops.start[op], ops.end[op].min(window.start));
    }
    let ends = rows.clone().zip(&ops.end[rows]);
    for (op, &end) in ends.filter(|&(_, &end)| end > window.end) {
        layers.add(roles[ops.name_key(op)], ops.start[op].max(window.end), end);
    }
    layers.with_communication.length - layers.compute.length
}
