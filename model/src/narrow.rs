//! A column of integers that takes no more bytes a row than its values differ by.

use std::ops::{Range, RangeInclusive};

#[derive(Clone, Debug)]
pub struct Narrow {
    /// No value lies outside these.
    least: i64,
    greatest: i64,
    rows: usize,
    pub(crate) offsets: Offsets,
}

/// Each row's distance from the least value.
#[derive(Clone, Debug)]
pub(crate) enum Offsets {
    None,
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

/// Compiles `$each` for every width, with `$list` bound to the offsets.
macro_rules! by_width {
    ($offsets:expr, $list:ident => $each:expr, None => $none:expr) => {
        match $offsets {
            $crate::narrow::Offsets::None => $none,
            $crate::narrow::Offsets::U8($list) => $each,
            $crate::narrow::Offsets::U16($list) => $each,
            $crate::narrow::Offsets::U32($list) => $each,
            $crate::narrow::Offsets::U64($list) => $each,
        }
    };
}
pub(crate) use by_width;

impl Narrow {
    /// Every row holds the least of `bounds`, until its offset is set.
    pub(crate) fn blank(bounds: RangeInclusive<i64>, rows: usize) -> Self {
        let (least, greatest) = bounds.into_inner();
        let offsets = match greatest.abs_diff(least) {
            0 => Offsets::None,
            1..=0xff => Offsets::U8(vec![0; rows]),
            0x100..=0xffff => Offsets::U16(vec![0; rows]),
            0x1_0000..=0xffff_ffff => Offsets::U32(vec![0; rows]),
            _ => Offsets::U64(vec![0; rows]),
        };
        Self { least, greatest, rows, offsets }
    }

    #[inline]
    pub fn of<Row>(rows: &[Row], value: impl Fn(&Row) -> i64) -> Self {
        let widen = |(least, greatest): (i64, i64), it: i64| (least.min(it), greatest.max(it));
        let first = rows.first().map_or(0, &value);
        let (least, greatest) = rows.iter().map(&value).fold((first, first), widen);
        Self::within(least..=greatest, rows, value)
    }

    #[inline]
    pub(crate) fn within<Row>(
        bounds: RangeInclusive<i64>,
        rows: &[Row],
        value: impl Fn(&Row) -> i64,
    ) -> Self {
        let Self { least, greatest, mut offsets, .. } = Self::blank(bounds, 0);
        let values = rows.iter().map(|row| value(row).wrapping_sub(least));
        by_width!(&mut offsets, list => *list = narrowed(values), None => ());
        Self { least, greatest, rows: rows.len(), offsets }
    }

    pub(crate) fn bounds(&self) -> RangeInclusive<i64> {
        self.least..=self.greatest
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    #[inline]
    pub fn get(&self, row: usize) -> i64 {
        self.least.wrapping_add(by_width!(&self.offsets, list => list[row].widened(), None => 0))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.rows).map(|row| self.get(row))
    }

    /// The values of `rows`.
    pub fn to_vec(&self, rows: Range<usize>) -> Vec<i64> {
        let value = |offset: i64| self.least.wrapping_add(offset);
        by_width!(
            &self.offsets,
            list => list[rows].iter().map(|it| value(it.widened())).collect(),
            None => vec![self.least; rows.len()]
        )
    }

    /// Calls `put` with each of `slots` and the value of the row beside it.
    #[inline]
    pub(crate) fn gather<Slot>(
        &self,
        rows: &[Range<u16>],
        slots: &mut [Slot],
        put: impl Fn(&mut Slot, i64),
    ) {
        let least = self.least;
        by_width!(
            &self.offsets,
            list => gather(list, rows, slots, |slot, it| put(slot, least.wrapping_add(it))),
            None => slots.iter_mut().for_each(|slot| put(slot, least))
        );
    }
}

pub(crate) trait Offset: Copy {
    /// Drops the bytes that do not fit.
    fn narrowed(offset: i64) -> Self;
    fn widened(self) -> i64;
}

macro_rules! offset {
    ($($width:ty),*) => {$(
        impl Offset for $width {
            #[inline]
            fn narrowed(offset: i64) -> Self {
                offset as Self
            }

            #[inline]
            fn widened(self) -> i64 {
                self as i64
            }
        }
    )*};
}
offset!(u8, u16, u32, u64);

#[inline]
fn narrowed<T: Offset>(offsets: impl Iterator<Item = i64>) -> Vec<T> {
    offsets.map(T::narrowed).collect()
}

#[inline]
fn gather<Slot>(
    offsets: &[impl Offset],
    rows: &[Range<u16>],
    mut slots: &mut [Slot],
    put: impl Fn(&mut Slot, i64),
) {
    for rows in rows {
        let offsets = &offsets[rows.start.into()..rows.end.into()];
        let own;
        (own, slots) = slots.split_at_mut(offsets.len());
        own.iter_mut().zip(offsets).for_each(|(slot, offset)| put(slot, offset.widened()));
    }
}
