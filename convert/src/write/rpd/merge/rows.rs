//! Copies rows, renumbering what they refer to.

mod special;
mod strings;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rtl_model::{Gpu, Trace};
use rtl_rows::{Inserter, StringIds};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, Row};

use super::Input;
use super::catalog::Table;
use super::kept::Kept;
use super::roles::{Role, is_string_table};
use crate::sqlite::quoted;
use crate::write::Export;
use crate::write::rpd::metadata::Filter;
use crate::write::rpd::processes::Processes;
use special::{Special, Verdict};

const ROWS_PER_REPORT: u64 = 1 << 14;

/// What lasts from one input to the next.
pub(super) struct Copier<'a> {
    export: &'a Export<'a>,
    processes: &'a Processes<'a>,
    out: &'a Connection,
    trims: bool,
    /// The GPU and time of each sample in the trace.
    samples: HashSet<(i64, i64)>,
    /// The time of each sample of a host stack in it.
    host_samples: HashSet<i64>,
    seen: Seen,
}

/// What the output has so far.
#[derive(Default)]
struct Seen {
    metadata: Filter,
    strings: [StringIds; 2],
    gpus: HashSet<i64>,
    last_correlation_id: i64,
}

/// How the ids of one input change.
struct File<'a> {
    input: &'a Input,
    source: usize,
    offset: i64,
    correlation_offset: i64,
    gpus: HashMap<i64, i64>,
    kept: Option<Kept>,
    /// The new id of each string that has been copied. When trimming, that is each one in use.
    strings: [HashMap<i64, i64>; 2],
    string_rows: [Option<Inserter<'a>>; 2],
    /// The tables in which zero is a row's id. Elsewhere it means no row.
    count_from_zero: Vec<String>,
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        export: &'a Export<'a>,
        processes: &'a Processes<'a>,
        trims: bool,
        out: &'a Connection,
    ) -> Self {
        let samples = &export.trace.samples;
        let samples = samples.gpu.iter().copied().zip(samples.time.iter().copied()).collect();
        let host_samples = export.trace.stacks.samples.iter().map(|it| it.time).collect();
        Self { export, processes, out, trims, samples, host_samples, seen: Seen::default() }
    }

    pub(super) fn copy(&mut self, source: usize, input: &Input) -> Result<()> {
        let trace = self.export.trace;
        let gpus = trace.gpus.iter().filter(|gpu| gpu.sources.contains(&source));
        let has_row_zero = |table: &&Table| {
            let sql = format!("SELECT 1 FROM {} WHERE _rowid_ = 0", quoted(&table.name));
            input.connection.query_one(&sql, [], |_| Ok(())).is_ok()
        };
        let from_zero = input.catalog.tables.iter().filter(has_row_zero);
        let mut file = File {
            input,
            source,
            offset: trace.sources[source].id_offset,
            correlation_offset: self.seen.last_correlation_id,
            gpus: gpus.map(|gpu| (recorded_id(trace, gpu, source, input), gpu.number)).collect(),
            kept: self.trims.then(|| Kept::of(trace, source, &input.catalog)),
            strings: Default::default(),
            string_rows: [self.string_rows(input, 0)?, self.string_rows(input, 1)?],
            count_from_zero: from_zero.map(|table| table.name.to_ascii_lowercase()).collect(),
        };
        self.copy_string_tables(&mut file)?;
        let mut tables = input.catalog.tables.iter().filter(|table| !is_string_table(&table.name));
        tables.try_for_each(|table| self.copy_table(&mut file, table))?;
        file.string_rows.iter_mut().flatten().try_for_each(Inserter::flush)
    }

    fn copy_table(&mut self, file: &mut File, table: &Table) -> Result<()> {
        let names: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
        let list = names.iter().copied().map(quoted).join(", ");
        let sql = format!("SELECT {list} FROM {} NOT INDEXED", quoted(&table.name));
        let mut select = file.input.connection.prepare(&sql)?;
        let mut inserter = Inserter::new(self.out, &table.name, &names)?;
        let special = Special::of(table);
        let key = table.columns.iter().position(|column| column.is_key);
        let key = key.filter(|_| is_referred_to(table, file.input));
        let (mut dropped, mut count) = (HashSet::default(), 0);
        let mut rows = select.raw_query();
        while let Some(row) = rows.next()? {
            count += 1;
            if count % ROWS_PER_REPORT == 0 {
                self.export.progress.advance(ROWS_PER_REPORT);
            }
            let verdict = self.judge(file, &special, row)?;
            if matches!(verdict, Verdict::Drop) || !file.keeps_targets(table, row)? {
                let id = key.map(|key| row.get_ref(key)).transpose()?.and_then(integer);
                dropped.extend(id.map(|id| id.wrapping_add(file.offset)));
                continue;
            }
            for (place, column) in table.columns.iter().enumerate() {
                let value = match verdict {
                    Verdict::Set(changed, value) if changed == place => ValueRef::Integer(value),
                    Verdict::SetText(changed, ref text) if changed == place => text.as_str().into(),
                    _ => self.renumber(file, &column.role, row.get_ref(place)?)?,
                };
                inserter.value(value)?;
            }
        }
        self.export.progress.advance(count % ROWS_PER_REPORT);
        if let Some(kept) = &mut file.kept {
            kept.note_dropped(&table.name, dropped);
        }
        inserter.flush()
    }

    #[inline]
    fn renumber<'row>(
        &mut self,
        file: &mut File,
        role: &Role,
        value: ValueRef<'row>,
    ) -> Result<ValueRef<'row>> {
        let old = if matches!(role, Role::Value) { None } else { integer(value) };
        let Some(old) = old else { return Ok(value) };
        let new = match role {
            Role::Id { table } if file.names_a_row(table, old) => old.wrapping_add(file.offset),
            Role::String { table } => self.string_id(file, *table, old)?,
            Role::RoctxId if old != 0 => old.wrapping_add(file.offset),
            Role::CorrelationId if old > 0 => {
                let new = old.wrapping_add(file.correlation_offset);
                self.seen.last_correlation_id = self.seen.last_correlation_id.max(new);
                new
            }
            Role::Gpu => file.gpus.get(&old).copied().unwrap_or(old),
            Role::Pid => self.processes.pid(file.source, old),
            _ => old,
        };
        Ok(if new == old { value } else { ValueRef::Integer(new) })
    }
}

