//! One forest of all that can lie around a launch: markers, and calls of modules and operators.

use foldhash::HashMap;
use rtl_model::{Calls, FrameKind, Link, Markers, OpenMarkers, Trace};

use super::Pass;
use super::labels::{Label, Sequence};

#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    /// On another thread, where its own works for that one.
    pub(crate) parent: Link,
    /// A place in [`Frames::labels`].
    pub(crate) label: usize,
    pub(crate) thread: u32,
    /// Its start and end. A frame of a replayed graph never ran on the host.
    pub(crate) time: Option<(i64, i64)>,
    pub(crate) sequence: Sequence,
    pub(crate) pass: Option<Pass>,
    /// Itself, or through frames within it.
    pub(crate) has_ops: bool,
    pub(crate) is_partial: bool,
}

#[derive(Default)]
pub(crate) struct Frames<'a> {
    /// The markers come first, in their own rows.
    pub(crate) list: Vec<Frame>,
    pub(crate) labels: Vec<Label<'a>>,
    /// The innermost frame around each op's launch.
    pub(crate) of_op: Vec<Link>,
    label_places: HashMap<Label<'a>, usize>,
    order: Vec<u32>,
}

/// Whether the trace has any operator.
pub(super) fn any(trace: &Trace) -> bool {
    !trace.graphs.is_empty()
        || trace.calls.domain.values().any(has_operators)
        || trace.markers.name.values().any(|it| Label::of_marker(it).kind == FrameKind::Operator)
}

pub(super) fn any_module(trace: &Trace) -> bool {
    trace.calls.name.values().any(|name| name.starts_with(FrameKind::MODULE_PREFIX))
}

fn has_operators(domain: &str) -> bool {
    [FrameKind::OPERATOR_DOMAIN, FrameKind::HLO_DOMAIN].contains(&domain)
}

/// The rows of the calls that are frames.
fn frame_calls(calls: &Calls) -> impl Iterator<Item = (usize, FrameKind)> {
    let operators: Vec<_> = calls.domain.values().map(has_operators).collect();
    let is_module: Vec<_> =
        calls.name.values().map(|name| name.starts_with(FrameKind::MODULE_PREFIX)).collect();
    let rows =
        if operators.contains(&true) || is_module.contains(&true) { calls.rows() } else { 0..0 };
    rows.filter_map(move |call| match calls.name.keys()[call].row()? {
        _ if calls.domain.keys()[call].row().is_some_and(|domain| operators[domain]) => {
            Some((call, FrameKind::Operator))
        }
        name => is_module[name].then_some((call, FrameKind::Module)),
    })
}

/// Marks the operators and modules around the launches of `ops`, so that an export still has them.
pub(crate) fn keep_frames_around(trace: &Trace, ops: &[bool], keep: &mut [bool]) {
    let (calls, mut frames) = (&*trace.calls, frame_calls(&trace.calls).peekable());
    if frames.peek().is_none() {
        return;
    }
    let kept = trace.ops.call.iter().zip(ops).filter(|(_, kept)| **kept);
    let place = |call: usize| (calls.thread[call], calls.start[call]);
    let mut launches: Vec<_> = kept.filter_map(|(launch, _)| launch.row()).map(place).collect();
    launches.sort_unstable();
    for (call, _) in frames {
        let next = launches.get(launches.partition_point(|&launch| launch < place(call)));
        keep[call] |= next.is_some_and(|&launch| launch < (calls.thread[call], calls.end[call]));
    }
}

impl<'a> Frames<'a> {
    pub(super) fn of(trace: &'a Trace) -> Self {
        let (calls, markers, mut this) = (&*trace.calls, &*trace.markers, Self::default());
        let label_of = this.label_markers(markers);
        for marker in markers.rows() {
            let label = label_of(marker);
            let time = (markers.start[marker], markers.end[marker]);
            this.push(markers.parent[marker], label, markers.thread[marker], Some(time));
        }
        for (call, kind) in frame_calls(calls) {
            let name = calls.name.get(call).unwrap_or_default();
            let label = this.label(kind, name, calls.args.get(call));
            let time = (calls.start[call], calls.end[call]);
            this.push(Link::NONE, label, calls.thread[call], Some(time));
        }
        if !this.list.is_empty() || !trace.graphs.is_empty() {
            this.of_op.clone_from(&trace.ops.marker);
        }
        if this.list.len() > markers.id.len() {
            this.nest_calls(trace);
        }
        this
    }

