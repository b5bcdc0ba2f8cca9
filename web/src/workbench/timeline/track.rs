//! One row of the timeline, and its level-of-detail index.
//!
//! At level `n`, time is cut into cells of 2ⁿ ns. The spans that start in one cell and are shorter
//! than it are drawn as one block. Blocks of crowded cells are stored and the rest are added up on
//! request, so a cell costs at most [`CROWDED`] steps, however large or bursty the trace is.

use std::ops::Range;

use arrow::buffer::ScalarBuffer;

/// More would make the index smaller, and the dearest request dearer.
const CROWDED: usize = 8;

/// Spans that follow each other on a track.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Block {
    /// The place of the first.
    pub(super) first: u32,
    pub(super) count: u32,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) busy: i64,
    pub(super) longest: i64,
    /// The row of the first that is `longest`.
    pub(super) longest_row: u32,
    /// The longest gap before one of them.
    pub(super) gap: i64,
    /// The place of that one.
    pub(super) after_gap: u32,
}

impl Block {
    fn past(&self) -> usize {
        self.first as usize + self.count as usize
    }

    #[inline]
    fn append(&mut self, next: &Self) {
        if self.count == 0 {
            *self = *next;
        } else if next.count > 0 {
            (self.count, self.end) = (self.count + next.count, next.end);
            self.busy += next.busy;
            if next.longest > self.longest {
                (self.longest, self.longest_row) = (next.longest, next.longest_row);
            }
            if next.gap > self.gap {
                (self.gap, self.after_gap) = (next.gap, next.after_gap);
            }
        }
    }

    #[inline]
    fn fills_a_cell(&self, level: u32) -> bool {
        self.longest >> level > 0
    }
}

/// The time that cells count from, and the level at which one cell holds the whole trace.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    base: i64,
    pub(super) top: u32,
}

impl Grid {
    pub(super) fn over(extent: &Range<i64>) -> Self {
        let bits = u64::BITS - extent.end.abs_diff(extent.start).leading_zeros();
        Self { base: extent.start, top: bits.min(63) }
    }

    #[inline]
    fn cell(self, time: i64, level: u32) -> u64 {
        time.abs_diff(self.base) >> level
    }

    /// The start of the cell that holds `time`, or of the first.
    pub(super) fn floor(self, time: i64, level: u32) -> i64 {
        self.base.saturating_add_unsigned(self.cell(time.max(self.base), level) << level)
    }
}

pub(super) struct Track {
    /// By start and by end. Where one overlaps the one before, the track holds only the rest of it.
    pub(super) rows: Vec<u32>,
    starts: ScalarBuffer<i64>,
    ends: ScalarBuffer<i64>,
    grid: Grid,
    /// For each level, the blocks of its crowded cells.
    levels: Vec<Vec<Block>>,
}

impl Track {
    pub(super) fn new(mut rows: Vec<u32>, times: [&ScalarBuffer<i64>; 2], grid: Grid) -> Self {
        rows.shrink_to_fit();
        let [starts, ends] = times.map(ScalarBuffer::clone);
        let track = Self { rows, starts, ends, grid, levels: Vec::new() };
        let mut levels = vec![Vec::new(); grid.top as usize + 1];
        track.index(0..track.rows.len(), grid.top, &mut levels);
        levels.iter_mut().for_each(Vec::shrink_to_fit);
        Self { levels, ..track }
    }

    /// The span at `place`, by itself.
    #[inline]
    pub(super) fn at(&self, place: usize) -> Block {
        let row = self.rows[place];
        let (start, end) = (self.starts[row as usize], self.ends[row as usize]);
        let free = place.checked_sub(1).map_or(start, |last| self.ends[self.rows[last] as usize]);
        let (start, first) = (start.max(free), place as u32);
        let (busy, gap) = (end - start, start - free);
        let (longest, longest_row, after_gap) = (busy, row, first);
        Block { first, count: 1, start, end, busy, longest, longest_row, gap, after_gap }
    }

    /// The place of the first span that starts at `time` or later.
    pub(super) fn first_from(&self, time: i64) -> usize {
        self.first_where(0..self.rows.len(), |start| start >= time)
    }

    fn first_where(&self, mut places: Range<usize>, is_late: impl Fn(i64) -> bool) -> usize {
        while !places.is_empty() {
            let middle = places.start.midpoint(places.end);
            if is_late(self.at(middle).start) {
                places.end = middle;
            } else {
                places.start = middle + 1;
            }
        }
        places.start
    }

    /// Stores the blocks of the cell whose spans are `places`, and of those in it. Returns its own.
    fn index(&self, places: Range<usize>, level: u32, levels: &mut [Vec<Block>]) -> Block {
        let mut block = Block { first: places.start as u32, ..Block::default() };
        let is_crowded = places.len() >= CROWDED;
        if is_crowded && level > 0 {
            let in_second_half = |start| self.grid.cell(start, level - 1) & 1 == 1;
            let middle = self.first_where(places.clone(), in_second_half);
            block = self.index(places.start..middle, level - 1, levels);
            if middle < places.end {
                self.extend(&mut block, middle, level);
                block.append(&self.index(middle..places.end, level - 1, levels));
            }
        }
        self.extend(&mut block, places.end, level);
        if is_crowded {
            levels[level as usize].push(block);
        }
        block
    }

    /// Adds the spans that follow `block` in its cell, up to `past`. Only a cell's last span can be
    /// too long to add.
    #[inline]
    fn extend(&self, block: &mut Block, past: usize, level: u32) {
        for next in (block.past()..past).map(|place| self.at(place)) {
            let cell = |block: &Block| self.grid.cell(block.start, level);
            if next.fills_a_cell(level) || (block.count > 0 && cell(&next) != cell(block)) {
                break;
            }
            block.append(&next);
        }
    }

    /// What shows of the track in `window`, which starts where a cell of `level` does.
    pub(super) fn blocks(&self, window: &Range<i64>, level: u32) -> Vec<Block> {
        let mut place = self.first_from(window.start);
        let before = place.checked_sub(1).map(|before| self.at(before));
        let mut blocks = Vec::from_iter(before.filter(|before| before.end > window.start));
        let stored = &self.levels[level as usize];
        let passed = stored.partition_point(|block| (block.first as usize) < place);
        let mut stored = stored[passed..].iter().peekable();
        while place < self.rows.len() {
            let known = stored.next_if(|block| block.first as usize == place).copied();
            let block = known.unwrap_or_else(|| {
                let mut block = self.at(place);
                if !block.fills_a_cell(level) {
                    self.extend(&mut block, self.rows.len(), level);
                }
                block
            });
            if block.start >= window.end {
                break;
            }
            place = block.past();
            blocks.push(block);
        }
        blocks
    }

    /// Joins the blocks of cells that start within one stretch of `pitch` ns. Cells double from level
    /// to level, so without this one zoom would cost twice as much as the next.
    pub(super) fn thin(&self, blocks: &mut Vec<Block>, level: u32, pitch: u64) {
        let stretch = |block: &Block| (self.grid.cell(block.start, level) << level) / pitch;
        blocks.dedup_by(|next, kept| {
            let joins = !kept.fills_a_cell(level)
                && !next.fills_a_cell(level)
                && stretch(kept) == stretch(next);
            if joins {
                kept.append(next);
            }
            joins
        });
    }
}

#[cfg(test)]
mod tests;
