//! When each GPU's work was being recorded. Outside those stretches, time is neither busy nor idle.
//!
//! Like the run as a whole, a stretch lasts from its first op's start to its last op's end: what a GPU
//! did between a resume and the first recorded op is as unknown as the pause itself.
//!
//! Pauses are known from the windows of `rtl trace`, from `roctxProfilerPause`, and from
//! `--collection-period`, which only rocprofv3's JSON records. Recordings are told apart by
//! PyTorch's windows, or as processes that were never active together. Work that was filtered out
//! shows as a launch without its kernel, a skipped dispatch id, or a queue's first op that waits
//! for over 1 ms behind nothing. Ops from before the profiler's window, or ten minutes from their
//! launch, count in kernel totals alone.

mod breaks;
mod leftovers;
mod outliers;
mod pauses;

use std::ops::Range;

use rayon::prelude::*;

use crate::{Gpu, Health, Ops, Severity, Trace};

/// What a file says about when it was recording.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// When recording was on, ascending. Empty where the file does not say.
    pub windows: Vec<Range<i64>>,
    pub pauses: Vec<Pause>,
    /// A GPU, by its id in the file, and a time from which its work is known to be left out.
    pub missing: Vec<(i32, Range<i64>)>,
}

/// One process turned its recording off, and on again.
#[derive(Clone, Debug)]
pub struct Pause {
    pub pid: Option<i64>,
    pub time: Range<i64>,
}

impl Coverage {
    /// The `window` rows that `rtl trace` puts in its metadata: `START..END`, or `START..`.
    pub fn windows_in(metadata: &[(String, String)]) -> Vec<Range<i64>> {
        let window = |(_, value): &(String, String)| {
            let (start, end) = value.split_once("..")?;
            Some(start.parse().ok()?..end.parse().unwrap_or(i64::MAX))
        };
        metadata.iter().filter(|(tag, _)| tag == "window").filter_map(window).collect()
    }
}

/// The time between two ops in which a GPU ran nothing that was recorded.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub start: i64,
    /// The start of `next`, and later than `start`.
    pub end: i64,
    /// The op that ended last before it.
    pub previous: usize,
    pub next: usize,
}

impl Gap {
    pub fn length(self) -> i64 {
        self.end - self.start
    }
}

impl Ops {
    /// The gaps among `rows`, which are of one GPU, whether they were recorded or not.
    #[inline]
    pub fn gaps(&self, rows: Range<usize>) -> impl Iterator<Item = Gap> {
        let (mut previous, mut covered) = (rows.start, self.end[rows.start]);
        let later = rows.start + 1..rows.end.max(rows.start + 1);
        let spans = self.start[later.clone()].iter().zip(&self.end[later.clone()]);
        later.zip(spans).filter_map(move |(next, (&start, &end))| {
            let gap = Gap { start: covered, end: start, previous, next };
            if end >= covered {
                (previous, covered) = (next, end);
            }
            (gap.start < gap.end).then_some(gap)
        })
    }
}

/// In its methods, `gpu` is a place in [`Trace::gpus`].
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    gpus: Vec<Stretches>,
    /// The rows of ops that were launched before recording began, ascending.
    leftovers: Vec<usize>,
    /// The rows of ops whose times cannot be right, ascending.
    misplaced: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Stretches {
    ops: Range<usize>,
    /// Ascending and apart. Never empty.
    times: Vec<Range<i64>>,
    /// The length of all before each.
    before: Vec<i64>,
}

impl Stretches {
    /// `holes` are ascending, and lie between the ops.
    fn new(ops: &Ops, rows: Range<usize>, holes: &[Range<i64>]) -> Self {
        let last_end = ops.end[rows.clone()].iter().copied().max().unwrap_or(0);
        let starts = [ops.start[rows.start]].into_iter().chain(holes.iter().map(|hole| hole.end));
        let ends = holes.iter().map(|hole| hole.start).chain([last_end]);
        let times: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();
        let add = |sum: &mut i64, time: &Range<i64>| {
            Some(std::mem::replace(sum, *sum + (time.end - time.start)))
        };
        Self { ops: rows, before: times.iter().scan(0, add).collect(), times }
    }

