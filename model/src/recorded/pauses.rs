//! The times at which nobody was recording a GPU, from what its files say and show.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rayon::prelude::*;

use super::breaks::Cause;
use super::{Coverage, Pause};
use crate::{Gpu, TextColumn, Trace};

/// A file, and a process in it.
type Process = (usize, Option<i64>);
type Extents = BTreeMap<Process, Range<i64>>;

pub(super) struct Sources<'a> {
    trace: &'a Trace,
    coverage: &'a [Coverage],
    /// Of each file.
    pauses: Vec<Vec<Pause>>,
    /// From each process's first call or marker to its last. Empty if there is one file with one.
    on_host: Extents,
}

impl<'a> Sources<'a> {
    pub(super) fn of(trace: &'a Trace, coverage: &'a [Coverage]) -> Self {
        let stated = coverage.iter().enumerate().flat_map(|(source, coverage)| {
            coverage.pauses.iter().map(move |pause| (source, pause.clone()))
        });
        let mut pauses = vec![Vec::new(); trace.sources.len()];
        stated.chain(by_roctx(trace)).for_each(|(source, pause)| pauses[source].push(pause));
        let processes: BTreeSet<_> = trace.threads.iter().map(|it| (it.source, it.pid)).collect();
        let is_one = processes.len() < 2 && trace.sources.len() < 2;
        let on_host = if is_one { Extents::new() } else { host_extents(trace) };
        Self { trace, coverage, pauses, on_host }
    }

    fn windows(&self, source: usize) -> &[Range<i64>] {
        self.coverage.get(source).map_or(&[], |coverage| &coverage.windows)
    }

    pub(super) fn has_windows(&self, gpu: &Gpu) -> bool {
        gpu.sources.iter().any(|&source| !self.windows(source).is_empty())
    }

    /// When the first recording of `gpu` began, as far as is known.
    pub(super) fn start(&self, gpu: &Gpu, missing: &[Range<i64>]) -> i64 {
        let first = |&source: &usize| self.windows(source).first().map_or(i64::MIN, |it| it.start);
        let stated = missing.iter().filter(|time| time.start == i64::MIN).map(|time| time.end);
        stated.chain(gpu.sources.iter().map(first).min()).max().unwrap_or(i64::MIN)
    }

    /// By their ends.
    pub(super) fn pauses(&self, gpu: &Gpu) -> Vec<(Range<i64>, Cause)> {
        let stated = || gpu.sources.iter().flat_map(|&source| self.windows(source));
        let between_recordings = |extents: &Extents| {
            let shown = extents.iter().filter(|((source, _), _)| self.windows(*source).is_empty());
            between(stated().cloned().chain(shown.map(|(_, extent)| extent.clone())).collect())
        };
        let on_host = gpu.sources.iter().flat_map(|&source| of_source(&self.on_host, source));
        let mut extents: Extents =
            on_host.map(|(&process, time)| (process, time.clone())).collect();
        // Most runs are one recording, which the host's rows show without a pass over the ops.
        let has_host_rows = |&source: &usize| of_source(&self.on_host, source).next().is_some();
        let is_plain = between_recordings(&extents).is_empty()
            && (gpu.sources.len() == 1 || gpu.sources.iter().all(has_host_rows))
            && gpu.sources.iter().all(|&source| self.pauses[source].is_empty());
        if is_plain {
            return Vec::new();
        }

        let users = self.users(gpu);
        users.iter().for_each(|(&process, time)| widen(&mut extents, process, time.clone()));
        // Ops of no known process do not bridge the time between the processes of their file.
        let has_known =
            |source| of_source(&self.on_host, source).any(|((_, pid), _)| pid.is_some());
        extents.retain(|&(source, pid), _| pid.is_some() || !has_known(source));
        let later_windows =
            gpu.sources.iter().flat_map(|&source| self.windows(source).iter().skip(1));
        let resumes: BTreeSet<_> = later_windows.map(|window| window.start).collect();
        let with_cause = |time: Range<i64>| {
            let cause = if resumes.contains(&time.end) { Cause::Stopped } else { Cause::Between };
            (time, cause)
        };
        let mut pauses = Vec::from_iter(between_recordings(&extents).into_iter().map(with_cause));
        for &source in &gpu.sources {
            let affects = |pause: &&Pause| {
                let is_it = |pid: Option<i64>| pid.zip(pause.pid).is_none_or(|(a, b)| a == b);
                of_source(&users, source).any(|(&(_, pid), _)| is_it(pid))
            };
            let by_workload = self.pauses[source].iter().filter(affects);
            pauses.extend(by_workload.map(|pause| (pause.time.clone(), Cause::Paused)));
        }
        pauses.sort_by_key(|(time, _)| time.end);
        pauses
    }

