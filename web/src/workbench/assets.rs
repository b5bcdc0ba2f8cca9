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
    "widgets.css",
    "workbench/api.js",
    "workbench/bar.css",
    "workbench/dom.js",
    "workbench/format.js",
    "workbench/shared.js",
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
