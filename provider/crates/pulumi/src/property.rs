//! Pulumi's property values, to and from marked JSON.
//!
//! On the wire a property is a protobuf `Value`. An unknown one is a sentinel string, and secrets and other
//! special values are objects that carry a signature.

/// The paths of `ignoreChanges`.
pub fn field_paths(paths: &[String]) -> Result<Vec<FieldPath>, String> {
    paths.iter().map(|path| FieldPath::parse(path).map_err(|problem| format!("ignoreChanges: {problem}"))).collect()
}

#[cfg(test)]
mod tests;

use davit_marks::{Marked, Marks, child};
use davit_release::FieldPath;
use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::{Map, Value, json};

/// What an unknown value decodes to. It is a valid Kubernetes name, so that a chart can still be rendered.
pub const STAND_IN: &str = "known-after-apply";

const SIGNATURE_KEY: &str = "4dabf18193072939515e22adb298388d";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
const RESOURCE_REFERENCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";

const UNKNOWN_STRING: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const UNKNOWNS: [&str; 7] = [
    UNKNOWN_STRING,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7", // bool
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421", // number
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2", // array
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff", // object
    "030794c1-ac77-496b-92df-f27374a8bd58", // asset
    "e48ece36-62e2-4504-bad9-02848725956a", // archive
];

/// Pulumi's numbers are doubles, which hold integers exactly only up to here.
const MAX_EXACT_INTEGER: u64 = 1 << 53;
/// A larger integer travels as `{"$integer": "digits"}`, so that the cluster gets what the chart wrote.
const LARGE_INTEGER_KEY: &str = "$integer";
const MAX_DEPTH: usize = 200;

/// A property that davit cannot use.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{place} is an asset or archive that davit does not take there; pass a path or the file's text instead")]
    Asset { place: String },
    #[error("{place} is an asset whose file cannot be read as text: {problem}")]
    UnreadableAsset { place: String, problem: String },
    #[error("{place} is a kind of Pulumi value that davit does not support")]
    Unsupported { place: String },
    #[error("{place} is not a finite number")]
    NotFinite { place: String },
    #[error("{place} is nested more than {MAX_DEPTH} levels deep")]
    TooDeep { place: String },
}

/// Reads a set of properties as an object. Secrets get [`Marks::SECRET`], unknown values [`Marks::UNKNOWN`].
pub fn decode(properties: Option<&Struct>) -> Result<Marked, Error> {
    let mut decoder = Decoder::default();
    decoder.marked.value = match properties {
        Some(properties) => decoder.object(properties, "", 0)?,
        None => Value::Object(Map::new()),
    };
    Ok(decoder.marked)
}

/// Writes an object as a set of properties, with its hidden parts as secrets. Any other value has no properties.
pub fn encode(marked: &Marked) -> Struct {
    let Value::Object(fields) = &marked.value else { return Struct::default() };
    let property = |key: &String| Some((key.clone(), wire_value(with_special_values(&marked.part(&child("", key))?))));
    Struct { fields: fields.keys().filter_map(property).collect() }
}

/// The places at which `whole` holds `part`.
pub fn places_of(whole: &Value, part: &Value) -> Vec<String> {
    places_where(whole, &|value| value == part)
}

/// The places of the secrets in properties that a stack's state holds.
pub fn stored_secrets(properties: &Value) -> Vec<String> {
    places_where(properties, &|value| value[SIGNATURE_KEY] == SECRET)
}

fn places_where(value: &Value, is_wanted: &dyn Fn(&Value) -> bool) -> Vec<String> {
    let below = |step: &dyn ToString, inner: &Value| -> Vec<String> {
        places_where(inner, is_wanted).into_iter().map(|rest| child("", &step.to_string()) + &rest).collect()
    };
    match value {
        _ if is_wanted(value) => vec![String::new()],
        Value::Array(items) => items.iter().enumerate().flat_map(|(index, item)| below(&index, item)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(name, field)| below(name, field)).collect(),
        _ => Vec::new(),
    }
}

fn with_special_values(marked: &Marked) -> Value {
    let mut value = marked.replaced(Marks::UNKNOWN, |_, _| UNKNOWN_STRING.into());
    for pointer in marked.outermost(Marks::HIDDEN) {
        if let Some(part) = value.pointer_mut(pointer) {
            *part = json!({SIGNATURE_KEY: SECRET, "value": part.take()});
        }
    }
    value
}

fn wire_value(value: Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(flag) => Kind::BoolValue(flag),
        Value::Number(number) if is_large(&number) => {
            return wire_value(json!({LARGE_INTEGER_KEY: number.to_string()}));
        }
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text),
        Value::Array(items) => Kind::ListValue(ListValue { values: items.into_iter().map(wire_value).collect() }),
        Value::Object(fields) => {
            Kind::StructValue(Struct { fields: fields.into_iter().map(|(key, v)| (key, wire_value(v))).collect() })
        }
    };
    prost_types::Value { kind: Some(kind) }
}

fn is_large(number: &serde_json::Number) -> bool {
    number.as_i128().is_some_and(|integer| integer.unsigned_abs() > MAX_EXACT_INTEGER.into())
}

