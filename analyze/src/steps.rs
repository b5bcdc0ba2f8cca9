//! Cuts each GPU's ops into steps, and gives each op its phase.

mod by_marker;
mod engines;
mod exclusion;
mod helpers;
mod inference;
mod labels;
mod offer;
mod one_marker;
mod phase_markers;
mod restrict;
mod waits;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rtl_model::{Gpu, Health, Link, Trace};

pub(crate) use exclusion::warmup_markers;
pub(crate) use helpers::link_to_owners;
pub(crate) use labels::engine_step;
pub use labels::{PhaseRule, PhaseRuleError};
pub use one_marker::MarkerPhase;

use crate::Analysis;
use crate::intervals::Union;
use crate::tables::table;
use by_marker::MarkerAttribution;
use exclusion::{PARTIAL, WARMUP, WarmupMarkers};
use labels::{Kind, Label};

table! {
    /// One row per engine step and GPU, by GPU and then start.
    pub struct Step in "steps" {
        /// What `ops.step_id` refers to.
        id: i64,
        /// See `gpus`.
        gpu: i64,
        /// Its place among the GPU's steps, from 1.
        number: i64,
        /// `prefill`, `decode`, `mixed`, `iteration` (a `ProfilerStep`) or your own.
        phase: String,
        /// Requests in the step, where its label says.
        batch: Option<i64>,
        /// Tokens in the step, where its label says.
        tokens: Option<i64>,
        /// The first start of its ops, on the GPU.
        start_ns: i64,
        /// The last end of its ops.
        end_ns: i64,
        /// The recorded time from its start to the next step's; NULL for the GPU's last, and for the
        /// last before a pause.
        period_ns: Option<i64>,
        /// Time in which at least one of its ops ran.
        busy_ns: i64,
        /// Its ops.
        ops: i64,
        /// How its ops were found: `launch` (launched inside its marker), `window` (ran during its
        /// marker, as the file has no link; wrong when the host runs ahead) or `inferred` (cut from
        /// the order of the kernels; the phase is inferred too unless there is a `marker_id`).
        method: &'static str,
        /// `end_ns - start_ns`, less any time that was not recorded.
        duration_ns: i64,
        /// The marker that it comes from.
        marker_id: Option<i64>,
        /// Why it stays out of the statistics: `warmup`, or `partial` (cut by the edge of a
        /// recording or of a selection). NULL if it counts.
        excluded: Option<&'static str>,
        /// The part of `period_ns` spent waiting for requests; NULL where `period_ns` is. Rates and
        /// comparisons use `period_ns - wait_ns`.
        wait_ns: Option<i64>,
    }
}

impl Step {
    /// Whether it is a step of a language model that is being served.
    pub fn serves_requests(&self) -> bool {
        labels::BUILT_IN_PHASES.contains(&&*self.phase)
    }

    /// The middle one by cost: of two the shorter, and of equals the earlier. The last step of a run
    /// has no cost, so it counts only among others that have none, and then by its duration.
    pub fn median<'a>(steps: &[&'a Self]) -> Option<&'a Self> {
        let mut steps = steps.to_vec();
        if steps.iter().any(|step| step.cost_ns().is_some()) {
            steps.retain(|step| step.cost_ns().is_some());
        }
        let middle = steps.len().checked_sub(1)? / 2;
        let time = |step: &&Self| (step.cost_ns().unwrap_or(step.duration_ns), step.id);
        Some(steps.select_nth_unstable_by_key(middle, time).1)
    }

    /// What the step cost: its period less any wait for requests. `None` if it is excluded or last.
    pub fn cost_ns(&self) -> Option<i64> {
        Some(self.period_ns? - self.wait_ns?).filter(|_| self.excluded.is_none())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Launch,
    Window,
    Inferred,
}

impl Method {
    fn as_str(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Window => "window",
            Self::Inferred => "inferred",
        }
    }
}

/// Some ops of one GPU that belong together.
#[derive(Clone, Debug)]
struct Segment {
    label: Label,
    /// Otherwise its ops have the phase, but are in no step.
    is_step: bool,
    /// Known to be cut by the edge of the trace.
    is_partial: bool,
    marker: Link,
    method: Method,
}

/// The steps of a trace, and the step and phase of each op.
#[derive(Clone)]
pub(crate) struct Steps {
    pub(crate) rows: Vec<Step>,
    pub(crate) phase_names: Vec<String>,
    pub(crate) health: Health,
    /// Beside `rows`.
    first_ops: Vec<usize>,
    segment_of_op: Arc<Vec<Link>>,
    /// The phase and step of each segment.
    segments: Vec<(usize, Link)>,
}

