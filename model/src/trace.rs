//! The assembled trace. Within a table, all columns have one entry per row.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::buffer::ScalarBuffer;

use crate::launch::FileLaunches;
use crate::{Health, LateError, Launches, Link, Narrow, OpPids, OwnTables, Recorded, TextColumn};

/// One run: every file that was given, read as one.
pub struct Trace {
    pub sources: Vec<Source>,
    /// The GPUs that ran ops, by [`Gpu::number`].
    pub gpus: Vec<Gpu>,
    pub threads: Vec<Thread>,
    pub ops: Arc<Ops>,
    pub calls: Arc<Calls>,
    pub markers: Arc<Markers>,
    pub samples: Arc<Samples>,
    pub counters: Arc<Counters>,
    pub stacks: Arc<crate::Stacks>,
    pub recorded: Recorded,
    /// The id of each collective whose process group is known, ascending, and a number that is the
    /// same for that group in every rank's file.
    pub process_groups: Arc<[(i64, u64)]>,
    /// In the order of their capture, file by file.
    pub graphs: Arc<[crate::Graph]>,
    pub health: Health,
    /// See [`Self::pid_of`].
    pub op_pids: Arc<OpPids>,
    pub(crate) file_launches: Arc<[FileLaunches]>,
    pub(crate) launches: OnceLock<Result<Launches, LateError>>,
}

impl Trace {
    /// Launch shapes and byte counts. The first call may read the files again.
    pub fn launches(&self) -> Result<&Launches, LateError> {
        self.launches
            .get_or_init(|| Launches::gather(&self.file_launches, &self.ops.id))
            .as_ref()
            .map_err(LateError::clone)
    }

    /// The place in [`Self::gpus`] of the GPU that ran `op`.
    #[inline]
    pub fn gpu_of(&self, op: usize) -> usize {
        self.gpus.partition_point(|gpu| gpu.ops.end <= op)
    }

    /// The process that launched `op`: its thread's, or its own in the file, or its GPU's only one.
    pub fn pid_of(&self, op: usize) -> Option<i64> {
        let of_thread = self.thread_of(op).and_then(|thread| thread.pid);
        of_thread
            .or_else(|| self.op_pids.get(self.ops.id.get(op)))
            .or_else(|| self.gpus[self.gpu_of(op)].pid)
    }

    /// The place in [`Self::sources`] of the file that has `op`.
    pub fn source_of(&self, op: usize) -> usize {
        let (id, sources) = (self.ops.id.get(op), &self.gpus[self.gpu_of(op)].sources);
        let offset = |source: usize| self.sources[source].id_offset;
        let later = sources.partition_point(|&source| offset(source) <= id);
        let nearest = sources[later.saturating_sub(1)..].iter().copied().take(2);
        nearest.min_by_key(|&source| id.abs_diff(offset(source))).unwrap_or(0)
    }

    /// See [`Self::process_groups`].
    pub fn process_group(&self, op: usize) -> Option<u64> {
        let place = self.process_groups.binary_search_by_key(&self.ops.id.get(op), |&(id, _)| id);
        place.ok().map(|place| self.process_groups[place].1)
    }

    /// The thread that launched `op`, from its call or else its marker.
    #[inline]
    pub fn thread_of(&self, op: usize) -> Option<&Thread> {
        self.launcher(op).map(|thread| &self.threads[thread as usize])
    }

    #[inline]
    fn launcher(&self, op: usize) -> Option<u32> {
        let of_call = self.ops.call[op].row().map(|call| self.calls.thread[call]);
        let of_marker = || self.ops.marker[op].row().map(|marker| self.markers.thread[marker]);
        of_call.or_else(of_marker)
    }

    /// For each thread, the numbers of the GPUs that it launched ops on, ascending.
    pub fn launched_gpus(&self) -> Vec<Vec<i64>> {
        let mut launched = vec![Vec::new(); self.threads.len()];
        for gpu in &self.gpus {
            for thread in gpu.ops.clone().filter_map(|op| self.launcher(op)) {
                if launched[thread as usize].last() != Some(&gpu.number) {
                    launched[thread as usize].push(gpu.number);
                }
            }
        }
        launched
    }
}

/// One input file.
#[derive(Clone, Default)]
pub struct Source {
    pub path: PathBuf,
    /// The other files that were read with it, or passed over in its favour.
    pub companions: Vec<PathBuf>,
    pub format: crate::FileFormat,
    /// rtl wrote it, in another tool's format other than RPD's.
    pub exported: bool,
    /// Its size as stored.
    pub bytes: u64,
    /// What the file says about itself. It may be shown in a report, so it holds no secrets.
    pub metadata: Vec<(String, String)>,
    /// The file says that its timings are invented.
    pub synthetic: bool,
    /// Added to every id of the file to make it unique in the run: zero for the first file, then
    /// multiples of a power of ten. Set by [`Trace::assemble`].
    pub id_offset: i64,
    pub own_tables: Option<Arc<dyn OwnTables>>,
    /// What it holds instead of ops, if it is a thread trace.
    pub thread_trace: Option<Arc<crate::ThreadTrace>>,
}

