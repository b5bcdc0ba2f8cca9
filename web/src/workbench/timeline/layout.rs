//! Which tracks a trace has, and how they are grouped.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use axum::Json;
use axum::extract::State;
use rayon::prelude::*;
use rtl_analyze::Analysis;
use rtl_model::lanes::{self, Nesting};
use rtl_model::{FrameSpans, Gpu, Thread, Trace, known};
use serde::Serialize;
use serde_json::{Value, json};

use super::rows::{covering, extent, spread};
use super::series::Series;
use super::spans::{Columns, DerivedColumns, Kind};
use super::track::{Grid, Track};
use crate::text::{capitalised, category_name, label};
use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, blocking};

pub(super) enum Content {
    Spans(Kind, Track),
    /// When a GPU was busy: each op, less what an earlier one covers.
    Busy(Track),
    Readings(Series),
}

#[derive(Default, Serialize)]
struct Group {
    title: String,
    note: Option<String>,
    gpu: Option<Exact>,
    /// The GPUs on which a thread launched ops.
    launches_on: Vec<Exact>,
    /// The track that stands for the group, and shows when that is closed.
    summary: Option<usize>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    title: String,
    kind: &'static str,
    /// Several, where spans nest or overlap.
    tracks: Range<usize>,
    /// The lowest and highest reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<[f64; 2]>,
}

pub(super) struct Layout {
    /// From the first start to the last end, of ops, calls, markers and frames.
    pub(super) extent: Range<i64>,
    pub(super) grid: Grid,
    pub(super) tracks: Vec<Content>,
    groups: Vec<Group>,
}

impl Layout {
    pub(super) fn of(analysis: &Analysis, derived: &DerivedColumns) -> Self {
        let (trace, step_rows) = (analysis.trace(), analysis.steps());
        let columns = |kind: Kind| kind.columns(trace, derived);
        let extents =
            [Kind::Op, Kind::Call, Kind::Marker, Kind::Frame].map(|kind| extent(columns(kind)));
        let whole =
            extents.into_iter().flatten().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let extent = whole.unwrap_or_default();
        let mut layout =
            Self { grid: Grid::over(&extent), extent, tracks: Vec::new(), groups: Vec::new() };

        let (ops, grid, clocks) = (columns(Kind::Op), layout.grid, trace.clocks());
        let busy = |gpu: &Gpu| Track::new(covering(gpu, ops.end), [ops.start, ops.end], grid);
        let busy: Vec<_> = trace.gpus.par_iter().map(busy).collect();
        for ((gpu, queues), busy) in trace.gpus.iter().zip(lanes::of_gpus(trace)).zip(busy) {
            let summary = Some(layout.tracks.len());
            layout.tracks.push(Content::Busy(busy));
            let own = (0..).zip(step_rows).filter(|(_, step)| step.gpu == gpu.number);
            let own = spread(own.map(|(row, _)| row).collect(), columns(Kind::Step), Nesting::Flat);
            let mut listed = vec![("Steps".to_owned(), Kind::Step, own)];
            for queue in queues {
                match listed.last_mut().filter(|_| queue.lane > 0) {
                    Some((.., tracks)) => tracks.push(queue.ops),
                    None => listed.push((queue.name(), Kind::Op, vec![queue.ops])),
                }
            }
            let lanes = layout.add_lanes(listed, columns);
            let is_apart = clocks[trace.gpu_of(gpu.ops.start)] != 0;
            let note =
                is_apart.then(|| "on another clock".to_owned()).or(gpu.model.as_deref().map(label));
            let title = format!("GPU {}", gpu.number);
            let gpu = Some(Exact(gpu.number));
            layout.groups.push(Group { title, note, gpu, summary, lanes, ..Group::default() });
        }
        layout.add_threads(trace, &derived.frames, columns);
        layout.add_telemetry(trace);
        layout
    }

