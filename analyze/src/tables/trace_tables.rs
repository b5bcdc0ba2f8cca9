//! The big tables, whose columns are made straight from the model, a range of rows at a time.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, DictionaryArray, Float64Array, Int64Array, PrimitiveArray,
    StringViewArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowPrimitiveType, DataType, UInt32Type};
use rtl_model::{Launch, Link, OpKind, SampledThread, TextColumn, Thread, Trace, known};

use super::{Column, Table};
use crate::{Analysis, NameInfo, Pass, Signature};

pub(super) fn ops() -> Table {
    let columns = vec![
        integers(
            "id",
            "The file's own id. With several files, `sources.id_offset` is added.",
            |analysis, rows| analysis.trace.ops.id.to_vec(rows).into(),
        ),
        integers("gpu", "See `gpus`.", |analysis, rows| {
            let (trace, mut numbers) = (&analysis.trace, Vec::with_capacity(rows.len()));
            for gpu in &trace.gpus[trace.gpu_of(rows.start)..] {
                numbers.resize(gpu.ops.end.min(rows.end) - rows.start, gpu.number);
            }
            numbers.into()
        }),
        derived("queue", "The queue or stream, as recorded.", |trace, op| {
            known(trace.ops.queue.get(op))
        }),
        derived("pid", "The process that launched it.", |trace, op| trace.pid_of(op)),
        labels("kind", "`kernel`, `copy`, `fill`, `barrier` or `other`.", |analysis, rows| {
            let kinds = StringViewArray::from_iter_values(OpKind::ALL.map(OpKind::as_str));
            encoded(kinds, rows, |op| Some(analysis.trace.ops.kind[op] as usize))
        }),
        text("name", "As recorded; the op's type if it has no name.", |trace| &trace.ops.name),
        of_name("short_name", "A short name, distinct within the trace.", |name| &name.short),
        of_name(
            "category",
            "`gemm`, `attention`, `communication` and so on; `other` if no rule matches.",
            |name| &name.category,
        ),
        stored("start_ns", "Start, on the file's own clock.", |trace| &trace.ops.start),
        stored("end_ns", "End, on the file's own clock.", |trace| &trace.ops.end),
        derived("duration_ns", "`end_ns - start_ns`.", |trace, op| Some(trace.ops.duration(op))),
        derived(
            "call_id",
            "The call that launched it. A graph launch has many ops.",
            |trace, op| id_at(&trace.calls.id, trace.ops.call[op]),
        ),
        derived(
            "marker_id",
            "The innermost marker that was open on the thread that launched it.",
            |trace, op| id_at(&trace.markers.id, trace.ops.marker[op]),
        ),
        integers("step_id", "See `steps`.", |analysis, rows| {
            let steps = analysis.step_table();
            column_of(rows, |op| steps.step_of(op).map(|step| steps.rows[step].id))
        }),
        labels(
            "phase",
            "`prefill`, `decode`, `mixed` or your own; NULL if it belongs to none.",
            |analysis, rows| {
                let steps = analysis.step_table();
                let names = StringViewArray::from_iter_values(&steps.phase_names);
                encoded(names, rows, |op| steps.phase_of(op))
            },
        ),
        of_launch("grid_x", "Grid size in x, in work-items.", |launch| Some(launch.grid?[0])),
        of_launch("grid_y", "Grid size in y, in work-items.", |launch| Some(launch.grid?[1])),
        of_launch("grid_z", "Grid size in z, in work-items.", |launch| Some(launch.grid?[2])),
        of_launch("workgroup_x", "Workgroup size in x.", |launch| Some(launch.workgroup?[0])),
        of_launch("workgroup_y", "Workgroup size in y.", |launch| Some(launch.workgroup?[1])),
        of_launch("workgroup_z", "Workgroup size in z.", |launch| Some(launch.workgroup?[2])),
        of_launch("bytes", "Bytes copied or filled.", |launch| launch.bytes),
        of_operator("framework_op", "The operator that it counts for in `framework_ops`.", |it| {
            Some(&it.name)
        }),
        of_operator("input_dims", "That operator's input sizes, as in `framework_shapes`.", |it| {
            it.input_dims.as_deref()
        }),
        integers(
            "region_id",
            "The innermost marker or module. See `regions`.",
            |analysis, rows| {
                let region_of = analysis.region_finder();
                column_of(rows, |op| region_of(op).map(|row| row as i64 + 1))
            },
        ),
        labels(
            "pass",
            "`forward`, `backward`, `recompute` or `optimizer`; NULL if no operator says.",
            |analysis, rows| {
                let names = StringViewArray::from_iter_values(Pass::ALL.map(Pass::as_str));
                let operators = analysis.attribution();
                encoded(names, rows, |op| Some(operators.innermost(op)?.pass? as usize))
            },
        ),
    ];
    table("ops", "One row per GPU operation. Markers are never ops.", columns, |trace| {
        trace.ops.id.len()
    })
}

