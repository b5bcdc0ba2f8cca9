//! Calls, markers and the threads that they ran on.

use std::mem::take;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::{MAX_TIME, nesting, row_count};
use crate::text::Dictionary;
use crate::{
    CallRow, Calls, Health, Link, MarkerRow, Markers, Nesting, OpenMarkers, Part, Severity, Thread,
    known,
};

/// Columns are filled one by one from so many rows, which stay in the nearest cache meanwhile.
const CACHED_ROWS: usize = 256;

pub(super) struct Host {
    pub(super) threads: Vec<Thread>,
    pub(super) calls: Calls,
    pub(super) markers: Markers,
    pub(super) health: Health,
    /// For each thread that has markers.
    open_markers: Vec<OpenMarkers>,
}

impl Host {
    /// The innermost marker that was open on the thread of `call` when it began.
    #[inline]
    pub(super) fn marker_around(&self, call: usize, cursor: &mut usize) -> Link {
        let open = self.open_markers.get(self.calls.thread[call] as usize);
        open.map_or(Link::NONE, |open| open.at(self.calls.start[call], cursor))
    }
}

/// Takes the calls and markers out of `parts`, so that their memory is free for the ops.
pub(super) fn assemble(parts: &mut [Part]) -> Host {
    let rows = |part: &mut Part| (take(&mut part.calls), take(&mut part.markers));
    let (call_rows, marker_rows) = parts.iter_mut().map(rows).unzip();
    let ((mut calls, call_spans), (markers, marker_spans, open_markers)) =
        rayon::join(|| calls(parts, call_rows), || markers(parts, marker_rows));

    // The two tables found their threads separately. The markers' numbers stand.
    let mut threads = marker_spans.threads;
    let renumber = |thread| threads.insert_full(thread).0 as u32;
    let renumbered: Vec<_> = call_spans.threads.into_iter().map(renumber).collect();
    calls.thread.iter_mut().for_each(|thread| *thread = renumbered[*thread as usize]);

    let mut health = Health::default();
    health.record(
        "call_ends_before_start",
        Severity::Warning,
        call_spans.reversed,
        "Host calls end before they start. They are kept with no duration, so host time is too low.",
    );
    health.record(
        "marker_ends_before_start",
        Severity::Warning,
        marker_spans.reversed,
        "Markers end before they start, as one that was never closed may. They are kept with no \
         duration, so ops launched inside them may have no phase.",
    );
    Host { threads: Vec::from_iter(threads), calls, markers, open_markers, health }
}

/// The chunks of rows of each part.
type Rows<Row> = Vec<Vec<Vec<Row>>>;

fn calls(parts: &[Part], files: Rows<CallRow>) -> (Calls, SpanTally) {
    let rows = files.iter().map(|chunks| row_count(chunks)).sum();
    let spans = || Spans::of(parts, &files, |it| (it.id, it.pid, it.tid, it.start, it.end));
    let texts = || {
        let mut dictionaries = <[Dictionary; 3]>::default();
        let mut keys = [(); 3].map(|()| Vec::with_capacity(rows));
        for (part, chunks) in parts.iter().zip(&files) {
            let [mut domains, mut names, mut args] =
                dictionaries.each_mut().map(|dictionary| dictionary.encoder(&part.text));
            for calls in chunks.iter().flat_map(|chunk| chunk.chunks(CACHED_ROWS)) {
                keys[0].extend(calls.iter().map(|call| domains.key(call.domain)));
                keys[1].extend(calls.iter().map(|call| names.key(call.name)));
                keys[2].extend(calls.iter().map(|call| args.key(call.args)));
            }
        }
        let mut keys = keys.into_iter();
        dictionaries.map(|dictionary| dictionary.into_column(keys.next().unwrap_or_default()))
    };
    let (spans, [domain, name, args]) = rayon::join(spans, texts);
    let calls = Calls {
        id: spans.id.into(),
        thread: spans.thread,
        start: spans.start.into(),
        end: spans.end.into(),
        domain,
        name,
        args,
    };
    (calls, spans.tally)
}

