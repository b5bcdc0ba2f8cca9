//! Replaces the numbers in records with what they stand for.

use foldhash::HashMap;
use rtl_model::{CallRow, OpKind, TextId, UNKNOWN};

use super::catalog::Catalog;
use super::records::{Dispatch, Head, Records, Transfer};
use crate::read::rocprof::counters::Reading;
use crate::read::rocprof::recording::{Op, Process, Recording, Region, Shapes, domain_of};
use crate::read::rocprof::tally::Tally;

pub(super) fn add(
    records: &Records,
    recording: &mut Recording,
    process: Process,
    catalog: &Catalog,
    tally: &mut Tally,
) {
    tally.unusable_rows += records.unusable;
    tally.ignored += records.ignored;
    let (shapes, (kernels, operations)) = (&records.shapes, Default::default());
    let mut resolver = Resolver { recording, process, catalog, tally, shapes, kernels, operations };
    let mut places = HashMap::default();
    for dispatch in &records.dispatches {
        let place = resolver.dispatch(dispatch).filter(|_| !records.counted.is_empty());
        places.extend(place.map(|place| (dispatch.number, place)));
    }
    for (dispatch, values) in &records.counted {
        let traced = places.get(&dispatch.number).copied();
        if let Some(place) = traced.or_else(|| resolver.dispatch(dispatch)) {
            resolver.readings(place, values);
        }
    }
    records.transfers.iter().for_each(|transfer| resolver.transfer(transfer));
    records.calls.iter().for_each(|&head| resolver.call(head));
}

/// An op's name, kind and shape.
type What = (TextId, OpKind, u32);

struct Resolver<'read> {
    recording: &'read mut Recording,
    process: Process,
    catalog: &'read Catalog,
    tally: &'read mut Tally,
    shapes: &'read Shapes,
    /// Of each symbol, renaming and shape.
    kernels: HashMap<(u64, u64, u32), What>,
    /// The name of each operation, and its domain unless it is a marker.
    operations: HashMap<(usize, usize), (TextId, Option<TextId>)>,
}

impl Resolver<'_> {
    fn op(&mut self, head: Head, gpu: i32, queue: i64, (name, kind, shape): What) -> Op {
        let Head { tid, correlation, start, end, .. } = head;
        let (process, pid, number) = (self.process, self.catalog.pid.unwrap_or(UNKNOWN), UNKNOWN);
        self.tally.dangling_names += u64::from(!name.is_some());
        Op { process, number, correlation, pid, tid, queue, start, end, gpu, name, shape, kind }
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> Option<u32> {
        let &Dispatch { head, number, agent, queue, kernel, renaming, shape } = dispatch;
        let gpu = self.tally.usable(self.catalog.gpu(agent))?;
        let renamed = self.catalog.renamings.get(&renaming).filter(|_| renaming != 0);
        let key = (kernel, renamed.map_or(0, |_| renaming), shape);
        let what = *self.kernels.entry(key).or_insert_with(|| {
            let (symbol, mut shape) =
                (self.catalog.symbols.get(&kernel), self.shapes[shape as usize]);
            shape.resources[..3]
                .copy_from_slice(&symbol.map(|symbol| symbol.registers).unwrap_or_default());
            let name = renamed.or(symbol.map(|symbol| &symbol.name)).map_or("", String::as_str);
            let kind = symbol.map(|symbol| symbol.kind).unwrap_or_default();
            (self.recording.name(name, self.tally), kind, self.recording.shape(shape))
        });
        let op = Op { number, ..self.op(head, gpu, queue, what) };
        Some(self.recording.ops.push(op) as u32)
    }

    fn readings(&mut self, dispatch: u32, values: &[(u64, f64)]) {
        for &(counter, value) in values {
            let Some(name) = self.tally.usable(self.catalog.counters.get(&counter)) else {
                continue;
            };
            let name = self.recording.name(name, self.tally);
            self.recording.readings.push(Reading { dispatch, name, pass: 0, value });
        }
    }

    fn transfer(&mut self, &Transfer { head, agents, stream, bytes }: &Transfer) {
        let Some(gpu) = agents.into_iter().find_map(|agent| self.catalog.gpu(agent)) else {
            let on_host = agents.into_iter().all(|agent| self.catalog.is_cpu(agent));
            self.tally.host_copies += u64::from(on_host);
            return self.tally.unusable_rows += u64::from(!on_host);
        };
        let shape = self.recording.shape_of_bytes(bytes);
        let (name, _) = self.operation(head);
        let op = self.op(head, gpu, stream, (name, OpKind::Copy, shape));
        self.recording.ops.push(op);
    }

    fn operation(&mut self, head: Head) -> (TextId, Option<TextId>) {
        let key @ (kind, operation) = head.operation;
        *self.operations.entry(key).or_insert_with(|| {
            let kind = self.catalog.kinds.get(kind);
            let name =
                kind.and_then(|kind| kind.operations.get(operation)).map_or("", String::as_str);
            let domain = domain_of(kind.map_or("", |kind| &kind.name));
            let domain = domain.or_else(|| (name == "roctxGetThreadId").then(|| "roctx".into()));
            let mut text = |text: &str| self.recording.name(text, self.tally);
            (text(name), domain.map(|domain| text(&domain)))
        })
    }

    fn call(&mut self, head: Head) {
        let Head { tid, correlation, start, end, .. } = head;
        let (mut name, domain) = self.operation(head);
        self.tally.dangling_names += u64::from(!name.is_some());
        if domain.is_none()
            && let Some(text) = self.catalog.marker_texts.get(&(correlation as u64))
        {
            name = self.recording.name(text, self.tally);
        }
        let (pid, is_marker) = (self.catalog.pid.unwrap_or(UNKNOWN), domain.is_none());
        let (domain, args) = (domain.unwrap_or_default(), TextId::NONE);
        let row = CallRow { id: 0, pid, tid, start, end, domain, name, args };
        self.recording.regions.push(Region { process: self.process, correlation, row, is_marker });
    }
}
