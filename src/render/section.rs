use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use rtl_analyze::{Row, units};

use super::grid::{Grid, Heading};
use super::printable;

/// Optional columns give way before names are cut to less than this.
const COMFORTABLE_TEXT_WIDTH: usize = 36;
/// Columns of integers that name something rather than count it.
const IDENTIFIERS: [&str; 10] = [
    "gpu",
    "id",
    "line",
    "memory_line",
    "number",
    "pid",
    "rank_group",
    "source",
    "source_id",
    "tid",
];

/// Some columns of a table, in readable units. A column's name tells its unit.
pub(crate) struct Section {
    rows: RecordBatch,
    columns: Vec<Shown>,
}

struct Shown {
    column: &'static str,
    title: &'static str,
    optional: bool,
    null: &'static str,
    /// Whether each row's `unit` tells the unit instead.
    quantity: bool,
}

impl Section {
    pub(crate) fn of<R: Row>(rows: &[R]) -> Self {
        Self { rows: R::to_batch(rows), columns: Vec::new() }
    }

    pub(crate) fn column(mut self, column: &'static str, title: &'static str) -> Self {
        self.columns.push(Shown { column, title, optional: false, null: "-", quantity: false });
        self
    }

    /// A column that is left out if it is all NULL, or, last first, if the terminal is too narrow.
    pub(crate) fn optional(mut self, column: &'static str, title: &'static str) -> Self {
        if self.array(column).null_count() < self.rows.num_rows() {
            self.columns.push(Shown { column, title, optional: true, null: "-", quantity: false });
        }
        self
    }

    /// A column that the table lacks, with a text for each row.
    pub(crate) fn drawn(
        mut self,
        column: &'static str,
        title: &'static str,
        texts: impl Iterator<Item = String>,
    ) -> Self {
        let texts: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
        let names = self.rows.schema_ref().fields().iter().map(|field| field.name().as_str());
        let columns = names.zip(self.rows.columns().iter().cloned()).chain([(column, texts)]);
        self.rows = RecordBatch::try_from_iter(columns).expect("there is a text for each row");
        self.column(column, title)
    }

    /// A column of reals, each in the unit that its row's `unit` names.
    pub(crate) fn quantity(mut self, column: &'static str, title: &'static str) -> Self {
        self.columns.push(Shown { column, title, optional: false, null: "-", quantity: true });
        self
    }

    fn cell(&self, shown: &Shown, row: usize) -> String {
        let array = self.array(shown.column);
        if !shown.quantity || array.is_null(row) {
            return shown.cell(array, row);
        }
        let unit = self.array("unit").as_string_view().value(row);
        units::quantity(array.as_primitive::<Float64Type>().value(row), unit)
    }

    /// What NULL reads as in the column just added.
    pub(crate) fn null_as(mut self, null: &'static str) -> Self {
        self.columns.last_mut().into_iter().for_each(|shown| shown.null = null);
        self
    }

    fn array(&self, column: &str) -> &dyn Array {
        self.rows.column_by_name(column).expect("a section shows its own table's columns")
    }

    pub(super) fn fitted(&self, width: Option<usize>) -> (Vec<Heading>, Vec<Vec<String>>) {
        let heading = |shown: &Shown| Heading {
            title: shown.title.to_owned(),
            numeric: self.array(shown.column).data_type().is_numeric(),
        };
        let cells = |row| self.columns.iter().map(|shown| self.cell(shown, row)).collect();
        let mut headings: Vec<_> = self.columns.iter().map(heading).collect();
        let mut rows: Vec<Vec<_>> = (0..self.rows.num_rows()).map(cells).collect();
        for (column, _) in self.columns.iter().enumerate().rev().filter(|(_, shown)| shown.optional)
        {
            if width.is_some_and(|width| {
                Grid::width_needed(&headings, &rows, COMFORTABLE_TEXT_WIDTH) > width
            }) {
                headings.remove(column);
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        (headings, rows)
    }
}

impl Shown {
    fn cell(&self, array: &dyn Array, row: usize) -> String {
        let is_duration = self.column.ends_with("_ns");
        let is_change = self.column.contains("change_") || self.column.starts_with("effect_");
        match array.data_type() {
            _ if array.is_null(row) => self.null.to_owned(),
            DataType::Int64 if is_change && is_duration => {
                units::signed_duration(array.as_primitive::<Int64Type>().value(row) as f64)
            }
            DataType::Float64 if is_change && self.column.ends_with("percent") => {
                units::signed_percent(array.as_primitive::<Float64Type>().value(row))
            }
            DataType::Int64 => match array.as_primitive::<Int64Type>().value(row) {
                value if is_duration => units::duration(value as f64),
                value if self.column.ends_with("bytes") => units::bytes(value),
                value if IDENTIFIERS.contains(&self.column) => value.to_string(),
                value => units::count(value),
            },
            DataType::Float64 => match array.as_primitive::<Float64Type>().value(row) {
                value if is_duration => units::duration(value),
                value if self.column.ends_with("percent") => units::percent(value),
                value if value.abs() >= 100.0 => units::count(value.round() as i64),
                value => format!("{value:.2}"),
            },
            DataType::Boolean => {
                if array.as_boolean().value(row) { "yes" } else { "no" }.to_owned()
            }
            _ => printable(array.as_string_view().value(row)).into_owned(),
        }
    }
}
