//! The type of a value, as far as every SDK can express it.

use std::collections::BTreeMap;

/// Values that nest deeper are untyped from there on.
pub const MAX_DEPTH: usize = 24;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shape {
    /// Nothing is said of it, so another source may.
    #[default]
    Unknown,
    Any,
    /// One of these JSON types. A union has no other members, since Python's SDK cannot translate keys inside one.
    Scalar(Vec<&'static str>),
    List(Box<Shape>),
    /// An object with any keys.
    Map(Box<Shape>),
    Object {
        fields: BTreeMap<String, Field>,
        others: Others,
    },
}

/// What is known of the keys that an object does not list.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Others {
    #[default]
    Unsaid,
    Allowed,
    Forbidden,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub shape: Shape,
    pub description: String,
    pub is_required: bool,
}

impl Shape {
    pub fn object(fields: impl IntoIterator<Item = (String, Field)>) -> Self {
        Self::Object { fields: fields.into_iter().collect(), others: Others::Unsaid }
    }

    pub fn open_map() -> Self {
        Self::Map(Box::new(Self::Any))
    }

    /// Takes from `other` what this shape does not say.
    pub fn fill(&mut self, other: Self) {
        match (self, other) {
            (this @ Self::Unknown, other) => *this = other,
            (Self::Object { fields, others }, Self::Object { fields: more, .. }) => {
                for (key, field) in more {
                    if *others != Others::Forbidden || fields.contains_key(&key) {
                        fields.entry(key).or_default().fill(field);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Field {
    pub fn fill(&mut self, other: Self) {
        self.shape.fill(other.shape);
        self.is_required |= other.is_required;
        if self.description.is_empty() {
            self.description = other.description;
        }
    }
}
