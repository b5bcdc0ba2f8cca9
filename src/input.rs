//! The arguments that every command which reads traces shares, and the reading itself.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use rtl_analyze::{Analysis, Options, PhaseRule, Selection};
use rtl_convert::Opened;
use rtl_model::{Outline, Trace};
use rtl_store::{Address, Run, RunOptions, Store};

use crate::interpretation::{self, Interpretation};
use crate::memory::Room;
use crate::progress::Bar;
use crate::selection::SelectionFlags;
use crate::{UsageError, messages, outputs};

#[derive(clap::Args)]
pub(crate) struct Input {
    /// Trace files or folders, read as one run; or STORE@RUN
    #[arg(required = true, value_name = "TRACE")]
    pub(crate) traces: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

impl Input {
    pub(crate) fn load(&self) -> Result<Analysis> {
        self.reading.load(&self.traces)
    }
}

/// How traces are read, for commands that take them in a way of their own.
#[derive(clap::Args, Default)]
pub(crate) struct Reading {
    #[command(flatten)]
    interpretation: Interpretation,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Reading {
    pub(crate) fn with_phases(phases: &[PhaseRule]) -> Self {
        Self { interpretation: Interpretation::of_phases(phases), ..Self::default() }
    }

    /// Before loading runs that will be compared.
    pub(crate) fn read_alike<'a>(&self, runs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        self.interpretation.share_among(runs)
    }

    /// An input that cannot be read is reported and fails the command, but the others are analysed.
    pub(crate) fn load(&self, traces: &[PathBuf]) -> Result<Analysis> {
        self.load_selected(traces, &self.selection.selection())
    }

    /// As [`Self::load`], but ops that cross the edge of the window stay whole.
    pub(crate) fn load_for_export(&self, traces: &[PathBuf]) -> Result<Analysis> {
        self.load_selected(traces, &Selection { whole_ops: true, ..self.selection.selection() })
    }

    fn load_selected(&self, traces: &[PathBuf], selection: &Selection) -> Result<Analysis> {
        let (analysis, _) = analyse_for(traces, &self.interpretation, Some(selection), |it| it)?;
        if analysis.trace().gpus.is_empty() {
            messages::analysis_health(analysis.health());
        }
        if selection.is_everything() { Ok(analysis) } else { Ok(analysis.select(selection)?) }
    }

    pub(crate) fn options(&self) -> Result<Options> {
        interpretation::parse(self.interpretation.given()?)
    }

