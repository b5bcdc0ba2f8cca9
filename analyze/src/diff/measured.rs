//! What both bases of comparison boil two runs down to.

use std::collections::BTreeMap;

use super::estimate::{Cell, Estimate, Series};
use super::pairing::Pair;
use crate::Analysis;

/// Idle time that is less certain than this share of the whole would drown the kernels.
pub(super) const STEADY_IDLE: f64 = 0.02;
/// A part whose interval is wider than this share of its time would drown the others.
pub(super) const VAGUE: f64 = 0.1;
/// Such a part still counts if its change is this many times its margin.
const BEYOND_DOUBT: f64 = 1.5;

/// One run. In every cell, `busy` is the sum of `kernels` less `overlap`, and `whole` is that and `idle`.
#[derive(Default)]
pub(super) struct Measured {
    pub(super) cells: Vec<Cell>,
    /// By [`rtl_model::Ops::name_key`].
    pub(super) kernels: Vec<Series>,
    pub(super) idle: Series,
    pub(super) overlap: Series,
    pub(super) busy: Series,
    pub(super) whole: Series,
}

/// Cells that are weighed together: a phase, or without steps the busy time or the idle time.
pub(super) struct Part {
    pub(super) phase: Option<String>,
    /// For each run, the weight of each cell.
    pub(super) weights: [Vec<f64>; 2],
    /// See [`Estimate::of`].
    pub(super) noise: f64,
    /// See [`Estimate::margin`].
    pub(super) may_pair: bool,
    /// Its weight in the verdict; zero if it is left out.
    pub(super) share: f64,
}

pub(super) struct Comparison {
    pub(super) runs: [Measured; 2],
    pub(super) parts: Vec<Part>,
    pub(super) pairs: Vec<Pair>,
}

/// One quantity in both runs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Change {
    pub(super) ns: [f64; 2],
    pub(super) calls: [f64; 2],
    pub(super) margin: f64,
    /// See [`Estimate::separation`].
    pub(super) is_separated: bool,
}

impl Change {
    pub(super) fn difference(&self) -> f64 {
        self.ns[1] - self.ns[0]
    }

    pub(super) fn is_beyond_doubt(&self) -> bool {
        self.is_separated || self.difference().abs() > BEYOND_DOUBT * self.margin
    }

    /// One of `[less, same, more]`. A change must clear both its margin and the noise floor.
    pub(super) fn judge(&self, floor_percent: f64, words: [&'static str; 3]) -> &'static str {
        let least = self.margin.max(self.ns[0] * floor_percent / 100.0).max(0.5);
        match self.difference() {
            difference if difference > least => words[2],
            difference if difference < -least => words[0],
            _ => words[1],
        }
    }
}

impl Comparison {
    pub(super) fn change_in(&self, part: &Part, series: [&Series; 2]) -> Change {
        let estimates = [0, 1].map(|side| {
            Estimate::of(series[side], &self.runs[side].cells, &part.weights[side], part.noise)
        });
        let (ns, separation) =
            (estimates.map(|estimate| estimate.value), Estimate::separation(estimates));
        // A slowdown that comes in bursts widens the interval, but must not hide in it.
        let (difference, margin) =
            ((ns[1] - ns[0]).abs(), Estimate::margin(estimates, part.may_pair));
        let widest = separation.map_or(margin, |least| (difference - least).max(0.0));
        Change {
            ns,
            calls: estimates.map(|estimate| estimate.calls),
            margin: if margin < difference { margin } else { margin.min(widest) },
            is_separated: separation.is_some(),
        }
    }

    /// Over the parts behind the verdict. Margins add up, since what slows one phase may slow all.
    pub(super) fn change(&self, series: [&Series; 2]) -> Change {
        let mut sum = Change::default();
        for part in self.parts.iter().filter(|part| part.share > 0.0) {
            let change = self.change_in(part, series);
            for side in 0..2 {
                sum.ns[side] += part.share * change.ns[side];
                sum.calls[side] += part.share * change.calls[side];
            }
            sum.margin += part.share * change.margin;
        }
        sum
    }

    pub(super) fn both(&self, series: fn(&Measured) -> &Series) -> [&Series; 2] {
        self.runs.each_ref().map(series)
    }

    /// The time of the ops of `pairs`.
    pub(super) fn time_of(&self, pairs: &[&Pair]) -> [Series; 2] {
        [0, 1].map(|side| {
            let keys = pairs.iter().flat_map(|pair| &pair.keys[side]);
            Series::sum(keys.map(|&key| &self.runs[side].kernels[key]))
        })
    }

    pub(super) fn all_ops(&self) -> Change {
        self.change(self.runs.each_ref().map(|run| Series::sum(&run.kernels)).each_ref())
    }

    pub(super) fn by_category<'a>(&self, runs: [&'a Analysis; 2]) -> BTreeMap<&'a str, Vec<&Pair>> {
        let mut categories = BTreeMap::<_, Vec<_>>::new();
        for pair in &self.pairs {
            let (side, key) = pair.latest();
            categories.entry(&*runs[side].names()[key].category).or_default().push(pair);
        }
        categories
    }
}
