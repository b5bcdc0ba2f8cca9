//! `results.db` of the first rocprof.
//!
//! Kernels are in `KERN`, which is `results.csv` as a table, or under `--hip-trace` in `OPS`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use rtl_model::{CallRow, FileFormat, OpKind, Part, UNKNOWN};

use super::dispatches::{Common, Dispatches, agent, or_unknown};
use super::recording::{Op, Recording, Region};
use super::tally::Tally;
use crate::read::chunks::Chunks;
use crate::read::placement::{Launcher, Unplaced, UsedGpus};
use crate::read::sheet::{Cells, Column, Header, Whole};
use crate::read::{Cause, Format, Input, each};
use crate::sqlite::{self, Database, Table, Value};

pub(in crate::read) const FORMAT: Format = Format {
    name: "rocprof's database",
    recognises: |input| input.database.as_ref().and_then(kernel_table).is_some(),
    read: |inputs| each(inputs, |input| super::read_database(input, read)),
};

/// Until 2021, `pid` held a row's section of the timeline. Only ops named their process, here.
const PROCESS: &str = "procid";

/// Early versions call it `A`.
fn kernel_table(database: &Database) -> Option<&Table> {
    let mut tables = ["KERN", "A"].into_iter().filter_map(|name| database.table(name));
    tables.find(|table| table.column("KernelName").exists())
}

fn read(database: &Database, input: &Input, tally: &mut Tally) -> Result<Part, Cause> {
    let load = |table| Loaded::of(database, table, input);
    let (kernels, ops) = (load(kernel_table(database))?, load(database.table("OPS"))?);
    let copies = load(database.table("COPY"))?;
    let processes = [&ops, &copies].into_iter().flat_map(|table| {
        let column = table.header.column(&[PROCESS]);
        table.rows.iter().filter_map(move |row| row.integer(column))
    });
    let (into, bytes) = Default::default();
    let mut reader = Reader { into, tally, bytes, processes: processes.collect() };
    for (table, domain) in [("HIP", Some("hip")), ("HSA", Some("hsa")), ("rocTX", None)] {
        reader.regions(&load(database.table(table))?, domain);
    }
    reader.dispatches(&kernels);
    // Both tables may have the same kernels. One has their counters, the other their calls.
    if reader.into.readings.is_empty() && !ops.rows.is_empty() {
        reader.into.ops = Chunks::default();
        reader.activities(&ops, OpKind::Kernel);
    }
    reader.activities(&copies, OpKind::Copy);
    Ok(reader.into.into_part(input.source(FileFormat::RocprofDatabase)))
}

struct Reader<'read> {
    into: Recording,
    tally: &'read mut Tally,
    /// What the call of each correlation id was asked to copy.
    bytes: HashMap<(i64, i64), i64>,
    /// Those in the column [`PROCESS`], if the file is old enough to have it.
    processes: BTreeSet<i64>,
}

