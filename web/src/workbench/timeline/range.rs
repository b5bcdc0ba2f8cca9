//! The kernels, phases and idle causes of a stretch of time. It copies no column, as a selection would.

use std::ops::Range;

use axum::Json;
use axum::extract::State;
use rtl_analyze::{IdleTotal, LargeGap, OpGroup, PhaseTime, Step, overlaps, threads};
use serde::Deserialize;
use serde_json::{Value, json};

use super::spans::Kind;
use super::{Timeline, Window};
use crate::report::describe_cause;
use crate::text::label;
use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, Params, blocking};

const MAX_KERNELS: usize = 500;

#[derive(Deserialize)]
pub(super) struct OnGpu {
    gpu: Option<Exact>,
}

pub(super) async fn route(
    State(bench): Shared,
    Params(window): Params<Window>,
    Params(OnGpu { gpu }): Params<OnGpu>,
) -> Result<Json<Value>, ApiError> {
    let window = window.checked()?;
    blocking(move || bench.timeline().range(&window, gpu.map(|gpu| gpu.0)).map(Json)).await
}

impl Timeline {
    pub(super) fn range(&self, window: &Range<i64>, gpu: Option<i64>) -> Result<Value, ApiError> {
        let (analysis, trace) = (&self.analysis, self.analysis.trace());
        let is_chosen = |number: i64| gpu.is_none_or(|gpu| gpu == number);
        let gpus = trace.gpus.iter().filter(|gpu| is_chosen(gpu.number)).count();
        if let Some(gpu) = gpu.filter(|_| gpus == 0) {
            return Err(ApiError::not_found(format!("the trace has no GPU {gpu}")));
        }

        let (kernels, (causes, longest_gap)) = threads::both(
            || analysis.kernels_during(window, gpu),
            || (analysis.idle_during(window, gpu), analysis.longest_gap_during(window, gpu)),
        );
        let is_inside =
            |step: &&Step| is_chosen(step.gpu) && overlaps(window, step.start_ns, step.end_ns);
        let steps: Vec<_> = analysis.steps().iter().filter(is_inside).collect();
        let phase = |PhaseTime { phase, ops, total_ns }| {
            let own =
                |steps: &[&Step]| steps.iter().filter(|step| Some(&*step.phase) == phase).count();
            json!({
                "phase": phase,
                "colour": self.palette.phase(phase),
                "ops": ops,
                "total_ns": Exact(total_ns),
                "steps": steps.chunk_by(|a, b| a.gpu == b.gpu).map(own).max().unwrap_or(0),
            })
        };
        let (mut unrecorded_ns, mut left_out_ns) = (0, 0);
        for place in (0..trace.gpus.len()).filter(|&place| is_chosen(trace.gpus[place].number)) {
            for hole in analysis.holes(place) {
                let inside = |time: i64| time.clamp(window.start, window.end);
                let is_left_out = analysis.is_left_out(place, &hole);
                let sum: &mut i64 = if is_left_out { &mut left_out_ns } else { &mut unrecorded_ns };
                *sum = sum.saturating_add(inside(hole.end) - inside(hole.start));
            }
        }
        Ok(json!({
            "gpus": gpus,
            "ops": kernels.iter().map(|kernel| kernel.calls).sum::<i64>(),
            "total_ns": Exact(kernels.iter().map(|kernel| kernel.total_ns).sum()),
            "kernel_count": kernels.len(),
            "kernels": Vec::from_iter(kernels.iter().take(MAX_KERNELS).map(|row| self.kernel(row))),
            "phases": Vec::from_iter(analysis.phases_during(window, gpu).into_iter().map(phase)),
            "idle": Vec::from_iter(causes.iter().map(idle)),
            "longest_gap": longest_gap.map(|gap| self.gap(&gap)),
            "unrecorded_ns": Exact(unrecorded_ns),
            "left_out_ns": Exact(left_out_ns),
        }))
    }

    fn gap(&self, gap: &LargeGap) -> Value {
        let call = gap.host_call_id.and_then(|id| self.with_id(Kind::Call, id).ok());
        json!({
            "gpu": Exact(gap.gpu),
            "start_ns": Exact(gap.start_ns),
            "end_ns": Exact(gap.end_ns),
            "host_call": call.map(|call| self.brief(call)),
            "host_call_ns": gap.host_call_ns.map(Exact),
            "host_function": gap.host_function.as_deref().map(label),
            "marker": gap.marker.as_deref().map(label),
        })
    }

    fn kernel(&self, group: &OpGroup) -> Value {
        let ops = &self.analysis.trace().ops;
        let info = &self.analysis.names()[ops.name_key(group.slowest)];
        json!({
            "short_name": info.short,
            "category": info.category,
            "colour": self.palette.category(&info.category),
            "calls": group.calls,
            "total_ns": Exact(group.total_ns),
            "median_ns": group.median_ns,
            "p99_ns": group.p99_ns,
            "max_ns": Exact(group.max_ns),
            "slowest_op": Exact(ops.id.get(group.slowest)),
        })
    }
}

fn idle(total: &IdleTotal) -> Value {
    let (title, meaning, colour) = describe_cause(total.cause);
    json!({
        "cause": total.cause,
        "graph": total.graph,
        "title": title,
        "meaning": meaning,
        "colour": colour,
        "gaps": total.gaps,
        "idle_ns": Exact(total.idle_ns),
        "max_ns": Exact(total.max_ns),
        "percent": total.percent,
    })
}
