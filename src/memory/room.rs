//! How much memory and disk there is for a trace, and what to tell a user whose trace needs more.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use rtl_analyze::{Selection, units};
use rtl_convert::Opened;
use rtl_model::Outline;
use rtl_query::{MemoryKind, MemoryLimit};
use rustix::process::{Resource, getrlimit};

/// `statfs` types whose files are memory too: tmpfs and ramfs.
const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];
/// With a trace of so many times the memory, most time goes in waiting for the disk.
const SLOW_TIMES: usize = 4;

/// Beside the budget. Compressing Parquet takes most of it.
const LEAST_REST: usize = 160 << 20;

/// As it was when the process started.
pub(crate) struct Room {
    pub(super) limit: MemoryLimit,
    /// What this process may take of the limit.
    pub(super) memory: usize,
    /// A folder for what does not fit, and what may be taken of it.
    pub(super) disk: Option<(PathBuf, usize)>,
}

impl Room {
    /// `None` if the system does not say.
    pub(crate) fn get() -> Option<&'static Self> {
        static ROOM: LazyLock<Option<Room>> = LazyLock::new(|| {
            let limit = MemoryLimit::tightest()?;
            // Others may soon give back what they hold now.
            let memory = limit.left.max(limit.bytes / 8);
            Some(Room { limit, memory, disk: disk(memory) })
        });
        ROOM.as_ref()
    }

    /// The rest is for small blocks, stacks, libraries, and the file's pages that are being worked on.
    pub(super) fn budget(&self) -> usize {
        // This limit also counts what the allocator has freed but cannot hand back.
        let tenths = if matches!(self.limit.kind, MemoryKind::Data) { 4 } else { 6 };
        (self.memory / 10 * tenths).min(self.memory.saturating_sub(LEAST_REST)).max(self.memory / 8)
    }

    /// Reading all is exact, so only `files` that are far too large are narrowed to `selection`; then
    /// the result describes the whole. Without that, those that cannot fit are refused.
    pub(crate) fn fit(
        &self,
        files: &Opened,
        selection: Option<&Selection>,
    ) -> Result<Option<Outline>> {
        let Some(need) = files.need_beyond(self.budget()) else { return Ok(None) };
        // The estimate may be a third off, either way.
        let (least, most, capacity) = (need / 3 * 2, need / 2 * 3, self.capacity());
        let narrowing = selection.filter(|it| it.narrows_reading());
        if let Some(selection) = narrowing
            && (most > capacity || need / SLOW_TIMES > self.memory)
            && let Some(outline) = files.narrow(|whole| selection.excerpt(whole))?
        {
            return Ok(Some(outline));
        }
        if least <= capacity {
            return Ok(None);
        }
        let can_select = selection.is_some() && narrowing.is_none() && files.can_narrow();
        let select =
            "\n  - Select a part with --gpu, or with --from and --to: only that is then read.";
        bail!(
            "this trace needs about {} of memory, and {}. To go on:{}{}",
            size(need),
            self.described(),
            if can_select { select } else { "" },
            self.ways_on(),
        )
    }

    pub(super) fn out_of_memory(&self) -> String {
        format!(
            "out of memory: this needs more, and {}. To go on:\n  - Raise the limit, or give fewer \
             files.{}",
            self.described(),
            self.ways_on()
        )
    }

    pub(super) fn swapping(&self) -> String {
        let folder = self.disk.as_ref().map(|(folder, _)| folder.clone()).unwrap_or_default();
        format!(
            "{}, so some data is kept on disk in {}, which is slower",
            self.described(),
            folder.display()
        )
    }

    fn capacity(&self) -> usize {
        self.memory.saturating_add(rtl_heap::swap_room())
    }

    fn described(&self) -> String {
        let (memory, limit) = (size(self.memory), size(self.limit.bytes));
        match self.limit.kind {
            MemoryKind::Machine => format!("{memory} is free on this machine"),
            MemoryKind::Cgroup => format!("{memory} is free of this container's or job's {limit}"),
            MemoryKind::AddressSpace => format!("{memory} is free of `ulimit -v`'s {limit}"),
            MemoryKind::Data => format!("{memory} is free of `ulimit -d`'s {limit}"),
            MemoryKind::Resident => format!("{memory} is free of `ulimit -m`'s {limit}"),
        }
    }

    fn ways_on(&self) -> String {
        let disk = match self.limit.kind {
            MemoryKind::AddressSpace => {
                "Limit memory with a container or `ulimit -d`: rtl then keeps the rest on disk, \
                 which `ulimit -v` forbids."
            }
            _ => "Set TMPDIR to a folder on a local disk with room: rtl keeps the rest there.",
        };
        format!(
            "\n  - {disk}\n  - Run `rtl store add` where there is room. `rtl sql` on the store then \
             needs little memory."
        )
    }
}

/// `TMPDIR`, or else the first usual folder that is on a disk.
fn disk(memory: usize) -> Option<(PathBuf, usize)> {
    let given = env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
    let folders = given.map_or(vec!["/tmp".into(), "/var/tmp".into()], |it| vec![it.into()]);
    let (folder, disk) = folders.into_iter().find_map(|folder: PathBuf| {
        let disk = rustix::fs::statfs(&folder).ok()?;
        (!IN_MEMORY.contains(&(disk.f_type as u32))).then_some((folder, disk))
    })?;
    let most = |resource| getrlimit(resource).current.unwrap_or(u64::MAX);
    let free = disk.f_bavail.saturating_mul(disk.f_bsize as u64) / 10 * 9;
    // The file is mapped whole, and memory must still have its share of the addresses.
    let addresses = most(Resource::As).saturating_sub(memory as u64 * 3);
    Some((folder, free.min(most(Resource::Fsize)).min(addresses).min(1 << 44) as usize))
}

fn size(bytes: usize) -> String {
    units::bytes(bytes as i64)
}
