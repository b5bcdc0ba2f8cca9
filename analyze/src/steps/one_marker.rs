//! The phase of a single marker, for whoever has no whole trace.

use super::labels::{BUILT_IN_PHASES, Label};
use super::phase_markers::within;
use crate::Options;

/// The phase that a marker gives to what is launched inside it.
#[derive(Clone, Copy, Debug)]
pub struct MarkerPhase(Label);

impl MarkerPhase {
    /// None if `text` changes nothing about `outer`, the phase of the markers around it.
    pub fn of(text: &str, outer: Option<Self>, options: &Options) -> Option<Self> {
        let label = match options.phases.iter().position(|rule| rule.pattern.is_match(text)) {
            Some(rule) => Label::users(text, BUILT_IN_PHASES.len() + rule),
            None => Label::built_in(text)?,
        };
        outer.map_or(Some(label), |outer| within(label, &outer.0)).map(Self)
    }

    /// `options` must be those that it was found with.
    pub fn name(self, options: &Options) -> &str {
        match self.0.phase.checked_sub(BUILT_IN_PHASES.len()) {
            Some(rule) => &options.phases[rule].name,
            None => BUILT_IN_PHASES[self.0.phase],
        }
    }
}
