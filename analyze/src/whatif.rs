//! What a change would buy.
//!
//! Where launches are missing, a long gap may be a cost that follows the op before it, or a host
//! that would be just as late. Both are replayed, and the answer is the range between them.

mod change;
mod limit;
mod steps;

use std::ops::Range;

use crate::distribution::percent;
use crate::replay::{Cycle, Edits, Replay};
use crate::tables::table;
use crate::{Analysis, CriticalShare, threads, units};
pub use change::{Change, ChangeError, Roof, Speedup, WhatIfChange};
pub use steps::WhatIfPhase;

table! {
    /// The run before and after a change.
    pub struct WhatIfRun in "whatif" {
        /// `overview.span_ns`.
        before_ns: i64,
        /// The same, as predicted.
        after_ns: i64,
        /// `before_ns - after_ns`.
        saved_ns: i64,
        /// `saved_ns` as a percentage of `before_ns`.
        saved_percent: Option<f64>,
        /// Less than `saved_ns` where launches are missing, and the gaps before their ops decide.
        least_saved_ns: i64,
        /// What has most of the critical path afterwards: `host`, `gaps`, or a `kind` of `critical_path`.
        limit_kind: Option<&'static str>,
        /// For ops, their short name; for a host that is never late, `the host's start-up`.
        limit_name: Option<String>,
        /// Its share of that path.
        limit_percent: Option<f64>,
        /// For the host, the part of that share in which the GPU is busy all the same.
        limit_busy_percent: Option<f64>,
    }
}

pub struct WhatIf {
    pub run: WhatIfRun,
    pub changes: Vec<WhatIfChange>,
    pub phases: Vec<WhatIfPhase>,
    /// The critical path after the change.
    pub split: Vec<CriticalShare>,
    /// What the trace leaves open, in sentences.
    pub notes: Vec<String>,
}

impl Analysis {
    pub fn what_if(&self, change: &Change) -> Result<WhatIf, ChangeError> {
        let (edits, changes) = change.resolve(self)?;
        let mut edits = vec![edits];
        if self.dependencies().has_unexplained_gaps() {
            edits.push(Edits { blames_host: true, ..edits[0].clone() });
        }
        let replays = threads::map(&edits, |edits| {
            Replay::of(self, edits).map(|it| (self.span_after(&it), it))
        });
        let mut replays = replays.into_iter().collect::<Result<Vec<_>, _>>()?;
        replays.sort_by_key(|&(after_ns, _)| after_ns);
        let ((after_ns, best), (most_ns, _)) = (&replays[0], &replays[replays.len() - 1]);
        let (mut run, split) =
            threads::both(|| self.outcome(best, *after_ns), || self.split_of(best));
        run.least_saved_ns = run.before_ns - most_ns;
        Ok(WhatIf {
            run,
            changes,
            phases: self.phases_after(best),
            split,
            notes: self.replay_notes(),
        })
    }

    /// As [`Self::what_if`], for a trace whose gaps are explained, with no more than a finding needs.
    pub(crate) fn predict(&self, edits: &Edits) -> Result<(WhatIfRun, Vec<WhatIfPhase>), Cycle> {
        let replay = Replay::of(self, edits)?;
        Ok((self.outcome(&replay, self.span_after(&replay)), self.phases_after(&replay)))
    }

    /// Whether the trace shows why its GPUs were idle, so that a replay has one answer.
    pub fn shows_launches(&self) -> bool {
        let unknown = self.idle_totals().iter().find(|total| total.cause == "unknown");
        !self.launch_latency().is_empty()
            && unknown.is_none_or(|total| total.percent < Some(1.0))
            && !self.dependencies().hosts.all.is_empty()
    }

    fn outcome(&self, replay: &Replay<'_>, after_ns: i64) -> WhatIfRun {
        let before_ns = self.overview().span_ns.unwrap_or(0);
        let saved_ns = before_ns - after_ns;
        WhatIfRun {
            before_ns,
            after_ns,
            saved_ns,
            saved_percent: percent(saved_ns, before_ns),
            least_saved_ns: saved_ns,
            ..self.limit_of(replay)
        }
    }

