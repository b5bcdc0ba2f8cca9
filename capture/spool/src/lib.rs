//! The contract between `librtl.so`, inside a workload, and whatever reads what it recorded.
//!
//! Each traced process appends [`Record`]s to a spool file of its own, whose [`Header`] says who it
//! was and what was missed. A [`Reader`] reads a spool, during the process's life or after it. A
//! launcher gathers a run's spools in a folder, and steers all of them through its [`Control`].
//! `layout.rs` and `encoding.rs` describe the bytes.

mod bytes;
pub mod command;
mod control;
mod encoding;
pub mod env;
mod header;
pub mod layout;
mod reader;
mod record;
mod writer;

pub use control::{Control, spools_in};
pub use header::{Attachment, Header, Loss, Stop};
pub use reader::{Error, Reader};
pub use record::{
    Argument, Call, Gpu, GraphFrame, GraphNode, Kernel, Marker, MarkerKind, Record, Transfer, Work,
};
pub use writer::Writer;

/// Whether a file that starts with these bytes is a spool.
pub fn is_spool(start: &[u8]) -> bool {
    start.starts_with(layout::MAGIC)
}
