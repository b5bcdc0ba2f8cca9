//! The allocator of the `rtl` binary.
//!
//! Blocks lie in memory up to a budget, and beyond it in a mapped file without a name. The kernel
//! can write that file's pages out and drop them even where there is no swap, as in most containers.
//! So a trace may be larger than memory, and no analysis need know.

mod free_list;
mod memory;
mod swap;

use std::alloc::{GlobalAlloc, Layout};
use std::path::PathBuf;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use memory::release;
use memory::{Memory, in_memory};
use swap::Swap;

/// Smaller blocks always lie in memory, and are not counted. This crate's own are all smaller.
const SMALL: usize = 8 << 10;
/// Smaller blocks come and go quickly, which is slow in a file, so they get a sixth more budget.
const LARGE: usize = 1 << 20;

static POLICY: OnceLock<Policy> = OnceLock::new();
static SWAP: OnceLock<Option<Swap>> = OnceLock::new();
/// The bytes of the counted blocks in memory.
static HELD: AtomicUsize = AtomicUsize::new(0);
static RESIDENT: AtomicUsize = AtomicUsize::new(0);

pub struct Policy {
    /// The bytes in memory beyond which blocks go to the file.
    pub budget: usize,
    /// A folder for the file, and the bytes that it may take.
    pub disk: Option<(PathBuf, usize)>,
    /// Called, in place of an abort, when a block fits nowhere. It must not allocate.
    pub exhausted: fn() -> !,
}

/// Until the first call, which alone counts, all blocks lie in memory.
pub fn set_policy(policy: Policy) {
    POLICY.get_or_init(|| policy);
}

/// Says how much memory the process has in fact: small blocks and freed ones take some too.
pub fn set_resident(bytes: usize) {
    RESIDENT.store(bytes, Relaxed);
}

/// What the file can still take. Zero if it cannot be made.
pub fn swap_room() -> usize {
    swap().map_or(0, Swap::room)
}

/// The bytes of the blocks in the file.
pub fn swapped_bytes() -> usize {
    opened_swap().map_or(0, Swap::used)
}

/// Takes the file's pages out of the resident set. They come back as they are touched.
pub fn unmap_swapped() {
    opened_swap().into_iter().for_each(Swap::unmap);
}

fn swap() -> Option<&'static Swap> {
    let (folder, capacity) = POLICY.get()?.disk.as_ref()?;
    SWAP.get_or_init(|| Swap::open(folder, *capacity)).as_ref()
}

fn opened_swap() -> Option<&'static Swap> {
    SWAP.get()?.as_ref()
}

fn is_over_budget(size: usize) -> bool {
    POLICY.get().is_some_and(|&Policy { budget, .. }| {
        let budget = if size < LARGE { budget.saturating_add(budget / 6) } else { budget };
        HELD.load(Relaxed).max(RESIDENT.load(Relaxed)).saturating_add(size) > budget
    })
}

#[inline(always)]
fn or_exhausted(block: *mut u8) -> *mut u8 {
    if block.is_null()
        && let Some(policy) = POLICY.get()
    {
        (policy.exhausted)();
    }
    block
}

/// A counted block, from where the budget says or else from the other place.
#[inline(never)]
fn counted(layout: Layout, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let in_swap = || swap()?.allocate(layout);
    let in_memory = || {
        let block = Some(allocate()).filter(|block| !block.is_null())?;
        HELD.fetch_add(layout.size(), Relaxed);
        Some(block)
    };
    let block = match is_over_budget(layout.size()) {
        true => in_swap().or_else(in_memory),
        false => in_memory().or_else(in_swap),
    };
    block.unwrap_or(ptr::null_mut())
}

pub struct Allocator;

// SAFETY: each block is from `Memory` or from the file, and goes back to the one whose it is, as its
// address tells. The file's blocks do not overlap, are aligned as asked, and start as zeros.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        let allocate = || unsafe { in_memory!(alloc(layout)) };
        or_exhausted(if layout.size() < SMALL { allocate() } else { counted(layout, allocate) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        let allocate = || unsafe { in_memory!(alloc_zeroed(layout)) };
        or_exhausted(if layout.size() < SMALL { allocate() } else { counted(layout, allocate) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() >= SMALL {
            if let Some(swap) = opened_swap().filter(|swap| swap.holds(block)) {
                return swap.free(block, layout.size());
            }
            HELD.fetch_sub(layout.size(), Relaxed);
        }
        // SAFETY: the block is not the file's, so it is from memory.
        unsafe { in_memory!(dealloc(block, layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: it is called only for a block that is not the file's.
        let resize = || unsafe { in_memory!(realloc(block, layout, size)) };
        if layout.size().max(size) < SMALL {
            return or_exhausted(resize());
        }
        let moves = opened_swap().is_some_and(|swap| swap.holds(block))
            || (size > layout.size() && is_over_budget(size) && swap().is_some());
        let resized = if moves { ptr::null_mut() } else { resize() };
        if !resized.is_null() {
            let count = |size| if size < SMALL { 0 } else { size };
            HELD.fetch_add(count(size).wrapping_sub(count(layout.size())), Relaxed);
            return resized;
        }
        // SAFETY: the caller promises that `size` makes a layout and that `block` has `layout`. The
        // new block is another, and both hold the bytes that are copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
