//! The fields of events, encoded directly. There are millions of events, and prost measures and
//! clears every field of each, set or not. For the same bytes, of kernels with three
//! arguments, it takes three times as long.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;

/// The numbers of the fields that [`Wire`] writes, as in [`crate::perfetto_proto`].
pub(super) mod tag {
    pub(crate) const PACKET: u64 = 1;
    // Of a packet.
    pub(crate) const TIMESTAMP: u64 = 8;
    pub(crate) const SEQUENCE_ID: u64 = 10;
    pub(crate) const TRACK_EVENT: u64 = 11;
    pub(crate) const INTERNED_DATA: u64 = 12;
    pub(crate) const SEQUENCE_FLAGS: u64 = 13;
    // Of an event.
    pub(crate) const CATEGORY_IID: u64 = 3;
    pub(crate) const ANNOTATION: u64 = 4;
    pub(crate) const TYPE: u64 = 9;
    pub(crate) const NAME_IID: u64 = 10;
    pub(crate) const TRACK_UUID: u64 = 11;
    pub(crate) const DOUBLE_COUNTER_VALUE: u64 = 44;
    pub(crate) const FLOW_ID: u64 = 47;
    pub(crate) const TERMINATING_FLOW_ID: u64 = 48;
    // Of an annotation.
    pub(crate) const KEY_IID: u64 = 1;
    pub(crate) const INT_VALUE: u64 = 4;
    pub(crate) const STRING_VALUE_IID: u64 = 17;
}

#[derive(Default)]
pub(super) struct Wire(pub(super) Vec<u8>);

impl Wire {
    #[inline(always)]
    pub(super) fn integer(&mut self, tag: u64, value: u64) {
        self.varint(tag << 3 | VARINT);
        self.varint(value);
    }

    #[inline]
    pub(super) fn fixed(&mut self, tag: u64, value: u64) {
        self.varint(tag << 3 | FIXED64);
        self.0.extend(value.to_le_bytes());
    }

    /// A field that holds whatever `fill` writes.
    #[inline(always)]
    pub(super) fn nested(&mut self, tag: u64, fill: impl FnOnce(&mut Self)) {
        self.varint(tag << 3 | DELIMITED);
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => self.put_long_length(start - 1, length),
        }
    }

    #[cold]
    fn put_long_length(&mut self, at: usize, length: usize) {
        let mut encoded = Self::default();
        encoded.varint(length as u64);
        self.0.splice(at..=at, encoded.0);
    }

    /// Moves the fields of `other` here.
    #[inline]
    pub(super) fn take(&mut self, other: &mut Self) {
        if !other.0.is_empty() {
            self.0.append(&mut other.0);
        }
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}
