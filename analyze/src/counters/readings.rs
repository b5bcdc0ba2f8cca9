//! The counters of each kernel on each GPU, over its dispatches.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rtl_model::{Gpu, IdIndex};

use super::definitions::DEFINITIONS;
use super::outliers::{self, Outliers};
use crate::Analysis;

const RESOURCES: [&str; 5] =
    ["vgpr_count", "accum_vgpr_count", "sgpr_count", "lds_bytes", "scratch_bytes"];

/// A grid and a workgroup.
type Shape = [Option<[i64; 3]>; 2];

pub(super) struct Dispatch<'a> {
    /// Its row in `ops`.
    pub(super) op: usize,
    /// None if it cannot be trusted.
    pub(super) ns: Option<i64>,
    pub(super) shape: Shape,
    /// By name.
    counters: Vec<(&'a str, f64)>,
    resources: [Option<i64>; RESOURCES.len()],
}

#[derive(Default)]
pub(super) struct Readings<'a> {
    /// The row in `ops` of the longest dispatch.
    pub(super) longest: usize,
    /// With the outliers, like `total_ns`.
    pub(super) dispatches: i64,
    /// None unless every dispatch has a duration.
    pub(super) total_ns: Option<i64>,
    pub(super) outliers: Option<Outliers>,
    /// Of all but the outliers.
    pub(super) all: Sums<'a>,
    /// The same by shape, and then by which counters were read. Empty if all have the same ones.
    uneven: Vec<Vec<Sums<'a>>>,
    /// Of the longest dispatch.
    resources: [Option<i64>; RESOURCES.len()],
}

/// Some dispatches, added up.
#[derive(Default)]
pub(super) struct Sums<'a> {
    pub(super) dispatches: i64,
    timed: i64,
    ns: i64,
    /// Each one's total, and what to divide that by.
    counters: HashMap<&'a str, (f64, f64)>,
}

impl Dispatch<'_> {
    pub(super) fn counter(&self, name: &str) -> Option<f64> {
        let is_it = |known: &str| known.trim_end_matches("_sum") == name;
        self.counters.iter().find(|(known, _)| is_it(known)).map(|&(_, value)| value)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.counters.iter().map(|&(name, _)| name)
    }
}

impl<'a> Readings<'a> {
    /// Largest total duration first.
    pub(super) fn of(analysis: &'a Analysis) -> Vec<Self> {
        let (trace, counters) = (&analysis.trace, &*analysis.trace.counters);
        if counters.op_id.is_empty() {
            return Vec::new();
        }
        let index = IdIndex::new(trace.ops.id.iter());
        let mut rows: Vec<_> = (counters.op_id.iter().enumerate())
            .filter_map(|(row, &id)| Some((index.find(id).row()?, row)))
            .collect();
        let kernel_of = |op| (trace.gpu_of(op), trace.ops.name_key(op));
        rows.sort_by_cached_key(|&(op, _)| (kernel_of(op), op));
        // Other files of the run may be whole: rounded times show themselves by their last digit.
        let some_rounded = analysis.health().iter().any(|row| row.code == "timestamps_rounded");
        let is_round = |op: usize| trace.ops.start[op] % 10 == 0 && trace.ops.end[op] % 10 == 0;
        let mostly_round =
            |gpu: &Gpu| gpu.ops.clone().filter(|&op| is_round(op)).count() * 4 > gpu.ops.len();
        let rounded: Vec<_> =
            trace.gpus.iter().map(|gpu| some_rounded && mostly_round(gpu)).collect();
        let launches = trace.launches().ok();
        let dispatch = |rows: &[(usize, usize)]| {
            let op = rows[0].0;
            let mut values: Vec<_> = (rows.iter())
                .filter_map(|&(_, row)| Some((counters.name.get(row)?, counters.value[row])))
                .filter(|(_, value)| value.is_finite())
                .collect();
            let resource = |name| values.iter().find(|it| it.0 == name).map(|it| it.1 as i64);
            let resources = RESOURCES.map(resource);
            values.retain(|(name, _)| !RESOURCES.contains(name));
            values.sort_by_key(|&(name, _)| name);
            let launch = launches.and_then(|all| all.get(op));
            // Counters cover a whole dispatch, even one that the selection cuts.
            let ns = Some(analysis.whole_duration(op));
            Dispatch {
                op,
                ns: ns.filter(|&ns| ns > 0 && !rounded[trace.gpu_of(op)]),
                shape: launch.map(|it| [it.grid, it.workgroup]).unwrap_or_default(),
                counters: values,
                resources,
            }
        };
        let mut kernels: Vec<_> = (rows.chunk_by(|a, b| kernel_of(a.0) == kernel_of(b.0)))
            .map(|rows| Self::of_kernel(rows.chunk_by(|a, b| a.0 == b.0).map(dispatch).collect()))
            .collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
        kernels
    }

