//! Predictions against second runs of a simulated machine.

mod simulator;

use fastrand::Rng;
use rtl_analyze::{Analysis, Change, Finding, Selection, WhatIf};
use rtl_model::Link;

use crate::support::Recording;
use simulator::Order::{self, *};
use simulator::{Machine, US};

const NAMES: [&str; 3] = ["alpha", "beta", "gamma"];

fn span(analysis: &Analysis) -> i64 {
    analysis.overview().span_ns.unwrap()
}

fn speedup(text: &str) -> Change {
    Change { speedups: vec![text.parse().unwrap()], ..Change::default() }
}

/// How far off the prediction for `change` is from the run of `changed`, in percent.
fn error(machine: &Machine, program: &[Order], change: &Change, changed: &Machine) -> f64 {
    let predicted = machine.run(program).what_if(change).unwrap().run.after_ns;
    100.0 * (predicted as f64 / span(&changed.run(program)) as f64 - 1.0).abs()
}

/// Says how far off the prediction is, in percent, and gives it.
fn faster(machine: &Machine, program: &[Order], name: &'static str, factor: f64) -> (f64, WhatIf) {
    let change = speedup(&format!("{name}={factor}"));
    let changed = Machine { speedup: Some((name, factor)), ..machine.clone() };
    (error(machine, program, &change, &changed), machine.run(program).what_if(&change).unwrap())
}

fn random_program(random: &mut Rng, ranks: usize) -> Vec<Order> {
    let mut step = Vec::from(NAMES.map(|name| Kernel(name, 0, random.i64(20..600) * US)));
    for _ in 0..random.usize(3..12) {
        let (name, ns) = (NAMES[random.usize(..3)], random.i64(10..800) * US);
        match random.u8(..12) {
            0..3 => step.push(Work(ns)),
            3..5 => step.push(Kernel(name, 0, ns)),
            5 => step.push(Graph(name, random.usize(3..20), ns / 8)),
            6 | 7 => step.extend([
                StreamWait(1, 0),
                Kernel(name, 1, ns),
                Kernel("beta", 0, 300 * US),
                StreamWait(0, 1),
                Kernel(name, 0, 20 * US),
            ]),
            8 => step.push([SyncStream(0), SyncDevice, Poll, Copy(30 * US)][random.usize(..4)]),
            _ => step.extend((ranks > 1).then_some(AllReduce(40 * US))),
        }
    }
    step.extend((ranks > 1).then_some(AllReduce(40 * US)));
    step.repeat(12)
}

#[test]
fn predictions_meet_second_runs_of_random_programs() {
    let mut errors = Vec::new();
    for seed in 0..64 {
        let random = &mut Rng::with_seed(seed);
        let ranks = [1, 1, 3][random.usize(..3)];
        let slowness = Vec::from_iter((0..ranks).map(|_| (random.i64(0..30), random.i64(0..60))));
        let machine =
            Machine { ranks, seed, slowness, names_events: random.bool(), ..Machine::default() };
        let program = random_program(random, ranks);
        let (name, factor) = (NAMES[random.usize(..3)], [0.5, 1.5, 2.0, 10.0][random.usize(..4)]);
        let free_host = random.u8(..4) == 0;
        let change = Change { free_host, ..speedup(&format!("{name}={factor}")) };
        let changed = Machine { speedup: Some((name, factor)), free_host, ..machine.clone() };
        errors.push((error(&machine, &program, &change, &changed), seed));

        let recorded = machine.run(&program);
        assert_eq!(recorded.what_if(&Change::default()).unwrap().run.saved_ns, 0, "seed {seed}");
        let path = recorded.critical_path().unwrap();
        assert!(path.array_windows().all(|[a, b]| a.end_ns == b.start_ns), "seed {seed}");
        let length: i64 = path.iter().map(|it| it.duration_ns).sum();
        assert!((0..20 * US).contains(&(span(&recorded) - length)), "seed {seed}");
    }
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(
        errors[errors.len() / 2].0 < 0.1 && errors[errors.len() - 1].0 < 1.0,
        "{:?}",
        &errors[errors.len() - 8..]
    );
}

