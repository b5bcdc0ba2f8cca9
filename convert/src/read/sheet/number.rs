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

/// What a single point or comma in a number means.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Style {
    /// `1,024.5`
    #[default]
    DecimalPoint,
    /// `1.024,5`
    DecimalComma,
    /// `1024.5` or `1024,5`
    Ungrouped,
}

impl Style {
    /// Of a row whose delimiter is not a comma. A long number, such as a time, shows any grouping.
    pub(super) fn of<'row>(mut cells: impl Iterator<Item = &'row [u8]>) -> Self {
        let shown = cells.find_map(|cell| {
            let is_grouped_by = |mark| {
                let groups = || cell.split(move |&byte| byte == mark).skip(1);
                let is_group =
                    |group: &[u8]| group.len() == 3 && group.iter().all(u8::is_ascii_digit);
                cell.first().is_some_and(u8::is_ascii_digit)
                    && groups().all(is_group)
                    && groups().count() > 1
            };
            let styles = [(b',', Self::DecimalPoint), (b'.', Self::DecimalComma)];
            styles.into_iter().find(|&(mark, _)| is_grouped_by(mark))
        });
        shown.map_or(Self::Ungrouped, |(_, style)| style)
    }
}

#[inline]
pub(super) fn whole(cell: &[u8], style: Style) -> Option<Whole> {
    if (1..=18).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit) {
        return Some(cell.iter().fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0')).into());
    }
    decimal(&plain(cell, style)?)
}

pub(super) fn real(cell: &[u8], style: Style) -> Option<f64> {
    plain(cell, style)?.parse().ok().filter(|value: &f64| value.is_finite())
}

/// With a decimal point, and no marks between thousands.
fn plain(cell: &[u8], style: Style) -> Option<Cow<'_, str>> {
    let text = str::from_utf8(cell).ok()?.trim_matches([' ', '\t', '"', '\'', '=']);
    if text.bytes().all(|byte| byte.is_ascii_digit() || b"eE+-".contains(&byte) || byte == b'.')
        && style != Style::DecimalComma
    {
        return Some(text.into());
    }
    let text = text.replace(char::is_whitespace, "");
    let is_decimal_comma = match style {
        Style::Ungrouped => text.matches(',').count() == 1 && text.rfind(',') > text.rfind('.'),
        _ => style == Style::DecimalComma,
    };
    Some(match is_decimal_comma {
        true => text.replace('.', "").replace(',', ".").into(),
        false => text.replace(',', "").into(),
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
