use fastrand::Rng;
use rtl_analyze::Analysis;
use rtl_model::Link;

use crate::support::{Recording, warnings};

/// Names, and durations in microseconds.
type Kernels = &'static [(&'static str, i64)];

const PREFILL: Kernels = &[
    ("rms_norm_kernel", 80),
    ("Cijk_Alik_Bljk_MT256x256x64", 400),
    ("reshape_and_cache_kernel", 30),
    ("flash_fwd_kernel", 300),
    ("topk_kernel", 20),
    ("Cijk_Alik_Bljk_MT256x256x64", 700),
];
const DECODE: Kernels = &[
    ("rms_norm_kernel", 5),
    ("Cijk_Alik_Bljk_MT32x16x256", 15),
    ("reshape_and_cache_kernel", 4),
    ("paged_attention_v1_kernel", 30),
    ("topk_kernel", 5),
    ("Cijk_Alik_Bljk_MT32x16x256", 40),
];
const EMBEDDING: Kernels = &[("CopyHostToDevice", 5), ("embedding_kernel", 4)];
const SAMPLING: Kernels =
    &[("Cijk_Alik_Bljk_MT128x16x64", 90), ("argmax_kernel", 20), ("CopyDeviceToHost", 5)];

/// One GPU that runs a model, and remembers the phase and step of each op.
struct Model {
    recording: Recording,
    random: Rng,
    time: i64,
    depth: usize,
    before: Kernels,
    after: Kernels,
    /// How many more ops go unrecorded.
    unrecorded: usize,
    steps: usize,
    truth: Vec<(Option<&'static str>, Option<usize>)>,
}

impl Model {
    fn new(depth: usize, before: Kernels, after: Kernels) -> Self {
        let (recording, random) = (Recording::new(), Rng::with_seed(depth as u64));
        let truth = Vec::new();
        Self { recording, random, time: 0, depth, before, after, unrecorded: 0, steps: 0, truth }
    }

    fn run(&mut self, kernels: &[(&str, i64)], phase: Option<&'static str>) -> &mut Self {
        for &(name, micros) in kernels {
            let (start, end) = (self.time, self.time + micros * self.random.i64(900..1100));
            self.time = end + self.random.i64(500..1500);
            match self.unrecorded.checked_sub(1) {
                Some(left) => self.unrecorded = left,
                None => {
                    self.recording.kernel(name, start, start, end);
                    self.truth.push((phase, phase.map(|_| self.steps)));
                }
            }
        }
        self
    }

    fn steps(&mut self, count: usize, phase: &'static str, layer: &[(&str, i64)]) -> &mut Self {
        for _ in 0..count {
            self.run(&[self.before, &layer.repeat(self.depth), self.after].concat(), Some(phase));
            self.steps += 1;
        }
        self
    }

    fn pause(&mut self, micros: i64) -> &mut Self {
        self.time += micros * 1000;
        self
    }

    /// Requests of different lengths, with the host pausing before some steps.
    fn serve(&mut self, prefill: &[(&str, i64)], decode: &[(&str, i64)]) -> &mut Self {
        for (prefills, decodes) in [(1, 5), (2, 3), (1, 7)] {
            self.steps(prefills, "prefill", prefill).steps(2, "decode", decode).pause(200);
            self.steps(decodes, "decode", decode).pause(300);
        }
        self
    }

    fn marked(&mut self, name: &str, work: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.time;
        let end = work(self).time;
        self.recording.marker(name, start, end);
        self
    }

    #[track_caller]
    fn check(&mut self) -> Analysis {
        let analysis = self.recording.analyse();
        for (op, &expected) in self.truth.iter().enumerate() {
            let found = (analysis.phase_of(op), analysis.step_of(op));
            assert_eq!(found, expected, "op {op}, depth {}", self.depth);
        }
        assert!(warnings(&analysis).is_empty());
        analysis
    }

