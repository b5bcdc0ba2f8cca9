//! Kernels that were launched, but are not in the trace.
//!
//! A launch without a kernel is no loss if it was captured into a graph, or if recording began or
//! ended between the two.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;
use rayon::prelude::*;
use rtl_model::{Health, OpKind, Severity, Trace, pieces};

use super::capture::{Process, is_known_whole, process_of, widen};
use crate::intervals::Union;

/// A launch that returns an error runs nothing. One in so many may be that.
const FAILING_ONE_IN: usize = 1000;
/// Tracers miss a few launches as they start and stop, but not one in so many of all.
const EDGE_ONE_IN: usize = 5;
/// Nor do they stop recording kernels before they do calls, by one part in so many of the run.
const EARLY_STOP_ONE_IN: i64 = 10;
const FEW_LAUNCHES: usize = 16;
/// These count ops that were recorded, though not usably.
const LEFT_OUT: [&str; 3] = ["op_ends_before_start", "op_time_out_of_range", "op_without_gpu"];

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Launch,
    BeginCapture,
    EndCapture,
    Wait,
    Other,
}

impl Call {
    fn of(name: &str) -> Self {
        match name {
            _ if !name.starts_with("hip") && !name.starts_with("cu") => Self::Other,
            _ if name.contains("Launch") && name.contains("Kernel") => Self::Launch,
            _ if name.contains("StreamBeginCapture") => Self::BeginCapture,
            _ if name.contains("StreamEndCapture") => Self::EndCapture,
            _ if name.contains("Synchronize") => Self::Wait,
            _ => Self::Other,
        }
    }
}

/// The launches of one process.
#[derive(Default)]
struct Launches {
    all: usize,
    /// The calls that no op is linked to.
    bare: Vec<usize>,
    /// The starts of the first and the last of the others.
    linked: Option<(i64, i64)>,
    /// When a capture begins (+1) or ends (-1).
    capture_edges: Vec<(i64, i32)>,
    last_wait: Option<i64>,
    /// By GPU and queue.
    queues: HashMap<(usize, i64), Queue>,
}

/// When the recorded kernels of a queue were launched, and when they ran.
struct Queue {
    first_launch: i64,
    last_launch: i64,
    last_end: i64,
    /// The longest time from a launch's return to its kernel's end.
    latency: i64,
}

/// Returns the calls whose kernels are lost.
pub(super) fn check(trace: &Trace, health: &mut Health) -> Vec<usize> {
    // A counter run records only the kernels that it was asked to.
    if trace.gpus.is_empty() || !trace.counters.op_id.is_empty() {
        return Vec::new();
    }
    let mut processes = by_process(trace);
    let cut = LazyCell::new(|| times_cut_by_pauses(trace));
    processes.retain(|_, launches| {
        launches.drop_captured(trace);
        launches.bare.retain(|&call| !is_within(&cut, trace.calls.start[call]));
        !launches.are_few_and_at_edges(trace)
    });
    if processes.is_empty() {
        return Vec::new();
    }
    let nested = nested_in_linked(trace, processes.values().flat_map(|it| it.bare.clone()));
    let unlinked = add_kernels(trace, &mut processes);
    let (mut all, mut bare, mut lost) = (0, 0, 0);
    for launches in processes.values_mut() {
        launches.bare.retain(|call| nested.binary_search(call).is_err());
        // Its kernels may be there, in a format that does not link them.
        let own = if launches.queues.is_empty() && unlinked > 0 { 0 } else { launches.lost(trace) };
        if own > 0 {
            (all, bare, lost) = (all + launches.all, bare + launches.bare.len(), lost + own);
        }
    }
    let (bare, lost) = (bare.saturating_sub(unlinked), lost.saturating_sub(unlinked));
    let left_out = trace.health.entries().iter().filter(|it| LEFT_OUT.contains(&it.code));
    if lost as u64 <= left_out.map(|it| it.occurrences).sum() {
        return Vec::new();
    }
    if lost * FAILING_ONE_IN >= all {
        let detail = "The trace is incomplete: kernels were launched, but not recorded. Kernel \
            totals are too low, and their time is neither busy nor idle. The tracer may have dropped \
            records, missed some streams or been given a filter, or rows were taken out of the file.";
        health.record("launches_without_kernels", Severity::Error, bare as u64, detail);
        processes.into_values().flat_map(|launches| launches.bare).collect()
    } else {
        let detail = "A few launches have no kernel. Either they returned an error, or the tracer \
            lost their kernels and totals are that much too low.";
        health.record("launches_failed_or_lost", Severity::Warning, lost as u64, detail);
        Vec::new()
    }
}

