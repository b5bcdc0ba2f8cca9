//! rocm-trace-lite's markers, which have no thread. A marker's `roctxId` is issued when it opens,
//! its row is written when it closes, and an op carries the id of the innermost open marker.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rtl_model::{IdIndex, Link, MarkerRow, OpRow, UNKNOWN};

use super::exported::PartNote;
use super::ops::{Chunk, Markers, Ops};
use super::tally::{Fault, Tally};

/// Moves the markers among `ops` to the end of `all`, and links ops to them. If there are any, it
/// sets the parents of all markers, and returns true.
pub(super) fn connect(
    ops: &mut Ops,
    all: &mut Vec<Vec<MarkerRow>>,
    parts: &[PartNote],
    tally: &mut Tally,
) -> bool {
    let Markers { rows: mut markers, roctx_ids: ids, parents: parent_ids } =
        std::mem::take(&mut ops.markers);
    let files = merged_files(&mut markers, parts);
    for ids in files.iter().map(|rows| &ids[rows.clone()]) {
        if ops.has_roctx_ids && ids.iter().any(|&id| id != 0) {
            tally.count_many(Fault::MarkerIdLost, ids.iter().filter(|&&id| id == 0).count() as u64);
        }
    }
    let rows_before = all.iter().map(Vec::len).sum();
    let nested = |ids_repeat: bool| {
        let of_file = |rows: &Range<usize>| {
            let (first, rows) = (rows.start, rows.clone());
            let found = parents(&markers[rows.clone()], &ids[rows], ids_repeat);
            found.into_iter().map(move |parent| parent.shifted(first))
        };
        Vec::from_iter(files.iter().flat_map(of_file))
    };
    let link = || {
        let finder = Finder::new(&markers, &ids, rows_before);
        (ops.chunks.par_iter_mut().map(|chunk| finder.link(chunk)).sum::<u64>(), finder)
    };
    // Ids seldom repeat, so the nesting need not wait to hear whether they do.
    let ((dangling, finder), guess) =
        rayon::join(link, || (!ops.has_parents).then(|| nested(false)));
    let parents = match guess {
        None => parent_ids.iter().map(|&id| finder.index.find(id)).collect(),
        Some(_) if finder.reuses() > 0 => nested(true),
        Some(parents) => parents,
    };
    tally.count_many(Fault::MarkerIdReused, finder.reuses());
    tally.count_many(Fault::DanglingLink, dangling);
    if markers.is_empty() {
        return false;
    }
    markers
        .iter_mut()
        .zip(parents)
        .for_each(|(marker, to)| marker.parent = to.shifted(rows_before));
    *all = vec![nest_by_thread(all.concat()), markers];
    true
}

/// The rows that came from each merged file, or else all as one. Gives them that file's process.
fn merged_files(markers: &mut [MarkerRow], parts: &[PartNote]) -> Vec<Range<usize>> {
    let part_of = |marker: &MarkerRow| parts.partition_point(|part| part.first_id <= marker.id);
    let mut end = 0;
    let files = markers.chunk_by_mut(|one, next| part_of(one) == part_of(next)).map(|file| {
        if let Some(pid) = parts[..part_of(&file[0])].last().and_then(|part| part.pid) {
            file.iter_mut().filter(|it| it.pid == UNKNOWN).for_each(|marker| marker.pid = pid);
        }
        end += file.len();
        end - file.len()..end
    });
    files.collect()
}

/// Finds a marker by its `roctxId`.
struct Finder<'markers> {
    markers: &'markers [MarkerRow],
    index: IdIndex,
    /// The rows of each id that several markers have, ascending.
    shared: HashMap<i64, Vec<usize>>,
    rows_before: usize,
}

impl<'markers> Finder<'markers> {
    fn new(markers: &'markers [MarkerRow], ids: &[i64], rows_before: usize) -> Self {
        let index = IdIndex::new(ids.iter().copied());
        let mut shared = HashMap::<i64, Vec<usize>>::default();
        for (row, &id) in ids.iter().enumerate() {
            if id != 0 && (index.find(id) != Link::to(row) || shared.contains_key(&id)) {
                shared.entry(id).or_default().push(row);
            }
        }
        Self { markers, index, shared, rows_before }
    }

    fn reuses(&self) -> u64 {
        self.shared.values().map(|rows| rows.len() as u64 - 1).sum()
    }

