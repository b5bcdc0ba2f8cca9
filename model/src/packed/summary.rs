//! What assembly needs to know of a block of ops, found while its rows are in the processor's cache.

use std::ops::Range;

use crate::assemble::MAX_TIME;
use crate::{OpRow, TextId};

const RECENT_NAMES: usize = 1024;

#[derive(Default)]
pub(crate) struct BlockSummary {
    pub(crate) runs: Vec<Run>,
    /// In order of appearance, with few repeats.
    pub(crate) names: Vec<TextId>,
    pub(crate) total_duration: i128,
    pub(crate) reversed: u64,
    pub(crate) out_of_range: u64,
    pub(crate) has_zero_start: bool,
}

/// The usable rows of one GPU.
pub(crate) struct Run {
    pub(crate) gpu: i32,
    pub(crate) rows: Vec<Range<u16>>,
    pub(crate) count: usize,
}

impl Run {
    fn add(&mut self, rows: Range<u16>) {
        if !rows.is_empty() {
            self.count += rows.len();
            self.rows.push(rows);
        }
    }
}

impl BlockSummary {
    /// On the GPUs in `zero_is_missing`, an op that starts at zero is left out.
    pub(crate) fn of(rows: &[OpRow], zero_is_missing: &[i32]) -> Self {
        let mut summary = Self::default();
        let mut recent_names = [u64::MAX; RECENT_NAMES];
        let mut first = 0;
        for of_gpu in rows.chunk_by(|op, next| op.gpu == next.gpu) {
            let gpu = of_gpu[0].gpu;
            let known = summary.runs.iter().position(|run| run.gpu == gpu);
            let run = known.unwrap_or_else(|| {
                summary.runs.push(Run { gpu, rows: Vec::new(), count: 0 });
                summary.runs.len() - 1
            });
            let (mut usable_from, mut total) = (first, 0);
            for (row, op) in of_gpu.iter().enumerate() {
                let is_usual = 0 < op.start && op.start <= op.end && op.end <= MAX_TIME;
                if is_usual || summary.accepts(op, zero_is_missing) {
                    total += u128::from((op.end - op.start) as u64);
                    let name = op.name.number() as u64;
                    let recent = &mut recent_names[name as usize % RECENT_NAMES];
                    if *recent != name {
                        *recent = name;
                        summary.names.push(op.name);
                    }
                } else {
                    summary.runs[run].add(usable_from..first + row as u16);
                    usable_from = first + row as u16 + 1;
                }
            }
            first += of_gpu.len() as u16;
            summary.runs[run].add(usable_from..first);
            summary.total_duration += total as i128;
        }
        summary.runs.retain(|run| run.count > 0);
        summary
    }

    /// Counts `op` if it cannot be used.
    #[cold]
    fn accepts(&mut self, op: &OpRow, zero_is_missing: &[i32]) -> bool {
        let is_reversed = op.end < op.start;
        let is_in_range = -MAX_TIME <= op.start
            && op.end <= MAX_TIME
            && !(op.start == 0 && zero_is_missing.contains(&op.gpu));
        self.has_zero_start |= op.start == 0;
        self.reversed += u64::from(is_reversed);
        self.out_of_range += u64::from(!is_reversed && !is_in_range);
        !is_reversed && is_in_range
    }
}
