//! What each slice is called, and the arguments that it carries.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use rtl_model::lanes::HostRow;
use rtl_model::{FrameSpans, Launch, Trace, known};

use super::Timeline;
use crate::carried_health;
use crate::write::Export;

/// The name and category of the first event, which describes the file.
pub(super) const ABOUT: (&str, &str) = ("rtl export", "about");
/// Raised when a reader of these files would have to change.
const LAYOUT_VERSION: i64 = 1;

/// A row of the trace or of its annotations.
#[derive(Clone, Copy)]
pub(super) enum Slice {
    Op(u32),
    Call(u32),
    Marker(u32),
    /// A row of [`FrameSpans`].
    Frame(u32),
    Step(u32),
    Phase(u32),
    /// A GPU's place, and that of the stretch which it follows.
    Unrecorded(u16, u32),
}

impl Slice {
    #[inline]
    pub(super) fn span(self, export: &Export, frames: &FrameSpans) -> Range<i64> {
        let Export { trace, annotations, .. } = export;
        match self {
            Self::Op(op) => trace.ops.start[op as usize]..trace.ops.end[op as usize],
            Self::Call(call) => HostRow::Call(call).span(trace),
            Self::Marker(marker) => HostRow::Marker(marker).span(trace),
            Self::Frame(span) => frames.start[span as usize]..frames.end[span as usize],
            Self::Step(step) => {
                let step = &annotations.steps[step as usize];
                step.start..step.end
            }
            Self::Phase(phase) => {
                let phase = &annotations.phases[phase as usize];
                phase.start..phase.end
            }
            Self::Unrecorded(gpu, after) => {
                let stretches = &trace.recorded.stretches(gpu.into())[after as usize..];
                stretches[0].end..stretches[1].start
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Integer(i64),
    Text(&'a str),
    /// Written as the text `x,y,z`, which Perfetto shows on one line.
    Shape([i64; 3]),
}

/// Each argument's name, and its value if it has one.
pub(super) type Arguments<'a> = [(&'static str, Option<Value<'a>>)];

fn integer(value: impl Into<Option<i64>>) -> Option<Value<'static>> {
    value.into().map(Value::Integer)
}

fn text<'a>(value: impl Into<Option<&'a str>>) -> Option<Value<'a>> {
    value.into().map(Value::Text)
}

impl<'a> Timeline<'a> {
    /// The slice's name and category.
    #[inline]
    pub(super) fn title(&self, slice: Slice) -> (Cow<'a, str>, &'static str) {
        let Export { trace, annotations, .. } = self.export;
        let or_unnamed = |name: Option<&'a str>| name.unwrap_or("unnamed").into();
        match slice {
            Slice::Op(op) => {
                let name = self.export.short_name(trace.ops.name_key(op as usize));
                (name.into(), trace.ops.kind[op as usize].as_str())
            }
            Slice::Call(call) => (or_unnamed(trace.calls.name.get(call as usize)), "call"),
            Slice::Marker(marker) => {
                (or_unnamed(trace.markers.name.get(marker as usize)), "marker")
            }
            Slice::Frame(span) => {
                (trace.stacks.name(self.frames.frame[span as usize] as usize).into(), "stack")
            }
            Slice::Step(step) => {
                let step = &annotations.steps[step as usize];
                (format!("{} step {}", step.phase, step.number).into(), "step")
            }
            Slice::Phase(phase) => {
                (annotations.phases[phase as usize].phase.as_str().into(), "phase")
            }
            Slice::Unrecorded(..) => ("not recorded".into(), "unrecorded"),
        }
    }

