//! Everything of capture that is outside the workload.
//!
//! A [`Run`] starts a command under `librtl.so` and watches over it. Its processes record into a
//! [`Folder`], from which the launcher, or anybody after it, writes the trace.

mod doctor;
mod environment;
mod error;
mod folder;
mod host;
mod install;
mod journal;
mod kernel_names;
mod live;
mod naming;
pub mod profile;
mod run;
mod signals;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod stacks;
mod telemetry;
mod write;

pub use doctor::{Check, Verdict, check_machine, self_test};
pub use environment::conflicts;
pub use error::Error;
pub use folder::Folder;
pub use install::Installed;
pub use live::{Live, Snapshot, Total};
pub use naming::{local_rank, output_path};
pub use run::{Event, Plan, Run};
pub use telemetry::Readings;
pub use write::{is_spool, write_spools};
