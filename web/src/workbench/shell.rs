//! The page around each view, and the bar that leads from one to the next.

use askama::Template;
use axum::response::Html;

use super::Workbench;
use crate::report;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'";

pub(crate) struct View {
    /// Under the token.
    pub(crate) path: &'static str,
    pub(crate) title: &'static str,
    /// An ES module under `static/`.
    pub(crate) script: &'static str,
    pub(crate) styles: &'static [&'static str],
}

#[derive(Template)]
#[template(path = "workbench/bar.html")]
pub(crate) struct Navigation {
    /// The path and name of each.
    views: Vec<(&'static str, &'static str)>,
    current: &'static str,
    run: String,
    selection: Option<String>,
    synthetic: bool,
}

#[derive(Template)]
#[template(path = "workbench/shell.html")]
struct Shell<'a> {
    view: &'a View,
    navigation: Navigation,
    body: String,
}

impl Workbench {
    fn views(&self) -> Vec<(&'static str, &'static str)> {
        let mut views = vec![("./", "Report")];
        views.extend([("timeline", "Timeline"), ("kernel", "Kernels"), ("whatif", "What if")]);
        views.push(("sql", "SQL"));
        views.extend(self.comparison.as_ref().map(|_| ("diff", "Diff")));
        views
    }

    pub(crate) fn navigation(&self, current: &'static str) -> Navigation {
        Navigation {
            views: self.views(),
            current,
            run: report::title(&self.analysis),
            selection: self.analysis.selection().map(str::to_owned),
            synthetic: self.analysis.trace().sources.iter().any(|source| source.synthetic),
        }
    }

    pub(crate) fn page(&self, view: &View, body: &impl Template) -> Html<String> {
        let navigation = self.navigation(view.path);
        Html(Shell { view, navigation, body: body.to_string() }.to_string())
    }
}
