//! Reads files and folders as one run.
//!
//! A new format is a module with a [`Format`], and a line in [`FORMATS`].

mod archive;
mod builder;
mod chrome;
mod chunks;
mod content;
mod discover;
mod duplicates;
mod error;
mod footprint;
mod input;
mod json;
mod limits;
mod meter;
mod nsight;
mod ops_table;
mod passes;
mod pc_samples;
mod perfetto;
mod placement;
mod refusals;
mod rocprof;
mod row_index;
pub(crate) mod rpd;
mod runs;
mod sheet;
mod sniff;
mod spool;
mod start_up;
mod stream;
mod thread_trace;
mod timeline;
mod wall_clock;
mod words;
mod xplane;

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rtl_model::{Excerpt, Health, Outline, PackedPart, Part, Progress, Severity, Trace};

pub use content::{Content, content_of};
pub use discover::EARLIER;
use discover::Found;
use error::Cause;
pub use error::{ReadError, ReadErrors};
use input::Input;

use crate::sqlite::Database;

/// The first that recognises a file reads it.
const FORMATS: &[Format] = &[
    rpd::FORMAT,
    rocprof::rocpd::FORMAT,
    rocprof::legacy::FORMAT,
    nsight::FORMAT,
    spool::FORMAT,
    chrome::FORMAT,
    xplane::FORMAT,
    perfetto::FORMAT,
    rocprof::json::FORMAT,
    pc_samples::FORMAT,
    ops_table::FORMAT,
    rocprof::tables::FORMAT,
    thread_trace::FORMAT,
];

/// With fewer, taking fresh memory from the system costs more than it saves.
const MANY_UNPACKED_OPS: usize = 100_000;
const MANY_OPS: usize = 4_000_000;

struct Format {
    /// For the message that lists what can be read.
    name: &'static str,
    /// Judges by content: [`Input::head`] or [`Input::database`].
    recognises: fn(&Input) -> bool,
    /// Gets all the files that it recognised, since several may make one part. The source of a part
    /// is [`Input::source`] of one of them. See [`each`] for formats with one file to a part.
    read: for<'run> fn(Vec<Input<'run>>) -> Vec<Result<PackedPart, ReadError>>,
}

/// A trace, and the inputs that are missing from it.
pub struct Run {
    pub trace: Trace,
    /// Each is also counted in the trace's health, as an error.
    pub failures: Vec<ReadError>,
}

/// Reads `paths`, which are files and folders, as one run. Nothing is written to them or beside them.
///
/// # Errors
///
/// When none of the inputs can be read.
pub fn read(paths: &[PathBuf], progress: &dyn Progress) -> Result<Run, ReadErrors> {
    Opened::new(paths, progress).read(|| ())
}

/// The files of a run, whose formats are known, before any is [`read`].
pub struct Opened<'run> {
    paths: &'run [PathBuf],
    sniffed: sniff::Sniffed<'run>,
    failures: Vec<ReadError>,
    health: Health,
}

impl<'run> Opened<'run> {
    pub fn new(paths: &'run [PathBuf], progress: &'run dyn Progress) -> Self {
        let ((found, failures), mut health) = (discover::files(paths), Health::default());
        Self { paths, sniffed: sniff::all(found, progress, &mut health), failures, health }
    }

    /// About how much memory the databases among them will take, if that is more than `ample`.
    pub fn need_beyond(&self, ample: usize) -> Option<usize> {
        footprint::beyond(&self.sniffed.inputs, ample as u64).map(|bytes| bytes as usize)
    }

    /// Whether [`Self::narrow`] is worth trying.
    pub fn can_narrow(&self) -> bool {
        self.only_rpd().is_some()
    }

    /// Has only an excerpt be read, and describes the whole. `None` if all must be read.
    pub fn narrow(
        &self,
        choose: impl FnOnce(&Outline) -> Excerpt,
    ) -> Result<Option<Outline>, ReadError> {
        let Some((path, database)) = self.only_rpd() else { return Ok(None) };
        rpd::excerpt::narrow(database, choose).map_err(|cause| ReadError::new(path, cause.into()))
    }

    /// With several files, the number of a GPU depends on the ops of all.
    fn only_rpd(&self) -> Option<(&Path, &Database)> {
        let [(_, input)] = &self.sniffed.inputs[..] else { return None };
        let database = input.database.as_ref().filter(|_| (rpd::FORMAT.recognises)(input))?;
        Some((&input.path, database))
    }

    /// `release` hands freed memory back to the system.
    pub fn read(self, release: fn()) -> Result<Run, ReadErrors> {
        read_opened(self, release)
    }
}

