//! Decides, op by op, what a selection keeps.

use std::ops::Range;

use regex::Regex;
use rtl_model::{Gpu, Markers, OpenMarkers};

use super::{Selection, SelectionError};
use crate::attribution::Label;
use crate::regions::MODULE;
use crate::{Analysis, Region, Step};

/// How many an error lists.
const LISTED_MODULES: usize = 8;

pub(super) struct Filter<'a> {
    analysis: &'a Analysis,
    selection: &'a Selection,
    window: Range<i64>,
    /// For each marker, whether it or one around it is the selected one.
    in_marker: Option<Vec<bool>>,
    /// The same for each region, and the selected module.
    in_module: Option<Vec<bool>>,
}

impl<'a> Filter<'a> {
    pub(super) fn new(
        analysis: &'a Analysis,
        selection: &'a Selection,
        window: Range<i64>,
    ) -> Result<Self, SelectionError> {
        let list = |items: Vec<String>| {
            if items.is_empty() { "none".to_owned() } else { items.join(", ") }
        };
        let gpus = analysis.gpu_numbers();
        if let Some(&wanted) = selection.gpus.iter().find(|wanted| !gpus.contains(wanted)) {
            return Err(SelectionError::NoSuchGpu {
                wanted,
                present: list(gpus.iter().map(i64::to_string).collect()),
            });
        }
        let phases = || analysis.phase_stats().iter().filter_map(|stat| stat.phase.clone());
        if let Some(wanted) =
            selection.phases.iter().find(|&wanted| phases().all(|phase| phase != *wanted))
        {
            return Err(SelectionError::NoSuchPhase {
                wanted: wanted.clone(),
                present: list(phases().collect()),
            });
        }
        let in_marker = selection
            .marker
            .as_ref()
            .map(|wanted| within(&analysis.trace.markers, wanted))
            .transpose()?;
        let in_module = selection.module.as_ref().map(|it| within_module(analysis.regions(), it));
        Ok(Self { analysis, selection, window, in_marker, in_module: in_module.transpose()? })
    }

    /// One entry per op.
    pub(super) fn ops(&self) -> Vec<bool> {
        let (trace, selection) = (&self.analysis.trace, self.selection);
        let steps = self.analysis.step_table();
        let phases: Vec<_> =
            steps.phase_names.iter().map(|name| selection.phases.contains(name)).collect();
        let mut keep = Vec::with_capacity(trace.ops.id.len());
        for gpu in &trace.gpus {
            if !selection.gpus.is_empty() && !selection.gpus.contains(&gpu.number) {
                keep.resize(gpu.ops.end, false);
                continue;
            }
            let own_steps = self.analysis.steps_on(gpu.number);
            let steady_from = if selection.steady { end_of_warm_up(own_steps) } else { i64::MIN };
            let mut marked = self.marker_test(gpu);
            keep.extend(gpu.ops.clone().map(|op| {
                let (start, end) = (trace.ops.start[op], trace.ops.end[op]);
                let in_window = start < self.window.end
                    && (end > self.window.start || start >= self.window.start);
                let step = steps.step_of(op).map(|step| &steps.rows[step]);
                in_window
                    && step.map_or(start, |step| step.start_ns) >= steady_from
                    && (selection.phases.is_empty()
                        || steps.phase_of(op).is_some_and(|phase| phases[phase]))
                    && self.in_steps(step, start, own_steps)
                    && marked(op)
                    && self.in_module.as_ref().is_none_or(|in_module| {
                        self.analysis.region_of(op).is_some_and(|region| in_module[region])
                    })
            }));
        }
        keep
    }

    /// An op of no step, such as sampling, is selected with the two steps that it lies between.
    fn in_steps(&self, step: Option<&Step>, start: i64, own_steps: &[Step]) -> bool {
        let Some(wanted) = &self.selection.steps else { return true };
        if let Some(step) = step {
            return wanted.contains(step.number);
        }
        let next = own_steps.partition_point(|step| step.start_ns <= start);
        let around = next.checked_sub(1).and_then(|before| own_steps.get(before..=next));
        around.is_some_and(|around| around.iter().all(|step| wanted.contains(step.number)))
    }

