//! A change as the user gives it, and the ops that it applies to.

use std::str::FromStr;

use itertools::Itertools;
use regex::Regex;

use crate::replay::{Cycle, Edits};
use crate::tables::table;
use crate::{Analysis, units};

/// Slower than this, times could overflow.
const MIN_FACTOR: f64 = 0.001;
const LISTED_NAMES: usize = 3;

/// An op that several parts apply to takes the shortest of their times.
#[derive(Clone, Default)]
pub struct Change {
    pub speedups: Vec<Speedup>,
    pub roofs: Vec<Roof>,
    pub free_host: bool,
    pub balance_ranks: bool,
    /// GPUs that never come last to a collective.
    pub fixed_ranks: Vec<i64>,
}

/// `REGEX=FACTOR`: the kernels, categories or operators that match are so many times as fast.
#[derive(Clone)]
pub struct Speedup(Pattern, f64);

/// `REGEX=PERCENT`: the operators that match reach that share of their roof, unless they do already.
#[derive(Clone)]
pub struct Roof(Pattern, f64);

/// A name that is pasted need not be a valid regex.
#[derive(Clone)]
struct Pattern {
    text: String,
    regex: Result<Regex, regex::Error>,
}

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("{0}")]
    Malformed(&'static str),
    #[error("'{0}' is neither a name in the trace nor a regular expression: {1}")]
    BadPattern(String, regex::Error),
    #[error(
        "no kernel, category or operator matches '{pattern}'; the largest kernels are {largest}"
    )]
    NoMatch { pattern: String, largest: String },
    #[error(
        "no operator that matches '{0}' has a roof; the table framework_shapes lists those that do"
    )]
    NoMatchWithRoof(String),
    #[error("no operator has a roof. {0}")]
    NoRoof(String),
    #[error(
        "no collective is matched across ranks{0}; give the files of all ranks, recorded over the same time, and select every GPU"
    )]
    NoCollectives(String),
    #[error("GPU {0} is not among those read, which are {1}")]
    NoGpu(i64, String),
    #[error(
        "one rank must come last to each collective; to even them all out, use --balance-ranks"
    )]
    AllRanksFixed,
    #[error("the trace has no GPU ops to replay")]
    NoOps,
    #[error(transparent)]
    Cycle(#[from] Cycle),
}

table! {
    /// One row per part of a change.
    pub struct WhatIfChange in "changes" {
        /// In words.
        change: String,
        /// The ops whose time it decides.
        ops: Option<i64>,
        /// The sum of their durations.
        total_ns: Option<i64>,
        /// The largest of their kernels.
        kernels: Option<String>,
    }
}

impl FromStr for Speedup {
    type Err = ChangeError;

    fn from_str(text: &str) -> Result<Self, ChangeError> {
        let parts = parts(text, 'x').filter(|&(_, factor)| factor >= MIN_FACTOR);
        let help = "expected REGEX=FACTOR, such as gemm=1.5, with a factor from 0.001 up";
        parts.map(|(pattern, factor)| Self(pattern, factor)).ok_or(ChangeError::Malformed(help))
    }
}

impl FromStr for Roof {
    type Err = ChangeError;

    fn from_str(text: &str) -> Result<Self, ChangeError> {
        let parts = parts(text, '%').filter(|(_, percent)| (1.0..=100.0).contains(percent));
        let help = "expected REGEX=PERCENT, such as aten::mm=80, with a percentage from 1 to 100";
        parts.map(|(pattern, percent)| Self(pattern, percent)).ok_or(ChangeError::Malformed(help))
    }
}

impl Roof {
    pub fn of_all() -> Self {
        Self(Pattern::new(""), 100.0)
    }
}

fn parts(text: &str, unit: char) -> Option<(Pattern, f64)> {
    let (pattern, number) = text.rsplit_once('=').filter(|(pattern, _)| !pattern.is_empty())?;
    Some((Pattern::new(pattern), number.trim().trim_end_matches(unit).parse().ok()?))
}

