//! `rocpd_api_ops`: which call launched which op.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use rtl_model::Link;

use super::File;
use super::api::Api;
use super::ops::Ops;
use super::tally::{Fault, Tally};
use crate::sqlite::Error;

#[derive(Default)]
struct Chunk {
    op_cursor: usize,
    call_cursor: usize,
    /// The rows of ops that are tied straight to a marker, and of that marker.
    to_markers: Vec<(usize, Link)>,
    tally: Tally,
}

impl Chunk {
    #[inline(always)]
    fn link(
        &mut self,
        ids: Option<(i64, i64)>,
        api: &Api,
        ops: &Ops,
        calls: &[AtomicU32],
    ) -> Option<()> {
        let (op_id, api_id) = ids?;
        let op = ops.index.find(op_id, &mut self.op_cursor).row()?;
        if let Some(call) = api.call_index.find(api_id, &mut self.call_cursor).row() {
            calls[op].fetch_max(call as u32 + 1, Relaxed);
        } else {
            self.to_markers.push((op, Link::to(api.marker_index.find(api_id, &mut 0).row()?)));
        }
        Some(())
    }
}

/// An op with several calls gets the last one written.
pub(super) fn connect(
    file: File,
    api: &Api,
    ops: &mut Ops,
    tally: &mut Tally,
) -> Result<(), Error> {
    let Some(table) = file.database.table("rocpd_api_ops") else { return Ok(()) };
    if file.database.last_rowid(table)?.is_none() {
        return Ok(());
    }
    let (api_id, op_id) = (table.column("api_id"), table.column("op_id"));
    // For each op, one more than the row of its call.
    let calls: Vec<AtomicU32> = (0..ops.index.len()).map(|_| AtomicU32::new(0)).collect();
    let links = file.scan(
        table,
        |_| Chunk::default(),
        #[inline(always)]
        |chunk, row| {
            if chunk.link(row.integer(op_id).zip(row.integer(api_id)), api, ops, &calls).is_none() {
                chunk.tally.count(Fault::DanglingLink);
            }
        },
    )?;

    let mut rows = 0;
    let sizes = ops.chunks.iter().map(|chunk| chunk.ops.count());
    let firsts: Vec<_> = sizes.map(|size| (rows, rows += size).0).collect();
    ops.chunks.par_iter_mut().zip(&firsts).for_each(|(chunk, &first)| {
        let link = |call: &AtomicU32| (call.load(Relaxed) as usize).checked_sub(1).into();
        let links: Vec<_> = calls[first..][..chunk.ops.count()].iter().map(link).collect();
        chunk.ops.set_calls(&links);
    });
    for links in links {
        tally.add(&links.tally);
        for (op, marker) in links.to_markers {
            let place = firsts.partition_point(|&first| first <= op) - 1;
            let chunk = &mut ops.chunks[place];
            chunk.op_markers.resize(chunk.ops.count(), Link::NONE);
            chunk.op_markers[op - firsts[place]] = marker;
        }
    }
    Ok(())
}
