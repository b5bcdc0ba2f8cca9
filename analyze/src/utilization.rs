use rayon::prelude::*;
use rtl_model::Trace;

use crate::intervals::Layers;
use crate::tables::table;
use crate::{Analysis, GpuTime, Role};

const SLICES: u64 = 400;
/// GPUs whose spans lie further apart than this many spans are taken to be on different clocks.
const MAX_SPREAD: i64 = 4;

table! {
    /// One row per GPU and slice of time, about 400 slices of one width. A GPU's slices add up to its
    /// row of `gpu_time`.
    pub struct Utilization in "utilization" {
        /// See `gpus`.
        gpu: i64,
        /// The slice's distance from the start of the trace, or from the GPU's own first op where the
        /// GPUs were not recorded at the same time, or on one clock.
        offset_ns: i64,
        /// The slice's start, on the file's own clock.
        start_ns: i64,
        /// Its end.
        end_ns: i64,
        /// As in `gpu_time`, within the slice.
        busy_ns: i64,
        /// As in `gpu_time`, within the slice.
        compute_ns: i64,
        /// As in `gpu_time`, within the slice.
        exposed_comm_ns: i64,
        /// As in `gpu_time`, within the slice.
        exposed_copy_ns: i64,
        /// How much of the slice is in `recorded`. What of that is not busy is idle.
        recorded_ns: i64,
    }
}

impl Analysis {
    /// By GPU, then time. A GPU has only the slices that its span touches.
    pub fn utilization(&self) -> &[Utilization] {
        self.cached_rows(|| {
            let (times, roles, overview) = (self.gpu_time(), self.roles(), self.overview());
            let longest = times.iter().map(|time| time.end_ns - time.start_ns).max().unwrap_or(0);
            let extent =
                overview.end_ns.zip(overview.start_ns).map_or(0, |(end, start)| end - start);
            let together = self.clock_extents().len() == 1 && extent / MAX_SPREAD <= longest;
            let span = if together { extent } else { longest };
            let width = span.unsigned_abs().div_ceil(SLICES).max(1) as i64;
            let of_gpu = |(gpu, time): (usize, &GpuTime)| {
                let origin = overview.start_ns.filter(|_| together).unwrap_or(time.start_ns);
                Slicing { origin, width }.measure(&self.trace, &roles, gpu, time)
            };
            times.par_iter().enumerate().flat_map_iter(of_gpu).collect()
        })
    }
}

#[derive(Clone, Copy)]
struct Slicing {
    origin: i64,
    width: i64,
}

impl Slicing {
    fn measure(
        self,
        trace: &Trace,
        roles: &[Role],
        gpu: usize,
        time: &GpuTime,
    ) -> Vec<Utilization> {
        let ops = &trace.ops;
        let slices =
            self.slice_of(time.start_ns)..=self.slice_of((time.end_ns - 1).max(time.start_ns));
        let (mut layers, mut rows) = (Layers::default(), trace.recorded.ops(gpu));
        // How much of each layer lies before a time. Times must ascend.
        let mut covered_until = |time: i64| {
            let begun = ops.start[rows.clone()].partition_point(|&start| start < time);
            layers = layers.with(ops, roles, rows.start..rows.start + begun);
            rows.start += begun;
            [layers.compute, layers.with_communication, layers.all].map(|it| it.length_until(time))
        };
        let mut before = [0; 3];
        let row = |slice: usize| {
            let (start_ns, end_ns) = (self.start_of(slice), self.start_of(slice + 1));
            let until = covered_until(end_ns);
            let [compute, with_communication, all] = [0, 1, 2].map(|at| until[at] - before[at]);
            before = until;
            Utilization {
                gpu: time.gpu,
                offset_ns: start_ns - self.origin,
                start_ns,
                end_ns,
                busy_ns: all,
                compute_ns: compute,
                exposed_comm_ns: with_communication - compute,
                exposed_copy_ns: all - with_communication,
                recorded_ns: trace.recorded.within(gpu, start_ns, end_ns),
            }
        };
        slices.map(row).collect()
    }

    fn slice_of(self, time: i64) -> usize {
        ((time - self.origin) / self.width) as usize
    }

    fn start_of(self, slice: usize) -> i64 {
        self.origin.saturating_add(self.width.saturating_mul(slice as i64))
    }
}
