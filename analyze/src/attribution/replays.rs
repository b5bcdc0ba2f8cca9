//! Gives the ops of each graph replay the frames that were around their launches at its capture.
//!
//! `rtl trace` says which graph a launch replays. Otherwise, of the graphs that have the replay's
//! kernels, it is the one for the smallest size that holds the step. The pieces of a piecewise graph
//! look alike, and follow each other as they were captured.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use rtl_model::{Graph, GraphSize, Health, Link, NodeWork, OpKind, Severity, Trace};

use super::Frames;
use super::alignment::{Alignment, align};
use super::labels::Sequence;
use crate::{Analysis, steps, units};

/// Engines pad a step to the next captured size, which is at most twice its own, or this.
const SMALL_SIZE: i64 = 8;

const NO_CAPTURE: &str = "Kernels that were replayed from a graph have no operator, shape or module of \
    their own. `rtl trace --torch-operators` gives them operators and shapes. With PyTorch's profiler, \
    it takes a trace of the graphs' capture: start vLLM with \
    `--profiler-config.capture_torch_profiler True`, or SGLang with `--enable-profile-cuda-graph` and \
    `SGLANG_GRAPH_BATCH_CAPTURE=1`, and give rtl the folder that then holds `capture_traces`. For a \
    program of your own, begin the profile before it captures.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mismatch {
    Kernels,
    Unnamed,
    Size,
    Ambiguous,
}

impl Mismatch {
    fn reason(self) -> &'static str {
        match self {
            Self::Kernels => {
                "no captured graph has the same kernels in the same order, as when the capture \
                 trace is of another model, version or batch size, or the graph was changed"
            }
            Self::Unnamed => {
                "the capture trace does not name the kernels, so no match can be verified"
            }
            Self::Size => "the graphs with those kernels were captured for steps of another size",
            Self::Ambiguous => {
                "graphs with different shapes have those kernels, and no step's label tells them apart"
            }
        }
    }
}

/// A graph in the terms of this trace.
struct Captured<'a> {
    graph: &'a Graph,
    /// The places among its nodes of the kernels, and the keys of their names.
    kernel_nodes: Vec<usize>,
    kernel_names: Vec<Option<usize>>,
    /// Beside its frames.
    labels: Vec<(usize, Sequence)>,
    /// The same for graphs with the same operators, shapes and modules.
    outline: u64,
}

impl<'a> Captured<'a> {
    fn new(graph: &'a Graph, keys: &HashMap<&str, usize>, frames: &mut Frames<'a>) -> Self {
        let kernels = graph.nodes.iter().enumerate().filter_map(|(node, it)| match &it.work {
            NodeWork::Kernel(name) => {
                Some((node, name.as_deref().map(|it| keys.get(it).copied().unwrap_or(usize::MAX))))
            }
            _ => None,
        });
        let (kernel_nodes, kernel_names) = kernels.unzip();
        let labels =
            graph.frames.iter().map(|it| frames.label(it.kind, &it.name, it.args.as_deref()));
        let labels: Vec<_> = labels.collect();
        let outline =
            labels.iter().map(|&(it, _)| (frames.labels[it].name, frames.labels[it].sizes()));
        let outline = FixedState::default().hash_one(Vec::from_iter(outline));
        Self { graph, kernel_nodes, kernel_names, labels, outline }
    }

    fn is_verifiable(&self) -> bool {
        self.kernel_names.iter().flatten().count() * 2 >= self.kernel_names.len()
    }

