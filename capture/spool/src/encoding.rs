//! The bytes of each record.
//!
//! Byte 0 of a record is its kind, and is written last. Bytes 2 and 3 are its length in slots.
//! Below, each field follows its offset.
//!
//! ```text
//! Kind          Slots  Fields
//! 1 GPU         5      1 index, 4 driver node, 8 PCI domain, 12 PCI bus, device and function,
//!                      32 architecture, 96 model
//! 2 name        1+     4 id, 8 text
//! 3 marker      1+     1 how (0 pushed, 1 started, 2 mark), 4 thread, 8 id, 16 time, 24 parent,
//!                      32 text
//! 4 marker end  1      4 thread, 8 id, 16 time
//! 5 kernel      2      1 GPU, 4 thread, 8 start, 16 end, 24 marker, 32 call, 40 name,
//!                      44 grid (3 × 4), 56 workgroup (3 × 2), 62 queue
//! 6 copy        2      1 GPU, 4 thread, 8 start, 16 end, 24 marker, 32 call, 40 bytes,
//!                      48 from GPU, 49 to GPU (255 is the host)
//! 7 call        2      1 what 48 is (0 bytes, 1 an event, 2 a graph), 4 thread, 8 start, 16 end,
//!                      24 marker, 32 id, 40 name, 44 status, 48 argument, 56 stream (either is
//!                      all ones if it has none)
//! 8 pause       1      1 paused or resumed, 4 thread, 16 time
//! 9 graph frame 1+     8 graph, 16 id, 24 parent, 32 text
//! 10 graph node 1+     1 work (0 kernel, 1 copy, 2 fill), 8 graph, 16 time, 24 frame, 32 symbol
//! ```
//!
//! Version 3 added graphs and events. A GPU or a name may be described twice, alike. A reader
//! ignores slots beyond those that it knows, and counts records of unknown kinds.

use crate::bytes::{get, put, text_at, u16_at, u32_at, u64_at};
use crate::layout::{MAX_TEXT_BYTES, SLOT_BYTES};
use crate::record::*;

const GPU: u8 = 1;
const NAME: u8 = 2;
const MARKER: u8 = 3;
const MARKER_END: u8 = 4;
const KERNEL: u8 = 5;
const COPY: u8 = 6;
const CALL: u8 = 7;
const PAUSE: u8 = 8;
const GRAPH_FRAME: u8 = 9;
const GRAPH_NODE: u8 = 10;

/// Where a record gives its length, in slots. Its kind is its first byte.
pub(crate) const SLOTS_AT: usize = 2;
const HOST: u8 = u8::MAX;
const ABSENT: u64 = u64::MAX;
/// The room for each of a GPU's two names, as in the HSA runtime.
const GPU_TEXT_BYTES: usize = 64;

/// Whether other records refer to records of this kind.
pub(crate) fn is_definition(kind: u8) -> bool {
    matches!(kind, GPU | NAME | MARKER | GRAPH_FRAME)
}

#[inline]
fn cut(text: &[u8], most: usize) -> &[u8] {
    &text[..text.len().min(most)]
}

impl<'a> Record<'a> {
    /// How many bytes [`Self::encode`] needs.
    #[inline(always)]
    pub fn encoded_len(&self) -> usize {
        let bytes = match self {
            Self::Gpu(_) => SLOT_BYTES + 2 * GPU_TEXT_BYTES,
            Self::Name { text, .. } => 8 + cut(text, MAX_TEXT_BYTES).len(),
            Self::Marker(Marker { name: text, .. })
            | Self::GraphFrame(GraphFrame { name: text, .. })
            | Self::GraphNode(GraphNode { symbol: text, .. }) => {
                SLOT_BYTES + cut(text, MAX_TEXT_BYTES).len()
            }
            Self::MarkerEnd { .. } | Self::Pause { .. } => SLOT_BYTES,
            Self::Kernel(_) | Self::Copy(_) | Self::Call(_) => 2 * SLOT_BYTES,
        };
        bytes.next_multiple_of(SLOT_BYTES)
    }

