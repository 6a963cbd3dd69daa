//! Random strings and numbers. Each is drawn once and then replayed; see [`crate::generated`].

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::json::go_string;
use crate::{Call, Fault, Function, Outcome, Str, Type, Value, generated};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", &[Type::Int], |call| characters(call, "randAlphaNum", u8::is_ascii_alphanumeric)),
    Function::new("randAlpha", &[Type::Int], |call| characters(call, "randAlpha", u8::is_ascii_alphabetic)),
    Function::new("randNumeric", &[Type::Int], |call| characters(call, "randNumeric", u8::is_ascii_digit)),
    Function::new("randAscii", &[Type::Int], |call| characters(call, "randAscii", |byte| matches!(byte, b' '..=b'~'))),
    Function::new("randBytes", &[Type::Int], rand_bytes),
    Function::new("randInt", &[Type::Int, Type::Int], rand_int),
    Function::new("uuidv4", &[], |call| Ok(draw(call, "uuidv4", uuid)?.into())),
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

/// The system's source, or with a seed a series that a preview and its apply both get.
struct Dice {
    seed: Option<String>,
    throws: u64,
}

impl Dice {
    fn bytes(&mut self, count: usize) -> Result<Vec<u8>, Fault> {
        let Some(seed) = &self.seed else { return bytes(count) };
        Fault::check_size(count)?;
        let mut bytes = Vec::with_capacity(count);
        while bytes.len() < count {
            self.throws += 1;
            bytes.extend(digest(&SHA256, format!("{seed} {}", self.throws).as_bytes()).as_ref());
        }
        bytes.truncate(count);
        Ok(bytes)
    }

    fn number(&mut self) -> Result<u128, Fault> {
        Ok(self.bytes(16)?.into_iter().fold(0, |number, byte| number << 8 | u128::from(byte)))
    }

    /// A uniform number below `bound`, which is not zero.
    fn below(&mut self, bound: u64) -> Result<u64, Fault> {
        // The remainder of 128 bits has a bias below 2^-64.
        Ok((self.number()? % u128::from(bound)) as u64)
    }
}

fn draw(call: &Call<'_>, function: &str, make: impl FnOnce(&mut Dice) -> Result<String, Fault>) -> Result<Str, Fault> {
    generated::text(call, function, |seed| make(&mut Dice { seed, throws: 0 }))
}

fn characters(call: &Call<'_>, function: &str, is_wanted: fn(&u8) -> bool) -> Outcome {
    let Ok(count @ 1..) = usize::try_from(call.int(0)) else { return Ok("".into()) };
    Fault::check_size(count)?;
    let make = |dice: &mut Dice| {
        let mut text = String::with_capacity(count);
        while text.len() < count {
            let drawn = dice.bytes(256)?.into_iter().map(|byte| byte & 0x7F);
            text.extend(drawn.filter(is_wanted).take(count - text.len()).map(char::from));
        }
        Ok(text)
    };
    Ok(draw(call, function, make)?.into())
}

fn rand_bytes(call: &Call<'_>) -> Outcome {
    let count = usize::try_from(call.int(0)).map_err(|_| Fault::safe("the count of bytes is negative"))?;
    Ok(draw(call, "randBytes", |dice| Ok(BASE64_STANDARD.encode(dice.bytes(count)?)))?.into())
}

fn rand_int(call: &Call<'_>) -> Outcome {
    let (low, high) = (call.int(0), call.int(1));
    if high <= low {
        return Err(Fault::safe("the maximum must be greater than the minimum"));
    }
    let text =
        draw(call, "randInt", |dice| Ok(low.wrapping_add_unsigned(dice.below(high.abs_diff(low))?).to_string()))?;
    Ok(Value::int(text.lossy().parse().unwrap_or(low)).with_marks(text.marks()))
}

fn uuid(dice: &mut Dice) -> Result<String, Fault> {
    let mut bytes = dice.number()?.to_be_bytes();
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

fn shuffle(call: &Call<'_>) -> Outcome {
    let make = |dice: &mut Dice| {
        let mut characters: Vec<char> = go_string(call.str(0)).chars().collect();
        for last in (1..characters.len()).rev() {
            characters.swap(last, dice.below(last as u64 + 1)? as usize);
        }
        Ok(characters.into_iter().collect())
    };
    Ok(draw(call, "shuffle", make)?.into())
}
