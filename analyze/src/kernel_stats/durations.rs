//! The durations of the ops, by the key of their name.

use std::sync::OnceLock;

use rtl_model::Ops;

use crate::distribution::{Distribution, Number, distributions};

const HISTOGRAM_BINS: usize = 32;
/// Durations are sorted into so many slots first, so that few need comparing with a bin's edge.
const SLOTS: usize = 1024;

pub(crate) struct Durations {
    pub(super) distributions: Vec<Option<Distribution>>,
    lists: Lists,
    histograms: Vec<OnceLock<Vec<(i64, i64)>>>,
}

enum Lists {
    /// No op lasts over four seconds.
    Short(Vec<Vec<u32>>),
    Long(Vec<Vec<i64>>),
}

impl Durations {
    /// `clipped` has the rows of ops that were cut at a window's edge, and their whole durations.
    /// They count whole in the statistics, but not in the totals.
    pub(super) fn of(ops: &Ops, clipped: &[(usize, i64)]) -> Self {
        let mut lists = grouped(ops, clipped).map(Lists::Short).unwrap_or_else(|| {
            Lists::Long(grouped(ops, clipped).expect("every duration is an i64"))
        });
        let mut found = match &mut lists {
            Lists::Short(lists) => distributions(lists),
            Lists::Long(lists) => distributions(lists),
        };
        for &(op, whole) in clipped {
            found[ops.name_key(op)].iter_mut().for_each(|it| it.total -= whole - ops.duration(op));
        }
        Self { histograms: vec![OnceLock::new(); found.len()], distributions: found, lists }
    }

    /// The shortest duration of each bin, and how many ops are in it.
    pub(super) fn histogram(&self, key: usize) -> &[(i64, i64)] {
        self.histograms[key].get_or_init(|| match (&self.distributions[key], &self.lists) {
            (Some(found), Lists::Short(lists)) => histogram(found, &lists[key]),
            (Some(found), Lists::Long(lists)) => histogram(found, &lists[key]),
            (None, _) => Vec::new(),
        })
    }
}

/// Nothing if a duration does not fit.
fn grouped<T: TryFrom<i64>>(ops: &Ops, clipped: &[(usize, i64)]) -> Option<Vec<Vec<T>>> {
    let keys = ops.name.keys().iter().map(|key| key.row().unwrap_or_default());
    let mut counts = vec![0; ops.name.values().len()];
    keys.clone().for_each(|key| counts[key] += 1);
    let mut lists: Vec<_> = counts.into_iter().map(Vec::with_capacity).collect();
    let mut clipped = clipped;
    for (op, (key, (start, end))) in keys.zip(ops.start.iter().zip(&ops.end[..])).enumerate() {
        let mut duration = end - start;
        if let [(row, whole), later @ ..] = clipped
            && *row == op
        {
            (duration, clipped) = (*whole, later);
        }
        lists[key].push(T::try_from(duration).ok()?);
    }
    Some(lists)
}

fn histogram(found: &Distribution, durations: &[impl Number]) -> Vec<(i64, i64)> {
    // The floats only choose the edges. Counting is exact against the edges chosen.
    let (first, past) = (found.min.max(1) as f64, found.max as f64 + 1.0);
    let edge = |bin| (first * (past / first).powf(bin as f64 / HISTOGRAM_BINS as f64)) as i64;
    let inner_edges =
        (1..HISTOGRAM_BINS).map(edge).filter(|&low| found.min < low && low <= found.max);
    let mut bins: Vec<_> = [found.min].into_iter().chain(inner_edges).map(|low| (low, 0)).collect();
    bins.dedup();

    // A float's bits ascend with its value, on a scale that is nearly logarithmic.
    let rank = |ns: i64| (ns as f64 + 1.0).to_bits() - (found.min as f64 + 1.0).to_bits();
    let shift = (rank(found.max) / SLOTS as u64).checked_ilog2().map_or(0, |bits| bits + 1);
    let slot = |ns: i64| (rank(ns) >> shift) as usize;
    // For each slot, the last bin that begins in it or before.
    let mut last_bin = [0_u8; SLOTS];
    (0..).zip(&bins).for_each(|(bin, &(low, _))| last_bin[slot(low)..].fill(bin));
    for duration in durations.iter().map(|&duration| duration.into()) {
        let mut bin = usize::from(last_bin[slot(duration)]);
        while bins[bin].0 > duration {
            bin -= 1;
        }
        bins[bin].1 += 1;
    }
    bins
}
