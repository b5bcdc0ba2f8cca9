//! What the system says about memory and disk.

use std::fs::read_to_string;
use std::path::Path;

/// The process's own pages. Those of its program and other files can be dropped at any time.
pub(crate) fn resident_bytes() -> usize {
    kilobytes("/proc/self/status", "RssAnon:").unwrap_or(0)
}

/// The machine's memory, or less where a container or a job scheduler has set a limit.
pub fn machine_memory_bytes() -> Option<usize> {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit_of = |group: &Path| {
            read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok()
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit_of).min()
    });
    limits.chain(kilobytes("/proc/meminfo", "MemTotal:")).min()
}

pub(crate) fn free_temporary_bytes() -> Option<u64> {
    let disk = rustix::fs::statvfs(std::env::temp_dir()).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn kilobytes(file: &str, key: &str) -> Option<usize> {
    let text = read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.split_whitespace().next()?.parse::<usize>().ok()? * 1024)
}
