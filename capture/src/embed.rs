//! The C interface of `include/rtl.h`, for programs that take the events themselves.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtl_spool::{Call, Kernel};

use crate::hsa;

#[repr(C)]
struct KernelEvent {
    name: *const c_char,
    start_ns: u64,
    end_ns: u64,
    call_id: u64,
    thread_id: u32,
    gpu: u32,
    queue: u32,
    grid: [u32; 3],
    workgroup: [u32; 3],
}

#[repr(C)]
struct CallEvent {
    name: *const c_char,
    start_ns: u64,
    end_ns: u64,
    call_id: u64,
    thread_id: u32,
    status: i32,
}

type Callback<E> = unsafe extern "C" fn(&E, *mut c_void);

/// A callback with its data. Those that are replaced are leaked, since one may still be running.
struct Subscription<E>(AtomicPtr<(Callback<E>, *mut c_void)>);

static KERNELS: Subscription<KernelEvent> = Subscription(AtomicPtr::new(ptr::null_mut()));
static CALLS: Subscription<CallEvent> = Subscription(AtomicPtr::new(ptr::null_mut()));

impl<E> Subscription<E> {
    fn set(&self, callback: Option<Callback<E>>, data: *mut c_void) {
        let new = callback.map_or(ptr::null_mut(), |call| Box::into_raw(Box::new((call, data))));
        self.0.store(new, Release);
    }

    #[inline]
    fn is_set(&self) -> bool {
        !self.0.load(Acquire).is_null()
    }

    fn announce(&self, event: &E) {
        // SAFETY: it is null or a leaked box, and the header gives the callback this type.
        unsafe {
            if let Some(&(callback, data)) = self.0.load(Acquire).as_ref() {
                callback(event, data);
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rtl_on_kernel(callback: Option<Callback<KernelEvent>>, data: *mut c_void) {
    KERNELS.set(callback, data);
}

#[unsafe(no_mangle)]
extern "C" fn rtl_on_call(callback: Option<Callback<CallEvent>>, data: *mut c_void) {
    CALLS.set(callback, data);
}

#[unsafe(no_mangle)]
extern "C" fn rtl_flush() {
    hsa::drain();
}

pub(crate) fn has_callbacks() -> bool {
    KERNELS.is_set() || CALLS.is_set()
}

#[inline]
pub(crate) fn wants_calls() -> bool {
    CALLS.is_set()
}

#[inline]
pub(crate) fn announce_kernel(kernel: &Kernel, name: &CStr) {
    if KERNELS.is_set() {
        KERNELS.announce(&KernelEvent {
            name: name.as_ptr(),
            start_ns: kernel.start,
            end_ns: kernel.end,
            call_id: kernel.call,
            thread_id: kernel.tid,
            gpu: kernel.gpu.into(),
            queue: kernel.queue.into(),
            grid: kernel.grid,
            workgroup: kernel.workgroup.map(u32::from),
        });
    }
}

#[inline]
pub(crate) fn announce_call(call: &Call, name: &[u8]) {
    if CALLS.is_set() {
        let mut terminated = [0; 64];
        let length = name.len().min(terminated.len() - 1);
        terminated[..length].copy_from_slice(&name[..length]);
        CALLS.announce(&CallEvent {
            name: terminated.as_ptr().cast(),
            start_ns: call.start,
            end_ns: call.end,
            call_id: call.id,
            thread_id: call.tid,
            status: call.status,
        });
    }
}
