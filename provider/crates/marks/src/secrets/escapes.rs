//! Reads a text with its escapes undone.
//!
//! Programs disagree on which characters they escape, so the escaped spellings of a secret are too many to list.

use std::ops::Range;

/// If the bytes open with an escape: its length, and the bytes that it stands for.
type Escape = fn(&[u8]) -> Option<(usize, Vec<u8>)>;

/// A text with escapes undone.
pub struct Reading {
    pub bytes: Vec<u8>,
    /// Where in the text each byte comes from, and then the text's length.
    starts: Vec<usize>,
}

impl Reading {
    fn of(text: &str) -> Self {
        Self { bytes: text.into(), starts: (0..=text.len()).collect() }
    }

    /// The part of the text that reads as `range`.
    pub fn source(&self, range: Range<usize>) -> Range<usize> {
        self.starts[range.start]..self.starts[range.end]
    }

    /// `None` if there is no such escape to undo.
    fn without(&self, escape: Escape) -> Option<Self> {
        let (mut bytes, mut starts, mut position) = (Vec::new(), Vec::new(), 0);
        while let Some(&byte) = self.bytes.get(position) {
            let start = self.starts[position];
            if let Some((length, meaning)) = escape(&self.bytes[position..]) {
                bytes.extend(meaning);
                position += length;
            } else {
                bytes.push(byte);
                position += 1;
            }
            starts.resize(bytes.len(), start);
        }
        starts.push(self.starts[position]);
        (bytes != self.bytes).then_some(Self { bytes, starts })
    }
}

/// The text without each sort of escape that it has: undone once, and twice, as for JSON that is quoted in JSON.
pub fn readings(text: &str) -> Vec<Reading> {
    let mut readings = Vec::new();
    for (opener, escape) in [('%', percent as Escape), ('\\', backslash), ('&', entity)] {
        if let Some(once) = text.contains(opener).then(|| Reading::of(text).without(escape)).flatten() {
            readings.extend(once.without(escape));
            readings.push(once);
        }
    }
    readings
}

/// The text without its percent escapes, if it has any.
pub fn percent_decoded(text: &str) -> Option<String> {
    String::from_utf8(text.contains('%').then(|| Reading::of(text).without(percent))??.bytes).ok()
}

/// The text without its backslash escapes, if it has any.
pub fn unescaped(text: &str) -> Option<String> {
    String::from_utf8(text.contains('\\').then(|| Reading::of(text).without(backslash))??.bytes).ok()
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn character(code: u32) -> Option<Vec<u8>> {
    Some(char::from_u32(code)?.to_string().into())
}

fn percent(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    Some((3, vec![number(bytes.strip_prefix(b"%")?.get(..2)?, 16)? as u8]))
}

fn backslash(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    match bytes.strip_prefix(b"\\")? {
        [b'n', ..] => Some((2, vec![b'\n'])),
        [b'r', ..] => Some((2, vec![b'\r'])),
        [b't', ..] => Some((2, vec![b'\t'])),
        [b'b', ..] => Some((2, vec![0x08])),
        [b'f', ..] => Some((2, vec![0x0c])),
        [b'x', digits @ ..] => Some((4, vec![number(digits.get(..2)?, 16)? as u8])),
        [b'u', digits @ ..] => {
            let first = number(digits.get(..4)?, 16)?;
            character(first).map(|meaning| (6, meaning)).or_else(|| {
                let second = number(digits[4..].strip_prefix(b"\\u")?.get(..4)?, 16)?;
                Some((12, String::from_utf16(&[first as u16, second as u16]).ok()?.into()))
            })
        }
        [other, ..] if !other.is_ascii_alphanumeric() => Some((2, vec![*other])),
        _ => None,
    }
}

fn entity(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    let rest = bytes.strip_prefix(b"&")?;
    let name = &rest[..rest.iter().take(9).position(|byte| *byte == b';')?];
    let code = match name {
        b"amp" => '&'.into(),
        b"lt" => '<'.into(),
        b"gt" => '>'.into(),
        b"quot" => '"'.into(),
        b"apos" => '\''.into(),
        [b'#', b'x', digits @ ..] => number(digits, 16)?,
        [b'#', digits @ ..] => number(digits, 10)?,
        _ => return None,
    };
    Some((name.len() + 2, character(code)?))
}
