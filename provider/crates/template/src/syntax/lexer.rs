//! Splits a source into text and actions, and each action into tokens.

use memchr::memmem;

use super::{Extent, Parsing, mistake};
use crate::{Str, runes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, a function's name, `true`, `false` or `nil`.
    Word,
    /// One or more field names, such as `.a.b`.
    Fields,
    Dot,
    Variable,
    Number,
    Character,
    String,
    RawString,
    Open,
    Close,
    Pipe,
    Comma,
    Declare,
    Assign,
    /// The end of the action.
    End,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub at: Extent,
    pub follows_space: bool,
}

pub(super) enum Piece {
    Text(Extent),
    /// An action, whose tokens come from [`Lexer::token`].
    Action,
    EndOfSource,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    source: &'a Str,
    bytes: &'a [u8],
    position: usize,
    action_start: usize,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a Str) -> Self {
        Self { source, bytes: source, position: 0, action_start: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.position).copied()
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.position += self.rest().iter().take_while(|byte| wanted(**byte)).count();
    }

    fn accept(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.position += usize::from(found);
        found
    }

    /// The next text or action, with trim markers applied and comments left out.
    pub fn piece(&mut self) -> Parsing<Piece> {
        loop {
            let (start, rest) = (self.position, self.rest());
            if rest.is_empty() {
                return Ok(Piece::EndOfSource);
            }
            let length = find_action(rest).unwrap_or(rest.len());
            let trims = matches!(rest[length..], [_, _, b'-', next, ..] if is_space(next));
            self.position += length;
            if length > 0 {
                let trimmed =
                    if trims { rest[..length].iter().rev().take_while(|byte| is_space(**byte)).count() } else { 0 };
                if trimmed < length {
                    return Ok(Piece::Text(Extent::new(start, self.position - trimmed)));
                }
            }
            self.action_start = self.position;
            self.position += if trims { 4 } else { 2 };
            if !self.rest().starts_with(b"/*") {
                return Ok(Piece::Action);
            }
            self.skip_comment()?;
        }
    }

    fn skip_comment(&mut self) -> Parsing<()> {
        let Some(length) = memmem::find(&self.rest()[2..], b"*/") else {
            return mistake(self.action_start, "unclosed comment");
        };
        self.position += length + 4;
        if self.close_action() { Ok(()) } else { mistake(self.position, "comment ends before closing delimiter") }
    }

    fn close_action(&mut self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => self.position += 2,
            [space, b'-', b'}', b'}', ..] if is_space(*space) => {
                self.position += 4;
                self.skip_while(is_space);
            }
            _ => return false,
        }
        true
    }

    /// The next token of the open action. After [`Kind::End`], call [`Lexer::piece`].
    pub fn token(&mut self) -> Parsing<Token> {
        let before = self.position;
        loop {
            let start = self.position;
            if self.close_action() {
                return Ok(Token { kind: Kind::End, at: Extent::new(start, start), follows_space: start > before });
            }
            let Some(first) = self.peek() else { return mistake(self.action_start, "unclosed action") };
            self.position += 1;
            if !is_space(first) {
                let kind = self.finish_token(first, start)?;
                return Ok(Token { kind, at: Extent::new(start, self.position), follows_space: start > before });
            }
        }
    }

    fn finish_token(&mut self, first: u8, start: usize) -> Parsing<Kind> {
        match first {
            b'(' => Ok(Kind::Open),
            b')' => Ok(Kind::Close),
            b'|' => Ok(Kind::Pipe),
            b',' => Ok(Kind::Comma),
            b'=' => Ok(Kind::Assign),
            b':' if self.accept(b"=") => Ok(Kind::Declare),
            b':' => mistake(start, "expected :="),
            b'"' => self.quoted(b'"', Kind::String, "unterminated quoted string"),
            b'\'' => self.quoted(b'\'', Kind::Character, "unterminated character constant"),
            b'`' => {
                let Some(length) = memchr::memchr(b'`', self.rest()) else {
                    return mistake(start, "unterminated raw quoted string");
                };
                self.position += length + 1;
                Ok(Kind::RawString)
            }
            b'$' => self.name().map(|()| Kind::Variable),
            b'.' if !self.peek().is_some_and(|next| next.is_ascii_digit()) => self.fields(start),
            b'.' | b'+' | b'-' | b'0'..=b'9' => self.number(start),
            _ if name_character(&self.bytes[start..]).is_some() => {
                self.position = start;
                self.name().map(|()| Kind::Word)
            }
            _ if first.is_ascii_graphic() => Ok(Kind::Other),
            _ => self.bad_character(start, "unrecognized character in action:"),
        }
    }

    fn bad_character<T>(&self, at: usize, complaint: &str) -> Parsing<T> {
        let width = runes::first(&self.bytes[at..]).map_or(0, |(_, width)| width);
        mistake(at, format!("{complaint} {:?}", self.source.slice(at..at + width)))
    }

    fn quoted(&mut self, quote: u8, kind: Kind, complaint: &str) -> Parsing<Kind> {
        let start = self.position - 1;
        loop {
            match self.rest() {
                [] | [b'\n', ..] | [b'\\'] | [b'\\', b'\n', ..] => return mistake(start, complaint),
                [b'\\', ..] => self.position += 2,
                [byte, ..] => {
                    self.position += 1;
                    if *byte == quote {
                        return Ok(kind);
                    }
                }
            }
        }
    }

    fn name(&mut self) -> Parsing<()> {
        self.skip_while(|byte| byte.is_ascii_alphanumeric());
        while let Some(width) = name_character(self.rest()) {
            self.position += width;
        }
        match self.rest() {
            [] | [b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => Ok(()),
            [next, ..] if is_space(*next) => Ok(()),
            _ => self.bad_character(self.position, "bad character"),
        }
    }

    fn fields(&mut self, start: usize) -> Parsing<Kind> {
        self.name()?;
        if self.position == start + 1 {
            return Ok(Kind::Dot);
        }
        while let [b'.', next @ ..] = self.rest()
            && name_character(next).is_some()
            && !next[0].is_ascii_digit()
        {
            self.position += 1;
            self.name()?;
        }
        Ok(Kind::Fields)
    }

    fn number(&mut self, start: usize) -> Parsing<Kind> {
        self.position = start;
        self.accept(b"+-");
        let mut radix = 10;
        if self.accept(b"0") {
            let prefixes = [(b"xX", 16), (b"oO", 8), (b"bB", 2)];
            radix = prefixes.into_iter().find(|(letters, _)| self.accept(*letters)).map_or(10, |(_, radix)| radix);
        }
        let is_digit = |radix| move |byte: u8| byte == b'_' || char::from(byte).is_digit(radix);
        self.skip_while(is_digit(radix));
        if self.accept(b".") {
            self.skip_while(is_digit(radix));
        }
        if (radix == 10 && self.accept(b"eE")) || (radix == 16 && self.accept(b"pP")) {
            self.accept(b"+-");
            self.skip_while(is_digit(10));
        }
        self.accept(b"i");
        match name_character(self.rest()) {
            Some(width) => {
                mistake(start, format!("bad number syntax: {:?}", self.source.slice(start..self.position + width)))
            }
            None => Ok(Kind::Number),
        }
    }
}

/// Where the first `{{` is.
fn find_action(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'{', text).find(|at| text.get(at + 1) == Some(&b'{'))
}

/// The width of the first character, if it can be part of a name.
#[inline]
fn name_character(text: &[u8]) -> Option<usize> {
    runes::first(text).filter(|(rune, _)| *rune == '_' || rune.is_alphanumeric()).map(|(_, width)| width)
}
