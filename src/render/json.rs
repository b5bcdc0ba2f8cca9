//! Rows as JSON objects: keys in column order, NULL as `null`, integers exact.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Schema};
use arrow::util::display::ArrayFormatter;

use super::batches::formatters;
use super::text::is_unprintable;

pub(super) struct Objects<'batch> {
    columns: Vec<Column<'batch>>,
}

struct Column<'batch> {
    key: String,
    values: ArrayFormatter<'batch>,
    nulls: Option<NullBuffer>,
    quoted: bool,
}

impl<'batch> Objects<'batch> {
    pub(super) fn new(schema: &Schema, batch: &'batch RecordBatch) -> io::Result<Self> {
        let columns = formatters(batch, "")?.into_iter().zip(batch.columns()).zip(schema.fields());
        let columns = columns.map(|((values, array), field)| Column {
            key: string(field.name()),
            values,
            nulls: array.logical_nulls(),
            quoted: !(array.data_type().is_numeric() || *array.data_type() == DataType::Boolean),
        });
        Ok(Self { columns: columns.collect() })
    }

    pub(super) fn write(&self, out: &mut dyn Write, row: usize) -> io::Result<()> {
        write!(out, "{{{}}}", self.members(row, ", ")?)
    }

    /// What stands between an object's braces.
    pub(super) fn members(&self, row: usize, separator: &str) -> io::Result<String> {
        let mut object = String::new();
        for (index, column) in self.columns.iter().enumerate() {
            let value = column.values.value(row).try_to_string().map_err(io::Error::other)?;
            let value = match &*value {
                _ if column.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => "null".into(),
                _ if column.quoted => string(&value),
                "NaN" | "inf" | "-inf" => "null".into(),
                _ => value,
            };
            object.extend([if index == 0 { "" } else { separator }, &column.key, ": ", &value]);
        }
        Ok(object)
    }
}

/// Escapes more than JSON demands, since JSON is printed to terminals too.
pub(super) fn string(text: &str) -> String {
    escaped(serde_json::Value::from(text).to_string())
}

/// On several lines, as a member of the top level.
pub(super) fn nested(value: &serde_json::Value) -> String {
    let lines: Vec<_> = format!("{value:#}").lines().map(|line| escaped(line.to_owned())).collect();
    lines.join("\n  ")
}

fn escaped(quoted: String) -> String {
    if !quoted.contains(is_unprintable) {
        return quoted;
    }
    let escape = |c| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    quoted.chars().map(escape).collect()
}
