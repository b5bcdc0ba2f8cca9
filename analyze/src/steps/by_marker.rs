//! Gives each op to the phase marker that it was launched in or, failing any link, ran during.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use rtl_model::{Gpu, Health, Link, OpenMarkers, Severity, Thread, Trace};

use super::labels::{Kind, PhaseRule};
use super::phase_markers::{PhaseMarker, PhaseMarkers};
use super::{Method, Segment};

pub(super) struct MarkerAttribution<'trace> {
    trace: &'trace Trace,
    phase_markers: PhaseMarkers,
    /// The phase markers of each thread, as places in their list.
    open_on_thread: HashMap<u32, OpenMarkers>,
}

/// Start, end, and place among the phase markers.
type Span = (i64, i64, usize);

impl<'trace> MarkerAttribution<'trace> {
    pub(super) fn new(trace: &'trace Trace, rules: &[PhaseRule]) -> Self {
        let phase_markers = PhaseMarkers::find(trace, rules);
        let mut this = Self { trace, phase_markers, open_on_thread: HashMap::default() };
        let list = if trace.calls.id.is_empty() { &[] } else { &this.phase_markers.list[..] };
        let threads = list.iter().map(|found| trace.markers.thread[found.marker]);
        this.open_on_thread = OpenMarkers::by_thread(threads.zip((0..).map(|it| this.span(it))));
        this
    }

    /// The thread and start of each dummy or empty step, in order.
    pub(super) fn idle_steps(&self) -> Vec<(u32, i64)> {
        let markers = &self.trace.markers;
        let idle = self.phase_markers.of_kind(Kind::Idle).map(|found| found.marker);
        let mut idle: Vec<_> = idle.map(|row| (markers.thread[row], markers.start[row])).collect();
        idle.sort_unstable();
        idle
    }

    pub(super) fn into_phase_names(self) -> Vec<String> {
        self.phase_markers.phase_names
    }

    /// Fills in each GPU's share of the ops with places among its segments, which are returned in
    /// order of their first ops.
    pub(super) fn segment(
        &self,
        shares: &mut [&mut [Link]],
        health: &mut Health,
    ) -> Vec<Vec<Segment>> {
        let gpus = &self.trace.gpus;
        for name in &self.phase_markers.unmatched {
            let detail = format!(
                "The pattern of --phase {name} matches no marker, so it names no ops. \
                 `SELECT DISTINCT name FROM markers` lists the markers."
            );
            health.record("phase_matches_nothing", Severity::Warning, 1, detail);
        }
        if self.phase_markers.list.is_empty() {
            return vec![Vec::new(); gpus.len()];
        }
        health.record(
            "idle_steps",
            Severity::Info,
            self.phase_markers.of_kind(Kind::Idle).count() as u64,
            "The engine labelled some steps as dummy or empty. They serve no request, so they are \
             not in `steps`, their ops have no phase, and their time counts as waiting.",
        );
        health.record(
            "ambiguous_step_labels",
            Severity::Info,
            self.phase_markers.of_kind(Kind::Ambiguous).count() as u64,
            "Labels of the form execute_new_N_cached_M do not say whether a cached request is still \
             in its prompt. Cached requests are taken to be decoding, which is wrong for the later \
             chunks of a chunked prefill. Newer versions of vLLM label steps exactly.",
        );
        let by_launch =
            gpus.par_iter().zip(&mut *shares).map(|(gpu, share)| self.by_launch(gpu, share));
        let mut segments: Vec<_> = by_launch.collect();

        let mut has_ops = vec![false; self.phase_markers.list.len()];
        for marker in segments.iter().flatten().filter_map(|segment| segment.marker.row()) {
            if let Some(place) = self.phase_markers.nearest[marker].row() {
                has_ops[place] = true;
            }
        }
        // Only markers that no op is linked to are candidates: the others have said what is theirs.
        let mut candidates = vec![Vec::new(); self.trace.sources.len()];
        for (place, found) in self.phase_markers.list.iter().enumerate() {
            if !has_ops[found.owner] {
                candidates[self.thread(place).source].push(place);
            }
        }
        (gpus, shares, &mut segments).into_par_iter().for_each(|(gpu, share, segments)| {
            if !self.has_links(gpu) {
                *segments = self.by_window(gpu, share, &candidates);
            }
        });
        let by_window =
            segments.iter().flatten().filter(|segment| segment.method == Method::Window);
        health.record(
            "steps_by_window",
            Severity::Warning,
            by_window.count() as u64,
            "The file does not say which marker launched these ops, so each is given to the marker \
             during which it started. That is wrong wherever the host ran ahead of the GPU. Record \
             with a tracer that links kernels to launches, or synchronise before each marker closes.",
        );
        segments
    }

