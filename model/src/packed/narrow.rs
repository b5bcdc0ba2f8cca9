//! A column of integers, in as few bytes as their range allows.

pub(crate) struct Narrow {
    least: i64,
    distances: Distances,
}

enum Distances {
    Zero,
    U8(Box<[u8]>),
    U16(Box<[u16]>),
    U32(Box<[u32]>),
    U64(Box<[u64]>),
}

impl Narrow {
    #[inline]
    pub(super) fn of<Row>(rows: &[Row], value: impl Fn(&Row) -> i64) -> Self {
        let (least, greatest) =
            rows.iter().map(&value).fold((i64::MAX, i64::MIN), |(least, greatest), value| {
                (least.min(value), greatest.max(value))
            });
        let distances = rows.iter().map(|row| value(row).wrapping_sub(least) as u64);
        let distances = match greatest.abs_diff(least) {
            0 => Distances::Zero,
            1..=0xff => Distances::U8(distances.map(|it| it as u8).collect()),
            0x100..=0xffff => Distances::U16(distances.map(|it| it as u16).collect()),
            0x1_0000..=0xffff_ffff => Distances::U32(distances.map(|it| it as u32).collect()),
            _ => Distances::U64(distances.collect()),
        };
        Self { least, distances }
    }

    /// Whether every row holds zero.
    pub(crate) fn is_zero(&self) -> bool {
        self.least == 0 && matches!(self.distances, Distances::Zero)
    }

    #[inline]
    pub(super) fn get(&self, row: u16) -> i64 {
        let mut value = [0];
        self.gather(&[row], &mut value, |slot, value| *slot = value);
        value[0]
    }

    /// Calls `put` with each of `slots` and the value of the row beside it.
    #[inline]
    pub(crate) fn gather<Slot>(
        &self,
        rows: &[u16],
        slots: impl IntoIterator<Item = Slot>,
        mut put: impl FnMut(Slot, i64),
    ) {
        let pairs = slots.into_iter().zip(rows.iter().map(|&row| usize::from(row)));
        let mut put = |slot, distance: u64| put(slot, self.least.wrapping_add(distance as i64));
        match &self.distances {
            Distances::Zero => pairs.for_each(|(slot, _)| put(slot, 0)),
            Distances::U8(all) => pairs.for_each(|(slot, row)| put(slot, all[row].into())),
            Distances::U16(all) => pairs.for_each(|(slot, row)| put(slot, all[row].into())),
            Distances::U32(all) => pairs.for_each(|(slot, row)| put(slot, all[row].into())),
            Distances::U64(all) => pairs.for_each(|(slot, row)| put(slot, all[row])),
        }
    }
}
