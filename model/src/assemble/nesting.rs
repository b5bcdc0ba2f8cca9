//! Which marker lies within which.

use crate::{Link, OpenMarkers};

/// Of the start, end and row of one thread's markers: each row with its parent, and which are open.
pub(super) fn nest(mut markers: Vec<(i64, i64, usize)>) -> (Vec<(usize, Link)>, OpenMarkers) {
    OpenMarkers::sort(&mut markers);
    let mut around: Vec<(i64, usize)> = Vec::new();
    let parents = markers.iter().map(|&(start, end, row)| {
        while around.pop_if(|(outer_end, _)| *outer_end < end || *outer_end <= start).is_some() {}
        let parent = around.last().map(|&(_, outer)| outer);
        around.push((end, row));
        (row, parent.into())
    });
    (parents.collect(), OpenMarkers::new(markers))
}

/// Counts each marker's ancestors. A link that would close a circle is cut.
pub fn depths(parents: &mut [Link]) -> Vec<u32> {
    const UNSEEN: u32 = u32::MAX;
    const ON_PATH: u32 = u32::MAX - 1;
    let mut depths = vec![UNSEEN; parents.len()];
    let mut path = Vec::new();
    for first in 0..parents.len() {
        let mut next = Some(first);
        while let Some(row) = next.filter(|&row| depths[row] == UNSEEN) {
            depths[row] = ON_PATH;
            path.push(row);
            next = parents[row].row();
        }
        while let Some(row) = path.pop() {
            let parent = parents[row].row().filter(|&parent| depths[parent] != ON_PATH);
            parents[row] = parent.into();
            depths[row] = parent.map_or(0, |parent| depths[parent] + 1);
        }
    }
    depths
}

/// The rows of `depths`, the least deep first. Equal ones keep their order.
pub fn by_depth(depths: &[u32]) -> Vec<u32> {
    let mut next = vec![0; depths.iter().max().map_or(0, |&deepest| deepest as usize + 1)];
    depths.iter().for_each(|&depth| next[depth as usize] += 1);
    next.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    let mut rows = vec![0; depths.len()];
    for (row, &depth) in (0..).zip(depths) {
        rows[next[depth as usize]] = row;
        next[depth as usize] += 1;
    }
    rows
}
