//! Random strings and numbers. Each is drawn once and then replayed; see [`crate::generated`].

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::json::go_string;
use crate::{Call, Fault, Function, Outcome, Type, Value, generated};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", &[Type::Int], |call| characters(call, "randAlphaNum", u8::is_ascii_alphanumeric)),
    Function::new("randAlpha", &[Type::Int], |call| characters(call, "randAlpha", u8::is_ascii_alphabetic)),
    Function::new("randNumeric", &[Type::Int], |call| characters(call, "randNumeric", u8::is_ascii_digit)),
    Function::new("randAscii", &[Type::Int], |call| characters(call, "randAscii", |byte| matches!(byte, b' '..=b'~'))),
    Function::new("randBytes", &[Type::Int], rand_bytes),
    Function::new("randInt", &[Type::Int, Type::Int], rand_int),
    Function::new("uuidv4", &[], |call| Ok(generated::text(call, "uuidv4", uuid)?.into())),
    Function::new("shuffle", &[Type::String], shuffle),
];

/// Bytes from the system's secure source.
pub(super) fn bytes(count: usize) -> Result<Vec<u8>, Fault> {
    Fault::check_size(count)?;
    let mut bytes = vec![0; count];
    fill(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn array<const N: usize>() -> Result<[u8; N], Fault> {
    let mut bytes = [0; N];
    fill(&mut bytes)?;
    Ok(bytes)
}

fn fill(bytes: &mut [u8]) -> Result<(), Fault> {
    // Asking the kernel spares a render the start-up of the crypto library's own generator.
    getrandom::fill(bytes).map_err(|error| Fault::safe(format!("the system gave no random bytes: {error}")))
}

/// A uniform number below `bound`, which is not zero.
fn below(bound: u64) -> Result<u64, Fault> {
    // The remainder of 128 bits has a bias below 2^-64.
    Ok((u128::from_le_bytes(array()?) % u128::from(bound)) as u64)
}

fn characters(call: &Call<'_>, function: &str, is_wanted: fn(&u8) -> bool) -> Outcome {
    let Ok(count @ 1..) = usize::try_from(call.int(0)) else { return Ok("".into()) };
    Fault::check_size(count)?;
    let make = || {
        let mut text = String::with_capacity(count);
        while text.len() < count {
            let drawn = array::<256>()?.into_iter().map(|byte| byte & 0x7F);
            text.extend(drawn.filter(is_wanted).take(count - text.len()).map(char::from));
        }
        Ok(text)
    };
    Ok(generated::text(call, function, make)?.into())
}

fn rand_bytes(call: &Call<'_>) -> Outcome {
    let count = usize::try_from(call.int(0)).map_err(|_| Fault::safe("the count of bytes is negative"))?;
    Ok(generated::text(call, "randBytes", || Ok(BASE64_STANDARD.encode(bytes(count)?)))?.into())
}

fn rand_int(call: &Call<'_>) -> Outcome {
    let (low, high) = (call.int(0), call.int(1));
    if high <= low {
        return Err(Fault::safe("the maximum must be greater than the minimum"));
    }
    let text =
        generated::text(call, "randInt", || Ok(low.wrapping_add_unsigned(below(high.abs_diff(low))?).to_string()))?;
    Ok(Value::int(text.lossy().parse().unwrap_or(low)).with_marks(text.marks()))
}

fn uuid() -> Result<String, Fault> {
    let mut bytes = array::<16>()?;
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

fn shuffle(call: &Call<'_>) -> Outcome {
    let make = || {
        let mut characters: Vec<char> = go_string(call.str(0)).chars().collect();
        for last in (1..characters.len()).rev() {
            characters.swap(last, below(last as u64 + 1)? as usize);
        }
        Ok(characters.into_iter().collect())
    };
    Ok(generated::text(call, "shuffle", make)?.into())
}
