//! The ops of each name, side by side, so that a question about millions of them is a short scan.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

use crate::distribution::{Number, interpolated};
use crate::{Analysis, OpGroup};

/// A prime, so that it is out of step with a workload's loops.
const SAMPLE_EVERY: usize = 257;

/// The ops of one name. They take 8 bytes each.
pub struct NamedOps {
    /// Ascending.
    rows: Vec<u32>,
    /// Whole, also where a selection has cut an op short.
    durations: Durations,
}

enum Durations {
    /// None lasts over four seconds.
    Short(Vec<u32>),
    Long(Vec<i64>),
}

/// Some ops, and the rows of the first and the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FoundOps {
    pub count: usize,
    pub first: usize,
    pub last: usize,
}

impl Analysis {
    /// By [`rtl_model::Ops::name_key`].
    pub fn named_ops(&self) -> &[NamedOps] {
        self.cached_rows(|| {
            let ops = &self.trace.ops;
            let mut counts = vec![0; ops.name.values().len()];
            ops.rows().for_each(|op| counts[ops.name_key(op)] += 1);
            let mut lists: Vec<_> = counts.into_iter().map(Vec::with_capacity).collect();
            ops.rows().for_each(|op| lists[ops.name_key(op)].push(op as u32));
            lists.into_par_iter().map(|rows| NamedOps::of(self, rows)).collect()
        })
    }
}

impl NamedOps {
    fn of(analysis: &Analysis, rows: Vec<u32>) -> Self {
        let all = || rows.iter().map(|&op| analysis.whole_duration(op as usize));
        let mut short = Vec::with_capacity(rows.len());
        short.extend(all().map_while(|ns| u32::try_from(ns).ok()));
        let durations = match short.len() == rows.len() {
            true => Durations::Short(short),
            false => Durations::Long(all().collect()),
        };
        Self { rows, durations }
    }

    fn places(&self, rows: &Range<usize>) -> Range<usize> {
        let before = |row| self.rows.partition_point(|&op| (op as usize) < row);
        before(rows.start)..before(rows.end)
    }

    /// Those among `rows` whose duration is one of `lengths`.
    pub fn lasting(&self, rows: &Range<usize>, lengths: &RangeInclusive<i64>) -> Option<FoundOps> {
        let places = self.places(rows);
        let rows = &self.rows[places.clone()];
        match &self.durations {
            Durations::Short(all) => {
                let shortest = u32::try_from(*lengths.start().max(&0)).ok()?;
                let longest = u32::try_from(*lengths.end().min(&u32::MAX.into())).ok()?;
                lasting(rows, &all[places], shortest, longest)
            }
            Durations::Long(all) => lasting(rows, &all[places], *lengths.start(), *lengths.end()),
        }
    }

    /// As [`OpGroup::of`] those among `rows`, which are ascending and apart.
    pub(crate) fn describe(&self, rows: &[Range<usize>]) -> Option<OpGroup> {
        let places = Vec::from_iter(rows.iter().map(|rows| self.places(rows)));
        match &self.durations {
            Durations::Short(all) => describe(&self.rows, all, &places),
            Durations::Long(all) => describe(&self.rows, all, &places),
        }
    }
}

fn lasting<T: Number>(rows: &[u32], durations: &[T], shortest: T, longest: T) -> Option<FoundOps> {
    let fits = |&ns: &T| (shortest <= ns) & (ns <= longest);
    let count = durations.iter().map(|ns| u32::from(fits(ns))).sum::<u32>() as usize;
    if count == 0 {
        return None;
    }
    let (first, last) = (durations.iter().position(fits)?, durations.iter().rposition(fits)?);
    Some(FoundOps { count, first: rows[first] as usize, last: rows[last] as usize })
}

fn describe<T: Number>(rows: &[u32], durations: &[T], places: &[Range<usize>]) -> Option<OpGroup> {
    let pieces = Vec::from_iter(places.iter().map(|places| &durations[places.clone()]));
    let all = || pieces.iter().copied().flatten().copied();
    let first = all().next()?;
    let (total_ns, min, max) = all().fold((0_i64, first, first), |(total, min, max), ns| {
        (total.wrapping_add(ns.into()), min.min(ns), max.max(ns))
    });
    let slowest = places.iter().zip(&pieces).find_map(|(places, piece)| {
        Some(rows[places.start + piece.iter().position(|&ns| ns == max)?])
    })?;
    let mut sample = Vec::from_iter(all().step_by(SAMPLE_EVERY));
    sample.sort_unstable();
    let calls = pieces.iter().map(|piece| piece.len()).sum::<usize>();
    // The sample says where a percentile lies, so that only the values near it need be ordered.
    let percentile = |percent: usize| {
        let (place, margin) = (sample.len() * percent / 100, 2 * sample.len().isqrt());
        let low = place.checked_sub(margin).map_or(min, |place| sample[place]);
        let high = sample.get(place + margin).copied().unwrap_or(max);
        let hundredths = (calls - 1) * percent;
        value_between(&pieces, hundredths, low, high)
            .or_else(|| value_between(&pieces, hundredths, min, max))
    };
    Some(OpGroup {
        calls: calls as i64,
        total_ns,
        mean_ns: total_ns as f64 / calls as f64,
        median_ns: percentile(50)?,
        p99_ns: percentile(99)?,
        min_ns: min.into(),
        max_ns: max.into(),
        slowest: slowest as usize,
    })
}

/// [`interpolated`] of all the values, unless that takes one outside `low..=high`.
fn value_between<T: Number>(pieces: &[&[T]], hundredths: usize, low: T, high: T) -> Option<f64> {
    let (mut below, mut near, width) = (0, Vec::new(), high.into().abs_diff(low.into()));
    for piece in pieces {
        for &value in *piece {
            below += usize::from(value < low);
            // One comparison, which nearly always fails, where the first of two would be a coin toss.
            if (value.into() - low.into()).cast_unsigned() <= width {
                near.push(value);
            }
        }
    }
    let place = hundredths.checked_sub(100 * below).filter(|it| it.div_ceil(100) < near.len())?;
    interpolated(&mut near, place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_misleads_changes_no_percentile() {
        let rows = Vec::from_iter(0..100_001);
        let is_sampled = |row: u32| (row as usize).is_multiple_of(SAMPLE_EVERY);
        let durations = Vec::from_iter(rows.iter().map(|&it| if is_sampled(it) { 0 } else { it }));
        let found = describe(&rows, &durations, &[0..7, 7..rows.len()]).unwrap();
        let mut sorted = durations;
        sorted.sort_unstable();
        assert_eq!(
            [found.median_ns, found.p99_ns],
            [sorted[50_000], sorted[99_000]].map(f64::from)
        );
    }
}
