//! `rocpd_op`: GPU ops, and rocm-trace-lite's markers.

use std::collections::BTreeSet;
use std::mem::take;

use rayon::prelude::*;
use rtl_model::{Link, MarkerRow, OpKind, OpPids, OpRow, PackedOps, UNKNOWN};

use super::strings::Strings;
use super::tally::{Fault, Tally};
use super::vocabulary::Call;
use super::{File, id_column, trim};
use crate::read::row_index::RowIndex;
use crate::sqlite::{Column, Error, Row, Table};

pub(super) struct Ops {
    pub(super) chunks: Vec<Chunk>,
    pub(super) markers: Markers,
    pub(super) index: RowIndex,
    pub(super) gpus: BTreeSet<i32>,
    pub(super) has_roctx_ids: bool,
    /// Whether [`Markers::parents`] is filled, as in the traces of `rtl trace`.
    pub(super) has_parents: bool,
    pub(super) unusable: u64,
    /// Of ops, markers and their `roctxId`s.
    pub(super) largest_id: i64,
}

#[derive(Default)]
pub(super) struct Chunk {
    pub(super) ops: PackedOps,
    /// The marker that each op is tied straight to. Empty if none is.
    pub(super) op_markers: Vec<Link>,
    /// The `roctxId` of the ops, stored where it changes: that row, and the id from there on.
    pub(super) op_roctx_ids: Vec<(usize, i64)>,
    markers: Markers,
    pids: OpPids,
    last_roctx_id: i64,
    largest_id: i64,
    index: RowIndex,
    gpus: BTreeSet<i32>,
    /// The same, a bit each, for ids below 64.
    low_gpus: u64,
    string_cursor: usize,
    tally: Tally,
}

#[derive(Default)]
pub(super) struct Markers {
    pub(super) rows: Vec<MarkerRow>,
    pub(super) roctx_ids: Vec<i64>,
    /// The `roctxId` of each one's parent, or 0.
    pub(super) parents: Vec<i64>,
}

impl Markers {
    fn join(chunks: Vec<Self>) -> Self {
        Self {
            rows: concat(chunks.iter().map(|it| &it.rows[..]).collect()),
            roctx_ids: concat(chunks.iter().map(|it| &it.roctx_ids[..]).collect()),
            parents: concat(chunks.iter().map(|it| &it.parents[..]).collect()),
        }
    }
}

/// On all threads, since most of the time goes in fresh pages.
fn concat<T: Clone + Send + Sync>(lists: Vec<&[T]>) -> Vec<T> {
    let mut starts = vec![0];
    lists.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len()));
    let item = |list: &mut usize, row: usize| {
        if !(starts[*list]..starts[*list + 1]).contains(&row) {
            *list = starts.partition_point(|&start| start <= row) - 1;
        }
        lists[*list][row - starts[*list]].clone()
    };
    (0..starts[lists.len()]).into_par_iter().map_init(|| 0, item).collect()
}

impl Ops {
    pub(super) fn pids(&self) -> OpPids {
        let mut pids = OpPids::default();
        self.chunks.iter().for_each(|chunk| pids.append(&chunk.pids, 0));
        pids
    }

    pub(super) fn into_rows(self) -> Vec<PackedOps> {
        self.chunks.into_iter().map(|chunk| chunk.ops).collect()
    }
}

struct Reader<'read> {
    id: Column,
    gpu: Column,
    queue: Column,
    start: Column,
    end: Column,
    name: Column,
    op_type: Column,
    roctx_id: Column,
    parent: Column,
    pid: Column,
    tid: Column,
    strings: &'read Strings,
}

