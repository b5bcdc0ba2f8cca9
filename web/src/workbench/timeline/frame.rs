//! What some tracks show in a window, at the detail that its pixels allow.

use std::borrow::Cow;
use std::ops::Range;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use foldhash::HashMap;
use rtl_model::Link;
use serde::{Deserialize, Serialize};

use super::critical::Lit;
use super::layout::Content;
use super::rare::rare;
use super::search::Pattern;
use super::spans::{Item, Kind};
use super::track::{Block, Track};
use super::{Pixels, Timeline, Window};
use crate::palette::Colour;
use crate::text::clip;
use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, Params, blocking};

const MAX_BYTES: usize = 1_000_000;
const MAX_TRACKS: usize = 128;
const NAME_CHARS: usize = 100;
/// What a full cell usually takes, so that the first try usually fits.
const CELL_BYTES: usize = 48;
/// A step this many cells wide has room for its number.
const LABELLED_CELLS: i64 = 16;

#[derive(Deserialize)]
pub(super) struct Tracks {
    tracks: String,
    #[serde(default)]
    critical: bool,
}

#[derive(Serialize)]
struct Frame<'a> {
    /// What the offsets count from.
    from_ns: Exact,
    cell_ns: Exact,
    names: Vec<Name<'a>>,
    tracks: Vec<Drawn>,
}

#[derive(Serialize)]
struct Name<'a> {
    text: String,
    colours: [Colour; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    matches: bool,
}

#[derive(Default, Serialize)]
struct Drawn {
    track: usize,
    /// Offset, length, name of the longest span, spans, and the percentage that they fill.
    blocks: Vec<(Exact, Exact, usize, u32, u8)>,
    /// The place of each block that hides an unusually long op, and that op's duration.
    long: Vec<(usize, Exact)>,
    /// The place of each block that is an op cut short by the selection, and its whole duration.
    cut: Vec<(usize, Exact)>,
    /// The offset and length of each unusually long gap that is too narrow to see.
    gaps: Vec<(Exact, Exact)>,
    /// The offset and length of each time that was not recorded, and is wide enough to see.
    unrecorded: Vec<(Exact, Exact)>,
    /// The places in `unrecorded` of the times that the selection left out.
    left_out: Vec<usize>,
    /// Offset, and the lowest, highest and last reading.
    points: Vec<(Exact, f64, f64, f64)>,
    /// If asked for: offset, length, and the percentage of that which is on the critical path.
    #[serde(skip_serializing_if = "Option::is_none")]
    critical: Option<Vec<(Exact, Exact, u8)>>,
}

struct Painter<'a> {
    timeline: &'a Timeline,
    pattern: &'a Pattern,
    window: Range<i64>,
    level: u32,
    /// Two pixels: the least time for each bar of short spans.
    pitch: u64,
    names: Vec<Name<'a>>,
    /// Places in `names`, by kind, key and, for a step that is numbered, row.
    places: HashMap<(Kind, Link, Link), usize>,
}

pub(super) async fn route(
    State(bench): Shared,
    Params(window): Params<Window>,
    Params(pixels): Params<Pixels>,
    Params(Tracks { tracks, critical }): Params<Tracks>,
    Params(pattern): Params<Pattern>,
) -> Result<impl IntoResponse, ApiError> {
    let (window, width) = (window.checked()?, pixels.checked()?);
    let body = blocking(move || {
        let timeline = bench.timeline();
        let critical = if critical { timeline.critical()? } else { &[] };
        timeline.frame(&window, width, &timeline.chosen(&tracks)?, &pattern, critical)
    });
    Ok(([(header::CONTENT_TYPE, "application/json")], body.await?))
}

impl Timeline {
    fn chosen(&self, list: &str) -> Result<Vec<usize>, ApiError> {
        let track = |text: &str| {
            let track = text.parse().ok().filter(|&track| track < self.layout.tracks.len());
            track.ok_or_else(|| ApiError::not_found(format!("there is no track '{text}'")))
        };
        let tracks: Vec<_> = list.split(',').map(track).collect::<Result<_, _>>()?;
        if tracks.len() > MAX_TRACKS {
            return Err(ApiError::bad_request(format!("ask for at most {MAX_TRACKS} tracks")));
        }
        Ok(tracks)
    }

    /// As JSON. Cells are one to two pixels wide, or as much wider as keeps the answer small.
    fn frame(
        &self,
        window: &Range<i64>,
        width: u64,
        tracks: &[usize],
        pattern: &Pattern,
        critical: &[Option<Lit>],
    ) -> Result<Vec<u8>, ApiError> {
        let grid = self.layout.grid;
        let cells = width.min((MAX_BYTES / CELL_BYTES / tracks.len()) as u64);
        let cell = window.end.abs_diff(window.start).div_ceil(cells);
        let mut level = (u64::BITS - (cell - 1).leading_zeros()).min(grid.top);
        let pitch = cell.saturating_mul(2);
        loop {
            let window = grid.floor(window.start, level)..window.end;
            let (names, places) = Default::default();
            let mut painter =
                Painter { timeline: self, pattern, window, level, pitch, names, places };
            let tracks = tracks
                .iter()
                .map(|&track| painter.draw(track, critical.get(track).and_then(Option::as_ref)))
                .collect();
            let (from_ns, cell_ns) = (Exact(painter.window.start), Exact(painter.cell()));
            let frame = Frame { from_ns, cell_ns, names: painter.names, tracks };
            let blocks: usize = frame.tracks.iter().map(|track| track.blocks.len()).sum();
            let mut body = Vec::with_capacity(blocks * CELL_BYTES);
            serde_json::to_writer(&mut body, &frame).map_err(ApiError::internal)?;
            if body.len() < MAX_BYTES || level == grid.top {
                return Ok(body);
            }
            level += 1;
        }
    }
}

