//! This machine: its name, its clocks and its processes.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use nix::time::ClockId;
use rtl_spool::Header;

/// The folder in which `sys` and `dev` are looked for, where a container has the host's elsewhere.
const ROOT: &str = "RTL_SYSROOT";
/// The unit of times in `/proc`.
const NS_PER_TICK: u64 = 10_000_000;

pub(crate) fn root() -> PathBuf {
    env::var_os(ROOT).filter(|root| !root.is_empty()).map_or("/".into(), PathBuf::from)
}

pub(crate) fn name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or("localhost".into(), |name| name.trim().into())
}

/// On the clock of the spools.
pub(crate) fn now() -> i64 {
    #[cfg(target_os = "linux")]
    let clock = ClockId::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    let clock = ClockId::CLOCK_MONOTONIC;
    Duration::from(clock.now().expect("the clock exists")).as_nanos() as i64
}

/// Nanoseconds since 1970.
pub(crate) fn unix_now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64
}

/// Whether the process that wrote a spool still exists. None if it is on another host.
pub(crate) fn is_alive(header: &Header) -> Option<bool> {
    let is_that_process = || {
        let stat = fs::read(format!("/proc/{}/stat", header.pid)).ok()?;
        // The program's name, in brackets, may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (state, born) = (fields.next()?, fields.nth(18)?.parse::<u64>().ok()?);
        // One that was born after the spool has merely been given the same id.
        Some(!matches!(state, "Z" | "X") && born.saturating_mul(NS_PER_TICK) <= header.started)
    };
    (header.host == name()).then(|| is_that_process().unwrap_or(false))
}
