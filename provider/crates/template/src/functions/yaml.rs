//! `toYaml`, `mustToYaml`, `toYamlPretty`, `fromYaml` and `fromYamlArray`.

use std::vec::Drain;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use davit_marks::Marks;
use davit_yaml::{Builder, Dialect, EmitError, Emitter, Scalar, Span};

use super::json::{EncodeError, Target, go_string, write_with};
use super::time::Time;
use crate::{Call, Fault, Function, IntKind, Map, Object, Outcome, Str, Text, Type, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("toYaml", &[Type::Any], |call| write(call, Dialect::Standard).or_else(EncodeError::or_empty))
        .tracks_marks(),
    Function::new("mustToYaml", &[Type::Any], |call| Ok(write(call, Dialect::Standard)?)).tracks_marks(),
    Function::new("toYamlPretty", &[Type::Any], |call| write(call, Dialect::Pretty).or_else(EncodeError::or_empty))
        .tracks_marks(),
    Function::new("fromYaml", &[Type::String], |call| read(call, Target::Map)).tracks_marks(),
    Function::new("fromYamlArray", &[Type::String], |call| read(call, Target::List)).tracks_marks(),
];

impl From<EmitError> for EncodeError {
    fn from(error: EmitError) -> Self {
        match error {
            EmitError::TooDeep => Self::Limit(Fault::safe(error.to_string())),
            _ => Self::Unsupported(error.to_string()),
        }
    }
}

fn write(call: &Call<'_>, dialect: Dialect) -> Result<Value, EncodeError> {
    write_with(call, |value| {
        let mut writer = Writer { dialect, emitter: Emitter::new(dialect), marked: Vec::new() };
        writer.value(value, Marks::NONE)?;
        Ok(writer.finish())
    })
}

struct Writer {
    dialect: Dialect,
    emitter: Emitter,
    marked: Vec<(Span, Marks)>,
}

impl Writer {
    /// `inherited` are the marks of the objects that hold the value.
    fn value(&mut self, value: &Value, inherited: Marks) -> Result<(), EncodeError> {
        Fault::check_size(self.emitter.written())?;
        let marks = inherited | value.own_marks();
        let through_json = self.dialect == Dialect::Standard;
        let span = match value {
            Value::Nil => self.emitter.scalar(Scalar::Null)?,
            Value::Bool(truth, _) => self.emitter.scalar(Scalar::Bool(*truth))?,
            Value::Int(bits, IntKind::Uint64, _) => self.emitter.scalar(Scalar::Uint(bits.cast_unsigned()))?,
            Value::Int(number, ..) => self.emitter.scalar(Scalar::Int(*number))?,
            Value::Float(number, _) => self.emitter.scalar(Scalar::Float(*number))?,
            Value::Str(text) if !through_json && std::str::from_utf8(text).is_err() => {
                self.emitter.binary(&BASE64_STANDARD.encode(text))
            }
            Value::Str(text) => self.emitter.scalar(Scalar::Str(&go_string(text)))?,
            Value::Bytes(bytes) if through_json => self.emitter.scalar(Scalar::Str(&BASE64_STANDARD.encode(bytes)))?,
            Value::Bytes(bytes) => return self.list(bytes.iter().map(|&byte| Value::int(byte.into())), marks),
            Value::List(list) if list.is_nil() && through_json => self.emitter.scalar(Scalar::Null)?,
            Value::Map(map) if map.is_nil() && through_json => self.emitter.scalar(Scalar::Null)?,
            Value::List(list) => return self.list(list.iter(), marks),
            Value::Map(map) => return self.map(map, marks),
            Value::Object(object) if through_json => return self.value(&object.to_json(), marks),
            Value::Object(object) => match value.downcast::<Time>() {
                Some(time) => self.emitter.verbatim(&time.rfc3339()),
                None => return self.pretty_object(&**object, marks),
            },
        };
        self.mark(span, marks);
        Ok(())
    }

    fn list(
        &mut self,
        items: impl Iterator<Item = impl std::borrow::Borrow<Value>>,
        marks: Marks,
    ) -> Result<(), EncodeError> {
        self.emitter.begin_sequence()?;
        for item in items {
            self.value(item.borrow(), marks)?;
        }
        self.emitter.end();
        Ok(())
    }

