//! The ways in which a program prints a secret, other than with escapes.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// The columns at which `base64` and OpenSSL wrap their output.
const WRAPS: [usize; 2] = [76, 64];
/// A shorter stretch of base64 or hexadecimal would be found by chance in a digest.
const SHORTEST_STRETCH: usize = 8;
/// Nothing longer than a key is printed in hexadecimal.
const LONGEST_IN_HEX: usize = 256;

/// The secret as it is, as shells, SQL and forms quote it, and as it reads once white space or controls are dropped.
pub fn quoted(secret: &str) -> Vec<String> {
    let words: Vec<_> = secret.split_whitespace().collect();
    let mut spellings = vec![secret.to_owned(), words.join(" "), words.join("+"), secret.replace(char::is_control, "")];
    if secret.contains('\'') {
        spellings.extend([r"'\''", r#"'"'"'"#, "''"].map(|quote| secret.replace('\'', quote)));
    }
    spellings
}

/// The secret in base64, which comes first, also as part of a longer text in base64, and in hexadecimal.
pub fn encoded(secret: &[u8]) -> Vec<String> {
    let whole = STANDARD.encode(secret);
    // The last line of wrapped base64 may be too short to be recognized as a fragment.
    let wraps = WRAPS.iter().filter(|wrap| whole.len() > **wrap);
    let mut stretches: Vec<_> = wraps.map(|wrap| whole[whole.len() / wrap * wrap..].to_owned()).collect();
    for offset in 0..3 {
        // The characters at both ends also hold bits of the neighbouring bytes.
        let shifted = STANDARD_NO_PAD.encode([&[0; 2][..offset], secret].concat());
        let own = shifted.get((offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3).unwrap_or_default();
        stretches.extend([own.to_owned(), own.replace('+', "-").replace('/', "_")]);
    }
    if secret.len() <= LONGEST_IN_HEX {
        stretches.extend([hex(secret), hex(secret).to_uppercase()]);
    }
    stretches.retain(|stretch| stretch.len() >= SHORTEST_STRETCH);
    stretches.insert(0, whole);
    stretches
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
