//! A column of integers, without the leading bytes that they all share.

use std::ops::Range;

pub(crate) struct Narrow {
    shared: i64,
    endings: Endings,
}

enum Endings {
    None,
    U8(Box<[u8]>),
    U16(Box<[u16]>),
    U32(Box<[u32]>),
    U64(Box<[u64]>),
}

impl Narrow {
    #[inline]
    pub(super) fn of<Row>(rows: &[Row], value: impl Fn(&Row) -> i64) -> Self {
        let first = rows.first().map_or(0, &value);
        Self::varying(rows.iter().fold(0, |bits, row| bits | value(row) ^ first), rows, value)
    }

    /// `bits` are those in which the values differ.
    #[inline]
    pub(super) fn varying<Row>(bits: i64, rows: &[Row], value: impl Fn(&Row) -> i64) -> Self {
        let values = rows.iter().map(&value);
        let endings = match bits {
            0 => Endings::None,
            1..=0xff => Endings::U8(values.map(|it| it as u8).collect()),
            0x100..=0xffff => Endings::U16(values.map(|it| it as u16).collect()),
            0x1_0000..=0xffff_ffff => Endings::U32(values.map(|it| it as u32).collect()),
            _ => Endings::U64(values.map(|it| it as u64).collect()),
        };
        Self { shared: rows.first().map_or(0, value) & !bits, endings }
    }

    /// Whether every row holds zero.
    pub(crate) fn is_zero(&self) -> bool {
        self.shared == 0 && matches!(self.endings, Endings::None)
    }

    #[inline]
    pub(super) fn get(&self, row: u16) -> i64 {
        let mut value = [0];
        self.gather(std::slice::from_ref(&(row..row + 1)), &mut value, |slot, it| *slot = it);
        value[0]
    }

    /// Calls `put` with each of `slots` and the value of the row beside it.
    #[inline]
    pub(crate) fn gather<Slot>(
        &self,
        rows: &[Range<u16>],
        slots: &mut [Slot],
        put: impl Fn(&mut Slot, i64),
    ) {
        let shared = self.shared;
        let put = |slot: &mut Slot, ending: u64| put(slot, shared | ending as i64);
        match &self.endings {
            Endings::None => slots.iter_mut().for_each(|slot| put(slot, 0)),
            Endings::U8(all) => gather(all, rows, slots, put),
            Endings::U16(all) => gather(all, rows, slots, put),
            Endings::U32(all) => gather(all, rows, slots, put),
            Endings::U64(all) => gather(all, rows, slots, put),
        }
    }
}

#[inline]
fn gather<Ending: Copy + Into<u64>, Slot>(
    endings: &[Ending],
    rows: &[Range<u16>],
    mut slots: &mut [Slot],
    put: impl Fn(&mut Slot, u64),
) {
    for rows in rows {
        let endings = &endings[rows.start.into()..rows.end.into()];
        let own;
        (own, slots) = slots.split_at_mut(endings.len());
        own.iter_mut().zip(endings).for_each(|(slot, &ending)| put(slot, ending.into()));
    }
}
