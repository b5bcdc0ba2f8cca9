//! The limits on this process's memory: the machine's, a container's or a job's, and `ulimit`.

use std::fs::read_to_string;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::{field, process_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimit {
    pub kind: MemoryKind,
    pub bytes: usize,
    /// What neither this process nor any other under the same limit has taken yet.
    pub left: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Machine,
    Cgroup,
    /// `ulimit -v`, which counts mapped files too.
    AddressSpace,
    /// `ulimit -d`.
    Data,
    /// `ulimit -m`, which Linux does not enforce. Job schedulers set it, and do.
    Resident,
}

impl MemoryKind {
    /// Such a limit makes allocations fail. Under the others they succeed, and the process is killed.
    pub fn counts_untouched(self) -> bool {
        matches!(self, Self::AddressSpace | Self::Data)
    }
}

impl MemoryLimit {
    /// The one with the least left.
    pub fn tightest() -> Option<Self> {
        Self::all().min_by_key(|limit| limit.left)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::of_system(Path::new("/")).into_iter().chain(Self::of_process())
    }

    /// Those of `ulimit`.
    pub(crate) fn of_process() -> impl Iterator<Item = Self> {
        let kinds = [
            (MemoryKind::AddressSpace, Resource::As, "VmSize:"),
            (MemoryKind::Data, Resource::Data, "VmData:"),
            (MemoryKind::Resident, Resource::Rss, "RssAnon:"),
        ];
        kinds.into_iter().filter_map(|(kind, resource, used)| {
            let bytes = usize::try_from(getrlimit(resource).current?).ok()?;
            Some(Self { kind, bytes, left: bytes.saturating_sub(process_bytes(used)) })
        })
    }

    /// The machine's, and that of each cgroup around the process, by the files under `root`.
    pub fn of_system(root: &Path) -> Vec<Self> {
        let read = |path: &Path| read_to_string(root.join(path)).unwrap_or_default();
        let machine = read("proc/meminfo".as_ref());
        let of_machine = |key| field(&machine, key).map(|kilobytes| kilobytes * 1024);
        let Some(total) = of_machine("MemTotal:") else { return Vec::new() };
        let left =
            of_machine("MemAvailable:").unwrap_or(total) + of_machine("SwapFree:").unwrap_or(0);
        let mut limits = vec![Self { kind: MemoryKind::Machine, bytes: total, left }];
        for line in read("proc/self/cgroup".as_ref()).lines() {
            let Some((controllers, group)) = line.split_once(":/") else { continue };
            // Cached files count as used too, but give way.
            let (mount, limit, used) = match controllers.split_once(':').map(|it| it.1) {
                Some("") => ("sys/fs/cgroup", "memory.max", ["anon ", "shmem "]),
                Some(list) if list.split(',').any(|it| it == "memory") => (
                    "sys/fs/cgroup/memory",
                    "memory.limit_in_bytes",
                    ["total_rss ", "total_shmem "],
                ),
                _ => continue,
            };
            limits.extend(Path::new(group).ancestors().filter_map(|group| {
                let read = |file| read(&Path::new(mount).join(group).join(file));
                let bytes = read(limit).trim().parse().ok().filter(|&bytes| bytes < total)?;
                let stat = read("memory.stat");
                let used: usize = used.iter().filter_map(|key| field(&stat, key)).sum();
                Some(Self { kind: MemoryKind::Cgroup, bytes, left: bytes.saturating_sub(used) })
            }));
        }
        limits
    }
}
