//! Signs that the tracer missed work.

use foldhash::HashMap;
use rtl_model::{Health, Severity, Source, Trace};

use crate::Analysis;
use crate::host::{HostCalls, Replay, time_blocked};

/// A wait this long for a GPU that shows no work is a wait for work that was not recorded.
const UNEXPLAINED_WAIT_NS: i64 = 300_000;
/// The kernels of a replay follow each other within microseconds, even when traced.
const UNEXPLAINED_GAP_NS: i64 = 50_000;
/// So many replays of a graph are not all delayed in the same place by chance.
const COMPARABLE_REPLAYS: i64 = 3;

const RECORD_GRAPHS: &str = "Kernel totals are too low, and what looks like idle time is not. Record with a \
    ROCm release whose tracer sees graph replays (the libraries inside a PyTorch wheel may be older than the \
    system's), or turn graphs off.";

pub(super) fn check(analysis: &Analysis, health: &mut Health) {
    check_for_ops(&analysis.trace, health);
    check_graphs(analysis, health);
}

/// A source, and a pid in it.
pub(super) type Process = (usize, Option<i64>);

pub(super) fn process_of(trace: &Trace, call: usize) -> Process {
    let thread = &trace.threads[trace.calls.thread[call] as usize];
    (thread.source, thread.pid)
}

fn has_tag(source: &Source, wanted: &[&str]) -> bool {
    source.metadata.iter().any(|(tag, _)| wanted.contains(&tag.as_str()))
}

/// An export of ours says what its inputs lacked. One of a selection lacks more on purpose.
fn was_checked(source: &Source) -> bool {
    has_tag(source, &[Source::CHECKED_TAG, "rtl_selection", "selection"])
}

/// Whether it lacks no kernel that `health` does not already tell of: `rtl trace` sees every packet,
/// and counts those that it misses.
pub(super) fn is_known_whole(source: &Source) -> bool {
    was_checked(source) || has_tag(source, &["rtl_format_version"])
}

fn check_for_ops(trace: &Trace, health: &mut Health) {
    if !trace.gpus.is_empty() {
        return;
    }
    let launched = trace.calls.name.values().any(|name| name.contains("Launch"));
    let listing = trace.sources.iter().find_map(|source| source.thread_trace.as_ref());
    let cause = if listing.is_some_and(|it| it.is_only_sampled()) {
        "It holds PC samples: see `rtl att`, or the table `pc_samples` in SQL."
    } else if listing.is_some() {
        "It is a thread trace: see `rtl att`, or the `att_` tables in SQL."
    } else if launched {
        "Kernels were launched but none was recorded: the process may have ended before the tracer \
         flushed, or another profiler held the GPU."
    } else if trace.calls.id.is_empty() && trace.markers.id.is_empty() {
        "Nothing at all was recorded: the tracer may not have been loaded, or the GPU work ran in a \
         child process that wrote a file of its own."
    } else if trace.calls.id.is_empty() {
        "Only markers were recorded: the profiler may not have been asked for kernels, or the GPU \
         work ran in a child process."
    } else {
        "The host was recorded but launched nothing: the GPU work may have run in a child process, \
         or while tracing was stopped."
    };
    // RPD's tracers always record the GPU. The others are often asked for the host alone.
    // An export that has a grid unit was made from another format.
    let is_rpd = |source: &Source| source.format.is_rpd() && !has_tag(source, &["rtl_grid_unit"]);
    let host_only = !launched && !trace.calls.id.is_empty() && !trace.sources.iter().any(is_rpd);
    let severity = if host_only { Severity::Info } else { Severity::Warning };
    // `rtl trace` knows the cause, and has said so.
    if !trace.health.entries().iter().any(|finding| finding.code == "empty_capture") {
        health.record("no_ops", severity, 1, format!("The trace has no GPU ops. {cause}"));
    }
}

