use rtl_analyze::IdleTotal;

use super::Run;
use crate::blocks::{Card, Cell, Section, first};
use crate::links;
use crate::palette::Colour;

/// Shorter gaps are the grain of the clock.
const MIN_GAP_NS: i64 = 1_000;

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let (totals, gaps) = (run.analysis.idle_totals(), run.analysis.largest_gaps());
    totals.first()?;
    let longest = |it: &IdleTotal| {
        let wanted = (it.cause, it.graph, it.max_ns);
        let gap = gaps.iter().find(|gap| (gap.cause, gap.graph, gap.duration_ns) == wanted)?;
        Some(links::range(gap.start_ns, gap.end_ns, gap.gpu))
    };
    let causes = (run.table("cause", totals))
        .column("Cause", |it| tag(it.cause))
        .optional("Graph replays", |it| Cell::text(it.graph))
        .column("Of the span", |it| Cell::share(it.percent, describe(it.cause).2))
        .column("Idle", |it| Cell::duration(it.idle_ns))
        .sorted()
        .column("Gaps", |it| Cell::count(it.gaps))
        .column("Longest", |it| Cell::duration(it.max_ns).linked(longest(it)))
        .optional("Function", |it| Cell::name(it.host_function.as_deref()))
        .optional("Share", |it| Cell::percent(it.host_function_percent))
        .optional("Host was in", |it| Cell::name(it.host_call.as_deref()))
        .optional("For", |it| Cell::duration(it.host_call_ns))
        .wide("Meaning", |it| Cell::prose(describe(it.cause).1));
    let gaps = first(gaps, if run.medium.is_page() { 10 } else { 5 });
    let gaps = (run.table("gap", &gaps[..gaps.partition_point(|it| it.duration_ns >= MIN_GAP_NS)]))
        .column("GPU", |it| Cell::gpu(it.gpu))
        .column("At", |it| Cell::duration(it.offset_ns))
        .column("Length", |it| {
            Cell::duration(it.duration_ns).linked(links::range(it.start_ns, it.end_ns, it.gpu))
        })
        .sorted()
        .column("Cause", |it| tag(it.cause))
        .optional("Function", |it| Cell::name(it.host_function.as_deref()))
        .optional("Host was in", |it| {
            Cell::name(it.host_call.as_deref()).linked(it.host_call_id.map(links::call))
        })
        .optional("For", |it| Cell::duration(it.host_call_ns))
        .optional("Marker", |it| Cell::name(it.marker.as_deref()))
        .optional("Next op", |it| Cell::name(&*it.next_op).linked(links::op(it.next_op_id)));
    let latency = (run.table("GPU", run.analysis.launch_latency()))
        .column("GPU", |it| Cell::gpu(it.gpu))
        .column("Launches", |it| Cell::count(it.launches))
        .column("Host was ahead", |it| Cell::percent(it.queued_percent))
        .column("Onto an idle GPU", |it| Cell::count(it.idle_launches))
        .column("Median latency", |it| Cell::duration(it.median_ns))
        .optional("p99", |it| Cell::duration(it.p99_ns));
    let caveat = if run.analysis.is_counter_run() {
        Some(
            "Where the profiler read counters it ran the kernels one by one, so that idle time is its own.",
        )
    } else {
        let unlinked = "This trace does not link ops to their launches, so it cannot give the cause. Record the HIP calls too.";
        run.analysis.launch_latency().is_empty().then_some(unlinked)
    };
    let when = "from a launch’s return to its op’s start, where the GPU was idle";
    let section = Section::titled("idle", "Idle", "Idle time on all GPUs, by cause")
        .intro("Every gap between ops has one cause, and the causes add up to the idle time.")
        .with(caveat)
        .with(causes)
        .with(Card::new("Largest gaps", "").with(gaps));
    Some(section.with(Card::new("Launch latency", when).with(latency)))
}

/// A cause's name, what it means, and its colour.
pub(crate) fn describe(cause: &str) -> (&'static str, &'static str, Colour) {
    match cause {
        "late_host" => ("Late host", "The next op had not been launched yet", Colour("spare1")),
        "synchronisation" => {
            ("Synchronisation", "The host had waited for the GPU to finish", Colour("spare2"))
        }
        "launch_delay" => {
            ("Launch delay", "The next op was launched, but had not started", Colour("spare3"))
        }
        "no_requests" => ("No requests", "The engine had nothing to do", Colour("spare4")),
        _ => ("Unknown", "The trace does not show the launch", Colour::NEUTRAL),
    }
}

fn tag(cause: &str) -> Cell {
    let (name, _, colour) = describe(cause);
    Cell::tag(cause, colour).labelled(name)
}
