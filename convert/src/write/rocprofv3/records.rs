//! One record for each op, call and marker. Each starts with a comma and a new line.

use std::collections::BTreeSet;
use std::ops::Range;

use rtl_model::{Launches, Trace, known};

use super::catalog::{
    CPU_AGENT, Catalog, Direction, FIRST_GPU_AGENT, KERNEL_DISPATCH, MARKER_RANGE, MEMORY_COPY,
    OpRecord,
};
use crate::write::rpd::free_id;

const DISPATCH_COMPLETE: u32 = 2;

pub(super) struct Records<'a> {
    trace: &'a Trace,
    launches: &'a Launches,
    catalog: &'a Catalog<'a>,
    /// Distinct, since records have no pid to tell the threads of different processes apart.
    thread_ids: Vec<i64>,
    /// As JSON, by key.
    marker_names: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum List {
    Dispatches,
    Copies,
    Calls { kind: usize },
    Markers,
    MarkerTexts,
}

/// What all records begin with.
struct Head {
    size: i64,
    kind: usize,
    operation: u32,
    thread: Option<u32>,
    correlation_id: i64,
    start: i64,
    end: i64,
}

/// Appends each piece of text and the integer after it.
#[inline]
fn put<const PIECES: usize>(text: &mut Vec<u8>, pieces: [(&str, i64); PIECES]) {
    for (before, value) in pieces {
        text.extend(before.as_bytes());
        text.extend(itoa::Buffer::new().format(value).as_bytes());
    }
}

impl<'a> Records<'a> {
    pub(super) fn new(trace: &'a Trace, launches: &'a Launches, catalog: &'a Catalog<'a>) -> Self {
        let mut taken = BTreeSet::new();
        let mut thread_ids = vec![0; trace.threads.len()];
        let mut threads: Vec<_> = trace.threads.iter().enumerate().collect();
        // Recorded ids have the first choice.
        threads.sort_by_key(|(_, thread)| thread.tid.is_none());
        for (place, thread) in threads {
            thread_ids[place] = free_id(thread.tid.unwrap_or(0), &mut taken);
        }
        let names = trace.markers.name.values();
        let marker_names = names.map(|name| serde_json::Value::from(name).to_string()).collect();
        Self { trace, launches, catalog, thread_ids, marker_names }
    }

    /// The rows of its table, from the first that `list` has a record for.
    pub(super) fn rows(&self, list: List) -> Range<usize> {
        let count = match list {
            List::Dispatches | List::Copies => self.trace.ops.id.len(),
            List::Calls { .. } => self.trace.calls.id.len(),
            List::Markers | List::MarkerTexts => self.trace.markers.id.len(),
        };
        let mut text = Vec::new();
        let first = (0..count).find(|&row| {
            self.write(&mut text, list, row);
            !text.is_empty()
        });
        first.unwrap_or(count)..count
    }

    /// Passes over a row that belongs in another list.
    #[inline]
    pub(super) fn write(&self, text: &mut Vec<u8>, list: List, row: usize) {
        match list {
            List::Dispatches => self.dispatch(text, row),
            List::Copies => self.copy(text, row),
            List::Calls { kind } => self.call(text, row, kind),
            List::Markers => self.marker(text, row),
            List::MarkerTexts => self.marker_text(text, row),
        }
    }

    /// Correlation ids count through the calls, the markers and then the ops.
    fn marker_id(&self, marker: usize) -> i64 {
        (1 + self.trace.calls.id.len() + marker) as i64
    }

    #[inline]
    fn head(&self, text: &mut Vec<u8>, head: Head) {
        let thread_id = head.thread.map_or(0, |thread| self.thread_ids[thread as usize]);
        put(
            text,
            [
                (",\n{\"size\":", head.size),
                (",\"kind\":", head.kind as i64),
                (",\"operation\":", head.operation.into()),
                (",\"thread_id\":", thread_id),
                (",\"correlation_id\":{\"internal\":", head.correlation_id),
                (",\"external\":0},\"start_timestamp\":", head.start),
                (",\"end_timestamp\":", head.end),
            ],
        );
    }

