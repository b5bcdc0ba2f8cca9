//! Which phase ran when, as a strip to stand over the GPUs' own.

use rtl_analyze::Step;

use super::Run;
use crate::chart::Series;
use crate::text::{capitalised, phase_name};

const MAX_PHASES: usize = 8;

/// For each phase, the percentage of each slice that its steps cover. `steps` are those of one GPU,
/// and the slices start at `origin`.
pub(super) fn series(
    run: &Run<'_>,
    steps: &[Step],
    origin: i64,
    width: i64,
    slices: usize,
) -> Vec<Series> {
    let phases = run.analysis.phase_stats().iter().filter(|stat| stat.steps > 0).take(MAX_PHASES);
    let phases: Vec<_> = phases.map(|stat| stat.phase.as_deref()).collect();
    let mut covered = vec![vec![0; slices]; phases.len()];
    // Where steps overlap, the earlier one has the time.
    let mut reached = 0;
    for step in steps {
        let Some(phase) = phases.iter().position(|&phase| phase == Some(&step.phase)) else {
            continue;
        };
        reached = reached.max(step.start_ns - origin);
        while reached < step.end_ns - origin {
            let part = (width - reached % width).min(step.end_ns - origin - reached);
            covered[phase][(reached / width) as usize] += part;
            reached += part;
        }
    }
    let series = phases.into_iter().zip(covered).map(|(phase, covered)| {
        Series::of_percentages(
            capitalised(&phase_name(phase)),
            run.palette.phase(phase),
            covered,
            width,
        )
    });
    series.collect()
}
