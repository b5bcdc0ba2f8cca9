//! A GPU trace as Arrow columns, whatever file it came from.
//!
//! A reader turns one file into a [`Part`]. [`Trace::assemble`] joins the parts of a run and applies
//! the rules that all formats share: GPU identity, op order, marker nesting and attribution.
//! Time is integer nanoseconds on the file's own clock.

mod annotations;
mod assemble;
mod batches;
mod clocks;
mod excerpt;
mod file_format;
mod graphs;
mod health;
mod id_index;
pub mod lanes;
mod launch;
mod link;
mod narrow;
mod op_pids;
mod open_markers;
mod own_tables;
mod packed;
mod part;
mod progress;
mod recorded;
mod redaction;
mod stacks;
mod subset;
mod text;
mod thread_trace;
mod trace;

pub use annotations::{Annotations, BusySpan, NameLabel, PhaseSpan, StepSpan};
pub use assemble::{AssembleError, by_depth, depths};
pub use batches::{batch_of, late, pieces};
pub use excerpt::{Excerpt, Outline};
pub use file_format::FileFormat;
pub use graphs::{FrameKind, Graph, GraphFrame, GraphNode, GraphSize, NodeWork};
pub use health::{Health, HealthEntry, Severity, StoredHealthEntry};
pub use id_index::IdIndex;
pub use launch::{Launch, LaunchList, Launches, LoadLaunches};
pub use link::Link;
pub use narrow::Narrow;
pub use op_pids::OpPids;
pub use open_markers::OpenMarkers;
pub use own_tables::{Batches, IntegerBound, OwnTable, OwnTables, SchemaEntry};
pub use packed::{PackedOps, PackedPart};
pub use part::{CallRow, CounterRow, Device, MarkerRow, Nesting, OpRow, Part, SampleRow};
pub use progress::{Progress, Silent};
pub use recorded::{Coverage, Gap, Pause, Recorded};
pub use redaction::Rewrite;
pub use stacks::{FrameSpans, SampledThread, StackSample, Stacks};
pub use subset::Subset;
pub use text::{TextColumn, TextId, TextPool};
pub use thread_trace::{
    Instruction, STALL_REASONS, SampleCounts, ThreadTrace, Wave, WaveEvent, WaveState,
};
pub use trace::{Calls, Counters, Gpu, Markers, OpKind, Ops, Samples, Source, Thread, Trace};

/// Stands in an integer column for a value that the file does not record. SQL shows it as NULL.
pub const UNKNOWN: i64 = i64::MIN;

/// `value`, unless it is [`UNKNOWN`].
#[inline]
pub fn known(value: i64) -> Option<i64> {
    (value != UNKNOWN).then_some(value)
}

/// A failure to read more of a file after it was opened. Its message names the file.
pub type LateError = std::sync::Arc<dyn std::error::Error + Send + Sync>;
