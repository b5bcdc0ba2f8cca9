//! Puts the timestamps of all clocks on the trace's own.

use std::ops::Range;

use foldhash::HashMap;

use crate::perfetto_proto::ClockSnapshot;

const BOOTTIME: u32 = 6;
/// Each sequence has clocks of its own under these ids.
const SEQUENCE_CLOCKS: Range<u32> = 64..128;

struct Clock {
    unit_ns: i128,
    /// The last reading, if timestamps count from the one before.
    last: Option<i128>,
    /// What to add to get the trace's time.
    offset_ns: i128,
}

#[derive(Default)]
pub(super) struct Clocks {
    primary: Option<u32>,
    clocks: HashMap<(u32, u32), Clock>,
}

fn key(sequence: u32, clock: u32) -> (u32, u32) {
    (if SEQUENCE_CLOCKS.contains(&clock) { sequence } else { 0 }, clock)
}

impl Clocks {
    /// A snapshot reads several clocks at once, so one that is known places the others.
    pub(super) fn add(&mut self, sequence: u32, snapshot: &ClockSnapshot) {
        self.primary = self.primary.or(snapshot.primary_trace_clock);
        let primary = self.primary.unwrap_or(BOOTTIME);
        let readings = snapshot.clocks.iter().map(|clock| {
            let unit_ns = i128::from(clock.unit_multiplier_ns.clamp(1, u32::MAX.into()));
            (clock, unit_ns, i128::from(clock.timestamp) * unit_ns)
        });
        let on_primary = readings.clone().find(|(clock, ..)| clock.clock_id == primary);
        let by_another = readings.clone().find_map(|(clock, _, ns)| {
            Some(ns + self.clocks.get(&key(sequence, clock.clock_id))?.offset_ns)
        });
        let Some(now) = on_primary.map(|(.., ns)| ns).or(by_another) else { return };
        for (clock, unit_ns, ns) in readings {
            let last = clock.is_incremental.then_some(clock.timestamp.into());
            let placed = Clock { unit_ns, last, offset_ns: now - ns };
            self.clocks.insert(key(sequence, clock.clock_id), placed);
        }
    }

    /// Must be given every timestamp of the sequence, in order.
    pub(super) fn time(&mut self, sequence: u32, id: Option<u32>, timestamp: u64) -> Option<i64> {
        let primary = self.primary.unwrap_or(BOOTTIME);
        let id = id.unwrap_or(primary);
        let Some(clock) = self.clocks.get_mut(&key(sequence, id)) else {
            return timestamp.try_into().ok().filter(|_| id == primary);
        };
        let reading = clock.last.unwrap_or(0) + i128::from(timestamp);
        clock.last = clock.last.and(Some(reading));
        reading.checked_mul(clock.unit_ns)?.checked_add(clock.offset_ns)?.try_into().ok()
    }
}
