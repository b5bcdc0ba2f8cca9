//! Collects the rows of a file that is read from start to end.

use std::path::Path;

use foldhash::HashMap;
use rtl_model::{
    CallRow, Health, Launch, LaunchList, Link, MarkerRow, OpKind, OpRow, Part, Severity, Source,
    TextId,
};

use super::Cause;
use super::chunks::Chunks;
use super::json::Value;
use super::placement::note_host_copies;
use super::rpd::vocabulary::kind_of_name;

/// A stretch of time on a host thread.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) name: TextId,
}

/// An op that is not yet linked to anything.
#[derive(Clone, Copy)]
pub(super) struct Op {
    pub(super) gpu: i32,
    pub(super) queue: i64,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) name: TextId,
    pub(super) kind: OpKind,
}

/// Rows are numbered from 1, in the order in which they are added.
#[derive(Default)]
pub(super) struct Builder {
    /// Everything but the three big tables and the launches.
    pub(super) part: Part,
    pub(super) ops: Chunks<OpRow>,
    pub(super) calls: Chunks<CallRow>,
    pub(super) markers: Chunks<MarkerRow>,
    /// Records that lack something that they cannot do without.
    pub(super) unusable: u64,
    /// Records of kinds that have no place in the tables.
    pub(super) ignored: u64,
    /// Copies within host memory.
    pub(super) host_copies: u64,
    /// The file ends early.
    pub(super) cut: bool,
    launches: Vec<Launch>,
    launch_of_op: Chunks<(i64, Link)>,
    shapes: HashMap<Launch, Link>,
    json_texts: HashMap<Box<[u8]>, TextId>,
    kinds: HashMap<TextId, OpKind>,
    invalid_utf8: u64,
}

impl Builder {
    /// Empty text is no text.
    pub(super) fn text(&mut self, bytes: &[u8]) -> TextId {
        if bytes.is_empty() {
            return TextId::NONE;
        }
        let text = self.decode(bytes);
        self.part.text.intern(&text)
    }

    /// Decodes a string only the first time that it is seen.
    #[inline]
    pub(super) fn json_text(&mut self, value: Value) -> TextId {
        match self.json_texts.get(value.as_written()) {
            Some(&id) => id,
            None => self.add_json_text(value),
        }
    }

    #[cold]
    fn add_json_text(&mut self, value: Value) -> TextId {
        let bytes = value.bytes();
        let text = self.decode(&bytes);
        let is_text = value.exists() && !text.is_empty();
        let id = if is_text { self.part.text.push(&text) } else { TextId::NONE };
        self.json_texts.insert(value.as_written().into(), id);
        id
    }

