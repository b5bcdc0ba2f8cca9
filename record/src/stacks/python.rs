//! Reads CPython's frames out of its memory.
//!
//! py-spy does not serve here: it stops every thread of a process for each sample, or else gives no
//! native frames, and it unwinds those with the system's libunwind.
//!
//! From 3.10, each call of the interpreter's loop keeps something on the C stack. Its address says where
//! that call's Python frames belong among the native ones, even if the interpreter has no symbols.

use foldhash::HashMap;

use super::binary::Binary;
use super::log::{Name, Names};
use super::memory::Memory;

/// A list that changes while it is read may lead round in a circle.
const LONGEST_LIST: usize = 2048;
const LONGEST_TEXT: u64 = 4096;
/// Where glibc's `struct pthread` has the kernel's id of the thread.
const PTHREAD_TID: u64 = 720;
/// From 3.12, frames with an `owner` of this or more lie on the C stack, and have no code.
const OWNED_BY_C: u8 = 3;

// What all versions have in the same place.
const NEXT_THREAD: u64 = 8;
const OBJECT_TYPE: u64 = 8;
const TYPE_NAME: u64 = 24;
const TEXT_LENGTH: u64 = 16;
const TEXT_STATE: u64 = 32;

/// Offsets into the interpreter's structs.
#[derive(Clone, Copy)]
struct Layout {
    minor: u8,
    /// In `_PyRuntimeState`.
    interpreters: u64,
    /// In `PyInterpreterState`.
    next_interpreter: u64,
    threads: u64,
    /// In `PyThreadState`. From 3.10 to 3.12, `current` is `cframe`.
    thread_id: u64,
    current: u64,
    /// In a frame. In 3.11, `owner` is `is_entry`.
    previous: u64,
    code: u64,
    owner: u64,
    /// In `PyCodeObject`. From 3.11, the name is `co_qualname`.
    filename: u64,
    name: u64,
    /// The size of `PyASCIIObject`, and of `PyCompactUnicodeObject`.
    text_headers: [u64; 2],
}

impl Layout {
    /// From 3.13 the runtime begins with `_Py_DebugOffsets`, and the numbers are places in that.
    fn of(minor: u8, runtime: u64, memory: &mut Memory) -> Option<Self> {
        let mut offsets = match minor {
            8 | 9 => [32, 0, 8, 176, 24, 24, 32, 0, 104, 112],
            10 => [32, 0, 8, 176, 48, 24, 32, 0, 104, 112],
            11 => [40, 0, 16, 152, 56, 48, 32, 68, 112, 128],
            12 => [40, 0, 72, 136, 56, 8, 0, 70, 112, 128],
            13 => [40, 64, 72, 192, 184, 232, 240, 264, 280, 296],
            14 => [40, 64, 72, 216, 208, 256, 264, 288, 320, 336],
            15 => [40, 64, 72, 240, 208, 320, 328, 352, 384, 400],
            _ => return None,
        };
        if minor >= 13 {
            memory.field(runtime, 16).filter(|&is_free_threaded| is_free_threaded == 0)?;
            for offset in &mut offsets {
                *offset = memory.field(runtime, *offset)?;
            }
        }
        let [interpreters, next_interpreter, threads, thread_id, current, rest @ ..] = offsets;
        let [previous, code, owner, filename, name] = rest;
        let text_headers = if minor < 12 { [48, 72] } else { [40, 56] };
        Some(Self {
            minor,
            interpreters,
            next_interpreter,
            threads,
            thread_id,
            current,
            previous,
            code,
            owner,
            filename,
            name,
            text_headers,
        })
    }
}

pub(super) enum Found {
    /// It is no interpreter, or is still being loaded.
    Nothing,
    Unknown,
    Python(Python),
}

/// A frame's code object, and an address within the native frame that runs it.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    code: u64,
    pub(super) place: u64,
}

/// Where a thread's `PyThreadState` is.
#[derive(Clone, Copy)]
pub(super) struct ThreadState {
    address: u64,
    layout: Layout,
}

pub(super) struct Python {
    runtime: u64,
    layout: Layout,
    /// By the addresses of a code object's file name and name, and its own: each may be used again.
    named: HashMap<[u64; 3], Option<Name>>,
}

impl Python {
    pub(super) fn find(path: &str, binary: &Binary, bias: u64, memory: &mut Memory) -> Found {
        let address = |name| binary.address_of(name).map(|it| it.wrapping_add(bias));
        let Some(runtime) = address(c"_PyRuntime") else {
            return address(c"Py_GetVersion").map_or(Found::Nothing, |_| Found::Unknown);
        };
        let minor = if let Some(version) = address(c"Py_Version") {
            // Until the loader is done, the runtime's place holds something else.
            let minor = memory.byte(version, 2).unwrap_or(0);
            if minor < 11 || minor >= 13 && memory.bytes(runtime, 8) != b"xdebugpy" {
                return Found::Nothing;
            }
            minor
        } else {
            let file = path.rsplit('/').next().unwrap_or_default();
            (8..=10).find(|minor| file.contains(&format!("python3.{minor}"))).unwrap_or(0)
        };
        Layout::of(minor, runtime, memory).map_or(Found::Unknown, |layout| {
            Found::Python(Self { runtime, layout, named: HashMap::default() })
        })
    }

