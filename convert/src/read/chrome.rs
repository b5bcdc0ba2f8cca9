//! Chrome's trace-event JSON: the PyTorch profiler's, legacy rocprof's, ours and anybody else's.
//!
//! The PyTorch profiler's events say by their category what they are, and become rows at once. All
//! others go to a [`Timeline`](super::timeline::Timeline), since their meaning depends on the names
//! of their tracks, which may come last.

mod event;
mod header;
mod kineto;
mod kineto_copies;
mod kineto_graphs;
mod kineto_inputs;
mod kineto_links;
mod kineto_windows;
mod plain;
mod preamble;
mod threads;

use rtl_model::{FileFormat, Graph, Part, Severity, Source};

use super::builder::{self, Builder};
use super::json::{self, Document};
use super::stream::read_ahead;
use super::{Cause, Format, Input, ReadError, wall_clock};
use event::Event;
use header::Header;
use kineto::Kineto;
use plain::Plain;
pub(super) use preamble::is_past_preamble;
use preamble::{ROCPROF_STUB, recognises};

pub(super) const FORMAT: Format = Format {
    name: "PyTorch profiler and Chrome JSON",
    recognises,
    read: |inputs| wall_clock::read_all(inputs, |input| read(input, Kineto::default())),
};

/// A file in which more events than this are malformed, and most are, is not worth searching on.
const MAX_MALFORMED: u64 = 100;

/// Only the graphs that were captured in it.
pub(super) fn read_graphs(input: &Input) -> Result<Vec<Graph>, ReadError> {
    let part = read(input, Kineto::for_graphs());
    part.map(|(part, _)| part.graphs).map_err(|cause| ReadError::new(&input.path, cause))
}

#[derive(Default)]
struct Reader {
    rows: Builder,
    header: Header,
    kineto: Kineto,
    plain: Plain,
    /// The file is an array with no closing bracket.
    is_open: bool,
    events: u64,
    malformed: u64,
    first_fault: Option<u64>,
}

/// Also gives the Unix time of the file's time zero, if that is known.
fn read(input: &Input, kineto: Kineto) -> Result<(Part, Option<i64>), Cause> {
    if input.head.starts_with(ROCPROF_STUB) {
        return Err(Cause::Unanalysable(
            "it is the stub that rocprof leaves when it traces no API; give the `.csv` or `.db` beside it",
        ));
    }
    let mut stream = input.stream()?;
    let mut reader = Reader { kineto, ..Reader::default() };
    let outcome =
        read_ahead(&mut stream, input.bytes, |text| reader.documents(&mut Document::new(text)));
    match outcome {
        Ok(()) if reader.is_open => reader.rows.cut = stream.is_cut(),
        Ok(()) => builder::note_unverified(stream.is_cut(), &mut reader.rows.part.health),
        Err(json::Error::Cut) => reader.rows.cut = true,
        Err(json::Error::Syntax(at)) if reader.events > MAX_MALFORMED.min(reader.malformed) => {
            reader.note_fault(at);
        }
        Err(error) => return Err(error.into()),
    }
    match reader.first_fault {
        Some(at) if reader.events == 0 => Err(json::Error::Syntax(at).into()),
        _ => reader.finish(input),
    }
}

impl Reader {
    /// There are several where files were joined with `cat`.
    fn documents(&mut self, document: &mut Document) -> Result<(), json::Error> {
        loop {
            match document.peek() {
                Ok(b'[') => self.events(document, true)?,
                Ok(_) => document.object(|key, document| match key {
                    b"traceEvents" if document.peek()? == b'[' => self.events(document, false),
                    _ => self.header.read(key, document),
                })?,
                Err(json::Error::Cut) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    /// The format lets an array that is the whole file go without its closing bracket.
    fn events(&mut self, document: &mut Document, may_stay_open: bool) -> Result<(), json::Error> {
        document.take(b'[')?;
        loop {
            let next = document.record(|cursor| {
                while cursor.take(b',')? {}
                if cursor.take(b']')? {
                    return Ok(false);
                }
                let mut event = Event::default();
                event.scan(cursor)?;
                self.add(&event);
                Ok(true)
            });
            match next {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(json::Error::Cut) if may_stay_open => {
                    self.is_open = true;
                    let rest = document.take(b',').and_then(|_| document.peek());
                    return if rest.is_ok() { Err(json::Error::Cut) } else { Ok(()) };
                }
                Err(json::Error::Syntax(at)) if self.malformed < MAX_MALFORMED.max(self.events) => {
                    self.note_fault(at);
                    document.find_next_object()?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    #[inline]
    fn add(&mut self, event: &Event) {
        self.events += u64::from(event.phase.exists());
        if !self.kineto.add(event, &mut self.rows) {
            self.plain.add(event, &mut self.rows);
        }
    }

    fn note_fault(&mut self, at: u64) {
        self.malformed += 1;
        self.first_fault.get_or_insert(at);
    }

    fn finish(self, input: &Input) -> Result<(Part, Option<i64>), Cause> {
        let Self { mut rows, header, kineto, plain, .. } = self;
        let is_kineto = kineto.has_events() || header.is_kineto;
        let format = match () {
            () if is_kineto => FileFormat::Pytorch,
            () if plain.is_rocprof() => FileFormat::RocprofJson,
            () => FileFormat::ChromeJson,
        };
        kineto.finish(&input.path, &header, &mut rows);
        let mut source = Source { metadata: header.metadata, ..input.source(format) };
        plain.finish(&mut rows, &mut source)?;
        rows.part.health.record(
            "malformed_json",
            Severity::Error,
            self.malformed,
            format!(
                "Parts of {} are not valid JSON, first at byte {}, as when a name has a quote that \
                 the profiler did not escape. Those events are left out.",
                input.path.file_name().unwrap_or_default().display(),
                self.first_fault.unwrap_or(0)
            ),
        );
        rows.part.health.record(
            "profiler_lost_events",
            Severity::Warning,
            header.is_thinned.into(),
            "XProf's viewer wrote the file, and may have left out events too short to see, so totals \
             may be too low. Give the `.xplane.pb` instead.",
        );
        // Older profilers count from 1970, and give no base.
        let base = header.base.or(wall_clock::counts_from_1970(&rows).then_some(0));
        Ok((rows.finish(source)?, base))
    }
}
