//! Launch shapes and byte counts, read when they are first asked for.

use std::mem::take;

use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;
use rtl_model::{Launch, LaunchList, Link, Silent};

use super::exported::LAUNCH_TABLE;
use super::metadata::Metadata;
use super::strings::Strings;
use super::vocabulary::Call;
use super::{File, id_column};
use crate::read::row_index::RowIndex;
use crate::sqlite::{Column, Database, Error, Row, Table, Value};

/// What the file's strings show of how its launches were recorded.
pub(super) struct Conventions {
    /// The string ids of the calls that take their grid in work-items.
    work_item_launches: Vec<i64>,
    graph_launches: Vec<i64>,
    all_in_work_items: bool,
}

impl Conventions {
    /// RPD's data sources differ: roctracer records each call's own arguments, rocprofiler-sdk always
    /// work-items, and the HIP runtime's profiler (CLR) always workgroups.
    pub(super) fn of(strings: &Strings, metadata: &Metadata) -> Self {
        let ids = |wanted| {
            let named = strings.notable.iter().filter(|&&(_, call)| call == wanted);
            named.map(|&(id, _)| id).sorted().collect()
        };
        Self {
            work_item_launches: match metadata.names_data_source("clr") {
                true => Vec::new(),
                false => ids(Call::HipWorkItemLaunch),
            },
            graph_launches: ids(Call::GraphLaunch),
            all_in_work_items: metadata.is_rewritten() || metadata.is_from_rocprofiler_sdk(strings),
        }
    }
}

/// Launches by the id of an op or a call.
#[derive(Default)]
struct Collected {
    launches: IndexSet<Launch, foldhash::fast::RandomState>,
    of_op: Vec<(i64, Link)>,
    /// What comes before `of_op`.
    chunks: Vec<Vec<(i64, Link)>>,
}

impl Collected {
    fn entry(&mut self, launch: Launch) -> Link {
        Link::to(self.launches.insert_full(launch).0)
    }

    fn add(&mut self, id: i64, launch: Launch) {
        let entry = self.entry(launch);
        self.of_op.push((id, entry));
    }

    /// Adds what `visit` collects from `table`. It has some scratch state for each stretch.
    fn scan<Scratch: Default + Send>(
        &mut self,
        file: File,
        table: &Table,
        visit: impl Fn(&mut (Self, Scratch), &Row) + Sync,
    ) -> Result<(), Error> {
        let start =
            |rows| (Self { of_op: Vec::with_capacity(rows), ..Self::default() }, <_>::default());
        let stretches = file.scan(table, start, visit)?;
        self.chunks.push(take(&mut self.of_op));
        let mut renumbered = Vec::new();
        for (Self { launches, of_op, .. }, _) in stretches {
            renumbered.push((of_op, Vec::from_iter(launches.into_iter().map(|it| self.entry(it)))));
        }
        self.chunks.par_extend(renumbered.into_par_iter().map(|(mut of_op, entries)| {
            of_op.retain_mut(|(_, entry)| entry.row().map(|row| *entry = entries[row]).is_some());
            of_op
        }));
        Ok(())
    }
}

pub(super) fn read(database: &Database, conventions: &Conventions) -> Result<LaunchList, Error> {
    let file = File { database, progress: &Silent };
    let mut all = Collected::default();
    if let Some(links) = database.table("rocpd_api_ops") {
        through_calls(file, links, conventions, &mut all)?;
    }
    if let Some(ops) = database.table("rocpd_op") {
        from_dispatch_text(file, ops, &mut all)?;
    }
    if let Some(table) = database.table(LAUNCH_TABLE) {
        from_own_table(file, table, &mut all)?;
    }
    all.chunks.push(all.of_op);
    Ok(LaunchList { launches: Vec::from_iter(all.launches), of_op: all.chunks })
}

fn from_own_table(file: File, table: &Table, all: &mut Collected) -> Result<(), Error> {
    let (op, bytes) = (table.column("op_ptr_id"), table.column("bytes"));
    let [grid, workgroup] = shape_columns(table);
    let visit = |(collected, ()): &mut (Collected, ()), row: &Row| {
        let triple =
            |[x, y, z]: [Column; 3]| Some([row.integer(x)?, row.integer(y)?, row.integer(z)?]);
        if let Some(op) = row.integer(op) {
            let bytes = row.integer(bytes);
            collected.add(op, Launch { grid: triple(grid), workgroup: triple(workgroup), bytes });
        }
    };
    all.scan(file, table, visit)
}

fn shape_columns(table: &Table) -> [[Column; 3]; 2] {
    ["grid", "workgroup"]
        .map(|prefix| ["X", "Y", "Z"].map(|axis| table.column(&format!("{prefix}{axis}"))))
}

/// rocm-trace-lite describes each dispatch in `completionSignal`, and we add the `bytes` of copies.
fn from_dispatch_text(file: File, ops: &Table, all: &mut Collected) -> Result<(), Error> {
    let (id, signal) = (id_column(ops), ops.column("completionSignal"));
    if !signal.exists() {
        return Ok(());
    }
    let bytes = ops.column("bytes");
    type Parsed = HashMap<Box<[u8]>, Link>;
    let visit = |(collected, parsed): &mut (Collected, Parsed), row: &Row| {
        if let (Some(bytes), Some(id)) = (row.integer(bytes), row.integer(id)) {
            return collected.add(id, Launch { bytes: Some(bytes), ..Launch::default() });
        }
        let (Some(id), Value::Text(text @ [_, ..])) = (row.integer(id), row.value(signal)) else {
            return;
        };
        let entry = parsed.get(text).copied().unwrap_or_else(|| {
            let entry = parse_dispatch(text).map_or(Link::NONE, |launch| collected.entry(launch));
            parsed.insert(text.into(), entry);
            entry
        });
        collected.of_op.push((id, entry));
    };
    all.scan(file, ops, visit)
}

