//! What the host was doing while a GPU was idle.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use rtl_model::Gap;

use super::Judged;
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
    pub(super) fn calls_during(&self, gaps: &[Judged], visit: impl FnMut(Overlap)) {
        let (ops, calls) = (&self.trace.ops, &*self.trace.calls);
        let launcher = |gap: &Gap| ops.call[gap.next].row().map(|call| calls.thread[call] as usize);
        let spans = (&calls.thread[..], &calls.start[..], &calls.end[..]);
        self.overlaps(gaps, spans, launcher, |_, thread| Vec::from_iter(thread), |_| true, visit);
    }

    /// Visits the markers that are about each of `gaps`, in the process that launched the op after it.
    pub(super) fn markers_during(&self, gaps: &[Judged], mut visit: impl FnMut(Overlap)) {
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
                if length / MAX_MARKER_GAPS <= gaps[it.gap].gap.length() {
                    visit(it);
                }
            },
        );
    }

    /// `threads_of` gives the threads that the gaps of a GPU and an owner concern.
    fn overlaps<Owner: Ord + Copy>(
        &self,
        gaps: &[Judged],
        (threads, starts, ends): (&[u32], &[i64], &[i64]),
        owner_of: impl Fn(&Gap) -> Owner,
        threads_of: impl Fn(usize, Owner) -> Vec<usize>,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(Overlap),
    ) {
        // There may be a gap for each op, so the lists hold only their places.
        let mut lists = BTreeMap::<_, Vec<u32>>::new();
        for (place, Judged { gap, .. }) in (0..).zip(gaps) {
            lists.entry((self.trace.gpu_of(gap.next), owner_of(gap))).or_default().push(place);
        }
        let gap_at = |&place: &u32| &gaps[place as usize].gap;
        lists.values_mut().for_each(|places| places.sort_by_key(|place| gap_at(place).next));
        // A process that saved many files has a thread in each, so they share their lists.
        let mut near = vec![Vec::new(); self.trace.threads.len()];
        for (&(gpu, owner), places) in &lists {
            threads_of(gpu, owner)
                .into_iter()
                .for_each(|it| near[it].push(GapList { places, over: 0 }));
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
                let (earlier, later) = list.split_at(|place| gap_at(place).end <= start);
                *from = earlier.last().map_or(*from, |place| gap_at(place).end.max(*from));
                *to = later.first().map_or(*to, |place| gap_at(place).start.min(*to));
                for place in later.iter().take_while(|place| gap_at(place).start < end) {
                    let ns = end.min(gap_at(place).end) - start.max(gap_at(place).start);
                    visit(Overlap { row, gap: *place as usize, ns });
                }
            }
        }
    }
}

/// Those gaps of one GPU that concern one thread, ascending.
#[derive(Clone)]
struct GapList<'gaps> {
    places: &'gaps [u32],
    /// How many were over at the time last asked for. The next time is mostly near.
    over: usize,
}

impl GapList<'_> {
    /// The gaps that are over, and the others.
    #[inline]
    fn split_at(&mut self, is_over: impl Fn(&u32) -> bool) -> (&[u32], &[u32]) {
        let near = self.over.saturating_sub(2)..self.places.len().min(self.over + 3);
        self.over = match self.places[near.clone()].iter().filter(|gap| is_over(gap)).count() {
            0 => self.places[..near.start].partition_point(is_over),
            over if over < near.len() => near.start + over,
            _ => near.end + self.places[near.end..].partition_point(is_over),
        };
        self.places.split_at(self.over)
    }
}
