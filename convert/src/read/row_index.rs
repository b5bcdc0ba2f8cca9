//! Finds rows by id in tables whose ids ascend, as a b-tree's do.

use rtl_model::Link;

/// Stores runs of consecutive ids, so it is tiny for most tables and indifferent to large gaps.
#[derive(Default)]
pub(super) struct RowIndex {
    runs: Vec<Run>,
    rows: u32,
}

#[derive(Clone, Copy)]
struct Run {
    id: i64,
    row: u32,
    length: u32,
}

impl Run {
    #[inline]
    fn find(&self, id: i64) -> Option<usize> {
        let offset = id.wrapping_sub(self.id) as u64;
        (offset < self.length.into()).then(|| self.row as usize + offset as usize)
    }
}

impl RowIndex {
    /// Adds the next row of a chunk. Chunks must be joined before rows are looked for.
    #[inline]
    pub(super) fn push(&mut self, id: i64) {
        self.extend(id, 1);
    }

    #[inline]
    fn extend(&mut self, id: i64, length: u32) {
        match self.runs.last_mut() {
            Some(last) if last.id.checked_add(last.length.into()) == Some(id) => {
                last.length = last.length.wrapping_add(length);
            }
            _ => self.runs.push(Run { id, row: self.rows, length }),
        }
        self.rows = self.rows.wrapping_add(length);
    }

    /// One index of all the rows of `chunks`, whose ids need not ascend.
    pub(super) fn join(chunks: impl IntoIterator<Item = Self>) -> Self {
        let chunks = Vec::from_iter(chunks);
        let runs = chunks.iter().map(|chunk| chunk.runs.len()).sum();
        let mut all = Self { runs: Vec::with_capacity(runs), rows: 0 };
        for run in chunks.into_iter().flat_map(|chunk| chunk.runs) {
            all.extend(run.id, run.length);
        }
        all.runs.sort_by_key(|run| run.id);
        all
    }

    pub(super) fn len(&self) -> usize {
        self.rows as usize
    }

    /// The id of the first row, and how many rows count up from it: usually all.
    pub(super) fn leading_ids(&self) -> (i64, u64) {
        let first = self.runs.first().filter(|run| run.row == 0);
        first.map_or((0, 0), |run| (run.id, run.length.into()))
    }

    /// Makes every id lead to one row only, and returns how many rows lose theirs to another.
    pub(super) fn drop_repeats(&mut self) -> u64 {
        let (mut repeats, mut next_free) = (0, i128::MIN);
        self.runs.retain_mut(|run| {
            let end = i128::from(run.id) + i128::from(run.length);
            let taken = next_free.clamp(run.id.into(), end) - i128::from(run.id);
            next_free = next_free.max(end);
            repeats += taken as u64;
            run.id = run.id.wrapping_add(taken as i64);
            run.row += taken as u32;
            run.length -= taken as u32;
            run.length > 0
        });
        repeats
    }

    /// `cursor` remembers the last place, near which the next id usually lies.
    #[inline]
    pub(super) fn find(&self, id: i64, cursor: &mut usize) -> Link {
        match self.runs.get(*cursor).and_then(|run| run.find(id)) {
            Some(row) => Link::to(row),
            None => self.search(id, cursor),
        }
    }

    fn search(&self, id: i64, cursor: &mut usize) -> Link {
        let is_place = |place: usize| {
            self.runs.get(place).is_some_and(|run| run.id <= id)
                && self.runs.get(place + 1).is_none_or(|next| next.id > id)
        };
        let near = (*cursor..*cursor + 2).find(|&place| is_place(place));
        *cursor =
            near.unwrap_or_else(|| self.runs.partition_point(|run| run.id <= id).saturating_sub(1));
        self.runs.get(*cursor).and_then(|run| run.find(id)).into()
    }
}

/// Finds rows by their place in a table that is kept in chunks.
pub(super) struct ChunkedRows<'table, Row> {
    chunks: &'table [Vec<Row>],
    /// How many rows lie before each chunk.
    firsts: Vec<usize>,
}

impl<'table, Row> ChunkedRows<'table, Row> {
    pub(super) fn of(chunks: &'table [Vec<Row>]) -> Self {
        let first =
            |rows: &mut usize, chunk: &Vec<Row>| Some(std::mem::replace(rows, *rows + chunk.len()));
        Self { chunks, firsts: chunks.iter().scan(0, first).collect() }
    }

    #[inline]
    pub(super) fn get(&self, link: Link) -> Option<&'table Row> {
        let row = link.row()?;
        let chunk = self.firsts.partition_point(|&first| first <= row).checked_sub(1)?;
        self.chunks[chunk].get(row - self.firsts[chunk])
    }
}
