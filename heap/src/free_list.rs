//! Which stretches of the file are free.

use std::collections::BTreeMap;

/// The start and end of each. None touches another.
pub(crate) struct FreeList(BTreeMap<usize, usize>);

impl FreeList {
    pub(crate) fn new(length: usize) -> Self {
        Self(BTreeMap::from([(0, length)]))
    }

    /// The start of the first stretch that is long enough.
    pub(crate) fn take(&mut self, length: usize) -> Option<usize> {
        let (&start, &end) = self.0.iter().find(|&(start, end)| end - start >= length)?;
        self.0.remove(&start);
        if start + length < end {
            self.0.insert(start + length, end);
        }
        Some(start)
    }

    pub(crate) fn give(&mut self, start: usize, length: usize) {
        let end = self.0.remove(&(start + length)).unwrap_or(start + length);
        let before = self.0.range(..start).next_back().filter(|&(_, &end)| end == start);
        self.0.insert(before.map_or(start, |(&start, _)| start), end);
    }
}
