//! Time in MPI, by rank and function, and the ranks that the others wait for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rtl_model::StackSample;

use super::functions::mpi_function;
use super::total;
use crate::Analysis;
use crate::distribution::{percent, percentile};
use crate::tables::table;

/// A rank is late if it is waited for during so much of its time and in so many samples, and so many
/// times as long as the median of the others.
const LATE_PERCENT: f64 = 10.0;
const LATE_SAMPLES: usize = 20;
const LATE_FACTOR: f64 = 3.0;

table! {
    /// One row per rank and function of MPI in `host_samples`, by rank and then largest first.
    pub struct MpiCall in "mpi_calls" {
        /// As in `mpi_ranks`.
        rank: Option<i64>,
        /// Process.
        pid: Option<i64>,
        /// Such as `MPI_Allreduce`; NULL in the library where no such frame is left on the stack.
        name: Option<String>,
        /// How many samples.
        samples: i64,
        /// The time that they stand for.
        total_ns: i64,
        /// `total_ns` as a percentage of `mpi_ranks.sampled_ns`.
        percent: Option<f64>,
    }
}

table! {
    /// One row per process that `host_samples` shows in MPI, or that is a rank beside one. It is about
    /// the thread that was in MPI's functions longest.
    pub struct MpiRank in "mpi_ranks" {
        /// From the process's environment.
        rank: Option<i64>,
        /// Process.
        pid: Option<i64>,
        /// The GPU on which it launched most ops. Ranks may share one.
        gpu: Option<i64>,
        /// The time that the thread's samples stand for.
        sampled_ns: i64,
        /// The part of that in MPI.
        mpi_ns: i64,
        /// `mpi_ns` as a percentage of `sampled_ns`.
        mpi_percent: Option<f64>,
        /// The time in which it was outside MPI, while most other ranks were in a function other
        /// than `MPI_Init`.
        awaited_ns: i64,
        /// `awaited_ns` as a percentage of `sampled_ns`.
        awaited_percent: Option<f64>,
        /// Whether that is 10% or more, in 20 samples, and three times the median of the other ranks'.
        late: bool,
        /// For a late rank, the innermost function that has a third of `awaited_ns`.
        host_function: Option<String>,
        /// Its percentage of that, with its callees.
        host_function_percent: Option<f64>,
    }
}

impl Analysis {
    pub fn mpi_calls(&self) -> &[MpiCall] {
        self.cached_rows(|| {
            let (stacks, functions, mut rows) = (&self.trace.stacks, self.functions(), Vec::new());
            for &place in self.mpi_threads() {
                let (thread, samples) = (stacks.threads[place], stacks.of_thread(place));
                let mut calls = BTreeMap::<_, (i64, i64)>::new();
                for sample in samples {
                    let Some(frame) = functions.mpi(sample.frame as usize) else { continue };
                    let (count, ns) = calls.entry(mpi_function(stacks.name(frame))).or_default();
                    (*count, *ns) = (*count + 1, *ns + sample.duration);
                }
                let (first, sampled_ns) = (rows.len(), total(samples));
                rows.extend(calls.into_iter().map(|(name, (samples, total_ns))| MpiCall {
                    rank: thread.rank,
                    pid: thread.thread.pid,
                    name: name.map(str::to_owned),
                    samples,
                    total_ns,
                    percent: percent(total_ns, sampled_ns),
                }));
                rows[first..].sort_by_key(|row| Reverse(row.total_ns));
            }
            rows
        })
    }

    pub fn mpi_ranks(&self) -> &[MpiRank] {
        self.cached_rows(|| {
            let (stacks, functions) = (&self.trace.stacks, self.functions());
            let in_mpi = |sample: &&StackSample| functions.mpi(sample.frame as usize).is_some();
            let (awaited, gpus) = (self.awaited_samples(), self.gpus_of_ranks());
            let times: Vec<_> = awaited.iter().map(total).collect();
            let row = |(at, &place): (usize, &usize)| {
                let (thread, samples) = (stacks.threads[place], stacks.of_thread(place));
                let (sampled_ns, mpi_ns) = (total(samples), total(samples.iter().filter(in_mpi)));
                let (awaited_ns, awaited_percent) = (times[at], percent(times[at], sampled_ns));
                let usual = percentile(&mut [&times[..at], &times[at + 1..]].concat(), 50);
                let late = awaited_percent >= Some(LATE_PERCENT)
                    && awaited[at].len() >= LATE_SAMPLES
                    && usual.is_some_and(|usual| awaited_ns as f64 >= LATE_FACTOR * usual);
                let leading = late.then(|| self.leading_function(&awaited[at])).flatten();
                let (host_function, host_function_percent) =
                    leading.map(|it| (it.function, it.percent)).unzip();
                MpiRank {
                    rank: thread.rank,
                    pid: thread.thread.pid,
                    gpu: gpus.get(&(thread.thread.source, thread.thread.pid)).copied(),
                    sampled_ns,
                    mpi_ns,
                    mpi_percent: percent(mpi_ns, sampled_ns),
                    awaited_ns,
                    awaited_percent,
                    late,
                    host_function,
                    host_function_percent,
                }
            };
            self.mpi_threads().iter().enumerate().map(row).collect()
        })
    }

