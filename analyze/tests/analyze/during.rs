//! The answers about a stretch of time, against a walk over every op.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use rtl_analyze::{Analysis, FoundOps, Selection};

use crate::support::Recording;

const END_NS: i64 = 7_000_000;

/// Two GPUs with several blocks of ops each. Some overlap, some are instants, and one takes 5 s.
fn crowded(random: &mut Rng) -> Analysis {
    let mut recording = Recording::new();
    for gpu in 0..2 {
        for (nth, time) in (0..END_NS).step_by(1000).enumerate() {
            if nth % 500 == 0 {
                let phase = ["prefill", "decode"][random.usize(..2)];
                recording.on(gpu, 0).marker(phase, time, time + 450_000);
            }
            let length = match random.u32(..1000) {
                _ if (gpu, nth) == (1, 5000) => 5_000_000_000,
                0 => 200_000,
                1..20 => 0,
                _ => random.i64(1..1200),
            };
            let (name, start) =
                (["a", "a", "a", "b"][random.usize(..4)], time + random.i64(1..4) * 50);
            recording.kernel(name, time + random.i64(0..40), start, start + length);
        }
    }
    recording.analyse()
}

fn percentile(sorted: &[i64], percent: usize) -> f64 {
    let hundredths = (sorted.len() - 1) * percent;
    let (below, above) = (sorted[hundredths / 100], sorted[hundredths.div_ceil(100)]);
    below as f64 + (above - below) as f64 * (hundredths % 100) as f64 / 100.0
}

fn check(analysis: &Analysis, window: &Range<i64>, gpu: Option<i64>) {
    let (trace, ops) = (analysis.trace(), &analysis.trace().ops);
    let inside = |start: i64, end: i64| end.min(window.end) - start.max(window.start);
    let is_chosen = |place: usize| gpu.is_none_or(|it| it == trace.gpus[place].number);
    let (mut names, mut phases) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, (i64, i64)>::new());
    for op in ops.rows().filter(|&op| is_chosen(trace.gpu_of(op))) {
        let ns = inside(ops.start[op], ops.end[op]);
        if ns > 0 || window.contains(&ops.start[op]) {
            names.entry(ops.name_key(op)).or_default().push((op, ns));
            let sum = phases.entry(analysis.phase_of(op)).or_default();
            *sum = (sum.0 + 1, sum.1 + ns);
        }
    }
    let found = analysis.phases_during(window, gpu).into_iter();
    assert_eq!(BTreeMap::from_iter(found.map(|it| (it.phase, (it.ops, it.total_ns)))), phases);

    let kernels = analysis.kernels_during(window, gpu);
    assert_eq!(kernels.len(), names.len());
    for kernel in kernels {
        let own = &names[&ops.name_key(kernel.slowest)];
        let mut sorted = Vec::from_iter(own.iter().map(|it| analysis.whole_duration(it.0)));
        sorted.sort_unstable();
        let slowest = own.iter().find(|it| Some(&analysis.whole_duration(it.0)) == sorted.last());
        assert_eq!(
            (kernel.calls, kernel.total_ns, kernel.slowest),
            (own.len() as i64, own.iter().map(|it| it.1).sum(), slowest.unwrap().0)
        );
        assert_eq!([kernel.median_ns, kernel.p99_ns], [50, 99].map(|it| percentile(&sorted, it)));
    }

    let gaps = (0..trace.gpus.len()).filter(|&it| is_chosen(it)).flat_map(|it| trace.idle_gaps(it));
    let gaps = gaps.map(|gap| (inside(gap.start, gap.end), ops.id.get(gap.next)));
    let gaps = Vec::from_iter(gaps.filter(|gap| gap.0 > 0));
    let idle = analysis.idle_during(window, gpu);
    assert_eq!(
        idle.iter().fold((0, 0), |sum, it| (sum.0 + it.gaps, sum.1 + it.idle_ns)),
        (gaps.len() as i64, gaps.iter().map(|gap| gap.0).sum())
    );
    assert_eq!(
        analysis.longest_gap_during(window, gpu).map(|gap| gap.next_op_id),
        gaps.iter().min_by_key(|gap| -gap.0).map(|gap| gap.1)
    );
}

#[test]
fn any_window_has_the_kernels_phases_and_gaps_that_a_walk_finds() {
    let mut random = Rng::with_seed(21);
    let whole = crowded(&mut random);
    let (from, to) = ("0.5002ms".parse().ok(), "6.5ms".parse().ok());
    let narrowed = whole.select(&Selection { from, to, ..Selection::default() }).unwrap();
    for analysis in [whole, narrowed] {
        check(&analysis, &(i64::MIN / 2..i64::MAX / 2), None);
        for _ in 0..25 {
            // Round times often fall on an op's very start.
            let (start, bits) = (random.i64(0..END_NS / 50) * 50, random.u32(1..18));
            let gpu = [None, None, Some(0), Some(1)][random.usize(..4)];
            check(&analysis, &(start..start + 50 * random.i64(1..1 << bits)), gpu);
        }
    }
}

#[test]
fn the_ops_of_a_name_are_found_by_their_duration() {
    let analysis = crowded(&mut Rng::with_seed(21));
    let (ops, rows) = (&analysis.trace().ops, 900..13_000);
    for (key, named) in analysis.named_ops().iter().enumerate() {
        for lengths in [-5..=0, 300..=301, 1200..=i64::MAX, 1 << 32..=1 << 33, -9..=-1] {
            let fits = |&op: &usize| ops.name_key(op) == key && lengths.contains(&ops.duration(op));
            let all = Vec::from_iter(rows.clone().filter(fits));
            let ends = all.first().zip(all.last());
            let expected = ends.map(|(&first, &last)| FoundOps { count: all.len(), first, last });
            assert_eq!(named.lasting(&rows, &lengths), expected, "{lengths:?}");
        }
    }
}
