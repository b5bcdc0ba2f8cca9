//! Whether the trace can be trusted.

mod capture;
mod launches;
mod lost_time;
mod ranks;
mod timing;

use std::cmp::Reverse;

use rtl_model::{Health, Trace};

use crate::Analysis;
use crate::tables::table;

table! {
    /// One row per kind of thing that was dropped, repaired, guessed or left unmatched, gravest first.
    pub struct HealthRow in "health" {
        /// A stable name for the kind.
        code: &'static str,
        /// `info` (the numbers stand), `warning` (some may mislead) or `error` (part of the trace is lost).
        severity: &'static str,
        /// How often it was seen.
        occurrences: i64,
        /// What it does to the numbers, and what to do about it.
        detail: String,
    }
}

/// Notes the launches whose kernels are missing, and takes their time out of what was recorded.
pub(crate) fn leave_out_lost_kernels(trace: &mut Trace) {
    let mut health = Health::default();
    let mut lost = launches::check(trace, &mut health);
    trace.health.merge_unknown(&health);
    lost.extend(crate::host::empty_graph_launches(trace));
    lost_time::leave_out(trace, lost);
}

impl Analysis {
    pub fn health(&self) -> &[HealthRow] {
        self.cached_rows(|| {
            let mut health = self.trace.health.clone();
            // An export carries what these found in its inputs.
            health.merge_unknown(self.trace_checks());
            health.merge(&self.step_table().health);
            health.merge(&self.framework().health);
            let mut findings = health.entries().to_vec();
            findings.sort_by_key(|finding| Reverse(finding.severity));
            let rows = findings.into_iter().map(|finding| HealthRow {
                code: finding.code,
                severity: finding.severity.as_str(),
                occurrences: finding.occurrences as i64,
                detail: finding.detail,
            });
            rows.collect()
        })
    }

    /// Without those that may no longer hold once the export is read beside other files.
    pub(crate) fn checks_for_export(&self) -> Health {
        const OF_THE_RUN: [&str; 7] = [
            "no_capture_trace",
            "replay_unmatched",
            "no_ops",
            "short_rank",
            "rank_skew",
            "collectives_unmatched",
            "gpu_clocks_differ",
        ];
        let mut health = self.trace_checks().clone();
        health.retain(|it| !OF_THE_RUN.contains(&it.code));
        health
    }

    /// A selection inherits these from the whole trace, since it lacks work on purpose.
    pub(crate) fn trace_checks(&self) -> &Health {
        self.cache.trace_checks.get_or_init(|| {
            let mut health = Health::default();
            capture::check_mode(&self.trace, &mut health);
            timing::check_overlap_of_files(self, &mut health);
            if self.narrowing.outline.is_none() {
                capture::check(self, &mut health);
                ranks::check(self, &mut health);
            }
            timing::check(self, &mut health);
            self.operator_launchers().into_iter().for_each(|it| health.merge(&it.health));
            health
        })
    }
}
