//! Work that a helper thread launches for another thread's open range, as PyTorch's autograd thread
//! does in the backward pass. It is linked to that range, so that everything counts it there.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rtl_model::{Link, OpenMarkers, Trace};

use super::labels::PhaseRule;
use super::phase_markers::PhaseMarkers;

pub(crate) fn link_to_owners(trace: &mut Trace, rules: &[PhaseRule]) {
    if trace.markers.id.is_empty() {
        return;
    }
    let owners = owners(trace, rules);
    if !owners.is_empty() {
        adopt(trace, &owners);
    }
    if trace.calls.id.is_empty() {
        link_by_order(trace);
    }
}

/// For each helper thread, the threads of its process that it may work for.
fn owners(trace: &Trace, rules: &[PhaseRule]) -> HashMap<u32, Vec<u32>> {
    let mut processes = BTreeMap::<_, Vec<u32>>::new();
    for (place, thread) in (0..).zip(&trace.threads).filter(|(_, thread)| thread.tid.is_some()) {
        processes.entry((thread.source, thread.pid)).or_default().push(place);
    }
    processes.retain(|_, threads| threads.len() > 1);
    if processes.is_empty() {
        return HashMap::default();
    }
    let markers = &*trace.markers;
    let phase_markers = PhaseMarkers::find(trace, rules).list;
    let has_steps: HashSet<_> = phase_markers.iter().map(|it| markers.thread[it.marker]).collect();
    let mut outermost = vec![Vec::new(); trace.threads.len()];
    for marker in markers.rows().filter(|&marker| !markers.parent[marker].is_some()) {
        outermost[markers.thread[marker] as usize].push(marker);
    }
    let gpus = trace.launched_gpus();

    let mut owners = HashMap::default();
    for threads in processes.into_values() {
        let (mut leaders, mut helpers): (Vec<_>, Vec<_>) =
            threads.into_iter().partition(|thread| has_steps.contains(thread));
        if leaders.is_empty() {
            let of = |thread: &u32| &outermost[*thread as usize];
            let length = |&marker: &usize| i128::from(markers.end[marker] - markers.start[marker]);
            let claim = |thread: &&u32| {
                let marked = of(thread).iter().map(length).sum::<i128>();
                (marked > 0 && !gpus[**thread as usize].is_empty(), marked)
            };
            let main = helpers.iter().max_by_key(claim);
            let Some(&main) = main else { continue };
            // Threads that mark the same work, each for itself, are peers.
            let name = |&marker: &usize| markers.name.keys()[marker];
            let names: HashSet<_> = of(&main).iter().map(name).collect();
            (leaders, helpers) = (helpers.into_iter()).partition(|thread| {
                *thread == main || of(thread).iter().any(|it| names.contains(&name(it)))
            });
        }
        for helper in helpers {
            let own = &gpus[helper as usize];
            let shares_gpu =
                |leader: &&u32| gpus[**leader as usize].iter().any(|it| own.contains(it));
            let near: Vec<_> = leaders.iter().filter(shares_gpu).copied().collect();
            // A thread that marks its own work on a GPU of its own helps nobody.
            let launch = |leader: &u32| !gpus[*leader as usize].is_empty();
            if near.is_empty()
                && !outermost[helper as usize].is_empty()
                && leaders.iter().any(launch)
            {
                continue;
            }
            owners.insert(helper, if near.is_empty() { leaders.clone() } else { near });
        }
    }
    owners.retain(|&helper, _| !gpus[helper as usize].is_empty());
    owners
}

fn adopt(trace: &mut Trace, owners: &HashMap<u32, Vec<u32>>) {
    let Trace { ops, calls, markers, .. } = trace;
    let leaders: HashSet<_> = owners.values().flatten().collect();
    let span = |row: usize| (markers.thread[row], (markers.start[row], markers.end[row], row));
    let open =
        OpenMarkers::by_thread(markers.rows().map(span).filter(|it| leaders.contains(&it.0)));
    // Where two owners have a range open, nothing says for which the helper works.
    let open_at = |helper: u32, time: i64| {
        let mut found =
            owners.get(&helper)?.iter().filter_map(|it| open.get(it)?.at(time, &mut 0).row());
        found.next().filter(|_| found.next().is_none())
    };

    let ops = Arc::make_mut(ops);
    for (marker, call) in ops.marker.iter_mut().zip(&ops.call) {
        if let Some(call) = call.row().filter(|_| !marker.is_some()) {
            *marker = open_at(calls.thread[call], calls.start[call]).into();
        }
    }
    let parent = |marker: usize| {
        let around = || {
            let innermost = open_at(markers.thread[marker], markers.start[marker])?;
            markers
                .around(Link::to(innermost))
                .find(|&outer| markers.end[outer] >= markers.end[marker])
        };
        Link::from(markers.parent[marker].row().or_else(around))
    };
    let parents: Vec<_> = markers.rows().map(parent).collect();
    if parents != markers.parent {
        Arc::make_mut(markers).set_parents(parents);
    }
}

/// With no launch times, a queue's order still tells: what ran between two ops of a range was
/// launched while that was open.
fn link_by_order(trace: &mut Trace) {
    let mut links = Vec::new();
    for gpu in &trace.gpus {
        let (ops, markers) = (&trace.ops, &*trace.markers);
        let mut from = gpu.ops.start;
        let first_from = |from: usize, is_linked: bool| {
            let found =
                ops.marker[from..gpu.ops.end].iter().position(|it| it.is_some() == is_linked);
            found.map(|place| from + place)
        };
        while let Some(first) = first_from(from, false) {
            let Some(after) = first_from(first, true) else { break };
            from = after;
            let is_beside = |op: usize, other: usize| {
                ops.queue.get(op) == ops.queue.get(other) && trace.pid_of(op) == trace.pid_of(other)
            };
            let Some(before) = first.checked_sub(1).filter(|op| gpu.ops.contains(op)) else {
                continue;
            };
            let around = |op: usize| markers.around(ops.marker[op]);
            let common = around(before).find(|&outer| around(after).any(|other| other == outer));
            if let Some(common) = common.filter(|_| is_beside(before, after)) {
                links.extend(
                    (first..after).filter(|&op| is_beside(op, before)).map(|op| (op, common)),
                );
            }
        }
    }
    let ops = Arc::make_mut(&mut trace.ops);
    links.into_iter().for_each(|(op, marker)| ops.marker[op] = Link::to(marker));
}
