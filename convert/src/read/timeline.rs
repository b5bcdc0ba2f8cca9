//! Slices on named tracks, as Chrome's JSON and Perfetto's protocol buffers hold them.
//!
//! Neither format says what is a GPU op. That is decided here, once for both, from the categories,
//! track names and arguments that the known writers use.
//!
//! An op's launch comes from `corr_id`, `correlation_id` or an arrow. Exact times in `BeginNs` or `begin_ns`
//! stand before the slice's own. Counter tracks become samples, with no GPU for the host's. A track
//! that is no thread, such as rocprof-sys's sampled stacks, gets a negative `tid`.

mod arguments;
mod flows;
mod gpus;
mod hlo;
mod meaning;
mod slices;
mod xla;

use foldhash::HashMap;
use rtl_model::{Device, Link, SampleRow, Severity, Source, TextId, UNKNOWN};

use super::Cause;
use super::builder::{self, Builder, Op, Span};
use super::chunks::Chunks;
pub(super) use arguments::{Argument, Arguments};
pub(super) use flows::FlowId;
use flows::{Flows, Row};
use meaning::{Meaning, TrackMeaning};
use slices::{Slice, Slices};

/// The layout of our own exports that this reader knows.
const EXPORT_VERSION: i64 = 1;
/// The end of a slice that has not ended.
const OPEN: i64 = UNKNOWN;

#[derive(Clone, Default)]
pub(super) struct Track {
    pub(super) pid: Option<i64>,
    pub(super) tid: Option<i64>,
    pub(super) process_name: String,
    pub(super) name: String,
}

/// What one of our own exports says of itself.
pub(super) struct Export {
    version: i64,
    origin: i64,
    synthetic: bool,
    selection: Option<String>,
    health: Option<String>,
    unrecorded: String,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// A reader may fill these in at any time before [`Self::finish`].
    pub(super) tracks: Vec<Track>,
    pub(super) flows: Flows,
    slices: Slices,
    /// Time, track, and the slice that begins there; none for an end.
    edges: Chunks<(i64, u32, Link)>,
    /// Time, track, name where the track's is not enough, and value.
    readings: Vec<(i64, u32, TextId, f64)>,
    /// With the slice that ran for each.
    operations: Vec<(usize, hlo::Operation)>,
    export: Option<Export>,
}

impl Timeline {
    pub(super) fn is_export(&self) -> bool {
        self.export.is_some()
    }

    pub(super) fn has_category(&self, rows: &Builder, wanted: impl Fn(&str) -> bool) -> bool {
        self.slices.categories().any(|id| wanted(rows.str(id)))
    }

    /// With no `end`, it lasts until [`Self::end`]. Gives the slice's place.
    pub(super) fn slice(
        &mut self,
        track: u32,
        (start, end): (i64, Option<i64>),
        (name, category): (TextId, TextId),
        arguments: Arguments,
        rows: &mut Builder,
    ) -> usize {
        if end.is_none() {
            self.edges.push((start, track, Link::to(self.slices.len())));
        }
        let flow = match rows.str(category) {
            _ if !self.is_export() => arguments.correlation,
            "marker" => Some(FlowId::of_marker(rows.str(name).as_bytes(), start)),
            _ => arguments.marker(),
        };
        let times = (start, end.unwrap_or(OPEN));
        let category = arguments.role(rows.str(category)).map_or(category, |role| rows.text(role));
        self.operations.extend(arguments.operation(rows).map(|it| (self.slices.len(), it)));
        let slice = arguments.into_slice(track, times, (name, category), self.is_export(), rows);
        let place = self.slices.push(slice);
        if let Some(flow) = flow {
            self.flows.join(flow, place);
        }
        place
    }

    /// A marker with no duration, unless it is what one of our exports says of itself.
    pub(super) fn instant(
        &mut self,
        track: u32,
        time: i64,
        (name, category): (TextId, TextId),
        arguments: Arguments,
        rows: &mut Builder,
    ) {
        if (rows.str(name), rows.str(category)) == ("rtl export", "about") {
            self.export = Some(arguments.into_export());
        } else {
            self.slice(track, (time, Some(time)), (name, rows.text(b"marker")), arguments, rows);
        }
    }

    pub(super) fn end(&mut self, track: u32, time: i64) {
        self.edges.push((time, track, Link::NONE));
    }

    pub(super) fn reading(&mut self, track: u32, time: i64, name: TextId, value: f64) {
        self.readings.push((time, track, name, value));
    }

    /// Adds the rows, and what an export of ours says of itself.
    pub(super) fn finish(mut self, rows: &mut Builder, source: &mut Source) -> Result<(), Cause> {
        let mut origin = 0;
        if let Some(export) = &mut self.export {
            if export.version > EXPORT_VERSION {
                return Err(builder::newer_export());
            }
            (origin, source.synthetic) = (export.origin, export.synthetic);
            builder::mark_as_export(source);
            rows.part.coverage.missing.extend(crate::unrecorded::parse(&export.unrecorded));
            source.metadata.extend(export.selection.take().map(|text| ("selection".into(), text)));
            let health = export.health.take();
            source.metadata.extend(health.map(|json| (crate::carried_health::TAG.into(), json)));
        }
        let last_time = self.pair_edges(rows);
        let places = meaning::places(&self.tracks, self.is_export());
        // While there are no rows yet, the memory that this takes adds nothing to the peak.
        let flows = std::mem::take(&mut self.flows).sorted(&self.slices, &places);
        let made = self.add_rows(&places, origin, last_time, rows);
        self.add_samples(&places, origin, rows);
        flows.link(&self.slices, &places, &made, rows);
        xla::enclose_in_steps(&self.slices, &places, &made, rows);
        gpus::settle(&self.slices, &places, &made, rows);
        hlo::add_operators(&self.operations, &made, rows);
        Ok(())
    }

