use foldhash::HashMap;

use crate::Link;

/// Finds a row by the id that its file gave it. Of rows that share an id, the last is found.
#[derive(Debug)]
pub struct IdIndex(Layout);

#[derive(Debug)]
enum Layout {
    /// Files number their rows almost without gaps, so this is the usual case.
    Dense {
        first: i64,
        rows: Vec<Link>,
    },
    Sparse(HashMap<i64, Link>),
}

/// A dense table may have this many slots for each id before a hash map is smaller.
const MAX_SLOTS_PER_ID: u64 = 8;

impl IdIndex {
    /// `ids` gives the id of each row, in order.
    pub fn new(ids: impl Iterator<Item = i64> + Clone) -> Self {
        let (count, first, last) =
            ids.clone().fold((0, i64::MAX, i64::MIN), |(count, first, last), id| {
                (count + 1, first.min(id), last.max(id))
            });
        let numbered = ids.enumerate().map(|(row, id)| (id, Link::to(row)));
        if last.abs_diff(first) >= count * MAX_SLOTS_PER_ID {
            return Self(Layout::Sparse(numbered.collect()));
        }
        let mut rows = vec![Link::NONE; last.abs_diff(first) as usize + 1];
        numbered.for_each(|(id, row)| rows[id.abs_diff(first) as usize] = row);
        Self(Layout::Dense { first, rows })
    }

    /// The rows that can be found, in the order of their ids.
    pub fn ascending(&self) -> Vec<usize> {
        match &self.0 {
            Layout::Dense { rows, .. } => rows.iter().filter_map(|row| row.row()).collect(),
            Layout::Sparse(rows) => {
                let mut rows = Vec::from_iter(rows);
                rows.sort_unstable_by_key(|&(&id, _)| id);
                rows.into_iter().filter_map(|(_, row)| row.row()).collect()
            }
        }
    }

    #[inline]
    pub fn find(&self, id: i64) -> Link {
        match &self.0 {
            Layout::Dense { first, rows } => rows.get(id.wrapping_sub(*first) as usize),
            Layout::Sparse(rows) => rows.get(&id),
        }
        .copied()
        .unwrap_or_default()
    }
}
