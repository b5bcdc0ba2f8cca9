//! Narrows an analysis to some GPUs, a window, some steps, a marker, a module or a phase.

mod arguments;
mod excerpt;
mod filter;
mod split;

use std::ops::Range;

use rtl_model::{Outline, Severity, Subset, Trace};

pub use arguments::{ArgumentError, StepRanges, TimePoint};

use crate::attribution::{Launchers, keep_frames_around};
use crate::{Analysis, units};
use filter::Filter;

/// An op is selected if it meets every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub gpus: Vec<i64>,
    pub from: Option<TimePoint>,
    pub to: Option<TimePoint>,
    pub steps: Option<StepRanges>,
    /// A marker's exact text or, if no marker has that, a regular expression.
    pub marker: Option<String>,
    /// The same, for the class of an `nn.Module`.
    pub module: Option<String>,
    pub phases: Vec<String>,
    /// Skip everything up to the end of warm-up.
    pub steady: bool,
    /// Leave ops that cross the window's edge as they are, as an export should.
    pub whole_ops: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("the trace has no GPU {wanted}; it has {present}")]
    NoSuchGpu { wanted: i64, present: String },
    #[error("no op has the phase '{wanted}'; the trace has {present}")]
    NoSuchPhase { wanted: String, present: String },
    #[error("no marker is named or matches '{0}'")]
    NoSuchMarker(String),
    #[error("no module is named or matches '{wanted}'; the trace has {present}")]
    NoSuchModule { wanted: String, present: String },
    #[error(
        "{0} is read as a timestamp, and the trace starts only at {1}; for a time after the first op, add a unit, as in {0}ms"
    )]
    NeedsUnit(i64, i64),
    #[error(
        "the hosts' clocks are not aligned, so --from and --to need --gpu with the GPUs of one host"
    )]
    SeveralClocks,
    #[error("--from must be earlier than --to")]
    Backwards,
    #[error("no op is selected by: {selection}. The trace has {contents}")]
    Empty { selection: String, contents: String },
}

