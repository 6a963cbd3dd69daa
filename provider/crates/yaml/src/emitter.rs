//! Writes block YAML byte for byte as Helm's `toYaml` and `toYamlPretty` do.

mod order;
mod style;
mod writer;

use std::borrow::Cow;

pub use self::order::sort_keys;
use self::style::Style;
use self::writer::Writer;
use crate::{EmitError, MAX_DEPTH, Scalar, Span, encoding, resolve};

/// Which Go library to imitate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `toYaml`: `sigs.k8s.io/yaml`. Values pass through JSON, long lines fold, and lists are level with their key.
    Standard,
    /// `toYamlPretty`: go-yaml v3 with an indent of 2. Nothing folds, and lists are indented.
    Pretty,
}

const INDENT: usize = 2;

/// Writes one document from a walk over the caller's tree. Put each mapping's keys in order with [`sort_keys`].
///
/// ```
/// use davit_yaml::{Dialect, Emitter, Scalar};
///
/// let mut emitter = Emitter::new(Dialect::Standard);
/// emitter.begin_mapping()?;
/// emitter.key("password")?;
/// let span = emitter.scalar(Scalar::Str("123"))?;
/// emitter.end();
/// assert_eq!(&emitter.finish()[span], "\"123\"");
/// # Ok::<(), davit_yaml::EmitError>(())
/// ```
pub struct Emitter {
    dialect: Dialect,
    writer: Writer,
    open: Vec<Frame>,
}

/// An open collection.
struct Frame {
    is_mapping: bool,
    is_empty: bool,
    indent: usize,
}

impl Emitter {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, writer: Writer::new(dialect), open: Vec::new() }
    }

    /// Opens a mapping. Call [`key`](Self::key) before each of its values, then [`end`](Self::end).
    pub fn begin_mapping(&mut self) -> Result<(), EmitError> {
        self.begin(true)
    }

    /// Opens a list. Write its items, then call [`end`](Self::end).
    pub fn begin_sequence(&mut self) -> Result<(), EmitError> {
        self.begin(false)
    }

    /// Closes the innermost collection.
    pub fn end(&mut self) {
        if let Some(frame) = self.open.pop().filter(|frame| frame.is_empty) {
            self.writer.word(if frame.is_mapping { "{}" } else { "[]" });
        }
    }

    /// Writes a key and returns where it is in the output.
    pub fn key(&mut self, key: &str) -> Result<Span, EmitError> {
        const LONGEST_SIMPLE_KEY: usize = 128;
        if self.dialect == Dialect::Standard {
            check_json_key(key)?;
        }
        let indent = self.begin_entry();
        let style = Style::of(key, self.dialect);
        if key.len() <= LONGEST_SIMPLE_KEY && !style::has_break(key) {
            let span = self.writer.string(key, style, indent + INDENT, false);
            self.writer.colon();
            return Ok(span);
        }
        self.writer.indicator('?');
        let span = self.writer.string(key, style, indent + INDENT, true);
        self.writer.new_line(indent);
        self.writer.indicator(':');
        Ok(span)
    }

    /// Writes a scalar and returns where it is in the output, quotes and block header included.
    pub fn scalar(&mut self, value: Scalar<'_>) -> Result<Span, EmitError> {
        let through_json = self.dialect == Dialect::Standard;
        let word = match value {
            Scalar::Str(text) => {
                let text = if through_json { reread_json_string(text)? } else { Cow::Borrowed(text) };
                let indent = self.begin_node().unwrap_or_default() + INDENT;
                return Ok(self.writer.string(&text, Style::of(&text, self.dialect), indent, true));
            }
            Scalar::Float(number) if through_json && !number.is_finite() => return Err(EmitError::NotFinite),
            Scalar::Float(number) => match resolve::whole_number(number).filter(|_| through_json) {
                Some(whole) => return self.scalar(whole),
                None => Cow::Owned(resolve::float_text(number)),
            },
            other => other.to_text().unwrap_or(Cow::Borrowed("null")),
        };
        Ok(self.verbatim(&word))
    }

    /// Writes ASCII text as a plain scalar, whatever it would be read as. For a timestamp.
    pub fn verbatim(&mut self, text: &str) -> Span {
        self.begin_node();
        self.writer.word(text)
    }

    /// Writes base64 text as a `!!binary` scalar, which is how go-yaml keeps a string that is not UTF-8.
    pub fn binary(&mut self, base64: &str) -> Span {
        const LINE: usize = 70;
        let indent = self.begin_node().unwrap_or_default() + INDENT;
        let start = self.writer.word("!!binary").start;
        if base64.len() < LINE {
            return start..self.writer.word(base64).end;
        }
        let lines = base64.as_bytes().chunks(LINE).map(|line| String::from_utf8_lossy(line) + "\n");
        start..self.writer.string(&lines.collect::<String>(), Style::Literal, indent, false).end
    }

    /// How many bytes have been written.
    pub fn written(&self) -> usize {
        self.writer.written()
    }

    /// Returns the document with its final newline.
    pub fn finish(self) -> String {
        self.writer.finish()
    }

    fn begin(&mut self, is_mapping: bool) -> Result<(), EmitError> {
        if self.open.len() >= MAX_DEPTH {
            return Err(EmitError::TooDeep);
        }
        let indent = match self.begin_node() {
            None => 0,
            Some(outer) if !is_mapping && self.dialect == Dialect::Standard && self.writer.follows_key() => outer,
            Some(outer) => outer + INDENT,
        };
        self.open.push(Frame { is_mapping, is_empty: true, indent });
        Ok(())
    }

    /// Writes the `-` that a list's item needs. Returns the indentation of the enclosing collection.
    fn begin_node(&mut self) -> Option<usize> {
        let Frame { is_mapping, indent, .. } = *self.open.last()?;
        if !is_mapping {
            self.begin_entry();
            self.writer.indicator('-');
        }
        Some(indent)
    }

    fn begin_entry(&mut self) -> usize {
        let Some(frame) = self.open.last_mut() else { return 0 };
        frame.is_empty = false;
        self.writer.new_line(frame.indent);
        frame.indent
    }
}

