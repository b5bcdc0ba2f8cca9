//! Writes the model as RPD schema 3. An op's id is its row plus one, and so is a call's; the markers
//! follow the calls.

use foldhash::HashMap;
use rtl_model::{IdIndex, Launch, Launches, Link, OpKind, OpenMarkers, TextColumn, Trace, known};
use rtl_rows::{Inserter, StringIds};
use rusqlite::{Connection, Result, params};

use super::processes::{PID_STRIDE, Processes};
use super::{failure, metadata};
use crate::read::rpd::exported::{LAUNCH_TABLE, PARENT_TABLE, tag};
use crate::read::rpd::vocabulary::{Call, kind_of_type};
use crate::write::{Export, WriteError};

const SHAPE: [&str; 6] = ["gridX", "gridY", "gridZ", "workgroupX", "workgroupY", "workgroupZ"];

type Stage<'a> = &'a dyn Fn(&mut Writer) -> Result<()>;

struct Writer<'a> {
    trace: &'a Trace,
    out: &'a Connection,
    processes: Processes<'a>,
    strings: StringIds,
    arguments: StringIds,
}

pub(super) fn write(
    export: &Export,
    selection: Option<&str>,
    out: &Connection,
) -> Result<(), WriteError> {
    let (trace, progress) = (export.trace, export.progress);
    let launches = trace.launches()?;
    let (strings, arguments) = Default::default();
    let mut writer = Writer { trace, out, processes: Processes::of(trace), strings, arguments };
    let stages: [Stage; 9] = [
        &|writer| writer.schema(export, selection),
        &|writer| writer.ops(),
        &|writer| writer.calls_and_markers(),
        &|writer| writer.links(),
        &|writer| writer.launches(launches),
        &|writer| writer.readings(),
        &|writer| writer.stacks(),
        &|writer| writer.strings.store(out, "rocpd_string"),
        &|writer| writer.arguments.store(out, "rocpd_ustring"),
    ];
    progress.begin("Writing", stages.len() as u64);
    for stage in stages {
        stage(&mut writer).map_err(failure)?;
        progress.advance(1);
    }
    Ok(())
}

fn id(row: usize) -> i64 {
    row as i64 + 1
}

/// The string id of each row of `column`, with the empty string for no text.
fn ids_of<'a>(column: &'a TextColumn, strings: &mut StringIds) -> impl Fn(usize) -> i64 + use<'a> {
    let (empty, mut ids) = (strings.id(""), vec![0; column.values().len()]);
    // A selection leaves values that no row has.
    for key in column.keys().iter().filter_map(|key| key.row()) {
        if ids[key] == 0 {
            ids[key] = strings.id(column.value(key));
        }
    }
    move |row| column.keys()[row].row().map_or(empty, |key| ids[key])
}

