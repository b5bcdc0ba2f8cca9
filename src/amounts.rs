//! Lengths of time and sizes, as people type them.

use std::time::Duration;

/// A number, and the unit after it in lower case.
fn split(text: &str) -> Option<(f64, String)> {
    let unit = text.trim().trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    Some((text.trim().strip_suffix(unit)?.parse().ok()?, unit.trim().to_ascii_lowercase()))
}

/// A bare number is seconds, as for `sleep`.
pub(crate) fn time(text: &str) -> Result<Duration, &'static str> {
    let read = || {
        let (number, unit) = split(text)?;
        let seconds = match unit.as_str() {
            "ms" => number / 1e3,
            "" | "s" | "sec" => number,
            "m" | "min" => number * 60.0,
            "h" => number * 3600.0,
            _ => return None,
        };
        Duration::try_from_secs_f64(seconds).ok()
    };
    read().ok_or("expected seconds, or a time such as 500ms, 1.5s, 10m or 2h")
}

pub(crate) fn some_time(text: &str) -> Result<Duration, &'static str> {
    Some(time(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than 0")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let read = || {
        let (number, unit) = split(text)?;
        let unit = unit.strip_suffix('b').unwrap_or(&unit);
        let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |it| (it, 1024.0));
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
        Some((number * base.powi(power as i32)) as u64)
    };
    read().ok_or("expected bytes, or a size such as 500M, 1.5GB or 2GiB")
}

pub(crate) fn recording_size(text: &str) -> Result<u64, &'static str> {
    Some(size(text)?).filter(|&it| it >= 256_000).ok_or("nothing can be recorded in less than 256k")
}

pub(crate) fn memory_size(text: &str) -> Result<usize, &'static str> {
    let bytes = usize::try_from(size(text)?).unwrap_or(usize::MAX);
    Some(bytes).filter(|&it| it >= 1_000_000).ok_or("it must be at least 1M; is its unit missing?")
}
