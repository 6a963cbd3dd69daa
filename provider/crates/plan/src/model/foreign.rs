//! Shows objects that davit did not render, so that no mark says which of their fields are secret.

use std::collections::HashSet;

use davit_marks::{Marked, Marks};
use serde_json::Value;

use crate::model::drift::{differences, overlay};
use crate::model::masking::with_stand_ins;
use crate::model::normalize::hide_secret_data;
use crate::model::placeholder::PLACEHOLDER;
use crate::model::report::Scrubber;

/// Another installer's manifest, with what people have changed in the cluster since.
pub fn as_edited(manifest: Value, live: &Value) -> Value {
    let mut edits = differences(&manifest, live);
    edits.retain(|edit| edit.managers.iter().any(|manager| manager.is_person()));
    overlay(&manifest.into(), &edits).value
}

/// `object` without a Secret's data and the secrets that `scrubber` knows.
pub fn masked(object: &Value, scrubber: &Scrubber) -> Value {
    let mut marked = Marked::from(object.clone());
    hide_secret_data(&mut marked);
    let mut shown = marked.replaced(Marks::SECRET, |_, _| PLACEHOLDER.into());
    hide_known(&mut shown, scrubber);
    shown
}

fn hide_known(value: &mut Value, scrubber: &Scrubber) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| hide_known(field, scrubber)),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_known(item, scrubber)),
        _ if scrubber.finds_in(value) => *value = PLACEHOLDER.into(),
        _ => {}
    }
}

/// `old` with a placeholder for each line outside its public fields that `new` does not show too. A password may have
/// stood there, and still be in use.
pub fn reduced_to(old: &Value, new: &Value) -> Value {
    let mut shown = HashSet::new();
    with_stand_ins(new, |text| {
        shown.extend(text.lines().map(str::to_owned));
        None
    });
    with_stand_ins(old, |text| {
        let lines =
            text.split('\n').map(|line| if line.is_empty() || shown.contains(line) { line } else { PLACEHOLDER });
        Some(lines.collect::<Vec<_>>().join("\n")).filter(|reduced| reduced != text)
    })
}

/// Hides what `old` has in the clear where the `new` version of the object is masked, since it may have been just as
/// secret. `new` holds the real version and the masked one, and `old` likewise.
pub fn cover([new_real, new]: [&Value; 2], old_real: &Value, old: &mut Value) {
    match old {
        _ if new_real == new => {}
        Value::Object(fields) if new.is_object() => {
            // The keys of the two differ only if a value has given one its name.
            let has_masked_key = new_real.as_object().into_iter().flatten().any(|(key, _)| new.get(key).is_none());
            fields.retain(|key, _| !has_masked_key || new.get(key).is_some() || old_real.get(key).is_none());
            fields.iter_mut().for_each(|(key, field)| cover([&new_real[key], &new[key]], &old_real[key], field));
        }
        Value::Array(items) if new.is_array() => {
            for (index, item) in items.iter_mut().enumerate() {
                match twin_of(old_real, index, new_real).filter(|_| item.is_object()) {
                    Some(at) => cover([&new_real[at], &new[at]], &old_real[index], item),
                    // The items of `args` move, so only those that stay are known to be the chart's.
                    None if *item != old_real[index] || new.as_array().is_some_and(|new| new.contains(item)) => {}
                    None if item["name"].is_string() => {}
                    None => *item = PLACEHOLDER.into(),
                }
            }
        }
        _ if old == old_real => *old = PLACEHOLDER.into(),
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
