//! Rows in blocks, so that growing never copies them, and using them up frees them as it goes.

use std::iter::Flatten;
use std::ops::{Index, IndexMut};

const CHUNK_ROWS: usize = 1 << 15;

pub(super) struct Chunks<Row>(Vec<Vec<Row>>);

impl<Row> Default for Chunks<Row> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Row> Chunks<Row> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * CHUNK_ROWS + last.len())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives the row's place.
    #[inline]
    pub(super) fn push(&mut self, row: Row) -> usize {
        let place = self.len();
        if place.is_multiple_of(CHUNK_ROWS) {
            self.0.push(Vec::with_capacity(place.min(CHUNK_ROWS)));
        }
        self.0[place / CHUNK_ROWS].push(row);
        place
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Row> + Clone {
        self.0.iter().flatten()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.0.iter_mut().flatten()
    }

    /// As a [`rtl_model::Part`] holds its tables.
    pub(super) fn into_lists(self) -> Vec<Vec<Row>> {
        self.0
    }

    pub(super) fn into_vec(self) -> Vec<Row> {
        let mut rows = Vec::with_capacity(self.len());
        self.0.into_iter().for_each(|chunk| rows.extend(chunk));
        rows
    }
}

impl<Row> Index<usize> for Chunks<Row> {
    type Output = Row;

    #[inline]
    fn index(&self, place: usize) -> &Row {
        &self.0[place / CHUNK_ROWS][place % CHUNK_ROWS]
    }
}

impl<Row> IndexMut<usize> for Chunks<Row> {
    #[inline]
    fn index_mut(&mut self, place: usize) -> &mut Row {
        &mut self.0[place / CHUNK_ROWS][place % CHUNK_ROWS]
    }
}

impl<Row> Extend<Row> for Chunks<Row> {
    #[inline]
    fn extend<Rows: IntoIterator<Item = Row>>(&mut self, rows: Rows) {
        rows.into_iter().for_each(|row| _ = self.push(row));
    }
}

impl<Row> FromIterator<Row> for Chunks<Row> {
    fn from_iter<Rows: IntoIterator<Item = Row>>(rows: Rows) -> Self {
        let mut chunks = Self::default();
        chunks.extend(rows);
        chunks
    }
}

impl<Row> IntoIterator for Chunks<Row> {
    type Item = Row;
    type IntoIter = Flatten<std::vec::IntoIter<Vec<Row>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().flatten()
    }
}
