use super::{Finding, Scale, duration, quoted};
use crate::{Analysis, IdleTotal, units};

const MIN_PERCENT: f64 = 5.0;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> Vec<Finding> {
    let mut totals = analysis.idle_totals().to_vec();
    // Between replays or not, a cause has one remedy. Only gaps inside a replay have another.
    totals.sort_by_key(|total| (total.cause, total.graph == Some("inside")));
    totals.dedup_by(|next, sum| {
        let same = next.cause == sum.cause
            && (next.graph == Some("inside")) == (sum.graph == Some("inside"));
        if same {
            (sum.gaps, sum.idle_ns) =
                (sum.gaps + next.gaps, sum.idle_ns.saturating_add(next.idle_ns));
        }
        same
    });
    // An engine with no requests has nothing to launch, which is nobody's fault.
    let waits =
        analysis.steps().iter().filter_map(|step| step.wait_ns).fold(0, i64::saturating_add);
    let of_host = totals.iter_mut().filter(|total| matches!(total.cause, "late_host" | "unknown"));
    if let Some(total) = of_host.max_by_key(|total| total.idle_ns) {
        total.idle_ns -= waits.min(total.idle_ns);
    }
    totals.iter().filter_map(|total| finding(analysis, scale, total)).collect()
}

fn finding(analysis: &Analysis, scale: Scale, total: &IdleTotal) -> Option<Finding> {
    let (code, title, advice) = match (total.cause, total.graph) {
        ("late_host", _) => (
            "late_host",
            "The GPU waits for the host to launch work",
            "Move host work off the launching thread, or launch less: graphs, fused kernels, larger batches.",
        ),
        ("synchronisation", _) => (
            "synchronisation",
            "Synchronisation leaves the GPU with nothing queued",
            "Launch the next work before waiting: asynchronous scheduling and copies, no .item() or .cpu() in the loop.",
        ),
        ("launch_delay", Some("inside")) => (
            "gaps_inside_graphs",
            "Gaps between the kernels of graph replays",
            "Each kernel boundary costs a gap, so fuse small kernels. Tracing itself widens these gaps.",
        ),
        ("launch_delay", _) => (
            "launch_delay",
            "Launched ops are slow to start",
            "Fuse small kernels or replay them as a graph, and look for waits between streams.",
        ),
        _ => (
            "idle",
            "The GPU is idle, and the trace cannot say why",
            "Record the HIP calls too, so that each gap can be put down to the host, a synchronisation or a launch.",
        ),
    };
    let stake = scale.stake(code, total.idle_ns, MIN_PERCENT)?;
    let inside = total.graph == Some("inside");
    let alike = |gap: &&crate::LargeGap| {
        gap.cause == total.cause && (gap.graph == Some("inside")) == inside
    };
    let longest = analysis
        .largest_gaps()
        .iter()
        .filter(|gap| !gap.waits_for_requests)
        .find(alike)
        .map(|gap| {
            let call = gap
                .host_call
                .as_ref()
                .zip(gap.host_call_ns)
                .filter(|&(_, ns)| ns.saturating_mul(2) >= gap.duration_ns);
            let host =
                call.map(|(call, _)| format!(", with the host in {call}")).unwrap_or_default();
            format!(" The longest is {}, before {}{host}.", duration(gap.duration_ns), gap.next_op)
        });
    let gaps = units::counted(total.gaps, "gap");
    let table = if longest.is_some() { "largest_gaps" } else { "idle_causes" };
    Some(Finding {
        title: title.to_owned(),
        evidence: format!(
            "{gaps} of {} on average.{}",
            duration(total.idle_ns / total.gaps),
            longest.unwrap_or_default()
        ),
        advice: advice.to_owned(),
        query: format!("SELECT * FROM {table} WHERE cause = {}", quoted(total.cause)),
        ..stake
    })
}
