//! The largest gaps, and what the host was doing in them.

use crate::Analysis;
use crate::gaps::Gap;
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
    }
}

impl Analysis {
    pub fn largest_gaps(&self) -> &[LargeGap] {
        self.cache.largest_gaps.get_or_init(|| {
            let (trace, largest, origin) = (&self.trace, &self.idle().largest, self.origin());
            let gaps: Vec<_> = largest.iter().map(|&(gap, ..)| gap).collect();
            let short_name = |op| self.names()[trace.ops.name_key(op)].short.clone();
            let rows = largest.iter().zip(self.calls_behind(&gaps)).map(
                |(&(gap, cause, place), behind)| LargeGap {
                    gpu: trace.gpus[trace.gpu_of(gap.next)].number,
                    start_ns: gap.start,
                    end_ns: gap.end,
                    duration_ns: gap.length(),
                    offset_ns: gap.start - origin,
                    cause: cause.as_str(),
                    graph: place.as_str(),
                    previous_op: short_name(gap.previous),
                    next_op: short_name(gap.next),
                    next_op_id: trace.ops.id[gap.next],
                    host_call: behind
                        .and_then(|(_, call)| trace.calls.name.get(call))
                        .map(str::to_owned),
                    host_call_id: behind.map(|(_, call)| trace.calls.id[call]),
                    host_call_ns: behind.map(|(overlap, _)| overlap),
                    waits_for_requests: self.is_wait_for_requests(gap),
                },
            );
            rows.collect()
        })
    }

    fn is_wait_for_requests(&self, gap: Gap) -> bool {
        let steps = self.steps_on(self.trace.gpus[self.trace.gpu_of(gap.next)].number);
        let before = steps[..steps.partition_point(|step| step.start_ns < gap.end)].last();
        before.is_some_and(|step| step.end_ns <= gap.start && step.wait_ns > Some(0))
    }

    /// For each gap, the overlap and row of the call that filled most of it.
    fn calls_behind(&self, gaps: &[Gap]) -> Vec<Option<(i64, usize)>> {
        let calls = &*self.trace.calls;
        let mut gaps_of_thread = vec![Vec::new(); self.trace.threads.len()];
        for (place, gap) in gaps.iter().enumerate() {
            if let Some(launch) = self.trace.ops.call[gap.next].row() {
                gaps_of_thread[calls.thread[launch] as usize].push((gap.start, gap.end, place));
            }
        }
        gaps_of_thread.iter_mut().for_each(|gaps| gaps.sort_unstable());
        let longest = gaps.iter().map(|gap| gap.length()).max().unwrap_or(0);

        let mut behind: Vec<Option<(i64, usize)>> = vec![None; gaps.len()];
        for call in calls.rows() {
            let (start, end, near) =
                (calls.start[call], calls.end[call], &gaps_of_thread[calls.thread[call] as usize]);
            let begun = near[..near.partition_point(|gap| gap.0 < end)].iter().rev();
            for &(gap_start, gap_end, place) in
                begun.take_while(|gap| gap.0.saturating_add(longest) > start)
            {
                let overlap = end.min(gap_end) - start.max(gap_start);
                let enough = (gap_end - gap_start + 1) / 2;
                let beats = |(best, other): (i64, usize)| {
                    (overlap.min(enough), start) > (best.min(enough), calls.start[other])
                };
                if overlap > (gap_end - gap_start) / 10 && behind[place].is_none_or(beats) {
                    behind[place] = Some((overlap, call));
                }
            }
        }
        behind
    }
}
