//! cty, Terraform's type system, and its encodings: msgpack on the wire and JSON in the state file.

mod decode;
mod encode;
mod json;
mod reader;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use davit_schema::terraform as schema;
use serde_json::{Map, Value, json};

pub(crate) use decode::decode;
pub(crate) use encode::{encode, encode_object, encode_state};
pub(crate) use json::parse_json;
pub(crate) use reader::{Reader, Token, has_unknown};

/// What an unknown value reads as.
pub const STAND_IN: &str = "known-after-apply";

pub(crate) const NULL: &[u8] = &[0xc0];
/// Extension 0 with one byte of padding.
pub(crate) const UNKNOWN: &[u8] = &[0xd4, 0, 0];

/// The deepest nesting of a value. Values are walked by recursion.
const MAX_DEPTH: usize = 200;

/// Why a value could not be read or written. It never quotes the value, which may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its encoding is malformed")]
    Malformed,
    #[error("it does not have the type that the schema gives it")]
    Mismatch,
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it holds a number that is infinite or too large")]
    Number,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    String,
    Number,
    Bool,
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Type>),
}

impl From<&schema::Type> for Type {
    fn from(kind: &schema::Type) -> Self {
        match kind {
            schema::Type::String => Self::String,
            schema::Type::Number => Self::Number,
            schema::Type::Bool => Self::Bool,
            schema::Type::Dynamic => Self::Dynamic,
            schema::Type::List(element) => Self::List(Box::new(Self::from(&**element))),
            schema::Type::Map(element) => Self::Map(Box::new(Self::from(&**element))),
            schema::Type::Object(fields) => {
                Self::Object(fields.iter().map(|field| (field.name.clone(), Self::from(&field.kind))).collect())
            }
        }
    }
}

impl Type {
    /// The type in cty's JSON notation.
    pub(crate) fn to_json(&self) -> Value {
        let compound = |kind: &str, parts: Value| Value::Array(vec![kind.into(), parts]);
        match self {
            Self::String => json!("string"),
            Self::Number => json!("number"),
            Self::Bool => json!("bool"),
            Self::Dynamic => json!("dynamic"),
            Self::List(element) => compound("list", element.to_json()),
            Self::Set(element) => compound("set", element.to_json()),
            Self::Map(element) => compound("map", element.to_json()),
            Self::Tuple(elements) => compound("tuple", elements.iter().map(Self::to_json).collect()),
            Self::Object(fields) => {
                let fields: Map<_, _> = fields.iter().map(|(name, field)| (name.clone(), field.to_json())).collect();
                compound("object", fields.into())
            }
        }
    }

    /// Reads cty's JSON notation, whose depth [`parse_json`] has bounded.
    fn from_json(notation: &Value) -> Result<Self, Error> {
        let element = || Self::from_json(&notation[1]).map(Box::new);
        Ok(match (notation.as_str().or(notation[0].as_str()), &notation[1]) {
            (Some("string"), _) => Self::String,
            (Some("number"), _) => Self::Number,
            (Some("bool"), _) => Self::Bool,
            (Some("dynamic"), _) => Self::Dynamic,
            (Some("list"), _) => Self::List(element()?),
            (Some("set"), _) => Self::Set(element()?),
            (Some("map"), _) => Self::Map(element()?),
            (Some("tuple"), Value::Array(elements)) => {
                Self::Tuple(elements.iter().map(Self::from_json).collect::<Result<_, _>>()?)
            }
            (Some("object"), Value::Object(fields)) => {
                let fields = fields.iter().map(|(name, field)| Ok((name.clone(), Self::from_json(field)?)));
                Self::Object(fields.collect::<Result<_, _>>()?)
            }
            _ => return Err(Error::Malformed),
        })
    }

    /// The type of the item at `index` of a sequence.
    fn item(&self, index: usize) -> Result<&Self, Error> {
        match self {
            Self::List(element) | Self::Set(element) => Ok(element),
            Self::Tuple(elements) => elements.get(index).ok_or(Error::Mismatch),
            _ => Err(Error::Mismatch),
        }
    }

    /// The type of the entry `key` of a map or an object.
    fn entry(&self, key: &str) -> Result<&Self, Error> {
        match self {
            Self::Map(element) => Ok(element),
            Self::Object(fields) => fields.get(key).ok_or(Error::Mismatch),
            _ => Err(Error::Mismatch),
        }
    }
}

/// The depth of what lies inside a value at `depth`.
fn deeper(depth: usize) -> Result<usize, Error> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Error::TooDeep) }
}
