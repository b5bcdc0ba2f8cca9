//! Folds the back-to-back repeats in a sequence.

use std::ops::Range;

/// No layer has more kernels than this.
const MAX_PERIOD: usize = 256;
/// Bounds the work on a sequence that is mostly noise: only the largest repeats are folded.
const MAX_FOLDS: usize = 48;
/// A fold that saves fewer rows than this is harder to read than the rows.
const MIN_SAVED: usize = 2;

/// `period` items from `start`, `repeats` times over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) start: usize,
    pub(super) period: usize,
    pub(super) repeats: usize,
}

impl Block {
    fn saved(self) -> usize {
        self.period * (self.repeats - 1)
    }

    fn end(self) -> usize {
        self.start + self.period * self.repeats
    }
}

/// Blocks that cover `sequence`, in order. The repeat that saves most is folded first.
pub(super) fn fold(sequence: &[usize]) -> Vec<Block> {
    let candidate = |range: Range<usize>| {
        (!range.is_empty()).then(|| (best_repeat(sequence, range.clone()), range))
    };
    let mut open = Vec::from_iter(candidate(0..sequence.len()));
    let mut blocks = Vec::new();
    while blocks.len() < MAX_FOLDS {
        let foldable = (0..open.len()).filter(|&place| open[place].0.saved() >= MIN_SAVED);
        let Some(place) = foldable.max_by_key(|&place| open[place].0.saved()) else { break };
        let (block, range) = open.swap_remove(place);
        open.extend(
            [range.start..block.start, block.end()..range.end].into_iter().filter_map(candidate),
        );
        blocks.push(block);
    }
    blocks.extend(open.into_iter().map(|(_, range)| Block {
        start: range.start,
        period: range.len(),
        repeats: 1,
    }));
    blocks.sort_by_key(|block| block.start);
    blocks
}

fn best_repeat(sequence: &[usize], range: Range<usize>) -> Block {
    let mut best = Block { start: range.start, period: range.len(), repeats: 1 };
    for period in 1..=MAX_PERIOD.min(range.len() / 2) {
        if range.len() - period <= best.saved() {
            break;
        }
        // A run of n items that each equal the one a period later holds n / period + 1 repeats.
        let mut run = 0;
        for place in range.start..range.end - period {
            run = if sequence[place] == sequence[place + period] { run + 1 } else { 0 };
            if run > best.saved() && run % period == 0 {
                best = Block { start: place + 1 - run, period, repeats: run / period + 1 };
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layer_is_folded_rather_than_a_small_repeat_within_it() {
        let sequence: Vec<_> = "eabbbcabbbcabbbcxyy".bytes().map(usize::from).collect();
        let blocks: Vec<_> = fold(&sequence)
            .iter()
            .map(|block| (block.start, block.period, block.repeats))
            .collect();
        assert_eq!(blocks, [(0, 1, 1), (1, 5, 3), (16, 3, 1)]);
    }

    #[test]
    fn unfolding_gives_the_sequence_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let sequence: Vec<_> = (0..rng.usize(..400)).map(|_| rng.usize(..3)).collect();
            let unfold =
                |block: Block| sequence[block.start..][..block.period].repeat(block.repeats);
            assert_eq!(fold(&sequence).into_iter().flat_map(unfold).collect::<Vec<_>>(), sequence);
        }
    }
}
