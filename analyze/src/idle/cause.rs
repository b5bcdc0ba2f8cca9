//! Puts one gap down to one cause.
//!
//! Unless the engine had no requests, the launch of the op after the gap decides:
//!
//! - `launch_delay`: it began before the gap did; or it returned, and the op was then slow to
//!   start, by more than the host had been late.
//! - `synchronisation`: it came after a blocking call on its thread, which was waiting when the gap
//!   began or filled half of it.
//! - `late_host`: it filled half of the gap itself, or came during it otherwise; also where the
//!   host was slow to resume after a synchronisation, for half of the gap.

use std::ops::Range;

use rtl_model::{Gap, Trace};

use crate::Analysis;
use crate::host::{HostCalls, SLOW_LAUNCH_NS, time_blocked};

/// A host that takes this long to launch again after a synchronisation would have been late anyway.
const SLOW_RESUME_NS: i64 = 5_000_000;
/// Host and GPU clocks may disagree by this much, so that a wait seems to return early.
const CLOCK_SLACK_NS: i64 = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    LateHost,
    Synchronisation,
    LaunchDelay,
    NoRequests,
    Unknown,
}

impl Cause {
    pub(super) const ALL: [Self; 5] =
        [Self::LateHost, Self::Synchronisation, Self::LaunchDelay, Self::NoRequests, Self::Unknown];

    pub(super) fn as_str(self) -> &'static str {
        ["late_host", "synchronisation", "launch_delay", "no_requests", "unknown"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum GraphPosition {
    Eager,
    InsideGraph,
    BetweenGraphs,
}

impl GraphPosition {
    pub(super) const ALL: [Self; 3] = [Self::Eager, Self::InsideGraph, Self::BetweenGraphs];

    pub(super) fn as_str(self) -> Option<&'static str> {
        [None, Some("inside"), Some("between")][self as usize]
    }
}

pub(super) struct Judge<'a> {
    trace: &'a Trace,
    host: &'a HostCalls,
    /// For each GPU, the times between steps in which its engine had no requests, ascending.
    waits: Vec<Vec<Range<i64>>>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(analysis: &'a Analysis) -> Self {
        let trace = &analysis.trace;
        let waits = (0..trace.gpus.len()).map(|gpu| analysis.waits_for_requests(gpu)).collect();
        Self { trace, host: analysis.host_calls(), waits }
    }

    /// Without any, every gap's cause is unknown.
    pub(super) fn has_evidence(&self, gpu: usize) -> bool {
        !self.trace.calls.id.is_empty()
            || !self.waits[gpu].is_empty()
            || self.trace.recorded.strays().next().is_some()
    }

    #[inline(always)]
    pub(super) fn judge(&self, gpu: usize, gap: Gap) -> (Cause, GraphPosition) {
        let waits = &self.waits[gpu];
        let wait = waits.get(waits.partition_point(|wait| wait.end <= gap.start));
        if wait.is_some_and(|wait| wait.start <= gap.start) {
            return (Cause::NoRequests, GraphPosition::Eager);
        }
        match self.trace.ops.call[gap.next].row() {
            Some(launch) => (self.cause(gap, launch), self.place(gap, launch)),
            None if self.trace.launched_before_recording(gap.next) => {
                (Cause::LaunchDelay, GraphPosition::Eager)
            }
            None => (Cause::Unknown, GraphPosition::Eager),
        }
    }

    #[inline]
    fn place(&self, gap: Gap, launch: usize) -> GraphPosition {
        match self.host.replay_of(launch) {
            None => GraphPosition::Eager,
            Some(replay) if replay.first == gap.next => GraphPosition::BetweenGraphs,
            Some(_) => GraphPosition::InsideGraph,
        }
    }

    #[inline(always)]
    fn cause(&self, gap: Gap, launch: usize) -> Cause {
        let calls = &*self.trace.calls;
        // A launch that has not returned has not been made: it loads code, or stages a copy.
        let launching = calls.end[launch].min(gap.end) - calls.start[launch].max(gap.start);
        let waits_in_it =
            || self.host.role(calls, launch).blocks && calls.start[launch] < gap.start;
        if launching > (gap.length() / 2).max(SLOW_LAUNCH_NS) && !waits_in_it() {
            return Cause::LateHost;
        }
        let host_was_late_by = calls.start[launch] - gap.start;
        if host_was_late_by <= 0
            || gap.end - calls.end[launch] > host_was_late_by.max(SLOW_LAUNCH_NS)
        {
            return Cause::LaunchDelay;
        }
        let previous_launch =
            self.trace.ops.call[gap.previous].row().map_or(gap.start, |call| calls.start[call]);
        let since = (gap.start - CLOCK_SLACK_NS).max(previous_launch + 1);
        let waits = self.host.waits_before(calls, launch, since);
        let (Some(&first), Some(&last)) = (waits.first(), waits.last()) else {
            return Cause::LateHost;
        };
        let drained_the_queue = calls.start[first] <= gap.start;
        let filled_the_gap = time_blocked(calls, waits, gap.start) >= host_was_late_by / 2;
        let resumed = calls.start[launch] - calls.end[last] <= SLOW_RESUME_NS.max(gap.length() / 2);
        if (drained_the_queue || filled_the_gap) && resumed {
            Cause::Synchronisation
        } else {
            Cause::LateHost
        }
    }
}
