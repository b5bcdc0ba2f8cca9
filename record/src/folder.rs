//! The folder in which a run is recorded: `trace.db.recording-XXXXXX`, with a spool for each
//! process, the control file, the journal and any samples of host stacks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use rtl_captured::{Recorded, Recording};
use rtl_model::{Health, Progress, Severity};
use rtl_spool::{Control, Header, Reader};

use crate::journal::{self, Entry, Facts, Journal};
use crate::{Error, Plan, host, naming, write};

const INFIX: &str = ".recording-";
const RANDOM_BYTES: usize = 6;
/// A link to where the trace goes.
const OUTPUT_LINK: &str = ".output";
/// Locked while the trace is written, or the folder removed.
const WRITING_LOCK: &str = ".writing";
/// After a stop, the library needs a moment to collect what has just ended.
const LEAST_SETTLING: Duration = Duration::from_millis(150);
const MOST_SETTLING: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
}

impl Folder {
    /// The launcher keeps the journal, whose lock shows that it is alive.
    pub(crate) fn create(place: &Path, plan: &Plan) -> Result<(Self, Journal), Error> {
        let name = plan.output.as_deref().and_then(Path::file_name).unwrap_or("rtl".as_ref());
        let create = || {
            fs::create_dir_all(place)?;
            let folder = tempfile::Builder::new()
                .prefix(&[name, INFIX.as_ref()].join(OsStr::new("")))
                .rand_bytes(RANDOM_BYTES)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(path::absolute(place)?)?;
            let journal = Journal::create(folder.path())?;
            let paused = plan.paused || !plan.delay.is_zero();
            Control::create(folder.path(), plan.max_bytes, paused)?;
            let host = host::name();
            let mut entries = vec![Entry::Host(&host)];
            entries.extend(plan.no_perfetto.then_some(Entry::NoPerfetto));
            entries.extend(plan.keep_arguments.then_some(Entry::KeepArguments));
            entries.extend((!paused).then(|| Entry::Started(host::now())));
            match &plan.output {
                // Without links, the trace can still be written beside the folder.
                Some(output) => {
                    drop(symlink(path::absolute(output)?, folder.path().join(OUTPUT_LINK)))
                }
                None => entries.push(Entry::NoTrace),
            }
            journal.append(&entries)?;
            Ok((Self { path: folder.keep() }, journal))
        };
        // The folder's name, which the error may carry, would only confuse.
        let failure = |error: io::Error| Error::file("record in", place)(error.kind().into());
        create().map_err(failure)
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let has_name = path.file_name().is_some_and(|name| trace_name(name).is_some());
        let path = if has_name { path.into() } else { path.canonicalize().unwrap_or(path.into()) };
        if journal::is_in(&path) { Ok(Self { path }) } else { Err(Error::NotARecording(path)) }
    }

    /// The recordings in `place`: all, or those of the trace called `name` and of its ranks.
    pub fn find(place: &Path, name: Option<&OsStr>) -> Vec<Self> {
        let is_wanted = |folder: &OsString| {
            trace_name(folder)
                .is_some_and(|own| name.is_none_or(|name| naming::is_named(own, name)))
        };
        let names = fs::read_dir(place).into_iter().flatten().flatten().map(|it| it.file_name());
        let mut names: Vec<_> = names.filter(is_wanted).collect();
        names.sort();
        names.iter().filter_map(|name| Self::open(&place.join(name)).ok()).collect()
    }