fn read_opened(opened: Opened, release: fn()) -> Result<Run, ReadErrors> {
    let Opened { paths, mut sniffed, mut failures, mut health } = opened;
    let recognised: Vec<_> = sniffed.inputs.iter().map(|(_, input)| input.path.clone()).collect();
    let start_up = start_up::take(&mut sniffed.inputs);
    let (results, captured) = rayon::join(
        || read_files(&sniffed.files, sniffed.inputs, sniffed.failures),
        || start_up::read(start_up),
    );
    let mut parts = Vec::new();
    for result in results {
        match result {
            Ok(part) => parts.push(part),
            Err(failure) => failures.push(failure),
        }
    }
    failures.extend(folders_without_traces(paths, &sniffed.files, &recognised, &failures));
    set_aside_unanalysable(&mut failures, !parts.is_empty(), &mut health);
    let files_overlap = duplicates::pass_over(&mut parts, &mut health);
    start_up::attach(captured, &mut parts, &mut health);
    let mut parts = passes::join(parts);
    runs::keep_apart(&mut parts, &mut health);
    let Some(first) = parts.first().map(|part| part.source.path.clone()) else {
        return Err(ReadErrors::new(failures));
    };
    // Whole columns do not fit in the holes that chunks of rows leave behind.
    let unpacked: usize = parts.iter().flat_map(|part| &part.ops).map(Vec::len).sum();
    let all: usize = parts.iter().map(PackedPart::op_count).sum();
    let release = if unpacked > MANY_UNPACKED_OPS || all > MANY_OPS { release } else { || () };
    release();
    match Trace::assemble_packed(parts, release) {
        Ok(trace) => {
            release();
            let mut trace = duplicates::drop_repeats(trace, files_overlap);
            trace.health.merge(&health);
            for cut in failures.iter().filter(|failure| failure.is_cut()) {
                trace.health.record("file_cut", Severity::Error, 1, format!("{cut}."));
            }
            let causes: Vec<_> = failures.iter().map(ReadError::to_string).collect();
            let detail = format!("Some inputs are missing from the run. {}", causes.join("; "));
            trace.health.record("file_unreadable", Severity::Error, causes.len() as u64, detail);
            crate::carried_health::restore(&mut trace);
            Ok(Run { trace, failures })
        }
        Err(cause) => {
            let whole_run = if let [only] = paths { only } else { &first };
            failures.push(ReadError::new(whole_run, cause.into()));
            Err(ReadErrors::new(failures))
        }
    }
}

/// The parts and failures of `found`, in its order.
fn read_files(
    found: &[Found],
    inputs: Vec<(usize, Input)>,
    failures: Vec<ReadError>,
) -> Vec<Result<PackedPart, ReadError>> {
    let mut by_format: Vec<Vec<Input>> = FORMATS.iter().map(|_| Vec::new()).collect();
    inputs.into_iter().for_each(|(format, input)| by_format[format].push(input));
    let mut results: Vec<_> = failures.into_iter().map(Err).collect();
    let formats = FORMATS.par_iter().zip(by_format);
    results.par_extend(formats.flat_map_iter(|(format, inputs)| (format.read)(inputs)));
    let places: HashMap<_, _> = found.iter().map(|file| file.path.as_path()).zip(0..).collect();
    results.sort_by_key(|result| {
        let path = result.as_ref().map_or_else(ReadError::path, |part| &part.source.path);
        places.get(path).copied()
    });
    results
}

/// Reads files side by side, each into a part of its own.
fn each<Read: Into<PackedPart>>(
    inputs: Vec<Input>,
    read: fn(&mut Input) -> Result<Read, Cause>,
) -> Vec<Result<PackedPart, ReadError>> {
    let read = |mut input: Input| {
        read(&mut input).map(Read::into).map_err(|cause| ReadError::new(&input.path, cause))
    };
    inputs.into_par_iter().map(read).collect()
}

/// For formats whose ops are not packed.
fn plain(parts: Vec<Result<Part, ReadError>>) -> Vec<Result<PackedPart, ReadError>> {
    parts.into_iter().map(|part| part.map(PackedPart::from)).collect()
}

/// Statistics and the like are no loss beside a trace. With no trace, one of each kind says why.
fn set_aside_unanalysable(failures: &mut Vec<ReadError>, has_trace: bool, health: &mut Health) {
    let mut kinds = HashSet::default();
    let aside = failures.extract_if(.., |failure| {
        let Some(kind) = failure.unanalysable() else { return false };
        let is_repeated = !kinds.insert(kind);
        has_trace || is_repeated
    });
    let paths: Vec<_> = aside.map(|failure| failure.path().display().to_string()).collect();
    let detail = format!(
        "A profiler's files that hold no trace, such as its own statistics, were passed over: {}.",
        listed(&paths, ", ")
    );
    health.record("file_passed_over", Severity::Info, paths.len() as u64, detail);
}

/// The first few of `items`.
fn listed(items: &[String], separator: &str) -> String {
    const SHOWN: usize = 4;
    match items.split_at_checked(SHOWN) {
        Some((shown, rest @ [_, ..])) => {
            format!("{} and {} more", shown.join(separator), rest.len())
        }
        _ => items.join(separator),
    }
}

fn folders_without_traces(
    paths: &[PathBuf],
    found: &[Found],
    recognised: &[PathBuf],
    failures: &[ReadError],
) -> Vec<ReadError> {
    let read = recognised.iter().map(PathBuf::as_path);
    let outcomes: HashSet<_> = read.chain(failures.iter().map(ReadError::path)).collect();
    let files = found.iter().filter(|file| outcomes.contains(file.path.as_path()));
    let aliases = files.flat_map(|file| &file.aliases).map(PathBuf::as_path);
    let gave_something: HashSet<_> =
        aliases.chain(outcomes.iter().copied()).flat_map(Path::ancestors).collect();
    let empty = paths.iter().filter(|folder| !gave_something.contains(folder.as_path()));
    empty.map(|folder| ReadError::new(folder, Cause::NoTraces)).collect()
}
