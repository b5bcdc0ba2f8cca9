//! The ISA beside its source, both shaded by latency.

use std::collections::{BTreeMap, HashMap};

use askama::Template;
use rtl_analyze::{AttInstruction, AttSourceLine, AttView, units};
use rtl_model::ThreadTrace;

use crate::text::label;
use crate::widgets::UNKNOWN;

const MAX_INSTRUCTIONS: usize = 20_000;
const COSTLIEST: usize = 8;
/// Lines shown on either side of one that ran. The rest of a file stays out of the page.
const CONTEXT: i64 = 3;
const SHADES: f64 = 6.0;

#[derive(Template)]
#[template(path = "att/listing.html")]
pub(super) struct Listing<'a> {
    trace: i64,
    costliest: Vec<AttInstruction>,
    rows: Vec<Row<'a>>,
    left_out: usize,
    inferred: bool,
    files: Vec<File<'a>>,
}

struct Row<'a> {
    of: &'a AttInstruction,
    shade: u8,
    /// The place of its source line's file in [`Listing::files`], and that line.
    source: Option<(usize, &'a AttSourceLine)>,
    waits_for: Vec<(i64, &'a str)>,
}

struct File<'a> {
    name: String,
    lines: Vec<Line<'a>>,
}

struct Line<'a> {
    number: i64,
    text: String,
    cost: Option<&'a AttSourceLine>,
    shade: u8,
    after_gap: bool,
}

impl<'a> Listing<'a> {
    pub(super) fn of(view: &AttView<'a>, recorded: &ThreadTrace) -> Self {
        let mut by_file = BTreeMap::<_, BTreeMap<_, _>>::new();
        for line in view.source_lines {
            by_file.entry(&*line.source_file).or_default().insert(line.source_line, line);
        }
        let mut waits = HashMap::<_, Vec<_>>::new();
        for wait in view.waits {
            waits.entry(wait.line).or_default().push((wait.memory_line, &*wait.memory_instruction));
        }
        let mut costliest = view.costliest();
        let most = costliest.first().map_or(0, |row| row.latency_cycles);
        let mut shown: Vec<_> = view.instructions.iter().collect();
        if shown.len() > MAX_INSTRUCTIONS {
            shown.sort_by_key(|row| std::cmp::Reverse(row.latency_cycles));
            shown.truncate(MAX_INSTRUCTIONS);
            shown.sort_by_key(|row| row.line);
        }
        costliest.truncate(COSTLIEST);
        let source_of = |row: &AttInstruction| {
            let mut files = by_file.iter().enumerate();
            let (place, (_, lines)) =
                files.find(|(_, (file, _))| Some(**file) == row.source_file.as_deref())?;
            Some((place, *lines.get(&row.source_line?)?))
        };
        let row = |of: &&'a AttInstruction| Row {
            of,
            shade: shade(of.latency_cycles, most),
            source: source_of(of),
            waits_for: waits.remove(&of.line).unwrap_or_default(),
        };
        let most = view.source_lines.first().map_or(0, |line| line.latency_cycles);
        Self {
            trace: view.summary.trace,
            costliest,
            rows: shown.iter().map(row).collect(),
            left_out: view.instructions.len() - shown.len(),
            inferred: view.waits.iter().any(|wait| wait.basis == "listing"),
            files: by_file.iter().map(|(path, costs)| file(path, costs, recorded, most)).collect(),
        }
    }
}

fn file<'a>(
    path: &str,
    costs: &BTreeMap<i64, &'a AttSourceLine>,
    recorded: &ThreadTrace,
    most: i64,
) -> File<'a> {
    let saved = recorded.source_files.get(path);
    let text = |number: i64| saved?.get(usize::try_from(number - 1).ok()?);
    let mut lines = Vec::<Line>::new();
    for number in costs.keys().flat_map(|line| line - CONTEXT..=line.saturating_add(CONTEXT)) {
        let (cost, last) = (costs.get(&number).copied(), lines.last().map(|line| line.number));
        if last < Some(number) && (cost.is_some() || text(number).is_some()) {
            lines.push(Line {
                number,
                text: text(number).map(|text| label(text)).unwrap_or_default(),
                cost,
                shade: cost.map_or(0, |cost| shade(cost.latency_cycles, most)),
                after_gap: saved.is_some() && last.is_some_and(|last| last + 1 < number),
            });
        }
    }
    let name = label(path.rsplit(['/', '\\']).next().unwrap_or(path));
    File { name: if saved.is_some() { name } else { format!("{name} (text not saved)") }, lines }
}

/// By the square root, so that one huge wait does not leave all else white.
fn shade(cycles: i64, most: i64) -> u8 {
    ((cycles as f64 / most.max(1) as f64).sqrt() * SHADES).round() as u8
}

fn count(value: impl Into<Option<i64>>) -> String {
    value.into().map_or_else(|| UNKNOWN.to_owned(), units::count)
}

fn share(percent: Option<f64>) -> String {
    percent.map_or_else(|| UNKNOWN.to_owned(), units::percent)
}

impl Row<'_> {
    fn figures(&self) -> [String; 4] {
        let row = self.of;
        [
            share(row.latency_percent),
            count(row.latency_cycles),
            count(row.stall_cycles),
            count(row.hits),
        ]
    }
}

impl Line<'_> {
    fn share(&self) -> String {
        self.cost.map(|cost| share(cost.latency_percent)).unwrap_or_default()
    }
}

impl Listing<'_> {
    fn caption(row: &AttInstruction) -> String {
        let mnemonic = row.instruction.split(' ').next().unwrap_or_default();
        format!("{} {} · {}", row.line, label(mnemonic), share(row.latency_percent))
    }
}
