use askama::Template;
use rtl_analyze::{CategoryStat, units};

use super::{Built, Run};
use crate::links;
use crate::page::Section;
use crate::table::{Cell, Table};

#[derive(Template)]
#[template(path = "report/categories.html")]
struct Categories<'a> {
    uncategorised: Option<String>,
    table: Table<'a, CategoryStat>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let Run { analysis, palette, .. } = run;
    let largest_kernel = |stat: &CategoryStat| {
        let kernel = analysis.kernel_stats().iter().find(|kernel| kernel.category == stat.category);
        Cell::name(kernel.map(|kernel| &*kernel.short_name))
            .linked(kernel.and_then(|kernel| run.link(links::kernel(&kernel.short_name))))
    };
    let table = Table::new("category", analysis.category_stats())
        .column("Category", |stat| Cell::category(palette, &stat.category))
        .column("Share", |stat| Cell::share(stat.percent, palette.category(&stat.category)))
        .column("GPU time", |stat| Cell::duration(stat.total_ns))
        .column("Ops", |stat| {
            Cell::count(stat.calls).linked(run.link(links::named(&stat.category)))
        })
        .column("Largest kernel", largest_kernel)
        .sorted_by("GPU time");
    let uncategorised = analysis.overview().uncategorised_percent.filter(|&percent| percent > 0.0);
    let categories = Categories { uncategorised: uncategorised.map(units::percent), table };
    Ok(run.has_ops().then(|| Section::new("categories", "Categories", &categories)))
}
