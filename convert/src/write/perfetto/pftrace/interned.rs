//! One table of the strings that a sequence refers to by number.

use std::ptr;

use foldhash::HashMap;

use crate::perfetto_proto::InternedString;

#[derive(Default)]
pub(super) struct Interned {
    ids: HashMap<Box<str>, u64>,
    /// These few are known by their address, with no hashing.
    literals: Vec<(&'static str, u64)>,
    /// They go into the packet that first uses them.
    pub(super) unwritten: Vec<InternedString>,
}

impl Interned {
    #[inline]
    pub(super) fn id(&mut self, text: &str) -> u64 {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let iid = self.ids.len() as u64 + 1;
        self.ids.insert(text.into(), iid);
        self.unwritten.push(InternedString { iid, text: text.into() });
        iid
    }

    #[inline]
    pub(super) fn id_of_literal(&mut self, text: &'static str) -> u64 {
        if let Some(&(_, id)) = self.literals.iter().find(|(known, _)| ptr::eq(*known, text)) {
            return id;
        }
        let id = self.id(text);
        self.literals.push((text, id));
        id
    }
}
