//! The names of a timeline's blocks, each once.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use rtl_analyze::NameInfo;
use serde::Serialize;

use super::lane::Block;
use crate::palette::{Colour, Palette};
use crate::text::{capitalised, category_name, label};

const MAX_BYTES: usize = 50_000;
/// What a character can grow to, in JSON within HTML.
const ESCAPED_BYTES: usize = 12;

#[derive(Default, Serialize)]
pub(super) struct Names {
    /// A short name, unless there was no room for it, and a place in `categories`.
    names: Vec<(Option<String>, usize)>,
    categories: Vec<(String, Colour)>,
    #[serde(skip)]
    with_room: HashSet<String>,
    #[serde(skip)]
    places: HashMap<(Option<String>, usize), usize>,
}

impl Names {
    /// Gives the room to the names that take most time.
    pub(super) fn of<'a>(blocks: impl Iterator<Item = &'a Block<'a>>) -> Self {
        let mut times = HashMap::<&str, i64>::new();
        for block in blocks {
            let time = times.entry(&block.name.short).or_default();
            *time = time.saturating_add(block.total_ns);
        }
        let mut ranked: Vec<_> = times.into_iter().collect();
        ranked.sort_by_key(|&(name, ns)| (Reverse(ns), name));
        let mut used = 0;
        let fitting = ranked.into_iter().take_while(|(name, _)| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_ ,:".contains(c);
            let size = |c| if is_plain(c) { 1 } else { ESCAPED_BYTES };
            used += 2 * ESCAPED_BYTES + label(name).chars().map(size).sum::<usize>();
            used <= MAX_BYTES
        });
        Self { with_room: fitting.map(|(name, _)| name.to_owned()).collect(), ..Self::default() }
    }

    pub(super) fn place(&mut self, name: &NameInfo, palette: &Palette) -> usize {
        let title = capitalised(&category_name(&name.category));
        let category = self.categories.iter().position(|(known, _)| *known == title);
        let category = category.unwrap_or_else(|| {
            self.categories.push((title, palette.category(&name.category)));
            self.categories.len() - 1
        });
        let short = self.with_room.get(&name.short).cloned();
        *self.places.entry((short, category)).or_insert_with_key(|(short, category)| {
            self.names.push((short.as_deref().map(label), *category));
            self.names.len() - 1
        })
    }
}