#[test]
fn a_faster_kernel_buys_only_what_the_host_allows() {
    let program = |work| [Work(work * US), Kernel("alpha", 0, 400 * US)].repeat(100);
    let (off, hidden) = faster(&Machine::default(), &program(600), "alpha", 4.0);
    assert!(off < 0.5 && hidden.run.saved_percent < Some(1.0), "{off} {:?}", hidden.run);
    let (off, capped) = faster(&Machine::default(), &program(300), "alpha", 4.0);
    assert!(
        off < 0.5 && (20.0..28.0).contains(&capped.run.saved_percent.unwrap()),
        "{off} {:?}",
        capped.run
    );
    assert_eq!(capped.run.limit_kind, Some("host"));
}

#[test]
fn time_that_the_host_is_blocked_is_not_repeated() {
    for wait in [SyncStream(0), SyncDevice, Poll, Copy(20 * US)] {
        let program = [Work(100 * US), Kernel("alpha", 0, 900 * US), wait].repeat(20);
        let (off, prediction) = faster(&Machine::default(), &program, "alpha", 3.0);
        assert!(off < 2.0 && prediction.run.saved_percent > Some(50.0), "{wait:?}: {off}");
    }
    let full_queue = Machine { queue_depth: Some(100), ..Machine::default() };
    let (off, _) = faster(&full_queue, &[Kernel("alpha", 0, 90 * US)].repeat(1500), "alpha", 3.0);
    assert!(off < 1.0, "{off}");
}

#[test]
fn a_kernel_beside_a_longer_one_buys_nothing_until_it_is_the_longer() {
    let fork = [StreamWait(1, 0), Kernel("beta", 1, 300 * US), Kernel("alpha", 0, 900 * US)];
    let program = [&fork[..], &[StreamWait(0, 1), Kernel("gamma", 0, 50 * US)]].concat().repeat(20);
    for names_events in [false, true] {
        let machine = Machine { names_events, ..Machine::default() };
        assert_eq!(faster(&machine, &program, "beta", 2.0).1.run.saved_ns, 0);
        let (off, prediction) = faster(&machine, &program, "alpha", 9.0);
        assert!(off < 1.0 && prediction.run.limit_name.as_deref() == Some("beta"), "{off}");

        let recorded = Machine { speedup: Some(("alpha", 9.0)), ..machine }.run(&program);
        let inferred = recorded.critical_path().unwrap().iter().filter(|it| it.inferred).count();
        assert_eq!(inferred, if names_events { 0 } else { 39 });
    }
}

fn finding<'a>(analysis: &'a Analysis, code: &str) -> &'a Finding {
    analysis.findings().iter().find(|it| it.code == code).unwrap()
}

#[test]
fn balancing_spreads_a_late_ranks_kernels_or_host_work() {
    let on_gpu = [Kernel("alpha", 0, 1000 * US), AllReduce(50 * US)].repeat(40);
    let on_host = [Work(1000 * US), Kernel("alpha", 0, 50 * US), AllReduce(50 * US)];
    let programs = [
        (on_gpu, (90, 0)),
        (on_host.repeat(40), (0, 90)),
        ([&on_host[..], &[SyncDevice]].concat().repeat(40), (0, 90)),
    ];
    for (program, late @ (kernels, host)) in programs {
        let machine = |slowness| Machine { ranks: 3, slowness, ..Machine::default() };
        let uneven = machine(vec![(0, 0), late, (0, 0)]);
        let balance = Change { balance_ranks: true, ..Change::default() };
        // The second runs still have their jitter, of which a replay takes some away.
        let off = error(&uneven, &program, &balance, &machine(vec![(kernels / 3, host / 3); 3]));
        assert!(off < 6.0, "balanced {late:?}: {off}");
        let fix = Change { fixed_ranks: vec![1], ..Change::default() };
        let off = error(&uneven, &program, &fix, &machine(vec![]));
        assert!(off < 4.0, "fixed {late:?}: {off}");

        let recorded = uneven.run(&program);
        let on_late: f64 = recorded
            .critical_split()
            .unwrap()
            .iter()
            .filter(|it| it.gpu == 1)
            .filter_map(|it| it.percent)
            .sum();
        assert!(on_late > 95.0, "{on_late}");
        let straggler = finding(&recorded, "straggler");
        assert_eq!(straggler.gain_ns, Some(recorded.what_if(&fix).unwrap().run.saved_ns));
        let named =
            ["alpha takes", "It is idle for"].map(|cause| straggler.evidence.contains(cause));
        assert_eq!(named, [kernels > 0, host > 0], "{}", straggler.evidence);
    }
}