    fn span_after(&self, replay: &Replay<'_>) -> i64 {
        let (ops, recorded) = (&self.trace.ops, &self.trace.recorded);
        let of_gpu = |gpu: usize| {
            let moved = |(time, extent): (&Range<i64>, &Option<(usize, usize)>)| {
                let Some((first, last)) = *extent else { return time.clone() };
                // A selection's stretch may begin with the gap before its first op.
                let start = replay.start(first).saturating_sub(ops.start[first] - time.start);
                start.max(self.run_start(gpu)).min(replay.end(last))..replay.end(last)
            };
            recorded.stretches(gpu).iter().zip(replay.extents(gpu)).map(moved).collect()
        };
        let stretches: Vec<Vec<_>> = (0..self.trace.gpus.len()).map(of_gpu).collect();
        self.span_of(|gpu| &stretches[gpu]).unwrap_or(0)
    }

    /// Whether a replay takes ranks that it does not have to gain as much as those that it has.
    pub(crate) fn assumes_other_ranks(&self) -> bool {
        self.narrowing.leaves_out_ranks || self.unmatched_communication_ns().is_some()
    }

    /// The time in communication that a replay has no other rank for, if that is enough to matter.
    fn unmatched_communication_ns(&self) -> Option<i64> {
        let (graph, trace, roles) = (self.dependencies(), &self.trace, self.roles());
        let is_unmatched = |&op: &usize| {
            roles[trace.ops.name_key(op)] == crate::Role::Communication
                && !graph.node(op).member.is_some()
        };
        let recorded = (0..trace.gpus.len()).flat_map(|gpu| trace.recorded.ops(gpu));
        let unmatched = recorded.filter(is_unmatched).map(|op| trace.ops.duration(op)).sum();
        (unmatched > self.spans_ns() / 100).then_some(unmatched)
    }

    fn replay_notes(&self) -> Vec<String> {
        let graph = self.dependencies();
        let record = "Record the HIP calls too, as rtl trace does by default and rocprofv3 with --hip-trace.";
        let launches = if graph.hosts.clocks_disagree {
            Some(
                "Ops start before they were launched, so the host's clock and the GPU's disagree, and the \
                 launches are ignored. The gain is less wherever the host cannot keep up."
                    .to_owned(),
            )
        } else if graph.hosts.all.is_empty() {
            Some(format!(
                "The trace does not link ops to their launches, so a long gap may be the host's or not, \
                 and the gain is less wherever the host cannot keep up. {record}"
            ))
        } else {
            let note = "Some ops have no launch in the trace, so the long gaps before them may be the host's or not.";
            graph
                .has_unexplained_gaps()
                .then(|| format!("{note} Trace every API that launches work."))
        };
        let ranks = if self.narrowing.leaves_out_ranks {
            let note = "The selection leaves out some ranks. Waiting for them is replayed as work, as if they gained alike.";
            Some(format!("{note} Select every GPU."))
        } else {
            self.unmatched_communication_ns().map(|ns| {
                let (within, advice) = match self.communication().iter().any(|it| it.unmatched > 0) {
                    true => ("trace", "Give the files of all ranks."),
                    false => ("selection", "Select a longer time."),
                };
                format!(
                    "Communication with no counterpart in the {within} takes {}. Its waiting is replayed as work, \
                     as if the other ranks gained alike. {advice}",
                    units::duration(ns as f64)
                )
            })
        };
        let counters = self.is_counter_run().then(|| {
            "The profiler ran the kernels one by one to read their counters, so the time between them is its own.".to_owned()
        });
        let missing = self.health().iter().any(|row| row.severity == "error");
        let missing = missing.then(|| {
            "The trace is incomplete, and work that it lacks looks like idle time.".to_owned()
        });
        [launches, ranks, counters, missing].into_iter().flatten().collect()
    }
}
