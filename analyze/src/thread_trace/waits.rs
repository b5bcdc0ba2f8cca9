//! Which memory instructions each `s_waitcnt` waits for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rtl_model::{Instruction, ThreadTrace};

use super::{AttWait, kinds};

/// The lines of a wait and of what it waits for, and in how many waves that was seen.
type Pairs = BTreeMap<(i64, i64), Option<i64>>;

pub(super) fn of(trace: i64, recorded: &ThreadTrace) -> Vec<AttWait> {
    let (basis, pairs) = match recorded.waves.is_empty() {
        true => ("listing", from_listing(&recorded.instructions)),
        false => ("waves", from_waves(recorded)),
    };
    let by_line: HashMap<_, _> = recorded.instructions.iter().map(|row| (row.line, row)).collect();
    let rows = pairs.into_iter().filter_map(|((line, memory_line), waves)| {
        let (wait, memory) = (by_line.get(&line)?, by_line.get(&memory_line)?);
        Some(AttWait {
            trace,
            line,
            instruction: wait.text.clone(),
            wait_cycles: wait.latency,
            memory_line,
            memory_instruction: memory.text.clone(),
            basis,
            waves,
        })
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.wait_cycles));
    rows
}

fn from_waves(recorded: &ThreadTrace) -> Pairs {
    let mut pairs = Pairs::new();
    for pair in recorded.waves.iter().flat_map(|wave| &wave.waits) {
        *pairs.entry(*pair).or_default().get_or_insert(0) += 1;
    }
    pairs
}

/// Plays the instructions that ran once, from top to bottom, by the rules of gfx9: `vmcnt(N)` waits
/// for all but the last N instructions that raised that counter.
fn from_listing(instructions: &[Instruction]) -> Pairs {
    let mut pairs = Pairs::new();
    let (mut vector, mut others) = (Vec::new(), Vec::new());
    for row in instructions.iter().filter(|row| row.hits > 0) {
        let kind = kinds::of(&row.text);
        if kind == "vector_memory" {
            vector.push(row.line);
        }
        if matches!(kind, "lds" | "scalar_memory") || row.text.starts_with("flat_") {
            others.push(row.line);
        }
        if row.text.starts_with("s_endpgm") {
            (vector, others) = (Vec::new(), Vec::new());
        }
        for (counter, pending) in [("vmcnt(", &mut vector), ("lgkmcnt(", &mut others)] {
            let Some(allowed) = allowance(&row.text, counter) else { continue };
            let done = pending.len().saturating_sub(allowed);
            pairs.extend(pending.drain(..done).map(|memory| ((row.line, memory), None)));
        }
    }
    pairs
}

fn allowance(instruction: &str, counter: &str) -> Option<usize> {
    let (_, rest) = instruction.strip_prefix("s_waitcnt")?.split_once(counter)?;
    rest.split(')').next()?.trim().parse().ok()
}
