use rtl_analyze::Analysis;

use crate::support::{Recording, warnings};

type Labelled = (String, Option<i64>, Option<i64>);

fn labelled(analysis: &Analysis) -> Vec<Labelled> {
    analysis.steps().iter().map(|step| (step.phase.clone(), step.batch, step.tokens)).collect()
}

fn step(phase: &str, batch: i64, tokens: impl Into<Option<i64>>) -> Labelled {
    (phase.to_owned(), Some(batch), tokens.into())
}

fn occurrences(analysis: &Analysis, code: &str) -> Option<i64> {
    analysis.health().iter().find(|row| row.code == code).map(|row| row.occurrences)
}

/// Each step is a label, the duration of its one kernel (none if zero), and the gap after it.
fn record(recording: &mut Recording, steps: &[(&str, i64, i64)]) {
    let mut time = 0;
    for &(label, duration, gap) in steps {
        recording.marker(label, time, time + 2);
        if duration > 0 {
            recording.kernel("k", time, time, time + duration);
        }
        time += duration + gap;
    }
}

fn run(steps: &[(&str, i64, i64)]) -> Analysis {
    let mut recording = Recording::new();
    record(&mut recording, steps);
    recording.analyse()
}

fn excluded(analysis: &Analysis) -> Vec<(i64, &'static str)> {
    analysis.steps().iter().filter_map(|step| Some((step.number, step.excluded?))).collect()
}

fn waits(analysis: &Analysis) -> Vec<(i64, i64)> {
    let waits = analysis.steps().iter().filter_map(|step| Some((step.number, step.wait_ns?)));
    waits.filter(|&(_, wait)| wait != 0).collect()
}

#[test]
fn each_engines_labels_give_phase_batch_and_tokens() {
    let cases = [
        ("execute_context_2(6144)_generation_0(0)", step("prefill", 2, 6144)),
        ("execute_context_0(0)_generation_3(3)", step("decode", 3, 3)),
        ("execute_context_2(6144)_generation_3(3)", step("mixed", 5, 6147)),
        (
            "execute_64_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq64sk131072sqsq64sqsk131072)",
            step("decode", 32, 64),
        ),
        ("execute_new_2_cached_0", step("prefill", 2, None)),
        ("execute_new_1_cached_7", step("mixed", 8, None)),
        ("execute_new_0_cached_7", step("decode", 7, None)),
        ("step[EXTEND bs=2 toks=14721]", step("prefill", 2, 14721)),
        ("step[SPLIT_PREFILL bs=2]", step("prefill", 2, None)),
        ("step[DECODE bs=64]", step("decode", 64, 64)),
        ("step[TARGET_VERIFY bs=8]", step("decode", 8, None)),
        ("step[TARGET_VERIFY bs=8 g_sq=32 g_sk=900 g_sqsq=128]", step("decode", 8, 32)),
        ("step[MIXED bs=2]", step("mixed", 2, None)),
        ("step[MIXED bs=3 c=1 g=2 c_sq=500 c_sqsq=250000 g_sq=2 g_sk=77]", step("mixed", 3, 502)),
        ("step[DLLM_EXTEND bs=1]", step("mixed", 1, None)),
        ("prefill[bs=2 tok=14721 ctx=[7803, 6918]]", step("prefill", 2, 14721)),
        ("prefill[bs=6 tok=60 ctx=[10, 10, 10]...+3 tbo=1]", step("prefill", 6, 60)),
        ("decode[bs=117/128 tok=117/128 d=117 dp=[117d*,9p]]", step("decode", 117, 117)),
        ("decode[bs=128 tok=600 p=2 d=126 spec=3]", step("mixed", 128, 600)),
        ("eager_decode[bs=4 tok=4 ctx=9]", step("decode", 4, 4)),
        ("[Executor] _forward_step 65: 1 ctx reqs, 0 gen reqs", step("prefill", 1, None)),
        ("[Executor] _forward_step: 0 ctx reqs, 32 gen reqs", step("decode", 32, 32)),
        ("[Executor] _forward_step 7: 2 ctx reqs, 90 ctx tokens, 5 gen reqs", step("mixed", 7, 95)),
    ];
    for (label, expected) in cases {
        assert_eq!(labelled(&run(&[(label, 10, 0)])), [expected], "{label}");
    }
    for other in ["execute_model", "step[7]", "layer[bs=4]", "execute_context_x(1)_generation_é"] {
        assert_eq!(run(&[(other, 10, 0)]).phase_of(0), None, "{other}");
    }
    let old = run(&[("execute_new_0_cached_7", 10, 0)]);
    assert_eq!(occurrences(&old, "ambiguous_step_labels"), Some(1));
}

