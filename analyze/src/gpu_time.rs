use rayon::prelude::*;
use rtl_model::{Gpu, Ops};

use crate::distribution::percent;
use crate::intervals::{Layers, Union};
use crate::tables::table;
use crate::{Analysis, Role};

table! {
    /// One row per GPU. `compute_ns + exposed_comm_ns + exposed_copy_ns + idle_ns = span_ns`, exactly.
    pub struct GpuTime in "gpu_time" {
        /// See `gpus`.
        gpu: i64,
        /// Its ops.
        ops: i64,
        /// From its first start to its last end, less any time that a selection leaves out in between.
        span_ns: i64,
        /// Time in which at least one op ran. Overlapping ops count once.
        busy_ns: i64,
        /// `span_ns - busy_ns`.
        idle_ns: i64,
        /// Time in which a compute kernel or a fill ran.
        compute_ns: i64,
        /// Time in which communication ran, and no compute.
        exposed_comm_ns: i64,
        /// Time in which only copies ran.
        exposed_copy_ns: i64,
        /// `busy_ns` as a percentage of `span_ns`.
        busy_percent: Option<f64>,
        /// The sum of its ops' durations. Overlapping ops each count.
        total_ns: i64,
        /// Time in which communication ran, hidden or not.
        comm_ns: i64,
        /// The percentage of `comm_ns` that compute hid.
        overlap_percent: Option<f64>,
        /// Its first start.
        start_ns: i64,
        /// Its last end.
        end_ns: i64,
    }
}

impl Analysis {
    pub fn gpu_time(&self) -> &[GpuTime] {
        self.cache.gpu_time.get_or_init(|| {
            let roles = self.roles();
            // What lies between the stretches of a selection is not idle time.
            let is_unbroken = self.narrowing.foreign_until.is_empty();
            let of_gpu = |gpu| {
                let idle_ns = (!is_unbroken).then(|| self.gaps(gpu).map(|gap| gap.length()).sum());
                measure(&self.trace.ops, &roles, gpu, idle_ns)
            };
            self.trace.gpus.par_iter().map(of_gpu).collect()
        })
    }

    /// The GPUs' spans, added up.
    pub(crate) fn spans_ns(&self) -> i64 {
        self.gpu_time().iter().map(|time| time.span_ns).fold(0, i64::saturating_add)
    }

    /// The role of each op name, packed for the sweeps.
    pub(crate) fn roles(&self) -> Vec<Role> {
        self.names().iter().map(|name| name.role).collect()
    }
}

fn measure(ops: &Ops, roles: &[Role], gpu: &Gpu, idle_ns: Option<i64>) -> GpuTime {
    let (mut layers, mut communication, mut total_ns) = (Layers::default(), Union::default(), 0);
    for op in gpu.ops.clone() {
        let (role, start, end) = (roles[ops.name_key(op)], ops.start[op], ops.end[op]);
        layers.add(role, start, end);
        if role == Role::Communication {
            communication.add(start, end);
        }
        total_ns += end - start;
    }
    let (start_ns, end_ns) = (ops.start[gpu.ops.start], layers.all.end);
    let busy_ns = layers.all.length;
    let span_ns = idle_ns.map_or(end_ns - start_ns, |idle_ns| busy_ns + idle_ns);
    let exposed_comm_ns = layers.with_communication.length - layers.compute.length;
    GpuTime {
        gpu: gpu.number,
        ops: gpu.ops.len() as i64,
        span_ns,
        busy_ns,
        idle_ns: span_ns - busy_ns,
        compute_ns: layers.compute.length,
        exposed_comm_ns,
        exposed_copy_ns: busy_ns - layers.with_communication.length,
        busy_percent: percent(busy_ns, span_ns),
        total_ns,
        comm_ns: communication.length,
        overlap_percent: percent(communication.length - exposed_comm_ns, communication.length),
        start_ns,
        end_ns,
    }
}
