use std::borrow::Cow;

use askama::Template;
use rtl_analyze::{KernelStat, units};

use super::{Built, Run};
use crate::chart::{Axis, Chart, Series, Unit};
use crate::page::Section;
use crate::table::{Cell, Table};
use crate::text::clip;
use crate::widgets::{Figure, Figures};

const MAX_KERNELS: usize = 1_000;
const MAX_BYTES: usize = 2_200_000;
const FULL_NAME_CHARS: usize = 4_000;

#[derive(Template)]
#[template(path = "report/kernels.html")]
struct Kernels<'a> {
    table: Table<'a, (usize, &'a KernelStat)>,
}

#[derive(Template)]
#[template(path = "report/kernel_detail.html")]
struct Detail<'a> {
    name: Cow<'a, str>,
    figures: Figures,
    histogram: Chart,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let palette = &run.palette;
    let kernels: Vec<_> = run.analysis.kernel_stats().iter().enumerate().collect();
    let table = Table::new("kernel", &kernels)
        .column("Kernel", |(_, stat)| Cell::name(&*stat.short_name))
        .column("Share", |(_, stat)| Cell::share(stat.percent, palette.category(&stat.category)))
        .column("Total", |(_, stat)| Cell::duration(stat.total_ns))
        .column("Calls", |(_, stat)| Cell::count(stat.calls))
        .column("Median", |(_, stat)| Cell::statistic(stat.median_ns))
        .column("p99", |(_, stat)| Cell::statistic(stat.p99_ns))
        .column("Durations", |&(row, stat)| outline(run, row, stat))
        .column("Category", |(_, stat)| Cell::category(palette, &stat.category))
        .detail(|row| detail(run, row))
        .sorted_by("Total")
        .with_filter()
        .limited_to(MAX_KERNELS, MAX_BYTES);
    let kernels = Kernels { table };
    Ok(run.has_ops().then(|| Section::new("kernels", "Kernels", &kernels)))
}

fn outline(run: &Run<'_>, row: usize, stat: &KernelStat) -> Cell {
    let counts: Vec<_> = run.analysis.kernel_histogram(row).iter().map(|bin| bin.calls).collect();
    let caption = format!(
        "{} to {}",
        units::duration(stat.min_ns as f64),
        units::duration(stat.max_ns as f64)
    );
    Cell::histogram(&counts, run.palette.category(&stat.category), caption)
}

fn detail<'a>(run: &Run<'a>, row: usize) -> Detail<'a> {
    let (stat, bins) = (&run.analysis.kernel_stats()[row], run.analysis.kernel_histogram(row));
    let figure = |label, ns: Option<f64>| Figure::new(label, ns.map(units::duration), "");
    let calls = Series {
        label: "Calls".to_owned(),
        colour: run.palette.category(&stat.category),
        values: bins.iter().map(|bin| Some(bin.calls as f64)).collect(),
    };
    Detail {
        name: clip(&stat.demangled_name, FULL_NAME_CHARS),
        figures: Figures(vec![
            figure("Shortest", Some(stat.min_ns as f64)),
            figure("Mean", Some(stat.mean_ns)),
            figure("Longest", Some(stat.max_ns as f64)),
            figure("Std. deviation", stat.stddev_ns),
        ]),
        histogram: Chart {
            title: "Histogram of durations".to_owned(),
            x: Axis::new("Duration", Unit::Duration),
            y: Axis::new("Calls", Unit::Count),
            xs: bins.iter().map(|bin| bin.low_ns).collect(),
            end: Some(stat.max_ns),
            series: vec![calls],
            ..Chart::default()
        },
    }
}
