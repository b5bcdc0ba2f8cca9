//! The times at which a GPU ran nothing.

use rtl_model::Gpu;

use crate::Analysis;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub(crate) start: i64,
    /// The start of `next`, and later than `start`.
    pub(crate) end: i64,
    /// The op that ended last before it.
    pub(crate) previous: usize,
    pub(crate) next: usize,
}

impl Gap {
    pub(crate) fn length(self) -> i64 {
        self.end - self.start
    }
}

impl Analysis {
    /// In order. They add up to the GPU's `idle_ns`.
    pub(crate) fn gaps(&self, gpu: &Gpu) -> impl Iterator<Item = Gap> {
        let (starts, ends) = (&self.trace.ops.start[..], &self.trace.ops.end[..]);
        let foreign = &self.narrowing.foreign_until;
        let mut foreign =
            foreign[foreign.partition_point(|&(op, _)| op <= gpu.ops.start)..].iter().peekable();
        let (mut previous, mut covered) = (gpu.ops.start, ends[gpu.ops.start]);
        (gpu.ops.start + 1..gpu.ops.end).filter_map(move |next| {
            let foreign_until =
                foreign.next_if(|&&(op, _)| op == next).map_or(i64::MIN, |&(_, until)| until);
            let gap = Gap { start: covered.max(foreign_until), end: starts[next], previous, next };
            if ends[next] >= covered {
                (previous, covered) = (next, ends[next]);
            }
            (gap.start < gap.end).then_some(gap)
        })
    }
}
