//! CSV as tools write it and as people save it again: with any delimiter, letter case and order of
//! columns, with empty rows, and with a title above the header.

mod number;

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::stream::{BUFFER_BYTES, Stream};
use super::{Cause, Input, limits};
use number::Style;
pub(super) use number::Whole;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be, not counting empty lines.
const TITLE_LINES: usize = 32;

/// Where the table starts, and how its cells are separated.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    offset: usize,
    delimiter: u8,
}

impl Layout {
    /// Finds the first line of `head` that `classify` takes for a header.
    pub(super) fn find<Kind>(
        head: &[u8],
        classify: impl Fn(&Header) -> Option<Kind>,
    ) -> Option<(Self, Kind)> {
        let mut end = 0;
        let lines = head.split_inclusive(|byte| b"\r\n".contains(byte)).map(|line| {
            end += line.len();
            (end - line.len(), line.trim_ascii_end())
        });
        let lines = lines.take_while(|(_, line)| !line.contains(&0));
        let lines = lines.filter(|(_, line)| !line.is_empty()).take(TITLE_LINES);
        lines.filter(|(_, line)| !b"{[".contains(&line[0])).find_map(|(offset, line)| {
            DELIMITERS.into_iter().filter(|mark| line.contains(mark)).find_map(|delimiter| {
                let header = Header::of(line.split(|&byte| byte == delimiter));
                classify(&header).map(|kind| (Self { offset, delimiter }, kind))
            })
        })
    }
}

/// The place of a column, if the table has it.
pub(super) type Column = Option<usize>;

pub(super) struct Header {
    pub(super) names: Vec<String>,
    keys: Vec<String>,
}

impl Header {
    fn of<'cells>(cells: impl Iterator<Item = &'cells [u8]>) -> Self {
        let name = |cell| String::from_utf8_lossy(cell).trim().trim_matches('"').to_owned();
        Self::named(cells.map(name).collect())
    }

    pub(super) fn named(names: Vec<String>) -> Self {
        Self { keys: names.iter().map(|name| key(name)).collect(), names }
    }

    /// The first of `keys` that is there. See [`key`].
    pub(super) fn column(&self, keys: &[&str]) -> Column {
        keys.iter().find_map(|wanted| self.keys.iter().position(|key| key == wanted))
    }

    pub(super) fn has(&self, keys: &[&str]) -> bool {
        self.column(keys).is_some()
    }
}

/// The letters and digits of a column's name, in lower case.
pub(super) fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

pub(super) struct Sheet<'input> {
    pub(super) header: Header,
    /// The column of free text. rocprof does not escape quotes, so cells too many belong to it.
    pub(super) text_column: Column,
    /// Whether the last row was left out, because the file ends inside it.
    pub(super) cut: bool,
    /// A whole row had nothing in its last cell.
    may_end_empty: bool,
    reader: csv::Reader<Bounded<'input>>,
    record: ByteRecord,
    delimiter: u8,
}

impl<'input> Sheet<'input> {
    pub(super) fn open(input: &'input Input, layout: Layout) -> Result<Self, Cause> {
        let mut stream = input.stream()?;
        io::copy(&mut (&mut stream).take(layout.offset as u64), &mut io::sink())?;
        let reader = ReaderBuilder::new()
            .delimiter(layout.delimiter)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(Bounded { stream, since_row: 0, ended: false });
        let (header, record) = (Header::named(Vec::new()), ByteRecord::new());
        let delimiter = layout.delimiter;
        let mut sheet = Self {
            header,
            text_column: None,
            cut: false,
            may_end_empty: false,
            reader,
            record,
            delimiter,
        };
        sheet.read_record()?;
        sheet.header = Header::of(sheet.record.iter());
        while sheet.header.keys.pop_if(|key| key.is_empty()).is_some() {}
        Ok(sheet)
    }