pub(super) fn calls() -> Table {
    fn thread(trace: &Trace, call: usize) -> Thread {
        trace.threads[trace.calls.thread[call] as usize]
    }
    let columns = vec![
        stored("id", "What `ops.call_id` refers to.", |trace| &trace.calls.id),
        derived("pid", "Process.", |trace, call| thread(trace, call).pid),
        derived("tid", "Thread.", |trace, call| thread(trace, call).tid),
        text("domain", "The API or framework, such as `hip`.", |trace| &trace.calls.domain),
        text("name", "The function or op.", |trace| &trace.calls.name),
        text("args", "Its arguments, as recorded.", |trace| &trace.calls.args),
        stored("start_ns", "Start, on the file's own clock.", |trace| &trace.calls.start),
        stored("end_ns", "End, on the file's own clock.", |trace| &trace.calls.end),
        derived("duration_ns", "`end_ns - start_ns`.", |trace, call| {
            Some(trace.calls.end[call] - trace.calls.start[call])
        }),
    ];
    table("calls", "One row per host API call or framework op.", columns, |trace| {
        trace.calls.id.len()
    })
}

pub(super) fn markers() -> Table {
    fn thread(trace: &Trace, marker: usize) -> Thread {
        trace.threads[trace.markers.thread[marker] as usize]
    }
    let columns = vec![
        stored("id", "What `ops.marker_id` refers to.", |trace| &trace.markers.id),
        derived("parent_id", "The marker around it.", |trace, marker| {
            id_at(&trace.markers.id, trace.markers.parent[marker])
        }),
        derived("depth", "How many markers are around it.", |trace, marker| {
            Some(trace.markers.depth[marker].into())
        }),
        derived("pid", "Process.", |trace, marker| thread(trace, marker).pid),
        derived("tid", "Thread.", |trace, marker| thread(trace, marker).tid),
        text("name", "Its text.", |trace| &trace.markers.name),
        stored("start_ns", "Start on the host.", |trace| &trace.markers.start),
        stored("end_ns", "End on the host. Its ops may run much later.", |trace| {
            &trace.markers.end
        }),
        derived("duration_ns", "`end_ns - start_ns`.", |trace, marker| {
            Some(trace.markers.end[marker] - trace.markers.start[marker])
        }),
    ];
    table("markers", "One row per roctx range, mark or annotation.", columns, |trace| {
        trace.markers.id.len()
    })
}

pub(super) fn samples() -> Table {
    let columns = vec![
        derived("gpu", "The device, as the telemetry's source numbers it.", |trace, sample| {
            known(trace.samples.gpu[sample])
        }),
        text("metric", "What was measured.", |trace| &trace.samples.metric),
        stored("time_ns", "When, on the file's own clock.", |trace| &trace.samples.time),
        values("The reading.", |trace| &trace.samples.value),
    ];
    table("samples", "One row per telemetry reading.", columns, |trace| trace.samples.time.len())
}

