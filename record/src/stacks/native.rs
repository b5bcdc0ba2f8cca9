//! The native frames of one process: its mapped code, and the walk up a stack.

use std::fs::{self, File};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Module, Unwinder};
use itertools::Itertools;

use super::Shared;
use super::binary::{Binaries, Binary};
use super::log::Name;
use super::memory::Memory;

const MAX_FRAMES: usize = 1024;
/// Stands for a frame pointer that is not known. Any use of it fails.
const NO_FRAME_POINTER: u64 = 1;
/// What is worth showing of the interpreter itself: collecting garbage, and waiting for the GIL.
const OF_INTERPRETER: [&str; 4] =
    ["gc_collect", "_PyGC_Collect", "PyEval_RestoreThread", "take_gil"];

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) ip: u64,
    pub(super) sp: u64,
    /// Only a stop gives it.
    pub(super) bp: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// The C library, which starts programs and threads.
    System,
    /// Python's own code, which its frames stand for.
    Interpreter,
    /// The interpreter's loop.
    Evaluator,
    Capture,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) name: Name,
    pub(super) owner: Owner,
    pub(super) sp: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Outermost,
    NeedsFramePointer,
    /// In code that is newly mapped, or whose file is still being read.
    Unmapped,
    Lost,
}

#[derive(PartialEq)]
struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    /// Its key in [`Binaries`].
    file: String,
    path: String,
}

#[derive(Default)]
pub(super) struct Code {
    pid: i32,
    /// Ascending.
    mappings: Vec<Mapping>,
    /// By the start of their mapping, with their bias. Each is read when a stack first has it.
    loaded: HashMap<u64, (Rc<Binary>, u64)>,
    unwinder: UnwinderX86_64<Arc<[u8]>>,
    cache: CacheX86_64,
    named: HashMap<u64, (Name, Owner)>,
    /// For an address, how far above the stack pointer the frame pointer was, when it was known.
    frame_sizes: HashMap<u64, u64>,
}

impl Code {
    pub(super) fn of(pid: i32) -> Self {
        Self { pid, ..Self::default() }
    }

    pub(super) fn read_mappings(&mut self) {
        let maps = fs::read(format!("/proc/{}/maps", self.pid)).unwrap_or_default();
        let mappings = Vec::from_iter(String::from_utf8_lossy(&maps).lines().filter_map(mapping));
        // Another library may have taken the place of one that is gone.
        if self
            .mappings
            .iter()
            .any(|old| self.loaded.contains_key(&old.addresses.start) && !mappings.contains(old))
        {
            *self = Self::of(self.pid);
        }
        self.mappings = mappings;
    }

    /// The program and the library that may be Python, with their paths and biases, once they are read.
    pub(super) fn interpreters(
        &mut self,
        all: &mut Binaries,
    ) -> Option<Vec<(String, Rc<Binary>, u64)>> {
        let places: Vec<_> =
            self.mappings.iter().positions(|it| is_interpreter(&it.path)).collect();
        let load = |at: usize| {
            let (binary, bias) = self.load(at, all)?;
            Some((self.mappings[at].path.clone(), binary, bias))
        };
        places.into_iter().map(load).collect()
    }

    /// Innermost first. A blocked thread's frame pointer is found where a callee has saved it.
    pub(super) fn walk(
        &mut self,
        Registers { ip, sp, bp }: Registers,
        memory: &mut Memory,
        shared: &mut Shared,
    ) -> (Vec<Frame>, End) {
        let mut registers = UnwindRegsX86_64::new(ip, sp, bp.unwrap_or(NO_FRAME_POINTER));
        let (mut frames, mut address) = (Vec::new(), FrameAddress::InstructionPointer(ip));
        let mut read = |address| memory.word(address).ok_or(());
        while frames.len() < MAX_FRAMES {
            let (at, sp) = (address.address_for_lookup(), registers.sp());
            let Some((name, owner)) = self.name(at, shared) else {
                return (frames, End::Unmapped);
            };
            frames.push(Frame { name, owner, sp });
            if bp.is_some() {
                self.frame_sizes.insert(at, registers.bp().wrapping_sub(sp));
            }
            let mut step = |registers: &mut _| {
                self.unwinder.unwind_frame(address, registers, &mut self.cache, &mut read)
            };
            let mut caller = step(&mut registers);
            if caller.is_err() && registers.bp() == NO_FRAME_POINTER {
                let Some(&size) = self.frame_sizes.get(&at) else {
                    return (frames, End::NeedsFramePointer);
                };
                registers.set_bp(sp.wrapping_add(size));
                caller = step(&mut registers);
            }
            address = match caller.map(|it| it.and_then(FrameAddress::from_return_address)) {
                Ok(Some(caller)) => caller,
                Ok(None) => return (frames, End::Outermost),
                Err(_) => break,
            };
        }
        (frames, End::Lost)
    }