/// rocm-trace-lite notes its mode, and counts the packets that the mode made it pass over.
pub(super) fn check_mode(trace: &Trace, health: &mut Health) {
    for source in &trace.sources {
        let values = |wanted| {
            source
                .metadata
                .iter()
                .filter(move |(tag, _)| tag == wanted)
                .map(|(_, value)| value.trim())
        };
        let skipped = ["drop_batch_skip", "drop_lite_skip"].into_iter().flat_map(values);
        let skipped = skipped.filter_map(|count| count.parse().ok()).fold(0, u64::saturating_add);
        let mode = values("rtl_mode").next();
        let (count, what) = match mode {
            _ if skipped > 0 => (skipped, "skipped kernels"),
            Some("lite") if values("rtl_format_version").next().is_none() => {
                (1, "skips graph replays and most RCCL kernels")
            }
            _ => continue,
        };
        let detail = format!(
            "The tracer's mode ({}) {what}. Totals are too low, and their time looks idle. Record \
             again with `--mode full`.",
            mode.unwrap_or("not recorded")
        );
        health.record("capture_skips_kernels", Severity::Warning, count, detail);
    }
}

fn check_graphs(analysis: &Analysis, health: &mut Health) {
    let (trace, host) = (&analysis.trace, analysis.host_calls());
    if host.graph_launches.is_empty() {
        return;
    }
    // A launch at either end of a process's records may have run before or after its ops were.
    let mut of_threads = vec![None; trace.threads.len()];
    for call in trace.ops.call.iter().filter_map(|call| call.row()) {
        let start = trace.calls.start[call];
        widen(&mut of_threads[trace.calls.thread[call] as usize], (start, start));
    }
    let mut recorded = HashMap::<Process, _>::default();
    for (thread, span) in trace.threads.iter().zip(of_threads) {
        let known = recorded.entry((thread.source, thread.pid)).or_default();
        span.into_iter().for_each(|span| widen(known, span));
    }
    if recorded.values().all(Option::is_none) && !trace.gpus.is_empty() {
        return;
    }
    let was_checked: Vec<_> = trace.sources.iter().map(was_checked).collect();
    let launches = || {
        let all = host.graph_launches.iter().copied().zip(&host.replays);
        all.filter(|&(call, _)| !was_checked[process_of(trace, call).0])
    };
    let none_ran = launches().all(|(_, replay)| replay.ops == 0);
    let is_within = |call: usize| {
        recorded[&process_of(trace, call)]
            .is_none_or(|(first, last)| (first..last).contains(&trace.calls.start[call]))
    };
    let due = || launches().filter(|&(call, _)| none_ran || is_within(call));
    health.record(
        "graph_without_kernels",
        Severity::Error,
        due().filter(|(_, replay)| replay.ops == 0).count() as u64,
        format!("The trace is incomplete: graphs were launched, but none of their kernels was recorded. {RECORD_GRAPHS}"),
    );
    if trace.sources.iter().all(is_known_whole) {
        return;
    }
    let short = short_replays(trace, due().filter(|(_, replay)| replay.ops > 0).collect());
    health.record(
        "graph_too_few_kernels",
        Severity::Warning,
        short.max(unexplained_waits(analysis, host)).max(hollow_replays(analysis, host)),
        format!("The trace seems incomplete: graph replays have fewer kernels than they ran. {RECORD_GRAPHS}"),
    );
}

