//! Which of a GPU's gaps were not recorded.

use std::ops::Range;

use super::Gap;
use crate::{Health, Severity, Trace};

/// Ops that were queued before a pause still run in it, and follow each other more closely than this.
const QUEUED_GAP_NS: i64 = 1_000_000;
/// No launch onto an idle GPU takes this long to start.
const BACKLOG_NS: i64 = 1_000_000;
/// How far into a stretch a backlog is looked for.
const EARLY_OPS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    /// By the profiler or its user.
    Stopped,
    /// By the workload.
    Paused,
    Between,
    Backlog,
}

const STOPPED: &str = "recording_paused";
const PAUSED: &str = "paused_by_workload";

pub(super) fn is_pause(code: &str) -> bool {
    [STOPPED, PAUSED].contains(&code)
}

impl Cause {
    pub(super) fn record(self, health: &mut Health) {
        let (code, what) = match self {
            Self::Stopped => (STOPPED, "Recording was stopped and started again."),
            Self::Paused => (PAUSED, "The program paused recording through roctx."),
            Self::Between => {
                ("several_recordings", "A GPU was recorded at several separate times.")
            }
            Self::Backlog => (
                "earlier_work_missing",
                "The first op of a queue waited long after its launch, almost certainly behind \
                 earlier work that is not in the file.",
            ),
        };
        let detail = format!("{what} That time is neither busy nor idle; `recorded` has the rest.");
        health.record(code, Severity::Info, 1, detail);
    }
}

/// The holes among `rows`, ascending, and the causes of those that the file does not state as
/// `missing`. `pauses` are ordered by their ends.
pub(super) fn find(
    trace: &Trace,
    rows: Range<usize>,
    pauses: &[(Range<i64>, Cause)],
    missing: &[Range<i64>],
) -> (Vec<Range<i64>>, Vec<Cause>) {
    let Trace { ops, calls, .. } = trace;
    let (mut holes, mut causes) = (Vec::new(), Vec::new());
    let mut first = rows.start;
    if pauses.is_empty() && missing.is_empty() {
        // Only the first gaps can be holes, so the others are not visited.
        let early = ops.gaps(rows).take_while(|gap| gap.next < first + EARLY_OPS);
        let backlogs = early.filter(|&gap| is_backlog(trace, first, gap));
        return backlogs.map(|gap| (gap.start..gap.end, Cause::Backlog)).unzip();
    }

    let mut missing = missing.to_vec();
    missing.sort_by_key(|time| time.end);
    let (mut pauses, mut missing) = (pauses.iter().peekable(), missing.iter().peekable());
    let launch = |op: usize| {
        ops.call[op].row().map_or(ops.start[op], |call| calls.start[call].min(ops.start[op]))
    };
    for gap in ops.gaps(rows) {
        let mut cause = None;
        // A host that runs ahead has the ops of before a pause run on beyond it.
        while let Some((time, of)) = pauses.next_if(|(time, _)| time.end <= launch(gap.next)) {
            // A gap that is nearly all outside the pause is known to be idle.
            let explains = matches!(of, Cause::Between)
                || time.end.saturating_sub(time.start) >= gap.length() / 10;
            cause = (launch(gap.next - 1) < time.end && explains).then_some(*of).or(cause);
        }
        let during = pauses.peek().filter(|(time, _)| {
            gap.end.min(time.end).saturating_sub(gap.start.max(time.start))
                > QUEUED_GAP_NS.max(gap.length() / 10)
        });
        let cause = cause.or(during.map(|&&(_, cause)| cause));
        let mut stated_end = None;
        while let Some(time) = missing.next_if(|time| time.end <= gap.end) {
            stated_end = Some(time.end).filter(|&end| end > gap.start);
        }
        if missing.peek().is_some_and(|time| time.start < gap.end) {
            stated_end = Some(gap.end);
        }
        match cause {
            Some(cause) => causes.push(cause),
            None if stated_end.is_some() => {}
            None if is_backlog(trace, first, gap) => causes.push(Cause::Backlog),
            None => continue,
        }
        holes.push(gap.start..stated_end.filter(|_| cause.is_none()).unwrap_or(gap.end));
        first = gap.next;
    }
    (holes, causes)
}

/// Whether the op after `gap` is the first of its queue since `first`, and had been launched for
/// most of a gap that dwarfs all that was recorded before it.
fn is_backlog(trace: &Trace, first: usize, gap: Gap) -> bool {
    let Trace { ops, calls, .. } = trace;
    let is_queued = |call: usize| gap.end - calls.end[call] > gap.length() / 2;
    gap.next < first + EARLY_OPS
        && gap.length() >= BACKLOG_NS
        && gap.length() / 10 > gap.start - ops.start[first]
        && ops.call[gap.next].row().is_some_and(is_queued)
        && (first..gap.next).all(|op| ops.queue.get(op) != ops.queue.get(gap.next))
        && !may_wait_for_another_gpu(trace, gap)
}

/// Whether another GPU of the same file ran something in the second half of `gap`.
fn may_wait_for_another_gpu(trace: &Trace, gap: Gap) -> bool {
    let (ops, own) = (&trace.ops, &trace.gpus[trace.gpu_of(gap.next)]);
    let (middle, late) = (gap.end - gap.length() / 2, gap.end - gap.length() / 10);
    let others =
        trace.gpus.iter().filter(|gpu| gpu.number != own.number && gpu.sources == own.sources);
    let mut begun = others.flat_map(|gpu| gpu.ops.clone().take_while(|&op| ops.start[op] < late));
    begun.any(|op| ops.end[op] > middle)
}
