mod durations;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::Analysis;
use crate::distribution::percent;
use crate::tables::table;
pub(crate) use durations::Durations;

table! {
    /// One row per name in `ops`, largest total first.
    pub struct KernelStat in "kernel_stats" {
        /// As in `ops`.
        name: String,
        /// As in `ops`.
        short_name: String,
        /// As in `ops`.
        category: String,
        /// How often it ran, on all GPUs.
        calls: i64,
        /// The sum of its durations.
        total_ns: i64,
        /// Mean duration.
        mean_ns: f64,
        /// Median duration.
        median_ns: f64,
        /// The 99th percentile, interpolated between the two nearest durations.
        p99_ns: f64,
        /// Shortest duration.
        min_ns: i64,
        /// Longest duration.
        max_ns: i64,
        /// Sample standard deviation; NULL for a single call.
        stddev_ns: Option<f64>,
        /// `total_ns` as a percentage of all ops' durations.
        percent: Option<f64>,
        /// The whole name, demangled.
        demangled_name: String,
    }
}

table! {
    /// One row per name in `ops` and range of durations: up to 32 ranges, on a logarithmic scale.
    pub struct HistogramBin in "kernel_histograms" {
        /// As in `ops`.
        short_name: String,
        /// The shortest duration in the range.
        low_ns: i64,
        /// The longest duration in the range.
        high_ns: i64,
        /// Ops whose duration lies in it.
        calls: i64,
    }
}

table! {
    /// One row per category in `ops`, largest total first.
    pub struct CategoryStat in "category_stats" {
        /// As in `ops`.
        category: String,
        /// Its ops.
        calls: i64,
        /// The sum of their durations.
        total_ns: i64,
        /// `total_ns` as a percentage of all ops' durations.
        percent: Option<f64>,
    }
}

pub(crate) struct Kernels {
    stats: Vec<KernelStat>,
    /// The key of the name of each of `stats`.
    keys: Vec<usize>,
    categories: Vec<CategoryStat>,
}

impl Analysis {
    pub fn kernel_stats(&self) -> &[KernelStat] {
        &self.kernels().stats
    }

    pub fn category_stats(&self) -> &[CategoryStat] {
        &self.kernels().categories
    }

    /// The histogram of one row of [`Self::kernel_stats`].
    pub fn kernel_histogram(&self, row: usize) -> Vec<HistogramBin> {
        let kernels = self.kernels();
        let (stat, bins) = (&kernels.stats[row], self.durations().histogram(kernels.keys[row]));
        let bin = |(bin, &(low_ns, calls)): (usize, &(i64, i64))| HistogramBin {
            short_name: stat.short_name.clone(),
            low_ns,
            high_ns: bins.get(bin + 1).map_or(stat.max_ns, |(next, _)| next - 1),
            calls,
        };
        bins.iter().enumerate().map(bin).collect()
    }

    pub(crate) fn kernel_histograms(&self) -> &[HistogramBin] {
        self.cached_rows(|| {
            (0..self.kernel_stats().len()).flat_map(|row| self.kernel_histogram(row)).collect()
        })
    }

    pub(crate) fn durations(&self) -> &Durations {
        let measure = || Durations::of(&self.trace.ops, &self.narrowing.clipped);
        self.cache.numbers.durations.get_or_init(measure)
    }

    fn kernels(&self) -> &Kernels {
        self.cached(|| {
            let found = &self.durations().distributions;
            let all_ns = found.iter().flatten().map(|of_name| of_name.total).sum();
            let names = self.names().iter().zip(self.trace.ops.name.values());
            let mut rows: Vec<_> = (found.iter().zip(names).enumerate())
                .filter_map(|(key, (&found, (info, name)))| {
                    let found = found?;
                    let stat = KernelStat {
                        name: name.to_owned(),
                        short_name: info.short.clone(),
                        category: info.category.clone(),
                        calls: found.count,
                        total_ns: found.total,
                        mean_ns: found.mean,
                        median_ns: found.median,
                        p99_ns: found.p99,
                        min_ns: found.min,
                        max_ns: found.max,
                        stddev_ns: found.stddev,
                        percent: percent(found.total, all_ns),
                        demangled_name: info.demangled.clone(),
                    };
                    Some((stat, key))
                })
                .collect();
            rows.sort_by(|(a, _), (b, _)| {
                b.total_ns.cmp(&a.total_ns).then_with(|| a.name.cmp(&b.name))
            });
            let (stats, keys): (Vec<_>, _) = rows.into_iter().unzip();
            let totals =
                stats.iter().map(|stat: &KernelStat| (&*stat.category, stat.calls, stat.total_ns));
            Kernels { categories: by_category(totals), stats, keys }
        })
    }
}

/// Adds up the category, calls and total of some kernels.
pub(crate) fn by_category<'a>(
    kernels: impl Iterator<Item = (&'a str, i64, i64)>,
) -> Vec<CategoryStat> {
    let mut sums = BTreeMap::<_, (i64, i64)>::new();
    for (category, calls, total_ns) in kernels {
        let sum = sums.entry(category).or_default();
        *sum = (sum.0 + calls, sum.1 + total_ns);
    }
    let all_ns = sums.values().map(|&(_, total_ns)| total_ns).sum();
    let row = |(category, (calls, total_ns)): (&str, _)| CategoryStat {
        category: category.to_owned(),
        calls,
        total_ns,
        percent: percent(total_ns, all_ns),
    };
    let mut rows: Vec<_> = sums.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}
