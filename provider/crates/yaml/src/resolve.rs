//! Which type a scalar's text has, by the rules of go-yaml v2, and how Go writes numbers.

use std::borrow::Cow;
use std::fmt::{Display, LowerExp};
use std::str::FromStr;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use crate::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    /// `!!merge`, or the bare `!`: a string that still merges as `<<`.
    Merge,
    /// `!!str` and every unknown tag.
    Str,
}

impl Tag {
    pub(crate) const PREFIX: &str = "tag:yaml.org,2002:";

    pub(crate) fn named(uri: &str) -> Self {
        match uri.strip_prefix(Self::PREFIX) {
            Some("null") => Tag::Null,
            Some("bool") => Tag::Bool,
            Some("int") => Tag::Int,
            Some("float") => Tag::Float,
            Some("timestamp") => Tag::Timestamp,
            Some("binary") => Tag::Binary,
            Some("merge") => Tag::Merge,
            None if uri == "!" => Tag::Merge,
            _ => Tag::Str,
        }
    }
}

/// Resolves a scalar that has neither quotes nor a tag.
#[inline]
pub(crate) fn plain(text: &str) -> Scalar<'_> {
    match text.as_bytes() {
        [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => number(text).unwrap_or(Scalar::Str(text)),
        b"" | b"~" | b"null" | b"Null" | b"NULL" => Scalar::Null,
        b"y" | b"Y" | b"yes" | b"Yes" | b"YES" | b"true" | b"True" | b"TRUE" | b"on" | b"On" | b"ON" => {
            Scalar::Bool(true)
        }
        b"n" | b"N" | b"no" | b"No" | b"NO" | b"false" | b"False" | b"FALSE" | b"off" | b"Off" | b"OFF" => {
            Scalar::Bool(false)
        }
        _ => Scalar::Str(text),
    }
}

pub(crate) fn tagged(text: &str, tag: Tag) -> Result<Scalar<'_>, &'static str> {
    match (tag, plain(text)) {
        (Tag::Str | Tag::Merge, _) => Ok(Scalar::Str(text)),
        (Tag::Timestamp, _) if is_timestamp(text) => Ok(Scalar::Str(text)),
        (Tag::Float, Scalar::Int(value)) => Ok(Scalar::Float(value as f64)),
        (Tag::Null, value @ Scalar::Null)
        | (Tag::Bool, value @ Scalar::Bool(_))
        | (Tag::Int, value @ (Scalar::Int(_) | Scalar::Uint(_)))
        | (Tag::Float, value @ Scalar::Float(_)) => Ok(value),
        _ => Err("cannot decode the value as the type that its tag names"),
    }
}

/// Decodes a `!!binary` scalar. On its way through JSON each byte that is not UTF-8 becomes U+FFFD.
pub(crate) fn binary(text: &str) -> Result<String, &'static str> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let bytes =
        BASE64.decode(text.replace(['\n', '\r'], "")).map_err(|_| "!!binary value contains invalid base64 data")?;
    let mut decoded = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Ok(decoded)
}

fn number(text: &str) -> Option<Scalar<'static>> {
    match text {
        ".nan" | ".NaN" | ".NAN" => return Some(Scalar::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Some(Scalar::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Scalar::Float(f64::NEG_INFINITY)),
        _ => {}
    }
    let mut digits = Cow::Borrowed(text);
    if text.contains('_') {
        // After a leading point Go's own syntax applies, where an underscore stands only between digits.
        let is_digit = |digit: char| digit.is_ascii_digit();
        let is_between_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
        if text.starts_with('.') && !text.match_indices('_').all(is_between_digits) {
            return None;
        }
        digits = Cow::Owned(text.replace('_', ""));
    }
    // Rust reads the same decimal floats as go-yaml, plus words such as `+inf`, which are not finite.
    integer(&digits).or_else(|| digits.parse().ok().filter(|value: &f64| value.is_finite()).map(Scalar::Float))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // go-yaml lets a sign follow `0b`.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Scalar::Int);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        return 0_i64.checked_sub_unsigned(magnitude).map(Scalar::Int);
    }
    i64::try_from(magnitude).ok().map(Scalar::Int).or((text == unsigned).then_some(Scalar::Uint(magnitude)))
}

