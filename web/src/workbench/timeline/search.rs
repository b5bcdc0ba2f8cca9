//! Finds ops, calls, markers and steps by name and duration. Each request is one pass, with no state.

use axum::Json;
use axum::extract::State;
use rayon::prelude::*;
use rtl_model::Link;
use serde::Deserialize;
use serde_json::{Value, json};

use super::spans::{Item, Kind, Reference};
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

    /// Folds the matches of each task with `add`, and joins the tasks' results with `join`.
    fn fold<T: Send>(
        &self,
        timeline: &Timeline,
        empty: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, Match, i64) + Sync,
        join: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let trace = timeline.analysis.trace();
        let lengths = self.min.map_or(0, |min| min.0)..=self.max.map_or(i64::MAX, |max| max.0);
        let of_kind = |kind: Kind| {
            let keys = match kind {
                Kind::Op => trace.ops.name.values().len(),
                Kind::Call => trace.calls.name.values().len(),
                Kind::Marker => trace.markers.name.values().len(),
                Kind::Frame => trace.stacks.frames.values().len(),
                Kind::Step => timeline.analysis.steps().len(),
            };
            let is_wanted = |key| self.matches_name(timeline, kind, Link::to(key));
            let (wanted, columns) =
                (Vec::from_iter((0..keys).map(is_wanted)), timeline.columns(kind));
            let rows = if wanted.contains(&true) { columns.name } else { &[] };
            let task = |(task, keys): (usize, &[Link])| {
                let mut result = empty();
                for (row, key) in (task * ROWS_PER_TASK..).zip(keys) {
                    if key.row().is_some_and(|key| wanted[key]) {
                        let (start, end) = (columns.start[row], columns.end[row]);
                        let item = Item { kind, row };
                        if lengths.contains(&timeline.true_duration(item).unwrap_or(end - start)) {
                            add(&mut result, (start, item), end);
                        }
                    }
                }
                result
            };
            rows.par_chunks(ROWS_PER_TASK).enumerate().map(task).reduce(&empty, &join)
        };
        Kind::ALL.into_iter().map(of_kind).fold(empty(), &join)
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
    fn with(self, other: Self) -> Self {
        let both = self.ends.zip(other.ends).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        Self { count: self.count + other.count, ends: both.or(self.ends).or(other.ends) }
    }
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
        let current = timeline.find(&reference)?;
        let current = current.map(|item| (timeline.columns(item.kind).start[item.row], item));
        let is_later = |found: Match| match current {
            Some(current) => found > current || (backwards && found == current),
            None => from.is_none_or(|from| found.0 >= from.0),
        };
        let add = |sides: &mut [Side; 2], found, _| {
            let side = &mut sides[usize::from(is_later(found))];
            *side = side.with(Side { count: 1, ends: Some((found, found)) });
        };
        let join = |a: [Side; 2], b: [Side; 2]| [a[0].with(b[0]), a[1].with(b[1])];
        let [earlier, later] = pattern.fold(timeline, Default::default, add, join);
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
        let add = |counts: &mut Vec<u64>, (start, _): Match, end: i64| {
            if start < window.end && (start >= window.start || end > window.start) {
                let offset = u128::from(start.max(window.start).abs_diff(window.start));
                counts[(offset * u128::from(width) / length) as usize] += 1;
            }
        };
        let join = |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
        let counts = pattern.fold(bench.timeline(), || vec![0; width as usize], add, join);
        Ok(Json(json!({ "counts": counts })))
    })
    .await
}
