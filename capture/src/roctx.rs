//! The roctx interface, of both roctracer's `libroctx64` and rocprofiler-sdk's library.

use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

use rtl_spool::{Loss, MarkerKind, Record};

use crate::{settings, sys, thread};

/// Marks the id of a range that started during a pause, whose end is not recorded either.
const UNRECORDED: u64 = 1 << 63;
/// roctx's value for a call that failed.
const FAILED: c_int = -1;

/// Exports functions, and lists them for programs that look them up in a library by name.
macro_rules! export {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        // The exported name may lead to another library, so lookups get a private twin.
        #[allow(non_snake_case)]
        mod own {
            use super::*;
            $(pub(super) unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? $body)*
        }
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? $body
        )*

        /// The address of our function with this name.
        pub(crate) fn find(name: &[u8]) -> Option<usize> {
            $(if name == stringify!($name).as_bytes() {
                return Some((own::$name as *const ()).expose_provenance());
            })*
            None
        }
    };
}

export! {
    fn roctxRangePushA(name: *const c_char) -> c_int {
        // SAFETY: roctx takes a C string.
        push(unsafe { sys::bytes_of(name) })
    }
    fn roctxRangePop() -> c_int { pop() }
    fn roctxMarkA(name: *const c_char) {
        // SAFETY: roctx takes a C string.
        start(MarkerKind::Mark, unsafe { sys::bytes_of(name) });
    }
    fn roctxRangeStartA(name: *const c_char) -> u64 {
        // SAFETY: roctx takes a C string.
        start(MarkerKind::Started, unsafe { sys::bytes_of(name) })
    }
    fn roctxRangeStop(id: u64) { stop(id) }

    // Like rocprofv3, we pause the whole process, whichever thread is named.
    fn roctxProfilerPause(_: u64) -> c_int { set_paused(true) }
    fn roctxProfilerResume(_: u64) -> c_int { set_paused(false) }
    fn roctxGetThreadId(id: Option<&mut u64>) -> c_int {
        id.map(|id| *id = sys::thread_id().into()).map_or(FAILED, |()| 0)
    }

    // A trace has no place for these names.
    fn roctxNameOsThread(_: *const c_char) -> c_int { 0 }
    fn roctxNameHsaAgent(_: *const c_char, _: usize) -> c_int { 0 }
    fn roctxNameHipDevice(_: *const c_char, _: c_int) -> c_int { 0 }
    fn roctxNameHipStream(_: *const c_char, _: usize) -> c_int { 0 }

    fn roctx_version_major() -> u32 { 4 }
    fn roctx_version_minor() -> u32 { 1 }
}

#[inline(never)]
fn push(name: &[u8]) -> c_int {
    thread::with(|thread| thread.push(name) as c_int).unwrap_or(FAILED)
}

#[inline(never)]
fn pop() -> c_int {
    thread::with(|thread| thread.pop()).flatten().map_or(FAILED, |depth| depth as c_int)
}

#[inline(never)]
fn start(kind: MarkerKind, name: &[u8]) -> u64 {
    let id = thread::with(|thread| match settings::get().is_recording() {
        true => thread.start(kind, name),
        false => thread.new_id() | UNRECORDED,
    });
    id.unwrap_or(UNRECORDED)
}

#[inline(never)]
fn stop(id: u64) {
    if id != 0 && id & UNRECORDED == 0 {
        thread::with(|thread| thread.end(id));
    }
}

fn set_paused(paused: bool) -> c_int {
    if settings::get().paused_by_workload.swap(paused, Relaxed) != paused {
        let pause = Record::Pause { tid: sys::thread_id(), time: sys::now(), paused };
        thread::record(pause, Loss::MarkersWithoutRoom);
    }
    0
}
