//! The configuration, plan or state of one resource, data source or provider.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_marks::{Marked, Marks, child};
use davit_schema::terraform::{Attribute, Presence, Schema, Type};
use serde_json::{Map, Value};

use crate::cty::{self, NULL, Reader, Token, UNKNOWN};
use crate::proto::DynamicValue;

/// A block could not be read or changed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cannot read the object that the CLI sent: {0}")]
    Block(#[from] cty::Error),
    #[error("cannot use the attribute `{name}`: {source}")]
    Attribute { name: String, source: cty::Error },
    #[error("there is no attribute `{0}`")]
    NoSuchAttribute(String),
}

/// An object of a schema.
///
/// The CLI checks that what it sent comes back with the same types, which JSON would lose. So each attribute stays in
/// its msgpack until it is set.
#[derive(Clone)]
pub struct Block {
    schema: &'static Schema,
    /// Has exactly the schema's attributes.
    attributes: BTreeMap<&'static str, Arc<[u8]>>,
}

/// No object: the state of a resource that does not exist.
pub fn null() -> DynamicValue {
    DynamicValue { msgpack: NULL.to_vec(), json: Vec::new() }
}

impl Block {
    /// A block in which every attribute is null.
    pub fn empty(schema: &'static Schema) -> Self {
        Self::filled(schema, NULL)
    }

    /// Reads what the CLI sent. A null is `None`, and in a wholly unknown object every attribute is unknown.
    pub fn decode(schema: &'static Schema, value: Option<&DynamicValue>) -> Result<Option<Self>, Error> {
        let Some(value) = value else { return Ok(None) };
        if value.msgpack.is_empty() {
            let is_null = matches!(value.json.trim_ascii(), b"" | b"null");
            return (!is_null).then(|| Self::from_state_json(schema, &value.json)).transpose();
        }
        let mut reader = Reader(&value.msgpack);
        let length = match reader.token()? {
            Token::Null => return Ok(None),
            Token::Unknown => return Ok(Some(Self::filled(schema, UNKNOWN))),
            Token::Map(length) => length,
            _ => return Err(cty::Error::Mismatch.into()),
        };
        let mut block = Self::empty(schema);
        for _ in 0..length {
            let attribute = block.attribute(reader.text()?)?;
            let bytes = reader.raw_value().map_err(about(attribute))?;
            block.attributes.insert(&attribute.name, bytes.into());
        }
        Ok(Some(block))
    }

    /// Reads a resource from the state file. Attributes that it lacks are null; those the schema lacks are dropped.
    pub fn from_state_json(schema: &'static Schema, json: &[u8]) -> Result<Self, Error> {
        let state = cty::parse_json(json)?;
        if !state.is_object() {
            return Err(cty::Error::Mismatch.into());
        }
        let mut block = Self::empty(schema);
        for attribute in &schema.attributes {
            let bytes = cty::encode_state(&state[&attribute.name], &(&attribute.kind).into());
            block.attributes.insert(&attribute.name, bytes.map_err(about(attribute))?.into());
        }
        Ok(block)
    }

    /// The block as the CLI takes it.
    pub fn encode(&self) -> DynamicValue {
        let attributes = self.attributes.iter().map(|(name, bytes)| (*name, &**bytes));
        DynamicValue { msgpack: cty::encode_object(attributes), json: Vec::new() }
    }

    /// An attribute as it stands, under Terraform's names. Only unknown parts are marked.
    pub fn get(&self, name: &str) -> Result<Marked, Error> {
        let attribute = self.attribute(name)?;
        cty::decode(self.raw(name), &(&attribute.kind).into()).map_err(about(attribute))
    }

    /// Sets an attribute. Parts that are marked as unknown become unknowns; other marks have no effect.
    pub fn set(&mut self, name: &str, value: &Marked) -> Result<(), Error> {
        let attribute = self.attribute(name)?;
        let bytes = cty::encode(value, &(&attribute.kind).into()).map_err(about(attribute))?;
        self.replace(name, bytes.into());
        Ok(())
    }

