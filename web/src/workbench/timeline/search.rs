//! Finds ops, calls, markers and steps by name and duration. A request has no state.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use axum::Json;
use axum::extract::State;
use rayon::prelude::*;
use rtl_analyze::{NamedOps, overlaps};
use rtl_model::{Gpu, Link, pieces};
use serde::Deserialize;
use serde_json::{Value, json};

use super::spans::{Columns, Item, Kind, Reference};
use super::{Pixels, Timeline, Window};
use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, Params, blocking};

const ROWS_PER_TASK: usize = 1 << 16;

/// Something matches if it meets every condition that is given.
#[derive(Deserialize)]
pub(super) struct Pattern {
    /// A part of its name, in any case.
    text: Option<String>,
    /// Its whole name, or an op's category.
    name: Option<String>,
    min: Option<Exact>,
    max: Option<Exact>,
}

#[derive(Deserialize)]
pub(super) struct Direction {
    /// Where to start, if not at an item.
    from: Option<Exact>,
    #[serde(default)]
    backwards: bool,
}

/// Matches are ordered by start.
type Match = (i64, Item);

impl Pattern {
    /// False for all if there is no condition at all.
    pub(super) fn matches_name(&self, timeline: &Timeline, kind: Kind, key: Link) -> bool {
        if self.text.is_none() && self.name.is_none() {
            return kind == Kind::Op && self.min.or(self.max).is_some();
        }
        let mut names = vec![timeline.name(kind, key)];
        if let Some(key) = key.row().filter(|_| kind == Kind::Op) {
            let (info, trace) = (&timeline.analysis.names()[key], timeline.analysis.trace());
            names.extend([trace.ops.name.value(key), &*info.demangled, &*info.category]);
        }
        let is_part = |text: String| names.iter().any(|name| name.to_lowercase().contains(&text));
        self.name.as_deref().is_none_or(|name| names.contains(&name))
            && self.text.as_deref().map(str::to_lowercase).is_none_or(is_part)
    }

    fn lengths(&self) -> RangeInclusive<i64> {
        self.min.map_or(0, |min| min.0)..=self.max.map_or(i64::MAX, |max| max.0)
    }

    /// For each key of a name, whether that name matches.
    fn wanted(&self, timeline: &Timeline, kind: Kind) -> Vec<bool> {
        let trace = timeline.analysis.trace();
        let keys = match kind {
            Kind::Op => trace.ops.name.values().len(),
            Kind::Call => trace.calls.name.values().len(),
            Kind::Marker => trace.markers.name.values().len(),
            Kind::Frame => trace.stacks.frames.values().len(),
            Kind::Step => timeline.analysis.steps().len(),
        };
        (0..keys).map(|key| self.matches_name(timeline, kind, Link::to(key))).collect()
    }

    /// Folds the start, row and end of the matches of one kind: a result for each task.
    fn fold<T: Send>(
        &self,
        timeline: &Timeline,
        kind: Kind,
        empty: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, (i64, usize), i64) + Sync,
    ) -> Vec<T> {
        let (wanted, lengths) = (self.wanted(timeline, kind), self.lengths());
        let Columns { name, start, end, .. } = timeline.columns(kind);
        let is_timed = self.min.or(self.max).is_some();
        let task = |rows: Range<usize>| {
            let mut result = empty();
            let spans = start[rows.clone()].iter().zip(&end[rows.clone()]);
            for ((row, key), (&start, &end)) in rows.clone().zip(&name[rows]).zip(spans) {
                let length = || timeline.true_duration(Item { kind, row }).unwrap_or(end - start);
                if key.row().is_some_and(|key| wanted[key])
                    && (!is_timed || lengths.contains(&length()))
                {
                    add(&mut result, (start, row), end);
                }
            }
            result
        };
        let rows = if wanted.contains(&true) { 0..name.len() } else { 0..0 };
        Vec::from_iter(pieces(rows, ROWS_PER_TASK)).into_par_iter().map(task).collect()
    }

    /// The matches of one kind before `place`, and those from there on.
    fn sides(&self, timeline: &Timeline, kind: Kind, place: Match) -> [Side; 2] {
        // As a start and a row of this kind.
        let place = match kind.cmp(&place.1.kind) {
            Ordering::Less => (place.0, usize::MAX),
            Ordering::Equal => (place.0, place.1.row),
            Ordering::Greater => (place.0, 0),
        };
        if kind == Kind::Op {
            return self.sides_of_ops(timeline, place);
        }
        let add = |sides: &mut [(u64, _, _); 2], found: (i64, usize), _| {
            let (count, first, last) = &mut sides[usize::from(found >= place)];
            (*count, *first, *last) = (*count + 1, found.min(*first), found.max(*last));
        };
        let tasks = self.fold(timeline, kind, || [(0, (i64::MAX, 0), (i64::MIN, 0)); 2], add);
        let side = |(count, first, last): (u64, (i64, usize), (i64, usize))| match count {
            0 => Side::default(),
            _ => Side::of(timeline, kind, count, [first.1, last.1]),
        };
        tasks.into_iter().map(|sides| sides.map(side)).fold(Default::default(), joined)
    }

    /// A GPU's ops are in order, so only the durations of the wanted names need be read.
    fn sides_of_ops(&self, timeline: &Timeline, place: (i64, usize)) -> [Side; 2] {
        let (trace, lengths) = (timeline.analysis.trace(), self.lengths());
        let split = |gpu: &Gpu| {
            let (rows, starts) = (gpu.ops.clone(), &trace.ops.start[gpu.ops.clone()]);
            let from = rows.start + starts.partition_point(|&start| start < place.0);
            let past = rows.start + starts.partition_point(|&start| start <= place.0);
            let middle = place.1.clamp(from, past);
            [rows.start..middle, middle..rows.end]
        };
        let gpus = Vec::from_iter(trace.gpus.iter().map(split));
        let side = |named: &NamedOps, rows: &Range<usize>| {
            let found = named.lasting(rows, &lengths);
            found.map(|it| Side::of(timeline, Kind::Op, it.count as u64, [it.first, it.last]))
        };
        let of_name = |named| {
            let sides = |rows: &[Range<usize>; 2]| {
                rows.each_ref().map(|it| side(named, it).unwrap_or_default())
            };
            gpus.iter().map(sides).fold(Default::default(), joined)
        };
        let names = timeline.analysis.named_ops().par_iter().zip(self.wanted(timeline, Kind::Op));
        let wanted = names.filter(|&(_, is_wanted)| is_wanted);
        wanted.map(|(named, _)| of_name(named)).reduce(Default::default, joined)
    }
}

