//! Why each GPU was idle.

mod activity;
mod cause;
mod largest;
mod latency;
mod stacks;
mod totals;
mod window;

use std::cmp::Reverse;

use rayon::prelude::*;
use rtl_model::Gap;

pub use largest::LargeGap;
pub use latency::LaunchLatency;

use crate::Analysis;
use crate::distribution::percent;
use crate::tables::table;
use cause::{Cause, GraphPosition, Judge};

/// How many of each GPU's gaps are kept for `largest_gaps`.
const LARGEST_PER_GPU: usize = 25;
/// What the host did is looked up for gaps from this length.
const LONG_GAP_NS: i64 = 50_000;

table! {
    /// One row per GPU, cause and place, largest first within a GPU. A GPU's rows add up to its
    /// `gpu_time.idle_ns`, exactly.
    pub struct IdleCause in "idle_causes" {
        /// See `gpus`.
        gpu: i64,
        /// `late_host` (the next op had not been launched yet), `synchronisation` (because the host
        /// had been waiting for the GPU), `launch_delay` (it had been launched, but did not start),
        /// `no_requests` (an engine waited for them; see `steps.wait_ns`) or `unknown`
        /// (its launch is not in the trace).
        cause: &'static str,
        /// `inside` a graph replay, or `between` replays (before a replay's first op); NULL before an
        /// op that no graph launched.
        graph: Option<&'static str>,
        /// How many gaps.
        gaps: i64,
        /// Their total length.
        idle_ns: i64,
        /// The longest.
        max_ns: i64,
        /// `idle_ns` as a percentage of the GPU's span.
        percent: Option<f64>,
    }
}

table! {
    /// `idle_causes` over all GPUs, largest first.
    pub struct IdleTotal in "idle_totals" {
        /// As in `idle_causes`.
        cause: &'static str,
        /// As in `idle_causes`.
        graph: Option<&'static str>,
        /// How many gaps.
        gaps: i64,
        /// Their total length.
        idle_ns: i64,
        /// The longest.
        max_ns: i64,
        /// `idle_ns` as a percentage of the GPUs' spans, added up.
        percent: Option<f64>,
        /// The runtime function in which the launching thread spent most of it, if that is a third.
        /// Gaps under 50 µs are not looked into, nor those that the host did not cause.
        host_call: Option<String>,
        /// In how many calls.
        host_calls: Option<i64>,
        /// For how long.
        host_call_ns: Option<i64>,
        /// The innermost marker that fills a third of it, other than a step's or one far longer than the gaps.
        marker: Option<String>,
        /// For how long.
        marker_ns: Option<i64>,
        /// The innermost function in which `host_samples` show the launching thread for a third of it.
        host_function: Option<String>,
        /// Its percentage of those samples' time, with its callees.
        host_function_percent: Option<f64>,
    }
}

pub(crate) struct Idle {
    causes: Vec<IdleCause>,
    totals: Vec<IdleTotal>,
    /// Longest first.
    largest: Vec<Judged>,
}

#[derive(Clone, Copy)]
struct Judged {
    gap: Gap,
    cause: Cause,
    place: GraphPosition,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    gaps: i64,
    idle_ns: i64,
    max_ns: i64,
}

#[derive(Clone, Default)]
struct Tallies([[Tally; GraphPosition::ALL.len()]; Cause::ALL.len()]);

impl Tallies {
    #[inline]
    fn count(&mut self, (cause, place): (Cause, GraphPosition), ns: i64) {
        self.0[cause as usize][place as usize].add(Tally { gaps: 1, idle_ns: ns, max_ns: ns });
    }

    fn joined(mut self, other: Self) -> Self {
        let pairs = self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened());
        pairs.for_each(|(sum, &tally)| sum.add(tally));
        self
    }
}

impl Tally {
    #[inline]
    fn add(&mut self, other: Self) {
        self.gaps += other.gaps;
        self.idle_ns = self.idle_ns.saturating_add(other.idle_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }
}

impl Analysis {
    pub fn idle_causes(&self) -> &[IdleCause] {
        &self.idle().causes
    }

    pub fn idle_totals(&self) -> &[IdleTotal] {
        &self.idle().totals
    }

    /// [`Self::idle_totals`] of the GPU at this place alone.
    pub(crate) fn idle_totals_on(&self, gpu: usize) -> Vec<IdleTotal> {
        let (tallies, _, long) = self.tally_gaps(&Judge::new(self), gpu);
        let mut totals = rows(&tallies, self.gpu_time()[gpu].span_ns);
        self.name_host_activity(&mut totals, &long);
        totals
    }

