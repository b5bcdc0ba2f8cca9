//! One process: copies a thread's stack, and then makes one list of its native and Python frames.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rtl_spool::env::RANKS;

use super::Shared;
use super::log::Name;
use super::memory::Memory;
use super::native::{Code, End, Owner, Registers};
use super::python::{self, Found, Python, ThreadState};

/// Mappings are read again after so long: if a stack has led outside them, and in any case.
const MAPPINGS_LAST: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(5)];
/// The size of the red zone, where a function may keep what it has saved.
const BELOW_SP: u64 = 128;
const SPARE_STACK: u64 = 8 << 10;
/// Frames further out are read once the thread has gone on. They seldom change.
const MOST_STACK: u64 = 128 << 10;

/// What is read while a thread stands still.
pub(super) struct Snapshot {
    registers: Option<Registers>,
    memory: Memory,
    python: Vec<python::Frame>,
}

/// Where to find a thread's stack, looked up beforehand so that its stop is short.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) pid: i32,
    python: Option<ThreadState>,
    /// The highest address that its stack is known to reach.
    top: u64,
}

impl Target {
    pub(super) fn snapshot(self, registers: Option<Registers>) -> Snapshot {
        let mut memory = registers.map_or(Memory::of(self.pid), |Registers { sp, .. }| {
            let length = (self.top.saturating_sub(sp) + SPARE_STACK).min(MOST_STACK);
            Memory::with_stack(self.pid, sp.saturating_sub(BELOW_SP), length)
        });
        let python = self.python.map(|state| state.frames(&mut memory)).unwrap_or_default();
        Snapshot { registers, memory, python }
    }
}

pub(super) struct Stack {
    /// Innermost first, and never empty.
    pub(super) names: Vec<Name>,
    pub(super) top: u64,
    pub(super) needs_stop: bool,
    /// Whether a second look would give the same. It would not where a library has just been loaded.
    pub(super) is_final: bool,
    /// It is a thread of `librtl.so`'s own.
    pub(super) is_ours: bool,
}

pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) rank: Option<u32>,
    program: Program,
    code: Code,
    /// None until it is known whether it runs Python.
    mappings_read: Option<Instant>,
    misses_mapping: bool,
    python: Found,
    /// Valid for one round.
    python_threads: Option<HashMap<i32, ThreadState>>,
}

/// Changes when the process runs another program, or the same one again.
#[derive(PartialEq)]
struct Program(Option<PathBuf>, Option<Vec<u8>>);

impl Program {
    fn of(pid: i32) -> Self {
        Self(
            fs::read_link(format!("/proc/{pid}/exe")).ok(),
            fs::read(format!("/proc/{pid}/auxv")).ok(),
        )
    }
}

impl Process {
    pub(super) fn new(pid: i32) -> Self {
        let program = Program::of(pid);
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let environment = String::from_utf8_lossy(&environment);
        let rank_in = |name: &&str| {
            environment
                .split('\0')
                .find_map(|it| it.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        };
        Self {
            pid,
            rank: RANKS.iter().find_map(rank_in),
            program,
            code: Code::of(pid),
            mappings_read: None,
            misses_mapping: false,
            python: Found::Nothing,
            python_threads: None,
        }
    }

    pub(super) fn runs_another_program(&self) -> bool {
        self.program != Program::of(self.pid)
    }

    pub(super) fn has_unknown_python(&self) -> bool {
        matches!(self.python, Found::Unknown)
    }

    pub(super) fn begin_round(&mut self, shared: &mut Shared) {
        self.python_threads = None;
        let lasts = MAPPINGS_LAST[usize::from(!self.misses_mapping)];
        if self.mappings_read.is_some_and(|then| then.elapsed() < lasts) {
            return;
        }
        self.code.read_mappings();
        (self.mappings_read, self.misses_mapping) = (Some(Instant::now()), false);
        if matches!(self.python, Found::Nothing) {
            let Some(interpreters) = self.code.interpreters(&mut shared.binaries) else {
                self.mappings_read = None;
                return;
            };
            let mut found = interpreters.iter().map(|(path, binary, bias)| {
                Python::find(path, binary, *bias, &mut Memory::of(self.pid))
            });
            self.python = found.find(|it| !matches!(it, Found::Nothing)).unwrap_or(Found::Nothing);
            self.misses_mapping = !interpreters.is_empty() && matches!(self.python, Found::Nothing);
        }
    }

    pub(super) fn target(&mut self, tid: i32, top: u64) -> Target {
        let pid = self.pid;
        let Found::Python(python) = &self.python else { return Target { pid, python: None, top } };
        let all = self.python_threads.get_or_insert_with(|| python.threads(&mut Memory::of(pid)));
        Target { pid, python: all.get(&tid).copied(), top }
    }

    pub(super) fn stack(&mut self, snapshot: Snapshot, shared: &mut Shared) -> Stack {
        let Snapshot { registers, mut memory, python: mut python_frames } = snapshot;
        let walk = |registers| self.code.walk(registers, &mut memory, shared);
        let (mut native, end) = registers.map_or((Vec::new(), End::Lost), walk);
        self.misses_mapping |= end == End::Unmapped;
        let top = native.last().map_or(0, |frame| frame.sp);
        // What starts a program or a thread is the same in all: its entry, and then the C library.
        if end == End::Outermost && native.iter().rev().take(2).any(|it| it.owner == Owner::System)
        {
            let own = native[..native.len() - 1].iter().rposition(|it| it.owner != Owner::System);
            native.truncate(own.unwrap_or(0) + 1);
        }
        let is_ours =
            end == End::Outermost && native.last().is_some_and(|it| it.owner == Owner::Capture);
        if let Found::Python(python) = &self.python {
            let loops = native.iter().filter(|it| it.owner == Owner::Evaluator);
            python.place(&mut python_frames, loops.map(|it| it.sp));
        }
        let is_pythons = |owner| matches!(owner, Owner::Interpreter | Owner::Evaluator);
        native.retain(|frame| !is_pythons(frame.owner) || python_frames.is_empty());

        let (mut stack, mut native) = (Vec::new(), native.into_iter().peekable());
        if let Found::Python(python) = &mut self.python {
            for &frame in &python_frames {
                while let Some(inner) = native.next_if(|it| it.sp <= frame.place) {
                    stack.push(inner.name);
                }
                stack.extend(python.name(frame, &mut memory, &mut shared.names));
            }
        }
        stack.extend(native.map(|frame| frame.name));
        if stack.is_empty() || end != End::Outermost && python_frames.is_empty() {
            stack.push(shared.names.of("[unknown]", None));
        }
        // Frames without symbols all have their library's name, and recursion says little.
        stack.dedup();
        let needs_stop = end == End::NeedsFramePointer;
        let is_final = end != End::Unmapped && self.mappings_read.is_some();
        Stack { names: stack, top, needs_stop, is_final, is_ours }
    }
}
