//! A selection that is applied while reading, for a trace that is too large to be held whole.

use rtl_model::{Excerpt, Outline, Severity, Trace};

use super::Selection;
use crate::{Analysis, Options};

impl Selection {
    /// Whether [`Self::excerpt`] leaves anything out.
    pub fn narrows_reading(&self) -> bool {
        !self.gpus.is_empty() || (self.from.or(self.to).is_some() && !self.counts_steps())
    }

    /// What must be read of a file for this to be selected from it.
    pub fn excerpt(&self, whole: &Outline) -> Excerpt {
        let by_time = self.window(&whole.extent());
        let window = if self.counts_steps() { i64::MIN..i64::MAX } else { by_time };
        Excerpt { gpus: self.gpus.clone(), window }
    }

    /// They are counted from a GPU's first.
    fn counts_steps(&self) -> bool {
        self.steps.is_some() || self.steady
    }
}

impl Analysis {
    /// For a trace that is a [`Selection::excerpt`] of `whole`. Select from it before any use.
    ///
    /// It is not searched for missing work, which it lacks on purpose.
    pub fn of_excerpt(mut trace: Trace, options: Options, whole: Outline) -> Self {
        trace.health.retain(|it| it.code != "earlier_work_missing");
        trace.health.record(
            "selected_while_reading",
            Severity::Warning,
            1,
            "The trace is too large to be held whole, so only the selection was read. Steps are \
             found and numbered, and ranks compared, within that alone, and nothing was checked for \
             missing kernels or ranks.",
        );
        let mut analysis = Self::unchecked(trace, options);
        (analysis.narrowing.origin, analysis.narrowing.outline) =
            (Some(whole.extent().start), Some(whole));
        analysis
    }

    /// With those that were not read.
    pub(super) fn gpu_numbers(&self) -> Vec<i64> {
        match &self.narrowing.outline {
            Some(whole) => whole.gpus.iter().copied().collect(),
            None => self.trace.gpus.iter().map(|gpu| gpu.number).collect(),
        }
    }
}
