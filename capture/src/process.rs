//! The life of a traced process: its spool, and what happens at load, fork, exec and exit.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, OnceLock};

use rtl_spool::layout::header;
use rtl_spool::{Attachment, Loss};

use crate::loader::Next;
use crate::spool::Spool;
use crate::{hip, hsa, settings, sys, thread};

/// What a forked child must not share with its parent. The child makes a new one instead of
/// clearing this, because threads that it did not inherit may have held its locks.
pub(crate) struct Process {
    pid: u32,
    spool: OnceLock<Option<Spool>>,
    /// Which HIP functions have their names in the spool.
    pub(crate) named_calls: [AtomicBool; hip::COUNT],
    pub(crate) graphs: Mutex<hip::graphs::Graphs>,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

#[inline]
fn existing() -> Option<&'static Process> {
    // SAFETY: it is null or a leaked box.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

#[inline]
pub(crate) fn get() -> &'static Process {
    existing().unwrap_or_else(begin)
}

#[cold]
fn begin() -> &'static Process {
    let new = Box::leak(Box::new(Process {
        pid: std::process::id(),
        spool: OnceLock::new(),
        named_calls: [const { AtomicBool::new(false) }; hip::COUNT],
        graphs: Mutex::default(),
    }));
    // The loser of a race leaks a few bytes.
    let _ = CURRENT.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire);
    existing().unwrap_or(new)
}

/// This process's spool, which is made when first asked for; `None` if there is to be none.
#[inline]
pub(crate) fn spool() -> Option<&'static Spool> {
    get().spool.get_or_init(|| sys::unnoticed(Spool::create)).as_ref()
}

/// The spool, if something has been recorded.
pub(crate) fn existing_spool() -> Option<&'static Spool> {
    existing()?.spool.get()?.as_ref()
}

#[cold]
pub(crate) fn lose(loss: Loss, count: u64) {
    if let Some(spool) = spool() {
        spool.header.word(header::LOSSES + 8 * loss as usize).fetch_add(count, Relaxed);
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_UNLOAD: extern "C" fn() = at_unload;

extern "C" fn at_load() {
    settings::get();
    sys::pthread_atfork(None, None, Some(in_forked_child));
    // These are called from signal handlers and after `vfork`, where a lookup is not safe.
    for function in [&EXIT, &EXECVE, &EXECV, &EXECVP, &EXECVPE] {
        function.address();
    }
}

extern "C" fn in_forked_child() {
    CURRENT.store(ptr::null_mut(), Release);
    hsa::forget_in_child();
    thread::forget_in_child();
}

extern "C" fn at_unload() {
    if settings::get().has_launcher()
        && !hsa::was_called()
        && let Some(runtime) = hsa::runtime_path()
        && let Some(spool) = spool()
    {
        spool.describe_runtime(Attachment::NeverCalled, &runtime, "");
    }
    set_exited(true);
}

/// False after `vfork`, when the memory that we see is still the parent's.
fn owns_memory() -> bool {
    existing().is_some_and(|process| process.pid == std::process::id())
}

fn set_exited(exited: bool) {
    if let Some(spool) = existing_spool().filter(|_| owns_memory()) {
        spool.header.byte(header::EXITED).store(exited.into(), Release);
    }
}

/// Records the kernels that ended in the last few milliseconds, where no exit handler will.
/// Python's `multiprocessing` workers all leave this way. It is safe in a signal handler.
fn before_leaving() {
    if owns_memory() {
        hsa::flush();
        set_exited(true);
    }
}

static EXIT: Next = Next::new(c"_exit");

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    before_leaving();
    // SAFETY: this is the type of `_exit`.
    match unsafe { EXIT.function::<extern "C" fn(c_int) -> !>() } {
        Some(exit) => exit(status),
        None => std::process::abort(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

type Strings = *const *const c_char;

macro_rules! exec {
    ($next:ident = $symbol:literal, $name:ident($($list:ident),*)) => {
        static $next: Next = Next::new($symbol as &CStr);

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(file: *const c_char, $($list: Strings),*) -> c_int {
            type Exec = unsafe extern "C" fn(*const c_char, $($list: Strings),*) -> c_int;
            before_leaving();
            // SAFETY: this is the function's own type, and the arguments are the caller's.
            let failure = unsafe { $next.function::<Exec>().map_or(-1, |exec| exec(file, $($list),*)) };
            sys::unnoticed(|| set_exited(false));
            failure
        }
    };
}

exec!(EXECVE = c"execve", execve(arguments, environment));
exec!(EXECV = c"execv", execv(arguments));
exec!(EXECVP = c"execvp", execvp(arguments));
exec!(EXECVPE = c"execvpe", execvpe(arguments, environment));
