//! Which of YAML's four forms a string is written in.

use super::Dialect;
use crate::{Scalar, resolve};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

impl Style {
    pub(super) fn of(text: &str, dialect: Dialect) -> Self {
        let is_simple = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
        if !is_simple {
            return Self::of_unusual(text, dialect);
        }
        if reads_as_another_type(text) {
            Style::DoubleQuoted
        } else if reads_as_syntax(text) {
            Style::SingleQuoted
        } else {
            Style::Plain
        }
    }

    /// The style of text with line breaks, control characters or anything outside ASCII.
    fn of_unusual(text: &str, dialect: Dialect) -> Self {
        let is_multiline = text.contains('\n');
        let allows_tabs = is_multiline && dialect == Dialect::Pretty;
        let (mut previous, mut indents_a_line) = ('\0', false);
        for character in text.chars() {
            let needs_escape = !is_printable(character) && (character != '\t' || !allows_tabs);
            if needs_escape || (previous == ' ' && is_break(character)) {
                return Style::DoubleQuoted;
            }
            indents_a_line |= character == ' ' && is_break(previous);
            previous = character;
        }
        if is_multiline {
            if text.ends_with(' ') { Style::DoubleQuoted } else { Style::Literal }
        } else if indents_a_line {
            Style::DoubleQuoted
        } else if has_break(text) || reads_as_syntax(text) {
            Style::SingleQuoted
        } else {
            Style::Plain
        }
    }
}

fn reads_as_another_type(text: &str) -> bool {
    !matches!(resolve::plain(text), Scalar::Str(_)) || resolve::is_timestamp(text) || resolve::is_base60(text)
}

fn reads_as_syntax(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts_badly = match bytes {
        [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
        [] => true,
    };
    starts_badly || text.ends_with([' ', ':']) || bytes.windows(2).any(|pair| matches!(pair, b": " | b" #"))
}

/// Whether go-yaml writes the character as it is. It escapes everything above U+FFFF, such as emoji.
pub(super) fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{A0}'..='\u{FFFD}') && character != '\u{FEFF}'
}

pub(super) fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub(super) fn has_break(text: &str) -> bool {
    text.contains(is_break)
}
