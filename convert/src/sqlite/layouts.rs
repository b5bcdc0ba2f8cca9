//! Remembers where the values of a record lie, by its header. The rows of a table have few different
//! headers, and looking one up takes a fraction of the time that parsing it does.

use super::record::{self, Field};

const SLOT_BITS: u32 = 7;
/// No header is this, since none is empty.
const VACANT: u128 = 0;

pub(super) struct Layouts {
    columns: usize,
    /// Keeps the bytes of a header that has one for its size and one for each column. Zero if those
    /// are too many.
    mask: u128,
    /// For each slot, a header and the length of its records.
    headers: [(u128, usize); 1 << SLOT_BITS],
    /// `columns` for each slot.
    fields: Vec<Field>,
}

impl Layouts {
    pub(super) fn new(columns: usize) -> Self {
        let spare_bytes = size_of::<u128>().checked_sub(columns + 1);
        let mask = spare_bytes.map_or(0, |bytes| u128::MAX >> (8 * bytes));
        let slots = if mask == 0 { 1 } else { 1 << SLOT_BITS };
        let fields = vec![Field::default(); slots * columns];
        Self { columns, mask, headers: [(VACANT, 0); _], fields }
    }

    /// The fields of the record of `length` bytes at the start of `bytes`, unless it is malformed
    /// or lacks some columns.
    #[inline(always)]
    pub(super) fn of(&mut self, bytes: &[u8], length: usize) -> Option<&[Field]> {
        let header = bytes.first_chunk().map_or(VACANT, |&it| u128::from_le_bytes(it) & self.mask);
        let folded = header as u64 ^ ((header >> 64) as u64).rotate_left(4);
        let slot = (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
        let is_known = header != VACANT && self.headers[slot] == (header, length);
        (is_known || self.learn(slot, header, bytes, length))
            .then(|| &self.fields[slot * self.columns..][..self.columns])
    }

    #[inline(never)]
    fn learn(&mut self, slot: usize, header: u128, bytes: &[u8], length: usize) -> bool {
        let fields = &mut self.fields[slot * self.columns..][..self.columns];
        let is_whole = record::parse(bytes, length, fields).is_some_and(|n| n >= self.columns);
        let is_all_of_it = usize::from(header as u8) == self.columns + 1;
        self.headers[slot] = (if is_whole && is_all_of_it { header } else { VACANT }, length);
        is_whole
    }
}
