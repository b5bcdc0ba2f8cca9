//! The trace itself, which every analysis can be made from again: by a later release, for a
//! selection, or under other rules. Text is stored as keys into `texts`, and links as row numbers.
//!
//! Beside `ops`, `calls`, `markers`, `samples` and `counters`, `launches` has launch shapes by op
//! id. `about.json` has the sources, GPUs, threads, runs of ops by process, captured graphs, reading errors and
//! thread traces, and describes the files' own tables, `source-N-table-M`. A run with host stacks has
//! their threads and frames there too, and their samples in `stacks`.

mod about;
mod own_tables;
mod read;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringViewArray};
use rtl_model::{Launch, Link, OpKind, StackSample, TextColumn, Trace, known, late, pieces};

use crate::Error;
use crate::columns::{self, BATCH_ROWS, Encoded};
use crate::job::Job;
pub use own_tables::schema_of;

const ABOUT: &str = "about.json";
/// A kind is stored as its place here, so new ones go at the end.
const KINDS: [OpKind; 5] =
    [OpKind::Kernel, OpKind::Copy, OpKind::Fill, OpKind::Barrier, OpKind::Other];
const LAUNCH_COLUMNS: [&str; 7] =
    ["grid_x", "grid_y", "grid_z", "workgroup_x", "workgroup_y", "workgroup_z", "bytes"];

/// What writes each file of `trace`.
pub(crate) fn jobs(trace: &Trace) -> Vec<Job<'_>> {
    let Trace { ops, calls, markers, samples, counters, .. } = trace;
    let kind = |op: usize| KINDS.iter().position(|&kind| kind == ops.kind[op]).map(|it| it as i64);
    let mut jobs = vec![
        file("ops", ops.id.len(), move |rows| {
            vec![
                ("id", numbers(&ops.id.to_vec(rows.clone()))),
                ("start_ns", numbers(&ops.start[rows.clone()])),
                ("end_ns", numbers(&ops.end[rows.clone()])),
                ("queue", numbers(&ops.queue.to_vec(rows.clone()))),
                ("kind", integers(rows.clone().map(kind))),
                ("name", links(&ops.name.keys()[rows.clone()])),
                ("call", links(&ops.call[rows.clone()])),
                ("marker", links(&ops.marker[rows])),
            ]
        }),
        file("calls", calls.id.len(), |rows| {
            vec![
                ("id", numbers(&calls.id[rows.clone()])),
                ("thread", places(&calls.thread[rows.clone()])),
                ("start_ns", numbers(&calls.start[rows.clone()])),
                ("end_ns", numbers(&calls.end[rows.clone()])),
                ("domain", links(&calls.domain.keys()[rows.clone()])),
                ("name", links(&calls.name.keys()[rows.clone()])),
                ("args", links(&calls.args.keys()[rows])),
            ]
        }),
        file("markers", markers.id.len(), |rows| {
            vec![
                ("id", numbers(&markers.id[rows.clone()])),
                ("thread", places(&markers.thread[rows.clone()])),
                ("start_ns", numbers(&markers.start[rows.clone()])),
                ("end_ns", numbers(&markers.end[rows.clone()])),
                ("name", links(&markers.name.keys()[rows.clone()])),
                ("parent", links(&markers.parent[rows.clone()])),
                ("depth", places(&markers.depth[rows])),
            ]
        }),
        file("samples", samples.time.len(), |rows| {
            vec![
                ("gpu", numbers(&samples.gpu[rows.clone()])),
                ("metric", links(&samples.metric.keys()[rows.clone()])),
                ("time_ns", numbers(&samples.time[rows.clone()])),
                ("value", reals(&samples.value[rows])),
            ]
        }),
        file("counters", counters.op_id.len(), |rows| {
            vec![
                ("op_id", numbers(&counters.op_id[rows.clone()])),
                ("name", links(&counters.name.keys()[rows.clone()])),
                ("value", reals(&counters.value[rows])),
            ]
        }),
        Job::trace("launches.parquet", || launches(trace)),
        Job::trace("texts.parquet", || texts(trace)),
    ];
    let stacks = &trace.stacks.samples;
    jobs.extend((!stacks.is_empty()).then(|| {
        file("stacks", stacks.len(), |rows| {
            let column = |part: fn(&StackSample) -> i64| {
                integers(stacks[rows.clone()].iter().map(|sample| Some(part(sample))))
            };
            vec![
                ("thread", column(|it| it.thread.into())),
                ("time_ns", column(|it| it.time)),
                ("duration_ns", column(|it| it.duration)),
                ("frame", column(|it| it.frame.into())),
                ("running", column(|it| it.running.into())),
            ]
        })
    }));
    let (own_jobs, about) = about::describe(trace);
    jobs.extend(own_jobs);
    jobs.push(Job::trace(ABOUT, move || {
        Ok((serde_json::to_vec(&about).expect("it has text and integers alone"), 1))
    }));
    jobs
}

