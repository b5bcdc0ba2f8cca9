//! RPD databases: schemas 2 and 3 of rocmProfileData, and rocm-trace-lite's.
//!
//! The dialects differ in which tables and columns they have, so those decide how a file is read,
//! not the version that it claims.
//!
//! A file needs `rocpd_string`, and `rocpd_op` with `gpuId`, `start` and `end`. No answer depends
//! on its views. Ids are the file's own, and each later file of a run adds a multiple of a power of
//! ten.
//!
//! - In schemas 2 and 3, markers are the `rocpd_api` rows named `UserMarker`, of domain `roctx` or
//!   `nvtx`, or of PyTorch's category `user_scope`. An op's marker, and a marker's parent, is the
//!   innermost one around it or its call, on that thread. Shapes come from `rocpd_kernelapi`.
//! - In the lite dialect, markers are the `rocpd_op` rows of type `UserMarker`, which have no
//!   thread. An op's marker is its `roctxId`, and a marker's parent is the one around it with the
//!   greatest smaller `roctxId` that closed later. Calls are not linked to ops, and shapes are the
//!   text in `completionSignal`.
//! - `rocpd_copyapi` gives the bytes of a call's first op, `rocpd_monitor` the samples, and
//!   `rocpd_counter` the counters. The op type `Task` is a kernel replayed from a graph, and has no
//!   shape.
//! - RPD's roctracer source records grids in workgroups, except for `hipExtModuleLaunchKernel` and
//!   `hipHccModuleLaunchKernel`; its rocprofiler-sdk source in work-items; and its CLR source in
//!   workgroups. The metadata `process_datasource` or the tracer's own rows tell the source, and
//!   otherwise it is taken for roctracer.
//! - Where a file has no domains, a call's name gives `hip`, `hsa`, `cuda`, `torch` or
//!   `rpd_tracer`.

mod additions;
mod api;
mod copies;
mod coverage;
pub(super) mod excerpt;
pub(crate) mod exported;
mod launches;
mod links;
mod metadata;
mod op_markers;
mod ops;
mod readings;
mod stacks;
mod strings;
mod tally;
pub(crate) mod vocabulary;

use std::sync::Arc;

use rtl_model::{Nesting, PackedPart, Part, Progress, Severity, Source};

use super::{Cause, Format, Input, each};
use crate::sqlite::{self, Column, Database, Definition, FileTables, Table};
use launches::Conventions;
use metadata::Metadata;
use strings::Strings;
use tally::Tally;
pub(super) use vocabulary::{kind_of_name, kind_of_type};

pub(super) const FORMAT: Format = Format {
    name: "RPD, rocm-trace-lite",
    recognises: |input| input.database.as_ref().is_some_and(|db| db.table("rocpd_op").is_some()),
    read: |inputs| each(inputs, read),
};

/// The file being read.
#[derive(Clone, Copy)]
struct File<'read> {
    database: &'read Database,
    progress: &'read dyn Progress,
}

impl File<'_> {
    fn scan<State: Send>(
        &self,
        table: &Table,
        start: impl Fn(usize) -> State + Sync,
        visit: impl Fn(&mut State, &sqlite::Row) + Sync,
    ) -> Result<Vec<State>, sqlite::Error> {
        self.database.scan(table, self.progress, start, visit)
    }
}

pub(super) fn read(input: &mut Input) -> Result<PackedPart, Cause> {
    let mut database = input.database.take().ok_or(Cause::Foreign)?;
    let mut read = read_tables(&database, input);
    if matches!(read, Err(Cause::Sqlite(sqlite::Error::Changed))) && !database.is_filtered() {
        database = Database::open_copy(input.content()?)?;
        read = read_tables(&database, input);
    }
    let (mut part, conventions) = read?;
    if database.is_cut() && part.op_count() == 0 {
        return Err(Cause::NothingLeft);
    }
    database.record_cut(&input.path, &mut part.health);
    part.health.record(
        "gzip_unverified",
        Severity::Warning,
        (input.cut && !database.is_cut()).into(),
        "A gzip stream ends before its checksum. The database in it is whole, but unverified.",
    );

    let folder = input.private_folder.clone();
    let tables = Arc::new(FileTables::new(database, input.path.clone(), folder, holds_id));
    part.source.own_tables = Some(tables.clone());
    part.launches = Some(Box::new(move || tables.read(|db| launches::read(db, &conventions))));
    Ok(part)
}

