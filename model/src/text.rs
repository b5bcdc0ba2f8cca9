//! Text is stored once and passed around as a small key.

use arrow::array::{Array, StringViewArray};
use foldhash::HashMap;

use crate::Link;

/// A string in a [`TextPool`], or no text at all (the default).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TextId(Link);

impl TextId {
    pub const NONE: Self = Self(Link::NONE);

    #[inline]
    pub fn is_some(self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(crate) fn index(self) -> Option<usize> {
        self.0.row()
    }

    #[inline]
    pub(crate) fn number(self) -> i64 {
        self.0.number()
    }

    #[inline]
    pub(crate) fn numbered(number: i64) -> Self {
        Self(Link::numbered(number))
    }
}

/// The strings of one file. Duplicates do no harm: they are merged when the trace is assembled.
#[derive(Debug, Default)]
pub struct TextPool {
    text: String,
    ends: Vec<usize>,
    interned: HashMap<Box<str>, TextId>,
}

impl TextPool {
    /// Adds `text` without looking for an earlier copy: for files that have their own string table.
    pub fn push(&mut self, text: &str) -> TextId {
        self.text.push_str(text);
        self.ends.push(self.text.len());
        TextId(Link::to(self.ends.len() - 1))
    }

    /// Adds `text` unless it was interned before: for files that repeat their strings.
    pub fn intern(&mut self, text: &str) -> TextId {
        if let Some(&id) = self.interned.get(text) {
            return id;
        }
        let id = self.push(text);
        self.interned.insert(text.into(), id);
        id
    }

    pub fn get(&self, id: TextId) -> Option<&str> {
        id.index().map(|index| self.at(index))
    }

    pub(crate) fn at(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }
}

/// Collects the distinct strings of one column, across files.
#[derive(Default)]
pub(crate) struct Dictionary<'pools> {
    keys: HashMap<&'pools str, Link>,
    values: Vec<&'pools str>,
}

impl<'pools> Dictionary<'pools> {
    pub(crate) fn key(&mut self, text: &'pools str) -> Link {
        *self.keys.entry(text).or_insert_with(|| {
            self.values.push(text);
            Link::to(self.values.len() - 1)
        })
    }

    pub(crate) fn encoder(&mut self, pool: &'pools TextPool) -> Encoder<'_, 'pools> {
        Encoder { dictionary: self, pool, seen: Vec::new() }
    }

    pub(crate) fn into_column(self, keys: Vec<Link>) -> TextColumn {
        TextColumn { keys, values: StringViewArray::from_iter_values(self.values) }
    }
}

/// Finds the keys of one file's strings, hashing each at most once.
pub(crate) struct Encoder<'dictionary, 'pools> {
    dictionary: &'dictionary mut Dictionary<'pools>,
    pool: &'pools TextPool,
    seen: Vec<Link>,
}

impl Encoder<'_, '_> {
    #[inline]
    pub(crate) fn key(&mut self, id: TextId) -> Link {
        let Some(index) = id.index() else { return Link::NONE };
        match self.seen.get(index) {
            Some(&key) if key.is_some() => key,
            _ => self.add(index),
        }
    }

    #[cold]
    fn add(&mut self, index: usize) -> Link {
        self.seen.resize(self.pool.len(), Link::NONE);
        self.seen[index] = self.dictionary.key(self.pool.at(index));
        self.seen[index]
    }
}

/// A dictionary-encoded text column. Equal strings have equal keys.
#[derive(Clone, Debug)]
pub struct TextColumn {
    keys: Vec<Link>,
    values: StringViewArray,
}

impl TextColumn {
    /// `keys` are places among `values`, which are distinct.
    pub fn new(keys: Vec<Link>, values: &[String]) -> Self {
        Self { keys, values: StringViewArray::from_iter_values(values) }
    }

    /// For each row, its place among [`Self::values`].
    #[inline]
    pub fn keys(&self) -> &[Link] {
        &self.keys
    }

    /// The distinct strings, in key order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.values.len()).map(|key| self.values.value(key))
    }

    #[inline]
    pub fn value(&self, key: usize) -> &str {
        self.values.value(key)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.keys[row].row().map(|key| self.value(key))
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Self {
        Self { keys: crate::subset::taken(&self.keys, rows), values: self.values.clone() }
    }

    /// [`Self::values`], for Arrow.
    pub fn dictionary(&self) -> &StringViewArray {
        &self.values
    }
}
