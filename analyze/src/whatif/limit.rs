//! What has most of a replay's critical path.

use std::cmp::Reverse;

use super::WhatIfRun;
use crate::distribution::percent;
use crate::replay::{Replay, Stretch, StretchKind};
use crate::{Analysis, units};

/// With this share of the path, something is the limit.
const LIMIT_PERCENT: f64 = 50.0;

impl Analysis {
    /// Fills only the columns on the limit.
    pub(super) fn limit_of(&self, replay: &Replay<'_>) -> WhatIfRun {
        const OTHERS: [&str; 4] = ["host", "gaps", "unknown", "no_requests"];
        let ops = &self.trace.ops;
        // The time of each of `OTHERS` and then of each name, with one op of that.
        let mut sums = vec![(0_i64, 0); OTHERS.len() + self.names().len()];
        replay.walk_back(|Stretch { kind, time, op }| {
            let sum = &mut sums[match kind {
                StretchKind::Host { .. } | StretchKind::Launch => 0,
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
        WhatIfRun {
            limit_kind: OTHERS
                .get(place)
                .copied()
                .or_else(|| Some(self.kind_name(StretchKind::Op, op))),
            limit_name: place.checked_sub(OTHERS.len()).map(|key| self.names()[key].short.clone()),
            limit_percent: percent(ns, whole),
            ..WhatIfRun::default()
        }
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
        Some(match self.limit_percent >= Some(LIMIT_PERCENT) {
            true => format!("{what} is the limit, with {share} of the critical path"),
            false => format!("{what} is the largest cost on the critical path, with {share}"),
        })
    }
}
