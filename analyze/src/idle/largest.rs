//! The largest gaps, and what the host was doing in them.

use super::Judged;
use super::activity::Overlap;
use super::cause::Cause;
use crate::Analysis;
use crate::tables::table;

table! {
    /// The 25 longest gaps of each GPU, longest first.
    pub struct LargeGap in "largest_gaps" {
        /// See `gpus`.
        gpu: i64,
        /// When the GPU ran out of work.
        start_ns: i64,
        /// When it resumed.
        end_ns: i64,
        /// `end_ns - start_ns`.
        duration_ns: i64,
        /// The distance of `start_ns` from the start of the trace, as `--from` counts.
        offset_ns: i64,
        /// As in `idle_causes`.
        cause: &'static str,
        /// As in `idle_causes`.
        graph: Option<&'static str>,
        /// The short name of the op before it.
        previous_op: String,
        /// The short name of the op after it.
        next_op: String,
        /// The id of the op after it.
        next_op_id: i64,
        /// The innermost call that filled at least half of the gap, on the thread that launched the
        /// next op; or else the one that filled most, if that is a tenth.
        host_call: Option<String>,
        /// That call's id.
        host_call_id: Option<i64>,
        /// How much of the gap that call filled. The rest went to other calls, or to host code that
        /// the trace does not show.
        host_call_ns: Option<i64>,
        /// Whether the engine was waiting for requests. See `steps.wait_ns`.
        waits_for_requests: bool,
        /// The innermost marker that covers half of the gap, other than a step's or a far longer one.
        marker: Option<String>,
        /// As in `idle_totals`, for this gap. It takes two samples or more.
        host_function: Option<String>,
    }
}

impl Analysis {
    pub fn largest_gaps(&self) -> &[LargeGap] {
        self.cached_rows(|| self.describe_gaps(&self.idle().largest))
    }

    pub(super) fn describe_gaps(&self, largest: &[Judged]) -> Vec<LargeGap> {
        let trace = &self.trace;
        let (calls, markers) = (&*trace.calls, &*trace.markers);
        let half = |it: Overlap| (largest[it.gap].gap.length() + 1) / 2;
        let (mut call, mut marker) =
            (vec![None::<Overlap>; largest.len()], vec![None; largest.len()]);
        self.calls_during(largest, |it| {
            let claim = |it: Overlap| (it.ns.min(half(it)), calls.start[it.row]);
            if it.ns > half(it) / 5 && call[it.gap].is_none_or(|best| claim(it) > claim(best)) {
                call[it.gap] = Some(it);
            }
        });
        self.markers_during(largest, |it| {
            let is_deeper = |best: usize| markers.depth[it.row] > markers.depth[best];
            let is_hosts = largest[it.gap].cause != Cause::LaunchDelay;
            if is_hosts && it.ns >= half(it) && marker[it.gap].is_none_or(is_deeper) {
                marker[it.gap] = Some(it.row);
            }
        });

        let short_name = |op| self.names()[trace.ops.name_key(op)].short.clone();
        let row = |(at, &Judged { gap, cause, place }): (usize, &Judged)| LargeGap {
            gpu: trace.gpus[trace.gpu_of(gap.next)].number,
            start_ns: gap.start,
            end_ns: gap.end,
            duration_ns: gap.length(),
            offset_ns: gap.start - self.origin_of(trace.gpu_of(gap.next)),
            cause: cause.as_str(),
            graph: place.as_str(),
            previous_op: short_name(gap.previous),
            next_op: short_name(gap.next),
            next_op_id: trace.ops.id.get(gap.next),
            host_call: call[at].and_then(|it| calls.name.get(it.row)).map(str::to_owned),
            host_call_id: call[at].map(|it| calls.id[it.row]),
            host_call_ns: call[at].map(|it| it.ns),
            waits_for_requests: cause == Cause::NoRequests,
            host_function: self.function_in(&largest[at]).map(|it| it.function),
            marker: marker[at].and_then(|row| markers.name.get(row)).map(str::to_owned),
        };
        largest.iter().enumerate().map(row).collect()
    }
}
