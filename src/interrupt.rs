//! Ctrl-C, `kill` and a closed terminal leave no unfinished output or private copy behind.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::messages;

/// A bit for each signal that a command handles itself.
static TAKEN_OVER: AtomicU64 = AtomicU64::new(0);

/// The process still dies of the signal, so that a shell loop around it stops.
pub(crate) fn watch() {
    let ignored = ignored_signals();
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGXFSZ];
    let wanted = wanted.into_iter().filter(|&signal| ignored & bit(signal) == 0);
    let Ok(mut signals) = Signals::new(wanted) else { return };
    thread::spawn(move || {
        // With SIGXFSZ caught, a write beyond `ulimit -f` fails like one to a full disk.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            if TAKEN_OVER.load(Ordering::SeqCst) & bit(signal) == 0 {
                die_of(signal);
            }
        }
    });
}

fn die_of(signal: c_int) {
    for output in rtl_convert::abandon_temporary_files() {
        messages::error(format_args!("interrupted, so {} was not written", output.display()));
    }
    let _ = emulate_default_handler(signal);
}

/// Leaves `signals` to the caller's own handlers, until the result is dropped.
pub(crate) fn take_over(signals: &[c_int]) -> TakenOver {
    let bits = signals.iter().fold(0, |bits, &signal| bits | bit(signal));
    TAKEN_OVER.fetch_or(bits, Ordering::SeqCst);
    TakenOver(bits)
}

#[must_use]
pub(crate) struct TakenOver(u64);

impl Drop for TakenOver {
    fn drop(&mut self) {
        TAKEN_OVER.fetch_and(!self.0, Ordering::SeqCst);
    }
}

/// What `nohup` or a shell's `&` has set to be ignored must stay so.
pub(crate) fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}
