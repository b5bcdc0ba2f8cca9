//! Joins the parts of a run, by the rules that all formats share.

mod gpus;
mod host;
mod nesting;
mod ops;
mod readings;

use std::sync::{Arc, LazyLock, OnceLock};

use rayon::prelude::*;

use crate::launch::FileLaunches;
use crate::packed::Block;
use crate::{Health, OpPids, PackedPart, Part, Recorded, Stacks, Trace};
pub use nesting::{by_depth, depths};

/// No clock reads this much (146 years), and the difference of two such times still fits.
pub(crate) const MAX_TIME: i64 = i64::MAX / 2;
/// Where all other starts are later than this, a start of zero is a missing one.
pub(crate) const FAR_FROM_ZERO_NS: i64 = 100_000_000_000;

#[derive(Debug, thiserror::Error)]
pub enum AssembleError {
    #[error("a table has more than {} rows", u32::MAX - 1)]
    TooManyRows,
    #[error("the row ids are too large to keep the files apart")]
    IdsTooLarge,
    #[error("the durations add up to more than 292 years, so the timestamps are corrupt")]
    DurationsTooLarge,
}

impl Trace {
    /// Reads `parts` as one run.
    pub fn assemble(parts: Vec<Part>) -> Result<Self, AssembleError> {
        Self::assemble_packed(parts.into_iter().map(PackedPart::from).collect(), || ())
    }

    /// Like [`Self::assemble`], for readers that pack their ops as they go. `release` hands freed
    /// memory back to the system.
    pub fn assemble_packed(
        mut parts: Vec<PackedPart>,
        release: fn(),
    ) -> Result<Self, AssembleError> {
        check_row_counts(&parts)?;
        let pids: Vec<_> = parts.iter_mut().map(|part| std::mem::take(&mut part.op_pids)).collect();
        let (mut parts, blocks): (Vec<_>, Vec<_>) =
            parts.into_par_iter().map(PackedPart::into_blocks).unzip();
        set_id_offsets(&mut parts, &blocks)?;
        let mut health = Health::default();
        let mut file_launches = Vec::new();
        let mut op_pids = OpPids::default();
        for (part, pids) in parts.iter_mut().zip(pids) {
            health.merge(&part.health);
            let id_offset = part.source.id_offset;
            op_pids.append(&pids, id_offset);
            let list = part.launches.take().map(LazyLock::new);
            file_launches.extend(list.map(|list| FileLaunches { id_offset, list }));
        }

        let files = ops::Files::new(&parts, blocks);
        let host = host::assemble(&mut parts);
        health.merge(&host.health);
        let mut numbering = gpus::Numbering::new(&parts, &files.recorded_gpus(), &mut health);
        let ops = files.into_columns(&parts, &mut numbering, &host, &mut health, release)?;
        let mut coverage: Vec<_> =
            parts.iter_mut().map(|it| std::mem::take(&mut it.coverage)).collect();
        let mut missing = vec![Vec::new(); numbering.gpus.len()];
        for (source, coverage) in coverage.iter().enumerate() {
            for (id, time) in &coverage.missing {
                let number = numbering.number(source, *id);
                let place = numbering.gpus.binary_search_by_key(&number, |gpu| gpu.number);
                place.into_iter().for_each(|place| missing[place].push(time.clone()));
            }
        }
        let mut trace = Self {
            recorded: Recorded::default(),
            process_groups: process_groups(&parts),
            graphs: parts.iter_mut().flat_map(|part| std::mem::take(&mut part.graphs)).collect(),
            samples: Arc::new(readings::samples(&parts, &numbering)),
            counters: Arc::new(readings::counters(&parts)),
            stacks: Arc::new(Stacks::joined(parts.iter().map(|part| &part.stacks))),
            sources: parts.into_iter().map(|part| part.source).collect(),
            gpus: numbering.gpus,
            threads: host.threads,
            ops: Arc::new(ops),
            calls: Arc::new(host.calls),
            markers: Arc::new(host.markers),
            health,
            op_pids: Arc::new(op_pids),
            file_launches: file_launches.into(),
            launches: OnceLock::new(),
        };
        trace.align_clocks(&mut coverage, &mut missing);
        trace.find_recorded(&coverage, &missing);
        Ok(trace)
    }
}

fn process_groups(parts: &[Part]) -> Arc<[(i64, u64)]> {
    let of_parts = parts.iter().flat_map(|part| {
        part.process_groups.iter().map(|&(id, group)| (id + part.source.id_offset, group))
    });
    let mut groups: Vec<_> = of_parts.collect();
    groups.sort_unstable();
    groups.into()
}

fn row_count<Row>(chunks: &[Vec<Row>]) -> usize {
    chunks.iter().map(Vec::len).sum()
}

fn check_row_counts(parts: &[PackedPart]) -> Result<(), AssembleError> {
    let fits =
        |rows: fn(&PackedPart) -> usize| parts.iter().map(rows).sum::<usize>() < u32::MAX as usize;
    let all_fit = fits(PackedPart::op_count)
        && fits(|part| row_count(&part.calls))
        && fits(|part| row_count(&part.markers));
    if all_fit { Ok(()) } else { Err(AssembleError::TooManyRows) }
}

/// A power of ten keeps a file's own id legible: op 17 of the fourth file is 3000017, say.
fn set_id_offsets(parts: &mut [Part], blocks: &[Vec<Block>]) -> Result<(), AssembleError> {
    fn largest<Row: Sync>(chunks: &[Vec<Row>], id: fn(&Row) -> i64) -> u64 {
        let size = |row| id(row).unsigned_abs();
        chunks.par_iter().filter_map(|chunk| chunk.iter().map(size).max()).max().unwrap_or(0)
    }
    if parts.len() < 2 {
        return Ok(());
    }
    let largest_ids = parts.iter().flat_map(|part| {
        [
            part.max_id.unsigned_abs(),
            largest(&part.calls, |call| call.id),
            largest(&part.markers, |marker| marker.id),
        ]
    });
    let largest_ids = largest_ids.chain(blocks.iter().flatten().map(|block| block.largest_id));
    // Twice the largest size leaves room for negative ids too.
    let room = largest_ids.max().unwrap_or(0).saturating_mul(2);
    let digits = room.checked_ilog10().unwrap_or(0) + 1;
    let stride = 10_i64
        .checked_pow(digits)
        .filter(|stride| stride.checked_mul(parts.len() as i64).is_some())
        .ok_or(AssembleError::IdsTooLarge)?;
    for (index, part) in parts.iter_mut().enumerate() {
        part.source.id_offset = stride * index as i64;
    }
    Ok(())
}
