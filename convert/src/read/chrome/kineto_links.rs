//! Ties Kineto's ops to the calls that launched them, and tells the GPUs of merged files apart.
//!
//! Correlation ids are unique only within a process, and an op does not name its process.
//!
//! Ranks of a merged file are told apart by a `rank` argument, by a prefix such as `[TP01]` in
//! `pid`, or by lying one after another. Failing those, they are guessed, with a warning. A pid
//! that two ranks share gets a multiple of 100,000,000 added.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use rtl_model::{Device, Launch, Link, OpKind, Severity};

use super::event::Event;
use super::header::{Header, Properties};
use super::kineto_copies;
use super::threads::Thread;
use crate::read::builder::Builder;

/// These take their grid in work-items, where other launches take workgroups.
const WORK_ITEM_LAUNCHES: [&str; 2] = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"];

#[derive(Default)]
pub(super) struct Links {
    calls: Vec<Call>,
    /// Beside the builder's ops.
    ops: Vec<Op>,
    /// The scope and pid of each stretch of the file whose calls are all of one process.
    stretches: Vec<(u32, i64)>,
    /// The ids of the call and of its event's recording, the stream that waits, and the other.
    stream_waits: Vec<[i64; 4]>,
}

struct Call {
    id: i64,
    scope: u32,
    row: u32,
    shape: Link,
}

struct Op {
    id: Option<i64>,
    scope: u32,
    stretch: u32,
    shape: Link,
}

/// A scope, a recorded device, and the process that used it if ids collide.
type Gpu = (u32, i32, Option<i64>);

impl Links {
    pub(super) fn add_call(&mut self, thread: Thread, id: i64, row: usize, shape: Link) {
        if self.stretches.last() != Some(&(thread.scope, thread.pid)) {
            self.stretches.push((thread.scope, thread.pid));
        }
        self.calls.push(Call { id, scope: thread.scope, row: row as u32, shape });
    }

    pub(super) fn add_op(&mut self, scope: u32, id: Option<i64>, shape: Link) {
        let stretch = self.stretches.len().saturating_sub(1) as u32;
        self.ops.push(Op { id, scope, stretch, shape });
    }

    /// Says whether `event` is a wait of one stream for another.
    pub(super) fn add_stream_wait(&mut self, event: &Event) -> bool {
        let parts = [event.correlation, event.awaited_event, event.stream, event.awaited_stream];
        let wait = parts.map(|part| part.integer().unwrap_or(-1));
        let is_whole = wait.iter().all(|&part| part >= 0);
        self.stream_waits.extend(is_whole.then_some(wait));
        is_whole
    }

    /// The ranks of a merged file share ids, so it gets none.
    fn describe_stream_waits(&self, rows: &mut Builder) {
        let is_one_process = self.stretches.len() == 1;
        let row = |id: i64| {
            Some(self.calls[self.calls.binary_search_by_key(&id, |it| it.id).ok()?].row as usize)
        };
        for &[call, event, stream, other] in self.stream_waits.iter().filter(|_| is_one_process) {
            for (call, stream) in [(call, stream), (event, other)] {
                let args = rows.text(format!("event={event} stream={stream}").as_bytes());
                row(call).into_iter().for_each(|row| rows.calls[row].args = args);
            }
        }
    }

    pub(super) fn finish(mut self, header: &Header, rows: &mut Builder) {
        self.calls.sort_by_key(|call| (call.scope, call.id));
        self.describe_stream_waits(rows);
        let owners = self.owners(rows);
        let owner = |row: usize| owners.get(row).copied().flatten();
        let (mut missing, mut sized) = (0, HashSet::default());
        for (row, op) in self.ops.iter().enumerate() {
            let call = self.launch_of(row, owner(row), rows);
            missing += u64::from(call.is_none() && !self.calls.is_empty());
            rows.ops[row].call = call.map(|call| call.row as usize).into();
            let mut launch = launch(op, call, rows.ops[row].kind, header, rows);
            // On ROCm, each piece of a copy repeats the size that its call asked for.
            let whole = call.filter(|call| launch.bytes.is_some() && call.shape.is_some());
            if !header.is_cuda && whole.is_some_and(|call| !sized.insert(call.row)) {
                launch.bytes = None;
            }
            let shape = rows.shape(launch);
            rows.set_shape(row, shape);
        }
        rows.note_missing_launches(missing);
        kineto_copies::place(&Vec::from_iter(self.ops.iter().map(|op| op.scope)), header, rows);
        let mut gpus = BTreeMap::<Gpu, BTreeSet<i64>>::new();
        for (row, op) in self.ops.iter().enumerate() {
            let pid = rows.ops[row].call.row().map(|call| rows.calls[call].pid);
            gpus.entry((op.scope, rows.ops[row].gpu, owner(row))).or_default().extend(pid);
        }
        let numbers = describe(&gpus, header, rows);
        for (row, op) in self.ops.iter().enumerate() {
            rows.ops[row].gpu = numbers[&(op.scope, rows.ops[row].gpu, owner(row))];
        }
    }

    /// The calls that have the op's id. Of more than a few hundred, ids say nothing.
    fn candidates(&self, op: &Op) -> impl Iterator<Item = &Call> {
        let key = |call: &Call| (call.scope, Some(call.id));
        let first = self.calls.partition_point(|call| key(call) < (op.scope, op.id));
        self.calls[first..].iter().take_while(move |call| key(call) == (op.scope, op.id)).take(512)
    }

