//! Parses cty's JSON, whose numbers have more digits than a float.

use serde::Deserialize;
use serde_json::Value;

use super::{Error, MAX_DEPTH};

/// A type's notation takes two levels for each level of its value, and a state wraps it in two more.
const MAX_JSON_DEPTH: usize = 2 * MAX_DEPTH + 2;

/// Parses JSON of bounded depth. Each number becomes the string of its digits: its type tells it from text.
pub(crate) fn parse_json(json: &[u8]) -> Result<Value, Error> {
    let quoted = quote_numbers(json)?;
    let mut parser = serde_json::Deserializer::from_slice(&quoted);
    parser.disable_recursion_limit();
    let value = Value::deserialize(&mut parser).map_err(|_| Error::Malformed)?;
    parser.end().map_err(|_| Error::Malformed)?;
    Ok(value)
}

fn quote_numbers(json: &[u8]) -> Result<Vec<u8>, Error> {
    let mut quoted = Vec::with_capacity(json.len());
    let mut bytes = json.iter().copied().peekable();
    let (mut depth, mut in_string) = (0_usize, false);
    while let Some(byte) = bytes.next() {
        if !in_string && matches!(byte, b'-' | b'0'..=b'9') {
            quoted.extend([b'"', byte]);
            quoted.extend(std::iter::from_fn(|| bytes.next_if(|next| b"0123456789+-.eE".contains(next))));
            quoted.push(b'"');
            continue;
        }
        quoted.push(byte);
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => quoted.extend(bytes.next()),
            (b'[' | b'{', false) if depth == MAX_JSON_DEPTH => return Err(Error::TooDeep),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(quoted)
}
