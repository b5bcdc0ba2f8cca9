use super::{Finding, Found, Scale, Subject, duration, quoted, stacks};
use crate::{Analysis, IdleTotal, units};

const MIN_PERCENT: f64 = 5.0;
/// Gaps that are shorter on average are the cost of launching, and longer ones something else.
const LAUNCH_GAP_NS: i64 = 200_000;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> impl Iterator<Item = Found> {
    analysis.idle_totals().iter().filter_map(move |total| {
        let (code, title) = kind(total)?;
        let graph = total.graph.map_or("IS NULL".to_owned(), |graph| format!("= {}", quoted(graph)));
        let (activity, columns) = activity(total);
        let (function, more) = stacks::function(total);
        let (activity, columns) = (activity + &function, [columns, more].concat());
        let finding = Finding {
            title: title.to_owned(),
            evidence: match total.gaps {
                1 => format!("One gap of {}.{activity}", duration(total.idle_ns)),
                gaps => format!(
                    "{} add up to {}; the longest is {}.{activity}",
                    units::counted(gaps, "gap"),
                    duration(total.idle_ns),
                    duration(total.max_ns)
                ),
            },
            advice: advice(analysis, total),
            query: format!(
                "SELECT {}, percent, gaps, idle_ns, max_ns{columns} FROM idle_totals WHERE cause = {} AND graph {graph}",
                scale.per_gpu("idle_ns"),
                quoted(total.cause),
            ),
            ..scale.stake(code, total.idle_ns, "idle_ns", MIN_PERCENT)?
        };
        Some((finding, Subject::Gaps { cause: total.cause, graph: total.graph }))
    })
}

/// An engine with no requests has nothing to launch, which is nobody's fault.
fn kind(total: &IdleTotal) -> Option<(&'static str, &'static str)> {
    Some(match (total.cause, total.graph) {
        ("no_requests", _) => return None,
        ("late_host", None) => ("late_host", "The GPU waits for the host to launch work"),
        ("late_host", Some("inside")) => {
            ("late_host", "Graphs run faster than the host submits them")
        }
        ("late_host", _) => ("late_host", "The GPU waits for the host to launch the next graph"),
        ("synchronisation", None) => {
            ("synchronisation", "Synchronisation leaves the GPU with nothing queued")
        }
        ("synchronisation", _) => ("synchronisation", "Synchronisation holds back the next graph"),
        ("launch_delay", None) => ("launch_delay", "Launched ops are slow to start"),
        ("launch_delay", Some("inside")) => {
            ("gaps_inside_graphs", "Gaps between the kernels of graph replays")
        }
        ("launch_delay", _) => ("launch_delay", "Launched graphs are slow to start"),
        _ => ("idle", "The GPU is idle, and the trace does not show the launches"),
    })
}

/// What the host was in, and the columns that say so.
fn activity(total: &IdleTotal) -> (String, &'static str) {
    let call = total.host_call.as_ref().zip(total.host_call_ns).zip(total.host_calls);
    match (call, total.marker.as_ref().zip(total.marker_ns)) {
        (Some(((call, ns), calls)), _) => (
            format!(
                " For {} of that the host was in {call} ({}).",
                duration(ns),
                units::counted(calls, "call")
            ),
            ", host_call, host_calls, host_call_ns",
        ),
        (_, Some((marker, ns))) => (
            format!(" For {} of that the host was in the marker `{marker}`.", duration(ns)),
            ", marker, marker_ns",
        ),
        _ => (String::new(), ""),
    }
}

fn advice(analysis: &Analysis, total: &IdleTotal) -> String {
    let call = total.host_call.as_deref().unwrap_or_default();
    let says = |parts: &[&str]| parts.iter().any(|part| call.contains(part));
    let are_short = total.idle_ns / total.gaps < LAUNCH_GAP_NS && total.max_ns < total.idle_ns / 4;
    let are_few = !are_short && total.max_ns > total.idle_ns / 10;
    let fewer_launches = match analysis.host_calls().graph_launches.is_empty() {
        true => {
            "Launch less often: fuse small kernels, give each more work, or replay them as a graph."
        }
        false => "Launch fewer ops outside the replays: fuse small kernels, or capture them too.",
    };
    let in_marker =
        "Shorten the host's work in that marker, or launch GPU work that runs meanwhile.";
    match (total.cause, total.graph) {
        ("launch_delay", Some("inside")) if are_short => {
            "Each kernel boundary costs a gap, so fuse small kernels. Tracing itself widens these gaps."
        }
        ("launch_delay", None) if are_short => fewer_launches,
        ("launch_delay", _) => "Look for waits on other streams or GPUs, and for other processes on this GPU.",
        ("unknown" | "late_host", _) if !are_short && let Some(advice) = stacks::advice(total) => advice,
        ("unknown", _) if total.marker.is_some() => in_marker,
        ("unknown", _) if analysis.trace.calls.id.is_empty() => {
            "Record the HIP calls too, so that each gap can be put down to the host, a synchronisation or a launch."
        }
        ("unknown", _) => {
            "The file does not link the ops after these gaps to a call. Trace every API that launches work."
        }
        _ if says(&["Malloc", "Free", "Alloc", "_allocate", "_free"]) => {
            "Allocate once and reuse the memory: allocating is slow, and freeing waits for the GPU."
        }
        _ if says(&["GraphLaunch"]) => "Submitting a graph takes time for each of its kernels, so fuse small ones.",
        _ if says(&["Load", "Create", "Instantiate", "Init"]) || says(&["Launch"]) && are_few => {
            "That is typical of first use, when code is loaded. If it does not recur, record after a warm-up."
        }
        _ if says(&["Launch"]) && !are_short => {
            "Launches are slow again and again: look for other threads in the runtime, and for a debugging or tracing mode."
        }
        _ if says(&["Memcpy"]) && says(&["Async"]) && !are_short => {
            "An asynchronous copy still blocks unless the host's memory is pinned."
        }
        _ if says(&["Memcpy"]) && !are_short => {
            "Copy asynchronously and from pinned memory, or keep the data on the GPU. A first copy also starts the runtime."
        }
        _ if says(&["MPI_"]) => "Launch work that does not depend on the exchange before waiting for it.",
        ("synchronisation", _) if analysis.is_pytorch() => {
            "Launch the next work before waiting, and wait less often: .item() and .cpu() wait too."
        }
        ("synchronisation", _) => "Launch the next work before waiting, and wait less often.",
        (_, None) if are_short => fewer_launches,
        _ if total.marker.is_some() && call.is_empty() => in_marker,
        (_, Some(_)) => "Prepare the next replay's inputs while this one runs.",
        _ => "Overlap the host's work with the GPU's. `largest_gaps` shows where it is.",
    }
    .to_owned()
}

impl Analysis {
    fn is_pytorch(&self) -> bool {
        self.names().iter().any(|name| name.demangled.contains("at::native"))
    }
}
