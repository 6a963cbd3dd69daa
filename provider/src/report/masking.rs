//! Hides the secrets in manifests that an engine prints as they were given.

use davit_plan::model::foreign::{self, align};
use davit_plan::model::placeholder::{PLACEHOLDER, found_in};
use serde_json::Value;

/// The old side of a secret that changes. It must differ from the new side for the edit to be found.
pub const EARLIER_SECRET: &str = "(sensitive, earlier)";

/// The old and the new manifest, without a Secret's data and without what either tree of `marks` covers.
///
/// A field that is secret on one side is hidden on both, since it may have been as secret before it was marked.
pub fn masked(real: [&Value; 2], marks: [&Value; 2], may_be_secret: bool) -> [Value; 2] {
    let [mut before, after] = real.map(|manifest| {
        let mut shown = manifest.clone();
        marks.iter().for_each(|marks| cover(&mut shown, marks));
        if may_be_secret {
            hide_data(&mut shown);
        }
        shown
    });
    align([real[1], real[0]], &after, &mut before, EARLIER_SECRET);
    [before, after]
}

/// Two manifests that the provider has masked, each at its time, without what only the new one hides.
pub fn masked_alike([mut before, after]: [Value; 2]) -> [Value; 2] {
    let [old_real, new_real] = [&before, &after].map(unmasked);
    foreign::cover([&new_real, &after], &old_real, &mut before);
    [before, after]
}

/// A stand-in for the real manifest, which differs from the masked one just where that has a placeholder.
fn unmasked(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), unmasked(field))).collect(),
        Value::Array(items) => items.iter().map(unmasked).collect(),
        Value::String(text) if found_in(text).is_some() => format!("{text}, unmasked").into(),
        _ => value.clone(),
    }
}

/// `marks` has the shape of `value`, with `true` for each secret part.
fn cover(value: &mut Value, marks: &Value) {
    match (value, marks) {
        (Value::Null, _) => {}
        (Value::Object(fields), Value::Object(marks)) => {
            fields.iter_mut().for_each(|(name, field)| cover(field, marks.get(name).unwrap_or(&Value::Null)));
        }
        (Value::Array(items), Value::Array(marks)) => {
            items.iter_mut().zip(marks).for_each(|(item, marks)| cover(item, marks));
        }
        // The other side may have another shape, and then any part of this one may be the secret.
        (value, marks) if marks_any(marks) => *value = PLACEHOLDER.into(),
        _ => {}
    }
}

pub fn marks_any(marks: &Value) -> bool {
    match marks {
        Value::Object(fields) => fields.values().any(marks_any),
        Value::Array(items) => items.iter().any(marks_any),
        other => *other == true,
    }
}

fn hide_data(secret: &mut Value) {
    // kubectl's annotation repeats the data.
    for pointer in ["/data", "/stringData", "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"] {
        match secret.pointer_mut(pointer) {
            Some(Value::Object(fields)) => fields.values_mut().for_each(|field| *field = PLACEHOLDER.into()),
            Some(Value::Null) | None => {}
            Some(other) => *other = PLACEHOLDER.into(),
        }
    }
}
