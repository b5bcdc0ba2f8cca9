use foldhash::HashSet;
use rtl_model::Trace;

use super::{Finding, Found, Scale, Subject, duration, quoted};
use crate::{Analysis, KernelStat, Role, units};

const DOMINANT_PERCENT: f64 = 20.0;
const COPY_PERCENT: f64 = 5.0;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> impl Iterator<Item = Found> {
    // Kernels that run side by side do not each take their share of the time.
    let overview = analysis.overview();
    let overlap = overview.total_ns - overview.busy_ns > overview.busy_ns / 4;
    let largest = analysis.kernel_stats().iter().take(if overlap { 1 } else { 3 });
    let dominant = largest.filter_map(move |stat| dominant_kernel(analysis, scale, stat));
    copies(analysis, scale).into_iter().chain(dominant)
}

fn has_role(analysis: &Analysis, stat: &KernelStat, role: Role) -> bool {
    analysis.names().iter().any(|name| name.short == stat.short_name && name.role == role)
}

fn dominant_kernel(analysis: &Analysis, scale: Scale, stat: &KernelStat) -> Option<Found> {
    if !has_role(analysis, stat, Role::Compute) || stat.category == "barrier" {
        return None;
    }
    // Its operator's headroom says better what is at stake.
    let with_roof = analysis
        .framework_shapes()
        .iter()
        .filter(|it| it.top_kernel == stat.short_name && it.headroom_ns.is_some());
    if with_roof.map(|it| it.total_ns).sum::<i64>() > stat.total_ns / 2 {
        return None;
    }
    let stake = scale.stake("dominant_kernel", stat.total_ns, "total_ns", DOMINANT_PERCENT)?;
    let (total, share) = (duration(stat.total_ns), units::percent(stat.percent?));
    let finding = Finding {
        title: format!("Much of the time is in {}", stat.short_name),
        evidence: match stat.calls {
            1 => format!("Its one call takes {total}, which is {share} of all ops' time."),
            calls if stat.max_ns > stat.total_ns / 4 * 3 => format!(
                "{} take {total}, which is {share} of all ops' time; the longest alone takes {}.",
                units::counted(calls, "call"),
                duration(stat.max_ns),
            ),
            calls => format!(
                "{} with a median of {} take {total}, which is {share} of all ops' time.",
                units::counted(calls, "call"),
                units::duration(stat.median_ns),
            ),
        },
        advice: match &*stat.category {
            _ if has_counters(analysis, stat) => "The command rtl counters shows what limits it.",
            "gemm" if is_library_gemm(stat) => {
                "Tune it for these shapes, or try another GEMM library or a narrower type."
            }
            "attention" if analysis.serves_requests() => {
                "Try another attention backend, or a narrower KV cache type."
            }
            "moe" if analysis.serves_requests() => {
                "Tune the MoE kernel's configuration for these batch sizes."
            }
            _ => "Collect hardware counters for it, to see whether compute or memory limits it.",
        }
        .to_owned(),
        query: format!(
            "{}, calls, median_ns, max_ns, total_ns, percent AS share FROM kernel_stats WHERE short_name = {}",
            stake.query,
            quoted(&stat.short_name)
        ),
        ..stake
    };
    Some((finding, Subject::Kernel(stat.short_name.clone())))
}

fn has_counters(analysis: &Analysis, stat: &KernelStat) -> bool {
    let Trace { ops, counters, .. } = &analysis.trace;
    let counted: HashSet<_> = counters.op_id.iter().collect();
    let mut with_counters = ops
        .rows()
        .take_while(|_| !counted.is_empty())
        .filter(|&op| counted.contains(&ops.id.get(op)));
    with_counters.any(|op| ops.name.get(op) == Some(&stat.name))
}

/// Of Tensile, cuBLAS or CUTLASS, rather than the program's own.
fn is_library_gemm(stat: &KernelStat) -> bool {
    ["Cijk_", "nvjet", "cutlass", "xmma"].iter().any(|part| stat.name.contains(part))
}

fn copies(analysis: &Analysis, scale: Scale) -> Option<Found> {
    let exposed_ns = analysis.gpu_time().iter().map(|time| time.exposed_copy_ns).sum();
    let sum = "(SELECT sum(exposed_copy_ns) FROM gpu_time)";
    let stake = scale.stake("exposed_copies", exposed_ns, sum, COPY_PERCENT)?;
    let largest =
        analysis.kernel_stats().iter().find(|stat| has_role(analysis, stat, Role::Copy))?;
    let name = largest.name.to_ascii_lowercase();
    let finding = Finding {
        title: "Copies run while nothing is computed".to_owned(),
        evidence: format!(
            "The largest is {}: {} in {}.",
            largest.short_name,
            duration(largest.total_ns),
            units::counted(largest.calls, "call")
        ),
        advice: match ["host", "htod", "dtoh"].iter().any(|part| name.contains(part)) {
            true if name.contains("pinned") => {
                "Keep data on the GPU, or copy on a stream of its own while kernels run."
            }
            true => "Keep data on the GPU, or copy from pinned memory on a stream of its own.",
            false => "Copy less, or on a stream of its own while kernels run.",
        }
        .to_owned(),
        query: format!(
            "{}, calls, total_ns FROM kernel_stats WHERE short_name = {}",
            stake.query,
            quoted(&largest.short_name)
        ),
        ..stake
    };
    Some((finding, Subject::Ops(Role::Copy)))
}
