//! `about.json`: all of a trace that is not a large table.

use std::sync::Arc;

use rtl_model::{
    Coverage, Gpu, Graph, Health, OpPids, SampledThread, Source, StoredHealthEntry, Thread,
    ThreadTrace, Trace,
};
use serde::{Deserialize, Serialize};

use super::own_tables::{Described, describe_tables};
use crate::job::Job;
use crate::{Error, Run, Store};

#[derive(Deserialize, Serialize)]
pub(super) struct About {
    sources: Vec<StoredSource>,
    gpus: Vec<StoredGpu>,
    threads: Vec<Thread>,
    health: Vec<StoredHealthEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    op_pids: Vec<[i64; 3]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    process_groups: Vec<(i64, u64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    graphs: Vec<Graph>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sampled_threads: Vec<SampledThread>,
    /// The place of each frame's caller, and its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) frames: Vec<(Option<usize>, String)>,
}

#[derive(Deserialize, Serialize)]
struct StoredSource {
    path: String,
    companions: Vec<String>,
    format: String,
    bytes: u64,
    metadata: Vec<(String, String)>,
    synthetic: bool,
    id_offset: i64,
    own_tables: Option<Described>,
    thread_trace: Option<ThreadTrace>,
}

#[derive(Deserialize, Serialize)]
struct StoredGpu {
    #[serde(flatten)]
    gpu: Gpu,
    /// How many; they follow those of the GPU before.
    ops: u32,

    /// Runs that were stored without it have only the windows in their metadata.
    #[serde(default)]
    unrecorded: Option<Vec<[i64; 2]>>,
}

/// Also returns what writes the tables of the trace's own files.
pub(super) fn describe(trace: &Trace) -> (Vec<Job<'_>>, About) {
    let mut jobs = Vec::new();
    let text = |path: &std::path::PathBuf| path.to_string_lossy().into_owned();
    let sources = trace.sources.iter().enumerate().map(|(place, source)| StoredSource {
        path: text(&source.path),
        companions: source.companions.iter().map(text).collect(),
        format: source.format_name(),
        bytes: source.bytes,
        metadata: source.metadata.clone(),
        synthetic: source.synthetic,
        id_offset: source.id_offset,
        own_tables: source.own_tables.as_deref().map(|it| describe_tables(it, place, &mut jobs)),
        thread_trace: source.thread_trace.as_deref().cloned(),
    });
    let gpus = trace.gpus.iter().cloned().enumerate().map(|(place, gpu)| StoredGpu {
        ops: gpu.ops.len() as u32,
        gpu,
        unrecorded: Some(trace.unrecorded(place).iter().map(|it| [it.start, it.end]).collect()),
    });
    let health = trace.health.entries().iter().map(|it| it.stored(it.detail.clone()));
    let about = About {
        sources: sources.collect(),
        gpus: gpus.collect(),
        threads: trace.threads.clone(),
        health: health.collect(),
        op_pids: trace.op_pids.runs.clone(),
        process_groups: trace.process_groups.to_vec(),
        graphs: trace.graphs.to_vec(),
        sampled_threads: trace.stacks.threads.clone(),
        frames: trace.stacks.tree().map(|(caller, name)| (caller.row(), name.into())).collect(),
    };
    (jobs, about)
}

impl About {
    /// What finds the recorded stretches again, once the trace has its tables.
    pub(super) fn recorded_finder(&self) -> impl FnOnce(&mut Trace) + use<> {
        let of_gpu = |gpu: &StoredGpu| {
            Some(gpu.unrecorded.as_ref()?.iter().map(|&[start, end]| start..end).collect())
        };
        let missing: Option<Vec<Vec<_>>> = self.gpus.iter().map(of_gpu).collect();
        let of_source = |source: &StoredSource| Coverage {
            windows: Coverage::windows_in(&source.metadata),
            ..Coverage::default()
        };
        let coverage: Vec<_> = self.sources.iter().map(of_source).collect();
        move |trace| match missing {
            Some(missing) => trace.set_unrecorded(&missing),
            None => trace.find_recorded(&coverage, &[]),
        }
    }

    pub(super) fn restore(self, trace: &mut Trace, store: &Store, run: &Run) -> Result<(), Error> {
        let sources = self.sources.into_iter().map(|stored| {
            Ok(Source {
                path: stored.path.into(),
                companions: stored.companions.into_iter().map(Into::into).collect(),
                bytes: stored.bytes,
                metadata: stored.metadata,
                synthetic: stored.synthetic,
                id_offset: stored.id_offset,
                own_tables: stored.own_tables.map(|it| it.open(store, run)).transpose()?,
                thread_trace: stored.thread_trace.map(Arc::new),
                ..Source::of_stored_format(&stored.format)
            })
        });
        trace.sources = sources.collect::<Result<_, Error>>()?;
        for stored in self.gpus {
            let first = trace.gpus.last().map_or(0, |it| it.ops.end);
            trace.gpus.push(Gpu { ops: first..first + stored.ops as usize, ..stored.gpu });
        }
        trace.threads = self.threads;
        trace.op_pids = Arc::new(OpPids { runs: self.op_pids });
        trace.process_groups = self.process_groups.into();
        trace.graphs = self.graphs.into();
        trace.health = Health::default();
        for StoredHealthEntry { code, severity, occurrences, detail } in self.health {
            trace.health.record_stored(&code, &severity, occurrences, detail);
        }
        Ok(())
    }
}
