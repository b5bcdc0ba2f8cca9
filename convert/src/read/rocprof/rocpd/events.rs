//! Dispatches, copies, calls, markers, counters and telemetry.

use std::fmt::Write;
use std::hash::BuildHasher;

use foldhash::HashMap;
use rtl_model::{CallRow, Launch, OpKind, SampleRow, TextId, TextPool, UNKNOWN};

use super::catalog::{Catalog, EventContext, EventKind, PLACE};
use super::set::{ById, Row, Set, Unindexed};
use crate::read::Cause;
use crate::read::rocprof::counters::Reading;
use crate::read::rocprof::recording::{Op, Recording, Region, Shape};
use crate::read::rocprof::tally::Tally;
use crate::sqlite::Error;

/// The place of the first column after [`PLACE`].
const OWN: usize = PLACE.len();

struct Reader<'read> {
    set: &'read Set<'read>,
    catalog: &'read Catalog,
    into: &'read mut Recording,
    tally: &'read mut Tally,
}

pub(super) fn read(
    set: &Set,
    catalog: &Catalog,
    into: &mut Recording,
    tally: &mut Tally,
) -> Result<(), Cause> {
    let mut reader = Reader { set, catalog, into, tally };
    let dispatches = reader.dispatches()?;
    reader.copies()?;
    reader.regions()?;
    for unread in ["memory_allocate", "graph_launch", "gpu_pc_sample"] {
        set.rows(unread, [], |_, _| (), |()| reader.tally.ignored += 1)?;
    }
    let instants = reader.instants()?;
    Ok(reader.counters(&dispatches, &instants)?)
}

