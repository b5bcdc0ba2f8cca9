use std::num::NonZeroU32;

/// An optional row number in four bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Link(Option<NonZeroU32>);

impl Link {
    pub const NONE: Self = Self(None);

    /// Tables have fewer than `u32::MAX` rows, which [`crate::Trace::assemble`] checks.
    #[inline]
    pub fn to(row: usize) -> Self {
        Self(NonZeroU32::new((row as u32).wrapping_add(1)))
    }

    #[inline]
    pub fn row(self) -> Option<usize> {
        self.0.map(|successor| successor.get() as usize - 1)
    }

    #[inline]
    pub fn is_some(self) -> bool {
        self.0.is_some()
    }

    /// The same row, after `rows` others were put in front of its table.
    #[inline]
    pub fn shifted(self, rows: usize) -> Self {
        self.row().map(|row| row + rows).into()
    }

    /// One more than its row, or zero.
    #[inline]
    pub(crate) fn number(self) -> i64 {
        self.0.map_or(0, NonZeroU32::get).into()
    }

    #[inline]
    pub(crate) fn numbered(number: i64) -> Self {
        Self(NonZeroU32::new(number as u32))
    }

    /// Unlike `vec![Link::NONE; rows]`, it takes zeroed memory and does not touch it.
    pub fn none(rows: usize) -> Vec<Self> {
        vec![None; rows].into_iter().map(Self).collect()
    }
}

impl From<Option<usize>> for Link {
    #[inline]
    fn from(row: Option<usize>) -> Self {
        row.map_or(Self::NONE, Self::to)
    }
}
