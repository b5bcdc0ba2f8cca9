//! Decides which CSV files belong together.
//!
//! rocprofv3 gives the files of a process one prefix. But files get renamed, and an earlier run may
//! have left some under the same prefix, so threads and times have the last word.
//!
//! A file that is named alone still gets its `agent_info.csv`, or `sysinfo.csv` and `roofline.csv`.
//! Processes share a GPU when its host and PCI address agree. CSV files name no host, so they need
//! `agent_info.csv`, and either one folder or one XGMI hive.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rtl_model::{FileFormat, UNKNOWN, known};

use super::{Kind, Table};
use crate::read::words::WORDS;

const SECOND: i64 = 1_000_000_000;

pub(super) struct Group {
    /// Never empty.
    pub(super) tables: Vec<Table>,
    /// They are the passes of a rocprof-compute run, not the tables of a process.
    pub(super) are_passes: bool,
    marks: Vec<Marks>,
}

/// What shows where a table comes from.
struct Marks {
    prefix: Option<String>,
    kind: Kind,
    format: FileFormat,
    /// Thread and process ids.
    threads: HashSet<i64>,
    /// Of some calls, by which a second copy of them is known.
    call_starts: HashSet<i64>,
    span: Option<(i64, i64)>,
}

pub(super) fn of(tables: Vec<Table>, descriptions: &[Table]) -> Vec<Group> {
    let mut folders = BTreeMap::<PathBuf, Vec<Table>>::new();
    for table in tables {
        folders.entry(table.folder().into()).or_default().push(table);
    }
    let systems = descriptions.iter().filter(|table| table.kind == Kind::System);
    let with_system: HashSet<_> = systems.map(Table::folder).collect();
    let mut groups = Vec::new();
    for (folder, tables) in folders {
        let is_workload = tables.iter().any(|table| table.name().starts_with("pmc_perf"))
            || with_system.contains(folder.as_path());
        let (mut passes, tables): (Vec<_>, Vec<_>) = tables.into_iter().partition(|table| {
            is_workload
                && table.kind <= Kind::Counters
                && table.source.format != FileFormat::Rocprofv3Csv
        });
        // AMD's analysis reads the joined table, so its times and counters come first.
        passes.sort_by_key(|table| {
            ["pmc_perf.", "timestamps."].map(|name| !table.name().starts_with(name))
        });
        if !passes.is_empty() {
            groups.push(Group { tables: passes, are_passes: true, marks: Vec::new() });
        }
        groups.extend(by_process(tables));
    }
    groups
}

fn by_process(mut tables: Vec<Table>) -> Vec<Group> {
    tables.sort_by_key(|table| table.kind);
    let (mut groups, mut by_prefix) = (Vec::<Group>::new(), ByPrefix::default());
    for table in tables {
        let marks = Marks::of(&table);
        let fitting =
            by_prefix.fitting(&marks.prefix).into_iter().filter(|&it| groups[it].takes(&marks));
        let place = fitting.min_by_key(|&it| groups[it].marks[0].prefix != marks.prefix);
        let place = place.unwrap_or_else(|| {
            groups.push(Group { tables: Vec::new(), are_passes: false, marks: Vec::new() });
            groups.len() - 1
        });
        by_prefix.add(marks.prefix.clone(), place);
        groups[place].tables.push(table);
        groups[place].marks.push(marks);
    }
    groups
}

impl Group {
    fn takes(&self, new: &Marks) -> bool {
        self.marks.iter().all(|old| !old.excludes(new))
            && self.marks.iter().any(|old| old.goes_with(new))
    }

    pub(super) fn usual_descriptions(&self) -> Vec<PathBuf> {
        let first = &self.tables[0];
        let names = match prefix(first) {
            _ if self.are_passes => vec!["sysinfo.csv".into(), "roofline.csv".into()],
            Some(prefix) => vec![prefix + "agent_info.csv"],
            None => Vec::new(),
        };
        names.into_iter().map(|name| first.source.path.with_file_name(name)).collect()
    }
}

