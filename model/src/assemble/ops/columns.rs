//! Unpacks ops into the trace's columns, and sorts those.

use std::ops::Range;

use rayon::prelude::*;

use crate::assemble::host::Host;
use crate::narrow::{Offset, by_width};
use crate::packed::{Block, Run};
use crate::text::Dictionary;
use crate::{Gpu, Link, Narrow, OpKind, Ops};

const ROWS_PER_TASK: usize = 1 << 15;

/// Turns one file's keys and links into the run's.
pub(super) struct Translation {
    /// By the number of the name in the file's pool.
    pub(super) names: Vec<Link>,
    pub(super) id_offset: i64,
    pub(super) calls_before: usize,
    pub(super) markers_before: usize,
}

/// Rows of a block that follow each other in the columns.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub(super) file: &'a Translation,
    pub(super) block: &'a Block,
    pub(super) run: &'a Run,
    /// The first of its rows in the columns.
    pub(super) at: usize,
}

impl Piece<'_> {
    #[inline]
    fn unpack<T>(self, column: &Narrow, slots: &mut [T], convert: impl Fn(i64) -> T) {
        column.gather(&self.run.rows, slots, |slot, value| *slot = convert(value));
    }

    /// Memory that is never written to costs nothing, and many files have no links.
    fn unpack_links(self, column: &Narrow, slots: &mut [Link], rows_before: usize) {
        if column.bounds() != (0..=0) {
            self.unpack(column, slots, |link| Link::numbered(link).shifted(rows_before));
        }
    }
}

pub(super) struct Columns {
    id: Narrow,
    start: Vec<i64>,
    end: Vec<i64>,
    queue: Narrow,
    kind: Vec<OpKind>,
    name: Vec<Link>,
    call: Vec<Link>,
    marker: Vec<Link>,
}

impl Columns {
    /// With room for the rows of `blocks`.
    pub(super) fn blank<'a>(
        blocks: impl Iterator<Item = (&'a Translation, &'a Block)> + Clone,
    ) -> Self {
        let blocks = blocks.filter(|(_, block)| !block.summary.runs.is_empty());
        let runs = blocks.clone().flat_map(|(_, block)| &block.summary.runs);
        let rows = runs.map(|run| run.count).sum();
        Self {
            id: narrow(rows, blocks.clone().map(|(file, block)| (&block.id, file.id_offset))),
            start: vec![0; rows],
            end: vec![0; rows],
            queue: narrow(rows, blocks.map(|(_, block)| (&block.queue, 0))),
            kind: vec![OpKind::default(); rows],
            name: Link::none(rows),
            call: Link::none(rows),
            marker: Link::none(rows),
        }
    }

    /// `pieces` are in the order of their rows.
    pub(super) fn unpack(&mut self, pieces: &[Piece]) {
        fill_narrow(&mut self.id, pieces, |piece| (&piece.block.id, piece.file.id_offset));
        fill(&mut self.start, pieces, |piece, slots| {
            piece.unpack(&piece.block.start, slots, |start| start);
        });
        fill(&mut self.end, pieces, |piece, slots| {
            piece.unpack(&piece.block.start, slots, |start| start);
            piece.block.duration.gather(&piece.run.rows, slots, |end, length| *end += length);
        });
        fill_narrow(&mut self.queue, pieces, |piece| (&piece.block.queue, 0));
        fill(&mut self.kind, pieces, |piece, slots| {
            piece.unpack(&piece.block.kind, slots, |kind| OpKind::ALL[kind as usize]);
        });
        fill(&mut self.name, pieces, |piece, slots| {
            piece.unpack(&piece.block.name, slots, |name| piece.file.names[name as usize]);
        });
        fill(&mut self.marker, pieces, |piece, slots| {
            piece.unpack_links(&piece.block.marker, slots, piece.file.markers_before);
        });
        fill(&mut self.call, pieces, |piece, slots| {
            piece.unpack_links(&piece.block.call, slots, piece.file.calls_before);
        });
    }

    /// Gives each op that has a call but no marker the one that was open when that call began.
    pub(super) fn find_markers(&mut self, host: &Host) {
        if host.calls.id.is_empty() || host.markers.id.is_empty() {
            return;
        }
        let tasks = self.marker.par_chunks_mut(ROWS_PER_TASK);
        tasks.zip(self.call.par_chunks(ROWS_PER_TASK)).for_each(|(markers, calls)| {
            let mut cursor = 0;
            for (marker, call) in markers.iter_mut().zip(calls) {
                if let Some(call) = call.row().filter(|_| !marker.is_some()) {
                    *marker = host.marker_around(call, &mut cursor);
                }
            }
        });
    }

    /// Ops that start together keep the files' order.
    pub(super) fn sort(&mut self, gpus: &[Gpu]) {
        let of_gpu = |gpu: &Gpu| {
            let stretches = disordered(&self.start[gpu.ops.clone()]).into_iter();
            let first = gpu.ops.start;
            stretches.flat_map(move |rows| (first + rows.start) as u32..(first + rows.end) as u32)
        };
        let places: Vec<Vec<u32>> = gpus.par_iter().map(|gpu| of_gpu(gpu).collect()).collect();
        let mut sources = places.clone();
        sources
            .par_iter_mut()
            .for_each(|rows| rows.par_sort_by_key(|&row| self.start[row as usize]));
        let moves = (&places[..], &sources[..]);
        [&mut self.start, &mut self.end].par_iter_mut().for_each(|column| permute(column, moves));
        [&mut self.id, &mut self.queue].par_iter_mut().for_each(|column| {
            by_width!(&mut column.offsets, list => permute(list, moves), None => ());
        });
        let mut links = [&mut self.name, &mut self.call, &mut self.marker];
        let used = links.par_iter_mut().filter(|column| column.iter().any(|link| link.is_some()));
        used.for_each(|column| permute(column, moves));
        permute(&mut self.kind, moves);
    }

    pub(super) fn into_ops(self, names: Dictionary) -> Ops {
        Ops {
            id: self.id,
            start: self.start.into(),
            end: self.end.into(),
            queue: self.queue,
            kind: self.kind,
            name: names.into_column(self.name),
            call: self.call,
            marker: self.marker,
        }
    }
}

