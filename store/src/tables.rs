//! The tables of a store: those of a trace with `run` in front, and `runs` and `labels`.

use std::collections::{BTreeSet, HashMap};
use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use rtl_analyze::Analysis;
use rtl_model::{Batches, late, pieces};
use url::Url;

use crate::columns::{self, BATCH_ROWS};
use crate::job::Job;
use crate::manifest::File;
use crate::{Error, Run, Store};

const RUN: &str = "The name of the run. See `runs`.";

/// One table, over some runs.
#[derive(Clone)]
pub struct StoredTable {
    pub name: &'static str,
    pub description: &'static str,
    pub columns: Vec<StoredColumn>,
    store: Store,
    /// Those that may have rows, in the runs' order.
    files: Vec<File>,
}

#[derive(Clone)]
pub struct StoredColumn {
    pub field: Field,
    pub description: &'static str,
}

impl Store {
    /// The tables that this release knows. What a run's release did not know is NULL, or has no rows.
    pub fn tables(&self, runs: &[Run]) -> Vec<StoredTable> {
        let table = |name: &'static str, description, columns: Vec<_>| {
            let files = runs.iter().filter_map(|run| run.tables.get(name));
            let files = files.filter(|file| file.known_rows() != Some(0)).cloned().collect();
            StoredTable { name, description, columns, store: self.clone(), files }
        };
        let described = |columns: Columns| columns.into_iter().map(|(it, _)| it).collect();
        let mut tables = vec![
            table("runs", "One row per run in the store.", described(run_columns(runs))),
            table("labels", "One row per run and label.", described(label_columns(&[]))),
        ];
        let of_traces = rtl_analyze::tables().iter().filter(|table| table.is_stored);
        tables.extend(of_traces.map(|it| table(it.name, it.description, with_run(it))));
        tables
    }
}

impl Run {
    /// The rows of `runs` for these, in their order.
    pub fn to_batch(runs: &[Self]) -> RecordBatch {
        batch(run_columns(runs))
    }
}

impl StoredTable {
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn schema(&self) -> SchemaRef {
        schema(&self.columns)
    }

    /// Its Parquet files. Each is checked to be there, even if a query will not read it.
    pub fn urls(&self) -> Result<Vec<Url>, Error> {
        let objects = &self.store.objects;
        let listed = objects.list(&format!("tables/{}", self.name))?;
        let sizes: HashMap<_, _> = listed.iter().map(|it| (&it.path, it.bytes)).collect();
        let url = |file: &File| match sizes.get(&file.path) {
            Some(&bytes) if bytes == file.bytes => objects.url(file),
            Some(bytes) => {
                let cause = format_args!("it has {bytes} bytes instead of {}", file.bytes);
                Err(Error::damaged(objects.show(&file.path), cause))
            }
            None => Err(Error::Missing(objects.show(&file.path))),
        };
        self.files.iter().map(url).collect()
    }

    /// Reads the columns of `wanted`, one run after another.
    pub fn scan(&self, wanted: SchemaRef) -> Batches {
        let objects = Arc::clone(&self.store.objects);
        Box::new(self.files.clone().into_iter().flat_map(move |file| {
            columns::read(&objects, &file, Arc::clone(&wanted))
                .unwrap_or_else(|error| Box::new(iter::once(Err(error.late()))))
        }))
    }
}

/// What writes each table of `run`.
pub(crate) fn jobs<'a>(run: &'a Run, analysis: &'a Analysis) -> Vec<Job<'a>> {
    let small = |name: &str, columns: Columns| {
        let rows = batch(columns);
        Job::table(name, move || columns::encode(rows.schema(), [Ok(rows.clone())]))
    };
    let of_trace = |table: &'static rtl_analyze::Table| {
        Job::table(table.name, move || {
            let (schema, all) = (schema(&with_run(table)), Vec::from_iter(0..table.columns.len()));
            let name = StringViewArray::from_iter_values([&run.name]);
            let batches = pieces(0..table.row_count(analysis)?, BATCH_ROWS).map(|rows| {
                let names =
                    take(&name, &UInt32Array::from_value(0, rows.len()), None).map_err(late)?;
                let rest = table.read(analysis, &all, rows)?;
                let arrays = [&[names], rest.columns()].concat();
                RecordBatch::try_new(Arc::clone(&schema), arrays).map_err(late)
            });
            columns::encode(Arc::clone(&schema), batches)
        })
    };
    let alone = std::slice::from_ref(run);
    let own = [small("runs", run_columns(alone)), small("labels", label_columns(alone))];
    rtl_analyze::tables().iter().filter(|table| table.is_stored).map(of_trace).chain(own).collect()
}

