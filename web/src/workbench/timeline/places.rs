//! Where on the timeline a finding or a straggler shows best. It is worked out when its link is
//! followed, so that the report does not wait for it.

use std::cmp::Reverse;
use std::ops::Range;

use axum::Json;
use axum::extract::State;
use rtl_analyze::{Collective, Finding, LargeGap, NameInfo, Role, Subject, units};
use serde::{Deserialize, Serialize};

use super::Timeline;
use super::spans::Kind;
use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, Params, blocking};

#[derive(Deserialize)]
pub(super) struct Wanted {
    /// Its rank.
    finding: Option<i64>,
    /// Its GPU.
    straggler: Option<i64>,
}

/// The parameters of a link to the timeline, and a sentence on what it shows.
#[derive(Default, Serialize)]
pub(super) struct LinkTarget {
    note: String,
    op: Option<Exact>,
    step: Option<Exact>,
    range: Option<String>,
    gpu: Option<Exact>,
    q: Option<String>,
}

fn at_step(id: i64, note: &str) -> Option<LinkTarget> {
    Some(LinkTarget { note: note.into(), step: Some(Exact(id)), ..LinkTarget::default() })
}

fn range(range: Range<i64>) -> Option<String> {
    Some(format!("{}..{}", range.start, range.end))
}

pub(super) async fn route(
    State(bench): Shared,
    Params(wanted): Params<Wanted>,
) -> Result<Json<LinkTarget>, ApiError> {
    blocking(move || {
        let timeline = bench.timeline();
        let place = match (wanted.finding, wanted.straggler) {
            (Some(rank), _) => {
                let mut all =
                    bench.analysis.findings().iter().zip(bench.analysis.finding_subjects());
                let missing = || ApiError::not_found(format!("there is no finding {rank}"));
                let (finding, subject) = all.find(|(it, _)| it.rank == rank).ok_or_else(missing)?;
                Some(timeline.of_finding(finding, subject))
            }
            (_, Some(gpu)) => timeline.of_straggler(gpu),
            _ => return Err(ApiError::bad_request("give a finding or a straggler")),
        };
        place.map(Json).ok_or_else(|| ApiError::not_found("that GPU came last to no collective"))
    })
    .await
}

impl Timeline {
    fn of_finding(&self, finding: &Finding, subject: &Subject) -> LinkTarget {
        let place = match subject {
            Subject::Trace => None,
            &Subject::Gaps { cause, graph } => self.of_gap(cause, graph),
            Subject::Ops(Role::Copy) => self.longest("copy", |name| name.role == Role::Copy),
            Subject::Ops(role) => self.longest("collective", |name| name.role == *role),
            Subject::Kernel(short) => self.longest("call", |name| name.short == *short),
            &Subject::Operator(row) => {
                let shape_of = self.analysis.framework_shape_of();
                self.longest_of("kernel of that shape", |op| shape_of(op) == Some(row))
            }
            &Subject::Gpu(gpu) => self.of_straggler(gpu),
            &Subject::Step(id) => at_step(id, "The worst is selected."),
            Subject::WarmUp => self.of_warm_up(),
        };
        let place = place.unwrap_or_default();
        let note = format!("{}. {}", finding.title, place.note).trim_end().to_owned();
        LinkTarget { note, ..place }
    }

    fn of_gap(&self, cause: &str, graph: Option<&str>) -> Option<LinkTarget> {
        let is_alike = |gap: &&LargeGap| (gap.cause, gap.graph) == (cause, graph);
        let Some(gap) = self.analysis.largest_gaps().iter().find(is_alike) else {
            let typical = self.analysis.typical_step().last()?.step_id;
            return at_step(typical, "These gaps are many and short. A typical step is selected.");
        };
        Some(LinkTarget {
            note: format!("The longest such gap is selected, on GPU {}.", gap.gpu),
            range: range(gap.start_ns..gap.end_ns),
            gpu: Some(Exact(gap.gpu)),
            ..LinkTarget::default()
        })
    }

    fn longest(&self, noun: &str, is_wanted: impl Fn(&NameInfo) -> bool) -> Option<LinkTarget> {
        let (ops, names) = (&self.analysis.trace().ops, self.analysis.names());
        let wanted: Vec<_> = names.iter().map(is_wanted).collect();
        self.longest_of(noun, |op| wanted[ops.name_key(op)])
    }

    fn longest_of(&self, noun: &str, is_wanted: impl Fn(usize) -> bool) -> Option<LinkTarget> {
        let (ops, names) = (&self.analysis.trace().ops, self.analysis.names());
        let rows = ops.rows().filter(|&op| is_wanted(op));
        let op = rows.min_by_key(|&op| Reverse(self.analysis.whole_duration(op)))?;
        Some(LinkTarget {
            note: format!("The longest {noun} is selected."),
            op: Some(Exact(ops.id.get(op))),
            q: Some(format!("={}", names[ops.name_key(op)].short)),
            ..LinkTarget::default()
        })
    }

    fn of_warm_up(&self) -> Option<LinkTarget> {
        let steps = || self.analysis.steps().iter().filter(|step| step.excluded == Some("warmup"));
        let (start, end) = (steps().map(|step| step.start_ns), steps().map(|step| step.end_ns));
        let note = "The steps of warm-up are selected.".to_owned();
        Some(LinkTarget { note, range: range(start.min()?..end.max()?), ..LinkTarget::default() })
    }

    /// The collective at which it was furthest behind the second last.
    fn of_straggler(&self, gpu: i64) -> Option<LinkTarget> {
        let lag = |ranks: &[Collective]| {
            ranks.iter().find(|rank| rank.gpu == gpu && rank.is_last)?;
            ranks.iter().filter(|rank| rank.gpu != gpu).map(|rank| rank.wait_ns).min()
        };
        let collectives = self.analysis.collectives().chunk_by(|a, b| a.id == b.id);
        let lagged = collectives.filter_map(|ranks| Some((lag(ranks)?, ranks)));
        let (lag, ranks) = lagged.max_by_key(|&(lag, _)| lag)?;
        let own = ranks.iter().find(|rank| rank.gpu == gpu)?;
        let ops = &self.analysis.trace().ops;
        let op = self.with_id(Kind::Op, own.op_id).ok()?.row;
        let longest = ranks.iter().map(|rank| rank.duration_ns).max()?;
        Some(LinkTarget {
            note: format!(
                "At the selected collective, GPU {gpu} alone kept the others waiting for {}.",
                units::duration(lag as f64)
            ),
            op: Some(Exact(own.op_id)),
            range: range(ops.end[op].saturating_sub(longest.max(1))..ops.end[op]),
            ..LinkTarget::default()
        })
    }
}
