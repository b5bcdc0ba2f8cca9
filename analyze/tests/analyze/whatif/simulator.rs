//! A machine that runs a program event by event, and knows nothing of how a replay works.

use fastrand::Rng;
use rtl_analyze::Analysis;
use rtl_model::Link;

use crate::support::Recording;

pub(super) const US: i64 = 1_000;

/// Every rank runs the same ones.
#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    Work(i64),
    /// Its name, stream and duration.
    Kernel(&'static str, usize, i64),
    /// So many kernels of that name and duration, on stream 0.
    Graph(&'static str, usize, i64),
    AllReduce(i64),
    /// The first stream waits for what the second has been given.
    StreamWait(usize, usize),
    SyncStream(usize),
    SyncDevice,
    /// Asks again and again whether stream 0 is done.
    Poll,
    /// Blocks until it is done.
    Copy(i64),
}

#[derive(Clone, Default)]
pub(super) struct Machine {
    pub(super) ranks: usize,
    pub(super) seed: u64,
    /// A kernel's name, and how many times as fast it runs.
    pub(super) speedup: Option<(&'static str, f64)>,
    pub(super) free_host: bool,
    /// What each rank's kernels take beyond the usual time, and its host's work, in percent.
    pub(super) slowness: Vec<(i64, i64)>,
    /// A launch blocks while this many ops are pending.
    pub(super) queue_depth: Option<usize>,
    pub(super) names_events: bool,
    pub(super) hides_calls: bool,
}

#[derive(Clone, Default)]
struct Rank {
    now: i64,
    /// When each stream can start another op.
    free: [i64; 2],
    ends: Vec<i64>,
}

struct Simulation<'a> {
    machine: &'a Machine,
    recording: Recording,
    ranks: Vec<Rank>,
    random: Rng,
}

impl Machine {
    pub(super) fn run(&self, program: &[Order]) -> Analysis {
        let (recording, ranks) = (Recording::new(), vec![Rank::default(); self.ranks.max(1)]);
        let mut simulation =
            Simulation { machine: self, recording, ranks, random: Rng::with_seed(self.seed) };
        program.iter().for_each(|&order| simulation.obey(order));
        simulation.recording.analyse()
    }
}

impl Simulation<'_> {
    fn obey(&mut self, order: Order) {
        if let Order::AllReduce(transfer) = order {
            let launched = Vec::from_iter((0..self.ranks.len()).map(|rank| self.launch(rank, 0)));
            let end = launched.iter().map(|it| it.1).max().unwrap() + transfer;
            for (rank, (call, start)) in launched.into_iter().enumerate() {
                self.op(rank, 0, "ncclDevKernel_AllReduce", call, start, end);
            }
            return;
        }
        for rank in 0..self.ranks.len() {
            let Rank { now, free, .. } = self.ranks[rank];
            match order {
                Order::Work(ns) => {
                    let slowness = self.machine.slowness.get(rank).map_or(0, |it| it.1);
                    self.ranks[rank].now += self.host(ns * (100 + slowness) / 100);
                }
                Order::Kernel(name, stream, ns) => {
                    let (call, start) = self.launch(rank, stream);
                    let end = start + self.kernel(rank, name, ns);
                    self.op(rank, stream, name, call, start, end);
                }
                Order::Graph(name, kernels, ns) => {
                    let (each, latency) = (self.host(2 * US), self.host(15 * US));
                    let call = self.call(
                        rank,
                        "hipGraphLaunch",
                        now + latency + each * kernels as i64,
                        "stream=0",
                    );
                    for node in 0..kernels as i64 {
                        let start =
                            (now + latency + each * node).max(self.ranks[rank].free[0] + 2 * US);
                        let end = start + self.kernel(rank, name, ns);
                        self.op(rank, 0, name, call, start, end);
                    }
                }
                Order::StreamWait(waiting, other) => {
                    for (name, stream) in
                        [("hipEventRecord", other), ("hipStreamWaitEvent", waiting)]
                    {
                        let end = self.ranks[rank].now + self.host(2 * US).max(1);
                        self.call(rank, name, end, &format!("event=0x7f stream={stream}"));
                    }
                    self.ranks[rank].free[waiting] = free[waiting].max(free[other]);
                }
                Order::SyncStream(stream) => self.wait(rank, "hipStreamSynchronize", free[stream]),
                Order::SyncDevice => self.wait(rank, "hipDeviceSynchronize", free[0].max(free[1])),
                Order::Poll if self.machine.free_host => self.ranks[rank].now = now.max(free[0]),
                Order::Poll => loop {
                    let asked = self.ranks[rank].now;
                    self.call(rank, "hipStreamQuery", asked + US, "");
                    if asked >= free[0] {
                        break;
                    }
                    self.ranks[rank].now += 20 * US;
                },
                Order::Copy(ns) => {
                    let start = (now + self.host(10 * US)).max(free[0] + 2 * US);
                    let end = start + ns + self.host(8 * US);
                    let call = self.call(rank, "hipMemcpy", end, "stream=0");
                    self.op(rank, 0, "CopyDeviceToHost", call, start, start + ns);
                }
                Order::AllReduce(_) => {}
            }
        }
    }

    fn jittered(&mut self, ns: i64) -> i64 {
        (ns as f64 * (0.9 + 0.2 * self.random.f64())) as i64
    }

    fn host(&mut self, ns: i64) -> i64 {
        self.jittered(ns) * i64::from(!self.machine.free_host)
    }

    fn kernel(&mut self, rank: usize, name: &str, ns: i64) -> i64 {
        let ns =
            self.jittered(ns * (100 + self.machine.slowness.get(rank).map_or(0, |it| it.0)) / 100);
        (ns as f64 / self.machine.speedup.filter(|it| it.0 == name).map_or(1.0, |it| it.1)) as i64
    }

    /// Gives the call, and when its op starts.
    fn launch(&mut self, rank: usize, stream: usize) -> (Link, i64) {
        let Rank { now, free, ends } = &self.ranks[rank];
        let room = self.machine.queue_depth.and_then(|depth| ends.iter().rev().nth(depth - 1));
        let (submitted, free) = (*now.max(room.unwrap_or(now)), free[stream]);
        let (end, ready) = (submitted + self.host(5 * US), submitted + self.host(10 * US));
        (
            self.call(rank, "hipLaunchKernel", end, &format!("stream={stream}")),
            ready.max(free + 2 * US),
        )
    }

    fn wait(&mut self, rank: usize, name: &str, until: i64) {
        let end = self.ranks[rank].now.max(until) + self.host(6 * US);
        self.call(rank, name, end, "");
    }

    fn call(&mut self, rank: usize, name: &str, end: i64, args: &str) -> Link {
        let start = std::mem::replace(&mut self.ranks[rank].now, end);
        if self.machine.hides_calls {
            return Link::NONE;
        }
        let call = self.recording.on(rank as i32, 0).call(name, start, end);
        if self.machine.names_events {
            let part = &mut self.recording.part;
            part.calls[0][call.row().unwrap()].args = part.text.intern(args);
        }
        call
    }

    fn op(&mut self, rank: usize, stream: usize, name: &str, call: Link, start: i64, end: i64) {
        self.recording.on(rank as i32, stream as i64).op(name, call, start, end);
        self.ranks[rank].free[stream] = end;
        self.ranks[rank].ends.push(end);
    }
}