    /// Returns how many ops name a marker that is not there.
    fn link(&self, chunk: &mut Chunk) -> u64 {
        let mut links = std::mem::take(&mut chunk.op_markers);
        links.resize(chunk.ops.count(), Link::NONE);
        let ops = if self.shared.is_empty() { Vec::new() } else { chunk.ops.rows().collect() };
        let (mut dangling, mut end) = (0, links.len());
        for (first, id) in std::mem::take(&mut chunk.op_roctx_ids).into_iter().rev() {
            let rows = first..end;
            end = first;
            if id == 0 {
                continue;
            }
            match (self.shared.get(&id), self.index.find(id).shifted(self.rows_before)) {
                (Some(shared), _) => rows.for_each(|op| links[op] = self.nearest(shared, &ops[op])),
                (None, Link::NONE) => dangling += rows.len() as u64,
                (None, marker) => links[rows].fill(marker),
            }
        }
        chunk.ops.set_markers(&links);
        dangling
    }

    /// Of the markers written just before and after `op`, the nearer one that opened before it ran.
    fn nearest(&self, rows: &[usize], op: &OpRow) -> Link {
        let after = rows.partition_point(|&row| self.markers[row].id < op.id);
        let neighbours = rows[after.saturating_sub(1)..].iter().take(2).copied();
        let distance = |&row: &usize| {
            let marker = &self.markers[row];
            (marker.start > op.start, marker.id.abs_diff(op.id))
        };
        Link::from(neighbours.min_by_key(distance)).shifted(self.rows_before)
    }
}

fn encloses(outer: &MarkerRow, inner: &MarkerRow) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn parents(markers: &[MarkerRow], ids: &[i64], ids_repeat: bool) -> Vec<Link> {
    let mut parents = vec![Link::NONE; markers.len()];
    let without: Vec<_> = (0..ids.len()).filter(|&row| ids[row] == 0).collect();
    nest_by_closing(markers, &without, &mut parents);
    // Processes and recordings follow one another in the file, and each issues an id only once.
    let mut issued = HashSet::default();
    let mut recording = Vec::with_capacity(ids.len() - without.len());
    for row in (0..ids.len()).filter(|&row| ids[row] != 0) {
        if ids_repeat && !issued.insert(ids[row]) {
            nest_by_id(markers, ids, &recording, &mut parents);
            recording.clear();
            issued = HashSet::from_iter([ids[row]]);
        }
        recording.push(row);
    }
    nest_by_id(markers, ids, &recording, &mut parents);
    parents
}

/// The parent is the enclosing marker with the greatest smaller id. It also closes later, which
/// keeps apart the equal spans of different threads, in files whose rows show the order of closing.
fn nest_by_id(markers: &[MarkerRow], ids: &[i64], rows: &[usize], parents: &mut [Link]) {
    let shows_closing = !rows.is_sorted_by_key(|&row| ids[row]);
    // No two of them share an id, so the index has all, and is far quicker than sorting.
    let mut by_id = IdIndex::new(rows.iter().map(|&row| ids[row])).ascending();
    by_id.iter_mut().for_each(|place| *place = rows[*place]);
    nest(&by_id, parents, |outer, inner| {
        encloses(&markers[outer], &markers[inner]) && (outer > inner || !shows_closing)
    });
}

/// Without ids, only the order of closing is left: backwards, parents come before their children.
fn nest_by_closing(markers: &[MarkerRow], rows: &[usize], parents: &mut [Link]) {
    // Time starts again where the next process's rows begin.
    for process in rows.chunk_by(|&row, &next| markers[next].end >= markers[row].start) {
        let backwards: Vec<_> = process.iter().rev().copied().collect();
        nest(&backwards, parents, |outer, inner| encloses(&markers[outer], &markers[inner]));
    }
}

/// For the markers of `rocpd_api` in a file that has both kinds.
fn nest_by_thread(mut markers: Vec<MarkerRow>) -> Vec<MarkerRow> {
    let thread = |row: usize| (markers[row].pid, markers[row].tid);
    let mut rows: Vec<_> = (0..markers.len()).collect();
    rows.sort_by_key(|&row| (thread(row), markers[row].start, Reverse(markers[row].end)));
    let mut parents = vec![Link::NONE; markers.len()];
    nest(&rows, &mut parents, |outer, inner| {
        thread(outer) == thread(inner) && encloses(&markers[outer], &markers[inner])
    });
    markers.iter_mut().zip(parents).for_each(|(marker, parent)| marker.parent = parent);
    markers
}

/// Gives each of `rows` the nearest earlier one that `holds` it.
fn nest(rows: &[usize], parents: &mut [Link], holds: impl Fn(usize, usize) -> bool) {
    let mut open = Vec::new();
    for &row in rows {
        while open.pop_if(|outer| !holds(*outer, row)).is_some() {}
        parents[row] = open.last().copied().into();
        open.push(row);
    }
}
