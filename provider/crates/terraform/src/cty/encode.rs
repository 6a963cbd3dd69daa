//! From marked JSON, or from a state file's, to msgpack.

use davit_marks::{Marked, Marks, child};
use rmp::encode::{self as write, ByteBuf, ValueWriteError};
use serde_json::Value;

use super::{Error, NULL, Type, UNKNOWN, deeper};

/// Writes `marked` as a value of type `kind`, with an unknown wherever it is marked so.
pub(crate) fn encode(marked: &Marked, kind: &Type) -> Result<Vec<u8>, Error> {
    Encoder::run(Source::Marked(marked), &marked.value, kind)
}

/// Writes a part of a state that [`super::parse_json`] has read. Fields that `kind` lacks are dropped.
pub(crate) fn encode_state(state: &Value, kind: &Type) -> Result<Vec<u8>, Error> {
    Encoder::run(Source::State, state, kind)
}

/// Joins a schema's encoded attributes into an object.
pub(crate) fn encode_object<'a>(attributes: impl ExactSizeIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut output = ByteBuf::new();
    written(write::write_map_len(&mut output, attributes.len() as u32));
    for (name, bytes) in attributes {
        written(write::write_str(&mut output, name));
        output.as_mut_vec().extend(bytes);
    }
    output.into_vec()
}

#[derive(Clone, Copy)]
enum Source<'a> {
    /// Plain JSON, in which a dynamic value's type follows from its shape.
    Marked(&'a Marked),
    /// cty's JSON, in which a dynamic value is `{"value": ..., "type": ...}` and a number is its digits.
    State,
}

struct Encoder<'a> {
    source: Source<'a>,
    output: ByteBuf,
}

// Lengths fit into 32 bits, since no gRPC message is that large.
impl Encoder<'_> {
    fn run(source: Source, value: &Value, kind: &Type) -> Result<Vec<u8>, Error> {
        let mut encoder = Encoder { source, output: ByteBuf::new() };
        encoder.value(value, kind, "", 0)?;
        Ok(encoder.output.into_vec())
    }

    fn value(&mut self, value: &Value, kind: &Type, pointer: &str, depth: usize) -> Result<(), Error> {
        match (value, kind) {
            _ if self.is_unknown(pointer) => self.output.as_mut_vec().extend(UNKNOWN),
            (Value::Null, _) => self.output.as_mut_vec().extend(NULL),
            (_, Type::Dynamic) => self.dynamic(value, pointer, deeper(depth)?)?,
            (Value::Bool(flag), Type::Bool) => {
                let Ok(()) = write::write_bool(&mut self.output, *flag);
            }
            (Value::String(text), Type::String) => written(write::write_str(&mut self.output, text)),
            (Value::Number(number), Type::Number) => self.number(&number.to_string())?,
            (Value::String(digits), Type::Number) => self.number(digits)?,
            (Value::Array(items), Type::Tuple(elements)) if items.len() != elements.len() => {
                return Err(Error::Mismatch);
            }
            (Value::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                written(write::write_array_len(&mut self.output, items.len() as u32));
                for (index, item) in items.iter().enumerate() {
                    self.value(item, kind.item(index)?, &format!("{pointer}/{index}"), deeper(depth)?)?;
                }
            }
            (Value::Object(entries), Type::Map(_)) => self.entries(entries.keys(), value, kind, pointer, depth)?,
            (Value::Object(_), Type::Object(fields)) => self.entries(fields.keys(), value, kind, pointer, depth)?,
            _ => return Err(Error::Mismatch),
        }
        Ok(())
    }

    /// Writes the entries `keys` of `object`, with null for those that it lacks.
    fn entries<'k>(
        &mut self,
        keys: impl ExactSizeIterator<Item = &'k String>,
        object: &Value,
        kind: &Type,
        pointer: &str,
        depth: usize,
    ) -> Result<(), Error> {
        written(write::write_map_len(&mut self.output, keys.len() as u32));
        for key in keys {
            written(write::write_str(&mut self.output, key));
            self.value(&object[key], kind.entry(key)?, &child(pointer, key), deeper(depth)?)?;
        }
        Ok(())
    }

    /// A dynamic value is the pair of its type's notation and itself.
    fn dynamic(&mut self, value: &Value, pointer: &str, depth: usize) -> Result<(), Error> {
        let (value, kind) = match self.source {
            Source::Marked(_) => (value, self.implied_type(value, pointer, depth)?),
            Source::State => (&value["value"], Type::from_json(&value["type"])?),
        };
        written(write::write_array_len(&mut self.output, 2));
        written(write::write_bin(&mut self.output, kind.to_json().to_string().as_bytes()));
        self.value(value, &kind, pointer, depth)
    }

    /// The type that HCL gives a literal of this shape.
    fn implied_type(&self, value: &Value, pointer: &str, depth: usize) -> Result<Type, Error> {
        let inner = |key: &str, part| self.implied_type(part, &child(pointer, key), deeper(depth)?);
        Ok(match value {
            _ if self.is_unknown(pointer) => Type::Dynamic,
            Value::Null => Type::Dynamic,
            Value::Bool(_) => Type::Bool,
            Value::Number(_) => Type::Number,
            Value::String(_) => Type::String,
            Value::Array(items) => {
                let elements = items.iter().enumerate().map(|(index, item)| inner(&index.to_string(), item));
                Type::Tuple(elements.collect::<Result<_, _>>()?)
            }
            Value::Object(entries) => {
                let fields = entries.iter().map(|(key, entry)| Ok((key.clone(), inner(key, entry)?)));
                Type::Object(fields.collect::<Result<_, _>>()?)
            }
        })
    }

    /// Any number but an int64 goes as text, which cty parses just as it does the configuration's.
    fn number(&mut self, digits: &str) -> Result<(), Error> {
        match digits.parse() {
            Ok(whole) => written(write::write_sint(&mut self.output, whole)),
            Err(_) if digits.parse::<f64>().is_ok() => written(write::write_str(&mut self.output, digits)),
            Err(_) => return Err(Error::Mismatch),
        }
        Ok(())
    }

    fn is_unknown(&self, pointer: &str) -> bool {
        let Source::Marked(marked) = self.source else { return false };
        marked.marks.get(pointer).is_some_and(|marks| marks.has(Marks::UNKNOWN))
    }
}

/// Writing to memory cannot fail, as the error's type proves.
fn written<T>(result: Result<T, ValueWriteError<std::convert::Infallible>>) {
    let Ok(_) = result;
}
