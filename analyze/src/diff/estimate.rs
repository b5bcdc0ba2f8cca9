//! Weighted means and their uncertainty, by batch means.
//!
//! Neighbouring steps are alike, and the ranks of one step nearly the same. So observations are
//! added up in a few blocks of neighbours, over all GPUs, and only blocks count as independent.

use std::array;
use std::collections::BTreeMap;

const MIN_BLOCKS: usize = 5;
const MAX_BLOCKS: usize = 10;
/// Fewer observations say nothing about their own noise.
pub(super) const ENOUGH: usize = 3;
/// The relative standard deviation that is assumed for those.
pub(super) const ASSUMED_NOISE: f64 = 0.1;
/// Blocks are paired only where that leaves this little of the variance, which chance seldom does.
const PAIRED: f64 = 0.1;
const NORMAL_95: f64 = 1.96;

/// The block of a GPU's `index`th observation out of `count`, where no GPU has more than `most`.
#[inline]
pub(super) fn block(index: usize, count: usize, most: usize) -> usize {
    let blocks = if most >= MAX_BLOCKS * MAX_BLOCKS {
        MAX_BLOCKS
    } else {
        most.isqrt().max(MIN_BLOCKS).min(most)
    };
    index * blocks / count
}

/// Where an observation lies among those of its cell, and among those of all cells it is weighed with.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub(super) cell: usize,
    pub(super) in_cell: usize,
    pub(super) in_run: usize,
}

/// The sums of one quantity over one cell, by block.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    in_cell: [i64; MAX_BLOCKS],
    in_run: [i64; MAX_BLOCKS],
    /// The ops behind them.
    pub(super) calls: i64,
}

impl Sums {
    #[inline]
    pub(super) fn add(&mut self, place: Place, value: i64, calls: i64) {
        self.in_cell[place.in_cell] = self.in_cell[place.in_cell].saturating_add(value);
        self.in_run[place.in_run] = self.in_run[place.in_run].saturating_add(value);
        self.calls += calls;
    }

    fn merge(&mut self, other: &Self) {
        let mine = self.in_cell.iter_mut().chain(&mut self.in_run);
        for (sum, more) in mine.zip(other.in_cell.iter().chain(&other.in_run)) {
            *sum = sum.saturating_add(*more);
        }
        self.calls += other.calls;
    }

    pub(super) fn total(&self) -> f64 {
        self.in_cell.iter().map(|&sum| sum as f64).sum()
    }
}

/// One quantity, by cell. It is zero in the cells that it lacks.
#[derive(Clone, Debug, Default)]
pub(super) struct Series(pub(super) BTreeMap<usize, Sums>);

impl Series {
    pub(super) fn add(&mut self, place: Place, value: i64, calls: i64) {
        self.0.entry(place.cell).or_default().add(place, value, calls);
    }

    pub(super) fn sum<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for (&cell, sums) in all.into_iter().flat_map(|series| &series.0) {
            sum.0.entry(cell).or_default().merge(sums);
        }
        sum
    }
}

/// Like observations: the steps of one phase and size, or the calls of one kernel.
#[derive(Clone, Debug, Default)]
pub(super) struct Cell {
    /// Each observation adds one.
    pub(super) counts: Sums,
    /// The observations of the GPU that has most.
    pub(super) most: usize,
}

/// How far each block lies from the mean, if it has any observations.
type Residuals = [Option<f64>; MAX_BLOCKS];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) calls: f64,
    /// The variance that is assumed for cells with too few observations.
    assumed: f64,
    /// That of the other cells, were they independent.
    apart: Variance,
    in_cell: Residuals,
    in_run: Residuals,
}

impl Estimate {
    /// The weighted sum of the cells' means. `noise` stands in where a cell has too few observations.
    pub(super) fn of(series: &Series, cells: &[Cell], weights: &[f64], noise: f64) -> Self {
        let mut estimate = Self::default();
        for (&cell, sums) in series.0.iter().filter(|(cell, _)| weights[**cell] > 0.0) {
            let (Cell { counts, most }, weight) = (&cells[cell], weights[cell]);
            let (mean, each) = (sums.total() / counts.total(), weight / counts.total());
            estimate.value += weight * mean;
            estimate.calls += each * sums.calls as f64;
            if *most < ENOUGH {
                estimate.assumed += (weight * mean * noise).powi(2) / *most as f64;
                continue;
            }
            let residuals = |sums: &[i64], counts: &[i64]| -> Residuals {
                array::from_fn(|at| {
                    (counts[at] > 0).then(|| each * (sums[at] as f64 - mean * counts[at] as f64))
                })
            };
            let in_cell = residuals(&sums.in_cell, &counts.in_cell);
            estimate.apart.add(Variance::of(in_cell));
            estimate.in_cell = combined(estimate.in_cell, in_cell, 1.0);
            estimate.in_run =
                combined(estimate.in_run, residuals(&sums.in_run, &counts.in_run), 1.0);
        }
        estimate
    }