#[test]
fn dummy_and_empty_steps_have_no_step_or_phase_and_count_as_waiting() {
    for idle in [
        "execute_context_0(0)_generation_0(0)",
        "execute_new_0_cached_0",
        "step[IDLE bs=0]",
        "step[PREBUILT bs=3]",
        "dummy_decode[bs=1 tok=1 d=1]",
        "dummy_eager_decode[bs=1]",
        "dummy_prefill[bs=1 tok=8192 ctx=8192]",
        "[Executor] _forward_step 3: 0 ctx reqs, 0 gen reqs",
    ] {
        let real = ("step[DECODE bs=4]", 100, 10);
        let analysis = run(&[real, real, (idle, 50, 10), (idle, 0, 10), real]);
        assert_eq!((analysis.steps().len(), analysis.phase_of(2)), (3, None), "{idle}");
        assert_eq!(waits(&analysis), [(2, 70)], "{idle}");
        assert_eq!(occurrences(&analysis, "idle_steps"), Some(2));
        assert!(warnings(&analysis).is_empty());
    }
}

#[test]
fn drafting_is_decode_work_inside_the_period_of_the_step_before() {
    let verify = ("step[TARGET_VERIFY bs=4]", 100, 0);
    let analysis =
        run(&[verify, ("step[DRAFT_EXTEND bs=4]", 10, 0), ("draft[0/3 bs=4]", 10, 0), verify]);
    let periods: Vec<_> = analysis.steps().iter().map(|step| step.period_ns).collect();
    assert_eq!(periods, [Some(120), None]);
    assert_eq!(analysis.phase_stats()[0].total_ns, 220);
}

#[test]
fn nested_labels_are_one_step() {
    let mixed = "execute_context_1(9)_generation_3(3)";
    for (labels, expected) in [
        (["decode", "x", "step[DECODE bs=4]"], step("decode", 4, 4)),
        (["decode", "decode step 1", mixed], step("mixed", 4, 12)),
        ([mixed, "prefill", "decode"], step("mixed", 4, 12)),
        ([mixed, "x", "step[EXTEND bs=4 toks=12]"], step("mixed", 4, 12)),
        (["execute_new_2_cached_0", "x", "prefill[bs=2 tok=50]"], step("prefill", 2, 50)),
        (["decode", "decode[bs=4 tok=8]", "draft[0/3 bs=4]"], step("decode", 4, 8)),
    ] {
        let mut recording = Recording::new();
        for (depth, label) in (0..).zip(labels) {
            let time = 10 * depth;
            recording.marker(label, time, 100 - time).kernel("k", time, 200 + time, 205 + time);
        }
        let analysis = recording.analyse();
        assert_eq!(labelled(&analysis), [expected], "{labels:?}");
        assert_eq!(analysis.steps()[0].ops, 3, "{labels:?}");
    }
}

#[test]
fn engine_labels_inside_a_wider_marker_are_the_steps() {
    let recording = || {
        let mut recording = Recording::new();
        recording.marker("decode", -1, 1000);
        record(
            &mut recording,
            &[("step[EXTEND bs=1 toks=9]", 50, 0), ("step[DECODE bs=1]", 10, 0)],
        );
        recording
    };
    assert_eq!(labelled(&recording().analyse()), [step("prefill", 1, 9), step("decode", 1, 1)]);
    let renamed = recording().analyse_with_phases(&["all=^decode$"]);
    assert_eq!(labelled(&renamed), [step("all", 1, 9), step("all", 1, 1)]);
}