impl Writer<'_> {
    fn marker_id(&self, marker: usize) -> i64 {
        id(self.trace.calls.id.len() + marker)
    }

    fn schema(&self, export: &Export, selection: Option<&str>) -> Result<()> {
        rtl_rows::rpd::create_schema3(self.out)?;
        self.out.execute_batch(include_str!("additions.sql"))?;
        let mut entries = vec![
            ("schema_version", "3".to_owned()),
            ("gpu_stride", "1000".to_owned()),
            ("pid_stride", PID_STRIDE.to_string()),
            (tag::GRID_UNIT, "work-items".to_owned()),
        ];
        if self.trace.sources.iter().any(|source| source.synthetic) {
            entries.push(("synthetic", "true".to_owned()));
        }
        let mut replaced: Vec<&str> = entries.iter().map(|&(tag, _)| tag).collect();
        // The version of a recording would name the wrong dialect, and its mode means nothing without it.
        replaced.push("rtl_format_version");
        let mut filter = metadata::Filter::default();
        entries.extend(metadata::of_export(export, selection));
        entries.extend(metadata::of_gpus(self.trace, &self.processes));
        let inherited = self.trace.sources.iter().flat_map(|source| {
            let is_recording = source.metadata.iter().any(|(tag, _)| tag == "rtl_format_version");
            source.metadata.iter().filter(move |(tag, _)| !is_recording || tag != "rtl_mode")
        });
        let inherited =
            inherited.filter(|(tag, _)| !replaced.contains(&&**tag) && filter.keeps(tag, true));
        entries.extend(inherited.map(|(tag, value)| (tag.as_str(), value.clone())));
        rtl_rows::rpd::add_metadata(self.out, &entries)
    }

    fn ops(&mut self) -> Result<()> {
        let ops = &self.trace.ops;
        let columns = ["id", "gpuId", "queueId", "start", "end", "description_id", "opType_id"];
        let mut rows = Inserter::new(self.out, "rocpd_op", &columns)?;
        let mut named = HashMap::default();
        for gpu in &self.trace.gpus {
            for op in gpu.ops.clone() {
                let (key, kind) = (ops.name_key(op), ops.kind[op]);
                let [description, op_type] = *named.entry((key, kind)).or_insert_with(|| {
                    description_and_type(ops.name.value(key), kind).map(|it| self.strings.id(it))
                });
                let (queue, start, end) = (known(ops.queue.get(op)), ops.start[op], ops.end[op]);
                rows.row(params![id(op), gpu.number, queue, start, end, description, op_type])?;
            }
        }
        rows.flush()
    }

    fn calls_and_markers(&mut self) -> Result<()> {
        let Trace { calls, markers, threads, .. } = self.trace;
        let threads = threads.iter().map(|thread| {
            let pid = thread.pid.map(|pid| self.processes.pid(thread.source, pid));
            (pid.or_else(|| self.processes.only_pid(thread.source)), thread.tid)
        });
        let threads: Vec<_> = threads.collect();
        let mut rows = Inserter::of_table(self.out, "rocpd_api")?;
        let [none, roctx, user_marker] = ["", "roctx", "UserMarker"].map(|it| self.strings.id(it));
        let [name, domain] = [&calls.name, &calls.domain].map(|it| ids_of(it, &mut self.strings));
        let [args, label] = [&calls.args, &markers.name].map(|it| ids_of(it, &mut self.arguments));
        for call in calls.rows() {
            let (pid, tid) = threads[calls.thread[call] as usize];
            let (start, end) = (calls.start[call], calls.end[call]);
            let (name, domain, args) = (name(call), domain(call), args(call));
            rows.row(params![id(call), pid, tid, start, end, name, none, domain, args])?;
        }
        let mut parents = Inserter::new(self.out, PARENT_TABLE, &["api_ptr_id", "parent_id"])?;
        for marker in markers.rows() {
            let (id, (pid, tid)) =
                (self.marker_id(marker), threads[markers.thread[marker] as usize]);
            let (start, end) = (markers.start[marker], markers.end[marker]);
            rows.row(params![id, pid, tid, start, end, user_marker, none, roctx, label(marker)])?;
            if let Some(parent) = markers.parent[marker].row() {
                parents.row(params![id, self.marker_id(parent)])?;
            }
        }
        rows.flush().and_then(|()| parents.flush())
    }

    /// An op is also linked straight to its marker, unless that is the one open around its call.
    fn links(&self) -> Result<()> {
        let Trace { ops, calls, .. } = self.trace;
        let (open, mut cursor) = (open_markers(self.trace), 0);
        let mut rows = Inserter::new(self.out, "rocpd_api_ops", &["api_id", "op_id"])?;
        for op in ops.rows() {
            let mut implied = Link::NONE;
            if let Some(call) = ops.call[op].row() {
                rows.row(params![id(call), id(op)])?;
                implied = open[calls.thread[call] as usize].at(calls.start[call], &mut cursor);
            }
            if let Some(marker) = ops.marker[op].row().filter(|_| ops.marker[op] != implied) {
                rows.row(params![self.marker_id(marker), id(op)])?;
            }
        }
        rows.flush()
    }

    /// RPD describes calls, not ops, so its tables can hold only the launch of a call's one op.
    fn launches(&mut self, launches: &Launches) -> Result<()> {
        let Trace { ops, calls, .. } = self.trace;
        let mut ops_of_call = vec![0_u8; calls.id.len()];
        for call in ops.call.iter().filter_map(|call| call.row()) {
            ops_of_call[call] = ops_of_call[call].saturating_add(1);
        }
        let columns = [&["api_ptr_id", "kernelName_id"], &SHAPE[..]].concat();
        let mut kernels = Inserter::new(self.out, "rocpd_kernelapi", &columns)?;
        let mut copies = Inserter::new(self.out, "rocpd_copyapi", &["api_ptr_id", "size"])?;
        let columns = [&["op_ptr_id", "bytes"], &SHAPE[..]].concat();
        let mut others = Inserter::new(self.out, LAUNCH_TABLE, &columns)?;
        let name = ids_of(&ops.name, &mut self.strings);
        let is_graph = |call| calls.name.get(call).map(Call::of) == Some(Call::GraphLaunch);
        for (op, launch) in ops.rows().filter_map(|op| Some((op, launches.get(op)?))) {
            let own_call = ops.call[op].row().filter(|&it| ops_of_call[it] == 1 && !is_graph(it));
            let Some(call) =
                own_call.filter(|_| shape(launch).chain([launch.bytes]).flatten().all(|it| it > 0))
            else {
                others.value(id(op))?;
                [launch.bytes]
                    .into_iter()
                    .chain(shape(launch))
                    .try_for_each(|it| others.value(it))?;
                continue;
            };
            if let Some(bytes) = launch.bytes {
                copies.row(params![id(call), bytes])?;
            }
            if launch.grid.or(launch.workgroup).is_some() {
                let values = [Some(id(call)), Some(name(op))].into_iter().chain(shape(launch));
                values.into_iter().try_for_each(|value| kernels.value(value))?;
            }
        }
        [kernels, copies, others].iter_mut().try_for_each(Inserter::flush)
    }

    fn stacks(&self) -> Result<()> {
        let stacks = &self.trace.stacks;
        if stacks.samples.is_empty() {
            return Ok(());
        }
        let [mut threads, mut frames, mut samples] = rtl_rows::rpd::create_host_samples(self.out)?;
        for (row, it) in stacks.threads.iter().enumerate() {
            let pid = it.thread.pid.map(|pid| self.processes.pid(it.thread.source, pid));
            threads.row(params![id(row), pid, it.thread.tid, it.rank, it.ops])?;
        }
        for (row, (caller, name)) in stacks.tree().enumerate() {
            frames.row(params![id(row), caller.row().map(id), name])?;
        }
        for it in &stacks.samples {
            samples.row(params![it.thread + 1, it.time, it.duration, it.frame + 1, it.running])?;
        }
        [threads, frames, samples].iter_mut().try_for_each(Inserter::flush)
    }

    fn readings(&mut self) -> Result<()> {
        let Trace { ops, samples, counters, .. } = self.trace;
        let columns = ["deviceType", "deviceId", "monitorType", "start", "end", "value"];
        let mut rows = Inserter::new(self.out, "rocpd_monitor", &columns)?;
        for (sample, end) in sample_ends(self.trace).into_iter().enumerate() {
            let (gpu, metric) =
                (known(samples.gpu[sample]).unwrap_or(-1), samples.metric.get(sample));
            let (start, value) = (samples.time[sample], samples.value[sample].to_string());
            rows.row(params!["gpu", gpu, metric, start, end, value])?;
        }
        rows.flush()?;

        let mut rows = Inserter::new(self.out, "rocpd_counter", &["op_id", "name_id", "value"])?;
        let op_rows = IdIndex::new(ops.id.iter().filter(|_| !counters.op_id.is_empty()));
        let name = ids_of(&counters.name, &mut self.strings);
        for (counter, &op) in counters.op_id.iter().enumerate() {
            if let Some(op) = op_rows.find(op).row() {
                rows.row(params![id(op), name(counter), counters.value[counter]])?;
            }
        }
        rows.flush()
    }
}

