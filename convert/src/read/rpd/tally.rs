//! Counts what is wrong with the rows of a file.

use std::borrow::Cow;

use rtl_model::{Health, Severity, UNKNOWN};

use crate::sqlite::{Column, Row, Value};

#[derive(Clone, Copy)]
pub(super) enum Fault {
    DanglingString,
    InvalidUtf8,
    DanglingLink,
    UnusableRow,
    UnusableValue,
    OpWithoutGpu,
    DuplicateId,
    MarkerIdLost,
    MarkerIdReused,
    Ignored,
}

/// In the order of [`Fault`].
const FINDINGS: [(&str, Severity, &str); 10] = [
    (
        "dangling_string_id",
        Severity::Warning,
        "Rows refer to strings that the file does not have, as when the tracer is killed before it \
         writes them. The rows are kept without that text; an op takes its type as its name.",
    ),
    (
        "invalid_utf8",
        Severity::Warning,
        "Strings are not valid UTF-8. The bad bytes are shown as U+FFFD.",
    ),
    (
        "dangling_link",
        Severity::Warning,
        "Links lead to calls, ops or markers that the file does not have, as when tracing stops \
         inside a marker. The ops are kept, but may have no call, marker or phase.",
    ),
    (
        "unusable_row",
        Severity::Warning,
        "Rows lack a whole number for their id, GPU or time, or a number for their reading. They \
         are left out.",
    ),
    (
        "unusable_value",
        Severity::Warning,
        "Queue, process or thread ids are not whole numbers. They are shown as NULL.",
    ),
    (
        "op_without_gpu",
        Severity::Warning,
        "Rows of `rocpd_op` have a negative GPU id but are not markers. They are left out of `ops` \
         and of every total.",
    ),
    (
        "duplicate_id",
        Severity::Warning,
        "Rows of one table share an id, as when files are joined by hand. All are kept, but links \
         lead to only one of them, so names, calls and markers may be wrong.",
    ),
    (
        "marker_id_lost",
        Severity::Warning,
        "Markers have no `roctxId`: rocm-trace-lite's merge drops it for all processes but one. No \
         op is linked to these markers. Read the files of the processes instead of the merged one.",
    ),
    (
        "marker_id_reused",
        Severity::Info,
        "Markers share a `roctxId`, because the file holds several processes or recordings. Each op \
         is linked to the marker with its id that was written nearest to it.",
    ),
    ("events_ignored", Severity::Info, "Readings of devices that are no GPU are left out."),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Tally([u64; FINDINGS.len()]);

impl Tally {
    #[inline]
    pub(super) fn count(&mut self, fault: Fault) {
        self.count_many(fault, 1);
    }

    #[inline]
    pub(super) fn count_many(&mut self, fault: Fault, occurrences: u64) {
        self.0[fault as usize] += occurrences;
    }

    pub(super) fn get(&self, fault: Fault) -> u64 {
        self.0[fault as usize]
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }

    /// An integer that a row can do without.
    #[inline(always)]
    pub(super) fn optional(&mut self, row: &Row, column: Column) -> i64 {
        row.integer(column).unwrap_or_else(|| {
            if column.exists() {
                self.count_unless_blank(Fault::UnusableValue, row, column);
            }
            UNKNOWN
        })
    }

    pub(super) fn text<'row>(&mut self, row: &Row<'row>, column: Column) -> Option<Cow<'row, str>> {
        let value = row.value(column);
        let text = value.text()?;
        if let (Value::Text(_) | Value::Blob(_), Cow::Owned(_)) = (value, &text) {
            self.count(Fault::InvalidUtf8);
        }
        Some(text)
    }

    #[cold]
    pub(super) fn count_unless_blank(&mut self, fault: Fault, row: &Row, column: Column) {
        let is_blank = matches!(row.value(column), Value::Null | Value::Text([]));
        self.count_many(fault, (!is_blank).into());
    }

    pub(super) fn record(&self, health: &mut Health) {
        for ((code, severity, detail), occurrences) in FINDINGS.into_iter().zip(self.0) {
            health.record(code, severity, occurrences, detail);
        }
    }
}
