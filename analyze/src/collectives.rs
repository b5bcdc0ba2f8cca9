//! Communication between GPUs: who waited for whom.

mod matching;
mod rounds;

use std::ops::Range;

use rayon::prelude::*;
use rtl_model::{Gpu, Ops};

use crate::distribution::percent;
use crate::intervals::Layers;
use crate::tables::table;
use crate::{Analysis, Role};
pub(crate) use matching::Group;
use matching::Member;
use rounds::Arrival;

/// A rank that is habitually last is a straggler if it costs this percentage of the run.
const HABITUAL_PERCENT: f64 = 1.0;
/// One that is rarely last must cost this much.
const OCCASIONAL_PERCENT: f64 = 5.0;

table! {
    /// One row per GPU that communicates. Only the window in which all ranks of its group were being
    /// traced counts, so that waiting for a rank to start is not called communication.
    pub struct Communication in "communication" {
        /// See `gpus`.
        gpu: i64,
        /// GPUs of one group take part in the same collectives; NULL if none could be matched.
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
        /// Its collectives that were matched on every rank of the group.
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
        self.cache
            .rank_groups
            .get_or_init(|| matching::find_groups(&self.trace, &self.roles(), self.gpu_time()))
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
                    op_id: trace.ops.id[arrival.op],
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
        let (roles, times) = (part.roles(), part.gpu_time());
        let exposure = |member: &Member| {
            let gpu = self.trace.gpus[member.gpu].number;
            let place = times
                .binary_search_by_key(&gpu, |time| time.gpu)
                .ok()
                .filter(|&place| times[place].comm_ns > 0)?;
            let time = &times[place];
            let window = member.window.start.max(time.start_ns)..member.window.end.min(time.end_ns);
            let skew_ns = if window.is_empty() {
                time.exposed_comm_ns
            } else {
                exposed_outside(&part.trace.ops, &roles, &part.trace.gpus[place], &window)
            };
            let exposed_ns = time.exposed_comm_ns - skew_ns;
            let window_ns = (window.end - window.start).clamp(0, time.span_ns);
            Some(Communication {
                gpu,
                window_ns,
                exposed_ns,
                exposed_percent: percent(exposed_ns, window_ns),
                skew_ns,
                unmatched: member.unmatched.iter().filter(|op| is_selected(op.row())).count()
                    as i64,
                ..Communication::default()
            })
        };
        let (mut rows, mut number) = (Vec::new(), 0);
        for group in self.rank_groups() {
            let mut of_group: Vec<_> = group.members.par_iter().map(exposure).collect();
            if group.members.len() > 1 {
                number += 1;
                add_waits(group, number, &is_selected, &mut of_group);
            }
            rows.extend(of_group.into_iter().flatten());
        }
        rows.sort_by_key(|row| row.gpu);
        rows
    }
}

/// Few ops reach outside the window, so this is quicker to find than the time within.
fn exposed_outside(ops: &Ops, roles: &[Role], gpu: &Gpu, window: &Range<i64>) -> i64 {
    let mut layers = Layers::default();
    for op in gpu.ops.clone().take_while(|&op| ops.start[op] < window.start) {
        layers.add(roles[ops.name_key(op)], ops.start[op], ops.end[op].min(window.start));
    }
    let ends = gpu.ops.clone().zip(&ops.end[gpu.ops.clone()]);
    for (op, &end) in ends.filter(|&(_, &end)| end > window.end) {
        layers.add(roles[ops.name_key(op)], ops.start[op].max(window.end), end);
    }
    layers.with_communication.length - layers.compute.length
}

fn add_waits(
    group: &Group,
    number: i64,
    is_selected: impl Fn(usize) -> bool,
    rows: &mut [Option<Communication>],
) {
    #[derive(Clone, Copy, Default)]
    struct Tally {
        wait: i64,
        times_last: i64,
        cost: i64,
    }
    let (mut tallies, mut transfer, mut collectives) = (vec![Tally::default(); rows.len()], 0, 0);
    rounds::visit(group, |transfer_ns, arrivals| {
        if !arrivals.iter().any(|arrival| is_selected(arrival.op)) {
            return;
        }
        collectives += 1;
        transfer += transfer_ns;
        for (tally, &Arrival { wait, lag, .. }) in tallies.iter_mut().zip(arrivals) {
            tally.wait += wait;
            tally.times_last += i64::from(lag.is_some());
            tally.cost += lag.unwrap_or(0);
        }
    });
    let by_chance = 100.0 / rows.len() as f64;
    for (place, (row, tally)) in rows.iter_mut().zip(&tallies).enumerate() {
        let Some(row) = row else { continue };
        let others = tallies.iter().enumerate().filter(|&(other, _)| other != place);
        let runner_up = others.map(|(_, other)| other.cost).max().unwrap_or(0);
        (row.rank_group, row.collectives) = (Some(number), collectives);
        row.basis = Some(if group.shares_clock { "start" } else { "duration" });
        (row.wait_ns, row.transfer_ns, row.cost_ns) =
            (Some(tally.wait), Some(transfer), Some(tally.cost));
        row.last_percent = percent(tally.times_last, row.collectives);
        row.straggler = is_straggler(row, runner_up, by_chance);
    }
}

/// Some rank is always last, so being last must be a habit, or cost far more than anyone else's.
fn is_straggler(row: &Communication, runner_up_ns: i64, by_chance: f64) -> bool {
    let (cost_ns, last) = (row.cost_ns.unwrap_or(0), row.last_percent.unwrap_or(0.0));
    let nearly_always = last >= f64::midpoint(by_chance, 100.0) && cost_ns > runner_up_ns;
    let needed = if last >= 1.5 * by_chance { HABITUAL_PERCENT } else { OCCASIONAL_PERCENT };
    (nearly_always || cost_ns / 2 >= runner_up_ns)
        && percent(cost_ns, row.window_ns) >= Some(needed)
}
