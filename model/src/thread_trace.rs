//! A decoded thread trace: what some waves of one dispatch did, instruction by instruction.
//!
//! Time is in shader clock cycles. Each shader engine has a clock of its own.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ThreadTrace {
    /// Of its folder or file.
    pub name: String,
    /// In the order of the listing.
    pub instructions: Vec<Instruction>,
    /// Those whose files are there.
    pub waves: Vec<Wave>,
    /// Every wave that the traced shader engines started or ended, traced in detail or not.
    pub wave_events: Vec<WaveEvent>,
    /// The lines of the source files that were saved with it, by their original paths.
    pub source_files: BTreeMap<String, Vec<String>>,
}

/// Its costs are summed over all traced waves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Instruction {
    /// Its place in the decoder's listing, by which waves refer to it.
    pub line: i64,
    /// The function that it belongs to.
    pub kernel: Option<std::sync::Arc<str>>,
    pub text: String,
    /// As recorded: `FILE:LINE`, and perhaps the calls through which it was inlined.
    pub source: Option<String>,
    pub code_object: Option<i64>,
    pub address: Option<i64>,
    pub hits: i64,
    pub latency: i64,
    pub stall: Option<i64>,
    pub idle: Option<i64>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wave {
    pub shader_engine: i64,
    pub cu: i64,
    pub simd: i64,
    pub slot: i64,
    pub begin: i64,
    pub end: i64,
    /// One after another from `begin`, each with its cycles.
    pub states: Vec<(WaveState, u32)>,
    /// The [`Instruction::line`] of a wait and of a memory instruction that it waited for. Each
    /// pair is there once.
    pub waits: Vec<(i64, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaveState {
    Idle,
    Executing,
    Waiting,
    Stalled,
    Other,
}

impl WaveState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Executing => "executing",
            Self::Waiting => "waiting",
            Self::Stalled => "stalled",
            Self::Other => "other",
        }
    }
}

/// A wave takes or leaves a slot.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct WaveEvent {
    pub shader_engine: i64,
    pub cu: i64,
    pub simd: i64,
    pub slot: i64,
    pub cycle: i64,
    pub starts: bool,
}
