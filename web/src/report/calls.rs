use askama::Template;
use rtl_analyze::CallStat;

use super::flame::Flame;
use super::{Built, Run};
use crate::links;
use crate::page::Section;
use crate::palette::Colour;
use crate::table::{Cell, Table};

#[derive(Template)]
#[template(path = "report/calls.html")]
struct Calls<'a> {
    flame: Option<Flame<'a>>,
    table: Table<'a, CallStat>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let mut stats = run.analysis.call_stats().to_vec();
    stats.sort_by_key(|stat| std::cmp::Reverse(stat.self_ns));
    let table = Table::new("call", &stats)
        .column("Call", |stat| Cell::name(stat.name.as_deref()))
        .column("Share", |stat| Cell::share(stat.self_percent, Colour::ACCENT))
        .column("Self", |stat| Cell::duration(stat.self_ns))
        .column("Total", |stat| Cell::duration(stat.outermost_ns))
        .column("Calls", |stat| {
            Cell::count(stat.calls)
                .linked(stat.name.as_deref().and_then(|name| run.link(links::named(name))))
        })
        .column("Median", |stat| Cell::statistic(stat.median_ns))
        .column("p99", |stat| Cell::statistic(stat.p99_ns))
        .column("Longest", |stat| {
            let link = |name| run.link(links::lasting(name, stat.max_ns..=stat.max_ns));
            Cell::duration(stat.max_ns).linked(stat.name.as_deref().and_then(link))
        })
        .column("Domain", |stat| Cell::text(stat.domain.as_deref()))
        .sorted_by("Self")
        .with_filter();
    let calls = Calls { flame: Flame::of(run.analysis.call_tree()), table };
    let mut section = Section::new("calls", "Host calls", &calls);
    if calls.flame.is_some() {
        section.styles = &[include_str!("../../static/flame.css")];
        section.scripts = &[include_str!("../../static/flame.js")];
    }
    Ok((!stats.is_empty()).then_some(section))
}
