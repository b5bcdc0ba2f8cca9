use rtl_model::Link;

use crate::support::{Recording, warnings};

const US: i64 = 1000;
const MS: i64 = 1000 * US;

/// One replay every 10 ms, of as many 100 µs kernels as `sizes` says, then a kernel outside the graph.
fn replays(sizes: &[i64], synchronised: bool) -> Recording {
    let mut recording = Recording::new();
    for (start, &size) in (0..).step_by(10 * MS as usize).zip(sizes) {
        let launch = recording.call("hipGraphLaunch", start, start + US);
        for kernel in 0..size {
            recording.op(
                &format!("k{kernel}"),
                launch,
                start + (kernel + 1) * 100 * US,
                start + (kernel + 2) * 100 * US,
            );
        }
        if synchronised {
            recording.call("hipStreamSynchronize", start + 2 * US, start + 8110 * US);
        }
        recording.kernel("sample", start + 8200 * US, start + 8210 * US, start + 8300 * US);
    }
    recording
}

#[test]
fn graph_launches_with_no_kernels_make_the_trace_incomplete_not_idle() {
    let analysis = replays(&[0; 32], true).analyse();
    let row = &analysis.health()[0];
    assert_eq!((row.code, row.severity, row.occurrences), ("graph_without_kernels", "error", 32));
    let findings: Vec<_> = analysis.findings().iter().map(|finding| finding.code).collect();
    assert_eq!(findings, ["incomplete_trace"]);
    assert!(analysis.idle_causes().iter().all(|row| row.cause == "unknown"));
}

#[test]
fn replays_with_too_few_kernels_are_noticed() {
    assert_eq!(warnings(&replays(&[80, 80, 10, 80], false).analyse()), ["graph_too_few_kernels"]);
    assert_eq!(warnings(&replays(&[10; 8], true).analyse()), ["graph_too_few_kernels"]);
    assert_eq!(warnings(&replays(&[80; 8], true).analyse()), [""; 0]);
}

#[test]
fn a_mode_that_skips_kernels_is_noticed() {
    let mut recording = Recording::new();
    recording.part.source.metadata = vec![("drop_batch_skip".into(), "412".into())];
    let analysis = recording.op("a", Link::NONE, 1, 2).analyse();
    assert_eq!(
        (analysis.health()[0].code, analysis.health()[0].occurrences),
        ("capture_skips_kernels", 412)
    );
}

fn queue_of_kernels(overrun: impl Fn(i64) -> i64) -> Vec<&'static str> {
    let mut recording = Recording::new();
    for kernel in 0..2000 {
        let start = MS + kernel * 20 * US;
        recording.op("kernel", Link::NONE, start, start + 20 * US + overrun(kernel));
    }
    warnings(&recording.analyse())
}

#[test]
fn one_false_two_second_kernel_is_flagged_but_many_tiny_overruns_are_not() {
    assert_eq!(
        queue_of_kernels(|kernel| if kernel == 700 { 2000 * MS } else { 0 }),
        ["impossible_duration"]
    );
    assert_eq!(
        queue_of_kernels(|kernel| if kernel == 1999 { 2000 * MS } else { 0 }),
        ["impossible_duration"]
    );
    assert_eq!(queue_of_kernels(|_| 4 * US), [""; 0]);
    assert_eq!(queue_of_kernels(|_| 27), [""; 0]);
}

#[test]
fn a_long_kernel_that_really_ran_is_not_flagged() {
    let mut recording = Recording::new();
    recording.op("solve", Link::NONE, 1, 2000 * MS).op("solve", Link::NONE, 2000 * MS, 2001 * MS);
    recording.on(0, 1).op("beside", Link::NONE, MS, 2 * MS);
    assert_eq!(warnings(&recording.analyse()), [""; 0]);
}

#[test]
fn ops_that_precede_their_launches_show_that_clocks_disagree() {
    let with_lead = |lead| {
        let mut recording = Recording::new();
        recording
            .marker("decode", 0, 100 * MS)
            .kernel("a", 10 * MS + lead, 10 * MS, 11 * MS)
            .analyse()
    };
    assert_eq!(warnings(&with_lead(2 * US)), [""; 0]);
    let skewed = with_lead(5 * MS);
    assert_eq!(warnings(&skewed), ["clocks_disagree"]);
    assert_eq!(skewed.phase_of(0), Some("decode"));
}

#[test]
fn markers_that_hold_no_launch_are_noticed() {
    let mut recording = Recording::new();
    recording.on(1, 0).marker("forward", 0, 100).on(0, 0).kernel("a", 10, 20, 30);
    assert_eq!(warnings(&recording.analyse()), ["markers_match_nothing"]);
}

#[test]
fn one_corrupt_start_is_flagged() {
    let with_start = |corrupt: fn(i64) -> i64| {
        let mut recording = Recording::new();
        for start in (0..100).map(|kernel| 500_000 * MS + kernel * 20 * US) {
            let recorded = if start == 500_001 * MS { corrupt(start) } else { start };
            recording.kernel("kernel", start - 5 * US, recorded, start + 15 * US);
        }
        recording.analyse()
    };
    assert_eq!(warnings(&with_start(|start| start - 2000 * MS))[0], "impossible_duration");
    let unread = with_start(|_| 0);
    assert_eq!(warnings(&unread), ["op_time_out_of_range"]);
    assert_eq!(unread.overview().span_ns, Some(1995 * US));
}

#[test]
fn a_gpu_clock_that_runs_ahead_is_flagged() {
    let analysis = Recording::new().kernel("a", 0, 60_000 * MS, 60_001 * MS).analyse();
    assert_eq!(warnings(&analysis), ["clocks_disagree"]);
}

#[test]
fn replays_that_lost_kernels_throughout_are_noticed() {
    let mut recording = Recording::new();
    let launch = recording.call("hipGraphLaunch", 0, US);
    for start in (1..25).map(|kernel| kernel * 88 * US) {
        recording.op("kernel", launch, start, start + 10 * US);
    }
    assert_eq!(warnings(&recording.analyse()), ["graph_too_few_kernels"]);
}