    pub(super) fn next_row(&mut self) -> Result<Option<Row<'_>>, Cause> {
        while self.read_record()? {
            let unterminated = self.reader.get_ref().ended;
            if self.is_filler() {
                // Only an opening quote gives this.
                self.cut |= unterminated && self.record.iter().eq([b""]);
                continue;
            }
            let last_cell = self.record.get(self.header.keys.len().saturating_sub(1));
            let is_short = last_cell.is_none_or(|cell| cell.is_empty() && !self.may_end_empty);
            if unterminated && (self.stream().is_cut() || is_short) {
                self.cut = true;
                break;
            }
            self.may_end_empty |= is_short;
            self.rejoin_text();
            let style = match self.delimiter {
                b',' => Style::DecimalPoint,
                _ => Style::of(self.record.iter()),
            };
            return Ok(Some(Row { record: &self.record, style, unterminated }));
        }
        self.cut |= self.stream().is_cut();
        Ok(None)
    }

    fn stream(&self) -> &Stream<'_> {
        &self.reader.get_ref().stream
    }

    fn read_record(&mut self) -> Result<bool, Cause> {
        self.reader.get_mut().since_row = 0;
        self.reader.read_byte_record(&mut self.record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => Cause::Invalid(format!("it is not valid CSV: {other:?}")),
        })
    }

    /// An empty row, a comment, or the header again, where files were concatenated.
    fn is_filler(&self) -> bool {
        let cells = || self.record.iter().map(<[u8]>::trim_ascii);
        cells().all(<[u8]>::is_empty)
            || self.record.as_slice().starts_with(b"#")
            || cells().eq(self.header.names.iter().map(String::as_bytes))
    }

    fn rejoin_text(&mut self) {
        let (Some(text), width) = (self.text_column, self.header.names.len()) else { return };
        let padding = self.record.iter().rev().take_while(|cell| cell.is_empty()).count();
        let Some(extra @ 1..) = (self.record.len() - padding).checked_sub(width) else { return };
        let cells: Vec<_> = self.record.iter().collect();
        if number::real(cells[text + 1], Style::DecimalPoint).is_some() {
            // Nothing has shifted: somebody wrote a note beside the row.
            return;
        }
        let joined = cells[text..=text + extra].join(&self.delimiter);
        let cells = [&cells[..text], &[joined.as_slice()], &cells[text + extra + 1..]].concat();
        self.record = cells.into_iter().collect();
    }
}

pub(super) struct Row<'sheet> {
    record: &'sheet ByteRecord,
    style: Style,
    /// No line break follows, so its last cell may be cut.
    pub(super) unterminated: bool,
}

/// A row of a table, wherever that is stored.
pub(super) trait Cells {
    /// Empty where there is no such cell.
    fn text(&self, column: Column) -> std::borrow::Cow<'_, str>;
    fn whole(&self, column: Column) -> Option<Whole>;
    fn number(&self, column: Column) -> Option<f64>;

    fn integer(&self, column: Column) -> Option<i64> {
        self.whole(column).map(|whole| whole.value)
    }
}

impl Row<'_> {
    #[inline]
    fn cell(&self, column: Column) -> &[u8] {
        column.and_then(|column| self.record.get(column)).unwrap_or_default()
    }
}

impl Cells for Row<'_> {
    fn text(&self, column: Column) -> std::borrow::Cow<'_, str> {
        let cell = self.cell(column);
        // The first is much the faster on valid text.
        str::from_utf8(cell).map_or_else(|_| String::from_utf8_lossy(cell), Into::into)
    }

    #[inline]
    fn whole(&self, column: Column) -> Option<Whole> {
        number::whole(self.cell(column), self.style)
    }

    fn number(&self, column: Column) -> Option<f64> {
        number::real(self.cell(column), self.style)
    }
}

/// Keeps an unclosed quote from drawing the whole file into memory.
struct Bounded<'input> {
    stream: Stream<'input>,
    since_row: u64,
    ended: bool,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_row > limits::ROW_BYTES {
            let beyond = format!("a row of it is longer than {} MiB", limits::ROW_BYTES >> 20);
            return Err(io::Error::other(Cause::Limit(beyond)));
        }
        let length = self.stream.read(buffer)?;
        self.since_row += length as u64;
        self.ended = length == 0;
        Ok(length)
    }
}