    /// An op with no call takes its marker's id, as when rocprofv3 traces no API.
    #[inline]
    fn op_head(&self, op: usize, kind: usize, operation: u32) -> Head {
        let Trace { ops, calls, markers, .. } = self.trace;
        let (thread, correlation_id) = match (ops.call[op].row(), ops.marker[op].row()) {
            (Some(call), _) => (Some(calls.thread[call]), call as i64 + 1),
            (None, Some(marker)) => (Some(markers.thread[marker]), self.marker_id(marker)),
            (None, None) => (None, self.marker_id(markers.id.len() + op)),
        };
        let (start, end) = (ops.start[op], ops.end[op]);
        Head { size: 184, kind, operation, thread, correlation_id, start, end }
    }

    fn agent(&self, op: usize) -> i64 {
        FIRST_GPU_AGENT + self.trace.gpus[self.trace.gpu_of(op)].number
    }

    /// Zero stands for a size or a queue that is not known.
    fn dispatch(&self, text: &mut Vec<u8>, op: usize) {
        let OpRecord::Dispatch { kernel_id } = self.catalog.ops[op] else { return };
        let launch = self.launches.get(op).copied().unwrap_or_default();
        let [workgroup, grid] = [launch.workgroup, launch.grid].map(Option::unwrap_or_default);
        let queue = known(self.trace.ops.queue.get(op)).unwrap_or(0);
        self.head(text, self.op_head(op, KERNEL_DISPATCH, DISPATCH_COMPLETE));
        put(
            text,
            [
                (",\"dispatch_info\":{\"size\":72,\"agent_id\":{\"handle\":", self.agent(op)),
                ("},\"queue_id\":{\"handle\":", queue),
                ("},\"kernel_id\":", kernel_id.into()),
                (",\"dispatch_id\":", op as i64 + 1),
                (",\"workgroup_size\":{\"x\":", workgroup[0]),
                (",\"y\":", workgroup[1]),
                (",\"z\":", workgroup[2]),
                ("},\"grid_size\":{\"x\":", grid[0]),
                (",\"y\":", grid[1]),
                (",\"z\":", grid[2]),
                ("}},\"stream_id\":{\"handle\":", queue),
            ],
        );
        text.push(b'}');
        if let Some(bytes) = launch.bytes {
            put(text, [(",\"rtl_bytes\":", bytes)]);
        }
        text.push(b'}');
    }

    fn copy(&self, text: &mut Vec<u8>, op: usize) {
        let OpRecord::Copy { operation, direction } = self.catalog.ops[op] else { return };
        let side = |on_host| if direction == on_host { CPU_AGENT } else { self.agent(op) };
        self.head(text, self.op_head(op, MEMORY_COPY, operation));
        put(
            text,
            [
                (",\"dst_agent_id\":{\"handle\":", side(Direction::DeviceToHost)),
                ("},\"src_agent_id\":{\"handle\":", side(Direction::HostToDevice)),
                (
                    "},\"bytes\":",
                    self.launches.get(op).and_then(|launch| launch.bytes).unwrap_or(0),
                ),
                (",\"stream_id\":{\"handle\":", known(self.trace.ops.queue.get(op)).unwrap_or(0)),
            ],
        );
        text.extend(b"}}");
    }

    fn call(&self, text: &mut Vec<u8>, call: usize, kind: usize) {
        let place = self.catalog.calls[call].filter(|place| usize::from(place.kind) == kind);
        let Some(operation) = place.map(|place| place.operation) else { return };
        let calls = &self.trace.calls;
        let (thread, correlation_id) = (Some(calls.thread[call]), call as i64 + 1);
        let (start, end) = (calls.start[call], calls.end[call]);
        self.head(text, Head { size: 64, kind, operation, thread, correlation_id, start, end });
        text.push(b'}');
    }

    fn marker(&self, text: &mut Vec<u8>, marker: usize) {
        let markers = &self.trace.markers;
        let (thread, correlation_id) = (Some(markers.thread[marker]), self.marker_id(marker));
        let (start, end) = (markers.start[marker], markers.end[marker]);
        // A mark, or else a range.
        let (kind, operation) = (MARKER_RANGE, u32::from(end > start));
        self.head(text, Head { size: 64, kind, operation, thread, correlation_id, start, end });
        text.push(b'}');
    }

    fn marker_text(&self, text: &mut Vec<u8>, marker: usize) {
        let key = self.trace.markers.name.keys()[marker].row();
        put(text, [(",\n{\"key\":", self.marker_id(marker))]);
        for piece in [",\"value\":", key.map_or("\"\"", |key| &self.marker_names[key]), "}"] {
            text.extend(piece.as_bytes());
        }
    }
}
