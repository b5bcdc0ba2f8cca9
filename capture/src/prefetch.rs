//! Hides cache misses on the launch path. Taking a lock waits for every earlier store, so misses
//! that are not begun early are paid for one after another.

use std::arch::asm;

pub(crate) const CACHE_LINE: usize = 64;

#[inline(always)]
pub(crate) fn to_read(address: usize) {
    // SAFETY: a prefetch changes nothing, and never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, nomem, preserves_flags)) };
}

/// Starts to fetch a cache line that is about to be written.
#[inline(always)]
pub(crate) fn to_write(address: usize) {
    // SAFETY: a prefetch changes nothing, and never faults.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, nomem, preserves_flags)) };
}

/// Pushes to a list that the collector has read since we last wrote there.
#[inline(always)]
pub(crate) fn push<T>(list: &mut Vec<T>, item: T) {
    list.push(item);
    let end = list.as_ptr_range().end.addr();
    to_write(end + CACHE_LINE);
    to_write(end + 2 * CACHE_LINE);
}
