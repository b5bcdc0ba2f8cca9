//! Where the host's threads were, by the samples of their stacks.

mod functions;
mod mpi;

use std::cmp::Reverse;

use foldhash::HashMap;
use rtl_model::{Link, StackSample};

pub use functions::frame_parts;
pub(crate) use functions::{Leading, is_well_known};
pub use mpi::{MpiCall, MpiRank};

use crate::Analysis;
use crate::distribution::percent;
use crate::tables::table;

/// Where no thread launches ops, those count that ran one part in so many as long as the busiest.
const PARTS_OF_BUSIEST: i64 = 10;

table! {
    /// One row per `host_function` of `host_samples`, the largest in idle time first. It covers the
    /// threads that launched ops or called MPI; without any, those that ran a tenth as long as the busiest.
    pub struct HostFunction in "host_functions" {
        /// As in `host_samples`.
        host_function: Option<String>,
        /// How many samples.
        samples: i64,
        /// The time that they stand for.
        self_ns: i64,
        /// `self_ns` as a percentage of all rows'.
        percent: Option<f64>,
        /// The part of `self_ns` in which the thread was not blocked.
        running_ns: i64,
        /// The part in which a GPU waited for that thread: gaps of cause `late_host`,
        /// `synchronisation` or `unknown` before an op that it launched. It counts once for each GPU.
        idle_ns: i64,
        /// `idle_ns` as a percentage of all rows'.
        idle_percent: Option<f64>,
    }
}

table! {
    /// One row per stack of the threads that `host_functions` covers: the data of a flame graph. A
    /// caller comes before its callees.
    pub struct StackNode in "stack_tree" {
        /// Counts from 1.
        id: i64,
        /// The caller's row; NULL for an outermost frame.
        parent_id: Option<i64>,
        /// Zero for an outermost frame.
        depth: i64,
        /// As in `host_samples.stack`.
        frame: String,
        /// `python`, `native`, `mpi`, or `plumbing` for one that is never a `host_function`.
        kind: &'static str,
        /// The time of the samples in it and its callees.
        total_ns: i64,
        /// The part of that in which a GPU waited, as in `host_functions`.
        idle_ns: i64,
    }
}

/// Of the samples whose innermost frame is the same.
#[derive(Clone, Copy, Default)]
struct Times {
    samples: i64,
    all: i64,
    running: i64,
    idle: i64,
}

impl Analysis {
    pub fn host_functions(&self) -> &[HostFunction] {
        self.cached_rows(|| {
            let (stacks, functions) = (&self.trace.stacks, self.functions());
            let mut rows = HashMap::<_, HostFunction>::default();
            for (frame, times) in
                self.frame_times().iter().enumerate().filter(|it| it.1.samples > 0)
            {
                let row = rows.entry(functions.own(frame).map(|own| stacks.name(own))).or_default();
                row.samples += times.samples;
                row.self_ns += times.all;
                row.running_ns += times.running;
                row.idle_ns += times.idle;
            }
            let (all, idle) =
                rows.values().fold((0, 0), |sum, it| (sum.0 + it.self_ns, sum.1 + it.idle_ns));
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|&(name, ref row)| (Reverse((row.idle_ns, row.self_ns)), name));
            let finish = |(name, row): (Option<&str>, HostFunction)| HostFunction {
                host_function: name.map(str::to_owned),
                percent: percent(row.self_ns, all),
                idle_percent: percent(row.idle_ns, idle),
                ..row
            };
            rows.into_iter().map(finish).collect()
        })
    }

    pub fn stack_tree(&self) -> &[StackNode] {
        self.cached_rows(|| {
            let (stacks, functions) = (&self.trace.stacks, self.functions());
            let mut times = self.frame_times().to_vec();
            for (frame, caller) in stacks.callers.iter().enumerate().rev() {
                let callee = times[frame];
                if let Some(caller) = caller.row().map(|caller| &mut times[caller]) {
                    (caller.all, caller.idle) =
                        (caller.all + callee.all, caller.idle + callee.idle);
                }
            }
            let (mut rows, mut row_of) = (Vec::<StackNode>::new(), vec![Link::NONE; times.len()]);
            for (frame, times) in times.iter().enumerate().filter(|it| it.1.all > 0) {
                let parent =
                    stacks.callers[frame].row().and_then(|it| row_of[it].row()).map(|it| &rows[it]);
                row_of[frame] = Link::to(rows.len());
                rows.push(StackNode {
                    id: rows.len() as i64 + 1,
                    parent_id: parent.map(|parent| parent.id),
                    depth: parent.map_or(0, |parent| parent.depth + 1),
                    frame: stacks.name(frame).to_owned(),
                    kind: functions.kind(frame).as_str(),
                    total_ns: times.all,
                    idle_ns: times.idle,
                });
            }
            rows
        })
    }

    /// Beside [`rtl_model::Stacks::frames`].
    fn frame_times(&self) -> &[Times] {
        self.cached_rows(|| {
            let stacks = &self.trace.stacks;
            let mut times = vec![Times::default(); stacks.callers.len()];
            for sample in self.working_threads().into_iter().flat_map(|it| stacks.of_thread(it)) {
                let times = &mut times[sample.frame as usize];
                times.samples += 1;
                times.all += sample.duration;
                times.running += i64::from(sample.running) * sample.duration;
            }
            for (_, sample) in self.idle_samples() {
                times[sample.frame as usize].idle += sample.duration;
            }
            times
        })
    }

    fn working_threads(&self) -> Vec<usize> {
        let stacks = &self.trace.stacks;
        let all = 0..stacks.threads.len();
        let mut working = self.mpi_threads().to_vec();
        working.extend(all.clone().filter(|&thread| stacks.threads[thread].ops > 0));
        working.extend(self.idle_samples().iter().map(|(_, sample)| sample.thread as usize));
        if working.is_empty() {
            let running = |thread| total(stacks.of_thread(thread).iter().filter(|it| it.running));
            let most = all.clone().map(running).max().unwrap_or(0);
            working.extend(all.filter(|&thread| running(thread) >= most / PARTS_OF_BUSIEST));
        }
        working.sort_unstable();
        working.dedup();
        working
    }
}

pub(crate) fn total<'a>(samples: impl IntoIterator<Item = &'a StackSample>) -> i64 {
    samples.into_iter().map(|sample| sample.duration).sum()
}