impl File<'_> {
    #[inline]
    fn names_a_row(&self, table: &String, id: i64) -> bool {
        id != 0 || self.count_from_zero.contains(table)
    }

    /// Whether the row, and all that it refers to, is selected.
    #[inline]
    fn keeps_targets(&self, table: &Table, row: &Row) -> Result<bool> {
        let Some(kept) = &self.kept else { return Ok(true) };
        for (place, column) in table.columns.iter().enumerate() {
            if let Role::Id { table } = &column.role
                && let Some(id) = integer(row.get_ref(place)?)
                && self.names_a_row(table, id)
                && !kept.has(table, id.wrapping_add(self.offset))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Files that share a device need not give it the same id, so one of its ops is looked up.
fn recorded_id(trace: &Trace, gpu: &Gpu, source: usize, input: &Input) -> i64 {
    let offset = trace.sources[source].id_offset;
    let next = trace.sources.get(source + 1).map_or(i64::MAX, |next| next.id_offset);
    let own_op =
        gpu.ops.clone().map(|op| trace.ops.id.get(op)).find(|id| (offset..next).contains(id));
    let look_up = |id: i64| {
        let sql = "SELECT gpuId FROM rocpd_op WHERE id = ?";
        input.connection.query_one(sql, [id - offset], |row| row.get(0)).ok()
    };
    own_op.filter(|_| source != gpu.sources[0]).and_then(look_up).unwrap_or(gpu.source_id)
}

/// Whether an extension needs to know which rows of `table` were dropped.
fn is_referred_to(table: &Table, input: &Input) -> bool {
    let others = input.catalog.tables.iter().filter(|other| other.name != table.name);
    let mut roles = others.flat_map(|other| &other.columns).map(|column| &column.role);
    !table.is("rocpd_op")
        && !table.is("rocpd_api")
        && roles.any(|role| matches!(role, Role::Id { table: target } if table.is(target)))
}

/// Like the reader, takes text or a real number that is exactly a whole number.
#[inline]
fn integer(value: ValueRef) -> Option<i64> {
    crate::sqlite::value(value).exact_integer()
}
