//! What a profiler recorded, with its own ids, and how that becomes a [`Part`].

use std::collections::BTreeSet;

use foldhash::HashMap;
use indexmap::IndexSet;
use rtl_model::{
    CallRow, CounterRow, Coverage, Device, Health, Launch, LaunchList, Link, MarkerRow, OpKind,
    OpRow, Part, SampleRow, Severity, Source, TextId, TextPool, UNKNOWN, known,
};

use super::counters::{Folder, RESOURCES, Reading};
use super::tally::Tally;
use crate::read::chunks::Chunks;
use crate::read::rpd::kind_of_name;

/// Ids mean something only within their process. This is any number that tells it from others.
pub(super) type Process = u64;

#[derive(Default)]
pub(super) struct Recording {
    pub(super) text: TextPool,
    /// Kernels and copies.
    pub(super) ops: Chunks<Op>,
    pub(super) regions: Chunks<Region>,
    pub(super) readings: Vec<Reading>,
    pub(super) samples: Vec<SampleRow>,
    pub(super) devices: Vec<Device>,
    /// Its tables say `GPU 0`, where they would say `Agent 2` if they counted the CPUs too.
    pub(super) counts_only_gpus: bool,
    pub(super) health: Health,
    shapes: Shapes,
}

/// Integers may be [`UNKNOWN`], save for the times.
#[derive(Clone, Copy)]
pub(super) struct Op {
    pub(super) process: Process,
    /// The dispatch id.
    pub(super) number: i64,
    pub(super) correlation: i64,
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) queue: i64,
    /// Both zero where they were not recorded.
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) gpu: i32,
    pub(super) name: TextId,
    /// From [`Recording::shape`].
    pub(super) shape: u32,
    /// [`OpKind::Kernel`] for every dispatch, whatever its kernel does.
    pub(super) kind: OpKind,
}

/// A call or a marker.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub(super) process: Process,
    pub(super) correlation: i64,
    /// Its id is set last.
    pub(super) row: CallRow,
    pub(super) is_marker: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub(super) launch: Launch,
    /// Beside [`RESOURCES`].
    pub(super) resources: [Option<i64>; 5],
}

pub(super) type Shapes = IndexSet<Shape, foldhash::fast::RandomState>;

/// The domain of calls of the profiler's `category`, or `None` if they are the user's markers.
pub(super) fn domain_of(category: &str) -> Option<String> {
    let category = category.trim().to_ascii_lowercase();
    let words = ["activity_domain_", "rocm_"].iter().find_map(|start| category.strip_prefix(start));
    let words = words.unwrap_or(&category);
    match words.split('_').next().unwrap_or_default() {
        "marker" if words.contains("control") || words.contains("name") => Some("roctx".into()),
        "marker" | "roctx" => None,
        first => Some(first.into()),
    }
}

impl Recording {
    pub(super) fn name(&mut self, name: &str, tally: &mut Tally) -> TextId {
        tally.invalid_utf8 += u64::from(!name.is_ascii() && name.contains('\u{fffd}'));
        if name.is_empty() { TextId::NONE } else { self.text.intern(name) }
    }

    pub(super) fn shape(&mut self, shape: Shape) -> u32 {
        self.shapes.insert_full(Shape { launch: shape.launch.without_zeros(), ..shape }).0 as u32
    }

    /// The shape of a copy or a fill.
    pub(super) fn shape_of_bytes(&mut self, bytes: Option<i64>) -> u32 {
        self.shape(Shape { launch: Launch { bytes, ..Launch::default() }, ..Shape::default() })
    }