/// Whether `stored`, the run's file of the table `runs`, has the times and labels of its manifest.
pub(crate) fn agrees_with(run: &Run, stored: Bytes) -> bool {
    let mut columns = run_columns(std::slice::from_ref(run));
    columns.retain(|(column, _)| {
        let name = column.field.name();
        name == "time_ns" || name == "added_ns" || name.starts_with("label_")
    });
    let expected = batch(columns);
    let found = columns::decode(stored, expected.schema(), String::new());
    found.is_ok_and(|mut found| found.next().is_some_and(|it| it.is_ok_and(|it| it == expected)))
}

type Columns = Vec<(StoredColumn, ArrayRef)>;

fn run_columns(runs: &[Run]) -> Columns {
    let all = || runs.iter();
    let mut columns = vec![
        text("run", "Its name.", all().map(|run| Some(&run.name))),
        text("time", "`time_ns` as text, in UTC.", all().map(|run| Some(run.time.to_string()))),
        integers("time_ns", "What orders the runs, since 1970.", all().map(|run| run.time.0)),
        integers("added_ns", "When it was added, since 1970.", all().map(|run| run.added.0)),
        text("digest", "The same for the same trace.", all().map(|run| Some(&run.digest))),
        text("rtl_version", "The release that added it.", all().map(|run| Some(&run.rtl_version))),
    ];
    let keys: BTreeSet<_> = all().flat_map(|run| run.labels.keys()).collect();
    columns.extend(keys.into_iter().map(|key| {
        let values = all().map(|run| run.labels.get(key));
        text(&format!("label_{key}"), "That label; NULL if the run lacks it.", values)
    }));
    columns
}

fn label_columns(runs: &[Run]) -> Columns {
    let all = || runs.iter().flat_map(|run| run.labels.iter().map(move |label| (run, label)));
    vec![
        text("run", RUN, all().map(|(run, _)| Some(&run.name))),
        text("key", "Such as `commit`.", all().map(|(_, (key, _))| Some(key))),
        text("value", "As it was given.", all().map(|(_, (_, value))| Some(value))),
    ]
}

fn with_run(table: &rtl_analyze::Table) -> Vec<StoredColumn> {
    let own = table.columns.iter().map(|it| column(it.name, it.description, &it.data_type));
    iter::once(column("run", RUN, &DataType::Utf8View)).chain(own).collect()
}

fn column(name: &str, description: &'static str, data_type: &DataType) -> StoredColumn {
    StoredColumn { field: Field::new(name, data_type.clone(), true), description }
}

fn text(
    name: &str,
    description: &'static str,
    values: impl Iterator<Item = Option<impl AsRef<str>>>,
) -> (StoredColumn, ArrayRef) {
    (column(name, description, &DataType::Utf8View), Arc::new(StringViewArray::from_iter(values)))
}

fn integers(
    name: &str,
    description: &'static str,
    values: impl Iterator<Item = i64>,
) -> (StoredColumn, ArrayRef) {
    (column(name, description, &DataType::Int64), Arc::new(Int64Array::from_iter_values(values)))
}

fn schema(columns: &[StoredColumn]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|it| it.field.clone()).collect::<Vec<_>>()))
}

fn batch(columns: Columns) -> RecordBatch {
    let (columns, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    RecordBatch::try_new(schema(&columns), arrays).expect("the columns have one length")
}