pub(super) fn widen(span: &mut Option<(i64, i64)>, (start, end): (i64, i64)) {
    *span = Some(span.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
}

/// Counts replays that have less than half the kernels of a like one, and end otherwise than it does.
/// A draft model's graph begins like the main model's, and is shorter, but also ends like it.
fn short_replays(trace: &Trace, replays: Vec<(usize, &Replay)>) -> u64 {
    let ops = &trace.ops;
    let likeness =
        |&(call, replay): &(usize, &Replay)| (trace.calls.thread[call], ops.name_key(replay.first));
    let mut fullest = HashMap::<_, &Replay>::default();
    for launch @ (_, replay) in &replays {
        let known = fullest.entry(likeness(launch)).or_insert(replay);
        *known = if replay.ops > known.ops { replay } else { known };
    }
    let is_short = |launch: &&(usize, &Replay)| {
        let (replay, full) = (launch.1, fullest[&likeness(launch)]);
        replay.ops * 2 < full.ops && ops.name_key(replay.last) != ops.name_key(full.last)
    };
    replays.iter().filter(is_short).count() as u64
}

/// Counts replays after which the host waited for a seemingly idle GPU for a quarter of the replay.
fn unexplained_waits(analysis: &Analysis, host: &HostCalls) -> u64 {
    let Trace { ops, calls, gpus, .. } = &analysis.trace;
    let unexplained = |gap: rtl_model::Gap| {
        let replay = host.replay_of(ops.call[gap.previous].row()?)?;
        let waits = host.waits_before(calls, ops.call[gap.next].row()?, gap.start);
        let idle_wait = time_blocked(calls, waits, gap.start);
        (idle_wait > (replay.total_ns / 4).max(UNEXPLAINED_WAIT_NS)).then_some(())
    };
    let long_gaps = (0..gpus.len())
        .flat_map(|gpu| analysis.trace.idle_gaps(gpu))
        .filter(|gap| gap.length() > UNEXPLAINED_WAIT_NS);
    let count = long_gaps.filter_map(unexplained).count();
    // One or two may be the host thread being descheduled.
    if count * 2 >= host.replays.len() { count as u64 } else { 0 }
}

/// Counts all replays if they consist mostly of long gaps that are in the same places every time.
/// A busy host delays kernels too, but now here and now there.
fn hollow_replays(analysis: &Analysis, host: &HostCalls) -> u64 {
    let inside = analysis.idle_totals().iter().filter(|total| total.graph == Some("inside"));
    let (gaps, idle_ns) = inside
        .fold((0, 0_i64), |sum, total| (sum.0 + total.gaps, sum.1.saturating_add(total.idle_ns)));
    let busy_ns: i64 = host.replays.iter().map(|replay| replay.total_ns).sum();
    let is_hollow = |idle_ns: i64| idle_ns / 2 > busy_ns && idle_ns / gaps > UNEXPLAINED_GAP_NS;
    if is_hollow(idle_ns) && is_hollow(recurring_gaps_ns(&analysis.trace, host)) {
        host.replays.len() as u64
    } else {
        0
    }
}

/// The time in gaps, if each replay had at each place the least gap that a like replay has there.
fn recurring_gaps_ns(trace: &Trace, host: &HostCalls) -> i64 {
    let ops = &trace.ops;
    let mut graphs = HashMap::<_, (i64, Vec<i64>)>::default();
    for (&call, replay) in host.graph_launches.iter().zip(&host.replays).filter(|it| it.1.ops > 1) {
        let own = (replay.first..=replay.last).filter(|&op| ops.call[op].row() == Some(call));
        let (replays, least) = graphs
            .entry((trace.calls.thread[call], ops.name_key(replay.first), replay.ops))
            .or_insert_with(|| (0, vec![i64::MAX; replay.ops - 1]));
        *replays += 1;
        let mut end = ops.end[replay.first];
        for (op, least) in own.skip(1).zip(least) {
            *least = (ops.start[op] - end).clamp(0, *least);
            end = end.max(ops.end[op]);
        }
    }
    let total = |(replays, least): (i64, Vec<i64>)| {
        // Too few to compare, so only what every place has in common counts.
        let floor = least.iter().copied().min().filter(|_| replays < COMPARABLE_REPLAYS);
        let gaps = least.iter().map(|&gap| floor.unwrap_or(gap));
        gaps.fold(0, i64::saturating_add).saturating_mul(replays)
    };
    graphs.into_values().map(total).fold(0, i64::saturating_add)
}