impl Pattern {
    fn new(text: &str) -> Self {
        Self { text: text.to_owned(), regex: Regex::new(text) }
    }

    fn matches(&self, name: &str) -> bool {
        name == self.text || self.regex.as_ref().is_ok_and(|regex| regex.is_match(name))
    }

    /// For one that matches nothing.
    fn blame(&self, otherwise: ChangeError) -> ChangeError {
        self.regex
            .clone()
            .err()
            .map_or(otherwise, |cause| ChangeError::BadPattern(self.text.clone(), cause))
    }

    /// The name itself, if it is one that [`Change::exactly`] made.
    fn shown(&self) -> String {
        let inner = self.text.strip_prefix('^').and_then(|text| text.strip_suffix('$'));
        let name = inner.map(|inner| inner.replace('\\', ""));
        name.filter(|name| Change::exactly(name) == self.text).unwrap_or_else(|| self.text.clone())
    }
}

impl Change {
    /// A pattern for this name alone.
    pub fn exactly(name: &str) -> String {
        format!("^{}$", regex::escape(name))
    }

    pub(crate) fn resolve(
        &self,
        analysis: &Analysis,
    ) -> Result<(Edits, Vec<WhatIfChange>), ChangeError> {
        if analysis.trace.gpus.is_empty() {
            return Err(ChangeError::NoOps);
        }
        let speedups = self.speedups.iter().map(|speedup| speedup.resolve(analysis));
        let parts = speedups.chain(self.roofs.iter().map(|roof| roof.resolve(analysis)));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let Self { free_host, balance_ranks, .. } = *self;
        let mut edits = Edits { free_host, balance_ranks, ..Edits::default() };
        for (own, _) in &parts {
            keep_least(&mut edits.by_name, &own.by_name);
            keep_least(&mut edits.by_estimate, &own.by_estimate);
        }
        let row = |(own, change)| described(analysis, &own, &edits, change);
        let mut rows = Vec::from_iter(parts.into_iter().map(row));

        let (gpus, members) = (&analysis.trace.gpus, &analysis.dependencies().members);
        for &number in &self.fixed_ranks {
            let numbers = || gpus.iter().map(|gpu| gpu.number);
            let place = numbers().position(|it| it == number);
            let place = place.ok_or_else(|| ChangeError::NoGpu(number, numbers().join(", ")))?;
            if members.iter().all(|it| it.gpu != place) {
                return Err(ChangeError::NoCollectives(format!(" on GPU {number}")));
            }
            edits.punctual.push(place);
        }
        if !members.is_empty() && members.iter().all(|it| edits.punctual.contains(&it.gpu)) {
            return Err(ChangeError::AllRanksFixed);
        }
        if balance_ranks && members.is_empty() {
            return Err(ChangeError::NoCollectives(String::new()));
        }
        let others = (free_host.then(|| "a host that is never late".to_owned()).into_iter())
            .chain(balance_ranks.then(|| "balanced ranks".to_owned()))
            .chain(
                self.fixed_ranks.iter().map(|gpu| format!("GPU {gpu} never last to a collective")),
            );
        rows.extend(others.map(|change| WhatIfChange { change, ..WhatIfChange::default() }));
        Ok((edits, rows))
    }
}

fn keep_least(factors: &mut Vec<Option<f64>>, others: &[Option<f64>]) {
    factors.resize(factors.len().max(others.len()), None);
    for (factor, &other) in factors.iter_mut().zip(others) {
        *factor = factor.iter().copied().chain(other).reduce(f64::min);
    }
}

impl Speedup {
    pub(crate) fn edits(&self, analysis: &Analysis) -> Edits {
        let Self(pattern, factor) = self;
        let of = |names: &[&str]| {
            names.iter().any(|name| pattern.matches(name)).then_some(factor.recip())
        };
        let names = analysis.names().iter().zip(analysis.trace.ops.name.values());
        Edits {
            by_name: names
                .map(|(it, name)| of(&[&it.short, &it.category, &it.demangled, name]))
                .collect(),
            by_estimate: analysis.operators().estimates.iter().map(|it| of(&[&it.name])).collect(),
            ..Edits::default()
        }
    }

