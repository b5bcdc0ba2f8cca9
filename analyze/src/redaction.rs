//! An analysis that can be shown to strangers. The trace is redacted before any table is made of it,
//! so no table, present or future, can quote what was left out.

mod allowed;
mod scrub;

use rtl_model::{Health, OpKind, Severity, Trace};

use crate::selection::Narrowing;
use crate::steps::Steps;
use crate::{Analysis, NameInfo, Options};
use scrub::Scrubber;

const CODE: &str = "redacted";
const DETAIL: &str = "Host names, paths, command lines and call arguments are left out, and with \
    them input shapes and most metadata. Every number stands.";

impl Analysis {
    /// The same numbers, without host names, paths, command lines and call arguments.
    pub fn redacted(&self) -> Self {
        let scrubber = Scrubber::of(&self.trace);
        let mut trace = self.trace.redacted(&|text| scrubber.name(text));
        for (source, whole) in trace.sources.iter_mut().zip(&self.trace.sources) {
            source.metadata = allowed::metadata(&whole.metadata, &scrubber);
        }
        trace.health = allowed::reading_health(&self.trace.health, &scrubber);
        trace.health.record(CODE, Severity::Info, 1, DETAIL);

        // What was decided by text that is now gone, or by ops outside a selection, is carried over.
        let (names, steps) = (self.names_in(&trace, &scrubber), self.steps_in(&trace, &scrubber));
        let mut redacted = Self::new(trace, Options::default());
        redacted.options.rules = self.options.rules.clone();
        redacted.narrowing = Narrowing {
            description: self.selection().map(|text| scrubber.selection(text)),
            origin: self.narrowing.origin,
            clipped: self.narrowing.clipped.clone(),
            foreign_until: self.narrowing.foreign_until.clone(),
        };
        redacted.cache.names = names.into();
        redacted.cache.steps = steps.into();
        redacted.cache.trace_checks = scrubbed(self.trace_checks(), &scrubber).into();
        if self.selection().is_some() {
            redacted.cache.communication = self.communication().to_vec().into();
            redacted.cache.collectives = self.collectives().to_vec().into();
        }
        redacted
    }

    /// Whether this came from [`Self::redacted`].
    pub fn is_redacted(&self) -> bool {
        self.trace.health.findings().iter().any(|finding| finding.code == CODE)
    }

    /// Short names are made anew, since they may hold any piece of a whole one.
    fn names_in(&self, redacted: &Trace, scrubber: &Scrubber) -> Vec<NameInfo> {
        let names = redacted.ops.name.values().map(|name| (name, OpKind::Kernel));
        let described = self.options.rules.describe(&names.collect::<Vec<_>>());
        let keep_category = |(new, old): (NameInfo, &NameInfo)| NameInfo {
            category: scrubber.name(&old.category),
            role: old.role,
            ..new
        };
        described.into_iter().zip(self.names()).map(keep_category).collect()
    }

    fn steps_in(&self, redacted: &Trace, scrubber: &Scrubber) -> Steps {
        let all = vec![true; redacted.ops.id.len()];
        let mut steps = self.step_table().restricted(&all, redacted, &[]);
        let old_names = steps.phase_names.clone();
        for (nth, name) in (1..).zip(&mut steps.phase_names) {
            if scrubber.name(name) != *name {
                *name = format!("phase {nth}");
            }
        }
        for step in &mut steps.rows {
            let place = old_names.iter().position(|name| *name == step.phase);
            step.phase = place.map(|place| steps.phase_names[place].clone()).unwrap_or_default();
        }
        steps.health = scrubbed(&steps.health, scrubber);
        steps
    }
}

fn scrubbed(health: &Health, scrubber: &Scrubber) -> Health {
    let mut all = Health::default();
    for it in health.findings() {
        all.record(it.code, it.severity, it.occurrences, scrubber.prose(&it.detail));
    }
    all
}
