//! A lane for each wave, coloured by its state.

use std::collections::HashMap;
use std::fmt::Write;

use askama::Template;
use rtl_analyze::{AttView, AttWave, units};
use rtl_model::{ThreadTrace, Wave, WaveState};

const MAX_LANES: usize = 128;
/// Each shows the state that fills most of it.
const COLUMNS: i64 = 4000;
const STATES: [WaveState; 4] =
    [WaveState::Executing, WaveState::Waiting, WaveState::Stalled, WaveState::Idle];

#[derive(Template)]
#[template(path = "att/timeline.html")]
pub(super) struct Timeline {
    lanes: Vec<Lane>,
    left_out: usize,
    columns: i64,
    ticks: Vec<String>,
}

struct Lane {
    label: String,
    tip: String,
    /// A state, and its SVG path.
    paths: Vec<(&'static str, String)>,
}

impl Timeline {
    pub(super) fn of(view: &AttView, recorded: &ThreadTrace) -> Self {
        let shown = &recorded.waves[..recorded.waves.len().min(MAX_LANES)];
        let mut origins = HashMap::new();
        for wave in shown {
            let origin = origins.entry(wave.shader_engine).or_insert(wave.begin);
            *origin = wave.begin.min(*origin);
        }
        let origin = |wave: &Wave| origins[&wave.shader_engine];
        let span = shown.iter().map(|wave| wave.end - origin(wave)).max().unwrap_or(0).max(1);
        let width = (span - 1) / COLUMNS + 1;
        let columns = (span - 1) / width + 1;
        let lane = |(wave, row): (&Wave, &AttWave)| Lane {
            label: format!("SE{} CU{} SIMD{} · {}", row.shader_engine, row.cu, row.simd, row.slot),
            tip: tip(row),
            paths: paths(&cycles_by_column(wave, wave.begin - origin(wave), width, columns)),
        };
        Self {
            lanes: shown.iter().zip(view.waves).map(lane).collect(),
            left_out: recorded.waves.len() - shown.len(),
            columns,
            ticks: (0..4).map(|quarter| units::count(columns * quarter / 4 * width)).collect(),
        }
    }
}

fn tip(wave: &AttWave) -> String {
    let [all, executing, waiting, stalled, idle] = [
        wave.end_cycle - wave.start_cycle,
        wave.executing_cycles,
        wave.waiting_cycles,
        wave.stalled_cycles,
        wave.idle_cycles,
    ]
    .map(units::count);
    format!(
        "{all} cycles: {executing} executing, {waiting} waiting, {stalled} stalled, {idle} idle"
    )
}

fn cycles_by_column(wave: &Wave, mut now: i64, width: i64, columns: i64) -> Vec<[i64; 4]> {
    let mut filled = vec![[0; STATES.len()]; columns as usize];
    for &(state, cycles) in &wave.states {
        let end = now.saturating_add(cycles.into());
        let place = STATES.iter().position(|drawn| *drawn == state);
        while now < end {
            let Some(column) = filled.get_mut((now / width) as usize) else { return filled };
            let step = (end - now).min(width - now % width);
            place.into_iter().for_each(|place| column[place] += step);
            now += step;
        }
    }
    filled
}

fn paths(columns: &[[i64; 4]]) -> Vec<(&'static str, String)> {
    let most = |column: &[i64; 4]| {
        (0..STATES.len()).filter(|&state| column[state] > 0).max_by_key(|&state| column[state])
    };
    let mut paths = STATES.map(|state| (state.as_str(), String::new()));
    let mut from = 0;
    for run in columns.chunk_by(|a, b| most(a) == most(b)) {
        if let Some(state) = most(&run[0]) {
            let _ = write!(paths[state].1, "M{from} 1h{}", run.len());
        }
        from += run.len();
    }
    paths.into_iter().filter(|(_, path)| !path.is_empty()).collect()
}
