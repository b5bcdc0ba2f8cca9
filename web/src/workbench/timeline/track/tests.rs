use super::*;

/// Bursts, long pauses, rare long spans and runs of instants, at any place on the clock.
fn random_spans(random: &mut fastrand::Rng) -> Vec<Range<i64>> {
    let mut time = random.i64(-(1 << 62)..1 << 61);
    let (instants, pauses) = (random.u8(..), random.u8(..8));
    let length = |random: &mut fastrand::Rng| match random.u8(..) {
        roll if roll < pauses => random.i64(..1 << 40).rem_euclid(1 << 40),
        roll if roll < instants => 0,
        _ => random.i64(0..300),
    };
    let span = |_| {
        let start = time + length(random);
        time = start + length(random);
        start..time
    };
    (0..600).map(span).collect()
}

/// The count, start, end, busy time and longest span of each block, from the definition.
fn by_definition(spans: &[Range<i64>], level: u32) -> Vec<[i64; 5]> {
    let cell = |span: &Range<i64>| (span.start - spans[0].start) >> level;
    let is_small = |span: &Range<i64>| (span.end - span.start) >> level == 0;
    let groups = spans.chunk_by(|a, b| is_small(a) && is_small(b) && cell(a) == cell(b));
    let describe = |group: &[Range<i64>]| {
        let lengths = || group.iter().map(|span| span.end - span.start);
        let (start, end) = (group[0].start, group[group.len() - 1].end);
        [group.len() as i64, start, end, lengths().sum(), lengths().max().unwrap()]
    };
    groups.map(describe).collect()
}

#[test]
fn stored_blocks_are_those_of_the_definition_at_every_level() {
    for seed in 0..40 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let spans = random_spans(random);
        let extent = spans[0].start..spans[spans.len() - 1].end;
        let starts = spans.iter().map(|span| span.start).collect();
        let ends = spans.iter().map(|span| span.end).collect();
        let grid = Grid::over(&extent);
        let track = Track::new((0..spans.len() as u32).collect(), [&starts, &ends], grid);
        for level in 0..=grid.top {
            let all = by_definition(&spans, level);
            let from = grid.floor(spans[random.usize(..spans.len())].start, level);
            for from in [extent.start, from] {
                let blocks = track.blocks(&(from..i64::MAX), level);
                let found = blocks.iter().filter(|block| block.start >= from).map(|block| {
                    [block.count.into(), block.start, block.end, block.busy, block.longest]
                });
                let expected = all.iter().copied().filter(|block| block[1] >= from);
                assert!(found.eq(expected), "seed {seed}, level {level}");
            }
        }
        let stored: usize = track.levels.iter().map(Vec::len).sum();
        assert!(stored > 0, "seed {seed} does not use the index");
    }
}