    /// Adds its frames under the one around the replay's launch, and moves `ops` to them.
    fn replay(
        &self,
        ops: &[usize],
        found: &Alignment,
        thread: u32,
        trace: &Trace,
        frames: &mut Frames,
    ) {
        let (first, around) = (frames.list.len(), frames.of_op[ops[0]]);
        // A stored graph is not trusted to be whole.
        let within =
            |frame: Option<usize>, below| frame.filter(|&it| it < below).map(|it| first + it);
        for (place, (frame, &label)) in self.graph.frames.iter().zip(&self.labels).enumerate() {
            frames.push(within(frame.parent, place).map_or(around, Link::to), label, thread, None);
        }
        let (kernels, others): (Vec<usize>, Vec<usize>) =
            ops.iter().partition(|&&op| trace.ops.kind[op] == OpKind::Kernel);
        let mut op_of_node = vec![None; self.graph.nodes.len()];
        let doubtful = in_either_order(&kernels, trace);
        for (op, launch) in kernels.into_iter().zip(&found.launches) {
            if let Some(launch) = launch.filter(|_| !doubtful.contains(&op)) {
                op_of_node[self.kernel_nodes[launch]] = Some(op);
            }
        }
        // Copies and fills have no names to go by, so all must agree.
        let transfers =
            self.graph.nodes.iter().enumerate().filter_map(|(node, it)| match it.work {
                NodeWork::Kernel(_) => None,
                NodeWork::Copy => Some((node, OpKind::Copy)),
                NodeWork::Fill => Some((node, OpKind::Fill)),
            });
        if transfers.clone().map(|(_, kind)| kind).eq(others.iter().map(|&op| trace.ops.kind[op])) {
            transfers.zip(others).for_each(|((node, _), op)| op_of_node[node] = Some(op));
        }
        for (node, op) in self.graph.nodes.iter().zip(op_of_node) {
            match (within(node.frame, self.labels.len()), op) {
                (Some(frame), Some(op)) => frames.of_op[op] = Link::to(frame),
                (Some(frame), None) => frames.list[frame].is_partial = true,
                (None, _) => {}
            }
        }
    }
}

/// Kernels of one name that follow each other on two queues: the graph's branches keep no order.
fn in_either_order(kernels: &[usize], trace: &Trace) -> HashSet<usize> {
    let (ops, mut latest, mut doubtful) = (&trace.ops, HashMap::default(), HashSet::default());
    if kernels.array_windows().any(|&[a, b]| ops.queue.get(a) != ops.queue.get(b)) {
        for &op in kernels {
            let namesake = latest.insert(ops.name_key(op), op);
            if let Some(other) = namesake.filter(|&other| ops.queue.get(other) != ops.queue.get(op))
            {
                doubtful.extend([other, op]);
            }
        }
    }
    doubtful
}

pub(super) fn add<'a>(analysis: &'a Analysis, frames: &mut Frames<'a>, health: &mut Health) {
    let trace = &analysis.trace;
    if trace.graphs.is_empty() {
        let replays = analysis.host_calls().replays.iter().filter(|replay| replay.ops > 0);
        return health.record(
            "no_capture_trace",
            Severity::Info,
            replays.count() as u64,
            NO_CAPTURE,
        );
    }
    let keys = trace.ops.name.values().zip(0..).collect();
    let graphs: Vec<_> = trace.graphs.iter().map(|it| Captured::new(it, &keys, frames)).collect();
    let (mut candidates, mut latest) = (HashMap::default(), HashMap::default());
    let mut mismatches = BTreeMap::<Mismatch, i64>::new();
    for ((thread, _, launch), ops) in replays(analysis) {
        let kernels = ops.iter().filter(|&&op| trace.ops.kind[op] == OpKind::Kernel);
        let names: Vec<_> = kernels.map(|&op| trace.ops.name_key(op)).collect();
        let overlap = |&[a, b]: &[usize; 2]| {
            trace.ops.queue.get(a) != trace.ops.queue.get(b)
                || trace.ops.start[b] < trace.ops.end[a]
        };
        let id = trace.calls.args.get(launch).and_then(Graph::id_in);
        let key = (id, names, ops.array_windows().any(overlap));
        let candidates = candidates.entry(key).or_insert_with_key(|(id, names, is_concurrent)| {
            let possible = graphs.iter().enumerate().filter(|(_, it)| it.graph.id == *id);
            Vec::from_iter(possible.filter_map(|(graph, it)| {
                Some((graph, align(names, &it.kernel_names, *is_concurrent)?))
            }))
        });
        match choose(candidates, &graphs, step_size(trace, ops[0]), latest.remove(&thread)) {
            Ok((graph, alignment)) => {
                graphs[*graph].replay(&ops, alignment, thread, trace, frames);
                latest.insert(thread, *graph);
            }
            Err(mismatch) => *mismatches.entry(mismatch).or_default() += 1,
        }
    }
    let sentences = mismatches.iter().map(|(mismatch, &replays)| {
        format!(" For {}, {}.", units::counted(replays, "replay"), mismatch.reason())
    });
    let detail =
        "The kernels of some graph replays have no operator, shape or module of their own.";
    let (all, reasons) = (mismatches.values().sum::<i64>(), sentences.collect::<String>());
    health.record("replay_unmatched", Severity::Info, all as u64, format!("{detail}{reasons}"));
}

