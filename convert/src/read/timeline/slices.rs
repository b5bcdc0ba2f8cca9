//! The slices of a file, which are all kept until its tracks are known, in 24 bytes each.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rtl_model::{Link, TextId};

use crate::read::chunks::Chunks;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slice {
    pub(super) start: i64,
    pub(super) end: i64,
    /// Where the arguments give these, they stand before the track's. Else [`UNKNOWN`].
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) queue: i64,
    pub(super) gpu: Option<i32>,
    pub(super) track: u32,
    pub(super) name: TextId,
    pub(super) category: TextId,
    pub(super) domain: TextId,
    pub(super) args: TextId,
    pub(super) shape: Link,
}

struct Packed {
    start: i64,
    end: i64,
    args: TextId,
    /// A place in [`Slices::patterns`].
    pattern: u32,
}

#[derive(Default)]
pub(super) struct Slices {
    packed: Chunks<Packed>,
    /// Without times and arguments, few slices differ.
    patterns: IndexSet<Slice, RandomState>,
}

impl Slices {
    pub(super) fn len(&self) -> usize {
        self.packed.len()
    }

    /// Gives the slice's place.
    pub(super) fn push(&mut self, slice: Slice) -> usize {
        let Slice { start, end, args, .. } = slice;
        let pattern = Slice { start: 0, end: 0, args: TextId::NONE, ..slice };
        let pattern = self.patterns.insert_full(pattern).0 as u32;
        self.packed.push(Packed { start, end, args, pattern })
    }

    #[inline]
    pub(super) fn get(&self, place: usize) -> Slice {
        let Packed { start, end, args, pattern } = self.packed[place];
        Slice { start, end, args, ..self.patterns[pattern as usize] }
    }

    pub(super) fn end_mut(&mut self, place: usize) -> &mut i64 {
        &mut self.packed[place].end
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Slice> + Clone {
        (0..self.len()).map(|place| self.get(place))
    }

    pub(super) fn categories(&self) -> impl Iterator<Item = TextId> {
        self.patterns.iter().map(|pattern| pattern.category)
    }
}