#[test]
fn findings_are_ranked_by_gain_and_not_by_time() {
    // The kernel takes most of the time, but the host is always later.
    let recorded =
        Machine::default().run(&[Work(1000 * US), Kernel("alpha", 0, 700 * US)].repeat(100));
    let [host, kernel] = recorded.findings() else { panic!("{:#?}", recorded.findings()) };
    assert_eq!([host.code, kernel.code], ["late_host", "dominant_kernel"]);
    assert!(host.at_stake_ns < kernel.at_stake_ns && kernel.gain_percent < Some(0.5));
    assert!((28.0..32.0).contains(&host.gain_percent.unwrap()), "{host:?}");
    assert!(kernel.prediction.as_ref().unwrap().contains("the host is the limit"), "{kernel:?}");
}

#[test]
fn a_replay_of_some_ranks_says_what_it_assumes_and_leaves_stragglers_alone() {
    let program = [Kernel("alpha", 0, 1000 * US), AllReduce(200 * US)].repeat(40);
    let slowness = vec![(0, 0), (90, 0), (0, 0)];
    let all = Machine { ranks: 3, slowness, ..Machine::default() }.run(&program);
    let some = |gpus| all.select(&Selection { gpus, ..Selection::default() }).unwrap();
    let (alone, one, two) = (Machine::default().run(&program), some(vec![1]), some(vec![0, 1]));
    for (run, is_assumed) in [(&all, false), (&alone, true), (&one, true), (&two, true)] {
        let sentence = finding(run, "dominant_kernel").prediction.as_ref().unwrap();
        assert!(sentence.contains("of the run"), "{sentence}");
        assert_eq!(sentence.contains("if the other ranks gain alike"), is_assumed, "{sentence}");
        assert_eq!(run.what_if(&speedup("alpha=2")).unwrap().notes.len(), usize::from(is_assumed));
    }
    let predicts = |run| finding(run, "straggler").prediction.is_some();
    assert_eq!([&all, &one, &two].map(predicts), [true, false, false]);
}

#[test]
fn without_launches_the_range_holds_either_truth() {
    let waits = [Work(300 * US), Kernel("alpha", 0, 700 * US), SyncDevice].repeat(50);
    let runs_on = [Work(1000 * US), Kernel("alpha", 0, 700 * US)].repeat(50);
    let machine = Machine { hides_calls: true, ..Machine::default() };
    for (program, is_best) in [(waits, true), (runs_on, false)] {
        let (_, WhatIf { run, notes, .. }) = faster(&machine, &program, "alpha", 2.0);
        let truth = run.before_ns
            - span(&Machine { speedup: Some(("alpha", 2.0)), ..machine.clone() }.run(&program));
        assert!(
            run.saved_ns > 10 * run.least_saved_ns && notes[0].contains("Record the HIP calls")
        );
        assert!(
            truth.abs_diff(if is_best { run.saved_ns } else { run.least_saved_ns }) < 50_000,
            "{truth} {run:?}"
        );
        assert!(machine.run(&program).findings().iter().all(|it| it.gain_ns.is_none()));
    }
}

#[test]
fn a_selection_keeps_the_gain_of_each_of_its_stretches() {
    let mut recording = Recording::new();
    for step in 0..10 {
        let (at, phase) = (step * 2000 * US, ["prefill", "decode"][step as usize % 2]);
        recording.marker(phase, at, at + 1900 * US);
        recording.kernel("alpha", at + US, at + 10 * US, at + 1000 * US).kernel(
            "beta",
            at + 5 * US,
            at + 1002 * US,
            at + 1800 * US,
        );
        recording.call("hipDeviceSynchronize", at + 20 * US, at + 1810 * US);
    }
    let whole = recording.analyse();
    let decode =
        whole.select(&Selection { phases: vec!["decode".into()], ..Selection::default() }).unwrap();
    let WhatIf { run, phases, .. } = decode.what_if(&speedup("alpha=2")).unwrap();
    assert_eq!((run.before_ns, run.saved_ns), (span(&decode), 5 * 495 * US));
    assert_eq!(phases[0].step_saved_ns, 495e3);
    assert_eq!(
        decode.critical_path().unwrap().iter().map(|it| it.duration_ns).sum::<i64>(),
        span(&decode)
    );
}

