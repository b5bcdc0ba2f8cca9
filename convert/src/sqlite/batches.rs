//! Any table of a database as Arrow batches, decoded when they are asked for.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::{
    ArrayRef, BinaryBuilder, Float64Builder, Int64Builder, RecordBatch, StringViewBuilder,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use itertools::Itertools;
use rtl_model::{Batches, IntegerBound, LateError, OwnTable, OwnTables, batch_of};

use super::schema::{Affinity, Definition, Storage};
use super::{ALL_ROWS, Column, Database, Error, Row, Segment, Table, Value};

/// A failure to read more of a file, long after it was opened.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
struct Late {
    path: PathBuf,
    cause: String,
}

/// An open database, for as long as anything may still be read from it.
pub(crate) struct FileTables {
    file: Arc<OpenFile>,
    holds_id: fn(&Definition) -> bool,
    tables: OnceLock<Vec<OwnTable>>,
}

struct OpenFile {
    database: Database,
    /// As the user knows it.
    path: PathBuf,
    /// The unpacked copy of a compressed input, which the database reads.
    _unpacked: Option<Arc<crate::temporary::Temporary>>,
}

impl OpenFile {
    fn late(&self, cause: impl ToString) -> LateError {
        Arc::new(Late { path: self.path.clone(), cause: cause.to_string() })
    }
}

impl FileTables {
    /// `holds_id` picks the columns that hold the id of a row.
    pub(crate) fn new(
        mut database: Database,
        path: PathBuf,
        unpacked: Option<Arc<crate::temporary::Temporary>>,
        holds_id: fn(&Definition) -> bool,
    ) -> Self {
        let unpacked = if database.unlink_copy(unpacked.is_some()) { None } else { unpacked };
        let file = Arc::new(OpenFile { database, path, _unpacked: unpacked });
        Self { file, holds_id, tables: OnceLock::new() }
    }

    /// Reads more of the database, naming the file in any error.
    pub(crate) fn read<T>(
        &self,
        read: impl FnOnce(&Database) -> Result<T, Error>,
    ) -> Result<T, LateError> {
        read(&self.file.database).map_err(|error| self.file.late(error))
    }

    fn describe(&self, table: &Table) -> OwnTable {
        let field = |definition: &Definition| {
            Field::new(&definition.name, self.data_type(table, definition.column), true)
        };
        let schema = Schema::new(table.columns.iter().map(field).collect::<Vec<_>>());
        let is_id = |&index: &usize| {
            (self.holds_id)(&table.columns[index]) && schema.field(index).data_type().is_integer()
        };
        let id_columns = (0..table.columns.len()).filter(is_id).collect();
        OwnTable { name: table.name.clone(), schema: Arc::new(schema), id_columns }
    }

    fn data_type(&self, table: &Table, column: Column) -> DataType {
        match column.affinity {
            Affinity::Integer => DataType::Int64,
            Affinity::Real => DataType::Float64,
            Affinity::Text => DataType::Utf8View,
            // These declarations leave the type open. Should the rows be unreadable, a scan says so.
            Affinity::Numeric | Affinity::Blob => {
                self.sampled_type(table, column).unwrap_or(DataType::Utf8View)
            }
        }
    }

    /// The narrowest type that holds the column's values in the table's first stretch.
    fn sampled_type(&self, table: &Table, column: Column) -> Result<DataType, Error> {
        const WIDENING: [DataType; 4] =
            [DataType::Int64, DataType::Float64, DataType::Utf8View, DataType::Binary];
        let widen = |widest: &mut usize, row: &Row| {
            *widest = (*widest).max(match row.value(column) {
                Value::Null | Value::Integer(_) => 0,
                Value::Real(_) => 1,
                Value::Text(_) => 2,
                Value::Blob(_) => 3,
            });
        };
        let database = &self.file.database;
        let widest = match database.segments(table, &ALL_ROWS)?.first() {
            Some(first) => {
                database.read_segment(table, first, &mut Vec::new(), None, |_| 0, &widen)?
            }
            None => 0,
        };
        Ok(WIDENING[widest].clone())
    }
}

impl OwnTables for FileTables {
    fn tables(&self) -> &[OwnTable] {
        let describe = |table| self.describe(table);
        self.tables.get_or_init(|| self.file.database.tables.iter().map(describe).collect())
    }

