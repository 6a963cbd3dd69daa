//! Reads the JSON Schemas that schemars derives, for both engines' schemas.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// A generator that keeps named types under `$defs`.
pub fn generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().into_generator()
}

/// The doc comment, without the line breaks that only fitted it to the source file.
pub fn description(schema: &Value) -> Option<String> {
    let paragraphs = schema["description"].as_str()?.split("\n\n");
    Some(paragraphs.map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n"))
}

/// Whether a field is marked with `x-secret`.
pub fn is_secret(schema: &Value) -> bool {
    schema["x-secret"] == true
}

/// The name of the definition that `schema` refers to.
pub fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix("#/$defs/")
}

/// The JSON types that `schema` allows, apart from null.
pub fn kinds(schema: &Value) -> impl Iterator<Item = &str> {
    items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str).filter(|&kind| kind != "null")
}

/// The members of a union, apart from null.
pub fn choices(union: &Value) -> impl Iterator<Item = &Value> {
    items(union).filter(|choice| choice["type"] != "null")
}

/// The items of a list, or none of anything else.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
