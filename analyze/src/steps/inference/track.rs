//! One GPU's ops as inference sees them, numbered from zero.

use std::ops::Range;

use rtl_model::{Calls, Gpu, Link, Trace};

use super::kernel_traits::KernelTraits;

pub(super) struct Track<'trace> {
    keys: &'trace [Link],
    start: &'trace [i64],
    end: &'trace [i64],
    call: &'trace [Link],
    calls: &'trace Calls,
    /// By name key.
    traits: &'trace [KernelTraits],
    /// The keys of the names of the calls that launch a graph.
    graph_launches: Vec<Link>,
}

impl<'trace> Track<'trace> {
    pub(super) fn new(trace: &'trace Trace, gpu: &Gpu, traits: &'trace [KernelTraits]) -> Self {
        let (ops, rows) = (&trace.ops, || gpu.ops.clone());
        let call_names = trace.calls.name.values().enumerate();
        let graph_launches = call_names.filter(|(_, name)| name.contains("GraphLaunch"));
        Self {
            keys: &ops.name.keys()[rows()],
            start: &ops.start[rows()],
            end: &ops.end[rows()],
            call: &ops.call[rows()],
            calls: &trace.calls,
            traits,
            graph_launches: graph_launches.map(|(key, _)| Link::to(key)).collect(),
        }
    }

    pub(super) fn ops(&self) -> Range<usize> {
        0..self.keys.len()
    }

    /// How many name keys there are.
    pub(super) fn names(&self) -> usize {
        self.traits.len()
    }

    #[inline]
    pub(super) fn name(&self, op: usize) -> usize {
        self.keys[op].row().unwrap_or_default()
    }

    #[inline]
    pub(super) fn traits(&self, op: usize) -> KernelTraits {
        self.traits[self.name(op)]
    }

    #[inline]
    pub(super) fn has(&self, op: usize, traits: KernelTraits) -> bool {
        self.traits(op).has(traits)
    }

    /// Of the whole trace's names.
    pub(super) fn any_name_has(&self, traits: KernelTraits) -> bool {
        self.traits.iter().any(|of_name| of_name.has(traits))
    }

    #[inline]
    pub(super) fn duration(&self, op: usize) -> i64 {
        self.end[op] - self.start[op]
    }

    /// From the start of `first` to the end of `last`.
    pub(super) fn span(&self, first: usize, last: usize) -> i64 {
        self.end[last] - self.start[first]
    }

    /// The call that launched the op's graph, if it ran in one.
    #[inline]
    pub(super) fn graph(&self, op: usize) -> Option<usize> {
        if self.graph_launches.is_empty() {
            return None;
        }
        self.call[op]
            .row()
            .filter(|&call| self.graph_launches.contains(&self.calls.name.keys()[call]))
    }

    /// Each of `ops`, and the idle time just before it. Only the op before the first is looked back to.
    pub(super) fn gaps(&self, ops: Range<usize>) -> impl Iterator<Item = (usize, i64)> {
        let mut busy_until = ops.start.checked_sub(1).map_or(self.start[0], |op| self.end[op]);
        ops.map(move |op| {
            let gap = (self.start[op] - busy_until).max(0);
            busy_until = busy_until.max(self.end[op]);
            (op, gap)
        })
    }
}
