//! Finds the files that hold a file's events too, by looking for a sample of them.

use foldhash::HashMap;
use rayon::prelude::*;
use rtl_model::PackedPart;

const SAMPLE: usize = 128;
/// Small times are made up, and may agree by chance.
const REAL_CLOCK_NS: i64 = 1_000_000_000;

type Span = (i64, i64);

pub(super) struct Overlap {
    samples: Vec<Vec<Span>>,
    /// The parts that hold each sampled event.
    holders: HashMap<Span, Vec<usize>>,
}

impl Overlap {
    pub(super) fn of(parts: &[PackedPart]) -> Self {
        let samples: Vec<_> = parts.par_iter().map(sample).collect();
        let mut holders: HashMap<Span, Vec<usize>> =
            samples.iter().flatten().map(|&span| (span, Vec::new())).collect();
        let host_too = parts.iter().any(|part| part.op_count() == 0);
        let held = |part: &PackedPart| {
            let mut found: Vec<_> = ops(part).filter(|span| holders.contains_key(span)).collect();
            if host_too {
                found.extend(host_events(part).filter(|span| holders.contains_key(span)));
            }
            found
        };
        for (part, spans) in parts.par_iter().map(held).collect::<Vec<_>>().iter().enumerate() {
            for span in spans {
                let holders = holders.entry(*span).or_default();
                holders.extend((holders.last() != Some(&part)).then_some(part));
            }
        }
        Self { samples, holders }
    }

    /// One of the parts that `may_hold`, if together they hold the events of `part`.
    pub(super) fn holder(&self, part: usize, may_hold: impl Fn(usize) -> bool) -> Option<usize> {
        let sample = &self.samples[part];
        let holder = |span| self.holders[span].iter().copied().find(|&other| may_hold(other));
        sample.iter().all(|span| holder(span).is_some()).then(|| sample.iter().find_map(holder))?
    }

    /// Whether agreement with the sample cannot be chance.
    pub(super) fn is_telling(&self, part: usize) -> bool {
        let sample = &self.samples[part];
        sample.iter().any(|&(start, end)| start > REAL_CLOCK_NS && end > start && start % 100 != 0)
    }
}

fn ops(part: &PackedPart) -> impl Iterator<Item = Span> {
    part.all_ops().map(|op| (op.start, op.end))
}

fn host_events(part: &PackedPart) -> impl Iterator<Item = Span> {
    let calls = part.calls.iter().flatten().map(|call| (call.start, call.end));
    calls.chain(part.markers.iter().flatten().map(|marker| (marker.start, marker.end)))
}

/// Spread evenly, and with the last event, which a file that is cut lacks.
fn sample(part: &PackedPart) -> Vec<Span> {
    let mut sample: Vec<_> = match part.op_count() {
        0 => {
            let step = host_events(part).count().div_ceil(SAMPLE).max(1);
            host_events(part).step_by(step).chain(host_events(part).last()).collect()
        }
        count => {
            let last = part.all_ops().next_back().map(|op| (op.start, op.end));
            ops(part).step_by(count.div_ceil(SAMPLE)).chain(last).collect()
        }
    };
    sample.retain(|&span| span != (0, 0));
    sample
}
