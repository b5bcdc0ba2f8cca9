//! The SQLite export of NVIDIA's Nsight Systems.
//!
//! Kernels, copies, fills and graphs are ops, the runtime's and the driver's functions are calls of
//! domain `cuda`, and NVTX ranges and marks are markers. A table exists only if it has rows, and
//! columns come and go between versions. The file's own tables hold the environment and the
//! program's output, and are not in SQL.

mod devices;
mod host;
mod ops;
mod tables;

use rtl_model::{FileFormat, Severity, Source, UNKNOWN};

use super::builder::Builder;
use super::{Cause, Format, Input, wall_clock};
use tables::Tables;

pub(super) const FORMAT: Format = Format {
    name: "Nsight Systems SQLite",
    recognises: |input| {
        let has = |name| input.database.as_ref().is_some_and(|it| it.table(name).is_some());
        has("StringIds") && EVENTS.into_iter().chain(ABOUT).any(has)
    },
    read: |inputs| wall_clock::read_all(inputs, read),
};

const EVENTS: [&str; 6] =
    [ops::KERNELS, ops::COPIES, ops::FILLS, ops::GRAPHS, host::API, host::NVTX];
/// The second is the name of older versions.
const ABOUT: [&str; 2] = ["META_DATA_EXPORT", "EXPORT_META_DATA"];

/// A global id without its thread: the machine, and in the low 24 bits the pid.
type Process = i64;

fn process_of(global_id: i64) -> Process {
    if global_id == UNKNOWN { UNKNOWN } else { global_id >> 24 }
}

/// The pid of a [`Process`], or the tid of a global id.
fn own_id(id: i64) -> i64 {
    if id == UNKNOWN { UNKNOWN } else { id & 0xff_ffff }
}

fn read(input: &Input) -> Result<wall_clock::Dated, Cause> {
    let database = input.database.as_ref().ok_or(Cause::Foreign)?;
    let (mut tables, mut rows) = (Tables::new(database, &input.meter)?, Builder::default());
    let launches = host::calls(&mut tables, &mut rows)?;
    let users = ops::read(&mut tables, &launches, &mut rows)?;
    host::markers(&mut tables, &mut rows)?;
    if rows.ops.is_empty() && database.is_cut() {
        return Err(Cause::NothingLeft);
    }
    if rows.ops.len() + rows.calls.len() + rows.markers.len() == 0 && rows.unusable == 0 {
        return Err(Cause::Unanalysable(
            "it is an export of Nsight Systems with no CUDA or NVTX events; record with `nsys \
             profile --trace=cuda,nvtx`",
        ));
    }
    note_losses(&tables, &users, &mut rows)?;
    devices::number(&tables, &users, &mut rows)?;
    database.record_cut(&input.path, &mut rows.part.health);
    tables.note_missing_strings(&mut rows.part.health);

    let mut metadata = Vec::new();
    for table in ABOUT {
        let version = tables.setting(table, "EXPORT_PRODUCT_VERSION")?;
        metadata.extend(version.map(|version| ("nsys_version".to_owned(), version)));
    }
    let session = tables.integers("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"])?.next();
    let session = session.and_then(|[start]| rtl_model::known(start));
    // `nsys export --ts-normalize` counts from 1970.
    let zero = if wall_clock::counts_from_1970(&rows) { Some(0) } else { session };
    Ok((rows.finish(Source { metadata, ..input.source(FileFormat::Nsight) })?, zero))
}

/// Helper processes draw these warnings too, so only those that used a GPU count.
fn note_losses(tables: &Tables, users: &[ops::User], rows: &mut Builder) -> Result<(), Cause> {
    const WARNING_OR_ERROR: [i64; 2] = [2, 3];
    let diagnostics = tables.with_text("DIAGNOSTIC_EVENT", "text", ["severity", "globalPid"])?;
    let losses = diagnostics.filter(|(text, [severity, id])| {
        let says = |words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
        WARNING_OR_ERROR.contains(severity)
            && says(&["cuda", "cupti"])
            && says(&["not all", "lost", "dropped"])
            && users.iter().any(|user| user.process == process_of(*id))
    });
    rows.part.health.record(
        "profiler_lost_events",
        Severity::Warning,
        losses.count() as u64,
        "Nsight Systems says that it may not have collected all CUDA events, so totals may be too \
         low. The file's table DIAGNOSTIC_EVENT has its words.",
    );
    Ok(())
}