pub(super) fn counters() -> Table {
    let columns = vec![
        stored("op_id", "See `ops`.", |trace| &trace.counters.op_id),
        text("name", "The counter.", |trace| &trace.counters.name),
        values("Its value for that dispatch.", |trace| &trace.counters.value),
    ];
    table("counters", "One row per hardware counter of a dispatch.", columns, |trace| {
        trace.counters.op_id.len()
    })
}

pub(super) fn host_samples() -> Table {
    fn thread(trace: &Trace, sample: usize) -> SampledThread {
        trace.stacks.threads[trace.stacks.samples[sample].thread as usize]
    }
    let running = Box::new(|analysis: &Analysis, rows: Range<usize>| {
        let samples = analysis.trace.stacks.samples[rows].iter();
        Ok(Arc::new(BooleanArray::from_iter(samples.map(|it| Some(it.running)))) as _)
    });
    let columns = vec![
        derived("pid", "Process.", |trace, sample| thread(trace, sample).thread.pid),
        derived("tid", "Thread.", |trace, sample| thread(trace, sample).thread.tid),
        derived("time_ns", "When, on the file's own clock.", |trace, sample| {
            Some(trace.stacks.samples[sample].time)
        }),
        of_stack(
            "stack",
            "Its frames, outermost first, joined by `;`. Each is `file: function`, or a file that has no symbols.",
            |analysis, frame| Some(analysis.trace.stacks.text(frame)),
        ),
        derived(
            "duration_ns",
            "The time that it stands for. Add these up, since a thread that sleeps for long is sampled less often.",
            |trace, sample| Some(trace.stacks.samples[sample].duration),
        ),
        Column {
            name: "running",
            description: "Whether the thread was on a CPU or ready for one, and not blocked.",
            data_type: DataType::Boolean,
            read: running,
        },
        of_stack(
            "host_function",
            "The innermost frame of Python, or else of native code, other than those of system libraries and runtimes.",
            |analysis, frame| {
                Some(analysis.trace.stacks.name(analysis.functions().own(frame)?).into())
            },
        ),
        derived("rank", "From the process's environment.", |trace, sample| {
            thread(trace, sample).rank
        }),
    ];
    let description =
        "One row per sample of a host thread's call stack, from `rtl trace --stacks`.";
    table("host_samples", description, columns, |trace| trace.stacks.samples.len())
}

type Text = &'static str;

fn table(name: Text, description: Text, columns: Vec<Column>, count: fn(&Trace) -> usize) -> Table {
    Table {
        name,
        description,
        columns,
        is_stored: true,
        count: Box::new(move |analysis| Ok(count(&analysis.trace))),
    }
}

fn id_at(ids: &[i64], link: Link) -> Option<i64> {
    link.row().map(|row| ids[row])
}

/// Several times as quick as collecting the values.
#[inline]
fn column_of<T: ArrowPrimitiveType>(
    rows: Range<usize>,
    value: impl Fn(usize) -> Option<T::Native>,
) -> PrimitiveArray<T> {
    let mut values = vec![T::Native::default(); rows.len()];
    let mut set = |place: usize| value(rows.start + place).map(|it| values[place] = it);
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), |it| set(it).is_some()));
    PrimitiveArray::new(values.into(), Some(nulls).filter(|nulls| nulls.null_count() > 0))
}

/// `key` gives a row's place among `values`.
#[inline]
fn encoded(
    values: StringViewArray,
    rows: Range<usize>,
    key: impl Fn(usize) -> Option<usize>,
) -> ArrayRef {
    if values.is_empty() {
        return Arc::new(StringViewArray::new_null(rows.len()));
    }
    let keys = column_of::<UInt32Type>(rows, |row| key(row).map(|key| key as u32));
    Arc::new(DictionaryArray::new(keys, Arc::new(values)))
}

fn integers(
    name: Text,
    description: Text,
    read: impl Fn(&Analysis, Range<usize>) -> Int64Array + Send + Sync + 'static,
) -> Column {
    let read = Box::new(move |analysis: &Analysis, rows| Ok(Arc::new(read(analysis, rows)) as _));
    Column { name, description, data_type: DataType::Int64, read }
}