    /// The store that `traces` name, if they name a whole one.
    pub(crate) fn store(&self, traces: &[PathBuf]) -> Result<Option<Store>> {
        let [place] = traces else { return Ok(None) };
        if !rtl_store::is_store(place) {
            return Ok(None);
        }
        let refusal = "a store's tables were made when each run was added, so selections, --phase, \
                       --rules and --arch apply only to one run: name it as STORE@RUN";
        let is_plain = self.interpretation.is_plain() && self.interpretation.arch.is_none();
        ensure!(is_plain && self.selection.selection().is_everything(), UsageError(refusal.into()));
        Ok(Some(Store::open(place)?))
    }
}

/// Also returns the phases and rules that were used.
pub(crate) fn analyse(traces: &[PathBuf], how: &Interpretation) -> Result<(Analysis, RunOptions)> {
    analyse_with(traces, how, |trace| trace)
}

/// With `prepare` applied to the trace first.
pub(crate) fn analyse_with(
    traces: &[PathBuf],
    how: &Interpretation,
    prepare: fn(Trace) -> Trace,
) -> Result<(Analysis, RunOptions)> {
    analyse_for(traces, how, None, prepare)
}

/// Of a trace that is too large, the result has only what is needed to apply `selection` to it.
fn analyse_for(
    traces: &[PathBuf],
    how: &Interpretation,
    selection: Option<&Selection>,
    prepare: fn(Trace) -> Trace,
) -> Result<(Analysis, RunOptions)> {
    // Nobody should wait for a large trace to learn of a slip in the rules.
    how.given()?;
    traces.iter().for_each(|trace| outputs::protect(trace));
    let (stored, (trace, outline)) = match read_stored(traces)? {
        Some((trace, run)) => (Some(run), (trace, None)),
        None => (None, read_files(traces, selection)?),
    };
    messages::reading_health(&trace.health);
    let texts = how.of(stored.as_ref())?;
    if let Some(gpu) =
        how.arch.as_ref().and_then(|it| trace.gpus.iter().find(|gpu| it.contradicts(gpu)))
    {
        messages::warning(format_args!(
            "--arch is ignored for GPU {}, since its files say that it is something else",
            gpu.number
        ));
    }
    let options = Options { gpu: how.arch.clone(), ..interpretation::parse(&texts)? };
    let Some(whole) = outline else { return Ok((Analysis::new(prepare(trace), options), texts)) };
    let analysis = Analysis::of_excerpt(prepare(trace), options, whole);
    messages::reading_health(&analysis.trace().health);
    Ok((analysis, texts))
}

/// Reports the inputs that cannot be read. With an outline, the trace is only an excerpt.
fn read_files(
    traces: &[PathBuf],
    selection: Option<&Selection>,
) -> Result<(Trace, Option<Outline>)> {
    let bar = Bar::new();
    let files = Opened::new(traces, &bar);
    let outline = Room::get().map_or(Ok(None), |room| room.fit(&files, selection))?;
    let read = files.read(rtl_heap::release);
    drop(bar);
    let run = read.map_err(|errors| {
        let mut errors: Vec<_> = errors.into_iter().map(anyhow::Error::from).collect();
        let last = errors.pop().unwrap_or_else(|| anyhow!("no trace was given"));
        errors.iter().for_each(|error| messages::error(format_args!("{error:#}")));
        last
    })?;
    for failure in run.failures {
        messages::error(format_args!("{:#}", anyhow::Error::from(failure)));
    }
    source_paths(&run.trace).for_each(outputs::protect);
    Ok((run.trace, outline))
}

fn read_stored(traces: &[PathBuf]) -> Result<Option<(Trace, Run)>> {
    if let Some(store) = traces.iter().find(|trace| rtl_store::is_store(trace)) {
        let store = store.to_string_lossy();
        let store = store.trim_end_matches('/');
        let what = if store.starts_with("s3://") {
            "only the runs of a store are read from S3, so download a plain trace first"
        } else {
            "this is a store of many runs"
        };
        let hint = format!("{store}: {what}; name a run as {store}@NAME or {store}@latest");
        return Err(UsageError(hint).into());
    }
    let Some(address) = traces.iter().find_map(|trace| Address::parse(trace)) else {
        return match traces.iter().find_map(|trace| absent_store(trace)) {
            Some(store) if traces.len() == 1 => Err(rtl_store::Error::NoStore(store.into()).into()),
            _ => Ok(None),
        };
    };
    let refusal = "a stored run is a whole run, so it cannot be read together with other traces";
    ensure!(traces.len() == 1, UsageError(refusal.into()));
    let store = Store::open(&address.store)?;
    let run = store.find(&address.run)?;
    Ok(Some((store.trace(&run, &Bar::new())?, run)))
}

/// What was meant as a store, in a `trace` that is neither a file nor a stored run.
fn absent_store(trace: &Path) -> Option<&str> {
    let store = trace.to_str().filter(|_| !trace.exists())?.strip_suffix("@latest")?;
    (!store.is_empty()).then_some(store)
}

/// The files that `trace` was read from.
pub(crate) fn source_paths(trace: &Trace) -> impl Iterator<Item = &Path> {
    let sources = trace.sources.iter();
    let files = sources.flat_map(|source| source.companions.iter().chain([&source.path]));
    // A member of an archive lies under the archive's path.
    files.map(|file| file.ancestors().find(|path| path.is_file()).unwrap_or(file))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    outputs::protect(path);
    Ok(rtl_convert::read_text(File::open(path)?)?)
}