fn by_process(trace: &Trace) -> HashMap<Process, Launches> {
    let Trace { ops, calls, threads, sources, .. } = trace;
    let mut processes = HashMap::<_, Launches>::default();
    let kinds: Vec<_> = calls.name.values().map(Call::of).collect();
    let is_whole: Vec<_> = sources.iter().map(is_known_whole).collect();
    if !kinds.contains(&Call::Launch) || !is_whole.contains(&false) {
        return processes;
    }
    let linked = Vec::from_iter(calls.rows().map(|_| AtomicBool::new(false)));
    let mark = |call: usize| linked[call].store(true, Relaxed);
    ops.call.par_iter().filter_map(|call| call.row()).for_each(mark);
    let tally = |rows: Range<usize>| {
        let mut of_threads: Vec<_> = threads.iter().map(|_| Launches::default()).collect();
        for call in rows {
            let (thread, start) = (&mut of_threads[calls.thread[call] as usize], calls.start[call]);
            match calls.name.keys()[call].row().map_or(Call::Other, |key| kinds[key]) {
                Call::Launch => {
                    thread.all += 1;
                    match linked[call].load(Relaxed) {
                        true => widen(&mut thread.linked, (start, start)),
                        false => thread.bare.push(call),
                    }
                }
                Call::BeginCapture => thread.capture_edges.push((start, 1)),
                Call::EndCapture => thread.capture_edges.push((calls.end[call], -1)),
                Call::Wait => thread.last_wait = thread.last_wait.max(Some(start)),
                Call::Other => {}
            }
        }
        of_threads
    };
    let share = calls.id.len().div_ceil(rayon::current_num_threads()).max(1);
    let shares = Vec::from_iter(pieces(calls.rows(), share)).into_par_iter().map(tally);
    let all =
        shares.collect::<Vec<_>>().into_iter().flat_map(|tallies| threads.iter().zip(tallies));
    for (thread, own) in all.filter(|(it, _)| !is_whole[it.source]) {
        let process = processes.entry((thread.source, thread.pid)).or_default();
        process.all += own.all;
        process.bare.extend(own.bare);
        own.linked.into_iter().for_each(|span| widen(&mut process.linked, span));
        process.capture_edges.extend(own.capture_edges);
        process.last_wait = process.last_wait.max(own.last_wait);
    }
    processes
}

/// Those of `bare` that lie within or around a call that has an op: one API may call another.
fn nested_in_linked(trace: &Trace, bare: impl Iterator<Item = usize>) -> Vec<usize> {
    let calls = &trace.calls;
    let mut of_threads = vec![Vec::new(); trace.threads.len()];
    bare.for_each(|call| of_threads[calls.thread[call] as usize].push(call));
    of_threads.iter_mut().for_each(|bare| bare.sort_by_key(|&call| calls.start[call]));
    let mut nested = Vec::new();
    for linked in trace.ops.call.iter().filter_map(|call| call.row()) {
        let bare = &of_threads[calls.thread[linked] as usize];
        let before = &bare[..bare.partition_point(|&call| calls.start[call] < calls.end[linked])];
        let overlaps = |&&call: &&usize| calls.end[call] > calls.start[linked];
        nested.extend(before.iter().rev().take(2).filter(overlaps));
    }
    nested.sort_unstable();
    nested
}

/// Fills in the queues. Returns how many kernels have no call, though it would have been recorded.
fn add_kernels(trace: &Trace, processes: &mut HashMap<Process, Launches>) -> usize {
    let Trace { ops, calls, gpus, .. } = trace;
    let mut unlinked = 0;
    for (place, gpu) in gpus.iter().enumerate() {
        let first_linked = gpu.ops.clone().find(|&op| ops.call[op].is_some());
        let rows = first_linked.unwrap_or(gpu.ops.start)..gpu.ops.end;
        for op in rows.filter(|&op| ops.kind[op] == OpKind::Kernel) {
            let Some(call) = ops.call[op].row() else {
                unlinked += 1;
                continue;
            };
            let Some(launches) = processes.get_mut(&process_of(trace, call)) else { continue };
            let (launch, end) = (calls.start[call], ops.end[op]);
            let new =
                Queue { first_launch: launch, last_launch: launch, last_end: end, latency: 0 };
            let queue = launches.queues.entry((place, ops.queue.get(op))).or_insert(new);
            queue.first_launch = queue.first_launch.min(launch);
            queue.last_launch = queue.last_launch.max(launch);
            queue.last_end = queue.last_end.max(end);
            queue.latency = queue.latency.max(end - calls.end[call]);
        }
    }
    unlinked
}

