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
use crate::thread::{self, Origin};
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
#[inline]
fn address_of(next: &Next) -> usize {
    next.address_or(|name| loader::symbol_in("libamdhip64.so", name))
}

impl Function {
    #[inline]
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
    let Some(start) = is_wanted().then(enter).flatten() else { return call() };
    let status = call();
    leave(index, arguments, start, status);
    status
}

/// Who made a call, and when; nothing during a pause.
type Start = Option<(Origin, u64)>;

/// `None` inside another call.
#[inline(never)]
fn enter() -> Option<Start> {
    thread::with(|thread| {
        (!mem::replace(&mut thread.is_in_call, true)).then(|| {
            settings::get().is_recording().then(|| {
                thread.call = thread.new_id();
                (thread.origin(), sys::now())
            })
        })
    })?
}

#[inline(never)]
fn leave(index: usize, arguments: &Arguments, start: Start, status: i32) {
    let call = start.map(|(Origin { tid, marker, call: id }, start)| {
        let end = sys::now();
        let argument = match *arguments {
            Arguments { bytes: Some(bytes), .. } => Some(Argument::Bytes(bytes as u64)),
            Arguments { event: Some(event), .. } => Some(Argument::Event(event as u64)),
            Arguments { replay, .. } => replay.and_then(graphs::id_of).map(Argument::Graph),
        };
        let (name, stream) = (index as u32 + 1, arguments.stream.map(|stream| stream as u64));
        let call = Call { id, name, tid, start, end, marker, status, argument, stream };
        let (text, named) = (FUNCTIONS[index].plain_name(), &process::get().named_calls[index]);
        if !named.load(Acquire) && thread::write(Record::Name { id: name, text }) {
            named.store(true, Release);
        }
        embed::announce_call(&call, text);
        call
    });
    if graphs::is_capturing() || arguments.role.is_some_and(Role::matters_outside_captures) {
        graphs::follow(FUNCTIONS[index].plain_name(), arguments, status);
    }
    thread::with(|thread| {
        call.into_iter().for_each(|it| thread.record(Record::Call(it), Loss::CallsWithoutRoom));
        (thread.call, thread.is_in_call) = (0, false);
    });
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
