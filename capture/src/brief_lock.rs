//! A lock for the launch path. A `Mutex` must look for sleepers as it unlocks, with a second atomic
//! exchange that also waits for the packet's stores. Here unlocking is a plain store, and the rare
//! waiter polls.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;
use std::{hint, thread};

use crate::sys;

/// About as long as the shortest sleep really takes.
const SPINS: u32 = 2000;
/// A sleep, unlike a yield, lets a holder of lower priority run.
const NAP: Duration = Duration::from_micros(20);

#[derive(Default)]
pub(crate) struct BriefLock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for BriefLock<T> {}

pub(crate) struct Guard<'a, T> {
    held: &'a AtomicBool,
    /// A pointer, since a reference would have to stay exclusive until after the unlock.
    value: *mut T,
}

impl<T> BriefLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        while self.held.swap(true, Acquire) {
            self.wait();
        }
        Guard { held: &self.held, value: self.value.get() }
    }

    #[cold]
    fn wait(&self) {
        let mut spins = 0..SPINS;
        while self.held.load(Relaxed) {
            match spins.next() {
                Some(_) => hint::spin_loop(),
                None => sys::unnoticed(|| thread::sleep(NAP)),
            }
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock, which it borrows.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.held.store(false, Release);
    }
}