/// A launch just before a pause has its kernel run unrecorded. The times are ascending and apart.
fn times_cut_by_pauses(trace: &Trace) -> Vec<Range<i64>> {
    const PAUSES: [&str; 3] = ["recording_paused", "paused_by_workload", "several_recordings"];
    let mut times = Vec::new();
    if !trace.health.entries().iter().any(|it| PAUSES.contains(&it.code)) {
        return times;
    }
    let launch = |op: usize| trace.ops.call[op].row().map(|call| trace.calls.start[call]);
    for (place, gpu) in trace.gpus.iter().enumerate() {
        for hole in trace.recorded.holes(place) {
            let before = trace.ops.start[gpu.ops.clone()].partition_point(|&at| at < hole.end);
            let last = launch(gpu.ops.start + before.saturating_sub(1)).unwrap_or(hole.start);
            times.push(last..hole.end);
        }
    }
    times.sort_by_key(|time| time.start);
    let mut union = Union::default();
    let fresh = times.iter().filter(|time| !time.is_empty()).map(|it| union.add(it.start, it.end));
    fresh.collect()
}

fn is_within(times: &[Range<i64>], time: i64) -> bool {
    times.get(times.partition_point(|it| it.end <= time)).is_some_and(|it| it.start <= time)
}

impl Launches {
    /// Any thread may launch into a capture, and one may have begun before recording did.
    fn drop_captured(&mut self, trace: &Trace) {
        self.capture_edges.sort_unstable();
        let mut open = i32::from(self.capture_edges.first().is_some_and(|edge| edge.1 < 0));
        let mut is_open = vec![open > 0];
        for &(_, change) in &self.capture_edges {
            open = (open + change).max(0);
            is_open.push(open > 0);
        }
        let edges_before = |time| self.capture_edges.partition_point(|edge| edge.0 <= time);
        self.bare.retain(|&call| !is_open[edges_before(trace.calls.start[call])]);
    }

    fn are_many(&self, launches: usize) -> bool {
        launches > FEW_LAUNCHES && launches * EDGE_ONE_IN >= self.all
    }

    /// As in most traces, which then need no pass over their kernels.
    fn are_few_and_at_edges(&self, trace: &Trace) -> bool {
        let within = self.linked.map_or(0..0, |(first, last)| first..last);
        self.bare.len() <= FEW_LAUNCHES
            && !self.bare.iter().any(|&call| within.contains(&trace.calls.start[call]))
    }

    /// How many of the bare launches the start and the end of the recording do not account for.
    fn lost(&self, trace: &Trace) -> usize {
        let count = |times: Range<i64>| {
            self.bare.iter().filter(|&&call| times.contains(&trace.calls.start[call])).count()
        };
        let beyond_edge = |launches| if self.are_many(launches) { launches } else { 0 };
        let queues = || self.queues.values();
        let Some(end) = queues().map(|queue| queue.last_end).max() else {
            return beyond_edge(self.bare.len());
        };
        let first = queues().map(|queue| queue.first_launch).min().unwrap_or(end);
        // A queue that was at work until the end may have had any number of kernels waiting.
        let latency = queues().map(|queue| queue.latency).max().unwrap_or(0);
        let at_work = queues().filter(|queue| queue.last_end >= end.saturating_sub(latency));
        let last = at_work.map(|queue| queue.last_launch).min().unwrap_or(end);
        let waited_for = count(end..self.last_wait.unwrap_or(end));
        let stopped_early =
            self.last_wait.is_some_and(|wait| wait - end > (end - first) / EARLY_STOP_ONE_IN);
        let at_end = if stopped_early && waited_for > FEW_LAUNCHES {
            waited_for
        } else {
            beyond_edge(waited_for)
        };
        beyond_edge(count(i64::MIN..first)) + count(first..last) + at_end
    }
}
