//! A stored run as a trace again.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use indexmap::IndexSet;
use rtl_model::{
    Calls, Counters, Launch, LaunchList, Link, LoadLaunches, Markers, Narrow, Ops, Part, Progress,
    Samples, StackSample, Stacks, TextColumn, Trace, UNKNOWN,
};

use super::about::About;
use super::{ABOUT, KINDS, LAUNCH_COLUMNS};
use crate::manifest::{self, File};
use crate::{Error, Run, Store, columns};

impl Store {
    /// The trace that was added. Launch shapes and the files' own tables are read when asked for.
    pub fn trace(&self, run: &Run, progress: &dyn Progress) -> Result<Trace, Error> {
        let names = ["ops", "calls", "markers", "samples", "counters", "texts"];
        progress.begin("Reading", names.len() as u64);
        let [ops, calls, markers, samples, counters, texts] = std::thread::scope(|scope| {
            let read = |name| {
                scope.spawn(move || Sheet::read(self, run, name).inspect(|_| progress.advance(1)))
            };
            names.map(read).map(|thread| thread.join().expect("reading does not panic"))
        });
        let (ops, calls, markers, texts) = (ops?, calls?, markers?, texts?);
        let texts = texts.texts()?;
        let text = |sheet: &Sheet, column: &str| {
            let values = texts.get(&*format!("{}.{column}", sheet.name));
            let values = values.map_or(&[][..], Vec::as_slice);
            Ok::<_, Error>(TextColumn::new(sheet.links(column, values.len())?, values))
        };

        let (store, manifest) = (self.clone(), run.clone());
        let load: LoadLaunches = Box::new(move || launches(&store, &manifest).map_err(Error::late));
        let empty = Trace::assemble(vec![Part { launches: Some(load), ..Part::default() }]);
        let mut trace = empty.expect("an empty trace is a trace");
        let file = self.trace_file(run, ABOUT)?;
        let about = serde_json::from_slice::<About>(&file.read(&self.objects)?);
        let path = self.objects.show(&file.path);
        let about = about.map_err(|cause| Error::damaged(&path, cause))?;
        let find_recorded = about.recorded_finder();
        if run.trace.contains_key("stacks.parquet") {
            trace.stacks = Arc::new(stacks(&Sheet::read(self, run, "stacks")?, &about)?);
        }
        about.restore(&mut trace, self, run)?;
        if trace.gpus.last().map_or(0, |gpu| gpu.ops.end) != ops.rows {
            return Err(Error::damaged(path, "its GPUs do not account for the ops"));
        }

        let narrow = |name| ops.numbers(name).map(|values| Narrow::of(&values, |&it| it));
        trace.ops = Arc::new(Ops {
            id: narrow("id")?,
            queue: narrow("queue")?,
            start: ops.numbers("start_ns")?,
            end: ops.numbers("end_ns")?,
            kind: ops.integers("kind", |kind| KINDS.get(usize::try_from(kind?).ok()?).copied())?,
            name: text(&ops, "name")?,
            call: ops.links("call", calls.rows)?,
            marker: ops.links("marker", markers.rows)?,
        });

        let (threads, samples, counters) = (trace.threads.len(), samples?, counters?);
        trace.calls = Arc::new(Calls {
            id: calls.numbers("id")?,
            thread: calls.places("thread", threads)?,
            start: calls.numbers("start_ns")?,
            end: calls.numbers("end_ns")?,
            domain: text(&calls, "domain")?,
            name: text(&calls, "name")?,
            args: text(&calls, "args")?,
        });

        trace.markers = Arc::new(Markers {
            id: markers.numbers("id")?,
            thread: markers.places("thread", threads)?,
            start: markers.numbers("start_ns")?,
            end: markers.numbers("end_ns")?,
            name: text(&markers, "name")?,
            parent: markers.links("parent", markers.rows)?,
            depth: markers.places("depth", markers.rows)?,
        });

        trace.samples = Arc::new(Samples {
            gpu: samples.numbers("gpu")?,
            metric: text(&samples, "metric")?,
            time: samples.numbers("time_ns")?,
            value: samples.reals("value")?,
        });

        trace.counters = Arc::new(Counters {
            op_id: counters.numbers("op_id")?,
            name: text(&counters, "name")?,
            value: counters.reals("value")?,
        });
        find_recorded(&mut trace);
        Ok(trace)
    }

    pub(super) fn trace_file<'a>(&self, run: &'a Run, name: &str) -> Result<&'a File, Error> {
        run.trace.get(name).ok_or_else(|| {
            let manifest = self.objects.show(&manifest::path_of(&run.name));
            Error::damaged(manifest, format_args!("it lists no {name}"))
        })
    }
}

