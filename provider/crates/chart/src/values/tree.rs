//! Merges, copies and looks into trees of values.

use davit_template::{List, Map, Value};
use serde_json::Value as Json;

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
