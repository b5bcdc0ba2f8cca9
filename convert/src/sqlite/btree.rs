//! Finds the leaves of a table by reading only its interior pages.

use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::Error;
use super::pages::{HEADER_BYTES, Pages, u16_at, u32_at};
use super::record::varint;

const TABLE_INTERIOR: u8 = 0x05;
pub(super) const TABLE_LEAF: u8 = 0x0d;

/// A page, and the rowids that its parents allow it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub(super) page: u32,
    pub(super) first: i64,
    pub(super) last: i64,
}

#[derive(Default)]
pub(super) struct Tree {
    /// In rowid order.
    pub(super) leaves: Vec<Leaf>,
    /// The rowids below pages that a cut file has lost, if those may be interior pages.
    pub(super) gaps: Vec<RangeInclusive<i64>>,
}

/// Where the b-tree header of a page starts.
pub(super) fn header_offset(page: u32) -> usize {
    if page == 1 { HEADER_BYTES } else { 0 }
}

/// The leaves below `root` that may hold any of `rowids`.
pub(super) fn walk(pages: &Pages, root: u32, rowids: &RangeInclusive<i64>) -> Result<Tree, Error> {
    let mut tree = Tree::default();
    let mut buffer = Vec::new();
    let mut seen = HashSet::default();
    let mut level = vec![Leaf { page: root, first: i64::MIN, last: i64::MAX }];
    // All leaves are at one depth, so one page tells what a whole level holds.
    while !level.is_empty() && !holds_leaves(pages, &level, &mut buffer)? {
        let mut below = Vec::new();
        for node in level {
            let bytes = pages.read(node.page, &mut buffer)?;
            let Some(children) = children(node, bytes).filter(|_| seen.insert(node.page)) else {
                pages.damaged(node.page, "is not a valid page of its table")?;
                tree.gaps.push(node.first..=node.last);
                continue;
            };
            let wanted =
                |child: &Leaf| child.first <= *rowids.end() && child.last >= *rowids.start();
            below.extend(children.into_iter().filter(wanted));
        }
        level = below;
    }
    for leaf in level {
        if pages.contains(leaf.page) {
            tree.leaves.push(leaf);
        } else {
            pages.damaged(leaf.page, "lies outside the file")?;
        }
    }
    Ok(tree)
}

/// Each of some evenly spread paths to a leaf gives the rows of a tree in which all were like it.
pub(super) fn estimate_rows(pages: &Pages, root: u32) -> u64 {
    const PATHS: u32 = 48;
    /// SQLite's own limit.
    const MAX_DEPTH: usize = 20;
    let mut buffer = Vec::new();
    let along = |mut place: f64| {
        let (mut node, mut like_it) = (Leaf { page: root, first: i64::MIN, last: i64::MAX }, 1.0);
        for _ in 0..MAX_DEPTH {
            let (bytes, header) =
                (pages.read(node.page, &mut buffer).ok()?, header_offset(node.page));
            if bytes.get(header) == Some(&TABLE_LEAF) {
                return Some(like_it * u16_at(bytes, header + 3)? as f64);
            }
            let children = children(node, bytes)?;
            let among = place * children.len() as f64;
            (node, place) = (*children.get(among as usize)?, among.fract());
            like_it *= children.len() as f64;
        }
        None
    };
    let places = (0..PATHS).map(|path| (f64::from(path) + 0.37) / f64::from(PATHS));
    (places.filter_map(along).sum::<f64>() / f64::from(PATHS)) as u64
}

fn holds_leaves(pages: &Pages, level: &[Leaf], buffer: &mut Vec<u8>) -> Result<bool, Error> {
    let Some(node) = level.iter().find(|node| pages.contains(node.page)) else { return Ok(false) };
    Ok(pages.read(node.page, buffer)?.get(header_offset(node.page)) == Some(&TABLE_LEAF))
}

/// `None` unless `bytes` is an interior page whose keys ascend within the bounds of `node`.
fn children(node: Leaf, bytes: &[u8]) -> Option<Vec<Leaf>> {
    let header = header_offset(node.page);
    if *bytes.get(header)? != TABLE_INTERIOR {
        return None;
    }
    let mut children = Vec::new();
    let mut first = node.first;
    for index in 0..u16_at(bytes, header + 3)? {
        let cell = u16_at(bytes, header + 12 + 2 * index)?;
        let last = varint(bytes, cell + 4)?.0 as i64;
        if !(first..=node.last).contains(&last) {
            return None;
        }
        children.push(Leaf { page: u32_at(bytes, cell)?, first, last });
        first = last.saturating_add(1);
    }
    children.push(Leaf { page: u32_at(bytes, header + 8)?, first, last: node.last });
    Some(children)
}
