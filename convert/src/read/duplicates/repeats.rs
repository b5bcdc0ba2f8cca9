//! Takes out the ops that are still there twice once whole files have been passed over: those of
//! files that overlap in part, and those of a file that holds its own rows twice.

use foldhash::HashSet;
use rayon::prelude::*;
use rtl_model::{Gpu, Link, Ops, Severity, Subset, TextColumn, Trace};

use super::{REAL_CLOCK_NS, TELLING_KERNELS};

/// How many ops that start together are compared.
const MOST_TOGETHER: usize = 16;

/// `files_overlap` says that some files are known to share ops.
pub(in crate::read) fn drop_repeats(trace: Trace, files_overlap: bool) -> Trace {
    let of_gpu = |gpu: &Gpu| {
        let repeats = repeats(&trace, gpu);
        // Some tracers give the kernels of a graph one pair of timestamps, but not half of all ops.
        let is_doubled = repeats.len() >= TELLING_KERNELS && repeats.len() * 2 >= gpu.ops.len();
        if is_doubled || files_overlap && gpu.sources.len() > 1 { repeats } else { Vec::new() }
    };
    let repeats: Vec<_> = trace.gpus.par_iter().flat_map_iter(of_gpu).collect();
    if repeats.is_empty() {
        return trace;
    }
    let mut ops = vec![true; trace.ops.id.len()];
    repeats.iter().for_each(|&op| ops[op] = false);
    let (Ops { call, marker, .. }, Trace { calls, markers, .. }) = (&*trace.ops, &trace);
    let host_rows = |links: &[Link], threads: &[u32], spans: [&[i64]; 2], names: &TextColumn| {
        let key = |row: usize| {
            let tid = trace.threads[threads[row] as usize].tid;
            (tid, spans.map(|times| times[row]), names.keys()[row])
        };
        // A subset keeps the rows that its ops lead to in any case.
        let kept = links.iter().zip(&ops).filter(|(_, kept)| **kept);
        let mut seen: HashSet<_> = kept.filter_map(|(link, _)| link.row()).map(key).collect();
        (0..threads.len()).map(|row| seen.insert(key(row))).collect()
    };
    let mut once = trace.subset(Subset {
        calls: host_rows(call, &calls.thread, [&calls.start, &calls.end], &calls.name),
        markers: host_rows(marker, &markers.thread, [&markers.start, &markers.end], &markers.name),
        ops,
        samples: vec![true; trace.samples.time.len()],
        stacks: vec![true; trace.stacks.samples.len()],
        clip: i64::MIN..i64::MAX,
    });
    once.health.record(
        "repeated_ops_left_out",
        Severity::Info,
        repeats.len() as u64,
        "The same ops are there more than once, to the nanosecond, as when files overlap or were \
         joined twice. Each is counted once, and so are the calls and markers.",
    );
    once
}

/// The ops that have an earlier one's times and name. Of the two, one with a call stays.
fn repeats(trace: &Trace, gpu: &Gpu) -> Vec<usize> {
    let ops = &trace.ops;
    let (mut repeats, mut first) = (Vec::new(), gpu.ops.start);
    for together in ops.start[gpu.ops.clone()].chunk_by(|a, b| a == b) {
        let rows = first..first + together.len();
        first = rows.end;
        if !(2..=MOST_TOGETHER).contains(&rows.len()) || together[0] <= REAL_CLOCK_NS {
            continue;
        }
        let key = |op: usize| (ops.end[op], ops.name_key(op));
        let rank = |op: usize| (!ops.call[op].is_some(), op);
        let repeats_one =
            |&op: &usize| rows.clone().any(|it| key(it) == key(op) && rank(it) < rank(op));
        repeats.extend(rows.clone().filter(repeats_one));
    }
    repeats
}