/// The matches on one side of a place.
#[derive(Clone, Copy, Default)]
struct Side {
    count: u64,
    /// The first and the last.
    ends: Option<(Match, Match)>,
}

impl Side {
    fn of(timeline: &Timeline, kind: Kind, count: u64, rows: [usize; 2]) -> Self {
        let ends = rows.map(|row| (timeline.columns(kind).start[row], Item { kind, row }));
        Self { count, ends: Some(ends.into()) }
    }

    fn with(self, other: Self) -> Self {
        let both = self.ends.zip(other.ends).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        Self { count: self.count + other.count, ends: both.or(self.ends).or(other.ends) }
    }
}

fn joined(a: [Side; 2], b: [Side; 2]) -> [Side; 2] {
    [a[0].with(b[0]), a[1].with(b[1])]
}

/// The match after or before an item or a time. The search goes round at the trace's ends.
pub(super) async fn next_route(
    State(bench): Shared,
    Params(pattern): Params<Pattern>,
    Params(reference): Params<Reference>,
    Params(Direction { from, backwards }): Params<Direction>,
) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let timeline = bench.timeline();
        // The least match that counts as later.
        let place = match timeline.find(&reference)? {
            Some(Item { kind, row }) => {
                let start = timeline.columns(kind).start[row];
                (start, Item { kind, row: row + usize::from(!backwards) })
            }
            None => (from.map_or(i64::MIN, |from| from.0), Item { kind: Kind::ALL[0], row: 0 }),
        };
        let sides = Kind::ALL.into_iter().map(|kind| pattern.sides(timeline, kind, place));
        let [earlier, later] = sides.fold(Default::default(), joined);
        let all = earlier.with(later);
        let found = match (backwards, earlier.ends, later.ends) {
            (false, _, Some((first, _))) => Some((earlier.count + 1, first)),
            (true, Some((_, last)), _) => Some((earlier.count, last)),
            (false, ..) => all.ends.map(|(first, _)| (1, first)),
            (true, ..) => all.ends.map(|(_, last)| (all.count, last)),
        };
        Ok(Json(json!({
            "matches": all.count,
            "place": found.map(|(place, _)| place),
            "item": found.map(|(_, (_, item))| timeline.brief(item)),
        })))
    })
    .await
}

/// How many matches start in each of `width` equal parts of a window, or reach into the first.
pub(super) async fn count_route(
    State(bench): Shared,
    Params(pattern): Params<Pattern>,
    Params(window): Params<Window>,
    Params(pixels): Params<Pixels>,
) -> Result<Json<Value>, ApiError> {
    let (window, width) = (window.checked()?, pixels.checked()?);
    blocking(move || {
        let length = u128::from(window.end.abs_diff(window.start));
        let add = |counts: &mut Vec<u64>, (start, _): (i64, usize), end: i64| {
            if overlaps(&window, start, end) {
                let offset = u128::from(start.max(window.start).abs_diff(window.start));
                counts[(offset * u128::from(width) / length) as usize] += 1;
            }
        };
        let empty = || vec![0; width as usize];
        let tasks =
            Kind::ALL.into_iter().flat_map(|it| pattern.fold(bench.timeline(), it, empty, add));
        let counts = tasks.fold(empty(), |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
        Ok(Json(json!({ "counts": counts })))
    })
    .await
}
