//! Notes the ranges around each launch that is captured into a graph, and which capture each
//! executable graph comes from. Engines capture long before anybody records, so pauses do not count.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtl_spool::{GraphFrame, GraphNode, Loss, Record, Work};

use super::{Arguments, address_of};
use crate::loader::Next;
use crate::{lock, process, sys, thread};

/// `hipStreamPerThread`. The streams below it are the default ones, which cannot be captured.
const PER_THREAD_STREAM: usize = 2;
const CAPTURE_IS_ACTIVE: u32 = 1;

static IS_CAPTURING: AtomicBool = AtomicBool::new(false);

/// What a call means for graphs.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Launches the kernel that has this host function.
    Stub(usize),
    /// Launches this `hipFunction_t`.
    Kernel(usize),
    Begin,
    End,
    /// Makes a graph, executable or not, and stores its handle at `out`.
    Derive {
        out: usize,
        graph: usize,
    },
    Update {
        exec: usize,
        graph: usize,
    },
    Destroy(usize),
}

#[derive(Default)]
pub(crate) struct Graphs {
    /// The streams on which captures began, and have not ended.
    streams: Vec<usize>,
    /// When each graph's capture began, by HIP's handle of it or of what was made from it.
    ids: BTreeMap<usize, u64>,
}

/// An open range that began during a capture.
pub(crate) struct Frame {
    pub(crate) depth: usize,
    id: u64,
    start: u64,
    name: Box<[u8]>,
    /// The last graph that it was written for.
    graph: u64,
}

impl Role {
    #[inline]
    pub(super) fn matters_outside_captures(self) -> bool {
        !matches!(self, Self::Stub(_) | Self::Kernel(_))
    }
}

impl Frame {
    #[cold]
    pub(crate) fn new(depth: usize, id: u64, name: &[u8]) -> Self {
        Self { depth, id, start: sys::now(), name: name.into(), graph: 0 }
    }
}

#[inline]
pub(crate) fn is_capturing() -> bool {
    IS_CAPTURING.load(Relaxed)
}

pub(super) fn id_of(handle: usize) -> Option<u64> {
    lock(&process::get().graphs).ids.get(&handle).copied()
}

/// Handles are reused, so one that is not of a capture must forget its past.
fn set_id(handle: usize, id: Option<u64>) {
    let ids = &mut lock(&process::get().graphs).ids;
    match id {
        Some(id) => ids.insert(handle, id),
        None => ids.remove(&handle),
    };
}

fn change_streams(change: impl FnOnce(&mut Vec<usize>)) {
    let streams = &mut lock(&process::get().graphs).streams;
    change(streams);
    IS_CAPTURING.store(!streams.is_empty(), Relaxed);
}

/// For a call that has just returned.
#[cold]
pub(super) fn follow(function: &[u8], arguments: &Arguments, status: i32) {
    let stream = match arguments.stream {
        Some(0) if function.ends_with(b"_spt") => PER_THREAD_STREAM,
        stream => stream.unwrap_or(0),
    };
    let is = |name: &[u8]| function.windows(name.len()).any(|part| part == name);
    match arguments.role {
        // A capture that went wrong ends with an error.
        Some(Role::End) => change_streams(|streams| {
            streams.extract_if(.., |it| *it == stream).next();
        }),
        _ if status != 0 => {}
        Some(Role::Begin) => {
            let Some(graph) = graph_captured_on(stream) else { return };
            set_id(graph, Some(sys::now()));
            change_streams(|streams| streams.push(stream));
        }
        Some(Role::Derive { out, graph }) => {
            // SAFETY: the call succeeded, so it has stored a handle there.
            set_id(unsafe { *ptr::with_exposed_provenance(out) }, id_of(graph));
        }
        Some(Role::Update { exec, graph }) => set_id(exec, id_of(graph)),
        Some(Role::Destroy(handle)) => set_id(handle, None),
        Some(launch) => add_node(stream, Work::Kernel, || symbol_of(launch, stream)),
        None if is(b"Memcpy") => add_node(stream, Work::Copy, || b""),
        None if is(b"Memset") => add_node(stream, Work::Fill, || b""),
        None => {}
    }
}

fn add_node<'a>(stream: usize, work: Work, symbol: impl FnOnce() -> &'a [u8]) {
    let Some(graph) = graph_captured_on(stream).and_then(id_of) else { return };
    let symbol = symbol();
    thread::with(|thread| {
        let (mut frames, mut parent) = (std::mem::take(&mut thread.frames), 0);
        // A range from before the capture is not replayed with it.
        for frame in frames.iter_mut().filter(|frame| frame.start >= graph) {
            if std::mem::replace(&mut frame.graph, graph) != graph {
                let frame = GraphFrame { graph, id: frame.id, parent, name: &frame.name };
                thread.record(Record::GraphFrame(frame), Loss::MarkersWithoutRoom);
            }
            parent = frame.id;
        }
        thread.frames = frames;
        let node = GraphNode { graph, time: sys::now(), frame: parent, work, symbol };
        thread.record(Record::GraphNode(node), Loss::CallsWithoutRoom);
    });
}

/// HIP also knows the streams that have joined a capture by waiting for its events. It is asked only
/// after a call that succeeded, and only what it can answer, so `hipGetLastError` does not change.
fn graph_captured_on(stream: usize) -> Option<usize> {
    static INFO: Next = Next::new(c"hipStreamGetCaptureInfo_v2");
    type Out<'a> = &'a mut usize;
    type Info = unsafe extern "C" fn(usize, &mut u32, Out, Out, Out, Out) -> i32;
    if stream < PER_THREAD_STREAM {
        return None;
    }
    address_of(&INFO);
    let (mut state, mut graph) = (0, 0);
    // SAFETY: this is the function's type, and HIP has just accepted the stream.
    unsafe { INFO.function::<Info>()?(stream, &mut state, &mut 0, &mut graph, &mut 0, &mut 0) };
    (state == CAPTURE_IS_ACTIVE).then_some(graph)
}

/// Empty if HIP does not say.
fn symbol_of<'a>(launch: Role, stream: usize) -> &'a [u8] {
    static OF_STUB: Next = Next::new(c"hipKernelNameRefByPtr");
    static OF_KERNEL: Next = Next::new(c"hipKernelNameRef");
    let (ask, kernel) = match launch {
        Role::Stub(stub) => (&OF_STUB, stub),
        Role::Kernel(kernel) => (&OF_KERNEL, kernel),
        _ => return b"",
    };
    address_of(ask);
    // SAFETY: the second ignores the stream. HIP has just launched the kernel, so it has its name.
    unsafe {
        let ask = ask.function::<unsafe extern "C" fn(usize, usize) -> *const c_char>();
        sys::bytes_of(ask.map_or(ptr::null(), |ask| ask(kernel, stream)))
    }
}
