//! What a change would buy, as a section.

use rtl_analyze::{Analysis, WhatIf, WhatIfRun, units};

use crate::blocks::{Block, Card, Cell, Medium, Section};
use crate::report::{Run, critical_path};

pub fn whatif(analysis: &Analysis, prediction: &WhatIf, medium: Medium) -> Section {
    let (run, WhatIf { changes, phases, split, notes, .. }) =
        (&Run::new(analysis, medium), prediction);
    let matched = Vec::from_iter(changes.iter().filter(|it| it.ops.is_some()));
    let matched = (run.table("change", &matched))
        .column("Change", |it| Cell::name(&*it.change))
        .column("Ops", |it| Cell::count(it.ops))
        .column("GPU time", |it| Cell::duration(it.total_ns))
        .column("Kernels", |it| Cell::prose(it.kernels.as_deref().unwrap_or_default()));
    let steps = (run.table("phase", phases))
        .column("Phase", |it| Cell::phase(&run.palette, Some(&it.phase)))
        .column("Before", |it| Cell::duration(it.step_before_ns))
        .column("After", |it| Cell::duration(it.step_after_ns))
        .column("Change", |it| Cell::change(it.step_after_ns - it.step_before_ns))
        .column("Relative", |it| {
            Cell::change_percent(
                (it.step_before_ns > 0.0).then(|| -100.0 * it.step_saved_ns / it.step_before_ns),
            )
        })
        .column("Timed", |it| {
            Cell::text(if it.is_period { "to the next step" } else { "without the time after it" })
        });
    let is_range = prediction.run.least_saved_ns < prediction.run.saved_ns;
    let when = match (changes.is_empty(), is_range) {
        (true, _) => "As recorded,",
        (_, true) => "At best,",
        _ => "Then",
    };
    Section::new("whatif", "What if")
        .with(Block::Headline(headline(prediction)))
        .with(prediction.run.limit().map(|limit| Block::Lead(format!("{when} {limit}."))))
        .with(Vec::from_iter(notes.iter().map(Block::warning)))
        .with(Card::new("Median step", if is_range { "at best" } else { "" }).with(steps))
        .with(Card::new("What is changed", "").with(matched))
        .with(critical_path::blocks(
            run,
            split,
            if changes.is_empty() { "The critical path" } else { "The critical path afterwards" },
        ))
        .with(
            "Ops that share a GPU are taken not to slow each other, and its clocks not to change.",
        )
}

fn headline(prediction: &WhatIf) -> String {
    let WhatIfRun { before_ns, after_ns, saved_ns, least_saved_ns, .. } = prediction.run;
    let time = |ns: i64| units::duration(ns as f64);
    let share = |ns: i64| units::percent(100.0 * ns as f64 / before_ns.max(1) as f64);
    let changes = Vec::from_iter(prediction.changes.iter().map(|it| &*it.change));
    let with = match &changes[..] {
        [] => return format!("The run takes {}.", time(before_ns)),
        [only] => format!("With {only}"),
        [first @ .., last] => format!("With {} and {last}", first.join(", ")),
    };
    let (before, after, at_worst) =
        (time(before_ns), time(after_ns), time(before_ns - least_saved_ns));
    match saved_ns {
        _ if after != at_worst && at_worst == before => {
            format!(
                "{with}, the run takes {after} instead of {before} at best, and as long at worst."
            )
        }
        _ if after != at_worst => {
            format!("{with}, the run takes between {after} and {at_worst} instead of {before}.")
        }
        0 => format!("{with}, the run still takes {before}."),
        1.. => format!(
            "{with}, the run takes {after} instead of {before}: {} less ({}).",
            time(saved_ns),
            share(saved_ns)
        ),
        _ => format!(
            "{with}, the run takes {after} instead of {before}: {} more ({}).",
            time(-saved_ns),
            share(-saved_ns)
        ),
    }
}