    fn decode<'bytes>(&mut self, bytes: &'bytes [u8]) -> std::borrow::Cow<'bytes, str> {
        let text = String::from_utf8_lossy(bytes);
        self.invalid_utf8 += u64::from(text.as_bytes() != bytes);
        text
    }

    pub(super) fn str(&self, id: TextId) -> &str {
        self.part.text.get(id).unwrap_or_default()
    }

    #[inline]
    pub(super) fn call(&mut self, span: Span, domain: TextId, args: TextId) -> usize {
        let Span { pid, tid, start, end, name } = span;
        let id = self.calls.len() as i64 + 1;
        self.calls.push(CallRow { id, pid, tid, start, end, domain, name, args })
    }

    pub(super) fn marker(&mut self, Span { pid, tid, start, end, name }: Span) -> usize {
        let id = self.markers.len() as i64 + 1;
        self.markers.push(MarkerRow { id, pid, tid, start, end, name, parent: Link::NONE })
    }

    /// A kernel with which the runtime copies or fills becomes a copy or a fill.
    pub(super) fn op(&mut self, Op { gpu, queue, start, end, name, mut kind }: Op) -> usize {
        if kind == OpKind::Kernel {
            let of_name = || kind_of_name(self.part.text.get(name).unwrap_or_default());
            kind = *self.kinds.entry(name).or_insert_with(of_name);
        }
        let (id, call, marker) = (self.ops.len() as i64 + 1, Link::NONE, Link::NONE);
        self.ops.push(OpRow { id, start, end, queue, gpu, name, call, marker, kind })
    }

    /// Stores each launch shape once.
    pub(super) fn shape(&mut self, launch: Launch) -> Link {
        let launch = launch.without_zeros();
        if launch == Launch::default() {
            return Link::NONE;
        }
        *self.shapes.entry(launch).or_insert_with(|| {
            self.launches.push(launch);
            Link::to(self.launches.len() - 1)
        })
    }

    pub(super) fn launch(&self, shape: Link) -> Launch {
        shape.row().map(|entry| self.launches[entry]).unwrap_or_default()
    }

    pub(super) fn set_shape(&mut self, op: usize, shape: Link) {
        if shape.is_some() {
            self.launch_of_op.push((self.ops[op].id, shape));
        }
    }

    /// Counts ops whose launch the file names, but does not hold.
    pub(super) fn note_missing_launches(&mut self, ops: u64) {
        self.part.health.record(
            "launch_not_recorded",
            Severity::Info,
            ops,
            "The calls that launched some ops are not in the file, as when they were made before \
             recording began. Those ops have no call and no marker.",
        );
    }

    pub(super) fn finish(self, source: Source) -> Result<Part, Cause> {
        let Self { mut part, ops, calls, markers, launches, launch_of_op, .. } = self;
        let rows = ops.len() + calls.len() + markers.len();
        if self.cut && ops.is_empty() {
            return Err(Cause::NothingLeft);
        }
        if rows == 0 && self.unusable > 0 {
            let cause = format!("none of its {} events has a valid start and end", self.unusable);
            return Err(Cause::Invalid(cause));
        }
        part.health.record("file_cut", Severity::Error, self.cut.into(), why_cut(&source.path));
        part.health.record(
            "invalid_utf8",
            Severity::Warning,
            self.invalid_utf8,
            "Strings are not valid UTF-8. The bad bytes are shown as U+FFFD.",
        );
        part.health.record(
            "unusable_row",
            Severity::Warning,
            self.unusable,
            "Records lack a valid time, GPU or reading. They are left out.",
        );
        note_ignored(self.ignored, &mut part.health);
        note_host_copies(self.host_copies, &mut part.health);
        (part.ops, part.calls, part.markers) =
            (ops.into_lists(), calls.into_lists(), markers.into_lists());
        let of_op = launch_of_op.into_lists();
        part.launches = Some(Box::new(move || Ok(LaunchList { launches, of_op })));
        part.source = source;
        Ok(part)
    }
}

pub(super) fn why_cut(file: &Path) -> String {
    format!(
        "{} is cut short, as when its writer is killed. What it holds was read; totals are too low, \
         and ops may lack their calls and markers.",
        file.display()
    )
}

pub(super) fn note_ignored(records: u64, health: &mut Health) {
    health.record(
        "events_ignored",
        Severity::Info,
        records,
        "Records that have no place in the tables, such as allocations, PC samples in rocpd and \
         asynchronous events, are left out.",
    );
}

/// For a JSON document that is whole in a compressed stream that is not.
pub(super) fn note_unverified(stream_is_cut: bool, health: &mut Health) {
    let detail =
        "A compressed stream ends before its checksum. The JSON in it is whole, but unverified.";
    health.record("gzip_unverified", Severity::Warning, stream_is_cut.into(), detail);
}

pub(super) fn mark_as_export(source: &mut Source) {
    source.exported = true;
    source.metadata.push(("exported_by".into(), "rtl".into()));
}

pub(super) fn newer_export() -> Cause {
    Cause::Invalid("it was exported by a newer rtl; upgrade to read it".into())
}
