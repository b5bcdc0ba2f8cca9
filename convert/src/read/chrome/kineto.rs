//! The events of the PyTorch profiler, whose library is called Kineto.
//!
//! `kernel`, `gpu_memcpy` and `gpu_memset` are ops. `cuda_runtime` and `cuda_driver` are calls of
//! domain `hip` or `cuda`, `cpu_op` of `torch`, and `python_function` of `python`.
//! `user_annotation` is a marker. A `cuda_sync` event that names two streams becomes its calls'
//! arguments; others, and memory events, are only counted. On ROCm, the unit
//! of a grid depends on the launch call, so an op without one has no grid, and a GPU's model is
//! known only if all the machine's are alike.

use std::hash::BuildHasher;
use std::path::Path;

use foldhash::fast::FixedState;
use rtl_model::{FrameKind, Launch, Link, OpKind, TextId, UNKNOWN};

use super::event::{Event, dimensions};
use super::header::Header;
use super::kineto_graphs::Graphs;
use super::kineto_inputs::Inputs;
use super::kineto_links::Links;
use super::kineto_windows::Windows;
use super::threads::{Threads, last_number};
use crate::read::builder::{Builder, Op, Span};
use crate::read::placement::Direction;
use crate::read::rpd::vocabulary::kind_of_type;

#[derive(Clone, Copy)]
enum Category {
    Op(OpKind),
    Runtime,
    Framework,
    Python,
    Annotation,
}

#[derive(Default)]
pub(super) struct Kineto {
    threads: Threads,
    links: Links,
    windows: Windows,
    /// `torch`, `python`, `hip` and `cuda`, once there has been an event.
    domains: Option<[TextId; 4]>,
    inputs: Inputs,
    graphs: Graphs,
    /// Most events are Python's, and of those a graph needs only the modules.
    skips_functions: bool,
}

impl Kineto {
    pub(super) fn for_graphs() -> Self {
        Self { skips_functions: true, ..Self::default() }
    }

    pub(super) fn has_events(&self) -> bool {
        self.domains.is_some()
    }

    /// Says whether the event is one of Kineto's.
    #[inline]
    pub(super) fn add(&mut self, event: &Event, rows: &mut Builder) -> bool {
        let is_linked = event.correlation.exists();
        let on_device = event.device.exists() || is_linked && event.stream.exists();
        // The capitalised names are those of PyTorch 1.
        let category = match event.category.bare() {
            b"python_function"
                if self.skips_functions
                    && !event.name.bare().starts_with(FrameKind::MODULE_PREFIX.as_bytes()) =>
            {
                return true;
            }
            b"python_function" => Category::Python,
            b"cpu_op" | b"Operator" => Category::Framework,
            b"user_annotation" => Category::Annotation,
            b"cuda_runtime" | b"cuda_driver" => Category::Runtime,
            b"Runtime" if is_linked => Category::Runtime,
            // The first rocprofiler-sdk backend files copies as kernels.
            b"kernel" if on_device && event.name.bare().starts_with(b"MEMORY_COPY_") => {
                Category::Op(OpKind::Copy)
            }
            b"kernel" | b"Kernel" if on_device => Category::Op(OpKind::Kernel),
            b"gpu_memcpy" | b"Memcpy" if on_device => Category::Op(OpKind::Copy),
            b"gpu_memset" | b"Memset" if on_device => Category::Op(OpKind::Fill),
            // Arrows and echoes of other events.
            b"ac2g" | b"async_cpu_to_gpu" | b"fwdbwd" | b"forward_backward" => return true,
            b"gpu_user_annotation" | b"collective_comm" | b"external_correlation" => return true,
            b"cuda_sync" if self.links.add_stream_wait(event) => return true,
            b"cuda_sync" | b"cuda_event" | b"cuda_profiler_range" | b"cpu_instant_event" => {
                rows.ignored += 1;
                return true;
            }
            other if on_device && is_linked => {
                Category::Op(kind_of_type(String::from_utf8_lossy(other).trim()))
            }
            _ => return self.windows.add(event),
        };
        if event.phase.bare() != b"X" {
            return false;
        }
        match event.times() {
            Some(times) => self.add_row(event, category, times, rows),
            None => rows.unusable += 1,
        }
        true
    }

    #[inline]
    fn add_row(
        &mut self,
        event: &Event,
        category: Category,
        times: (i64, i64),
        rows: &mut Builder,
    ) {
        let [torch, python, hip, cuda] = *self.domains.get_or_insert_with(|| {
            [FrameKind::OPERATOR_DOMAIN, "python", "hip", "cuda"]
                .map(|domain| rows.part.text.intern(domain))
        });
        let (thread, name, (start, end)) =
            (self.threads.of(event), rows.json_text(event.name), times);
        let span = Span { pid: thread.pid, tid: thread.tid, start, end, name };
        match category {
            Category::Python => _ = rows.call(span, python, TextId::NONE),
            Category::Framework if !event.name.bare().starts_with(b"ProfilerStep#") => {
                let args = self.inputs.of(event, rows);
                rows.call(span, torch, args);
            }
            Category::Framework | Category::Annotation => _ = rows.marker(span),
            Category::Runtime => {
                let domain = if event.name.bare().starts_with(b"cu") { cuda } else { hip };
                let call = rows.call(span, domain, TextId::NONE);
                self.graphs.add(event, span, rows);
                if let Some(id) = event.correlation.integer() {
                    self.links.add_call(thread, id, call, shape(event, rows));
                }
            }
            Category::Op(OpKind::Copy)
                if Direction::of(rows.str(name)) == Some(Direction::WithinHost) =>
            {
                rows.host_copies += 1;
            }
            Category::Op(kind) => {
                let device = event.device.integer().or_else(|| last_number(event.pid));
                let Some(gpu) = device.and_then(|id| id.try_into().ok()).filter(|&id| id >= 0)
                else {
                    return rows.unusable += 1;
                };
                let queue = event.stream.integer().or_else(|| last_number(event.tid));
                let op =
                    rows.op(Op { gpu, queue: queue.unwrap_or(UNKNOWN), start, end, name, kind });
                rows.part
                    .process_groups
                    .extend(process_group(event).map(|it| (rows.ops[op].id, it)));
                self.links.add_op(thread.scope, event.correlation.integer(), shape(event, rows));
            }
        }
    }

    pub(super) fn finish(self, file: &Path, header: &Header, rows: &mut Builder) {
        rows.part.graphs = self.graphs.finish(file, rows);
        rows.part.coverage.windows = self.windows.finish();
        self.links.finish(header, rows);
    }
}

/// The same number for one process group in every rank's file. A send has only two of its ranks.
fn process_group(event: &Event) -> Option<u64> {
    let is_collective = !matches!(event.collective.bare(), b"send" | b"recv" | b"recvAnySource");
    let group = (event.group_name.bare(), event.group_ranks.bare());
    (event.group_name.exists() && is_collective).then(|| FixedState::default().hash_one(group))
}

/// With the grid as recorded, in whichever unit.
fn shape(event: &Event, rows: &mut Builder) -> Link {
    let (grid, workgroup) = (dimensions(event.grid), dimensions(event.block));
    rows.shape(Launch { grid, workgroup, bytes: event.bytes.integer() })
}
