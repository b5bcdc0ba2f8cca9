//! A trace without the text that says where, by whom or how it was made.
//!
//! Every struct that holds text is built here field by field, never with `..`, so that a new field
//! does not compile until someone has decided whether it may be shared.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::text::Dictionary;
use crate::{
    Calls, Counters, Gpu, Health, Link, Markers, Ops, Samples, Source, Stacks, TextColumn,
    ThreadTrace, Trace,
};

/// What stands for the text of a trace.
pub trait Rewrite {
    /// For one of [`Trace::names`]. Names that differ must still differ.
    fn name<'a>(&'a self, name: &'a str) -> &'a str;
    fn text(&self, text: &str) -> String;
    /// For the distinct names of [`Stacks::frames`], in their order.
    fn frames(&self, names: &[&str]) -> Vec<String>;
    fn host(&self, host: &str) -> String;
    fn path(&self, source: &Source) -> PathBuf;
    fn metadata(&self, source: &Source) -> Vec<(String, String)>;
    fn thread_trace(&self, source: &Source) -> Option<Arc<ThreadTrace>>;
    /// Whether call arguments stay, for the input shapes in them, and all properties of GPUs.
    fn keeps_details(&self) -> bool;
}

type Scrub<'a> = &'a dyn Rewrite;

impl Trace {
    /// The distinct texts of each column that [`Self::rewritten`] changes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let Self { ops, calls, markers, samples, counters, .. } = self;
        [&ops.name, &calls.domain, &calls.name, &markers.name, &samples.metric, &counters.name]
            .into_iter()
            .flat_map(TextColumn::values)
    }

    /// The same rows, times and keys of names, without health, graphs and the files' own tables.
    pub fn rewritten(&self, scrub: Scrub) -> Self {
        let Self { ops, calls, markers, samples, counters, .. } = self;
        Self {
            sources: self.sources.iter().map(|it| source(it, scrub)).collect(),
            gpus: self.gpus.iter().map(|it| gpu(it, scrub)).collect(),
            threads: self.threads.clone(),
            ops: if stay([&ops.name], scrub) {
                Arc::clone(ops)
            } else {
                Arc::new(op_rows(ops, scrub))
            },
            calls: match scrub.keeps_details() && stay([&calls.domain, &calls.name], scrub) {
                true => Arc::clone(calls),
                false => Arc::new(call_rows(calls, scrub)),
            },
            markers: match stay([&markers.name], scrub) {
                true => Arc::clone(markers),
                false => Arc::new(marker_rows(markers, scrub)),
            },
            samples: Arc::new(Samples {
                gpu: samples.gpu.clone(),
                metric: column(&samples.metric, scrub),
                time: samples.time.clone(),
                value: samples.value.clone(),
            }),
            counters: Arc::new(Counters {
                op_id: counters.op_id.clone(),
                name: column(&counters.name, scrub),
                value: counters.value.clone(),
            }),
            stacks: Arc::new(stacks(&self.stacks, scrub)),
            recorded: self.recorded.clone(),
            process_groups: Arc::clone(&self.process_groups),
            graphs: Arc::default(),
            health: Health::default(),
            op_pids: Arc::clone(&self.op_pids),
            file_launches: Arc::clone(&self.file_launches),
            launches: OnceLock::new(),
        }
    }
}

fn op_rows(ops: &Ops, scrub: Scrub) -> Ops {
    Ops {
        id: ops.id.clone(),
        start: ops.start.clone(),
        end: ops.end.clone(),
        queue: ops.queue.clone(),
        kind: ops.kind.clone(),
        name: column(&ops.name, scrub),
        call: ops.call.clone(),
        marker: ops.marker.clone(),
    }
}

fn call_rows(calls: &Calls, scrub: Scrub) -> Calls {
    Calls {
        id: calls.id.clone(),
        thread: calls.thread.clone(),
        start: calls.start.clone(),
        end: calls.end.clone(),
        domain: column(&calls.domain, scrub),
        name: column(&calls.name, scrub),
        args: match scrub.keeps_details() {
            true => calls.args.clone(),
            false => Dictionary::default().into_column(Link::none(calls.id.len())),
        },
    }
}

fn marker_rows(markers: &Markers, scrub: Scrub) -> Markers {
    Markers {
        id: markers.id.clone(),
        thread: markers.thread.clone(),
        start: markers.start.clone(),
        end: markers.end.clone(),
        name: column(&markers.name, scrub),
        parent: markers.parent.clone(),
        depth: markers.depth.clone(),
    }
}

fn stacks(Stacks { threads, frames, callers, samples }: &Stacks, scrub: Scrub) -> Stacks {
    let names = scrub.frames(&Vec::from_iter(frames.values()));
    let names = frames.keys().iter().map(|key| key.row().map_or("", |key| &names[key]));
    Stacks::new(threads.clone(), callers.iter().copied().zip(names), samples.clone())
}

fn source(source: &Source, scrub: Scrub) -> Source {
    Source {
        path: scrub.path(source),
        companions: Vec::new(),
        format: source.format,
        exported: source.exported,
        bytes: source.bytes,
        metadata: scrub.metadata(source),
        synthetic: source.synthetic,
        id_offset: source.id_offset,
        own_tables: None,
        thread_trace: scrub.thread_trace(source),
    }
}

fn gpu(gpu: &Gpu, scrub: Scrub) -> Gpu {
    let is_hardware = |(key, value): &&(String, String)| {
        scrub.keeps_details() || key == "compute_partition" || value.trim().parse::<f64>().is_ok()
    };
    let properties = gpu.properties.iter().filter(is_hardware);
    Gpu {
        number: gpu.number,
        source_id: gpu.source_id,
        sources: gpu.sources.clone(),
        host: gpu.host.as_deref().map(|host| scrub.host(host)),
        model: gpu.model.as_deref().map(|it| scrub.text(it)),
        arch: gpu.arch.as_deref().map(|it| scrub.text(it)),
        pid: gpu.pid,
        unix_zero: gpu.unix_zero,
        properties: properties.map(|(key, value)| (scrub.text(key), scrub.text(value))).collect(),
        ops: gpu.ops.clone(),
    }
}

/// Whether no text of `columns` changes. A table whose text all stays is shared, and not copied.
fn stay<const N: usize>(columns: [&TextColumn; N], scrub: Scrub) -> bool {
    columns.into_iter().flat_map(TextColumn::values).all(|name| scrub.name(name) == name)
}

fn column(column: &TextColumn, scrub: Scrub) -> TextColumn {
    if stay([column], scrub) {
        return column.clone();
    }
    let names: Vec<_> = column.values().map(|name| scrub.name(name).to_owned()).collect();
    TextColumn::new(column.keys().to_vec(), &names)
}
