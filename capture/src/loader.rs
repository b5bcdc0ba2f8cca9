//! Reaches programs that open roctx or HIP by name, as Python's `ctypes` and Triton do, which
//! preloading alone does not.
//!
//! `dlopen` and `dlsym` look at their caller's address, for its run path and for `RTLD_NEXT`. So
//! ours only choose where to jump, and for every other name the real one sees the real caller.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int};
use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{hip, roctx, sys};

const RTLD_DEFAULT: usize = 0;
const RTLD_NEXT: usize = usize::MAX;
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

const ROCTX_LIBRARIES: [&[u8]; 2] = [b"libroctx64.so", b"librocprofiler-sdk-roctx.so"];

type Dlsym = unsafe extern "C" fn(handle: usize, name: *const c_char) -> usize;
type Dlopen = unsafe extern "C" fn(path: *const c_char, flags: c_int) -> usize;

unsafe extern "C" {
    fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> usize;
}

/// The function that a name would mean if this library did not export it.
pub(crate) struct Next {
    pub(crate) name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// 0 if there is none.
    pub(crate) fn address(&self) -> usize {
        self.address_or(|_| 0)
    }

    #[inline(always)]
    pub(crate) fn address_or(&self, otherwise: impl FnOnce(&CStr) -> usize) -> usize {
        cached(&self.address, || match symbol(RTLD_NEXT, self.name) {
            0 => otherwise(self.name),
            address => address,
        })
    }

    /// # Safety
    /// `F` is the function's pointer type.
    pub(crate) unsafe fn function<F: Copy>(&self) -> Option<F> {
        // SAFETY: the caller's promise, and an absent function pointer is 0.
        unsafe { mem::transmute_copy(&self.address()) }
    }
}

#[inline(always)]
fn cached(cache: &AtomicUsize, find: impl FnOnce() -> usize) -> usize {
    match cache.load(Relaxed) {
        0 => fill(cache, find),
        address => address,
    }
}

#[cold]
#[inline(never)]
fn fill(cache: &AtomicUsize, find: impl FnOnce() -> usize) -> usize {
    let address = find();
    cache.store(address, Relaxed);
    address
}

fn real_dlsym() -> Dlsym {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: every glibc for x86-64 has `dlsym` at this version, and with this type.
    unsafe {
        let find = || dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr());
        mem::transmute::<usize, Dlsym>(cached(&ADDRESS, find))
    }
}

fn real_dlopen() -> Dlopen {
    static NEXT: Next = Next::new(c"dlopen");
    // SAFETY: glibc has `dlopen`, with this type.
    unsafe { mem::transmute::<usize, Dlopen>(NEXT.address()) }
}

fn symbol(handle: usize, name: &CStr) -> usize {
    // SAFETY: the handle is a special value or came from `dlopen`, and the name is a C string.
    unsafe { real_dlsym()(handle, name.as_ptr()) }
}

fn handle_of_loaded(path: &CStr) -> usize {
    // SAFETY: the path is a C string, and nothing is loaded, so no code runs.
    unsafe { real_dlopen()(path.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) }
}

/// Finds `name` in the loaded library whose file name starts with `prefix`, even one that was
/// opened privately, as Python's modules are. That library then stays loaded. 0 if there is none.
pub(crate) fn symbol_in(prefix: &str, name: &CStr) -> usize {
    match sys::loaded_library(prefix).map_or(0, |path| handle_of_loaded(&path)) {
        0 => 0,
        handle => symbol(handle, name),
    }
}

/// Exports a function of two arguments, which asks `$choose` where to go and jumps there.
macro_rules! redirect {
    ($name:ident($($argument:ident: $type:ty),*) by $choose:ident) => {
        // SAFETY: the arguments are saved and restored, the stack is aligned for the call, and the
        // jump leaves it as the caller did.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> usize {
            naked_asm!(
                "push rdi", "push rsi", "push rax",
                "call {choose}",
                "pop rsi", "pop rsi", "pop rdi",
                "jmp rax",
                choose = sym $choose,
            )
        }
    };
}

redirect!(dlopen(path: *const c_char, flags: c_int) by choose_dlopen);
redirect!(dlsym(handle: usize, name: *const c_char) by choose_dlsym);

unsafe extern "C" fn choose_dlopen(path: *const c_char, flags: c_int) -> Dlopen {
    // SAFETY: `dlopen` takes a C string or null.
    let name = sys::file_name(unsafe { sys::bytes_of(path) });
    let is_roctx = ROCTX_LIBRARIES.iter().any(|library| name.starts_with(library));
    if is_roctx && flags & RTLD_NOLOAD == 0 { open_roctx } else { real_dlopen() }
}

/// Opens the real library, which others may need, or stands in for it where there is none.
unsafe extern "C" fn open_roctx(path: *const c_char, flags: c_int) -> usize {
    // SAFETY: these are the caller's arguments to `dlopen`.
    match unsafe { real_dlopen()(path, flags) } {
        0 => handle_of_loaded(c"librtl.so"),
        handle => handle,
    }
}

/// Allocates nothing for other names, since allocators call `dlsym` as they start.
unsafe extern "C" fn choose_dlsym(handle: usize, name: *const c_char) -> Dlsym {
    // SAFETY: `dlsym` takes a C string.
    let name = unsafe { sys::bytes_of(name) };
    match handle {
        RTLD_NEXT => real_dlsym(),
        RTLD_DEFAULT if hip::is_missing(name) => find_nothing,
        RTLD_DEFAULT => real_dlsym(),
        _ if roctx::find(name).is_some() || hip::find(name).is_some() => find_ours,
        _ => real_dlsym(),
    }
}

/// Fails as `dlsym` would without us, so that a program which probes for HIP is not misled.
unsafe extern "C" fn find_nothing(_: usize, name: *const c_char) -> usize {
    // SAFETY: the caller's name, looked up past this library.
    let address = unsafe { real_dlsym()(RTLD_NEXT, name) };
    // A tail call would make `RTLD_NEXT` relative to our caller.
    std::hint::black_box(address)
}

unsafe extern "C" fn find_ours(handle: usize, name: *const c_char) -> usize {
    // SAFETY: these are the caller's arguments to `dlsym`.
    let (real, text) = unsafe { (real_dlsym()(handle, name), sys::bytes_of(name)) };
    match (real, hip::find(text)) {
        (0, _) => 0,
        // SAFETY: as above.
        (_, Some(function)) if function.is_only_ours(real) => unsafe { find_nothing(handle, name) },
        (_, Some(function)) => function.stand_in_for(real),
        (_, None) => roctx::find(text).unwrap_or(real),
    }
}

/// Whether an address is in this library.
pub(crate) fn is_ours(address: usize) -> bool {
    unsafe extern "C" {
        /// The linker's name for the start of this library's image.
        safe static __ehdr_start: u8;
        safe fn dladdr(address: usize, place: &mut [usize; 4]) -> c_int;
    }
    let mut place = [0; 4];
    dladdr(address, &mut place) != 0 && place[1] == (&raw const __ehdr_start).addr()
}
