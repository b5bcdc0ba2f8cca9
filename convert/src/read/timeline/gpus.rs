//! The GPU of ops whose slice does not give it.
//!
//! rocprof names no GPU for the copies that HSA reports. rocprof-sys names none on a stream's track,
//! and numbers a copy's GPU among all agents but a kernel's among the GPUs.

use std::collections::BTreeSet;

use rtl_model::{OpKind, Severity, UNKNOWN};

use super::flows::Row;
use super::meaning::TrackMeaning;
use super::{Slice, Slices};
use crate::read::builder::Builder;
use crate::read::placement::{Direction, Launcher, Unplaced, UsedGpus};

/// `made` says what each of `slices` became. Ops must have their calls.
pub(super) fn settle(slices: &Slices, places: &[TrackMeaning], made: &[Row], rows: &mut Builder) {
    let is_plain = |(slice, row): (Slice, &Row)| {
        let &Row::Op(op) = row else { return true };
        slice.gpu.or(places[slice.track as usize].gpu).is_some()
            && !counts_agents(&slice, op as usize, rows)
    };
    if slices.iter().zip(made).all(is_plain) {
        return;
    }
    let (mut placed, mut unplaced, mut doubted) = (Vec::new(), Vec::new(), Vec::new());
    let (mut on_streams, mut unnamed) = (BTreeSet::new(), 0);
    for (slice, row) in slices.iter().zip(made) {
        let &Row::Op(op) = row else { continue };
        let (op, place) = (op as usize, &places[slice.track as usize]);
        let call = rows.ops[op].call.row().map(|call| &rows.calls[call]);
        let pid = if slice.pid == UNKNOWN { place.pid } else { slice.pid };
        let launcher = Launcher { pid, ..Launcher::of(call, rows.ops[op].start) };
        let counts_agents = counts_agents(&slice, op, rows);
        let agent = match slice.gpu.or(place.gpu) {
            Some(gpu) if !counts_agents => {
                placed.push((launcher, gpu));
                continue;
            }
            // A track is named after the destination.
            Some(_) if Direction::of(rows.str(slice.name)) != Some(Direction::FromHost) => {
                slice.gpu
            }
            agent => agent,
        };
        unnamed += u64::from(!counts_agents);
        on_streams.extend((rows.str(slice.category) == "rocm_hip_stream").then_some(pid));
        unplaced.push(Unplaced { launcher, agent: agent.map(i64::from) });
        doubted.push(op);
    }
    // The ranks in a merged file must not all land on one GPU.
    placed.iter().for_each(|(launcher, _)| _ = on_streams.remove(&launcher.pid));
    let mut free = placed.iter().map(|&(_, gpu)| gpu.saturating_add(1)).max().unwrap_or(0);
    for pid in on_streams {
        placed.push((Launcher { pid, ..Launcher::of(None, 0) }, free));
        free = free.saturating_add(1);
    }
    let known = || placed.iter().copied();
    let first = known().map(|(_, gpu)| gpu).min();
    let gpus = UsedGpus::of(known()).place(&unplaced, known(), &mut rows.part.health);
    for (op, gpu) in doubted.into_iter().zip(gpus) {
        rows.ops[op].gpu = gpu.or(first).unwrap_or(0);
    }
    rows.part.health.record(
        "gpu_assumed",
        Severity::Info,
        unnamed,
        "The file does not say on which GPU some ops ran. They count for that of their process, \
         whose number may not be the machine's own.",
    );
}

/// Whether the number of the op's GPU is one among all agents.
fn counts_agents(slice: &Slice, op: usize, rows: &Builder) -> bool {
    rows.ops[op].kind == OpKind::Copy
        && rows.str(slice.category).starts_with("rocm_")
        && rows.str(slice.name).starts_with("MEMORY_COPY_")
}
