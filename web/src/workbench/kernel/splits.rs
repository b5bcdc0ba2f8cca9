//! A kernel's calls by operator, module, GPU, phase and launch shape, and its slowest ones.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;
use rtl_analyze::{OpGroup, Pass, units};
use rtl_model::Launch;

use super::Kernel;
use crate::blocks::{Card, Cell, Medium, Section, TableBuilder};
use crate::{Error, links};

const SLOWEST: usize = 20;

type Groups<'a, Key> = TableBuilder<'a, (Key, OpGroup)>;

fn sizes(sizes: Option<[i64; 3]>) -> Cell {
    Cell::text(sizes.map(|sizes| sizes.map(units::count).join(" × ")).as_deref())
}

impl Kernel<'_> {
    /// Largest total first.
    fn grouped<Key: Hash + Eq>(&self, key: impl Fn(usize) -> Key) -> Vec<(Key, OpGroup)> {
        let mut rows = HashMap::<_, Vec<_>>::default();
        self.rows.iter().for_each(|&op| rows.entry(key(op as usize)).or_default().push(op));
        let describe =
            |(key, rows): (Key, Vec<u32>)| Some((key, OpGroup::of(self.analysis, &rows)?));
        let mut groups: Vec<_> = rows.into_iter().filter_map(describe).collect();
        groups.sort_by_key(|(_, group)| (Reverse(group.total_ns), group.slowest));
        groups
    }

    /// Adds the statistics to a table that has the columns of its key.
    fn statistics<'a, Key>(&self, table: Groups<'a, Key>) -> Groups<'a, Key> {
        let (whole, ids) = (self.stat.total_ns, &self.analysis.trace().ops.id);
        let share = |part: i64| (whole > 0).then(|| part as f64 * 100.0 / whole as f64);
        table
            .column("Share", |(_, it)| Cell::share(share(it.total_ns), self.colour))
            .column("Total", |(_, it)| Cell::duration(it.total_ns))
            .column("Calls", |(_, it)| Cell::count(it.calls))
            .column("Shortest", |(_, it)| Cell::duration(it.min_ns))
            .column("Median", |(_, it)| Cell::duration(it.median_ns))
            .column("Mean", |(_, it)| Cell::duration(it.mean_ns))
            .column("p99", |(_, it)| Cell::duration(it.p99_ns))
            .column("Longest", |(_, it)| {
                Cell::duration(it.max_ns).linked(links::op(ids.get(it.slowest)))
            })
    }

    fn by_operator(&self) -> Option<Card> {
        let (analysis, operators) = (self.analysis, self.analysis.attribution());
        let groups = self.grouped(|op| {
            let operator = operators.signature(analysis.operator_of(op)?);
            Some((&*operator.name, operator.input_dims.as_deref(), analysis.pass_of(op)))
        });
        groups.iter().find(|(operator, _)| operator.is_some())?;
        let table = (Medium::Served.table("operator and shape", &groups))
            .column("Operator", |(key, _)| Cell::name(key.map_or("(none recorded)", |it| it.0)))
            .column("Input shapes", |(key, _)| Cell::name(key.and_then(|it| it.1)))
            .column("Pass", |(key, _)| Cell::text(key.and_then(|it| it.2).map(Pass::as_str)));
        Some(Card::new("By operator", "").with(self.statistics(table)))
    }

    fn by_module(&self) -> Option<Card> {
        let analysis = self.analysis;
        let groups = self.grouped(|op| analysis.module_of(op).zip(analysis.region_of(op)));
        groups.iter().find(|(module, _)| module.is_some())?;
        let table = (Medium::Served.table("module", &groups))
            .column("Module", |(key, _)| Cell::name(key.map_or("(outside any module)", |it| it.0)))
            .column("Region", |(key, _)| {
                key.map_or(Cell::text(None), |(_, row)| Cell::prose(&analysis.region_path(row)))
            });
        Some(Card::new("By module", "").with(self.statistics(table)))
    }

    pub(super) fn splits(&self) -> Result<Section, Error> {
        let (trace, launches) = (self.analysis.trace(), self.analysis.trace().launches()?);
        let mut gpus = self.grouped(|op| trace.gpus[trace.gpu_of(op)].number);
        gpus.sort_by_key(|&(gpu, _)| gpu);
        let by_gpu = Medium::Served.table("GPU", &gpus).column("GPU", |&(gpu, _)| Cell::gpu(gpu));
        let phases = self.grouped(|op| self.analysis.phase_of(op));
        let by_phase = (Medium::Served.table("phase", &phases))
            .column("Phase", |&(phase, _)| Cell::phase(self.palette, phase));
        let shapes = self.grouped(|op| launches.get(op).copied().unwrap_or_default());
        let by_shape = (Medium::Served.table("launch shape", &shapes))
            .column("Grid", |(launch, _)| sizes(launch.grid))
            .column("Workgroup", |(launch, _)| sizes(launch.workgroup))
            .column("Bytes", |(launch, _)| Cell::bytes(launch.bytes));
        Ok(Section::titled("splits", "Splits", "Splits")
            .with(self.by_operator())
            .with(self.by_module())
            .with(Card::new("By GPU", "").with(self.statistics(by_gpu)))
            .with(match phases.iter().any(|(phase, _)| phase.is_some()) {
                true => Card::new("By phase", "").with(self.statistics(by_phase)),
                false => Card::new("By phase", "").with("None of its calls is in a phase."),
            })
            .with(match shapes.iter().any(|(launch, _)| *launch != Launch::default()) {
                true => Card::new("By launch shape", "grids are in work-items")
                    .with(self.statistics(by_shape)),
                false => {
                    Card::new("By launch shape", "").with("The trace does not record its shapes.")
                }
            }))
    }

    pub(super) fn slowest(&self) -> Result<Section, Error> {
        let (analysis, trace) = (self.analysis, self.analysis.trace());
        let (ops, launches, origin) = (&trace.ops, trace.launches()?, analysis.origin());
        let mut rows: Vec<_> = self.rows.iter().map(|&op| op as usize).collect();
        let order = |&op: &usize| (Reverse(self.analysis.whole_duration(op)), op);
        if rows.len() > SLOWEST {
            rows.select_nth_unstable_by_key(SLOWEST, order);
            rows.truncate(SLOWEST);
        }
        rows.sort_by_key(order);
        let median = Some(self.stat.median_ns).filter(|&median| median > 0.0);
        let table = Medium::Served
            .table("slow call", &rows)
            .column("GPU", |&op| Cell::gpu(trace.gpus[trace.gpu_of(op)].number))
            .column("Duration", |&op| {
                Cell::duration(self.analysis.whole_duration(op)).linked(links::op(ops.id.get(op)))
            })
            .sorted()
            .column("Of the median", |&op| {
                let ratio = median.map(|median| self.analysis.whole_duration(op) as f64 / median);
                Cell::number(ratio, |ratio| format!("{ratio:.2} ×"))
            })
            .column("At", |&op| Cell::duration(ops.start[op] - origin))
            .column("Phase", |&op| Cell::text(analysis.phase_of(op)))
            .column("Step", |&op| match analysis.step_of(op).map(|step| &analysis.steps()[step]) {
                Some(step) => Cell::count(step.number).linked(links::step(step.id)),
                None => Cell::id(None),
            })
            .column("Grid", |&op| sizes(launches.get(op).and_then(|launch| launch.grid)));
        Ok(Section::titled("slowest", "Slowest calls", "Slowest calls").with(table))
    }
}
