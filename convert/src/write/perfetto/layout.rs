//! Which processes and tracks there are, and what goes on each.
//!
//! Perfetto drops or distorts slices that partly overlap on a track, so those go to
//! `Queue 0 (overlap 1)` and so on. A process or thread keeps its recorded id unless another file's
//! has taken it. Perfetto v52 ignores the rank of processes, and lists the one with the most slices
//! first.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashSet;
use rtl_model::lanes::{self, HostRow, Nesting, QueueLane, ThreadLane, lane_name};
use rtl_model::{BusySpan, FrameSpans, Gpu, Thread, Trace, known};

use super::slices::Slice;
use crate::write::Export;

/// Perfetto prints an id after each name: "GPU 2 1002" reads better than "GPU 2 3".
const FIRST_MADE_UP_PID: i32 = 1000;
/// Apart from the pids, since a thread with the id of its process is labelled the main one.
const FIRST_MADE_UP_TID: i32 = 2000;

pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) name: String,
    pub(super) tracks: Vec<Track>,
}

pub(super) struct Track {
    /// Unique in the file. For a track of slices, it is a thread id.
    pub(super) id: i32,
    pub(super) name: String,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// By start, the outer first.
    Slices(Vec<Slice>),
    /// Times and values, by time.
    Counter { unit: Option<&'static str>, readings: Vec<(i64, f64)> },
}

impl Content {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Slices(slices) => slices.len(),
            Self::Counter { readings, .. } => readings.len(),
        }
    }
}

/// In the order in which they should be shown: the GPUs, then the host.
pub(super) fn processes(export: &Export, frames: &FrameSpans) -> Vec<Process> {
    let trace = export.trace;
    let threads = || trace.threads.iter().chain(trace.stacks.threads.iter().map(|it| &it.thread));
    let mut layout = Layout {
        export,
        frames,
        pids: Ids::new(FIRST_MADE_UP_PID, threads().map(|thread| thread.pid)),
        tids: Ids::new(FIRST_MADE_UP_TID, threads().flat_map(|thread| [thread.pid, thread.tid])),
        telemetry: telemetry(trace),
    };
    let gpus = trace.gpus.iter().zip(lanes::of_gpus(trace));
    let mut processes: Vec<_> = gpus.map(|(gpu, queues)| layout.gpu(gpu, queues)).collect();
    let idle_gpus: BTreeSet<_> = layout.telemetry.keys().map(|&(gpu, _)| gpu).collect();
    processes.extend(idle_gpus.into_iter().map(|gpu| layout.idle_gpu(gpu)));

    let mut hosts: BTreeMap<_, Host> = BTreeMap::new();
    for lane in lanes::of_threads(trace) {
        let Thread { source, pid, .. } = trace.threads[lane.thread];
        hosts.entry((source, pid)).or_default().lanes.push(lane);
    }
    for (place, it) in trace.stacks.threads.iter().enumerate() {
        if !frames.of_thread[place].is_empty() {
            hosts.entry((it.thread.source, it.thread.pid)).or_default().sampled.push(place);
        }
    }
    processes.extend(hosts.into_iter().map(|((source, pid), host)| layout.host(source, pid, host)));
    processes
}

#[derive(Default)]
struct Host {
    lanes: Vec<ThreadLane>,
    /// Places in [`rtl_model::Stacks::threads`].
    sampled: Vec<usize>,
}

/// The readings of each GPU and metric.
type Telemetry<'a> = BTreeMap<(i64, &'a str), Vec<(i64, f64)>>;

fn telemetry(trace: &Trace) -> Telemetry<'_> {
    let (samples, mut all) = (&trace.samples, Telemetry::new());
    for (row, &value) in samples.value.iter().enumerate().filter(|(_, value)| value.is_finite()) {
        let series = (samples.gpu[row], samples.metric.get(row).unwrap_or("unnamed"));
        all.entry(series).or_default().push((samples.time[row], value));
    }
    all.values_mut().for_each(|readings| readings.sort_by_key(|&(time, _)| time));
    all
}

struct Layout<'a> {
    export: &'a Export<'a>,
    frames: &'a FrameSpans,
    pids: Ids,
    tids: Ids,
    /// What is not yet on a track.
    telemetry: Telemetry<'a>,
}