    /// Adds another table of the same process. A dispatch that is in both stays one.
    pub(super) fn absorb(&mut self, other: Self) {
        let mut translated = HashMap::default();
        let mut translate = |text: &mut TextPool, id| {
            let intern = || other.text.get(id).map_or(TextId::NONE, |name| text.intern(name));
            *translated.entry(id).or_insert_with(intern)
        };
        let shapes: Vec<_> = other.shapes.iter().map(|&shape| self.shape(shape)).collect();
        let numbered = (self.ops.iter().chain(other.ops.iter()))
            .all(|op| op.kind != OpKind::Kernel || op.number != UNKNOWN);
        let key =
            |op: &Op| (op.process, if numbered { op.number } else { op.correlation }, op.name);
        let twins = self.ops.iter().map(key).zip(0..).filter(|_| !other.readings.is_empty());
        let twins: HashMap<_, usize> = twins.collect();
        let mut places = Vec::new();
        for op in other.ops {
            let name = translate(&mut self.text, op.name);
            let op = Op { name, shape: shapes[op.shape as usize], ..op };
            let place = twins.get(&key(&op)).copied().unwrap_or_else(|| self.ops.push(op));
            self.ops[place].pid = op.pid;
            places.push(place as u32);
        }
        for mut region in other.regions {
            let CallRow { domain, name, args, .. } = &mut region.row;
            [domain, name, args].into_iter().for_each(|id| *id = translate(&mut self.text, *id));
            self.regions.push(region);
        }
        for reading in other.readings {
            let name = translate(&mut self.text, reading.name);
            let dispatch = places[reading.dispatch as usize];
            self.readings.push(Reading { dispatch, name, ..reading });
        }
        self.counts_only_gpus |= other.counts_only_gpus;
        self.health.merge(&other.health);
    }

    pub(super) fn into_part(mut self, source: Source) -> Part {
        let ids = self.op_ids();
        let counters = self.counters(&ids);
        self.complete_devices();
        self.health.record(
            "no_timestamps",
            Severity::Warning,
            self.ops.iter().filter(|op| op.start == 0 && op.end == 0).count() as u64,
            "Dispatches were recorded without timestamps, so they have no duration here. Counts and \
             counters stand. For times, add `--kernel-trace` to rocprofv3 or `--timestamp on` to \
             rocprof.",
        );
        // Our own exports give their numbers to copies too.
        let is_export = source.metadata.iter().any(|(tag, _)| tag == "exported_by");
        let numbered = self.ops.iter().filter(|_| !is_export);
        let missing = super::coverage::skipped_dispatches(numbered, &mut self.health);
        let causes = Causes::of(&self.regions);
        let mut kinds = HashMap::default();
        let row = |(op, id): (Op, i64)| {
            let of_name = || kind_of_name(self.text.get(op.name).unwrap_or_default());
            let kind = match op.kind {
                OpKind::Kernel => *kinds.entry(op.name).or_insert_with(of_name),
                kind => kind,
            };
            let ((call, marker), Op { start, end, queue, gpu, name, .. }) = (causes.find(&op), op);
            let row = OpRow { id, start, end, queue, gpu, name, call, marker, kind };
            (row, (id, Link::to(op.shape as usize)))
        };
        let (ops, of_op): (Chunks<_>, Chunks<_>) = self.ops.into_iter().zip(ids).map(row).unzip();
        drop(causes);
        let (calls, markers) = host_rows(self.regions);
        let launches = self.shapes.iter().map(|shape| shape.launch).collect();
        let launches = LaunchList { launches, of_op: of_op.into_lists() };
        Part {
            source,
            text: self.text,
            ops: ops.into_lists(),
            calls: calls.into_lists(),
            markers: markers.into_lists(),
            devices: self.devices,
            samples: self.samples,
            counters,
            launches: Some(Box::new(|| Ok(launches))),
            coverage: Coverage { missing, ..Coverage::default() },
            health: self.health,
            ..Part::default()
        }
    }

    /// The dispatch ids if those are distinct, or else numbers in their order. Copies count on.
    fn op_ids(&self) -> Vec<i64> {
        let mut order: Vec<_> = (0..self.ops.len() as u32).collect();
        let key = |op: &Op| (op.number == UNKNOWN, op.process, op.number, op.start);
        order.sort_by_key(|&op| key(&self.ops[op as usize]));
        let (mut ids, mut last) = (vec![0; order.len()], None);
        for op in order.into_iter().map(|op| op as usize) {
            let next = last.map_or(1, |last: i64| last + 1);
            let fits = |&number: &i64| last < Some(number) && (0..1 << 48).contains(&number);
            ids[op] = Some(self.ops[op].number).filter(fits).unwrap_or(next);
            last = Some(ids[op]);
        }
        ids
    }

