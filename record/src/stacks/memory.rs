//! Another process's memory. What has been read once stays as it was then.

use foldhash::HashMap;
use rtl_ptrace::read_memory;

const PAGE: u64 = 4096;

pub(super) struct Memory {
    pid: i32,
    stack: (u64, Vec<u8>),
    pages: HashMap<u64, Vec<u8>>,
}

impl Memory {
    pub(super) fn of(pid: i32) -> Self {
        Self { pid, stack: (0, Vec::new()), pages: HashMap::default() }
    }

    pub(super) fn with_stack(pid: i32, start: u64, length: u64) -> Self {
        let memory = Self::of(pid);
        Self { stack: (start, memory.bytes(start, length)), ..memory }
    }

    /// Fewer, where the mapping ends.
    pub(super) fn bytes(&self, address: u64, length: u64) -> Vec<u8> {
        let mut bytes = vec![0; length as usize];
        let read = read_memory(self.pid, address, &mut bytes);
        bytes.truncate(read);
        bytes
    }

    pub(super) fn word(&mut self, address: u64) -> Option<u64> {
        let at = |bytes: &[u8], offset: u64| {
            Some(u64::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
        };
        if let Some(word) = at(&self.stack.1, address.wrapping_sub(self.stack.0)) {
            return Some(word);
        }
        let page = address - address % PAGE;
        if !self.pages.contains_key(&page) {
            self.pages.insert(page, self.bytes(page, PAGE));
        }
        at(&self.pages[&page], address % PAGE)
    }

    /// The word at `offset` in the struct at `base`, unless that is null.
    pub(super) fn field(&mut self, base: u64, offset: u64) -> Option<u64> {
        self.word(base.checked_add(offset).filter(|_| base != 0)?)
    }

    pub(super) fn byte(&mut self, base: u64, offset: u64) -> Option<u8> {
        Some((self.field(base, offset - offset % 8)? >> (offset % 8 * 8)) as u8)
    }
}
