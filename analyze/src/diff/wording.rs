//! The comparison in words, the same in the terminal and on the page.

use std::fmt;

use super::{Diff, DiffNote, DiffRun, DiffSummary};
use crate::units::{self, signed_duration, signed_percent};

pub(super) const VERDICTS: [&str; 3] = ["improved", "unchanged", "regressed"];
/// An interval that reaches beyond this cannot vouch for "unchanged".
const WIDE_PERCENT: f64 = 5.0;

impl Diff {
    /// The verdict, as one short sentence.
    pub fn headline(&self) -> String {
        let summary = &self.summary;
        let change = summary.change_percent.unwrap_or(0.0);
        let (size, unit) = (units::percent(change.abs()), self.unit());
        match summary.verdict {
            "regressed" => format!("Regressed: B takes {size} longer {unit}."),
            "improved" => format!("Improved: B takes {size} less time {unit}."),
            "unchanged" => {
                format!("Unchanged: {} {unit}, within the noise.", signed_percent(change))
            }
            _ => "Incomparable: there is no verdict on these runs.".to_owned(),
        }
    }

    /// What the times are of, such as `per step`.
    pub fn unit(&self) -> &'static str {
        match self.summary.basis {
            Some("step") => "per step",
            Some("call") => "for the same calls",
            _ => "in total",
        }
    }

    /// What was compared with what, or why nothing could be.
    pub fn method(&self) -> String {
        let summary = &self.summary;
        let steps = |side: usize| self.runs[side].steps.unwrap_or(0);
        let why = match [steps(0), steps(1)] {
            [0, 0] => "neither run has steps",
            [0, _] => "A has no steps",
            [_, 0] => "B has no steps",
            _ => "there are too few whole steps",
        };
        match summary.basis {
            Some("step") => {
                let inferred = self.runs.iter().filter(|run| run.inferred == Some(true));
                let inferred = inferred.map(|run| run.run).collect::<Vec<_>>().join(" and ");
                let how = if inferred.is_empty() {
                    inferred
                } else {
                    format!(" The steps of {inferred} are inferred.")
                };
                format!(
                    "Compared per step, like with like, and with one mix of steps for both runs.{how}"
                )
            }
            Some("call") => format!(
                "Compared per call, since {why}. B did {:.2} times the work of A, and its times are scaled to A's.",
                summary.work_ratio.unwrap_or(1.0)
            ),
            Some(_) => format!(
                "Compared in total and per call, since {why} and both did the same amount of work."
            ),
            None => summary.reason.clone().unwrap_or_default(),
        }
    }

    /// How the gate went, if there is one.
    pub fn gate(&self) -> Option<String> {
        let (summary, limit) = (&self.summary, self.summary.fail_above_percent?);
        Some(match (summary.gate?, summary.verdict) {
            ("passed", _) => format!("Gate passed: no regression above {limit}% was found."),
            (_, "regressed") => format!("Gate failed: the regression is above {limit}%."),
            _ => "Gate failed: the runs cannot be compared.".to_owned(),
        })
    }
}

impl DiffRun {
    /// Such as `8 GPUs, 20,000 ops, 26 steps, 120 ms`.
    pub fn description(&self) -> String {
        let (Some(gpus), Some(ops)) = (self.gpus, self.ops) else {
            return "not analysed".to_owned();
        };
        let parts =
            [
                (self.synthetic == Some(true)).then(|| "synthetic".to_owned()),
                Some(self.model.as_ref().map_or_else(
                    || units::counted(gpus, "GPU"),
                    |model| format!("{gpus} × {model}"),
                )),
                Some(units::counted(ops, "op")),
                self.steps.filter(|&steps| steps > 0).map(|steps| units::counted(steps, "step")),
                self.span_ns.map(|span| units::duration(span as f64)),
                self.selection.as_ref().map(|selection| format!("only {selection}")),
            ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for DiffNote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.run {
            Some(run) => write!(out, "{run}: {} [{}]", self.text, self.code),
            None => out.write_str(&self.text),
        }
    }
}

pub(super) fn add_notes(diff: &mut Diff) {
    let mut notes = Vec::from_iter(noisy(&diff.summary));
    let (summary, floor) = (&diff.summary, diff.summary.noise_floor_percent);
    for row in &diff.phases {
        let (phase, change) =
            (&row.phase, row.change_percent.map(signed_percent).unwrap_or_default());
        let steps = format!("{} in A, {} in B", units::counted(row.a_steps, "step"), row.b_steps);
        if row.verdict == "incomparable" {
            notes.push((
                "phase_unmatched",
                format!("The runs have no like steps of {phase} ({steps}), so it is not compared."),
            ));
        } else if row.weight_percent.is_none() {
            notes.push(("phase_left_out", format!("The verdict leaves out {phase} ({change}): its steps are too few or too uneven to tell ({steps}).")));
        } else if row.verdict == "regressed" && summary.verdict != "regressed" {
            notes.push((
                "phase_regressed",
                format!("Though the whole did not regress, {phase} did ({change})."),
            ));
        }
    }
    if let Some((mix, whole)) = summary.mix_change_ns.zip(summary.a_ns)
        && mix.abs() as f64 > whole as f64 * floor / 100.0
    {
        let mix = signed_duration(mix as f64);
        notes.push(("mix_changed", format!("B has another mix of steps, which alone moves its mean step by {mix}. That is no part of the verdict.")));
    }
    let has_sizes = diff.mix.iter().any(|size| size.batch.or(size.tokens).is_some());
    if summary.basis == Some("step") && !has_sizes && summary.verdict != "unchanged" {
        notes.push(("sizes_unknown", "Batch and tokens are not known for both runs, so larger steps would look like slower ones.".to_owned()));
    }
    if let [Some(a), Some(b)] = [0, 1].map(|side| diff.runs[side].gpus)
        && a != b
    {
        notes.push((
            "gpus_differ",
            format!(
                "A ran on {} and B on {b}. Times are the mean of a run's GPUs.",
                units::counted(a, "GPU")
            ),
        ));
    }
    notes.into_iter().for_each(|(code, text)| diff.note(code, text));
}

fn noisy(summary: &DiffSummary) -> Option<(&'static str, String)> {
    let (low, high) = (summary.low_percent?, summary.high_percent?);
    let is_wide = high.max(-low) > WIDE_PERCENT.max(summary.noise_floor_percent);
    let [low, high] = [low, high].map(signed_percent);
    let text = format!(
        "The runs are too short or too noisy to rule out a change of {low} to {high}. Record more, or steadier, work."
    );
    (summary.verdict == "unchanged" && is_wide).then_some(("inconclusive", text))
}
