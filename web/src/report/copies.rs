use askama::Template;
use rtl_analyze::{CopyStat, units};

use super::{Built, Run};
use crate::links;
use crate::page::Section;
use crate::table::{Cell, Table};

#[derive(Template)]
#[template(path = "report/copies.html")]
struct Copies<'a> {
    all_sized: bool,
    table: Table<'a, CopyStat>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let stats = run.analysis.copy_stats()?;
    let table = Table::new("kind", stats)
        .column("Kind", |stat| {
            Cell::name(&*stat.short_name).linked(run.link(links::kernel(&stat.short_name)))
        })
        .column("Total", |stat| Cell::duration(stat.total_ns))
        .column("Ops", |stat| {
            Cell::count(stat.calls).linked(run.link(links::named(&stat.short_name)))
        })
        .column("With a size", |stat| Cell::count(stat.sized_calls))
        .column("Moved", |stat| Cell::bytes(stat.bytes))
        .column("Bandwidth", |stat| {
            Cell::number(stat.gb_per_s, |rate| format!("{}/s", units::bytes((rate * 1e9) as i64)))
        })
        .sorted_by("Total");
    let copies =
        Copies { all_sized: stats.iter().all(|stat| stat.sized_calls == stat.calls), table };
    Ok((!stats.is_empty()).then(|| Section::new("copies", "Copies", &copies)))
}
