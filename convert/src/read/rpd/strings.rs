//! `rocpd_string` and `rocpd_ustring`. What a string means is worked out once, not for each row.

use std::borrow::Cow;

use rtl_model::{OpKind, TextId, TextPool};

use super::tally::{Fault, Tally};
use super::vocabulary::{Call, kind_of_name, kind_of_type};
use super::{File, id_column};
use crate::read::row_index::RowIndex;
use crate::sqlite::{Column, Error, Row, Table};

/// A string, and its meaning in each place where it may be used. The default is no string.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    /// None if the string is empty.
    pub(super) text: TextId,
    pub(super) as_op_type: OpKind,
    pub(super) as_op_name: OpKind,
    pub(super) as_call: Call,
}

pub(super) struct Strings {
    index: RowIndex,
    /// [`RowIndex::leading_ids`], which need no search.
    leading: (i64, u64),
    entries: Vec<Entry>,
    /// The ids of the names that say how a launch was recorded, or that a row is a marker.
    pub(super) notable: Vec<(i64, Call)>,
    pub(super) largest_id: i64,
}

#[derive(Default)]
struct Chunk {
    index: RowIndex,
    text: String,
    /// Each with the length of its text, which is not yet in the pool.
    entries: Vec<(Entry, usize)>,
    notable: Vec<(i64, Call)>,
    largest_id: i64,
    tally: Tally,
}

impl Chunk {
    fn add(&mut self, row: &Row, id: Column, string: Column) {
        let Some(id) = row.integer(id) else { return self.tally.count(Fault::UnusableRow) };
        let text = self.tally.text(row, string).unwrap_or(Cow::Borrowed(""));
        let entry = Entry {
            text: TextId::NONE,
            as_op_type: kind_of_type(&text),
            as_op_name: kind_of_name(&text),
            as_call: Call::of(&text),
        };
        if let Call::HipWorkItemLaunch
        | Call::GraphLaunch
        | Call::RocprofilerOverhead
        | Call::Marker = entry.as_call
        {
            self.notable.push((id, entry.as_call));
        }
        self.largest_id = self.largest_id.max(id);
        self.index.push(id);
        self.text.push_str(&text);
        self.entries.push((entry, text.len()));
    }
}

impl Strings {
    pub(super) fn read(
        file: File,
        table: &Table,
        pool: &mut TextPool,
        tally: &mut Tally,
    ) -> Result<Self, Error> {
        let (id, string) = (id_column(table), table.column("string"));
        let chunks =
            file.scan(table, |_| Chunk::default(), |chunk, row| chunk.add(row, id, string))?;
        let (mut indexes, mut entries, mut notable) = (Vec::new(), Vec::new(), Vec::new());
        let largest_id = chunks.iter().map(|chunk| chunk.largest_id).max().unwrap_or(0);
        for chunk in chunks {
            let mut rest = chunk.text.as_str();
            entries.extend(chunk.entries.into_iter().map(|(entry, length)| {
                let text;
                (text, rest) = rest.split_at(length);
                if text.is_empty() { entry } else { Entry { text: pool.push(text), ..entry } }
            }));
            indexes.push(chunk.index);
            notable.extend(chunk.notable);
            tally.add(&chunk.tally);
        }
        let mut index = RowIndex::join(indexes);
        tally.count_many(Fault::DuplicateId, index.drop_repeats());
        Ok(Self { leading: index.leading_ids(), index, entries, notable, largest_id })
    }

    /// The string whose id is in `column`. See [`RowIndex::find`] for `cursor`.
    #[inline(always)]
    pub(super) fn get(
        &self,
        row: &Row,
        column: Column,
        cursor: &mut usize,
        tally: &mut Tally,
    ) -> Entry {
        let place = |id: i64| match id.wrapping_sub(self.leading.0) as u64 {
            place if place < self.leading.1 => Some(place as usize),
            _ => self.index.find(id, cursor).row(),
        };
        match row.integer(column).and_then(place) {
            Some(found) => self.entries[found],
            None => {
                // Ids start at one, and RPD leaves zero in the columns that a record does not use.
                if column.exists() && row.integer(column) != Some(0) {
                    tally.count_unless_blank(Fault::DanglingString, row, column);
                }
                Entry::default()
            }
        }
    }
}
