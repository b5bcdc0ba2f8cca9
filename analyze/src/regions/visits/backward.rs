//! A backward operator runs outside the modules that it works for. It is joined to its forward
//! operator by their sequence number, and goes under a copy of that one's regions, within `backward`.

use std::iter::successors;

use foldhash::HashMap;
use rtl_model::{Link, Trace};

use super::{Builder, MARKER};
use crate::Pass;
use crate::attribution::{EVALUATES_NODE, Frame, Frames, follow};

const PASS: &str = "pass";

/// A process, a sequence number, and whether it was given during the backward pass. Autograd's
/// thread counts for itself what it recomputes.
type Number = (usize, Option<i64>, u32, bool);

struct Joiner<'a> {
    builder: &'a mut Builder,
    trace: &'a Trace,
    /// The places of the names `backward` and `recompute`.
    backward: usize,
    recompute: usize,
    /// For each name, whether it is a marker of that pass alone.
    says_forward: Vec<bool>,
    says_backward: Vec<bool>,
    /// The frame of each forward operator, unless several threads have its number.
    forward: HashMap<Number, Option<usize>>,
    /// The visit of a name within a visit, for a forward visit or a thread.
    copies: HashMap<(Link, usize, Link), Link>,
    /// The latest sequence number of a thread within a visit.
    latest: HashMap<(u32, Link), u32>,
}

/// `places` are those of the frames that `is_backward` marks, parents first.
pub(super) fn add(
    builder: &mut Builder,
    trace: &Trace,
    frames: &Frames,
    places: &[usize],
    is_backward: &[bool],
) {
    let mut joiner = Joiner::new(builder, trace, &frames.list, is_backward);
    let caller = |frame: &Frame| frame.parent.row().filter(|&parent| is_backward[parent]);
    // A reentrant checkpoint runs the engine again, on what it has recomputed. So that comes last.
    let reenters = |frame: &Frame| frames.labels[frame.label].name.starts_with(EVALUATES_NODE);
    let mut is_reentrant = vec![false; frames.list.len()];
    for &place in places {
        let frame = &frames.list[place];
        is_reentrant[place] = caller(frame).is_some_and(|it| is_reentrant[it] || reenters(frame));
    }
    let (last, first): (Vec<usize>, Vec<usize>) = places.iter().partition(|&&it| is_reentrant[it]);

    let mut pass_of_frame = vec![Link::NONE; frames.list.len()];
    for place in first.into_iter().chain(last) {
        let frame = &frames.list[place];
        let around = follow(frame.parent, &joiner.builder.tree.of_frame);
        let pass = caller(frame).map_or_else(|| joiner.pass(frame, around), |it| pass_of_frame[it]);
        pass_of_frame[place] = pass;
        let outer = match caller(frame).map(|caller| frames.list[caller].pass) {
            None => joiner.copy_forward(frame, false, around, pass),
            Some(_) if reenters(frame) => joiner.copy_forward(frame, true, around, around),
            Some(Some(Pass::Backward)) if frame.pass == Some(Pass::Recompute) => {
                joiner.take_time(frame, around, pass);
                joiner.enter(pass, joiner.recompute, Link::NONE, frame)
            }
            Some(_) => around,
        };
        joiner.builder.add(place, frame, outer);
    }
}

