//! Idle time within a window, without narrowing the trace to it.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use rtl_model::Gap;

use super::cause::Judge;
use super::{IdleTotal, Judged, LargeGap, Tallies, rows};
use crate::Analysis;
use crate::during::BLOCK_OPS;

/// The gaps before some ops that follow each other, summed up.
#[derive(Clone)]
struct Block {
    first: Gap,
    gaps: usize,
    end: i64,
    tallies: Tallies,
    /// The first of those with the most time that counts, and that time.
    longest: (Gap, i64),
}

/// Of each of `gaps`, only the part in `window` counts.
fn blocks(
    judge: &Judge,
    gpu: usize,
    gaps: impl Iterator<Item = Gap>,
    window: &Range<i64>,
) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    for gap in gaps.filter(|gap| gap.start < window.end && gap.end > window.start) {
        let ns = gap.end.min(window.end) - gap.start.max(window.start);
        if blocks.last().is_none_or(|last| last.first.next / BLOCK_OPS != gap.next / BLOCK_OPS) {
            let tallies = Tallies::default();
            blocks.push(Block { first: gap, gaps: 0, end: 0, tallies, longest: (gap, ns) });
        }
        let last = blocks.len() - 1;
        let block = &mut blocks[last];
        (block.gaps, block.end) = (block.gaps + 1, gap.end);
        block.tallies.count(judge.judge(gpu, gap), ns);
        if ns > block.longest.1 {
            block.longest = (gap, ns);
        }
    }
    blocks
}

impl Analysis {
    /// [`Self::idle_totals`] of one GPU or all, during `window`. A gap that crosses the window's edge
    /// keeps its cause, and counts with the part that is inside. `percent` is of the recorded
    /// time in the window.
    pub fn idle_during(&self, window: &Range<i64>, gpu: Option<i64>) -> Vec<IdleTotal> {
        let gpus = self.places_of(gpu);
        let blocks = self.gaps_during(&Judge::new(self), window, &gpus).into_iter();
        let overall = blocks.map(|block| block.tallies).fold(Tallies::default(), Tallies::joined);
        let recorded = |&gpu: &usize| self.trace.recorded.within(gpu, window.start, window.end);
        rows(&overall, gpus.iter().map(recorded).fold(0, i64::saturating_add))
    }

    /// The gap that fills most of `window`, whole, as [`Self::largest_gaps`] would describe it.
    pub fn longest_gap_during(&self, window: &Range<i64>, gpu: Option<i64>) -> Option<LargeGap> {
        let judge = Judge::new(self);
        let blocks = self.gaps_during(&judge, window, &self.places_of(gpu));
        let longest = blocks.iter().map(|block| block.longest);
        let (gap, _) = longest.min_by_key(|&(gap, inside)| (Reverse(inside), gap.next))?;
        let (cause, place) = judge.judge(self.trace.gpu_of(gap.next), gap);
        self.describe_gaps(&[Judged { gap, cause, place }]).pop()
    }

    /// Only the blocks at the window's edges are summed up anew.
    fn gaps_during(&self, judge: &Judge, window: &Range<i64>, gpus: &[usize]) -> Vec<Block> {
        let whole = self.cached_rows(|| {
            let of_gpu = |gpu| blocks(judge, gpu, self.trace.idle_gaps(gpu), &(i64::MIN..i64::MAX));
            (0..self.trace.gpus.len()).into_par_iter().map(of_gpu).collect()
        });
        let mut found = Vec::new();
        for &gpu in gpus {
            for block in &whole[gpu] {
                if window.start <= block.first.start && block.end <= window.end {
                    found.push(block.clone());
                } else if block.first.start < window.end && block.end > window.start {
                    let gaps = self.trace.idle_gaps_after(gpu, block.first.previous);
                    found.extend(blocks(judge, gpu, gaps.take(block.gaps), window));
                }
            }
        }
        found
    }
}
