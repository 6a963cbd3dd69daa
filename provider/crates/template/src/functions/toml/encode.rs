//! Writes TOML in BurntSushi's layout: a table's plain keys, then its tables, each level indented by two more spaces.

use davit_marks::Marks;

use super::{LOCAL_DATE, LOCAL_DATETIME, LOCAL_TIME};
use crate::functions::json::EncodeError;
use crate::functions::time::Time;
use crate::{Fault, Str, Text, Value, format};

pub(super) fn encode(value: &Value) -> Result<Str, EncodeError> {
    if value.is_nil() {
        return Err(Fault::safe("cannot write nil as TOML").into());
    }
    let mut encoder = Encoder::default();
    match form(value)? {
        Form::Absent => {}
        Form::Table => encoder.table_body(value)?,
        Form::Inline => encoder.inline(value, 0)?,
        Form::Tables => {
            return Err(EncodeError::Unsupported("toml: top-level values must be Go maps or structs".to_owned()));
        }
    }
    Ok(encoder.out.into())
}

/// How a table's value is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// TOML has no null, so the key is left out.
    Absent,
    Inline,
    Table,
    Tables,
}

impl Form {
    fn has_header(self) -> bool {
        matches!(self, Form::Table | Form::Tables)
    }
}

fn form(value: &Value) -> Result<Form, EncodeError> {
    let Some(list) = value.as_list().filter(|list| !list.is_empty()) else { return Ok(outer_form(value)) };
    if list.iter().any(|item| outer_form(item) == Form::Absent) {
        return Err(EncodeError::Unsupported("toml: cannot encode array with nil element".to_owned()));
    }
    Ok(if list.iter().all(|item| outer_form(item) == Form::Table) { Form::Tables } else { Form::Inline })
}

/// The form of a value, without looking into a list.
fn outer_form(value: &Value) -> Form {
    match value {
        Value::Nil => Form::Absent,
        Value::List(list) if list.is_nil() => Form::Absent,
        Value::Map(map) if map.is_nil() => Form::Absent,
        Value::Map(_) => Form::Table,
        Value::Object(object) if object.to_json().as_map().is_some() => Form::Table,
        _ => Form::Inline,
    }
}

/// The entries of a map or the fields of a struct, with those that need a header last.
fn entries(table: &Value) -> Result<Vec<(Str, Value, Form)>, EncodeError> {
    let entries = match table {
        Value::Map(map) => map.entries(),
        Value::Object(object) => {
            let fields = object.fields().into_iter();
            fields.map(|(name, field)| (name.into(), field.with_marks(object.marks()))).collect()
        }
        _ => Vec::new(),
    };
    let mut formed = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let form = form(&value)?;
        formed.push((key, value, form));
    }
    formed.sort_by_key(|(.., form)| form.has_header());
    Ok(formed)
}

#[derive(Default)]
struct Encoder {
    out: Text,
    /// The keys of the open tables.
    path: Vec<Str>,
}

impl Encoder {
    fn table_body(&mut self, table: &Value) -> Result<(), EncodeError> {
        Fault::check_depth(self.path.len())?;
        for (key, value, form) in entries(table)? {
            match form {
                Form::Absent => {}
                Form::Inline => {
                    self.out.fill(b' ', 2 * self.path.len());
                    self.assignment(&key, &value, self.path.len())?;
                    self.out.push("\n");
                }
                Form::Table => self.section(&key, &value, 1)?,
                Form::Tables => {
                    let tables = value.as_list().map_or(&[][..], |list| list);
                    tables.iter().try_for_each(|table| self.section(&key, table, 2))?;
                }
            }
        }
        Ok(())
    }

    /// Writes a table under a header with so many brackets.
    fn section(&mut self, key: &Str, table: &Value, brackets: usize) -> Result<(), EncodeError> {
        Fault::check_size(self.out.len())?;
        if !self.out.is_empty() && (self.path.is_empty() || brackets == 2) {
            self.out.push("\n");
        }
        self.out.fill(b' ', 2 * self.path.len());
        self.out.fill(b'[', brackets);
        for outer in &self.path {
            push_key(&mut self.out, outer);
            self.out.push(".");
        }
        push_key(&mut self.out, key);
        self.out.fill(b']', brackets);
        self.out.push("\n");
        self.path.push(key.clone());
        self.table_body(table)?;
        self.path.pop();
        Ok(())
    }

    fn assignment(&mut self, key: &Str, value: &Value, depth: usize) -> Result<(), EncodeError> {
        push_key(&mut self.out, key);
        self.out.push(" = ");
        self.inline(value, depth + 1)
    }

    fn inline(&mut self, value: &Value, depth: usize) -> Result<(), EncodeError> {
        Fault::check_depth(depth)?;
        Fault::check_size(self.out.len())?;
        let marks = value.own_marks();
        match value {
            _ if form(value)? == Form::Table => self.inline_table(value, depth)?,
            Value::Bool(truth, _) => self.out.push_marked(truth.to_string(), marks),
            Value::Int(bits, kind, _) => self.out.push_marked(kind.widen(*bits).to_string(), marks),
            Value::Float(number, _) => self.out.push_marked(float(*number), marks),
            Value::Str(text) => push_quoted(&mut self.out, text, marks),
            Value::Bytes(bytes) => self.out.push_marked(format!("{:?}", bytes.as_bytes()), marks),
            Value::List(list) => {
                self.out.push("[");
                for (index, item) in list.iter().enumerate() {
                    self.out.push(if index > 0 { ", " } else { "" });
                    self.inline(item, depth + 1)?;
                }
                self.out.push("]");
            }
            Value::Object(object) => match (value.downcast::<Time>(), object.display()) {
                (Some(time), _) => self.out.push_marked(datetime(time), marks),
                (None, Some(text)) if object.type_name() == "time.Duration" => push_quoted(&mut self.out, &text, marks),
                (None, _) => self.inline(&object.to_json().with_marks(marks), depth + 1)?,
            },
            Value::Nil | Value::Map(_) => {}
        }
        Ok(())
    }

    /// As in Helm, a comma stays before the brace when the last key is left out.
    fn inline_table(&mut self, table: &Value, depth: usize) -> Result<(), EncodeError> {
        let entries = entries(table)?;
        self.out.push("{");
        for (index, (key, value, _)) in entries.iter().enumerate().filter(|(_, (.., form))| *form != Form::Absent) {
            self.assignment(key, value, depth)?;
            self.out.push(if index + 1 < entries.len() { ", " } else { "" });
        }
        self.out.push("}");
        Ok(())
    }
}

fn push_key(out: &mut Text, key: &Str) {
    if !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')) {
        out.append(key);
    } else {
        push_quoted(out, key, key.marks());
    }
}

fn push_quoted(out: &mut Text, text: &[u8], marks: Marks) {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\x08' => quoted.extend(b"\\b"),
            b'\t' => quoted.extend(b"\\t"),
            b'\n' => quoted.extend(b"\\n"),
            b'\x0C' => quoted.extend(b"\\f"),
            b'\r' => quoted.extend(b"\\r"),
            ..b' ' | 0x7F => quoted.extend(format!("\\u{byte:04x}").bytes()),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    out.push_marked(quoted, marks);
}

fn float(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let text = format::float(number, b'g', None);
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

fn datetime(time: &Time) -> String {
    match time.zone_name() {
        LOCAL_DATETIME => time.format("2006-01-02T15:04:05.999999999"),
        LOCAL_DATE => time.format("2006-01-02"),
        LOCAL_TIME => time.format("15:04:05.999999999"),
        _ => time.rfc3339(),
    }
}
