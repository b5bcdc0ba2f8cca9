//! The slowest steps, and what made each slower than a typical one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::tables::table;
use crate::{Analysis, Step};

const LISTED_PER_PHASE: usize = 10;
/// Steps of one batch and size are compared among themselves if there are this many.
const MIN_PEERS: usize = 5;
/// A step that takes this many percent of the typical time is an outlier, not noise.
const OUTLIER_PERCENT: i64 = 150;

table! {
    /// The ten steps of each phase that most exceed a typical one, largest excess first. A step that
    /// was slow on several GPUs is listed once, for the GPU on which it was slowest.
    pub struct SlowStep in "slow_steps" {
        /// See `steps`.
        step_id: i64,
        /// As in `steps`.
        gpu: i64,
        /// As in `steps`.
        number: i64,
        /// As in `steps`.
        phase: String,
        /// As in `steps`.
        batch: Option<i64>,
        /// As in `steps`.
        tokens: Option<i64>,
        /// Its `period_ns - wait_ns`; for a GPU's last step, its duration.
        time_ns: i64,
        /// The median step that it is compared with: of the same GPU, phase, batch and tokens if there
        /// are five such, and otherwise of the same GPU and phase.
        typical_step_id: i64,
        /// That step's time.
        typical_ns: i64,
        /// `time_ns - typical_ns`.
        excess_ns: i64,
        /// The largest part of the excess: `kernels` (they ran longer, or there were more),
        /// `idle_inside` (gaps within the step) or `between_steps` (the time after its last op).
        cause: &'static str,
        /// That part.
        cause_ns: i64,
        /// For `kernels`, the short name of the one that grew most.
        kernel: Option<String>,
        /// By how much that kernel grew.
        kernel_ns: Option<i64>,
    }
}

pub(crate) struct SlowSteps {
    rows: Vec<SlowStep>,
    /// Steps that took half as long again as their true peers, on all GPUs, and their total excess.
    pub(crate) outliers: i64,
    pub(crate) outlier_excess_ns: i64,
    pub(crate) worst_outlier: Option<SlowStep>,
}

/// A step, and the one that it is compared with.
type Pair<'a> = (&'a Step, &'a Step);

fn time(step: &Step) -> i64 {
    step.cost_ns().unwrap_or(step.duration_ns)
}

fn excess((step, typical): Pair) -> i64 {
    time(step) - time(typical)
}

fn median<'a>(steps: &[&'a Step]) -> &'a Step {
    let mut steps = steps.to_vec();
    let middle = (steps.len() - 1) / 2;
    steps.select_nth_unstable_by_key(middle, |step| (time(step), step.id)).1
}

impl Analysis {
    pub fn slow_steps(&self) -> &[SlowStep] {
        &self.slow().rows
    }

    pub(crate) fn slow(&self) -> &SlowSteps {
        self.cache.slow_steps.get_or_init(|| {
            let (mut rows, mut outliers) = (Vec::new(), Vec::new());
            for phase in &self.step_table().phase_names {
                let steps: Vec<_> = self
                    .steps()
                    .iter()
                    .filter(|step| step.phase == *phase && step.excluded.is_none())
                    .collect();
                let mut pairs = Vec::new();
                for of_gpu in steps.chunk_by(|a, b| a.gpu == b.gpu) {
                    pair_with_peers(of_gpu, &mut pairs, &mut outliers);
                }
                pairs.sort_by_key(|&pair| Reverse(excess(pair)));
                let mut listed = HashSet::default();
                let distinct = pairs.into_iter().filter(|(step, _)| listed.insert(step.number));
                rows.extend(distinct.take(LISTED_PER_PHASE).map(|pair| self.explain(pair)));
            }
            rows.sort_by_key(|row| Reverse(row.excess_ns));
            SlowSteps {
                rows,
                outliers: outliers.len() as i64,
                outlier_excess_ns: outliers
                    .iter()
                    .map(|&pair| excess(pair))
                    .fold(0, i64::saturating_add),
                worst_outlier: outliers
                    .into_iter()
                    .max_by_key(|&pair| excess(pair))
                    .map(|pair| self.explain(pair)),
            }
        })
    }

    fn explain(&self, pair @ (step, typical): Pair) -> SlowStep {
        let growth = |part: fn(&Step) -> i64| part(step).saturating_sub(part(typical));
        let parts = [
            ("between_steps", growth(|step| time(step) - step.duration_ns)),
            ("idle_inside", growth(|step| step.duration_ns - step.busy_ns)),
            ("kernels", growth(|step| step.busy_ns)),
        ];
        let (cause, cause_ns) = parts.into_iter().max_by_key(|&(_, ns)| ns).unwrap_or_default();

        let mut by_name = BTreeMap::<_, i64>::new();
        for (step, sign) in [(step, 1), (typical, -1)].into_iter().filter(|_| cause == "kernels") {
            for op in self.ops_of(step) {
                *by_name.entry(self.trace.ops.name_key(op)).or_default() +=
                    sign * self.trace.ops.duration(op);
            }
        }
        let kernel = by_name.into_iter().max_by_key(|&(_, ns)| ns);
        SlowStep {
            step_id: step.id,
            gpu: step.gpu,
            number: step.number,
            phase: step.phase.clone(),
            batch: step.batch,
            tokens: step.tokens,
            time_ns: time(step),
            typical_step_id: typical.id,
            typical_ns: time(typical),
            excess_ns: excess(pair),
            cause,
            cause_ns,
            kernel: kernel.map(|(key, _)| self.names()[key].short.clone()),
            kernel_ns: kernel.map(|(_, ns)| ns),
        }
    }
}

/// Pairs those of `steps`, which share a GPU and a phase, that are slower than typical.
fn pair_with_peers<'a>(
    steps: &[&'a Step],
    pairs: &mut Vec<Pair<'a>>,
    outliers: &mut Vec<Pair<'a>>,
) {
    let overall = median(steps);
    let size = |step: &Step| (step.batch, step.tokens);
    let mut by_size = steps.to_vec();
    by_size.sort_by_key(|step| size(step));
    for peers in by_size.chunk_by(|a, b| size(a) == size(b)) {
        let has_peers = peers.len() >= MIN_PEERS;
        let typical = if has_peers { median(peers) } else { overall };
        // Prefills of unknown size differ by their prompts, which is nothing to fix.
        let comparable = has_peers && (typical.tokens.is_some() || typical.phase == "decode");
        for pair in peers.iter().map(|&step| (step, typical)).filter(|&pair| excess(pair) > 0) {
            if comparable
                && i128::from(time(pair.0)) * 100
                    >= i128::from(time(typical)) * i128::from(OUTLIER_PERCENT)
            {
                outliers.push(pair);
            }
            pairs.push(pair);
        }
    }
}