    /// How much was recorded up to `time`.
    fn until(&self, time: i64) -> i64 {
        let begun = self.times.partition_point(|stretch| stretch.start <= time);
        begun.checked_sub(1).map_or(0, |last| {
            self.before[last] + (time.min(self.times[last].end) - self.times[last].start)
        })
    }
}

impl Recorded {
    /// Ascending, and at least one.
    pub fn stretches(&self, gpu: usize) -> &[Range<i64>] {
        &self.gpus[gpu].times
    }

    /// From the start of the first stretch to the end of the last.
    pub fn extent(&self, gpu: usize) -> Range<i64> {
        let times = self.stretches(gpu);
        times[0].start..times[times.len() - 1].end
    }

    /// The times between the stretches.
    pub fn holes(&self, gpu: usize) -> impl Iterator<Item = Range<i64>> {
        self.stretches(gpu).array_windows().map(|[before, after]| before.end..after.start)
    }

    /// The rows of the ops that lie in the stretches: all of the GPU's, but for those from before
    /// the profiler's window or with a wrong clock. Never empty.
    pub fn ops(&self, gpu: usize) -> Range<usize> {
        self.gpus[gpu].ops.clone()
    }

    /// How much of the time from `start` to `end` was recorded.
    pub fn within(&self, gpu: usize, start: i64, end: i64) -> i64 {
        (self.gpus[gpu].until(end) - self.gpus[gpu].until(start)).max(0)
    }

    /// The rows of ops that were launched before recording began, or whose times cannot be right.
    pub fn strays(&self) -> impl Iterator<Item = usize> {
        self.leftovers.iter().chain(&self.misplaced).copied()
    }

    /// What is left of it in `narrowed`, which has the ops of `whole` that `keep` marks. Time in
    /// which the GPU ran, or waited for, an op that is not kept becomes unrecorded.
    pub(crate) fn of_subset(
        whole: &Trace,
        keep: &[bool],
        kept: &[usize],
        narrowed: &Trace,
    ) -> Self {
        let (old, ops) = (&whole.recorded, &narrowed.ops);
        let places = |rows: &[usize]| {
            rows.iter().filter_map(|row| kept.binary_search(row).ok()).collect::<Vec<_>>()
        };
        let of_gpu = |gpu: &Gpu| {
            let place = whole.gpu_of(kept[gpu.ops.start]);
            let kept_before = |row| kept.partition_point(|&op| op < row);
            let inside = kept_before(old.ops(place).start)..kept_before(old.ops(place).end);
            let rows = if inside.is_empty() { gpu.ops.clone() } else { inside };
            let mut idle = whole.idle_gaps(place).peekable();
            let hole = |gap: Gap| {
                let next = kept[gap.next];
                while idle.next_if(|idle| idle.next < next).is_some() {}
                let own = idle.peek().filter(|idle| idle.next == next && keep[next - 1]);
                let end = own.map_or(gap.end, |idle| idle.start.min(gap.end));
                (gap.start < end).then_some(gap.start..end)
            };
            let holes: Vec<_> = ops.gaps(rows.clone()).filter_map(hole).collect();
            Stretches::new(ops, rows, &holes)
        };
        Self {
            gpus: narrowed.gpus.par_iter().map(of_gpu).collect(),
            leftovers: places(&old.leftovers),
            misplaced: places(&old.misplaced),
        }
    }
}

impl Trace {
    /// The gaps in which a GPU is known to have been idle, in order.
    #[inline]
    pub fn idle_gaps(&self, gpu: usize) -> impl Iterator<Item = Gap> {
        self.idle_gaps_after(gpu, self.recorded.ops(gpu).start)
    }

