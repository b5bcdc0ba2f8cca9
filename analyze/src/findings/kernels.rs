use super::{Finding, Scale, duration, quoted};
use crate::{Analysis, Role, units};

const DOMINANT_PERCENT: f64 = 20.0;
const COPY_PERCENT: f64 = 5.0;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> Vec<Finding> {
    let mut findings = Vec::from_iter(copies(analysis, scale));
    findings.extend(dominant_kernels(analysis, scale));
    findings
}

fn dominant_kernels(analysis: &Analysis, scale: Scale) -> impl Iterator<Item = Finding> {
    analysis.kernel_stats().iter().take(3).filter_map(move |stat| {
        let stake = scale.stake("dominant_kernel", stat.total_ns, DOMINANT_PERCENT)?;
        analysis
            .names()
            .iter()
            .find(|name| name.short == stat.short_name && name.role == Role::Compute)?;
        let mut phases = analysis.phase_kernels().iter().filter(|row| row.name == stat.name);
        let main_phase = phases.find(|row| row.total_ns > stat.total_ns / 2).and_then(|row| {
            Some(format!(" It is {} of {}.", units::percent(row.percent?), row.phase.as_ref()?))
        });
        Some(Finding {
            title: format!("{} dominates", stat.short_name),
            evidence: format!(
                "{} with a median of {}.{}",
                units::counted(stat.calls, "call"),
                units::duration(stat.median_ns),
                main_phase.unwrap_or_default()
            ),
            advice: match &*stat.category {
                "gemm" => {
                    "Tune it for these shapes, or try another GEMM library or a narrower type."
                }
                "attention" => "Try another attention backend, or a narrower KV cache type.",
                "moe" => "Tune the fused MoE configuration for these batch sizes.",
                _ => {
                    "Collect hardware counters for it, to see whether compute or memory limits it."
                }
            }
            .to_owned(),
            query: format!(
                "SELECT * FROM kernel_stats WHERE short_name = {}",
                quoted(&stat.short_name)
            ),
            ..stake
        })
    })
}

fn copies(analysis: &Analysis, scale: Scale) -> Option<Finding> {
    let exposed_ns = analysis.gpu_time().iter().map(|time| time.exposed_copy_ns).sum();
    let stake = scale.stake("exposed_copies", exposed_ns, COPY_PERCENT)?;
    let largest = analysis.kernel_stats().iter().find(|stat| stat.category == "copy")?;
    Some(Finding {
        title: "Copies run while nothing is computed".to_owned(),
        evidence: format!(
            "The largest is {}: {} in {}.",
            largest.short_name,
            duration(largest.total_ns),
            units::counted(largest.calls, "call")
        ),
        advice: "Keep data on the GPU, or copy from pinned memory on a stream of its own."
            .to_owned(),
        query: "SELECT * FROM copy_stats".to_owned(),
        ..stake
    })
}
