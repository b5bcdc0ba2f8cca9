//! The catalogue: every analysis as a documented table of Arrow columns.

mod row;
mod trace_tables;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rtl_model::LateError;

pub use row::Row;
pub(crate) use row::{Cell, RowField, table};

use crate::Analysis;

/// Every table, in the order in which the manual lists them.
pub fn tables() -> &'static [Table] {
    static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
        vec![
            trace_tables::ops(),
            trace_tables::calls(),
            trace_tables::markers(),
            Table::of(Analysis::steps),
            Table::of(Analysis::gpus),
            Table::of(Analysis::recorded),
            trace_tables::samples(),
            trace_tables::counters(),
            trace_tables::host_samples(),
            Table::of(Analysis::health),
            Table::of(|analysis| std::slice::from_ref(analysis.overview())),
            Table::of(Analysis::sources),
            Table::of(Analysis::source_tables),
            Table::of(Analysis::metadata),
            Table::of(Analysis::kernel_stats),
            Table::of(Analysis::kernel_histograms),
            Table::of(Analysis::category_stats),
            Table::of(Analysis::gpu_time),
            Table::of(Analysis::utilization),
            Table::of(Analysis::telemetry),
            Table::of(Analysis::phase_stats),
            Table::of(Analysis::phase_kernels),
            Table::of(Analysis::phase_categories),
            Table::of(Analysis::batch_stats),
            Table::of(Analysis::typical_step),
            Table::of(Analysis::slow_steps),
            Table::of(Analysis::idle_causes),
            Table::of(Analysis::idle_totals),
            Table::of(Analysis::largest_gaps),
            Table::of(Analysis::launch_latency),
            Table::of(Analysis::communication),
            Table::of(Analysis::collectives),
            Table::of(Analysis::collective_sizes),
            Table::try_of(|analysis| analysis.critical_path().map_err(|it| Arc::new(it) as _))
                .unstored(),
            Table::try_of(|analysis| analysis.critical_split().map_err(|it| Arc::new(it) as _))
                .unstored(),
            Table::of(Analysis::findings),
            Table::of(|analysis| &analysis.att().traces),
            Table::of(|analysis| &analysis.att().instructions),
            Table::of(|analysis| &analysis.att().source_lines),
            Table::of(|analysis| &analysis.att().stalls),
            Table::of(|analysis| &analysis.att().waits),
            Table::of(|analysis| &analysis.att().waves),
            Table::of(|analysis| &analysis.att().occupancy),
            Table::of(Analysis::att_wave_states),
            Table::of(|analysis| &analysis.pc_samples().instructions),
            Table::of(|analysis| &analysis.pc_samples().source_lines),
            Table::of(Analysis::kernel_bottlenecks),
            Table::of(Analysis::kernel_metrics),
            Table::of(Analysis::gpu_ceilings),
            Table::of(Analysis::framework_ops),
            Table::of(Analysis::framework_shapes),
            Table::of(Analysis::regions),
            Table::of(Analysis::call_stats),
            Table::of(Analysis::call_tree),
            Table::of(Analysis::host_functions),
            Table::of(Analysis::stack_tree),
            Table::of(Analysis::mpi_ranks),
            Table::of(Analysis::mpi_calls),
            Table::try_of(Analysis::copy_stats),
        ]
    });
    &TABLES
}

type CountRows = Box<dyn Fn(&Analysis) -> Result<usize, LateError> + Send + Sync>;
type ReadColumn = Box<dyn Fn(&Analysis, Range<usize>) -> Result<ArrayRef, LateError> + Send + Sync>;

pub struct Table {
    pub name: &'static str,
    pub description: &'static str,
    pub columns: Vec<Column>,
    /// Whether a store keeps it for every run. Any table can be had of one stored run.
    pub is_stored: bool,
    count: CountRows,
}

pub struct Column {
    pub name: &'static str,
    pub description: &'static str,
    /// `Int64`, `Float64`, `Boolean` or `Utf8View`.
    pub data_type: DataType,
    /// May give text as a dictionary.
    read: ReadColumn,
}

impl Table {
    fn of<R: Row>(rows: fn(&Analysis) -> &[R]) -> Self {
        Self::try_of(move |analysis| Ok(rows(analysis)))
    }

    fn try_of<R: Row>(
        rows: impl Fn(&Analysis) -> Result<&[R], LateError> + Copy + Send + Sync + 'static,
    ) -> Self {
        let columns = R::fields().into_iter().map(|field| Column {
            name: field.name,
            description: field.description,
            data_type: field.data_type,
            read: Box::new(move |analysis, range| Ok((field.read)(&rows(analysis)?[range]))),
        });
        Self {
            name: R::TABLE,
            description: R::DESCRIPTION.trim(),
            columns: columns.collect(),
            is_stored: true,
            count: Box::new(move |analysis| Ok(rows(analysis)?.len())),
        }
    }

    fn unstored(self) -> Self {
        Self { is_stored: false, ..self }
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(Column::field).collect::<Vec<_>>()))
    }

    /// Computes the table, if it is derived.
    pub fn row_count(&self, analysis: &Analysis) -> Result<usize, LateError> {
        (self.count)(analysis)
    }

    /// Makes only `columns`, for only `rows`, which must lie within [`Self::row_count`].
    pub fn read(
        &self,
        analysis: &Analysis,
        columns: &[usize],
        rows: Range<usize>,
    ) -> Result<RecordBatch, LateError> {
        self.read_as(analysis, columns, rows, |array| match array.as_any_dictionary_opt() {
            Some(text) => take(text.values(), text.keys(), None).expect("keys index their values"),
            None => array,
        })
    }

    /// As [`Self::read`], but text may come as a dictionary, whose values may repeat or be unused.
    pub fn read_encoded(
        &self,
        analysis: &Analysis,
        columns: &[usize],
        rows: Range<usize>,
    ) -> Result<RecordBatch, LateError> {
        self.read_as(analysis, columns, rows, |array| array)
    }

    fn read_as(
        &self,
        analysis: &Analysis,
        columns: &[usize],
        rows: Range<usize>,
        convert: fn(ArrayRef) -> ArrayRef,
    ) -> Result<RecordBatch, LateError> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for column in columns.iter().map(|&column| &self.columns[column]) {
            let array = convert((column.read)(analysis, rows.clone())?);
            fields.push(column.field().with_data_type(array.data_type().clone()));
            arrays.push(array);
        }
        Ok(batch(fields, arrays, rows.len()))
    }
}

impl Column {
    fn field(&self) -> Field {
        Field::new(self.name, self.data_type.clone(), true)
    }
}

fn batch(fields: Vec<Field>, arrays: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
        .expect("columns have their declared types and one length")
}
