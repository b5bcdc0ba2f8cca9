//! What a program or library says of its code: how to unwind it, and the names of its functions.

use std::ffi::CStr;
use std::fs::File;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use cpp_demangle::{DemangleOptions, Symbol};
use foldhash::HashMap;
use framehop::ExplicitModuleSectionInfo;
use object::read::elf::{ElfFile64, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, Object, ObjectSection, ReadCache, ReadRef, elf};

pub(super) type Sections = ExplicitModuleSectionInfo<Arc<[u8]>>;

/// The demangler's time may grow fast with a symbol's length.
const LONGEST_SYMBOL: usize = 2000;
/// A file that takes longer is read meanwhile, so that sampling goes on and no thread stays stopped.
const READ_WAIT: Duration = Duration::from_millis(2);

/// The files that any process has mapped, by device, inode and path.
#[derive(Default)]
pub(super) struct Binaries {
    read: HashMap<String, Rc<Binary>>,
    reading: HashMap<String, Receiver<Option<Binary>>>,
}

impl Binaries {
    /// None while it is being read. One that cannot be read is empty.
    pub(super) fn get(
        &mut self,
        key: &str,
        open: impl FnOnce() -> Option<File>,
    ) -> Option<Rc<Binary>> {
        if let Some(binary) = self.read.get(key) {
            return Some(Rc::clone(binary));
        }
        let mut wait = Duration::ZERO;
        if !self.reading.contains_key(key) {
            // This failure is not kept for others: the process may just have ended.
            let Some(file) = open() else { return Some(Rc::default()) };
            let (sender, receiver) = mpsc::channel();
            let read = move || drop(sender.send(Binary::parse(&ReadCache::new(file))));
            let _ = thread::Builder::new().spawn(read);
            self.reading.insert(key.into(), receiver);
            wait = READ_WAIT;
        }
        let binary = match self.reading[key].recv_timeout(wait) {
            Err(RecvTimeoutError::Timeout) => return None,
            result => Rc::new(result.ok().flatten().unwrap_or_default()),
        };
        self.reading.remove(key);
        self.read.insert(key.into(), Rc::clone(&binary));
        Some(binary)
    }
}

#[derive(Default)]
pub(super) struct Binary {
    pub(super) sections: Sections,
    /// The place in the file of each segment of code, and its address.
    code: Vec<(Range<u64>, u64)>,
    /// The start, size and place in `strings` of each function and variable, ascending.
    symbols: Vec<(u64, u64, u32)>,
    strings: Vec<u8>,
}

impl Binary {
    pub(super) fn parse<'data>(data: impl ReadRef<'data>) -> Option<Self> {
        let file = ElfFile64::<LE, _>::parse(data).ok()?;
        let section = |name| {
            let section = file.section_by_name(name)?;
            let addresses = section.address()..section.address().checked_add(section.size())?;
            Some((addresses, Arc::from(section.data().ok()?)))
        };
        let (eh_frame_svma, eh_frame) = section(".eh_frame").unzip();
        let (eh_frame_hdr_svma, eh_frame_hdr) = section(".eh_frame_hdr").unzip();
        let segments = file.elf_program_headers().iter();
        let code =
            segments.filter(|it| it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE) & elf::PF_X != 0);
        let code = code.map(|it| {
            (it.p_offset(LE)..it.p_offset(LE).saturating_add(it.p_filesz(LE)), it.p_vaddr(LE))
        });

        let all = Some(file.elf_symbol_table()).filter(|table| !table.is_empty());
        let table = all.unwrap_or(file.elf_dynamic_symbol_table());
        let strings = file.elf_section_table().section(table.string_section());
        let strings = strings.and_then(|it| it.data(LE, data)).unwrap_or_default().to_vec();
        let defined = table.symbols().iter().filter(|it| {
            !it.is_undefined(LE) && it.st_type() != elf::STT_TLS && it.st_size(LE) > 0
        });
        let mut symbols: Vec<_> =
            defined.map(|it| (it.st_value(LE), it.st_size(LE), it.st_name(LE))).collect();
        symbols.sort_unstable_by_key(|&(start, ..)| start);
        let sections =
            Sections { eh_frame_svma, eh_frame, eh_frame_hdr_svma, eh_frame_hdr, ..<_>::default() };
        Some(Self { sections, code: code.collect(), symbols, strings })
    }

    /// What is added to its addresses where the code at `offset` in the file is mapped at `start`.
    pub(super) fn bias(&self, start: u64, offset: u64) -> Option<u64> {
        let (in_file, address) = self.code.iter().find(|(in_file, _)| offset < in_file.end)?;
        Some(start.wrapping_sub(offset).wrapping_add(in_file.start).wrapping_sub(*address))
    }

    pub(super) fn address_of(&self, name: &CStr) -> Option<u64> {
        let name = name.to_bytes_with_nul();
        let is_it =
            |at: u32| self.strings.get(at as usize..).is_some_and(|it| it.starts_with(name));
        self.symbols.iter().find(|symbol| is_it(symbol.2)).map(|symbol| symbol.0)
    }

    /// Of several names, the plainest: `MPI_Send` rather than `PMPI_Send`.
    pub(super) fn function_at(&self, address: u64) -> Option<String> {
        let before = &self.symbols[..self.symbols.partition_point(|it| it.0 <= address)];
        let start = before.last()?.0;
        let aliases = before.iter().rev().take_while(|it| it.0 == start);
        let names = aliases.filter(|it| address - start < it.1).filter_map(|it| {
            CStr::from_bytes_until_nul(self.strings.get(it.2 as usize..)?).ok()?.to_str().ok()
        });
        names.min_by_key(|name| (name.starts_with('_'), name.len())).map(readable)
    }
}

/// Without a version, a compiler's suffix such as `.cold`, parameters or template arguments.
fn readable(symbol: &str) -> String {
    let symbol = symbol.split(['.', '@']).next().filter(|it| !it.is_empty()).unwrap_or(symbol);
    if let Some((module, name)) = symbol.strip_prefix("__").and_then(|it| it.split_once("_MOD_")) {
        return format!("{module}::{name}");
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let is_cpp = symbol.starts_with("_Z") && symbol.len() <= LONGEST_SYMBOL;
    let parsed = is_cpp.then(|| Symbol::new(symbol).ok()).flatten();
    let Some(name) = parsed.and_then(|it| it.demangle_with_options(&options).ok()) else {
        return symbol.into();
    };
    let (mut short, mut depth) = (String::new(), 0);
    for c in name.chars() {
        match c {
            '<' if depth > 0 || !short.trim_end_matches('<').ends_with("operator") => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(c),
            _ => {}
        }
    }
    short
}
