//! The run as a whole, and what it is made of.

use rtl_model::Trace;

use crate::Analysis;
use crate::distribution::percent;
use crate::tables::table;

table! {
    /// One row: the run as a whole.
    pub struct Overview in "overview" {
        /// Files read.
        files: i64,
        /// GPUs that ran ops.
        gpus: i64,
        /// Rows of `ops`.
        ops: i64,
        /// Distinct names in `ops`.
        kernels: i64,
        /// Rows of `calls`.
        calls: i64,
        /// Rows of `markers`.
        markers: i64,
        /// The first start in `recorded`.
        start_ns: Option<i64>,
        /// The last end there.
        end_ns: Option<i64>,
        /// `end_ns - start_ns`, less the time in which no GPU was `recorded`. Of hosts whose clocks are
        /// not aligned, the longest.
        span_ns: Option<i64>,
        /// The sum of all ops' durations.
        total_ns: i64,
        /// The GPUs' `busy_ns`, added up.
        busy_ns: i64,
        /// `busy_ns` as a percentage of the GPUs' own spans, added up.
        busy_percent: Option<f64>,
        /// Exposed communication as a percentage of the same, leaving out `communication.skew_ns`.
        exposed_comm_percent: Option<f64>,
        /// The percentage of `total_ns` in category `other`.
        uncategorised_percent: Option<f64>,
        /// Whether a file says that its timings are invented.
        synthetic: bool,
        /// The selection that all tables are narrowed to, in words; NULL for the whole trace.
        selection: Option<String>,
    }
}

table! {
    /// One row per device that ran ops.
    pub struct GpuRow in "gpus" {
        /// The recorded id, unless another file claimed it first for a device that may differ.
        gpu: i64,
        /// The machine that it is in.
        host: Option<String>,
        /// Its product name.
        model: Option<String>,
        /// Its architecture, such as `gfx942`.
        arch: Option<String>,
        /// The id that its file gives it.
        source_id: i64,
        /// The first file that recorded it. See `sources`.
        source: i64,
    }
}

table! {
    /// One row per file read.
    pub struct SourceRow in "sources" {
        /// Its place among the inputs, from 0.
        source: i64,
        /// Where it was read from.
        path: String,
        /// Its format and dialect.
        format: String,
        /// Its size as stored.
        bytes: i64,
        /// What was added to its ids to keep them apart from the other files'.
        id_offset: i64,
    }
}

table! {
    /// One row per thing that a file says about itself.
    pub struct MetadataRow in "metadata" {
        /// See `sources`.
        source: i64,
        /// What it is about.
        tag: String,
        /// What it says.
        value: String,
    }
}

pub(crate) struct Inventory {
    gpus: Vec<GpuRow>,
    sources: Vec<SourceRow>,
    metadata: Vec<MetadataRow>,
}

impl Analysis {
    pub fn overview(&self) -> &Overview {
        self.cached(|| {
            let (trace, times) = (&self.trace, self.gpu_time());
            let sum =
                |of: fn(&crate::GpuTime) -> i64| times.iter().map(of).fold(0, i64::saturating_add);
            let start_ns = times.iter().map(|time| time.start_ns).min();
            let end_ns = times.iter().map(|time| time.end_ns).max();
            let (total_ns, spans_ns) = (sum(|time| time.total_ns), self.spans_ns());
            let skew_ns: i64 = self.communication().iter().map(|row| row.skew_ns).sum();
            let other = self.category_stats().iter().find(|stat| stat.category == "other");
            Overview {
                files: trace.sources.len() as i64,
                gpus: trace.gpus.len() as i64,
                ops: trace.ops.id.len() as i64,
                kernels: self.kernel_stats().len() as i64,
                calls: trace.calls.id.len() as i64,
                markers: trace.markers.id.len() as i64,
                start_ns,
                end_ns,
                span_ns: self.span_of(|gpu| trace.recorded.stretches(gpu)),
                total_ns,
                busy_ns: sum(|time| time.busy_ns),
                busy_percent: percent(sum(|time| time.busy_ns), spans_ns),
                exposed_comm_percent: percent(
                    sum(|time| time.exposed_comm_ns) - skew_ns,
                    spans_ns - skew_ns,
                ),
                uncategorised_percent: percent(other.map_or(0, |stat| stat.total_ns), total_ns),
                synthetic: trace.sources.iter().any(|source| source.synthetic),
                selection: self.narrowing.description.clone(),
            }
        })
    }

    pub fn gpus(&self) -> &[GpuRow] {
        &self.inventory().gpus
    }

    pub fn sources(&self) -> &[SourceRow] {
        &self.inventory().sources
    }

    pub fn metadata(&self) -> &[MetadataRow] {
        &self.inventory().metadata
    }

    fn inventory(&self) -> &Inventory {
        self.cached(|| Inventory::of(&self.trace))
    }
}

impl Inventory {
    fn of(trace: &Trace) -> Self {
        let gpus = trace.gpus.iter().map(|gpu| GpuRow {
            gpu: gpu.number,
            host: gpu.host.clone(),
            model: gpu.model.clone(),
            arch: gpu.arch.clone(),
            source_id: gpu.source_id,
            source: gpu.sources[0] as i64,
        });
        let sources = (0..).zip(&trace.sources).map(|(source, file)| SourceRow {
            source,
            path: file.path.display().to_string(),
            format: file.format_name(),
            bytes: file.bytes as i64,
            id_offset: file.id_offset,
        });
        let metadata = (0..).zip(&trace.sources).flat_map(|(source, file)| {
            let pairs = file.metadata.iter().cloned();
            pairs.map(move |(tag, value)| MetadataRow { source, tag, value })
        });
        Self { gpus: gpus.collect(), sources: sources.collect(), metadata: metadata.collect() }
    }
}
