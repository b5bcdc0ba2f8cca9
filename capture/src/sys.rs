//! The few parts of glibc on x86-64 that the standard library does not offer.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU8, AtomicU64};

const CLOCK_BOOTTIME: c_int = 7;
const READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const MADV_POPULATE_WRITE: c_int = 23;
const RLIMIT_FSIZE: c_int = 1;
const SIG_SETMASK: c_int = 2;
const SYS_GETTID: i64 = 186;
const PTHREAD_CANCEL_DISABLE: c_int = 1;
const EFAULT: c_int = 14;

type SignalSet = [u64; 16];

/// The start of `struct dl_phdr_info`.
#[repr(C)]
struct LoadedObject {
    base: usize,
    path: *const c_char,
}

type Visit = unsafe extern "C" fn(*const LoadedObject, usize, *mut c_void) -> c_int;

unsafe extern "C" {
    safe fn clock_gettime(clock: c_int, time: &mut [u64; 2]) -> c_int;
    safe fn getrlimit(resource: c_int, limits: &mut [u64; 2]) -> c_int;
    safe fn sigfillset(set: &mut SignalSet) -> c_int;
    safe fn pthread_sigmask(how: c_int, set: &SignalSet, old: Option<&mut SignalSet>) -> c_int;
    safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    fn syscall(number: i64, ...) -> i64;
    fn mmap(at: *mut u8, len: usize, access: c_int, flags: c_int, fd: c_int, from: u64) -> *mut u8;
    fn madvise(at: *mut u8, len: usize, advice: c_int) -> c_int;
    fn munmap(at: *mut u8, len: usize) -> c_int;
    fn dl_iterate_phdr(visit: Visit, data: *mut c_void) -> c_int;

    pub(crate) safe fn atexit(handler: extern "C" fn()) -> c_int;
    pub(crate) safe fn pthread_atfork(
        before: Option<extern "C" fn()>,
        in_parent: Option<extern "C" fn()>,
        in_child: Option<extern "C" fn()>,
    ) -> c_int;
    pub(crate) safe fn pthread_key_create(key: &mut c_uint, end: extern "C" fn(usize)) -> c_int;
    pub(crate) safe fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
}

/// Nanoseconds on the clock that the HSA runtime gives GPU times in.
#[inline]
pub(crate) fn now() -> u64 {
    let mut time = [0; 2];
    clock_gettime(CLOCK_BOOTTIME, &mut time);
    time[0] * 1_000_000_000 + time[1]
}

pub(crate) fn thread_id() -> u32 {
    // SAFETY: this system call takes no arguments and cannot fail.
    unsafe { syscall(SYS_GETTID) as u32 }
}

/// The size past which writing to a file would kill the process with SIGXFSZ.
pub(crate) fn file_size_limit() -> u64 {
    let mut limits = [u64::MAX; 2];
    getrlimit(RLIMIT_FSIZE, &mut limits);
    limits[0]
}

/// Runs system calls on a workload's thread. `errno` stays as it was, and a pending
/// `pthread_cancel`, which would unwind through our frames, waits for the workload's own calls.
pub(crate) fn unnoticed<T>(work: impl FnOnce() -> T) -> T {
    let errno = __errno_location();
    // SAFETY: glibc gives each thread an `errno` that lives as long as the thread.
    let before = unsafe { errno.read() };
    let mut cancellable = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut cancellable);
    let result = work();
    pthread_setcancelstate(cancellable, &mut 0);
    // SAFETY: as above.
    unsafe { errno.write(before) };
    result
}

/// A thread that `work` starts will never be chosen to handle one of the workload's signals.
pub(crate) fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = ([0; 16], [0; 16]);
    sigfillset(&mut all);
    pthread_sigmask(SIG_SETMASK, &all, Some(&mut before));
    let result = work();
    pthread_sigmask(SIG_SETMASK, &before, None);
    result
}

/// The path of the first loaded library whose file name starts with `prefix`.
pub(crate) fn loaded_library(prefix: &str) -> Option<std::ffi::CString> {
    type Search<'a> = (&'a str, Option<std::ffi::CString>);
    unsafe extern "C" fn visit(object: *const LoadedObject, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` is the search below, and the loader keeps the object alive for this call.
        let (search, path) = unsafe { (&mut *data.cast::<Search>(), bytes_of((*object).path)) };
        if file_name(path).starts_with(search.0.as_bytes()) {
            search.1 = std::ffi::CString::new(path).ok();
        }
        search.1.is_some().into()
    }
    let mut search: Search = (prefix, None);
    // SAFETY: `visit` expects exactly this data, which outlives the call.
    unsafe { dl_iterate_phdr(visit, (&raw mut search).cast()) };
    search.1
}

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// The bytes of a C string; none for a null pointer.
///
/// # Safety
/// `text` is null, or ends in a NUL and outlives `'a`.
#[inline]
pub(crate) unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// Part of a file, shared with whoever else maps or reads it.
pub(crate) struct Mapping {
    start: *mut u8,
    len: usize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference gives access only through atomics.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// `offset` is a multiple of the page size, and the file reaches to `offset + len`.
    pub(crate) fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks the address, so no memory that is in use changes.
        let start = unsafe {
            mmap(std::ptr::null_mut(), len, READ_WRITE, MAP_SHARED, file.as_raw_fd(), offset)
        };
        if start.addr() == usize::MAX {
            return Err(io::Error::last_os_error());
        }
        let mapping = Self { start, len };
        // Faulting every page now is cheaper than one at a time, and gives an error where a first
        // write would give SIGBUS. Kernels before 5.14 refuse the advice, which does no harm.
        // SAFETY: this is the range just mapped, and the advice changes no byte of it.
        if unsafe { madvise(start, len, MADV_POPULATE_WRITE) } != 0
            && io::Error::last_os_error().raw_os_error() == Some(EFAULT)
        {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(mapping)
    }

    #[inline]
    pub(crate) fn byte(&self, at: usize) -> &AtomicU8 {
        assert!(at < self.len);
        // SAFETY: it is in bounds, and plain access needs `&mut self`.
        unsafe { AtomicU8::from_ptr(self.start.add(at)) }
    }

    #[inline]
    pub(crate) fn word(&self, at: usize) -> &AtomicU64 {
        assert!(at + 8 <= self.len && at.is_multiple_of(8));
        // SAFETY: it is in bounds and aligned, and plain access needs `&mut self`.
        unsafe { AtomicU64::from_ptr(self.start.add(at).cast()) }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range is mapped, and nobody else writes to a chunk that is open.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every reference into the range borrowed from `self`.
        unsafe { munmap(self.start, self.len) };
    }
}