/// RPD leaves the description empty where the type says it all.
fn description_and_type(name: &str, kind: OpKind) -> [&str; 2] {
    match kind {
        OpKind::Kernel => [name, "KernelExecution"],
        _ if kind_of_type(name) == kind => ["", name],
        OpKind::Copy => [name, "Copy"],
        OpKind::Fill => [name, "FillBuffer"],
        OpKind::Barrier => [name, "Barrier"],
        OpKind::Other => [name, "Other"],
    }
}

/// The values of the columns in [`SHAPE`].
fn shape(launch: &Launch) -> impl Iterator<Item = Option<i64>> {
    let axes = |sizes: Option<[i64; 3]>| [0, 1, 2].map(|axis| sizes.map(|sizes| sizes[axis]));
    [launch.grid, launch.workgroup].into_iter().flat_map(axes)
}

/// For each thread, as a reader will see them: markers of no known thread surround nothing.
fn open_markers(trace: &Trace) -> Vec<OpenMarkers> {
    let markers = &trace.markers;
    let mut spans = vec![Vec::new(); trace.threads.len()];
    for (row, &thread) in markers.thread.iter().enumerate() {
        if trace.threads[thread as usize].tid.is_some() {
            spans[thread as usize].push((markers.start[row], markers.end[row], row));
        }
    }
    spans.into_iter().map(OpenMarkers::of_unsorted).collect()
}

/// A reading holds until the next of its GPU and metric.
fn sample_ends(trace: &Trace) -> Vec<i64> {
    let samples = &trace.samples;
    let series = |row: usize| (samples.gpu[row], samples.metric.keys()[row].row());
    let mut rows: Vec<_> = (0..samples.time.len()).collect();
    rows.sort_by_key(|&row| (series(row), samples.time[row]));
    let mut ends = samples.time.to_vec();
    for pair in rows.windows(2).filter(|pair| series(pair[0]) == series(pair[1])) {
        ends[pair[0]] = samples.time[pair[1]];
    }
    ends
}
