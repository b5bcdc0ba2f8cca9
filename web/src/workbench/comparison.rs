//! The run against another.

use std::path::PathBuf;
use std::sync::OnceLock;

use axum::body::Bytes;
use axum::extract::State;
use axum::response::Html;
use axum::routing::get;
use rtl_analyze::{Analysis, Diff, DiffOptions};

use super::api::{ApiError, blocking};
use super::{Routes, Shared, Workbench};

pub(super) struct Comparison {
    candidate: Analysis,
    paths: [PathBuf; 2],
    page: OnceLock<Bytes>,
}

pub(super) fn routes() -> Routes {
    Routes::new().route("/diff", get(page))
}

impl Workbench {
    /// Adds the view `diff`, in which this run is A and `candidate` is B. `paths` name the two.
    pub fn against(mut self, candidate: Analysis, paths: [PathBuf; 2]) -> Self {
        self.comparison = Some(Comparison { candidate, paths, page: OnceLock::new() });
        self
    }

    fn comparison_page(&self) -> Option<Bytes> {
        let Comparison { candidate, paths: [a, b], page } = self.comparison.as_ref()?;
        let render = || {
            let diff = Diff::of(&self.analysis, candidate, &DiffOptions::default());
            let page = crate::diff::page(&diff, [a, b], Some([&self.analysis, candidate]));
            page.render_served(&self.navigation("diff")).into()
        };
        Some(page.get_or_init(render).clone())
    }
}

async fn page(State(bench): Shared) -> Result<Html<Bytes>, ApiError> {
    let nothing = || ApiError::not_found("there is no other run; start rtl serve with --against");
    blocking(move || bench.comparison_page().map(Html).ok_or_else(nothing)).await
}
