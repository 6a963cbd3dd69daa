//! Sprig's base64, base32 and digests.

use aws_lc_rs::digest;
use base64::Engine as _;

use crate::{Call, Function, Outcome, Type};

const TEXT: &[Type] = &[Type::String];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("b64enc", TEXT, |call| Ok(base64::engine::general_purpose::STANDARD.encode(call.str(0)).into())),
    Function::new("b64dec", TEXT, |call| decoded(decode_base64(call.str(0)), "base64")),
    Function::new("b32enc", TEXT, encode_base32),
    Function::new("b32dec", TEXT, |call| decoded(decode_base32(call.str(0)), "base32")),
    Function::new("sha1sum", TEXT, |call| hex_digest(call, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    Function::new("sha256sum", TEXT, |call| hex_digest(call, &digest::SHA256)),
    Function::new("sha512sum", TEXT, |call| hex_digest(call, &digest::SHA512)),
    Function::new("adler32sum", TEXT, adler32),
];

const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

/// The bytes that a checksum covers.
fn summed<'a>(call: &Call<'a>) -> &'a [u8] {
    if call.frame.engine.blanks_checksums { &[] } else { call.str(0).as_bytes() }
}

fn hex_digest(call: &Call<'_>, algorithm: &'static digest::Algorithm) -> Outcome {
    let digest = digest::digest(algorithm, summed(call));
    let nibbles = digest.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 15]);
    Ok(nibbles.map(|nibble| b"0123456789abcdef"[usize::from(nibble)]).collect::<Vec<_>>().into())
}

fn adler32(call: &Call<'_>) -> Outcome {
    const MODULUS: u32 = 65521;
    let (mut low, mut high) = (1, 0);
    for byte in summed(call) {
        low = (low + u32::from(*byte)) % MODULUS;
        high = (high + low) % MODULUS;
    }
    Ok((high << 16 | low).to_string().into())
}

/// Sprig returns Go's error message as the result, so the decoders here have to find the same offset as Go's.
fn decoded(result: Result<Vec<u8>, usize>, encoding: &str) -> Outcome {
    Ok(result.unwrap_or_else(|offset| format!("illegal {encoding} data at input byte {offset}").into()).into())
}

/// Regroups values of `from` bits into values of `to` bits. Bits left over at the end are dropped.
fn regroup(values: impl IntoIterator<Item = u8>, from: u32, to: u32) -> Vec<u8> {
    let (mut output, mut pending, mut count) = (Vec::new(), 0u32, 0);
    for value in values {
        (pending, count) = (pending << from | u32::from(value), count + from);
        while count >= to {
            count -= to;
            output.push((pending >> count & ((1 << to) - 1)) as u8);
        }
    }
    output
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn decode_base64(text: &[u8]) -> Result<Vec<u8>, usize> {
    let mut symbols = text.iter().copied().enumerate().filter(|(_, byte)| !is_line_end(*byte));
    let mut values = Vec::with_capacity(text.len());
    while let Some((at, symbol)) = symbols.next() {
        values.push(match symbol {
            b'A'..=b'Z' => symbol - b'A',
            b'a'..=b'z' => symbol - b'a' + 26,
            b'0'..=b'9' => symbol - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            b'=' if values.len() % 4 >= 2 => {
                if values.len() % 4 == 2 {
                    match symbols.next() {
                        Some((_, b'=')) => {}
                        Some((at, _)) => return Err(at - 1),
                        None => return Err(text.len()),
                    }
                }
                return symbols.next().map_or_else(|| Ok(regroup(values, 6, 8)), |(at, _)| Err(at));
            }
            _ => return Err(at),
        });
    }
    if values.len() % 4 == 0 { Ok(regroup(values, 6, 8)) } else { Err(text.len() - values.len() % 4) }
}

fn encode_base32(call: &Call<'_>) -> Outcome {
    let text = call.str(0);
    let mut output = regroup(text.iter().copied().chain([0]), 8, 5);
    output.truncate((text.len() * 8).div_ceil(5));
    output.iter_mut().for_each(|value| *value = BASE32[usize::from(*value)]);
    output.resize(output.len().next_multiple_of(8), b'=');
    Ok(output.into())
}

fn decode_base32(text: &[u8]) -> Result<Vec<u8>, usize> {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !is_line_end(*byte)).collect();
    let values: Vec<u8> =
        text.iter().map_while(|symbol| memchr::memchr(*symbol, BASE32)).map(|value| value as u8).collect();
    let (end, in_group) = (values.len(), values.len() % 8);
    match &text[end..] {
        [] if in_group > 0 => return Err(end - in_group),
        [] => {}
        padding @ [b'=', ..] if in_group >= 2 && padding.len() <= 8 => {
            let padding = padding.get(..8 - in_group).ok_or(text.len())?;
            if let Some(at) = padding.iter().position(|symbol| *symbol != b'=') {
                return Err(end + at - 1);
            }
            if matches!(in_group, 3 | 6) {
                return Err(end);
            }
        }
        _ => return Err(end),
    }
    Ok(regroup(values, 5, 8))
}
