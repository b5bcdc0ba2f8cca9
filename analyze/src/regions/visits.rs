//! Each time that a marker or a module was entered.

mod backward;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rtl_model::{FrameKind, Link, Trace, UNKNOWN, known};

use super::{MODULE, names};
use crate::attribution::{Frame, Frames, Label, follow};
use crate::{Pass, steps};

const MARKER: &str = "marker";
/// What lies deeper counts for the region at this depth.
const MAX_DEPTH: u8 = 64;

#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub(super) parent: Link,
    /// A place in [`Visits::names`].
    name: u32,
    start: i64,
    /// May be [`UNKNOWN`].
    host_ns: i64,
}

impl Visit {
    pub(super) fn name(&self) -> usize {
        self.name as usize
    }

    pub(super) fn host_ns(&self) -> Option<i64> {
        known(self.host_ns)
    }
}

#[derive(Default)]
pub(crate) struct Visits {
    /// Kinds and names.
    pub(super) names: Vec<(&'static str, String)>,
    pub(super) tree: Arc<Tree>,
}

#[derive(Default)]
pub(super) struct Tree {
    /// Parents come first.
    pub(super) list: Vec<Visit>,
    /// The innermost visit at or around each frame.
    pub(super) of_frame: Vec<Link>,
    /// Unless the frames are the trace's markers.
    frame_of_op: Option<Vec<Link>>,
}

impl Visits {
    pub(crate) fn of(trace: &Trace, frames: Frames) -> Self {
        let mut builder = Builder::new(&frames.labels, frames.list.len());
        let mut backward = Vec::new();
        let mut is_backward = vec![false; frames.list.len()];
        for (place, frame) in frames.outer_first() {
            let is_within = frame.parent.row().is_some_and(|parent| is_backward[parent]);
            is_backward[place] = is_within || frame.pass == Some(Pass::Backward);
            match is_backward[place] {
                true => backward.push(place),
                false => builder.add(place, frame, follow(frame.parent, &builder.tree.of_frame)),
            }
        }
        if !backward.is_empty() {
            backward::add(&mut builder, trace, &frames, &backward, &is_backward);
        }
        builder.finish(Some(frames.of_op))
    }

    /// As [`Self::of`] where markers are the only frames, without holding all of those at once.
    pub(crate) fn of_markers(trace: &Trace) -> Self {
        let (markers, mut frames) = (&*trace.markers, Frames::default());
        let label_of = frames.label_markers(markers);
        // It matters only of those that take no time.
        let mut has_ops = vec![false; markers.id.len()];
        if markers.start.iter().zip(&markers.end[..]).any(|(start, end)| start == end) {
            for marker in trace.ops.marker.chunk_by(|a, b| a == b).map(|run| run[0]) {
                let mut around = markers.around(marker);
                while around.next().is_some_and(|it| !std::mem::replace(&mut has_ops[it], true)) {}
            }
        }
        let mut builder = Builder::new(&frames.labels, markers.id.len());
        builder.tree.list.reserve_exact(markers.id.len());
        for marker in markers.outer_first() {
            let frame = Frame {
                label: label_of(marker).0,
                time: Some((markers.start[marker], markers.end[marker])),
                has_ops: has_ops[marker],
                ..Frame::default()
            };
            builder.add(marker, &frame, follow(markers.parent[marker], &builder.tree.of_frame));
        }
        builder.finish(None)
    }

    /// Those of the ops of `trace` that `keep` marks. One that launches nothing stays with its parent
    /// if it lies in `window`, and an outermost one only if the selection `is_by_time` alone.
    pub(crate) fn selected(
        &self,
        trace: &Trace,
        keep: &[bool],
        window: &Range<i64>,
        is_by_time: bool,
    ) -> Self {
        let (Tree { list: all, of_frame, .. }, frames) =
            (&*self.tree, self.tree.frame_of_op(trace));
        if all.is_empty() {
            return Self::default();
        }
        let (mut has_ops, mut has_kept) = (vec![false; all.len()], vec![false; all.len()]);
        for (&frame, &kept) in frames.iter().zip(keep) {
            if let Some(visit) = follow(frame, of_frame).row() {
                (has_ops[visit], has_kept[visit]) = (true, has_kept[visit] | kept);
            }
        }
        for (place, visit) in all.iter().enumerate().rev() {
            if let Some(parent) = visit.parent.row() {
                has_ops[parent] |= has_ops[place];
                has_kept[parent] |= has_kept[place];
            }
        }
        let (mut list, mut places) = (Vec::new(), vec![Link::NONE; all.len()]);
        for (place, visit) in all.iter().enumerate() {
            let parent = follow(visit.parent, &places);
            let end = visit.start.saturating_add(visit.host_ns().unwrap_or(0));
            let comes_along = !has_ops[place]
                && if visit.parent.is_some() { parent.is_some() } else { is_by_time }
                && (visit.start < window.end && end >= window.start);
            if has_kept[place] || comes_along {
                places[place] = Link::to(list.len());
                list.push(Visit { parent, ..*visit });
            }
        }
        let kept = frames.iter().zip(keep).filter(|(_, kept)| **kept);
        let tree = Tree {
            list,
            of_frame: of_frame.iter().map(|&visit| follow(visit, &places)).collect(),
            frame_of_op: Some(kept.map(|(&frame, _)| frame).collect()),
        };
        Self { names: self.names.clone(), tree: tree.into() }
    }

