//! A part of a file that is too large to be read whole.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::assemble::{FAR_FROM_ZERO_NS, MAX_TIME};

/// What is known of the whole file.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The ids of the GPUs that ran ops.
    pub gpus: BTreeSet<i64>,
    /// Of the starts that are not zero.
    first_start: i64,
    last_end: i64,
    has_zero_start: bool,
}

impl Default for Outline {
    fn default() -> Self {
        let gpus = BTreeSet::new();
        Self { gpus, first_start: MAX_TIME, last_end: -MAX_TIME, has_zero_start: false }
    }
}

impl Outline {
    /// Passes over an op that assembly would leave out.
    #[inline]
    pub fn add(&mut self, gpu: i64, Range { start, end }: Range<i64>) {
        if -MAX_TIME <= start && start <= end && end <= MAX_TIME {
            self.gpus.insert(gpu);
            self.last_end = self.last_end.max(end);
            match start {
                0 => self.has_zero_start = true,
                _ => self.first_start = self.first_start.min(start),
            }
        }
    }

    #[must_use]
    pub fn joined(self, other: Self) -> Self {
        Self {
            gpus: &self.gpus | &other.gpus,
            first_start: self.first_start.min(other.first_start),
            last_end: self.last_end.max(other.last_end),
            has_zero_start: self.has_zero_start || other.has_zero_start,
        }
    }

    /// From the first start of an op to the last end.
    pub fn extent(&self) -> Range<i64> {
        let starts_at_zero =
            self.has_zero_start && (0..=FAR_FROM_ZERO_NS).contains(&self.first_start);
        (if starts_at_zero { 0 } else { self.first_start.min(self.last_end) })..self.last_end
    }
}

/// The ops that must be read, with what the host did for them. A reader may read more.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// Empty for all.
    pub gpus: Vec<i64>,
    pub window: Range<i64>,
}