    fn scan(
        &self,
        table: &str,
        columns: &[usize],
        bounds: &[IntegerBound],
        partitions: usize,
    ) -> Result<Vec<Batches>, LateError> {
        let place = self.tables().iter().position(|own| own.name.eq_ignore_ascii_case(table));
        let place = place.ok_or_else(|| self.file.late(format!("it has no table {table}")))?;
        let schema = self.tables()[place].schema.project(columns);
        let table = &self.file.database.tables[place];
        let column = |index: usize| table.columns[index].column;
        let scan = Arc::new(Scan {
            file: Arc::clone(&self.file),
            table: place,
            schema: Arc::new(schema.map_err(|error| self.file.late(error))?),
            columns: columns.iter().copied().map(column).collect(),
            bounds: bounds.iter().map(|it| (column(it.column), it.values.clone())).collect(),
        });
        let segments = self.read(|database| database.segments(table, &scan.rowids()))?;
        let share = segments.len().div_ceil(partitions.max(1)).max(1);
        let run = |segments| {
            let (scan, mut buffer) = (Arc::clone(&scan), Vec::new());
            let segments = Vec::from_iter(segments).into_iter();
            Box::new(segments.map(move |segment| scan.batch(&segment, &mut buffer))) as Batches
        };
        Ok(segments.into_iter().chunks(share).into_iter().map(run).collect())
    }

    fn sqlite_uri(&self) -> Option<String> {
        let database = &self.file.database;
        (!database.is_cut()).then(|| database.uri().ok())?
    }
}

struct Scan {
    file: Arc<OpenFile>,
    table: usize,
    schema: SchemaRef,
    columns: Vec<Column>,
    bounds: Vec<(Column, RangeInclusive<i64>)>,
}

struct Batch {
    builders: Vec<Builder>,
    rows: usize,
    /// A column with a value that its type cannot hold.
    misfit: Option<usize>,
}

impl Scan {
    fn rowids(&self) -> RangeInclusive<i64> {
        let on_rowid = self.bounds.iter().filter(|(column, _)| column.place == Storage::ROWID);
        on_rowid.fold(ALL_ROWS, |all, (_, values)| {
            *all.start().max(values.start())..=*all.end().min(values.end())
        })
    }

    fn batch(&self, segment: &Segment, buffer: &mut Vec<u8>) -> Result<RecordBatch, LateError> {
        let start = |rows| {
            let builder = |field: &Arc<Field>| Builder::new(field.data_type(), rows);
            let builders = self.schema.fields().iter().map(builder).collect();
            Batch { builders, rows: 0, misfit: None }
        };
        let (database, file) = (&self.file.database, &self.file);
        let table = &database.tables[self.table];
        let read = database
            .read_segment(table, segment, buffer, None, start, &|batch, row| self.add(batch, row));
        let Batch { builders, rows, misfit } = read.map_err(|error| file.late(error))?;
        if let Some(field) = misfit.map(|index| self.schema.field(index)) {
            return Err(file.late(format!(
                "{}.{} holds values of several types; query it with `--engine sqlite`",
                table.name,
                field.name(),
            )));
        }
        batch_of(&self.schema, builders.into_iter().map(Builder::finish).collect(), rows)
    }

    #[inline]
    fn add(&self, batch: &mut Batch, row: &Row) {
        let within = |(column, values): &(Column, RangeInclusive<i64>)| {
            row.integer(*column).is_some_and(|value| values.contains(&value))
        };
        if !self.bounds.iter().all(within) {
            return;
        }
        batch.rows += 1;
        for (index, (builder, &column)) in batch.builders.iter_mut().zip(&self.columns).enumerate()
        {
            if !builder.append(row, column) {
                batch.misfit = Some(index);
            }
        }
    }
}

enum Builder {
    Integer(Int64Builder),
    Real(Float64Builder),
    Text(StringViewBuilder),
    Blob(BinaryBuilder),
}

impl Builder {
    fn new(data_type: &DataType, rows: usize) -> Self {
        match data_type {
            DataType::Int64 => Self::Integer(Int64Builder::with_capacity(rows)),
            DataType::Float64 => Self::Real(Float64Builder::with_capacity(rows)),
            DataType::Binary => Self::Blob(BinaryBuilder::new()),
            _ => Self::Text(StringViewBuilder::with_capacity(rows)),
        }
    }

    /// Returns whether the value fits. Empty text, which writers put for "none", is no number.
    #[inline]
    fn append(&mut self, row: &Row, column: Column) -> bool {
        let is_blank = || matches!(row.value(column), Value::Null | Value::Text([]));
        match self {
            Self::Integer(builder) => {
                let value = row.integer(column);
                builder.append_option(value);
                return value.is_some() || is_blank();
            }
            Self::Real(builder) => {
                let value = row.value(column).number();
                builder.append_option(value);
                return value.is_some() || is_blank();
            }
            Self::Text(builder) => builder.append_option(row.value(column).text()),
            Self::Blob(builder) => match row.value(column) {
                Value::Blob(bytes) | Value::Text(bytes) => builder.append_value(bytes),
                other => builder.append_option(other.text().as_deref()),
            },
        }
        true
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Integer(mut builder) => Arc::new(builder.finish()),
            Self::Real(mut builder) => Arc::new(builder.finish()),
            Self::Text(mut builder) => Arc::new(builder.finish()),
            Self::Blob(mut builder) => Arc::new(builder.finish()),
        }
    }
}
