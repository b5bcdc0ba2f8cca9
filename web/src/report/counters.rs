use askama::Template;
use rtl_analyze::{Analysis, GpuCeiling, KernelBottleneck, KernelMetric};

use super::roofline::{Point, Roofline};
use super::{Built, Run};
use crate::page::Section;
use crate::palette::Colour;
use crate::table::{Cell, Table};
use crate::text::{capitalised, label};

const MAX_BYTES: usize = 1_000_000;

#[derive(Template)]
#[template(path = "report/counters.html")]
struct Counters<'a> {
    table: Table<'a, KernelBottleneck>,
    rooflines: Vec<Roofline>,
}

#[derive(Template)]
#[template(path = "report/counters_detail.html")]
struct Detail<'a> {
    kernel: &'a KernelBottleneck,
    metrics: Vec<&'a KernelMetric>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let (analysis, kernels) = (run.analysis, run.analysis.kernel_bottlenecks());
    if kernels.is_empty() {
        return Ok(None);
    }
    let several_gpus = kernels.iter().any(|kernel| kernel.gpu != kernels[0].gpu);
    let table = Table::new("kernel", kernels)
        .column("Kernel", |kernel| Cell::name(&*kernel.short_name))
        .column("GPU", move |kernel| {
            Cell::number(several_gpus.then_some(kernel.gpu as f64), |gpu| gpu.to_string())
        })
        .column("Total", |kernel| Cell::statistic(kernel.total_ns.map(|ns| ns as f64)))
        .column("Class", |kernel| {
            Cell::tag(&class_name(kernel.bottleneck), colour(kernel.bottleneck))
        })
        .column("Confidence", |kernel| Cell::text(kernel.confidence))
        .column("Compute", |kernel| Cell::share(kernel.compute_percent, colour("compute_bound")))
        .column("Memory", |kernel| Cell::share(kernel.memory_percent, colour("memory_bound")))
        .column("LDS", |kernel| Cell::share(kernel.lds_percent, colour("lds_bound")))
        .detail(move |row| Detail {
            kernel: &kernels[row],
            metrics: analysis.metrics_of(row).iter().filter(|row| row.value.is_some()).collect(),
        })
        .limited_to(256, MAX_BYTES)
        .sorted_by("Total")
        .with_filter();
    let counters = Counters { table, rooflines: rooflines(analysis) };
    let mut section = Section::new("counters", "Counters", &counters);
    section.styles = &[include_str!("../../static/counters.css")];
    Ok(Some(section))
}

fn class_name(class: &str) -> String {
    capitalised(&class.replace("lds", "LDS").replace('_', "-"))
}

fn colour(class: &str) -> Colour {
    match class {
        "compute_bound" => Colour("gemm"),
        "memory_bound" => Colour("communication"),
        "lds_bound" => Colour("moe"),
        "latency_bound" => Colour("norm"),
        "balanced" => Colour("attention"),
        _ => Colour::NEUTRAL,
    }
}

/// GPUs with the same ceilings share one.
fn rooflines(analysis: &Analysis) -> Vec<Roofline> {
    let mut groups: Vec<(&[GpuCeiling], Vec<i64>)> = Vec::new();
    for ceilings in analysis.gpu_ceilings().chunk_by(|a, b| a.gpu == b.gpu) {
        let values = || ceilings.iter().map(|row| row.value);
        match groups.iter_mut().find(|(known, _)| known.iter().map(|row| row.value).eq(values())) {
            Some((_, gpus)) => gpus.push(ceilings[0].gpu),
            None => groups.push((ceilings, vec![ceilings[0].gpu])),
        }
    }
    let draw = |(ceilings, gpus): (&[GpuCeiling], Vec<i64>)| {
        let kernels = analysis.kernel_bottlenecks().iter().enumerate();
        let kernels = kernels.filter(|(_, kernel)| gpus.contains(&kernel.gpu));
        let points: Vec<_> = (kernels.clone())
            .filter_map(|(row, kernel)| point(kernel, analysis.metrics_of(row)))
            .collect();
        let numbers: Vec<_> = gpus.iter().map(i64::to_string).collect();
        let title = format!("Roofline of GPU {}", numbers.join(", "));
        Roofline::new(title, ceilings, &points, kernels.count())
    };
    groups.into_iter().filter_map(draw).collect()
}

fn point(kernel: &KernelBottleneck, metrics: &[KernelMetric]) -> Option<Point> {
    let positive =
        |name| metrics.iter().find(|row| row.metric == name)?.value.filter(|&value| value > 0.0);
    Some(Point {
        name: label(&kernel.short_name),
        colour: colour(kernel.bottleneck),
        flops_per_byte: positive("flops_per_byte")?,
        gflops: positive("gflops")?,
    })
}
