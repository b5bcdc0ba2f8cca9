//! Whatever was dropped, repaired, guessed or left unmatched.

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
#[non_exhaustive]
pub struct Finding {
    /// A stable name in `snake_case`, which scripts may match on.
    pub code: &'static str,
    pub severity: Severity,
    pub occurrences: u64,
    /// What happened, what it does to the numbers, and what to do about it. It does not repeat the
    /// count, which grows when findings are merged.
    pub detail: String,
}

/// One finding per code.
#[derive(Clone, Debug, Default)]
pub struct Health {
    findings: Vec<Finding>,
}

impl Health {
    /// Counts `occurrences` of a finding; zero records nothing. A code keeps its gravest severity,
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
        let Some(earlier) = self.findings.iter_mut().find(|finding| finding.code == code) else {
            self.findings.push(Finding { code, severity, occurrences, detail: detail.into() });
            return;
        };
        earlier.occurrences += occurrences;
        if severity > earlier.severity {
            earlier.severity = severity;
            earlier.detail = detail.into();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for finding in &other.findings {
            self.record(finding.code, finding.severity, finding.occurrences, &finding.detail);
        }
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}