/// Wide enough for each of `columns`, with what is added to its values.
fn narrow<'a>(rows: usize, columns: impl Iterator<Item = (&'a Narrow, i64)> + Clone) -> Narrow {
    let ends = columns.flat_map(|(values, shift)| {
        <[i64; 2]>::from(values.bounds().into_inner()).map(|end| end.saturating_add(shift))
    });
    Narrow::blank(ends.clone().min().unwrap_or(0)..=ends.max().unwrap_or(0), rows)
}

/// `column` gives a piece's values, and what is added to them.
fn fill_narrow(all: &mut Narrow, pieces: &[Piece], column: fn(Piece<'_>) -> (&Narrow, i64)) {
    let least = *all.bounds().start();
    by_width!(&mut all.offsets, list => fill(list, pieces, |piece, slots| {
        let (values, shift) = column(piece);
        piece.unpack(values, slots, |it| Offset::narrowed((it + shift).wrapping_sub(least)));
    }), None => ());
}

fn fill<T: Send>(mut column: &mut [T], pieces: &[Piece], put: impl Fn(Piece, &mut [T]) + Sync) {
    let rows = column.len();
    let share = |piece: &Piece| {
        column.split_off_mut(..piece.at + column.len() - rows)?;
        column.split_off_mut(..piece.run.count)
    };
    let shares = Vec::from_iter(pieces.iter().filter_map(share));
    shares.into_par_iter().zip(pieces).for_each(|(slots, &piece)| put(piece, slots));
}

/// The stretches of `starts` outside which every value is already in its place. Tracers write
/// nearly in order, so most rows need not move.
fn disordered(starts: &[i64]) -> Vec<Range<usize>> {
    // Each with the greatest start up to its end.
    let mut stretches: Vec<(Range<usize>, i64)> = Vec::new();
    let mut greatest = i64::MIN;
    for (row, &start) in starts.iter().enumerate() {
        if start >= greatest {
            greatest = start;
            continue;
        }
        let mut first = row;
        loop {
            match stretches.last() {
                Some((before, most)) if before.end == first && *most > start => {
                    first = before.start;
                    stretches.pop();
                }
                Some((before, _)) if before.end == first => break,
                _ if first > 0 && starts[first - 1] > start => first -= 1,
                _ => break,
            }
        }
        stretches.push((first..row + 1, greatest));
    }
    stretches.into_iter().map(|(rows, _)| rows).collect()
}

/// For each GPU, fills `places` with the values at `sources`.
fn permute<T: Copy>(column: &mut [T], (places, sources): (&[Vec<u32>], &[Vec<u32>])) {
    let mut values = Vec::new();
    for (places, sources) in places.iter().zip(sources) {
        values.extend(sources.iter().map(|&row| column[row as usize]));
        places.iter().zip(values.drain(..)).for_each(|(&row, value)| column[row as usize] = value);
    }
}
