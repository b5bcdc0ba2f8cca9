use rayon::prelude::*;
use rtl_model::{Gpu, Link, Trace};

use crate::Analysis;
use crate::distribution::{percent, percentile};
use crate::tables::table;

table! {
    /// One row per GPU whose ops are linked to their launches. Latency is measured only for launches
    /// onto an idle GPU, as other ops wait their turn: from the call's return to the op's start, or 0
    /// if the op started first.
    pub struct LaunchLatency in "launch_latency" {
        /// See `gpus`.
        gpu: i64,
        /// Calls that launched ops. A graph launch is one.
        launches: i64,
        /// The percentage of them that found the GPU still busy: the host was ahead.
        queued_percent: Option<f64>,
        /// The others, which found it idle.
        idle_launches: i64,
        /// Their median latency.
        median_ns: Option<f64>,
        /// The 99th percentile.
        p99_ns: Option<f64>,
        /// The longest.
        max_ns: Option<i64>,
    }
}

impl Analysis {
    pub fn launch_latency(&self) -> &[LaunchLatency] {
        self.cache.launch_latency.get_or_init(|| {
            let gpus = if self.trace.calls.id.is_empty() { &[] } else { &self.trace.gpus[..] };
            gpus.par_iter()
                .map(|gpu| measure(&self.trace, gpu))
                .filter(|row| row.launches > 0)
                .collect()
        })
    }
}

fn measure(trace: &Trace, gpu: &Gpu) -> LaunchLatency {
    let Trace { ops, calls, .. } = trace;
    let (mut launches, mut latencies) = (0, Vec::new());
    let (mut busy_until, mut last_call) = (i64::MIN, Link::NONE);
    for op in gpu.ops.clone() {
        if let Some(call) = ops.call[op].row().filter(|_| ops.call[op] != last_call) {
            launches += 1;
            if calls.start[call] >= busy_until {
                latencies.push((ops.start[op] - calls.end[call]).max(0));
            }
        }
        (busy_until, last_call) = (busy_until.max(ops.end[op]), ops.call[op]);
    }
    let idle_launches = latencies.len() as i64;
    LaunchLatency {
        gpu: gpu.number,
        launches,
        queued_percent: percent(launches - idle_launches, launches),
        idle_launches,
        median_ns: percentile(&mut latencies, 50),
        p99_ns: percentile(&mut latencies, 99),
        max_ns: latencies.iter().copied().max(),
    }
}
