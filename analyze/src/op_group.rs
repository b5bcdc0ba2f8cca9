//! Statistics of any set of ops, for views that choose the set themselves.

use std::cmp::Reverse;

use crate::Analysis;
use crate::distribution::Distribution;

/// As the columns of `kernel_stats`.
#[derive(Clone, Copy, Debug)]
pub struct OpGroup {
    pub calls: i64,
    pub total_ns: i64,
    pub mean_ns: f64,
    pub median_ns: f64,
    pub p99_ns: f64,
    pub min_ns: i64,
    pub max_ns: i64,
    /// The row of the first op that took `max_ns`.
    pub slowest: usize,
}

impl OpGroup {
    /// Describes `rows` of the ops, if there are any. An op that a selection has cut short counts
    /// whole in the statistics, but not in the total.
    pub fn of(analysis: &Analysis, rows: &[u32]) -> Option<Self> {
        let ops = &analysis.trace().ops;
        let rows = || rows.iter().map(|&op| op as usize);
        let mut durations: Vec<_> = rows().map(|op| analysis.whole_duration(op)).collect();
        let found = Distribution::of(&mut durations)?;
        Some(Self {
            calls: found.count,
            total_ns: rows().map(|op| ops.duration(op)).sum(),
            mean_ns: found.mean,
            median_ns: found.median,
            p99_ns: found.p99,
            min_ns: found.min,
            max_ns: found.max,
            slowest: rows().min_by_key(|&op| Reverse(analysis.whole_duration(op)))?,
        })
    }
}
