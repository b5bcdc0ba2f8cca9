use rayon::prelude::*;
use rtl_model::Trace;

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
        /// Its time in `recorded`: from its first start to its last end, less pauses and what a
        /// selection leaves out.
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
        self.cache.numbers.gpu_time.get_or_init(|| {
            let roles = self.roles();
            let gpus = (0..self.trace.gpus.len()).into_par_iter();
            gpus.map(|gpu| measure(&self.trace, &roles, gpu)).collect()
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

fn measure(trace: &Trace, roles: &[Role], place: usize) -> GpuTime {
    let (ops, gpu, inside) = (&*trace.ops, &trace.gpus[place], trace.recorded.ops(place));
    let outside = (gpu.ops.start..inside.start).chain(inside.end..gpu.ops.end);
    let mut total_ns = outside.map(|op| ops.duration(op)).sum();
    let (mut layers, mut communication) = (Layers::default(), Union::default());
    for op in inside {
        let (role, start, end) = (roles[ops.name_key(op)], ops.start[op], ops.end[op]);
        layers.add(role, start, end);
        if role == Role::Communication {
            communication.add(start, end);
        }
        total_ns += end - start;
    }
    let (start_ns, end_ns) = (trace.recorded.extent(place).start, layers.all.end);
    let busy_ns = layers.all.length;
    let span_ns = trace.recorded.within(place, start_ns, end_ns);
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
