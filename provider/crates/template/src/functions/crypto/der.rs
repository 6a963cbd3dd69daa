//! The little of DER and PEM that keys and certificates need.
//!
//! An issuer's name must be copied into its certificates byte for byte, which libraries that model names do not promise.

use pem::{EncodeConfig, LineEnding, Pem};

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const NULL: u8 = 0x05;
pub(super) const OID: u8 = 0x06;
pub(super) const UTF8_STRING: u8 = 0x0C;
pub(super) const PRINTABLE_STRING: u8 = 0x13;
pub(super) const UTC_TIME: u8 = 0x17;
pub(super) const GENERALIZED_TIME: u8 = 0x18;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;

/// The tag `[number] IMPLICIT` of a primitive type.
pub(super) const fn implicit(number: u8) -> u8 {
    0x80 | number
}

/// The tag `[number] EXPLICIT`.
pub(super) const fn explicit(number: u8) -> u8 {
    0xA0 | number
}

pub(super) fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = content.len().to_be_bytes();
    match (content.len(), without_leading_zeros(&length)) {
        (short @ ..0x80, _) => [&[tag, short as u8], content].concat(),
        (_, length) => [&[tag, 0x80 | length.len() as u8], length, content].concat(),
    }
}

pub(super) fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    element(SEQUENCE, &elements.concat())
}

/// An integer from its big-endian magnitude.
pub(super) fn unsigned(magnitude: &[u8]) -> Vec<u8> {
    match without_leading_zeros(magnitude) {
        digits @ [..0x80, ..] => element(INTEGER, digits),
        digits => element(INTEGER, &[&[0], digits].concat()),
    }
}

fn without_leading_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}

/// The elements that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Reads the next element if it has this tag, and gives its content.
    pub(super) fn take(&mut self, tag: u8) -> Option<Self> {
        let (&first, rest) = self.0.strip_prefix(&[tag])?.split_first()?;
        let (length, rest) = match first {
            ..=0x7F => (usize::from(first), rest),
            0x80..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 0x7F))?;
                (digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit)), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(Reader(content))
    }
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// The label and the content of the first block in `text`. Go reads blank lines and spare bits in the content, which
/// `pem::parse` refuses.
pub(super) fn from_pem(text: &[u8]) -> Option<(String, Vec<u8>)> {
    let text = String::from_utf8_lossy(text);
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
    let is_header = |line: &&str| line.contains(':');
    let base64: String = body.lines().filter(|line| !is_header(line)).flat_map(str::split_ascii_whitespace).collect();
    Some((label.to_owned(), super::decode_base64(base64.as_bytes())?))
}
