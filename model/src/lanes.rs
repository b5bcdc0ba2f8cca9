//! Timeline formats allow no partial overlap on a track, and their readers drop or distort what
//! breaks that rule. So every writer takes its tracks from here, where overlaps get extra lanes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::{Gpu, Ops, Trace, known};

/// Lanes that are tried in turn, so that the first stays the fullest. Any more are found by a heap.
const PREFERRED_LANES: usize = 8;
/// Perfetto counts a slice's depth in a byte.
const MAX_DEPTH: usize = 250;
/// More ids than this on one GPU are not those of queues.
const MAX_QUEUES: usize = 128;
/// Up to this many are believed even if each ran a single op.
const FEW_QUEUES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    /// One span at a time.
    Flat,
    /// A span may lie wholly within another.
    Nested,
}

/// Spreads `items` over lanes, keeping their order: by start and, to nest, the longer first.
pub fn assign<T: Copy>(
    items: impl IntoIterator<Item = T>,
    span_of: impl Fn(T) -> Range<i64>,
    nesting: Nesting,
) -> Vec<Vec<T>> {
    let depth = if nesting == Nesting::Nested { MAX_DEPTH } else { 1 };
    let mut open_ends: [Vec<i64>; PREFERRED_LANES] = Default::default();
    let mut further = BinaryHeap::new();
    let mut lanes: Vec<Vec<T>> = Vec::new();
    for item in items {
        let Range { start, end } = span_of(item);
        let preferred = open_ends.iter_mut().position(|open| {
            while open.pop_if(|outer| *outer <= start).is_some() {}
            let fits = open.len() < depth && open.last().is_none_or(|&outer| end <= outer);
            fits.then(|| open.push(end)).is_some()
        });
        let lane = preferred.unwrap_or_else(|| {
            let is_free = further.peek().is_some_and(|&Reverse((until, _))| until <= start);
            let freed = if is_free { further.pop() } else { None };
            let lane = freed.map_or(lanes.len(), |Reverse((_, lane))| lane);
            further.push(Reverse((end, lane)));
            lane
        });
        if lane == lanes.len() {
            lanes.push(Vec::new());
        }
        lanes[lane].push(item);
    }
    lanes
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge<T> {
    Enter(T),
    Leave(T),
}

/// The times at which the items of one lane begin and end, ascending and properly nested.
pub fn edges<T: Copy>(
    lane: &[T],
    span_of: impl Fn(T) -> Range<i64>,
) -> impl Iterator<Item = (i64, Edge<T>)> {
    let mut waiting = lane.iter().map(move |&item| (span_of(item), item)).peekable();
    let mut open: Vec<(i64, T)> = Vec::new();
    iter::from_fn(move || {
        let next_start = waiting.peek().map_or(i64::MAX, |(span, _)| span.start);
        if let Some((end, item)) = open.pop_if(|(end, _)| *end <= next_start) {
            return Some((end, Edge::Leave(item)));
        }
        let (span, item) = waiting.next()?;
        open.push((span.end, item));
        Some((span.start, Edge::Enter(item)))
    })
}

/// Ops of one queue that follow each other without overlap.
pub struct QueueLane {
    /// The recorded id, if there is one and it is a queue's.
    pub queue: Option<i64>,
    /// Zero for the queue's own lane; the others hold what overlaps it.
    pub lane: usize,
    /// Rows of [`Ops`], by start.
    pub ops: Vec<u32>,
}

impl QueueLane {
    pub fn name(&self) -> String {
        let queue = match self.queue {
            None => "Queue".to_owned(),
            // Such an id is the queue's address.
            Some(id) if id > i64::from(u32::MAX) => format!("Queue {id:#x}"),
            Some(id) => format!("Queue {id}"),
        };
        lane_name(&queue, self.lane)
    }
}

pub fn lane_name(track: &str, lane: usize) -> String {
    if lane == 0 { track.to_owned() } else { format!("{track} (overlap {lane})") }
}

/// The lanes of each of [`Trace::gpus`], by queue and then lane.
pub fn of_gpus(trace: &Trace) -> Vec<Vec<QueueLane>> {
    let ops = &trace.ops;
    let span_of = |op: u32| ops.start[op as usize]..ops.end[op as usize];
    let of_queue = |(queue, rows): (Option<i64>, Vec<u32>)| {
        let lanes = assign(rows, span_of, Nesting::Flat).into_iter().enumerate();
        lanes.map(move |(lane, ops)| QueueLane { queue, lane, ops })
    };
    let of_gpu = |gpu| queues(ops, gpu).into_iter().flat_map(of_queue).collect();
    trace.gpus.par_iter().map(of_gpu).collect()
}

/// The ops of each queue. Old rocm-trace-lite files give every dispatch an id of its own, which
/// says nothing; their ops count as one queue with no id.
pub fn queues(ops: &Ops, gpu: &Gpu) -> Vec<(Option<i64>, Vec<u32>)> {
    let most = (gpu.ops.len() / 2).clamp(FEW_QUEUES, MAX_QUEUES);
    let rows = gpu.ops.start as u32..gpu.ops.end as u32;
    let mut by_id: HashMap<i64, Vec<u32>> = HashMap::default();
    for op in rows.clone() {
        by_id.entry(ops.queue.get(op as usize)).or_default().push(op);
        if by_id.len() > most {
            return vec![(None, rows.collect())];
        }
    }
    let mut queues: Vec<_> = by_id.into_iter().map(|(id, rows)| (known(id), rows)).collect();
    queues.sort_unstable_by_key(|&(id, _)| id);
    queues
}

/// A row of [`rtl_model::Markers`] or of [`rtl_model::Calls`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostRow {
    Marker(u32),
    Call(u32),
}

impl HostRow {
    #[inline]
    pub fn span(self, trace: &Trace) -> Range<i64> {
        let (starts, ends, row) = match self {
            Self::Marker(row) => (&trace.markers.start, &trace.markers.end, row as usize),
            Self::Call(row) => (&trace.calls.start, &trace.calls.end, row as usize),
        };
        starts[row]..ends[row]
    }
}

/// Markers and calls of one thread that nest properly.
pub struct ThreadLane {
    /// A place in [`Trace::threads`].
    pub thread: usize,
    /// Zero for the thread's own lane; the others hold what overlaps it without nesting.
    pub lane: usize,
    /// By start, the outer first.
    pub rows: Vec<HostRow>,
}

/// By thread and then lane. A thread that did nothing has none.
pub fn of_threads(trace: &Trace) -> Vec<ThreadLane> {
    let mut threads = vec![Vec::new(); trace.threads.len()];
    for (row, &thread) in (0..).zip(&trace.markers.thread) {
        threads[thread as usize].push(HostRow::Marker(row));
    }
    for (row, &thread) in (0..).zip(&trace.calls.thread) {
        threads[thread as usize].push(HostRow::Call(row));
    }
    let of_thread = |(thread, mut rows): (usize, Vec<HostRow>)| {
        // Of equal spans, the outer marker goes first and a call last.
        rows.par_sort_by_key(|&row| {
            let depth = match row {
                HostRow::Marker(marker) => trace.markers.depth[marker as usize],
                HostRow::Call(_) => u32::MAX,
            };
            let span = row.span(trace);
            (span.start, Reverse(span.end), depth)
        });
        let lanes = assign(rows, |row| row.span(trace), Nesting::Nested).into_iter().enumerate();
        lanes.map(move |(lane, rows)| ThreadLane { thread, lane, rows })
    };
    threads.into_par_iter().enumerate().flat_map_iter(of_thread).collect()
}
