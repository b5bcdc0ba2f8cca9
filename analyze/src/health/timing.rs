//! Signs that timestamps are wrong.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rtl_model::{Gpu, Health, OpKind, Severity, Trace};

use crate::{Analysis, GpuTime, Role, units};

/// Neighbouring kernels overlap by microseconds in healthy traces. An overrun counts from here.
const OVERRUN_FLOOR_NS: i64 = 10_000_000;
/// And only if it is this many percent of the time of the GPU's other ops.
const OVERRUN_PERCENT: i64 = 5;
/// A suspect lasts this many times as long as its kernel usually does.
const SUSPECT_FACTOR: f64 = 20.0;
/// With little or nothing after it to overrun, it must be this many times as long, and last a second.
const LONE_SUSPECT_FACTOR: f64 = 1000.0;
/// Healthy tracers map the GPU's clock to the host's no better than this.
const CLOCK_TOLERANCE_NS: i64 = 50_000;
/// Loading a code object delays one launch by seconds, but not every launch by this much.
const IMPLAUSIBLE_DELAY_NS: i64 = 10_000_000_000;
/// The processes of one run may take turns on the GPUs, but not with a minute between them.
const RUNS_APART_NS: i64 = 60_000_000_000;

pub(super) fn check(analysis: &Analysis, health: &mut Health) {
    check_durations(analysis, health);
    check_causality(&analysis.trace, health);
    check_promptness(analysis, health);
    check_overlap_of_gpus(analysis.gpu_time(), health);
    check_markers(analysis, health);
    health.record(
        "barriers_count_as_busy",
        Severity::Info,
        analysis.trace.ops.kind.iter().filter(|&&kind| kind == OpKind::Barrier).count() as u64,
        "The tracer recorded barrier packets. They only wait, but like every op they count as busy \
         time, and as compute. Category `barrier` shows how much.",
    );
}

fn check_durations(analysis: &Analysis, health: &mut Health) {
    let long = analysis.kernel_stats().iter().filter(|stat| stat.max_ns >= OVERRUN_FLOOR_NS);
    // The median of one or two calls says nothing of what is usual.
    let usual: HashMap<_, _> =
        long.map(|stat| (&*stat.name, (stat.calls > 2).then_some(stat.median_ns))).collect();
    if usual.is_empty() {
        return;
    }
    let (trace, names) = (&analysis.trace, analysis.names());
    let ops = &trace.ops;
    let is_impossible = |op: usize, gpu: &Gpu, time: &GpuTime| {
        let duration = ops.duration(op);
        let times_usual =
            usual[ops.name.value(ops.name_key(op))].map(|median| duration as f64 / median);
        let others_ns = time.total_ns - duration;
        let launch = ops.call[op].row().map(|call| trace.calls.start[call]);
        if launch.is_some_and(|launch| {
            launch - ops.start[op] >= OVERRUN_FLOOR_NS.max(duration / 2) && launch < ops.end[op]
        }) {
            return true;
        }
        // A collective spins while it waits, and a copy engine runs beside the queue.
        if names[ops.name_key(op)].role != Role::Compute || ops.kind[op] != OpKind::Kernel {
            return false;
        }
        let next_on_queue =
            (op + 1..gpu.ops.end).find(|&next| ops.queue.get(next) == ops.queue.get(op));
        let overrun = next_on_queue.map(|next| ops.end[op] - ops.start[next]);
        let overruns_far = overrun >= Some(OVERRUN_FLOOR_NS.max(others_ns / 100 * OVERRUN_PERCENT));
        let is_outlandish =
            duration >= others_ns.max(1_000_000_000) && times_usual >= Some(LONE_SUSPECT_FACTOR);
        (overruns_far && times_usual.is_none_or(|times| times >= SUSPECT_FACTOR))
            || (is_outlandish && overrun.is_none_or(|overrun| overrun > CLOCK_TOLERANCE_NS))
    };
    let of_gpus = trace.gpus.iter().zip(analysis.gpu_time());
    let impossible: Vec<_> = of_gpus
        .flat_map(|(gpu, time)| {
            gpu.ops.clone().filter(move |&op| {
                ops.duration(op) >= OVERRUN_FLOOR_NS && is_impossible(op, gpu, time)
            })
        })
        .collect();
    if let Some(&worst) = impossible.iter().max_by_key(|&&op| ops.duration(op)) {
        let detail = format!(
            "An op seems to last far longer than it can have: {} (id {}) takes {}. Its timestamps are \
             probably corrupt, which inflates its total and the GPU's busy time. Trust medians, or \
             record again.",
            names[ops.name_key(worst)].short,
            ops.id.get(worst),
            units::duration(ops.duration(worst) as f64),
        );
        health.record("impossible_duration", Severity::Warning, impossible.len() as u64, detail);
    }
}