/// What an analysis remembers of having been narrowed.
#[derive(Clone, Default)]
pub(crate) struct Narrowing {
    pub(crate) description: Option<String>,
    /// The start of the whole trace.
    pub(crate) origin: Option<i64>,
    /// Of the whole trace, if only an excerpt of it was read and nothing is selected yet.
    pub(crate) outline: Option<Outline>,
    /// The rows of ops that were cut at the window's edge, ascending, and their whole durations.
    pub(crate) clipped: Vec<(usize, i64)>,
    /// A GPU's number, and the ends of a time that the whole trace had not recorded either.
    pub(crate) unrecorded: foldhash::HashSet<(i64, i64, i64)>,
    /// By a GPU's number, from its first recorded op to its last in the whole trace.
    pub(crate) extents: foldhash::HashMap<i64, Range<i64>>,
    /// Whether some of its GPUs share collectives with others that it lacks.
    pub(crate) leaves_out_ranks: bool,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        let Self { gpus, from, to, steps, marker, module, phases, steady, whole_ops: _ } = self;
        gpus.is_empty()
            && from.or(*to).is_none()
            && steps.is_none()
            && marker.is_none()
            && module.is_none()
            && phases.is_empty()
            && !steady
    }

    fn is_by_step(&self) -> bool {
        self.steps.is_some() || !self.phases.is_empty() || self.steady
    }

    fn window(&self, whole: &Range<i64>) -> Range<i64> {
        self.from.map_or(i64::MIN, |from| from.resolve(whole))
            ..self.to.map_or(i64::MAX, |to| to.resolve(whole))
    }

    fn describe(&self, window: &Range<i64>, whole: &Range<i64>) -> String {
        let offset = |time: i64| units::exact_duration(time.saturating_sub(whole.start));
        let gpus: Vec<_> = self.gpus.iter().map(i64::to_string).collect();
        let parts = [
            (!gpus.is_empty()).then(|| format!("GPU {}", gpus.join(", "))),
            self.from.map(|_| format!("from {}", offset(window.start))),
            self.to.map(|_| format!("to {}", offset(window.end))),
            self.steps.as_ref().map(|steps| format!("steps {steps}")),
            self.marker.as_ref().map(|marker| format!("marker '{marker}'")),
            self.module.as_ref().map(|module| format!("module '{module}'")),
            (!self.phases.is_empty()).then(|| format!("phase {}", self.phases.join(", "))),
            self.steady.then(|| "after warm-up".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl Analysis {
    /// The same tables, of the selected ops alone. Steps and phases are those of the whole trace.
    pub fn select(&self, selection: &Selection) -> Result<Self, SelectionError> {
        let whole = self.extent_for(selection)?;
        let window = selection.window(&whole);
        let is_tiny = |&time: &i64| time > 0 && time < whole.start / 1000;
        if let Some(time) = [window.start, window.end].into_iter().find(is_tiny) {
            return Err(SelectionError::NeedsUnit(time, whole.start));
        }
        if window.is_empty() {
            return Err(SelectionError::Backwards);
        }
        let mut description = selection.describe(&window, &whole);
        if selection.is_by_step() && self.steps().iter().any(|step| step.method == "inferred") {
            description.push_str(" (steps and phases are inferred)");
        }
        let keep = Filter::new(self, selection, window.clone())?.ops();
        if !keep.contains(&true) {
            return Err(SelectionError::Empty {
                selection: description,
                contents: self.contents(&whole),
            });
        }
        let mut narrowed = self.narrowed(selection, window, keep, description);
        narrowed.narrowing.origin = Some(whole.start);
        Ok(narrowed)
    }

    /// The whole trace's extent, on the clock of the selected GPUs.
    fn extent_for(&self, selection: &Selection) -> Result<Range<i64>, SelectionError> {
        if let Some(whole) = &self.narrowing.outline {
            return Ok(whole.extent());
        }
        let clocks = self.trace.gpus.iter().zip(self.trace.clocks());
        let is_chosen = |number| selection.gpus.is_empty() || selection.gpus.contains(&number);
        let mut clocks = clocks.filter(|(gpu, _)| is_chosen(gpu.number)).map(|(_, clock)| clock);
        let first = clocks.next().unwrap_or(0);
        if selection.from.or(selection.to).is_some() && clocks.any(|clock| clock != first) {
            return Err(SelectionError::SeveralClocks);
        }
        Ok(self.origin_of(first)..self.clock_extents().get(&first).map_or(0, |all| all.end))
    }

    fn narrowed(
        &self,
        selection: &Selection,
        window: Range<i64>,
        keep: Vec<bool>,
        description: String,
    ) -> Self {
        let trace = &self.trace;
        let clip = if selection.whole_ops { i64::MIN..i64::MAX } else { window.clone() };
        let (mut narrowing, stretches) = narrow(trace, &keep, &clip);
        (narrowing.description, narrowing.origin) = (Some(description), Some(self.origin()));
        for (place, gpu) in trace.gpus.iter().enumerate() {
            let own = trace.recorded.holes(place).filter(|hole| !self.is_left_out(place, hole));
            narrowing.unrecorded.extend(own.map(|hole| (gpu.number, hole.start, hole.end)));
            narrowing.extents.insert(gpu.number, self.whole_extent(place));
        }
        let by_time_alone =
            !selection.is_by_step() && selection.marker.is_none() && selection.module.is_none();
        let Launchers { operators, visits, .. } = self.launchers();
        let launchers = Launchers {
            operators: operators.selected(&keep, &narrowing.clipped),
            visits: visits.selected(
                trace,
                &keep,
                &window,
                by_time_alone && selection.gpus.is_empty(),
            ),
            ..Launchers::default()
        };
        let stretches = if by_time_alone { vec![window] } else { stretches };
        let mut narrowed =
            trace.subset(host_rows(trace, selection, &stretches, keep.clone(), clip));
        if selection.steady && self.steps().is_empty() {
            let detail =
                "--steady skipped nothing: the trace has no steps to tell warm-up by. Use --from.";
            narrowed.health.record("no_steps_for_steady", Severity::Warning, 1, detail);
        }

        let steps = self.step_table().restricted(&keep, &narrowed, &narrowing.clipped);
        narrowing.leaves_out_ranks =
            self.narrowing.leaves_out_ranks || self.splits_a_group(&narrowed.gpus);
        let mut analysis = Self::of_linked(narrowed, self.options.clone());
        analysis.narrowing = narrowing;
        analysis.cache.names = self.names().to_vec().into();
        analysis.cache.steps = steps.into();
        analysis.cache.launchers = launchers.into();
        analysis.cache.trace_checks = self.trace_checks().clone().into();
        analysis.cache.communication = self.communication_in(&analysis, |op| keep[op]).into();
        analysis.cache.collectives = self.collectives_among(|op| keep[op]).into();
        analysis
    }

    /// What this analysis is narrowed to, in words.
    pub fn selection(&self) -> Option<&str> {
        self.narrowing.description.as_deref()
    }

    fn whole_extent(&self, place: usize) -> Range<i64> {
        let whole = self.narrowing.extents.get(&self.trace.gpus[place].number);
        whole.cloned().unwrap_or_else(|| self.trace.recorded.extent(place))
    }

    /// The times in the run of the GPU at `place` that were not recorded or not selected, ascending.
    pub fn holes(&self, place: usize) -> Vec<Range<i64>> {
        let (own, whole) = (self.trace.recorded.extent(place), self.whole_extent(place));
        let mut holes = Vec::from_iter(self.trace.recorded.holes(place));
        holes.insert(0, whole.start..own.start);
        holes.push(own.end..whole.end);
        holes.retain(|hole| !hole.is_empty());
        holes
    }

    /// Whether the selection made this one of [`Self::holes`].
    pub fn is_left_out(&self, place: usize, hole: &Range<i64>) -> bool {
        let key = (self.trace.gpus[place].number, hole.start, hole.end);
        self.selection().is_some() && !self.narrowing.unrecorded.contains(&key)
    }

    /// How long `op` ran, with any part that the selection's window cut off.
    #[inline]
    pub fn whole_duration(&self, op: usize) -> i64 {
        let clipped = &self.narrowing.clipped;
        let place = clipped.binary_search_by_key(&op, |&(op, _)| op);
        place.map_or_else(|_| self.trace.ops.duration(op), |place| clipped[place].1)
    }

    fn contents(&self, whole: &Range<i64>) -> String {
        let steps = self.steps().iter().map(|step| step.number).max().unwrap_or(0);
        format!(
            "{} and lasts {}, from {} to {} on its own clock",
            match &self.narrowing.outline {
                Some(whole) => units::counted(whole.gpus.len() as i64, "GPU"),
                None => units::counted(steps, "step"),
            },
            units::duration((whole.end - whole.start) as f64),
            whole.start,
            whole.end
        )
    }
}

/// Also returns the stretches of time that unbroken runs of selected ops cover, sorted and merged.
fn narrow(trace: &Trace, keep: &[bool], clip: &Range<i64>) -> (Narrowing, Vec<Range<i64>>) {
    let (ops, mut narrowing) = (&trace.ops, Narrowing::default());
    let mut stretches: Vec<Range<i64>> = Vec::new();
    let mut row = 0;
    for gpu in &trace.gpus {
        for op in gpu.ops.clone() {
            let (start, end) = (ops.start[op], ops.end[op]);
            if keep[op] {
                let follows_selected = op > gpu.ops.start && keep[op - 1];
                match stretches.last_mut().filter(|_| follows_selected) {
                    Some(stretch) => stretch.end = stretch.end.max(end),
                    None => stretches.push(start..end),
                }
                if start < clip.start || end > clip.end {
                    narrowing.clipped.push((row, end - start));
                }
                row += 1;
            }
        }
    }
    stretches.sort_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, merged| {
        let touches = next.start <= merged.end;
        merged.end = if touches { merged.end.max(next.end) } else { merged.end };
        touches
    });
    (narrowing, stretches)
}

/// Keeps what the host did during `stretches`, in the processes of the selected GPUs.
fn host_rows(
    trace: &Trace,
    selection: &Selection,
    stretches: &[Range<i64>],
    ops: Vec<bool>,
    clip: Range<i64>,
) -> Subset {
    let during = |start: i64, end: i64| {
        let next = stretches.partition_point(|stretch| stretch.end <= start);
        stretches.get(next).is_some_and(|stretch| stretch.start <= end)
    };
    let all_gpus = selection.gpus.is_empty();
    let selected = || trace.ops.rows().filter(|&op| !all_gpus && ops[op]);
    let launchers = selected().filter_map(|op| trace.thread_of(op));
    let processes: foldhash::HashSet<_> =
        launchers.filter_map(|thread| Some((thread.source, thread.pid?))).collect();
    let is_ours = |thread: &rtl_model::Thread| {
        all_gpus || thread.pid.is_some_and(|pid| processes.contains(&(thread.source, pid)))
    };
    let ours: Vec<_> = trace.threads.iter().map(is_ours).collect();
    let spans = |threads: &[u32], starts: &[i64], ends: &[i64]| {
        (0..threads.len())
            .map(|row| ours[threads[row] as usize] && during(starts[row], ends[row]))
            .collect()
    };
    let Trace { calls, markers, samples, .. } = trace;
    let sampled = |(gpu, &time): (&i64, &i64)| {
        (all_gpus || selection.gpus.contains(gpu)) && during(time, time)
    };
    let stacks = &trace.stacks;
    let owners = selected().take_while(|_| !stacks.samples.is_empty());
    let owners: foldhash::HashSet<_> =
        owners.map(|op| (trace.source_of(op), trace.pid_of(op))).collect();
    let of_stack = |sample: &rtl_model::StackSample| {
        let thread = stacks.threads[sample.thread as usize].thread;
        (all_gpus || owners.contains(&(thread.source, thread.pid)))
            && during(sample.time, sample.time)
    };
    let mut kept_calls: Vec<_> = spans(&calls.thread, &calls.start, &calls.end);
    keep_frames_around(trace, &ops, &mut kept_calls);
    Subset {
        calls: kept_calls,
        markers: spans(&markers.thread, &markers.start, &markers.end),
        samples: samples.gpu.iter().zip(samples.time.iter()).map(sampled).collect(),
        stacks: stacks.samples.iter().map(of_stack).collect(),
        ops,
        clip,
    }
}