    fn map(&mut self, map: &Map, marks: Marks) -> Result<(), EncodeError> {
        let map = map.borrow();
        let mut entries: Vec<_> = map.iter().map(|(key, value)| (go_string(key), key.marks(), value)).collect();
        davit_yaml::sort_keys(&mut entries, self.dialect, |(key, ..)| key);
        self.emitter.begin_mapping()?;
        for (key, key_marks, value) in entries {
            let span = self.emitter.key(&key)?;
            self.mark(span, key_marks);
            self.value(value, marks)?;
        }
        self.emitter.end();
        Ok(())
    }

    /// go-yaml v3 knows nothing of JSON's tags: it writes a struct's fields in order, under their names in lower case.
    fn pretty_object(&mut self, object: &dyn Object, marks: Marks) -> Result<(), EncodeError> {
        if let Some(text) = object.display().filter(|_| object.type_name() == "time.Duration") {
            return self.value(&text.into(), marks);
        }
        let fields = object.fields();
        if fields.is_empty() {
            return self.value(&object.to_json(), marks);
        }
        self.emitter.begin_mapping()?;
        for (name, field) in fields {
            self.emitter.key(&name.to_lowercase())?;
            self.value(&field, marks)?;
        }
        self.emitter.end();
        Ok(())
    }

    fn mark(&mut self, span: Span, marks: Marks) {
        if !marks.is_empty() {
            self.marked.push((span, marks));
        }
    }

    /// Helm drops the final newline.
    fn finish(self) -> Str {
        let mut yaml = self.emitter.finish();
        yaml.truncate(yaml.strip_suffix('\n').unwrap_or(&yaml).len());
        if self.marked.is_empty() {
            return yaml.into();
        }
        let (mut text, mut done) = (Text::with_capacity(yaml.len()), 0);
        for (span, marks) in self.marked {
            text.push(&yaml[done..span.start]);
            // A block scalar's last newline belongs to the layout, and so does the indentation that follows it.
            done = span.start + yaml[span.start..span.end.min(yaml.len())].trim_end_matches('\n').len();
            text.push_marked(&yaml[span.start..done], marks);
        }
        text.push(&yaml[done..]);
        text.into()
    }
}

fn read(call: &Call<'_>, target: Target) -> Outcome {
    let source = call.str(0);
    let parsed = match std::str::from_utf8(source) {
        Ok(text) => davit_yaml::build(text, &mut Values(source)),
        Err(_) => davit_yaml::decode(source)
            .and_then(|text| davit_yaml::build(&text, &mut Values(&Str::marked(&*text, source.marks())))),
    };
    let result = match parsed.map(Option::unwrap_or_default) {
        Ok(Value::Nil) => Ok(target.empty()),
        Ok(value) => {
            target.check(value).map_err(|error| format!("error unmarshaling JSON: while decoding JSON: {error}"))
        }
        Err(error) => Err(format!("error converting YAML to JSON: {}", error.go_message())),
    };
    Ok(result.unwrap_or_else(|message| target.failure(call, &message)))
}

/// Builds values as Go's JSON decoder does, so every number is a float. Each takes the marks of its own source text.
struct Values<'a>(&'a Str);

impl Builder for Values<'_> {
    type Key = Str;
    type Value = Value;

    fn scalar(&mut self, scalar: Scalar<'_>, span: Span) -> Value {
        let value = match scalar {
            Scalar::Null => Value::Nil,
            Scalar::Bool(truth) => truth.into(),
            Scalar::Int(number) => (number as f64).into(),
            Scalar::Uint(number) => (number as f64).into(),
            Scalar::Float(number) => number.into(),
            Scalar::Str(text) => text.into(),
        };
        value.with_marks(self.0.marks_in(span))
    }

    fn is_full(&self, loose: usize) -> bool {
        crate::memory::runs_out(loose)
    }

    fn key(&mut self, key: &str, span: Span) -> Str {
        Str::marked(key, self.0.marks_in(span))
    }

    fn sequence(&mut self, items: Drain<'_, Value>) -> Value {
        Value::List(items.collect())
    }

    fn mapping(&mut self, entries: impl ExactSizeIterator<Item = (Str, Value)>) -> Value {
        Value::Map(entries.collect())
    }
}