    /// The thread of each row of `mpi_ranks`, as a place in [`rtl_model::Stacks::threads`].
    pub(super) fn mpi_threads(&self) -> &[usize] {
        self.cached_rows(|| {
            let (stacks, functions) = (&self.trace.stacks, self.functions());
            let is_call = |frame| {
                functions.mpi(frame).is_some_and(|it| mpi_function(stacks.name(it)).is_some())
            };
            let is_call: Vec<_> = (0..stacks.callers.len()).map(is_call).collect();
            // By rank and process: the time in MPI, the ops, the time sampled, and the thread.
            let mut best = BTreeMap::new();
            for (place, it) in stacks.threads.iter().enumerate() {
                let samples = stacks.of_thread(place);
                let in_calls = total(samples.iter().filter(|it| is_call[it.frame as usize]));
                let claim = (in_calls, it.ops, total(samples), place);
                let known = best.entry((it.rank, it.thread.source, it.thread.pid)).or_insert(claim);
                *known = claim.max(*known);
            }
            // The latest rank may never be seen in MPI. Its shell or wrapper has its number too.
            let mut threads = Vec::new();
            let has_mpi = best.values().any(|claim| claim.0 > 0);
            let best: Vec<_> =
                best.into_iter().filter(|(_, claim)| has_mpi && claim.2 > 0).collect();
            for processes in best.chunk_by(|a, b| a.0.0 == b.0.0) {
                let claims = || processes.iter().map(|&(_, claim)| claim);
                let seen =
                    Vec::from_iter(claims().filter(|claim| claim.0 > 0).map(|claim| claim.3));
                let running = |place| total(stacks.of_thread(place).iter().filter(|it| it.running));
                let unseen = claims()
                    .map(|claim| claim.3)
                    .max_by_key(|&it| (stacks.threads[it].ops, running(it)));
                threads.extend(unseen.filter(|_| seen.is_empty() && processes[0].0.0.is_some()));
                threads.extend(seen);
            }
            threads
        })
    }

    /// For each rank, its samples outside MPI while most of the other ranks were waiting in it.
    fn awaited_samples(&self) -> Vec<Vec<StackSample>> {
        let (stacks, functions) = (&self.trace.stacks, self.functions());
        let ranks = || self.mpi_threads().iter().map(|&place| stacks.of_thread(place));
        let mpi = |sample: &StackSample| functions.mpi(sample.frame as usize);
        let waits =
            |frame| !mpi_function(stacks.name(frame)).is_some_and(|it| it.starts_with("MPI_Init"));
        // From each time on: how many ranks were sampled, and how many of them waited.
        let edges = ranks().flatten().flat_map(|sample| {
            let waiting = i32::from(mpi(sample).is_some_and(waits));
            [(sample.time, 1, waiting), (sample.time + sample.duration, -1, -waiting)]
        });
        let mut counts: Vec<_> = edges.collect();
        counts.sort_unstable();
        for at in 1..counts.len() {
            (counts[at].1, counts[at].2) =
                (counts[at].1 + counts[at - 1].1, counts[at].2 + counts[at - 1].2);
        }
        let is_awaited = |sample: &StackSample| {
            let (_, sampled, waiting) =
                counts[counts.partition_point(|it| it.0 <= sample.time) - 1];
            mpi(sample).is_none() && 2 * waiting >= sampled
        };
        ranks().map(|samples| samples.iter().copied().filter(is_awaited).collect()).collect()
    }

    /// By file and process.
    fn gpus_of_ranks(&self) -> HashMap<(usize, Option<i64>), i64> {
        let (trace, mut counts) = (&self.trace, HashMap::<_, i64>::default());
        for gpu in trace.gpus.iter().filter(|_| !self.mpi_threads().is_empty()) {
            for op in gpu.ops.clone() {
                *counts
                    .entry(((trace.source_of(op), trace.pid_of(op)), gpu.number))
                    .or_default() += 1;
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&((_, gpu), count)| (count, Reverse(gpu)));
        counts.into_iter().map(|(found, _)| found).collect()
    }
}
