//! Digests and random tokens.

use aws_lc_rs::{digest, hmac};
use serde::Serialize;

use crate::model::error::{ErrorKind, Result};

/// 128 bits are plenty to tell two manifests apart, and keep annotations short.
const BYTES: usize = 16;

/// A digest that says nothing about its data to someone without `key`.
pub fn keyed(key: &str, data: &impl Serialize) -> String {
    hex(&hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), &canonical(data)).as_ref()[..BYTES])
}

/// A digest of data that is not secret.
pub fn plain(data: &impl Serialize) -> String {
    hex(&digest::digest(&digest::SHA256, &canonical(data)).as_ref()[..BYTES])
}

/// A new owner token or digest key.
pub fn token() -> Result<String> {
    let mut bytes = [0; BYTES];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| ErrorKind::Record.error("the system gave no random bytes"))?;
    Ok(hex(&bytes))
}

/// serde_json sorts the keys of a `Value`, so equal data gives equal bytes.
fn canonical(data: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(data).expect("digested data has only string keys")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
