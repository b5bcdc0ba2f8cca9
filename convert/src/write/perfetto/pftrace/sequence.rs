//! A run of packets that share interned strings.

use std::io::{self, Write};
use std::mem;

use flate2::write::ZlibEncoder;
use foldhash::HashMap;
use prost::Message;

use super::interned::Interned;
use super::wire::{Wire, tag};
use crate::perfetto_proto::{self as proto, InternedData, TracePacket, TrackDescriptor};
use crate::write::parallel::LEVEL;
use crate::write::perfetto::slices::{Arguments, Value};

/// Packets are compressed in bundles of about this size.
const BUNDLE_BYTES: usize = 400_000;
/// Perfetto asks for compressed packets below 512 KB.
const MAX_COMPRESSED_BYTES: usize = 500_000;

#[derive(Default)]
pub(super) struct Sequence {
    id: u32,
    has_begun: bool,
    /// The next event, which [`Self::emit`] writes and clears: its name, and the fields that come
    /// before and after that.
    name: Option<u64>,
    head: Wire,
    tail: Wire,
    categories: Interned,
    names: Interned,
    keys: Interned,
    values: Interned,
    shapes: HashMap<[i64; 3], u64>,
    full_bundles: Vec<Vec<u8>>,
    bundle: Wire,
}

impl Sequence {
    pub(super) fn new(id: u32) -> Self {
        Self { id, ..Self::default() }
    }

    pub(super) fn describe(&mut self, track: TrackDescriptor) {
        let packet = TracePacket {
            trusted_packet_sequence_id: self.id,
            sequence_flags: self.next_flags(),
            track_descriptor: Some(Box::new(track)),
            ..<_>::default()
        };
        append(&packet, &mut self.bundle.0);
        self.end_packet();
    }

    pub(super) fn title(&mut self, name: &str, category: &'static str) {
        self.name = Some(self.names.id(name));
        self.head.integer(tag::CATEGORY_IID, self.categories.id_of_literal(category));
    }

    pub(super) fn arguments(&mut self, arguments: &Arguments) {
        for &(key, value) in arguments {
            let Some(value) = value else { continue };
            let key = self.keys.id_of_literal(key);
            self.head.nested(tag::ANNOTATION, |wire| {
                wire.integer(tag::KEY_IID, key);
                match value {
                    Value::Integer(integer) => wire.integer(tag::INT_VALUE, integer as u64),
                    Value::Text(text) => wire.integer(tag::STRING_VALUE_IID, self.values.id(text)),
                    Value::Shape(shape @ [x, y, z]) => {
                        let as_text = || self.values.id(&format!("{x},{y},{z}"));
                        let id = *self.shapes.entry(shape).or_insert_with(as_text);
                        wire.integer(tag::STRING_VALUE_IID, id);
                    }
                }
            });
        }
    }

    pub(super) fn counter_value(&mut self, value: f64) {
        self.tail.fixed(tag::DOUBLE_COUNTER_VALUE, value.to_bits());
    }

    pub(super) fn begin_flow(&mut self, id: u64) {
        self.tail.fixed(tag::FLOW_ID, id);
    }

    pub(super) fn end_flow(&mut self, id: u64) {
        self.tail.fixed(tag::TERMINATING_FLOW_ID, id);
    }

    pub(super) fn emit(&mut self, kind: i32, track: u64, time: u64) {
        let (flags, interned) = (self.next_flags(), self.newly_interned());
        self.bundle.nested(tag::PACKET, |packet| {
            packet.integer(tag::TIMESTAMP, time);
            packet.integer(tag::SEQUENCE_ID, self.id.into());
            packet.nested(tag::TRACK_EVENT, |event| {
                event.take(&mut self.head);
                event.integer(tag::TYPE, kind as u64);
                self.name.take().into_iter().for_each(|name| event.integer(tag::NAME_IID, name));
                event.integer(tag::TRACK_UUID, track);
                event.take(&mut self.tail);
            });
            if let Some(interned) = interned {
                packet.nested(tag::INTERNED_DATA, |wire| {
                    interned.encode(&mut wire.0).expect("a Vec grows");
                });
            }
            packet.integer(tag::SEQUENCE_FLAGS, flags.into());
        });
        self.end_packet();
    }

    fn next_flags(&mut self) -> u32 {
        match mem::replace(&mut self.has_begun, true) {
            false => proto::SEQ_INCREMENTAL_STATE_CLEARED,
            true => proto::SEQ_NEEDS_INCREMENTAL_STATE,
        }
    }

    #[inline]
    fn newly_interned(&mut self) -> Option<Box<InternedData>> {
        let tables = [&mut self.categories, &mut self.names, &mut self.keys, &mut self.values];
        tables.iter().any(|table| !table.unwritten.is_empty()).then(|| {
            let [categories, names, keys, values] =
                tables.map(|table| mem::take(&mut table.unwritten));
            Box::new(InternedData {
                event_categories: categories,
                event_names: names,
                debug_annotation_names: keys,
                debug_annotation_string_values: values,
            })
        })
    }

    fn end_packet(&mut self) {
        if self.bundle.0.len() >= BUNDLE_BYTES {
            let next = Vec::with_capacity(MAX_COMPRESSED_BYTES);
            self.full_bundles.push(mem::replace(&mut self.bundle.0, next));
        }
    }

    pub(super) fn plain(mut self) -> Vec<u8> {
        self.full_bundles.push(self.bundle.0);
        self.full_bundles.concat()
    }

    pub(super) fn compressed(self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for bundle in self.full_bundles.iter().chain([&self.bundle.0]).filter(|it| !it.is_empty()) {
            let mut encoder = ZlibEncoder::new(Vec::new(), LEVEL);
            encoder.write_all(bundle)?;
            let compressed_packets = encoder.finish()?;
            if compressed_packets.len() <= MAX_COMPRESSED_BYTES {
                append(&TracePacket { compressed_packets, ..<_>::default() }, &mut bytes);
            } else {
                bytes.extend_from_slice(bundle);
            }
        }
        Ok(bytes)
    }
}

fn append(packet: &TracePacket, bytes: &mut Vec<u8>) {
    bytes.push(proto::PACKET_KEY);
    packet.encode_length_delimited(bytes).expect("a Vec grows");
}
