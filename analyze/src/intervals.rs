//! Interval arithmetic, in one pass over intervals that come in order of their start.

use std::ops::Range;

use rtl_model::Ops;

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

    /// The part of the length before `time`, which no interval so far starts after.
    pub(crate) fn length_until(self, time: i64) -> i64 {
        self.length - (self.end.max(time) - time)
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
    #[inline]
    pub(crate) fn add(&mut self, role: Role, start: i64, end: i64) {
        if role == Role::Compute {
            self.compute.add(start, end);
        }
        if role != Role::Copy {
            self.with_communication.add(start, end);
        }
        self.all.add(start, end);
    }

    /// With the ops of `rows` too. `roles` are by the key of the name.
    pub(crate) fn with(mut self, ops: &Ops, roles: &[Role], rows: Range<usize>) -> Self {
        rows.for_each(|op| self.add(roles[ops.name_key(op)], ops.start[op], ops.end[op]));
        self
    }
}
