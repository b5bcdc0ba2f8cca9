//! GPU time by the framework operator that launched it, and how far that is from the GPU's limits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rtl_model::{Health, Severity};

use crate::Analysis;
use crate::distribution::percent;
use crate::operators::{CallTime, Estimate};
use crate::tables::table;

/// A shape's model is wrong if more than this share of its calls beat their roof. Layers with a
/// sliding window and layers without have one shape, so their mean would hide it.
const MOST_ABOVE_ROOF: f64 = 0.1;

table! {
    /// One row per framework operator that launched GPU work, largest total first. Empty if the trace has none.
    pub struct FrameworkOp in "framework_ops" {
        /// As `ops.framework_op`. NULL for work launched outside any.
        name: Option<String>,
        /// How many of its calls launched GPU work.
        calls: Option<i64>,
        /// The GPU ops that they launched.
        ops: i64,
        /// The sum of those ops' durations.
        total_ns: i64,
        /// GPU time per call.
        mean_ns: Option<f64>,
        /// `total_ns` as a percentage of all ops' durations.
        percent: Option<f64>,
        /// The short name of the kernel that has most of its time.
        top_kernel: String,
        /// That of its shapes, added up.
        headroom_ns: Option<i64>,
        /// Over those of its shapes that have one.
        efficiency_percent: Option<f64>,
    }
}

table! {
    /// `framework_ops`, split by the shapes and types of the inputs, largest total first. Empty
    /// unless those were recorded (`record_shapes=True`).
    pub struct FrameworkShape in "framework_shapes" {
        /// As in `framework_ops`.
        name: Option<String>,
        /// The sizes of each input, as JSON: `[[32,4096],[4096,1024]]`.
        input_dims: String,
        /// The type of each input, as JSON.
        input_types: Option<String>,
        /// How many of its calls with these inputs launched GPU work.
        calls: i64,
        /// The GPU ops that they launched.
        ops: i64,
        /// The sum of those ops' durations.
        total_ns: i64,
        /// GPU time per call.
        mean_ns: f64,
        /// `total_ns` as a percentage of all ops' durations.
        percent: Option<f64>,
        /// The short name of the kernel that has most of its time.
        top_kernel: String,
        /// The inputs in short. A matrix product's is M×N×K, as in `32×1024×4096 bf16`.
        shape: Option<String>,
        /// The `nn.Module` that made all of these calls, if one did.
        module: Option<String>,
        /// The floating-point operations of the mean call; NULL with no model.
        flops: Option<i64>,
        /// The bytes that the mean call must read and write.
        bytes: Option<i64>,
        /// The time of all calls at the roof: the longer of their FLOPs and their bytes at the peak.
        limit_ns: Option<i64>,
        /// `total_ns - limit_ns`: the most that faster kernels could save.
        headroom_ns: Option<i64>,
        /// `limit_ns` as a percentage of `total_ns`.
        efficiency_percent: Option<f64>,
        /// Which peak sets the limit: `compute` or `memory`. It is `wrong_model` where calls beat the
        /// roof, and then the limit, the headroom, the efficiency and the rates are NULL.
        bound: Option<&'static str>,
        /// The rate that it computes at.
        gflop_per_s: Option<f64>,
        /// The rate that it moves bytes at.
        gb_per_s: Option<f64>,
        /// The GPU whose data sheet gives the peaks.
        data_sheet: Option<String>,
        /// Which of its compute peaks applies, such as `bf16 matrix`.
        peak: Option<String>,
        /// That peak.
        peak_gflop_per_s: Option<f64>,
        /// The peak of that GPU's memory.
        peak_gb_per_s: Option<f64>,
    }
}

#[derive(Default)]
pub(crate) struct Framework {
    ops: Vec<FrameworkOp>,
    shapes: Vec<FrameworkShape>,
    /// For each estimate, its row of `shapes`.
    shape_of_estimate: Vec<Option<usize>>,
    pub(crate) health: Health,
}

/// The time and work of some calls.
#[derive(Default)]
struct Tally<'a> {
    calls: i64,
    ops: i64,
    total_ns: i64,
    by_kernel: HashMap<usize, i64>,
    modules: Vec<Option<&'a str>>,
    flops: f64,
    bytes: f64,
    compute_ns: f64,
    memory_ns: f64,
    limit_ns: f64,
    above_roof: i64,
}

impl<'a> Tally<'a> {
    fn add_op(&mut self, analysis: &Analysis, op: usize) {
        let ops = &analysis.trace.ops;
        self.ops += 1;
        self.total_ns += ops.duration(op);
        *self.by_kernel.entry(ops.name_key(op)).or_default() += ops.duration(op);
    }

