//! Work side by side on threads of its own, since an analysis must not be asked from inside rayon's tasks.

use std::thread::{self, ScopedJoinHandle};

pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    if rayon::current_num_threads() == 1 {
        return (first(), second());
    }
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (result(first), second)
    })
}

pub(crate) fn map<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let share = items.len().div_ceil(rayon::current_num_threads());
    if share == items.len() {
        return items.iter().map(work).collect();
    }
    thread::scope(|scope| {
        let start = |items: &'a [T]| scope.spawn(|| Vec::from_iter(items.iter().map(&work)));
        Vec::from_iter(items.chunks(share).map(start)).into_iter().flat_map(result).collect()
    })
}

fn result<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
}
