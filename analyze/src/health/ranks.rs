//! Signs that the ranks of a run were not all recorded, or not for the same time.

use foldhash::HashSet;
use itertools::Itertools;
use rtl_model::{Health, Severity};

use crate::{Analysis, GpuTime, units};

/// Skew is worth a warning once it is this many percent of a rank's span.
const SKEW_PERCENT: i64 = 10;

pub(super) fn check(analysis: &Analysis, health: &mut Health) {
    check_for_missing(analysis, health);
    check_for_short(analysis, health);
    let rows = analysis.communication();
    let times = analysis.gpu_time();
    let span =
        |gpu| times.binary_search_by_key(&gpu, |time| time.gpu).map_or(0, |it| times[it].span_ns);
    let skewed = || rows.iter().filter(|row| row.skew_ns > span(row.gpu) / 100 * SKEW_PERCENT);
    if let Some(worst) = skewed().max_by_key(|row| row.skew_ns) {
        let detail = format!(
            "Ranks were not traced over the same time: GPU {} spent {} in collectives while another \
             was not being traced, most likely waiting for it. `communication` leaves that out; kernel \
             totals and `gpu_time` include it. Use --from and --to, or start tracing after a barrier.",
            worst.gpu,
            units::duration(worst.skew_ns as f64)
        );
        health.record("rank_skew", Severity::Warning, skewed().count() as u64, detail);
    }
    health.record(
        "collectives_unmatched",
        Severity::Info,
        rows.iter().map(|row| row.unmatched as u64).sum(),
        "Communication ops have no counterpart on every other rank, so their waiting cannot be told \
         from their transfer. Give the files of all ranks, recorded over the same time.",
    );
}

fn check_for_missing(analysis: &Analysis, health: &mut Health) {
    const EFFECT: &str = "Totals are too low, and the straggler may be among the missing. Check that \
        every rank was traced, and that all their files were given.";
    let trace = &analysis.trace;
    let with_ops: HashSet<_> = trace.gpus.iter().flat_map(|gpu| &gpu.sources).collect();
    let empty: Vec<_> =
        (0..trace.sources.len()).filter(|source| !with_ops.contains(source)).collect();
    let ranks: Vec<_> = analysis.communication().iter().map(|row| row.gpu).collect();
    let (Some(&first), Some(&last)) = (ranks.first(), ranks.last()) else { return };
    let present = ranks.len() as i64;
    let holes = last - first + 1 - present;
    // Every second GPU of a machine is a choice. Seven of eight is an accident.
    if holes > 0 && holes * 2 < present && !ranks.len().is_power_of_two() {
        let missing = (first..last).filter(|gpu| ranks.binary_search(gpu).is_err()).join(", ");
        let detail =
            format!("GPU {missing} has no collectives, though those around it do. {EFFECT}");
        health.record("missing_rank", Severity::Warning, holes as u64, detail);
    } else if present % 8 == 7 {
        let detail = format!(
            "{present} GPUs communicate, so one of {} is probably missing. {EFFECT}",
            present + 1
        );
        health.record("missing_rank", Severity::Warning, 1, detail);
    } else if let Some(&source) = empty.first() {
        // A launcher or a data loader leaves such a file in a healthy run too.
        let launched = |thread: usize| trace.threads[thread].source == source;
        let launches =
            |call: usize| trace.calls.name.get(call).is_some_and(|name| name.contains("Launch"));
        let lost = trace
            .calls
            .rows()
            .any(|call| launched(trace.calls.thread[call] as usize) && launches(call));
        let severity =
            if lost || !ranks.len().is_power_of_two() { Severity::Warning } else { Severity::Info };
        let name = trace.sources[source].path.file_name().unwrap_or_default().display();
        let detail =
            format!("{name} has no GPU ops. If it is a rank's, that rank is missing. {EFFECT}");
        health.record("missing_rank", severity, empty.len() as u64, detail);
    }
}

fn check_for_short(analysis: &Analysis, health: &mut Health) {
    let communicates = |time: &&GpuTime| time.comm_ns > 0;
    let mut ranks: Vec<_> = analysis.gpu_time().iter().filter(communicates).collect();
    let mut findings = analysis.trace.health.entries().iter().chain(health.entries());
    let is_one_run = findings.all(|finding| finding.code != "several_runs");
    if ranks.is_empty() && analysis.trace.sources.len() > 1 && is_one_run {
        ranks = analysis.gpu_time().iter().collect();
    }
    ranks.sort_by_key(|time| time.ops);
    let Some(&usual) = ranks.get(ranks.len() / 2) else { return };
    let mut short = ranks
        .iter()
        .filter(|time| time.ops * 2 <= usual.ops && time.span_ns < usual.span_ns / 3 * 2);
    if let Some(shortest) = short.next() {
        let detail = format!(
            "GPU {} has {} over {}, where most have {} over {}. Its process may have died, or its \
             tracer stopped early, so sums over GPUs are too low. Record again, or narrow with --to or --gpu.",
            shortest.gpu,
            units::counted(shortest.ops, "op"),
            units::duration(shortest.span_ns as f64),
            units::count(usual.ops),
            units::duration(usual.span_ns as f64),
        );
        health.record("short_rank", Severity::Warning, 1 + short.count() as u64, detail);
    }
}
