//! Formats one number or string under a directive's flags. `None` means that the verb does not suit the type.

use std::fmt::Write;

use super::strconv::{self, escaped};
use crate::{IntKind, runes};

/// The flags, width and precision of a directive.
#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub plus: bool,
    pub minus: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    /// `%#v`
    pub go_syntax: bool,
    /// `%+v`
    pub field_names: bool,
    pub width: Option<usize>,
    pub precision: Option<usize>,
}

impl Spec {
    fn pads_with_zeros(self) -> bool {
        self.zero && !self.minus
    }

    fn without_zeros(self) -> Self {
        Self { zero: false, ..self }
    }

    pub fn padded(self, text: &[u8]) -> Vec<u8> {
        let missing = self.width.map_or(0, |width| width.saturating_sub(runes::all(text).count()));
        let padding = vec![if self.pads_with_zeros() { b'0' } else { b' ' }; missing];
        if self.minus { [text, &padding].concat() } else { [&padding, text].concat() }
    }

    pub fn truncated(self, text: &[u8]) -> &[u8] {
        let cut = self.precision.and_then(|precision| runes::indexed(text).nth(precision));
        cut.map_or(text, |(_, bytes)| &text[..bytes.start])
    }

    fn sign(self, is_negative: bool) -> &'static str {
        match (is_negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (_, _, true) => " ",
            _ => "",
        }
    }

    pub fn string(self, text: &[u8], verb: char) -> Option<Vec<u8>> {
        let shown = self.truncated(text);
        Some(match verb {
            's' | 'v' => self.padded(shown),
            'q' if self.sharp && strconv::can_backquote(shown) => self.padded(&[b"`", shown, b"`"].concat()),
            'q' => self.padded(format!("\"{}\"", escaped(shown, '"', self.plus)).as_bytes()),
            'x' | 'X' => {
                let mut digits = String::new();
                for (index, byte) in text.iter().take(self.precision.unwrap_or(usize::MAX)).enumerate() {
                    let gap = if self.space && index > 0 { " " } else { "" };
                    let prefix = if self.sharp && (self.space || index == 0) { "0x" } else { "" };
                    write!(digits, "{gap}{prefix}{byte:02x}").ok()?;
                }
                self.padded(if verb == 'X' { digits.to_uppercase() } else { digits }.as_bytes())
            }
            _ => return None,
        })
    }

    pub fn integer(self, bits: i64, kind: IntKind, verb: char) -> Option<Vec<u8>> {
        let number = kind.widen(bits);
        let magnitude = number.unsigned_abs();
        let (digits, prefix) = match verb {
            'v' if self.go_syntax && matches!(kind, IntKind::Uint8 | IntKind::Uint64) => {
                return Self { sharp: true, ..self }.integer(bits, kind, 'x');
            }
            'd' | 'v' => (magnitude.to_string(), ""),
            'b' => (format!("{magnitude:b}"), "0b"),
            'o' | 'O' => (format!("{magnitude:o}"), "0"),
            'x' => (format!("{magnitude:x}"), "0x"),
            'X' => (format!("{magnitude:X}"), "0X"),
            'c' | 'q' | 'U' => return Some(self.character(bits.cast_unsigned(), verb)),
            _ => return None,
        };
        let sign = self.sign(number < 0);
        let least_digits = match (self.precision, self.width) {
            (Some(0), _) if number == 0 => return Some(self.without_zeros().padded(b"")),
            (Some(precision), _) => precision,
            (None, Some(width)) if self.pads_with_zeros() => width.saturating_sub(sign.len()),
            _ => 0,
        };
        let digits = "0".repeat(least_digits.saturating_sub(digits.len())) + &digits;
        let prefix = if self.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
        let octal = if verb == 'O' { "0o" } else { "" };
        Some(self.without_zeros().padded([sign, octal, prefix, &digits].concat().as_bytes()))
    }

    fn character(self, code: u64, verb: char) -> Vec<u8> {
        let valid = u32::try_from(code).ok().and_then(char::from_u32);
        let rune = valid.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        match verb {
            'c' => self.padded(rune.as_bytes()),
            'q' => self.padded(format!("'{}'", escaped(rune.as_bytes(), '\'', self.plus)).as_bytes()),
            _ => {
                let digits = format!("{code:04X}");
                let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
                let shown = if self.sharp && valid.is_some_and(runes::is_printable) {
                    format!(" '{rune}'")
                } else {
                    String::new()
                };
                self.without_zeros().padded(format!("U+{zeros}{digits}{shown}").as_bytes())
            }
        }
    }

    pub fn float(self, number: f64, verb: char) -> Option<Vec<u8>> {
        let (format, precision) = match verb {
            'v' => (b'g', self.precision),
            'b' | 'g' | 'G' | 'x' | 'X' => (verb as u8, self.precision),
            'e' | 'E' | 'f' => (verb as u8, self.precision.or(Some(6))),
            'F' => (b'f', self.precision.or(Some(6))),
            _ => return None,
        };
        if !number.is_finite() {
            let (sign, name) = match self.sign(number < 0.0) {
                sign if number.is_nan() => (sign, "NaN"),
                "" => ("+", "Inf"),
                sign => (sign, "Inf"),
            };
            return Some(self.without_zeros().padded([sign, name].concat().as_bytes()));
        }
        let mut digits = strconv::float(number.abs(), format, precision);
        if self.sharp && format != b'b' {
            let significant = if matches!(format, b'g' | b'G' | b'x') { precision.unwrap_or(6) } else { 0 };
            digits = with_point(&digits, significant, matches!(format, b'x' | b'X'));
        }
        let sign = self.sign(number.is_sign_negative());
        let zeros = self
            .width
            .filter(|_| self.pads_with_zeros())
            .map_or(0, |width| width.saturating_sub(sign.len() + digits.len()));
        Some(self.padded([sign, &"0".repeat(zeros), &digits].concat().as_bytes()))
    }
}

/// The `#` form of a float: always a decimal point, and zeros up to `significant` digits.
fn with_point(number: &str, significant: usize, is_hex: bool) -> String {
    let exponent_at = number.find(if is_hex { ['p', 'P'] } else { ['e', 'E'] }).unwrap_or(number.len());
    let (mantissa, exponent) = number.split_at(exponent_at);
    let present = mantissa.trim_start_matches(['0', '.']).replace('.', "").len().max(usize::from(mantissa == "0"));
    let point = if mantissa.contains('.') { "" } else { "." };
    [mantissa, point, &"0".repeat(significant.saturating_sub(present)), exponent].concat()
}
