//! The chain of work that sets how long the run takes, as tables.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;

use crate::dependencies::launched_at;
use crate::distribution::percent;
use crate::replay::{Cycle, Edits, Replay, Stretch, StretchKind};
use crate::tables::table;
use crate::{Analysis, Role};

/// A shorter call stays in the stretch of the host's time around it.
const MIN_CALL_NS: i64 = 20_000;

table! {
    /// One row per stretch of the critical path, in order: the chain of work, through all ranks and
    /// their hosts, in which each thing held up the next. Only what is on it makes the run longer.
    pub struct CriticalStretch in "critical_path" {
        /// When it begins.
        start_ns: i64,
        /// When it ends.
        end_ns: i64,
        /// `end_ns - start_ns`.
        duration_ns: i64,
        /// An op: `kernel`, `copy` or `communication` (from when the last rank came). Or what led to
        /// one: `host`, `launch` (from the call's return), `gap` (from the end of the op that it waited
        /// for), `no_requests`, or `unknown` (a long gap before an op whose launch is not in the trace).
        kind: &'static str,
        /// The GPU of `op_id`.
        gpu: i64,
        /// The op that runs, or that the stretch leads to. See `ops`.
        op_id: i64,
        /// For `host`, the call that it is in, if that lasts 20 µs; for `launch`, the launch. See `calls`.
        call_id: Option<i64>,
        /// Whether it is a wait between streams that the trace does not record.
        inferred: bool,
    }
}

table! {
    /// `critical_path` by phase, GPU, kind and name, largest first.
    pub struct CriticalShare in "critical_split" {
        /// That of the stretches' ops.
        phase: Option<String>,
        /// See `gpus`.
        gpu: i64,
        /// As in `critical_path`.
        kind: &'static str,
        /// For ops, as in `ops`.
        category: Option<String>,
        /// The ops' short name, or the name of the host's call.
        name: Option<String>,
        /// Their time on the path.
        total_ns: i64,
        /// `total_ns` as a percentage of the whole path.
        percent: Option<f64>,
    }
}

/// What the timeline lights.
#[derive(Default)]
pub struct CriticalTimes {
    /// Rows of ops, and when each is on the path.
    pub ops: Vec<(usize, Range<i64>)>,
    /// For each thread, when its host is, ascending.
    pub threads: Vec<Vec<Range<i64>>>,
}

impl Analysis {
    pub fn critical_path(&self) -> Result<&[CriticalStretch], Cycle> {
        let rows = self.cached(|| {
            let (trace, mut rows) = (&self.trace, Vec::new());
            self.visit_path(
                &Replay::of(self, &Edits::default())?,
                |Stretch { kind, time, op }, call| {
                    rows.push(CriticalStretch {
                        start_ns: time.start,
                        end_ns: time.end,
                        duration_ns: time.end - time.start,
                        kind: self.kind_name(kind, op),
                        gpu: trace.gpus[trace.gpu_of(op)].number,
                        op_id: trace.ops.id.get(op),
                        call_id: call.map(|call| trace.calls.id[call]),
                        inferred: kind == StretchKind::Gap { is_inferred: true },
                    });
                },
            );
            rows.reverse();
            Ok(rows)
        });
        rows.as_deref().map_err(|&cycle| cycle)
    }

    pub fn critical_split(&self) -> Result<&[CriticalShare], Cycle> {
        let rows = self.cached(|| Ok(self.split_of(&Replay::of(self, &Edits::default())?)));
        rows.as_deref().map_err(|&cycle| cycle)
    }

    pub fn critical_times(&self) -> Result<CriticalTimes, Cycle> {
        let hosts = &self.dependencies().hosts;
        let (mut ops, mut of_hosts) = (Vec::new(), vec![Vec::new(); hosts.all.len()]);
        Replay::of(self, &Edits::default())?.walk_back(|Stretch { kind, time, op }| match kind {
            StretchKind::Op => ops.push((op, time)),
            StretchKind::Host { host, .. } => of_hosts[host].push(time),
            _ => {}
        });
        ops.reverse();
        of_hosts.iter_mut().for_each(|times| times.reverse());
        let of_thread =
            |host: &Option<usize>| host.map(|host| of_hosts[host].clone()).unwrap_or_default();
        Ok(CriticalTimes { ops, threads: hosts.of_thread.iter().map(of_thread).collect() })
    }

