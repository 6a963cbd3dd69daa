//! Reads values and merges the user's layers of them.

use std::vec::Drain;

use davit_marks::Marked;
use davit_template::{List, Map, Str, Value};
use davit_yaml::{Builder, Scalar, Span};
use serde_json::Value as Json;

use crate::render::Findings;
use crate::{Chart, Error, SetKind, set, split};

/// One source of the user's values. Later layers win: maps merge, and lists and scalars are replaced.
#[derive(Clone)]
pub enum ValuesLayer {
    /// A YAML file, whose numbers are all `float64`, as in Helm.
    File { name: String, bytes: Vec<u8> },
    /// Whole numbers are `int64`, strings stay strings, nulls survive and marks are kept.
    Typed(Marked),
    /// The argument of `--set` or one of its kin.
    Set { kind: SetKind, text: String },
}

pub(crate) fn merge_layers(layers: &[ValuesLayer], findings: &mut Findings) -> Result<Map, Error> {
    let merged = Map::new();
    for layer in layers {
        match layer {
            ValuesLayer::File { name, bytes } => overlay(&merged, &read(name, bytes, Some(findings))?),
            ValuesLayer::Set { kind, text } => set::apply(*kind, text, &merged)?,
            ValuesLayer::Typed(typed) => match Value::from_marked(typed) {
                Value::Map(map) => overlay(&merged, &map),
                Value::Nil => {}
                other if other.is_unknown() => findings.unknown_decided_structure = true,
                other => return Err(Error::Request(format!("values must be a map, not a {}", other.kind_name()))),
            },
        }
    }
    Ok(merged)
}

/// The chart's own `values.yaml`.
pub(crate) fn defaults(chart: &Chart) -> Result<Map, Error> {
    chart.values.as_ref().map_or_else(|| Ok(Map::new()), |file| read(&chart.path_of(&file.name), file.data(), None))
}

/// Merges `top` into `base`, which takes over its parts.
pub(crate) fn overlay(base: &Map, top: &Map) {
    for (key, value) in top.borrow().iter() {
        match (base.get(key), value) {
            (Some(Value::Map(below)), Value::Map(above)) => overlay(&below, above),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// A copy that shares no map with the original.
pub(crate) fn deep_copy(map: &Map) -> Map {
    fn copy(value: &Value) -> Value {
        match value {
            Value::Map(map) => deep_copy(map).into(),
            Value::List(list) if list.iter().any(|item| matches!(item, Value::Map(_) | Value::List(_))) => {
                list.iter().map(copy).collect::<List>().into()
            }
            immutable => immutable.clone(),
        }
    }
    let mut entries = map.borrow().clone();
    for value in entries.values_mut().filter(|value| matches!(value, Value::Map(_) | Value::List(_))) {
        *value = copy(value);
    }
    entries.into()
}

/// The value at a dotted path. An unknown on the way stands for all that is below it.
pub(crate) fn at_path(map: &Map, path: &str) -> Option<Value> {
    let step = |value: Value, key| if value.is_unknown() { Some(value) } else { value.as_map()?.get(key) };
    path.split('.').try_fold(Value::Map(map.clone()), step)
}

/// The map at a dotted path.
pub(crate) fn table(map: &Map, path: &str) -> Option<Map> {
    at_path(map, path)?.as_map().cloned()
}

/// Converts as Go's JSON decoder does: every number is a `float64`.
pub(crate) fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => number.as_f64().unwrap_or_default().into(),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect::<List>().into(),
        Json::Object(fields) => {
            fields.iter().map(|(key, item)| (key.as_str(), from_json(item))).collect::<Map>().into()
        }
    }
}

/// Reads a values file, merging its documents. Only a user can act on warnings, so only their files get `findings`.
fn read(file: &str, bytes: &[u8], mut findings: Option<&mut Findings>) -> Result<Map, Error> {
    let decoded = davit_yaml::decode(bytes).map_err(|error| Error::yaml(file, "", &error))?;
    let text = split::terminated(&decoded);
    let mut merged = Map::new();
    for range in split::stream(file, &text)? {
        let (before, document) = (&text[..range.start], &text[range]);
        let line = |offset| split::line_at(text.as_bytes(), before.len() + offset);
        let mut builder = ValueBuilder::default();
        match davit_yaml::build(document, &mut builder).map_err(|error| Error::yaml(file, before, &error))? {
            None | Some(Value::Nil) => {}
            Some(Value::Map(map)) if merged.is_empty() => merged = map,
            Some(Value::Map(map)) => overlay(&merged, &map),
            Some(_) => {
                return Err(Error::at_line(file, line(0), "values must be a map of keys, not a list or a scalar"));
            }
        }
        let Some(findings) = &mut findings else { continue };
        for (span, truth) in builder.boolean_keys {
            let written = &document[span.clone()];
            if ["y", "n", "yes", "no", "on", "off"].iter().any(|word| written.eq_ignore_ascii_case(word)) {
                let line = line(span.start);
                findings.warn(format!(
                    "{file}:{line}: the key {written} is read as {truth}; quote it to keep it as written"
                ));
            }
        }
    }
    Ok(merged)
}

#[derive(Default)]
struct ValueBuilder {
    boolean_keys: Vec<(Span, bool)>,
}

impl Builder for ValueBuilder {
    type Key = Str;
    type Value = Value;

    fn scalar(&mut self, value: Scalar<'_>, _: Span) -> Value {
        match value {
            Scalar::Null => Value::Nil,
            Scalar::Bool(truth) => truth.into(),
            Scalar::Int(number) => (number as f64).into(),
            Scalar::Uint(number) => (number as f64).into(),
            Scalar::Float(number) => number.into(),
            Scalar::Str("") => Str::default().into(),
            Scalar::Str(text) => text.into(),
        }
    }

    fn key(&mut self, key: &str, span: Span) -> Str {
        if let Ok(truth) = key.parse() {
            self.boolean_keys.push((span, truth));
        }
        key.into()
    }

    fn sequence(&mut self, items: Drain<'_, Value>) -> Value {
        items.collect::<List>().into()
    }

    fn mapping(&mut self, entries: impl ExactSizeIterator<Item = (Str, Value)>) -> Value {
        entries.collect::<Map>().into()
    }
}
