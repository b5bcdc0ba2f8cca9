//! A run that stays in memory between questions, for Python and for coding agents.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, FromArgMatches};
use rtl_analyze::Analysis;
use rtl_query::{Limits, Session};

use super::{diff, sections, summary, whatif};
use crate::input::Input;
use crate::messages;
use crate::render::Document;

pub(super) struct Loaded {
    pub(super) analysis: Arc<Analysis>,
    pub(super) session: Session,
    /// The first trace, as it was given.
    path: PathBuf,
}

impl Loaded {
    /// `flags` are those of the command line. A run with an input missing is an error, since there
    /// is no exit status to tell of it.
    pub(super) fn open(traces: &[PathBuf], flags: &[String], limits: Limits) -> Result<Self> {
        let input: Input = parse(flags, traces)?;
        let (analysis, said) = messages::collect(|| input.load());
        let failure = analysis.as_ref().err().map(|error| format!("{error:#}"));
        let errors = Vec::from_iter(said.errors.into_iter().chain(failure));
        ensure!(errors.is_empty(), errors.join("\n"));
        said.warnings.iter().for_each(messages::warning);
        let analysis = Arc::new(analysis?);
        let session = Session::new(Arc::clone(&analysis)).with_limits(limits);
        Ok(Self { analysis, session, path: input.traces[0].clone() })
    }

    /// What `rtl summary` has.
    pub(super) fn summary(&self, limit: usize) -> Document {
        let mut document = summary::document(&self.analysis, limit);
        document.data(self.analysis.health());
        if self.analysis.health().iter().any(|row| row.severity != "info") {
            sections::health(&mut document, &self.analysis);
        }
        document
    }

    /// What `rtl whatif` has, with `flags`.
    pub(super) fn whatif(&self, flags: &[String]) -> Result<Document> {
        whatif::document(&self.analysis, &parse(flags, &[])?)
    }

    /// What `rtl diff` has, with `flags`. Each side is one or more recordings.
    pub(super) fn diff(sides: [&[Arc<Self>]; 2], flags: &[String]) -> Result<Document> {
        let [[a, ..], [b, ..]] = sides else { return Err(anyhow!("each side needs a run")) };
        let args = parse(flags, &[a.path.clone(), b.path.clone()])?;
        let runs = sides.map(|side| Vec::from_iter(side.iter().map(|run| Ok(&*run.analysis))));
        diff::of_loaded(&args, [&runs[0], &runs[1]], [&a.path, &b.path])
    }
}

/// As the command line would, so that values and their errors are the same everywhere.
fn parse<A: Args + FromArgMatches>(flags: &[String], paths: &[PathBuf]) -> Result<A> {
    let words = flags.iter().map(OsString::from).chain(["--".into()]);
    let command = A::augment_args(clap::Command::new("rtl").no_binary_name(true));
    let matches = command.try_get_matches_from(words.chain(paths.iter().map(OsString::from)));
    matches.and_then(|matches| A::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        anyhow!("{}", cause.trim_start_matches("error: "))
    })
}
