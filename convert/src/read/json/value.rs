//! One JSON value as it was written, and what can be made of it.

use std::borrow::Cow;

use super::Cursor;

/// The text of a whole value. The default stands for a member that is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::read) struct Value<'json>(&'json [u8]);

impl<'json> Value<'json> {
    #[inline(always)]
    pub(in crate::read) fn new(text: &'json [u8]) -> Self {
        Self(text)
    }

    #[inline]
    pub(in crate::read) fn as_written(self) -> &'json [u8] {
        self.0
    }

    /// It is there, and not `null`.
    #[inline]
    pub(in crate::read) fn exists(self) -> bool {
        !matches!(self.0, b"" | b"null")
    }

    #[inline]
    pub(in crate::read) fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub(in crate::read) fn is_container(self) -> bool {
        matches!(self.0, [b'{' | b'[', ..])
    }

    /// As written, less the quotes of a string.
    #[inline]
    pub(in crate::read) fn bare(self) -> &'json [u8] {
        match self.0 {
            [b'"', inner @ .., b'"'] => inner,
            other => other,
        }
    }

    /// The bytes of a string, which need not be UTF-8. Any other value is given as written.
    pub(in crate::read) fn bytes(self) -> Cow<'json, [u8]> {
        match self.0 {
            [b'"', inner @ .., b'"'] if inner.contains(&b'\\') => unescape(inner).into(),
            _ => self.bare().into(),
        }
    }

    /// Nothing for an empty string.
    pub(in crate::read) fn text(self) -> Option<String> {
        let is_text = self.exists() && !self.bare().is_empty();
        is_text.then(|| String::from_utf8_lossy(&self.bytes()).into_owned())
    }

    /// A whole number, quoted or not.
    #[inline]
    pub(in crate::read) fn integer(self) -> Option<i64> {
        scaled(self.bare(), 0).and_then(|(value, exact)| exact.then_some(value))
    }

    /// A number of microseconds, quoted or not, to the nearest nanosecond.
    #[inline]
    pub(in crate::read) fn micros_as_ns(self) -> Option<i64> {
        scaled(self.bare(), 3).map(|(value, _)| value)
    }

    pub(in crate::read) fn number(self) -> Option<f64> {
        str::from_utf8(self.bare()).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// Of an object; any other value has none.
    pub(in crate::read) fn each_member(self, mut member: impl FnMut(&'json [u8], Self)) {
        let mut cursor = Cursor::new(self.0, 0);
        cursor.object(|key, cursor| cursor.value().map(|value| member(key, value))).ok();
    }

    /// The members called `keys`, in one pass.
    pub(in crate::read) fn members<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        self.each_member(|key, value| {
            if let Some(place) = keys.iter().position(|wanted| wanted.as_bytes() == key) {
                values[place] = value;
            }
        });
        values
    }

    pub(in crate::read) fn get(self, key: &str) -> Self {
        self.members([key])[0]
    }

    /// Of an array; any other value has none.
    pub(in crate::read) fn each_element(self, mut element: impl FnMut(Self)) {
        Cursor::new(self.0, 0).array(|cursor| cursor.value().map(&mut element)).ok();
    }

    pub(in crate::read) fn elements(self) -> Vec<Self> {
        let mut elements = Vec::new();
        self.each_element(|element| elements.push(element));
        elements
    }

    /// Appends the value without the white space between its parts.
    pub(in crate::read) fn write_compact(self, out: &mut Vec<u8>) {
        let (mut quoted, mut escaped) = (false, false);
        for &byte in self.0 {
            if quoted || byte > b' ' {
                out.push(byte);
            }
            quoted ^= byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
        }
    }
}

/// A decimal number times 10 to the power of `places`, rounded, and whether that is exact.
#[inline]
fn scaled(text: &[u8], places: u32) -> Option<(i64, bool)> {
    let (mut value, mut point) = (0_u64, None);
    // Up to 19 digits cannot overflow.
    let mut plain = (1..=19).contains(&text.len()) && text[0] != b'.';
    for (place, &byte) in text.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value.wrapping_mul(10).wrapping_add(digit.into()),
            _ if byte == b'.' && point.is_none() => point = Some(place),
            _ => plain = false,
        }
    }
    let decimals = point.map_or(0, |point| text.len() - point - 1);
    if !plain || decimals > places as usize {
        return scaled_in_general(text, places);
    }
    let value = value.checked_mul(10_u64.pow(places - decimals as u32))?;
    Some((value.try_into().ok()?, true))
}

fn scaled_in_general(text: &[u8], places: u32) -> Option<(i64, bool)> {
    let text = str::from_utf8(text).ok()?;
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(places);
    let count = kept.max(0) as usize;
    let value = digits()
        .chain(std::iter::repeat(b'0'))
        .take(count)
        .try_fold(0_i64, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let rounds_up = kept >= 0 && digits().nth(count).is_some_and(|digit| digit >= b'5');
    let exact = digits().skip(count).all(|digit| digit == b'0');
    Some((sign * value.checked_add(rounds_up.into())?, exact))
}

/// An escape that JSON does not have, as in a Windows path, is kept as written.
fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(place) = memchr::memchr(b'\\', rest) {
        bytes.extend(&rest[..place]);
        rest = &rest[place..];
        let (character, length) = match rest.get(1) {
            Some(&byte @ (b'"' | b'\\' | b'/')) => (byte.into(), 2),
            Some(b'b') => ('\u{8}', 2),
            Some(b'f') => ('\u{c}', 2),
            Some(b'n') => ('\n', 2),
            Some(b'r') => ('\r', 2),
            Some(b't') => ('\t', 2),
            _ => unicode_escape(rest).unwrap_or(('\\', 1)),
        };
        bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        rest = &rest[length..];
    }
    bytes.extend(rest);
    bytes
}

/// The character that `text` starts with, and the length of its one or two escapes.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let add = |sum: u16, &digit: &u8| Some(sum << 4 | char::from(digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    };
    Some(match char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()? {
        Ok(character) => (character, 6 * character.len_utf16()),
        Err(_) => (char::REPLACEMENT_CHARACTER, 6),
    })
}