    fn add_call(&mut self, time: &CallTime, estimate: &Estimate, module: Option<&'a str>) {
        self.calls += 1;
        self.flops += estimate.flops.unwrap_or(0.0);
        self.bytes += estimate.bytes.unwrap_or(0.0);
        if self.modules.len() < 2 && !self.modules.contains(&module) {
            self.modules.push(module);
        }
        if let Some(roof) = &estimate.roof {
            self.compute_ns += roof.compute_ns;
            self.memory_ns += roof.memory_ns;
            self.limit_ns += roof.limit_ns();
            self.above_roof += i64::from(roof.limit_ns() > time.ns as f64);
        }
    }

    fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.calls as f64
    }

    fn top_kernel(&self, analysis: &Analysis) -> String {
        let top = self.by_kernel.iter().max_by_key(|&(&kernel, &ns)| (ns, Reverse(kernel)));
        top.map(|(&kernel, _)| analysis.names()[kernel].short.clone()).unwrap_or_default()
    }

    /// `like` is the estimate of any of its calls.
    fn shape_row(&self, analysis: &Analysis, like: &Estimate) -> Option<FrameworkShape> {
        let roof = like.roof.as_ref();
        let is_wrong = self.limit_ns > self.total_ns as f64
            || self.above_roof as f64 > MOST_ABOVE_ROOF * self.calls as f64;
        let limit_ns = roof.filter(|_| !is_wrong).map(|_| self.limit_ns.round() as i64);
        let per_call = |sum: f64| (sum / self.calls as f64).round() as i64;
        let rate = |sum: f64| (!is_wrong && self.total_ns > 0).then(|| sum / self.total_ns as f64);
        Some(FrameworkShape {
            name: Some(like.name.clone()),
            input_dims: like.input_dims.clone()?,
            input_types: like.input_types.clone(),
            calls: self.calls,
            ops: self.ops,
            total_ns: self.total_ns,
            mean_ns: self.mean_ns(),
            percent: percent(self.total_ns, analysis.all_ops_ns()),
            top_kernel: self.top_kernel(analysis),
            shape: like.shape.clone(),
            module: self.modules[0].filter(|_| self.modules.len() == 1).map(str::to_owned),
            flops: like.flops.map(|_| per_call(self.flops)),
            bytes: like.bytes.map(|_| per_call(self.bytes)),
            limit_ns,
            headroom_ns: limit_ns.map(|limit_ns| self.total_ns - limit_ns),
            efficiency_percent: limit_ns.and_then(|limit_ns| percent(limit_ns, self.total_ns)),
            bound: roof.map(|_| match is_wrong {
                true => "wrong_model",
                false if self.compute_ns > self.memory_ns => "compute",
                false => "memory",
            }),
            gflop_per_s: like.flops.and(rate(self.flops)),
            gb_per_s: like.bytes.and(rate(self.bytes)),
            data_sheet: roof.map(|roof| roof.data_sheet.clone()),
            peak: roof.map(|roof| roof.peak.clone()),
            peak_gflop_per_s: roof.map(|roof| roof.gflop_per_s),
            peak_gb_per_s: roof.map(|roof| roof.gb_per_s),
        })
    }
}

impl Analysis {
    pub fn framework_ops(&self) -> &[FrameworkOp] {
        &self.framework().ops
    }

    pub fn framework_shapes(&self) -> &[FrameworkShape] {
        &self.framework().shapes
    }

    /// Gives the row of [`Self::framework_shapes`] that an op counts for.
    pub fn framework_shape_of(&self) -> impl Fn(usize) -> Option<usize> {
        let (operators, rows) = (self.operators(), &self.framework().shape_of_estimate);
        move |op| rows[operators.call_of(op)?.estimate]
    }

    /// The row of [`Self::framework_shapes`] that each estimate counts for.
    pub(crate) fn shapes_of_estimates(&self) -> impl Iterator<Item = Option<&FrameworkShape>> {
        let Framework { shapes, shape_of_estimate, .. } = self.framework();
        shape_of_estimate.iter().map(|row| row.map(|row| &shapes[row]))
    }

    /// The details of the rows of `health` that say why ops have no operator, or operators no roof.
    pub fn why_no_roof(&self) -> impl Iterator<Item = &str> {
        let of_replays = self
            .health()
            .iter()
            .filter(|row| ["no_capture_trace", "replay_unmatched"].contains(&row.code));
        let of_models = self.framework().health.entries().iter().map(|entry| &*entry.detail);
        of_replays.map(|row| &*row.detail).chain(of_models)
    }