impl Layout<'_> {
    fn gpu(&mut self, gpu: &Gpu, queues: Vec<QueueLane>) -> Process {
        let all = self.export.annotations;
        let phases =
            rows_of(&all.phases, gpu, |phase| phase.gpu).map(|row| Slice::Phase(row as u32));
        let steps = rows_of(&all.steps, gpu, |step| step.gpu).map(|row| Slice::Step(row as u32));
        let mut tracks = self.spread("Phases", phases);
        tracks.extend(self.spread("Steps", steps));
        let (trace, place) = (self.export.trace, self.export.trace.gpu_of(gpu.ops.start));
        let holes = 0..trace.recorded.holes(place).count() as u32;
        let holes =
            holes.filter_map(|after| Some(Slice::Unrecorded(place.try_into().ok()?, after)));
        tracks.extend(self.spread("Not recorded", holes));
        for queue in queues {
            let name = queue.name();
            let ops = queue.ops.into_iter().map(Slice::Op).collect();
            tracks.push(self.track(name, Content::Slices(ops)));
        }
        let readings = percent_busy(&all.utilization[rows_of(&all.utilization, gpu, |at| at.gpu)]);
        if !readings.is_empty() {
            let content = Content::Counter { unit: Some("%"), readings };
            tracks.push(self.track("Utilization".into(), content));
        }
        tracks.extend(self.telemetry_of(gpu.number));

        let about: Vec<_> = [&gpu.model, &gpu.host].into_iter().flatten().cloned().collect();
        let name = with_remarks(&format!("GPU {}", gpu.number), &about);
        Process { pid: self.pids.made_up(), name, tracks }
    }

    /// One that ran no op, but has telemetry.
    fn idle_gpu(&mut self, number: i64) -> Process {
        let name = known(number).map_or("Telemetry".into(), |number| format!("GPU {number}"));
        Process { pid: self.pids.made_up(), name, tracks: self.telemetry_of(number) }
    }

    fn host(&mut self, source: usize, recorded: Option<i64>, host: Host) -> Process {
        let sources = &self.export.trace.sources;
        let file = sources[source].path.file_name().filter(|_| sources.len() > 1);
        let mut remarks = Vec::from_iter(file.map(|file| file.to_string_lossy().into_owned()));
        let pid = self.pids.claim(recorded).unwrap_or_else(|| {
            remarks.extend(recorded.map(|pid| format!("pid {pid}")));
            self.pids.made_up()
        });
        let mut tracks: Vec<_> = host.lanes.into_iter().map(|lane| self.thread(lane)).collect();
        let threads = &self.export.trace.stacks.threads;
        remarks.extend(
            host.sampled.iter().find_map(|&it| threads[it].rank).map(|it| format!("rank {it}")),
        );
        for place in host.sampled {
            let name =
                format!("Stacks of thread {}", threads[place].thread.tid.unwrap_or_default());
            let slices = self.frames.of_thread[place].clone().map(Slice::Frame);
            tracks.extend(self.spread_as(&name, slices, Nesting::Nested));
        }
        Process { pid, name: with_remarks("Host", &remarks), tracks }
    }

    fn thread(&mut self, lane: ThreadLane) -> Track {
        let recorded = self.export.trace.threads[lane.thread].tid;
        let (id, name) = match (self.tids.claim(recorded), recorded) {
            (Some(tid), _) => (tid, "Thread".into()),
            (None, Some(tid)) => (self.tids.made_up(), format!("Thread {tid}")),
            (None, None) => (self.tids.made_up(), "Unknown thread".into()),
        };
        let slice = |row| match row {
            HostRow::Marker(marker) => Slice::Marker(marker),
            HostRow::Call(call) => Slice::Call(call),
        };
        let content = Content::Slices(lane.rows.into_iter().map(slice).collect());
        Track { id, name: lane_name(&name, lane.lane), content }
    }

    fn spread(&mut self, name: &str, slices: impl Iterator<Item = Slice>) -> Vec<Track> {
        self.spread_as(name, slices, Nesting::Flat)
    }

    fn spread_as(
        &mut self,
        name: &str,
        slices: impl Iterator<Item = Slice>,
        nesting: Nesting,
    ) -> Vec<Track> {
        let lanes = lanes::assign(slices, |slice| slice.span(self.export, self.frames), nesting);
        let track = |(lane, slices)| self.track(lane_name(name, lane), Content::Slices(slices));
        lanes.into_iter().enumerate().map(track).collect()
    }

    fn telemetry_of(&mut self, gpu: i64) -> Vec<Track> {
        let series: Vec<_> = self.telemetry.extract_if(.., |&(of, _), _| of == gpu).collect();
        let track = |((_, metric), readings): ((i64, &str), _)| {
            self.track(metric.into(), Content::Counter { unit: None, readings })
        };
        series.into_iter().map(track).collect()
    }

    fn track(&mut self, name: String, content: Content) -> Track {
        Track { id: self.tids.made_up(), name, content }
    }
}

/// `all` is ordered by GPU.
fn rows_of<T>(all: &[T], gpu: &Gpu, gpu_of: impl Fn(&T) -> i64) -> Range<usize> {
    all.partition_point(|row| gpu_of(row) < gpu.number)
        ..all.partition_point(|row| gpu_of(row) <= gpu.number)
}

fn percent_busy(slices: &[BusySpan]) -> Vec<(i64, f64)> {
    let percent =
        |slice: &BusySpan| 100.0 * slice.busy as f64 / (slice.end - slice.start).max(1) as f64;
    let readings =
        slices.iter().map(|slice| (slice.start, (percent(slice) * 100.0).round() / 100.0));
    readings.chain(slices.last().map(|last| (last.end, 0.0))).collect()
}

fn with_remarks(name: &str, remarks: &[String]) -> String {
    if remarks.is_empty() { name.to_owned() } else { format!("{name} ({})", remarks.join(", ")) }
}

/// Perfetto takes one id for one process or thread, in the whole file. So the first to ask for a
/// recorded id gets it, and all others get ids that nobody recorded.
struct Ids {
    unclaimed: HashSet<i32>,
    recorded: HashSet<i32>,
    next: i32,
}

impl Ids {
    fn new(first_made_up: i32, recorded: impl Iterator<Item = Option<i64>>) -> Self {
        let usable = recorded.filter_map(|id| i32::try_from(id?).ok()).filter(|&id| id > 0);
        let recorded: HashSet<_> = usable.collect();
        Self { unclaimed: recorded.clone(), recorded, next: first_made_up }
    }

    fn claim(&mut self, recorded: Option<i64>) -> Option<i32> {
        self.unclaimed.take(&i32::try_from(recorded?).ok()?)
    }

    fn made_up(&mut self) -> i32 {
        while self.recorded.contains(&self.next) {
            self.next += 1;
        }
        self.next += 1;
        self.next - 1
    }
}
