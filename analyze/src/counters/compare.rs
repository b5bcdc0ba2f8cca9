//! Two counter runs, metric by metric.

use super::{DiffMetric, KernelBottleneck};
use crate::{Analysis, DiffKernel};

/// `kernels` says which were renamed. A kernel on several GPUs is paired in the order of the GPUs.
pub(crate) fn compare(a: &Analysis, b: &Analysis, kernels: &[DiffKernel]) -> Vec<DiffMetric> {
    let mut rows = Vec::new();
    let mut earlier: Vec<_> = a.kernel_bottlenecks().iter().enumerate().collect();
    earlier.sort_by_key(|(_, kernel)| kernel.gpu);
    for (place, new) in b.kernel_bottlenecks().iter().enumerate() {
        let renamed = kernels.iter().find(|row| row.name == new.name);
        let old_name = renamed.and_then(|row| row.renamed_from.as_ref()).unwrap_or(&new.name);
        let on_lower_gpu =
            |other: &&KernelBottleneck| other.name == new.name && other.gpu < new.gpu;
        let nth = b.kernel_bottlenecks().iter().filter(on_lower_gpu).count();
        // Profilers end one kernel's name in different ways, which its short name leaves out.
        let paired =
            (earlier.iter().filter(|(_, old)| old.name == *old_name).nth(nth)).or_else(|| {
                earlier.iter().filter(|(_, old)| old.short_name == new.short_name).nth(nth)
            });
        let Some(&(old_place, old)) = paired else { continue };
        let metrics = a.metrics_of(old_place).iter().zip(b.metrics_of(place));
        rows.extend(metrics.filter(|(a, b)| a.value.or(b.value).is_some()).map(|(a, b)| {
            let change = |(a, b): (f64, f64)| if a == b { 0.0 } else { 100.0 * (b - a) / a.abs() };
            DiffMetric {
                short_name: new.short_name.clone(),
                gpu: new.gpu,
                metric: b.metric,
                title: b.title,
                unit: b.unit,
                a: a.value,
                b: b.value,
                change_percent: a
                    .value
                    .zip(b.value)
                    .map(change)
                    .filter(|change| change.is_finite()),
                a_bottleneck: old.bottleneck,
                b_bottleneck: new.bottleneck,
            }
        }));
    }
    rows
}
