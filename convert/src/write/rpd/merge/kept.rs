//! Which rows of an input the selected trace still has.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use rtl_model::{IdIndex, Trace};

use super::catalog::Catalog;
use crate::read::rpd::exported::PARENT_TABLE;

/// Ids are those of the run, with their file's offset.
pub(super) struct Kept {
    ops: IdIndex,
    calls: IdIndex,
    /// For other tables, the ids of the rows that went with what they referred to.
    dropped: HashMap<String, HashSet<i64>>,
    /// From the first kept op to the last.
    pub(super) span: RangeInclusive<i64>,
}

impl Kept {
    pub(super) fn of(trace: &Trace, source: usize, catalog: &Catalog) -> Self {
        let Trace { ops, calls, markers, threads, .. } = trace;
        let thread = |place: u32| threads[place as usize];
        // Markers are rows of `rocpd_op` if they have no thread, or that table has a column for it.
        let ops_have_threads =
            catalog.table("rocpd_op").is_some_and(|it| it.place("tid").is_some());
        let lists_parents = catalog.table(PARENT_TABLE).is_some();
        let markers = |among_ops: bool| {
            let wanted = move |&(_, &place): &(&i64, &u32)| {
                let thread = thread(place);
                let is_op = ops_have_threads || thread.tid.is_none() && !lists_parents;
                thread.source == source && among_ops == is_op
            };
            markers.id.iter().zip(&markers.thread).filter(wanted).map(|(&id, _)| id)
        };
        let calls = calls.id.iter().zip(&calls.thread);
        let calls = calls.filter(|&(_, &place)| thread(place).source == source).map(|(&id, _)| id);
        let gpus = trace.gpus.iter().filter(|gpu| gpu.sources.contains(&source));
        let own_ops = gpus.flat_map(|gpu| gpu.ops.clone()).map(|op| ops.id.get(op));
        let (first, last) = (ops.start.iter().min(), ops.end.iter().max());
        Self {
            ops: IdIndex::new(own_ops.chain(markers(true))),
            calls: IdIndex::new(calls.chain(markers(false))),
            dropped: HashMap::default(),
            span: first.copied().unwrap_or(0)..=last.copied().unwrap_or(0),
        }
    }

    #[inline]
    pub(super) fn has(&self, table: &str, id: i64) -> bool {
        match table {
            "rocpd_op" => self.ops.find(id).is_some(),
            "rocpd_api" => self.calls.find(id).is_some(),
            _ => self.dropped.get(table).is_none_or(|dropped| !dropped.contains(&id)),
        }
    }

    pub(super) fn note_dropped(&mut self, table: &str, ids: HashSet<i64>) {
        if !ids.is_empty() {
            self.dropped.insert(table.to_ascii_lowercase(), ids);
        }
    }
}