    /// Whether all attributes have the same values, however they are encoded.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.attributes.iter().all(|(name, bytes)| **bytes == *other.raw(name) || self.get(name) == other.get(name))
    }

    /// Makes null the attributes that no plan or state may hold.
    pub fn clear_write_only(&mut self) {
        for attribute in self.schema.attributes.iter().filter(|attribute| attribute.write_only) {
            self.replace(&attribute.name, NULL.into());
        }
    }

    /// Makes an attribute "known after apply".
    pub fn set_unknown(&mut self, name: &str) {
        self.replace(name, UNKNOWN.into());
    }

    /// Whether an attribute is unknown, wholly or in part.
    pub fn is_unknown(&self, name: &str) -> bool {
        cty::has_unknown(self.raw(name))
    }

    /// What a user may set, as the input types read it: camelCase names, no null attributes, and secrets marked.
    pub fn inputs(&self) -> Result<Marked, Error> {
        let mut given = Marked::from(Value::Object(Map::new()));
        for attribute in self.schema.attributes.iter().filter(|attribute| attribute.presence != Presence::Computed) {
            given.insert(&attribute.name, self.get(&attribute.name)?);
        }
        Ok(object_as_input(given, &self.schema.attributes))
    }

    fn filled(schema: &'static Schema, bytes: &[u8]) -> Self {
        let attributes = schema.attributes.iter().map(|attribute| (attribute.name.as_str(), bytes.into()));
        Self { schema, attributes: attributes.collect() }
    }

    fn attribute(&self, name: &str) -> Result<&'static Attribute, Error> {
        self.schema.attribute(name).ok_or_else(|| Error::NoSuchAttribute(name.to_owned()))
    }

    fn raw(&self, name: &str) -> &[u8] {
        debug_assert!(self.attributes.contains_key(name), "there is no attribute `{name}`");
        self.attributes.get(name).map_or(NULL, |bytes| bytes)
    }

    fn replace(&mut self, name: &str, bytes: Arc<[u8]>) {
        debug_assert!(self.attributes.contains_key(name), "there is no attribute `{name}`");
        if let Some(attribute) = self.attributes.get_mut(name) {
            *attribute = bytes;
        }
    }
}

fn about(attribute: &Attribute) -> impl FnOnce(cty::Error) -> Error {
    |source| Error::Attribute { name: attribute.name.clone(), source }
}

fn object_as_input(mut given: Marked, attributes: &[Attribute]) -> Marked {
    let mut input = Marked::from(Value::Object(Map::new()));
    for attribute in attributes {
        let Some(part) = given.remove(&attribute.name).filter(|part| !part.value.is_null()) else { continue };
        input.insert(&attribute.field, as_input(part, &attribute.kind));
        if attribute.sensitive {
            input.mark(child("", &attribute.field), Marks::SECRET);
        }
    }
    input
}

/// Follows the schema down to nested attributes. Map keys and dynamic values are the user's, and keep their names.
fn as_input(mut given: Marked, kind: &Type) -> Marked {
    let (element, places): (_, Vec<_>) = match (kind, &given.value) {
        (Type::Object(attributes), Value::Object(_)) => return object_as_input(given, attributes),
        (Type::List(element), Value::Array(items)) => (element, (0..items.len()).map(|at| format!("/{at}")).collect()),
        (Type::Map(element), Value::Object(entries)) => (element, entries.keys().map(|key| child("", key)).collect()),
        _ => return given,
    };
    let mut marks = BTreeMap::new();
    for place in places {
        if let (Some(part), Some(value)) = (given.part(&place), given.value.pointer_mut(&place)) {
            let part = as_input(part, element);
            *value = part.value;
            marks.extend(part.marks.into_iter().map(|(below, mark)| (format!("{place}{below}"), mark)));
        }
    }
    Marked { value: given.value, marks }
}

#[cfg(test)]
mod tests;
