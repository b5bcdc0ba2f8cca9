//! Finds the rows of a cut file that no table leads to any more.
//!
//! A table that grows gets new interior pages at the end of the file, so a cut can take the parents
//! of leaves that are themselves whole. Such a leaf goes to a table only if it fits no other.

use std::ops::RangeInclusive;

use super::btree::{self, Leaf, Tree};
use super::leaf::{Cell, cell_pointers};
use super::pages::{Pages, u32_at};
use super::record::{self, Field, PADDING};
use super::schema::{Affinity, Column, Storage};
use super::{ALL_ROWS, Row, Table, Value};

/// The orphaned leaves of each of `tables`; nothing where they cannot be told from other pages.
pub(super) fn find(pages: &Pages, tables: &[Table]) -> Vec<Vec<Leaf>> {
    orphans_by_table(pages, tables).unwrap_or_default()
}

fn orphans_by_table(pages: &Pages, tables: &[Table]) -> Option<Vec<Vec<Leaf>>> {
    let walk = |root| btree::walk(pages, root, &ALL_ROWS).ok();
    let tree =
        |table: &Table| if table.has_rowid { walk(table.root) } else { Some(Tree::default()) };
    let trees: Vec<Tree> = tables.iter().map(tree).collect::<Option<_>>()?;
    let listing = walk(1)?;
    // Without the whole list of tables, a leaf might belong to one that we do not know.
    if !covers_all_rows(&listing) || trees.iter().all(|tree| tree.gaps.is_empty()) {
        return None;
    }
    let mut accounted = vec![false; pages.count() as usize + 1];
    let leaves = trees.iter().chain([&listing]).flat_map(|tree| &tree.leaves);
    for page in leaves.map(|leaf| leaf.page).chain(free_pages(pages)?) {
        accounted.get_mut(page as usize).into_iter().for_each(|seen| *seen = true);
    }

    let mut found = vec![Vec::new(); tables.len()];
    let mut buffer = Vec::new();
    for page in (2..=pages.count()).filter(|&page| !accounted[page as usize]) {
        let length = pages.read(page, &mut buffer).ok()?.len();
        buffer.extend([0; PADDING]);
        let Some(orphan) = Orphan::read(page, &buffer, length) else { continue };
        let mut owners = (0..tables.len()).filter(|&at| orphan.fits(&tables[at], &trees[at].gaps));
        if let (Some(owner), None) = (owners.next(), owners.next()) {
            found[owner].push(orphan.leaf);
        }
    }
    for leaves in &mut found {
        leaves.sort_by_key(|leaf| leaf.first);
        if leaves.windows(2).any(|pair| pair[0].last >= pair[1].first) {
            leaves.clear();
        }
    }
    Some(found)
}

fn covers_all_rows(tree: &Tree) -> bool {
    let leaves = &tree.leaves;
    leaves.first().is_some_and(|leaf| leaf.first == i64::MIN)
        && leaves.last().is_some_and(|leaf| leaf.last == i64::MAX)
        && leaves.windows(2).all(|pair| pair[0].last.checked_add(1) == Some(pair[1].first))
}

/// Free pages may still hold deleted rows. `None` if the list of them is cut too.
fn free_pages(pages: &Pages) -> Option<Vec<u32>> {
    let (mut trunk, count) = pages.free_list();
    let (mut free, mut buffer) = (Vec::new(), Vec::new());
    while trunk != 0 && free.len() <= pages.count() as usize {
        let page = pages.read(trunk, &mut buffer).ok()?;
        free.push(trunk);
        for index in 0..u32_at(page, 4)? as usize {
            free.push(u32_at(page, 8 + 4 * index)?);
        }
        trunk = u32_at(page, 0)?;
    }
    (free.len() == count as usize).then_some(free)
}

struct Orphan<'page> {
    leaf: Leaf,
    padded: &'page [u8],
    /// The cells that lie wholly within the page. Never empty.
    cells: Vec<Cell>,
}

impl<'page> Orphan<'page> {
    fn read(number: u32, padded: &'page [u8], length: usize) -> Option<Self> {
        let page = &padded[..length];
        let pointers = cell_pointers(number, page)?;
        let mut cells: Vec<_> = pointers.iter().filter_map(|&at| Cell::read(page, at)).collect();
        let leaf = Leaf { page: number, first: cells.first()?.rowid, last: cells.last()?.rowid };
        cells.retain(|cell| cell.at + cell.length <= length);
        (leaf.first <= leaf.last && !cells.is_empty()).then_some(Self { leaf, padded, cells })
    }

    /// Whether `table` has lost these rowids, and the rows look like its own.
    fn fits(&self, table: &Table, gaps: &[RangeInclusive<i64>]) -> bool {
        let mut fields = vec![Field::default(); table.columns.len()];
        let holds = |gap: &RangeInclusive<i64>| {
            gap.contains(&self.leaf.first) && gap.contains(&self.leaf.last)
        };
        gaps.iter().any(holds)
            && self.cells.iter().all(|cell| {
                let bytes = &self.padded[cell.at..];
                record::parse(bytes, cell.length, &mut fields) == Some(fields.len())
                    && looks_like(table, &Row { rowid: cell.rowid, bytes, fields: &fields })
            })
    }
}

fn looks_like(table: &Table, row: &Row) -> bool {
    table.columns.iter().zip(0..).all(|(definition, index)| {
        let Column { place, affinity } = definition.column;
        match row.value(Column { place: Storage(index), affinity }) {
            Value::Null => true,
            _ if place == Storage::ROWID => false,
            Value::Integer(_) | Value::Real(_) => affinity != Affinity::Text,
            Value::Text(_) | Value::Blob(_) => {
                !matches!(affinity, Affinity::Integer | Affinity::Real)
            }
        }
    })
}
