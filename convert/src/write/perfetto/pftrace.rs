//! Perfetto's own format: the descriptors, then each track's events in pieces. A piece is a packet
//! sequence that interns its own strings, so that pieces are encoded independently.

mod interned;
mod sequence;
mod wire;

use std::io::{self, Write};
use std::iter;

use rtl_model::lanes::{self, Edge};

use super::Timeline;
use super::layout::{Content, Process, Track};
use super::slices::{ABOUT, Slice, arrow_to};
use crate::perfetto_proto::{
    self as proto, CounterDescriptor, ProcessDescriptor, ThreadDescriptor, TrackDescriptor,
};
use crate::write::parallel;
use sequence::Sequence;

const EVENTS_PER_PIECE: usize = 1 << 15;

/// A track's uuid is its id, which is below these.
const PROCESS_UUIDS: u64 = 1 << 31;
const ABOUT_UUID: u64 = 1 << 32;
/// The descriptor with this uuid speaks for the whole file.
const ROOT_UUID: u64 = 0;

pub(super) fn write(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&head(timeline))?;
    let pieces = timeline.tracks().flat_map(|(_, track)| pieces(timeline, track));
    let encode = |(id, (track, piece)): (u32, (&Track, Piece))| {
        let mut sequence = Sequence::new(id);
        piece.encode(timeline, track.id as u64, &mut sequence);
        sequence.compressed()
    };
    parallel::in_order((2..).zip(pieces), encode, |bytes| out.write_all(&bytes))
}

/// It is not compressed, so that the file can be recognised by its first bytes.
fn head(timeline: &Timeline) -> Vec<u8> {
    let mut sequence = Sequence::new(1);
    sequence.describe(TrackDescriptor { uuid: ABOUT_UUID, name: "About".into(), ..<_>::default() });
    sequence.title(ABOUT.0, ABOUT.1);
    timeline.with_about(|arguments| sequence.arguments(arguments));
    sequence.emit(proto::TYPE_INSTANT, ABOUT_UUID, 0);
    sequence.describe(TrackDescriptor {
        uuid: ROOT_UUID,
        process_ordering: proto::ORDERING_EXPLICIT,
        thread_ordering: proto::ORDERING_EXPLICIT,
        ..<_>::default()
    });
    for (place, process) in (0..).zip(&timeline.processes) {
        sequence.describe(TrackDescriptor {
            uuid: PROCESS_UUIDS + process.pid as u64,
            process: Some(ProcessDescriptor {
                pid: Some(process.pid),
                process_name: process.name.clone().into(),
            }),
            sibling_order_rank: Some(place),
            ..<_>::default()
        });
        for (place, track) in (0..).zip(&process.tracks) {
            sequence.describe(descriptor(process, track, place));
        }
    }
    sequence.plain()
}

fn descriptor(process: &Process, track: &Track, place: i32) -> TrackDescriptor {
    let (uuid, name) = (track.id as u64, track.name.clone().into());
    let common = TrackDescriptor { uuid, sibling_order_rank: Some(place), ..<_>::default() };
    match track.content {
        Content::Slices(_) => {
            let thread = ThreadDescriptor {
                pid: Some(process.pid),
                tid: Some(track.id.into()),
                thread_name: name,
            };
            TrackDescriptor { thread: Some(thread), ..common }
        }
        Content::Counter { unit, .. } => TrackDescriptor {
            name,
            parent_uuid: Some(PROCESS_UUIDS + process.pid as u64),
            counter: Some(CounterDescriptor {
                unit_name: unit.unwrap_or_default().into(),
                ..<_>::default()
            }),
            ..common
        },
    }
}

enum Piece<'a> {
    Edges(Vec<(i64, Edge<Slice>)>),
    Readings(&'a [(i64, f64)]),
}

fn pieces<'a>(
    timeline: &'a Timeline,
    track: &'a Track,
) -> impl Iterator<Item = (&'a Track, Piece<'a>)> {
    let (slices, readings): (&[_], &[_]) = match &track.content {
        Content::Slices(slices) => (slices, &[]),
        Content::Counter { readings, .. } => (&[], readings),
    };
    let mut edges = lanes::edges(slices, |slice| slice.span(&timeline.export, &timeline.frames));
    let of_slices = iter::from_fn(move || {
        let piece: Vec<_> = edges.by_ref().take(EVENTS_PER_PIECE).collect();
        (!piece.is_empty()).then_some(Piece::Edges(piece))
    });
    iter::repeat(track).zip(of_slices.chain(readings.chunks(EVENTS_PER_PIECE).map(Piece::Readings)))
}

impl Piece<'_> {
    fn encode(self, timeline: &Timeline, track: u64, sequence: &mut Sequence) {
        let mut done = 0;
        match self {
            Self::Edges(edges) => {
                for (time, edge) in edges {
                    let kind = match edge {
                        Edge::Enter(slice) => {
                            prepare(timeline, slice, sequence);
                            done += 1;
                            proto::TYPE_SLICE_BEGIN
                        }
                        Edge::Leave(_) => proto::TYPE_SLICE_END,
                    };
                    sequence.emit(kind, track, timeline.since_origin(time));
                }
            }
            Self::Readings(readings) => {
                for &(time, value) in readings {
                    sequence.counter_value(value);
                    sequence.emit(proto::TYPE_COUNTER, track, timeline.since_origin(time));
                    done += 1;
                }
            }
        }
        timeline.export.progress.advance(done);
    }
}

/// An arrow ends its flow, so a graph launch starts one flow for each of its ops.
fn prepare(timeline: &Timeline, slice: Slice, sequence: &mut Sequence) {
    let (name, category) = timeline.title(slice);
    sequence.title(&name, category);
    timeline.with_arguments(slice, |arguments| sequence.arguments(arguments));
    let flow_of = |op: u32| u64::from(op) + 1;
    match slice {
        Slice::Op(op) if arrow_to(timeline.export.trace, op).is_some() => {
            sequence.end_flow(flow_of(op))
        }
        Slice::Call(call) => {
            timeline.arrows_from(call).iter().for_each(|&(_, op)| sequence.begin_flow(flow_of(op)));
        }
        _ => {}
    }
}
