//! Interval arithmetic, in one pass over intervals that come in order of their start.

use std::ops::Range;

use crate::Role;

/// The time that at least one interval covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Union {
    pub(crate) length: i64,
    /// The latest end so far.
    pub(crate) end: i64,
}

impl Default for Union {
    fn default() -> Self {
        Self { length: 0, end: i64::MIN }
    }
}

impl Union {
    /// Returns the part of the interval that nothing before it covered, which may be empty.
    #[inline]
    pub(crate) fn add(&mut self, start: i64, end: i64) -> Range<i64> {
        let fresh = start.max(self.end)..end.max(self.end);
        self.length += fresh.end - fresh.start;
        self.end = fresh.end;
        fresh
    }
}

/// Three nested unions, whose differences are the time that only communication or only copies take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layers {
    pub(crate) compute: Union,
    pub(crate) with_communication: Union,
    pub(crate) all: Union,
}

impl Layers {
    /// Returns what the interval adds to each union, innermost first.
    #[inline]
    pub(crate) fn add(&mut self, role: Role, start: i64, end: i64) -> [Range<i64>; 3] {
        [
            if role == Role::Compute { self.compute.add(start, end) } else { 0..0 },
            if role == Role::Copy { 0..0 } else { self.with_communication.add(start, end) },
            self.all.add(start, end),
        ]
    }
}