fn markers(parts: &[Part], files: Rows<MarkerRow>) -> (Markers, SpanTally, Vec<OpenMarkers>) {
    let rows = files.iter().map(|chunks| row_count(chunks)).sum();
    let spans = || Spans::of(parts, &files, |it| (it.id, it.pid, it.tid, it.start, it.end));
    let links = || {
        let (mut names, mut name_keys) = (Dictionary::default(), Vec::with_capacity(rows));
        let mut parent = Vec::with_capacity(rows);
        for (part, chunks) in parts.iter().zip(&files) {
            let (mut names, rows_before) = (names.encoder(&part.text), parent.len());
            let parent_of = |marker: &MarkerRow| match part.nesting {
                Nesting::Given => marker.parent.shifted(rows_before),
                Nesting::ByThread => Link::NONE,
            };
            for markers in chunks.iter().flat_map(|chunk| chunk.chunks(CACHED_ROWS)) {
                name_keys.extend(markers.iter().map(|marker| names.key(marker.name)));
                parent.extend(markers.iter().map(parent_of));
            }
        }
        (names.into_column(name_keys), parent)
    };
    let (spans, (name, mut parent)) = rayon::join(spans, links);
    drop(files);

    let mut rows_of_thread = vec![Vec::new(); spans.tally.threads.len()];
    for (row, &thread) in spans.thread.iter().enumerate() {
        let Thread { source, tid, .. } = spans.tally.threads[thread as usize];
        // Markers whose thread is not recorded cannot be said to surround a call.
        if tid.is_some() || parts[source].nesting == Nesting::ByThread {
            rows_of_thread[thread as usize].push((spans.start[row], spans.end[row], row));
        }
    }
    let mut open_markers = Vec::new();
    let nested: Vec<_> = rows_of_thread.into_par_iter().map(nesting::nest).collect();
    for ((parents, open), thread) in nested.into_iter().zip(&spans.tally.threads) {
        if parts[thread.source].nesting == Nesting::ByThread {
            parents.into_iter().for_each(|(row, found)| parent[row] = found);
        }
        open_markers.push(open);
    }

    let markers = Markers {
        id: spans.id.into(),
        thread: spans.thread,
        start: spans.start.into(),
        end: spans.end.into(),
        name,
        depth: nesting::depths(&mut parent),
        parent,
    };
    (markers, spans.tally, open_markers)
}

/// The columns that calls and markers share.
struct Spans {
    id: Vec<i64>,
    thread: Vec<u32>,
    start: Vec<i64>,
    end: Vec<i64>,
    tally: SpanTally,
}

#[derive(Default)]
struct SpanTally {
    threads: IndexSet<Thread, foldhash::fast::RandomState>,
    reversed: u64,
}

impl Spans {
    /// `span` gives a row's id, process, thread, start and end.
    fn of<Row>(
        parts: &[Part],
        files: &Rows<Row>,
        span: impl Fn(&Row) -> (i64, i64, i64, i64, i64),
    ) -> Self {
        let rows = files.iter().map(|chunks| row_count(chunks)).sum();
        let [mut id, mut start, mut end] = [(); 3].map(|()| Vec::with_capacity(rows));
        let (mut thread, mut tally) = (Vec::with_capacity(rows), SpanTally::default());
        let clamped = |time: i64| time.clamp(-MAX_TIME, MAX_TIME);
        for (source, (part, chunks)) in parts.iter().zip(files).enumerate() {
            // Neighbouring rows are mostly of one thread.
            let mut last = None;
            for rows in chunks.iter().flat_map(|chunk| chunk.chunks(CACHED_ROWS)) {
                let spans = || rows.iter().map(&span);
                thread.extend(spans().map(|(_, pid, tid, ..)| match last {
                    Some((key, place)) if key == (pid, tid) => place,
                    _ => {
                        let own = Thread { source, pid: known(pid), tid: known(tid) };
                        last.insert(((pid, tid), tally.threads.insert_full(own).0 as u32)).1
                    }
                }));
                tally.reversed += spans().filter(|&(.., start, end)| end < start).count() as u64;
                id.extend(spans().map(|(id, ..)| id + part.source.id_offset));
                start.extend(spans().map(|(.., start, _)| clamped(start)));
                end.extend(spans().map(|(.., start, end)| clamped(end.max(start))));
            }
        }
        Self { id, thread, start, end, tally }
    }
}
