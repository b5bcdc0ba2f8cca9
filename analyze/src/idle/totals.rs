//! Names the call and the marker in which the host spent the idle time of each cause.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::cause::{Cause, GraphPosition};
use super::{IdleTotal, Judged};
use crate::Analysis;
use crate::host::is_runtime;

/// A call or a marker is named if it fills one in so many of the idle time.
const MIN_PART: i64 = 3;

impl Analysis {
    pub(super) fn name_host_activity(&self, totals: &mut [IdleTotal], gaps: &[Judged]) {
        let (calls, markers) = (&*self.trace.calls, &*self.trace.markers);
        let total_of = |gap: usize| (gaps[gap].cause, gaps[gap].place);

        let is_runtime: Vec<_> = calls.name.values().map(is_runtime).collect();
        // By total and name: the time, the number of calls, and the last of those.
        let mut in_calls = HashMap::<_, (i64, i64, Option<usize>)>::default();
        self.calls_during(gaps, |it| {
            if let Some(name) = calls.name.keys()[it.row].row().filter(|&name| is_runtime[name]) {
                let (ns, count, last) = in_calls.entry((total_of(it.gap), name)).or_default();
                *ns = ns.saturating_add(it.ns);
                *count += i64::from(last.replace(it.row) != Some(it.row));
            }
        });
        // By total and name: the time and the depth.
        let mut in_markers = HashMap::<_, (i64, u32)>::default();
        self.markers_during(gaps, |it| {
            if let Some(name) = markers.name.keys()[it.row].row() {
                let sum = in_markers.entry((total_of(it.gap), name)).or_default();
                *sum = (sum.0.saturating_add(it.ns), markers.depth[it.row]);
            }
        });

        for total in totals {
            let fills = |(cause, place): (Cause, GraphPosition), ns: i64| {
                (cause.as_str(), place.as_str()) == (total.cause, total.graph)
                    && ns >= total.idle_ns / MIN_PART
            };
            let call = in_calls.iter().filter(|((of, _), sum)| fills(*of, sum.0));
            let call = call.max_by_key(|((_, name), sum)| (sum.0, Reverse(*name)));
            let marker = in_markers.iter().filter(|((of, _), sum)| fills(*of, sum.0));
            let marker = marker.max_by_key(|((_, name), (ns, depth))| (depth, ns, Reverse(*name)));
            if let Some((&(_, name), &(ns, count, _))) = call {
                total.host_call = Some(calls.name.value(name).to_owned());
                (total.host_calls, total.host_call_ns) = (Some(count), Some(ns.min(total.idle_ns)));
            }
            if let Some((&(_, name), &(ns, _))) = marker {
                total.marker = Some(markers.name.value(name).to_owned());
                total.marker_ns = Some(ns.min(total.idle_ns));
            }
        }
    }
}
