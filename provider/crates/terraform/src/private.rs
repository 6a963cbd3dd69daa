//! What a `davit_chart` keeps in the state's private data, from a move or a refresh until the next apply.

use serde_json::{Value, json};

#[derive(Default)]
pub struct Private {
    /// The keys of the objects that the last refresh found changed or missing.
    pub drifted: Vec<String>,
    /// The values of `set_sensitive` in the `helm_release` that is moving in.
    pub secrets: Vec<String>,
}

impl Private {
    pub fn decode(bytes: &[u8]) -> Self {
        let stored: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let list = |name: &str| serde_json::from_value(stored[name].clone()).unwrap_or_default();
        Self { drifted: list("drifted"), secrets: list("secrets") }
    }

    pub fn encode(&self) -> Vec<u8> {
        let Self { drifted, secrets } = self;
        let is_empty = drifted.is_empty() && secrets.is_empty();
        if is_empty { Vec::new() } else { json!({"drifted": drifted, "secrets": secrets}).to_string().into() }
    }
}
