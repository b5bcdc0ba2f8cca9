//! Finds where a host waited for the GPU, and for which ops.
//!
//! Traces do not say which stream or event a call waits for. So it is taken to wait for the op that
//! ended last before it returned, of those launched by then; a call that waits for the whole device
//! waits for the last of each lane. What it takes after that op's end is work.
//!
//! A run of queries counts as one such call. Any other call counts if it is slow, returns just as an
//! op ends, and that is no coincidence: the op is its own, or the queue was full, or it has run empty.

use rtl_model::{OpKind, Trace};

use super::hosts::Host;
use super::lanes::Lane;
use super::{GpuGraph, Hosts, Pause, Wait, launched_at};
use crate::host::{HostCalls, SLOW_LAUNCH_NS};

/// A call that is quicker than this was not blocked.
const QUICK_CALL_NS: i64 = 20_000;
const SLOW_CALL_NS: i64 = 200_000;
/// What it costs the host to submit one op, at most.
pub(super) const SUBMIT_NS: i64 = 5_000;
/// A host that is this many ops ahead may be held back by a full queue.
const FULL_QUEUE: usize = 64;
const MIN_POLLS: usize = 3;

/// A stretch of the host's time that may be a wait.
#[derive(Clone, Copy)]
struct Blocked {
    call: usize,
    start: i64,
    end: i64,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Device,
    Stream,
    /// With the start of the last query but one.
    Polls(i64),
    /// With the number of ops that it submits, if it replays a graph.
    Other(Option<i64>),
}

/// The last op of a lane that a call may have waited for.
#[derive(Clone, Copy)]
struct Awaited {
    op: usize,
    lane: usize,
    /// The ops after it that had been launched.
    backlog: usize,
    /// For how long the lane was idle before it.
    gap: i64,
}

/// What stands for each pause of one GPU, on every host that launches on it.
pub(super) fn of_pauses(trace: &Trace, hosts: &Hosts, pauses: &[Pause]) -> Vec<Wait> {
    let wait = |gap: &Pause| Wait {
        resumed: gap.end,
        since: hosts.launch(trace, gap.next).map_or(gap.end, |call| trace.calls.start[call]),
        ops: vec![(gap.previous as u32, 0)],
        is_pause: true,
        ..Wait::default()
    };
    in_order(trace, pauses.iter().map(wait).collect())
}

/// Also sets `last_start`.
fn in_order(trace: &Trace, mut waits: Vec<Wait>) -> Vec<Wait> {
    waits.sort_by_key(|wait| wait.since);
    let mut last_start = i64::MIN;
    for wait in &mut waits {
        let starts = wait.ops.iter().map(|&(op, _)| trace.ops.start[op as usize]);
        last_start = starts.fold(last_start, i64::max);
        wait.last_start = last_start;
    }
    waits
}

/// `pauses` has [`of_pauses`] for each GPU.
pub(super) fn of_host(
    trace: &Trace,
    calls: &HostCalls,
    hosts: &Hosts,
    host: usize,
    lanes: &[&Lane],
    pauses: &[Vec<Wait>],
) -> Vec<Wait> {
    let (ops, own) = (&trace.ops, &hosts.all[host]);
    let mut gpus = Vec::from_iter(lanes.iter().map(|lane| lane.gpu));
    gpus.dedup();
    let first_start = lanes.iter().map(|lane| ops.start[lane.ops[0] as usize]).min().unwrap_or(0);
    let time_of = |launch: Option<&u32>| launch.map(|&op| launched_at(trace, op as usize));
    let [first_launch, last_launch] = [own.launches.first(), own.launches.last()].map(time_of);
    // Each of a process's many files is a host, and follows only the last pause before it.
    let own_pauses = |&gpu: &usize| {
        let begun = &pauses[gpu][..pauses[gpu].partition_point(|it| Some(it.since) <= last_launch)];
        let over = begun
            .partition_point(|it| Some(it.since) <= first_launch && it.last_start < first_start);
        &begun[over.saturating_sub(1)..]
    };
    let mut waits = vec![Wait { resumed: first_start, since: i64::MIN, ..Wait::default() }];
    waits.extend(gpus.iter().flat_map(own_pauses).cloned());

    let (mut known, mut resumed) = (vec![None; lanes.len()], i64::MIN);
    for blocked in candidates(trace, calls, own) {
        let mut awaited = blocked.awaited(trace, lanes);
        awaited.retain(|it| known[it.lane] < Some(it.op));
        let Some(last_end) = awaited.iter().map(|it| ops.end[it.op]).max() else { continue };
        awaited.iter().for_each(|it| known[it.lane] = Some(it.op));
        // While another thread launched, the host as a whole was not blocked.
        let last_launch = time_of(own.launches[..own.launch_from(trace, blocked.end)].last());
        let from = blocked.start.max(resumed).max(last_launch.unwrap_or(i64::MIN));
        let released = from.max(last_end);
        waits.push(Wait {
            resumed: blocked.end,
            since: blocked.end,
            host_slack: Some(released - from),
            ops: awaited.iter().map(|it| (it.op as u32, released - ops.end[it.op])).collect(),
            ..Wait::default()
        });
        resumed = blocked.end;
    }

    waits.iter_mut().for_each(|wait| wait.host = host);
    in_order(trace, waits)
}

