//! Samples the call stacks of the launcher's descendants, from outside them.
//!
//! A thread that is blocked is read where it lies: `/proc` gives its stack pointer. Only one that
//! is running is stopped, for as long as it takes to copy its stack.

mod binary;
mod descendants;
mod log;
mod memory;
mod native;
mod process;
mod python;
mod sampler;
mod stops;
mod thread;

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{Folder, Plan, run};
use log::Log;
use sampler::Sampler;

/// A read from a process whose GPU hangs may never return.
const PATIENCE: Duration = Duration::from_secs(2);

/// What reading the stacks of all processes has in common.
#[derive(Default)]
struct Shared {
    binaries: binary::Binaries,
    names: log::Names,
}

/// Stops when dropped.
pub(crate) struct StackSampler {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl StackSampler {
    /// Before the workload starts, so that a failure costs nothing. It waits for the first call of
    /// [`Self::begin`].
    pub(crate) fn prepare(folder: &Folder, plan: &Plan) -> io::Result<Self> {
        let (log, (stop, orders)) = (Log::create(folder, plan.max_bytes)?, mpsc::channel());
        let sample = move || {
            if orders.recv().is_ok() {
                // It keeps a file open for each thread. The workload has inherited its limit by now.
                let maximum = getrlimit(Resource::Nofile).maximum;
                let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
                let _ = nix::sys::prctl::set_timerslack(1);
                rtl_ptrace::wake_promptly();
                Sampler::new(log).run(&orders);
            }
        };
        Ok(Self { stop, thread: std::thread::Builder::new().spawn(sample)? })
    }

    pub(crate) fn begin(&self) {
        let _ = self.stop.send(());
    }
}

impl Drop for StackSampler {
    fn drop(&mut self) {
        self.stop = mpsc::channel().0;
        let began = Instant::now();
        while !self.thread.is_finished() && began.elapsed() < PATIENCE {
            std::thread::sleep(run::TICK / 10);
        }
    }
}
