//! Ops on their way from a file to the trace, in about 16 bytes each where an [`OpRow`] takes 56.

mod summary;

use std::ops::{Deref, DerefMut};

use rayon::prelude::*;

use crate::{Link, Narrow, OpKind, OpPids, OpRow, Part, TextId};
pub(crate) use summary::{BlockSummary, Run};

/// So many rows stay in the processor's cache while they are packed.
const BLOCK_ROWS: usize = 1 << 13;

/// A [`Part`], and more of its ops, which follow those in [`Part::ops`].
pub struct PackedPart {
    pub part: Part,
    pub packed: Vec<PackedOps>,
    pub op_pids: OpPids,
}

impl From<Part> for PackedPart {
    fn from(part: Part) -> Self {
        Self { part, packed: Vec::new(), op_pids: OpPids::default() }
    }
}

impl Deref for PackedPart {
    type Target = Part;

    fn deref(&self) -> &Part {
        &self.part
    }
}

impl DerefMut for PackedPart {
    fn deref_mut(&mut self) -> &mut Part {
        &mut self.part
    }
}

impl PackedPart {
    pub fn op_count(&self) -> usize {
        let rows = self.part.ops.iter().map(Vec::len);
        rows.chain(self.packed.iter().map(PackedOps::count)).sum()
    }

    /// Packed or not, in the file's order.
    pub fn all_ops(&self) -> impl DoubleEndedIterator<Item = OpRow> {
        self.part.ops.iter().flatten().copied().chain(self.packed.iter().flat_map(PackedOps::rows))
    }

    /// The part without its ops, and all of those.
    pub(crate) fn into_blocks(mut self) -> (Part, Vec<Block>) {
        let pack =
            |rows: Vec<OpRow>| rows.par_chunks(BLOCK_ROWS).map(Block::of).collect::<Vec<_>>();
        let rows = std::mem::take(&mut self.part.ops).into_par_iter();
        let mut blocks: Vec<_> = rows.flat_map_iter(pack).collect();
        for mut ops in self.packed {
            ops.finish();
            blocks.append(&mut ops.blocks);
        }
        (self.part, blocks)
    }
}

/// A list of ops.
#[derive(Default)]
pub struct PackedOps {
    blocks: Vec<Block>,
    /// The rows of all blocks.
    packed: usize,
    waiting: Vec<OpRow>,
}

impl PackedOps {
    #[inline]
    pub fn push(&mut self, op: OpRow) {
        if self.waiting.len() == self.waiting.capacity() {
            self.pack();
            self.waiting.reserve_exact(BLOCK_ROWS);
        }
        self.waiting.push(op);
    }

    /// Gives up the room that was kept for more ops.
    pub fn finish(&mut self) {
        self.pack();
        self.waiting = Vec::new();
    }

    #[inline(never)]
    fn pack(&mut self) {
        self.blocks.extend(self.waiting.chunks(BLOCK_ROWS).map(Block::of));
        self.packed += self.waiting.len();
        self.waiting.clear();
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.packed + self.waiting.len()
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = OpRow> {
        self.blocks.iter().flat_map(Block::rows).chain(self.waiting.iter().copied())
    }

    /// Sets [`OpRow::call`]. There must be one link for each op.
    pub fn set_calls(&mut self, calls: &[Link]) {
        self.set_links(calls, |block| &mut block.call);
    }

    /// Sets [`OpRow::marker`]. There must be one link for each op.
    pub fn set_markers(&mut self, markers: &[Link]) {
        self.set_links(markers, |block| &mut block.marker);
    }

    fn set_links(&mut self, mut links: &[Link], column: fn(&mut Block) -> &mut Narrow) {
        self.finish();
        for block in &mut self.blocks {
            let own;
            (own, links) = links.split_at(block.count.into());
            *column(block) = Narrow::of(own, |link| link.number());
        }
    }
}

pub(crate) struct Block {
    pub(crate) count: u16,
    pub(crate) id: Narrow,
    /// The greatest magnitude of an id.
    pub(crate) largest_id: u64,
    pub(crate) start: Narrow,
    /// Wraps around, so that any end can be got back.
    pub(crate) duration: Narrow,
    pub(crate) queue: Narrow,
    gpu: Narrow,
    pub(crate) name: Narrow,
    pub(crate) call: Narrow,
    pub(crate) marker: Narrow,
    pub(crate) kind: Narrow,
    pub(crate) summary: BlockSummary,
}

impl Block {
    fn of(rows: &[OpRow]) -> Self {
        // One pass for all columns, since each pass reads whole rows.
        let first = rows.first().map(numbers).unwrap_or_default();
        let (mut varying, mut largest_id) = ([0; COLUMNS], 0);
        for op in rows {
            let numbers = numbers(op);
            (0..COLUMNS).for_each(|at| varying[at] |= numbers[at] ^ first[at]);
            largest_id = op.id.unsigned_abs().max(largest_id);
        }
        Self {
            count: rows.len() as u16,
            id: column::<0>(rows, varying),
            start: column::<1>(rows, varying),
            duration: column::<2>(rows, varying),
            queue: column::<3>(rows, varying),
            gpu: column::<4>(rows, varying),
            name: column::<5>(rows, varying),
            call: column::<6>(rows, varying),
            marker: column::<7>(rows, varying),
            kind: column::<8>(rows, varying),
            largest_id,
            summary: BlockSummary::of(rows, &[]),
        }
    }

    pub(crate) fn rows(&self) -> impl DoubleEndedIterator<Item = OpRow> {
        (0..self.count.into()).map(|row| OpRow {
            id: self.id.get(row),
            start: self.start.get(row),
            end: self.start.get(row).wrapping_add(self.duration.get(row)),
            queue: self.queue.get(row),
            gpu: self.gpu.get(row) as i32,
            name: TextId::numbered(self.name.get(row)),
            call: Link::numbered(self.call.get(row)),
            marker: Link::numbered(self.marker.get(row)),
            kind: OpKind::ALL[self.kind.get(row) as usize],
        })
    }
}

const COLUMNS: usize = 9;

/// In the order of [`Block`]'s columns.
#[inline(always)]
fn numbers(op: &OpRow) -> [i64; COLUMNS] {
    let OpRow { id, start, end, queue, gpu, name, call, marker, kind } = *op;
    let (name, call, marker) = (name.number(), call.number(), marker.number());
    [id, start, end.wrapping_sub(start), queue, gpu.into(), name, call, marker, kind as i64]
}

fn column<const AT: usize>(rows: &[OpRow], varying: [i64; COLUMNS]) -> Narrow {
    let (first, bits) = (rows.first().map_or(0, |op| numbers(op)[AT]), varying[AT]);
    let value = |op: &OpRow| numbers(op)[AT];
    match bits {
        0..=0xffff_ffff => Narrow::within(first & !bits..=first | bits, rows, value),
        // Values that are close differ in many bits where they cross a power of two.
        _ => Narrow::of(rows, value),
    }
}
