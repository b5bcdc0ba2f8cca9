//! The profilers' CSV files. Each is read on its own, and then those of one process are joined.

mod devices;
mod groups;
mod kinds;
mod rows;

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use rtl_model::{FileFormat, Part, Silent, Source};

use super::agents::Description;
use super::recording::Recording;
use crate::read::discover::Found;
use crate::read::sheet::Layout;
use crate::read::{Cause, Format, Input, ReadError, passes};
use groups::{Descriptions, Group};
use kinds::Kind;

pub(in crate::read) const FORMAT: Format = Format {
    name: "CSV of rocprof and rocprof-compute",
    recognises: |input| Layout::find(&input.head, Kind::of).is_some(),
    read: |inputs| crate::read::plain(read(inputs)),
};

const ONLY_A_DESCRIPTION: &str =
    "it only describes the GPUs; give the folder that also holds the trace or the counters";

/// Whether it is a table that rtl wrote.
pub(in crate::read) fn is_ours(input: &Input) -> bool {
    let is_ours = |kind: &Kind| *kind == Kind::Unanalysable(kinds::OUR_TABLE);
    Layout::find(&input.head, |header| Kind::of(header).filter(is_ours)).is_some()
}

/// One file.
struct Table {
    source: Source,
    kind: Kind,
    recording: Recording,
    /// The rows of a table that describes devices.
    descriptions: Vec<Description>,
}

impl Table {
    fn folder(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    fn name(&self) -> String {
        self.source.path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
    }
}

fn read(inputs: Vec<Input>) -> Vec<Result<Part, ReadError>> {
    let read =
        |input: Input| rows::read(&input).map_err(|cause| ReadError::new(&input.path, cause));
    let read = inputs.into_par_iter().map(read).collect::<Vec<_>>();
    let (tables, mut errors): (Vec<_>, Vec<_>) = read.into_iter().partition_result();
    let (mut descriptions, tables): (Vec<_>, Vec<_>) =
        tables.into_iter().partition(|table| table.kind.describes_devices());
    let given = descriptions.len();
    let groups = groups::of(tables, &descriptions);
    let mut known: HashSet<_> = descriptions.iter().map(|it| it.source.path.clone()).collect();
    let beside = groups.iter().flat_map(Group::usual_descriptions);
    descriptions
        .extend(beside.filter(|it| known.insert(it.clone())).filter_map(|it| description_at(&it)));
    let index = Descriptions::of(&descriptions);
    let described = Vec::from_iter(groups.iter().map(|group| index.of_group(group)));
    let used: HashSet<_> = described.iter().flatten().map(|table| &table.source.path).collect();
    let unused = descriptions[..given].iter().filter(|table| !used.contains(&table.source.path));
    let unused = unused
        .map(|table| ReadError::new(&table.source.path, Cause::Unanalysable(ONLY_A_DESCRIPTION)));
    errors.extend(unused);
    let mut results = Vec::from_iter(errors.into_iter().map(Err));
    let groups = groups.into_par_iter().zip(described);
    results.par_extend(groups.map(|(group, described)| Ok(part_of(group, described))));
    results
}

/// A table that was named alone still gets the description beside it.
fn description_at(path: &Path) -> Option<Table> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    let input = Input::open(&Found::at(path, file.len(), false), &Silent).ok()?;
    rows::read(&input).ok().filter(|table| table.kind.describes_devices())
}

fn part_of(group: Group, described: Vec<&Table>) -> Part {
    let files = || group.tables.iter().chain(described.iter().copied()).map(|table| &table.source);
    let mut source = group.tables[0].source.clone();
    source.bytes = files().map(|file| file.bytes).sum();
    source.companions = files().skip(1).map(|file| file.path.clone()).collect();
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
    source.metadata.extend(source.companions.iter().map(|path| ("read_with".into(), name(path))));

    let mut recordings = group.tables.into_iter().map(|table| table.recording);
    let mut first = recordings.next().unwrap_or_default();
    let mut part = if group.are_passes {
        source.format = FileFormat::RocprofComputeCsv;
        let mut part = first.into_part(source);
        recordings.for_each(|pass| passes::add(&mut part, pass.into_part(Source::default())));
        part
    } else {
        recordings.for_each(|table| first.absorb(table));
        if let Some(agents) = described.iter().rfind(|table| table.kind == Kind::Agents) {
            devices::identify(&mut first, agents);
        }
        first.into_part(source)
    };
    for table in described {
        part.health.merge(&table.recording.health);
        part.devices.iter_mut().for_each(|device| devices::describe(device, table));
    }
    part
}
