//! What has most of a replay's critical path.

use std::cmp::Reverse;
use std::ops::Range;

use super::WhatIfRun;
use crate::distribution::percent;
use crate::replay::{Replay, Stretch, StretchKind};
use crate::{Analysis, units};

/// With this share of the path, something is the limit.
const LIMIT_PERCENT: f64 = 50.0;
/// A host that keeps the GPU this busy is not called a limit.
const BUSY_PERCENT: f64 = 50.0;

impl Analysis {
    /// Fills only the columns on the limit.
    pub(super) fn limit_of(&self, replay: &Replay<'_>) -> WhatIfRun {
        const OTHERS: [&str; 4] = ["host", "gaps", "unknown", "no_requests"];
        let ops = &self.trace.ops;
        // The time of each of `OTHERS` and then of each name, with one op of that.
        let mut sums = vec![(0_i64, 0); OTHERS.len() + self.names().len()];
        // Each op that the host held up, with the time that led to it.
        let mut held: Vec<(usize, Range<i64>)> = Vec::new();
        replay.walk_back(|Stretch { kind, time, op }| {
            let sum = &mut sums[match kind {
                StretchKind::Host { .. } | StretchKind::Launch => {
                    match held.last_mut().filter(|it| it.0 == op && it.1.start == time.end) {
                        Some((_, later)) => later.start = time.start,
                        None => held.push((op, time.clone())),
                    }
                    0
                }
                StretchKind::Gap { .. } => 1,
                StretchKind::Unexplained => 2,
                StretchKind::NoRequests => 3,
                StretchKind::Op => OTHERS.len() + ops.name_key(op),
            }];
            *sum = (sum.0.saturating_add(time.end - time.start), op);
        });
        let whole = sums.iter().map(|sum| sum.0).fold(0, i64::saturating_add);
        // Nobody can shorten the wait for requests, so it is news only if it is most of the run.
        sums[3].0 = if percent(sums[3].0, whole) < Some(LIMIT_PERCENT) { 0 } else { sums[3].0 };
        let most = sums.into_iter().enumerate().min_by_key(|&(_, (ns, _))| Reverse(ns));
        let Some((place, (ns, op))) = most.filter(|_| whole > 0) else {
            return WhatIfRun::default();
        };
        let busy = || held.iter().map(|(op, time)| self.busy_before(replay, *op, time));
        let name = match place.checked_sub(OTHERS.len()) {
            Some(key) => Some(self.names()[key].short.clone()),
            // All that is left of a host that is never late is the time before its first op.
            None => (place == 0 && replay.frees_host()).then(|| "the host's start-up".to_owned()),
        };
        WhatIfRun {
            limit_kind: OTHERS
                .get(place)
                .copied()
                .or_else(|| Some(self.kind_name(StretchKind::Op, op))),
            limit_name: name,
            limit_percent: percent(ns, whole),
            limit_busy_percent: (place == 0)
                .then(|| percent(busy().fold(0, i64::saturating_add), ns))
                .flatten(),
            ..WhatIfRun::default()
        }
    }

    /// For how much of `time`, which leads up to `op`, its GPU runs other ops.
    fn busy_before(&self, replay: &Replay<'_>, op: usize, time: &Range<i64>) -> i64 {
        let first = self.trace.recorded.ops(self.trace.gpu_of(op)).start;
        let (mut busy, mut reached) = (0, time.end);
        for other in (first..op).rev().take_while(|&other| replay.end(other) > time.start) {
            let start = replay.start(other).clamp(time.start, reached);
            busy += (replay.end(other).min(reached) - start).max(0);
            reached = start;
        }
        busy
    }
}

impl WhatIfRun {
    /// Such as `the host is the limit, with 62.0% of the critical path`.
    pub fn limit(&self) -> Option<String> {
        let what = match (&self.limit_name, self.limit_kind?) {
            (Some(name), _) => name,
            (_, "host") => "the host",
            (_, "gaps") => "the time between ops",
            (_, "no_requests") => "waiting for requests",
            _ => "idle time of unknown cause",
        };
        let share = units::percent(self.limit_percent?);
        // Then a faster host would soon wait for the GPU.
        if let Some(busy) = self.limit_busy_percent.filter(|&busy| busy >= BUSY_PERCENT) {
            let busy = units::percent(busy);
            return Some(format!(
                "the host has {share} of the critical path, though the GPU is busy for {busy} of that"
            ));
        }
        Some(match self.limit_percent >= Some(LIMIT_PERCENT) {
            true => format!("{what} is the limit, with {share} of the critical path"),
            false => format!("{what} is the largest cost on the critical path, with {share}"),
        })
    }
}
