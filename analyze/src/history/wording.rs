//! A history in words, the same in the terminal and on the page.

use std::collections::BTreeSet;

use super::{Counted, History, HistoryRun, RunFigures};
use crate::units::{counted, signed_percent};

/// With fewer, even a large change cannot be told from noise.
const ENOUGH_RUNS: usize = 6;

impl History {
    /// The latest change in step time, or else in a kernel.
    pub fn headline(&self) -> String {
        let of_steps = self.changes.iter().find(|change| change.kind != "kernel");
        let Some(change) = of_steps.or(self.changes.first()) else {
            let compared = self.runs.iter().filter(|run| run.left_out.is_none()).count();
            return format!("No change found in {}", counted(compared as i64, "run"));
        };
        let what = match change.change_percent.map(signed_percent) {
            Some(size) if change.change == "less work" => format!("fell with less work ({size})"),
            Some(size) => format!("got {} ({size})", change.change),
            None => change.change.to_owned(),
        };
        let article = if change.kind == "kernel" { "" } else { "The " };
        let doubt = if change.confirmed { "" } else { ", not yet confirmed" };
        format!("{article}{} {what} at run {}{doubt}", change.title, change.run)
    }

    pub fn method(&self) -> String {
        let day = |run: Option<&HistoryRun>| {
            run.and_then(|run| run.time.split('T').next()).unwrap_or_default().to_owned()
        };
        format!(
            "{} from {} to {}. A step's time is its phase's median period, and a kernel's is its \
             mean duration. A change is at least {}%, and beyond the noise between runs.",
            counted(self.runs.len() as i64, "run"),
            day(self.runs.first()),
            day(self.runs.last()),
            self.noise_floor_percent
        )
    }
}

impl RunFigures {
    pub(super) fn left_out(&self) -> Option<String> {
        match &self.losses[..] {
            _ if self.ops == 0 => Some("it has no ops".into()),
            [] => None,
            codes => Some(format!("part of its trace is lost ({})", codes.join(", "))),
        }
    }

    pub(super) fn row(&self, number: i64) -> HistoryRun {
        let labels = joined(self.labels.iter().map(|(key, value)| format!("{key}={value}")));
        let (run, time) = (self.name.clone(), self.time.clone());
        HistoryRun { number, run, time, labels, left_out: self.left_out() }
    }
}

pub(super) fn label_changes(before: &RunFigures, after: &RunFigures) -> Option<String> {
    let keys: BTreeSet<_> = before.labels.keys().chain(after.labels.keys()).collect();
    joined(keys.into_iter().filter_map(|key| {
        let [from, to] = [before, after].map(|run| run.labels.get(key).map_or("none", |it| it));
        (from != to).then(|| format!("{key} {from} → {to}"))
    }))
}

pub(super) fn notes(runs: &[RunFigures], kept: &Counted<'_>) -> Vec<String> {
    let left_out = runs.iter().filter_map(|run| Some((&run.name, run.left_out()?)));
    let mut notes: Vec<_> =
        left_out.map(|(run, cause)| format!("Run {run} is left out: {cause}.")).collect();
    if kept.len() < ENOUGH_RUNS {
        notes.push(format!(
            "Under {ENOUGH_RUNS} runs say little about the noise between runs, so changes may be \
             missed. `rtl diff` compares two runs step by step."
        ));
    }
    let keys: BTreeSet<_> = kept.iter().flat_map(|(_, run)| run.labels.keys()).collect();
    for key in keys {
        let mut values: Vec<_> = kept.iter().map(|(_, run)| run.labels.get(key)).collect();
        values.dedup();
        if values.len() >= 2 * BTreeSet::from_iter(&values).len() {
            notes.push(format!(
                "The runs go back and forth between values of the label {key}. If those are \
                 different workloads or machines, they hide each other's changes: choose one with \
                 --label {key}=VALUE."
            ));
        }
    }
    notes
}

fn joined(parts: impl Iterator<Item = String>) -> Option<String> {
    parts.reduce(|all, part| format!("{all}, {part}"))
}