    /// By launch where the GPU's ops have links, and otherwise by time.
    fn marker_test(&self, gpu: &Gpu) -> impl FnMut(usize) -> bool {
        let (ops, markers) = (&self.analysis.trace.ops, &self.analysis.trace.markers);
        let unlinked = |_: &&Vec<bool>| {
            gpu.ops.clone().all(|op| !ops.call[op].is_some() && !ops.marker[op].is_some())
        };
        let windows = self.in_marker.as_ref().filter(unlinked).map(|in_marker| {
            let chosen = markers.rows().filter(|&marker| in_marker[marker]);
            let span = |marker: usize| (markers.start[marker], markers.end[marker], marker);
            OpenMarkers::of_unsorted(chosen.map(span).collect())
        });
        let mut cursor = 0;
        move |op| match (&self.in_marker, &windows) {
            (None, _) => true,
            (_, Some(windows)) => windows.at(ops.start[op], &mut cursor).is_some(),
            (Some(in_marker), None) => ops.marker[op].row().is_some_and(|marker| in_marker[marker]),
        }
    }
}

/// The start of the first step after the last that is warm-up.
fn end_of_warm_up(steps: &[Step]) -> i64 {
    let last = steps.iter().rposition(|step| step.excluded == Some("warmup"));
    steps
        .get(last.map_or(0, |last| last + 1))
        .map_or(last.map_or(i64::MIN, |_| i64::MAX), |step| step.start_ns)
}

/// Which of `names` are `wanted` or, if none is, match it.
fn matching(names: &[&str], wanted: &str) -> Vec<bool> {
    if names.contains(&wanted) {
        return names.iter().map(|&name| name == wanted).collect();
    }
    let pattern = Regex::new(wanted).ok();
    let matches = |name: &&str| {
        name.contains(wanted) || pattern.as_ref().is_some_and(|pattern| pattern.is_match(name))
    };
    names.iter().map(matches).collect()
}

fn within_module(regions: &[Region], wanted: &str) -> Result<Vec<bool>, SelectionError> {
    let mut modules: Vec<_> = regions.iter().filter(|region| region.kind == MODULE).collect();
    let named = matching(&Vec::from_iter(modules.iter().map(|it| &*it.name)), wanted);
    if !named.contains(&true) {
        modules.sort_by_key(|module| std::cmp::Reverse(module.gpu_ns));
        let mut seen = foldhash::HashSet::default();
        let names: Vec<_> =
            modules.iter().map(|it| &*it.name).filter(|it| seen.insert(*it)).collect();
        let present = match names.split_at_checked(LISTED_MODULES) {
            Some((first, rest @ [_, ..])) => {
                format!("{} and {} more", first.join(", "), rest.len())
            }
            _ if names.is_empty() => {
                "none: PyTorch's profiler records them under with_stack=True".into()
            }
            _ => names.join(", "),
        };
        return Err(SelectionError::NoSuchModule { wanted: wanted.to_owned(), present });
    }
    let mut inside = vec![false; regions.len()];
    modules
        .iter()
        .zip(named)
        .for_each(|(module, is_named)| inside[module.id as usize - 1] = is_named);
    for (row, region) in regions.iter().enumerate() {
        inside[row] |= region.parent_id.is_some_and(|parent| inside[parent as usize - 1]);
    }
    Ok(inside)
}

fn within(markers: &Markers, wanted: &str) -> Result<Vec<bool>, SelectionError> {
    let names = markers.name.values().map(|text| Label::of_marker(text).name);
    // With or without the fields that `emit_nvtx` adds.
    let named = match names.clone().any(|name| name == wanted) {
        true => names.map(|name| name == wanted).collect(),
        false => matching(&Vec::from_iter(markers.name.values()), wanted),
    };
    if !named.contains(&true) {
        return Err(SelectionError::NoSuchMarker(wanted.to_owned()));
    }
    let mut inside = vec![false; markers.id.len()];
    for marker in markers.outer_first() {
        inside[marker] = markers.name.keys()[marker].row().is_some_and(|key| named[key])
            || markers.parent[marker].row().is_some_and(|parent| inside[parent]);
    }
    Ok(inside)
}
