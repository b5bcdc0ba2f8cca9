//! Blocks in a mapped file that has no name, and so vanishes however the process ends.

use std::alloc::Layout;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, ptr};

use crate::free_list::FreeList;

const RESERVE: i32 = 0;
const PUNCH: i32 = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;

/// Free stretches are holes, so they take no disk and read as zeros.
pub(crate) struct Swap {
    file: File,
    /// Of the mapping, which is never undone.
    address: usize,
    capacity: usize,
    page: usize,
    free: Mutex<FreeList>,
    used: AtomicUsize,
}

impl Swap {
    pub(crate) fn open(folder: &Path, capacity: usize) -> Option<Self> {
        let mut options = File::options();
        options.read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE | libc::O_EXCL);
        let file = options.open(folder).ok()?;
        // SAFETY: it only reads a setting.
        let page = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
        if capacity < page || !change(&file, RESERVE, 0, page) || !change(&file, PUNCH, 0, page) {
            return None;
        }
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the kernel picks an unused address, and nothing else writes to the file.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), capacity, access, libc::MAP_SHARED, fd, 0) };
        (start != libc::MAP_FAILED).then(|| {
            let (address, free) = (start.expose_provenance(), FreeList::new(capacity).into());
            Self { file, address, capacity, page, free, used: AtomicUsize::new(0) }
        })
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(crate) fn room(&self) -> usize {
        self.capacity - self.used()
    }

    pub(crate) fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.address) < self.capacity
    }

    pub(crate) fn allocate(&self, layout: Layout) -> Option<*mut u8> {
        let length = layout.size().next_multiple_of(self.page);
        let start = (layout.align() <= self.page).then(|| self.free_list().take(length))??;
        self.used.fetch_add(length, Relaxed);
        let block = ptr::with_exposed_provenance_mut(self.address + start);
        // Unreserved, a full disk would show only when the block is touched, as a SIGBUS.
        if !change(&self.file, RESERVE, start, length) {
            self.free(block, length);
            return None;
        }
        Some(block)
    }

    /// `block` is from [`Self::allocate`], and no longer in use.
    pub(crate) fn free(&self, block: *mut u8, size: usize) {
        let (start, length) = (block.addr() - self.address, size.next_multiple_of(self.page));
        if change(&self.file, PUNCH, start, length) {
            self.used.fetch_sub(length, Relaxed);
            self.free_list().give(start, length);
        }
    }

    pub(crate) fn unmap(&self) {
        let start = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: the mapping is shared, so its content stays in the file.
        unsafe { libc::madvise(start, self.capacity, libc::MADV_DONTNEED) };
    }

    fn free_list(&self) -> MutexGuard<'_, FreeList> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns whether it worked.
fn change(file: &File, mode: i32, start: usize, length: usize) -> bool {
    // SAFETY: the stretch holds no block that is in use.
    while unsafe { libc::fallocate(file.as_raw_fd(), mode, start as _, length as _) } != 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return false;
        }
    }
    true
}
