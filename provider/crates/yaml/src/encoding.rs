//! From bytes to text, and the characters that YAML allows.

use std::borrow::Cow;

use crate::Error;
use crate::error::{Fault, Stage};

/// Decodes a file as go-yaml does: UTF-16 after its byte order mark, otherwise UTF-8. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] => decode_utf16(rest, u16::from_le_bytes).map(Cow::Owned),
        [0xFE, 0xFF, rest @ ..] => decode_utf16(rest, u16::from_be_bytes).map(Cow::Owned),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => std::str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            let valid = String::from_utf8_lossy(&rest[..error.valid_up_to()]);
            error_after(&valid, "invalid UTF-8: save the file as UTF-8")
        }),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| error_after(&text, "invalid UTF-16 surrogate pair"))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(error_after(&text, "incomplete UTF-16 character")) }
}

fn error_after(valid: &str, problem: &'static str) -> Error {
    Error::new(valid, Fault { stage: Stage::Content, problem, offset: valid.len() })
}

pub(crate) fn is_allowed(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='~' | '\u{85}' | '\u{A0}'..='\u{FFFD}' | '\u{10000}'..)
}

/// What one quick pass over a text finds, so that the parser need not look for it byte by byte.
#[derive(Default)]
pub(crate) struct Survey {
    /// The offset of the first character that YAML forbids.
    pub forbidden: Option<usize>,
    /// Whether any line ends otherwise than with a lone line feed.
    pub unusual_breaks: bool,
}

impl Survey {
    pub(crate) fn of(text: &str) -> Self {
        const BLOCK: usize = 64;
        let mut survey = Self::default();
        for (index, block) in text.as_bytes().chunks(BLOCK).enumerate() {
            // No early exit, so that the test compiles to vector instructions.
            if block.iter().fold(true, |usual, &byte| usual & (matches!(byte, b' '..=b'~') | (byte == b'\n'))) {
                continue;
            }
            let start = text.ceil_char_boundary(index * BLOCK);
            let end = text.ceil_char_boundary(index * BLOCK + block.len());
            for (offset, character) in text[start..end].char_indices() {
                survey.unusual_breaks |= matches!(character, '\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
                if !is_allowed(character) {
                    survey.forbidden.get_or_insert(start + offset);
                }
            }
        }
        survey
    }
}
