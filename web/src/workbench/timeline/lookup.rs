//! Finds a row by its id, and the ops of a call or a marker, without reading whole columns.

use std::ops::Range;

use rayon::prelude::*;
use rtl_model::{Link, Markers, Trace, pieces};

use super::spans::{Columns, DerivedColumns, Item, Kind};

const ZONE_ROWS: usize = 1 << 12;

/// Stretches of a table, each with the least and the greatest of its values. Ids and links mostly
/// ascend with time, so few stretches can hold a given one.
struct Zones(Vec<(Range<usize>, i64, i64)>);

impl Zones {
    fn of(rows: usize, value: impl Fn(usize) -> Option<i64> + Sync) -> Self {
        let zone = |rows: Range<usize>| {
            let widen = |(least, most): (i64, i64), it: i64| (least.min(it), most.max(it));
            let (least, most) = rows.clone().filter_map(&value).fold((i64::MAX, i64::MIN), widen);
            (rows, least, most)
        };
        Self(Vec::from_iter(pieces(0..rows, ZONE_ROWS)).into_par_iter().map(zone).collect())
    }

    /// Those that may hold a value from `first` to `last`.
    fn around(&self, first: i64, last: i64) -> impl Iterator<Item = Range<usize>> {
        let may_hold =
            self.0.iter().filter(move |(_, least, most)| *least <= last && first <= *most);
        may_hold.map(|(rows, ..)| rows.clone())
    }
}

pub(super) struct Lookup {
    /// Beside [`Kind::ALL`].
    ids: [Zones; 5],
    /// Of the ops, by the row of their call.
    calls: Zones,
    /// Of the ops, by the number of their marker.
    markers: Zones,
    /// For each marker: its number, which the numbers of the markers inside it follow.
    families: Vec<Range<u32>>,
}

/// The ops that a call launched, or that were launched inside a marker.
pub(super) struct Launched {
    pub(super) ops: usize,
    pub(super) total_ns: i64,
    /// The rows of the first few.
    pub(super) first: Vec<usize>,
}

impl Lookup {
    pub(super) fn of(trace: &Trace, derived: &DerivedColumns) -> Self {
        let (ops, families) = (&trace.ops, families(&trace.markers));
        let ids = Kind::ALL.map(|kind| {
            let Columns { id, start, .. } = kind.columns(trace, derived);
            Zones::of(start.len(), |row| Some(id.get(row)))
        });
        let calls = Zones::of(ops.id.len(), |op| number_of_call(ops.call[op]));
        let markers = Zones::of(ops.id.len(), |op| number_of_marker(&families, ops.marker[op]));
        Self { ids, calls, markers, families }
    }

    pub(super) fn row_with_id(&self, kind: Kind, columns: Columns<'_>, id: i64) -> Option<usize> {
        self.ids[kind as usize].around(id, id).flatten().find(|&row| columns.id.get(row) == id)
    }

    /// `item` is a call or a marker. At most `listed` of its ops are named.
    pub(super) fn launched(&self, trace: &Trace, item: Item, listed: usize) -> Launched {
        let ops = &trace.ops;
        if item.kind == Kind::Call {
            let call = item.row as i64;
            let is_own = |op: usize| number_of_call(ops.call[op]) == Some(call);
            return Launched::among(trace, self.calls.around(call, call), is_own, listed);
        }
        let family = &self.families[item.row];
        let (first, last) = (i64::from(family.start), i64::from(family.end) - 1);
        let is_own = |op: usize| {
            number_of_marker(&self.families, ops.marker[op])
                .is_some_and(|it| first <= it && it <= last)
        };
        Launched::among(trace, self.markers.around(first, last), is_own, listed)
    }
}

impl Launched {
    fn among(
        trace: &Trace,
        zones: impl Iterator<Item = Range<usize>>,
        is_own: impl Fn(usize) -> bool + Sync,
        listed: usize,
    ) -> Self {
        let own = |rows: &Range<usize>| rows.clone().filter(|&op| is_own(op));
        let add = |(ops, ns): (usize, i64), op| (ops + 1, ns + trace.ops.duration(op));
        let zones = Vec::from_iter(zones);
        let sums: Vec<_> = zones.par_iter().map(|rows| own(rows).fold((0, 0), add)).collect();
        let with_ops = zones.iter().zip(&sums).filter(|(_, sum)| sum.0 > 0);
        Self {
            ops: sums.iter().map(|sum| sum.0).sum(),
            total_ns: sums.iter().map(|sum| sum.1).sum(),
            first: with_ops.flat_map(|(rows, _)| own(rows)).take(listed).collect(),
        }
    }
}

fn number_of_call(call: Link) -> Option<i64> {
    call.row().map(|call| call as i64)
}

fn number_of_marker(families: &[Range<u32>], marker: Link) -> Option<i64> {
    marker.row().map(|marker| families[marker].start.into())
}

fn families(markers: &Markers) -> Vec<Range<u32>> {
    let mut sizes = vec![1; markers.id.len()];
    for marker in markers.outer_first().rev() {
        if let Some(parent) = markers.parent[marker].row() {
            sizes[parent] += sizes[marker];
        }
    }
    // A family starts as the marker alone, and each child extends it.
    let (mut families, mut next_root) = (vec![0..0; sizes.len()], 0);
    for marker in markers.outer_first() {
        let next = markers.parent[marker].row().map_or(&mut next_root, |it| &mut families[it].end);
        let number = std::mem::replace(next, *next + sizes[marker]);
        families[marker] = number..number + 1;
    }
    families
}
