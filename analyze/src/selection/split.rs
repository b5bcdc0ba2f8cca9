//! Cuts a trace into parts for export. Every op is in exactly one of them, and whole.

use std::ops::Range;

use rayon::prelude::*;

use super::Selection;
use crate::Analysis;

impl Analysis {
    /// One part for each of the trace's GPUs, in their order, with what their own processes did.
    pub fn split_by_gpu(&self) -> impl ExactSizeIterator<Item = Self> {
        self.trace.gpus.iter().map(|gpu| {
            let keep = self.trace.ops.rows().map(|op| gpu.ops.contains(&op)).collect();
            self.part(vec![gpu.number], i64::MIN..i64::MAX, keep, &format!("GPU {}", gpu.number))
        })
    }

    /// Stretches of time in which about equally many ops start. There are fewer than `parts` if
    /// ops start at fewer different times.
    pub fn split_by_time(&self, parts: usize) -> impl ExactSizeIterator<Item = Self> {
        let mut starts = self.trace.ops.start.to_vec();
        starts.par_sort_unstable();
        let cut = |part| starts.get(starts.len() * part / parts).filter(|&&cut| cut > starts[0]);
        let mut edges = vec![i64::MIN];
        edges.extend((1..parts).filter_map(cut));
        edges.dedup();
        let parts = if starts.is_empty() { 0 } else { edges.len() };
        (0..parts).map(move |part| {
            let (from, to) = (edges[part], edges.get(part + 1).copied());
            let within = |&start: &i64| from <= start && to.is_none_or(|to| start < to);
            let keep = self.trace.ops.start.iter().map(within).collect();
            let what = format!("part {} of {parts}", part + 1);
            self.part(Vec::new(), from..to.unwrap_or(i64::MAX), keep, &what)
        })
    }

    fn part(&self, gpus: Vec<i64>, window: Range<i64>, keep: Vec<bool>, what: &str) -> Self {
        let description = self.selection().map_or(what.into(), |outer| format!("{outer}; {what}"));
        let selection = Selection { gpus, whole_ops: true, ..Selection::default() };
        self.narrowed(&selection, window, keep, description)
    }
}
