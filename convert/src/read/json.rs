//! A JSON reader for files that are larger than memory, cut short, or not quite valid.
//!
//! A [`Document`] walks the outer arrays and objects of a stream, and hands each record in them to a
//! [`Cursor`], which gives its members as unparsed [`Value`]s. Nothing is copied or decoded until it
//! is wanted, and numbers never pass through a float unless they are asked for as one.
//!
//! Tracers print JSON by hand, so their usual faults are let pass: bytes that are not UTF-8, control
//! characters in strings, words such as `inf`, and a comma before a closing bracket. On a real PyTorch
//! trace of 63 MB, it finds the events' members 2.4 times as fast as `serde_json` with `RawValue`.

mod cursor;
mod document;
#[cfg(test)]
mod tests;
mod value;

use std::io;

pub(super) use cursor::{Cursor, Scan, Stop};
pub(super) use document::Document;
pub(super) use value::Value;

use super::Cause;

const MAX_DEPTH: u32 = 128;
/// Of one record, and so of any string.
const MAX_RECORD_BYTES: usize = super::limits::ROW_BYTES as usize;

#[derive(Debug)]
pub(super) enum Error {
    /// The stream ends inside a value.
    Cut,
    /// With the offset of the fault in the stream.
    Syntax(u64),
    TooDeep(u64),
    TooLong(u64),
    Io(io::Error),
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        Cause::Invalid(match error {
            Error::Cut => return Cause::NothingLeft,
            Error::Io(error) => return error.into(),
            Error::Syntax(at) => format!("it is not valid JSON at byte {at}"),
            Error::TooDeep(at) => {
                format!("its JSON nests deeper than the limit of {MAX_DEPTH} levels, at byte {at}")
            }
            Error::TooLong(at) => format!(
                "a string or record in it is longer than the limit of {} MiB, at byte {at}",
                MAX_RECORD_BYTES >> 20
            ),
        })
    }
}
