//! The output text: indentation, folding and the spelling of strings.

use super::Dialect;
use super::style::{Style, is_break, is_printable};
use crate::Span;

/// A line folds at the first space past this column.
const WIDTH: usize = 80;

/// What the current line holds so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    /// Only indentation.
    Blank,
    /// Only indentation and `-`, `?` or `:`, so that a collection can start on it.
    Indicators,
    Content,
}

pub(super) struct Writer {
    dialect: Dialect,
    out: String,
    /// In characters.
    column: usize,
    line: Line,
}

impl Writer {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, out: String::with_capacity(128), column: 0, line: Line::Blank }
    }

    pub(super) fn written(&self) -> usize {
        self.out.len()
    }

    pub(super) fn finish(mut self) -> String {
        self.new_line(0);
        self.out
    }

    pub(super) fn follows_key(&self) -> bool {
        self.line == Line::Content
    }

    /// Moves to column `indent`, on a new line unless this one can still take an entry there.
    pub(super) fn new_line(&mut self, indent: usize) {
        if self.line == Line::Content || self.column + usize::from(self.line == Line::Indicators) > indent {
            self.line_break('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
        self.line = Line::Blank;
    }

    pub(super) fn indicator(&mut self, indicator: char) {
        self.put(indicator);
        self.line = Line::Indicators;
    }

    pub(super) fn colon(&mut self) {
        self.put(':');
    }

    pub(super) fn word(&mut self, word: &str) -> Span {
        let start = self.begin_scalar();
        self.push(word);
        start..self.out.len()
    }

    /// Writes a string whose further lines, if it `may_fold` or has some, start at column `indent`.
    pub(super) fn string(&mut self, text: &str, style: Style, indent: usize, may_fold: bool) -> Span {
        let start = self.begin_scalar();
        let width = if may_fold && self.dialect == Dialect::Standard { WIDTH } else { usize::MAX };
        match style {
            Style::Plain if self.column + text.len() <= width => self.push(text),
            Style::Plain => self.folded(text, indent, width, false),
            Style::SingleQuoted => {
                self.put('\'');
                self.folded(text, indent, width, true);
                self.put('\'');
            }
            Style::DoubleQuoted => self.double_quoted(text, indent, width),
            Style::Literal => self.literal(text, indent),
        }
        start..self.out.len()
    }

    fn begin_scalar(&mut self) -> usize {
        if self.line != Line::Blank {
            self.put(' ');
        }
        self.out.len()
    }

    fn put(&mut self, character: char) {
        self.out.push(character);
        self.column += 1;
        self.line = Line::Content;
    }

    fn push(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += if text.is_ascii() { text.len() } else { text.chars().count() };
        self.line = Line::Content;
    }

    fn line_break(&mut self, character: char) {
        self.out.push(character);
        self.column = 0;
        self.line = Line::Blank;
    }

    /// Whether the space at `offset` may become a line break.
    fn folds_at(&self, text: &str, offset: usize, width: usize) -> bool {
        self.column > width && offset > 0 && offset + 1 < text.len() && text.as_bytes()[offset - 1] != b' '
    }

    fn folded(&mut self, text: &str, indent: usize, width: usize, quoted: bool) {
        for (offset, character) in text.char_indices() {
            match character {
                ' ' if self.folds_at(text, offset, width) && !text[offset + 1..].starts_with(' ') => {
                    self.new_line(indent);
                }
                _ if is_break(character) => self.line_break(character),
                _ => {
                    if self.column == 0 && offset > 0 {
                        self.new_line(indent);
                    }
                    if quoted && character == '\'' {
                        self.put('\'');
                    }
                    self.put(character);
                }
            }
        }
    }

    fn double_quoted(&mut self, text: &str, indent: usize, width: usize) {
        // go-yaml looks for a byte order mark at the start of the string, whichever character it is writing.
        let escapes_all = text.starts_with('\u{FEFF}');
        self.put('"');
        for (offset, character) in text.char_indices() {
            if escapes_all || !is_printable(character) || is_break(character) || matches!(character, '"' | '\\') {
                self.escape(character);
            } else if character == ' ' && self.folds_at(text, offset, width) {
                self.new_line(indent);
                if text[offset + 1..].starts_with(' ') {
                    self.put('\\');
                }
            } else {
                self.put(character);
            }
        }
        self.put('"');
    }

    fn escape(&mut self, character: char) {
        self.put('\\');
        let code = u32::from(character);
        let letter = match character {
            '\0' => '0',
            '\x07' => 'a',
            '\x08' => 'b',
            '\t' => 't',
            '\n' => 'n',
            '\x0B' => 'v',
            '\x0C' => 'f',
            '\r' => 'r',
            '\x1B' => 'e',
            '"' | '\\' => character,
            '\u{85}' => 'N',
            '\u{A0}' => '_',
            '\u{2028}' => 'L',
            '\u{2029}' => 'P',
            ..='\u{FF}' => return self.push(&format!("x{code:02X}")),
            '\u{100}'..='\u{FFFF}' => return self.push(&format!("u{code:04X}")),
            _ => return self.push(&format!("U{code:08X}")),
        };
        self.put(letter);
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.put('|');
        if text.starts_with(|first| first == ' ' || is_break(first)) {
            self.put('2');
        }
        match text.strip_suffix(is_break) {
            None => self.put('-'),
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.put('+'),
            Some(_) => {}
        }
        self.line_break('\n');
        for line in text.split_inclusive(is_break) {
            let content = line.strip_suffix(is_break).unwrap_or(line);
            if !content.is_empty() {
                self.new_line(indent);
                self.push(content);
            }
            if let Some(ending) = line[content.len()..].chars().next() {
                self.line_break(ending);
            }
        }
    }
}
