//! Which of two forms of a run holds more.

use rtl_model::{FileFormat, PackedPart};

use super::outline::Outline;

/// One of our own outputs.
pub(super) fn is_export(part: &PackedPart) -> bool {
    part.source.exported || part.source.metadata.iter().any(|(tag, _)| tag == "rtl_export_version")
}

/// How much a form of a run holds. The fields are in the order in which they count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Content {
    pub(super) is_original: bool,
    has_counters: bool,
    pub(super) ops: usize,
    linked_ops: usize,
    /// Timelines round their times, or trim ops that overlap.
    is_exact: bool,
    /// Calls and markers.
    host_rows: usize,
    /// Counters and samples.
    readings: usize,
    /// By what else the format holds: arguments, sizes and descriptions of GPUs.
    format: u8,
}

impl Content {
    pub(super) fn of((part, outline): (&PackedPart, &Outline)) -> Self {
        use FileFormat::*;
        let (is_exact, format) = match part.source.format {
            ChromeJson => (false, 0),
            Perfetto | Rocprofv3Perfetto | RocprofSysPerfetto => (false, 1),
            RocprofJson => (false, 2),
            RocprofCsv | Rocprofv2Csv | Rocprofv3Csv | RocprofComputeCsv => (true, 3),
            Rocprofv3Json => (true, 4),
            RocprofDatabase => (true, 5),
            Rocpd => (true, 7),
            _ => (true, 6),
        };
        let markers = part.markers.iter().map(Vec::len);
        Self {
            is_original: !is_export(part),
            has_counters: !part.counters.is_empty(),
            ops: part.op_count(),
            linked_ops: outline.linked_ops,
            is_exact,
            host_rows: part.calls.iter().map(Vec::len).chain(markers).sum(),
            readings: part.counters.len() + part.samples.len() + part.stacks.samples.len(),
            format,
        }
    }

    pub(super) fn joined(self, other: Self) -> Self {
        Self {
            is_original: self.is_original && other.is_original,
            has_counters: self.has_counters && other.has_counters,
            ops: self.ops + other.ops,
            linked_ops: self.linked_ops + other.linked_ops,
            is_exact: self.is_exact && other.is_exact,
            host_rows: self.host_rows + other.host_rows,
            readings: self.readings + other.readings,
            format: self.format.min(other.format),
        }
    }
}
