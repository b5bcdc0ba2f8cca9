//! How a command line names a store, and a run in it.

use std::path::{Path, PathBuf};

use crate::manifest::{LATEST, MARKER};
use crate::{Error, Label, Run, Store};

pub(crate) fn is_url(place: &Path) -> bool {
    let text = place.to_string_lossy();
    let scheme = text.split_once("://").map_or("", |(scheme, _)| scheme);
    !scheme.is_empty() && scheme.chars().all(|letter| letter.is_ascii_alphanumeric())
}

/// Whether `place` names a whole store. No server is asked.
pub fn is_store(place: &Path) -> bool {
    let text = place.to_string_lossy();
    text.starts_with("s3://") && !text.contains('@') || place.join(MARKER).is_file()
}

/// `STORE@RUN`, where `RUN` is a name, `latest`, or labels: `model=llama,branch=main`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Address {
    pub store: PathBuf,
    pub run: String,
}

impl Address {
    /// `None` for anything else, and for a file that has such a name.
    pub fn parse(argument: &Path) -> Option<Self> {
        let text = argument.to_str().filter(|_| !argument.exists())?;
        text.match_indices('@').find_map(|(at, _)| {
            let (store, run) = (Path::new(&text[..at]), &text[at + 1..]);
            (at > 0 && is_store(store)).then(|| Self { store: store.into(), run: run.into() })
        })
    }
}

impl Store {
    /// The run that [`Address::run`] names. Of several with those labels, it is the latest.
    pub fn find(&self, wanted: &str) -> Result<Run, Error> {
        let labels = match wanted {
            LATEST => Ok(Vec::new()),
            _ => wanted.split(',').map(str::parse).collect::<Result<Vec<Label>, _>>(),
        };
        let found = match (labels, wanted.parse()) {
            (Ok(labels), _) => self.runs()?.into_iter().rfind(|run| run.has(&labels)),
            (_, Ok(name)) => self.run(&name)?,
            _ => None,
        };
        let wanted = match wanted {
            LATEST => "at all".to_owned(),
            _ if wanted.contains('=') => format!("with {wanted}"),
            _ => format!("named {wanted}"),
        };
        found.ok_or_else(|| Error::NoRun { store: self.to_string(), wanted })
    }
}
