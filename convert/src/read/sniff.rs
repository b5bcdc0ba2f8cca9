//! Opens the files that were found, and the archives among them, and tells their formats.

use std::path::PathBuf;

use rayon::prelude::*;
use rtl_model::{Health, Progress, Severity};

use super::discover::{self, Found};
use super::{Cause, FORMATS, Input, ReadError, archive, ops_table, rocprof};

#[derive(Default)]
pub(super) struct Sniffed<'run> {
    /// Whatever became of them. An archive is followed by its members.
    pub(super) files: Vec<Found>,
    /// Each with the place of its format.
    pub(super) inputs: Vec<(usize, Input<'run>)>,
    pub(super) failures: Vec<ReadError>,
}

enum Outcome<'run> {
    Trace(usize, Input<'run>),
    /// A trace that is one of our own tables.
    Table(usize, Input<'run>),
    Archive(Input<'run>),
    Unread(Cause),
}

pub(super) fn all<'run>(
    found: Vec<Found>,
    progress: &'run dyn Progress,
    health: &mut Health,
) -> Sniffed<'run> {
    let outcomes = open_all(&found, progress);
    let traces =
        found.iter().zip(&outcomes).filter(|(_, outcome)| matches!(outcome, Outcome::Trace(..)));
    let traces: Vec<PathBuf> = traces.map(|(file, _)| file.path.clone()).collect();
    let mut sniffed = Sniffed::default();
    for (file, outcome) in found.into_iter().zip(outcomes) {
        let folder = file.path.parent().unwrap_or(&file.path);
        match outcome {
            // It is most likely a copy of them, or no trace at all, and may be huge.
            Outcome::Archive(_)
                if !file.named && traces.iter().any(|trace| trace.starts_with(folder)) =>
            {
                let detail = format!(
                    "Archives that lie beside traces, such as {}, are not opened. Name one to \
                     read it.",
                    file.path.display()
                );
                health.record("archive_passed_over", Severity::Info, 1, detail);
            }
            Outcome::Archive(input) => sniffed.add_archive(file, input, progress, health),
            // Most likely it was made from them, by a query that may have changed anything.
            Outcome::Table(..) if !file.named && !traces.is_empty() => {
                let cause = "it is a table that lies beside traces; name it to read it";
                sniffed.add(file, Outcome::Unread(Cause::Unanalysable(cause)));
            }
            outcome => sniffed.add(file, outcome),
        }
    }
    sniffed
}

pub(super) fn is_table(input: &Input) -> bool {
    ops_table::recognises(input) || rocprof::tables::is_ours(input)
}

fn open_all<'run>(found: &[Found], progress: &'run dyn Progress) -> Vec<Outcome<'run>> {
    discover::allow_open_files(found.len() as u64);
    progress.begin("Reading", found.iter().map(|file| file.bytes).sum());
    found.par_iter().map(|file| open(file, progress).unwrap_or_else(Outcome::Unread)).collect()
}

fn open<'run>(file: &Found, progress: &'run dyn Progress) -> Result<Outcome<'run>, Cause> {
    let input = Input::open(file, progress)?;
    if archive::is_tar(&input) {
        return Ok(Outcome::Archive(input));
    }
    match FORMATS.iter().position(|format| (format.recognises)(&input)) {
        Some(format) if is_table(&input) => Ok(Outcome::Table(format, input)),
        Some(format) => Ok(Outcome::Trace(format, input)),
        None => Err(input.why_unrecognised()),
    }
}

impl<'run> Sniffed<'run> {
    fn add(&mut self, file: Found, outcome: Outcome<'run>) {
        match outcome {
            Outcome::Trace(format, input) | Outcome::Table(format, input) => {
                self.inputs.push((format, input))
            }
            Outcome::Archive(input) => {
                return self.add(file, Outcome::Unread(input.why_unrecognised()));
            }
            Outcome::Unread(cause) if file.is_bystander(&cause) => {}
            Outcome::Unread(cause) => self.failures.push(ReadError::new(&file.path, cause)),
        }
        self.files.push(file);
    }

    fn add_archive(
        &mut self,
        file: Found,
        input: Input,
        progress: &'run dyn Progress,
        health: &mut Health,
    ) {
        let unpacked = archive::unpack(&input);
        drop(input);
        let members = match unpacked {
            Ok(members) => members,
            Err(cause) => return self.failures.push(ReadError::new(&file.path, cause)),
        };
        let detail = format!(
            "{} is cut short. The files that are left in it were read, so totals may be too low. \
             Copy it again if you can.",
            file.path.display()
        );
        health.record("archive_cut", Severity::Error, members.cut.into(), detail);
        let (inputs, outcomes) = (self.inputs.len(), open_all(&members.files, progress));
        let path = file.path.clone();
        self.files.push(file);
        members.files.into_iter().zip(outcomes).for_each(|(file, outcome)| self.add(file, outcome));
        if members.cut && inputs == self.inputs.len() {
            self.failures.push(ReadError::new(&path, Cause::NothingLeft));
        }
    }
}
