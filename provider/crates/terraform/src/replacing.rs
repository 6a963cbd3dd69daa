//! The CLI plans a replacement twice: from the prior state, then from none but with the first plan's private data. That
//! data is how the second plan learns what it replaces.

use davit_release::text;
use serde_json::{Value, json};

use crate::block::Block;
use crate::call::Failure;
use crate::kind::Type;

/// The resource that a create takes the place of.
pub struct Replaced {
    pub id: String,
    /// The owner token of a release. Empty for an object.
    pub owner: String,
}

impl Replaced {
    pub fn to_private(kind: Type, prior: &Block) -> Result<Vec<u8>, Failure> {
        let owner = if kind == Type::Chart { prior.get("owner")?.value } else { Value::Null };
        Ok(json!({"id": prior.get("id")?.value, "owner": owner}).to_string().into())
    }

    pub fn from_private(private: &[u8]) -> Option<Self> {
        let stored: Value = serde_json::from_slice(private).ok()?;
        Some(Self { id: text(&stored, "/id").into(), owner: text(&stored, "/owner").into() })
    }
}
