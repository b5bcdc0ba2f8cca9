//! What the samples of host stacks show: the functions behind idle time, and time in MPI.

use rtl_analyze::{MpiRank, StackNode, frame_parts, units};

use super::Run;
use super::flame::{Flame, Node};
use crate::blocks::{Block, Card, Cell, Section};
use crate::palette::Colour;
use crate::text::label;

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let rows = run.analysis.host_functions();
    let has_idle = rows.first()?.idle_ns > 0;
    let table = (run.table("function", rows).long())
        .column("Function", |it| {
            Cell::name(it.host_function.as_deref().unwrap_or("(only libraries)"))
        })
        .column("Of idle time", |it| Cell::share(it.idle_percent, Colour::ACCENT))
        .column("Idle", |it| Cell::duration(has_idle.then_some(it.idle_ns)))
        .column("Of all time", |it| Cell::share(it.percent, Colour::NEUTRAL))
        .column("Time", |it| Cell::duration(it.self_ns))
        .optional("Running", |it| Cell::duration(it.running_ns))
        .optional("Samples", |it| Cell::count(it.samples));
    let (heading, intro) = match has_idle {
        true => (
            "Where the host was while the GPU waited for it",
            "Estimated from samples of the threads that launch ops. Launch delays and waits for requests are left out.",
        ),
        false => ("Where the host was", "Estimated from samples of the threads that did the work."),
    };
    let mut section = Section::titled("stacks", "Host stacks", heading).intro(intro);
    if let Some(flame) = run.on_page(|| flame(run.analysis.stack_tree(), has_idle)).flatten() {
        section = flame.added_to(section);
    }
    let note =
        "A function’s time includes the libraries that it calls, but no other function listed.";
    Some(section.with(note).with(table))
}

fn flame(tree: &[StackNode], has_idle: bool) -> Option<Flame<'_>> {
    let nodes = tree.iter().map(|it| Node {
        id: it.id,
        parent_id: it.parent_id,
        depth: it.depth,
        domain: it.kind,
        // The function comes first, since a narrow frame shows only the start.
        name: match frame_parts(&it.frame) {
            (file, Some(function)) => format!("{function} ({file})").into(),
            (file, None) => file.into(),
        },
        ns: if has_idle { it.idle_ns } else { it.total_ns },
    });
    let more = |row: usize| match has_idle {
        true => format!(" of idle time, and {} in all", units::duration(tree[row].total_ns as f64)),
        false => String::new(),
    };
    Flame::new(if has_idle { "Flame graph of idle time" } else { "Flame graph" }, nodes, more)
}

pub(super) fn mpi(run: &Run<'_>) -> Option<Section> {
    let ranks = Some(run.analysis.mpi_ranks()).filter(|ranks| !ranks.is_empty())?;
    let colour = |it: &MpiRank| if it.late { Colour::WARNING } else { Colour::NEUTRAL };
    let table = (run.table("rank", ranks))
        .column("Rank", |it| Cell::id(it.rank))
        .optional("Process", |it| Cell::id(it.pid))
        .column("GPU", |it| Cell::id(it.gpu))
        .column("In MPI", |it| Cell::share(it.mpi_percent, Colour::COMMUNICATION))
        .optional("For", |it| Cell::duration(it.mpi_ns))
        .column("Others waited", |it| Cell::share(it.awaited_percent, colour(it)))
        .optional("While it was in", |it| Cell::name(it.host_function.as_deref()));
    let calls = (run.table("row", run.analysis.mpi_calls()).long())
        .column("Rank", |it| Cell::id(it.rank))
        .optional("Process", |it| Cell::id(it.pid))
        .column("Function", |it| Cell::name(it.name.as_deref().unwrap_or("(unnamed)")))
        .column("Of its time", |it| Cell::share(it.percent, Colour::COMMUNICATION))
        .column("Time", |it| Cell::duration(it.total_ns))
        .optional("Samples", |it| Cell::count(it.samples));
    let late = ranks.iter().filter(|it| it.late).take(3).map(|it| {
        let function =
            it.host_function.as_deref().zip(it.host_function_percent).map(|(name, share)| {
                format!(" It spent {} of that time in “{}”.", units::percent(share), label(name))
            });
        let waited = units::duration(it.awaited_ns as f64);
        let text = format!(
            "Most other ranks waited in MPI for {waited} while it was outside.{}",
            function.unwrap_or_default()
        );
        Block::notice(Colour::WARNING, &format!("{} is late.", it.name()), text)
    });
    let section = Section::titled("mpi", "MPI", "Time in MPI, by rank")
        .intro("Estimated from samples of each rank’s stack. The rank that is least in MPI is the one that others wait for.");
    Some(
        section
            .with(Vec::from_iter(late))
            .with(table)
            .with(Card::new("By function", "").with(calls)),
    )
}
