//! An analysis that can be shown to strangers. The trace is redacted before any table is made of it,
//! so no table, present or future, can quote what was left out.

mod allowed;
mod anonymiser;
mod history;
mod paths;
mod people;
mod scrub;

use std::sync::{Arc, LazyLock};

use rtl_model::{OpKind, Rewrite, Trace};
use serde::Deserialize;

use crate::attribution::Launchers;
use crate::selection::Narrowing;
use crate::steps::Steps;
use crate::{Analysis, Communication, NameInfo, Signature, threads};
pub use anonymiser::{Anonymiser, Privacy};

/// The code of the finding that marks a redacted run.
const REDACTED: &str = "redacted";
const HOST: &str = "‹host›";
const COMMAND: &str = "‹command›";

/// The lists of `redaction.toml`, which says what each means.
#[derive(Deserialize)]
#[serde(bound = "'de: 'static")]
struct Words {
    common_words: Vec<&'static str>,
    host_tags: Vec<&'static str>,
    user_tags: Vec<&'static str>,
    command_tags: Vec<&'static str>,
    package_folders: Vec<&'static str>,
    packages: Vec<&'static str>,
    owned_folders: Vec<&'static str>,
    safe_tags: Vec<&'static str>,
    safe_versions: Vec<&'static str>,
    safe_codes: Vec<&'static str>,
}

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    toml::from_str(include_str!("../redaction.toml")).expect("the lists are valid")
});

macro_rules! pattern {
    ($name:ident = $($part:literal)+) => {
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($part),+)).expect("the pattern is valid")
        });
    };
}
use pattern;

impl Analysis {
    /// The same numbers, without what `privacy` leaves out.
    pub fn without_names(&self, privacy: Privacy) -> Self {
        let carried_over =
            || threads::both(|| self.trace_checks(), || (self.launchers(), self.durations()));
        let (_, anonymiser) =
            threads::both(carried_over, || Anonymiser::new(&[self], &[], privacy));
        self.anonymised(&anonymiser)
    }

    /// As [`Self::without_names`], for one of the runs that `scrubber` was made for.
    pub fn anonymised(&self, scrubber: &Anonymiser) -> Self {
        let trace = scrubber.trace(&self.trace);
        // What was decided by text that is now gone, or by ops outside a selection, is carried over.
        let (names, steps) = (self.names_in(&trace, scrubber), self.steps_under(scrubber));
        let mut redacted = Self::of_linked(trace, self.options.clone());
        redacted.narrowing = Narrowing {
            description: self.selection().map(|text| scrubber.selection(text)),
            ..self.narrowing.clone()
        };
        redacted.cache.numbers = Arc::clone(&self.cache.numbers);
        redacted.cache.communication = self.communication_under(&names).into();
        redacted.cache.names = names.into();
        redacted.cache.steps = steps.into();
        redacted.cache.launchers = self.launchers_under(scrubber).into();
        redacted.cache.trace_checks = scrubber.findings(self.trace_checks()).into();
        if self.selection().is_some() {
            redacted.cache.collectives = self.collectives().to_vec().into();
        }
        redacted
    }

    /// Whether this is [`Privacy::Redacted`].
    pub fn is_redacted(&self) -> bool {
        self.trace.health.entries().iter().any(|finding| finding.code == REDACTED)
    }

    /// Short names are made anew, since they may hold any piece of a whole one.
    fn names_in(&self, redacted: &Trace, scrubber: &Anonymiser) -> Vec<NameInfo> {
        if redacted.ops.name.values().eq(self.trace.ops.name.values()) {
            let plain =
                |old: &NameInfo| NameInfo { category: scrubber.text(&old.category), ..old.clone() };
            return self.names().iter().map(plain).collect();
        }
        let names = redacted.ops.name.values().map(|name| (name, OpKind::Kernel));
        let described = self.options.rules.describe(&names.collect::<Vec<_>>());
        let keep_category = |(new, old): (NameInfo, &NameInfo)| NameInfo {
            category: scrubber.text(&old.category),
            role: old.role,
            ..new
        };
        described.into_iter().zip(self.names()).map(keep_category).collect()
    }

    fn launchers_under(&self, scrubber: &Anonymiser) -> Launchers {
        let Launchers { operators, visits, .. } = self.launchers();
        let rewrite = |old: &Signature| {
            let inputs = if scrubber.keeps_details() { old.clone() } else { Signature::default() };
            Signature { name: scrubber.text(&old.name), ..inputs }
        };
        let (operators, visits) =
            (operators.rewritten(rewrite), visits.renamed(|it| scrubber.text(it)));
        Launchers { operators, visits, ..Launchers::default() }
    }

    /// `names` stand for this analysis's own.
    fn communication_under(&self, names: &[NameInfo]) -> Vec<Communication> {
        let renamed = |short: &String| {
            let place = self.names().iter().position(|name| name.short == *short)?;
            Some(names[place].short.clone())
        };
        let row = |row: &Communication| Communication {
            slow_kernel: row.slow_kernel.as_ref().and_then(renamed),
            ..row.clone()
        };
        self.communication().iter().map(row).collect()
    }

    fn steps_under(&self, scrubber: &Anonymiser) -> Steps {
        let mut steps = self.step_table().clone();
        let phases = steps.rows.iter_mut().map(|step| &mut step.phase);
        for phase in phases.chain(&mut steps.phase_names) {
            *phase = scrubber.known_name(phase).to_owned();
        }
        steps.health = scrubber.findings(&steps.health);
        steps
    }
}
