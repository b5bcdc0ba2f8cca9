//! `librtl.so`: records a process's kernels, copies, markers and HIP calls into a spool.
//!
//! It runs inside somebody else's program, so it never makes that program wait for it, and what it
//! cannot record it counts.
//!
//! It links only to libc and libgcc. A process makes its spool when it first has something to
//! record, and a forked child makes its own. `exit`, `_exit` and `execv` wait for one last poll;
//! markers and calls need none, so no death loses them. A pushed range that opens during a pause is
//! recorded, with its true start, if its thread launches or marks anything inside it after the
//! pause, or closes it then.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod brief_lock;
mod embed;
mod hip;
mod hsa;
mod loader;
mod prefetch;
mod process;
mod roctx;
mod settings;
mod spool;
mod sys;
mod thread;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even a poisoned mutex: after a bug of ours, the workload must still run. Waiting for one
/// may set `errno`.
#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let wait = || sys::unnoticed(|| mutex.lock().unwrap_or_else(PoisonError::into_inner));
    mutex.try_lock().ok().unwrap_or_else(wait)
}
