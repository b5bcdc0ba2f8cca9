//! A run of packets that share interned strings.

use std::io::{self, Write};
use std::mem;

use flate2::write::ZlibEncoder;
use foldhash::HashMap;
use prost::Message;

use crate::perfetto_proto::{
    self as proto, DebugAnnotation, InternedData, InternedString, TracePacket, TrackDescriptor,
    TrackEvent,
};
use crate::write::parallel::LEVEL;
use crate::write::perfetto::slices::{Arguments, Value};

/// Packets are compressed in bundles of about this size.
const BUNDLE_BYTES: usize = 400_000;
/// Perfetto asks for compressed packets below 512 KB.
const MAX_COMPRESSED_BYTES: usize = 500_000;

#[derive(Default)]
pub(super) struct Sequence {
    /// The next event, which [`Self::emit`] writes and clears.
    pub(super) event: TrackEvent,
    packet: TracePacket,
    categories: Interned,
    names: Interned,
    keys: Interned,
    values: Interned,
    shapes: HashMap<[i64; 3], u64>,
    full_bundles: Vec<Vec<u8>>,
    bundle: Vec<u8>,
}

impl Sequence {
    pub(super) fn new(id: u32) -> Self {
        let mut sequence = Self::default();
        sequence.packet.trusted_packet_sequence_id = id;
        sequence.packet.sequence_flags = proto::SEQ_INCREMENTAL_STATE_CLEARED;
        sequence
    }

    pub(super) fn describe(&mut self, track: TrackDescriptor) {
        self.packet.track_descriptor = Some(Box::new(track));
        self.write_packet();
    }

    pub(super) fn title(&mut self, name: &str, category: &str) {
        self.event.name_iid = self.names.id(name);
        self.event.category_iids.push(self.categories.id(category));
    }

    pub(super) fn arguments(&mut self, arguments: &Arguments) {
        for &(key, value) in arguments {
            let Some(value) = value else { continue };
            let (int_value, string_value_iid) = match value {
                Value::Integer(integer) => (Some(integer), 0),
                Value::Text(text) => (None, self.values.id(text)),
                Value::Shape(shape @ [x, y, z]) => {
                    let as_text = || self.values.id(&format!("{x},{y},{z}"));
                    (None, *self.shapes.entry(shape).or_insert_with(as_text))
                }
            };
            let name_iid = self.keys.id(key);
            self.event.debug_annotations.push(DebugAnnotation {
                name_iid,
                int_value,
                string_value_iid,
                ..<_>::default()
            });
        }
    }

    pub(super) fn emit(&mut self, kind: i32, track: u64, time: u64) {
        (self.event.r#type, self.event.track_uuid) = (kind, Some(track));
        self.event.encode(&mut self.packet.track_event).expect("a Vec grows");
        self.event.clear();
        self.packet.timestamp = Some(time);
        let tables = [&mut self.categories, &mut self.names, &mut self.keys, &mut self.values];
        if tables.iter().any(|table| !table.unwritten.is_empty()) {
            let [categories, names, keys, values] =
                tables.map(|table| mem::take(&mut table.unwritten));
            self.packet.interned_data = Some(Box::new(InternedData {
                event_categories: categories,
                event_names: names,
                debug_annotation_names: keys,
                debug_annotation_string_values: values,
            }));
        }
        self.write_packet();
    }

    fn write_packet(&mut self) {
        append(&self.packet, &mut self.bundle);
        let id = self.packet.trusted_packet_sequence_id;
        self.packet.clear();
        self.packet.trusted_packet_sequence_id = id;
        self.packet.sequence_flags = proto::SEQ_NEEDS_INCREMENTAL_STATE;
        if self.bundle.len() >= BUNDLE_BYTES {
            let next = Vec::with_capacity(MAX_COMPRESSED_BYTES);
            self.full_bundles.push(mem::replace(&mut self.bundle, next));
        }
    }

    pub(super) fn plain(mut self) -> Vec<u8> {
        self.full_bundles.push(self.bundle);
        self.full_bundles.concat()
    }

    pub(super) fn compressed(self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for bundle in self.full_bundles.iter().chain([&self.bundle]).filter(|it| !it.is_empty()) {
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

#[derive(Default)]
struct Interned {
    ids: HashMap<Box<str>, u64>,
    /// They go into the packet that first uses them.
    unwritten: Vec<InternedString>,
}

impl Interned {
    #[inline]
    fn id(&mut self, text: &str) -> u64 {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let iid = self.ids.len() as u64 + 1;
        self.ids.insert(text.into(), iid);
        self.unwritten.push(InternedString { iid, text: text.into() });
        iid
    }
}
