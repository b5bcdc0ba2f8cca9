//! Leaves out the rows that a selection by GPU or time has no use for, so that they take no memory.
//!
//! A few passes that keep next to nothing find those rows. The reader then sees a smaller file.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rtl_model::{Excerpt, Outline, Silent, TextPool};

use super::exported::LAUNCH_TABLE;
use super::launches::call_column;
use super::metadata::Metadata;
use super::strings::Strings;
use super::tally::Tally;
use super::vocabulary::Call;
use super::{File, additions, id_column};
use crate::read::row_index::RowIndex;
use crate::sqlite::{Column, Database, Error, Row, RowFilter, Table};

/// Read on either side of the window, so that its edges do not look like those of a recording.
const MARGIN_NS: i64 = 1_000_000_000;

/// `choose` says what is wanted of the file. `None` if the file must be read whole.
pub(in crate::read) fn narrow(
    database: &Database,
    choose: impl FnOnce(&Outline) -> Excerpt,
) -> Result<Option<Outline>, Error> {
    let file = File { database, progress: &Silent };
    let tables = database.table("rocpd_op").zip(database.table("rocpd_string"));
    let Some((table, strings)) = tables else { return Ok(None) };
    let metadata = Metadata::read(file)?;
    let strings = Strings::read(file, strings, &mut TextPool::default(), &mut Tally::default())?;
    let ops = OpTable::of(table, &strings);
    let outline = outline(file, table, &ops)?;

    // The times of several hosts are not the file's once they are read.
    let gpus = outline.gpus.iter().map(|&gpu| gpu as i32).collect();
    let devices = additions::devices(file)?.unwrap_or_else(|| metadata.devices(&gpus, None));
    if outline.gpus.is_empty() || devices.iter().any(|device| device.host != devices[0].host) {
        return Ok(None);
    }
    let Excerpt { mut gpus, window } = choose(&outline);
    // The GPU of its copies is known only from the ops of all.
    if metadata.is_from_rocprofiler_sdk(&strings) {
        gpus.clear();
    }
    if gpus.is_empty() && window == (i64::MIN..i64::MAX) {
        return Ok(None);
    }
    let times = window.start.saturating_sub(MARGIN_NS)..=window.end.saturating_add(MARGIN_NS);
    database.filter_rows(filters(file, table, Wanted { ops, gpus, times })?);
    Ok(Some(outline))
}

/// The columns of `rocpd_op` and of `rocpd_api` that tell where and when a row was.
#[derive(Clone, Copy)]
struct Spans {
    id: Column,
    pid: Column,
    start: Column,
    end: Column,
}

impl Spans {
    fn of(table: &Table) -> Self {
        let [pid, start, end] = ["pid", "start", "end"].map(|name| table.column(name));
        Self { id: id_column(table), pid, start, end }
    }

    fn time(self, row: &Row) -> Option<Range<i64>> {
        Some(row.integer(self.start)?..row.integer(self.end)?)
    }

    /// A row without its times is kept, for the reader to count as unusable.
    fn overlaps(self, row: &Row, times: &RangeInclusive<i64>) -> bool {
        self.time(row)
            .is_none_or(|it| it.start <= *times.end() && it.end.max(it.start) >= *times.start())
    }
}

struct OpTable {
    spans: Spans,
    gpu: Column,
    op_type: Column,
    roctx_id: Column,
    marker_types: Vec<i64>,
}

impl OpTable {
    fn of(table: &Table, strings: &Strings) -> Self {
        let [gpu, op_type, roctx_id] = ["gpuId", "opType_id", "roctxId"].map(|it| table.column(it));
        let markers = strings.notable.iter().filter(|(_, call)| *call == Call::Marker);
        let marker_types = markers.map(|&(id, _)| id).collect();
        Self { spans: Spans::of(table), gpu, op_type, roctx_id, marker_types }
    }

    /// `None` for a marker.
    fn gpu(&self, row: &Row) -> Option<i64> {
        let is_marker = row.integer(self.op_type).is_some_and(|it| self.marker_types.contains(&it));
        row.integer(self.gpu).filter(|&gpu| !is_marker && (0..=i32::MAX.into()).contains(&gpu))
    }
}

fn outline(file: File, table: &Table, ops: &OpTable) -> Result<Outline, Error> {
    let visit = |outline: &mut Outline, row: &Row| {
        if let Some((gpu, time)) = ops.gpu(row).zip(ops.spans.time(row)) {
            outline.add(gpu, time);
        }
    };
    let stretches = file.scan(table, |_| Outline::default(), visit)?;
    Ok(stretches.into_iter().fold(Outline::default(), Outline::joined))
}

struct Wanted {
    ops: OpTable,
    /// Empty for all.
    gpus: Vec<i64>,
    times: RangeInclusive<i64>,
}

impl Wanted {
    fn has_op(&self, row: &Row) -> bool {
        self.ops.gpu(row).is_some_and(|gpu| self.gpus.is_empty() || self.gpus.contains(&gpu))
            && self.ops.spans.overlaps(row, &self.times)
    }
}

