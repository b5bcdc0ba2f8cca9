use askama::Template;
use rtl_analyze::CallStat;

use super::{Built, Run};
use crate::page::Section;
use crate::palette::Colour;
use crate::table::{Cell, Table};

#[derive(Template)]
#[template(path = "report/calls.html")]
struct Calls<'a> {
    table: Table<'a, CallStat>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let stats = run.analysis.call_stats();
    let table = Table::new("call", stats)
        .column("Call", |stat| Cell::name(stat.name.as_deref()))
        .column("Share", |stat| Cell::share(stat.percent, Colour::ACCENT))
        .column("Total", |stat| Cell::duration(stat.total_ns))
        .column("Calls", |stat| Cell::count(stat.calls))
        .column("Median", |stat| Cell::statistic(stat.median_ns))
        .column("p99", |stat| Cell::statistic(stat.p99_ns))
        .column("Longest", |stat| Cell::duration(stat.max_ns))
        .column("Domain", |stat| Cell::text(stat.domain.as_deref()))
        .sorted_by("Total")
        .with_filter();
    Ok((!stats.is_empty()).then(|| Section::new("calls", "Host calls", &Calls { table })))
}
