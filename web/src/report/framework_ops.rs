use std::cmp::Reverse;

use rtl_analyze::{FrameworkShape, units};

use super::Run;
use crate::blocks::{Block, Card, Cell, Section};
use crate::links;
use crate::palette::Colour;
use crate::roofline::{Dot, Roofline, Slope};

const ROWS_IN_TEXT: usize = 10;

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let by_name = Some(run.analysis.framework_ops()).filter(|ops| !ops.is_empty())?;
    let limit =
        if run.medium == (crate::Medium::Text { limit: 0 }) { usize::MAX } else { ROWS_IN_TEXT };
    let operators = (run.table("operator", by_name).long().text_limit(limit))
        .column("Operator", |it| {
            let name = it.name.as_deref();
            Cell::name(name.unwrap_or("(none recorded)")).linked(name.map(links::named))
        })
        .column("Share", |it| Cell::share(it.percent, Colour::ACCENT))
        .column("GPU time", |it| Cell::duration(it.total_ns))
        .sorted()
        .column("Calls", |it| Cell::count(it.calls))
        .column("Of roof", |it| Cell::percent(it.efficiency_percent))
        .column("Headroom", |it| Cell::duration(it.headroom_ns))
        .wide("Per call", |it| Cell::duration(it.mean_ns))
        .optional("Largest kernel", |it| Cell::kernel(&it.top_kernel));
    let section = Section::titled("framework-ops", "Operators", "Operators")
        .intro("GPU time by the framework operator that launched it. An operator’s roof is the time that its FLOPs or its bytes need at the GPU’s peak, and its headroom the time above that.");
    Some(
        section
            .with(operators)
            .with(reasons(run))
            .with(use_of_peaks(run))
            .with(run.on_page(|| roofline(run)))
            .with(shapes(run, limit)),
    )
}

/// Why some operators have no roof.
fn reasons(run: &Run<'_>) -> Vec<String> {
    run.analysis.why_no_roof().map(str::to_owned).collect()
}

fn use_of_peaks(run: &Run<'_>) -> Option<Card> {
    let phases =
        Vec::from_iter(run.analysis.phase_stats().iter().filter(|it| it.flops_percent.is_some()));
    let table = (run.table("phase’s use of the peaks", &phases))
        .column("Phase", |it| Cell::phase(&run.palette, it.phase.as_deref()))
        .column("Of peak FLOP/s", |it| Cell::share(it.flops_percent, Colour::COMPUTE))
        .column("Of peak bandwidth", |it| Cell::share(it.bandwidth_percent, Colour::COMMUNICATION))
        .column("Time with a roof", |it| Cell::percent(it.modelled_percent));
    run.has_phases()
        .then(|| Card::new("Use of the GPU’s peaks", "while operators with a roof run").with(table))
}

/// Text has only those with a roof.
fn shapes(run: &Run<'_>, limit: usize) -> Card {
    let is_shown = |it: &&FrameworkShape| run.medium.is_page() || it.headroom_ns.is_some();
    let mut rows = Vec::from_iter(run.analysis.framework_shapes().iter().filter(is_shown));
    rows.sort_by_key(|it| Reverse(it.headroom_ns));
    let mut peaks = Vec::from_iter(rows.iter().filter_map(|it| it.data_sheet.as_deref()));
    peaks.sort_unstable();
    peaks.dedup();
    let table = (run.table("shape", &rows).long().text_limit(limit))
        .column("Operator", |it| Cell::name(it.name.as_deref()))
        .column("Shape", |it| Cell::name(it.shape.as_deref()))
        .wide("GPU time", |it| Cell::duration(it.total_ns))
        .column("Headroom", |it| Cell::duration(it.headroom_ns))
        .sorted()
        .column("Of roof", |it| match it.bound {
            Some("wrong_model") => Cell::tag("wrong model", Colour::WARNING),
            _ => Cell::share(it.efficiency_percent, Colour::ACCENT),
        })
        .optional("Rate", |it| match it.bound {
            Some("memory") => Cell::quantity(it.gb_per_s, "GB/s"),
            _ => Cell::quantity(it.gflop_per_s.filter(|&rate| rate > 0.0), "GFLOP/s"),
        })
        .optional("Per call", |it| Cell::duration(it.mean_ns))
        .optional("Calls", |it| Cell::count(it.calls))
        .optional("Module", |it| Cell::name(it.module.as_deref()))
        .details(0, |row| detail(rows[row]));
    let note = if peaks.is_empty() {
        String::new()
    } else {
        format!("against the data sheet of {}", peaks.join(" and "))
    };
    Card::new("Shapes", note).with(table)
}

fn detail(row: &FrameworkShape) -> Card {
    let quantity = |value: Option<f64>, unit| value.map(|value| units::quantity(value, unit));
    let readings = [
        ("Work of a call", quantity(row.flops.map(|it| it as f64), "FLOP")),
        ("Bytes of a call", row.bytes.map(units::bytes)),
        ("Bound by", row.bound.filter(|_| row.limit_ns.is_some()).map(str::to_owned)),
        (
            "Compute peak",
            quantity(row.peak_gflop_per_s, "GFLOP/s")
                .zip(row.peak.as_ref())
                .map(|(rate, peak)| format!("{rate}, {peak}")),
        ),
        ("Memory peak", quantity(row.peak_gb_per_s, "GB/s")),
        ("Largest kernel", Some(row.top_kernel.clone())),
    ];
    let readings = readings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let types = row.input_types.as_ref().map(|types| format!("\n{}", types.replace('"', "")));
    Card::default().with(Block::Readings(readings.collect())).with(Block::Code(format!(
        "{}{}",
        row.input_dims,
        types.unwrap_or_default()
    )))
}

fn roofline(run: &Run<'_>) -> Option<Block> {
    let mut chart = Roofline {
        title: "Roofline".into(),
        note: "a dot for each shape, whose area is its time".into(),
        ..Roofline::default()
    };
    let rows = run
        .analysis
        .framework_shapes()
        .iter()
        .filter(|it| it.limit_ns.is_some() && it.flops > Some(0));
    // Tiny operators would stretch both axes, and hide the ones that matter.
    for row in rows.filter(|it| it.percent >= Some(0.1)) {
        let (peak, gflop_per_s, gb_per_s) =
            (row.peak.as_ref()?, row.peak_gflop_per_s?, row.peak_gb_per_s?);
        if chart.ceilings.iter().all(|(known, rate)| (known, *rate) != (peak, gflop_per_s * 1e9)) {
            chart.ceilings.push((peak.clone(), gflop_per_s * 1e9));
        }
        if chart.slopes.iter().all(|slope| slope.bytes_per_s != gb_per_s * 1e9) {
            chart.slopes.push(Slope {
                label: "HBM".into(),
                bytes_per_s: gb_per_s * 1e9,
                colour: Colour::NEUTRAL,
            });
        }
        let kernel =
            run.analysis.kernel_stats().iter().find(|it| it.short_name == row.top_kernel)?;
        chart.dots.push(Dot {
            label: format!("{} {}", row.name.as_ref()?, row.shape.as_deref().unwrap_or_default()),
            flops: row.flops? as f64,
            bytes: row.bytes? as f64,
            ns: row.flops? as f64 / row.gflop_per_s?,
            weight: row.total_ns as f64,
            group: crate::text::category_name(&kernel.category),
            colour: run.palette.category(&kernel.category),
        });
    }
    chart.footnote =
        Some("Shapes with no FLOPs, no roof or under 0.1% of the time have no dot.".into());
    chart.block()
}