impl Analysis {
    pub fn steps(&self) -> &[Step] {
        &self.step_table().rows
    }

    /// The row of [`Self::steps`] that each op is in, by its row of [`rtl_model::Ops`].
    pub fn step_of(&self, op: usize) -> Option<usize> {
        self.step_table().step_of(op)
    }

    pub fn phase_of(&self, op: usize) -> Option<&str> {
        let steps = self.step_table();
        steps.phase_of(op).map(|phase| steps.phase_names[phase].as_str())
    }

    /// Says how to take a repeating marker as the step, if there are no steps and such a marker.
    pub fn step_offer(&self) -> Option<&str> {
        let findings = self.step_table().health.entries();
        findings.iter().find(|finding| finding.code == offer::CODE).map(|offer| &*offer.detail)
    }

    /// Whether it may be a language model's, so that it could have prefill and decode.
    pub fn has_attention(&self) -> bool {
        self.category_stats().iter().any(|stat| stat.category == "attention")
    }

    /// The times between the steps of the GPU at this place in which its engine had no requests.
    pub(crate) fn waits_for_requests(&self, gpu: usize) -> Vec<Range<i64>> {
        let wait_after = |step: &Step| {
            let between = step.period_ns.filter(|_| step.wait_ns > Some(0))? - step.duration_ns;
            Some(step.end_ns..step.end_ns + between)
        };
        self.steps_on(self.trace.gpus[gpu].number).iter().filter_map(wait_after).collect()
    }

    pub(crate) fn step_table(&self) -> &Steps {
        self.cache.steps.get_or_init(|| Steps::find(self))
    }
}

impl Steps {
    #[inline]
    pub(crate) fn phase_of(&self, op: usize) -> Option<usize> {
        self.segment_of_op[op].row().map(|segment| self.segments[segment].0)
    }

    #[inline]
    pub(crate) fn step_of(&self, op: usize) -> Option<usize> {
        self.segment_of_op[op].row().and_then(|segment| self.segments[segment].1.row())
    }

    /// The rows of the ops of the step in this row, by start.
    pub(crate) fn ops_of(&self, row: usize) -> impl Iterator<Item = usize> {
        let own = (self.first_ops[row]..).filter(move |&op| self.step_of(op) == Some(row));
        own.take(self.rows[row].ops as usize)
    }

    /// All ops of `gpu`, in stretches of one phase.
    pub(crate) fn phase_runs(
        &self,
        gpu: &Gpu,
    ) -> impl Iterator<Item = (Option<usize>, Range<usize>)> {
        let runs = runs(gpu, &self.segment_of_op[gpu.ops.clone()]);
        runs.map(|(segment, rows)| (segment.row().map(|segment| self.segments[segment].0), rows))
    }

    fn find(analysis: &Analysis) -> Self {
        let trace = &analysis.trace;
        let attribution = MarkerAttribution::new(trace, &analysis.options.phases);
        let mut segment_of_op = Link::none(trace.ops.id.len());
        let mut shares = split_by_gpu(&mut segment_of_op, &trace.gpus);
        let mut health = Health::default();
        let mut segments = attribution.segment(&mut shares, &mut health);
        if segments.iter().any(|segments| inference::is_needed(segments)) {
            inference::complete(trace, analysis.names(), &mut shares, &mut segments, &mut health);
        }

        if segments.iter().all(Vec::is_empty) && analysis.options.phases.is_empty() {
            offer::record(trace, &mut health);
        }
        for op in trace.recorded.strays() {
            let gpu = trace.gpu_of(op);
            shares[gpu][op - trace.gpus[gpu].ops.start] = Link::NONE;
        }

        let extents: Vec<_> = (&trace.gpus, &shares, &segments)
            .into_par_iter()
            .map(|(gpu, share, segments)| extents(trace, gpu, share, segments.len()))
            .collect();
        let mut table = Table {
            trace,
            warmup: WarmupMarkers::find(&trace.markers),
            idle_steps: attribution.idle_steps(),
            phase_names: attribution.into_phase_names(),
            rows: Vec::new(),
            first_ops: Vec::new(),
            segments: Vec::new(),
        };
        let gpus = trace.gpus.iter().zip(&segments).zip(&extents);
        let places: Vec<_> =
            gpus.map(|((gpu, segments), extents)| table.add_gpu(gpu, segments, extents)).collect();
        shares.into_par_iter().zip(places).for_each(|(share, places)| {
            for segment in share {
                *segment = segment.row().map_or(Link::NONE, |segment| places[segment]);
            }
        });
        let Table { rows, phase_names, first_ops, segments, .. } = table;
        Self { rows, phase_names, health, first_ops, segment_of_op: segment_of_op.into(), segments }
    }
}