impl Reader<'_> {
    /// The process of a call or a marker. A main thread has its process's id.
    fn process(&self, pid: i64, tid: i64) -> i64 {
        match self.processes.first() {
            None => pid,
            Some(&only) if self.processes.len() == 1 => only,
            Some(_) => self.processes.get(&tid).copied().unwrap_or(UNKNOWN),
        }
    }

    fn dispatches(&mut self, table: &Loaded) {
        let mut dispatches = Dispatches::new(&table.header, None, &mut self.into);
        for row in &table.rows {
            let read = dispatches.read(row, &mut self.into, self.tally);
            self.tally.usable(read);
        }
    }

    /// `domain` is `None` for markers.
    fn regions(&mut self, table: &Loaded, domain: Option<&str>) {
        let common = Common::of(&table.header);
        let [name, args, index] = ["name", "args", "index"].map(|key| table.header.column(&[key]));
        // The other tables count their own rows.
        let index = index.filter(|_| domain == Some("hip"));
        let (is_marker, domain) =
            (domain.is_none(), self.into.name(domain.unwrap_or(""), self.tally));
        for row in &table.rows {
            let times = common.times(row, self.tally);
            let Some((start, end)) = self.tally.usable(times) else { continue };
            let [pid, tid, correlation] =
                [common.pid, common.tid, index].map(|id| or_unknown(row, id));
            let pid = self.process(pid, tid);
            self.bytes.extend(size_in(&row.text(args)).map(|bytes| ((pid, correlation), bytes)));
            let [name, args] = [name, args].map(|text| self.into.name(&row.text(text), self.tally));
            let row = CallRow { id: 0, pid, tid, start, end, domain, name, args };
            let process = pid.cast_unsigned();
            self.into.regions.push(Region { process, correlation, row, is_marker });
        }
    }

    fn gpus_by_process(&mut self, copies: &Loaded, common: &Common) -> Vec<Option<i32>> {
        let Recording { ops, health, .. } = &mut self.into;
        let launcher = |op: &Op| Launcher { rank: 0, pid: op.pid, tid: op.tid, time: op.start };
        let placed = || ops.iter().map(|op| (launcher(op), op.gpu));
        let unplaced = copies.rows.iter().map(|row| {
            let times = common.times(row, &mut Tally::default()).unwrap_or_default();
            Unplaced { launcher: launcher(&common.op(row, 0, times)), agent: None }
        });
        UsedGpus::of(placed()).place(&Vec::from_iter(unplaced), placed(), health)
    }

    fn activities(&mut self, table: &Loaded, kind: OpKind) {
        let mut common = Common::of(&table.header);
        let [name, gpu, queue, index, process] =
            ["name", "devid", "queueid", "index", PROCESS].map(|key| table.header.column(&[key]));
        // Copies that HSA reports have neither a device nor a correlation id.
        let index = gpu.and(index);
        common.pid = process.or(common.pid);
        let gpus = match gpu {
            Some(_) => table.rows.iter().map(|row| agent(row, gpu)).collect(),
            None => self.gpus_by_process(table, &common),
        };
        for (row, on) in table.rows.iter().zip(gpus) {
            let placed = on.zip(common.times(row, self.tally));
            let Some((gpu, times)) = self.tally.usable(placed) else { continue };
            let (op, text) = (common.op(row, gpu, times), row.text(name));
            let (correlation, queue) = (or_unknown(row, index), or_unknown(row, queue));
            let kind = match &*text {
                "FillBuffer" => OpKind::Fill,
                "Marker" | "<barrier packet>" => OpKind::Barrier,
                _ => kind,
            };
            let bytes =
                self.bytes.remove(&(op.pid, correlation)).filter(|_| correlation != UNKNOWN);
            let shape = self.into.shape_of_bytes(bytes);
            let (process, name) = (op.pid.cast_unsigned(), self.into.name(&text, self.tally));
            self.into.ops.push(Op { process, correlation, queue, name, shape, kind, ..op });
        }
    }
}

fn size_in(args: &str) -> Option<i64> {
    args.split_once("sizeBytes(")?.1.split_once(')')?.0.parse().ok()
}

/// A table in memory. A missing one has no rows.
struct Loaded {
    header: Header,
    rows: Vec<Row>,
}

struct Row(Vec<Cell>);

enum Cell {
    Integer(i64),
    Text(Box<str>),
}

impl Loaded {
    fn of(
        database: &Database,
        table: Option<&Table>,
        input: &Input,
    ) -> Result<Self, sqlite::Error> {
        let columns = table.map_or(&[][..], |table| &table.columns);
        let header = Header::named(columns.iter().map(|column| column.name.clone()).collect());
        let Some(table) = table else { return Ok(Self { header, rows: Vec::new() }) };
        let visit = |rows: &mut Vec<Row>, row: &sqlite::Row| {
            let cells = columns.iter().map(|definition| match row.value(definition.column) {
                Value::Integer(integer) => Cell::Integer(integer),
                Value::Real(real) => Cell::Text(real.to_string().into()),
                other => Cell::Text(other.text().unwrap_or_default().into()),
            });
            rows.push(Row(cells.collect()));
        };
        let chunks = database.scan(table, &input.meter, Vec::with_capacity, visit)?;
        Ok(Self { header, rows: chunks.into_iter().flatten().collect() })
    }
}

impl Cells for Row {
    fn text(&self, column: Column) -> Cow<'_, str> {
        match column.map(|column| &self.0[column]) {
            Some(Cell::Integer(integer)) => integer.to_string().into(),
            // Kernel names keep the quotes that they have in the CSV.
            Some(Cell::Text(text)) => {
                text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text).into()
            }
            None => "".into(),
        }
    }

    fn whole(&self, column: Column) -> Option<Whole> {
        match &self.0[column?] {
            Cell::Integer(integer) => Some((*integer).into()),
            Cell::Text(text) => text.parse::<i64>().ok().map(Whole::from),
        }
    }

    fn number(&self, column: Column) -> Option<f64> {
        match &self.0[column?] {
            Cell::Integer(integer) => Some(*integer as f64),
            Cell::Text(text) => text.parse().ok().filter(|value: &f64| value.is_finite()),
        }
    }
}