impl Painter<'_> {
    fn cell(&self) -> i64 {
        1 << self.level.min(62)
    }

    fn offset(&self, time: i64) -> Exact {
        Exact(time.saturating_sub(self.window.start))
    }

    fn draw(&mut self, track: usize, lit: Option<&Lit>) -> Drawn {
        let layout = &self.timeline.layout;
        let drawn = match &layout.tracks[track] {
            Content::Spans(kind, spans) => self.spans(*kind, spans, false),
            Content::Busy(spans) => self.spans(Kind::Op, spans, true),
            Content::Readings(series) => {
                let points = series.points(&self.window, layout.grid, self.level).into_iter();
                let points = points.map(|at| (self.offset(at.time), at.low, at.high, at.last));
                Drawn { points: points.collect(), ..Drawn::default() }
            }
        };
        let cells = lit.map(|lit| lit.cells(&self.window, self.cell()).into_iter());
        let cell = |(time, percent): (Range<i64>, _)| {
            (self.offset(time.start), Exact(time.end - time.start), percent)
        };
        Drawn { track, critical: cells.map(|cells| cells.map(cell).collect()), ..drawn }
    }

    fn spans(&mut self, kind: Kind, track: &Track, gaps_are_idle: bool) -> Drawn {
        let (mut blocks, mut drawn) = (track.blocks(&self.window, self.level), Drawn::default());
        track.thin(&mut blocks, self.level, self.pitch);
        let keys = self.timeline.columns(kind).name;
        // By themselves, so that the cache misses of a large trace overlap.
        let keys: Vec<_> = blocks.iter().map(|block| keys[block.longest_row as usize]).collect();
        drawn.blocks.reserve_exact(blocks.len());
        for (block, key) in blocks.iter().zip(keys) {
            let length = block.end - block.start;
            let filled = (block.busy as f64 * 100.0 / length.max(1) as f64).round() as u8;
            let filled = if block.busy == length { 100 } else { filled.min(99) };
            let name = self.name(kind, key, block);
            drawn.blocks.push((self.offset(block.start), Exact(length), name, block.count, filled));
        }
        if kind == Kind::Op {
            let long = rare(&blocks, self.cell(), |block| block.longest);
            drawn.long = long.map(|(place, block)| (place, Exact(block.longest))).collect();
        }
        if kind == Kind::Step || kind == Kind::Op && self.timeline.analysis.selection().is_some() {
            let cut = |(place, block): (usize, &Block)| {
                let whole =
                    self.timeline.true_duration(Item { kind, row: block.longest_row as usize });
                Some((place, Exact(whole.filter(|_| block.count == 1)?)))
            };
            drawn.cut = blocks.iter().enumerate().filter_map(cut).collect();
        }
        if gaps_are_idle {
            let trace = self.timeline.analysis.trace();
            let gpu = trace.gpu_of(track.rows[0] as usize);
            let gaps = rare(&blocks, self.cell(), |block| block.gap).filter_map(|(_, block)| {
                let end = track.at(block.after_gap as usize).start;
                let is_idle = trace.recorded.within(gpu, end - block.gap, end) == block.gap;
                is_idle.then(|| (self.offset(end - block.gap), Exact(block.gap)))
            });
            drawn.gaps = gaps.collect();
            let (extent, all) = (trace.recorded.extent(gpu), &trace.gpus[gpu].ops);
            let edges = [
                trace.ops.start[all.start]..extent.start,
                extent.end..trace.ops.start[all.end - 1],
            ];
            let shows = |hole: &Range<i64>| {
                hole.start < self.window.end
                    && hole.end > self.window.start
                    && hole.end - hole.start >= self.cell()
            };
            let mut holes = self.timeline.analysis.holes(gpu);
            holes.retain(shows);
            let is_left_out = |&at: &usize| self.timeline.analysis.is_left_out(gpu, &holes[at]);
            drawn.left_out = (0..holes.len()).filter(is_left_out).collect();
            let holes = holes.into_iter().chain(edges.into_iter().filter(shows));
            drawn.unrecorded =
                holes.map(|it| (self.offset(it.start), Exact(it.end - it.start))).collect();
        }
        drawn
    }

    fn name(&mut self, kind: Kind, key: Link, block: &Block) -> usize {
        let (timeline, row) = (self.timeline, block.longest_row as usize);
        let is_numbered = kind == Kind::Step && block.longest / LABELLED_CELLS >= self.cell();
        *self.places.entry((kind, key, is_numbered.then_some(row).into())).or_insert_with(|| {
            let text = match is_numbered {
                true => timeline.title(Item { kind, row }),
                false => Cow::from(timeline.name(kind, key)),
            };
            let info = key.row().filter(|_| kind == Kind::Op);
            self.names.push(Name {
                text: clip(&text, NAME_CHARS).into_owned(),
                colours: timeline.colours(kind, key),
                category: info.map(|key| &*timeline.analysis.names()[key].category),
                matches: self.pattern.matches_name(timeline, kind, key),
            });
            self.names.len() - 1
        })
    }
}