/// The ops of each replay, by the thread, start and row of its launch.
fn replays(analysis: &Analysis) -> BTreeMap<(u32, i64, usize), Vec<usize>> {
    let (Trace { ops, calls, .. }, host) = (&analysis.trace, analysis.host_calls());
    let (mut replays, mut first) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for run in ops.call.chunk_by(|a, b| a == b) {
        if let Some(call) = run[0].row().filter(|&call| host.replay_of(call).is_some()) {
            let key = (calls.thread[call], calls.start[call], call);
            replays.entry(key).or_default().extend(first..first + run.len());
        }
        first += run.len();
    }
    replays
}

/// The requests and tokens in the engine's label around `op`. Steps cannot be asked, as they depend
/// on kernels' categories, and those on operators.
fn step_size(trace: &Trace, op: usize) -> (Option<i64>, Option<i64>) {
    let markers = &*trace.markers;
    let around = markers.around(trace.ops.marker[op]);
    let mut labels = around.filter_map(|marker| steps::engine_step(markers.name.get(marker)?));
    labels.next().map_or((None, None), |step| (step.batch, step.tokens))
}

/// `before` is the graph that the thread replayed last.
fn choose<'a>(
    candidates: &'a [(usize, Alignment)],
    graphs: &[Captured],
    (requests, tokens): (Option<i64>, Option<i64>),
    before: Option<usize>,
) -> Result<&'a (usize, Alignment), Mismatch> {
    let verified = || candidates.iter().filter(|(graph, _)| graphs[*graph].is_verifiable());
    if verified().next().is_none() {
        return Err(if candidates.is_empty() { Mismatch::Kernels } else { Mismatch::Unnamed });
    }
    let rank = |(graph, alignment): &(usize, Alignment)| {
        let (size, step) = match graphs[*graph].graph.size {
            Some(GraphSize::Requests(size)) => (size, requests),
            Some(GraphSize::Tokens(size)) => (size, tokens),
            None => (0, None),
        };
        let holds = |step: i64| (step..=step.saturating_mul(2).max(SMALL_SIZE)).contains(&size);
        step.is_none_or(holds).then_some((step.map_or(i64::MAX, |_| size), alignment.distance))
    };
    let best = verified().filter_map(rank).min().ok_or(Mismatch::Size)?;
    let equals: Vec<_> = verified().filter(|it| rank(it) == Some(best)).collect();
    let follows = |&&(graph, _): &&(usize, Alignment)| {
        let size = |graph: usize| graphs[graph].graph.size;
        // Whole graphs for one size after another also lie side by side, but have the same kernels.
        let is_piece = |before: usize| {
            size(before) == size(graph)
                && (size(graph).is_some() || equals.iter().all(|it| it.0 != before))
        };
        before.is_some_and(|before| before + 1 == graph && is_piece(before))
    };
    let are_alike = equals.iter().all(|it| graphs[it.0].outline == graphs[equals[0].0].outline);
    equals
        .iter()
        .copied()
        .find(follows)
        .or(are_alike.then_some(equals[0]))
        .ok_or(Mismatch::Ambiguous)
}
