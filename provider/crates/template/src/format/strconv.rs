//! Go's forms of floats and quoted strings.

use crate::{Str, Text, runes};

/// No float has a nonzero decimal digit beyond this place.
const LAST_DIGIT: usize = 1100;

/// Go's `strconv.FormatFloat` for the formats `b`, `e`, `E`, `f`, `g`, `G`, `x` and `X`. No precision means the
/// fewest digits that identify the number.
pub fn float(number: f64, format: u8, precision: Option<usize>) -> String {
    if !number.is_finite() {
        return if number.is_nan() {
            "NaN"
        } else if number > 0.0 {
            "+Inf"
        } else {
            "-Inf"
        }
        .to_owned();
    }
    let magnitude = number.abs();
    let text = match format.to_ascii_lowercase() {
        b'f' => fixed(magnitude, precision),
        b'e' => {
            let (digits, exponent) = decimal_digits(magnitude, precision);
            scientific(&digits, exponent)
        }
        b'b' => {
            let (mantissa, exponent) = binary_parts(magnitude);
            format!("{mantissa}p{exponent:+}")
        }
        b'x' => hexadecimal(magnitude, precision),
        _ => general(magnitude, precision),
    };
    let text = if format.is_ascii_uppercase() { text.to_uppercase() } else { text };
    if number.is_sign_negative() { format!("-{text}") } else { text }
}

fn fixed(number: f64, decimals: Option<usize>) -> String {
    let Some(decimals) = decimals else {
        let (digits, exponent) = decimal_digits(number, None);
        return positional(&digits, exponent);
    };
    let exact = decimals.min(LAST_DIGIT);
    format!("{number:.exact$}") + &"0".repeat(decimals - exact)
}

/// The digits, with `decimals` of them after the first, and the power of ten of the first.
fn decimal_digits(number: f64, decimals: Option<usize>) -> (String, i64) {
    let text = decimals.map_or_else(|| shortest(number), |decimals| format!("{number:.0$e}", decimals.min(LAST_DIGIT)));
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let zeros = "0".repeat(decimals.unwrap_or(0).saturating_sub(LAST_DIGIT));
    (mantissa.replace('.', "") + &zeros, exponent.parse().unwrap_or(0))
}

/// Of two equally short and equally near forms, Rust picks the higher and Go the even one.
fn shortest(number: f64) -> String {
    const FEWEST_DECIMALS_OF_A_TIE: usize = 15;
    let text = format!("{number:e}");
    let decimals = text.find('e').unwrap_or(0).saturating_sub(2);
    let even = (decimals >= FEWEST_DECIMALS_OF_A_TIE).then(|| format!("{number:.decimals$e}"));
    even.filter(|even| even.parse() == Ok(number)).unwrap_or(text)
}

fn scientific(digits: &str, exponent: i64) -> String {
    let (first, rest) = digits.split_at(1);
    format!("{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}

fn positional(digits: &str, exponent: i64) -> String {
    match usize::try_from(exponent + 1) {
        Err(_) | Ok(0) => format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
        Ok(whole) if whole < digits.len() => format!("{}.{}", &digits[..whole], &digits[whole..]),
        Ok(whole) => format!("{digits:0<whole$}"),
    }
}

fn general(number: f64, significant: Option<usize>) -> String {
    let significant = significant.map(|significant| significant.max(1));
    let (digits, exponent) = decimal_digits(number, significant.map(|significant| significant - 1));
    let digits = &digits[..digits.trim_end_matches('0').len().max(1)];
    if exponent < -4 || exponent >= significant.unwrap_or(6) as i64 {
        return scientific(digits, exponent);
    }
    positional(digits, exponent)
}

/// The number as `mantissa * 2^exponent`.
fn binary_parts(number: f64) -> (u64, i64) {
    let (fraction, biased) = (number.to_bits() & ((1 << 52) - 1), (number.to_bits() >> 52) as i64);
    if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) }
}

fn hexadecimal(number: f64, decimals: Option<usize>) -> String {
    const FRACTION_DIGITS: usize = 13;
    let (mut mantissa, mut exponent) = binary_parts(number);
    let shift = mantissa.leading_zeros() - 11;
    mantissa <<= shift;
    exponent = if mantissa == 0 { 0 } else { exponent + 52 - i64::from(shift) };
    if let Some(decimals) = decimals.filter(|decimals| *decimals < FRACTION_DIGITS) {
        let unit = (1u64 << (4 * (FRACTION_DIGITS - decimals))) as f64;
        mantissa = ((mantissa as f64 / unit).round_ties_even() * unit) as u64;
        if mantissa >> 53 != 0 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let digits = format!("{mantissa:014x}");
    let fraction = digits[1..].trim_end_matches('0');
    let fraction = fraction.to_owned() + &"0".repeat(decimals.unwrap_or(0).saturating_sub(fraction.len()));
    format!("0x{}{}{fraction}p{exponent:+03}", &digits[..1], if fraction.is_empty() { "" } else { "." })
}

/// Go's `strconv.Quote`.
pub fn quote(text: &[u8]) -> String {
    format!("\"{}\"", escaped(text, '"', false))
}

/// Appends what [`quote`] gives, with each escape marked like the character that it stands for.
pub(crate) fn write_quoted(output: &mut Text, text: &Str) {
    output.push("\"");
    let mut done = 0;
    for (rune, bytes) in runes::indexed(text) {
        if let Some(escape) = escape(rune, &text[bytes.clone()], '"', false) {
            output.append_range(text, done..bytes.start);
            done = bytes.end;
            output.push_marked(escape, text.marks_in(bytes));
        }
    }
    output.append_range(text, done..text.len());
    output.push("\"");
}

pub(super) fn escaped(text: &[u8], quote: char, ascii_only: bool) -> String {
    let mut output = String::with_capacity(text.len());
    for (rune, bytes) in runes::indexed(text) {
        match escape(rune, &text[bytes], quote, ascii_only) {
            Some(escape) => output.push_str(&escape),
            None => output.push(rune),
        }
    }
    output
}

#[inline]
fn escape(rune: char, bytes: &[u8], quote: char, ascii_only: bool) -> Option<String> {
    let is_invalid = bytes.len() != rune.len_utf8();
    if rune == quote || rune == '\\' {
        Some(format!("\\{rune}"))
    } else if !is_invalid && (rune.is_ascii() || !ascii_only) && runes::is_printable(rune) {
        None
    } else if let Some(letter) = runes::letter_for_control(rune) {
        Some(format!("\\{letter}"))
    } else if let [byte] = bytes {
        Some(format!("\\x{byte:02x}"))
    } else if rune <= '\u{ffff}' {
        Some(format!("\\u{:04x}", u32::from(rune)))
    } else {
        Some(format!("\\U{:08x}", u32::from(rune)))
    }
}

pub(super) fn can_backquote(text: &[u8]) -> bool {
    let is_allowed = |rune: char| rune == '\t' || !(rune.is_ascii_control() || matches!(rune, '`' | '\u{feff}'));
    str::from_utf8(text).is_ok_and(|text| text.chars().all(is_allowed))
}
