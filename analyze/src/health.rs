use std::cmp::Reverse;

use rtl_model::{Health, Severity, Trace};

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

impl Analysis {
    pub fn health(&self) -> &[HealthRow] {
        self.cache.health.get_or_init(|| {
            let mut health = self.trace.health.clone();
            check_for_ops(&self.trace, &mut health);
            health.merge(&self.step_table().health);
            let mut findings = health.findings().to_vec();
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
}

fn check_for_ops(trace: &Trace, health: &mut Health) {
    if !trace.gpus.is_empty() {
        return;
    }
    let launched = trace.calls.name.values().any(|name| name.contains("Launch"));
    let cause = if launched {
        "Kernels were launched but none was recorded: the process may have ended before the tracer \
         flushed, or another profiler held the GPU."
    } else if trace.calls.id.is_empty() && trace.markers.id.is_empty() {
        "Nothing at all was recorded: the tracer may not have been loaded, or the GPU work ran in a \
         child process that wrote a file of its own."
    } else {
        "The host was recorded but launched nothing: the GPU work may have run in a child process, \
         or while tracing was stopped."
    };
    health.record("no_ops", Severity::Warning, 1, format!("The trace has no GPU ops. {cause}"));
}
