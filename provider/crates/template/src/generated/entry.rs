//! What is stored of one generated value.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The result of one call.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The template function that asked for it last.
    pub function: String,
    /// A digest of the arguments, salted with the parts. Empty for a value that has yet to meet its call.
    pub args: String,
    /// For a certificate, the same without its lifetime.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The value, or a certificate and its key.
    pub parts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Expiry>,
    /// `None` if the record that holds the value does not say where it landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    /// The fields that derive from the value. It belongs to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub landings: Vec<Landing>,
    /// Whether the last render had no use for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_idle: bool,
    /// For an idle value, how many later revisions have made other values of its template idle. The oldest are dropped.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub idle_age: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Entry {
    /// Takes on the value that this call gave when another tool rendered the chart.
    pub fn inherit(&mut self, value: &str) {
        (self.parts, self.args) = (vec![value.into()], String::new());
    }

    pub fn class(&self) -> Class {
        Class::of(&self.function)
    }
}

/// Functions whose results can stand in for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Text,
    Bytes,
    Number,
    PrivateKey,
    Authority,
    Certificate,
    Hash,
    Ciphertext,
    Shuffled,
}

impl Class {
    pub(super) fn of(function: &str) -> Self {
        match function {
            "randBytes" => Self::Bytes,
            "randInt" => Self::Number,
            "genPrivateKey" => Self::PrivateKey,
            "genCA" | "genCAWithKey" => Self::Authority,
            "bcrypt" | "htpasswd" => Self::Hash,
            "encryptAES" => Self::Ciphertext,
            "shuffle" => Self::Shuffled,
            _ if function.contains("Cert") => Self::Certificate,
            _ => Self::Text,
        }
    }

    /// Whether the result is chance alone. Any other is wrong once what it was made from has changed.
    pub fn is_random(self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::Number | Self::PrivateKey)
    }

    pub fn is_certificate(self) -> bool {
        matches!(self, Self::Authority | Self::Certificate)
    }
}

/// The life of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expiry {
    pub issued: Timestamp,
    pub expires: Timestamp,
}

impl Expiry {
    /// Whether `now` is in the last sixth of the life, or past it. Renewing a certificate that never was valid is futile.
    pub fn is_due(self, now: Timestamp) -> bool {
        let life = self.expires.duration_since(self.issued);
        life.is_positive() && self.expires.duration_since(now) <= life / 6
    }
}

/// Digests of the items that the loops around a call were at.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Turn {
    /// Of each map's key, each scalar, and the name of each item that has one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub names: BTreeSet<String>,
    /// Of all the scalar fields of each other item.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub items: BTreeSet<String>,
}

impl Turn {
    /// Whether the two are about different things, such as two users. A loop more or less does not make them so.
    pub fn contradicts(&self, other: &Self) -> bool {
        !self.names.is_subset(&other.names) && !other.names.is_subset(&self.names)
    }
}

/// How well a field called `name` identifies its list item. Lower is better.
pub fn name_rank(name: &str) -> Option<usize> {
    const NAMES: [&str; 7] = ["name", "username", "user", "login", "id", "key", "email"];
    let name = name.to_lowercase();
    NAMES.iter().position(|known| *known == name).or_else(|| name.ends_with("name").then_some(NAMES.len()))
}

/// One field of one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The object's key, without the generated parts of its name.
    pub object: String,
    /// A JSON pointer that has each list item's name, or `*`, in place of its index.
    pub field: String,
}

/// A field that derives from a generated value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    #[serde(flatten)]
    pub place: Place,
    pub share: Share,
    /// Digests of the lines that lead up to the value, nearest first, which tell it from others in the same text.
    /// Empty if the value cannot be seen in the field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clues: Vec<String>,
}

/// How much of a field is generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Share {
    Whole,
    Part,
    /// A function has made one text of the value and other text.
    Blended,
}
