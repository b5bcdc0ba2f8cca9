//! One tree of markers and modules, with repeats merged.

mod names;
mod visits;

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;
use rtl_model::{Link, Trace};

use crate::Analysis;
use crate::attribution::follow;
use crate::tables::table;
use visits::Tree;
pub(crate) use visits::Visits;

pub(crate) const MODULE: &str = "module";

table! {
    /// One tree of markers and `nn.Module`s, over all threads and GPUs. Repeats under one parent are
    /// one row. Each row is followed by those within it, the one with most GPU time first.
    pub struct Region in "regions" {
        /// Counts from 1. What `ops.region_id` refers to.
        id: i64,
        /// The region around it; NULL for an outermost one.
        parent_id: Option<i64>,
        /// Zero for an outermost region.
        depth: i64,
        /// `marker`, `module`, or `pass` for the rows `backward` and `recompute`.
        kind: &'static str,
        /// A module's class, or a marker's text with `N` for numbers that vary.
        name: String,
        /// How often it was entered, or replayed from a graph.
        calls: i64,
        /// The time that the host's threads spent in it. NULL if it was only replayed.
        host_ns: Option<i64>,
        /// The durations of the ops launched in it, or in regions within it. NULL if the trace links no
        /// op to a launch.
        gpu_ns: Option<i64>,
        /// The part of `gpu_ns` that is in no region within it.
        self_gpu_ns: Option<i64>,
        /// The time in which a GPU was idle between two ops of one call of it.
        idle_ns: Option<i64>,
    }
}

#[derive(Default)]
pub(crate) struct Regions {
    rows: Vec<Region>,
    row_of_frame: Vec<Link>,
}

#[derive(Clone, Default)]
struct Node {
    parent: Link,
    name: usize,
    calls: i64,
    host_ns: Option<i64>,
    gpu_ns: i64,
    self_gpu_ns: i64,
    idle_ns: i64,
}

impl Analysis {
    pub fn regions(&self) -> &[Region] {
        &self.region_tree().rows
    }

    /// The row in [`Self::regions`] of the innermost region around the launch of `op`.
    pub fn region_of(&self, op: usize) -> Option<usize> {
        self.region_finder()(op)
    }

    /// [`Self::region_of`], for many ops.
    pub(crate) fn region_finder(&self) -> impl Fn(usize) -> Option<usize> {
        let frames = self.launchers().visits.tree.frame_of_op(&self.trace);
        let rows = &self.region_tree().row_of_frame[..];
        move |op| rows.get(frames.get(op)?.row()?)?.row()
    }

    /// The class of the innermost `nn.Module` that `op` was launched for.
    pub fn module_of(&self, op: usize) -> Option<&str> {
        self.regions_around(self.region_of(op)?).find(|it| it.kind == MODULE).map(|it| &*it.name)
    }

    /// The names from the root down to this row of [`Self::regions`], joined by ` → `.
    pub fn region_path(&self, row: usize) -> String {
        let mut names: Vec<_> = self.regions_around(row).map(|region| &*region.name).collect();
        names.reverse();
        names.join(" → ")
    }

    /// That row, and then those around it.
    pub(crate) fn regions_around(&self, row: usize) -> impl Iterator<Item = &Region> {
        let rows = self.regions();
        std::iter::successors(rows.get(row), |inner| rows.get(inner.parent_id? as usize - 1))
    }

    fn region_tree(&self) -> &Regions {
        self.cache.regions.get_or_init(|| {
            let visits = &self.launchers().visits;
            if visits.tree.list.is_empty() {
                return Regions::default();
            }
            let (mut nodes, node_of_visit) = merged(&visits.tree);
            let mut of_frame: Vec<_> =
                visits.tree.of_frame.iter().map(|&visit| follow(visit, &node_of_visit)).collect();
            let places =
                Places { tree: &visits.tree, of_visit: &node_of_visit, of_frame: &of_frame };
            places.add_gpu_time(&self.trace, &mut nodes);
            let ops = &self.trace.ops;
            let is_linked = ops.marker.iter().chain(&ops.call).any(|link| link.is_some());
            let (mut rows, mut row_of_node) = (Vec::<Region>::new(), vec![Link::NONE; nodes.len()]);
            for place in depth_first(&nodes) {
                let node = &nodes[place];
                let parent = follow(node.parent, &row_of_node).row().map(|row| &rows[row]);
                let (kind, name) = visits.names[node.name].clone();
                row_of_node[place] = Link::to(rows.len());
                rows.push(Region {
                    id: rows.len() as i64 + 1,
                    parent_id: parent.map(|parent| parent.id),
                    depth: parent.map_or(0, |parent| parent.depth + 1),
                    kind,
                    name,
                    calls: node.calls,
                    host_ns: node.host_ns,
                    gpu_ns: is_linked.then_some(node.gpu_ns),
                    self_gpu_ns: is_linked.then_some(node.self_gpu_ns),
                    idle_ns: is_linked.then_some(node.idle_ns),
                });
            }
            of_frame.iter_mut().for_each(|node| *node = follow(*node, &row_of_node));
            Regions { rows, row_of_frame: of_frame }
        })
    }
}

