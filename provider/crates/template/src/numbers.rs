//! Reading numbers as Go's `strconv` does, and converting values to numbers as Sprig does.

use crate::{IntKind, Value};

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// The text without its underscores, if each stands between digits or between a base prefix and a digit.
fn without_underscores(text: &str, radix: u32, follows_prefix: bool) -> Option<String> {
    let is_digit = |rune: char| rune.is_digit(radix);
    let in_place = |at: usize| {
        (text[..at].ends_with(is_digit) || (at == 0 && follows_prefix)) && text[at + 1..].starts_with(is_digit)
    };
    text.match_indices('_').all(|(at, _)| in_place(at)).then(|| text.replace('_', ""))
}

/// An integer in Go's literal syntax, with a magnitude of up to 64 bits.
pub(crate) fn parse_wide_int(text: &[u8]) -> Option<i128> {
    let (negative, text) = split_sign(str::from_utf8(text).ok()?);
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o' | b'O', ..] => (8, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        [b'0', _, ..] => (8, &text[1..]),
        _ => (10, text),
    };
    let digits = without_underscores(digits, radix, radix != 10).filter(|digits| !digits.starts_with('+'))?;
    let magnitude = i128::from(u64::from_str_radix(&digits, radix).ok()?);
    Some(if negative { -magnitude } else { magnitude })
}

/// Go's `strconv.ParseFloat`, for which a number out of range is an error.
pub(crate) fn parse_float(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let (negative, unsigned) = split_sign(text);
    if unsigned.starts_with(char::is_alphabetic) {
        return text.parse().ok().filter(|number: &f64| !number.is_nan() || text == unsigned);
    }
    let number = match unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X")) {
        Some(digits) => parse_hex_float(&without_underscores(digits, 16, true)?)? * if negative { -1.0 } else { 1.0 },
        None => without_underscores(text, 10, false)?.parse().ok()?,
    };
    number.is_finite().then_some(number)
}

fn parse_hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !whole.starts_with('+'))?;
    Some(digits as f64 * 2f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32)))
}

/// Cuts at the last point that only zeros, and perhaps more points, follow.
fn without_zero_fraction(text: &[u8]) -> &[u8] {
    let mut tail = text.iter().enumerate().rev().skip_while(|(_, byte)| **byte == b'.').peekable();
    let has_zero = tail.peek().is_some_and(|(_, byte)| **byte == b'0');
    match tail.find(|(_, byte)| **byte != b'0') {
        Some((point, b'.')) if has_zero => &text[..point],
        _ => text,
    }
}

/// Sprig's `int64`, which is `cast.ToInt64`: whatever is not a number is zero.
pub(crate) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number, ..) => *number,
        Value::Bool(truth, _) => i64::from(*truth),
        // Go on amd64 gives the lowest integer for a float that does not fit.
        Value::Float(number, _) => {
            if number.abs() < 2f64.powi(63) {
                *number as i64
            } else {
                i64::MIN
            }
        }
        Value::Str(text) => {
            parse_wide_int(without_zero_fraction(text)).and_then(|number| number.try_into().ok()).unwrap_or(0)
        }
        // Months and weekdays convert; durations do not.
        Value::Object(object) => {
            object.integer().filter(|(_, kind)| *kind == IntKind::Int).map_or(0, |(number, _)| number)
        }
        _ => 0,
    }
}

/// Sprig's `float64`, which is `cast.ToFloat64`: whatever is not a number is zero.
pub(crate) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number, _) => *number,
        Value::Int(bits, kind, _) => kind.widen(*bits) as f64,
        Value::Str(text) => parse_float(text).unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}
