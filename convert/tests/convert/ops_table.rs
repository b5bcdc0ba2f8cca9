//! Our own table of ops. `tests/cli/exports/tables.rs` has the round trip.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use rtl_rows::ParquetWriter;

use crate::events::{assert_survives_damage, ops, read, refusal, try_read};
use crate::rpd_files::findings;

const HEADER: &str = "id,gpu,kind,name,start_ns,end_ns,bytes\n";

#[test]
fn csv_loses_its_guards_and_its_spoilt_ids() {
    let rows = "5,1,kernel,'=a,10,20,\n5, 1, Copy, 'b, 30,40,8\n6,1,marker,c,50,60,\n";
    let trace = read([HEADER, rows].concat());
    assert_eq!(ops(&trace), ["1 kernel =a 10..20", "1 copy 'b 30..40"]);
    assert_eq!(Vec::from_iter(trace.ops.id.iter()), [1, 2]);
    assert_eq!(findings(&trace), [("ops_table_only", 1), ("unusable_row", 1)]);
}

#[test]
fn what_would_give_wrong_totals_is_refused() {
    assert!(refusal([HEADER, "1,0,kernel,k,1.7E+18,1.8E+18,\n"].concat()).contains("rounded"));
    let runs = "run,gpu,kind,name,start_ns,end_ns\na,0,kernel,k,1,2\nb,0,kernel,k,3,4\n";
    assert!(refusal(runs).contains("several runs"));
}

#[test]
fn cut_csv_is_reported() {
    let rows = (1..9).map(|op| format!("{op},0,copy,k,{op}000,{op}500,8\n"));
    let whole = HEADER.to_owned() + &rows.collect::<String>();
    assert_survives_damage(whole.as_bytes(), |at| whole[at - 1..=at].contains('\n'));
}

#[test]
fn parquet_may_have_been_through_pandas_and_may_be_damaged() {
    let columns: [(_, ArrayRef); 6] = [
        ("gpu", Arc::new(Int64Array::from(vec![0, 0]))),
        ("queue", Arc::new(Float64Array::from(vec![Some(3.0), None]))),
        ("kind", Arc::new(StringArray::from(vec!["kernel", "fill"]))),
        ("name", Arc::new(StringArray::from(vec![Some("k"), None]))),
        ("start_ns", Arc::new(Int64Array::from(vec![1, 3]))),
        ("end_ns", Arc::new(Int64Array::from(vec![2, 4]))),
    ];
    let (batch, mut whole) = (RecordBatch::try_from_iter(columns).unwrap(), Vec::new());
    let mut writer = ParquetWriter::new(&mut whole, batch.schema()).unwrap();
    writer.write(&batch).and_then(|()| writer.finish()).unwrap();
    assert_eq!(ops(&read(&whole)), ["0/3 kernel k 1..2", "0 fill fill 3..4"]);
    let refusals = (0..whole.len()).step_by(3).filter(|&at| {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        try_read(&[&damaged]).is_err()
    });
    assert!(refusals.count() > 0);
}
