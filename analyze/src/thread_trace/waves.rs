//! The states of waves, and how many were resident.

use std::collections::{BTreeMap, BTreeSet};

use rtl_model::{ThreadTrace, WaveEvent, WaveState};

use super::{AttOccupancy, AttWave, AttWaveState, ratio, total};

pub(super) fn rows(trace: i64, recorded: &ThreadTrace) -> impl Iterator<Item = AttWave> {
    recorded.waves.iter().zip(0..).map(move |(wave, number)| {
        let cycles = |wanted| {
            let spans = wave.states.iter().filter(|(state, _)| *state == wanted);
            total(spans.map(|&(_, cycles)| cycles.into()))
        };
        AttWave {
            trace,
            wave: number,
            shader_engine: wave.shader_engine,
            cu: wave.cu,
            simd: wave.simd,
            slot: wave.slot,
            start_cycle: wave.begin,
            end_cycle: wave.end,
            executing_cycles: cycles(WaveState::Executing),
            waiting_cycles: cycles(WaveState::Waiting),
            stalled_cycles: cycles(WaveState::Stalled),
            idle_cycles: cycles(WaveState::Idle),
        }
    })
}

pub(super) fn states(trace: i64, recorded: &ThreadTrace) -> impl Iterator<Item = AttWaveState> {
    recorded.waves.iter().zip(0..).flat_map(move |(recorded, wave)| {
        recorded.states.iter().scan(recorded.begin, move |now, &(state, cycles)| {
            let (start_cycle, cycles) = (*now, i64::from(cycles));
            *now = now.saturating_add(cycles);
            Some(AttWaveState { trace, wave, start_cycle, cycles, state: state.as_str() })
        })
    })
}

pub(super) fn occupancy(trace: i64, recorded: &ThreadTrace) -> Vec<AttOccupancy> {
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for event in &recorded.wave_events {
        units.entry((event.shader_engine, event.cu)).or_default().push(event);
    }
    let row = |((shader_engine, cu), events)| AttOccupancy {
        trace,
        shader_engine,
        cu,
        ..residency(events)
    };
    units.into_iter().map(row).filter(|unit| unit.waves > 0).collect()
}

/// The end of a wave that began before the trace did frees no slot, and so counts for nothing.
fn residency(mut events: Vec<&WaveEvent>) -> AttOccupancy {
    events.sort_by_key(|event| event.cycle);
    let (mut unit, mut slots, mut before) = (AttOccupancy::default(), BTreeSet::new(), 0);
    for moment in events.chunk_by(|a, b| a.cycle == b.cycle) {
        let elapsed = moment[0].cycle - before;
        before = moment[0].cycle;
        unit.busy_cycles += if slots.is_empty() { 0 } else { elapsed };
        unit.wave_cycles =
            unit.wave_cycles.saturating_add(elapsed.saturating_mul(slots.len() as i64));
        for event in moment {
            unit.waves += i64::from(event.starts);
            match event.starts {
                true => slots.insert((event.simd, event.slot)),
                false => slots.remove(&(event.simd, event.slot)),
            };
        }
        unit.peak_waves = unit.peak_waves.max(slots.len() as i64);
        for event in moment {
            let on_simd = slots.range((event.simd, 0)..=(event.simd, i64::MAX)).count();
            unit.peak_waves_per_simd = unit.peak_waves_per_simd.max(on_simd as i64);
        }
    }
    AttOccupancy { mean_waves: ratio(unit.wave_cycles, unit.busy_cycles), ..unit }
}
