use rtl_analyze::Analysis;
use rtl_model::Link;

use crate::support::{Recording, warnings};

/// Each op's phase and step number, by GPU and start.
fn attribution(analysis: &Analysis) -> Vec<(Option<&str>, Option<i64>)> {
    let number = |op| analysis.step_of(op).map(|step| analysis.steps()[step].number);
    analysis.trace().ops.rows().map(|op| (analysis.phase_of(op), number(op))).collect()
}

#[test]
fn an_op_belongs_to_its_launch_however_late_it_runs() {
    let mut recording = Recording::new();
    recording.marker("prefill", 0, 100).marker("layer_0", 10, 50).marker("decode", 100, 5000);
    recording
        .kernel("a", 20, 1000, 2000)
        .kernel("b", 150, 2000, 2100)
        .kernel("c", 6000, 6010, 6020);
    let analysis = recording.analyse();
    assert_eq!(
        attribution(&analysis),
        [(Some("prefill"), Some(1)), (Some("decode"), Some(2)), (None, None)]
    );
    let step = |step: &rtl_analyze::Step| (step.start_ns, step.end_ns, step.period_ns, step.method);
    let steps: Vec<_> = analysis.steps().iter().map(step).collect();
    assert_eq!(steps, [(1000, 2000, Some(1000), "launch"), (2000, 2100, None, "launch")]);
    let totals: Vec<_> =
        analysis.phase_stats().iter().map(|stat| (stat.phase.as_deref(), stat.total_ns)).collect();
    assert_eq!(totals, [(Some("prefill"), 1000), (Some("decode"), 100), (None, 10)]);
}

#[test]
fn another_threads_marker_claims_nothing() {
    let mut recording = Recording::new();
    recording.on(0, 0).marker("decode", 0, 100).kernel("a", 10, 20, 30);
    recording.on(1, 0).kernel("a", 10, 20, 30);
    assert_eq!(attribution(&recording.analyse()), [(Some("decode"), Some(1)), (None, None)]);
}

#[test]
fn a_range_that_overlaps_two_steps_hides_neither() {
    let mut recording = Recording::new();
    recording.marker("prefill", 0, 100).marker("request 7", 50, 400).marker("decode", 200, 300);
    recording.kernel("a", 60, 500, 510).kernel("b", 150, 510, 520).kernel("c", 250, 520, 530);
    let analysis = recording.analyse();
    assert_eq!(
        attribution(&analysis),
        [(Some("prefill"), Some(1)), (None, None), (Some("decode"), Some(2))]
    );
}

#[test]
fn the_steps_inside_a_loop_marker_are_the_steps() {
    let mut recording = Recording::new();
    recording.marker("decode", 0, 100).marker("decode step 0", 10, 20).marker(
        "Decode_step_1",
        30,
        40,
    );
    recording.marker("decode_attention", 11, 13).marker("decode_mlp", 14, 16);
    recording
        .kernel("a", 12, 200, 210)
        .kernel("b", 15, 210, 220)
        .kernel("c", 25, 220, 230)
        .kernel("a", 35, 230, 240);
    let in_step = |number| (Some("decode"), number);
    assert_eq!(attribution(&recording.analyse()), [Some(1), Some(1), None, Some(2)].map(in_step));
}

#[test]
fn the_users_phases_win_from_inside_and_from_outside() {
    let record = || {
        let mut recording = Recording::new();
        recording.marker("generate", 0, 100).marker("decode", 10, 50).marker("sampler", 30, 40);
        recording.kernel("a", 20, 200, 210).kernel("b", 35, 210, 220);
        recording
    };
    let inside = record().analyse_with_phases(&["sampling=^sampl"]);
    assert_eq!(attribution(&inside), [(Some("decode"), Some(1)), (Some("sampling"), Some(2))]);
    let outside = record().analyse_with_phases(&["all=gen"]);
    assert_eq!(attribution(&outside), [(Some("all"), Some(1)); 2]);
    assert_eq!(
        warnings(&record().analyse_with_phases(&["typo=genrate"])),
        ["phase_matches_nothing"]
    );
}

#[test]
fn time_windows_are_used_only_without_links_and_say_so() {
    let mut recording = Recording::new();
    recording.marker("prefill", 0, 100).marker("decode", 100, 200);
    recording.op("a", Link::NONE, 50, 150).op("b", Link::NONE, 150, 160).op(
        "c",
        Link::NONE,
        200,
        210,
    );
    let analysis = recording.analyse();
    assert_eq!(
        attribution(&analysis),
        [(Some("prefill"), Some(1)), (Some("decode"), Some(2)), (None, None)]
    );
    assert!(analysis.steps().iter().all(|step| step.method == "window"));
    assert_eq!(warnings(&analysis), ["steps_by_window"]);

    let mut recording = Recording::new();
    recording.marker("decode", 0, 100).kernel("a", 10, 20, 30).op("unlinked", Link::NONE, 40, 50);
    assert_eq!(attribution(&recording.analyse()), [(Some("decode"), Some(1)), (None, None)]);
}

#[test]
fn ranks_that_share_an_unlinked_file_do_not_split_each_others_steps() {
    let mut recording = Recording::new();
    for gpu in 0..2 {
        recording.on(gpu, 0).marker("decode", i64::from(gpu) * 20, 100 + i64::from(gpu) * 20);
        recording.op("a", Link::NONE, 10, 30).op("b", Link::NONE, 50, 60);
    }
    assert_eq!(attribution(&recording.analyse()), [(Some("decode"), Some(1)); 4]);
}
