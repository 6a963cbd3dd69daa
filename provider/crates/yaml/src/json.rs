//! Reading into and writing from [`serde_json::Value`].

use std::vec::Drain;

use serde_json::{Map, Value};

use crate::{Builder, Dialect, EmitError, Emitter, Error, Parser, Scalar, Span, resolve, sort_keys};

/// Builds a [`serde_json::Value`] with [`scalar_to_json`].
struct JsonBuilder;

impl Builder for JsonBuilder {
    type Key = String;
    type Value = Value;

    fn scalar(&mut self, value: Scalar<'_>, _: Span) -> Value {
        scalar_to_json(value)
    }

    fn key(&mut self, key: &str, _: Span) -> String {
        key.to_owned()
    }

    fn sequence(&mut self, items: Drain<'_, Value>) -> Value {
        Value::Array(items.collect())
    }

    fn mapping(&mut self, entries: impl ExactSizeIterator<Item = (String, Value)>) -> Value {
        let mut map = Map::new();
        map.extend(entries);
        Value::Object(map)
    }
}

/// Converts a scalar as Go's JSON does: integers stay exact, and a whole float such as `1e3` becomes an integer.
fn scalar_to_json(value: Scalar<'_>) -> Value {
    match value {
        Scalar::Null => Value::Null,
        Scalar::Bool(value) => value.into(),
        Scalar::Int(value) => value.into(),
        Scalar::Uint(value) => value.into(),
        Scalar::Float(value) => resolve::whole_number(value).map_or_else(|| value.into(), scalar_to_json),
        Scalar::Str(text) => text.into(),
    }
}

/// Reads the first document of `text`, as [`parse`](crate::parse) does. An empty text gives null.
pub fn to_json(text: &str) -> Result<Value, Error> {
    Ok(crate::build(text, &mut JsonBuilder)?.unwrap_or_default())
}

/// Reads every document of `text`. An empty document gives null.
pub fn to_json_documents(text: &str) -> Result<Vec<Value>, Error> {
    let mut parser = Parser::new(text);
    std::iter::from_fn(|| parser.build_next(&mut JsonBuilder).transpose()).collect()
}

/// Writes `value` as one document, with its final newline.
pub fn from_json(value: &Value, dialect: Dialect) -> Result<String, EmitError> {
    let mut emitter = Emitter::new(dialect);
    emit(value, dialect, &mut emitter)?;
    Ok(emitter.finish())
}

fn emit(value: &Value, dialect: Dialect, emitter: &mut Emitter) -> Result<(), EmitError> {
    let scalar = match value {
        Value::Null => Scalar::Null,
        Value::Bool(value) => Scalar::Bool(*value),
        Value::Number(number) => (number.as_i64().map(Scalar::Int))
            .or(number.as_u64().map(Scalar::Uint))
            .or(number.as_f64().map(Scalar::Float))
            .ok_or(EmitError::NotFinite)?,
        Value::String(text) => Scalar::Str(text),
        Value::Array(items) => {
            emitter.begin_sequence()?;
            items.iter().try_for_each(|item| emit(item, dialect, emitter))?;
            emitter.end();
            return Ok(());
        }
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            sort_keys(&mut entries, dialect, |(key, _)| key);
            emitter.begin_mapping()?;
            for (key, value) in entries {
                emitter.key(key)?;
                emit(value, dialect, emitter)?;
            }
            emitter.end();
            return Ok(());
        }
    };
    emitter.scalar(scalar).map(drop)
}
