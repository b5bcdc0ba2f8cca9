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
}

impl From<Option<usize>> for Link {
    #[inline]
    fn from(row: Option<usize>) -> Self {
        row.map_or(Self::NONE, Self::to)
    }
}
