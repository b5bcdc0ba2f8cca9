//! The names of kernels, by the address that a packet gives.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rtl_spool::layout::MAX_TEXT_BYTES;
use rtl_spool::{Loss, Record};

use super::abi::{self, SUCCESS, Status};
use super::api;
use crate::brief_lock::BriefLock;
use crate::{hip, process, thread};

pub(super) type AddressMap<V> = HashMap<u64, V, BuildHasherDefault<AddressHasher>>;

#[derive(Default)]
pub(super) struct AddressHasher(u64);

/// Spreads the few bits in which addresses differ over the whole word.
#[inline]
pub(super) fn scramble(address: u64) -> u64 {
    let product = u128::from(address) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ product as u64
}

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn write_u64(&mut self, address: u64) {
        self.0 = scramble(self.0 ^ address);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// Aligned, because its lock is busy, and producers read what lies beside it.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Symbols(BriefLock<AddressMap<Symbol>>);

struct Symbol {
    text: CString,
    id: u32,
    /// A name is written when first needed: libraries load thousands of kernels that never run.
    written: bool,
}

/// The ids before these name HIP's functions.
static NEXT_ID: AtomicU32 = AtomicU32::new(hip::COUNT as u32 + 1);

impl Symbols {
    /// Learns the kernels of an executable. If one has the address of a kernel that was unloaded,
    /// `drain` is called first, to record that one's last runs under its own name.
    ///
    /// # Safety
    /// The executable is frozen, and there is a tracker.
    pub(super) unsafe fn add(&self, executable: u64, drain: impl FnOnce()) {
        extern "C" fn keep(_: u64, symbol: u64, symbols: &mut Vec<u64>) -> Status {
            symbols.push(symbol);
            SUCCESS
        }
        let mut symbols = Vec::new();
        // SAFETY: the caller's promise.
        let kernels: Vec<_> = unsafe {
            api::iterate_symbols(executable, keep, &mut symbols);
            symbols.into_iter().filter_map(|symbol| kernel(symbol)).collect()
        };
        if kernels.iter().any(|(object, _)| self.0.lock().contains_key(object)) {
            drain();
        }
        self.0.lock().extend(kernels);
    }

    /// Gives `visit` the id and text of a kernel's name, having put it in the spool.
    #[inline(always)]
    pub(super) fn with_name(&self, object: u64, visit: impl FnOnce(u32, &CStr)) {
        let mut symbols = self.0.lock();
        let (id, text) = symbols.get_mut(&object).map_or((0, c""), |symbol| {
            if !symbol.written {
                symbol.introduce();
            }
            (symbol.id, &symbol.text)
        });
        visit(id, text);
    }
}

impl Symbol {
    #[cold]
    fn introduce(&mut self) {
        let text = self.text.to_bytes();
        self.written = thread::write(Record::Name { id: self.id, text });
        if self.written && text.len() > MAX_TEXT_BYTES {
            process::lose(Loss::CutNames, 1);
        }
    }
}

/// A symbol's address and name, if it is a kernel.
///
/// # Safety
/// The symbol belongs to a frozen executable.
unsafe fn kernel(symbol: u64) -> Option<(u64, Symbol)> {
    // SAFETY: the caller's promise, and each place below is the size of its answer.
    let ask =
        |what, place: *mut u8| match unsafe { api::symbol_get_info(symbol, what, place.cast()) } {
            SUCCESS => Some(()),
            _ => None,
        };
    let (mut kind, mut length, mut object) = (0_u32, 0_u32, 0_u64);
    ask(abi::SYMBOL_KIND, (&raw mut kind).cast()).filter(|()| kind == abi::SYMBOL_KIND_KERNEL)?;
    ask(abi::SYMBOL_KERNEL_OBJECT, (&raw mut object).cast())?;
    ask(abi::SYMBOL_NAME_LENGTH, (&raw mut length).cast())?;
    let mut name = vec![0; length as usize + 1];
    ask(abi::SYMBOL_NAME, name.as_mut_ptr())?;
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_bytes();
    let text = CString::new(name.strip_suffix(b".kd").unwrap_or(name)).ok()?;
    Some((object, Symbol { text, id: NEXT_ID.fetch_add(1, Relaxed), written: false }))
}
