//! What a marker's text says about a step.

use std::str::FromStr;

use regex::Regex;

/// The built-in phases. The user's own follow them.
pub(super) const BUILT_IN_PHASES: [&str; 3] = ["prefill", "decode", "mixed"];
pub(super) const PREFILL: usize = 0;
pub(super) const DECODE: usize = 1;

/// `NAME=REGEX`: markers whose text contains a match are steps of the phase `NAME`.
#[derive(Clone, Debug)]
pub struct PhaseRule {
    pub(super) name: String,
    pub(super) pattern: Regex,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PhaseRuleError {
    #[error("expected NAME=REGEX, such as 'decode=^generate_token'")]
    Shape,
    #[error(transparent)]
    Pattern(#[from] regex::Error),
}

impl FromStr for PhaseRule {
    type Err = PhaseRuleError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, pattern) = text
            .split_once('=')
            .filter(|(name, pattern)| !name.trim().is_empty() && !pattern.is_empty())
            .ok_or(PhaseRuleError::Shape)?;
        Ok(Self { name: name.trim().to_owned(), pattern: Regex::new(pattern)? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A `--phase` rule.
    User,
    /// The bare name of a phase.
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label {
    /// A place among the phase names.
    pub(super) phase: usize,
    pub(super) origin: Origin,
    pub(super) batch: Option<i64>,
    pub(super) tokens: Option<i64>,
}

impl Label {
    pub(super) fn new(phase: usize, origin: Origin) -> Self {
        Self { phase, origin, batch: None, tokens: None }
    }

    /// Reads `prefill`, `Decode step 12` or `decode (bs 4)`, but not `decode_attention`, which is
    /// only a part of a step.
    pub(super) fn plain(text: &str) -> Option<Self> {
        const COUNTERS: [&str; 9] =
            ["step", "steps", "phase", "iter", "iteration", "token", "loop", "batch", "chunk"];
        let name = text.split(['[', '(']).next()?;
        let mut words = name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let first = words.next()?;
        let phase = [PREFILL, DECODE]
            .into_iter()
            .find(|&phase| first.eq_ignore_ascii_case(BUILT_IN_PHASES[phase]))?;
        let counts = |word: &str| COUNTERS.iter().any(|counter| word.eq_ignore_ascii_case(counter));
        words.all(counts).then(|| Self::new(phase, Origin::Plain))
    }
}
