//! The JSON functions of Sprig and Helm, and what YAML and TOML share with them.

mod decode;
mod encode;

use std::borrow::Cow;

use davit_marks::Marks;

use self::encode::Layout;
use crate::{Call, Fault, Function, List, Map, Outcome, Shape, Str, Type, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    writer("toJson", |call| write(call, Layout::Compact).or_else(EncodeError::or_empty)),
    writer("mustToJson", |call| Ok(write(call, Layout::Compact)?)),
    writer("toPrettyJson", |call| write(call, Layout::Indented).or_else(EncodeError::or_empty)),
    writer("mustToPrettyJson", |call| Ok(write(call, Layout::Indented)?)),
    writer("toRawJson", |call| Ok(write(call, Layout::Raw)?)),
    writer("mustToRawJson", |call| Ok(write(call, Layout::Raw)?)),
    Function::new("fromJson", &[Type::String], |call| read(call, Target::Map)).tracks_marks(),
    Function::new("fromJsonArray", &[Type::String], |call| read(call, Target::List)).tracks_marks(),
    Function::new("mustFromJson", &[Type::String], |call| Ok(decode::decode(call.str(0))?)).tracks_marks(),
];

const fn writer(name: &'static str, run: fn(&Call<'_>) -> Outcome) -> Function {
    Function::new(name, &[Type::Any], run).tracks_marks()
}

fn write(call: &Call<'_>, layout: Layout) -> Result<Value, EncodeError> {
    write_with(call, |value| encode::encode(value, layout))
}

fn read(call: &Call<'_>, target: Target) -> Outcome {
    let result = decode::decode(call.str(0)).and_then(|value| match (value, target) {
        (Value::Nil, Target::Map) => Ok(Map::nil(Shape::MAP).into()),
        (Value::Nil, Target::List) => Ok(List::nil(Shape::LIST).into()),
        (value, _) => target.check(value),
    });
    Ok(result.unwrap_or_else(|message| target.failure(call, &message)))
}

/// Why a value was not encoded.
pub(super) enum EncodeError {
    /// Go's encoder refuses it too, which only the `must` functions report. The message quotes no data.
    Unsupported(String),
    /// It exceeds one of our limits, which always fails the render.
    Limit(Fault),
}

impl EncodeError {
    pub(super) fn or_empty(self) -> Outcome {
        match self {
            Self::Unsupported(_) => Ok("".into()),
            Self::Limit(fault) => Err(fault),
        }
    }
}

impl From<Fault> for EncodeError {
    fn from(fault: Fault) -> Self {
        Self::Limit(fault)
    }
}

impl From<EncodeError> for Fault {
    fn from(error: EncodeError) -> Self {
        match error {
            EncodeError::Unsupported(message) => Self::safe(message),
            EncodeError::Limit(fault) => fault,
        }
    }
}

/// Encodes the call's argument. An unknown inside it stays one field, but an unknown argument may become any number.
pub(super) fn write_with(
    call: &Call<'_>,
    encode: impl FnOnce(&Value) -> Result<Str, EncodeError>,
) -> Result<Value, EncodeError> {
    if call.arg(0).is_unknown() {
        call.note_unknown_structure();
    }
    encode(call.arg(0)).map(Value::from)
}

/// The Go variable that a `from` function decodes into.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Map,
    List,
}

impl Target {
    pub(super) fn empty(self) -> Value {
        match self {
            Self::Map => Map::new().into(),
            Self::List => Vec::<Value>::new().into(),
        }
    }

    pub(super) fn check(self, value: Value) -> Result<Value, String> {
        let found = match (&value, self) {
            (Value::Map(_), Self::Map) | (Value::List(_), Self::List) => return Ok(value),
            (Value::Map(_), _) => "object",
            (Value::List(_), _) => "array",
            (Value::Float(..), _) => "number",
            (scalar, _) => scalar.kind_name(),
        };
        Err(format!("json: cannot unmarshal {found} into Go value of type {}", self.empty().type_name()))
    }

    /// Helm hands a decoding error to the template as data. A stand-in's failure to decode says nothing.
    pub(super) fn failure(self, call: &Call<'_>, message: &str) -> Value {
        let marks = call.marks();
        let message = Value::from(Str::marked(message, marks));
        match self {
            _ if marks.has(Marks::UNKNOWN) => Value::unknown().with_marks(marks),
            Self::Map => Map::from_iter([("Error", message)]).into(),
            Self::List => vec![message].into(),
        }
    }
}

/// The text as Go's JSON package sees it, with U+FFFD for each byte that is not UTF-8.
pub(super) fn go_string(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
        let chunks = bytes.utf8_chunks();
        chunks.flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '\u{FFFD}'))).collect()
    })
}

/// The entries that Go's JSON writes for a map, or for a struct that `fields` describes: those keep their order.
pub(super) fn in_field_order(map: &Map, fields: &[(&str, Value)]) -> Vec<(Str, Value)> {
    let mut entries = map.entries();
    entries.sort_by_key(|(key, _)| {
        let letters = || key.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase);
        let is_named = |name: &str| name.bytes().map(|byte| byte.to_ascii_lowercase()).eq(letters());
        fields.iter().position(|(name, _)| is_named(name)).unwrap_or(usize::MAX)
    });
    entries
}
