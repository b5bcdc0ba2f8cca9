//! `rtl trace`, `rtl recover` and `rtl doctor`, with the real library and, where a test needs a GPU,
//! the real runtime on the simulated driver.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod doctor;
mod earlier;
mod gpu;
mod launcher;
mod live;
mod recover;
mod secrets;
mod stacks;
mod support;
mod telemetry;
mod torch;
mod windows;
