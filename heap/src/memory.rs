//! The allocator of the blocks that lie in memory.

use std::sync::LazyLock;

/// mimalloc reserves a gigabyte at a time, which under a smaller `ulimit` leaves none for stacks.
const TIGHT_BYTES: libc::rlim_t = 4 << 30;

#[derive(Clone, Copy)]
pub(crate) enum Memory {
    /// It backs large columns with huge pages, which halves the time to load a big trace.
    Mimalloc,
    System,
}

impl Memory {
    /// Never changes.
    #[inline(always)]
    pub(crate) fn chosen() -> Self {
        static CHOSEN: LazyLock<Memory> = LazyLock::new(Memory::choose);
        *CHOSEN
    }

    fn choose() -> Self {
        let is_tight = |resource| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: it writes to `limit` alone.
            unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur < TIGHT_BYTES }
        };
        if !is_tight(libc::RLIMIT_AS) && !is_tight(libc::RLIMIT_DATA) {
            return Self::Mimalloc;
        }
        // Else glibc reserves 64 MB for each thread, and keeps freed blocks of up to 32 MB.
        #[cfg(target_env = "gnu")]
        // SAFETY: these settings may change at any time.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
            if is_tight(libc::RLIMIT_AS) {
                libc::mallopt(libc::M_ARENA_MAX, 1);
            }
        }
        Self::System
    }
}

/// Calls a method of `GlobalAlloc` on [`Memory::chosen`].
macro_rules! in_memory {
    ($method:ident $arguments:tt) => {
        match Memory::chosen() {
            Memory::Mimalloc => mimalloc::MiMalloc.$method $arguments,
            Memory::System => std::alloc::System.$method $arguments,
        }
    };
}
pub(crate) use in_memory;

/// Hands free memory back to the system.
pub fn release() {
    match Memory::chosen() {
        Memory::Mimalloc => mimalloc::collect(true),
        Memory::System => {
            #[cfg(target_env = "gnu")]
            // SAFETY: it touches no block that is in use.
            unsafe {
                libc::malloc_trim(0);
            }
        }
    }
}