/// The host rows that the wanted ops need: those of their launchers' processes, from the first
/// launch on, however far the host ran ahead.
struct Host {
    /// `None` for all.
    pids: Option<BTreeSet<i64>>,
    times: RangeInclusive<i64>,
}

impl Host {
    /// Makes room for the rows of `table` that `launches` ops. `moment` is a time at which all that
    /// surrounds such a row was open.
    fn include(
        &mut self,
        file: File,
        table: &Table,
        launches: impl Fn(&Row) -> bool + Sync,
        moment: Column,
    ) -> Result<(), Error> {
        let pid = table.column("pid");
        let visit = |(pids, first, last): &mut (BTreeSet<Option<i64>>, i64, i64), row: &Row| {
            if let Some(moment) = row.integer(moment).filter(|_| launches(row)) {
                pids.insert(row.integer(pid));
                (*first, *last) = (moment.min(*first), moment.max(*last));
            }
        };
        for (pids, first, last) in
            file.scan(table, |_| (BTreeSet::new(), i64::MAX, i64::MIN), visit)?
        {
            let known = self.pids.take().zip(pids.into_iter().collect::<Option<BTreeSet<_>>>());
            self.pids = known.map(|(all, more)| &all | &more);
            self.times = first.min(*self.times.start())..=last.max(*self.times.end());
        }
        Ok(())
    }

    fn has(&self, spans: Spans, row: &Row) -> bool {
        let process = self.pids.as_ref().zip(row.integer(spans.pid));
        process.is_none_or(|(pids, pid)| pids.contains(&pid)) && spans.overlaps(row, &self.times)
    }
}

fn filters(file: File, table: &Table, wanted: Wanted) -> Result<Vec<RowFilter>, Error> {
    let (database, ops) = (file.database, &wanted.ops);
    let of_ops = |column| ids(file, table, column, |row| wanted.has_op(row));
    let op_ids = Arc::new(of_ops(ops.spans.id)?);
    let mut host = Host { pids: Some(BTreeSet::new()), times: wanted.times.clone() };
    if ops.roctx_id.exists() {
        let linked = of_ops(ops.roctx_id)?;
        let launches = |row: &Row| ops.gpu(row).is_none() && is_in(&linked, row, ops.roctx_id);
        host.include(file, table, launches, ops.spans.end)?;
    }
    let mut call_ids = Arc::default();
    if let Some((links, calls)) = database.table("rocpd_api_ops").zip(database.table("rocpd_api")) {
        let (op_id, spans) = (links.column("op_id"), Spans::of(calls));
        call_ids =
            Arc::new(ids(file, links, links.column("api_id"), |row| is_in(&op_ids, row, op_id))?);
        host.include(file, calls, |row| is_in(&call_ids, row, spans.id), spans.start)?;
    }
    // Where no op has a launcher, steps are found by the times of all markers.
    let by_process = |pids: &BTreeSet<i64>| !pids.is_empty() || op_ids.len() == 0;
    host.pids = host.pids.filter(|pids| !wanted.gpus.is_empty() && by_process(pids));

    let host = Arc::new(host);
    let mut filters = Vec::new();
    if let Some(calls) = database.table("rocpd_api") {
        let (host, spans) = (Arc::clone(&host), Spans::of(calls));
        filters.push(RowFilter::new(calls, move |row| host.has(spans, row)));
    }
    filters.push(RowFilter::new(table, move |row| match wanted.ops.gpu(row) {
        Some(_) => wanted.has_op(row),
        None => host.has(wanted.ops.spans, row),
    }));
    let mut by_id = |name, column: fn(&Table) -> Column, ids: &Arc<RowIndex>| {
        filters.extend(database.table(name).map(|table| {
            let (column, ids) = (column(table), Arc::clone(ids));
            RowFilter::new(table, move |row| is_in(&ids, row, column))
        }));
    };
    by_id("rocpd_api_ops", |table| table.column("op_id"), &op_ids);
    by_id("rocpd_counter", |table| table.column("op_id"), &op_ids);
    by_id(LAUNCH_TABLE, |table| table.column("op_ptr_id"), &op_ids);
    by_id("rocpd_kernelapi", call_column, &call_ids);
    by_id("rocpd_copyapi", call_column, &call_ids);
    Ok(filters)
}

/// The values of `column` in the rows that are `wanted`.
fn ids(
    file: File,
    table: &Table,
    column: Column,
    wanted: impl Fn(&Row) -> bool + Sync,
) -> Result<RowIndex, Error> {
    let visit = |(ids, last): &mut (RowIndex, Option<i64>), row: &Row| {
        if let Some(id) = row.integer(column).filter(|&id| Some(id) != *last && wanted(row)) {
            *last = Some(id);
            ids.push(id);
        }
    };
    let chunks = file.scan(table, |_| Default::default(), visit)?;
    let mut ids = RowIndex::join(chunks.into_iter().map(|(ids, _)| ids));
    ids.drop_repeats();
    Ok(ids)
}

fn is_in(ids: &RowIndex, row: &Row, column: Column) -> bool {
    row.integer(column).is_some_and(|id| ids.find(id, &mut 0).is_some())
}