    pub(crate) fn split_of(&self, replay: &Replay<'_>) -> Vec<CriticalShare> {
        let (trace, steps, names) = (&self.trace, self.step_table(), self.names());
        let mut sums = HashMap::<_, i64>::default();
        self.visit_path(replay, |Stretch { kind, time, op }, call| {
            let (kernel, call) = match kind {
                StretchKind::Op => (Some(trace.ops.name_key(op)), None),
                StretchKind::Host { .. } => {
                    (None, call.and_then(|call| trace.calls.name.keys()[call].row()))
                }
                _ => (None, None),
            };
            let key =
                (steps.phase_of(op), trace.gpu_of(op), self.kind_name(kind, op), kernel, call);
            let sum = sums.entry(key).or_default();
            *sum = sum.saturating_add(time.end - time.start);
        });
        let whole = sums.values().copied().fold(0, i64::saturating_add);
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|&(key, ns)| (Reverse(ns), key));
        let rows =
            sums.into_iter().map(|((phase, gpu, kind, kernel, call), total_ns)| CriticalShare {
                phase: phase.map(|phase| steps.phase_names[phase].clone()),
                gpu: trace.gpus[gpu].number,
                kind,
                category: kernel.map(|key| names[key].category.clone()),
                name: (kernel.map(|key| &*names[key].short))
                    .or(call.map(|key| trace.calls.name.value(key)))
                    .map(str::to_owned),
                total_ns,
                percent: percent(total_ns, whole),
            });
        rows.collect()
    }

    pub(crate) fn kind_name(&self, kind: StretchKind, op: usize) -> &'static str {
        match kind {
            StretchKind::Op => match self.names()[self.trace.ops.name_key(op)].role {
                Role::Compute => "kernel",
                Role::Communication => "communication",
                Role::Copy => "copy",
            },
            StretchKind::Gap { .. } => "gap",
            StretchKind::Unexplained => "unknown",
            StretchKind::Launch => "launch",
            StretchKind::Host { .. } => "host",
            StretchKind::NoRequests => "no_requests",
        }
    }

    /// As [`Replay::walk_back`], with each stretch's call. The host's time is cut at its long calls,
    /// and where it turns to another step.
    fn visit_path(&self, replay: &Replay<'_>, mut visit: impl FnMut(Stretch, Option<usize>)) {
        let (calls, hosts, steps) =
            (&*self.trace.calls, &self.dependencies().hosts, self.step_table());
        replay.walk_back(|stretch| {
            let StretchKind::Host { host, shift } = stretch.kind else {
                let launch = self.trace.ops.call[stretch.op].row();
                let launch = launch.filter(|_| stretch.kind == StretchKind::Launch);
                return visit(stretch, launch);
            };
            let (host, Range { start, mut end }) = (&hosts.all[host], stretch.time);
            let recorded = |time: i64| time.saturating_sub(shift);
            let launches = &host.launches[..host.launch_from(&self.trace, recorded(end))];
            let mut launches = launches.iter().rev().map(|&op| op as usize).peekable();
            let begun =
                host.calls.partition_point(|&call| calls.start[call as usize] < recorded(end));
            let mut op = stretch.op;
            let mut back_to = |time: i64, op, call| {
                let time = time.saturating_add(shift).max(start);
                if time < end {
                    visit(Stretch { kind: stretch.kind, time: time..end, op }, call);
                    end = time;
                }
                end > start
            };
            for call in host.calls[..begun].iter().rev().map(|&call| call as usize) {
                let (called, returned) = (calls.start[call], calls.end[call]);
                let is_since = |&op: &usize| launched_at(&self.trace, op) >= called;
                let own = std::iter::from_fn(|| launches.next_if(is_since)).last().unwrap_or(op);
                let is_long = returned - called >= MIN_CALL_NS;
                let turns = (steps.step_of(own), steps.phase_of(own))
                    != (steps.step_of(op), steps.phase_of(op));
                if (is_long || turns) && !back_to(returned, op, None) {
                    break;
                }
                op = if is_long || turns { own } else { op };
                if is_long && !back_to(called, op, Some(call)) || called <= recorded(start) {
                    break;
                }
            }
            back_to(i64::MIN, op, None);
        });
    }
}
