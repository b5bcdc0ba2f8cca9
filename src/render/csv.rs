//! CSV that a spreadsheet opens without running anything.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;

use super::batches::formatters;

pub(super) fn write_header(out: &mut dyn Write, schema: &Schema) -> io::Result<()> {
    let names = schema.fields().iter().map(|field| {
        let mut name = field.name().clone();
        keep_as_text(&mut name);
        name
    });
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(names)?;
    finish(out, writer)
}

pub(super) fn write_rows(out: &mut dyn Write, batch: &RecordBatch) -> io::Result<()> {
    let columns = formatters(batch, "")?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut cell = String::new();
    for row in 0..batch.num_rows() {
        for (column, array) in columns.iter().zip(batch.columns()) {
            cell.clear();
            column.value(row).write(&mut cell).map_err(io::Error::other)?;
            if !array.data_type().is_numeric() {
                keep_as_text(&mut cell);
            }
            writer.write_field(&cell)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    finish(out, writer)
}

/// Writing through `csv` would hide a closed pipe inside its own error.
fn finish(out: &mut dyn Write, writer: csv::Writer<Vec<u8>>) -> io::Result<()> {
    out.write_all(&writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// A leading apostrophe stops a spreadsheet from reading the cell as a formula.
fn keep_as_text(cell: &mut String) {
    if cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']) {
        cell.insert(0, '\'');
    }
}