/// The node of each visit and frame.
struct Places<'a> {
    tree: &'a Tree,
    of_visit: &'a [Link],
    of_frame: &'a [Link],
}

impl Places<'_> {
    fn add_gpu_time(&self, trace: &Trace, nodes: &mut [Node]) {
        // Each task has room for every node, so there are only a few.
        let gpus = Vec::from_iter(0..trace.gpus.len());
        let shares = gpus.par_chunks(gpus.len().div_ceil(2 * rayon::current_num_threads()).max(1));
        let sums: Vec<_> = shares.map(|gpus| self.gpu_time(trace, gpus, nodes.len())).collect();
        for sums in sums {
            for (node, (busy_ns, idle_ns)) in nodes.iter_mut().zip(sums) {
                node.self_gpu_ns += busy_ns;
                node.idle_ns = node.idle_ns.saturating_add(idle_ns);
            }
        }
        for place in (0..nodes.len()).rev() {
            nodes[place].gpu_ns += nodes[place].self_gpu_ns;
            let Node { parent, gpu_ns, idle_ns, .. } = nodes[place];
            if let Some(parent) = parent.row().map(|parent| &mut nodes[parent]) {
                parent.gpu_ns += gpu_ns;
                parent.idle_ns = parent.idle_ns.saturating_add(idle_ns);
            }
        }
    }

    /// For each node, the durations of its own ops on `gpus`, and of its own gaps.
    fn gpu_time(&self, trace: &Trace, gpus: &[usize], nodes: usize) -> Vec<(i64, i64)> {
        let (ops, frames) = (&*trace.ops, self.tree.frame_of_op(trace));
        let mut sums = vec![(0, 0_i64); nodes];
        for &gpu in gpus {
            let rows = || trace.gpus[gpu].ops.clone();
            let spans = ops.start[rows()].iter().zip(&ops.end[rows()]);
            for (&frame, (start, end)) in frames[rows()].iter().zip(spans) {
                if let Some(node) = follow(frame, self.of_frame).row() {
                    sums[node].0 += end - start;
                }
            }
            trace.idle_gaps(gpu).for_each(|gap| {
                if let Some(node) = self.common(frames[gap.previous], frames[gap.next]).row() {
                    sums[node].1 = sums[node].1.saturating_add(gap.length());
                }
            });
        }
        sums
    }

    /// The node of the innermost visit that holds both frames.
    #[inline]
    fn common(&self, a: Link, b: Link) -> Link {
        if a == b {
            return follow(a, self.of_frame);
        }
        let [a, b] = [a, b].map(|frame| follow(frame, &self.tree.of_frame));
        follow(self.tree.common(a, b), self.of_visit)
    }
}

/// One node for the visits that have one name and one node above them, and each visit's node.
fn merged(visits: &Tree) -> (Vec<Node>, Vec<Link>) {
    let (mut nodes, mut node_of_visit) =
        (Vec::<Node>::new(), Vec::with_capacity(visits.list.len()));
    let (mut places, mut last) = (HashMap::default(), None);
    for visit in &visits.list {
        let (parent, name) = (follow(visit.parent, &node_of_visit), visit.name());
        let known = last.filter(|&(key, _)| key == (parent, name)).map(|(_, place)| place);
        let place = known.unwrap_or_else(|| {
            *places.entry((parent, name)).or_insert_with(|| {
                nodes.push(Node { parent, name, ..Node::default() });
                nodes.len() - 1
            })
        });
        last = Some(((parent, name), place));
        let node = &mut nodes[place];
        node.calls += 1;
        if let Some(ns) = visit.host_ns() {
            node.host_ns = Some(ns.saturating_add(node.host_ns.unwrap_or(0)));
        }
        node_of_visit.push(Link::to(place));
    }
    (nodes, node_of_visit)
}

fn depth_first(nodes: &[Node]) -> Vec<usize> {
    let mut smallest_first: Vec<_> = (0..nodes.len()).collect();
    smallest_first.sort_by_key(|&it| (nodes[it].gpu_ns, nodes[it].host_ns, Reverse(it)));
    let (mut pending, mut children) = (Vec::new(), vec![Vec::new(); nodes.len()]);
    for node in smallest_first {
        nodes[node].parent.row().map_or(&mut pending, |parent| &mut children[parent]).push(node);
    }
    let mut order = Vec::new();
    while let Some(node) = pending.pop() {
        order.push(node);
        pending.append(&mut children[node]);
    }
    order
}