/// Stores hold it under these names.
#[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Gpu {
    /// The recorded id, unless another device has claimed it.
    pub number: i64,
    pub source_id: i64,
    /// The places in [`Trace::sources`] of the files that recorded it, ascending.
    pub sources: Vec<usize>,
    pub host: Option<String>,
    pub model: Option<String>,
    pub arch: Option<String>,
    /// The process that used it, where its files name exactly one.
    pub pid: Option<i64>,
    /// The Unix time at which the clock of its ops read zero. It is the same for all that have one.
    pub unix_zero: Option<i64>,
    /// What its files say of the hardware. Where known, they have these keys: `cu_count`,
    /// `simd_count`, `xcd_count` and `shader_engines` (each of the whole device), `max_clock_mhz`,
    /// `wave_size`, `max_waves_per_cu`, `lds_bytes` (of one CU), `memory_bytes`, `compute_partition`,
    /// and `roofline.NAME` for each measured ceiling. Other keys are the file's own, in lower case.
    pub properties: Vec<(String, String)>,
    /// Its rows of [`Trace::ops`]. Never empty.
    #[serde(skip)]
    pub ops: Range<usize>,
}

impl Gpu {
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }
}

/// A host thread. Threads of different files are never the same. Stores hold it as it is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize,
)]
pub struct Thread {
    pub source: usize,
    pub pid: Option<i64>,
    pub tid: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OpKind {
    #[default]
    Kernel,
    Copy,
    Fill,
    Barrier,
    Other,
}

impl OpKind {
    /// In the order of the variants' numbers.
    pub const ALL: [Self; 5] = [Self::Kernel, Self::Copy, Self::Fill, Self::Barrier, Self::Other];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Fill => "fill",
            Self::Barrier => "barrier",
            Self::Other => "other",
        }
    }
}

/// GPU operations, ordered by GPU and then by start.
///
/// No op ends before it starts, and neither the difference of any two times in the trace nor the
/// sum of all durations overflows.
#[derive(Clone, Debug)]
pub struct Ops {
    pub id: Narrow,
    pub start: ScalarBuffer<i64>,
    pub end: ScalarBuffer<i64>,
    /// May be [`crate::UNKNOWN`].
    pub queue: Narrow,
    pub kind: Vec<OpKind>,
    /// Every op has a name.
    pub name: TextColumn,
    /// The call that launched it.
    pub call: Vec<Link>,
    /// The innermost marker that was open on the thread that launched it.
    pub marker: Vec<Link>,
}

impl Ops {
    pub fn rows(&self) -> Range<usize> {
        0..self.id.len()
    }

    #[inline]
    pub fn duration(&self, op: usize) -> i64 {
        self.end[op] - self.start[op]
    }

    /// The place of the op's name among the values of [`Self::name`].
    #[inline]
    pub fn name_key(&self, op: usize) -> usize {
        self.name.keys()[op].row().unwrap_or_default()
    }
}

/// Host API calls and framework ops, in the files' order. None ends before it starts.
#[derive(Clone, Debug)]
pub struct Calls {
    pub id: ScalarBuffer<i64>,
    /// Places in [`Trace::threads`].
    pub thread: Vec<u32>,
    pub start: ScalarBuffer<i64>,
    pub end: ScalarBuffer<i64>,
    pub domain: TextColumn,
    pub name: TextColumn,
    pub args: TextColumn,
}

impl Calls {
    pub fn rows(&self) -> Range<usize> {
        0..self.id.len()
    }
}

/// Ranges, marks and annotations, in the files' order. None ends before it starts.
#[derive(Clone, Debug)]
pub struct Markers {
    pub id: ScalarBuffer<i64>,
    /// Places in [`Trace::threads`].
    pub thread: Vec<u32>,
    pub start: ScalarBuffer<i64>,
    pub end: ScalarBuffer<i64>,
    pub name: TextColumn,
    /// Never leads round in a circle.
    pub parent: Vec<Link>,
    /// Zero for a marker with no parent.
    pub depth: Vec<u32>,
}

impl Markers {
    /// Also sets the depths.
    pub fn set_parents(&mut self, mut parents: Vec<Link>) {
        self.depth = crate::assemble::depths(&mut parents);
        self.parent = parents;
    }

    /// `innermost`, and then the markers around it.
    #[inline]
    pub fn around(&self, innermost: Link) -> impl Iterator<Item = usize> {
        std::iter::successors(innermost.row(), |&inner| self.parent[inner].row())
    }

    /// All rows, each after its parent.
    pub fn outer_first(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        crate::by_depth(&self.depth).into_iter().map(|marker| marker as usize)
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.id.len()
    }
}

/// Telemetry readings.
#[derive(Clone, Debug)]
pub struct Samples {
    /// A [`Gpu::number`], or the recorded id of a device that ran no ops. May be [`crate::UNKNOWN`].
    pub gpu: ScalarBuffer<i64>,
    pub metric: TextColumn,
    pub time: ScalarBuffer<i64>,
    pub value: ScalarBuffer<f64>,
}

/// Hardware counters of dispatches.
#[derive(Debug)]
pub struct Counters {
    pub op_id: ScalarBuffer<i64>,
    pub name: TextColumn,
    pub value: ScalarBuffer<f64>,
}