type Columns = Vec<(&'static str, ArrayRef)>;

fn file<'a>(
    name: &str,
    rows: usize,
    columns: impl Fn(Range<usize>) -> Columns + Sync + 'a,
) -> Job<'a> {
    Job::trace(&format!("{name}.parquet"), move || encode(rows, &columns))
}

fn encode(rows: usize, columns: impl Fn(Range<usize>) -> Columns) -> Result<Encoded, Error> {
    let batch = |rows| {
        let columns = columns(rows).into_iter().map(|(name, values)| (name, values, true));
        RecordBatch::try_from_iter_with_nullable(columns).map_err(late)
    };
    columns::encode(batch(0..0)?.schema(), pieces(0..rows, BATCH_ROWS).map(batch))
}

/// One row per op that has a launch.
fn launches(trace: &Trace) -> Result<Encoded, Error> {
    let launches = trace.launches()?;
    let ops: Vec<_> = trace.ops.rows().filter(|&op| launches.get(op).is_some()).collect();
    let part = |launch: &Launch, column: usize| match column {
        0..3 => Some(launch.grid?[column]),
        3..6 => Some(launch.workgroup?[column - 3]),
        _ => launch.bytes,
    };
    encode(ops.len(), |rows| {
        let ops = || ops[rows.clone()].iter();
        let shape = LAUNCH_COLUMNS.iter().enumerate().map(|(column, &name)| {
            (name, integers(ops().map(|&op| part(launches.get(op)?, column))))
        });
        let ids = ("op_id", integers(ops().map(|&op| Some(trace.ops.id.get(op)))));
        [ids].into_iter().chain(shape).collect()
    })
}

/// The text of each column, in the order of its keys.
fn texts(trace: &Trace) -> Result<Encoded, Error> {
    let dictionaries: [(&str, &TextColumn); 7] = [
        ("ops.name", &trace.ops.name),
        ("calls.domain", &trace.calls.domain),
        ("calls.name", &trace.calls.name),
        ("calls.args", &trace.calls.args),
        ("markers.name", &trace.markers.name),
        ("samples.metric", &trace.samples.metric),
        ("counters.name", &trace.counters.name),
    ];
    let entries = dictionaries.iter().flat_map(|&(of, all)| all.values().map(move |it| (of, it)));
    let entries: Vec<_> = entries.collect();
    encode(entries.len(), |rows| {
        let entries = || entries[rows.clone()].iter();
        vec![
            ("column", Arc::new(StringViewArray::from_iter_values(entries().map(|it| it.0))) as _),
            ("text", Arc::new(StringViewArray::from_iter_values(entries().map(|it| it.1))) as _),
        ]
    })
}

fn integers(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values))
}

fn numbers(values: &[i64]) -> ArrayRef {
    integers(values.iter().map(|&value| known(value)))
}

fn places(values: &[u32]) -> ArrayRef {
    integers(values.iter().map(|&value| Some(value.into())))
}

fn links(values: &[Link]) -> ArrayRef {
    integers(values.iter().map(|link| link.row().map(|row| row as i64)))
}

fn reals(values: &[f64]) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values.iter().copied()))
}
