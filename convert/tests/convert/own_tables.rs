//! A file's own tables, as Arrow batches.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use rtl_model::{IntegerBound, LateError, Silent, Trace};

use crate::rpd_files::{LITE, RPD, folder_with, kernels, read, trace_of, write};

fn scan(
    trace: &Trace,
    table: &str,
    columns: &[usize],
    bounds: &[IntegerBound],
) -> Result<Vec<RecordBatch>, LateError> {
    let runs = trace.sources[0].own_tables.as_ref().unwrap().scan(table, columns, bounds, 2)?;
    assert!(runs.len() <= 2);
    runs.into_iter().flatten().collect()
}

fn integers(batches: &[RecordBatch], column: usize) -> Vec<Option<i64>> {
    batches.iter().flat_map(|batch| batch.column(column).as_primitive::<Int64Type>()).collect()
}

#[test]
fn projection_and_bounds_are_exact() {
    let trace =
        trace_of(LITE, &(kernels(3000) + "UPDATE rocpd_op SET queueId = NULL WHERE id = 2001"));
    let bound = |column, values| IntegerBound { column, values };
    let bounds =
        [bound(0, 2000..=2500), bound(4, i64::MIN..=20_020), bound(2, i64::MIN..=i64::MAX)];
    let batches = scan(&trace, "rocpd_op", &[5, 0], &bounds).unwrap();
    assert_eq!(integers(&batches, 0), [Some(20_007), Some(20_027)]);
    assert_eq!(integers(&batches, 1), [Some(2000), Some(2002)]);
    let count = |bounds| -> usize {
        scan(&trace, "rocpd_op", &[], bounds).unwrap().iter().map(RecordBatch::num_rows).sum()
    };
    assert_eq!(count(&[]), 3000);
    let disjoint = [bound(0, 1..=5), bound(0, 2900..=2905)];
    assert_eq!(count(&disjoint), 0);
}

#[test]
fn columns_have_types_and_ids_are_told_from_other_numbers() {
    let extra = "CREATE TABLE ext (owner INT REFERENCES rocpd_op (id), share REAL, note, raw BLOB);
        INSERT INTO ext VALUES (NULL, 2, 'text', x'ff')";
    let trace = trace_of(RPD, extra);
    let tables = trace.sources[0].own_tables.as_ref().unwrap().tables();
    let table = |name| tables.iter().find(|table| table.name == name).unwrap();
    let types = |name| {
        table(name).schema.fields().iter().map(|f| f.data_type().clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        types("ext"),
        [DataType::Int64, DataType::Float64, DataType::Utf8View, DataType::Binary]
    );
    assert_eq!(types("rocpd_copyapi")[4], DataType::Int64, "bool");
    assert_eq!(table("rocpd_op").id_columns, [0, 5, 6]);
    assert_eq!(table("rocpd_api").id_columns, [0, 5, 6]);
    assert_eq!(table("ext").id_columns, [0]);
    let batch = &scan(&trace, "ext", &[0, 1, 2, 3], &[]).unwrap()[0];
    assert_eq!(batch.column(2).as_string_view().value(0), "text");
    assert_eq!(batch.column(3).as_binary::<i32>().value(0), [0xff]);
}

#[test]
fn a_value_that_fits_no_column_type_is_an_error_not_a_null() {
    let trace = trace_of(LITE, &(kernels(1) + "UPDATE rocpd_op SET queueId = 'main'"));
    let error = scan(&trace, "rocpd_op", &[2], &[]).unwrap_err().to_string();
    assert!(error.contains("trace.db: rocpd_op.queueId holds values of several types"), "{error}");
}

#[test]
fn offsets_clear_the_ids_of_every_table() {
    let rows =
        kernels(1) + "CREATE TABLE ext (id INTEGER PRIMARY KEY); INSERT INTO ext VALUES (70000)";
    let (folder, _) = folder_with("a.db", LITE, &rows);
    write(&folder.path().join("b.db"), LITE, &kernels(1));
    let run = rtl_convert::read(&[folder.path().into()], &Silent).unwrap();
    assert!(run.trace.sources[1].id_offset > 70_000);
}

#[test]
fn a_file_that_changes_later_is_named() {
    let (_folder, path) = folder_with("trace.db", LITE, &kernels(10));
    let trace = read(&path);
    rusqlite::Connection::open(&path).unwrap().execute_batch(&kernels(10)).unwrap();
    for error in [scan(&trace, "rocpd_op", &[0], &[]).unwrap_err(), trace.launches().unwrap_err()] {
        assert!(error.to_string().contains("trace.db: the file changed"), "{error}");
    }
}
