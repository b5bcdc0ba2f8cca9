//! Records HIP calls, and lends each one's id to the ops that it launches.
//!
//! Every argument of these functions travels in general registers or on the stack, so a wrapper
//! needs to know only how many machine words there are, and passes them on untouched.
//!
//! A call made by another is not recorded. Functions that a program finds with `dlsym` are.

mod functions;
pub(crate) mod graphs;

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rtl_spool::env::Mode;
use rtl_spool::{Argument, Call, Loss, Record};

pub(crate) use self::functions::COUNT;
use self::functions::FUNCTIONS;
use self::graphs::Role;
use crate::loader::{self, Next};
use crate::thread::{self, Current, Thread};
use crate::{embed, process, settings, sys};

const HIP_ERROR_NOT_SUPPORTED: i32 = 801;

pub(crate) struct Function {
    /// What our exported function calls.
    next: Next,
    /// What a program found with `dlsym`, and what we gave it instead. The two routes stay apart
    /// because the first may lead to another wrapper, which then takes the second.
    looked_up: AtomicUsize,
    stand_in: fn() -> usize,
}

/// The arguments that are worth recording.
#[derive(Clone, Copy, Default)]
struct Arguments {
    bytes: Option<usize>,
    stream: Option<usize>,
    event: Option<usize>,
    /// The executable graph that is launched.
    replay: Option<usize>,
    role: Option<Role>,
}

pub(crate) fn find(name: &[u8]) -> Option<&'static Function> {
    let plausible = name.starts_with(b"hip") || name.starts_with(b"_Z24hip");
    plausible.then(|| FUNCTIONS.iter().find(|function| function.next.name.to_bytes() == name))?
}

/// Whether we export this name, and nothing behind us has it.
pub(crate) fn is_missing(name: &[u8]) -> bool {
    find(name).is_some_and(|function| function.next.address() == 0)
}

#[inline]
fn is_wanted() -> bool {
    settings::get().mode == Mode::Hip || embed::wants_calls()
}

/// HIP's own function, even if HIP was loaded privately; 0 if there is none.
#[inline(always)]
fn address_of(next: &Next) -> usize {
    next.address_or(|name| loader::symbol_in("libamdhip64.so", name))
}

impl Function {
    #[inline(always)]
    fn real(&self) -> usize {
        address_of(&self.next)
    }

    /// Whether `found` is our own export, with no HIP behind it.
    pub(crate) fn is_only_ours(&self, found: usize) -> bool {
        loader::is_ours(found) && self.next.address() == 0
    }

    /// What to give a program that looked this function up, and would have got `real`.
    pub(crate) fn stand_in_for(&self, real: usize) -> usize {
        if !is_wanted() || loader::is_ours(real) {
            return real;
        }
        match self.looked_up.compare_exchange(0, real, Release, Acquire) {
            // A second HIP in one process goes unrecorded, not astray.
            Err(other) if other != real => real,
            _ => (self.stand_in)(),
        }
    }

    /// The name without C++'s mangling, which is `_Z24` and then 24 letters.
    fn plain_name(&self) -> &'static [u8] {
        let symbol = self.next.name.to_bytes();
        symbol.strip_prefix(b"_Z24").and_then(|rest| rest.get(..24)).unwrap_or(symbol)
    }
}

/// Runs `call`, and records it unless it is part of another.
#[inline(always)]
fn traced(index: usize, arguments: &Arguments, call: impl FnOnce() -> i32) -> i32 {
    let thread = enter();
    let status = call();
    thread.map_or(status, |thread| leave(thread, index, arguments, status))
}

/// `None` inside another call, or if calls are not wanted.
#[inline(never)]
fn enter() -> Option<Current> {
    let current = is_wanted().then(Current::find)?;
    current.with(|thread| {
        if mem::replace(&mut thread.is_in_call, true) {
            return None;
        }
        if settings::get().is_recording() {
            thread.call = thread.new_id();
            thread.call_marker = thread.origin().marker;
            thread.call_start = sys::now();
        }
        Some(current)
    })?
}

/// Returns `status`.
#[inline(never)]
fn leave(current: Current, index: usize, arguments: &Arguments, status: i32) -> i32 {
    let end = sys::now();
    let is_usual = process::get().named_calls[index].load(Acquire)
        && arguments.replay.is_none()
        && !concerns_graphs(arguments)
        && !embed::wants_calls();
    if is_usual {
        current.with(|thread| finish(thread, call_of(thread, index, arguments, end, status)));
    } else {
        leave_unusual(current, index, arguments, end, status);
    }
    status
}

