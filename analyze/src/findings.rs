//! The few things most worth fixing, ranked by what a fix would buy.
//!
//! A finding has no figure of its own: its query returns each, from the table that it comes from.

mod gains;
mod idle;
mod kernels;
mod operators;
mod ranks;
mod stacks;
mod steps;

use std::cmp::Reverse;

use crate::distribution::percent;
use crate::tables::table;
use crate::{Analysis, threads};

const MAX_FINDINGS: usize = 5;
/// Health codes after which idle time may really be work that was not recorded.
const MISSING_WORK: [&str; 4] = [
    "launches_without_kernels",
    "graph_without_kernels",
    "graph_too_few_kernels",
    "capture_skips_kernels",
];

table! {
    /// At most five things worth fixing, by `gain_ns` or else `at_stake_ns`. A reason to doubt the trace comes before all.
    pub struct Finding in "findings" {
        /// Its place, from 1.
        rank: i64,
        /// A stable name for the kind.
        code: &'static str,
        /// What is wrong, in a line.
        title: String,
        /// The time that it takes on the average GPU. On a single GPU, no fix can save more.
        at_stake_ns: Option<i64>,
        /// `at_stake_ns` as a percentage of the average GPU's span. NULL for `late_rank`, whose time is a process's.
        percent: Option<f64>,
        /// The figures behind it.
        evidence: String,
        /// What to try.
        advice: String,
        /// SQL that returns `at_stake_ns`, `percent` and the figures of the evidence.
        query: String,
        /// How much shorter the run would be with the fix that `prediction` names. NULL where the trace
        /// lacks the launches, or the finding has no fix that can be replayed.
        gain_ns: Option<i64>,
        /// `gain_ns` as a percentage of `overview.span_ns`.
        gain_percent: Option<f64>,
        /// The fix, its gain and what limits the run next, in a sentence.
        prediction: Option<String>,
        /// The flags with which `rtl whatif` predicts the same, if it has such, quoted for a shell.
        whatif: Option<String>,
    }
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Trace,
    /// As in `idle_totals`.
    Gaps {
        cause: &'static str,
        graph: Option<&'static str>,
    },
    /// By its short name.
    Kernel(String),
    /// By the row of `framework_shapes` that has most of its headroom.
    Operator(usize),
    /// All ops of a role.
    Ops(crate::Role),
    /// A straggler.
    Gpu(i64),
    /// By its id.
    Step(i64),
    WarmUp,
}

type Found = (Finding, Subject);

#[derive(Default)]
pub(crate) struct Findings {
    rows: Vec<Finding>,
    subjects: Vec<Subject>,
}

/// Turns times that are summed over GPUs into findings, if they are large enough to matter.
#[derive(Clone, Copy)]
struct Scale {
    gpus: i64,
    spans_ns: i64,
}

impl Scale {
    /// The finding's query is the start of one, which selects its stake from the SQL `sum`.
    fn stake(
        self,
        code: &'static str,
        summed_ns: i64,
        sum: &str,
        min_percent: f64,
    ) -> Option<Finding> {
        const SPANS: &str = "(SELECT sum(span_ns) FROM gpu_time)";
        // Ops that overlap may add up to more than there is.
        let (summed_ns, sum) =
            if summed_ns > self.spans_ns { (self.spans_ns, SPANS) } else { (summed_ns, sum) };
        Some(Finding {
            code,
            at_stake_ns: Some(summed_ns / self.gpus.max(1)),
            percent: Some(percent(summed_ns, self.spans_ns).filter(|&share| share >= min_percent)?),
            query: format!("SELECT {}, 100.0 * {sum} / {SPANS} AS percent", self.per_gpu(sum)),
            ..Finding::default()
        })
    }

    fn per_gpu(self, sum: &str) -> String {
        match self.gpus {
            1 => format!("{sum} AS at_stake_ns"),
            gpus => format!("{sum} / {gpus} AS at_stake_ns"),
        }
    }
}

impl Analysis {
    pub fn findings(&self) -> &[Finding] {
        &self.found().rows
    }

    /// Beside [`Self::findings`].
    pub fn finding_subjects(&self) -> &[Subject] {
        &self.found().subjects
    }

    /// Whether the profiler ran the kernels one by one to read their counters, so that the time
    /// between them is its own.
    pub fn is_counter_run(&self) -> bool {
        !self.trace.counters.op_id.is_empty()
    }

    /// Whether the trace has steps of a language model that is being served.
    pub fn serves_requests(&self) -> bool {
        self.steps().iter().any(crate::Step::serves_requests)
    }

    fn found(&self) -> &Findings {
        self.cached(|| {
            // The replays come last, but their graph needs few of the tables.
            let may_replay = !self.trace.calls.id.is_empty() && !self.is_counter_run();
            threads::both(|| may_replay.then(|| self.dependencies()), || self.find()).1
        })
    }

    fn find(&self) -> Findings {
        self.prepare();
        let scale = Scale { gpus: self.overview().gpus, spans_ns: self.spans_ns() };
        let has =
            |code: &str| self.health().iter().any(|row| row.code == code && row.severity != "info");
        let missing_work = MISSING_WORK.into_iter().find(|code| has(code));
        let mut found = ranks::find(self, scale);
        found.extend(steps::find(self, scale));
        found.extend(stacks::late_rank(self));
        if missing_work.is_none() && !has("impossible_duration") {
            found.extend(kernels::find(self, scale));
            found.extend(operators::find(self, scale));
        }
        if missing_work.is_none() && !self.is_counter_run() {
            found.extend(idle::find(self, scale));
        }
        // Work that is missing would be replayed as time that the host took.
        if missing_work.is_none() && !has("impossible_duration") && !self.is_counter_run() {
            gains::predict(self, &mut found);
        }
        found.sort_by_key(|(it, _)| Reverse((it.gain_ns.or(it.at_stake_ns), it.at_stake_ns)));
        found.splice(..0, self.incomplete_trace(missing_work));
        let ranked = (1..).zip(found).take(MAX_FINDINGS);
        let (rows, subjects) =
            ranked.map(|(rank, (finding, subject))| (Finding { rank, ..finding }, subject)).unzip();
        Findings { rows, subjects }
    }

    fn incomplete_trace(&self, missing_work: Option<&str>) -> Option<Found> {
        let row = self
            .health()
            .iter()
            .find(|row| row.severity == "error" || Some(row.code) == missing_work)?;
        let finding = Finding {
            code: "incomplete_trace",
            title: "The trace is incomplete".to_owned(),
            evidence: row.detail.clone(),
            advice: "Get a whole trace before acting on the numbers.".to_owned(),
            query: "SELECT * FROM health".to_owned(),
            ..Finding::default()
        };
        Some((finding, Subject::Trace))
    }
}

/// `text` as an SQL string.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn duration(ns: i64) -> String {
    crate::units::duration(ns as f64)
}
