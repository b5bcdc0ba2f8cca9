//! The graphs that one process captured, with the markers around their launches.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use rtl_model::{FrameKind, Graph, GraphFrame, GraphNode, NodeWork};

#[derive(Default)]
pub(crate) struct Graphs {
    captures: BTreeMap<u64, Capture>,
    pub(crate) replayed: BTreeSet<u64>,
}

#[derive(Default)]
struct Capture {
    frames: Vec<GraphFrame>,
    /// Places in `frames`, by the spool's ids.
    places: HashMap<u64, usize>,
    /// With their times, since several threads may launch into one graph.
    nodes: Vec<(u64, GraphNode)>,
}

impl Graphs {
    pub(crate) fn add_frame(&mut self, frame: &rtl_spool::GraphFrame) {
        let Capture { frames, places, .. } = self.captures.entry(frame.graph).or_default();
        let (parent, name) =
            (places.get(&frame.parent).copied(), String::from_utf8_lossy(frame.name));
        places.entry(frame.id).or_insert_with(|| {
            frames.push(GraphFrame {
                parent,
                kind: FrameKind::Marker,
                name: name.into(),
                args: None,
            });
            frames.len() - 1
        });
    }

    pub(crate) fn add_node(&mut self, node: &rtl_spool::GraphNode, work: NodeWork) {
        let capture = self.captures.entry(node.graph).or_default();
        let frame = capture.places.get(&node.frame).copied();
        capture.nodes.push((node.time, GraphNode { frame, work }));
    }

    /// Those that were replayed. None if there were no markers, since they then say nothing.
    pub(crate) fn finish(mut self) -> impl Iterator<Item = Graph> {
        self.captures.retain(|id, _| self.replayed.contains(id));
        if self.captures.values().all(|capture| capture.frames.is_empty()) {
            self.captures.clear();
        }
        self.captures.into_iter().map(|(id, Capture { frames, mut nodes, .. })| {
            nodes.sort_by_key(|&(time, _)| time);
            let nodes = nodes.into_iter().map(|(_, node)| node).collect();
            Graph { id: Some(id), size: None, frames, nodes }
        })
    }
}
