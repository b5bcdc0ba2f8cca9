//! Finds what a zoomed-out track would hide: long ops and long gaps that are still under a pixel or two.

use std::cmp::Reverse;

use super::track::Block;

/// What is this many cells wide shows by itself.
const VISIBLE_CELLS: i64 = 2;
/// Marks that are closer than this would run together.
const CELLS_APART: i64 = 8;
const MAX_MARKS: usize = 24;
/// Among fewer blocks than this, nothing is called rare.
const MIN_TO_COMPARE: usize = 20;

/// The blocks whose `length` is over twice that of nine in ten, with their places, longest first.
pub(super) fn rare(
    blocks: &[Block],
    cell: i64,
    length: fn(&Block) -> i64,
) -> impl Iterator<Item = (usize, &Block)> {
    let mut lengths: Vec<_> = blocks.iter().map(length).collect();
    let usual = match lengths.len() {
        count if count < MIN_TO_COMPARE => i64::MAX,
        count => *lengths.select_nth_unstable(count * 9 / 10).1,
    };
    let is_rare = |length: i64| length / 2 > usual && length / VISIBLE_CELLS < cell;
    let mut found: Vec<_> =
        blocks.iter().enumerate().filter(|(_, block)| is_rare(length(block))).collect();
    found.sort_by_key(|(_, block)| Reverse(length(block)));
    let mut marked: Vec<i64> = Vec::new();
    let has_room = move |(_, block): &(usize, &Block)| {
        let is_free = marked.iter().all(|other| (block.start - other).abs() / CELLS_APART >= cell);
        marked.extend(is_free.then_some(block.start));
        is_free
    };
    found.into_iter().filter(has_room).take(MAX_MARKS)
}
