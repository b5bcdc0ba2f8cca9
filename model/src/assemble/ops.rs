//! Checks the ops of all files, and turns them into columns by GPU and start.

mod columns;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::gpus::Numbering;
use super::host::Host;
use super::{AssembleError, FAR_FROM_ZERO_NS, row_count};
use crate::packed::{Block, BlockSummary};
use crate::text::Dictionary;
use crate::{Health, Link, Ops, Part, Severity};
use columns::{Columns, Piece, Translation};

/// The name of an op for which the file has neither a name nor a type.
const UNNAMED: &str = "(unnamed)";
/// Blocks are unpacked in at most so many batches, and freed after each.
const BATCHES: usize = 16;
const MIN_BATCH_BLOCKS: usize = 64;

/// The ops of each file.
pub(super) struct Files {
    blocks: Vec<Vec<Block>>,
    /// What the file's ids and links are moved by, and at last the keys of its names.
    translations: Vec<Translation>,
}

impl Files {
    /// `parts` must still have their calls and markers.
    pub(super) fn new(parts: &[Part], mut blocks: Vec<Vec<Block>>) -> Self {
        blocks.par_iter_mut().for_each(|blocks| drop_missing_starts(blocks));
        let (mut calls, mut markers) = (0, 0);
        let translation = |part: &Part| {
            let (calls_before, markers_before) = (calls, markers);
            calls += row_count(&part.calls);
            markers += row_count(&part.markers);
            let names = vec![Link::NONE; part.text.len() + 1];
            Translation { names, id_offset: part.source.id_offset, calls_before, markers_before }
        };
        Self { blocks, translations: parts.iter().map(translation).collect() }
    }

    /// Each block, and the file that it is from.
    fn blocks(&self) -> impl Iterator<Item = (usize, &Block)> + Clone {
        let files = self.blocks.iter().enumerate();
        files.flat_map(|(source, blocks)| blocks.iter().map(move |block| (source, block)))
    }

    /// The file and id of each device that ran ops.
    pub(super) fn recorded_gpus(&self) -> BTreeSet<(usize, i32)> {
        let runs = self.blocks().map(|(source, block)| (source, &block.summary.runs));
        runs.flat_map(|(source, runs)| runs.iter().map(move |run| (source, run.gpu))).collect()
    }

    /// Also sets each GPU's range of rows.
    pub(super) fn into_columns(
        mut self,
        parts: &[Part],
        numbering: &mut Numbering,
        host: &Host,
        health: &mut Health,
        release: fn(),
    ) -> Result<Ops, AssembleError> {
        self.check(health)?;
        let names = self.translate_names(parts);
        self.set_rows(numbering);
        let mut columns = self.unpack(numbering, release);
        columns.find_markers(host);
        columns.sort(&numbering.gpus);
        Ok(columns.into_ops(names))
    }

    fn check(&self, health: &mut Health) -> Result<(), AssembleError> {
        let summaries = || self.blocks().map(|(_, block)| &block.summary);
        health.record(
            "op_ends_before_start",
            Severity::Warning,
            summaries().map(|summary| summary.reversed).sum(),
            "GPU ops end before they start, so their timestamps were not recorded properly. They \
             are left out of `ops` and of every total.",
        );
        health.record(
            "op_time_out_of_range",
            Severity::Warning,
            summaries().map(|summary| summary.out_of_range).sum(),
            "GPU ops have timestamps that no clock gave, such as a start of zero. They are left out of \
             `ops` and of every total.",
        );
        let total: i128 = summaries().map(|summary| summary.total_duration).sum();
        i64::try_from(total).map(drop).map_err(|_| AssembleError::DurationsTooLarge)
    }

    fn translate_names<'parts>(&mut self, parts: &'parts [Part]) -> Dictionary<'parts> {
        let mut dictionary = Dictionary::default();
        for ((part, blocks), file) in parts.iter().zip(&self.blocks).zip(&mut self.translations) {
            for &name in blocks.iter().flat_map(|block| &block.summary.names) {
                let key = &mut file.names[name.number() as usize];
                if !key.is_some() {
                    let text = part.text.get(name).filter(|text| !text.is_empty());
                    *key = dictionary.key(text.unwrap_or(UNNAMED));
                }
            }
        }
        dictionary
    }

    fn set_rows(&self, numbering: &mut Numbering) {
        let mut counts = vec![0; numbering.gpus.len()];
        for (source, block) in self.blocks() {
            for run in &block.summary.runs {
                counts[numbering.place(source, run.gpu)] += run.count;
            }
        }
        let mut rows = 0;
        for (gpu, count) in numbering.gpus.iter_mut().zip(counts) {
            gpu.ops = rows..rows + count;
            rows += count;
        }
    }

    /// By GPU, and then in the files' order. A column takes memory only as it is filled, so the
    /// blocks and the columns are never both whole.
    fn unpack(self, numbering: &Numbering, release: fn()) -> Columns {
        let files = &self.translations;
        let mut columns = Columns::blank(self.blocks().map(|(file, block)| (&files[file], block)));
        let mut next_rows = Vec::from_iter(numbering.gpus.iter().map(|gpu| gpu.ops.start));
        let size = self.blocks().count().div_ceil(BATCHES).max(MIN_BATCH_BLOCKS);
        let of_file = |(source, blocks)| std::iter::repeat(source).zip::<Vec<_>>(blocks);
        let mut blocks = self.blocks.into_iter().enumerate().flat_map(of_file).peekable();
        while blocks.peek().is_some() {
            let (batch, mut pieces) = (Vec::from_iter(blocks.by_ref().take(size)), Vec::new());
            for (source, block) in &batch {
                for run in &block.summary.runs {
                    let at = &mut next_rows[numbering.place(*source, run.gpu)];
                    pieces.push(Piece { file: &files[*source], block, run, at: *at });
                    *at += run.count;
                }
            }
            pieces.sort_by_key(|piece| piece.at);
            columns.unpack(&pieces);
            drop(batch);
            release();
        }
        columns
    }
}

/// A tracer that could not read a timestamp writes zero. That stands out on the GPUs whose other
/// times are all far from it.
fn drop_missing_starts(blocks: &mut [Block]) {
    if !blocks.iter().any(|block| block.summary.has_zero_start) {
        return;
    }
    let mut earliest = BTreeMap::new();
    for op in blocks.iter().flat_map(Block::rows).filter(|op| op.start != 0) {
        let start = earliest.entry(op.gpu).or_insert(op.start);
        *start = op.start.min(*start);
    }
    earliest.retain(|_, start| *start > FAR_FROM_ZERO_NS);
    let far: Vec<_> = earliest.into_keys().collect();
    for block in blocks.iter_mut().filter(|block| block.summary.has_zero_start) {
        block.summary = BlockSummary::of(&Vec::from_iter(block.rows()), &far);
    }
}
