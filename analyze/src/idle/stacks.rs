//! Names the function in which the host spent idle time, by the samples that fall within gaps.

use foldhash::HashMap;
use itertools::Itertools;
use rtl_model::{Gap, StackSample, Thread};

use super::cause::{Cause, Judge};
use super::{IdleTotal, Judged};
use crate::Analysis;
use crate::stacks::{Leading, total};

/// A cause and a place, as in `idle_totals`.
pub(crate) type Row = (&'static str, Option<&'static str>);

#[derive(Default)]
struct Launchers {
    threads: HashMap<Thread, usize>,
    /// By file and process, the thread that launched most. An export may have lost its ops' process,
    /// which does no harm if only one launched any.
    processes: HashMap<(usize, Option<i64>), usize>,
}

impl Analysis {
    pub(super) fn name_host_functions(&self, totals: &mut [IdleTotal]) {
        for row in totals {
            let own = self.idle_samples().iter().filter(|(of, _)| *of == (row.cause, row.graph));
            (row.host_function, row.host_function_percent) = self
                .leading_during(row.idle_ns, own.map(|(_, sample)| sample))
                .map(|it| (it.function, it.percent))
                .unzip();
        }
    }

    pub(super) fn function_in(&self, judged: &Judged) -> Option<Leading> {
        let samples = if is_hosts(judged.cause) {
            self.samples_in(self.launching_threads(), judged.gap)
        } else {
            &[]
        };
        self.leading_during(judged.gap.length(), samples.iter())
    }

    /// The samples of a thread while a GPU waited for it, once for each GPU.
    pub(crate) fn idle_samples(&self) -> &[(Row, StackSample)] {
        self.cached_rows(|| {
            if self.trace.stacks.samples.is_empty() {
                return Vec::new();
            }
            let (judge, launchers, mut found) =
                (Judge::new(self), self.launching_threads(), Vec::new());
            for gpu in 0..self.trace.gpus.len() {
                for gap in self.trace.idle_gaps(gpu) {
                    let (cause, place) = judge.judge(gpu, gap);
                    let samples =
                        if is_hosts(cause) { self.samples_in(launchers, gap) } else { &[] };
                    found.extend(samples.iter().map(|&it| ((cause.as_str(), place.as_str()), it)));
                }
            }
            found
        })
    }

    /// Samples say nothing of a time of which they missed most.
    fn leading_during<'a>(
        &self,
        idle_ns: i64,
        samples: impl Iterator<Item = &'a StackSample> + Clone,
    ) -> Option<Leading> {
        (total(samples.clone()) > idle_ns / 4 * 3).then(|| self.leading_function(samples)).flatten()
    }

    /// Those of the thread that launched the op after `gap`.
    fn samples_in(&self, launchers: &Launchers, gap: Gap) -> &[StackSample] {
        let trace = &self.trace;
        let thread = match trace.thread_of(gap.next).filter(|thread| thread.tid.is_some()) {
            Some(thread) => launchers.threads.get(thread),
            None => launchers.processes.get(&(trace.source_of(gap.next), trace.pid_of(gap.next))),
        };
        let samples = thread.map_or(&[][..], |&thread| trace.stacks.of_thread(thread));
        let before = |time| samples.partition_point(|sample| sample.time < time);
        &samples[before(gap.start)..before(gap.end)]
    }

    fn launching_threads(&self) -> &Launchers {
        self.cached(|| {
            let mut threads = Vec::from_iter(self.trace.stacks.threads.iter().zip(0..));
            threads.sort_by_key(|(it, _)| it.ops);
            let launching = threads.iter().filter(|(it, _)| it.ops > 0);
            let mut processes: HashMap<_, _> =
                launching.map(|&(it, at)| ((it.thread.source, it.thread.pid), at)).collect();
            let by_file = processes.iter().map(|(&(file, _), &at)| (file, at)).into_group_map();
            let alone = by_file.into_iter().filter(|(_, threads)| threads.len() == 1);
            processes.extend(alone.map(|(file, threads)| ((file, None), threads[0])));
            Launchers {
                processes,
                threads: threads.iter().map(|&(it, at)| (it.thread, at)).collect(),
            }
        })
    }
}

fn is_hosts(cause: Cause) -> bool {
    !matches!(cause, Cause::LaunchDelay | Cause::NoRequests)
}