/// The tables that describe devices, by their folder.
pub(super) struct Descriptions<'all> {
    all: &'all [Table],
    folders: HashMap<&'all Path, ByPrefix>,
}

impl<'all> Descriptions<'all> {
    pub(super) fn of(all: &'all [Table]) -> Self {
        let mut folders = HashMap::<_, ByPrefix>::default();
        for (place, table) in all.iter().enumerate() {
            folders.entry(table.folder()).or_default().add(prefix(table), place);
        }
        Self { all, folders }
    }

    pub(super) fn of_group(&self, group: &Group) -> Vec<&'all Table> {
        let own = prefix(&group.tables[0]).filter(|_| !group.are_passes);
        let places = self.folders.get(group.tables[0].folder()).map(|it| it.fitting(&own));
        let tables = places.into_iter().flatten().map(|place| &self.all[place]);
        tables.filter(|table| (table.kind == Kind::Agents) != group.are_passes).collect()
    }
}

/// Places in a list, by the prefixes of their files.
#[derive(Default)]
struct ByPrefix(HashMap<Option<String>, Vec<usize>>);

impl ByPrefix {
    fn add(&mut self, prefix: Option<String>, place: usize) {
        self.0.entry(prefix).or_default().push(place);
    }

    /// Those that a file with `prefix` may go with. One that has none may go with any.
    fn fitting(&self, prefix: &Option<String>) -> BTreeSet<usize> {
        match prefix {
            Some(_) => {
                [prefix, &None].iter().filter_map(|it| self.0.get(*it)).flatten().copied().collect()
            }
            None => self.0.values().flatten().copied().collect(),
        }
    }
}

fn prefix(table: &Table) -> Option<String> {
    let name = table.name();
    let length = WORDS.table_names.iter().find_map(|suffix| name.rfind(suffix))?;
    Some(table.source.path.file_name()?.to_string_lossy()[..length].into())
}

impl Marks {
    fn of(table: &Table) -> Self {
        let ops = table.recording.ops.iter().map(|op| (op.pid, op.tid, op.start, op.end));
        let regions = || table.recording.regions.iter().map(|region| &region.row);
        let rows = ops.chain(regions().map(|row| (row.pid, row.tid, row.start, row.end)));
        let (mut threads, mut span, mut last) = (HashSet::default(), None, (UNKNOWN, UNKNOWN));
        for (pid, tid, start, end) in rows {
            if std::mem::replace(&mut last, (pid, tid)) != (pid, tid) {
                threads.extend([pid, tid].into_iter().filter_map(known).filter(|&id| id != 0));
            }
            let (first, last): (i64, i64) = span.unwrap_or((start, end));
            span = if end == 0 { span } else { Some((first.min(start), last.max(end))) };
        }
        let calls = table.recording.regions.iter().filter(|region| !region.is_marker);
        let call_starts =
            calls.take(64).map(|call| call.row.start ^ call.row.end.rotate_left(32)).collect();
        let (prefix, format) = (prefix(table), table.source.format);
        Self { prefix, kind: table.kind, format, threads, call_starts, span }
    }

    fn excludes(&self, other: &Self) -> bool {
        self.kind == other.kind
            && (self.kind != Kind::Regions || !self.call_starts.is_disjoint(&other.call_starts))
    }

    fn goes_with(&self, other: &Self) -> bool {
        let gap = self.span.zip(other.span).map(|(a, b)| a.0.max(b.0).saturating_sub(a.1.min(b.1)));
        let within = |limit| gap.is_none_or(|gap| gap <= limit);
        let both_have_threads = !self.threads.is_empty() && !other.threads.is_empty();
        let share_a_thread = !self.threads.is_disjoint(&other.threads);
        let same_prefix = self.prefix.as_ref().zip(other.prefix.as_ref()).map(|(a, b)| a == b);
        self.format == other.format
            && match (same_prefix, both_have_threads) {
                (Some(true), true) if !share_a_thread => gap.is_some() && within(0),
                (Some(true), _) => within(600 * SECOND),
                (Some(false), _) => false,
                (None, true) => share_a_thread && within(SECOND),
                (None, false) => gap.is_some() && within(SECOND),
            }
    }
}