    /// Regions that differed still differ.
    pub(crate) fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        let names = self.names.iter().map(|(kind, name)| (*kind, rename(name))).collect();
        Self { names, tree: Arc::clone(&self.tree) }
    }
}

impl Tree {
    /// The innermost, by op row. There need be none if there are no visits.
    #[inline]
    pub(super) fn frame_of_op<'a>(&'a self, trace: &'a Trace) -> &'a [Link] {
        self.frame_of_op.as_deref().unwrap_or(&trace.ops.marker)
    }

    /// The innermost visit that holds both.
    #[inline]
    pub(super) fn common(&self, mut a: Link, mut b: Link) -> Link {
        while let Some((first, second)) = a.row().zip(b.row()).filter(|_| a != b) {
            // A parent comes before its children.
            if first > second { a = self.list[first].parent } else { b = self.list[second].parent }
        }
        if a == b { a } else { Link::NONE }
    }
}

#[derive(Default)]
struct Builder {
    names: Vec<(&'static str, String)>,
    name_places: HashMap<(&'static str, String), usize>,
    /// For each label that is a region's: its name, and whether an engine put it around a step.
    of_label: Vec<Option<(usize, bool)>>,
    tree: Tree,
    /// Of each visit.
    depths: Vec<u8>,
}

impl Builder {
    fn new(labels: &[Label], frames: usize) -> Self {
        let mut this = Self::default();
        this.tree.of_frame = Link::none(frames);
        let markers = labels.iter().filter(|label| label.kind == FrameKind::Marker);
        let mut merged = names::of_markers(&Vec::from_iter(markers.map(|it| it.name))).into_iter();
        for label in labels {
            let region = match label.kind {
                FrameKind::Operator => None,
                FrameKind::Module => Some((this.name(MODULE, label.name.to_owned()), false)),
                FrameKind::Marker => (merged.next()).map(|name| {
                    (this.name(MARKER, name), steps::engine_step(label.name).is_some())
                }),
            };
            this.of_label.push(region);
        }
        this
    }

    fn name(&mut self, kind: &'static str, name: String) -> usize {
        *self.name_places.entry((kind, name)).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() - 1
        })
    }

    #[inline]
    fn add(&mut self, place: usize, &Frame { label, time, has_ops, .. }: &Frame, outer: Link) {
        let host_ns = time.map(|(start, end)| end - start);
        let outer_name = || outer.row().map(|outer| self.tree.list[outer].name());
        self.tree.of_frame[place] = match self.of_label[label] {
            // SGLang labels a step twice.
            Some((name, true)) if outer_name() == Some(name) => outer,
            Some((name, _)) if has_ops || host_ns.is_some_and(|ns| ns > 0) => {
                self.push(outer, name, time.map_or(0, |(start, _)| start), host_ns)
            }
            _ => outer,
        };
    }

    #[inline]
    fn push(&mut self, parent: Link, name: usize, start: i64, host_ns: Option<i64>) -> Link {
        let depth = parent.row().map_or(0, |parent| self.depths[parent] + 1);
        if depth > MAX_DEPTH {
            return parent;
        }
        let (name, host_ns) = (name as u32, host_ns.unwrap_or(UNKNOWN));
        self.tree.list.push(Visit { parent, name, start, host_ns });
        self.depths.push(depth);
        Link::to(self.depths.len() - 1)
    }

    fn finish(self, frame_of_op: Option<Vec<Link>>) -> Visits {
        Visits { names: self.names, tree: Arc::new(Tree { frame_of_op, ..self.tree }) }
    }
}
