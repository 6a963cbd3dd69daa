//! Keeps bulk out of an engine's state: a CRD's schema and very long texts are shown as digests.

use davit_marks::{Marked, Marks, child};
use serde_json::{Value, json};

use crate::model::digest;

/// The manifest with stand-ins for its schemas and for texts of more than `longest_text` bytes.
pub fn abridge(manifest: &Marked, longest_text: usize) -> Marked {
    let mut shown = manifest.clone();
    for (pointer, stand_in) in stand_ins(manifest, longest_text) {
        if let Some(place) = shown.value.pointer_mut(&pointer) {
            *place = stand_in;
        }
    }
    shown
}

/// The places that [`abridge`] replaces, and what it puts there.
pub fn stand_ins(manifest: &Marked, longest_text: usize) -> Vec<(String, Value)> {
    let mut search =
        Search { longest_text, is_crd: manifest.value["kind"] == "CustomResourceDefinition", found: Vec::new() };
    search.visit(&manifest.value, "");
    // A digest of a secret could be guessed at, and one of something unknown would be wrong.
    search.found.retain(|(pointer, _)| !manifest.within(pointer).has(Marks::HIDDEN | Marks::UNKNOWN));
    search.found
}

struct Search {
    longest_text: usize,
    is_crd: bool,
    found: Vec<(String, Value)>,
}

impl Search {
    fn visit(&mut self, value: &Value, pointer: &str) {
        match value {
            Value::String(text) if text.len() > self.longest_text => {
                self.found
                    .push((pointer.into(), format!("({} bytes, digest {})", text.len(), digest::plain(value)).into()));
            }
            Value::Object(_) if self.is_crd && pointer.ends_with("/openAPIV3Schema") => {
                self.found.push((
                    pointer.into(),
                    json!({"description": format!("(schema, digest {})", digest::plain(value))}),
                ));
            }
            Value::Object(fields) => fields.iter().for_each(|(name, field)| self.visit(field, &child(pointer, name))),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.visit(item, &format!("{pointer}/{index}")))
            }
            _ => {}
        }
    }
}
