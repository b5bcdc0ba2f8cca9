//! The tables and databases of AMD's profilers: rocprofv3, rocprofv2, rocprof and rocprof-compute.
//!
//! They all record dispatches, copies and calls that share correlation ids, so each reader fills a
//! [`recording::Recording`], which links them.

mod agents;
mod counters;
mod dispatches;
mod recording;
pub(super) mod tables;
mod tally;

use rtl_model::Part;

/// Whether one of AMD's profilers wrote `part`, in whatever format.
pub(super) fn wrote(part: &Part) -> bool {
    part.source.format.starts_with("rocprof")
}

/// Whether `name` is a counter that the hardware counted, not one of a dispatch's resources.
pub(super) fn is_measured(name: &str) -> bool {
    !counters::RESOURCES.contains(&name)
}
