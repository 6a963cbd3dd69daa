//! The values of string, character and number literals.

use crate::{Str, Value, numbers, runes};

/// The value of a `"quoted"` literal, given without its quotes.
pub(super) fn string(mut body: &[u8]) -> Option<Str> {
    if !body.contains(&b'\\') && str::from_utf8(body).is_ok() {
        return Some(body.into());
    }
    let mut bytes = Vec::with_capacity(body.len());
    while !body.is_empty() {
        match take_character(&mut body, b'"')? {
            Character::Byte(byte) => bytes.push(byte),
            Character::Rune(rune) => runes::push(&mut bytes, rune),
        }
    }
    Some(bytes.into())
}

/// The value of a raw literal, given without its backquotes. As in Go source, carriage returns are dropped.
pub(super) fn raw_string(body: &[u8]) -> Str {
    body.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<_>>().into()
}

/// The value of a `'c'` literal, given without its quotes.
pub(super) fn character(mut body: &[u8]) -> Option<Value> {
    let code = match take_character(&mut body, b'\'')? {
        Character::Byte(byte) => u32::from(byte),
        Character::Rune(rune) => u32::from(rune),
    };
    body.is_empty().then(|| Value::int(code.into()))
}

pub(super) enum Number {
    Usable(Value),
    /// Valid in Go, but too large for an `int`, or imaginary.
    Unusable,
    Illegal,
}

pub(super) fn number(text: &[u8]) -> Number {
    let is_hex = text.iter().any(|byte| matches!(byte, b'x' | b'X'));
    let float_signs: &[u8] = if is_hex { b".pP" } else { b".eE" };
    if let Some(real) = text.strip_suffix(b"i") {
        numbers::parse_float(real).map_or(Number::Illegal, |_| Number::Unusable)
    } else if text.iter().any(|byte| float_signs.contains(byte)) {
        numbers::parse_float(text).map_or(Number::Illegal, |number| Number::Usable(number.into()))
    } else {
        match numbers::parse_wide_int(text) {
            Some(number) if i64::try_from(number).is_ok() => Number::Usable(Value::int(number as i64)),
            Some(number) if number > 0 => Number::Unusable,
            _ => Number::Illegal,
        }
    }
}

enum Character {
    Byte(u8),
    Rune(char),
}

fn take_character(text: &mut &[u8], quote: u8) -> Option<Character> {
    let [b'\\', letter, rest @ ..] = *text else {
        let (rune, width) = runes::first(text)?;
        *text = &text[width..];
        return Some(Character::Rune(rune));
    };
    let code = |digits: &[u8], radix| {
        digits.iter().try_fold(0, |code: u32, digit| Some(code * radix + char::from(*digit).to_digit(radix)?))
    };
    let (character, length) = match letter {
        b'x' => (Character::Byte(code(rest.get(..2)?, 16)? as u8), 4),
        b'u' => (Character::Rune(char::from_u32(code(rest.get(..4)?, 16)?)?), 6),
        b'U' => (Character::Rune(char::from_u32(code(rest.get(..8)?, 16)?)?), 10),
        b'0'..=b'7' => (Character::Byte(code(text.get(1..4)?, 8)?.try_into().ok()?), 4),
        _ if *letter == quote || *letter == b'\\' => (Character::Byte(*letter), 2),
        _ => (Character::Byte(runes::control_for_letter(*letter)?), 2),
    };
    *text = &text[length..];
    Some(character)
}