    /// By the kernel's id of each thread.
    pub(super) fn threads(&self, memory: &mut Memory) -> HashMap<i32, ThreadState> {
        let (layout, mut found) = (self.layout, HashMap::default());
        for interpreter in
            list(memory, (self.runtime, layout.interpreters), layout.next_interpreter)
        {
            for state in list(memory, (interpreter, layout.threads), NEXT_THREAD) {
                let pthread = memory.field(state, layout.thread_id);
                let tid = pthread.and_then(|pthread| memory.field(pthread, PTHREAD_TID));
                // The newest come first, and one that is not yet started has its maker's id.
                found.extend(tid.map(|tid| (tid as i32, ThreadState { address: state, layout })));
            }
        }
        found
    }

    /// Before 3.10 nothing is kept on the C stack, but each frame has a call of the loop to itself.
    pub(super) fn place(&self, frames: &mut [Frame], loops: impl Iterator<Item = u64>) {
        if self.layout.minor < 10 {
            frames.iter_mut().zip(loops).for_each(|(frame, sp)| frame.place = sp);
        }
    }

    pub(super) fn name(
        &mut self,
        frame: Frame,
        memory: &mut Memory,
        names: &mut Names,
    ) -> Option<Name> {
        let Layout { filename, name, text_headers, .. } = self.layout;
        let key =
            [memory.field(frame.code, filename)?, memory.field(frame.code, name)?, frame.code];
        *self.named.entry(key).or_insert_with(|| {
            // The thread has gone on, so its data may lie there now, and must not become a name.
            let kind = memory.field(frame.code, OBJECT_TYPE)?;
            memory.field(kind, TYPE_NAME).filter(|&it| memory.bytes(it, 5) == b"code\0")?;
            let [file, function] = [key[0], key[1]].map(|it| text(it, text_headers, memory));
            Some(names.of(&file.filter(|file| !file.is_empty())?, Some(&function?)))
        })
    }
}

impl ThreadState {
    /// Innermost first.
    pub(super) fn frames(self, memory: &mut Memory) -> Vec<Frame> {
        let state = self.address;
        let Layout { minor, current, previous, code, owner, .. } = self.layout;
        let cframe = memory.field(state, current).unwrap_or(0);
        let (innermost, cframes) = match minor {
            10 => ((state, 24), list(memory, (state, current), 8)),
            11 => ((cframe, 8), list(memory, (state, current), 16)),
            12 => ((cframe, 0), Vec::new()),
            _ => ((state, current), Vec::new()),
        };
        let (mut frames, mut placed, mut cframes) = (Vec::new(), 0, cframes.into_iter());
        for frame in list(memory, innermost, previous) {
            let owner = memory.byte(frame, owner).unwrap_or(0);
            let place = match minor {
                ..=10 => cframes.next(),
                11 => (owner != 0).then(|| cframes.next()).flatten(),
                _ => (owner >= OWNED_BY_C).then_some(frame),
            };
            if minor < 12 || place.is_none() {
                // From 3.14 the lowest bits are flags.
                let code = memory.field(frame, code).unwrap_or(0) & !7;
                frames.push(Frame { code, place: u64::MAX });
            }
            if let Some(place) = place {
                frames[placed..].iter_mut().for_each(|frame| frame.place = place);
                placed = frames.len();
            }
        }
        frames
    }
}

/// The structs from the one that a field points to.
fn list(memory: &mut Memory, (base, offset): (u64, u64), next: u64) -> Vec<u64> {
    let first = memory.field(base, offset);
    let all = std::iter::successors(first, |&it| memory.field(it, next));
    all.take_while(|&it| it != 0).take(LONGEST_LIST).collect()
}

fn text(object: u64, [ascii, compact]: [u64; 2], memory: &mut Memory) -> Option<String> {
    let length = memory.field(object, TEXT_LENGTH).filter(|&length| length <= LONGEST_TEXT)?;
    let state = memory.byte(object, TEXT_STATE)?;
    let (width, is_compact, is_ascii) = (state >> 2 & 7, state >> 5 & 1 == 1, state >> 6 & 1 == 1);
    if !is_compact || ![1, 2, 4].contains(&width) {
        return None;
    }
    let bytes =
        memory.bytes(object + if is_ascii { ascii } else { compact }, length * u64::from(width));
    let character = |bytes: &[u8]| {
        let code = bytes.iter().rfold(0, |code, &byte| code << 8 | u32::from(byte));
        char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    Some(bytes.chunks(width.into()).map(character).collect())
}