    /// Adds the labels of `markers`, and returns what finds that of a row.
    pub(crate) fn label_markers(
        &mut self,
        markers: &'a Markers,
    ) -> impl Fn(usize) -> (usize, Sequence) + use<'a> {
        let unnamed = self.label(FrameKind::Marker, "", None);
        let labels: Vec<_> =
            markers.name.values().map(|text| self.label(FrameKind::Marker, text, None)).collect();
        move |marker| markers.name.keys()[marker].row().map_or(unnamed, |key| labels[key])
    }

    pub(super) fn label(
        &mut self,
        kind: FrameKind,
        name: &'a str,
        args: Option<&'a str>,
    ) -> (usize, Sequence) {
        let (label, sequence) = Label::read(kind, name, args);
        let place = self.label_places.entry(label).or_insert_with(|| {
            self.labels.push(label);
            self.labels.len() - 1
        });
        (*place, sequence)
    }

    pub(super) fn push(
        &mut self,
        parent: Link,
        (label, sequence): (usize, Sequence),
        thread: u32,
        time: Option<(i64, i64)>,
    ) {
        let (pass, has_ops, is_partial) = (None, false, false);
        self.list.push(Frame { parent, label, thread, time, sequence, pass, has_ops, is_partial });
    }

    /// Puts the calls among the markers, and the ops under the calls.
    fn nest_calls(&mut self, trace: &Trace) {
        let (calls, markers) = (&*trace.calls, trace.markers.id.len());
        let mut threads = vec![Vec::new(); trace.threads.len()];
        for (place, frame) in self.list.iter().enumerate() {
            threads[frame.thread as usize]
                .extend(frame.time.map(|(start, end)| (start, end, place)));
        }
        let is_call = |frame: Link| frame.row().is_some_and(|frame| frame >= markers);
        for spans in &mut threads {
            OpenMarkers::sort(spans);
            for (place, caller) in OpenMarkers::callers(spans) {
                if place >= markers || is_call(caller) {
                    self.list[place].parent = caller;
                }
            }
        }
        let (open, mut cursor) = (Vec::from_iter(threads.into_iter().map(OpenMarkers::new)), 0);
        for (frame, launch) in self.of_op.iter_mut().zip(&trace.ops.call) {
            let Some(launch) = launch.row() else { continue };
            let around = open[calls.thread[launch] as usize].at(calls.start[launch], &mut cursor);
            *frame = if is_call(around) { around } else { *frame };
        }
        let owners = owners(trace);
        for frame in self.list[markers..].iter_mut().filter(|frame| !frame.parent.is_some()) {
            if let Some((&Some(owner), (start, _))) = owners.get(&frame.thread).zip(frame.time) {
                frame.parent = open[owner as usize].at(start, &mut cursor);
            }
        }
    }

    /// Once all frames are there.
    pub(super) fn finish(&mut self) {
        let mut parents: Vec<_> = self.list.iter().map(|frame| frame.parent).collect();
        self.order = rtl_model::by_depth(&rtl_model::depths(&mut parents));
        self.list.iter_mut().zip(parents).for_each(|(frame, parent)| frame.parent = parent);
        self.of_op.iter().filter_map(|it| it.row()).for_each(|it| self.list[it].has_ops = true);
        for &place in self.order.iter().rev() {
            let Frame { parent, has_ops, is_partial, .. } = self.list[place as usize];
            if let Some(parent) = parent.row().map(|parent| &mut self.list[parent]) {
                parent.has_ops |= has_ops;
                parent.is_partial |= is_partial;
            }
        }
        if self.labels.iter().any(|label| label.kind == FrameKind::Operator) {
            let passes = super::passes::of(self);
            self.list.iter_mut().zip(passes).for_each(|(frame, pass)| frame.pass = pass);
        }
    }

    /// Each frame with its place, after its parent.
    pub(crate) fn outer_first(&self) -> impl Iterator<Item = (usize, &Frame)> {
        self.order.iter().map(|&place| (place as usize, &self.list[place as usize]))
    }

    /// Its parent, if that is on its own thread.
    pub(crate) fn caller_of(&self, frame: &Frame) -> Option<usize> {
        frame.parent.row().filter(|&parent| self.list[parent].thread == frame.thread)
    }
}

/// For each thread whose work is linked to another's markers, that other, unless there are several.
fn owners(trace: &Trace) -> HashMap<u32, Option<u32>> {
    let Trace { ops, calls, markers, .. } = trace;
    let of_ops =
        ops.rows().filter_map(|op| Some((calls.thread[ops.call[op].row()?], ops.marker[op])));
    let of_markers = markers.thread.iter().copied().zip(markers.parent.iter().copied());
    let mut owners = HashMap::default();
    for (helper, marker) in of_ops.chain(of_markers) {
        if let Some(owner) = marker.row().map(|it| markers.thread[it]).filter(|&it| it != helper) {
            let known: &mut Option<u32> = owners.entry(helper).or_insert(Some(owner));
            known.take_if(|known| *known != owner);
        }
    }
    owners
}
