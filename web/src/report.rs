//! The sections on one run. Each is a module here, and a line in the lists of the outputs that show it.

mod about;
mod calls;
mod categories;
mod collectives;
mod copies;
mod counters;
pub(crate) mod critical_path;
mod findings;
mod flame;
mod framework_ops;
mod headline;
mod health;
mod idle;
pub(crate) mod kernels;
mod phase_lane;
mod phases;
mod query;
mod ranks;
mod regions;
mod stacks;
mod summary;
mod telemetry;
mod typical;
mod utilization;

use std::path::Path;
use std::{panic, thread};

use rtl_analyze::{Analysis, units};

pub(crate) use idle::describe as describe_cause;
pub use query::QuerySection;

use crate::Error;
use crate::blocks::{Block, Medium, Section, TableBuilder};
use crate::file_names::file_names;
use crate::page::Page;
use crate::palette::Palette;
use crate::text::label;

/// Makes a section, or none where the trace has nothing for it.
pub type Build = fn(&Run<'_>) -> Option<Section>;

const REPORT: &[Build] = &[
    summary::section,
    counters::section,
    findings::section,
    phases::section,
    framework_ops::section,
    regions::section,
    typical::section,
    critical_path::section,
    utilization::section,
    telemetry::section,
    idle::section,
    stacks::section,
    stacks::mpi,
    ranks::section,
    collectives::section,
    categories::section,
    kernels::section,
    calls::section,
    copies::section,
];
/// The user's own sections come before these.
const APPENDIX: &[Build] = &[health::section, about::section];

pub const SUMMARY: &[Build] = &[
    summary::opening,
    findings::section,
    phases::brief,
    framework_ops::section,
    regions::section,
    kernels::section,
    categories::section,
    utilization::section,
    calls::without_ops,
    idle::section,
    stacks::section,
    stacks::mpi,
    ranks::section,
    collectives::section,
];
pub const OPENING: &[Build] = &[summary::opening];
pub const PHASES: &[Build] = &[summary::opening, phases::section, typical::section];
pub const COUNTERS: &[Build] = &[summary::opening, counters::section];
pub const INFO: &[Build] = &[summary::opening, about::section, health::section];
pub const HEALTH: &[Build] = &[health::section];

/// The report, as one HTML document that needs no other file and no network.
pub fn report(analysis: &Analysis, queries: &[QuerySection]) -> Result<String, Error> {
    Ok(page(&Run::new(analysis, Medium::Page), queries)?.render())
}

/// What a run is called: its first file, and how many more there are.
pub(crate) fn title(analysis: &Analysis) -> String {
    if analysis.is_redacted() {
        return "Redacted run".to_owned();
    }
    let paths: Vec<_> = analysis.trace().sources.iter().map(|source| &*source.path).collect();
    and_more(&Vec::from_iter(file_names(&paths).iter().map(|name| label(name))))
}

fn and_more(files: &[String]) -> String {
    match files {
        [] => "No file".to_owned(),
        [only] => only.clone(),
        [first, rest @ ..] => {
            format!("{first} and {}", units::counted(rest.len() as i64, "more file"))
        }
    }
}

pub(crate) fn page(run: &Run<'_>, queries: &[QuerySection]) -> Result<Page, Error> {
    // Threads, since the analysis must not be asked from inside rayon's tasks.
    let (mut sections, appendix) = thread::scope(|scope| {
        let builders = REPORT.iter().chain(APPENDIX);
        let builders: Vec<_> =
            builders.map(|build| scope.spawn(move || build(run).map(Section::drawn))).collect();
        let mut built = builders
            .into_iter()
            .map(|builder| builder.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        let report: Vec<_> = built.by_ref().take(REPORT.len()).flatten().collect();
        (report, Vec::from_iter(built.flatten()))
    });
    // The one table that reads the files again, and so can fail.
    run.analysis.copy_stats()?;
    sections.extend(queries.iter().map(|query| query.section(run.medium)).chain(appendix));
    Ok(Page { title: title(run.analysis), synthetic: run.analysis.overview().synthetic, sections })
}

/// What every section is built from.
pub struct Run<'a> {
    pub(crate) analysis: &'a Analysis,
    pub(crate) medium: Medium,
    pub(crate) palette: Palette,
    /// Whether to list the minor hardware metrics too.
    pub all_metrics: bool,
}

impl<'a> Run<'a> {
    pub fn new(analysis: &'a Analysis, medium: Medium) -> Self {
        Self { analysis, medium, palette: Palette::of(analysis), all_metrics: medium.is_page() }
    }

    pub fn sections(&self, list: &[Build]) -> Vec<Section> {
        list.iter().filter_map(|build| build(self)).collect()
    }

    pub(crate) fn table<'r, Row>(&self, noun: &str, rows: &'r [Row]) -> TableBuilder<'r, Row> {
        self.medium.table(noun, rows)
    }

    fn on_page<T>(&self, make: impl FnOnce() -> T) -> Option<T> {
        self.medium.on_page(make)
    }

    /// What leads somewhere only if there is a workbench.
    fn served<T>(&self, make: impl FnOnce() -> T) -> Option<T> {
        (self.medium == Medium::Served).then(make)
    }

    fn links(&self, make: impl FnOnce() -> [(&'static str, String); 2]) -> Option<Block> {
        self.served(|| Block::Links(make().into()))
    }

    /// Beside [`Analysis::sources`]. A page leaves their folders out.
    fn files(&self) -> Vec<String> {
        let paths = self.analysis.sources().iter().map(|source| &source.path);
        let names = self.on_page(|| file_names(&Vec::from_iter(paths.clone().map(Path::new))));
        names.unwrap_or_else(|| paths.cloned().collect())
    }

    fn has_ops(&self) -> bool {
        self.analysis.overview().ops > 0
    }

    fn has_phases(&self) -> bool {
        self.analysis.phase_stats().iter().any(|stat| stat.phase.is_some())
    }
}
