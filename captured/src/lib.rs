//! Turns the spools of a run into one trace, in rocm-trace-lite's dialect with additions.
//!
//! Records stream from each spool into SQLite, so memory does not grow with their number.
//!
//! GPUs are told apart by host, PCI address and driver node, and numbered in the driver's order
//! among those that any process saw, so ranks that each call their GPU 0 stay apart. The metadata
//! has a `window` for each time that recording was on, and `pauses` as `PID:START..END`, joined by
//! spaces. Unless it has `rtl_whole_commands`, exports and stores keep only a command's program and
//! script.

mod gpus;
mod graphs;
mod health;
mod process;
mod stacks;
mod store;

use std::path::{Path, PathBuf};

use rtl_model::{Health, Progress, Severity};
use rtl_rows::{Inserter, rpd};
use rtl_spool::{Header, Reader, command};
use rusqlite::params;
use rusqlite::types::Null;

use gpus::Gpus;
pub use health::capture_health;
use process::Process;
pub use stacks::StackLine;
use store::Store;

/// The metadata tag that marks a trace as ours.
pub const VERSION_TAG: &str = "rtl_format_version";
/// Raised only by a change that an older reader would misread. New columns and tables are not one.
pub const VERSION: u32 = 1;
/// The metadata tag of a trace that was recorded with `--keep-arguments`.
pub const KEPT_ARGUMENTS_TAG: &str = "rtl_whole_commands";
/// Lists when processes paused their own recording: `PID:START..END`, joined by spaces.
pub const PAUSES_TAG: &str = "pauses";
/// The metadata tag of each [`rtl_model::Graph`], as JSON.
pub const GRAPH_TAG: &str = "rtl_graph";

/// What a launcher knows of a run, besides its spools.
#[derive(Default)]
pub struct Recording<'run> {
    pub samples: Option<Box<dyn Iterator<Item = Sample> + 'run>>,
    /// A file of [`StackLine`]s, which need not exist.
    pub stacks: Option<PathBuf>,
    pub metadata: Vec<(&'static str, String)>,
    /// What is missing, beyond what the spools say.
    pub health: Health,
    /// Why there might be no ops.
    pub why_empty: Option<String>,
    /// Whether arguments that the spools hold reach the trace.
    pub keep_arguments: bool,
}

/// A telemetry reading.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub host: String,
    /// Without its last digit, it stands for all the partitions of a card.
    pub pci_address: String,
    pub metric: String,
    pub time: i64,
    pub value: f64,
}

#[derive(Debug, Default)]
pub struct Recorded {
    pub ops: u64,
    pub markers: u64,
    pub calls: u64,
    pub host_samples: u64,
    /// Spools that could not be read to their end.
    pub unreadable_spools: u64,
    pub health: Health,
    /// For the caller to set: this is empty, so an earlier trace was left in its place.
    pub kept_earlier: bool,
    /// For the caller to set: where the file that had the trace's name is now.
    pub earlier_moved_to: Option<PathBuf>,
    pauses: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RecordingError(rusqlite::Error);

// By hand, since as a source SQLite's error would say everything twice.
impl From<rusqlite::Error> for RecordingError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error)
    }
}

impl Recording<'_> {
    /// Writes the trace into `path`, which is empty or absent. A spool that cannot be read becomes
    /// a finding. `kernel_name` gives the name to store for a kernel's symbol, and is asked once.
    pub fn write(
        self,
        files: &[PathBuf],
        kernel_name: &mut dyn FnMut(&str) -> String,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<Recorded, RecordingError> {
        let mut recorded = Recorded { health: self.health, ..Recorded::default() };
        let mut gpus = Gpus::default();
        let mut spools = Vec::new();
        for spool in files {
            match gpus.scan(spool) {
                Ok((mut header, records)) => {
                    header.command =
                        command::recorded(header.command.split(' '), self.keep_arguments);
                    spools.push((spool, header, records));
                }
                Err(error) => recorded.lose_spool(spool, &error),
            }
        }
        gpus.number();
        spools.sort_by_key(|(_, header, _)| (header.rank, header.host.clone(), header.started));
        progress.begin("Writing the trace", spools.iter().map(|(.., records)| records).sum());

        let database = rpd::open(path)?;
        rpd::create(&database, include_str!("schema.sql"), rtl_sql::Dialect::Lite)?;
        let mut store = Store::new(&database, kernel_name)?;
        let mut headers = Vec::new();
        for (spool, header, _) in spools {
            let mut process = Process::new(&mut store, &mut gpus, header);
            let read = Reader::open(spool).and_then(|reader| process.read(reader, progress));
            headers.push(process.finish(&mut recorded)?);
            if let Err(error) = read {
                recorded.lose_spool(spool, &error);
            }
        }
        drop(store);

        gpus.save(&database)?;
        let mut rows = Inserter::of_table(&database, "rocpd_monitor")?;
        for Sample { host, pci_address, metric, time, value } in self.samples.into_iter().flatten()
        {
            for gpu in gpus.used_at(&host, &pci_address) {
                rows.row(params![Null, "gpu", gpu, metric, time, time, value])?;
            }
        }
        rows.flush()?;
        drop(rows);
        if let Some(path) = &self.stacks {
            recorded.host_samples = stacks::write(path, &database, &mut recorded.health)?;
        }
        health::of_run(&headers, recorded.ops, self.why_empty, &mut recorded.health);
        let mut metadata = metadata(&headers, self.metadata);
        metadata.extend(self.keep_arguments.then(|| (KEPT_ARGUMENTS_TAG, "true".into())));
        metadata.push((PAUSES_TAG, recorded.pauses.join(" ")));
        rpd::add_metadata(&database, &metadata)?;
        for entry in recorded.health.entries() {
            let row =
                (entry.code, entry.severity.as_str(), entry.occurrences as i64, &entry.detail);
            database.execute("INSERT INTO rtl_health VALUES (?, ?, ?, ?)", row)?;
        }
        rpd::finish(database)?;
        Ok(recorded)
    }
}

impl Recorded {
    pub fn is_empty(&self) -> bool {
        self.ops + self.markers + self.calls + self.host_samples == 0
    }

    fn lose_spool(&mut self, spool: &Path, error: &rtl_spool::Error) {
        self.unreadable_spools += 1;
        let name = spool.file_name().unwrap_or_default().display();
        let detail = format!("What a process recorded is missing from the trace. {name}: {error}.");
        self.health.record("spool_unreadable", Severity::Error, 1, detail);
    }
}

fn metadata(
    headers: &[Header],
    launchers: Vec<(&'static str, String)>,
) -> Vec<(&'static str, String)> {
    let mut rows = vec![
        (VERSION_TAG, VERSION.to_string()),
        ("rtl_version", env!("CARGO_PKG_VERSION").to_owned()),
        ("clock", "CLOCK_BOOTTIME".to_owned()),
    ];
    for header in headers {
        for row in [("mode", header.mode.name().to_owned()), ("runtime", header.runtime.clone())] {
            if !row.1.is_empty() && !rows.contains(&row) {
                rows.push(row);
            }
        }
    }
    rows.extend(launchers);
    rows.extend(headers.iter().map(|header| ("pid", header.pid.to_string())));
    rows
}
