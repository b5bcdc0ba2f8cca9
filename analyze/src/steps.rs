//! Cuts each GPU's ops into steps, and gives each op its phase.

mod by_marker;
mod labels;
mod phase_markers;
mod restrict;

use rayon::prelude::*;
use rtl_model::{Gpu, Health, Link, Trace};

pub use labels::{PhaseRule, PhaseRuleError};

use crate::Analysis;
use crate::intervals::Union;
use crate::tables::table;
use by_marker::MarkerAttribution;

table! {
    /// One row per engine step and GPU, by GPU and then start.
    pub struct Step in "steps" {
        /// What `ops.step_id` refers to.
        id: i64,
        /// See `gpus`.
        gpu: i64,
        /// Its place among the GPU's steps, from 1.
        number: i64,
        /// `prefill`, `decode`, `mixed` or your own.
        phase: String,
        /// Requests in the step, where its label says.
        batch: Option<i64>,
        /// Tokens in the step, where its label says.
        tokens: Option<i64>,
        /// The first start of its ops, on the GPU.
        start_ns: i64,
        /// The last end of its ops.
        end_ns: i64,
        /// From its start to the next step's; NULL for the GPU's last.
        period_ns: Option<i64>,
        /// Time in which at least one of its ops ran.
        busy_ns: i64,
        /// Its ops.
        ops: i64,
        /// How its ops were found: `launch` (launched inside its marker), `window` (ran during its
        /// marker, as the file has no link; wrong when the host runs ahead) or `inferred`.
        method: &'static str,
        /// `end_ns - start_ns`.
        duration_ns: i64,
        /// The marker that it comes from.
        marker_id: Option<i64>,
        /// Why it stays out of the statistics: `warmup`, or `partial` (cut by the edge of the trace
        /// or of a selection). NULL if it counts.
        excluded: Option<&'static str>,
        /// The part of `period_ns` spent waiting for requests; NULL where `period_ns` is. Rates and
        /// comparisons use `period_ns - wait_ns`.
        wait_ns: Option<i64>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Launch,
    Window,
}

impl Method {
    fn as_str(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Window => "window",
        }
    }
}

/// Some ops of one GPU that belong together.
#[derive(Clone, Debug)]
struct Segment {
    /// A place among the phase names.
    phase: usize,
    /// Otherwise its ops have the phase, but are in no step.
    is_step: bool,
    batch: Option<i64>,
    tokens: Option<i64>,
    marker: Link,
    method: Method,
}

/// The steps of a trace, and the step and phase of each op.
pub(crate) struct Steps {
    pub(crate) rows: Vec<Step>,
    pub(crate) phase_names: Vec<String>,
    pub(crate) health: Health,
    segment_of_op: Vec<Link>,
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

    pub(crate) fn step_table(&self) -> &Steps {
        self.cache.steps.get_or_init(|| Steps::find(&self.trace, &self.options.phases))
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

    fn find(trace: &Trace, rules: &[PhaseRule]) -> Self {
        let attribution = MarkerAttribution::new(trace, rules);
        let mut segment_of_op = vec![Link::NONE; trace.ops.id.len()];
        let mut shares = split_by_gpu(&mut segment_of_op, &trace.gpus);
        let mut health = Health::default();
        let segments = attribution.segment(&mut shares, &mut health);

        let extents: Vec<_> = (&trace.gpus, &shares, &segments)
            .into_par_iter()
            .map(|(gpu, share, segments)| extents(trace, gpu, share, segments.len()))
            .collect();
        let phase_names = attribution.into_phase_names();
        let (mut rows, mut all_segments, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        for ((gpu, segments), extents) in trace.gpus.iter().zip(&segments).zip(&extents) {
            offsets.push(all_segments.len());
            let first_row = rows.len();
            for (segment, extent) in segments.iter().zip(extents) {
                all_segments.push((segment.phase, segment.is_step.then_some(rows.len()).into()));
                if segment.is_step {
                    rows.push(Step {
                        id: rows.len() as i64 + 1,
                        gpu: gpu.number,
                        number: (rows.len() - first_row) as i64 + 1,
                        phase: phase_names[segment.phase].clone(),
                        marker_id: segment.marker.row().map(|marker| trace.markers.id[marker]),
                        ..extent.step(segment)
                    });
                }
            }
            for next in first_row + 1..rows.len() {
                rows[next - 1].period_ns = Some(rows[next].start_ns - rows[next - 1].start_ns);
                rows[next - 1].wait_ns = Some(0);
            }
        }
        shares.into_par_iter().zip(offsets).for_each(|(share, offset)| {
            share.iter_mut().for_each(|segment| *segment = segment.shifted(offset));
        });
        Self { rows, phase_names, health, segment_of_op, segments: all_segments }
    }
}

fn split_by_gpu<'a, T>(mut per_op: &'a mut [T], gpus: &[Gpu]) -> Vec<&'a mut [T]> {
    gpus.iter().filter_map(|gpu| per_op.split_off_mut(..gpu.ops.len())).collect()
}

/// Where a segment's ops lie on the GPU.
#[derive(Clone, Copy, Default)]
struct Extent {
    start: i64,
    busy: Union,
    ops: i64,
}

impl Extent {
    fn step(&self, segment: &Segment) -> Step {
        Step {
            batch: segment.batch,
            tokens: segment.tokens,
            start_ns: self.start,
            end_ns: self.busy.end,
            busy_ns: self.busy.length,
            ops: self.ops,
            method: segment.method.as_str(),
            duration_ns: self.busy.end - self.start,
            ..Step::default()
        }
    }
}

fn extents(trace: &Trace, gpu: &Gpu, segment_of_op: &[Link], segments: usize) -> Vec<Extent> {
    let mut extents = vec![Extent::default(); segments];
    for (op, segment) in gpu.ops.clone().zip(segment_of_op) {
        let Some(segment) = segment.row() else { continue };
        let extent = &mut extents[segment];
        if extent.ops == 0 {
            extent.start = trace.ops.start[op];
        }
        extent.ops += 1;
        extent.busy.add(trace.ops.start[op], trace.ops.end[op]);
    }
    extents
}