    #[track_caller]
    fn check_nothing_is_claimed(&mut self) {
        self.truth.fill((None, None));
        assert!(self.check().health().is_empty());
    }
}

/// `layer` with another name for its attention, and for its cache write.
fn renamed(
    layer: Kernels,
    attention: &'static str,
    cache: &'static str,
) -> Vec<(&'static str, i64)> {
    let mut layer = layer.to_vec();
    (layer[3].0, layer[2].0) = (attention, cache);
    layer
}

fn unified(layer: Kernels) -> Vec<(&'static str, i64)> {
    renamed(layer, "kernel_unified_attention_2d", "reshape_and_cache_kernel")
}

fn notes(analysis: &Analysis) -> Vec<(&str, i64)> {
    analysis.health().iter().map(|row| (row.code, row.occurrences)).collect()
}

#[test]
fn steps_are_cut_at_whichever_kernels_run_once() {
    const UNKNOWN: Kernels = &[("finish_up", 9)];
    for depth in [4, 7, 32] {
        for (before, after) in
            [(EMBEDDING, SAMPLING), (EMBEDDING, &[]), (&[], SAMPLING), (&[], UNKNOWN), (&[], &[])]
        {
            let analysis = Model::new(depth, before, after).serve(PREFILL, DECODE).check();
            assert!(
                analysis.steps().iter().all(|s| s.method == "inferred" && s.excluded.is_none())
            );
            assert_eq!(notes(&analysis), [("steps_inferred", 25)]);
        }
    }
}

#[test]
fn a_model_of_one_or_two_layers_is_cut_at_its_choice_of_token() {
    for depth in [1, 2] {
        Model::new(depth, EMBEDDING, SAMPLING).serve(PREFILL, DECODE).check();
    }
}

#[test]
fn layers_of_several_kinds_are_not_steps() {
    let linear =
        [("rms_norm_kernel", 5), ("gemv_kernel", 9), ("gated_delta_net", 9), ("gemv_kernel", 9)];
    let group = |layer| [&linear.repeat(3), &[("index_select_kernel", 2)][..], layer].concat();
    Model::new(6, EMBEDDING, SAMPLING).serve(&group(PREFILL), &group(DECODE)).check();
}

#[test]
fn a_step_with_both_kinds_of_attention_is_mixed() {
    let with_decode = |micros| [PREFILL, &[(DECODE[3].0, micros)]].concat();
    let mut model = Model::new(8, EMBEDDING, SAMPLING);
    model.steps(1, "prefill", &with_decode(2)).steps(4, "decode", DECODE);
    model.steps(2, "mixed", &with_decode(30)).steps(4, "decode", DECODE).check();
}

#[test]
fn durations_decide_where_one_attention_kernel_serves_both_phases() {
    let model = || Model::new(8, EMBEDDING, SAMPLING);
    model().serve(&unified(PREFILL), &unified(DECODE)).check();
    model().steps(5, "decode", &unified(DECODE)).check();
    model().steps(5, "prefill", &unified(PREFILL)).check();
}

#[test]
fn start_up_is_in_no_step_and_a_pause_for_requests_is_a_wait() {
    let mut model = Model::new(8, EMBEDDING, SAMPLING);
    model.run(&[("CopyHostToDevice", 900); 400], None).pause(2_000_000);
    let analysis = model.serve(PREFILL, DECODE).pause(900_000).serve(PREFILL, DECODE).check();
    let waiting = analysis.steps().iter().filter(|step| step.wait_ns > Some(0));
    let waits: Vec<_> =
        waiting.map(|step| (step.number, step.wait_ns.unwrap() / 1_000_000)).collect();
    assert_eq!(waits, [(25, 900)]);
}

#[test]
fn a_trace_that_starts_in_mid_step_is_still_cut_between_steps() {
    for (before, after) in [(EMBEDDING, SAMPLING), (&[], &[])] {
        let mut model = Model::new(12, before, after);
        model.unrecorded = before.len() + 6 * DECODE.len();
        let analysis = model.steps(3, "decode", DECODE).serve(PREFILL, DECODE).check();
        let excluded: Vec<_> = analysis.steps().iter().map(|step| step.excluded).collect();
        assert_eq!(excluded[..2], [Some("partial"), None]);
    }
}

#[test]
fn inferred_steps_under_a_warmup_marker_are_warmup() {
    let mut model = Model::new(4, EMBEDDING, SAMPLING);
    let analysis = model
        .marked("warmup", |model| model.steps(2, "decode", DECODE))
        .serve(PREFILL, DECODE)
        .check();
    let warmup = analysis.steps().iter().filter(|step| step.excluded == Some("warmup"));
    assert_eq!(warmup.map(|step| step.number).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn other_work_gets_no_prefill_or_decode() {
    let forward = renamed(PREFILL, "attn_fwd", "gelu_kernel");
    let mut training = Model::new(8, EMBEDDING, SAMPLING);
    for _ in 0..5 {
        training
            .steps(1, "", &forward)
            .run(&[("nll_loss_forward", 9), ("embedding_kernel", 4)], None);
        training.run(&[("attn_bwd", 600), (PREFILL[1].0, 900)].repeat(8), None);
        training.run(&[("fused_adam", 300)], None).pause(200);
    }
    training.check_nothing_is_claimed();

    let small = renamed(DECODE, "attn_fwd", "gelu_kernel");
    Model::new(8, EMBEDDING, SAMPLING).serve(&forward, &small).check_nothing_is_claimed();
    let solver = [("stencil", 90), ("rocblas_gemv", 20), ("norm_kernel", 5)];
    Model::new(10, &[], &[("argmax_kernel", 3)]).serve(&solver, &solver).check_nothing_is_claimed();
    for benchmark in [&DECODE[3..4], &[DECODE[1], DECODE[3]]] {
        Model::new(10, &[], &[]).serve(benchmark, benchmark).check_nothing_is_claimed();
    }
}

#[test]
fn one_pass_is_too_short_to_tell() {
    Model::new(32, EMBEDDING, SAMPLING).steps(1, "decode", DECODE).check_nothing_is_claimed();
    Model::new(32, &[], &[]).steps(1, "prefill", PREFILL).check_nothing_is_claimed();
}

#[test]
fn a_marker_around_a_decode_loop_is_split() {
    for (before, after) in [(EMBEDDING, SAMPLING), (&[], &[])] {
        let mut model = Model::new(6, before, after);
        for tokens in [5, 9] {
            model.marked("prefill", |model| model.steps(1, "prefill", PREFILL));
            model.marked("decode", |model| model.steps(tokens, "decode", DECODE));
        }
        let analysis = model.check();
        let methods: Vec<_> =
            analysis.steps().iter().map(|step| (step.method, step.marker_id)).collect();
        assert_eq!(
            methods[..3],
            [("launch", Some(1)), ("inferred", Some(2)), ("inferred", Some(2))]
        );
        assert_eq!(notes(&analysis), [("loop_split", 14)]);
    }
}

#[test]
fn a_loop_of_unknown_kernels_is_split_at_the_hosts_pauses() {
    let mut model = Model::new(6, &[], &[]);
    model.marked("decode", |model| {
        (0..7).fold(model, |model, _| model.steps(1, "decode", &[("a", 9), ("b", 20)]).pause(90))
    });
    assert_eq!(model.check().steps().len(), 7);
}

#[test]
fn a_marker_around_one_step_is_not_split_into_layers() {
    let mut model = Model::new(8, &[], &[]);
    for _ in 0..6 {
        model.marked("decode", |model| {
            model
                .run(&DECODE.repeat(8), Some("decode"))
                .pause(200)
                .steps(1, "decode", DECODE)
                .pause(200)
        });
    }
    assert!(notes(&model.check()).is_empty());
}

#[test]
fn any_order_of_kernels_gives_consistent_steps() {
    let kernels = [PREFILL, DECODE, EMBEDDING, SAMPLING].concat();
    let mut with_steps = 0;
    for seed in 0..300 {
        let (mut random, mut recording, mut time) = (Rng::with_seed(seed), Recording::new(), 0);
        for _ in 0..random.usize(1..12) {
            let from = random.usize(..kernels.len());
            let layer = &kernels[from..random.usize(from..kernels.len()) + 1];
            for (name, _) in layer.repeat(random.usize(1..9)) {
                time += if random.u8(..20) == 0 { 90_000 } else { random.i64(0..900) };
                recording.op(name, Link::NONE, time, time + random.i64(0..2000));
            }
        }
        if random.bool() {
            recording.marker("decode", random.i64(0..=time / 2), time);
        }
        let analysis = recording.analyse();
        let ops = analysis.trace().ops.rows().filter(|&op| analysis.step_of(op).is_some());
        assert_eq!(analysis.steps().iter().map(|step| step.ops).sum::<i64>(), ops.count() as i64);
        assert!(analysis.steps().iter().all(|step| step.ops > 0 && step.wait_ns <= step.period_ns));
        with_steps += usize::from(analysis.steps().len() > 1);
    }
    assert!(with_steps > 30, "{with_steps}");
}