    /// When each process had ops on `gpu`.
    fn users(&self, gpu: &Gpu) -> Extents {
        let (trace, mut extents) = (self.trace, Extents::new());
        for op in gpu.ops.clone() {
            widen(
                &mut extents,
                (trace.source_of(op), trace.pid_of(op)),
                trace.ops.start[op]..trace.ops.end[op],
            );
        }
        extents
    }
}

fn of_source(extents: &Extents, source: usize) -> impl Iterator<Item = (&Process, &Range<i64>)> {
    extents.range((source, None)..(source + 1, None))
}

fn widen(extents: &mut Extents, process: Process, time: Range<i64>) {
    let extent = extents.entry(process).or_insert(time.clone());
    *extent = extent.start.min(time.start)..extent.end.max(time.end);
}

fn host_extents(trace: &Trace) -> Extents {
    let of_threads = |threads: &[u32], starts: &[i64], ends: &[i64]| {
        let mut extents = vec![(i64::MAX, i64::MIN); trace.threads.len()];
        for ((&thread, &start), &end) in threads.iter().zip(starts).zip(ends) {
            let extent = &mut extents[thread as usize];
            *extent = (extent.0.min(start), extent.1.max(end));
        }
        extents
    };
    let Trace { calls, markers, .. } = trace;
    let tables = [
        (&calls.thread, &calls.start, &calls.end),
        (&markers.thread, &markers.start, &markers.end),
    ];
    let tables: Vec<_> = tables.par_iter().map(|it| of_threads(it.0, it.1, it.2)).collect();
    let mut extents = Extents::new();
    for (thread, &(start, end)) in tables.iter().flat_map(|it| trace.threads.iter().zip(it)) {
        if start <= end {
            widen(&mut extents, (thread.source, thread.pid), start..end);
        }
    }
    extents
}

/// The times that lie among `recordings`, but in none.
fn between(mut recordings: Vec<Range<i64>>) -> Vec<Range<i64>> {
    recordings.sort_by_key(|time| time.start);
    let mut covered = recordings.first().map_or(0, |first| first.end);
    let gap_before = |time: &Range<i64>| {
        let gap = covered..time.start;
        covered = covered.max(time.end);
        (!gap.is_empty()).then_some(gap)
    };
    recordings.iter().filter_map(gap_before).collect()
}

/// Tracers list `roctxProfilerPause` and `roctxProfilerResume` as calls or as markers.
fn by_roctx(trace: &Trace) -> Vec<(usize, Pause)> {
    let mut switches = Vec::new();
    let mut find = |names: &TextColumn, threads: &[u32], starts: &[i64]| {
        for (wanted, is_pause) in [("roctxProfilerPause", true), ("roctxProfilerResume", false)] {
            let Some(key) = names.values().position(|name| name == wanted) else { continue };
            for row in (0..starts.len()).filter(|&row| names.keys()[row].row() == Some(key)) {
                let thread = trace.threads[threads[row] as usize];
                switches.push(((thread.source, thread.pid), starts[row], is_pause));
            }
        }
    };
    find(&trace.calls.name, &trace.calls.thread, &trace.calls.start);
    find(&trace.markers.name, &trace.markers.thread, &trace.markers.start);
    switches.sort_unstable();
    switches.dedup_by_key(|&mut (process, _, is_pause)| (process, is_pause));
    let pause = |&[(process, start, is_pause), (next, end, _)]: &[(Process, i64, bool); 2]| {
        (is_pause && process == next)
            .then_some((process.0, Pause { pid: process.1, time: start..end }))
    };
    switches.array_windows().filter_map(pause).collect()
}