/// [`PLACE`], then `own`.
fn columns<const COUNT: usize>(own: &[&'static str]) -> [&'static str; COUNT] {
    std::array::from_fn(|place| if place < OWN { PLACE[place] } else { own[place - OWN] })
}

fn op(catalog: &Catalog, place: &EventContext, gpu: i32, kind: OpKind) -> Op {
    let EventContext { process, pid, tid, queue, start, end, .. } = *place;
    let (correlation, number, name) = (catalog.correlation(place), UNKNOWN, TextId::NONE);
    Op { process, number, correlation, pid, tid, queue, start, end, gpu, name, shape: 0, kind }
}

impl Reader<'_> {
    /// Returns the place of each among the recording's ops, by its event.
    fn dispatches(&mut self) -> Result<ById<u32>, Error> {
        let columns = columns::<{ OWN + 11 }>(&[
            "dispatch_id",
            "kernel_id",
            "group_segment_size",
            "private_segment_size",
            "grid_size_x",
            "grid_size_y",
            "grid_size_z",
            "workgroup_size_x",
            "workgroup_size_y",
            "workgroup_size_z",
            "region_name_id",
        ]);
        let (set, catalog) = (self.set, self.catalog);
        let read = |_, row: &Row| {
            let place = catalog.place(row);
            let extent = |x| Some([row.integer(x)?, row.integer(x + 1)?, row.integer(x + 2)?]);
            let shapes = [extent(OWN + 4), extent(OWN + 7)];
            (place, row.integers::<4>(OWN), shapes, row.integer(OWN + 10))
        };
        let mut by_event = Unindexed::default();
        set.rows("kernel_dispatch", columns, read, |(place, own, [grid, workgroup], region)| {
            let [number, kernel, lds, scratch] = own;
            let placed = place.and_then(|place| Some((place, catalog.gpus.get(place.agent)?)));
            let Some((place, &gpu)) = self.tally.usable(placed) else { return };
            let kernel = catalog.kernels.get(kernel);
            self.tally.dangling_names += u64::from(kernel.is_none());
            let [vgprs, accum_vgprs, sgprs] =
                kernel.map(|kernel| kernel.registers).unwrap_or_default();
            let launch = Launch { grid, workgroup, bytes: None };
            let resources = [vgprs, accum_vgprs, sgprs, lds, scratch];
            let shape = self.into.shape(Shape { launch, resources });
            // Only `--kernel-rename` gives a dispatch a region, and the other formats then use that.
            let renamed = catalog.strings.get(region).copied().filter(|name| name.is_some());
            let name = renamed.or(kernel.map(|kernel| kernel.name)).unwrap_or_default();
            let number = number.unwrap_or(UNKNOWN);
            by_event.extend(place.event.map(|event| (event, self.into.ops.len() as u32)));
            let op = op(catalog, &place, gpu, OpKind::Kernel);
            self.into.ops.push(Op { name, number, shape, ..op });
        })?;
        Ok(by_event.into())
    }

    fn copies(&mut self) -> Result<(), Error> {
        let columns = columns::<{ OWN + 4 }>(&["name_id", "src_agent_id", "dst_agent_id", "size"]);
        let (set, catalog) = (self.set, self.catalog);
        let read = |_, row: &Row| (catalog.place(row), row.integers(OWN));
        set.rows("memory_copy", columns, read, |(place, [name, from, to, bytes])| {
            match (place, catalog.gpus.get(from).or(catalog.gpus.get(to))) {
                (None, _) => self.tally.unusable_rows += 1,
                (_, None) => self.tally.host_copies += 1,
                (Some(place), Some(&gpu)) => {
                    let (name, shape) = (self.name(name), self.into.shape_of_bytes(bytes));
                    let op = op(catalog, &place, gpu, OpKind::Copy);
                    self.into.ops.push(Op { name, shape, ..op });
                }
            }
        })
    }

    fn name(&mut self, id: Option<i64>) -> TextId {
        let name = self.catalog.strings.get(id).copied();
        self.tally.dangling_names += u64::from(name.is_none());
        name.unwrap_or_default()
    }

    fn regions(&mut self) -> Result<(), Error> {
        let (set, catalog, arguments) = (self.set, self.catalog, self.arguments()?);
        let columns = columns::<{ OWN + 1 }>(&["name_id"]);
        let read = |_, row: &Row| (catalog.place(row), row.integer(OWN));
        set.rows("region", columns, read, |(place, name)| {
            let Some(place) = self.tally.usable(place) else { return };
            let name = self.name(name);
            self.add_region(&place, name, arguments.get(place.event).copied().unwrap_or_default());
        })
    }

    fn add_region(&mut self, place: &EventContext, mut name: TextId, args: TextId) {
        let (domain, message) = match self.catalog.events.get(place.event).map(|it| it.kind) {
            Some(EventKind::Marker { message }) => (None, message),
            Some(EventKind::Other { domain }) => (Some(domain), TextId::NONE),
            None => (Some(TextId::NONE), TextId::NONE),
        };
        // One of the two is the roctx function, and the other its text. Versions differ in which.
        let is_function = |id| self.into.text.get(id).is_some_and(|text| text.starts_with("roctx"));
        if message.is_some() && (is_function(name) || !is_function(message)) {
            name = message;
        }
        let EventContext { process, pid, tid, start, end, .. } = *place;
        let row =
            CallRow { id: 0, pid, tid, start, end, domain: domain.unwrap_or_default(), name, args };
        let (correlation, is_marker) = (self.catalog.correlation(place), domain.is_none());
        self.into.regions.push(Region { process, correlation, row, is_marker });
    }

    /// As `name=value, name=value`, by event.
    fn arguments(&mut self) -> Result<ById<TextId>, Error> {
        /// All the text of a stretch, and where that of each event ends.
        type Stretch = (String, Vec<(i64, usize)>);
        let add = |(text, ends): &mut Stretch, _, row: &Row| {
            let Some(event) = row.integer(0) else { return };
            let separator = if ends.pop_if(|last| last.0 == event).is_some() { ", " } else { "" };
            let [name, value] = [1, 2].map(|place| row.borrowed(place).unwrap_or_default());
            write!(text, "{separator}{name}={value}").ok();
            ends.push((event, text.len()));
        };
        let (mut all, mut seen, pool) =
            (Unindexed::default(), HashMap::default(), &mut self.into.text);
        let mut last = None;
        self.set.fold("arg", ["event_id", "name", "value"], add, |(text, ends)| {
            let mut start = 0;
            for (event, end) in ends {
                let own = &text[std::mem::replace(&mut start, end)..end];
                // They may go on from the stretch before. Of an event's entries, the last counts.
                let earlier = last.filter(|&(of, _)| of == event).and_then(|(_, id)| pool.get(id));
                let whole = earlier.map(|earlier| format!("{earlier}, {own}"));
                last = Some((event, pooled(whole.as_deref().unwrap_or(own), &mut seen, pool)));
                all.extend(last);
            }
        })?;
        Ok(all.into())
    }

    /// Adds the marks among `rocpd_sample`, and returns the times of the others, by id and by event.
    fn instants(&mut self) -> Result<[ById<i64>; 2], Error> {
        let (set, catalog) = (self.set, self.catalog);
        let columns = ["id", "track_id", "timestamp", "timestamp_id", "event_id", "name_id"];
        let (mut by_id, mut by_event) = (Unindexed::default(), Unindexed::default());
        let read = |_, row: &Row| row.integers(0);
        set.rows("sample", columns, read, |[id, track, time, time_id, event, name]| {
            let time = time.or_else(|| catalog.times.get(time_id).copied());
            let Some(time) = self.tally.usable(time) else { return };
            if catalog
                .events
                .get(event)
                .is_some_and(|event| matches!(event.kind, EventKind::Marker { .. }))
            {
                let name = self.name(name.or_else(|| catalog.tracks.get(track)?[4]));
                let place = catalog.place_on(track, [None; 4], (time, time), event);
                self.add_region(&place, name, TextId::NONE);
            } else {
                by_id.extend(id.map(|id| (id, time)));
                by_event.extend(event.map(|event| (event, time)));
            }
        })?;
        Ok([by_id, by_event].map(ById::from))
    }

    /// A value with a time of its own is a sample, even if it was streamed during a dispatch.
    fn counters(&mut self, dispatches: &ById<u32>, times: &[ById<i64>; 2]) -> Result<(), Error> {
        let (set, catalog, [by_id, by_event]) = (self.set, self.catalog, times);
        let columns = ["event_id", "sample_id", "pmc_id", "value"];
        let read = |_, row: &Row| {
            let reading = catalog.counters.get(row.integer(2)).copied().zip(row.number(3));
            (row.integers(0), reading)
        };
        let mut streamed = HashMap::default();
        set.rows("pmc_event", columns, read, |([event, sample], reading)| {
            let Some(((name, agent), value)) = self.tally.usable(reading) else { return };
            let (samples, time) = (&mut self.into.samples, by_id.get(sample));
            match (dispatches.get(event), time, by_event.get(event)) {
                (Some(&dispatch), None, _) if sample.is_none() => {
                    self.into.readings.push(Reading { dispatch, name, pass: 0, value });
                }
                // There is a row for each instance of the counter.
                (Some(&dispatch), Some(&time), _) => {
                    let gpu = self.into.ops[dispatch as usize].gpu;
                    let place = *streamed.entry((sample, name)).or_insert(samples.len());
                    if place == samples.len() {
                        samples.push(SampleRow { gpu, metric: name, time, value: 0.0 });
                    }
                    samples[place].value += value;
                }
                (None, Some(&time), _) | (None, _, Some(&time)) => {
                    let gpu = catalog.gpus.get(agent).copied().unwrap_or(-1);
                    samples.push(SampleRow { gpu, metric: name, time, value });
                }
                _ => self.tally.ignored += 1,
            }
        })
    }
}

/// Stores most repeats once. Unlike [`TextPool::intern`], it keeps no second copy of a text, which
/// matters where arguments hold addresses and few are alike.
fn pooled(text: &str, seen: &mut HashMap<u64, TextId>, pool: &mut TextPool) -> TextId {
    let id = seen.entry(seen.hasher().hash_one(text)).or_default();
    if pool.get(*id) != Some(text) {
        *id = pool.push(text);
    }
    *id
}
