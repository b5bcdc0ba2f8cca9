//! The waits between streams that a host's calls show.
//!
//! Our own capture and PyTorch on CUDA name the event and the streams, as `event=E stream=S` in the
//! calls' arguments. Elsewhere the op that is launched next is taken to wait, for the last op of the
//! most recently used other lane that had ended by its start. An op that follows a graph replay waits
//! for all of its branches.

use foldhash::HashMap;
use rtl_model::Trace;

use super::hosts::{Host, launched_at};
use super::lanes::Lane;
use super::{Edge, EdgeKind};
use crate::host::HostCalls;

/// Of more ops than this that one waits for at once, the first are forgotten.
const MAX_AWAITED: usize = 16;

/// The edges have no slack yet.
pub(super) fn of_host(trace: &Trace, calls: &HostCalls, host: &Host, lanes: &[&Lane]) -> Vec<Edge> {
    if lanes.len() < 2 || !calls.any(|role| role.makes_stream_wait || role.replays_graph) {
        return Vec::new();
    }
    let (mut edges, mut is_named) = (Vec::<Edge>::new(), false);
    for call in host.calls.iter().map(|&call| call as usize) {
        let (time, role) = (trace.calls.start[call], calls.role(&trace.calls, call));
        if role.makes_stream_wait && handle(trace, call, "event=").is_some() {
            is_named = true;
        } else if (role.makes_stream_wait || role.replays_graph)
            && let Some(&op) = host.launches.get(host.launch_from(trace, time + 1))
        {
            let others = lanes.iter().filter(|lane| lane.ops.binary_search(&op).is_err());
            let others = others.filter_map(|lane| lane.last_launched(trace, time));
            let others = others.filter_map(|on| edge(trace, op as usize, on, EdgeKind::Inferred));
            if role.replays_graph {
                edges
                    .extend(others.filter(|it| trace.ops.call[it.on as usize].row() == Some(call)));
            } else {
                let own = || edges.iter().rev().take_while(|it| it.op == op);
                let new = others.filter(|new| own().all(|it| it.on != new.on));
                edges.extend(new.max_by_key(|it| launched_at(trace, it.on as usize)));
            }
        }
    }
    edges.extend(is_named.then(|| named(trace, calls, host)).into_iter().flatten());
    edges
}

fn named(trace: &Trace, calls: &HostCalls, host: &Host) -> Vec<Edge> {
    // The ops that a stream's next op, or an event, comes after.
    let [mut streams, mut events] = <[HashMap<i64, Vec<usize>>; 2]>::default();
    let (mut launches, mut edges) = (host.launches.iter().peekable(), Vec::new());
    for call in host.calls.iter().map(|&call| call as usize) {
        let is_earlier = |&&op: &&u32| launched_at(trace, op as usize) < trace.calls.start[call];
        while let Some(&op) = launches.next_if(is_earlier) {
            follow(trace, calls, op as usize, &mut streams, &mut edges);
        }
        let Some((event, stream)) =
            handle(trace, call, "event=").zip(handle(trace, call, "stream="))
        else {
            continue;
        };
        let own = streams.entry(stream).or_default();
        if calls.role(&trace.calls, call).makes_stream_wait {
            let new = Vec::from_iter(
                events.get(&event).into_iter().flatten().filter(|op| !own.contains(op)),
            );
            own.extend(new);
            own.drain(..own.len().saturating_sub(MAX_AWAITED));
        } else {
            events.insert(event, own.clone());
        }
    }
    launches.for_each(|&op| follow(trace, calls, op as usize, &mut streams, &mut edges));
    edges
}

/// Puts `op`, the first of its launch, on its stream.
fn follow(
    trace: &Trace,
    calls: &HostCalls,
    op: usize,
    streams: &mut HashMap<i64, Vec<usize>>,
    edges: &mut Vec<Edge>,
) {
    let (ops, call) = (&trace.ops, trace.ops.call[op].row());
    let stream = call.and_then(|call| handle(trace, call, "stream=")).unwrap_or(ops.queue.get(op));
    let before = streams.entry(stream).or_default();
    let elsewhere = before.drain(..).filter(|&on| {
        ops.queue.get(on) != ops.queue.get(op) || trace.gpu_of(on) != trace.gpu_of(op)
    });
    edges.extend(elsewhere.filter_map(|on| edge(trace, op, on, EdgeKind::Recorded)));
    before.push(call.and_then(|call| calls.replay_of(call)).map_or(op, |replay| replay.last));
}

fn handle(trace: &Trace, call: usize, key: &str) -> Option<i64> {
    let text = trace.calls.args.get(call)?.split(' ').find_map(|it| it.strip_prefix(key))?;
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
}

/// `None` if the times show that `op` did not wait for `on`.
fn edge(trace: &Trace, op: usize, on: usize, kind: EdgeKind) -> Option<Edge> {
    let ops = &trace.ops;
    let is_recorded = trace.recorded.ops(trace.gpu_of(on)).contains(&on);
    (is_recorded && ops.start[on] < ops.start[op] && ops.end[on] <= ops.start[op]).then_some(Edge {
        op: op as u32,
        on: on as u32,
        slack: 0,
        kind,
    })
}