    /// The last candidate to have begun before the op did, or else the first.
    fn launch_of(&self, op: usize, owner: Option<i64>, rows: &Builder) -> Option<&Call> {
        let start = rows.ops[op].start;
        let row = |call: &Call| &rows.calls[call.row as usize];
        self.candidates(&self.ops[op])
            .filter(|call| owner.is_none_or(|pid| row(call).pid == pid))
            .min_by_key(|call| (row(call).start > start, row(call).start.abs_diff(start)))
    }

    /// The process of each op, if processes share ids; otherwise nothing.
    fn owners(&self, rows: &mut Builder) -> Vec<Option<i64>> {
        let pid = |call: &Call| rows.calls[call.row as usize].pid;
        let collide = |a: &Call, b: &Call| (a.scope, a.id) == (b.scope, b.id) && pid(a) != pid(b);
        if !self.calls.array_windows().any(|[a, b]| collide(a, b)) {
            return Vec::new();
        }
        // In files that were joined end to end, an op lies among its process's calls or after them.
        if self.stretches.iter().collect::<BTreeSet<_>>().len() == self.stretches.len() {
            return self.ops.iter().map(|op| Some(self.stretches[op.stretch as usize].1)).collect();
        }
        let guessed = self.guess_owners(rows);
        rows.part.health.record(
            "launch_guessed",
            Severity::Warning,
            guessed.len() as u64,
            "Processes in a merged file share correlation ids, and nothing says which used which \
             GPU. Each GPU is given to the process whose launches fit its ops best, so calls, markers \
             and phases may be another rank's. Read the ranks' own files instead.",
        );
        let gpu = |(row, op): (usize, &Op)| guessed.get(&(op.scope, rows.ops[row].gpu)).copied();
        self.ops.iter().enumerate().map(gpu).collect()
    }

    /// For each device, the process that launched the most of its ops before they began, and then
    /// the one that did so least long before.
    fn guess_owners(&self, rows: &Builder) -> BTreeMap<(u32, i32), i64> {
        let mut fits = BTreeMap::<_, (u64, Reverse<u128>)>::new();
        for (op, row) in self.ops.iter().zip(rows.ops.iter()) {
            for call in self.candidates(op).map(|call| &rows.calls[call.row as usize]) {
                let (in_order, delay) = fits.entry(((op.scope, row.gpu), call.pid)).or_default();
                *in_order += u64::from(call.start <= row.start);
                delay.0 += u128::from(row.start.abs_diff(call.start));
            }
        }
        let mut fits: Vec<_> = fits.into_iter().collect();
        fits.sort_by_key(|&(_, fit)| fit);
        fits.into_iter().map(|(owner, _)| owner).collect()
    }
}

/// Older profilers give the shape only with the call.
fn launch(op: &Op, call: Option<&Call>, kind: OpKind, header: &Header, rows: &Builder) -> Launch {
    let own = rows.launch(op.shape);
    let of_call = call.map(|call| rows.launch(call.shape)).unwrap_or_default();
    let workgroup = own.workgroup.or(of_call.workgroup);
    let name = call.map(|call| rows.str(rows.calls[call.row as usize].name));
    let grid = own.grid.or(of_call.grid).and_then(|grid| match name {
        Some(name) if WORK_ITEM_LAUNCHES.contains(&name) => Some(grid),
        None if !header.is_cuda => None,
        _ => {
            let items = |axis: usize| grid[axis].checked_mul(workgroup?[axis]);
            Some([items(0)?, items(1)?, items(2)?])
        }
    });
    let bytes = own.bytes.or(of_call.bytes).filter(|_| kind != OpKind::Kernel);
    Launch { grid, workgroup, bytes }
}

/// Numbers the GPUs, given the processes that launched on each, and adds what is known of them.
fn describe(
    gpus: &BTreeMap<Gpu, BTreeSet<i64>>,
    header: &Header,
    rows: &mut Builder,
) -> BTreeMap<Gpu, i32> {
    let mut highest = gpus.keys().map(|&(_, id, _)| id).max().unwrap_or(0);
    let (mut taken, mut numbers) = (BTreeSet::new(), BTreeMap::new());
    for (&gpu @ (_, id, _), pids) in gpus {
        let is_free = taken.insert(id);
        highest = highest.saturating_add((!is_free).into());
        let number = if is_free { id } else { highest };
        numbers.insert(gpu, number);
        let pid = pids.first().copied().filter(|_| pids.len() == 1);
        // One process may write several files, as SGLang does for prefill and for decode.
        let is_placed = header.rank.is_some() || header.host.is_some();
        let identity = pid
            .filter(|_| is_placed)
            .map(|pid| format!("kineto {:?} {:?} {pid} {number}", header.host, header.rank));
        let Properties { model, arch, sizes, .. } = header.device(id.into());
        let host = header.host.clone();
        let device = Device { identity, host, model, arch, pid, ..Device::default() };
        rows.part.devices.push(Device { source_id: number, properties: sizes, ..device });
    }
    rows.part.health.record(
        "gpu_id_conflict",
        Severity::Info,
        (numbers.len() - taken.len()) as u64,
        "Several ranks in one file claim one GPU id for devices that may differ, so they are kept \
         apart under new numbers. If they did share a GPU, its busy time is split between these.",
    );
    numbers
}
