//! The timeline: its page, its routes, and the index that they answer from.

mod critical;
mod frame;
mod item;
mod layout;
mod lookup;
mod places;
mod range;
mod rare;
mod rows;
mod search;
mod series;
mod spans;
mod track;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use askama::Template;
use axum::extract::State;
use axum::routing::get;
use rtl_analyze::Analysis;
use serde::Deserialize;

use super::api::{ApiError, Exact};
use super::shell::View;
use super::{Routes, Shared, Workbench};
use crate::palette::Palette;
use layout::Layout;
use lookup::Lookup;
use spans::{DerivedColumns, Item, Kind};

const VIEW: View = View {
    path: "timeline",
    title: "Timeline",
    script: "workbench/timeline.js",
    styles: &["workbench/timeline.css"],
};
const MAX_WIDTH: u32 = 16_384;

#[derive(Template)]
#[template(path = "workbench/timeline.html")]
struct Body;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/timeline", get(async |State(bench): Shared| bench.page(&VIEW, &Body)))
        .route("/api/v1/lanes", get(layout::route))
        .route("/api/v1/timeline", get(frame::route))
        .route("/api/v1/item", get(item::route))
        .route("/api/v1/search", get(search::next_route))
        .route("/api/v1/matches", get(search::count_route))
        .route("/api/v1/range", get(range::route))
        .route("/api/v1/place", get(places::route))
}

pub(super) struct Timeline {
    analysis: Arc<Analysis>,
    palette: Palette,
    /// For each op name, its row of `kernel_stats`.
    ranks: Vec<usize>,
    derived: DerivedColumns,
    layout: Layout,
    lookup: Lookup,
    critical: OnceLock<Result<Vec<Option<critical::Lit>>, ApiError>>,
}

impl Workbench {
    /// Makes the index if nobody has, so it may block.
    pub(super) fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| {
            let analysis = Arc::clone(&self.analysis);
            let (palette, derived) = (Palette::of(&analysis), DerivedColumns::of(&analysis));
            let rows: HashMap<_, _> =
                analysis.kernel_stats().iter().map(|stat| &*stat.name).zip(0..).collect();
            let rank = |name| rows.get(name).copied().unwrap_or_default();
            let ranks = analysis.trace().ops.name.values().map(rank).collect();
            let (layout, critical) = (Layout::of(&analysis, &derived), OnceLock::new());
            let lookup = Lookup::of(analysis.trace(), &derived);
            Timeline { layout, lookup, critical, analysis, palette, ranks, derived }
        })
    }
}

impl Timeline {
    /// Asks about a range and an op, so that the tables behind them are there for the first click.
    pub(super) fn prepare(&self) {
        if !self.analysis.trace().gpus.is_empty() {
            self.range(&self.layout.extent, None).ok();
            self.details(Item { kind: Kind::Op, row: 0 }).ok();
        }
    }
}

/// A stretch of time on the trace's clock, without its end.
#[derive(Clone, Copy, Deserialize)]
struct Window {
    from: Exact,
    to: Exact,
}

impl Window {
    fn checked(self) -> Result<Range<i64>, ApiError> {
        Some(self.from.0..self.to.0)
            .filter(|window| !window.is_empty())
            .ok_or_else(|| ApiError::bad_request("from must be earlier than to"))
    }
}

/// How many pixels show a window.
#[derive(Clone, Copy, Deserialize)]
struct Pixels {
    width: u32,
}

impl Pixels {
    fn checked(self) -> Result<u64, ApiError> {
        (1..=MAX_WIDTH)
            .contains(&self.width)
            .then_some(self.width.into())
            .ok_or_else(|| ApiError::bad_request(format!("width must be from 1 to {MAX_WIDTH}")))
    }
}
