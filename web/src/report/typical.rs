//! A typical step of each phase, and the steps that were slower.

use askama::Template;
use rtl_analyze::{SlowStep, Step, TypicalOp, units};

use super::{Built, Run};
use crate::links;
use crate::page::Section;
use crate::step_timeline::{Scene, Shown, StepTimeline};
use crate::table::{Cell, Table};
use crate::text::{capitalised, label};

const MAX_PHASES: usize = 4;
const SLOW_STEPS: usize = 10;
/// Of the timeline of each typical step, and of all the slowest together.
const TYPICAL_BLOCKS: usize = 3_000;
const SLOW_BLOCKS: usize = 24_000;

#[derive(Template)]
#[template(path = "report/typical.html")]
struct Steps<'a> {
    cards: Vec<Card>,
    slowest: Option<Table<'a, SlowStep>>,
    slow_timeline: Option<StepTimeline>,
}

struct Card {
    phase: String,
    about: String,
    timeline: Option<StepTimeline>,
    table: String,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let by_phase = run.analysis.typical_step().chunk_by(|a, b| a.phase == b.phase);
    let cards: Vec<_> = by_phase.take(MAX_PHASES).filter_map(|rows| card(run, rows)).collect();
    if cards.is_empty() {
        return Ok(None);
    }
    let slow = run.analysis.slow_steps();
    let slow = &slow[..slow.len().min(SLOW_STEPS)];
    let slowest = (!slow.is_empty()).then(|| slowest(run, slow));
    let steps = Steps { cards, slowest, slow_timeline: slow_timeline(run, slow) };
    Ok(Some(StepTimeline::equip(Section::new("steps", "Steps", &steps))))
}

fn step<'a>(run: &Run<'a>, id: i64) -> Option<&'a Step> {
    run.analysis.steps().iter().find(|step| step.id == id)
}

fn shown<'a>(run: &Run<'a>, title: &str, id: i64) -> Option<Shown<'a>> {
    Some(Shown { title: title.to_owned(), analysis: run.analysis, step: step(run, id)? })
}

fn slow_timeline(run: &Run<'_>, slow: &[SlowStep]) -> Option<StepTimeline> {
    let scene = |slow: &SlowStep| {
        let excess = units::signed_duration(slow.excess_ns as f64);
        Some(Scene {
            label: format!("Step {}, {}: {excess}", slow.number, label(&slow.phase)),
            steps: vec![
                shown(run, "Typical", slow.typical_step_id)?,
                shown(run, "Slow", slow.step_id)?,
            ],
        })
    };
    let title = "Timeline of a slow step, under a typical one".to_owned();
    StepTimeline::new(title, slow.iter().filter_map(scene).collect(), &run.palette, SLOW_BLOCKS)
}

fn card(run: &Run<'_>, rows: &[TypicalOp]) -> Option<Card> {
    let typical = shown(run, "Typical", rows[0].step_id)?;
    let step = typical.step;
    let title = format!("Timeline of a typical {} step", label(&step.phase));
    let scenes = vec![Scene { label: title.clone(), steps: vec![typical] }];
    let colour = |row: &TypicalOp| run.palette.category(&row.category);
    let table = Table::new("kernel of the step", rows)
        .column("#", |row| Cell::count(row.position))
        .column("Repeats", |row| Cell::text(&*repeats(rows, row)))
        .column("Kernel", |row| {
            Cell::name(&*row.short_name).linked(run.link(links::kernel(&row.short_name)))
        })
        .column("Share of step", |row| Cell::share(row.percent, colour(row)))
        .column("Median", |row| Cell::statistic(row.median_ns))
        .column("p10", |row| Cell::statistic(row.p10_ns))
        .column("p90", |row| Cell::statistic(row.p90_ns))
        .column("Gap before", |row| Cell::statistic(row.gap_ns));
    Some(Card {
        phase: label(&step.phase),
        about: format!(
            "step {} on GPU {}{}: {} in {}",
            step.number,
            step.gpu,
            if step.method == "inferred" { ", inferred" } else { "" },
            units::counted(step.ops, "op"),
            units::duration(step.duration_ns as f64),
        ),
        timeline: StepTimeline::new(title, scenes, &run.palette, TYPICAL_BLOCKS),
        table: table.to_string(),
    })
}

/// A bracket down the side of a repeated block, with its count at the top.
fn repeats(rows: &[TypicalOp], row: &TypicalOp) -> String {
    let in_block = |position: i64| {
        usize::try_from(position - 1)
            .ok()
            .and_then(|place| rows.get(place))
            .is_some_and(|other| other.block == row.block)
    };
    match (in_block(row.position - 1), in_block(row.position + 1)) {
        _ if row.repeats == 1 => String::new(),
        (false, false) => format!("× {}", row.repeats),
        (false, true) => format!("┌ × {}", row.repeats),
        (true, true) => "│".to_owned(),
        (true, false) => "└".to_owned(),
    }
}

fn slowest<'a>(run: &'a Run<'_>, steps: &'a [SlowStep]) -> Table<'a, SlowStep> {
    let known_count = |count: Option<i64>| {
        Cell::number(count.map(|count| count as f64), |count| units::count(count as i64))
    };
    Table::new("slow step", steps)
        .column("Step", |step| Cell::count(step.number).linked(run.link(links::step(step.step_id))))
        .column("GPU", |step| Cell::text(&*step.gpu.to_string()))
        .column("Phase", |step| {
            Cell::tag(&capitalised(&step.phase), run.palette.phase(Some(&step.phase)))
        })
        .column("Batch", move |step| known_count(step.batch))
        .column("Tokens", move |step| known_count(step.tokens))
        .column("Time", |step| Cell::duration(step.time_ns))
        .column("Typical", |step| {
            Cell::duration(step.typical_ns).linked(run.link(links::step(step.typical_step_id)))
        })
        .column("Mostly because", |step| Cell::prose(&reason(step)))
}

fn reason(step: &SlowStep) -> String {
    let more = units::duration(step.cause_ns as f64);
    match (step.kernel.as_ref().zip(step.kernel_ns), step.cause) {
        (Some((kernel, ns)), _) => format!(
            "Kernels ran {more} longer; {kernel} grew most, by {}",
            units::duration(ns as f64)
        ),
        (None, "idle_inside") => format!("The GPU idled {more} longer within the step"),
        (None, _) => format!("The next step came {more} later"),
    }
}