fn read_tables(database: &Database, input: &Input) -> Result<(PackedPart, Conventions), Cause> {
    let file = File { database, progress: &input.meter };
    let op_table = required(database, "rocpd_op", &["gpuId", "start", "end"])?;
    let string_table = required(database, "rocpd_string", &["string"])?;
    let mut part = Part::default();
    let mut tally = Tally::default();
    let metadata = Metadata::read(file)?;
    metadata.check_version()?;
    additions::health(file, &mut part.health)?;
    metadata.check_export_version()?;
    let strings = Strings::read(file, string_table, &mut part.text, &mut tally)?;
    let mut api = api::read(file, &strings, &mut part.text, &mut tally)?;
    let mut ops = ops::read(file, op_table, &strings, &mut tally)?;
    if ops.index.len() == 0 && ops.unusable > 0 {
        let rows = ops.unusable;
        let cause = format!("none of its {rows} rows of GPU ops has a valid GPU, start and end");
        return Err(Cause::Invalid(cause));
    }
    links::connect(file, &api, &mut ops, &mut tally)?;
    part.samples = readings::samples(file, &mut part.text, &mut tally)?;
    part.counters = readings::counters(file, &strings, &ops.index, &mut tally)?;
    part.stacks = stacks::read(file, &mut tally)?;
    part.coverage = coverage::read(&metadata.rows, &ops, &api.calls);
    if op_markers::connect(&mut ops, &mut api.markers, &metadata.parts(), &mut tally)
        || api::read_parents(file, &mut api)?
    {
        part.nesting = Nesting::Given;
    }
    if metadata.is_from_rocprofiler_sdk(&strings) {
        copies::place(file, &api, &mut ops, &mut part)?;
    }
    part.devices =
        additions::devices(file)?.unwrap_or_else(|| metadata.devices(&ops.gpus, api.only_pid));
    coverage::set_wall_clocks(file, &mut part.devices)?;
    part.max_id = largest_id(database)?.max(ops.largest_id).max(strings.largest_id);
    (part.calls, part.markers) = (api.calls, api.markers);
    tally.record(&mut part.health);
    metadata.record_cut_inputs(&mut part.health);
    part.source =
        Source { synthetic: metadata.is_synthetic(), ..input.source(metadata.dialect(database)) };
    let conventions = Conventions::of(&strings, &metadata);
    part.graphs = exported::notes(&metadata.rows, exported::tag::GRAPH);
    part.source.metadata = metadata.rows;
    part.source.metadata.retain(|(tag, _)| tag != exported::tag::GRAPH);
    let mut part = PackedPart::from(part);
    part.op_pids = ops.pids();
    part.packed = ops.into_rows();
    Ok((part, conventions))
}

fn required<'db>(
    database: &'db Database,
    name: &str,
    columns: &[&str],
) -> Result<&'db Table, Cause> {
    let Some(table) = database.table(name) else {
        let missing =
            Cause::Invalid(format!("it is not a whole RPD trace: it has no {name} table"));
        return Err(if database.is_cut() { Cause::NothingLeft } else { missing });
    };
    match columns.iter().find(|column| !table.column(column).exists()) {
        Some(column) => Err(Cause::Invalid(format!("its table {name} has no column {column}"))),
        None => Ok(table),
    }
}

/// Gives up the room to spare. `shrink_to_fit` would not: allocators keep a block that is half used.
fn trim<Row: Copy>(rows: &mut Vec<Row>) {
    if rows.capacity() - rows.len() > rows.len() / 16 {
        *rows = rows.to_vec();
    }
}

fn id_column(table: &Table) -> Column {
    table.column("id").or(Column::ROWID)
}

fn holds_id(column: &Definition) -> bool {
    let name = column.name.to_ascii_lowercase();
    column.is_reference || name == "id" || name == "roctxid" || name.ends_with("_id")
}

/// Of the tables that the reader has no need to scan, only the last page is read.
fn largest_id(database: &Database) -> Result<i64, sqlite::Error> {
    let mut ids = database.tables().iter().map(|table| database.last_rowid(table));
    ids.try_fold(0, |largest, id| Ok(id?.unwrap_or(0).max(largest)))
}
