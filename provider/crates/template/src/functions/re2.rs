//! Rewrites a pattern of Go's RE2 dialect for the `regex` crate.
//!
//! The dialects differ in small ways: in Go `\d`, `\s`, `\w` and `\b` are ASCII, a brace that starts no count is
//! literal, classes neither nest nor have set operators, and there are `\Q...\E` and octal escapes.

use crate::runes;

const LARGEST_COUNT: u32 = 1000;

pub(super) struct Translation {
    pub pattern: String,
    /// Whether it names a character or class beyond ASCII.
    pub needs_unicode: bool,
}

pub(super) fn translate(pattern: &str) -> Result<Translation, &'static str> {
    let mut translator = Translator { rest: pattern, output: String::new(), needs_unicode: false };
    let mut follows_repetition = false;
    while !translator.rest.is_empty() {
        let is_repetition = translator.repetition()?;
        if is_repetition && follows_repetition {
            return Err("invalid nested repetition operator");
        } else if !is_repetition {
            translator.item()?;
        }
        follows_repetition = is_repetition;
    }
    Ok(Translation { pattern: translator.output, needs_unicode: translator.needs_unicode })
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
    needs_unicode: bool,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let rune = self.rest.chars().next()?;
        self.rest = &self.rest[rune.len_utf8()..];
        Some(rune)
    }

    fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn copy(&mut self, length: usize) {
        let (copied, rest) = self.rest.split_at(length);
        self.output.push_str(copied);
        self.rest = rest;
    }

    fn literal(&mut self, rune: char) {
        self.needs_unicode |= !rune.is_ascii();
        if rune.is_alphanumeric() {
            self.output.push(rune);
        } else {
            self.output.push_str(&format!("\\x{{{:x}}}", u32::from(rune)));
        }
    }

    /// Copies a repetition operator if one is next.
    fn repetition(&mut self) -> Result<bool, &'static str> {
        let length = if self.rest.starts_with(['*', '+', '?']) {
            1
        } else if let Some((counts, _)) = self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            let is_count = |count: &str| {
                count == "0"
                    || (count.starts_with(|digit| digit != '0') && count.bytes().all(|digit| digit.is_ascii_digit()))
            };
            let bounds = counts
                .split_once(',')
                .map_or([counts; 2], |(low, high)| [low, if high.is_empty() { low } else { high }]);
            if !bounds.into_iter().all(is_count) {
                return Ok(false);
            }
            if !bounds.iter().all(|count| count.parse().is_ok_and(|count: u32| count <= LARGEST_COUNT)) {
                return Err("invalid repeat count");
            }
            counts.len() + 2
        } else {
            return Ok(false);
        };
        self.copy(length + usize::from(self.rest[length..].starts_with('?')));
        Ok(true)
    }

    fn item(&mut self) -> Result<(), &'static str> {
        if self.named_class()? {
            return Ok(());
        }
        match self.rest.as_bytes() {
            [b'(', b'?', b'P', b'<', ..] | [b'(', b'?', b'<', ..] => {
                let end = self.rest.find('>').ok_or("invalid named capture")?;
                self.copy(end + 1);
            }
            [b'(', b'?', flags @ ..] => {
                let length = flags.iter().take_while(|flag| b"imsU-".contains(flag)).count();
                if !matches!(flags.get(length), Some(b':' | b')')) {
                    return Err("invalid or unsupported Perl syntax");
                }
                self.copy(length + 3);
            }
            [b'(' | b')' | b'|' | b'^' | b'$' | b'.', ..] => self.copy(1),
            [b'[', ..] => self.class()?,
            [b'\\', b'A' | b'z', ..] => self.copy(2),
            [b'\\', b'b' | b'B', ..] => {
                self.output.push_str("(?-u:");
                self.copy(2);
                self.output.push(')');
            }
            [b'\\', b'Q', ..] => {
                let (quoted, rest) = self.rest[2..].split_once("\\E").unwrap_or((&self.rest[2..], ""));
                self.rest = rest;
                quoted.chars().for_each(|rune| self.literal(rune));
            }
            _ => self.character().map(|rune| self.literal(rune))?,
        }
        Ok(())
    }

    /// Translates a class such as `\d` or `\p{Greek}` if one is next. The result is valid within brackets too.
    fn named_class(&mut self) -> Result<bool, &'static str> {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else { return Ok(false) };
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => r"\t\n\f\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => {
                self.rest = &self.rest[2..];
                let name = match self.rest.strip_prefix('{') {
                    Some(rest) => rest.split_once('}'),
                    None => self.rest.split_at_checked(1),
                };
                let (name, rest) = name.ok_or("invalid character class range")?;
                let is_negated = (letter == b'P') != name.starts_with('^');
                self.output.push_str(&format!(
                    "\\{}{{{}}}",
                    if is_negated { 'P' } else { 'p' },
                    name.trim_start_matches('^')
                ));
                (self.rest, self.needs_unicode) = (rest, true);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.rest = &self.rest[2..];
        self.output.extend(["[", if letter.is_ascii_uppercase() { "^" } else { "" }, members, "]"]);
        Ok(true)
    }

    fn class(&mut self) -> Result<(), &'static str> {
        self.copy(if self.rest.starts_with("[^") { 2 } else { 1 });
        // A `]` in first place is a member.
        loop {
            if let Some((name, _)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
                const NAMES: &str =
                    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                if !NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return Err("invalid character class range");
                }
                self.copy(name.len() + 4);
            } else if !self.named_class()? {
                self.character().map(|low| self.literal(low))?;
                if self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                    self.copy(1);
                    self.character().map(|high| self.literal(high))?;
                }
            }
            if self.rest.starts_with(']') {
                self.copy(1);
                return Ok(());
            }
        }
    }

    /// One character, plain or escaped.
    fn character(&mut self) -> Result<char, &'static str> {
        if !self.accept("\\") {
            return self.next().ok_or("missing closing ]");
        }
        let octal = self.rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.rest.split_at_checked(octal), 8)
        } else if self.accept("x{") {
            (self.rest.split_once('}'), 16)
        } else if self.accept("x") {
            (self.rest.split_at_checked(2), 16)
        } else {
            let letter = self.next().filter(char::is_ascii).ok_or("invalid escape sequence")?;
            let control = runes::control_for_letter(letter as u8).filter(|_| letter != 'b').map(char::from);
            return control
                .or(Some(letter).filter(|letter| !letter.is_alphanumeric()))
                .ok_or("invalid escape sequence");
        };
        let (digits, rest) = digits.ok_or("invalid escape sequence")?;
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or("invalid escape sequence")
    }
}
