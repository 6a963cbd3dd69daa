//! Lenient reading of objects: a field that is absent or has an odd type reads as empty.

use serde_json::Value;

const MESSAGE_LIMIT: usize = 300;

/// A string field.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list field.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The selector for objects that have all of these labels.
pub fn label_selector(labels: &Value) -> String {
    let labels = labels.as_object().into_iter().flatten();
    labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))).collect::<Vec<_>>().join(",")
}

/// A whole number, also when it is written as a string or a float.
pub(crate) fn number(value: &Value) -> Option<i64> {
    match value {
        Value::String(digits) => digits.parse().ok(),
        _ => value.as_i64().or_else(|| value.as_f64().map(|float| float as i64)),
    }
}

/// A counter, which the API leaves out when it is zero.
pub(crate) fn count(value: &Value) -> i64 {
    number(value).unwrap_or(0)
}

/// Whether the value is null, or an empty string, list or map.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The object's `metadata.name`.
pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The object's `metadata.uid`.
pub fn uid_of(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// The group in an `apiVersion`, which is empty for the core kinds.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub(crate) fn generation(object: &Value) -> i64 {
    count(&object["metadata"]["generation"])
}

pub(crate) fn group_and_kind(object: &Value) -> (&str, &str) {
    (group_of(text(&object["apiVersion"])), text(&object["kind"]))
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Whether `part`, a status or a condition, says that it describes an earlier generation of the object.
pub(crate) fn lags(part: &Value, object: &Value) -> bool {
    number(&part["observedGeneration"]).is_some_and(|observed| observed > 0 && observed < generation(object))
}

pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    // Some controllers append conditions as a history, so the last one counts.
    items(&object["status"]["conditions"]).iter().rfind(|entry| text(&entry["type"]).eq_ignore_ascii_case(kind))
}

/// A condition's status, which some controllers write as a boolean.
pub(crate) fn condition_status(condition: &Value) -> &str {
    match &condition["status"] {
        Value::Bool(true) => "True",
        Value::Bool(false) => "False",
        other => text(other),
    }
}

pub(crate) fn is_true(condition: &Value) -> bool {
    condition_status(condition).eq_ignore_ascii_case("True")
}

pub(crate) fn true_condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    condition(object, kind).filter(|entry| is_true(entry))
}

/// "Reason: message" of a condition, a status or a container state, on one bounded line.
pub(crate) fn explain(part: &Value) -> String {
    join(text(&part["reason"]), &one_line(text(&part["message"])))
}

/// "Ready=False: Reason: message".
pub(crate) fn describe_condition(condition: &Value) -> String {
    join(&format!("{}={}", text(&condition["type"]), condition_status(condition)), &explain(condition))
}

/// Joins two phrases with a colon, or returns the one that is not empty.
pub(crate) fn join(head: &str, tail: &str) -> String {
    if head.is_empty() || tail.is_empty() { format!("{head}{tail}") } else { format!("{head}: {tail}") }
}

/// A message as a verdict quotes it: on one line of bounded length.
pub fn one_line(message: &str) -> String {
    let mut line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(MESSAGE_LIMIT) {
        line.truncate(end);
        line.push_str("...");
    }
    line
}
