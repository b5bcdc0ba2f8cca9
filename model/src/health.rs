//! Whatever was dropped, repaired, guessed or left unmatched.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Worth knowing; the numbers stand.
    Info,
    /// Some numbers may mislead.
    Warning,
    /// Part of the trace is lost.
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthEntry {
    /// A stable name in `snake_case`, which scripts may match on.
    pub code: &'static str,
    pub severity: Severity,
    pub occurrences: u64,
    /// What happened, what it does to the numbers, and what to do about it. It does not repeat the
    /// count, which grows when entries are merged.
    pub detail: String,
}

/// An entry as exports and stores hold it.
#[derive(Deserialize, Serialize)]
pub struct StoredHealthEntry {
    pub code: String,
    pub severity: String,
    pub occurrences: u64,
    pub detail: String,
}

impl HealthEntry {
    pub fn stored(&self, detail: String) -> StoredHealthEntry {
        let (code, severity) = (self.code.into(), self.severity.as_str().into());
        StoredHealthEntry { code, severity, occurrences: self.occurrences, detail }
    }
}

/// One entry per code.
#[derive(Clone, Debug, Default)]
pub struct Health {
    entries: Vec<HealthEntry>,
}

impl Health {
    /// Counts `occurrences` of an entry; zero records nothing. A code keeps its gravest severity,
    /// and the first detail given with that.
    pub fn record(
        &mut self,
        code: &'static str,
        severity: Severity,
        occurrences: u64,
        detail: impl Into<String>,
    ) {
        if occurrences == 0 {
            return;
        }
        let Some(earlier) = self.entries.iter_mut().find(|entry| entry.code == code) else {
            self.entries.push(HealthEntry { code, severity, occurrences, detail: detail.into() });
            return;
        };
        earlier.occurrences += occurrences;
        if severity > earlier.severity {
            earlier.severity = severity;
            earlier.detail = detail.into();
        }
    }

    /// `firsts` has the first file of each run. One run records nothing.
    pub fn record_runs(&mut self, firsts: &[impl AsRef<Path>]) {
        let [first, second, ..] = firsts else { return };
        let detail = format!(
            "The files are of different runs, or of hosts with different clocks: {} and {} have no \
             time in common. Each run has GPUs of its own here. Totals cover them all, and the \
             overall span means nothing. Name the files of one run to see it alone.",
            first.as_ref().display(),
            second.as_ref().display()
        );
        self.record("several_runs", Severity::Warning, firsts.len() as u64, detail);
    }

    pub fn merge(&mut self, other: &Self) {
        for entry in &other.entries {
            self.record(entry.code, entry.severity, entry.occurrences, &entry.detail);
        }
    }

    /// Merges the entries of `other` that say more than this one does.
    pub fn merge_unknown(&mut self, other: &Self) {
        for new in &other.entries {
            if !self.entries.iter().any(|it| it.code == new.code && it.severity >= new.severity) {
                self.record(new.code, new.severity, new.occurrences, &new.detail);
            }
        }
    }

    /// Records an entry that a file holds, which a later version may have written.
    pub fn record_stored(&mut self, code: &str, severity: &str, occurrences: u64, detail: String) {
        let severity = match severity {
            "info" => Severity::Info,
            "warning" => Severity::Warning,
            _ => Severity::Error,
        };
        self.record(lasting(code), severity, occurrences.min(1 << 53), detail);
    }

    /// The same entries, with other details.
    pub fn reworded(&self, detail: impl Fn(&HealthEntry) -> String) -> Self {
        let reword = |it: &HealthEntry| HealthEntry { detail: detail(it), ..*it };
        Self { entries: self.entries.iter().map(reword).collect() }
    }

    pub fn retain(&mut self, keep: impl FnMut(&HealthEntry) -> bool) {
        self.entries.retain(keep);
    }

    pub fn entries(&self) -> &[HealthEntry] {
        &self.entries
    }
}

impl Source {
    /// In the metadata of an export whose trace was searched for missing kernels before it was written.
    pub const CHECKED_TAG: &str = "health_checked";
    /// In the metadata of the demo's trace.
    pub const DEMO_DESCRIPTION: &str =
        "Written by rtl demo: no GPU ran this, and all the timings are invented.";
}

/// Keeps a code for the life of the process, so that those of later versions come through too.
fn lasting(code: &str) -> &'static str {
    const MOST: usize = 256;
    static CODES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut codes = CODES.lock().unwrap_or_else(PoisonError::into_inner);
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    match codes.get(code) {
        Some(known) => known,
        None if codes.len() < MOST
            && (1..64).contains(&code.len())
            && code.bytes().all(is_plain) =>
        {
            let code: &str = code.to_owned().leak();
            codes.insert(code);
            code
        }
        None => "capture_finding",
    }
}