/// The thread's state is free meanwhile, since HIP and the program's callback may need it.
#[cold]
#[inline(never)]
fn leave_unusual(current: Current, index: usize, arguments: &Arguments, end: u64, status: i32) {
    let text = FUNCTIONS[index].plain_name();
    let mut call = current.with(|thread| call_of(thread, index, arguments, end, status)).flatten();
    if let Some(call) = &mut call {
        let graph = arguments.replay.and_then(graphs::id_of);
        call.argument = call.argument.or(graph.map(Argument::Graph));
        let named = &process::get().named_calls[index];
        if !named.load(Acquire) && thread::write(Record::Name { id: call.name, text }) {
            named.store(true, Release);
        }
        embed::announce_call(call, text);
    }
    if concerns_graphs(arguments) {
        graphs::follow(text, arguments, status);
    }
    current.with(|thread| finish(thread, call));
}

#[inline(always)]
fn concerns_graphs(arguments: &Arguments) -> bool {
    graphs::is_capturing() || arguments.role.is_some_and(Role::matters_outside_captures)
}

/// The call that the thread is in; `None` if it began during a pause.
#[inline(always)]
fn call_of(
    thread: &Thread,
    index: usize,
    given: &Arguments,
    end: u64,
    status: i32,
) -> Option<Call> {
    let bytes = given.bytes.map(|bytes| Argument::Bytes(bytes as u64));
    (thread.call != 0).then(|| Call {
        id: thread.call,
        name: index as u32 + 1,
        tid: thread.tid,
        start: thread.call_start,
        end,
        marker: thread.call_marker,
        status,
        argument: bytes.or(given.event.map(|event| Argument::Event(event as u64))),
        stream: given.stream.map(|stream| stream as u64),
    })
}

#[inline(always)]
fn finish(thread: &mut Thread, call: Option<Call>) {
    if let Some(call) = call {
        thread.record(Record::Call(call), Loss::CallsWithoutRoom);
    }
    (thread.call, thread.is_in_call) = (0, false);
}

/// Defines the wrappers. A line gives a function's arguments, one name for each machine word, and
/// then which are recorded.
macro_rules! wrap {
    ($($name:ident $words:tt $($field:ident = $value:expr),*;)*) => {
        #[allow(non_camel_case_types)]
        enum Index { $($name),* }

        pub(crate) const COUNT: usize = [$(Index::$name),*].len();

        pub(super) static FUNCTIONS: [Function; COUNT] = [$(Function {
            next: Next::new(match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }),
            looked_up: AtomicUsize::new(0),
            stand_in: || ($name::stand_in as *const ()).expose_provenance(),
        }),*];

        $(wrap!(@one $name $words $($field = $value),*);)*
    };
    (@one $name:ident ($($word:ident)*) $($field:ident = $value:expr),*) => {
        #[allow(non_snake_case)]
        mod $name {
            use super::*;
            const INDEX: usize = Index::$name as usize;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($word: usize),*) -> i32 {
                // SAFETY: the loader found this address under the function's name.
                unsafe { forward(FUNCTIONS[INDEX].real(), $($word),*) }
            }

            pub(super) unsafe extern "C" fn stand_in($($word: usize),*) -> i32 {
                // SAFETY: as above.
                unsafe { forward(FUNCTIONS[INDEX].looked_up.load(Relaxed), $($word),*) }
            }

            #[allow(clippy::too_many_arguments)]
            #[inline(always)]
            unsafe fn forward(address: usize, $($word: usize),*) -> i32 {
                type Real = Option<unsafe extern "C" fn($($word: usize),*) -> i32>;
                // SAFETY: the address is 0, or that of a function of this many words.
                let Some(real) = (unsafe { mem::transmute::<usize, Real>(address) }) else {
                    return HIP_ERROR_NOT_SUPPORTED;
                };
                let arguments = Arguments { $($field: Some($value),)* ..Arguments::default() };
                // SAFETY: these are the caller's arguments.
                traced(INDEX, &arguments, || unsafe { real($($word),*) })
            }
        }
    };
}
use wrap;
