//! The clocks of several hosts: put on one axis where the wall clock is known, and else kept apart.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use foldhash::HashMap;

use crate::assemble::MAX_TIME;
use crate::{Coverage, Gpu, Severity, Trace};

/// Two readings of the wall clock on one host, in one boot, agree better than this.
const SAME_BOOT_NS: u64 = 1_000_000_000;
const ALIGNED: &str = "hosts_aligned";

impl Trace {
    /// For each GPU, the place of the first GPU whose times compare with its own: both know the
    /// wall clock, or they are not known to be on different hosts.
    pub fn clocks(&self) -> Vec<usize> {
        // Of the first GPUs of the clocks so far: by its host, and the first to know the wall clock.
        let (mut by_host, mut dated) = (HashMap::default(), None);
        let of_gpu = |(place, gpu): (usize, &Gpu)| {
            let on_host = [None, gpu.host.clone()].map(|host| by_host.get(&host).copied());
            let others =
                [dated.filter(|_| gpu.unix_zero.is_some()), gpu.host.is_none().then_some(0)];
            let first = on_host.into_iter().chain(others).flatten().min().unwrap_or(place);
            if first == place {
                by_host.insert(gpu.host.clone(), place);
                dated = dated.or(gpu.unix_zero.and(Some(place)));
            }
            first
        };
        self.gpus.iter().enumerate().map(of_gpu).collect()
    }

    /// Whether the times of some host differ from those in its file.
    pub fn is_realigned(&self) -> bool {
        self.health.entries().iter().any(|finding| finding.code == ALIGNED)
    }

    /// Moves everything to the clock of the first GPU that knows the wall clock.
    pub(crate) fn align_clocks(
        &mut self,
        coverage: &mut [Coverage],
        missing: &mut [Vec<Range<i64>>],
    ) {
        let shifts = self.gpu_shifts();
        let moved = shifts.iter().filter(|&&shift| shift != 0).count();
        if moved > 0 {
            self.shift(&shifts, coverage);
            for (times, &shift) in missing.iter_mut().zip(&shifts) {
                times.iter_mut().for_each(|time| shift_range(time, shift));
            }
        }
        self.health.retain(|finding| finding.code != "several_hosts");
        self.health.record(
            ALIGNED,
            Severity::Info,
            moved as u64,
            "The times of GPUs on other hosts were moved to the first host's clock, by the wall \
             clock. They agree as well as the hosts' wall clocks did.",
        );
        let clocks = self.clocks();
        self.health.record(
            "several_hosts",
            Severity::Warning,
            clocks.iter().filter(|&&clock| clock != 0).count() as u64,
            "GPUs are on hosts whose clocks the trace does not relate, so times compare only within \
             a host. Each host's time counts from its own first op, and the span is the longest host's.",
        );
    }

    fn gpu_shifts(&mut self) -> Vec<i64> {
        let Some(reference) = self.gpus.iter().find_map(|gpu| gpu.unix_zero) else {
            return Vec::new();
        };
        let mut boots: HashMap<_, Vec<i64>> = HashMap::default();
        let shift = |gpu: &mut Gpu| {
            let Some(zero) = gpu.unix_zero else { return 0 };
            gpu.unix_zero = Some(reference);
            let boots = boots.entry(gpu.host.clone()).or_default();
            let known = boots.iter().copied().find(|known| known.abs_diff(zero) < SAME_BOOT_NS);
            boots.extend(known.is_none().then_some(zero));
            known.unwrap_or(zero).saturating_sub(reference)
        };
        self.gpus.iter_mut().map(shift).collect()
    }

    /// A process moves with the GPU that it launched on, or else with its file's first.
    fn shift(&mut self, of_gpu: &[i64], coverage: &mut [Coverage]) {
        let mut of_process = HashMap::default();
        // The first start and the shift of each of a file's GPUs.
        let mut of_source = vec![Vec::new(); self.sources.len()];
        for (gpu, &shift) in self.gpus.iter().zip(of_gpu) {
            let threads = gpu.ops.clone().filter_map(|op| self.thread_of(op));
            of_process.extend(threads.map(|thread| ((thread.source, thread.pid), shift)));
            for &source in &gpu.sources {
                of_process.extend(gpu.pid.map(|pid| ((source, Some(pid)), shift)));
                of_source[source].push((self.ops.start[gpu.ops.start], shift));
            }
        }
        let shift_of = |source: usize, pid: Option<i64>| {
            let of_file = of_source[source].first().map_or(0, |&(_, shift)| shift);
            of_process.get(&(source, pid)).copied().unwrap_or(of_file)
        };
        for (source, coverage) in coverage.iter_mut().enumerate() {
            // The windows are on the launcher's clock, which is that of the ops within them.
            let is_within =
                |(start, _): &&(i64, i64)| coverage.windows.iter().any(|it| it.contains(start));
            match of_source[source].iter().filter(is_within).min_by_key(|(start, _)| start) {
                Some(&(_, shift)) => {
                    coverage.windows.iter_mut().for_each(|it| shift_range(it, shift))
                }
                None => coverage.windows.clear(),
            }
            for pause in &mut coverage.pauses {
                shift_range(&mut pause.time, shift_of(source, pause.pid));
            }
        }

        let of_thread: Vec<_> = self.threads.iter().map(|it| shift_of(it.source, it.pid)).collect();
        let of_op =
            self.gpus.iter().zip(of_gpu).flat_map(|(gpu, &it)| gpu.ops.clone().map(move |_| it));
        let ops = Arc::make_mut(&mut self.ops);
        shift_columns([&mut ops.start, &mut ops.end], of_op);
        let calls = Arc::make_mut(&mut self.calls);
        let of_call = calls.thread.iter().map(|&thread| of_thread[thread as usize]);
        shift_columns([&mut calls.start, &mut calls.end], of_call);
        let markers = Arc::make_mut(&mut self.markers);
        let of_marker = markers.thread.iter().map(|&thread| of_thread[thread as usize]);
        shift_columns([&mut markers.start, &mut markers.end], of_marker);
        let samples = Arc::make_mut(&mut self.samples);
        let of_sample = samples.gpu.iter().map(|number| {
            self.gpus.binary_search_by_key(number, |gpu| gpu.number).map_or(0, |gpu| of_gpu[gpu])
        });
        shift_columns([&mut samples.time], of_sample);
        let stacks = Arc::make_mut(&mut self.stacks);
        for sample in &mut stacks.samples {
            let thread = stacks.threads[sample.thread as usize].thread;
            let time = sample.time.saturating_add(shift_of(thread.source, thread.pid));
            sample.time = time.clamp(-MAX_TIME, MAX_TIME);
        }
    }
}

fn shift_range(time: &mut Range<i64>, by: i64) {
    let shifted = |at: i64| if at == i64::MIN { at } else { at.saturating_add(by) };
    *time = shifted(time.start)..shifted(time.end);
}

fn shift_columns<const N: usize>(
    columns: [&mut ScalarBuffer<i64>; N],
    shifts: impl Iterator<Item = i64> + Clone,
) {
    for column in columns {
        let shifted = |(time, by): (&i64, i64)| time.saturating_add(by).clamp(-MAX_TIME, MAX_TIME);
        *column = column.iter().zip(shifts.clone()).map(shifted).collect();
    }
}
