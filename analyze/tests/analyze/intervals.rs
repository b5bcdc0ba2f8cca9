//! Interval arithmetic against brute force: one look at every nanosecond.

use std::ops::Range;

use fastrand::Rng;
use rtl_model::Link;

use crate::support::Recording;

const NAMES: [&str; 3] = ["gemm", "ncclDevKernel_Generic", "CopyHostToDevice"];
/// Beyond what a float holds exactly.
const EPOCH: i64 = (1 << 55) + 1;

/// The place of its name in `NAMES`, and when it ran.
type Op = (usize, Range<i64>);

fn random_ops(rng: &mut Rng) -> Vec<Op> {
    let op = |rng: &mut Rng| {
        let start = EPOCH + rng.i64(0..1500);
        (rng.usize(..3), start..start + rng.i64(0..200))
    };
    (0..rng.usize(1..30)).map(|_| op(rng)).collect()
}

/// Nanoseconds of compute, exposed communication, exposed copies and idleness.
fn brute_force(ops: &[Op], window: Range<i64>) -> [i64; 4] {
    let mut counts = [0; 4];
    for time in window {
        let running = ops.iter().filter(|(_, span)| span.contains(&time));
        counts[running.map(|&(role, _)| role).min().unwrap_or(3)] += 1;
    }
    counts
}

#[test]
fn gpu_time_and_utilization_equal_brute_force() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let gpus = [random_ops(&mut rng), random_ops(&mut rng)];
        let mut recording = Recording::new();
        for (gpu, ops) in (0..).zip(&gpus) {
            for (role, span) in ops {
                recording.on(gpu, rng.i64(0..3)).op(NAMES[*role], Link::NONE, span.start, span.end);
            }
        }
        let analysis = recording.analyse();

        for (time, ops) in analysis.gpu_time().iter().zip(&gpus) {
            let first = ops.iter().map(|(_, span)| span.start).min().unwrap();
            let last = ops.iter().map(|(_, span)| span.end).max().unwrap();
            let found = [time.compute_ns, time.exposed_comm_ns, time.exposed_copy_ns, time.idle_ns];
            assert_eq!(found, brute_force(ops, first..last), "seed {seed}");
            assert_eq!((time.span_ns, time.busy_ns), (last - first, last - first - found[3]));

            let slices = || analysis.utilization().iter().filter(|slice| slice.gpu == time.gpu);
            assert_eq!(
                slices().map(|slice| slice.busy_ns).sum::<i64>(),
                time.busy_ns,
                "seed {seed}"
            );
            for slice in slices() {
                let found = [slice.compute_ns, slice.exposed_comm_ns, slice.exposed_copy_ns];
                assert_eq!(
                    found,
                    brute_force(ops, slice.start_ns..slice.end_ns)[..3],
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn histograms_count_every_op_in_its_own_range() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let longest = 1 << rng.u32(0..50);
        let durations: Vec<i64> = (0..rng.usize(1..60)).map(|_| rng.i64(0..longest)).collect();
        let mut recording = Recording::new();
        durations.iter().for_each(|&duration| _ = recording.op("kernel", Link::NONE, 0, duration));
        let bins = recording.analyse().kernel_histogram(0);
        assert_eq!(bins.iter().map(|bin| bin.calls).sum::<i64>(), durations.len() as i64);
        for bin in bins {
            let within =
                durations.iter().filter(|duration| (bin.low_ns..=bin.high_ns).contains(duration));
            assert_eq!(bin.calls, within.count() as i64, "seed {seed}");
        }
    }
}