fn stacks(sheet: &Sheet, about: &About) -> Result<Stacks, Error> {
    let thread = sheet.places("thread", about.sampled_threads.len())?;
    let (frame, running) =
        (sheet.places("frame", about.frames.len())?, sheet.places("running", 2)?);
    let (time, duration) = (sheet.numbers("time_ns")?, sheet.numbers("duration_ns")?);
    let samples = (0..sheet.rows).map(|row| StackSample {
        thread: thread[row],
        time: time[row],
        duration: duration[row],
        frame: frame[row],
        running: running[row] == 1,
    });
    let frames = about.frames.iter().map(|(caller, name)| {
        (caller.filter(|&row| row < about.frames.len()).into(), name.as_str())
    });
    Ok(Stacks::new(about.sampled_threads.clone(), frames, samples.collect()))
}

fn launches(store: &Store, run: &Run) -> Result<LaunchList, Error> {
    let sheet = Sheet::read(store, run, "launches")?;
    let (mut launches, mut of_op) = (IndexSet::new(), Vec::new());
    let fields = LAUNCH_COLUMNS.iter().chain(&["op_id"]);
    for batch in sheet.batches(fields.map(|&name| (name, DataType::Int64)))? {
        let batch = batch?;
        let columns: Vec<_> =
            batch.columns().iter().map(|it| it.as_primitive::<Int64Type>()).collect();
        for row in 0..batch.num_rows() {
            let at =
                |column: usize| columns[column].is_valid(row).then(|| columns[column].value(row));
            let size = |x: usize| Some([at(x)?, at(x + 1)?, at(x + 2)?]);
            let launch = Launch { grid: size(0), workgroup: size(3), bytes: at(6) };
            of_op.push((at(7).unwrap_or(UNKNOWN), Link::to(launches.insert_full(launch).0)));
        }
    }
    Ok(LaunchList { launches: Vec::from_iter(launches), of_op: vec![of_op] })
}

/// A file that is decoded a column at a time, so that little is held twice.
struct Sheet {
    name: &'static str,
    data: bytes::Bytes,
    rows: usize,
    path: String,
}

impl Sheet {
    fn read(store: &Store, run: &Run, name: &'static str) -> Result<Self, Error> {
        let file = store.trace_file(run, &format!("{name}.parquet"))?;
        let (data, path) = (file.read(&store.objects)?, store.objects.show(&file.path));
        Ok(Self { name, data, rows: file.rows as usize, path })
    }

    fn batches<'a>(
        &self,
        fields: impl IntoIterator<Item = (&'a str, DataType)>,
    ) -> Result<rtl_model::Batches, Error> {
        let fields = fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        columns::decode(self.data.clone(), schema, self.path.clone())
    }

    fn column<T>(
        &self,
        name: &str,
        data_type: DataType,
        append: impl Fn(&RecordBatch, &mut Vec<T>),
    ) -> Result<Vec<T>, Error> {
        let mut values = Vec::new();
        for batch in self.batches([(name, data_type)])? {
            append(&batch?, &mut values);
        }
        let unfit = || Error::damaged(&self.path, format_args!("its {name} does not fit the run"));
        (values.len() == self.rows).then_some(values).ok_or_else(unfit)
    }

    /// A value that `convert` refuses is an error.
    fn integers<T>(
        &self,
        name: &str,
        convert: impl Fn(Option<i64>) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        self.column(name, DataType::Int64, |batch, values| {
            values.extend(batch.column(0).as_primitive::<Int64Type>().iter().filter_map(&convert));
        })
    }

    fn numbers(&self, name: &str) -> Result<ScalarBuffer<i64>, Error> {
        self.integers(name, |value| Some(value.unwrap_or(UNKNOWN))).map(Into::into)
    }

    fn places(&self, name: &str, below: usize) -> Result<Vec<u32>, Error> {
        self.integers(name, |place| u32::try_from(place?).ok().filter(|&it| (it as usize) < below))
    }

    fn links(&self, name: &str, rows: usize) -> Result<Vec<Link>, Error> {
        self.integers(name, |row| match row {
            Some(row) => usize::try_from(row).ok().filter(|&row| row < rows).map(Link::to),
            None => Some(Link::NONE),
        })
    }

    fn reals(&self, name: &str) -> Result<ScalarBuffer<f64>, Error> {
        let values = self.column(name, DataType::Float64, |batch, values| {
            values.extend(batch.column(0).as_primitive::<Float64Type>().iter().flatten());
        });
        values.map(Into::into)
    }

    /// By the column that they belong to.
    fn texts(&self) -> Result<HashMap<String, Vec<String>>, Error> {
        let mut texts = HashMap::<_, Vec<_>>::new();
        for batch in self.batches(["column", "text"].map(|name| (name, DataType::Utf8View)))? {
            let batch = batch?;
            let values = |column: usize| batch.column(column).as_string_view().iter().flatten();
            for (column, text) in values(0).zip(values(1)) {
                texts.entry(column.to_owned()).or_default().push(text.to_owned());
            }
        }
        Ok(texts)
    }
}
