//! The page of one kernel, and the list of all. Both are made of the report's tables and charts.

mod over_time;
mod splits;

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use rtl_analyze::{Analysis, KernelStat, units};
use serde::Deserialize;

use super::api::{ApiError, Params, blocking};
use super::{Routes, Shared, Workbench};
use crate::chart::Chart;
use crate::page::{Page, Section};
use crate::palette::{Colour, Palette};
use crate::report::{kernel_histogram, kernel_outline};
use crate::table::{Cell, Table};
use crate::text::{capitalised, category_name, label};
use crate::widgets::{Figure, Figures};
use crate::{Error, links};

const MAX_KERNELS: usize = 5_000;

#[derive(Deserialize)]
struct Wanted {
    name: Option<String>,
}

/// What every section of a kernel's page is built from.
struct Kernel<'a> {
    analysis: &'a Analysis,
    palette: &'a Palette,
    stat: &'a KernelStat,
    colour: Colour,
    /// Its rows of ops.
    rows: Vec<u32>,
}

#[derive(Template)]
#[template(path = "workbench/kernel_list.html")]
struct List<'a> {
    missing: Option<String>,
    is_empty: bool,
    table: Table<'a, (usize, &'a KernelStat)>,
}

#[derive(Template)]
#[template(path = "workbench/kernel.html")]
struct Summary<'a> {
    stat: &'a KernelStat,
    title: String,
    category: String,
    colour: Colour,
    figures: Figures,
    histogram: Chart,
    timeline: String,
    sql: String,
}

pub(super) fn routes() -> Routes {
    Routes::new().route("/kernel", get(page))
}

async fn page(
    State(bench): Shared,
    Params(Wanted { name }): Params<Wanted>,
) -> Result<(StatusCode, Html<String>), ApiError> {
    blocking(move || {
        let (analysis, palette) = (&*bench.analysis, &Palette::of(&bench.analysis));
        let stats = analysis.kernel_stats();
        let find = |name: &String| {
            let short = stats.iter().position(|stat| stat.short_name == *name);
            short.or_else(|| stats.iter().position(|stat| stat.name == *name))
        };
        let (status, title, sections) = match (name.as_ref().and_then(find), name) {
            (Some(row), _) => {
                (StatusCode::OK, label(&stats[row].short_name), bench.kernel(palette, row)?)
            }
            (None, name) => {
                let status = if name.is_some() { StatusCode::NOT_FOUND } else { StatusCode::OK };
                (status, "Kernels".to_owned(), vec![list(analysis, palette, name)])
            }
        };
        let synthetic = analysis.trace().sources.iter().any(|source| source.synthetic);
        let page = Page { title, synthetic, sections };
        Ok((status, Html(page.render_served(&bench.navigation("kernel")))))
    })
    .await
}

impl Workbench {
    fn kernel(&self, palette: &Palette, row: usize) -> Result<Vec<Section>, Error> {
        let (analysis, _turn) = (&*self.analysis, self.turn_to_scan());
        let (ops, stat) = (&analysis.trace().ops, &analysis.kernel_stats()[row]);
        let key = ops.name.values().position(|name| name == stat.name);
        let rows = ops.rows().filter(|&op| Some(ops.name_key(op)) == key).map(|op| op as u32);
        let colour = palette.category(&stat.category);
        let kernel = Kernel { analysis, palette, stat, colour, rows: rows.collect() };
        let mut sections = vec![kernel.summary(row), kernel.over_time()];
        sections.extend([kernel.splits()?, kernel.slowest()?]);
        Ok(sections)
    }
}

impl Kernel<'_> {
    fn summary(&self, row: usize) -> Section {
        let stat = self.stat;
        let time = |label, ns: f64| Figure::new(label, Some(units::duration(ns)), "");
        let share = stat.percent.map(|share| format!("{} of GPU time", units::percent(share)));
        let total = units::duration(stat.total_ns as f64);
        let deviation = stat.stddev_ns.map(|ns| format!("deviation {}", units::duration(ns)));
        let summary = Summary {
            stat,
            title: label(&stat.short_name),
            category: capitalised(&category_name(&stat.category)),
            colour: self.colour,
            figures: Figures(vec![
                Figure::new("Total", Some(total), share.unwrap_or_default()),
                Figure::new("Calls", Some(units::count(stat.calls)), ""),
                time("Shortest", stat.min_ns as f64),
                time("Median", stat.median_ns),
                Figure::new(
                    "Mean",
                    Some(units::duration(stat.mean_ns)),
                    deviation.unwrap_or_default(),
                ),
                time("p99", stat.p99_ns),
                time("Longest", stat.max_ns as f64),
            ]),
            histogram: kernel_histogram(self.analysis, row, self.colour, true),
            timeline: links::named(&stat.short_name),
            sql: links::sql(&format!(
                "SELECT * FROM ops WHERE short_name = '{}' ORDER BY duration_ns DESC LIMIT 100",
                stat.short_name.replace('\'', "''")
            )),
        };
        Section::new("distribution", "Distribution", &summary)
    }
}

fn list(analysis: &Analysis, palette: &Palette, missing: Option<String>) -> Section {
    let kernels: Vec<_> = analysis.kernel_stats().iter().enumerate().collect();
    let colour = |stat: &KernelStat| palette.category(&stat.category);
    let table = Table::new("kernel", &kernels)
        .column("Kernel", |(_, stat)| {
            Cell::name(&*stat.short_name).linked(links::kernel(&stat.short_name))
        })
        .column("Share", |(_, stat)| Cell::share(stat.percent, colour(stat)))
        .column("Total", |(_, stat)| Cell::duration(stat.total_ns))
        .column("Calls", |(_, stat)| Cell::count(stat.calls).linked(links::named(&stat.short_name)))
        .column("Median", |(_, stat)| Cell::statistic(stat.median_ns))
        .column("p99", |(_, stat)| Cell::statistic(stat.p99_ns))
        .column("Longest", |(_, stat)| {
            Cell::duration(stat.max_ns)
                .linked(links::lasting(&stat.short_name, stat.max_ns..=stat.max_ns))
        })
        .column("Durations", |&(row, stat)| kernel_outline(analysis, row, colour(stat)))
        .column("Category", |(_, stat)| Cell::category(palette, &stat.category))
        .sorted_by("Total")
        .with_filter()
        .limited_to(MAX_KERNELS, usize::MAX);
    let missing = missing.as_deref().map(label);
    Section::new("kernels", "Kernels", &List { missing, is_empty: kernels.is_empty(), table })
}