fn check_causality(trace: &Trace, health: &mut Health) {
    let Trace { ops, calls, markers, gpus, .. } = trace;
    let add = |a: (u64, u64, i64), b: (u64, u64, i64)| (a.0 + b.0, a.1 + b.1, a.2.max(b.2));
    let (call_starts, marker_starts) = (&calls.start[..], &markers.start[..]);
    let of_gpu = |gpu: &Gpu| {
        let links = ops.call[gpu.ops.clone()].iter().zip(&ops.marker[gpu.ops.clone()]);
        let leads = links.zip(&ops.start[gpu.ops.clone()]).filter_map(|((call, marker), start)| {
            let of_call = call.row().map(|call| call_starts[call]);
            Some(of_call.or_else(|| marker.row().map(|marker| marker_starts[marker]))? - start)
        });
        let early = leads.filter(|&lead| lead > 0);
        early.map(|lead| (1, u64::from(lead > CLOCK_TOLERANCE_NS), lead)).fold((0, 0, 0), add)
    };
    let (count, beyond_tolerance, worst) = gpus.par_iter().map(of_gpu).reduce(|| (0, 0, 0), add);
    let systematic = beyond_tolerance > 0 && beyond_tolerance * 100 >= ops.id.len() as u64;
    let detail = format!(
        "Ops start before they were launched, by up to {}, so the host's and the GPU's clocks disagree. \
         Durations and phases found by launch stand; idle causes and launch latency are off by as much. \
         The tracer's conversion of times can do this, and so can a suspended machine or a stepped clock.",
        units::duration(worst as f64)
    );
    health.record(
        "clocks_disagree",
        if systematic { Severity::Warning } else { Severity::Info },
        count,
        detail,
    );
}

/// No queue is so long that every op waits longer than the whole trace lasts.
fn check_promptness(analysis: &Analysis, health: &mut Health) {
    let Trace { ops, calls, gpus, .. } = &analysis.trace;
    for (gpu, time) in gpus.iter().zip(analysis.gpu_time()).filter(|_| !calls.id.is_empty()) {
        let delays = || {
            gpu.ops.clone().filter_map(|op| Some(ops.start[op] - calls.start[ops.call[op].row()?]))
        };
        let is_late = delays().all(|delay| delay > time.span_ns.max(IMPLAUSIBLE_DELAY_NS));
        if let Some(least) = is_late.then(|| delays().min()).flatten() {
            let detail = format!(
                "No op starts within {} of its launch, so the host's and the GPU's clocks disagree. \
                 Durations and phases found by launch stand; idle causes and launch latency do not. \
                 The tracer's conversion of times can do this, and so can a suspended machine or a stepped clock.",
                units::duration(least as f64)
            );
            health.record("clocks_disagree", Severity::Warning, gpu.ops.len() as u64, detail);
        }
    }
}

fn check_overlap_of_gpus(times: &[GpuTime], health: &mut Health) {
    let Some(first) = times.iter().find(|time| time.comm_ns > 0) else { return };
    let is_disjoint = |time: &&GpuTime| {
        time.comm_ns > 0 && (time.start_ns > first.end_ns || time.end_ns < first.start_ns)
    };
    health.record(
        "gpu_clocks_differ",
        Severity::Warning,
        times.iter().filter(is_disjoint).count() as u64,
        "GPUs that communicate were never active at the same time, so their hosts' clocks are not \
         aligned, or the files are of different runs. Each GPU's own numbers stand; the overall span \
         and --from and --to do not, and waits are estimated from durations alone.",
    );
}

/// For GPUs that do not communicate, and so give no sign of being one run.
pub(super) fn check_overlap_of_files(analysis: &Analysis, health: &mut Health) {
    let Trace { gpus, sources, .. } = &analysis.trace;
    let mut all = Vec::from_iter(gpus.iter().zip(analysis.gpu_time()));
    if all.iter().any(|(_, time)| time.comm_ns > 0) {
        return;
    }
    all.sort_by_key(|(_, time)| time.start_ns);
    let (mut firsts, mut seen, mut end) = (Vec::new(), HashSet::default(), i64::MIN);
    for (gpu, time) in all {
        let is_new = gpu.sources.iter().all(|source| !seen.contains(source));
        if time.start_ns.saturating_sub(RUNS_APART_NS) > end && is_new {
            firsts.extend(gpu.sources.first().map(|&source| &*sources[source].path));
        }
        seen.extend(gpu.sources.iter().copied());
        end = end.max(time.end_ns);
    }
    health.record_runs(&firsts);
}

fn check_markers(analysis: &Analysis, health: &mut Health) {
    let Trace { ops, markers, gpus, .. } = &analysis.trace;
    let ranges = || markers.rows().filter(|&marker| markers.end[marker] > markers.start[marker]);
    let by_window = analysis.steps().iter().any(|step| step.method == "window");
    if gpus.is_empty() || by_window || ops.marker.iter().any(|marker| marker.is_some()) {
        return;
    }
    let (start, end) = (analysis.overview().start_ns, analysis.overview().end_ns);
    let during_ops = ranges()
        .any(|marker| Some(markers.start[marker]) < end && Some(markers.end[marker]) > start);
    let has_links = ops.call.iter().any(|call| call.is_some());
    health.record(
        "markers_match_nothing",
        if has_links || !during_ops { Severity::Warning } else { Severity::Info },
        ranges().count() as u64,
        "No op is known to have been launched inside any marker, so the markers say nothing about GPU \
         time. Open them on the thread that launches the kernels, and record the launch calls too.",
    );
}