    /// By how much every block of one run exceeds every block of the other, if it does. Chance does
    /// that less than once in a hundred times, however uneven the blocks are.
    pub(super) fn separation([a, b]: [Self; 2]) -> Option<f64> {
        let ((a_low, a_high), (b_low, b_high)) = (a.range()?, b.range()?);
        Some((b_low - a_high).max(a_low - b_high)).filter(|&gap| gap > 0.0)
    }

    /// The least and greatest value that a block alone would give.
    fn range(&self) -> Option<(f64, f64)> {
        let blocks = self.in_run.iter().flatten().count();
        let values =
            || self.in_run.iter().flatten().map(|residual| self.value + residual * blocks as f64);
        let doubt = NORMAL_95 * self.assumed.sqrt();
        (blocks >= MIN_BLOCKS)
            .then_some((values().reduce(f64::min)? - doubt, values().reduce(f64::max)? + doubt))
    }

    /// Half the width of the 95% confidence interval of the difference, after Welch. If `may_pair`,
    /// ups and downs that both runs go through alike are taken for the work's own, and not for noise.
    pub(super) fn margin([a, b]: [Self; 2], may_pair: bool) -> f64 {
        // Cells that take turns drift together, which only the run's blocks show. A cell that lies
        // within one of those shows its noise only in its own.
        let mut variance = a.apart.max(Variance::of(a.in_run));
        variance.add(b.apart.max(Variance::of(b.in_run)));
        let between = |a, b| Variance::of(combined(a, b, -1.0));
        let paired = between(a.in_cell, b.in_cell).max(between(a.in_run, b.in_run));
        if may_pair && paired.value < PAIRED * variance.value {
            variance = paired;
        }
        variance.value += a.assumed + b.assumed;
        if variance.value <= 0.0 {
            return 0.0;
        }
        student_95(variance.value.powi(2) / variance.doubt) * variance.value.sqrt()
    }
}

fn combined(a: Residuals, b: Residuals, sign: f64) -> Residuals {
    array::from_fn(|at| a[at].or(b[at]).map(|_| a[at].unwrap_or(0.0) + sign * b[at].unwrap_or(0.0)))
}

#[derive(Clone, Copy, Debug, Default)]
struct Variance {
    value: f64,
    /// Its square over its degrees of freedom, which adds up as variances do.
    doubt: f64,
}

impl Variance {
    fn of(residuals: Residuals) -> Self {
        let blocks = residuals.iter().flatten().count() as f64;
        if blocks < 2.0 {
            return Self::default();
        }
        let squares: f64 = residuals.iter().flatten().map(|residual| residual * residual).sum();
        let value = squares * blocks / (blocks - 1.0);
        Self { value, doubt: value * value / (blocks - 1.0) }
    }

    fn max(self, other: Self) -> Self {
        if other.value > self.value { other } else { self }
    }

    fn add(&mut self, other: Self) {
        self.value += other.value;
        self.doubt += other.doubt;
    }
}

/// The noise of one observation, from how the ratios of lone observations scatter.
pub(super) fn noise_of_ratios(ratios: &[f64]) -> f64 {
    if ratios.len() <= ENOUGH {
        return ASSUMED_NOISE;
    }
    let count = ratios.len() as f64;
    let mean = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / count;
    let squares: f64 = ratios.iter().map(|ratio| (ratio.ln() - mean).powi(2)).sum();
    (squares / (count - 1.0) / 2.0).sqrt() * student_95(count - 1.0) / NORMAL_95
}

/// The 97.5th percentile of Student's t, by its Cornish-Fisher series: within 1% from two degrees on.
fn student_95(degrees: f64) -> f64 {
    [1.59, 2.556, 2.822, 2.372].iter().fold(0.0, |sum, term| (sum + term) / degrees) + NORMAL_95
}
