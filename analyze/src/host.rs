//! What host calls mean for the GPU: which wait for it, and which replay a graph.

use rtl_model::{Calls, Trace};

/// Parts of the names of calls that return only when the GPU has caught up.
const BLOCKING: [&str; 5] =
    ["Synchronize", "hsa_signal_wait", "hipMemcpy", "cudaMemcpy", "cuMemcpy"];
const BLOCKING_NAMES: [&str; 4] = ["hipFree", "hipHostFree", "cudaFree", "cudaFreeHost"];

pub(crate) struct HostCalls {
    /// For each call name.
    replays_graph: Vec<bool>,
    /// For each thread, its blocking calls by end.
    waits: Vec<Vec<usize>>,
    /// Rows of the calls that replay a graph, ascending.
    pub(crate) graph_launches: Vec<usize>,
    /// For each thread, the starts of its graph launches that no op is linked to, ascending.
    empty_launches: Vec<Vec<i64>>,
    /// Beside `graph_launches`.
    pub(crate) replays: Vec<Replay>,
}

/// The ops that one graph launch ran.
#[derive(Clone, Copy, Default)]
pub(crate) struct Replay {
    pub(crate) ops: usize,
    pub(crate) first: usize,
    pub(crate) last: usize,
    pub(crate) total_ns: i64,
}

impl HostCalls {
    pub(crate) fn of(trace: &Trace) -> Self {
        let calls = &*trace.calls;
        let replays_graph: Vec<_> =
            calls.name.values().map(|name| name.contains("GraphLaunch")).collect();
        let blocks: Vec<_> = calls.name.values().map(blocks).collect();
        let (mut waits, mut graph_launches) = (vec![Vec::new(); trace.threads.len()], Vec::new());
        for (call, key) in calls.name.keys().iter().enumerate() {
            match key.row() {
                Some(key) if blocks[key] => waits[calls.thread[call] as usize].push(call),
                Some(key) if replays_graph[key] => graph_launches.push(call),
                _ => {}
            }
        }
        waits.iter_mut().for_each(|waits| waits.sort_by_key(|&call| calls.end[call]));
        let empty_launches = vec![Vec::new(); trace.threads.len()];
        let mut this =
            Self { replays_graph, waits, graph_launches, empty_launches, replays: Vec::new() };
        if !this.graph_launches.is_empty() {
            this.count_replays(trace);
        }
        this
    }

    fn count_replays(&mut self, trace: &Trace) {
        let mut replays = vec![Replay::default(); self.graph_launches.len()];
        let mut last = None;
        for op in trace.ops.rows() {
            let Some(call) =
                trace.ops.call[op].row().filter(|&call| self.replays_graph(&trace.calls, call))
            else {
                continue;
            };
            let place = match last {
                Some((last_call, place)) if last_call == call => place,
                _ => self.graph_launches.partition_point(|&launch| launch < call),
            };
            last = Some((call, place));
            let replay = &mut replays[place];
            replay.first = if replay.ops == 0 { op } else { replay.first };
            replay.last = op;
            replay.ops += 1;
            replay.total_ns += trace.ops.duration(op);
        }
        for (&call, _) in
            self.graph_launches.iter().zip(&replays).filter(|(_, replay)| replay.ops == 0)
        {
            self.empty_launches[trace.calls.thread[call] as usize].push(trace.calls.start[call]);
        }
        self.empty_launches.iter_mut().for_each(|starts| starts.sort_unstable());
        self.replays = replays;
    }

    #[inline]
    fn replays_graph(&self, calls: &Calls, call: usize) -> bool {
        calls.name.keys()[call].row().is_some_and(|key| self.replays_graph[key])
    }

    /// The ops that `call` ran, if it replayed a graph.
    pub(crate) fn replay_of(&self, call: usize) -> Option<&Replay> {
        self.graph_launches.binary_search(&call).ok().map(|place| &self.replays[place])
    }

    /// The blocking calls that returned on the thread of `call` between `since` and its start.
    pub(crate) fn waits_before(&self, calls: &Calls, call: usize, since: i64) -> &[usize] {
        let waits = &self.waits[calls.thread[call] as usize];
        let waits = &waits[..waits.partition_point(|&wait| calls.end[wait] <= calls.start[call])];
        &waits[waits.partition_point(|&wait| calls.end[wait] < since)..]
    }

    /// Whether the thread of `call` launched a graph whose kernels were not recorded, between
    /// `since` and that call.
    #[inline]
    pub(crate) fn lost_a_graph(&self, calls: &Calls, call: usize, since: i64) -> bool {
        let starts = &self.empty_launches[calls.thread[call] as usize];
        starts
            .get(starts.partition_point(|&start| start < since))
            .is_some_and(|&start| start < calls.start[call])
    }
}

/// How much of the time from `since` on the host spent in `waits`.
pub(crate) fn time_blocked(calls: &Calls, waits: &[usize], since: i64) -> i64 {
    let blocked = |&wait: &usize| (calls.end[wait] - calls.start[wait].max(since)).max(0);
    waits.iter().map(blocked).fold(0, i64::saturating_add)
}

fn blocks(name: &str) -> bool {
    !name.contains("Async")
        && (BLOCKING.iter().any(|part| name.contains(part)) || BLOCKING_NAMES.contains(&name))
}
