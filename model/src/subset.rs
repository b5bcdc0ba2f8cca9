//! A trace with only some of its rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;

use crate::{
    Calls, Counters, IdIndex, Link, Markers, Narrow, Ops, Recorded, Samples, Stacks, Trace,
};

/// Which rows to keep. Each list has one entry per row of its table.
pub struct Subset {
    pub ops: Vec<bool>,
    /// The calls that launched kept ops are kept in any case.
    pub calls: Vec<bool>,
    /// The markers around kept ops and kept markers are kept in any case.
    pub markers: Vec<bool>,
    pub samples: Vec<bool>,
    pub stacks: Vec<bool>,
    /// Kept ops are cut to lie within this.
    pub clip: Range<i64>,
}

impl Trace {
    /// Rows keep their order and their ids. GPUs that are left with no ops are dropped.
    pub fn subset(&self, mut keep: Subset) -> Self {
        let op_rows = kept_rows(&keep.ops);
        for &op in &op_rows {
            self.ops.call[op].row().into_iter().for_each(|call| keep.calls[call] = true);
            self.ops.marker[op].row().into_iter().for_each(|marker| keep.markers[marker] = true);
        }
        for marker in self.markers.rows() {
            let mut outer = self.markers.parent[marker].row().filter(|_| keep.markers[marker]);
            while let Some(parent) = outer.filter(|&parent| !keep.markers[parent]) {
                keep.markers[parent] = true;
                outer = self.markers.parent[parent].row();
            }
        }
        let (calls, markers) = (Renumbering::of(&keep.calls), Renumbering::of(&keep.markers));

        let clipped = |times: &[i64]| {
            op_rows.iter().map(|&op| times[op].clamp(keep.clip.start, keep.clip.end)).collect()
        };
        let ops = Ops {
            id: Narrow::of(&op_rows, |&op| self.ops.id.get(op)),
            start: clipped(&self.ops.start),
            end: clipped(&self.ops.end),
            queue: Narrow::of(&op_rows, |&op| self.ops.queue.get(op)),
            kind: taken(&self.ops.kind, &op_rows),
            name: self.ops.name.take(&op_rows),
            call: calls.follow(&self.ops.call, &op_rows),
            marker: markers.follow(&self.ops.marker, &op_rows),
        };
        let mut gpus = self.gpus.clone();
        for gpu in &mut gpus {
            let kept_before = |row| op_rows.partition_point(|&op| op < row);
            gpu.ops = kept_before(gpu.ops.start)..kept_before(gpu.ops.end);
        }
        gpus.retain(|gpu| !gpu.ops.is_empty());
        let mut subset = Self {
            recorded: Recorded::default(),
            process_groups: Arc::clone(&self.process_groups),
            graphs: Arc::clone(&self.graphs),
            sources: self.sources.clone(),
            gpus,
            threads: self.threads.clone(),
            calls: Arc::new(self.calls.take(&calls.rows)),
            markers: Arc::new(self.markers.take(&markers)),
            samples: Arc::new(self.samples.take(&kept_rows(&keep.samples))),
            counters: Arc::new(self.counters.of_ops(&ops.id)),
            stacks: Arc::new(Stacks {
                threads: self.stacks.threads.clone(),
                frames: self.stacks.frames.clone(),
                callers: self.stacks.callers.clone(),
                samples: taken(&self.stacks.samples, &kept_rows(&keep.stacks)),
            }),
            ops: Arc::new(ops),
            health: self.health.clone(),
            op_pids: Arc::clone(&self.op_pids),
            file_launches: Arc::clone(&self.file_launches),
            launches: OnceLock::new(),
        };
        subset.recorded = Recorded::of_subset(self, &keep.ops, &op_rows, &subset);
        subset
    }
}

/// The kept rows of a table, and the new place of each old row.
struct Renumbering {
    rows: Vec<usize>,
    places: Vec<Link>,
}

impl Renumbering {
    fn of(keep: &[bool]) -> Self {
        let (rows, mut places) = (kept_rows(keep), vec![Link::NONE; keep.len()]);
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = Link::to(place));
        Self { rows, places }
    }

    /// The `links` of `rows`, pointing into the renumbered table.
    fn follow(&self, links: &[Link], rows: &[usize]) -> Vec<Link> {
        rows.iter()
            .map(|&row| links[row].row().map_or(Link::NONE, |old| self.places[old]))
            .collect()
    }
}

impl Calls {
    fn take(&self, rows: &[usize]) -> Self {
        Self {
            id: numbers(&self.id, rows),
            thread: taken(&self.thread, rows),
            start: numbers(&self.start, rows),
            end: numbers(&self.end, rows),
            domain: self.domain.take(rows),
            name: self.name.take(rows),
            args: self.args.take(rows),
        }
    }
}

impl Markers {
    fn take(&self, kept: &Renumbering) -> Self {
        Self {
            id: numbers(&self.id, &kept.rows),
            thread: taken(&self.thread, &kept.rows),
            start: numbers(&self.start, &kept.rows),
            end: numbers(&self.end, &kept.rows),
            name: self.name.take(&kept.rows),
            parent: kept.follow(&self.parent, &kept.rows),
            depth: taken(&self.depth, &kept.rows),
        }
    }
}

impl Samples {
    fn take(&self, rows: &[usize]) -> Self {
        Self {
            gpu: numbers(&self.gpu, rows),
            metric: self.metric.take(rows),
            time: numbers(&self.time, rows),
            value: numbers(&self.value, rows),
        }
    }
}

impl Counters {
    fn of_ops(&self, op_ids: &Narrow) -> Self {
        let ops = IdIndex::new(op_ids.iter().take_while(|_| !self.op_id.is_empty()));
        let rows: Vec<_> =
            (0..self.op_id.len()).filter(|&row| ops.find(self.op_id[row]).is_some()).collect();
        Self {
            op_id: numbers(&self.op_id, &rows),
            name: self.name.take(&rows),
            value: numbers(&self.value, &rows),
        }
    }
}

fn kept_rows(keep: &[bool]) -> Vec<usize> {
    (0..keep.len()).filter(|&row| keep[row]).collect()
}

pub(crate) fn taken<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row]).collect()
}

fn numbers<T: ArrowNativeType>(column: &[T], rows: &[usize]) -> ScalarBuffer<T> {
    taken(column, rows).into()
}
