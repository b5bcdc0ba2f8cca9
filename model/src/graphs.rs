//! What was launched while a graph was captured. A replay's ops have no launches of their own, so
//! only this says which operator each stands for.

use serde::{Deserialize, Serialize};

/// Stores hold it as it is.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Graph {
    /// What the calls that replay it have among their arguments, if `rtl trace` saw its capture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// The largest step that an engine replays it for.
    pub size: Option<GraphSize>,
    /// Those that began during the capture and launched something. Parents come first.
    pub frames: Vec<GraphFrame>,
    /// In the order of their launches.
    pub nodes: Vec<GraphNode>,
}

impl Graph {
    /// What comes before its id, at the start of such a call's arguments.
    pub const ID_ARGUMENT: &str = "graph=";

    /// The id of the graph that a call with these arguments replays.
    pub fn id_in(args: &str) -> Option<u64> {
        args.strip_prefix(Self::ID_ARGUMENT)?.split(' ').next()?.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum GraphSize {
    Requests(i64),
    Tokens(i64),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GraphFrame {
    pub parent: Option<usize>,
    pub kind: FrameKind,
    pub name: String,
    /// As in [`crate::Calls::args`].
    pub args: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GraphNode {
    /// The innermost frame around its launch.
    pub frame: Option<usize>,
    pub work: NodeWork,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum NodeWork {
    /// With its name, if the launch recorded that.
    Kernel(Option<String>),
    Copy,
    Fill,
}

/// What a stretch of host time around a launch can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum FrameKind {
    Marker,
    Module,
    Operator,
}

impl FrameKind {
    /// The domain of the calls that are a framework's operators.
    pub const OPERATOR_DOMAIN: &str = "torch";
    /// The same, for XLA's operations.
    pub const HLO_DOMAIN: &str = "hlo";
    /// How the PyTorch profiler's names for calls of modules begin.
    pub const MODULE_PREFIX: &str = "nn.Module: ";
}