fn labels(
    name: Text,
    description: Text,
    read: impl Fn(&Analysis, Range<usize>) -> ArrayRef + Send + Sync + 'static,
) -> Column {
    let read = Box::new(move |analysis: &Analysis, rows| Ok(read(analysis, rows)));
    Column { name, description, data_type: DataType::Utf8View, read }
}

/// Shares the model's own buffer.
fn stored(name: Text, description: Text, column: fn(&Trace) -> &ScalarBuffer<i64>) -> Column {
    integers(name, description, move |analysis, rows| {
        Int64Array::new(column(&analysis.trace).slice(rows.start, rows.len()), None)
    })
}

fn derived(
    name: Text,
    description: Text,
    value: impl Fn(&Trace, usize) -> Option<i64> + Send + Sync + 'static,
) -> Column {
    integers(name, description, move |analysis, rows| {
        column_of(rows, |row| value(&analysis.trace, row))
    })
}

fn values(description: Text, column: fn(&Trace) -> &ScalarBuffer<f64>) -> Column {
    let read = Box::new(move |analysis: &Analysis, rows: Range<usize>| {
        let values = column(&analysis.trace).slice(rows.start, rows.len());
        Ok(Arc::new(Float64Array::new(values, None)) as _)
    });
    Column { name: "value", description, data_type: DataType::Float64, read }
}

fn text(name: Text, description: Text, column: fn(&Trace) -> &TextColumn) -> Column {
    labels(name, description, move |analysis, rows| {
        let (keys, values) = (column(&analysis.trace).keys(), column(&analysis.trace).dictionary());
        encoded(values.clone(), rows, |row| keys[row].row())
    })
}

fn of_name(name: Text, description: Text, part: fn(&NameInfo) -> &String) -> Column {
    labels(name, description, move |analysis, rows| {
        let (names, ops) = (analysis.names(), &analysis.trace.ops);
        if names.len() > rows.len() {
            let texts = rows.map(|op| part(&names[ops.name_key(op)]));
            return Arc::new(StringViewArray::from_iter_values(texts));
        }
        let values = StringViewArray::from_iter_values(names.iter().map(part));
        encoded(values, rows, |op| Some(ops.name_key(op)))
    })
}

fn of_operator(name: Text, description: Text, part: fn(&Signature) -> Option<&str>) -> Column {
    labels(name, description, move |analysis, rows| {
        let operators = analysis.attribution();
        if operators.calls.is_empty() {
            return Arc::new(StringViewArray::new_null(rows.len()));
        }
        let texts = rows.map(|op| part(operators.signature(analysis.operator_of(op)?)));
        Arc::new(StringViewArray::from_iter(texts))
    })
}

/// The text of each distinct stack is made once, and shared.
fn of_stack(name: Text, description: Text, text: fn(&Analysis, usize) -> Option<String>) -> Column {
    labels(name, description, move |analysis, rows| {
        let frame = |row: usize| analysis.trace.stacks.samples[row].frame;
        let distinct = Vec::from_iter(BTreeSet::from_iter(rows.clone().map(frame)));
        let texts = Vec::from_iter(distinct.iter().map(|&frame| text(analysis, frame as usize)));
        let key =
            |row| distinct.binary_search(&frame(row)).ok().filter(|&key| texts[key].is_some());
        encoded(texts.iter().map(Option::as_deref).collect(), rows, key)
    })
}

fn of_launch(
    name: Text,
    description: Text,
    value: impl Fn(&Launch) -> Option<i64> + Send + Sync + 'static,
) -> Column {
    let read = Box::new(move |analysis: &Analysis, rows: Range<usize>| {
        let launches = analysis.trace.launches()?;
        let values: Int64Array = column_of(rows, |op| launches.get(op).and_then(&value));
        Ok(Arc::new(values) as _)
    });
    Column { name, description, data_type: DataType::Int64, read }
}
