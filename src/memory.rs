//! Keeps the process within its limit of memory: on disk beyond a budget, and if that fails too,
//! ended with a message rather than by an abort or the kernel.

mod room;

use std::sync::{Once, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{hint, io, panic};

use rtl_query::{MemoryLimit, all_resident_bytes, resident_bytes};
use signal_hook::low_level::exit;

use crate::messages;
pub(crate) use room::Room;

#[global_allocator]
static ALLOCATOR: rtl_heap::Allocator = rtl_heap::Allocator;

/// No process takes memory faster, in bytes a millisecond.
const GROWTH: usize = 16 << 20;
/// Kept back for deleting unfinished outputs.
const RESERVE_BYTES: usize = 2 << 20;
/// Under `ulimit`, a panic with less left is a thread that could not start or a library's `malloc`.
const SCARCE_BYTES: usize = 32 << 20;

/// Written beforehand, since there will be no memory to do so.
static LAST_WORDS: OnceLock<String> = OnceLock::new();
static EXHAUSTED: Once = Once::new();
static WATCHER: OnceLock<Thread> = OnceLock::new();

pub(crate) fn guard() {
    let Some(room) = Room::get() else { return };
    LAST_WORDS.get_or_init(|| format!("error: {}\n", room.out_of_memory()));
    let (budget, disk) = (room.budget(), room.disk.clone());
    rtl_heap::set_policy(rtl_heap::Policy { budget, disk, exhausted });
    if let Ok(watcher) = thread::Builder::new().name("memory watch".into()).spawn(|| watch(room)) {
        WATCHER.get_or_init(|| watcher.thread().clone());
    }
    if room.limit.kind.counts_untouched() {
        let usual = panic::take_hook();
        let hook = move |info: &panic::PanicHookInfo| match has_left(SCARCE_BYTES) {
            true => usual(info),
            false => exhausted(),
        };
        panic::set_hook(Box::new(hook));
    }
}

fn watch(room: &Room) {
    let reserve = hint::black_box(Vec::<u8>::with_capacity(RESERVE_BYTES));
    let (budget, ceiling, mut has_told) = (room.budget(), room.memory / 100 * 85, false);
    while !EXHAUSTED.is_completed() {
        if resident_bytes() > budget {
            rtl_heap::release();
        }
        let own = resident_bytes();
        rtl_heap::set_resident(own);
        // A cgroup and the machine refuse nothing: the kernel kills the process instead.
        if own > ceiling && !has_left((room.memory / 20).min(256 << 20)) {
            break;
        }
        if !has_told && rtl_heap::swapped_bytes() > 0 {
            has_told = true;
            messages::note(room.swapping());
        }
        // Under a cgroup the kernel would see to this. A scheduler that measures would not.
        let all = all_resident_bytes();
        if all > ceiling {
            rtl_heap::unmap_swapped();
        }
        let milliseconds = (budget.saturating_sub(all) / GROWTH).clamp(4, 250);
        thread::park_timeout(Duration::from_millis(milliseconds as u64));
    }
    say_last_words();
    drop(reserve);
    rtl_convert::abandon_temporary_files();
    exit(1);
}

fn has_left(bytes: usize) -> bool {
    MemoryLimit::tightest().is_none_or(|limit| limit.left >= bytes)
}

/// This thread may hold any lock, so the watcher tidies up, and gets only so long for it.
fn exhausted() -> ! {
    say_last_words();
    WATCHER.get().into_iter().for_each(Thread::unpark);
    thread::sleep(Duration::from_secs(2));
    exit(1)
}

fn say_last_words() {
    let words = LAST_WORDS.get().map_or("", String::as_str);
    EXHAUSTED.call_once(|| _ = rustix::io::write(io::stderr(), words.as_bytes()));
}
