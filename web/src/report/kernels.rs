use std::borrow::Cow;

use askama::Template;
use rtl_analyze::{Analysis, HistogramBin, KernelStat, units};

use super::{Built, Run};
use crate::chart::{Axis, Chart, Series, Unit};
use crate::links;
use crate::page::Section;
use crate::palette::Colour;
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
    /// To its page, and to the timeline.
    links: Option<(String, String)>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let palette = &run.palette;
    let kernels: Vec<_> = run.analysis.kernel_stats().iter().enumerate().collect();
    let table = Table::new("kernel", &kernels)
        .column("Kernel", |(_, stat)| Cell::name(&*stat.short_name))
        .column("Share", |(_, stat)| Cell::share(stat.percent, palette.category(&stat.category)))
        .column("Total", |(_, stat)| {
            Cell::duration(stat.total_ns).linked(run.link(links::kernel(&stat.short_name)))
        })
        .column("Calls", |(_, stat)| {
            Cell::count(stat.calls).linked(run.link(links::named(&stat.short_name)))
        })
        .column("Median", |(_, stat)| Cell::statistic(stat.median_ns))
        .column("p99", |(_, stat)| Cell::statistic(stat.p99_ns))
        .column("Durations", |&(row, stat)| {
            outline(run.analysis, row, palette.category(&stat.category))
        })
        .column("Category", |(_, stat)| Cell::category(palette, &stat.category))
        .detail(|row| detail(run, row))
        .sorted_by("Total")
        .with_filter()
        .limited_to(MAX_KERNELS, if run.served { usize::MAX } else { MAX_BYTES });
    let kernels = Kernels { table };
    Ok(run.has_ops().then(|| Section::new("kernels", "Kernels", &kernels)))
}

/// The histogram of one row of `kernel_stats`, the size of a word.
pub(crate) fn outline(analysis: &Analysis, row: usize, colour: Colour) -> Cell {
    let stat = &analysis.kernel_stats()[row];
    let counts: Vec<_> = analysis.kernel_histogram(row).iter().map(|bin| bin.calls).collect();
    let caption = format!(
        "{} to {}",
        units::duration(stat.min_ns as f64),
        units::duration(stat.max_ns as f64)
    );
    Cell::histogram(&counts, colour, caption)
}

/// If it is `linked`, each bar leads to its calls on the timeline.
pub(crate) fn histogram(analysis: &Analysis, row: usize, colour: Colour, linked: bool) -> Chart {
    let bins = analysis.kernel_histogram(row);
    let values = bins.iter().map(|bin| Some(bin.calls as f64)).collect();
    let link = |bin: &HistogramBin| match bin.calls {
        0 => String::new(),
        _ => links::lasting(&bin.short_name, bin.low_ns..=bin.high_ns),
    };
    Chart {
        title: "Histogram of durations".to_owned(),
        x: Axis::new("Duration", Unit::Duration),
        y: Axis::new("Calls", Unit::Count),
        xs: bins.iter().map(|bin| bin.low_ns).collect(),
        end: Some(analysis.kernel_stats()[row].max_ns),
        series: vec![Series { label: "Calls".to_owned(), colour, values }],
        links: bins.iter().filter(|_| linked).map(link).collect(),
        ..Chart::default()
    }
}

fn detail<'a>(run: &Run<'a>, row: usize) -> Detail<'a> {
    let stat = &run.analysis.kernel_stats()[row];
    let figure = |label, ns: Option<f64>| Figure::new(label, ns.map(units::duration), "");
    Detail {
        name: clip(&stat.demangled_name, FULL_NAME_CHARS),
        figures: Figures(vec![
            figure("Shortest", Some(stat.min_ns as f64)),
            figure("Mean", Some(stat.mean_ns)),
            figure("Longest", Some(stat.max_ns as f64)),
            figure("Std. deviation", stat.stddev_ns),
        ]),
        histogram: histogram(run.analysis, row, run.palette.category(&stat.category), run.served),
        links: run
            .link(links::kernel(&stat.short_name))
            .zip(run.link(links::named(&stat.short_name))),
    }
}
