//! What host calls mean for the GPU: which wait for it, and which replay a graph.

use rtl_model::{Calls, Trace};

/// Parts of the names of calls that return only when the GPU has caught up.
const BLOCKING: [&str; 5] =
    ["Synchronize", "hsa_signal_wait", "hipMemcpy", "cudaMemcpy", "cuMemcpy"];
const FREEING: [&str; 4] = ["hipFree", "hipHostFree", "cudaFree", "cudaFreeHost"];

/// How the functions of GPU runtimes and of message passing begin.
const RUNTIMES: [&str; 9] =
    ["hip", "hsa_", "cuda", "cuLaunch", "cuM", "cuStream", "cuCtx", "nccl", "MPI_"];
/// An op that starts this long after its launch returned was held up by more than a normal launch.
pub(crate) const SLOW_LAUNCH_NS: i64 = 100_000;

/// What the calls of one name do.
#[derive(Clone, Copy, Default)]
pub(crate) struct CallRole {
    pub(crate) replays_graph: bool,
    /// It returns only when the GPU has caught up.
    pub(crate) blocks: bool,
    /// On all its streams.
    pub(crate) waits_for_device: bool,
    /// It asks whether the GPU has caught up.
    pub(crate) polls: bool,
    pub(crate) makes_stream_wait: bool,
}

impl CallRole {
    fn of(name: &str) -> Self {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let frees = FREEING.contains(&name);
        Self {
            replays_graph: name.contains("GraphLaunch"),
            blocks: !name.contains("Async") && (has(&BLOCKING) || frees),
            waits_for_device: has(&["DeviceSynchronize", "CtxSynchronize"]) || frees,
            polls: has(&["EventQuery", "StreamQuery"]),
            makes_stream_wait: name.contains("StreamWaitEvent"),
        }
    }
}

pub(crate) struct HostCalls {
    /// For each call name.
    roles: Vec<CallRole>,
    /// For each thread, its blocking calls by end.
    waits: Vec<Vec<usize>>,
    /// Rows of the calls that replay a graph, ascending.
    pub(crate) graph_launches: Vec<usize>,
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
        let roles: Vec<_> = calls.name.values().map(CallRole::of).collect();
        let (mut waits, mut graph_launches) = (vec![Vec::new(); trace.threads.len()], Vec::new());
        for (call, key) in calls.name.keys().iter().enumerate() {
            match key.row() {
                Some(key) if roles[key].blocks => waits[calls.thread[call] as usize].push(call),
                Some(key) if roles[key].replays_graph => graph_launches.push(call),
                _ => {}
            }
        }
        waits.iter_mut().for_each(|waits| waits.sort_by_key(|&call| calls.end[call]));
        let mut this = Self { roles, waits, graph_launches, replays: Vec::new() };
        if !this.graph_launches.is_empty() {
            this.count_replays(trace);
        }
        this
    }

    fn count_replays(&mut self, trace: &Trace) {
        let mut replays = vec![Replay::default(); self.graph_launches.len()];
        let mut last = None;
        for op in trace.ops.rows() {
            let Some(call) = trace.ops.call[op]
                .row()
                .filter(|&call| self.role(&trace.calls, call).replays_graph)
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
        self.replays = replays;
    }

    #[inline]
    pub(crate) fn role(&self, calls: &Calls, call: usize) -> CallRole {
        calls.name.keys()[call].row().map(|key| self.roles[key]).unwrap_or_default()
    }

    pub(crate) fn any(&self, is_wanted: impl Fn(&CallRole) -> bool) -> bool {
        self.roles.iter().any(is_wanted)
    }

    /// The ops that `call` ran, if it replayed a graph.
    #[inline]
    pub(crate) fn replay_of(&self, call: usize) -> Option<&Replay> {
        self.graph_launches.binary_search(&call).ok().map(|place| &self.replays[place])
    }

    /// The blocking calls that returned on the thread of `call` between `since` and its start.
    pub(crate) fn waits_before(&self, calls: &Calls, call: usize, since: i64) -> &[usize] {
        let waits = &self.waits[calls.thread[call] as usize];
        let waits = &waits[..waits.partition_point(|&wait| calls.end[wait] <= calls.start[call])];
        &waits[waits.partition_point(|&wait| calls.end[wait] < since)..]
    }
}

/// The calls that replay a graph, but that no op is linked to.
pub(crate) fn empty_graph_launches(trace: &Trace) -> Vec<usize> {
    let names = &trace.calls.name;
    let replays_graph: Vec<_> =
        names.values().map(|name| CallRole::of(name).replays_graph).collect();
    if !replays_graph.contains(&true) {
        return Vec::new();
    }
    let mut is_linked = vec![false; names.keys().len()];
    trace.ops.call.iter().filter_map(|call| call.row()).for_each(|call| is_linked[call] = true);
    let is_replay = |call: usize| names.keys()[call].row().is_some_and(|key| replays_graph[key]);
    trace.calls.rows().filter(|&call| !is_linked[call] && is_replay(call)).collect()
}

pub(crate) fn is_runtime(name: &str) -> bool {
    RUNTIMES.iter().any(|start| name.starts_with(start))
}

/// How much of the time from `since` on the host spent in `waits`.
pub(crate) fn time_blocked(calls: &Calls, waits: &[usize], since: i64) -> i64 {
    let blocked = |&wait: &usize| (calls.end[wait] - calls.start[wait].max(since)).max(0);
    waits.iter().map(blocked).fold(0, i64::saturating_add)
}