    fn counters(&mut self, ids: &[i64]) -> Vec<CounterRow> {
        let (mut rows, mut folder) = (Vec::new(), Folder::default());
        let resources = RESOURCES.map(|name| self.text.intern(name));
        self.readings.sort_by_key(|reading| ids[reading.dispatch as usize]);
        for readings in self.readings.chunk_by(|a, b| a.dispatch == b.dispatch) {
            let op = readings[0].dispatch as usize;
            folder.fold(ids[op], readings, &mut self.text, &mut rows);
            let held =
                resources.into_iter().zip(self.shapes[self.ops[op].shape as usize].resources);
            rows.extend(held.filter_map(|(name, value)| {
                Some(CounterRow { op_id: ids[op], name, value: value? as f64 })
            }));
        }
        rows
    }

    /// Gives each GPU that ran ops an entry, with its process if there is only one.
    fn complete_devices(&mut self) {
        let callers: foldhash::HashSet<_> =
            self.regions.iter().map(|region| (region.process, region.row.pid)).collect();
        let users: foldhash::HashSet<_> =
            self.ops.iter().map(|op| (op.gpu, op.process, op.pid)).collect();
        for source_id in users.iter().map(|user| user.0).collect::<BTreeSet<_>>() {
            let of_gpu = || users.iter().filter(|user| user.0 == source_id);
            let calling = callers.iter().filter(|caller| of_gpu().any(|user| user.1 == caller.0));
            let pids = of_gpu().map(|user| user.2).chain(calling.map(|caller| caller.1));
            let pids: BTreeSet<_> = pids.filter_map(known).collect();
            let pid = pids.first().copied().filter(|_| pids.len() == 1);
            match self.devices.iter_mut().find(|device| device.source_id == source_id) {
                Some(device) => device.pid = pid,
                None => self.devices.push(Device { source_id, pid, ..Device::default() }),
            }
        }
    }
}

fn host_rows(regions: Chunks<Region>) -> (Chunks<CallRow>, Chunks<MarkerRow>) {
    let (mut calls, mut markers) = (Chunks::default(), Chunks::default());
    for (Region { row, is_marker, .. }, id) in regions.into_iter().zip(1..) {
        let CallRow { pid, tid, start, end, name, .. } = row;
        if is_marker {
            markers.push(MarkerRow { id, pid, tid, start, end, name, parent: Link::NONE });
        } else {
            calls.push(CallRow { id, ..row });
        }
    }
    (calls, markers)
}

/// Finds the last call with an op's correlation id, or else the last marker.
struct Causes<'recording> {
    regions: &'recording Chunks<Region>,
    /// The place of each region that has an id, and its row in [`host_rows`]. By id, markers first.
    order: Vec<(u32, Link)>,
}

impl<'recording> Causes<'recording> {
    fn of(regions: &'recording Chunks<Region>) -> Self {
        let (mut order, mut counts) = (Vec::with_capacity(regions.len()), [0, 0]);
        for (region, place) in regions.iter().zip(0..) {
            let count = &mut counts[usize::from(region.is_marker)];
            if ![UNKNOWN, 0].contains(&region.correlation) {
                order.push((place, Link::to(*count)));
            }
            *count += 1;
        }
        order.sort_by_key(|&(place, _)| {
            let region = &regions[place as usize];
            (region.process, region.correlation, !region.is_marker)
        });
        Self { regions, order }
    }

    /// Its call and its marker.
    fn find(&self, op: &Op) -> (Link, Link) {
        let region = |place: u32| &self.regions[place as usize];
        let id = |place| (region(place).process, region(place).correlation);
        let wanted = (op.process, op.correlation);
        let up_to = &self.order[..self.order.partition_point(|&(place, _)| id(place) <= wanted)];
        match up_to.last().filter(|&&(place, _)| id(place) == wanted) {
            Some(&(place, row)) if region(place).is_marker => (Link::NONE, row),
            Some(&(_, row)) => (row, Link::NONE),
            None => (Link::NONE, Link::NONE),
        }
    }
}