#[test]
fn a_blocking_copy_on_its_own_engine_follows_the_kernel_before_it() {
    let mut recording = Recording::new();
    for at in (0..10).map(|step| step * 4000 * US) {
        recording.on(0, 0).kernel("alpha", at, at + 10 * US, at + 2000 * US);
        let call = recording.call("hipMemcpyWithStream", at + 20 * US, at + 3010 * US);
        recording.on(0, 1).op("CopyDeviceToHost", call, at + 2005 * US, at + 3000 * US);
    }
    let run = recording.analyse().what_if(&speedup("alpha=2")).unwrap().run;
    assert_eq!(run.saved_ns, 10 * 995 * US);
}

#[test]
fn a_lead_from_before_the_trace_is_not_spent() {
    // The host launches a kernel every 600 µs, and is 50 ms ahead.
    let mut recording = Recording::new();
    for op in 0..20 {
        let start = (50_000 + op * 1000) * US;
        recording.kernel("alpha", op * 600 * US, start, start + 998 * US);
    }
    let analysis = recording.analyse();
    assert_eq!(analysis.what_if(&Change::default()).unwrap().run.saved_ns, 0);
    let WhatIf { run, split, .. } = analysis.what_if(&speedup("alpha=10")).unwrap();
    // Without its lead, it launches the second kernel just in time, and the rest at its own pace.
    assert!(run.after_ns.abs_diff((1000 + 18 * 600 + 100) * US) < 20_000, "{run:?}");
    // The last launch was queued for 58 ms, which is no latency.
    assert!(split[0].kind == "host" && split[0].percent > Some(98.0), "{split:?}");
}

#[test]
fn what_is_left_of_a_free_host_is_its_start_up() {
    let mut recording = Recording::new();
    recording.kernel("alpha", 0, 10 * US, 20 * US);
    recording.on(1, 0).call("hipMalloc", 0, 5000 * US);
    recording.kernel("alpha", 5000 * US, 5010 * US, 5020 * US);
    let change = Change { free_host: true, ..Change::default() };
    let limit = recording.analyse().what_if(&change).unwrap().run.limit().unwrap();
    assert!(limit.starts_with("the host's start-up is the limit"), "{limit}");
}

#[test]
fn a_host_that_keeps_the_gpu_busy_is_not_called_the_limit() {
    let program = [Work(1000 * US), Kernel("alpha", 0, 900 * US)].repeat(100);
    let run = Machine::default().run(&program).what_if(&Change::default()).unwrap().run;
    assert!((88.0..91.0).contains(&run.limit_busy_percent.unwrap()), "{run:?}");
    assert!(run.limit().unwrap().contains("though the GPU is busy for"), "{run:?}");
}

#[test]
fn a_change_that_another_overrides_applies_to_no_op() {
    let speedups = Vec::from(["alpha=0.5", ".=2"].map(|text| text.parse().unwrap()));
    let recorded = Machine::default().run(&[Kernel("alpha", 0, 900 * US)].repeat(10));
    let changes = recorded.what_if(&Change { speedups, ..Change::default() }).unwrap().changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|it| it.ops)), [Some(0), Some(10)]);
}

#[test]
fn launches_on_another_clock_are_ignored_and_that_is_said() {
    let mut recording = Recording::new();
    for at in (0..20).map(|op| op * 1000 * US) {
        recording.kernel("alpha", at + 5000 * US, at, at + 500 * US);
    }
    let WhatIf { run, notes, .. } = recording.analyse().what_if(&speedup("alpha=2")).unwrap();
    assert_eq!((run.least_saved_ns, run.saved_ns), (250 * US, 20 * 250 * US));
    assert!(notes[0].starts_with("Ops start before they were launched"), "{notes:?}");
}

#[test]
fn collectives_in_an_impossible_order_are_an_error() {
    let mut recording = Recording::new();
    for (gpu, groups) in [(0, [1, 2]), (1, [2, 1])] {
        for (at, group) in [0, 1000 * US].into_iter().zip(groups) {
            recording.on(gpu, 0).op("ncclDevKernel_AllReduce", Link::NONE, at, at + 100 * US);
            recording.part.process_groups.push((recording.part.ops[0].len() as i64, group));
        }
    }
    let analysis = recording.analyse();
    let message = analysis.what_if(&speedup(".=2")).err().unwrap().to_string();
    assert!(message.contains("op 1 on GPU 0 waits for a rank that waits for it"), "{message}");
    assert!(analysis.critical_path().is_err());
}
