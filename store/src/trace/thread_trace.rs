//! A thread trace, within `about.json`.

use std::collections::BTreeMap;

use rtl_model::{Instruction, ThreadTrace, Wave, WaveEvent, WaveState};
use serde::{Deserialize, Serialize};

/// A state is stored as its place here, so new ones go at the end.
const STATES: [WaveState; 5] = [
    WaveState::Other,
    WaveState::Idle,
    WaveState::Executing,
    WaveState::Waiting,
    WaveState::Stalled,
];

/// Declares the stored form of a model's struct. The fields after `;` are stored through a pair of
/// conversions, and the others as they are.
macro_rules! stored {
    ($stored:ident for $model:ident {
        $($field:ident: $type:ty),*;
        $($other:ident: $other_type:ty = $store:expr, $restore:expr;)*
    }) => {
        #[derive(Deserialize, Serialize)]
        pub(super) struct $stored {
            $($field: $type,)*
            $($other: $other_type,)*
        }

        impl From<&$model> for $stored {
            fn from(model: &$model) -> Self {
                Self {
                    $($field: model.$field.to_owned(),)*
                    $($other: model.$other.iter().map($store).collect(),)*
                }
            }
        }

        impl From<$stored> for $model {
            fn from(stored: $stored) -> Self {
                let mut model = Self::default();
                $(model.$field = stored.$field;)*
                $(model.$other = stored.$other.into_iter().map($restore).collect();)*
                model
            }
        }
    };
}

stored!(StoredThreadTrace for ThreadTrace {
    name: String, source_files: BTreeMap<String, Vec<String>>;
    instructions: Vec<StoredInstruction> = Into::into, Into::into;
    waves: Vec<StoredWave> = Into::into, Into::into;
    wave_events: Vec<StoredWaveEvent> = Into::into, Into::into;
});

stored!(StoredWave for Wave {
    shader_engine: i64, cu: i64, simd: i64, slot: i64, begin: i64, end: i64, waits: Vec<(i64, i64)>;
    states: Vec<(usize, u32)> =
        |&(state, cycles)| (STATES.iter().position(|&it| it == state).unwrap_or(0), cycles),
        |(state, cycles)| (STATES.get(state).copied().unwrap_or(WaveState::Other), cycles);
});

stored!(StoredWaveEvent for WaveEvent {
    shader_engine: i64, cu: i64, simd: i64, slot: i64, cycle: i64, starts: bool;
});

stored!(StoredCost for Instruction {
    line: i64, text: String, source: Option<String>, code_object: Option<i64>, address: Option<i64>,
    hits: i64, latency: i64, stall: Option<i64>, idle: Option<i64>;
});

#[derive(Deserialize, Serialize)]
struct StoredInstruction {
    kernel: Option<String>,
    #[serde(flatten)]
    cost: StoredCost,
}

impl From<&Instruction> for StoredInstruction {
    fn from(model: &Instruction) -> Self {
        Self { kernel: model.kernel.as_deref().map(Into::into), cost: model.into() }
    }
}

impl From<StoredInstruction> for Instruction {
    fn from(stored: StoredInstruction) -> Self {
        let mut model = Self::from(stored.cost);
        model.kernel = stored.kernel.map(Into::into);
        model
    }
}
