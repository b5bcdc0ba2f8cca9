//! Chrome's trace event format, one event a line.

use std::io::{self, Write};
use std::iter;

use super::Timeline;
use super::layout::{Content, Process, Track};
use super::slices::{ABOUT, Arguments, Slice, Value, arrow_to};
use crate::write::parallel;

/// About a megabyte of text.
const EVENTS_PER_PIECE: usize = 4096;

/// Returns the length of the text.
pub(super) fn write(timeline: &Timeline, gzip: bool, out: &mut dyn Write) -> io::Result<u64> {
    let events = timeline.tracks().flat_map(|(process, track)| {
        let firsts = (0..track.content.len()).step_by(EVENTS_PER_PIECE);
        firsts.map(move |first| Piece::Events { process, track, first })
    });
    let pieces = iter::once(Piece::Head).chain(events).chain([Piece::Tail]);
    parallel::write_text(pieces, |piece| piece.text(timeline), gzip, out)
}

enum Piece<'a> {
    Head,
    Events { process: &'a Process, track: &'a Track, first: usize },
    Tail,
}

impl Piece<'_> {
    fn text(self, timeline: &Timeline) -> Vec<u8> {
        let mut json = Json::default();
        match self {
            Self::Head => json.head(timeline),
            Self::Events { process, track, first } => {
                let rows = first..track.content.len().min(first + EVENTS_PER_PIECE);
                json.0.reserve(rows.len() * 400);
                timeline.export.progress.advance(rows.len() as u64);
                let place = format!(r#","pid":{},"tid":{}"#, process.pid, track.id);
                match &track.content {
                    Content::Slices(slices) => {
                        slices[rows].iter().for_each(|&slice| json.slice(timeline, &place, slice));
                    }
                    Content::Counter { unit, readings } => {
                        for &(time, value) in &readings[rows] {
                            json.reading(process, track, *unit, timeline.since_origin(time), value);
                        }
                    }
                }
            }
            Self::Tail => _ = json.raw("\n]}\n"),
        }
        json.0
    }
}

/// Every event but the first starts with its comma, so that pieces need not know of each other.
#[derive(Default)]
struct Json(Vec<u8>);

impl Json {
    fn head(&mut self, timeline: &Timeline) {
        self.raw("{\"traceEvents\":[\n").raw(r#"{"ph":"i","s":"g","ts":0"#).title(ABOUT.0, ABOUT.1);
        timeline.with_about(|arguments| self.end(arguments));
        for (place, process) in (0..).zip(&timeline.processes) {
            self.describe("process", &format!(r#""pid":{}"#, process.pid), &process.name, place);
            for (place, track) in (0..).zip(&process.tracks) {
                if let Content::Slices(_) = track.content {
                    let ids = format!(r#""pid":{},"tid":{}"#, process.pid, track.id);
                    self.describe("thread", &ids, &track.name, place);
                }
            }
        }
    }

    fn describe(&mut self, what: &str, ids: &str, name: &str, place: i64) {
        for (key, value) in [("name", Value::Text(name)), ("sort_index", Value::Integer(place))] {
            self.raw(&format!(",\n{{\"ph\":\"M\",{ids},\"name\":\"{what}_{key}\""));
            self.end(&[(key, Some(value))]);
        }
    }

    /// What differs from event to event stands together, which compresses best.
    fn slice(&mut self, timeline: &Timeline, place: &str, slice: Slice) {
        let span = slice.span(&timeline.export, &timeline.frames);
        self.raw(",\n{\"ph\":\"X\",\"ts\":").microseconds(timeline.since_origin(span.start));
        self.raw(r#","dur":"#).microseconds(span.end.abs_diff(span.start));
        let arrow = match slice {
            Slice::Op(op) => arrow_to(timeline.export.trace, op).map(|call| (call, "in")),
            Slice::Call(call) => timeline.arrows_from(call).first().map(|_| (call, "out")),
            _ => None,
        };
        if let Some((call, direction)) = arrow {
            self.raw(r#","bind_id":"#).integer(u64::from(call) + 1);
            self.raw(r#","flow_"#).raw(direction).raw(r#"":true"#);
        }
        let (name, category) = timeline.title(slice);
        self.raw(place).title(&name, category);
        timeline.with_arguments(slice, |arguments| self.end(arguments));
    }

    /// Perfetto puts the key of the value after the counter's name.
    fn reading(&mut self, of: &Process, track: &Track, unit: Option<&str>, time: u64, value: f64) {
        self.raw(",\n{\"ph\":\"C\",\"ts\":").microseconds(time).raw(r#","pid":"#).integer(of.pid);
        self.raw(r#","name":"#).text(&track.name).raw(r#","args":{"#).text(unit.unwrap_or("value"));
        self.raw(":").raw(&serde_json::Value::from(value).to_string()).raw("}}");
    }

    fn title(&mut self, name: &str, category: &str) {
        self.raw(r#","cat":""#).raw(category).raw(r#"","name":"#).text(name);
    }

    /// Ends an event.
    fn end(&mut self, arguments: &Arguments) {
        let mut is_first = true;
        for &(key, value) in arguments {
            let Some(value) = value else { continue };
            self.raw(if is_first { r#","args":{""# } else { ",\"" }).raw(key).raw("\":");
            is_first = false;
            match value {
                Value::Integer(integer) => self.integer(integer),
                Value::Text(text) => self.text(text),
                Value::Shape([x, y, z]) => {
                    self.raw("\"").integer(x).raw(",").integer(y).raw(",").integer(z).raw("\"")
                }
            };
        }
        self.raw(if is_first { "}" } else { "}}" });
    }

    #[inline]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    fn integer(&mut self, integer: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(integer))
    }

    #[inline]
    fn microseconds(&mut self, ns: u64) -> &mut Self {
        let digit = |place: u64| b'0' + (ns / place % 10) as u8;
        self.integer(ns / 1000).0.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        self
    }

    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        // With no early exit, this is vectorised; names are long and seldom need escaping.
        let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if text.bytes().fold(false, |any, byte| any | is_special(byte)) {
            self.raw("\"").escaped(text).raw("\"")
        } else {
            self.raw("\"").raw(text).raw("\"")
        }
    }

    fn escaped(&mut self, text: &str) -> &mut Self {
        for (at, byte) in text.bytes().enumerate() {
            match (byte, text.as_bytes().get(at + 1)) {
                // Perfetto miscounts backslashes before a quote, and then refuses the whole file.
                (b'\\', Some(b'"') | None) => self.0.extend(br"\u005c"),
                (b'\\' | b'"', _) => self.0.extend([b'\\', byte]),
                (b'\n', _) => self.0.extend(br"\n"),
                (b'\r', _) => self.0.extend(br"\r"),
                (b'\t', _) => self.0.extend(br"\t"),
                (..b' ', _) => self.0.extend(format!("\\u{byte:04x}").bytes()),
                _ => self.0.push(byte),
            }
        }
        self
    }
}