    pub(crate) fn framework(&self) -> &Framework {
        self.cached(|| {
            if self.operators().calls.is_empty() {
                return Framework::default();
            }
            let (shapes, shape_of_estimate) = self.by_shape();
            let mut health = self.operators().problems();
            let mut wrong = shapes.iter().filter(|row| row.bound == Some("wrong_model"));
            if let Some(name) = wrong.clone().next().and_then(|row| row.name.as_ref()) {
                let detail = format!(
                    "Some calls, as of {name}, are faster than their roof, and so have no efficiency. Their model counts \
                     work that is not done, as beyond a sliding window, or their data came from a cache."
                );
                health.record("above_roof", Severity::Info, wrong.by_ref().map(|row| row.calls as u64).sum(), detail);
            }
            Framework { ops: self.by_name(&shapes), shapes, shape_of_estimate, health }
        })
    }

    fn all_ops_ns(&self) -> i64 {
        self.gpu_time().iter().map(|time| time.total_ns).sum()
    }

    /// One tally for each key, and a last for the ops of no operator. Also gives each estimate's tally.
    fn tallies<'a, Key: Ord>(
        &'a self,
        key: impl Fn(&'a Estimate) -> Key,
    ) -> (Vec<Tally<'a>>, Vec<usize>) {
        let (operators, mut places) = (self.operators(), BTreeMap::new());
        let place_of_estimate = Vec::from_iter(operators.estimates.iter().map(|estimate| {
            let next = places.len();
            *places.entry(key(estimate)).or_insert(next)
        }));
        let mut tallies = Vec::from_iter((0..=places.len()).map(|_| Tally::default()));
        for (op, call) in operators.call_of_op.iter().enumerate() {
            let place = call.row().map(|call| place_of_estimate[operators.calls[call].estimate]);
            tallies[place.unwrap_or(places.len())].add_op(self, op);
        }
        for time in &operators.calls {
            let (estimate, module) =
                (&operators.estimates[time.estimate], self.module_of(time.longest_op));
            tallies[place_of_estimate[time.estimate]].add_call(time, estimate, module);
        }
        (tallies, place_of_estimate)
    }

    fn by_name(&self, shapes: &[FrameworkShape]) -> Vec<FrameworkOp> {
        let (tallies, places) = self.tallies(|it| &it.name);
        let mut names = vec![None; tallies.len()];
        places
            .iter()
            .zip(&self.operators().estimates)
            .for_each(|(&place, it)| names[place] = Some(&it.name));
        let mut limits = HashMap::<_, (i64, i64)>::default();
        for (row, limit_ns) in shapes.iter().filter_map(|row| Some((row, row.limit_ns?))) {
            let sums = limits.entry(row.name.as_ref()).or_default();
            *sums = (sums.0 + limit_ns, sums.1 + row.total_ns);
        }
        let row = |(tally, name): (&Tally<'_>, Option<&String>)| FrameworkOp {
            name: name.cloned(),
            calls: name.map(|_| tally.calls),
            ops: tally.ops,
            total_ns: tally.total_ns,
            mean_ns: name.map(|_| tally.mean_ns()),
            percent: percent(tally.total_ns, self.all_ops_ns()),
            top_kernel: tally.top_kernel(self),
            headroom_ns: limits.get(&name).map(|(limit_ns, ns)| ns - limit_ns),
            efficiency_percent: limits.get(&name).and_then(|&(limit_ns, ns)| percent(limit_ns, ns)),
        };
        let mut rows =
            Vec::from_iter(tallies.iter().zip(names).filter(|(it, _)| it.ops > 0).map(row));
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }

    /// Also gives each estimate's row.
    fn by_shape(&self) -> (Vec<FrameworkShape>, Vec<Option<usize>>) {
        let (tallies, places) = self.tallies(|it| {
            let known = (
                it.flops.is_some(),
                it.bytes.is_some(),
                it.roof.as_ref().map(|roof| (&roof.data_sheet, &roof.peak)),
            );
            (&it.name, &it.input_dims, &it.input_types, &it.shape, known)
        });
        let like: BTreeMap<_, _> =
            places.iter().copied().zip(&self.operators().estimates).collect();
        let rows = like
            .into_iter()
            .filter_map(|(place, like)| Some((place, tallies[place].shape_row(self, like)?)));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|(_, row)| Reverse(row.total_ns));
        let row_of_place: HashMap<_, _> =
            rows.iter().enumerate().map(|(row, (place, _))| (*place, row)).collect();
        let of_estimates = places.iter().map(|place| row_of_place.get(place).copied()).collect();
        (rows.into_iter().map(|(_, row)| row).collect(), of_estimates)
    }
}