/// The integer that a float becomes when Go writes it as JSON and reads it back, if any.
pub(crate) fn whole_number(value: f64) -> Option<Scalar<'static>> {
    const EXACT_UP_TO: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if value.fract() != 0.0 {
        None
    } else if value.abs() <= EXACT_UP_TO {
        Some(Scalar::Int(value as i64))
    } else {
        integer(&value.to_string())
    }
}

/// Writes a float as go-yaml does: Go's shortest `%g`, or YAML's words for what is not finite.
pub(crate) fn float_text<F: Display + LowerExp + FromStr + PartialEq>(value: F) -> String {
    let scientific = format!("{value:e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.replace("inf", ".inf").replace("NaN", ".nan");
    };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let (shortest, nearest) = if (-4..6).contains(&exponent) {
        (value.to_string(), format!("{value:.*}", decimals.saturating_add_signed(-exponent as isize)))
    } else {
        let nearest = format!("{value:.decimals$e}");
        (format!("{mantissa}e{exponent:+03}"), format!("{}e{exponent:+03}", &nearest[..mantissa.len()]))
    };
    // Of two equally near spellings Rust's shortest form takes the greater and Go's the even one, as fixed precision does.
    if nearest.parse().is_ok_and(|reread: F| reread == value) { nearest } else { shortest }
}

/// Whether go-yaml reads `text` as a date, or as a date and a time.
pub(crate) fn is_timestamp(text: &str) -> bool {
    timestamp(&mut Fields(text)).is_some()
}

fn timestamp(fields: &mut Fields) -> Option<()> {
    let year = fields.number(4, 4, 9999)?;
    let month = fields.after(&['-'])?.number(1, 2, 12)?;
    let days = match month {
        0 => return None,
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    fields.after(&['-'])?.number(1, 2, days).filter(|&day| day > 0)?;
    if fields.0.is_empty() {
        return Some(());
    }
    let has_zone = fields.after(&['T', 't']).is_some();
    if !has_zone {
        fields.0 = fields.after(&[' '])?.0.trim_start_matches(' ');
    }
    fields.number(1, 2, 23)?;
    fields.after(&[':'])?.number(1, 2, 59)?;
    fields.after(&[':'])?.number(1, 2, 59)?;
    if fields.after(&['.', ',']).is_some() {
        fields.number(1, 1, 9)?;
        fields.0 = fields.0.trim_start_matches(|digit: char| digit.is_ascii_digit());
    }
    if has_zone && fields.after(&['Z']).is_none() {
        fields.after(&['+', '-'])?.number(2, 2, 24)?;
        fields.after(&[':'])?.number(2, 2, 60)?;
    }
    fields.0.is_empty().then_some(())
}

/// The unread rest of a timestamp.
struct Fields<'a>(&'a str);

impl Fields<'_> {
    fn after(&mut self, separators: &[char]) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(separators)?;
        Some(self)
    }

    fn number(&mut self, fewest_digits: usize, most_digits: usize, largest: u32) -> Option<u32> {
        let length = self.0.bytes().take(most_digits).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        digits.parse().ok().filter(|&value| length >= fewest_digits && value <= largest)
    }
}

/// Whether YAML 1.1 reads `text` as a base 60 number such as `12:30`. go-yaml does not, but quotes it for those that do.
pub(crate) fn is_base60(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|digit: char| digit.is_ascii_digit()) {
        return false;
    }
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let is_sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    whole
        .split_once(':')
        .is_some_and(|(first, rest)| is_digits(first) && is_digits(fraction) && rest.split(':').all(is_sixtieth))
}
