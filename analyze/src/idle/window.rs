//! Idle time within a window, without narrowing the trace to it.

use std::ops::Range;

use rayon::prelude::*;
use rtl_model::Gpu;

use super::cause::Judge;
use super::{IdleTotal, Tallies, Tally, rows};
use crate::Analysis;

impl Analysis {
    /// [`Self::idle_totals`] of one GPU or all, during `window`. A gap that crosses the window's edge
    /// keeps its cause, and counts with the part that is inside. `percent` is of the window.
    pub fn idle_during(&self, window: &Range<i64>, gpu: Option<i64>) -> Vec<IdleTotal> {
        let judge = Judge::new(&self.trace, self.host_calls());
        let chosen = |each: &&Gpu| gpu.is_none_or(|number| each.number == number);
        let gpus: Vec<_> = self.trace.gpus.iter().filter(chosen).collect();
        let tally = |gpu: &&Gpu| {
            let mut tallies = Tallies::default();
            let begun = self.gaps(gpu).take_while(|gap| gap.start < window.end);
            for gap in begun.filter(|gap| gap.end > window.start) {
                let (cause, place) = judge.judge(gap);
                let idle_ns = gap.end.min(window.end) - gap.start.max(window.start);
                tallies[cause as usize][place as usize].add(Tally {
                    gaps: 1,
                    idle_ns,
                    max_ns: idle_ns,
                });
            }
            tallies
        };
        let overall = gpus.par_iter().map(tally).reduce(Tallies::default, |mut sums, more| {
            let pairs = sums.as_flattened_mut().iter_mut().zip(more.as_flattened());
            pairs.for_each(|(sum, &tally)| sum.add(tally));
            sums
        });
        let length = window.end.saturating_sub(window.start);
        rows(&overall, length.saturating_mul(gpus.len() as i64))
    }
}