fn is_below_delete(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & (byte < 0x7F))
}

/// `sigs.k8s.io/yaml` writes JSON and parses that as YAML. The few characters that JSON leaves unescaped and YAML
/// treats specially are thereby refused, or in the case of U+0085 folded like a line break.
fn reread_json_string(text: &str) -> Result<Cow<'_, str>, EmitError> {
    if is_below_delete(text) {
        return Ok(Cow::Borrowed(text));
    }
    if text.chars().any(|character| character >= ' ' && !encoding::is_allowed(character)) {
        return Err(EmitError::ControlCharacter);
    }
    if !text.contains('\u{85}') {
        return Ok(Cow::Borrowed(text));
    }
    let json = serde_json::Value::from(text).to_string().replace('\u{2028}', "\\L").replace('\u{2029}', "\\P");
    match crate::to_json(&json) {
        Ok(serde_json::Value::String(folded)) => Ok(Cow::Owned(folded)),
        _ => Err(EmitError::ControlCharacter),
    }
}

/// In that JSON a key must also fit YAML's rule for keys: one line of at most 1024 characters.
fn check_json_key(key: &str) -> Result<(), EmitError> {
    const LONGEST_KEY: usize = 1024 - "\"\"".len();
    const LONGEST_ESCAPE: usize = "\\u003c".len();
    let json_width = |character| match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\x08' | '\x0C' => 2,
        ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => LONGEST_ESCAPE,
        _ => 1,
    };
    let too_long = key.len() * LONGEST_ESCAPE > LONGEST_KEY && key.chars().map(json_width).sum::<usize>() > LONGEST_KEY;
    if too_long || matches!(reread_json_string(key)?, Cow::Owned(_)) {
        return Err(EmitError::UnsupportedKey);
    }
    Ok(())
}
