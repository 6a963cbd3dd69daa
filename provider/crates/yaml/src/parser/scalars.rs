//! The text of plain, quoted and block scalars. Each reader leaves the cursor on the next token.

use super::cursor::Cursor;
use crate::Span;
use crate::error::{Parsed, Stage};

/// A scalar as written, before its type is resolved.
pub(super) struct RawScalar {
    pub span: Span,
    pub plain: bool,
    /// Where the content is in the text, or `None` when it is in the cursor's scratch buffer.
    slice: Option<Span>,
}

impl RawScalar {
    pub(super) fn empty(offset: usize) -> Self {
        Self { span: offset..offset, plain: true, slice: Some(0..0) }
    }
}

const fn byte_set(members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut index = 0;
    while index < members.len() {
        set[members[index] as usize] = true;
        index += 1;
    }
    set
}

// The bytes at which each kind of scalar may end. 0xC2 and 0xE2 lead the Unicode line breaks.
static BLOCK_STOPS: [bool; 256] = byte_set(b":#\n\r\xC2\xE2");
static FLOW_STOPS: [bool; 256] = byte_set(b":#\n\r\xC2\xE2,?[]{}");
static SINGLE_QUOTED_STOPS: [bool; 256] = byte_set(b"'\n\r\xC2\xE2");
static DOUBLE_QUOTED_STOPS: [bool; 256] = byte_set(b"\"\\\n\r\xC2\xE2");

