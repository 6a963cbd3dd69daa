//! Writes JSON as Go's `encoding/json` does, with each scalar's marks on its own text.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use davit_marks::Marks;

use super::{EncodeError, in_field_order};
use crate::{Fault, Str, Text, Value, format};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Compact,
    Indented,
    /// Compact, and `<`, `>` and `&` are not escaped.
    Raw,
}

pub(super) fn encode(value: &Value, layout: Layout) -> Result<Str, EncodeError> {
    let mut encoder = Encoder { layout, out: Text::new(), scratch: Vec::new(), depth: 0 };
    encoder.value(value, Marks::NONE)?;
    Ok(encoder.out.into())
}

struct Encoder {
    layout: Layout,
    out: Text,
    scratch: Vec<u8>,
    depth: usize,
}

impl Encoder {
    /// `inherited` are the marks of the objects that hold the value.
    fn value(&mut self, value: &Value, inherited: Marks) -> Result<(), EncodeError> {
        Fault::check_size(self.out.len())?;
        let marks = inherited | value.own_marks();
        match value {
            Value::Nil => self.out.push("null"),
            Value::List(list) if list.is_nil() => self.out.push("null"),
            Value::Map(map) if map.is_nil() => self.out.push("null"),
            Value::Bool(truth, _) => self.out.push_marked(if *truth { "true" } else { "false" }, marks),
            Value::Int(bits, kind, _) => self.out.push_marked(kind.widen(*bits).to_string(), marks),
            Value::Float(number, _) => self.out.push_marked(float(*number)?, marks),
            Value::Str(text) => self.string(text, marks),
            Value::Bytes(bytes) => self.string(BASE64_STANDARD.encode(bytes).as_bytes(), marks),
            Value::List(list) => {
                self.collection(["[", "]"], list.iter(), |encoder, item| encoder.value(item, marks))?
            }
            Value::Map(map) => self.object(map.borrow().iter(), marks)?,
            Value::Object(object) => match object.to_json() {
                Value::Map(map) if !map.is_nil() => {
                    let entries = in_field_order(&map, &object.fields());
                    self.object(entries.iter().map(|(key, value)| (key, value)), marks)?;
                }
                other => self.value(&other, marks)?,
            },
        }
        Ok(())
    }

    fn object<'a>(
        &mut self,
        entries: impl Iterator<Item = (&'a Str, &'a Value)>,
        marks: Marks,
    ) -> Result<(), EncodeError> {
        self.collection(["{", "}"], entries, |encoder, (key, value)| {
            encoder.string(key, key.marks());
            encoder.out.push(if encoder.layout == Layout::Indented { ": " } else { ":" });
            encoder.value(value, marks)
        })
    }

    fn collection<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        self.out.push(open);
        self.depth += 1;
        Fault::check_depth(self.depth)?;
        let mut separator = "";
        for item in items {
            self.out.push(std::mem::replace(&mut separator, ","));
            self.new_line();
            write(self, item)?;
        }
        self.depth -= 1;
        if !separator.is_empty() {
            self.new_line();
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self) {
        if self.layout == Layout::Indented {
            self.out.push("\n");
            self.out.fill(b' ', 2 * self.depth);
        }
    }

    fn string(&mut self, text: &[u8], marks: Marks) {
        let escapes_html = self.layout != Layout::Raw;
        let out = &mut self.scratch;
        out.clear();
        out.push(b'"');
        for chunk in text.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '"' => out.extend(b"\\\""),
                    '\\' => out.extend(b"\\\\"),
                    '\n' => out.extend(b"\\n"),
                    '\r' => out.extend(b"\\r"),
                    '\t' => out.extend(b"\\t"),
                    '\x08' => out.extend(b"\\b"),
                    '\x0C' => out.extend(b"\\f"),
                    '<' | '>' | '&' if !escapes_html => out.push(character as u8),
                    ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                        out.extend(format!("\\u{:04x}", u32::from(character)).bytes());
                    }
                    ' '..='\x7F' => out.push(character as u8),
                    _ => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
            }
            out.extend(chunk.invalid().iter().flat_map(|_| b"\\ufffd"));
        }
        out.push(b'"');
        self.out.push_marked(out, marks);
    }
}

fn float(number: f64) -> Result<String, EncodeError> {
    if !number.is_finite() {
        return Err(EncodeError::Unsupported(format!(
            "json: unsupported value: {}",
            format::float(number, b'g', None)
        )));
    }
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        return Ok(format::float(number, b'f', None));
    }
    Ok(format::float(number, b'e', None).replace("e-0", "e-"))
}
