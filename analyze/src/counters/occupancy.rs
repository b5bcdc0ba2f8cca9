//! How many waves a CU can hold of a kernel, and what holds that number down.

use super::KernelBottleneck;
use super::device::Device;

const WAVE: f64 = 64.0;
const SIMDS: f64 = 4.0;
const SGPR_GRANULE: f64 = 16.0;
/// A workgroup of several waves needs one.
const BARRIERS_PER_CU: f64 = 16.0;

/// The limit, as a percentage of a CU's wave slots, and its cause.
pub(super) fn limit(device: &Device, kernel: &KernelBottleneck) -> Option<(f64, &'static str)> {
    let slots = device.fact("max_waves_per_cu")?;
    let group_size = kernel.workgroup_size.filter(|&size| size > 0)? as f64;
    let group_waves = (group_size / WAVE).ceil();
    let fitting = |room: f64, used: i64, granule: f64| {
        (room / ((used.max(0) as f64 / granule).ceil() * granule)).floor()
    };
    let whole_groups = |waves: f64| (waves / group_waves).floor() * group_waves;

    let (plain, accumulators) = (kernel.vgpr_count?, kernel.accum_vgpr_count.unwrap_or(0));
    let vgprs = match device.fact("separate_accumulators") {
        Some(_) => plain.max(accumulators),
        None => plain.saturating_add(accumulators),
    };
    let by_vgprs = fitting(device.fact("vgprs")?, vgprs, device.fact("vgpr_granule")?);
    let by_sgprs = fitting(device.fact("sgprs")?, kernel.sgpr_count?, SGPR_GRANULE);
    let by_lds = fitting(device.fact("lds_bytes")?, kernel.lds_bytes?, device.fact("lds_granule")?);
    let by_barriers = if group_waves > 1.0 { BARRIERS_PER_CU * group_waves } else { slots };
    let groups = (kernel.grid_size? as f64 / group_size).ceil();
    let limits = [
        (slots, "none"),
        (whole_groups(slots).min(by_barriers), "workgroup_size"),
        (whole_groups(by_vgprs * SIMDS), "vgprs"),
        (whole_groups(by_sgprs * SIMDS), "sgprs"),
        (by_lds * group_waves, "lds"),
        (groups * group_waves / device.fact("cu_count")?, "grid"),
    ];
    let (waves, cause) = limits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    // The kernel ran, so resources that leave room for no wave were recorded wrongly.
    (waves > 0.0).then_some((100.0 * waves / slots, cause))
}
