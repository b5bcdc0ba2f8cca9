//! What to try, from a kernel's own figures.

use super::KernelBottleneck;
use super::metrics::Measured;
use super::verdict::MOSTLY_WAITING;
use crate::units::{self, percent};

/// A shorter dispatch spends much of its time filling and draining the GPU.
const SHORT_NS: i64 = 20_000;

pub(super) fn of(kernel: &KernelBottleneck, measured: &Measured) -> Vec<String> {
    let above = |name, limit: f64| measured.value(name).filter(|&value| value >= limit);
    let below = |name, limit: f64| measured.value(name).filter(|&value| value < limit);
    let is = |class| kernel.bottleneck == class;
    let conflicts = (above("lds_bank_conflict_rate", 0.1).map(|rate| (rate, "access")))
        .or_else(|| above("lds_conflict_per_instruction", 1.0).map(|rate| (rate, "instruction")));
    let hints = [
        of_class(kernel, measured),
        below("l2_hit_rate_pct", 50.0).filter(|_| is("memory_bound")).map(|rate| {
            format!("Only {} of L2 accesses hit. If data is read more than once, tile the work so that it stays in L2 or LDS.", percent(rate))
        }),
        above("memory_stall_pct", MOSTLY_WAITING).filter(|_| is("latency_bound")).map(|share| {
            format!("Waves wait for {} of their life. Give each work-item more independent loads, or wider ones; `rtl att` shows which instruction waits.", percent(share))
        }),
        kernel.mean_ns.filter(|&ns| ns < SHORT_NS && is("latency_bound")).map(|ns| {
            format!("A dispatch lasts only {}, much of it to fill and drain the GPU. Fuse it with its neighbours, or give it more work.", units::duration(ns as f64))
        }),
        of_occupancy(kernel).filter(|_| !is("compute_bound")),
        conflicts.map(|(rate, each)| {
            format!("LDS bank conflicts cost {rate:.2} cycles per {each}. Pad or swizzle the rows of the shared array.")
        }),
        below("active_lanes_pct", 75.0).map(|share| {
            format!("Only {} of vector lanes are active. Look for divergent branches, and for a workgroup size that is no multiple of 64.", percent(share))
        }),
        kernel.scratch_bytes.filter(|&bytes| bytes > 0).map(|bytes| {
            format!("Each work-item has {} of scratch memory. Look for spilled registers, and for local arrays with a variable index.", units::bytes(bytes))
        }),
    ];
    hints.into_iter().flatten().collect()
}

fn of_class(kernel: &KernelBottleneck, measured: &Measured) -> Option<String> {
    let no_matrix = measured.value("mfma_busy_pct").is_some_and(|busy| busy < 1.0);
    let hint = match kernel.bottleneck {
        "memory_bound" => {
            "Move fewer bytes: use a narrower data type, or fuse this kernel with the one that makes or uses its data."
        }
        "compute_bound" if no_matrix => {
            "The matrix cores are idle. If this is a matrix product, use MFMA instructions or hipBLASLt; otherwise try packed or lower-precision arithmetic."
        }
        "compute_bound" => {
            "Do less arithmetic, or do it in a narrower type, for which the matrix cores have a higher peak."
        }
        "lds_bound" => {
            "Use LDS less: keep reused values in registers, and read 128 bits at a time."
        }
        "balanced" => {
            "Easing one limit alone will gain little: look for work that can be left out."
        }
        "unknown" => {
            "Record the missing counters: `rtl profile -- COMMAND` picks them for the GPU."
        }
        _ => return None,
    };
    Some(hint.to_owned())
}

fn of_occupancy(kernel: &KernelBottleneck) -> Option<String> {
    let limit = percent(kernel.occupancy_limit_percent.filter(|&limit| limit <= 50.0)?);
    let (cause, cure) = match kernel.occupancy_limiter? {
        "vgprs" => (
            format!(
                "{} vector registers",
                kernel.vgpr_count?.saturating_add(kernel.accum_vgpr_count.unwrap_or(0))
            ),
            "Use smaller tiles, unroll less, or set __launch_bounds__.",
        ),
        "lds" => (
            format!("{} of LDS per workgroup", units::bytes(kernel.lds_bytes?)),
            "Use smaller tiles, or more waves per workgroup.",
        ),
        "grid" => (
            format!("a grid of {}", units::counted(kernel.grid_size?, "work-item")),
            "Split the work more finely, or batch several launches into one.",
        ),
        _ => return None,
    };
    Some(format!("With {cause}, occupancy cannot pass {limit}. {cure}"))
}
