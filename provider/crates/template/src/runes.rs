//! Characters as Go sees them: a byte that is not UTF-8 is U+FFFD, and changing case never changes the count.

use std::ops::Range;

/// The first character and its width in bytes.
#[inline]
pub(crate) fn first(text: &[u8]) -> Option<(char, usize)> {
    let byte = *text.first()?;
    if byte.is_ascii() {
        return Some((byte.into(), 1));
    }
    let valid = text[..text.len().min(4)].utf8_chunks().next()?.valid();
    Some(valid.chars().next().map_or((char::REPLACEMENT_CHARACTER, 1), |rune| (rune, rune.len_utf8())))
}

/// The last character and its width in bytes.
pub(crate) fn last(text: &[u8]) -> Option<(char, usize)> {
    let ending = |width| first(&text[text.len() - width..]).filter(|(_, found)| *found == width);
    let (rune, width) = ending(text.len().min(1))?;
    if rune.is_ascii() { Some((rune, width)) } else { (2..=text.len().min(4)).find_map(ending).or(Some((rune, width))) }
}

/// Each character with the bytes that it takes.
pub(crate) fn indexed(text: &[u8]) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let (rune, width) = first(&text[position..])?;
        position += width;
        Some((rune, position - width..position))
    })
}

pub(crate) fn all(text: &[u8]) -> impl Iterator<Item = char> {
    indexed(text).map(|(rune, _)| rune)
}

pub(crate) fn push(bytes: &mut Vec<u8>, rune: char) {
    bytes.extend_from_slice(rune.encode_utf8(&mut [0; 4]).as_bytes());
}

pub(crate) fn upper(rune: char) -> char {
    let mut mapped = rune.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(rune) } else { rune }
}

pub(crate) fn lower(rune: char) -> char {
    rune.to_lowercase().next().unwrap_or(rune)
}

/// Go's `unicode.IsPrint`.
pub(crate) fn is_printable(rune: char) -> bool {
    if rune.is_ascii() {
        return matches!(rune, ' '..='~');
    }
    // Rust's debug form escapes the same categories, except that it also escapes a combining mark in first place.
    String::from_iter(['a', rune]).escape_debug().nth(1) == Some(rune)
}

const CONTROLS: [(u8, u8); 7] = [(b'a', 7), (b'b', 8), (b't', 9), (b'n', 10), (b'v', 11), (b'f', 12), (b'r', 13)];

/// The byte that an escape such as `\n` stands for.
pub(crate) fn control_for_letter(letter: u8) -> Option<u8> {
    CONTROLS.iter().find(|(known, _)| *known == letter).map(|(_, control)| *control)
}

/// The letter of the escape for a character such as a line feed.
pub(crate) fn letter_for_control(control: char) -> Option<char> {
    CONTROLS.iter().find(|(_, known)| char::from(*known) == control).map(|(letter, _)| char::from(*letter))
}
