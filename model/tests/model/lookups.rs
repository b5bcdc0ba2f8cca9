use std::cmp::Reverse;

use fastrand::Rng;
use rtl_model::{IdIndex, OpenMarkers};

#[test]
fn the_open_marker_is_the_last_to_have_begun() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut ranges: Vec<_> = (0..rng.usize(0..20))
            .map(|row| {
                let start = rng.i64(0..60);
                (start, start + rng.i64(0..25), row)
            })
            .collect();
        let (open, mut cursor) = (OpenMarkers::of_unsorted(ranges.clone()), 0);
        ranges.sort_by_key(|&(start, end, _)| (start, Reverse(end)));
        for time in (-2..90).chain((0..50).map(|_| rng.i64(-2..90))) {
            let expected = ranges.iter().rfind(|&&(start, end, _)| start <= time && time < end);
            assert_eq!(
                open.at(time, &mut cursor).row(),
                expected.map(|range| range.2),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn ids_are_found_however_they_are_spread() {
    let spreads: [&[i64]; 4] =
        [&[], &[7, 5, 6, 9], &[1, (1 << 32) + 1, 2], &[i64::MAX, i64::MIN, 0]];
    for ids in spreads {
        let index = IdIndex::new(ids.iter().copied());
        for id in ids.iter().copied().chain([i64::MIN, -1, 0, 4, 8, 10, i64::MAX]) {
            assert_eq!(index.find(id).row(), ids.iter().position(|&known| known == id));
        }
        let mut sorted = ids.to_vec();
        sorted.sort_unstable();
        assert_eq!(Vec::from_iter(index.ascending().into_iter().map(|row| ids[row])), sorted);
    }
}
