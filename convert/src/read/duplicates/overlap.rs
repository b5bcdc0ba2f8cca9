//! Finds the files that hold a file's events too, by looking for a sample of them.

use std::cell::RefCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use rayon::prelude::*;
use rtl_model::{OpRow, PackedPart, UNKNOWN};

use super::{REAL_CLOCK_NS, TELLING_KERNELS};
use crate::read::row_index::ChunkedRows;

const SAMPLE: usize = 128;

type Span = (i64, i64);

/// An op, or in a file without any, a call or a marker.
#[derive(Clone, Copy)]
pub(super) struct Event<'part> {
    pub(super) part: usize,
    span: Span,
    name: &'part str,
    pub(super) gpu: Option<i32>,
    /// The thread that launched it or ran it. May be [`UNKNOWN`].
    tid: i64,
}

impl Event<'_> {
    /// Whether more than their times agree. Merging files renumbers GPUs and processes, not threads.
    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        let has_threads = self.tid != UNKNOWN && other.tid != UNKNOWN;
        self.name == other.name
            && if has_threads { self.tid == other.tid } else { self.gpu == other.gpu }
    }

    /// Whether no other event has its times by chance.
    pub(super) fn is_unique(&self) -> bool {
        let (start, end) = self.span;
        start > REAL_CLOCK_NS && end > start && start % 100 != 0
    }
}

pub(super) struct Overlap<'part> {
    parts: &'part [PackedPart],
    samples: Vec<Vec<Event<'part>>>,
    /// The events of all parts that have the times of a sampled one.
    matches: HashMap<Span, Vec<Event<'part>>>,
    /// The holders last asked about, and their ops in order. A merged file is asked about each rank.
    held: RefCell<(Vec<usize>, Vec<Span>)>,
}

impl<'part> Overlap<'part> {
    pub(super) fn of(parts: &'part [PackedPart]) -> Self {
        let samples: Vec<_> =
            (0..parts.len()).into_par_iter().map(|it| sample(parts, it)).collect();
        let mut matches: HashMap<Span, Vec<Event>> =
            samples.iter().flatten().map(|event| (event.span, Vec::new())).collect();
        let host_too = parts.iter().any(|part| part.op_count() == 0);
        let matching = |part: usize| {
            let ops = parts[part].all_ops().filter(|op| matches.contains_key(&(op.start, op.end)));
            let mut found: Vec<_> = ops.map(op_event(parts, part)).collect();
            if host_too {
                found.extend(host_events(parts, part).filter(|it| matches.contains_key(&it.span)));
            }
            found
        };
        let found: Vec<_> = (0..parts.len()).into_par_iter().map(matching).collect();
        for event in found.into_iter().flatten() {
            matches.entry(event.span).or_default().push(event);
        }
        Self { parts, samples, matches, held: RefCell::default() }
    }

    /// Each sampled event of `part`, with each event of another part that has its times.
    pub(super) fn pairs(
        &self,
        part: usize,
    ) -> impl Iterator<Item = (&Event<'part>, &Event<'part>)> {
        let pairs = self.samples[part]
            .iter()
            .flat_map(|event| self.matches[&event.span].iter().map(move |other| (event, other)));
        pairs.filter(move |(_, other)| other.part != part)
    }

    /// Parts that together hold all the events of `part`, by matches that `counts` accepts.
    pub(super) fn holders(
        &self,
        part: usize,
        counts: impl Fn(&Event, &Event) -> bool,
    ) -> Option<Vec<usize>> {
        let holder = |event: &Event| {
            let mut others = self.matches[&event.span].iter().filter(|other| other.part != part);
            others.find(|other| counts(event, other)).map(|other| other.part)
        };
        let holders: BTreeSet<_> = self.samples[part].iter().map(holder).collect::<Option<_>>()?;
        let holders = Vec::from_iter(holders);
        (!holders.is_empty() && self.hold_every_op(&holders, part)).then_some(holders)
    }

    /// A sample would overlook the few ops that only `part` has.
    fn hold_every_op(&self, holders: &[usize], part: usize) -> bool {
        let spans = |part: usize| self.parts[part].all_ops().map(|op| (op.start, op.end));
        let (known, held) = &mut *self.held.borrow_mut();
        if known != holders {
            *known = holders.to_vec();
            *held = holders.iter().copied().flat_map(spans).collect();
            held.par_sort_unstable();
        }
        spans(part).all(|span| held.binary_search(&span).is_ok())
    }

    /// Whether a file that has the same events cannot have them by chance.
    pub(super) fn is_unique(&self, part: usize) -> bool {
        let sample = &self.samples[part];
        let is_recorded = |event: &Event| event.span.0 > REAL_CLOCK_NS || event.tid != UNKNOWN;
        sample.iter().any(Event::is_unique)
            || sample.len() > TELLING_KERNELS && sample.iter().all(is_recorded)
    }
}

fn op_event<'part>(parts: &'part [PackedPart], part: usize) -> impl Fn(OpRow) -> Event<'part> {
    let (text, calls) = (&parts[part].text, ChunkedRows::of(&parts[part].calls));
    move |op| Event {
        part,
        span: (op.start, op.end),
        name: text.get(op.name).unwrap_or_default(),
        gpu: Some(op.gpu),
        tid: calls.get(op.call).map_or(UNKNOWN, |call| call.tid),
    }
}

fn host_events(parts: &[PackedPart], part: usize) -> impl Iterator<Item = Event<'_>> {
    let file = &parts[part];
    let calls = file.calls.iter().flatten().map(|it| ((it.start, it.end), it.name, it.tid));
    let markers = file.markers.iter().flatten().map(|it| ((it.start, it.end), it.name, it.tid));
    calls.chain(markers).map(move |(span, name, tid)| Event {
        part,
        span,
        name: file.text.get(name).unwrap_or_default(),
        gpu: None,
        tid,
    })
}

/// Spread evenly, and with the last event, which a file that is cut lacks.
fn sample(parts: &[PackedPart], part: usize) -> Vec<Event<'_>> {
    let mut sample: Vec<_> = match parts[part].op_count() {
        0 => {
            let events = || host_events(parts, part);
            let step = events().count().div_ceil(SAMPLE).max(1);
            events().step_by(step).chain(events().last()).collect()
        }
        count => {
            let ops = parts[part].all_ops().step_by(count.div_ceil(SAMPLE));
            ops.chain(parts[part].all_ops().next_back()).map(op_event(parts, part)).collect()
        }
    };
    sample.retain(|event| event.span != (0, 0));
    sample
}
