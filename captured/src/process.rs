//! Writes the records of one process.

use std::borrow::Cow;
use std::fmt::Write;

use foldhash::HashMap;
use rtl_model::{Graph, Health, NodeWork, Progress, Severity};
use rtl_rows::rpd;
use rtl_spool::{
    Argument, Call, Header, Kernel, Marker, MarkerKind, Reader, Record, Transfer, Work,
};
use rusqlite::types::Null;
use rusqlite::{Result, params};
use serde_json::json;

use crate::gpus::Gpus;
use crate::graphs::Graphs;
use crate::store::Store;
use crate::{GRAPH_TAG, Recorded, health};

const RECORDS_PER_REPORT: u64 = 4096;
/// No process issues this many ids. Cutting a damaged one down keeps the sums in range.
const ID_MASK: u64 = (1 << 44) - 1;

pub(crate) struct Process<'write, 'db> {
    store: &'write mut Store<'db>,
    gpus: &'write mut Gpus,
    header: Header,
    /// Added to the spool's ids, to make them unique in the trace.
    id_offset: i64,
    gpu_ids: [Option<i64>; 256],
    /// The text of each name, and its string once that is stored.
    names: HashMap<u32, (String, Option<i64>)>,
    graphs: Graphs,
    kernel_type: Option<i64>,
    text: String,
    last_time: u64,
    ops: u64,
    calls: u64,
    /// When it paused or resumed, and whether it paused.
    switches: Vec<(u64, bool)>,
    invalid_texts: u64,
    health: Health,
    failure: Option<rusqlite::Error>,
}

impl<'write, 'db> Process<'write, 'db> {
    pub(crate) fn new(
        store: &'write mut Store<'db>,
        gpus: &'write mut Gpus,
        header: Header,
    ) -> Self {
        Self {
            id_offset: store.last_id,
            store,
            gpus,
            header,
            gpu_ids: [None; 256],
            names: HashMap::default(),
            graphs: Graphs::default(),
            kernel_type: None,
            text: String::new(),
            last_time: 0,
            ops: 0,
            calls: 0,
            switches: Vec::new(),
            invalid_texts: 0,
            health: Health::default(),
            failure: None,
        }
    }

    /// A failure to write is kept for [`Self::finish`].
    pub(crate) fn read(
        &mut self,
        mut reader: Reader,
        progress: &dyn Progress,
    ) -> Result<(), rtl_spool::Error> {
        let mut records = 0;
        reader.read(|record| {
            if self.failure.is_none() {
                self.failure = self.add(record).err();
            }
            records += 1;
            if records % RECORDS_PER_REPORT == 0 {
                progress.advance(RECORDS_PER_REPORT);
            }
        })?;
        progress.advance(records % RECORDS_PER_REPORT);
        // Its command has been cut already.
        let command = self.header.command.clone();
        self.header = reader.header()?;
        self.header.command = command;
        health::of_file(&reader, &mut self.health)
    }