/// Collects marks while it walks down a value.
#[derive(Default)]
struct Decoder {
    marked: Marked,
}

impl Decoder {
    fn value(&mut self, value: &prost_types::Value, pointer: &str, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep { place: davit_marks::segments(pointer).next().unwrap_or_default() });
        }
        match &value.kind {
            None | Some(Kind::NullValue(_)) => Ok(Value::Null),
            Some(Kind::BoolValue(flag)) => Ok((*flag).into()),
            Some(Kind::NumberValue(number)) => self.number(*number, pointer),
            Some(Kind::StringValue(text)) if UNKNOWNS.contains(&text.as_str()) => Ok(self.unknown(pointer)),
            Some(Kind::StringValue(text)) => Ok(text.as_str().into()),
            Some(Kind::ListValue(list)) => {
                let items = list.values.iter().enumerate();
                items.map(|(index, item)| self.value(item, &format!("{pointer}/{index}"), depth + 1)).collect()
            }
            Some(Kind::StructValue(object)) => match text_field(object, SIGNATURE_KEY) {
                Some(signature) => self.special(signature, object, pointer, depth),
                None => large_integer(object).map_or_else(|| self.object(object, pointer, depth), Ok),
            },
        }
    }

    fn object(&mut self, object: &Struct, pointer: &str, depth: usize) -> Result<Value, Error> {
        let mut fields = Map::new();
        for (key, value) in &object.fields {
            fields.insert(key.clone(), self.value(value, &child(pointer, key), depth + 1)?);
        }
        Ok(fields.into())
    }

    fn special(&mut self, signature: &str, object: &Struct, pointer: &str, depth: usize) -> Result<Value, Error> {
        let field = |key: &str| object.fields.get(key);
        if signature == SECRET || field("secret").is_some_and(|flag| flag.kind == Some(Kind::BoolValue(true))) {
            self.marked.mark(pointer, Marks::SECRET);
        }
        match (signature, field("value")) {
            (SECRET | OUTPUT, Some(value)) => self.value(value, pointer, depth + 1),
            (SECRET, None) => Ok(Value::Null),
            (OUTPUT, None) => Ok(self.unknown(pointer)),
            // A component has no id, and the id of a resource that is yet to be created is empty.
            (RESOURCE_REFERENCE, _) => match field("id").or(field("urn")) {
                Some(id) if text_field(object, "id") != Some("") => self.value(id, pointer, depth + 1),
                _ => Ok(self.unknown(pointer)),
            },
            (ASSET, _) if ["/values", "/sensitiveValues", "/extraValues"].iter().any(|it| pointer.starts_with(it)) => {
                self.asset(object, pointer)
            }
            (ASSET | ARCHIVE, _) => Err(Error::Asset { place: self.place(pointer) }),
            _ => Err(Error::Unsupported { place: self.place(pointer) }),
        }
    }

    /// An asset among a chart's values is its text, as with `--set-file`. In `valuesFiles` it is its path.
    fn asset(&self, asset: &Struct, pointer: &str) -> Result<Value, Error> {
        let field = |key| text_field(asset, key).filter(|text| !text.is_empty());
        match (field("path"), field("uri"), pointer.starts_with("/valuesFiles/")) {
            (Some(path), _, true) => Ok(path.into()),
            (Some(path), _, false) => std::fs::read_to_string(path)
                .map(Into::into)
                .map_err(|error| Error::UnreadableAsset { place: self.place(pointer), problem: error.to_string() }),
            (None, None, false) => Ok(field("text").unwrap_or_default().into()),
            _ => Err(Error::Asset { place: self.place(pointer) }),
        }
    }

    fn number(&self, number: f64, pointer: &str) -> Result<Value, Error> {
        if !number.is_finite() {
            Err(Error::NotFinite { place: self.place(pointer) })
        } else if number.fract() == 0.0 && number.abs() <= MAX_EXACT_INTEGER as f64 {
            Ok((number as i64).into())
        } else {
            Ok(number.into())
        }
    }

    fn unknown(&mut self, pointer: &str) -> Value {
        self.marked.mark(pointer, Marks::UNKNOWN);
        STAND_IN.into()
    }

    /// Names a place for an error. It stops at a secret, whose keys are secret too.
    fn place(&self, pointer: &str) -> String {
        let secret = self.marked.outermost(Marks::SECRET).find(|secret| davit_marks::contains(secret, pointer));
        let dotted = davit_marks::segments(secret.unwrap_or(pointer)).collect::<Vec<_>>().join(".");
        if secret.is_some_and(|secret| secret != pointer) { format!("a value in {dotted}") } else { dotted }
    }
}

fn text_field<'a>(object: &'a Struct, key: &str) -> Option<&'a str> {
    match &object.fields.get(key)?.kind {
        Some(Kind::StringValue(text)) => Some(text),
        _ => None,
    }
}

fn large_integer(object: &Struct) -> Option<Value> {
    let digits = text_field(object, LARGE_INTEGER_KEY).filter(|_| object.fields.len() == 1)?;
    digits.parse().ok().filter(is_large).map(Value::Number)
}
