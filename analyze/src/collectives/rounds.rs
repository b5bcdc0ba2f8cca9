//! Splits each matched collective into waiting and transfer.

use super::matching::Group;

/// One rank's part in one collective.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) op: usize,
    /// How long before the last rank it came.
    pub(crate) lead: i64,
    /// Whether it was still there then. The root of a broadcast need not be.
    pub(crate) stayed: bool,
    /// The part of `lead` that it waited for while all ranks were being traced.
    pub(crate) wait: i64,
    /// For the one rank that came last: how long after the second last.
    pub(super) lag: Option<i64>,
}

/// Calls `each` with every collective's transfer time and its arrivals, in the members' order.
pub(super) fn visit(group: &Group, mut each: impl FnMut(i64, &[Arrival])) {
    let mut arrivals = Vec::new();
    for round in 0..group.members[0].matched.len() {
        let of_round =
            || group.members.iter().map(|member| (member.matched[round], &member.window));
        let transfer = of_round().map(|(op, _)| op.duration()).min().unwrap_or(0);
        let last_start = of_round().map(|(op, _)| op.start).max().unwrap_or(0);
        arrivals.clear();
        arrivals.extend(of_round().map(|(op, window)| {
            let all_present = if group.shares_clock { last_start } else { op.end - transfer };
            let (lead, stayed) = (all_present - op.start, op.end >= all_present);
            let wait = if stayed { all_present - op.start.max(window.start) } else { 0 };
            Arrival { op: op.row(), lead, stayed, wait: wait.max(0), lag: None }
        }));

        let (mut last, mut least, mut second_least) = (0, i64::MAX, i64::MAX);
        for (place, arrival) in arrivals.iter().enumerate().filter(|(_, it)| it.stayed) {
            second_least = second_least.min(arrival.wait.max(least));
            if arrival.wait < least {
                (last, least) = (place, arrival.wait);
            }
        }
        if second_least > least && second_least < i64::MAX {
            arrivals[last].lag = Some(second_least - least);
        }
        each(transfer, &arrivals);
    }
}
