//! What the system says about memory and disk.

mod memory_limit;

pub use memory_limit::{MemoryKind, MemoryLimit};

/// The process's own pages. Those of its program and other files can be dropped at any time.
pub fn resident_bytes() -> usize {
    process_bytes("RssAnon:")
}

/// With the pages of files.
pub fn all_resident_bytes() -> usize {
    process_bytes("VmRSS:")
}

/// The machine's memory, or less where a container, a job scheduler or `ulimit` has set a limit.
pub fn machine_memory_bytes() -> Option<usize> {
    MemoryLimit::all().map(|limit| limit.bytes).min()
}

pub(crate) fn free_temporary_bytes() -> Option<u64> {
    let disk = rustix::fs::statvfs(std::env::temp_dir()).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn process_bytes(key: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    field(&status, key).unwrap_or(0) * 1024
}

/// The number on the line that starts with `key`.
fn field(text: &str, key: &str) -> Option<usize> {
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    value.split_whitespace().next()?.parse().ok()
}