    fn add(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Gpu(gpu) => {
                self.gpu_ids[usize::from(gpu.index)] = Some(self.gpus.id(&self.header.host, &gpu));
            }
            Record::Name { id, text } => {
                let text = self.decode(text).into_owned();
                self.names.insert(id, (text, None));
            }
            Record::Marker(marker) => self.marker(&marker)?,
            Record::MarkerEnd { id, time, .. } => {
                let (id, time) = (self.id(id), self.time(time));
                self.store.marker_end.row(params![id, time])?;
            }
            Record::Kernel(kernel) => self.kernel(&kernel)?,
            Record::Copy(copy) => self.copy(&copy)?,
            Record::Call(call) => self.call(&call)?,
            Record::Pause { time, paused, .. } => self.switches.push((time, paused)),
            Record::GraphFrame(frame) => self.graphs.add_frame(&frame),
            Record::GraphNode(node) => {
                let work = match node.work {
                    Work::Kernel if node.symbol.is_empty() => NodeWork::Kernel(None),
                    Work::Kernel => {
                        let symbol = String::from_utf8_lossy(node.symbol);
                        NodeWork::Kernel(Some(self.store.kernel_name(&symbol)))
                    }
                    Work::Copy => NodeWork::Copy,
                    Work::Fill => NodeWork::Fill,
                };
                self.graphs.add_node(&node, work);
            }
        }
        Ok(())
    }

    fn marker(&mut self, marker: &Marker) -> Result<()> {
        let name = self.decode(marker.name);
        let (id, parent) = (self.id(marker.id), self.id(marker.parent));
        let (time, name) = (self.time(marker.time), self.store.string(&name)?);
        let is_mark = marker.kind == MarkerKind::Mark;
        self.store.marker_start.row(params![id, parent, marker.tid, time, name, is_mark])
    }

    fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        let Kernel { queue, tid, grid: [x, y, z], workgroup: [width, height, depth], .. } = *kernel;
        let op_type = match self.kernel_type {
            Some(op_type) => op_type,
            None => *self.kernel_type.insert(self.store.string("KernelExecution")?),
        };
        let name = self.name(kernel.name, Store::kernel_string)?.unwrap_or(op_type);
        let (gpu, marker, pid) = (self.user_of(kernel.gpu), self.id(kernel.marker), self.pid());
        let (start, end) = (self.time(kernel.start), self.time(kernel.end));
        // rocm-trace-lite has the queue's address here, and draws a track for each.
        self.text.clear();
        let hardware_queue = u64::from(pid) << 16 | u64::from(queue);
        let _ = write!(
            self.text,
            "hwq={hardware_queue:#x} wg={width},{height},{depth} grid={x},{y},{z}"
        );
        self.store.op.row(params![
            Null, gpu, queue, 0, self.text, start, end, name, op_type, marker, pid, tid, Null,
            Null, Null, Null
        ])?;
        self.link(kernel.call)
    }

    fn copy(&mut self, copy: &Transfer) -> Result<()> {
        let (gpu, marker, pid) = (self.user_of(copy.gpu), self.id(copy.marker), self.pid());
        let [from, to] = [copy.from, copy.to].map(|end| end.map(|index| self.gpu(index)));
        let (start, end) = (self.time(copy.start), self.time(copy.end));
        let name = self.store.string(copy_name(copy))?;
        let (tid, bytes) = (copy.tid, copy.bytes as i64);
        self.store.op.row(params![
            Null, gpu, Null, 0, Null, start, end, name, name, marker, pid, tid, Null, bytes, from,
            to
        ])?;
        self.link(copy.call)
    }

    /// Counts the op that was just added, and links it to its call.
    fn link(&mut self, call: u64) -> Result<()> {
        self.store.last_op += 1;
        self.ops += 1;
        if call != 0 {
            let call = self.id(call);
            self.store.link.row(params![Null, call, self.store.last_op])?;
        }
        Ok(())
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        self.text.clear();
        let _ = match call.argument {
            Some(Argument::Bytes(bytes)) => write!(self.text, "size={bytes} "),
            Some(Argument::Event(event)) => write!(self.text, "event={event:#x} "),
            Some(Argument::Graph(graph)) => {
                self.graphs.replayed.insert(graph);
                write!(self.text, "{}{graph} ", Graph::ID_ARGUMENT)
            }
            None => Ok(()),
        };
        if let Some(stream) = call.stream {
            let _ = write!(self.text, "stream={stream:#x} ");
        }
        if call.status != 0 {
            let _ = write!(self.text, "error={}", call.status);
        }
        let arguments = self.store.string(self.text.trim_end())?;
        let name = self.name(call.name, Store::string)?;
        let (id, marker, pid) = (self.id(call.id), self.id(call.marker), self.pid());
        let (start, end) = (self.time(call.start), self.time(call.end));
        self.calls += 1;
        self.store.call.row(params![id, pid, call.tid, start, end, name, arguments, marker])
    }

    fn name(
        &mut self,
        id: u32,
        store: fn(&mut Store<'db>, &str) -> Result<i64>,
    ) -> Result<Option<i64>> {
        let Some((text, string)) = self.names.get_mut(&id) else {
            let detail = "Kernels or calls have no name: the code had no symbol, or the name found \
                          no room. The kernels are listed as KernelExecution.";
            self.health.record("unnamed_records", Severity::Warning, 1, detail);
            return Ok(None);
        };
        if string.is_none() {
            *string = Some(store(self.store, text)?);
        }
        Ok(*string)
    }

    fn pid(&self) -> u32 {
        self.header.pid
    }

    /// Zero stays zero, which is rocm-trace-lite's word for none.
    fn id(&mut self, id: u64) -> i64 {
        if id == 0 {
            return 0;
        }
        let id = self.id_offset.saturating_add((id & ID_MASK) as i64);
        self.store.last_id = self.store.last_id.max(id);
        id
    }

    fn time(&mut self, time: u64) -> i64 {
        self.last_time = self.last_time.max(time);
        time as i64
    }

    fn gpu(&mut self, index: u8) -> i64 {
        let id = &mut self.gpu_ids[usize::from(index)];
        *id.get_or_insert_with(|| self.gpus.undescribed(&self.header.host))
    }

    fn user_of(&mut self, index: u8) -> i64 {
        let gpu = self.gpu(index);
        self.gpus.note_use(gpu, self.header.pid);
        gpu
    }

    fn decode<'text>(&mut self, text: &'text [u8]) -> Cow<'text, str> {
        let text = String::from_utf8_lossy(text);
        self.invalid_texts += u64::from(matches!(text, Cow::Owned(_)));
        text
    }

    pub(crate) fn finish(mut self, recorded: &mut Recorded) -> Result<Header> {
        self.failure.take().map_or(Ok(()), Err)?;
        recorded.markers += self.save_markers()?;
        recorded.ops += self.ops;
        recorded.calls += self.calls;
        let Header { pid, parent_pid, rank, ref host, ref runtime, exited, .. } = self.header;
        let runtime = Some(runtime).filter(|runtime| !runtime.is_empty());
        let command = &self.header.command;
        let (start, unix) = (self.header.started as i64, self.header.started_unix as i64);
        self.store.database.execute(
            "INSERT INTO rtl_process VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![pid, parent_pid, rank, host, command, runtime, start, unix, exited],
        )?;
        for graph in self.graphs.finish() {
            rpd::add_metadata(self.store.database, &[(GRAPH_TAG, json!(graph).to_string())])?;
        }
        self.switches.sort_unstable();
        let pause = |&[(start, is_pause), (end, _)]: &[(u64, bool); 2]| {
            is_pause.then(|| format!("{pid}:{start}..{end}"))
        };
        recorded.pauses.extend(self.switches.array_windows().filter_map(pause));
        let health = &mut recorded.health;
        health.merge(&self.health);
        health::of_process(&self.header, self.invalid_texts, health);
        Ok(self.header)
    }

    /// A range that never closed ends with the last thing that its process recorded.
    fn save_markers(&mut self) -> Result<u64> {
        const RANGES: &str = "marker_start AS opened LEFT JOIN marker_end AS closed USING (id)";
        let (database, op_type) = (self.store.database, self.store.string("UserMarker")?);
        self.store.flush()?;
        let count = format!("SELECT count(*) FROM {RANGES} WHERE closed.id ISNULL AND NOT is_mark");
        let unclosed: i64 = database.query_row(&count, [], |row| row.get(0))?;
        self.health.record(
            "unclosed_markers",
            Severity::Info,
            unclosed as u64,
            "Markers were still open when recording ended. Each ends with the last thing that its \
             process recorded, so it is shorter than it was.",
        );
        let insert = format!(
            "INSERT INTO rocpd_op
             SELECT NULL, -1, 0, 0, NULL, opened.time,
                 iif(is_mark, opened.time, coalesce(closed.time, ?)), name_id, ?, id, ?, tid,
                 nullif(parent, 0), NULL, NULL, NULL
             FROM {RANGES}"
        );
        let row = (self.last_time as i64, op_type, self.pid());
        let markers = database.execute(&insert, row)?;
        self.store.last_op += markers as i64;
        database.execute_batch("DELETE FROM marker_start; DELETE FROM marker_end")?;
        Ok(markers as u64)
    }
}

/// HIP's name for a copy's direction.
fn copy_name(copy: &Transfer) -> &'static str {
    match (copy.from, copy.to) {
        (None, None) => "CopyHostToHost",
        (None, Some(_)) => "CopyHostToDevice",
        (Some(_), None) => "CopyDeviceToHost",
        (Some(_), Some(_)) => "CopyDeviceToDevice",
    }
}
