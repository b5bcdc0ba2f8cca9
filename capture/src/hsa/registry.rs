//! Finds the queue that an address or a doorbell belongs to, with no lock.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::abi::{HsaQueue, Signal};
use super::queue::Queue;
use crate::lock;

/// More than the driver gives a process on eight GPUs in practice. Any beyond go unseen, counted.
const CAPACITY: usize = 1024;

/// A process has a few queues for each GPU, so a scan of adjacent keys beats hashing.
pub(super) struct Registry {
    /// Keys, each 0 where its place is empty.
    addresses: [AtomicU64; CAPACITY],
    doorbells: [AtomicU64; CAPACITY],
    queues: [AtomicPtr<Queue>; CAPACITY],
    places_used: AtomicUsize,
    owners: Mutex<Vec<Option<Owner>>>,
}

/// Keeps a place's queue alive, and counts its users: the runtime gives all who ask for a
/// cooperative queue the same one.
type Owner = (Arc<Queue>, usize);

impl Default for Registry {
    fn default() -> Self {
        Self {
            addresses: [const { AtomicU64::new(0) }; CAPACITY],
            doorbells: [const { AtomicU64::new(0) }; CAPACITY],
            queues: [const { AtomicPtr::new(std::ptr::null_mut()) }; CAPACITY],
            places_used: AtomicUsize::new(0),
            owners: Mutex::default(),
        }
    }
}

impl Registry {
    #[inline]
    pub(super) fn by_address(&self, queue: *const HsaQueue) -> Option<&Queue> {
        self.place(&self.addresses, queue.addr() as u64).and_then(|place| self.at(place))
    }

    #[inline]
    pub(super) fn by_doorbell(&self, signal: Signal) -> Option<&Queue> {
        self.place(&self.doorbells, signal.0).and_then(|place| self.at(place))
    }

    #[inline]
    fn place(&self, keys: &[AtomicU64], key: u64) -> Option<usize> {
        let used = keys.get(..self.places_used.load(Acquire)).filter(|_| key != 0)?;
        used.iter().position(|candidate| candidate.load(Acquire) == key)
    }

    #[inline]
    fn at(&self, place: usize) -> Option<&Queue> {
        // SAFETY: the place's key matched, so its queue is owned until the workload destroys it,
        // which the workload may not do while it is using it.
        unsafe { self.queues[place].load(Acquire).as_ref() }
    }

    pub(super) fn add(&self, address: *const HsaQueue, make: impl FnOnce() -> Option<Queue>) {
        let (mut owners, key) = (lock(&self.owners), address.addr() as u64);
        if let Some(place) = self.place(&self.addresses, key) {
            owners[place].iter_mut().for_each(|(_, users)| *users += 1);
            return;
        }
        let place = owners.iter().position(Option::is_none).unwrap_or(owners.len());
        let Some(queue) = (place < CAPACITY).then(make).flatten().map(Arc::new) else { return };
        self.queues[place].store(Arc::as_ptr(&queue).cast_mut(), Release);
        self.addresses[place].store(key, Release);
        self.doorbells[place].store(queue.doorbell.0, Release);
        if place == owners.len() {
            owners.push(None);
        }
        owners[place] = Some((queue, 1));
        self.places_used.store(owners.len(), Release);
    }

    /// Returns the queue if that was its last user.
    pub(super) fn remove(&self, address: *const HsaQueue) -> Option<Arc<Queue>> {
        let mut owners = lock(&self.owners);
        let place = self.place(&self.addresses, address.addr() as u64)?;
        let (queue, _) = owners[place].take_if(|(_, users)| {
            *users -= 1;
            *users == 0
        })?;
        self.addresses[place].store(0, Release);
        self.doorbells[place].store(0, Release);
        Some(queue)
    }

    pub(super) fn all(&self) -> Vec<Arc<Queue>> {
        lock(&self.owners).iter().flatten().map(|(queue, _)| Arc::clone(queue)).collect()
    }
}