    /// The recordings of the trace at `output`, if they are made beside it.
    pub fn of_trace(output: &Path) -> Vec<Self> {
        let found = output.file_name().map(|name| Self::find(naming::parent(output), Some(name)));
        found.unwrap_or_default()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn stacks(&self) -> PathBuf {
        self.path.join("stacks")
    }

    /// Whether its `rtl trace` is still running.
    pub fn has_launcher(&self) -> bool {
        journal::is_held(&self.path)
    }

    pub fn wants_perfetto(&self) -> bool {
        !self.facts().no_perfetto
    }

    pub fn wants_trace(&self) -> bool {
        !self.facts().no_trace
    }

    /// Whether nothing has been recorded since the trace was written.
    pub fn is_written(&self) -> bool {
        self.facts().is_written
    }

    /// Where the launcher writes the trace.
    pub fn output(&self) -> PathBuf {
        fs::read_link(self.path.join(OUTPUT_LINK)).unwrap_or_else(|_| self.trace_beside())
    }

    /// Beside the folder, which may have been moved, and never in place of a later run's trace.
    pub fn recovery_output(&self) -> PathBuf {
        let output = self.trace_beside();
        let modified = |path: &Path| fs::symlink_metadata(path).and_then(|file| file.modified());
        match (modified(&output), modified(&self.path.join(OUTPUT_LINK))) {
            (Err(_), _) => output,
            (Ok(trace), Ok(began)) if trace < began => output,
            _ => {
                let name = self.path.file_name().unwrap_or_default().to_string_lossy();
                let random = name.rsplit_once(INFIX).map_or("", |(_, random)| random);
                naming::with_infix(&output, format!("recovered-{random}").trim_end_matches('-'))
            }
        }
    }

    fn trace_beside(&self) -> PathBuf {
        let name = self.path.file_name().and_then(trace_name);
        self.path.with_file_name(name.unwrap_or(rtl_spool::env::DEFAULT_OUTPUT.as_ref()))
    }

    fn facts(&self) -> Facts {
        journal::facts(&self.path)
    }

    pub(crate) fn control(&self) -> Result<Control, Error> {
        Control::open(&self.path).map_err(Error::file("steer the recording in", &self.path))
    }

    /// Starts or stops recording in every process. Returns whether that is a change.
    pub fn set_recording(&self, on: bool) -> Result<bool, Error> {
        let control = self.control()?;
        let set = || {
            if control.is_paused()? != on {
                return Ok(false);
            }
            let before = host::now();
            control.set_paused(!on)?;
            let entry = if on { Entry::Started(before) } else { Entry::Stopped(host::now()) };
            // On a full disk, stopping matters more than the note of it.
            let _ = Journal::open(&self.path).and_then(|journal| journal.append(&[entry]));
            Ok(true)
        };
        set().map_err(Error::file("steer the recording in", &self.path))
    }

    /// The headers of the processes on this host that can still record.
    fn running(&self) -> Vec<Header> {
        let spools = rtl_spool::spools_in(&self.path).unwrap_or_default();
        let headers = spools.iter().filter_map(|spool| Reader::open(spool).ok()?.header().ok());
        headers.filter(|header| !header.exited && host::is_alive(header) == Some(true)).collect()
    }

    /// The ids of the processes on this host that can still record.
    pub fn running_processes(&self) -> Vec<u32> {
        self.running().iter().map(|header| header.pid).collect()
    }

    /// Waits a little for what was launched before a stop. Returns whether all of it has ended.
    fn settle(&self) -> bool {
        let began = Instant::now();
        loop {
            let running = self.running();
            let is_idle = running.iter().all(|header| header.in_flight == 0);
            let enough = if is_idle { LEAST_SETTLING } else { MOST_SETTLING };
            if running.is_empty() || began.elapsed() >= enough {
                return is_idle;
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Writes all that has been recorded so far.
    pub fn write_trace(&self, output: &Path, progress: &dyn Progress) -> Result<Recorded, Error> {
        let real = |path: &Path| path.ancestors().find_map(|it| it.canonicalize().ok());
        if real(output).zip(real(&self.path)).is_some_and(|(out, own)| out.starts_with(own)) {
            return Err(Error::InsideRecording(output.into()));
        }
        let _writing = self.lock_writing();
        let control = Control::open(&self.path).ok();
        let is_paused = control.as_ref().is_some_and(|it| it.is_paused().unwrap_or(false));
        let is_final = is_paused && self.settle();
        let spools = rtl_spool::spools_in(&self.path).map_err(Error::file("read", &self.path))?;
        let facts = self.facts();
        let unrecorded = control.and_then(|it| it.unrecorded_processes().ok()).unwrap_or(0);
        let recording = Recording {
            health: findings(unrecorded),
            metadata: facts.windows.iter().map(window_metadata).collect(),
            why_empty: why_empty(&facts, unrecorded),
            samples: Some(Box::new(journal::samples(&self.path, &facts.host))),
            stacks: Some(self.stacks()),
            keep_arguments: facts.keep_arguments,
        };
        let folder = Some((&*self.path, &*facts.traces));
        let (recorded, fingerprint) = write::write(&spools, recording, folder, output, progress)?;
        let is_whole = is_final && !recorded.kept_earlier && recorded.unreadable_spools == 0;
        let mut entries = Vec::from_iter(fingerprint.as_deref().map(Entry::Trace));
        entries.extend(is_whole.then_some(Entry::Written));
        let _ = Journal::open(&self.path).and_then(|it| it.append(&entries));
        Ok(recorded)
    }

    pub fn remove(&self) -> Result<(), Error> {
        // Processes that outlive the run would go on filling files that nobody can see.
        let _ = self.set_recording(false);
        drop(self.lock_writing());
        // NFS keeps a file that is still open, and our threads may need a moment to close theirs.
        let again = |_| {
            thread::sleep(Duration::from_millis(500));
            fs::remove_dir_all(&self.path)
        };
        fs::remove_dir_all(&self.path).or_else(again).map_err(Error::file("remove", &self.path))
    }

    fn lock_writing(&self) -> Option<File> {
        File::create(self.path.join(WRITING_LOCK)).ok().filter(|file| file.lock().is_ok())
    }
}

/// The name of the trace that a folder of this name records.
fn trace_name(folder: &OsStr) -> Option<&OsStr> {
    let (name, _) = folder.as_bytes().split_last_chunk::<RANDOM_BYTES>()?;
    name.strip_suffix(INFIX.as_bytes()).map(OsStr::from_bytes)
}

fn window_metadata(&(start, end): &(i64, Option<i64>)) -> (&'static str, String) {
    ("window", format!("{start}..{}", end.map(|end| end.to_string()).unwrap_or_default()))
}

fn findings(unrecorded: u64) -> Health {
    let mut health = Health::default();
    health.record(
        "unrecorded_processes",
        Severity::Error,
        unrecorded,
        "Processes could not make a spool, as when the disk is full, so all of their work is missing.",
    );
    health
}

fn why_empty(facts: &Facts, unrecorded: u64) -> Option<String> {
    if facts.windows.is_empty() {
        let cause = "Recording was never started: the command ended before --delay had passed, or \
                     before `rtl trace --start`.";
        return Some(cause.into());
    }
    (unrecorded > 0).then(|| "No spool could be made: the disk may be full.".into())
}
