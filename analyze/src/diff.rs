//! Compares two sides: A, the baseline, and B, the candidate. `docs/reference/diff.md` gives the method.
//!
//! Whatever the basis, every step or call gets a weight, such that all recordings do the same work.
//! Every figure is a sum with those weights, which is why the parts add up to the whole.
//!
//! Runs are incomparable if a side has an error in `health`, or a warning that ops may be missing
//! and over 1% fewer of them for the same work. Per step the latter holds only if that side would
//! come out the faster, since a period includes the kernels that were not recorded. Runs are
//! related if each has 30% of its time and calls in kernels that they share by symbol or stem, if
//! their operators agree, or if they spread 60% alike over at least three known categories. The last
//! two rules admit one model on two makes of GPU, but also two different models, so they add a note.

mod breakdown;
mod by_call;
mod by_step;
mod comparable;
mod interval;
mod like_steps;
mod measured;
mod mix;
mod pairing;
mod parts;
mod rewrites;
mod rows;
mod shapes;
mod side;
mod step_costs;
mod verdict;
mod wording;

pub use rows::{
    DiffCategory, DiffKernel, DiffMix, DiffNote, DiffPart, DiffPhase, DiffRun, DiffSummary,
};

use crate::{Analysis, DiffExplanation, DiffMetric, counters, threads};
use parts::Parts;
use side::Side;

const SIDES: [&str; 2] = ["A", "B"];

/// What the rows of a comparison are. The verdict does not depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum By {
    #[default]
    Kernel,
    Operator,
    Region,
}

impl By {
    pub const ALL: [Self; 3] = [Self::Kernel, Self::Operator, Self::Region];

    pub fn as_str(self) -> &'static str {
        ["kernel", "operator", "region"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct DiffOptions {
    /// Without a choice, it is by operator where the kernels differ and the operators agree.
    pub by: Option<By>,
    /// A change of no more than this is no change.
    pub noise_floor_percent: f64,
    /// The gate passes only if the change is shown to be no larger.
    pub fail_above_percent: Option<f64>,
    /// The names in A and in B of kernels that the user says are one.
    pub pairs: Vec<[String; 2]>,
}

impl Default for DiffOptions {
    fn default() -> Self {
        Self { by: None, noise_floor_percent: 2.0, fail_above_percent: None, pairs: Vec::new() }
    }
}

/// A recording, or why it could not be read.
pub type Attempt<'a> = Result<&'a Analysis, &'a str>;

/// What changed from A to B. Runs that cannot be compared have only `summary`, `runs` and `notes`,
/// and `mix` where that is the reason.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub summary: DiffSummary,
    pub runs: Vec<DiffRun>,
    pub notes: Vec<DiffNote>,
    pub phases: Vec<DiffPhase>,
    pub mix: Vec<DiffMix>,
    /// Largest change first, like `categories`.
    pub kernels: Vec<DiffKernel>,
    /// The kernels of each of `phases`, per step of that phase.
    pub phase_kernels: Vec<DiffKernel>,
    pub categories: Vec<DiffCategory>,
    pub by: By,
    /// Each followed by its shapes. Empty unless both sides have operators.
    pub operators: Vec<DiffPart>,
    /// Each followed by those within it. Empty unless the comparison is by region.
    pub regions: Vec<DiffPart>,
    /// From hardware counters, which compare even where times do not.
    pub metrics: Vec<DiffMetric>,
    pub explanations: Vec<DiffExplanation>,
    /// Whether B has A's very timings, as a copy does.
    is_copy: bool,
    /// Whether too many steps have no like on the other side.
    has_unmatched_steps: bool,
    /// Whether B pauses for longer than A between steps that are only inferred.
    has_unexplained_pauses: bool,
}

impl Diff {
    pub fn of(a: &Analysis, b: &Analysis, options: &DiffOptions) -> Self {
        Self::of_recordings([&[Ok(a)], &[Ok(b)]], options)
    }

    /// Each side has at least one recording. Further ones are repeats of the same work.
    pub fn of_recordings(attempts: [&[Attempt<'_>]; 2], options: &DiffOptions) -> Self {
        let mut diff = Self::default();
        for (run, warnings) in on_both(|side| comparable::describe(side, attempts[side])) {
            diff.runs.push(run);
            diff.notes.extend(warnings);
        }
        let own_notes = diff.notes.len();
        let compared = comparable::usable(attempts).and_then(|runs| diff.compare(runs, options));
        if let Err(reason) = compared {
            diff.notes.truncate(own_notes);
            let summary = DiffSummary {
                verdict: "incomparable",
                reason: Some(reason),
                similarity_percent: diff.summary.similarity_percent,
                gate: options.fail_above_percent.map(|_| "failed"),
                ..DiffSummary::default()
            };
            diff = Self {
                summary,
                runs: diff.runs,
                notes: diff.notes,
                mix: diff.mix,
                ..Self::default()
            };
        }
        if let [[Ok(a), ..], [Ok(b), ..]] = attempts {
            (diff.explanations, diff.metrics) = counters::compare(a, b, &diff.kernels);
        }
        diff.summary.by = diff.by.as_str();
        diff.summary.noise_floor_percent = options.noise_floor_percent;
        diff.summary.fail_above_percent = options.fail_above_percent;
        diff
    }

    /// The error is why the runs cannot be compared.
    fn compare(&mut self, runs: [Vec<&Analysis>; 2], options: &DiffOptions) -> Result<(), String> {
        let runs = side::without_copies(runs, self);
        let mut parts = Parts::new(options.by, &runs);
        let mut sides = runs.map(|runs| Side::of(runs, &mut parts));
        sides.iter_mut().for_each(|side| side.parts = parts.len());
        rewrites::mark(&mut sides, &options.pairs)?;
        comparable::check_ranks(&sides)?;
        comparable::check_phases(&sides)?;
        let comparison = by_step::compare(&sides, self)?;
        let comparison = comparison.unwrap_or_else(|| by_call::compare(&sides, None, self));
        comparable::check_related(&sides, &comparison, parts.operators_agree, self)?;
        shapes::check(&sides, &comparison)?;
        breakdown::fill(&sides, &comparison, options.noise_floor_percent, self)?;
        parts.fill(&comparison, options.by, options.noise_floor_percent, self);
        verdict::decide(&comparison, options, self);
        comparable::check_losses(&sides, &comparison, self)?;
        wording::add_notes(self, options.noise_floor_percent);
        Ok(())
    }

    fn note(&mut self, code: &'static str, text: impl Into<String>) {
        self.notes.push(DiffNote { code, run: None, text: text.into() });
    }
}

fn on_both<T: Send>(work: impl Fn(usize) -> T + Sync) -> [T; 2] {
    threads::both(|| work(0), || work(1)).into()
}
