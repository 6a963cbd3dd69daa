//! The position in the text, and the white space between tokens.

use crate::Span;
use crate::error::{Parsed, Stage};

/// What starts at the cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    End,
    Directive,
    DocumentStart,
    DocumentEnd,
    /// `-`
    Item,
    /// `?`
    Key,
    /// `:`
    Value,
    /// `[` or `{`
    Open,
    /// `]`, `}` or `,`
    Separator,
    Alias,
    /// An anchor or a tag.
    Property,
    BlockScalar,
    Quoted,
    Plain,
    Invalid,
}

impl Token {
    pub(super) fn ends_document(self) -> bool {
        matches!(self, Token::End | Token::Directive | Token::DocumentStart | Token::DocumentEnd)
    }
}

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub pos: usize,
    pub line_start: usize,
    /// Whether the cursor is inside `[]` or `{}`.
    pub in_flow: bool,
    /// Whether a block key or item may start here. Where one may, a tab is not white space.
    pub entry_allowed: bool,
    /// Holds the latest scalar that is not a slice of the text.
    pub scratch: String,
    unusual_breaks: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, unusual_breaks: bool) -> Self {
        let pos = text.len() - text.trim_start_matches('\u{FEFF}').len();
        Self { text, pos, line_start: pos, in_flow: false, entry_allowed: true, scratch: String::new(), unusual_breaks }
    }

    /// The byte at `offset`, or 0 past the end. YAML forbids a real NUL.
    #[inline]
    pub(super) fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.byte(self.pos)
    }

    #[inline]
    pub(super) fn column(&self) -> isize {
        (self.pos - self.line_start) as isize
    }

    pub(super) fn here(&self) -> Span {
        self.pos..self.pos
    }

    /// The length of the line break at `offset`, or 0. YAML 1.1 also breaks lines at U+0085, U+2028 and U+2029.
    #[inline]
    pub(super) fn break_len(&self, offset: usize) -> usize {
        if self.byte(offset) == b'\n' {
            return 1;
        }
        if !self.unusual_breaks {
            return 0;
        }
        match self.text.as_bytes().get(offset..) {
            Some([b'\r', b'\n', ..] | [0xC2, 0x85, ..]) => 2,
            Some([b'\r', ..]) => 1,
            Some([0xE2, 0x80, 0xA8 | 0xA9, ..]) => 3,
            _ => 0,
        }
    }

    /// Whether a blank, a line break or the end is at `offset`.
    #[inline]
    pub(super) fn is_gap(&self, offset: usize) -> bool {
        matches!(self.byte(offset), b' ' | b'\t' | 0) || self.break_len(offset) > 0
    }

    /// The offset of the next line break, or of the end.
    #[inline]
    pub(super) fn line_end(&self) -> usize {
        let end = self.text.len();
        if self.unusual_breaks {
            return (self.pos..end).find(|&offset| self.break_len(offset) > 0).unwrap_or(end);
        }
        memchr::memchr(b'\n', &self.text.as_bytes()[self.pos..]).map_or(end, |length| self.pos + length)
    }

    /// Passes one line break, if there is one.
    #[inline]
    pub(super) fn skip_break(&mut self) -> bool {
        let length = self.break_len(self.pos);
        if length > 0 {
            self.pos += length;
            self.line_start = self.pos;
        }
        length > 0
    }

    /// Passes spaces eight at a time: most bytes of a CRD are indentation.
    #[inline]
    pub(super) fn skip_spaces(&mut self) {
        while let Some(word) = self.text.as_bytes()[self.pos..].first_chunk() {
            let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8]);
            self.pos += others.trailing_zeros() as usize / 8;
            if others != 0 {
                return;
            }
        }
        self.take_while(|byte| byte == b' ');
    }

    pub(super) fn skip_blanks(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
    }

    /// Passes ASCII bytes that satisfy `wanted`.
    #[inline]
    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.pos;
        self.pos += self.text.as_bytes()[start..].iter().take_while(|&&byte| wanted(byte)).count();
        &self.text[start..self.pos]
    }

    /// Passes white space and comments.
    #[inline]
    pub(super) fn skip_to_token(&mut self) {
        loop {
            match self.peek() {
                b' ' => self.skip_spaces(),
                b'\t' if self.in_flow || !self.entry_allowed => self.pos += 1,
                b'#' => self.pos = self.line_end(),
                _ if self.skip_break() => self.entry_allowed = true,
                _ => return,
            }
        }
    }

    /// Passes an indicator of `length` bytes and moves to the next token.
    #[inline]
    pub(super) fn step(&mut self, length: usize, entry_allowed: bool) {
        self.pos += length;
        self.entry_allowed = entry_allowed;
        self.skip_to_token();
    }

    /// Whether the cursor is on a `---` or `...` line.
    #[inline]
    pub(super) fn at_document_marker(&self) -> bool {
        self.pos == self.line_start
            && matches!(self.text.as_bytes()[self.pos..].first_chunk(), Some(b"---" | b"..."))
            && self.is_gap(self.pos + 3)
    }

    #[inline]
    pub(super) fn token(&self) -> Token {
        match self.peek() {
            b'a'..=b'z' => Token::Plain,
            0 => Token::End,
            b'%' if self.column() == 0 => Token::Directive,
            b'-' if self.at_document_marker() => Token::DocumentStart,
            b'.' if self.at_document_marker() => Token::DocumentEnd,
            b'-' if self.is_gap(self.pos + 1) => Token::Item,
            b'?' if self.in_flow || self.is_gap(self.pos + 1) => Token::Key,
            b':' if self.in_flow || self.is_gap(self.pos + 1) => Token::Value,
            b'[' | b'{' => Token::Open,
            b']' | b'}' | b',' => Token::Separator,
            b'*' => Token::Alias,
            b'&' | b'!' => Token::Property,
            b'|' | b'>' if !self.in_flow => Token::BlockScalar,
            b'\'' | b'"' => Token::Quoted,
            b'|' | b'>' | b'%' | b'@' | b'`' | b'\t' => Token::Invalid,
            _ => Token::Plain,
        }
    }

    /// Whether the cursor is on the `:` of a key that began at `start`: on the same line, within 1024 characters.
    #[inline]
    pub(super) fn ends_key(&self, start: usize) -> bool {
        const LONGEST_KEY: usize = 1024;
        self.peek() == b':'
            && self.token() == Token::Value
            && self.line_start <= start
            && (self.pos - start <= LONGEST_KEY || self.text[start..self.pos].chars().count() <= LONGEST_KEY)
    }

    /// Checks what follows a document whose root began at `start`. go-yaml looks no further than the next token, or
    /// the rest of the root's first line: there a `:`, as in `[1]kind: Pod`, would make the root part of a key.
    /// It forgets to do so after an empty collection.
    pub(super) fn check_leftovers(&mut self, start: usize) -> Parsed<()> {
        if matches!(self.text[start..self.pos].trim_ascii_end(), "{}" | "[]") {
            return self.check_token(-1);
        }
        loop {
            let before = self.pos;
            self.check_token(-1)?;
            if self.line_start > start || matches!(self.token(), Token::End | Token::Open | Token::Separator) {
                return Ok(());
            }
            if self.pos == before {
                self.step(1, false);
            }
            if self.ends_key(start) {
                return Stage::Structure.fail(self.pos, "did not find expected key");
            }
        }
    }

    /// Fails if the token at the cursor is malformed, or is an indicator that cannot stand here. May move the cursor.
    pub(super) fn check_token(&mut self, indent: isize) -> Parsed<()> {
        let misplaced = !self.in_flow && !self.entry_allowed;
        let problem = match self.token() {
            Token::Item if misplaced => "block sequence entries are not allowed in this context",
            Token::Key if misplaced => "mapping keys are not allowed in this context",
            Token::Value if misplaced => "mapping values are not allowed in this context",
            Token::Invalid => "found character that cannot start any token",
            Token::Plain => return self.plain(indent).map(drop),
            Token::Quoted => return self.quoted().map(drop),
            Token::BlockScalar => return self.block_scalar(indent).map(drop),
            Token::Alias => return self.anchor_name().map(drop),
            Token::Property if self.peek() == b'&' => return self.anchor_name().map(drop),
            _ => return Ok(()),
        };
        Stage::Token.fail(self.pos, problem)
    }
}
