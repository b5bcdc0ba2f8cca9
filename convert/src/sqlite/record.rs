//! SQLite's record format, read in place.

use super::schema::{Column, Storage};

/// Bytes that follow every record, so that any integer in it can be loaded as eight bytes.
pub(super) const PADDING: usize = 8;

const NULL: u32 = 0;
const INT64: u32 = 6;
const REAL: u32 = 7;
const ZERO: u32 = 8;
const ONE: u32 = 9;
/// From here on, even types are blobs and odd ones text, and the type gives the length.
const FIRST_BLOB: u32 = 12;

/// The size of a value, by serial type, for the types that fit one byte.
const SIZES: [u8; 128] = {
    let mut sizes = [0; 128];
    let fixed = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];
    let mut serial = 0;
    while serial < sizes.len() {
        sizes[serial] = if serial < fixed.len() { fixed[serial] } else { (serial as u8 - 12) / 2 };
        serial += 1;
    }
    sizes
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'row> {
    Null,
    Integer(i64),
    Real(f64),
    /// Meant to be UTF-8, which SQLite does not check.
    Text(&'row [u8]),
    Blob(&'row [u8]),
}

impl Value<'_> {
    /// The integer that the value is exactly, however it is stored.
    pub(crate) fn exact_integer(self) -> Option<i64> {
        const LIMIT: f64 = -(i64::MIN as f64);
        match self {
            Self::Integer(value) => Some(value),
            Self::Real(value) => {
                (value.fract() == 0.0 && (-LIMIT..LIMIT).contains(&value)).then_some(value as i64)
            }
            Self::Text(text) => {
                let text = str::from_utf8(text).ok()?.trim();
                let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
                whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
            }
            Self::Null | Self::Blob(_) => None,
        }
    }

    pub(crate) fn number(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            Self::Real(value) => Some(value),
            Self::Text(text) => str::from_utf8(text).ok()?.trim().parse().ok(),
            Self::Null | Self::Blob(_) => None,
        }
    }
}

impl<'row> Value<'row> {
    /// The value as text, with invalid UTF-8 replaced.
    pub(crate) fn text(self) -> Option<std::borrow::Cow<'row, str>> {
        match self {
            Self::Null => None,
            Self::Integer(value) => Some(value.to_string().into()),
            Self::Real(value) => Some(format!("{value:?}").into()),
            Self::Text(bytes) | Self::Blob(bytes) => Some(String::from_utf8_lossy(bytes)),
        }
    }
}

/// The value at `at` and the place after it.
#[inline(always)]
pub(super) fn varint(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    let mut value = 0;
    for at in at..at + 8 {
        let byte = *bytes.get(at)?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some((value, at + 1));
        }
    }
    Some((value << 8 | u64::from(*bytes.get(at + 8)?), at + 9))
}

/// The type of a value, and where in its record it starts.
#[derive(Clone, Copy)]
pub(super) struct Field {
    serial: u32,
    offset: u32,
    /// An integer is the eight bytes here, shifted right. That needs no branch on its width, which
    /// varies from row to row beyond prediction. Other values have a place outside every record.
    integer_at: u32,
    shift: u8,
}

impl Default for Field {
    fn default() -> Self {
        Self::new(NULL, 0, 0)
    }
}

impl Field {
    /// `type_at` is where the last byte of its serial type is.
    #[inline(always)]
    fn new(serial: u32, type_at: u32, offset: u32) -> Self {
        let (integer_at, shift) = match serial {
            1..=INT64 => (offset, 64 - 8 * SIZES[serial as usize]),
            // These have no body, but their types' first bits will do: 0000|1000 and 00001|001.
            ZERO => (type_at, 64 - 4),
            ONE => (type_at, 64 - 5),
            _ => (u32::MAX, 0),
        };
        Self { serial, offset, integer_at, shift }
    }
}

/// Locates the values of a record of `length` bytes at the start of `bytes`, as many as fit
/// `fields`. Returns how many values it has, or `None` if it is malformed.
#[inline(always)]
pub(super) fn parse(bytes: &[u8], length: usize, fields: &mut [Field]) -> Option<usize> {
    // Nearly always, there is one byte for the header's size and one for each column's type.
    if let Some((&header, serials)) = bytes.get(..=fields.len()).and_then(<[u8]>::split_first)
        && usize::from(header) == fields.len() + 1
    {
        let (mut offset, mut high_bits) = (u32::from(header), header);
        for ((field, &serial), at) in fields.iter_mut().zip(serials).zip(1..) {
            *field = Field::new(serial.into(), at, offset);
            offset += u32::from(SIZES[usize::from(serial & 0x7f)]);
            high_bits |= serial;
        }
        if high_bits < 0x80 {
            return (offset as usize == length).then_some(fields.len());
        }
    }
    parse_any(bytes.get(..length)?, fields)
}

