//! How text goes to Python.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int32Array, RecordBatch, StringArray,
    StringViewArray, UInt32Array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt32Type};

#[derive(Clone, Copy)]
pub(super) enum Text {
    /// As all of pyarrow takes it.
    Plain,
    /// A name is there once, and not for each of millions of rows.
    Dictionary,
}

impl Text {
    pub(super) fn applied_to(self, batch: &RecordBatch) -> Result<RecordBatch> {
        if batch.num_columns() == 0 {
            return Ok(batch.clone());
        }
        let mut columns = Vec::new();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let column = match (self, column.as_string_view_opt(), column.as_dictionary_opt()) {
                (Self::Plain, Some(_), _) => cast(column, &DataType::Utf8)?,
                (Self::Dictionary, Some(texts), _) => {
                    let rows = (0..texts.len() as u32).collect();
                    dictionary(&UInt32Array::new(rows, texts.nulls().cloned()), texts)
                }
                (Self::Dictionary, _, Some::<&DictionaryArray<UInt32Type>>(texts)) => {
                    dictionary(texts.keys(), texts.values().as_string_view())
                }
                _ => Arc::clone(column),
            };
            columns.push((field.name(), column, true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}

/// With only the values that are used, and each once, as pandas needs them.
fn dictionary(keys: &UInt32Array, values: &StringViewArray) -> ArrayRef {
    let mut is_used = vec![false; values.len()];
    let mut mark = |row: usize| is_used[keys.values()[row] as usize] = true;
    match keys.nulls() {
        Some(nulls) => nulls.valid_indices().for_each(mark),
        None => (0..keys.len()).for_each(&mut mark),
    }
    let (mut distinct, mut places) = (Vec::new(), HashMap::new());
    let mut new_keys = vec![0; values.len()];
    for key in (0..values.len()).filter(|&key| is_used[key]) {
        new_keys[key] = *places.entry(values.value(key)).or_insert_with(|| {
            distinct.push(values.value(key));
            distinct.len() as i32 - 1
        });
    }
    let keys: Int32Array = keys.unary(|key| new_keys[key as usize]);
    Arc::new(DictionaryArray::new(keys, Arc::new(StringArray::from(distinct))))
}
