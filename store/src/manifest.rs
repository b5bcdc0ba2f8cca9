//! The store's JSON files. Later releases may add fields; a change of meaning needs a new version.

mod words;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) use self::words::LATEST;
pub use self::words::{Label, RunName, Time};
use crate::Error;
use crate::digest::hex;
use crate::objects::Objects;

pub(crate) const VERSION: u64 = 1;
pub(crate) const MARKER: &str = "rtl-store.json";

/// All that every version's marker and manifests have in common.
#[derive(Deserialize)]
pub(crate) struct Marker {
    version: u64,
}

impl Marker {
    pub(crate) fn current() -> Bytes {
        format!("{{\"format\": \"rtl-store\", \"version\": {VERSION}}}\n").into()
    }

    pub(crate) fn check(json: &[u8], path: &str) -> Result<(), Error> {
        match serde_json::from_slice(json).map_err(|cause| Error::damaged(path, cause))? {
            Self { version: ..=VERSION } => Ok(()),
            Self { version } => Err(Error::Newer { path: path.into(), version }),
        }
    }
}

/// A run's manifest.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Run {
    pub(crate) version: u64,
    pub name: String,
    /// What orders the runs.
    #[serde(rename = "time_ns")]
    pub time: Time,
    #[serde(rename = "added_ns")]
    pub(crate) added: Time,
    pub labels: BTreeMap<String, String>,
    /// Of the trace's events.
    pub(crate) digest: String,
    /// Of their queues, threads, links and shapes, if that is known.
    pub(crate) details_digest: Option<String>,
    /// Of the phases and rules that shaped its tables, if that is known.
    pub(crate) options_digest: Option<String>,
    pub(crate) rtl_version: String,
    /// Tells its files from those of other attempts to add a run of this name.
    pub(crate) id: String,
    pub(crate) tables: BTreeMap<String, File>,
    pub(crate) trace: BTreeMap<String, File>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct File {
    /// Within the store.
    pub(crate) path: String,
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
    pub(crate) sha256: String,
}

impl Run {
    pub(crate) fn parse(json: &[u8], path: &str, shown: &str) -> Result<Self, Error> {
        Marker::check(json, shown)?;
        let run: Self =
            serde_json::from_slice(json).map_err(|cause| Error::damaged(shown, cause))?;
        if name_at(path) != Some(&run.name) {
            return Err(Error::damaged(shown, format_args!("it describes the run {}", run.name)));
        }
        // Removing a run deletes these.
        let own = |file: &&File| owner_of(&file.path) == Some(&run.name);
        if let Some(file) = run.files().find(|file| !own(file)) {
            return Err(Error::damaged(shown, format_args!("{} is not its file", file.path)));
        }
        Ok(run)
    }

    pub fn has(&self, labels: &[Label]) -> bool {
        labels.iter().all(|label| self.labels.get(&label.key) == Some(&label.value))
    }

    pub(crate) fn order(&self) -> impl Ord + '_ {
        (self.time, self.added, &self.name)
    }

    /// Where every attempt to add a run of this name puts its files.
    pub(crate) fn folders(&self) -> Vec<String> {
        let tables = self.tables.keys().map(|table| format!("tables/{table}/{}", self.name));
        tables.chain([format!("traces/{}", self.name)]).collect()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &File> {
        self.tables.values().chain(self.trace.values())
    }
}

impl File {
    pub(crate) fn describe(path: String, rows: u64, data: &[u8]) -> Self {
        Self { path, rows, bytes: data.len() as u64, sha256: hex(&Sha256::digest(data)) }
    }

    pub(crate) fn read(&self, objects: &Objects) -> Result<Bytes, Error> {
        let data = objects.download(&self.path, self.bytes)?;
        if hex(&Sha256::digest(&data)) != self.sha256 {
            let cause = "its checksum is not the one in the run's manifest";
            return Err(Error::damaged(objects.show(&self.path), cause));
        }
        Ok(data)
    }
}

pub(crate) fn path_of(run: &str) -> String {
    format!("runs/{run}.json")
}

/// The run whose manifest lies at `path`.
pub(crate) fn name_at(path: &str) -> Option<&str> {
    let name = path.strip_prefix("runs/")?.strip_suffix(".json")?;
    name.parse::<RunName>().is_ok().then_some(name)
}

/// The run that a writer made `path` for; `None` if no writer would.
pub(crate) fn owner_of(path: &str) -> Option<&str> {
    let (run, id) = match path.split('/').collect::<Vec<_>>()[..] {
        ["tables", _, run, file] => (run, file.strip_suffix(".parquet")?),
        ["traces", run, id, _] => (run, id),
        _ => return None,
    };
    (id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(run)
}

pub(crate) fn unique_id() -> Result<String, Error> {
    let id = getrandom::u64().map_err(|cause| Error::Encode(format!("a random id: {cause}")))?;
    Ok(format!("{id:016x}"))
}
