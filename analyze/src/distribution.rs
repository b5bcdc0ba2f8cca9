//! Statistics of durations.

use rayon::prelude::*;

/// `i64`, or a narrower integer where that saves memory.
pub(crate) trait Number: Copy + Ord + Into<i64> + Send {}

impl<T: Copy + Ord + Into<i64> + Send> Number for T {}

/// Describes at least one duration.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Distribution {
    pub(crate) count: i64,
    pub(crate) total: i64,
    pub(crate) min: i64,
    pub(crate) max: i64,
    pub(crate) mean: f64,
    pub(crate) median: f64,
    pub(crate) p99: f64,
    /// Of a sample, so there is none for one value.
    pub(crate) stddev: Option<f64>,
}

impl Distribution {
    /// Reorders `values`.
    pub(crate) fn of<T: Number>(values: &mut [T]) -> Option<Self> {
        let first = *values.first()?;
        let (total, min, max) =
            values.iter().fold((0_i64, first, first), |(total, min, max), &value| {
                (total.saturating_add(value.into()), min.min(value), max.max(value))
            });
        let count = values.len() as f64;
        let mean = total as f64 / count;
        let squares: f64 = values.iter().map(|&value| (value.into() as f64 - mean).powi(2)).sum();
        let median = percentile(values, 50)?;
        // That has put the lesser half first.
        let (middle, last) = ((values.len() - 1) / 2, values.len() - 1);
        let p99 = interpolated(&mut values[middle..], last * 99 - middle * 100)?;
        Some(Self {
            count: values.len() as i64,
            total,
            min: min.into(),
            max: max.into(),
            mean,
            median,
            p99,
            stddev: (values.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
        })
    }
}

/// Interpolates between the two nearest values, as SQLite and NumPy do. Reorders `values`.
pub(crate) fn percentile(values: &mut [impl Number], percent: usize) -> Option<f64> {
    interpolated(values, values.len().checked_sub(1)? * percent)
}

/// The value that sorting would put at a place, which is given in hundredths.
pub(crate) fn interpolated(values: &mut [impl Number], hundredths: usize) -> Option<f64> {
    let (_, &mut below, above) = values.select_nth_unstable(hundredths / 100);
    let below: i64 = below.into();
    let step = match hundredths % 100 {
        0 => 0.0,
        part => (above.iter().copied().min()?.into() - below) as f64 * part as f64 / 100.0,
    };
    Some(below as f64 + step)
}

/// The value at or just below a percentile, for thresholds that must stay integers.
pub(crate) fn rank(values: impl IntoIterator<Item = i64>, percent: usize) -> Option<i64> {
    let mut values: Vec<_> = values.into_iter().collect();
    let place = values.len().checked_sub(1)? * percent / 100;
    Some(*values.select_nth_unstable(place).1)
}

/// `part` as a percentage of `whole`, if there is any whole.
pub(crate) fn percent(part: i64, whole: i64) -> Option<f64> {
    (whole > 0).then(|| part as f64 * 100.0 / whole as f64)
}

/// The distribution of each of `lists`, which are reordered.
pub(crate) fn distributions<T: Number>(lists: &mut [Vec<T>]) -> Vec<Option<Distribution>> {
    lists.par_iter_mut().map(|values| Distribution::of(values)).collect()
}
