//! The limits of containers, from files as the kernel writes them.

use std::fs;

use rtl_query::{MemoryKind, MemoryLimit};

use crate::support::Sandbox;

const MEMINFO: &str =
    "MemTotal:  8000 kB\nMemFree: 10 kB\nMemAvailable:  5000 kB\nSwapFree: 1000 kB\n";

/// The bytes of each cgroup's limit and those left, innermost first.
fn of_cgroups(files: &[(&str, &str)]) -> Vec<(usize, usize)> {
    let sandbox = Sandbox::new();
    for (path, text) in files.iter().chain(&[("proc/meminfo", MEMINFO)]) {
        fs::create_dir_all(sandbox.path(path).parent().unwrap()).unwrap();
        fs::write(sandbox.path(path), text).unwrap();
    }
    let limits = MemoryLimit::of_system(&sandbox.path(""));
    assert_eq!(
        limits[0],
        MemoryLimit { kind: MemoryKind::Machine, bytes: 8_192_000, left: 6_144_000 }
    );
    limits[1..].iter().map(|limit| (limit.bytes, limit.left)).collect()
}

#[test]
fn a_limit_may_be_on_a_group_further_out_and_cached_files_do_not_use_it_up() {
    let limits = of_cgroups(&[
        ("proc/self/cgroup", "0::/job/step/task\n"),
        ("sys/fs/cgroup/job/step/task/memory.max", "max\n"),
        ("sys/fs/cgroup/job/memory.max", "4000000\n"),
        ("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 900000\nfile 3000000\nshmem 100000\n"),
    ]);
    assert_eq!(limits, [(4_000_000, 3_000_000)]);
}

#[test]
fn a_container_of_version_1_sees_its_own_group_as_the_root() {
    let with = |limit| {
        of_cgroups(&[
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", limit),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_cache 900000\ntotal_rss 500000\n"),
        ])
    };
    assert_eq!(with("2000000\n"), [(2_000_000, 1_500_000)]);
    assert_eq!(with("9223372036854771712\n"), []);
}