pub(super) fn read(
    file: File,
    table: &Table,
    strings: &Strings,
    tally: &mut Tally,
) -> Result<Ops, Error> {
    let reader = Reader {
        id: id_column(table),
        gpu: table.column("gpuId"),
        queue: table.column("queueId"),
        start: table.column("start"),
        end: table.column("end"),
        name: table.column("description_id"),
        op_type: table.column("opType_id"),
        roctx_id: table.column("roctxId"),
        parent: table.column("parentRoctx_id"),
        pid: table.column("pid"),
        tid: table.column("tid"),
        strings,
    };
    let mut chunks = file.database.scan_and_finish(
        table,
        file.progress,
        |_| Chunk::default(),
        #[inline(always)]
        |chunk, row| reader.add(chunk, row),
        |chunk| {
            chunk.ops.finish();
            trim(&mut chunk.op_roctx_ids);
            trim(&mut chunk.markers.rows);
        },
    )?;
    let (indexes, markers): (Vec<_>, Vec<_>) =
        chunks.iter_mut().map(|chunk| (take(&mut chunk.index), take(&mut chunk.markers))).unzip();
    let join_indexes = || {
        let mut index = RowIndex::join(indexes);
        (index.drop_repeats(), index)
    };
    let ((repeats, index), markers) = rayon::join(join_indexes, || Markers::join(markers));
    tally.count_many(Fault::DuplicateId, repeats);
    let mut gpus = BTreeSet::new();
    for chunk in &chunks {
        tally.add(&chunk.tally);
        gpus.extend((0..64).filter(|gpu| chunk.low_gpus >> gpu & 1 == 1));
        gpus.extend(&chunk.gpus);
    }
    let largest_id = chunks.iter().map(|chunk| chunk.largest_id).max().unwrap_or(0);
    let unusable = chunks.iter().map(|chunk| chunk.tally.get(Fault::UnusableRow)).sum();
    let (has_roctx_ids, has_parents) = (reader.roctx_id.exists(), reader.parent.exists());
    Ok(Ops { chunks, markers, index, gpus, has_roctx_ids, has_parents, unusable, largest_id })
}

impl Reader<'_> {
    #[inline(always)]
    fn add(&self, chunk: &mut Chunk, row: &Row) {
        let Chunk { string_cursor, tally, .. } = chunk;
        let (Some(id), Some(start), Some(end)) =
            (row.integer(self.id), row.integer(self.start), row.integer(self.end))
        else {
            return tally.count(Fault::UnusableRow);
        };
        let gpu = row.integer(self.gpu).and_then(|gpu| i32::try_from(gpu).ok());
        let name = self.strings.get(row, self.name, string_cursor, tally);
        let op_type = self.strings.get(row, self.op_type, string_cursor, tally);
        let roctx_id = row.integer(self.roctx_id).unwrap_or(0);
        chunk.largest_id = chunk.largest_id.max(id).max(roctx_id);
        if op_type.as_call == Call::Marker || (gpu == Some(-1) && !op_type.text.is_some()) {
            let (pid, tid) = (tally.optional(row, self.pid), tally.optional(row, self.tid));
            let parent = Link::NONE;
            if self.parent.exists() {
                chunk.markers.parents.push(row.integer(self.parent).unwrap_or(0));
            }
            chunk.markers.rows.push(MarkerRow {
                id,
                pid,
                tid,
                start,
                end,
                name: name.text,
                parent,
            });
            return chunk.markers.roctx_ids.push(roctx_id);
        }
        let gpu = match gpu {
            Some(gpu @ 0..) => gpu,
            Some(_) => return tally.count(Fault::OpWithoutGpu),
            None => return tally.count(Fault::UnusableRow),
        };
        let queue = tally.optional(row, self.queue);
        if gpu < 64 {
            chunk.low_gpus |= 1 << gpu;
        } else {
            chunk.gpus.insert(gpu);
        }
        if roctx_id != chunk.last_roctx_id {
            chunk.last_roctx_id = roctx_id;
            chunk.op_roctx_ids.push((chunk.ops.count(), roctx_id));
        }
        let kind = match (op_type.as_op_type, name.as_op_name) {
            (OpKind::Kernel, by_name) | (OpKind::Copy, by_name @ OpKind::Fill) => by_name,
            (by_type, _) => by_type,
        };
        let name = if name.text.is_some() { name.text } else { op_type.text };
        let (call, marker) = (Link::NONE, Link::NONE);
        // Only rowids are sure to ascend.
        if self.pid.exists() && self.id == Column::ROWID {
            chunk.pids.push(id, row.integer(self.pid).unwrap_or(UNKNOWN));
        }
        chunk.index.push(id);
        chunk.ops.push(OpRow { id, start, end, queue, gpu, name, call, marker, kind });
    }
}