impl<'a> Joiner<'a> {
    fn new(
        builder: &'a mut Builder,
        trace: &'a Trace,
        list: &[Frame],
        is_backward: &[bool],
    ) -> Self {
        let [backward, recompute] =
            [Pass::Backward, Pass::Recompute].map(|pass| builder.name(PASS, pass.as_str().into()));
        let passes = builder.names.iter().map(|(kind, name)| {
            let name = if *kind == MARKER { name.to_lowercase() } else { String::new() };
            let (forward, backward) = (name.contains("forward"), name.contains("backward"));
            (forward && !backward, backward && !forward)
        });
        let (says_forward, says_backward) = passes.unzip();
        let (forward, copies, latest) = Default::default();
        let mut this = Self {
            builder,
            trace,
            backward,
            recompute,
            says_forward,
            says_backward,
            forward,
            copies,
            latest,
        };

        // Of the operators with one number, the last made the backward one.
        for (place, frame) in list.iter().enumerate().filter(|it| it.1.pass != Some(Pass::Backward))
        {
            if let Some(number) = this.number(frame, is_backward[place]) {
                let known = this.forward.entry(number).or_insert(Some(place));
                *known = known
                    .filter(|&known| list[known].thread == frame.thread)
                    .map(|known| if list[known].time > frame.time { known } else { place });
            }
        }
        this
    }

    /// Every replay of a graph has the same numbers, so those say nothing.
    fn number(&self, frame: &Frame, is_recomputed: bool) -> Option<Number> {
        let thread = self.trace.threads[frame.thread as usize];
        frame.time.and(Some((thread.source, thread.pid, frame.sequence?, is_recomputed)))
    }

    /// The visit of the backward pass that `frame` is in: `around`, if the user has marked it so.
    fn pass(&mut self, frame: &Frame, around: Link) -> Link {
        if around.row().is_some_and(|it| self.says_backward[self.builder.tree.list[it].name()]) {
            return around;
        }
        // Numbers fall during a pass, so one that rises begins the next.
        let latest = self.latest.entry((frame.thread, around)).or_insert(u32::MAX);
        let key = Link::to(frame.thread as usize);
        if frame.sequence.is_some_and(|now| now > std::mem::replace(latest, now)) {
            self.copies.remove(&(around, self.backward, key));
        }
        self.enter(around, self.backward, key, frame)
    }

    /// Repeats under `outer` the regions of the forward operator that are not `around` the `frame` too.
    fn copy_forward(
        &mut self,
        frame: &Frame,
        is_recomputed: bool,
        around: Link,
        outer: Link,
    ) -> Link {
        let origin = self.number(frame, is_recomputed).and_then(|it| *self.forward.get(&it)?);
        let (origin, visits) =
            (follow(origin.into(), &self.builder.tree.of_frame), &self.builder.tree);
        let shared = visits.common(origin, around).row();
        let path = successors(origin.row(), |&inner| visits.list[inner].parent.row())
            .take_while(|&visit| Some(visit) != shared)
            .map(|visit| (visit, visits.list[visit].name()))
            .filter(|&(_, name)| name != self.recompute && !self.says_forward[name]);
        let path: Vec<_> = path.collect();
        let enter = |outer, (visit, name)| self.enter(outer, name, Link::to(visit), frame);
        path.into_iter().rev().fold(outer, enter)
    }

    /// The visit of `name` in `parent` for this `key`, which the time of `frame` is added to.
    fn enter(&mut self, parent: Link, name: usize, key: Link, frame: &Frame) -> Link {
        let start = frame.time.map_or(0, |(start, _)| start);
        let new = || self.builder.push(parent, name, start, None);
        let visit = *self.copies.entry((parent, name, key)).or_insert_with(new);
        if let Some((row, (_, end))) = visit.row().filter(|_| visit != parent).zip(frame.time) {
            let entered = &mut self.builder.tree.list[row];
            entered.host_ns = entered.host_ns().unwrap_or(0).saturating_add(end - start);
        }
        visit
    }

    /// Takes the time of `frame` from `visit`, and from those around it that lie within `pass`.
    fn take_time(&mut self, frame: &Frame, mut visit: Link, pass: Link) {
        let ns = frame.time.map_or(0, |(start, end)| end - start);
        while let Some(row) = visit.row().filter(|&row| Some(row) > pass.row()) {
            let inner = &mut self.builder.tree.list[row];
            inner.host_ns = inner.host_ns().map_or(inner.host_ns, |all| (all - ns).max(0));
            visit = inner.parent;
        }
    }
}