    /// There is at least one dispatch.
    fn of_kernel(mut dispatches: Vec<Dispatch<'a>>) -> Self {
        let count = dispatches.len() as i64;
        let total_ns =
            dispatches.iter().try_fold(0_i64, |sum, it| Some(sum.saturating_add(it.ns?)));
        let outliers = outliers::take_from(&mut dispatches);
        let longest = dispatches.iter().rev().max_by_key(|it| it.ns).unwrap_or(&dispatches[0]);
        let mut uneven = BTreeMap::<Shape, BTreeMap<Vec<&str>, Sums<'a>>>::new();
        let is_even = dispatches.iter().all(|it| it.names().eq(longest.names()));
        let mut all = Sums::default();
        for dispatch in &dispatches {
            all.add(dispatch);
            if !is_even {
                let shape = uneven.entry(dispatch.shape).or_default();
                shape.entry(dispatch.names().collect()).or_default().add(dispatch);
            }
        }
        Self {
            longest: longest.op,
            dispatches: count,
            total_ns,
            outliers,
            all,
            uneven: uneven.into_values().map(|sets| sets.into_values().collect()).collect(),
            resources: longest.resources,
        }
    }

    /// The dispatches that can give a figure made of `counters`. Of each shape, they are those with
    /// all of them, or else all, if they have them between them. A shape that lacks one is left out.
    pub(super) fn having(&self, counters: &[&'static str]) -> Sums<'a> {
        let mut sums = Sums::default();
        for shape in &self.uneven {
            let has_all = |set: &&Sums<'_>| counters.iter().all(|name| set.total(name).is_some());
            let whole = Vec::from_iter(shape.iter().filter(has_all));
            let sets = if whole.is_empty() { shape.iter().collect() } else { whole };
            let mean = |name: &&'static str| {
                let totals = sets.iter().filter_map(|set| set.total(name));
                let (total, weight) = totals.reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
                Some(total / weight)
            };
            let Some(means) = counters.iter().map(mean).collect::<Option<Vec<_>>>() else {
                continue;
            };
            for set in sets {
                sums.dispatches += set.dispatches;
                sums.timed += set.timed;
                sums.ns = sums.ns.saturating_add(set.ns);
                for (name, &mean) in counters.iter().zip(&means) {
                    sums.count(name, mean, set.dispatches, set.ns);
                }
            }
        }
        sums
    }

    pub(super) fn resource(&self, name: &str) -> Option<i64> {
        self.resources[RESOURCES.iter().position(|known| *known == name)?]
    }

    pub(super) fn is_uneven(&self) -> bool {
        !self.uneven.is_empty()
    }
}

impl<'a> Sums<'a> {
    fn add(&mut self, dispatch: &Dispatch<'a>) {
        let ns = dispatch.ns.unwrap_or(0);
        self.dispatches += 1;
        self.timed += i64::from(ns > 0);
        self.ns = self.ns.saturating_add(ns);
        dispatch.counters.iter().for_each(|&(name, value)| self.count(name, value, 1, ns));
    }

    fn count(&mut self, name: &'a str, mean: f64, dispatches: i64, ns: i64) {
        let is_weighted = ns > 0 && DEFINITIONS.weighted.iter().any(|weighted| weighted == name);
        let weight = if is_weighted { ns } else { dispatches } as f64;
        let sum = self.counters.entry(name).or_default();
        *sum = (sum.0 + mean * weight, sum.1 + weight);
    }

    /// A file may have a counter's instances, AMD's `_sum` of them, or both.
    fn total(&self, name: &str) -> Option<(f64, f64)> {
        let other = || match name.strip_suffix("_sum") {
            Some(plain) => self.counters.get(plain),
            None => self.counters.get(&*format!("{name}_sum")),
        };
        self.counters.get(name).or_else(other).copied()
    }

    pub(super) fn mean(&self, name: &str) -> Option<f64> {
        self.total(name).map(|(total, weight)| total / weight)
    }

    pub(super) fn mean_ns(&self) -> Option<f64> {
        (self.timed > 0 && self.timed == self.dispatches)
            .then(|| self.ns as f64 / self.timed as f64)
    }
}
