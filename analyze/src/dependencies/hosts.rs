//! Groups threads into hosts: those of one process that launch on the same GPUs.
//!
//! No trace records how such threads hand work to each other, as PyTorch's main thread and its
//! backward thread do. So they count as one, in the order of their times.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use rtl_model::Trace;

use crate::host::is_runtime;

/// An op that starts this long before its launch has another clock than the host's.
const MAX_SKEW_NS: i64 = 50_000;
/// If this percentage of the ops do, no launch is believed.
const MAX_SKEWED_PERCENT: usize = 1;

#[derive(Default)]
pub(crate) struct Hosts {
    pub(crate) all: Vec<Host>,
    pub(crate) of_thread: Vec<Option<usize>>,
    /// For the ops that have no launch.
    of_gpu: Vec<Option<usize>>,
    /// Whether launches are ignored, since ops start before them.
    pub(crate) clocks_disagree: bool,
}

#[derive(Default)]
pub(crate) struct Host {
    /// Its calls of the runtime, by start.
    pub(crate) calls: Vec<u32>,
    /// The first op of each launch, by the launch's start.
    pub(crate) launches: Vec<u32>,
}

impl Hosts {
    pub(super) fn of(trace: &Trace) -> Self {
        let Trace { ops, calls, .. } = trace;
        let of_gpu = |gpu: usize| {
            let (mut by_thread, mut skewed) = (BTreeMap::<_, Vec<_>>::new(), 0);
            let (mut last_call, mut thread, mut own) = (None, None, &mut Vec::new());
            for op in trace.recorded.ops(gpu) {
                let call = launch_of(trace, op);
                skewed += usize::from(call.is_none() && ops.call[op].is_some());
                if let Some(call) = call.filter(|_| call != last_call) {
                    if thread.replace(calls.thread[call]) != thread {
                        own = by_thread.entry(calls.thread[call] as usize).or_default();
                    }
                    own.push(op as u32);
                }
                last_call = call;
            }
            (by_thread, skewed)
        };
        let (launches, skewed): (Vec<_>, Vec<_>) =
            (0..trace.gpus.len()).into_par_iter().map(of_gpu).unzip();
        let mut this = Self {
            of_thread: vec![None; trace.threads.len()],
            of_gpu: vec![None; trace.gpus.len()],
            clocks_disagree: skewed.iter().sum::<usize>() * 100 > ops.id.len() * MAX_SKEWED_PERCENT,
            ..Self::default()
        };
        if !this.clocks_disagree {
            this.group(trace, launches);
            this.add_calls(trace);
        }
        this
    }

    /// `launches` are by GPU and thread.
    fn group(&mut self, trace: &Trace, launches: Vec<BTreeMap<usize, Vec<u32>>>) {
        let process = |thread: usize| (trace.threads[thread].source, trace.threads[thread].pid);
        // Each thread's way to the one that stands for its host.
        let mut leads = Vec::from_iter(0..trace.threads.len());
        let leader = |leads: &[usize], thread: usize| {
            let way =
                std::iter::successors(Some(thread), |&it| Some(leads[it]).filter(|&up| up != it));
            way.last().unwrap_or(thread)
        };
        for threads in &launches {
            let mut firsts = HashMap::default();
            for &thread in threads.keys() {
                let first = *firsts.entry(process(thread)).or_insert(thread);
                let own = leader(&leads, thread);
                leads[own] = leader(&leads, first);
            }
        }
        let (mut places, mut of_process) = (HashMap::default(), HashMap::default());
        for (gpu, threads) in launches.into_iter().enumerate() {
            for (thread, mut own) in threads {
                let host = *places.entry(leader(&leads, thread)).or_insert(self.all.len());
                self.all.resize_with(places.len(), Host::default);
                self.all[host].launches.append(&mut own);
                self.of_thread[thread] = Some(host);
                self.of_gpu[gpu].get_or_insert(host);
                let only = of_process.entry(process(thread)).or_insert(Some(host));
                *only = only.filter(|&only| only == host);
            }
        }
        // A thread that launches nothing may still wait for results, and then order the next work.
        for (thread, host) in self.of_thread.iter_mut().enumerate() {
            *host = host.or_else(|| *of_process.get(&process(thread))?);
        }
    }

    fn add_calls(&mut self, trace: &Trace) {
        let calls = &*trace.calls;
        let is_runtime = Vec::from_iter(calls.name.values().map(is_runtime));
        for (call, key) in calls.name.keys().iter().enumerate() {
            if let Some(host) = self.of_thread[calls.thread[call] as usize]
                && key.row().is_some_and(|key| is_runtime[key])
            {
                self.all[host].calls.push(call as u32);
            }
        }
        self.all.par_iter_mut().for_each(|host| {
            host.calls.sort_by_key(|&call| calls.start[call as usize]);
            let time = |&op: &u32| launched_at(trace, op as usize);
            if !host.launches.iter().map(time).is_sorted_by(|a, b| a < b) {
                host.launches.sort_by_cached_key(|op| (time(op), *op));
                host.launches.dedup_by_key(|&mut op| trace.ops.call[op as usize]);
            }
        });
    }

    /// The call that launched `op`, if its time can be believed.
    #[inline]
    pub(crate) fn launch(&self, trace: &Trace, op: usize) -> Option<usize> {
        launch_of(trace, op).filter(|_| !self.clocks_disagree)
    }

    #[inline(always)]
    pub(crate) fn of_op(&self, trace: &Trace, gpu: usize, op: usize) -> Option<usize> {
        let of_call = |call: usize| self.of_thread[trace.calls.thread[call] as usize];
        self.launch(trace, op).map_or(self.of_gpu[gpu], of_call)
    }
}

impl Host {
    /// The first launch that starts at `time` or later, by its place.
    pub(crate) fn launch_from(&self, trace: &Trace, time: i64) -> usize {
        self.launches.partition_point(|&op| launched_at(trace, op as usize) < time)
    }
}

#[inline]
fn launch_of(trace: &Trace, op: usize) -> Option<usize> {
    trace.ops.call[op]
        .row()
        .filter(|&call| trace.calls.start[call] - trace.ops.start[op] <= MAX_SKEW_NS)
}

/// With no launch in the trace, an op may have been launched at any earlier time.
#[inline]
pub(crate) fn launched_at(trace: &Trace, op: usize) -> i64 {
    launch_of(trace, op).map_or(i64::MIN, |call| trace.calls.start[call])
}