    /// The rest of [`Self::idle_gaps`], from the one with this [`Gap::previous`] on.
    #[inline]
    pub fn idle_gaps_after(&self, gpu: usize, previous: usize) -> impl Iterator<Item = Gap> {
        let (stretches, mut at) = (self.recorded.stretches(gpu), 0);
        let mut stretch = stretches[0].clone();
        self.ops.gaps(previous..self.recorded.ops(gpu).end).filter_map(move |gap| {
            while stretch.end < gap.end {
                at += 1;
                stretch = stretches[at].clone();
            }
            let start = gap.start.max(stretch.start);
            (start < gap.end).then_some(Gap { start, ..gap })
        })
    }

    /// Whether `op` belongs to work that was under way when recording began.
    #[inline]
    pub fn launched_before_recording(&self, op: usize) -> bool {
        self.recorded.leftovers.binary_search(&op).is_ok()
    }

    /// What an export or a store must keep for its GPU to have the same stretches again.
    pub fn unrecorded(&self, gpu: usize) -> Vec<Range<i64>> {
        let has_earlier_ops = self.recorded.ops(gpu).start > self.gpus[gpu].ops.start;
        let before = has_earlier_ops.then(|| i64::MIN..self.recorded.extent(gpu).start);
        before.into_iter().chain(self.recorded.holes(gpu)).collect()
    }

    /// Finds the stretches again, from what [`Self::unrecorded`] gave for each GPU.
    pub fn set_unrecorded(&mut self, missing: &[Vec<Range<i64>>]) {
        let health = self.health.clone();
        self.find_recorded(&[], missing);
        self.health = health;
    }

    /// Sets [`Self::recorded`]. `coverage` is beside [`Self::sources`], and `missing` beside
    /// [`Self::gpus`]: it stands for [`Coverage::missing`].
    pub fn find_recorded(&mut self, coverage: &[Coverage], missing: &[Vec<Range<i64>>]) {
        let sources = pauses::Sources::of(self, coverage);
        let outliers = outliers::Outliers::of(self);
        let of_gpu = |(place, gpu): (usize, &Gpu)| {
            let missing = missing.get(place).map_or(&[][..], Vec::as_slice);
            let timely = &outliers.timely[place];
            let rows =
                leftovers::after_start(&self.ops, timely.clone(), sources.start(gpu, missing));
            let pauses = sources.pauses(gpu);
            let find = |missing: &[Range<i64>]| {
                let (holes, causes) = breaks::find(self, rows.clone(), &pauses, missing);
                (Stretches::new(&self.ops, rows.clone(), &holes), causes)
            };
            let (mut stretches, mut causes) = find(missing);
            let unlaunched = leftovers::unlaunched(self, rows.clone(), &stretches.times);
            if !sources.has_windows(gpu) {
                let before_host =
                    leftovers::gaps_before_first_call(self, rows.clone(), &unlaunched);
                if !before_host.is_empty() {
                    (stretches, causes) = find(&[missing, &before_host].concat());
                }
            }
            let leftovers = Vec::from_iter((timely.start..rows.start).chain(unlaunched));
            (stretches, (leftovers, causes))
        };
        let (gpus, (leftovers, causes)): (_, (Vec<_>, Vec<_>)) =
            self.gpus.par_iter().enumerate().map(of_gpu).unzip();
        let mut found = Health::default();
        causes.iter().flatten().for_each(|cause| cause.record(&mut found));
        outliers.record(&mut found);
        self.recorded =
            Recorded { gpus, leftovers: leftovers.concat(), misplaced: outliers.misplaced };
        found.record(
            "launched_before_recording",
            Severity::Info,
            self.recorded.leftovers.len() as u64,
            "Ops were launched before recording began. They count in kernel totals, but are in no \
             step and no comparison.",
        );
        // Captures of version 1 say that a pause looks like idle time.
        self.health.retain(|old| {
            let is_outdated = breaks::is_pause(old.code) && old.severity == Severity::Warning;
            !is_outdated && found.entries().iter().all(|new| new.code != old.code)
        });
        self.health.merge(&found);
    }
}
