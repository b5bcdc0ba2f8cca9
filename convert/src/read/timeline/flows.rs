//! Arrows between slices, which say what launched an op.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rtl_model::Link;

use super::Slices;
use super::meaning::TrackMeaning;
use crate::read::builder::Builder;
use crate::read::chunks::Chunks;

#[derive(Clone, Copy)]
pub(in crate::read) enum FlowId {
    /// Unique in the file.
    Global(u64),
    /// Unique in a process.
    Correlation(i64),
    /// XLA's, which is unique on a host.
    Launch(i64),
}

impl FlowId {
    /// Ties the ops of one of our exports to their marker, where no call does.
    pub(super) fn of_marker(name: &[u8], start: i64) -> Self {
        Self::Global(FixedState::default().hash_one((name, start)))
    }
}

/// What a slice became.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Op(u32),
    Call(u32),
    Marker(u32),
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    File,
    Process,
    Host,
}

/// A flow, and a slice that it passes through.
struct Member {
    id: i64,
    scope: Scope,
    slice: u32,
}

impl Member {
    fn new(flow: FlowId, slice: u32) -> Self {
        let (scope, id) = match flow {
            FlowId::Global(id) => (Scope::File, id.cast_signed()),
            FlowId::Correlation(id) => (Scope::Process, id),
            FlowId::Launch(id) => (Scope::Host, id),
        };
        Self { id, scope, slice }
    }

    /// What the members of one flow have in common.
    fn flow(&self, slices: &Slices, places: &[TrackMeaning]) -> (Scope, i64, Option<i64>) {
        let place = || &places[slices.get(self.slice as usize).track as usize];
        let owner = match self.scope {
            Scope::File => None,
            Scope::Process => Some(place().pid),
            Scope::Host => place().xla_host.as_ref().map(|it| it.place.into()),
        };
        (self.scope, self.id, owner)
    }
}

/// A flow, and the track and time of a slice that it passes through.
type Point = (FlowId, u32, i64);

#[derive(Default)]
pub(in crate::read) struct Flows {
    members: Chunks<Member>,
    points: Vec<Point>,
}

pub(super) struct SortedFlows {
    /// By flow, and then by start.
    members: Vec<Member>,
    points: Vec<Point>,
}

/// Some writers cut the times of arrows down to whole microseconds.
const POINT_SLACK_NS: i64 = 999;
/// How many slices may lie between a point and the start of the one around it.
const MAX_SLICES_BACK: usize = 64;

impl Flows {
    pub(in crate::read) fn join(&mut self, flow: FlowId, slice: usize) {
        self.members.push(Member::new(flow, slice as u32));
    }

    pub(in crate::read) fn pass(&mut self, flow: FlowId, track: u32, time: i64) {
        self.points.push((flow, track, time));
    }

    pub(super) fn sorted(self, slices: &Slices, places: &[TrackMeaning]) -> SortedFlows {
        let mut flows = SortedFlows { members: self.members.into_vec(), points: self.points };
        flows.sort(slices, places);
        flows
    }
}

impl SortedFlows {
    fn sort(&mut self, slices: &Slices, places: &[TrackMeaning]) {
        let key = |it: &Member| (it.flow(slices, places), slices.get(it.slice as usize).start);
        self.members.sort_by(|a, b| {
            (a.scope, a.id).cmp(&(b.scope, b.id)).then_with(|| key(a).cmp(&key(b)))
        });
    }

    /// Gives each op the call in its flow, or else the marker.
    pub(super) fn link(
        mut self,
        slices: &Slices,
        places: &[TrackMeaning],
        made: &[Row],
        rows: &mut Builder,
    ) {
        if !self.points.is_empty() {
            self.bind_points(slices, made, rows);
            self.sort(slices, places);
        }
        for flow in self.members.chunk_by(|a, b| a.flow(slices, places) == b.flow(slices, places)) {
            let in_order = || flow.iter().map(|member| made[member.slice as usize]);
            // An op may seem to start before its launch. And an id may be used again later.
            let mut source = in_order().find(|row| matches!(row, Row::Call(_) | Row::Marker(_)));
            for row in in_order() {
                match (row, source) {
                    (Row::Call(_) | Row::Marker(_), _) => source = Some(row),
                    (Row::Op(op), Some(Row::Call(call))) => {
                        rows.ops[op as usize].call = Link::to(call as usize)
                    }
                    (Row::Op(op), Some(Row::Marker(marker))) => {
                        rows.ops[op as usize].marker = Link::to(marker as usize);
                    }
                    _ => {}
                }
            }
        }
    }

    fn bind_points(&mut self, slices: &Slices, made: &[Row], rows: &Builder) {
        let mut order: Vec<_> = slices
            .iter()
            .zip(0_u32..)
            .map(|(slice, place)| (slice.track, slice.start, place))
            .collect();
        order.retain(|&(.., place)| !matches!(made[place as usize], Row::None));
        order.sort_unstable();
        for &(flow, track, time) in &self.points {
            let latest = time.saturating_add(if time % 1000 == 0 { POINT_SLACK_NS } else { 0 });
            let begun =
                &order[..order.partition_point(|&(on, start, _)| (on, start) <= (track, latest))];
            let nearby =
                begun.iter().rev().take(MAX_SLICES_BACK).take_while(|&&(on, ..)| on == track);
            let around = nearby
                .map(|&(.., place)| place)
                .filter(|&place| slices.get(place as usize).end >= time);
            let fit = |&place: &u32| {
                let slice = slices.get(place as usize);
                let launches = ["Launch", "Memcpy", "Memset"]
                    .iter()
                    .any(|verb| rows.str(slice.name).contains(verb));
                (!launches, slice.start.abs_diff(time))
            };
            self.members.extend(around.min_by_key(fit).map(|slice| Member::new(flow, slice)));
        }
    }
}