/// Sets [`Wait::lead`].
pub(super) fn find_leads(gpus: &[GpuGraph], waits: &mut [Wait]) {
    let mut least_slacks = vec![i64::MAX; waits.len()];
    for &(wait, slack) in gpus.iter().flat_map(|gpu| &gpu.least_slacks) {
        least_slacks[wait] = least_slacks[wait].min(slack);
    }
    for (place, slack) in least_slacks.into_iter().enumerate() {
        if waits[place].ops.is_empty() && slack < i64::MAX {
            let next = waits.get(place + 1).and_then(|next| next.host_slack);
            // Just short of all of it, so that what held things up still does.
            waits[place].lead = (slack.min(next.unwrap_or(slack)) - 1).max(0);
        }
    }
}

/// By end.
fn candidates(trace: &Trace, host_calls: &HostCalls, host: &Host) -> Vec<Blocked> {
    let calls = &*trace.calls;
    let (mut found, mut polls) = (Vec::new(), Vec::<usize>::new());
    for call in host.calls.iter().map(|&call| call as usize) {
        let (start, end, role) = (calls.start[call], calls.end[call], host_calls.role(calls, call));
        if let [first, .., before_last, last] = polls[..]
            && !role.polls
            && polls.len() >= MIN_POLLS
            && calls.thread[last] == calls.thread[call]
        {
            let (start, kind) = (calls.start[first], Kind::Polls(calls.start[before_last]));
            found.push(Blocked { call: last, start, end: calls.end[last], kind });
        }
        if polls.last().is_some_and(|&last| !role.polls || calls.thread[last] != calls.thread[call])
        {
            polls.clear();
        }
        let kind = match () {
            () if role.polls => {
                polls.push(call);
                continue;
            }
            () if role.blocks && end > start => {
                if role.waits_for_device {
                    Kind::Device
                } else {
                    Kind::Stream
                }
            }
            () if end - start < QUICK_CALL_NS => continue,
            () => Kind::Other(host_calls.replay_of(call).map(|replay| replay.ops as i64)),
        };
        let work = if let Kind::Other(ops) = kind { SUBMIT_NS * ops.unwrap_or(1) } else { 0 };
        found.extend((end - start > work).then_some(Blocked {
            call,
            start: start + work,
            end,
            kind,
        }));
    }
    found.sort_by_key(|blocked| blocked.end);
    found
}

impl Blocked {
    fn awaited(self, trace: &Trace, lanes: &[&Lane]) -> Vec<Awaited> {
        let (ops, length) = (&trace.ops, self.end - self.start);
        let is_own = |op: usize| ops.call[op].row() == Some(self.call);
        let of_lane = |(place, lane): (usize, &&Lane)| self.last_on(trace, lane, place);
        let mut all = Vec::from_iter(lanes.iter().enumerate().filter_map(of_lane));
        let Some(&last) = all.iter().max_by_key(|it| (is_own(it.op), ops.end[it.op])) else {
            return all;
        };
        let ended = ops.end[last.op];
        let is_wait = match self.kind {
            Kind::Device | Kind::Stream => last.backlog == 0 || length >= QUICK_CALL_NS,
            Kind::Polls(not_yet) => ended >= not_yet,
            Kind::Other(nodes) => {
                let wake_up = (length / 10).clamp(15_000, 100_000) + SUBMIT_NS * nodes.unwrap_or(0);
                let is_slow = length >= SLOW_CALL_NS && (last.backlog <= 1 || nodes.is_some());
                // After loading code, a launch may well return just as its short kernel ends.
                let was_busy = ops.duration(last.op) >= QUICK_CALL_NS || last.gap <= SLOW_LAUNCH_NS;
                (was_busy && ended > self.start && self.end - ended <= wake_up)
                    && (is_slow || last.backlog >= FULL_QUEUE || is_own(last.op) && nodes.is_none())
            }
        };
        let is_drained =
            |it: &Awaited| it.backlog == 0 && lanes[it.lane].gpu == lanes[last.lane].gpu;
        all.retain(|it| {
            is_wait && (it.op == last.op || matches!(self.kind, Kind::Device) && is_drained(it))
        });
        all
    }

    fn last_on(self, trace: &Trace, lane: &Lane, place: usize) -> Option<Awaited> {
        let ops = &trace.ops;
        let called =
            if let Kind::Polls(_) = self.kind { self.start } else { trace.calls.start[self.call] };
        if launched_at(trace, lane.ops[0] as usize) > called {
            return None;
        }
        let launched = &lane.ops[..lane.launched_by(trace, called)];
        let mut ended = launched.partition_point(|&op| ops.end[op as usize] <= self.end);
        // The clocks may disagree a little, and a staged copy returns while its last piece is under way.
        let skew = ((self.end - self.start) / 4 + 5_000).min(50_000);
        if let Some(last) = launched.last().map(|&op| op as usize) {
            let is_staged =
                ops.kind[last] == OpKind::Copy && ops.call[last].row() == Some(self.call);
            let is_blocking = !matches!(self.kind, Kind::Other(_));
            if is_blocking && ops.end[last] - self.end <= skew
                || is_staged && ops.start[last] < self.end - QUICK_CALL_NS
            {
                ended = launched.len();
            }
        }
        let op = *launched[..ended].last()? as usize;
        let before = launched[..ended - 1].last();
        let gap = before.map_or(i64::MAX, |&before| ops.start[op] - ops.end[before as usize]);
        Some(Awaited { op, lane: place, backlog: launched.len() - ended, gap })
    }
}
