use rtl_analyze::{CallNode, units};

use super::Run;
use super::flame::{Flame, Node};
use crate::blocks::{Cell, Section};
use crate::links;
use crate::palette::Colour;

/// For a summary that has nothing else.
pub(super) fn without_ops(run: &Run<'_>) -> Option<Section> {
    if run.has_ops() { None } else { section(run) }
}

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let mut stats = run.analysis.call_stats().to_vec();
    stats.sort_by_key(|stat| std::cmp::Reverse(stat.self_ns));
    let table = (run.table("call", &stats).long())
        .column("Call", |it| Cell::name(it.name.as_deref()))
        .column("Share", |it| Cell::share(it.self_percent, Colour::ACCENT))
        .column("Self", |it| Cell::duration(it.self_ns))
        .sorted()
        .column("Total", |it| Cell::duration(it.outermost_ns))
        .column("Calls", |it| Cell::count(it.calls).linked(it.name.as_deref().map(links::named)))
        .wide("Median", |it| Cell::duration(it.median_ns))
        .wide("p99", |it| Cell::duration(it.p99_ns))
        .wide("Longest", |it| {
            let link = |name| links::lasting(name, it.max_ns..=it.max_ns);
            Cell::duration(it.max_ns).linked(it.name.as_deref().map(link))
        })
        .optional("Domain", |it| Cell::text(it.domain.as_deref()));
    let mut section = Section::titled("calls", "Host calls", "Host calls")
        .intro("Time that the host’s threads spent in functions, API calls and framework ops, with any wait for the GPU.")
        .with("Total includes the calls inside a call; self does not.");
    if let Some(flame) = run.on_page(|| flame(run.analysis.call_tree())).flatten() {
        section = flame.added_to(section);
    }
    (!stats.is_empty()).then(|| section.with(table))
}

fn flame(tree: &[CallNode]) -> Option<Flame<'_>> {
    let nodes = tree.iter().map(|it| Node {
        id: it.id,
        parent_id: it.parent_id,
        depth: it.depth,
        domain: it.domain.as_deref().unwrap_or("other"),
        name: it.name.as_deref().unwrap_or("(unnamed)").into(),
        ns: it.total_ns,
    });
    let more = |row: usize| {
        let (own, calls) = (tree[row].self_ns as f64, units::counted(tree[row].calls, "call"));
        format!(", {} itself, in {calls}", units::duration(own))
    };
    Flame::new("Flame graph", nodes, more)
}