    fn has_links(&self, gpu: &Gpu) -> bool {
        let ops = &self.trace.ops;
        gpu.ops.clone().any(|op| ops.call[op].is_some() || ops.marker[op].is_some())
    }

    fn by_launch(&self, gpu: &Gpu, share: &mut [Link]) -> Vec<Segment> {
        let Trace { ops, calls, markers, .. } = self.trace;
        if self.open_on_thread.is_empty() {
            let (links, nearest) = (&ops.marker[..], &self.phase_markers.nearest[..]);
            return self.fill(gpu, share, Method::Launch, |op| nearest[links[op].row()?].row());
        }
        let mut cursor = 0;
        self.fill(gpu, share, Method::Launch, |op| {
            let marker = ops.marker[op].row()?;
            // Ranges that overlap without nesting hide a phase from the chain of parents.
            let call = ops.call[op].row().filter(|&it| calls.thread[it] == markers.thread[marker]);
            match call.and_then(|call| Some((call, self.open_on_thread.get(&calls.thread[call])?)))
            {
                Some((call, open)) => open.at(calls.start[call], &mut cursor).row(),
                None => self.phase_markers.nearest[marker].row(),
            }
        })
    }

    /// `candidates` are the places of phase markers, by file.
    fn by_window(&self, gpu: &Gpu, share: &mut [Link], candidates: &[Vec<usize>]) -> Vec<Segment> {
        let list = &self.phase_markers.list;
        let of_files = gpu.sources.iter().dedup().flat_map(|&source| &candidates[source]).copied();
        let is_own =
            |&place: &usize| self.thread(place).pid.zip(gpu.pid).is_none_or(|(a, b)| a == b);
        let mut spans: Vec<_> = of_files.filter(is_own).map(|place| self.span(place)).collect();
        OpenMarkers::sort(&mut spans);
        // Ranks that share a file each mark the same step, at nearly the same time.
        spans.dedup_by(|(start, end, next), (_, first_end, first)| {
            let (next, first) = (&list[list[*next].owner], &list[list[*first].owner]);
            let same = *start < *first_end
                && first.is_step
                && next.is_step
                && next.label.phase == first.label.phase;
            if same {
                *first_end = (*first_end).max(*end);
            }
            same
        });
        let (open, mut cursor) = (OpenMarkers::new(spans), 0);
        self.fill(gpu, share, Method::Window, |op| {
            open.at(self.trace.ops.start[op], &mut cursor).row()
        })
    }

    fn fill(
        &self,
        gpu: &Gpu,
        share: &mut [Link],
        method: Method,
        mut phase_marker_of: impl FnMut(usize) -> Option<usize>,
    ) -> Vec<Segment> {
        let list = &self.phase_markers.list;
        let mut segments = Vec::new();
        let mut segment_of_owner = HashMap::default();
        let mut last = (None, Link::NONE);
        for (op, slot) in gpu.ops.clone().zip(share) {
            let place = phase_marker_of(op);
            if place != last.0 {
                let segment = place.map(|place| list[place].owner).map(|owner| {
                    *segment_of_owner.entry(owner).or_insert_with(|| {
                        let PhaseMarker { marker, label, is_step, .. } = list[owner];
                        let (marker, is_partial) = (Link::to(marker), false);
                        segments.push(Segment { label, is_step, is_partial, marker, method });
                        segments.len() - 1
                    })
                });
                last = (place, segment.into());
            }
            *slot = last.1;
        }
        segments
    }

    fn thread(&self, place: usize) -> Thread {
        let marker = self.phase_markers.list[place].marker;
        self.trace.threads[self.trace.markers.thread[marker] as usize]
    }

    fn span(&self, place: usize) -> Span {
        let marker = self.phase_markers.list[place].marker;
        (self.trace.markers.start[marker], self.trace.markers.end[marker], place)
    }
}