    fn add_lanes<'a>(
        &mut self,
        listed: Vec<(String, Kind, Vec<Vec<u32>>)>,
        columns: impl Fn(Kind) -> Columns<'a>,
    ) -> Vec<Lane> {
        let (mut lanes, mut waiting) = (Vec::new(), Vec::new());
        for (title, kind, tracks) in listed.into_iter().filter(|(.., tracks)| !tracks.is_empty()) {
            let first = self.tracks.len() + waiting.len();
            let places = first..first + tracks.len();
            lanes.push(Lane { title, kind: kind.as_str(), tracks: places, values: None });
            waiting.extend(tracks.into_iter().map(|rows| (kind, columns(kind), rows)));
        }
        let grid = self.grid;
        self.tracks.par_extend(waiting.into_par_iter().map(|(kind, columns, rows)| {
            Content::Spans(kind, Track::new(rows, [columns.start, columns.end], grid))
        }));
        lanes
    }

    /// A group for each metric, so that its GPUs stand side by side.
    fn add_telemetry(&mut self, trace: &Trace) {
        let samples = &*trace.samples;
        let mut by_metric = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for row in (0..samples.time.len()).filter(|&row| samples.value[row].is_finite()) {
            let gpus = by_metric.entry(samples.metric.get(row).unwrap_or_default()).or_default();
            let readings = gpus.entry(known(samples.gpu[row])).or_default();
            readings.push((samples.time[row], samples.value[row]));
        }
        for (metric, gpus) in by_metric {
            let lanes = gpus.into_iter().map(|(gpu, readings)| {
                let (series, place) = (Series::new(readings), self.tracks.len());
                let (whole, tracks) = (series.whole(), place..place + 1);
                self.tracks.push(Content::Readings(series));
                let title = gpu.map_or_else(|| "No GPU".to_owned(), |gpu| format!("GPU {gpu}"));
                Lane { title, kind: "readings", tracks, values: Some([whole.low, whole.high]) }
            });
            let (lanes, note) = (lanes.collect(), Some("telemetry".to_owned()));
            self.groups.push(Group { title: label(metric), note, lanes, ..Group::default() });
        }
    }

    /// Threads that launch ops come first, in the order of their GPUs.
    fn add_threads<'a>(
        &mut self,
        trace: &Trace,
        frames: &FrameSpans,
        columns: impl Fn(Kind) -> Columns<'a> + Copy,
    ) {
        let mut rows = vec![[const { Vec::new() }; 3]; trace.threads.len()];
        for (table, threads) in [&trace.markers.thread, &trace.calls.thread].iter().enumerate() {
            (0..).zip(*threads).for_each(|(row, &thread)| rows[thread as usize][table].push(row));
        }
        let mut threads: Vec<_> =
            trace.threads.iter().zip(trace.launched_gpus()).zip(rows).collect();
        let mut places: HashMap<_, _> = trace.threads.iter().zip(0..).collect();
        let mut ranks = HashMap::new();
        for (sampled, rows) in trace.stacks.threads.iter().zip(&frames.of_thread) {
            let place = *places.entry(&sampled.thread).or_insert_with(|| {
                threads.push(((&sampled.thread, Vec::new()), Default::default()));
                threads.len() - 1
            });
            threads[place].1[2].extend(rows.clone());
            ranks.extend(sampled.rank.map(|rank| (&sampled.thread, rank)));
        }
        threads.sort_by_key(|((_, gpus), _)| gpus.first().copied().unwrap_or(i64::MAX));
        for ((thread, gpus), [markers, calls, frames]) in threads {
            let listed = [
                ("Markers", Kind::Marker, markers),
                ("Calls", Kind::Call, calls),
                ("Stacks", Kind::Frame, frames),
            ]
            .map(|(title, kind, rows)| {
                (title.to_owned(), kind, spread(rows, columns(kind), Nesting::Nested))
            });
            let lanes = self.add_lanes(listed.into(), columns);
            if !lanes.is_empty() {
                let (title, note) = describe(thread, ranks.get(thread), &gpus);
                let launches_on = gpus.into_iter().map(Exact).collect();
                self.groups.push(Group { title, note, launches_on, lanes, ..Group::default() });
            }
        }
    }
}

fn describe(thread: &Thread, rank: Option<&i64>, gpus: &[i64]) -> (String, Option<String>) {
    let note = match gpus {
        [] => thread.pid.map(|pid| format!("process {pid}")),
        [only] => Some(format!("for GPU {only}")),
        several => Some(format!("for {} GPUs", several.len())),
    };
    let note = note.map(|note| rank.map_or(note.clone(), |rank| format!("rank {rank}, {note}")));
    (thread.tid.map_or_else(|| "Host".to_owned(), |tid| format!("Thread {tid}")), note)
}

pub(super) async fn route(State(bench): Shared) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let (timeline, analysis) = (bench.timeline(), &bench.analysis);
        let Layout { extent: whole, groups, .. } = &timeline.layout;
        // The first view is of the first clock.
        let times = analysis.gpu_time().iter().zip(analysis.trace().clocks());
        let ops = times.filter(|&(_, clock)| clock == 0).map(|(time, _)| time.end_ns).max();
        let legend = analysis.category_stats().iter().map(|stat| {
            let (name, colour) = (&stat.category, timeline.palette.category(&stat.category));
            json!({ "name": name, "title": capitalised(&category_name(name)), "colour": colour })
        });
        Ok(Json(json!({
            "start_ns": Exact(whole.start),
            "end_ns": Exact(whole.end),
            "origin_ns": Exact(ops.map_or(whole.start, |_| analysis.origin())),
            "ops_end_ns": ops.map(Exact),
            "categories": Vec::from_iter(legend),
            "groups": groups,
        })))
    })
    .await
}
