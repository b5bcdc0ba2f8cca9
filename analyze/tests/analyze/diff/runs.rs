//! A served model whose every time is known.

use rtl_analyze::Analysis;
use rtl_model::Severity;

use crate::support::Recording;

pub(super) const GEMM: &str = "Cijk_Alik_Bljk_BBS_BH_MT64x16x128_MI16x16x1";
pub(super) const ATTENTION: &str = "paged_attention_ll4mi_QKV";
pub(super) const LAYERS: i64 = 3;

/// With no noise, a step of size 1 has 900,000 ns of kernels, and then the host takes 100,000 ns.
#[derive(Clone)]
pub(super) struct Run {
    /// Each kernel's name and time in a step of size 1.
    pub(super) layer: Vec<(&'static str, i64)>,
    /// Each step's marker, and the factor on its kernels' times.
    pub(super) steps: Vec<(String, f64)>,
    pub(super) host_ns: i64,
    /// A step, and how much longer the host takes after it.
    pub(super) stall: Option<(usize, i64)>,
    /// By how much each kernel but a step's first starts before the last one ends.
    pub(super) overlap_ns: i64,
    pub(super) gpus: i32,
    /// The range of a step's relative noise, which all ranks share.
    pub(super) noise: f64,
    /// How much of one step's noise carries over to the next.
    pub(super) memory: f64,
    pub(super) seed: u64,
    pub(super) finding: Option<(&'static str, Severity)>,
}

pub(super) fn plain(phase: &str, steps: usize, factor: f64) -> Vec<(String, f64)> {
    vec![(phase.to_owned(), factor); steps]
}

pub(super) fn decodes(batch: i64, steps: usize) -> Vec<(String, f64)> {
    plain(&format!("step[DECODE bs={batch}]"), steps, 1.0 + batch as f64 / 32.0)
}

pub(super) fn prefill(tokens: i64, factor: f64) -> (String, f64) {
    (format!("step[EXTEND bs=1 toks={tokens}]"), factor * tokens as f64 / 100.0)
}

impl Run {
    pub(super) fn of(steps: Vec<(String, f64)>) -> Self {
        Self {
            layer: vec![
                ("rmsnorm_kernel", 20_000),
                (GEMM, 150_000),
                (ATTENTION, 100_000),
                ("act_and_mul_kernel", 30_000),
            ],
            steps,
            host_ns: 100_000,
            stall: None,
            overlap_ns: 0,
            gpus: 1,
            noise: 0.0,
            memory: 0.0,
            seed: 0,
            finding: None,
        }
    }

    pub(super) fn decoding(steps: usize) -> Self {
        Self::of(plain("decode", steps, 1.0))
    }

    pub(super) fn with(mut self, name: &str, ns: i64) -> Self {
        self.layer.iter_mut().find(|kernel| kernel.0 == name).unwrap().1 = ns;
        self
    }

    pub(super) fn analyse(&self) -> Analysis {
        let mut recording = Recording::new();
        for gpu in 0..self.gpus {
            let mut random = fastrand::Rng::with_seed(self.seed);
            let (mut now, mut drift) = (1 << 54, 0.0);
            for (index, (label, factor)) in self.steps.iter().enumerate() {
                drift = self.memory * drift + self.noise * (random.f64() - 0.5);
                let begin = now;
                now += self.overlap_ns;
                for (queue, &(name, ns)) in (0..LAYERS).flat_map(|_| (0..).zip(&self.layer)) {
                    let start = now - self.overlap_ns;
                    now = start + (ns as f64 * factor * (1.0 + drift)).round() as i64;
                    recording.on(gpu, queue).kernel(name, start - 10, start, now);
                }
                recording.marker(label, begin - 20, now);
                now += self.host_ns
                    + self.stall.filter(|stall| stall.0 == index).map_or(0, |stall| stall.1);
            }
        }
        if let Some((code, severity)) = self.finding {
            recording.part.health.record(code, severity, 1, "Ops are missing.");
        }
        recording.analyse()
    }
}