#[test]
fn rates_count_the_time_between_steps_but_not_waits_or_ranks() {
    let (small, large) = (("step[DECODE bs=2]", 900, 100), ("step[DECODE bs=8]", 1900, 100));
    let last_of_burst = (small.0, 900, 1_000_100);
    let steps =
        [small, small, last_of_burst, ("step[EXTEND bs=8 toks=80]", 3900, 100), large, large];
    let mut recording = Recording::new();
    (0..4).for_each(|gpu| record(recording.on(gpu, 0), &steps));
    let analysis = recording.analyse();

    let [prefill, decode] = analysis.phase_stats() else { panic!("two phases") };
    assert_eq!((prefill.tokens_per_second, prefill.wait_ns), (Some(80.0 * 1e9 / 4000.0), Some(0)));
    assert_eq!(decode.tokens_per_second, Some(14.0 * 1e9 / 5000.0));
    assert_eq!((decode.median_period_ns, decode.wait_ns), (Some(1000.0), Some(1_000_000)));
    let rows = analysis.batch_stats().iter();
    let rows: Vec<_> = rows.map(|r| (&*r.phase, r.batch, r.steps, r.median_period_ns)).collect();
    let expected = [("prefill", 8, 1, 4000.0), ("decode", 2, 3, 1000.0), ("decode", 8, 2, 2000.0)];
    assert_eq!(rows, expected.map(|(phase, batch, steps, ns)| (phase, batch, steps, Some(ns))));
}

#[test]
fn only_a_rare_and_long_gap_is_a_wait() {
    let with_gaps = |gap: fn(usize) -> i64| {
        waits(&run(&(0..40).map(|at| ("decode", 1000, gap(at))).collect::<Vec<_>>()))
    };
    assert_eq!(with_gaps(|_| 50_000), [], "a slow host");
    assert_eq!(with_gaps(|at| if at % 4 == 3 { 50_000 } else { 10 }), [], "a regular pause");
    assert_eq!(with_gaps(|at| if at == 9 { 5_000 } else { 10 }), [], "a stall");
    assert_eq!(
        with_gaps(|at| if at % 10 == 9 { 12_000 } else { 10 }),
        [],
        "requests are in flight"
    );
    assert_eq!(with_gaps(|at| if at == 9 { 500_010 } else { 10 }), [(10, 500_000)]);

    let mut steps = [("decode", 1000, 10); 9];
    steps[4] = ("other work", 500_000, 10);
    assert_eq!(waits(&run(&steps)), [], "the GPU was busy");
}

#[test]
fn warmup_keeps_its_phase_but_stays_out_of_the_statistics() {
    let steps =
        [("decode", 2000, 0), ("decode", 2000, 0), ("decode", 1000, 0), ("decode", 1000, 0)];
    for (name, is_warmup) in [
        ("warmup", true),
        ("Model warm-up 1", true),
        ("after warmup", false),
        ("bench warmup=2", false),
    ] {
        let mut recording = Recording::new();
        record(recording.marker(name, -1, 3000), &steps);
        let analysis = recording.analyse();
        let stat = &analysis.phase_stats()[0];
        let expected = if is_warmup { (2, Some(1000.0)) } else { (0, Some(1500.0)) };
        assert_eq!((stat.excluded_steps, stat.median_step_ns), expected, "{name}");
        assert_eq!((stat.steps, stat.total_ns), (4, 6000));
    }
}

#[test]
fn leading_steps_are_warmup_only_if_far_slower_than_like_ones() {
    let then =
        |first: &[(&str, i64, i64)], rest| excluded(&run(&[first, &[(rest, 100, 0); 6]].concat()));
    let slow = |label| (label, 5000, 0);
    assert_eq!(then(&[slow("prefill"), slow("decode")], "decode"), [(2, "warmup")]);
    assert_eq!(then(&[("decode", 100, 0), slow("decode")], "decode"), []);
    assert_eq!(then(&[slow("prefill")], "prefill"), [], "it may be a longer prompt");
    let short = "step[EXTEND bs=1 toks=100]";
    assert_eq!(then(&[slow("step[EXTEND bs=1 toks=8000]")], short), []);
    assert_eq!(then(&[slow(short)], short), [(1, "warmup")]);
}

#[test]
fn a_step_that_the_trace_cuts_is_partial() {
    let mut recording = Recording::new();
    for (step, ops) in (0..).zip([10, 10, 10, 10, 4]) {
        recording.marker("step[DECODE bs=1]", 100 * step, 100 * step + 50);
        for time in (0..ops).map(|op| 100 * step + 2 * op) {
            recording.kernel("k", time, time, time + 2);
        }
    }
    assert_eq!(excluded(&recording.analyse()), [(5, "partial")]);
}
