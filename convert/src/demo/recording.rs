//! What a tracer would have seen of the simulated run. Times are nanoseconds since it began.

use super::kernels::Kernel;

pub(super) const GPUS: usize = 4;

#[derive(Default)]
pub(super) struct Recording {
    pub(super) calls: Vec<Call>,
    pub(super) ops: Vec<Op>,
}

pub(super) struct Call {
    /// Each GPU has one process, with one thread.
    pub(super) gpu: usize,
    pub(super) name: &'static str,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) detail: Detail,
}

pub(super) enum Detail {
    None,
    Marker(String),
    Launch { kernel: &'static Kernel, workgroups: i64 },
    Copy { direction: Direction, bytes: i64, queue: usize },
}

/// Numbered as `hipMemcpyKind` is.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    ToDevice = 1,
    ToHost = 2,
}

pub(super) struct Op {
    pub(super) gpu: usize,
    pub(super) queue: usize,
    /// An index into `calls`.
    pub(super) call: usize,
    pub(super) name: &'static str,
    pub(super) op_type: &'static str,
    pub(super) start: i64,
    pub(super) end: i64,
}
