use crate::support::Recording;

const US: i64 = 1000;

/// Twenty decode steps of an embedding, four layers and a sampler. `extra` lengthens attention, and
/// the pause after the step.
fn decode_loop(extra: impl Fn(i64) -> (i64, i64)) -> Recording {
    let (mut recording, mut now) = (Recording::new(), 0);
    for step in 0..20 {
        let ((slower, pause), launch) = (extra(step), now);
        let layer = [("norm", 5), ("attention", 30 + slower), ("gemm", 60)];
        recording.marker("decode", launch, launch + US);
        for (name, duration) in [&[("embed", 8)][..], &layer.repeat(4), &[("sample", 12)]].concat()
        {
            recording.kernel(name, launch, now + 2 * US, now + (2 + duration) * US);
            now += (2 + duration) * US;
        }
        now += pause * US;
    }
    recording
}

#[test]
fn a_typical_step_folds_its_layers() {
    let analysis = decode_loop(|step| (if step == 9 { 500 } else { 0 }, 10)).analyse();
    let rows = analysis.typical_step().iter();
    let rows: Vec<_> = rows
        .map(|row| {
            (&*row.short_name, row.repeats, row.median_ns as i64 / US, row.gap_ns as i64 / US)
        })
        .collect();
    assert_eq!(
        rows,
        [
            ("embed", 1, 8, 0),
            ("norm", 4, 5, 2),
            ("attention", 4, 30, 2),
            ("gemm", 4, 60, 2),
            ("sample", 1, 12, 2)
        ]
    );
    assert_eq!(analysis.typical_step().iter().map(|row| row.total_ns).sum::<i64>(), 400 * US);
}

#[test]
fn slow_steps_say_what_made_them_slow() {
    let analysis =
        decode_loop(|step| (if step == 9 { 500 } else { 0 }, if step == 14 { 310 } else { 10 }))
            .analyse();
    let rows = analysis.slow_steps().iter();
    let rows: Vec<_> = rows
        .map(|row| (row.number, row.excess_ns / US, row.cause, row.kernel.as_deref()))
        .collect();
    assert_eq!(rows, [(10, 2000, "kernels", Some("attention")), (15, 300, "between_steps", None)]);
    let finding = analysis.findings().iter().find(|finding| finding.code == "slow_steps").unwrap();
    assert_eq!(finding.at_stake_ns, Some(2300 * US));
    assert!(analysis.findings().iter().rev().is_sorted_by_key(|it| it.gain_ns.or(it.at_stake_ns)));
}

#[test]
fn a_busy_and_even_run_has_no_findings() {
    let mut recording = Recording::new();
    (0..100).for_each(|op| {
        _ = recording.kernel(&format!("kernel{}", op % 10), 0, 10 + op * 100, 109 + op * 100)
    });
    assert_eq!(recording.analyse().findings(), []);
}
