//! The scripts and styles of the views, embedded in the binary.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::Routes;

macro_rules! embedded {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../static/", $name))),)*]
    };
}

/// By their paths under `static/`.
const ASSETS: &[(&str, &str)] = embedded![
    "page.css",
    "table.css",
    "theme.css",
    "theme.js",
    "tooltip.js",
    "units.js",
    "vendor/chart.umd.min.js",
    "vendor/codemirror.min.js",
    "widgets.css",
    "workbench/api.js",
    "workbench/bar.css",
    "workbench/dom.js",
    "workbench/format.js",
    "workbench/shared.js",
    "workbench/sql.css",
    "workbench/sql.js",
    "workbench/sql/chart.js",
    "workbench/sql/completion.js",
    "workbench/sql/editor.js",
    "workbench/sql/grid.js",
    "workbench/sql/history.js",
    "workbench/sql/links.js",
    "workbench/sql/plot.js",
    "workbench/sql/requests.js",
    "workbench/sql/result.js",
    "workbench/sql/shelf.js",
    "workbench/timeline.css",
    "workbench/timeline.js",
    "workbench/timeline/banner.js",
    "workbench/timeline/canvas.js",
    "workbench/timeline/divider.js",
    "workbench/timeline/drag.js",
    "workbench/timeline/frames.js",
    "workbench/timeline/item-panel.js",
    "workbench/timeline/keys.js",
    "workbench/timeline/latest.js",
    "workbench/timeline/overlay.js",
    "workbench/timeline/overview.js",
    "workbench/timeline/paint.js",
    "workbench/timeline/pattern.js",
    "workbench/timeline/pointer.js",
    "workbench/timeline/range-panel.js",
    "workbench/timeline/rows.js",
    "workbench/timeline/ruler.js",
    "workbench/timeline/search.js",
    "workbench/timeline/selection.js",
    "workbench/timeline/state.js",
    "workbench/timeline/view.js",
    "workbench/timeline/widgets.js",
    "workbench/waiting.js",
    "workbench/workbench.css",
];

pub(super) fn routes() -> Routes {
    Routes::new().route("/static/{*name}", get(asset))
}

async fn asset(Path(name): Path<String>) -> Response {
    let Some(&(_, text)) = ASSETS.iter().find(|&&(known, _)| known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], text).into_response()
}
