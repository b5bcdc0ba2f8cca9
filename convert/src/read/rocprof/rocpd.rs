//! rocpd, the SQLite output of rocprofv3 and rocprof-sys: schemas 3 and 4.
//!
//! Each process has a set of tables with one suffix. The views over them are not used. Nor are the
//! file's own tables passed on, since they hold the process's environment and command line.

mod catalog;
mod events;
mod set;

use std::collections::BTreeSet;

use rtl_model::{FileFormat, Part, Source};

use super::agents::Gpus;
use super::recording::Recording;
use super::tally::Tally;
use crate::read::{Cause, Format, Input, each};
use crate::sqlite::Database;
use catalog::Catalog;
use set::{Row, Set};

pub(in crate::read) const FORMAT: Format = Format {
    name: "rocpd",
    recognises: |input| input.database.as_ref().is_some_and(|db| !suffixes(db).is_empty()),
    read: |inputs| each(inputs, |input| super::read_database(input, read)),
};

const NEWEST_SCHEMA: u32 = 4;

fn suffixes(database: &Database) -> BTreeSet<&str> {
    let tables = database.tables().iter();
    tables.filter_map(|table| table.name.strip_prefix("rocpd_kernel_dispatch")).collect()
}

fn read(database: &Database, input: &Input, tally: &mut Tally) -> Result<Part, Cause> {
    let (mut recording, mut gpus) = (Recording::default(), Gpus::default());
    let mut metadata = Vec::new();
    for (suffix, number) in suffixes(database).into_iter().zip(0..) {
        let set = Set { database, suffix, number, progress: &input.meter };
        if let Some(version) = schema_version(&set)? {
            let entry = ("schema_version".to_owned(), version);
            metadata.extend((!metadata.contains(&entry)).then_some(entry));
        }
        let catalog = Catalog::read(&set, &mut gpus, &mut recording, tally)?;
        events::read(&set, &catalog, &mut recording, tally)?;
    }
    recording.devices = gpus.devices;
    Ok(recording.into_part(Source { metadata, ..input.source(FileFormat::Rocpd) }))
}

fn schema_version(set: &Set) -> Result<Option<String>, Cause> {
    let mut version = None;
    let read =
        |_, row: &Row| row.text(1).filter(|_| row.text(0).as_deref() == Some("schema_version"));
    set.rows("metadata", ["tag", "value"], read, |found| version = version.take().or(found))?;
    let major = version.as_ref().and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    match major {
        Some(major) if major > NEWEST_SCHEMA => Err(Cause::Invalid(format!(
            "it has rocpd schema {major}, and rtl reads up to {NEWEST_SCHEMA}; upgrade rtl, or give \
             it the output of `rocpd convert --output-format csv`"
        ))),
        _ => Ok(version),
    }
}
