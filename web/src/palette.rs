//! One colour for each category and phase. `static/theme.css` says what the colours are.

use std::collections::HashMap;

use rtl_analyze::{Analysis, threads};
use serde::Serialize;

/// Names the custom property `--NAME` and the class `c-NAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Colour(pub(crate) &'static str);

impl Colour {
    pub(crate) const ACCENT: Self = Self("accent");
    pub(crate) const COMPUTE: Self = Self("compute");
    pub(crate) const COMMUNICATION: Self = Self("communication");
    pub(crate) const COPY: Self = Self("copy");
    pub(crate) const IDLE: Self = Self("idle");
    pub(crate) const WARNING: Self = Self("warning");
    pub(crate) const NEUTRAL: Self = Self("neutral");
}

const CATEGORIES: [&str; 7] =
    ["gemm", "attention", "communication", "moe", "norm", "elementwise", "copy"];
const PHASES: [&str; 3] = ["prefill", "decode", "mixed"];
const SPARES: [&str; 9] =
    ["spare1", "spare2", "spare3", "spare4", "spare5", "spare6", "spare7", "spare8", "spare9"];

/// The commonest categories and phases have the same colour on every page. The others each get a
/// spare colour while there is one, and are grey after that, so that no colour has two meanings.
pub(crate) struct Palette {
    categories: HashMap<String, Colour>,
    phases: HashMap<String, Colour>,
}

impl Palette {
    pub(crate) fn of(analysis: &Analysis) -> Self {
        let (categories, phases) =
            threads::both(|| analysis.category_stats(), || analysis.phase_stats());
        let phases = phases.iter().filter_map(|stat| stat.phase.as_deref());
        Self::new(categories.iter().map(|stat| &*stat.category), phases)
    }

    /// Names that come first get spare colours of their own.
    pub(crate) fn new<'a>(
        categories: impl Iterator<Item = &'a str>,
        phases: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self {
            categories: assign(categories.filter(|&category| category != "other"), &CATEGORIES),
            phases: assign(phases, &PHASES),
        }
    }

    /// For things with no colour of their own, such as GPUs.
    pub(crate) fn nth(place: usize) -> Colour {
        Colour(CATEGORIES.iter().chain(&SPARES).cycle().nth(place).unwrap_or(&Colour::NEUTRAL.0))
    }

    pub(crate) fn category(&self, category: &str) -> Colour {
        self.categories.get(category).copied().unwrap_or(Colour::NEUTRAL)
    }

    pub(crate) fn phase(&self, phase: Option<&str>) -> Colour {
        phase.and_then(|phase| self.phases.get(phase)).copied().unwrap_or(Colour::NEUTRAL)
    }
}

fn assign<'a>(
    names: impl Iterator<Item = &'a str>,
    fixed: &[&'static str],
) -> HashMap<String, Colour> {
    let mut spares = SPARES.iter();
    let mut colours = HashMap::new();
    for name in names {
        colours.entry(name.to_owned()).or_insert_with(|| {
            let colour = fixed.iter().find(|&&fixed| fixed == name).or_else(|| spares.next());
            colour.map_or(Colour::NEUTRAL, |name| Colour(name))
        });
    }
    colours
}
