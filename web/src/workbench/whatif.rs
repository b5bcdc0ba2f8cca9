//! A control for each of the largest kernels, and what `rtl whatif` says of them.

use askama::Template;
use axum::extract::State;
use axum::response::Html;
use axum::routing::get;
use rtl_analyze::{Change, ChangeError, Roof, units};

use super::api::{ApiError, Params, blocking};
use super::shell::View;
use super::{Routes, Shared};
use crate::Medium;
use crate::text::label;

const KERNELS: usize = 8;
const VIEW: View = View {
    path: "whatif",
    title: "What if",
    script: "workbench/whatif.js",
    styles: &["workbench/whatif.css"],
};

#[derive(Template)]
#[template(path = "workbench/whatif.html")]
struct Body {
    /// The name, pattern and share of each.
    kernels: Vec<[String; 3]>,
    /// The parameter and label of each that applies to this run.
    switches: Vec<(&'static str, &'static str)>,
}

pub(super) fn routes() -> Routes {
    Routes::new().route("/whatif", get(page)).route("/api/v1/whatif", get(prediction))
}

async fn page(State(bench): Shared) -> Result<Html<String>, ApiError> {
    blocking(move || {
        let analysis = &bench.analysis;
        let kernels = analysis.kernel_stats().iter().take(KERNELS).map(|it| {
            let share = it.percent.map(units::percent).unwrap_or_default();
            [label(&it.short_name), Change::exactly(&it.short_name), share]
        });
        let has_roofs = analysis.framework_shapes().iter().any(|it| it.limit_ns.is_some());
        let has_ranks = analysis.communication().iter().any(|it| it.rank_group.is_some());
        let switches = [
            has_roofs.then_some(("at_limit", "Every operator runs at its roof")),
            Some(("free_host", "The host is never late")),
            has_ranks.then_some(("balance_ranks", "The ranks are balanced")),
        ];
        let switches = switches.into_iter().flatten().collect();
        Ok(bench.page(&VIEW, &Body { kernels: kernels.collect(), switches }))
    })
    .await
}

/// The section, as a piece of HTML.
async fn prediction(
    State(bench): Shared,
    Params(params): Params<Vec<(String, String)>>,
) -> Result<Html<String>, ApiError> {
    let change = parse(&params).map_err(ApiError::bad_request)?;
    blocking(move || {
        let _turn = bench.turn_to_scan();
        let prediction = bench.analysis.what_if(&change).map_err(ApiError::bad_request)?;
        Ok(Html(crate::whatif(&bench.analysis, &prediction, Medium::Served).element()))
    })
    .await
}

fn parse(params: &[(String, String)]) -> Result<Change, ChangeError> {
    let mut change = Change::default();
    for (name, value) in params {
        match (&**name, &**value) {
            ("speedup", _) => change.speedups.push(value.parse()?),
            ("at_limit", "true") => change.roofs.push(Roof::of_all()),
            ("free_host", "true") => change.free_host = true,
            ("balance_ranks", "true") => change.balance_ranks = true,
            _ => {
                let help = "expected speedup=REGEX=FACTOR, or true for at_limit, free_host or balance_ranks";
                return Err(ChangeError::Malformed(help));
            }
        }
    }
    Ok(change)
}
