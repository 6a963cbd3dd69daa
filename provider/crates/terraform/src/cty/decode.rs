//! From msgpack to marked JSON.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks, child};
use serde_json::{Map, Number, Value};

use super::{Error, Reader, STAND_IN, Token, Type, deeper, parse_json};

/// Up to here a float holds every whole number.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// Reads a value of type `kind`. Each unknown part becomes [`STAND_IN`], marked as unknown.
pub(crate) fn decode(bytes: &[u8], kind: &Type) -> Result<Marked, Error> {
    let mut decoder = Decoder { reader: Reader(bytes), marks: BTreeMap::new() };
    let value = decoder.value(kind, "", 0)?;
    Ok(Marked { value, marks: decoder.marks })
}

struct Decoder<'a> {
    reader: Reader<'a>,
    marks: BTreeMap<String, Marks>,
}

impl Decoder<'_> {
    fn value(&mut self, kind: &Type, pointer: &str, depth: usize) -> Result<Value, Error> {
        let text = |bytes| str::from_utf8(bytes).map_err(|_| Error::Malformed);
        Ok(match (self.reader.token()?, kind) {
            (Token::Null, _) => Value::Null,
            (Token::Unknown, _) => {
                self.marks.insert(pointer.to_owned(), Marks::UNKNOWN);
                STAND_IN.into()
            }
            (Token::Array(2), Type::Dynamic) => {
                let actual = Type::from_json(&parse_json(self.reader.text()?.as_bytes())?)?;
                self.value(&actual, pointer, deeper(depth)?)?
            }
            (Token::Bool(flag), Type::Bool) => flag.into(),
            (Token::Bytes(bytes), Type::String) => text(bytes)?.into(),
            (Token::Signed(number), Type::Number) => number.into(),
            (Token::Unsigned(number), Type::Number) => number.into(),
            (Token::Float(number), Type::Number) => from_float(number)?.into(),
            (Token::Bytes(digits), Type::Number) => from_digits(text(digits)?)?.into(),
            (Token::Array(length), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                let mut items = Vec::new();
                for index in 0..length {
                    items.push(self.value(kind.item(index)?, &format!("{pointer}/{index}"), deeper(depth)?)?);
                }
                items.into()
            }
            (Token::Map(length), Type::Map(_) | Type::Object(_)) => {
                let mut entries = Map::new();
                for _ in 0..length {
                    let key = self.reader.text()?;
                    entries.insert(key.to_owned(), self.value(kind.entry(key)?, &child(pointer, key), deeper(depth)?)?);
                }
                entries.into()
            }
            _ => return Err(Error::Mismatch),
        })
    }
}

fn from_float(number: f64) -> Result<Number, Error> {
    // The cast saturates, far beyond what from_i128 accepts.
    let whole = (number.fract() == 0.0).then(|| Number::from_i128(number as i128)).flatten();
    whole.or_else(|| Number::from_f64(number)).ok_or(Error::Number)
}

/// cty sends a number as text when neither an int64 nor a float holds it exactly, as with 0.1.
fn from_digits(digits: &str) -> Result<Number, Error> {
    if let Some(whole) = digits.parse().ok().and_then(Number::from_i128) {
        return Ok(whole);
    }
    match digits.parse::<f64>().map_err(|_| Error::Mismatch)? {
        number if number.abs() < MAX_EXACT_FLOAT => from_float(number),
        rounded => Number::from_f64(rounded).ok_or(Error::Number),
    }
}
