//! Shows objects that davit did not render, so that no mark says which of their fields are secret.

use davit_marks::{Marked, Marks};
use serde_json::Value;

use crate::model::drift::{differences, overlay};
use crate::model::masking::Masker;
use crate::model::normalize::hide_secret_data;
use crate::model::placeholder::PLACEHOLDER;
use crate::model::report::Scrubber;

/// Another installer's manifest, with what people have changed in the cluster since.
pub fn as_edited(manifest: Value, live: &Value) -> Value {
    let mut edits = differences(&manifest, live);
    edits.retain(|edit| edit.managers.iter().any(|manager| manager.is_person()));
    overlay(&manifest.into(), &edits).value
}

/// `object` without a Secret's data, the secrets that `scrubber` knows, and what looks like one to `masker`.
pub fn masked(object: &Value, masker: &Masker, scrubber: &Scrubber) -> Value {
    let mut marked = Marked::from(object.clone());
    hide_secret_data(&mut marked);
    let mut shown = marked.replaced(Marks::SECRET, |_, _| PLACEHOLDER.into());
    hide_known(&mut shown, scrubber);
    masker.masked_by_look(shown)
}

fn hide_known(value: &mut Value, scrubber: &Scrubber) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| hide_known(field, scrubber)),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_known(item, scrubber)),
        _ if scrubber.finds_in(value) => *value = PLACEHOLDER.into(),
        _ => {}
    }
}

/// Makes two masked versions of an object agree wherever the real ones do, by copying from `model` into `shown`.
///
/// Where the real ones differ behind equal placeholders, `shown` gets `other`.
pub fn align(real: [&Value; 2], model: &Value, shown: &mut Value, other: &str) {
    let [model_real, shown_real] = real;
    match shown {
        _ if model_real == shown_real && !model.is_null() => *shown = model.clone(),
        Value::Object(fields) => {
            fields
                .iter_mut()
                .for_each(|(name, field)| align([&model_real[name], &shown_real[name]], &model[name], field, other));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let Some(at) = twin_of(shown_real, index, model_real) else { continue };
                align([&model_real[at], &shown_real[index]], &model[at], item, other);
            }
        }
        _ if shown == model && !model.is_null() => *shown = other.into(),
        _ => {}
    }
}

/// The place in the list `other` of the item that corresponds to `list[index]`: that of its name, or else the same.
pub fn twin_of(list: &Value, index: usize, other: &Value) -> Option<usize> {
    let (name, others) = (&list[index]["name"], other.as_array()?);
    match name {
        Value::String(_) if other[index]["name"] != *name => others.iter().position(|twin| twin["name"] == *name),
        _ => (index < others.len()).then_some(index),
    }
}