/// Reads `hwq=0x7f00 wg=256,1,1 grid=1024,1,1`, whose grid is in work-items.
fn parse_dispatch(text: &[u8]) -> Option<Launch> {
    let text = str::from_utf8(text).ok()?;
    let triple = |key| {
        let sizes = text.split_whitespace().find_map(|word| word.strip_prefix(key))?.split(',');
        sizes.map(|size| size.parse().ok()).collect::<Option<Vec<i64>>>()?.try_into().ok()
    };
    let launch = Launch { grid: triple("grid="), workgroup: triple("wg="), bytes: None };
    (launch != Launch::default()).then_some(launch)
}

/// RPD describes the call, and links that to its ops.
fn through_calls(
    file: File,
    links: &Table,
    conventions: &Conventions,
    all: &mut Collected,
) -> Result<(), Error> {
    kernel_calls(file, conventions, all)?;
    let kernels = take(&mut all.chunks).concat();
    let mut index = RowIndex::default();
    kernels.iter().for_each(|&(call, _)| index.push(call));
    let index = RowIndex::join([index]);
    let mut copies = copy_calls(file)?;

    let (api_id, op_id) = (links.column("api_id"), links.column("op_id"));
    type Chunk = (Vec<(i64, Link)>, Vec<(i64, i64, Link)>, usize);
    let visit = |(shapes, of_copies, cursor): &mut Chunk, row: &Row| {
        let (Some(call), Some(op)) = (row.integer(api_id), row.integer(op_id)) else { return };
        let shape = index.find(call, cursor).row().map_or(Link::NONE, |row| kernels[row].1);
        if copies.contains_key(&call) {
            of_copies.push((call, op, shape));
        } else if shape.is_some() {
            shapes.push((op, shape));
        }
    };
    let chunks = file.scan(links, |_| Chunk::default(), visit)?;
    all.of_op.reserve_exact(chunks.iter().map(|chunk| chunk.0.len() + chunk.1.len()).sum());
    for (shapes, of_copies, _) in chunks {
        all.of_op.extend(shapes);
        for (call, op, shape) in of_copies {
            let shape = shape.row().map(|entry| all.launches[entry]).unwrap_or_default();
            // A copy that was done in several ops counts its bytes once, with the first.
            all.add(op, Launch { bytes: copies.remove(&call), ..shape });
        }
    }
    Ok(())
}

pub(super) fn call_column(table: &Table) -> Column {
    table.column("api_ptr_id").or(table.column("api_id"))
}

fn kernel_calls(file: File, conventions: &Conventions, all: &mut Collected) -> Result<(), Error> {
    let Some(table) = file.database.table("rocpd_kernelapi") else { return Ok(()) };
    let in_work_items = calls_named(file, &conventions.work_item_launches)?;
    let graphs = calls_named(file, &conventions.graph_launches)?;
    let call = call_column(table);
    let [grid, workgroup] = shape_columns(table);
    let visit = |(collected, cursors): &mut (Collected, [usize; 2]), row: &Row| {
        // One shape cannot stand for all the kernels of a graph.
        let Some(call) =
            row.integer(call).filter(|&id| !graphs.find(id, &mut cursors[0]).is_some())
        else {
            return;
        };
        let (mut grid, workgroup) = (sizes(row, grid), sizes(row, workgroup));
        if !conventions.all_in_work_items && !in_work_items.find(call, &mut cursors[1]).is_some() {
            grid = grid.zip(workgroup).and_then(|([x, y, z], [width, height, depth])| {
                Some([x.checked_mul(width)?, y.checked_mul(height)?, z.checked_mul(depth)?])
            });
        }
        collected.add(call, Launch { grid, workgroup, bytes: None });
    };
    all.scan(file, table, visit)
}

/// RPD writes zeros where it does not know.
#[inline]
fn sizes(row: &Row, columns: [Column; 3]) -> Option<[i64; 3]> {
    let [x, y, z] = columns.map(|column| row.integer(column).filter(|&size| size > 0));
    Some([x?, y?, z?])
}

/// The calls whose name is one of the sorted string ids `names`.
fn calls_named(file: File, names: &[i64]) -> Result<RowIndex, Error> {
    let Some(table) = file.database.table("rocpd_api").filter(|_| !names.is_empty()) else {
        return Ok(RowIndex::default());
    };
    let (id, name) = (id_column(table), table.column("apiName_id"));
    let visit = |calls: &mut RowIndex, row: &Row| {
        if let (Some(id), Some(name)) = (row.integer(id), row.integer(name))
            && names.binary_search(&name).is_ok()
        {
            calls.push(id);
        }
    };
    Ok(RowIndex::join(file.scan(table, |_| RowIndex::default(), visit)?))
}

/// The bytes of each call that copies.
fn copy_calls(file: File) -> Result<HashMap<i64, i64>, Error> {
    let Some(table) = file.database.table("rocpd_copyapi") else { return Ok(HashMap::default()) };
    let call = call_column(table);
    let [size, width, height] = ["size", "width", "height"].map(|name| table.column(name));
    let visit = |copies: &mut Vec<(i64, i64)>, row: &Row| {
        let known = |column| row.integer(column).filter(|&size| size > 0);
        let bytes = known(size).or_else(|| known(width)?.checked_mul(known(height)?));
        copies.extend(row.integer(call).zip(bytes));
    };
    Ok(file.scan(table, |_| Vec::new(), visit)?.into_iter().flatten().collect())
}
