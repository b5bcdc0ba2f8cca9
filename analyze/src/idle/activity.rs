//! What the host was doing while a GPU was idle.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use rtl_model::Gap;

use crate::Analysis;

/// A range that lasts this many times as long as a gap is about more than that gap.
const MAX_MARKER_GAPS: i64 = 4;

/// A call or a marker, a gap by its place in the list, and for how long the two overlap.
#[derive(Clone, Copy)]
pub(super) struct Overlap {
    pub(super) row: usize,
    pub(super) gap: usize,
    pub(super) ns: i64,
}

impl Analysis {
    /// Visits the calls during each of `gaps`, on the thread that launched the op after it.
    pub(super) fn calls_during(&self, gaps: &[Gap], visit: impl FnMut(Overlap)) {
        let (ops, calls) = (&self.trace.ops, &*self.trace.calls);
        let launcher = |gap: &Gap| ops.call[gap.next].row().map(|call| calls.thread[call] as usize);
        let spans = (&calls.thread[..], &calls.start[..], &calls.end[..]);
        self.overlaps(gaps, spans, launcher, |_, thread| Vec::from_iter(thread), |_| true, visit);
    }

    /// Visits the markers that are about each of `gaps`, in the process that launched the op after it.
    pub(super) fn markers_during(&self, gaps: &[Gap], mut visit: impl FnMut(Overlap)) {
        if gaps.is_empty() {
            return;
        }
        let (trace, markers) = (&self.trace, &*self.trace.markers);
        let steps: HashSet<_> = self.steps().iter().filter_map(|step| step.marker_id).collect();
        let mut has_markers = vec![false; trace.threads.len()];
        markers.thread.iter().for_each(|&thread| has_markers[thread as usize] = true);
        let mut marking = vec![Vec::new(); trace.sources.len()];
        for (place, thread) in trace.threads.iter().enumerate().filter(|it| has_markers[it.0]) {
            marking[thread.source].push((place, thread.pid));
        }
        let is_operator = |text| {
            crate::attribution::Label::of_marker(text).kind == rtl_model::FrameKind::Operator
        };
        let is_operator: Vec<_> = markers.name.values().map(is_operator).collect();
        let threads = |gpu: usize, pid: Option<i64>| {
            let of_files = trace.gpus[gpu].sources.iter().dedup().flat_map(|&it| &marking[it]);
            let own = of_files.filter(|(_, own)| own.zip(pid).is_none_or(|(a, b)| a == b));
            own.map(|&(thread, _)| thread).collect()
        };
        let says_something = |row: usize| {
            !markers.name.keys()[row].row().is_some_and(|key| is_operator[key])
                && !steps.contains(&markers.id[row])
        };
        let spans = (&markers.thread[..], &markers.start[..], &markers.end[..]);
        self.overlaps(
            gaps,
            spans,
            |gap| trace.pid_of(gap.next),
            threads,
            says_something,
            |it| {
                let length = markers.end[it.row] - markers.start[it.row];
                if length / MAX_MARKER_GAPS <= gaps[it.gap].length() {
                    visit(it);
                }
            },
        );
    }

    /// `threads_of` gives the threads that the gaps of a GPU and an owner concern.
    fn overlaps<Owner: Ord + Copy>(
        &self,
        gaps: &[Gap],
        (threads, starts, ends): (&[u32], &[i64], &[i64]),
        owner_of: impl Fn(&Gap) -> Owner,
        threads_of: impl Fn(usize, Owner) -> Vec<usize>,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(Overlap),
    ) {
        let mut in_order = Vec::from_iter(gaps.iter().enumerate());
        in_order.sort_by_key(|(_, gap)| gap.next);
        let mut lists = BTreeMap::<_, Vec<Span>>::new();
        for (place, gap) in in_order {
            let list = lists.entry((self.trace.gpu_of(gap.next), owner_of(gap))).or_default();
            list.push((gap.start, gap.end, place));
        }
        // A process that saved many files has a thread in each, so they share their lists.
        let mut near = vec![Vec::new(); self.trace.threads.len()];
        for (&(gpu, owner), gaps) in &lists {
            threads_of(gpu, owner)
                .into_iter()
                .for_each(|it| near[it].push(GapList { gaps, over: 0 }));
        }
        // For each thread, a time that has none of its gaps. Most rows lie in that of the row before.
        let mut clear = vec![(i64::MAX, i64::MIN); near.len()];
        for (row, ((&thread, &start), &end)) in threads.iter().zip(starts).zip(ends).enumerate() {
            let (from, to) = &mut clear[thread as usize];
            if *from <= start && end <= *to || !is_wanted(row) {
                continue;
            }
            (*from, *to) = (i64::MIN, i64::MAX);
            for list in &mut near[thread as usize] {
                let (earlier, later) = list.split_at(start);
                *from = earlier.last().map_or(*from, |&(_, end, _)| end.max(*from));
                *to = later.first().map_or(*to, |&(start, ..)| start.min(*to));
                for &(gap_start, gap_end, gap) in later.iter().take_while(|gap| gap.0 < end) {
                    visit(Overlap { row, gap, ns: end.min(gap_end) - start.max(gap_start) });
                }
            }
        }
    }
}

/// A gap's start, its end and its place.
type Span = (i64, i64, usize);

/// Those gaps of one GPU that concern one thread, ascending.
#[derive(Clone)]
struct GapList<'gaps> {
    gaps: &'gaps [Span],
    /// How many were over at the time last asked for. The next time is mostly near.
    over: usize,
}

impl GapList<'_> {
    /// The gaps that are over at `time`, and the others.
    #[inline]
    fn split_at(&mut self, time: i64) -> (&[Span], &[Span]) {
        let is_over = |gap: &Span| gap.1 <= time;
        let near = self.over.saturating_sub(2)..self.gaps.len().min(self.over + 3);
        self.over = match self.gaps[near.clone()].iter().filter(|gap| is_over(gap)).count() {
            0 => self.gaps[..near.start].partition_point(is_over),
            over if over < near.len() => near.start + over,
            _ => near.end + self.gaps[near.end..].partition_point(is_over),
        };
        self.gaps.split_at(self.over)
    }
}