    #[inline]
    pub(super) fn with_arguments(&self, slice: Slice, take: impl FnOnce(&Arguments<'a>)) {
        let Export { trace, annotations, .. } = self.export;
        match slice {
            Slice::Op(op) => self.with_op_arguments(op as usize, take),
            Slice::Call(call) => take(&[
                ("domain", text(trace.calls.domain.get(call as usize))),
                ("args", text(trace.calls.args.get(call as usize))),
            ]),
            Slice::Step(step) => {
                let step = &annotations.steps[step as usize];
                take(&[
                    ("number", integer(step.number)),
                    ("phase", text(step.phase.as_str())),
                    ("batch", integer(step.batch)),
                    ("tokens", integer(step.tokens)),
                    ("ops", integer(step.ops)),
                    ("busy_ns", integer(step.busy)),
                    ("method", text(step.method)),
                ]);
            }
            Slice::Marker(_) | Slice::Frame(_) | Slice::Phase(_) | Slice::Unrecorded(..) => {
                take(&[])
            }
        }
    }

    /// An op's id is left out: Perfetto stores equal sets of arguments once, and no two would be.
    fn with_op_arguments(&self, op: usize, take: impl FnOnce(&Arguments<'a>)) {
        let Export { trace, annotations, .. } = self.export;
        let key = trace.ops.name_key(op);
        let recorded = trace.ops.name.value(key);
        let Launch { grid, workgroup, bytes } = self.launches.get(op).copied().unwrap_or_default();
        let step = annotations.step_of_op.get(op).and_then(|step| step.row());
        let marker = trace.ops.marker[op].row();
        // With no arrow to lead there, its name and start say which marker it is.
        let marker_start = marker.filter(|_| arrow_to(trace, op as u32).is_none());
        let marker_start = marker_start.map(|it| self.since_origin(trace.markers.start[it]) as i64);
        take(&[
            ("name", text(recorded).filter(|_| recorded != self.export.short_name(key))),
            ("category", text(self.export.category(key))),
            ("grid", grid.map(Value::Shape)),
            ("workgroup", workgroup.map(Value::Shape)),
            ("bytes", integer(bytes)),
            ("gpu", integer(trace.gpus[trace.gpu_of(op)].number)),
            ("queue", integer(known(trace.ops.queue.get(op)))),
            ("step", integer(step.map(|step| annotations.steps[step].number))),
            ("marker", text(marker.and_then(|marker| trace.markers.name.get(marker)))),
            ("marker_start_ns", integer(marker_start)),
        ]);
    }

    /// The arguments of the [`ABOUT`] event. The origin is text, which no JSON parser rounds.
    pub(super) fn with_about<T>(&self, take: impl FnOnce(&Arguments) -> T) -> T {
        let Export { trace, annotations, .. } = self.export;
        let is_synthetic = trace.sources.iter().any(|source| source.synthetic);
        take(&[
            ("version", integer(LAYOUT_VERSION)),
            ("origin_ns", text(self.origin.to_string().as_str())),
            ("selection", text(annotations.selection.as_deref())),
            ("unrecorded", text(crate::unrecorded::to_text(trace).as_deref())),
            ("synthetic", integer(is_synthetic.then_some(1))),
            ("health", text(carried_health::to_json(&self.export).as_str())),
        ])
    }

    /// The arrows that leave `call`.
    pub(super) fn arrows_from(&self, call: u32) -> &[(u32, u32)] {
        let onward = &self.arrows[self.arrows.partition_point(|&(from, _)| from < call)..];
        &onward[..onward.iter().take_while(|&&(from, _)| from == call).count()]
    }
}

/// The call from which an arrow leads to `op`. Perfetto cannot draw one that goes back in time, as
/// it would where the host's clock and the GPU's disagree.
#[inline]
pub(super) fn arrow_to(trace: &Trace, op: u32) -> Option<u32> {
    let call = trace.ops.call[op as usize].row()?;
    (trace.calls.start[call] < trace.ops.start[op as usize]).then_some(call as u32)
}

pub(super) fn arrows(trace: &Trace) -> Vec<(u32, u32)> {
    let ops = 0..trace.ops.id.len() as u32;
    let mut arrows: Vec<_> = ops.filter_map(|op| Some((arrow_to(trace, op)?, op))).collect();
    arrows.par_sort();
    arrows
}