    fn resolve(&self, analysis: &Analysis) -> Result<(Edits, String), ChangeError> {
        let Self(pattern, factor) = self;
        let change = match *factor {
            f64::INFINITY => format!("no time in {}", pattern.shown()),
            2.0 => format!("{} twice as fast", pattern.shown()),
            factor => format!("{} {factor} times as fast", pattern.shown()),
        };
        if_any_op(analysis, self.edits(analysis), change).ok_or_else(|| {
            let largest = analysis
                .kernel_stats()
                .iter()
                .take(LISTED_NAMES)
                .map(|it| &it.short_name)
                .join(", ");
            pattern.blame(ChangeError::NoMatch { pattern: pattern.text.clone(), largest })
        })
    }
}

impl Roof {
    pub(crate) fn edits(&self, analysis: &Analysis) -> Edits {
        let Self(pattern, percent) = self;
        let factor = |row: Option<&crate::FrameworkShape>| {
            let row =
                row.filter(|row| row.name.as_ref().is_some_and(|name| pattern.matches(name)))?;
            Some((row.efficiency_percent? / percent).min(1.0))
        };
        Edits {
            by_estimate: analysis.shapes_of_estimates().map(factor).collect(),
            ..Edits::default()
        }
    }

    fn resolve(&self, analysis: &Analysis) -> Result<(Edits, String), ChangeError> {
        let Self(pattern, percent) = self;
        if analysis.framework_shapes().iter().all(|row| row.limit_ns.is_none()) {
            let record = "Record PyTorch's operators with their shapes (record_shapes=True).";
            return Err(ChangeError::NoRoof(
                analysis.why_no_roof().next().unwrap_or(record).to_owned(),
            ));
        }
        let what =
            if pattern.text.is_empty() { "every operator".to_owned() } else { pattern.shown() };
        let share = if *percent < 100.0 { format!("{percent}% of ") } else { String::new() };
        if_any_op(analysis, self.edits(analysis), format!("{what} at {share}its roof"))
            .ok_or_else(|| pattern.blame(ChangeError::NoMatchWithRoof(pattern.text.clone())))
    }
}

fn if_any_op(analysis: &Analysis, edits: Edits, change: String) -> Option<(Edits, String)> {
    let (ops, operators) = (&analysis.trace.ops, analysis.operators());
    ops.rows().any(|op| edits.factor(ops, operators, op).is_some()).then_some((edits, change))
}

/// Counts the ops whose time the part `own` of `all` decides.
fn described(analysis: &Analysis, own: &Edits, all: &Edits, change: String) -> WhatIfChange {
    let (ops, operators, names) = (&analysis.trace.ops, analysis.operators(), analysis.names());
    let decides = |&op: &usize| {
        own.factor(ops, operators, op).is_some_and(|it| all.factor(ops, operators, op) == Some(it))
    };
    let mut sums = vec![(0, 0); names.len()];
    for op in ops.rows().filter(decides) {
        let sum = &mut sums[ops.name_key(op)];
        *sum = (sum.0 + ops.duration(op), sum.1 + 1);
    }
    let largest =
        sums.iter().zip(names).filter(|(sum, _)| sum.1 > 0).sorted_by_key(|(sum, _)| -sum.0);
    let more = largest.len().saturating_sub(LISTED_NAMES);
    let listed = largest.take(LISTED_NAMES).map(|(_, name)| &name.short).join(", ");
    WhatIfChange {
        change,
        ops: Some(sums.iter().map(|sum| sum.1).sum()),
        total_ns: Some(sums.iter().map(|sum| sum.0).sum()),
        kernels: Some(match more {
            0 if listed.is_empty() => "none: another change makes them faster".to_owned(),
            0 => listed,
            more => format!("{listed} and {} more", units::count(more as i64)),
        }),
    }
}