    /// The gaps of one row of [`Self::idle_totals`]: the op after each, ascending, and its length.
    pub(crate) fn gaps_of(&self, cause: &str, graph: Option<&str>) -> Vec<(u32, i64)> {
        let judge = &Judge::new(self);
        let cause = Cause::ALL.into_iter().find(|it| it.as_str() == cause);
        let wanted = cause.zip(GraphPosition::ALL.into_iter().find(|it| it.as_str() == graph));
        let on_gpu = |gpu| {
            self.trace.idle_gaps(gpu).filter(move |&gap| Some(judge.judge(gpu, gap)) == wanted)
        };
        let gaps = (0..self.trace.gpus.len()).flat_map(on_gpu);
        gaps.map(|gap| (gap.next as u32, gap.length())).collect()
    }

    fn idle(&self) -> &Idle {
        self.cached(|| {
            let (judge, times) = (Judge::new(self), self.gpu_time());
            let gpus = (0..times.len()).into_par_iter();
            let of_gpus: Vec<_> = gpus.map(|gpu| self.tally_gaps(&judge, gpu)).collect();
            let (mut causes, mut largest) = (Vec::new(), Vec::new());
            let mut long = Vec::with_capacity(of_gpus.iter().map(|it| it.2.len()).sum());
            let mut overall = Tallies::default();
            for (time, (tallies, mut own_largest, mut own_long)) in times.iter().zip(of_gpus) {
                causes.extend(rows(&tallies, time.span_ns).into_iter().map(|row| {
                    let IdleTotal { cause, graph, gaps, idle_ns, max_ns, percent, .. } = row;
                    IdleCause { gpu: time.gpu, cause, graph, gaps, idle_ns, max_ns, percent }
                }));
                overall = overall.joined(tallies);
                largest.append(&mut own_largest);
                long.append(&mut own_long);
            }
            largest.sort_by_key(|it| Reverse(it.gap.length()));
            let mut totals = rows(&overall, self.spans_ns());
            self.name_host_activity(&mut totals, &long);
            self.name_host_functions(&mut totals);
            Idle { causes, totals, largest }
        })
    }

    /// Also gives the largest gaps, and all long ones.
    fn tally_gaps(&self, judge: &Judge, gpu: usize) -> (Tallies, Vec<Judged>, Vec<Judged>) {
        let gaps = self.trace.idle_gaps(gpu);
        match judge.has_evidence(gpu) {
            true => tally(gaps, |gap| judge.judge(gpu, gap)),
            false => tally(gaps, |_| (Cause::Unknown, GraphPosition::Eager)),
        }
    }
}

fn tally(
    gaps: impl Iterator<Item = Gap>,
    judge: impl Fn(Gap) -> (Cause, GraphPosition),
) -> (Tallies, Vec<Judged>, Vec<Judged>) {
    let (mut tallies, mut largest, mut to_beat) = (Tallies::default(), Vec::new(), 0);
    let mut long = Vec::new();
    let trim = |largest: &mut Vec<Judged>| {
        largest.sort_by_key(|it| Reverse(it.gap.length()));
        largest.truncate(LARGEST_PER_GPU);
    };
    for gap in gaps {
        let ((cause, place), length) = (judge(gap), gap.length());
        tallies.count((cause, place), length);
        if length >= LONG_GAP_NS && !matches!(cause, Cause::LaunchDelay | Cause::NoRequests) {
            long.push(Judged { gap, cause, place });
        }
        if length > to_beat {
            largest.push(Judged { gap, cause, place });
            if largest.len() == 4 * LARGEST_PER_GPU {
                trim(&mut largest);
                to_beat = largest[LARGEST_PER_GPU - 1].gap.length();
            }
        }
    }
    trim(&mut largest);
    (tallies, largest, long)
}

fn rows(tallies: &Tallies, span_ns: i64) -> Vec<IdleTotal> {
    let pairs =
        Cause::ALL.into_iter().flat_map(|cause| GraphPosition::ALL.map(|place| (cause, place)));
    let rows = pairs.map(|(cause, place)| {
        let Tally { gaps, idle_ns, max_ns } = tallies.0[cause as usize][place as usize];
        let (cause, graph, percent) = (cause.as_str(), place.as_str(), percent(idle_ns, span_ns));
        IdleTotal { cause, graph, gaps, idle_ns, max_ns, percent, ..IdleTotal::default() }
    });
    let mut rows: Vec<_> = rows.filter(|row| row.gaps > 0).collect();
    rows.sort_by_key(|row| Reverse(row.idle_ns));
    rows
}