impl Cursor<'_> {
    #[inline]
    pub(super) fn content(&self, scalar: &RawScalar) -> &str {
        scalar.slice.clone().map_or(&self.scratch, |slice| &self.text[slice])
    }

    #[inline]
    fn skip_until(&mut self, stops: &[bool; 256]) {
        let rest = &self.text.as_bytes()[self.pos..];
        self.pos += rest.iter().position(|&byte| stops[usize::from(byte)]).unwrap_or(rest.len());
    }

    /// The end of the text from `start` to the cursor, without its trailing blanks.
    #[inline]
    fn trimmed_end(&self, start: usize) -> usize {
        let taken = &self.text.as_bytes()[start..self.pos];
        self.pos - taken.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
    }

    /// Appends the line breaks in `gap`. Folding turns a lone line feed into a space and drops the first of several.
    fn push_breaks(&mut self, gap: Span, fold: bool) {
        let before = self.scratch.len();
        let mut offset = gap.start;
        let mut drop_next = fold;
        while offset < gap.end {
            match self.break_len(offset) {
                0 => offset += 1,
                length => {
                    if length == 3 {
                        self.scratch.push_str(&self.text[offset..offset + 3]);
                    } else if !drop_next {
                        self.scratch.push('\n');
                    }
                    drop_next = false;
                    offset += length;
                }
            }
        }
        if fold && self.scratch.len() == before {
            self.scratch.push(' ');
        }
    }

    /// Reads a plain scalar inside a block collection that is at column `indent`.
    #[inline]
    pub(super) fn plain(&mut self, indent: isize) -> Parsed<RawScalar> {
        let start = self.pos;
        let mut end = self.plain_line();
        let mut slice = Some(start..end);
        self.entry_allowed = false;
        while let Some(gap) = self.plain_continuation(indent)? {
            if let Some(first_line) = slice.take() {
                self.scratch.clear();
                self.scratch.push_str(&self.text[first_line]);
            }
            let line = self.pos;
            self.push_breaks(gap, true);
            end = self.plain_line();
            self.scratch.push_str(&self.text[line..end]);
            self.entry_allowed = false;
        }
        self.skip_to_token();
        Ok(RawScalar { span: start..end, plain: true, slice })
    }

    /// Passes one line's worth of a plain scalar and returns the end of its content.
    #[inline]
    fn plain_line(&mut self) -> usize {
        let start = self.pos;
        loop {
            self.skip_until(if self.in_flow { &FLOW_STOPS } else { &BLOCK_STOPS });
            let ends = match self.peek() {
                b':' => self.is_gap(self.pos + 1),
                b'#' => matches!(self.byte(self.pos - 1), b' ' | b'\t'),
                0xC2 | 0xE2 => self.break_len(self.pos) > 0,
                _ => true,
            };
            if ends {
                return self.trimmed_end(start);
            }
            self.pos += 1;
        }
    }

    /// Passes the line breaks after a line of a plain scalar, and returns them if the scalar goes on.
    #[inline]
    fn plain_continuation(&mut self, indent: isize) -> Parsed<Option<Span>> {
        let start = self.pos;
        let mut gap = start..start;
        while self.skip_break() {
            gap.end = self.pos;
            self.entry_allowed = true;
            self.skip_spaces();
            if self.peek() == b'\t' {
                if self.column() <= indent {
                    return Stage::Token.fail(self.pos, "found a tab character that violates indentation");
                }
                self.skip_blanks();
            }
        }
        if gap.is_empty() || (!self.in_flow && self.column() <= indent) {
            return Ok(None);
        }
        let ends = match self.peek() {
            0 | b'#' => true,
            b':' => self.is_gap(self.pos + 1),
            b',' | b'?' | b'[' | b']' | b'{' | b'}' => self.in_flow,
            _ => self.at_document_marker(),
        };
        Ok((!ends).then_some(gap))
    }

    pub(super) fn quoted(&mut self) -> Parsed<RawScalar> {
        let start = self.pos;
        let quote = self.peek();
        self.pos += 1;
        self.scratch.clear();
        // The start of the text that is not yet in the scratch buffer.
        let mut pending = self.pos;
        loop {
            self.skip_until(if quote == b'"' { &DOUBLE_QUOTED_STOPS } else { &SINGLE_QUOTED_STOPS });
            match self.peek() {
                0 => return Stage::Token.fail(self.pos, "found unexpected end of stream"),
                b'\'' if self.byte(self.pos + 1) == b'\'' => {
                    self.scratch.push_str(&self.text[pending..=self.pos]);
                    self.pos += 2;
                }
                b'\'' | b'"' => break,
                b'\\' => {
                    self.scratch.push_str(&self.text[pending..self.pos]);
                    self.escape()?;
                }
                _ if self.break_len(self.pos) > 0 => {
                    self.scratch.push_str(&self.text[pending..self.trimmed_end(pending)]);
                    let gap = self.quoted_gap()?;
                    self.push_breaks(gap, true);
                }
                _ => {
                    self.pos += 1;
                    continue;
                }
            }
            pending = self.pos;
        }
        let slice = (pending == start + 1).then_some(pending..self.pos);
        if slice.is_none() {
            self.scratch.push_str(&self.text[pending..self.pos]);
        }
        let span = start..self.pos + 1;
        self.step(1, false);
        Ok(RawScalar { span, plain: false, slice })
    }

    /// Passes line breaks and blanks inside quotes.
    fn quoted_gap(&mut self) -> Parsed<Span> {
        let start = self.pos;
        loop {
            if self.at_document_marker() {
                return Stage::Token.fail(self.pos, "found unexpected document indicator");
            }
            self.skip_spaces();
            self.skip_blanks();
            if !self.skip_break() {
                return Ok(start..self.line_start);
            }
        }
    }

    fn escape(&mut self) -> Parsed<()> {
        self.pos += 1;
        if self.skip_break() {
            let gap = self.quoted_gap()?;
            self.push_breaks(gap, false);
            return Ok(());
        }
        let character = match self.peek() {
            b'0' => '\0',
            b'a' => '\x07',
            b'b' => '\x08',
            b't' | b'\t' => '\t',
            b'n' => '\n',
            b'v' => '\x0B',
            b'f' => '\x0C',
            b'r' => '\r',
            b'e' => '\x1B',
            same @ (b' ' | b'"' | b'\'' | b'\\') => char::from(same),
            b'N' => '\u{85}',
            b'_' => '\u{A0}',
            b'L' => '\u{2028}',
            b'P' => '\u{2029}',
            b'x' => self.code_point(2)?,
            b'u' => self.code_point(4)?,
            b'U' => self.code_point(8)?,
            _ => return Stage::Token.fail(self.pos, "found unknown escape character"),
        };
        self.pos += 1;
        self.scratch.push(character);
        Ok(())
    }

    /// Reads hexadecimal digits after the cursor and stops on the last.
    fn code_point(&mut self, digits: usize) -> Parsed<char> {
        let mut code = 0;
        for _ in 0..digits {
            self.pos += 1;
            let Some(digit) = char::from(self.peek()).to_digit(16) else {
                return Stage::Token.fail(self.pos, "did not find expected hexdecimal number");
            };
            code = code << 4 | digit;
        }
        char::from_u32(code)
            .map_or_else(|| Stage::Token.fail(self.pos, "found invalid Unicode character escape code"), Ok)
    }

    /// Reads a `|` or `>` scalar inside a block collection that is at column `parent`.
    pub(super) fn block_scalar(&mut self, parent: isize) -> Parsed<RawScalar> {
        let start = self.pos;
        let folded = self.peek() == b'>';
        let (chomping, increment) = self.block_header()?;
        let mut end = self.pos;
        self.skip_break();
        // The line breaks between the last line of content and the next.
        let mut gap = self.pos..self.pos;
        let mut indent = increment.map(|increment| parent.max(0) + increment);
        let widest = self.skip_empty_lines(indent)?;
        let indent = *indent.get_or_insert(widest.max(parent + 1).max(1));

        self.scratch.clear();
        let mut can_fold = false;
        while self.column() == indent && self.peek() != 0 {
            let folds = folded && !matches!(self.peek(), b' ' | b'\t');
            self.push_breaks(gap.start..self.line_start, can_fold && folds);
            can_fold = folds;
            end = self.line_end();
            self.scratch.push_str(&self.text[self.pos..end]);
            self.pos = end;
            self.skip_break();
            gap = end..self.pos;
            self.skip_empty_lines(Some(indent))?;
        }
        match chomping {
            Chomping::Strip => {}
            Chomping::Clip => self.push_breaks(gap, false),
            Chomping::Keep => self.push_breaks(gap.start..self.pos, false),
        }
        self.step(0, true);
        Ok(RawScalar { span: start..end, plain: false, slice: None })
    }

    /// Reads the indicators of a block scalar and stops at the end of their line.
    fn block_header(&mut self) -> Parsed<(Chomping, Option<isize>)> {
        let (mut chomping, mut increment) = (Chomping::Clip, None);
        loop {
            self.pos += 1;
            match (self.peek(), chomping, increment) {
                (b'-', Chomping::Clip, _) => chomping = Chomping::Strip,
                (b'+', Chomping::Clip, _) => chomping = Chomping::Keep,
                (b'0', _, None) => return Stage::Token.fail(self.pos, "found an indentation indicator equal to 0"),
                (digit @ b'1'..=b'9', _, None) => increment = Some(isize::from(digit - b'0')),
                _ => break,
            }
        }
        self.skip_blanks();
        if self.peek() == b'#' {
            self.pos = self.line_end();
        }
        if !self.is_gap(self.pos) {
            return Stage::Token.fail(self.pos, "did not find expected comment or line break");
        }
        Ok((chomping, increment))
    }

    /// Passes empty lines and the next line's indentation, up to `indent`. Returns the widest indentation passed.
    #[inline]
    fn skip_empty_lines(&mut self, indent: Option<isize>) -> Parsed<isize> {
        let indent = indent.unwrap_or(isize::MAX);
        let mut widest = 0;
        loop {
            let start = self.pos;
            self.skip_spaces();
            self.pos = self.pos.min(self.line_start.saturating_add_signed(indent)).max(start);
            widest = widest.max(self.column());
            if self.column() < indent && self.peek() == b'\t' {
                return Stage::Token.fail(self.pos, "found a tab character where an indentation space is expected");
            }
            if !self.skip_break() {
                return Ok(widest);
            }
        }
    }
}

/// What becomes of the line breaks that end a block scalar.
#[derive(Clone, Copy)]
enum Chomping {
    Strip,
    Clip,
    Keep,
}
