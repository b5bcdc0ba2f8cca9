//! Numbers as tools and spreadsheets print them.

use std::borrow::Cow;

/// A number to the nearest integer, found without floating point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::read) struct Whole {
    pub(in crate::read) value: i64,
    /// How many of its last digits scientific notation leaves unsaid.
    pub(in crate::read) lost_digits: u32,
}

impl From<i64> for Whole {
    fn from(value: i64) -> Self {
        Self { value, lost_digits: 0 }
    }
}

#[inline]
pub(super) fn whole(cell: &[u8], decimal_comma: bool) -> Option<Whole> {
    if (1..=18).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit) {
        return Some(cell.iter().fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0')).into());
    }
    decimal(&plain(cell, decimal_comma)?)
}

pub(super) fn real(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    plain(cell, decimal_comma)?.parse().ok().filter(|value: &f64| value.is_finite())
}

/// With a decimal point, and no marks between thousands.
fn plain(cell: &[u8], decimal_comma: bool) -> Option<Cow<'_, str>> {
    let text = str::from_utf8(cell).ok()?.trim_matches([' ', '\t', '"', '\'', '=']);
    let count = |mark| text.matches(mark).count();
    Some(match (count(','), count('.')) {
        (0, 0 | 1) if text.is_empty() => return None,
        (0, 0 | 1) => text.into(),
        (0, _) => text.replace('.', "").into(),
        (1, _) if decimal_comma && text.rfind(',') > text.rfind('.') => {
            text.replace('.', "").replace(',', ".").into()
        }
        _ => text.replace(',', "").into(),
    })
}

fn decimal(text: &str) -> Option<Whole> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: i128 = [integer, fraction].concat().parse().ok()?;
    let scale = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    let power = 10_i128.checked_pow(scale.unsigned_abs())?;
    let value = match scale {
        0.. => digits.checked_mul(power)?,
        _ => digits.checked_add(power / 2)?.div_euclid(power),
    };
    Some(Whole { value: value.try_into().ok()?, lost_digits: scale.max(0).unsigned_abs() })
}
