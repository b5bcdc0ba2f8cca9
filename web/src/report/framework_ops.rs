use askama::Template;
use rtl_analyze::{FrameworkOp, FrameworkShape};

use super::{Built, Run};
use crate::links;
use crate::page::Section;
use crate::palette::Colour;
use crate::table::{Cell, Table};

#[derive(Template)]
#[template(path = "report/framework_ops.html")]
struct FrameworkOps<'a> {
    ops: Table<'a, FrameworkOp>,
    shapes: Option<Table<'a, FrameworkShape>>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let (by_name, by_shape) = (run.analysis.framework_ops(), run.analysis.framework_shapes());
    let ops = Table::new("framework op", by_name)
        .column("Op", |op| {
            Cell::name(op.name.as_deref().unwrap_or("(outside any op)"))
                .linked(op.name.as_deref().and_then(|name| run.link(links::named(name))))
        })
        .column("Share", |op| Cell::share(op.percent, Colour::ACCENT))
        .column("GPU time", |op| Cell::duration(op.total_ns))
        .column("Per call", |op| Cell::statistic(op.mean_ns))
        .column("GPU ops", |op| Cell::count(op.ops))
        .column("Largest kernel", |op| {
            Cell::name(&*op.top_kernel).linked(run.link(links::kernel(&op.top_kernel)))
        })
        .sorted_by("GPU time")
        .with_filter();
    let shapes = Table::new("shape", by_shape)
        .column("Op", |shape| Cell::name(shape.name.as_deref()))
        .column("Input shapes", |shape| Cell::name(&*shape.input_dims))
        .column("Share", |shape| Cell::share(shape.percent, Colour::ACCENT))
        .column("GPU time", |shape| Cell::duration(shape.total_ns))
        .column("Calls", |shape| Cell::count(shape.calls))
        .column("Per call", |shape| Cell::statistic(shape.mean_ns))
        .sorted_by("GPU time")
        .with_filter();
    let body = FrameworkOps { ops, shapes: (!by_shape.is_empty()).then_some(shapes) };
    Ok((!by_name.is_empty()).then(|| Section::new("framework-ops", "Framework ops", &body)))
}
