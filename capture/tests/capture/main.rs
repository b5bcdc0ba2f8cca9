//! Runs programs under `librtl.so`, on the real ROCm runtime and a simulated driver, whose log is
//! the right answer.
//!
//! `RTL_TEST_ROCM=/opt/rocm/lib` runs them on another ROCm than Debian's. The test beside another
//! profiler needs ROCm 6.2, so it runs on the ROCr that `scripts/setup` fetches.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

#[path = "../../compile.rs"]
mod compile;
mod hip;
mod library;
mod lifetime;
mod newer;
mod queues;
mod roctx;
#[path = "../../../tests/skip.rs"]
mod skip;
mod spools;
mod support;
