//! The JSON of `rocprofv3 --output-format json`. The whole run is one process's entry, since
//! TraceLens reads only the first.
//!
//! A copy by a copy engine is a `memory_copy`, and any other op a `kernel_dispatch`, with the
//! correlation id of its call or else of its marker. The file differs from rocprofv3's own:
//!
//! - Operations are named by the file's own `strings.buffer_records`. Those of APIs are numbered in
//!   order of appearance. A copy's has the recorded name, and rocprofiler-sdk's number for its
//!   direction; further names for one direction get numbers from 5 on.
//! - All four names of a kernel symbol are the recorded name. It has `rtl_kind` if that does not
//!   tell its kind.
//! - `init_time` and `fini_time` are the first op's start and the last op's end, so that
//!   TraceLens's total time is `span_ns`.
//! - An unknown grid, workgroup, queue or byte count is 0. Register counts and segment sizes are
//!   absent.
//! - A thread id that several processes share is raised by multiples of 10,000,000.

mod catalog;
mod records;

use std::io::Write;
use std::iter;
use std::ops::Range;

use itertools::Itertools;
use rtl_model::Trace;

use super::parallel;
use super::{Export, WriteError};
use catalog::{APIS, CallCode, Catalog};
use records::{List, Records};

const ROWS_PER_PIECE: usize = 4096;

/// A stretch of the file that can be encoded on its own.
enum Piece {
    Text(String),
    Rows { list: List, rows: Range<usize>, is_first: bool },
}

/// Returns warnings about what the format has no place for.
pub fn write_rocprofv3(
    export: &Export,
    out: &mut dyn Write,
    gzip: bool,
) -> Result<Vec<String>, WriteError> {
    let launches = export.trace.launches()?;
    let catalog = Catalog::of(export, launches);
    let records = Records::new(export.trace, launches, &catalog);
    let pieces = pieces(&catalog, &records);
    export.progress.begin("Writing", pieces.len() as u64);
    let encode = |piece| {
        export.progress.advance(1);
        encode(piece, &records)
    };
    parallel::write_text(pieces.into_iter(), encode, gzip, out)?;
    Ok(warnings(export.trace, &catalog.calls))
}

fn pieces(catalog: &Catalog, records: &Records) -> Vec<Piece> {
    let text = |text: &str| Piece::Text(text.into());
    let list = |key: &str, list: List| {
        let all = records.rows(list);
        let stretches = all.clone().step_by(ROWS_PER_PIECE).map(move |first| {
            let rows = first..all.end.min(first + ROWS_PER_PIECE);
            Piece::Rows { list, rows, is_first: first == all.start }
        });
        iter::once(text(&format!("\"{key}\":["))).chain(stretches).chain([text("],\n")])
    };
    let mut pieces = vec![text(r#"{"rocprofiler-sdk-tool":[{"#)];
    for (key, value) in catalog.sections() {
        pieces.push(text(&format!("\"{key}\":{value},\n")));
    }
    pieces.push(text(&format!(r#""strings":{{"buffer_records":{},"#, catalog.kinds())));
    pieces.extend(list("marker_api", List::MarkerTexts));
    pieces.push(text(r#""callback_records":[],"correlation_id":{"external":[]},"#));
    pieces.push(text(r#""counters":{"dimension_ids":[]}},"buffer_records":{"#));
    pieces.extend(list("kernel_dispatch", List::Dispatches));
    pieces.extend(APIS.iter().flat_map(|api| list(api.list, List::Calls { kind: api.kind })));
    pieces.extend(list("marker_api", List::Markers));
    pieces.extend(list("memory_copy", List::Copies));
    pieces.push(text("\"memory_allocation\":[],\"scratch_memory\":[]}}]}\n"));
    pieces
}

fn encode(piece: Piece, records: &Records) -> Vec<u8> {
    match piece {
        Piece::Text(text) => text.into_bytes(),
        Piece::Rows { list, rows, is_first } => {
            let mut text = Vec::new();
            rows.for_each(|row| records.write(&mut text, list, row));
            // Every record starts with a comma.
            text.drain(..usize::from(is_first));
            text
        }
    }
}

fn warnings(trace: &Trace, calls: &[Option<CallCode>]) -> Vec<String> {
    let left_out = [
        (calls.iter().filter(|place| place.is_none()).count(), "calls outside HIP, HSA and RCCL"),
        (trace.samples.time.len(), "telemetry readings"),
        (trace.counters.op_id.len(), "counter values"),
        (trace.stacks.samples.len(), "samples of host stacks"),
    ];
    let left_out = left_out.iter().filter(|&&(count, _)| count > 0);
    let kinds = left_out.map(|(count, what)| format!("{what} ({count})")).join(", ");
    Vec::from_iter((!kinds.is_empty()).then(|| format!("left out of the rocprofv3 JSON: {kinds}")))
}
