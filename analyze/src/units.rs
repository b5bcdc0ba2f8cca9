//! Numbers as people read them, the same in the terminal and in the report.

/// Three significant digits and a unit, such as `12.3 ms`.
pub fn duration(ns: f64) -> String {
    scaled(ns, &["ns", "µs", "ms", "s"])
}

/// Every digit, in the largest unit that fits, such as `1.5 s` or `12.000001 ms`.
pub fn exact_duration(ns: i64) -> String {
    let units = [(9, "s"), (6, "ms"), (3, "µs")];
    let fitting = units.into_iter().find(|&(digits, _)| ns.unsigned_abs() >= 10_u64.pow(digits));
    let Some((digits, unit)) = fitting else { return format!("{ns} ns") };
    let (size, width) = (10_i64.pow(digits), digits as usize);
    let number = format!("{}.{:0width$}", ns / size, (ns % size).abs());
    format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
}

/// Three significant digits and a decimal unit, such as `1.50 GB`.
pub fn bytes(bytes: i64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

/// With thousands separated, such as `1,234,567`.
pub fn count(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count and its noun, such as `1 GPU` or `8 GPUs`.
pub fn counted(value: i64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// One decimal. A share that is not nothing never reads as `0.0%`.
pub fn percent(value: f64) -> String {
    if value > 0.0 && value < 0.05 { "<0.1%".to_owned() } else { format!("{value:.1}%") }
}

/// A value in one of the units of `kernel_metrics`, such as `1.39 TB/s`.
pub fn quantity(value: f64, unit: &str) -> String {
    match unit {
        "%" => percent(value),
        "B" => bytes(value.round() as i64),
        "GB/s" => scaled(value * 1e9, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
        "FLOP" => scaled(value, &["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]),
        "GFLOP/s" => {
            scaled(value * 1e9, &["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"])
        }
        _ if value.abs() >= 100.0 || value.fract() == 0.0 => {
            format!("{} {unit}", count(value.round() as i64)).trim_end().to_owned()
        }
        _ => format!("{value:.2} {unit}").trim_end().to_owned(),
    }
}

/// A change in time, such as `+1.20 ms`.
pub fn signed_duration(ns: f64) -> String {
    format!("{}{}", if ns > 0.0 { "+" } else { "" }, duration(ns))
}

/// A relative change, such as `-3.2%`. One that rounds to nothing has no sign.
pub fn signed_percent(value: f64) -> String {
    if value.abs() < 0.05 { "0.0%".to_owned() } else { format!("{value:+.1}%") }
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}