fn parse_any(record: &[u8], fields: &mut [Field]) -> Option<usize> {
    let (header, mut at) = varint(record, 0)?;
    let mut offset = u32::try_from(header).ok()?;
    let header = record.get(..offset as usize)?;
    let mut count = 0;
    while at < header.len() {
        let (serial, next) = varint(header, at)?;
        let serial = u32::try_from(serial).ok()?;
        if let Some(field) = fields.get_mut(count) {
            *field = Field::new(serial, next as u32 - 1, offset);
        }
        offset = offset.checked_add(size(serial))?;
        (at, count) = (next, count + 1);
    }
    (offset as usize == record.len()).then_some(count)
}

fn size(serial: u32) -> u32 {
    SIZES.get(serial as usize).map_or_else(|| (serial - FIRST_BLOB) / 2, |&size| size.into())
}

/// Lays out values that do not come from a page, so that a [`Row`] can show them.
pub(super) fn append(value: Value, bytes: &mut Vec<u8>) -> Field {
    let offset = bytes.len() as u32;
    let mut put = |serial: u32, body: &[u8]| {
        bytes.extend_from_slice(body);
        // None of these types lacks a body and is an integer.
        Field::new(serial, u32::MAX, offset)
    };
    match value {
        Value::Null => put(NULL, &[]),
        Value::Integer(value) => put(INT64, &value.to_be_bytes()),
        Value::Real(value) => put(REAL, &value.to_be_bytes()),
        Value::Blob(blob) => put(FIRST_BLOB + 2 * blob.len() as u32, blob),
        Value::Text(text) => put(FIRST_BLOB + 1 + 2 * text.len() as u32, text),
    }
}

/// One row of a table. Values are decoded only when asked for.
pub(crate) struct Row<'page> {
    pub(super) rowid: i64,
    /// The record, then at least [`PADDING`] bytes.
    pub(super) bytes: &'page [u8],
    /// One for each column of the table.
    pub(super) fields: &'page [Field],
}

impl<'page> Row<'page> {
    /// In a table without rowids, the row's number from one.
    #[inline]
    pub(crate) fn rowid(&self) -> i64 {
        self.rowid
    }

    /// The value, if it is exactly an integer.
    #[inline(always)]
    pub(crate) fn integer(&self, column: Column) -> Option<i64> {
        match self.fields.get(column.place.0) {
            Some(&field) => self.stored_integer(field).or_else(|| self.converted_integer(column)),
            None => (column.place == Storage::ROWID).then_some(self.rowid),
        }
    }

    #[inline(always)]
    fn stored_integer(&self, field: Field) -> Option<i64> {
        let at = field.integer_at as usize;
        Some(i64::from_be_bytes(self.bytes.get(at..at + 8)?.try_into().ok()?) >> field.shift)
    }

    #[cold]
    #[inline(never)]
    fn converted_integer(&self, column: Column) -> Option<i64> {
        self.value(column).exact_integer()
    }

    /// The value that SQLite would give.
    #[inline]
    pub(crate) fn value(&self, column: Column) -> Value<'page> {
        let field = match self.fields.get(column.place.0) {
            Some(&field) => field,
            None if column.place == Storage::ROWID => return Value::Integer(self.rowid),
            None => return Value::Null,
        };
        let body = &self.bytes[field.offset as usize..][..size(field.serial) as usize];
        match field.serial {
            1..=INT64 | ZERO | ONE => match self.stored_integer(field) {
                // SQLite stores whole reals as integers, to save space.
                Some(value) if column.is_real() => Value::Real(value as f64),
                value => value.map_or(Value::Null, Value::Integer),
            },
            REAL => {
                let value = body.try_into().map(f64::from_be_bytes).ok();
                value.filter(|value| !value.is_nan()).map_or(Value::Null, Value::Real)
            }
            ..FIRST_BLOB => Value::Null,
            serial if serial % 2 == 0 => Value::Blob(body),
            _ => Value::Text(body),
        }
    }
}