    fn name(&mut self, at: u64, shared: &mut Shared) -> Option<(Name, Owner)> {
        if let Some(&known) = self.named.get(&at) {
            return Some(known);
        }
        let place = self.mappings.partition_point(|it| it.addresses.end <= at);
        self.mappings.get(place).filter(|it| it.addresses.contains(&at))?;
        let (binary, bias) = self.load(place, &mut shared.binaries)?;
        let (path, function) =
            (&self.mappings[place].path, binary.function_at(at.wrapping_sub(bias)));
        let file = path.rsplit('/').next().unwrap_or_default();
        let is_telling = |it: &str| OF_INTERPRETER.iter().any(|start| it.starts_with(start));
        let owner = match () {
            () if function.as_deref() == Some("_PyEval_EvalFrameDefault") => Owner::Evaluator,
            () if is_interpreter(path) && !function.as_deref().is_some_and(is_telling) => {
                Owner::Interpreter
            }
            () if ["libc.so", "libc-2", "libpthread"].iter().any(|it| file.starts_with(it)) => {
                Owner::System
            }
            () if file == "librtl.so" => Owner::Capture,
            () => Owner::Other,
        };
        let name = shared.names.of(&without_version(file), function.as_deref());
        Some(*self.named.entry(at).or_insert((name, owner)))
    }

    fn load(&mut self, place: usize, all: &mut Binaries) -> Option<(Rc<Binary>, u64)> {
        let Mapping { addresses, offset, file, path } = &self.mappings[place];
        if let Some(loaded) = self.loaded.get(&addresses.start) {
            return Some(loaded.clone());
        }
        let binary = if path == "[vdso]" {
            let bytes =
                Memory::of(self.pid).bytes(addresses.start, addresses.end - addresses.start);
            Rc::new(Binary::parse(&bytes[..]).unwrap_or_default())
        } else {
            // As the process sees it, which may be in a container. Opening a device could do anything.
            let path = format!("/proc/{}/root{path}", self.pid);
            let is_file = || fs::metadata(&path).is_ok_and(|it| it.is_file());
            all.get(file, || is_file().then(|| File::open(&path).ok())?)?
        };
        let bias = binary.bias(addresses.start, *offset).unwrap_or(addresses.start);
        let sections = binary.sections.clone();
        self.unwinder.add_module(Module::new(String::new(), addresses.clone(), bias, sections));
        Some(self.loaded.entry(addresses.start).or_insert((binary, bias)).clone())
    }
}

/// `libc.so` for `libc.so.6`, and `_json.so` for `_json.cpython-312-x86_64-linux-gnu.so`.
fn without_version(file: &str) -> String {
    match file.split_once(".so.").or_else(|| file.split_once(".cpython-")) {
        Some((library, _)) => format!("{library}.so"),
        None if file.is_empty() => "[generated code]".into(),
        None => file.into(),
    }
}

fn is_interpreter(path: &str) -> bool {
    let file = path.rsplit('/').next().unwrap_or_default();
    let version = file.trim_start_matches("lib").strip_prefix("python");
    version.is_some_and(|it| it.chars().next().is_none_or(|c| c.is_ascii_digit()))
}

/// A line of `/proc/PID/maps`, if it is of code.
fn mapping(line: &str) -> Option<Mapping> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(4, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    fields.next().filter(|permissions| permissions.contains('x'))?;
    let (offset, file) = (hex(fields.next()?)?, fields.next()?);
    let path = file.splitn(3, ' ').nth(2).unwrap_or_default().trim_start();
    Some(Mapping {
        addresses: hex(start)?..hex(end)?,
        offset,
        file: file.into(),
        path: path.into(),
    })
}
