//! Recorded time, and the clocks that it is on.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use crate::intervals::Union;
use crate::tables::table;
use crate::{Analysis, units};

/// Ten minutes. GPUs of one file that lie further apart have a wrong clock.
const MAX_BRIDGE_NS: i64 = 600_000_000_000;

table! {
    /// The stretches in which a GPU's work was being recorded, each from its first op to its last.
    /// Outside them time is neither busy nor idle. A GPU's add up to its `gpu_time.span_ns`.
    pub struct RecordedStretch in "recorded" {
        /// See `gpus`.
        gpu: i64,
        /// When it begins.
        start_ns: i64,
        /// When it ends: with the trace, at a pause, or before work that the file or a selection leaves out.
        end_ns: i64,
    }
}

impl Analysis {
    pub fn recorded(&self) -> &[RecordedStretch] {
        self.cached_rows(|| {
            let rows = self.trace.gpus.iter().enumerate().flat_map(|(place, gpu)| {
                let row = |time: &Range<i64>| RecordedStretch {
                    gpu: gpu.number,
                    start_ns: time.start,
                    end_ns: time.end,
                };
                self.trace.recorded.stretches(place).iter().map(row)
            });
            rows.collect()
        })
    }

    /// Says what the span leaves out, unless a selection does so on purpose.
    pub fn unrecorded_note(&self) -> Option<String> {
        let holes =
            |gpu| self.trace.recorded.holes(gpu).map(|hole| hole.end - hole.start).sum::<i64>();
        let longest = (0..self.trace.gpus.len()).map(holes).max().filter(|&ns| ns > 0)?;
        self.selection().is_none().then(|| {
            let length = units::duration(longest as f64);
            let amount = match self.trace.gpus.len() {
                1 => format!("Another {length}"),
                _ => format!("Up to {length} more per GPU"),
            };
            format!("{amount} was not recorded, and counts as neither busy nor idle.")
        })
    }

    /// What `--from` and offsets count from: the first start in the whole trace.
    pub fn origin(&self) -> i64 {
        self.origin_of(0)
    }

    /// The same, on the clock of the GPU at this place in the trace.
    pub fn origin_of(&self, gpu: usize) -> i64 {
        let origins = self.cache.origins.get_or_init(|| {
            let (clocks, extents) = (self.trace.clocks(), self.clock_extents());
            let whole = self.narrowing.origin.filter(|_| extents.len() == 1);
            clocks.iter().map(|clock| whole.unwrap_or(extents[clock].start)).collect()
        });
        origins.get(gpu).copied().unwrap_or(0)
    }

    /// From the first start to the last end on each of [`rtl_model::Trace::clocks`].
    pub(crate) fn clock_extents(&self) -> BTreeMap<usize, Range<i64>> {
        let mut extents = BTreeMap::new();
        for (gpu, clock) in self.trace.clocks().into_iter().enumerate() {
            let own = self.trace.recorded.extent(gpu);
            let all = extents.entry(clock).or_insert(own.clone());
            *all = all.start.min(own.start)..all.end.max(own.end);
        }
        extents
    }

    /// The first start of the GPUs that were recorded along with the one at this place, with no break.
    pub(crate) fn run_start(&self, gpu: usize) -> i64 {
        self.cached_rows(|| {
            let (trace, clocks) = (&self.trace, self.trace.clocks());
            let mut in_order = Vec::from_iter(0..clocks.len());
            in_order.sort_by_key(|&gpu| (clocks[gpu], trace.recorded.extent(gpu).start));
            let (mut starts, mut run) = (vec![0; clocks.len()], None::<(usize, Range<i64>)>);
            for gpu in in_order {
                let own = trace.recorded.extent(gpu);
                let goes_on = |(last, all): &(usize, Range<i64>)| {
                    let is_one_file =
                        trace.gpus[*last].sources.first() == trace.gpus[gpu].sources.first();
                    clocks[*last] == clocks[gpu]
                        && own.start - all.end < if is_one_file { MAX_BRIDGE_NS } else { 1 }
                };
                let all = run
                    .filter(goes_on)
                    .map_or(own.clone(), |(_, all)| all.start..all.end.max(own.end));
                (starts[gpu], run) = (all.start, Some((gpu, all)));
            }
            starts
        })[gpu]
    }

    /// The time in which any GPU was in one of its `stretches`, on the clock that has most.
    pub(crate) fn span_of<'a>(&self, stretches: impl Fn(usize) -> &'a [Range<i64>]) -> Option<i64> {
        let trace = &self.trace;
        let span = |gpus: Vec<usize>| {
            let mut times: Vec<_> = gpus.iter().flat_map(|&gpu| stretches(gpu)).cloned().collect();
            // A file that goes on from one GPU to another was recording in between.
            let mut of_files = BTreeMap::<_, Vec<_>>::new();
            for &gpu in &gpus {
                let extents = of_files.entry(trace.gpus[gpu].sources.first()).or_default();
                let own = stretches(gpu);
                extents.push(own[0].start..own[own.len() - 1].end);
            }
            for mut extents in of_files.into_values() {
                extents.sort_by_key(|extent| extent.start);
                let mut covered = extents[0].end;
                for extent in extents {
                    times.extend(
                        (1..MAX_BRIDGE_NS)
                            .contains(&(extent.start - covered))
                            .then_some(covered..extent.start),
                    );
                    covered = covered.max(extent.end);
                }
            }
            times.sort_by_key(|time| time.start);
            let mut union = Union::default();
            times.iter().for_each(|time| _ = union.add(time.start, time.end));
            union.length
        };
        trace.clocks().into_iter().zip(0..).into_group_map().into_values().map(span).max()
    }
}
