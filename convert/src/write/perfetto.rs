//! Perfetto's two formats. They hold the same tracks and slices, which are defined once.
//!
//! In JSON, every slice is a complete (`X`) event, and a call shares its `bind_id` with its ops
//! (`flow_out`, `flow_in`). Times are microseconds with three exact decimals, which Perfetto reads
//! back exactly for up to 13 days. In a pftrace, slices are begin and end events with interned
//! strings, in zlib `compressed_packets`, and a call has one of its `flow_ids` for each op, which
//! is that op's `terminating_flow_ids`. The first event comes before any compressed packet. Its
//! `origin_ns` is a string, and its `unrecorded` is `GPU:START..END`, joined by spaces. An op that
//! starts no later than its call gets no arrow, and `marker_start_ns` instead.

mod json;
mod layout;
mod pftrace;
mod slices;

use std::io::Write;
use std::iter;

use rtl_model::{FrameSpans, Launches};

use super::{Export, WriteError};
use layout::Process;

/// Perfetto's UI holds a whole trace in one browser tab, which runs out of memory well beyond these.
const BROWSER_SLICES: u64 = 3_000_000;
const BROWSER_JSON_BYTES: u64 = 500_000_000;
/// Perfetto parses JSON's microseconds as doubles, which keep nanoseconds for 13 days at least.
const EXACT_JSON_NS: u64 = 1 << 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfettoFormat {
    /// Chrome's trace event format.
    Json,
    GzippedJson,
    /// Perfetto's own protocol buffers, compressed.
    Pftrace,
}

/// How Perfetto will fare with what was written.
#[derive(Clone, Copy, Debug)]
pub struct PerfettoFit {
    /// Slices and counter values.
    pub events: u64,
    /// Into how many files to split it, for a browser to open each with ease. One if it is fine.
    pub parts_for_browser: u64,
    /// Whether Perfetto reads every time back to the nanosecond.
    pub is_exact: bool,
}

pub fn write_perfetto(
    export: &Export,
    format: PerfettoFormat,
    mut out: impl Write,
) -> Result<PerfettoFit, WriteError> {
    let timeline = Timeline::new(export)?;
    let events = timeline.tracks().map(|(_, track)| track.content.len() as u64).sum();
    export.progress.begin("Writing", events);
    let json_bytes = match format {
        PerfettoFormat::Json => json::write(&timeline, false, &mut out)?,
        PerfettoFormat::GzippedJson => json::write(&timeline, true, &mut out)?,
        PerfettoFormat::Pftrace => pftrace::write(&timeline, &mut out).map(|()| 0)?,
    };
    out.flush()?;
    let length = timeline.since_origin(export.end());
    let is_exact = format == PerfettoFormat::Pftrace || length < EXACT_JSON_NS;
    Ok(PerfettoFit { events, parts_for_browser: parts_for_browser(events, json_bytes), is_exact })
}

fn parts_for_browser(events: u64, json_bytes: u64) -> u64 {
    events.div_ceil(BROWSER_SLICES).max(json_bytes.div_ceil(BROWSER_JSON_BYTES)).max(1)
}

struct Timeline<'a> {
    export: Export<'a>,
    launches: &'a Launches,
    origin: i64,
    frames: FrameSpans,
    processes: Vec<Process>,
    /// Each arrow's row of calls and row of ops, ascending.
    arrows: Vec<(u32, u32)>,
}

impl<'a> Timeline<'a> {
    fn new(export: &Export<'a>) -> Result<Self, WriteError> {
        let frames = export.trace.stacks.spans();
        let (launches, (processes, arrows)) = rayon::join(
            || export.trace.launches(),
            || (layout::processes(export, &frames), slices::arrows(export.trace)),
        );
        let (export, launches, origin) = (*export, launches?, export.origin());
        Ok(Self { export, launches, origin, frames, processes, arrows })
    }

    fn tracks(&self) -> impl Iterator<Item = (&Process, &layout::Track)> {
        self.processes.iter().flat_map(|process| iter::repeat(process).zip(&process.tracks))
    }

    fn since_origin(&self, time: i64) -> u64 {
        time.max(self.origin).abs_diff(self.origin)
    }
}

#[cfg(test)]
mod tests {
    use super::parts_for_browser;

    #[test]
    fn sizes_that_crash_perfetto_ask_for_a_split() {
        assert_eq!(parts_for_browser(0, 0), 1);
        assert_eq!(parts_for_browser(2_000_000, 400_000_000), 1);
        assert_eq!(parts_for_browser(2_000_000, 900_000_000), 2);
        assert_eq!(parts_for_browser(20_000_000, 0), 7);
    }
}