    /// As in Perfetto, an end closes the innermost slice that is open on its track at that time.
    /// Gives the time of the last edge.
    fn pair_edges(&mut self, rows: &mut Builder) -> i64 {
        let mut edges = std::mem::take(&mut self.edges).into_vec();
        edges.sort_by_key(|&(time, track, _)| (track, time));
        for edges in edges.chunk_by(|a, b| a.1 == b.1) {
            let mut open = Vec::new();
            for &(time, _, slice) in edges {
                if let Some(slice) = slice.row() {
                    open.push(slice);
                } else if let Some(end) = open.pop().map(|slice| self.slices.end_mut(slice)) {
                    *end = if *end == OPEN { time } else { *end };
                } else {
                    rows.unusable += 1;
                }
            }
        }
        edges.iter().map(|&(time, ..)| time).max().unwrap_or(0)
    }

    fn add_rows(
        &self,
        places: &[TrackMeaning],
        origin: i64,
        last_time: i64,
        rows: &mut Builder,
    ) -> Vec<Row> {
        let (mut meanings, mut devices) = (HashMap::default(), HashMap::default());
        let gpu_of = |slice: &Slice| slice.gpu.or(places[slice.track as usize].gpu);
        let mut unended = 0;
        let mut add = |slice: &Slice| {
            let place = &places[slice.track as usize];
            let meaning = *meanings
                .entry((slice.track, slice.category, slice.name))
                .or_insert_with(|| meaning::of(slice, place, self.is_export(), rows));
            unended += u64::from(slice.end == OPEN);
            let end = if slice.end == OPEN { last_time.max(slice.start) } else { slice.end };
            let (start, end) = (slice.start.saturating_add(origin), end.saturating_add(origin));
            let or = |own: i64, of_track: i64| if own == UNKNOWN { of_track } else { own };
            let (pid, tid, name) = (or(slice.pid, place.pid), or(slice.tid, place.tid), slice.name);
            let span = Span { pid, tid, start, end, name };
            match meaning {
                Meaning::Op(kind, name) if slice.end != OPEN => {
                    let (gpu, queue) = (gpu_of(slice).unwrap_or(0), or(slice.queue, place.queue));
                    // Proton's first layout has a thread for each stream, and names none.
                    let is_stream = rows.str(slice.category) == meaning::PROTON_KERNEL;
                    let queue = or(queue, if is_stream { place.tid } else { UNKNOWN });
                    devices.entry(gpu).or_insert(place);
                    let op = rows.op(Op { gpu, queue, start, end, name, kind });
                    rows.set_shape(op, slice.shape);
                    Row::Op(op as u32)
                }
                Meaning::Call(_) if place.xla_host.is_some() && start == end => {
                    rows.ignored += 1;
                    Row::None
                }
                Meaning::Call(domain) => {
                    let domain = if slice.domain.is_some() { slice.domain } else { domain };
                    Row::Call(rows.call(span, domain, slice.args) as u32)
                }
                Meaning::Marker => Row::Marker(rows.marker(span) as u32),
                Meaning::HostCopy => {
                    rows.host_copies += 1;
                    Row::None
                }
                Meaning::Ignored => {
                    rows.ignored += 1;
                    Row::None
                }
                Meaning::Op(..) | Meaning::Echo => Row::None,
            }
        };
        let made = self.slices.iter().map(|slice| add(&slice)).collect();
        rows.part.devices.extend(devices.into_iter().map(|(source_id, place)| Device {
            source_id,
            model: place.model.clone(),
            host: place.xla_host.as_ref().and_then(|host| host.name.clone()),
            ..Device::default()
        }));
        rows.part.health.record(
            "slice_never_ends",
            Severity::Warning,
            unended,
            "Slices begin but never end. Calls and markers are taken to last until the file's last \
             event; GPU ops are left out.",
        );
        made
    }

    fn add_samples(&self, places: &[TrackMeaning], origin: i64, rows: &mut Builder) {
        let pid = |track: u32| self.tracks[track as usize].pid;
        let of_host = self.readings.iter().filter(|row| places[row.1 as usize].gpu.is_none());
        let mut pids = of_host.map(|row| pid(row.1));
        let many_processes = pids.next().is_some_and(|first| pids.any(|other| other != first));
        let mut metrics = HashMap::default();
        for &(time, track, name, value) in &self.readings {
            let &mut (gpu, metric) = metrics.entry((track, name)).or_insert_with(|| {
                let name = rows.part.text.get(name).unwrap_or(&self.tracks[track as usize].name);
                let gpu = places[track as usize].gpu.or_else(|| meaning::gpu_of_counter(name));
                let name = match pid(track) {
                    Some(pid) if many_processes && gpu.is_none() => format!("{name} (pid {pid})"),
                    // We work it out from the ops.
                    _ if self.is_export() && name.starts_with("Utilization") => String::new(),
                    _ => name.to_owned(),
                };
                (gpu.unwrap_or(-1), rows.text(name.as_bytes()))
            });
            if metric.is_some() {
                let time = time.saturating_add(origin);
                rows.part.samples.push(SampleRow { gpu, metric, time, value });
            }
        }
    }
}
