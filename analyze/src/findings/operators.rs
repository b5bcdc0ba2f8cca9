use std::cmp::Reverse;

use super::{Finding, Found, Scale, Subject, quoted};
use crate::{Analysis, FrameworkOp, FrameworkShape, units};

const MIN_PERCENT: f64 = 5.0;
/// More would crowd out the other kinds of finding.
const MOST: usize = 2;
/// Well-tuned kernels get little nearer than this to a data sheet's peaks.
const TUNED_COMPUTE_PERCENT: f64 = 55.0;
const TUNED_MEMORY_PERCENT: f64 = 70.0;
/// A call this short is mostly the cost of starting and ending its kernel.
const SHORT_CALL_NS: f64 = 10_000.0;
/// Another shape is worth naming if it is this much nearer to the roof.
const BETTER: f64 = 1.1;

/// The operators with the most headroom, each with the shape that has most of it.
pub(super) fn find(analysis: &Analysis, scale: Scale) -> Vec<Found> {
    let mut ranked = Vec::from_iter(analysis.framework_ops());
    ranked.sort_by_key(|operator| Reverse(operator.headroom_ns));
    ranked
        .into_iter()
        .filter_map(|operator| finding(analysis, scale, operator))
        .take(MOST)
        .collect()
}

fn finding(analysis: &Analysis, scale: Scale, operator: &FrameworkOp) -> Option<Found> {
    let stake = scale.stake(
        "operator_headroom",
        operator.headroom_ns?,
        "whole.headroom_ns",
        MIN_PERCENT,
    )?;
    let own =
        analysis.framework_shapes().iter().enumerate().filter(|(_, it)| it.name == operator.name);
    let (place, row) = own.clone().min_by_key(|(_, it)| Reverse(it.headroom_ns))?;
    let (name, shape, is_compute) =
        (row.name.as_ref()?, row.shape.as_ref()?, row.bound == Some("compute"));
    let (column, unit, tuned, peak) = match is_compute {
        true => ("gflop_per_s", "GFLOP/s", TUNED_COMPUTE_PERCENT, row.peak_gflop_per_s?),
        false => ("gb_per_s", "GB/s", TUNED_MEMORY_PERCENT, row.peak_gb_per_s?),
    };
    let efficiency = operator.efficiency_percent.filter(|&it| it < tuned)?;
    let rate = |row: &FrameworkShape| {
        Some(units::quantity(if is_compute { row.gflop_per_s? } else { row.gb_per_s? }, unit))
    };
    let mut evidence = format!(
        "Most is to gain on {shape}: {}{} takes {}, at {}, which is {} of the {} peak of {} ({}).",
        if row.calls == 1 {
            "its one call".to_owned()
        } else {
            format!("each of {} calls", units::count(row.calls))
        },
        row.module.as_ref().map(|module| format!(" in {module}")).unwrap_or_default(),
        units::duration(row.mean_ns),
        rate(row)?,
        units::percent(row.efficiency_percent?),
        if is_compute { row.peak.as_ref()? } else { "memory" },
        units::quantity(peak, unit),
        row.data_sheet.as_ref()?,
    );
    let first = |condition: &str, column: &str| {
        let name = quoted(name);
        format!(
            "(SELECT * FROM framework_shapes WHERE name = {name}{condition} ORDER BY {column} DESC NULLS LAST LIMIT 1)"
        )
    };
    let mut columns = format!(
        "whole.efficiency_percent AS operator_percent, most.shape, most.calls, most.module, most.mean_ns, most.{column}, most.efficiency_percent, most.peak_{column}, most.peak, most.data_sheet"
    );
    let mut sources = format!("framework_ops AS whole, {} AS most", first("", "headroom_ns"));
    if let Some(best) = better_shape(row, own.map(|(_, it)| it)) {
        evidence += &format!(" On {}, it reaches {}.", best.shape.as_ref()?, rate(best)?);
        let alike = format!(" AND bound = '{}' AND peak = '{}'", row.bound?, row.peak.as_ref()?);
        columns += &format!(", best.shape AS best_shape, best.{column} AS best_{column}");
        sources += &format!(", {} AS best", first(&alike, "efficiency_percent"));
    }
    let finding = Finding {
        title: format!("{name} runs at {} of its roof", units::percent(efficiency)),
        evidence,
        advice: advice(analysis, row).to_owned(),
        query: format!(
            "{}, {columns} FROM {sources} WHERE whole.name = {}",
            stake.query,
            quoted(name)
        ),
        ..stake
    };
    Some((finding, Subject::Operator(place)))
}

/// The shape on which the operator comes nearest to the same peak, if that is clearly nearer.
fn better_shape<'a>(
    row: &FrameworkShape,
    all: impl Iterator<Item = &'a FrameworkShape>,
) -> Option<&'a FrameworkShape> {
    let efficiency = |row: &FrameworkShape| row.efficiency_percent.unwrap_or(0.0);
    let like = all.filter(|it| (it.bound, &it.peak) == (row.bound, &row.peak));
    let best = like.max_by(|a, b| efficiency(a).total_cmp(&efficiency(b)))?;
    (efficiency(best) > BETTER * efficiency(row)).then_some(best)
}

fn advice(analysis: &Analysis, row: &FrameworkShape) -> &'static str {
    let kernel = analysis.kernel_stats().iter().find(|stat| stat.short_name == row.top_kernel);
    match kernel.map_or("", |stat| &stat.category) {
        _ if row.mean_ns < SHORT_CALL_NS => {
            "Its calls are too short to fill the GPU: fuse them with their neighbours, or give them more work."
        }
        "gemm" => "Tune the GEMM library for this shape, or try another.",
        "attention" => "Try another attention backend.",
        "moe" => "Tune the MoE kernel's configuration for this number of tokens.",
        "convolution" => {
            "Let the library search for its fastest algorithm, and try the other memory format."
        }
        _ => {
            "Fuse it with its neighbours, or collect hardware counters to see what holds its kernel back."
        }
    }
}