    /// Fills `out`, which is zeroed, except for its first byte. That is returned instead, because
    /// storing it is what commits the record.
    #[inline(always)]
    pub fn encode(&self, out: &mut [u8]) -> u8 {
        put(out, SLOTS_AT, &((self.encoded_len() / SLOT_BYTES) as u16).to_le_bytes());
        macro_rules! fields {
            ($($at:literal: $value:expr),*) => { $(put(out, $at, &$value.to_le_bytes());)* };
        }
        match *self {
            Self::Gpu(gpu) => {
                fields!(1: gpu.index, 4: gpu.node, 8: gpu.pci_domain, 12: gpu.pci_location);
                put(out, SLOT_BYTES, cut(gpu.arch, GPU_TEXT_BYTES - 1));
                put(out, SLOT_BYTES + GPU_TEXT_BYTES, cut(gpu.model, GPU_TEXT_BYTES - 1));
                GPU
            }
            Self::Name { id, text } => {
                fields!(4: id);
                put(out, 8, cut(text, MAX_TEXT_BYTES));
                NAME
            }
            Self::Marker(m) => {
                fields!(1: m.kind as u8, 4: m.tid, 8: m.id, 16: m.time, 24: m.parent);
                put(out, SLOT_BYTES, cut(m.name, MAX_TEXT_BYTES));
                MARKER
            }
            Self::MarkerEnd { id, tid, time } => {
                fields!(4: tid, 8: id, 16: time);
                MARKER_END
            }
            Self::Kernel(k) => {
                fields!(1: k.gpu, 4: k.tid, 8: k.start, 16: k.end, 24: k.marker, 32: k.call);
                fields!(40: k.name, 44: k.grid[0], 48: k.grid[1], 52: k.grid[2]);
                fields!(56: k.workgroup[0], 58: k.workgroup[1], 60: k.workgroup[2], 62: k.queue);
                KERNEL
            }
            Self::Copy(c) => {
                fields!(1: c.gpu, 4: c.tid, 8: c.start, 16: c.end, 24: c.marker, 32: c.call);
                fields!(40: c.bytes, 48: c.from.unwrap_or(HOST), 49: c.to.unwrap_or(HOST));
                COPY
            }
            Self::Call(c) => {
                let (what, argument) = match c.argument.unwrap_or(Argument::Bytes(ABSENT)) {
                    Argument::Bytes(bytes) => (0_u8, bytes),
                    Argument::Event(event) => (1, event),
                    Argument::Graph(graph) => (2, graph),
                };
                fields!(1: what, 4: c.tid, 8: c.start, 16: c.end, 24: c.marker, 32: c.id);
                fields!(40: c.name, 44: c.status, 48: argument, 56: c.stream.unwrap_or(ABSENT));
                CALL
            }
            Self::Pause { tid, time, paused } => {
                fields!(1: u8::from(paused), 4: tid, 16: time);
                PAUSE
            }
            Self::GraphFrame(f) => {
                fields!(8: f.graph, 16: f.id, 24: f.parent);
                put(out, SLOT_BYTES, cut(f.name, MAX_TEXT_BYTES));
                GRAPH_FRAME
            }
            Self::GraphNode(n) => {
                fields!(1: n.work as u8, 8: n.graph, 16: n.time, 24: n.frame);
                put(out, SLOT_BYTES, cut(n.symbol, MAX_TEXT_BYTES));
                GRAPH_NODE
            }
        }
    }

    /// `None` for a kind that this version does not know, or a record too short for its kind.
    pub(crate) fn decode(bytes: &'a [u8]) -> Option<Self> {
        let [kind, small] = get(bytes, 0);
        let (tid, word) = (u32_at(bytes, 4), |at| u64_at(bytes, at));
        let place = |at| Some(get::<1>(bytes, at)[0]).filter(|&gpu| gpu != HOST);
        let argument = |at| Some(word(at)).filter(|&value| value != ABSENT);
        let (start, end, marker, call) = (word(8), word(16), word(24), word(32));
        let record = match kind {
            GPU => Self::Gpu(Gpu {
                index: small,
                node: u32_at(bytes, 4),
                pci_domain: u32_at(bytes, 8),
                pci_location: u16_at(bytes, 12),
                arch: text_at(bytes, SLOT_BYTES),
                model: text_at(bytes, SLOT_BYTES + GPU_TEXT_BYTES),
            }),
            NAME => Self::Name { id: u32_at(bytes, 4), text: text_at(bytes, 8) },
            MARKER => Self::Marker(Marker {
                id: word(8),
                parent: word(24),
                tid,
                time: word(16),
                kind: *[MarkerKind::Pushed, MarkerKind::Started, MarkerKind::Mark]
                    .get(usize::from(small))?,
                name: text_at(bytes, SLOT_BYTES),
            }),
            MARKER_END => Self::MarkerEnd { id: word(8), tid, time: word(16) },
            KERNEL => Self::Kernel(Kernel {
                name: u32_at(bytes, 40),
                gpu: small,
                queue: u16_at(bytes, 62),
                tid,
                start,
                end,
                marker,
                call,
                grid: [44, 48, 52].map(|at| u32_at(bytes, at)),
                workgroup: [56, 58, 60].map(|at| u16_at(bytes, at)),
            }),
            COPY => {
                let (from, to, bytes) = (place(48), place(49), word(40));
                Self::Copy(Transfer { gpu: small, from, to, bytes, tid, start, end, marker, call })
            }
            CALL => Self::Call(Call {
                id: call,
                name: u32_at(bytes, 40),
                tid,
                start,
                end,
                marker,
                status: i32::from_le_bytes(get(bytes, 44)),
                argument: argument(48).map(
                    [Argument::Bytes, Argument::Event, Argument::Graph].get(usize::from(small))?,
                ),
                stream: argument(56),
            }),
            PAUSE => Self::Pause { tid, time: word(16), paused: small != 0 },
            GRAPH_FRAME => Self::GraphFrame(GraphFrame {
                graph: word(8),
                id: word(16),
                parent: word(24),
                name: text_at(bytes, SLOT_BYTES),
            }),
            GRAPH_NODE => Self::GraphNode(GraphNode {
                graph: word(8),
                time: word(16),
                frame: word(24),
                work: *[Work::Kernel, Work::Copy, Work::Fill].get(usize::from(small))?,
                symbol: text_at(bytes, SLOT_BYTES),
            }),
            _ => return None,
        };
        (record.encoded_len() <= bytes.len()).then_some(record)
    }
}
