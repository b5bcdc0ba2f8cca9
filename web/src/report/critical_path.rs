use std::cmp::Reverse;
use std::hash::Hash;

use indexmap::IndexMap;
use rtl_analyze::CriticalShare;

use super::Run;
use crate::blocks::{Block, Card, Cell, Section};
use crate::links;
use crate::palette::Colour;
use crate::text::{capitalised, phase_name};
use crate::widgets::{Share, ShareBar};

const MAX_PHASES: usize = 4;

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let split = run.analysis.shows_launches().then(|| run.analysis.critical_split())?;
    let section = Section::titled("critical-path", "Critical path", "The critical path")
        .intro("The chain of work, through all ranks and their hosts, in which each thing held up the next. Only what is on it makes the run longer. `rtl whatif` predicts what a change would buy.")
        .with(run.links(|| [("Light it on the timeline", links::critical_path()), ("Try a change", "whatif".into())]));
    Some(match split {
        Ok(split) => section.with(blocks(run, split, "Its largest parts")),
        Err(cycle) => section.with(Block::warning(capitalised(&cycle.to_string()))),
    })
}

/// What a path is made of, with `title` over its largest parts.
pub(crate) fn blocks(run: &Run<'_>, split: &[CriticalShare], title: &str) -> Vec<Card> {
    let parts = sums(split.iter(), |it| (it.kind, &it.category, &it.name));
    let table = (run.table("part", &parts).text_limit(5).page_limit(8, usize::MAX))
        .column("Part", |it| {
            let Share { label, colour, .. } = share(run, it);
            Cell::tag(it.category.as_deref().unwrap_or(it.kind), colour).labelled(&label)
        })
        .column("Name", |it| match (&it.name, &it.category) {
            (Some(name), Some(_)) => Cell::kernel(name),
            (name, _) => Cell::name(name.as_deref()),
        })
        .column("Of the path", |it| Cell::share(it.percent, share(run, it).colour))
        .column("Time", |it| Cell::duration(it.total_ns))
        .sorted();
    vec![Card::new(title, "").with(table), Card::default().with(run.on_page(|| bars(run, split)))]
}

fn bars(run: &Run<'_>, split: &[CriticalShare]) -> Vec<Block> {
    let by_part = |rows: Vec<&CriticalShare>| {
        let parts = sums(rows.into_iter(), |it| (it.kind, &it.category));
        ShareBar::new(parts.iter().map(|it| share(run, it)))
    };
    let mut bars =
        vec![by_part(split.iter().collect()).labelled("The whole path", "by what it is in")];
    let phases = sums(split.iter(), |it| &it.phase);
    for CriticalShare { phase, .. } in
        phases.iter().filter(|it| phases.len() > 1 && it.phase.is_some()).take(MAX_PHASES)
    {
        let own = split.iter().filter(|it| it.phase == *phase).collect();
        bars.push(
            by_part(own).labelled(&capitalised(&phase_name(phase.as_deref())), "of its part"),
        );
    }
    let gpus = sums(split.iter(), |it| it.gpu);
    let rank = |it: &CriticalShare| Share {
        label: format!("GPU {}", it.gpu),
        colour: Colour::COMPUTE,
        ns: it.total_ns,
    };
    bars.extend(
        (run.analysis.gpus().len() > 1)
            .then(|| ShareBar::new(gpus.iter().map(rank)).labelled("By rank", "with its host")),
    );
    bars
}

/// One row for each key, largest first. Only the columns of the key mean anything beside the time.
fn sums<'a, Key: Hash + Eq>(
    rows: impl Iterator<Item = &'a CriticalShare>,
    key: impl Fn(&'a CriticalShare) -> Key,
) -> Vec<CriticalShare> {
    let mut sums = IndexMap::<_, CriticalShare>::new();
    for row in rows {
        let add = |sum: &mut CriticalShare| {
            sum.total_ns = sum.total_ns.saturating_add(row.total_ns);
            sum.percent = sum.percent.zip(row.percent).map(|(sum, own)| sum + own);
        };
        sums.entry(key(row)).and_modify(add).or_insert_with(|| row.clone());
    }
    let mut sums = Vec::from_iter(sums.into_values());
    sums.sort_by_key(|sum| Reverse(sum.total_ns));
    sums
}

fn share(run: &Run<'_>, row: &CriticalShare) -> Share {
    let (label, colour) = match (&row.category, row.kind) {
        (Some(category), _) => return Share::of_category(&run.palette, category, row.total_ns),
        (_, "host") => ("Host", Colour::WARNING),
        (_, "launch") => ("Launch latency", Colour::IDLE),
        (_, "gap") => ("Gaps between ops", Colour::IDLE),
        (_, "no_requests") => ("No requests", Colour::IDLE),
        _ => ("Idle, cause unknown", Colour::IDLE),
    };
    Share { label: label.to_owned(), colour, ns: row.total_ns }
}