/// Gathers the segments of all GPUs, and makes a row of each that is a step.
struct Table<'trace> {
    trace: &'trace Trace,
    warmup: WarmupMarkers,
    idle_steps: Vec<(u32, i64)>,
    phase_names: Vec<String>,
    rows: Vec<Step>,
    first_ops: Vec<usize>,
    segments: Vec<(usize, Link)>,
}

impl Table<'_> {
    /// Returns the place of each of `segments` among those of all GPUs.
    fn add_gpu(&mut self, gpu: &Gpu, segments: &[Segment], extents: &[Extent]) -> Vec<Link> {
        let has_work = |&at: &usize| segments[at].label.kind != Kind::Idle && extents[at].ops > 0;
        let mut in_order: Vec<_> = (0..segments.len()).filter(has_work).collect();
        in_order.sort_by_key(|&at| extents[at].first_op);
        let (first_row, mut markers) = (self.rows.len(), Vec::new());
        let mut places = vec![Link::NONE; segments.len()];
        for at in in_order {
            let segment = &segments[at];
            places[at] = Link::to(self.segments.len());
            let step = segment.is_step.then_some(self.rows.len());
            self.segments.push((segment.label.phase, step.into()));
            if segment.is_step {
                let number = (self.rows.len() - first_row) as i64 + 1;
                self.rows.push(Step { gpu: gpu.number, number, ..self.row(segment, &extents[at]) });
                self.first_ops.push(extents[at].first_op);
                markers.push(segment.marker);
            }
        }
        let steps = &mut self.rows[first_row..];
        waits::fill_periods(self.trace, gpu, steps, &markers, &self.idle_steps);
        exclusion::mark(steps);
        places
    }

    fn row(&self, segment: &Segment, extent: &Extent) -> Step {
        let start_ns = self.trace.ops.start[extent.first_op];
        let gpu = self.trace.gpu_of(extent.first_op);
        let middle_op = extent.first_op.midpoint(extent.last_op);
        let is_warmup = self.warmup.cover(self.trace, segment, middle_op);
        Step {
            id: self.rows.len() as i64 + 1,
            phase: self.phase_names[segment.label.phase].clone(),
            batch: segment.label.batch,
            tokens: segment.label.tokens,
            start_ns,
            end_ns: extent.busy.end,
            busy_ns: extent.busy.length,
            ops: extent.ops,
            method: segment.method.as_str(),
            duration_ns: self.trace.recorded.within(gpu, start_ns, extent.busy.end),
            marker_id: segment.marker.row().map(|marker| self.trace.markers.id[marker]),
            excluded: is_warmup.then_some(WARMUP).or(segment.is_partial.then_some(PARTIAL)),
            ..Step::default()
        }
    }
}

pub(crate) fn split_by_gpu<'a, T>(mut per_op: &'a mut [T], gpus: &[Gpu]) -> Vec<&'a mut [T]> {
    gpus.iter().filter_map(|gpu| per_op.split_off_mut(..gpu.ops.len())).collect()
}

/// Where a segment's ops lie on the GPU.
#[derive(Clone, Copy, Default)]
struct Extent {
    first_op: usize,
    last_op: usize,
    busy: Union,
    ops: i64,
}

/// Each stretch of the ops of `gpu` that lies in one segment, or in none.
fn runs(gpu: &Gpu, segment_of_op: &[Link]) -> impl Iterator<Item = (Link, Range<usize>)> {
    let mut end = gpu.ops.start;
    segment_of_op.chunk_by(|a, b| a == b).map(move |run| {
        end += run.len();
        (run[0], end - run.len()..end)
    })
}

fn extents(trace: &Trace, gpu: &Gpu, segment_of_op: &[Link], segments: usize) -> Vec<Extent> {
    let mut extents = vec![Extent::default(); segments];
    for (segment, rows) in runs(gpu, segment_of_op) {
        let Some(segment) = segment.row() else { continue };
        let mut extent = extents[segment];
        if extent.ops == 0 {
            extent.first_op = rows.start;
        }
        extent.last_op = rows.end - 1;
        extent.ops += rows.len() as i64;
        for (&start, &end) in trace.ops.start[rows.clone()].iter().zip(&trace.ops.end[rows]) {
            extent.busy.add(start, end);
        }
        extents[segment] = extent;
    }
    extents
}
