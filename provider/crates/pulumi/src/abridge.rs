//! Keeps bulk out of Pulumi's state, which the engine rewrites whole after every step.
//!
//! A CRD's schema and very long texts travel as digests. The plan or the record has the real thing.

use std::collections::HashMap;

use davit_marks::Marked;
use serde_json::Value;

use crate::property::{decode, encode};

const LONGEST_TEXT: usize = 8 * 1024;

/// The manifest as a child's inputs show it.
pub fn abridge(manifest: &Marked) -> Marked {
    davit_release::abridge(manifest, LONGEST_TEXT)
}

/// Whether two sets of inputs stand for one manifest. Bulk that is secret travels whole, and otherwise as a digest.
pub fn are_alike(old: &Marked, new: &Marked) -> bool {
    let shown = |inputs: &Marked| abridge(&inputs.value.clone().into()).value;
    old.value == new.value || (old.marks != new.marks && shown(old) == shown(new))
}

/// The manifest that `inputs` stand for, given that they were made from `original` and perhaps transformed.
pub fn restore(mut inputs: Marked, original: &Marked) -> Marked {
    if decode(Some(&encode(&abridge(original)))).is_ok_and(|shown| shown.value == inputs.value) {
        return original.clone();
    }
    let parts = davit_release::stand_ins(original, LONGEST_TEXT)
        .into_iter()
        .filter_map(|(pointer, stand_in)| Some((stand_in.to_string(), original.value.pointer(&pointer)?)));
    put_back(&mut inputs.value, &parts.collect());
    inputs
}

fn put_back(value: &mut Value, parts: &HashMap<String, &Value>) {
    let may_stand_in = value.is_string() || value.get("description").is_some_and(Value::is_string);
    match (may_stand_in.then(|| parts.get(&value.to_string())).flatten(), value) {
        (Some(part), value) => *value = (*part).clone(),
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| put_back(item, parts)),
        (None, Value::Object(fields)) => fields.values_mut().for_each(|field| put_back(field, parts)),
        (None, _) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_text_that_becomes_secret_is_no_change() {
        let text = |letter: &str| Marked::from(json!({"text": letter.repeat(LONGEST_TEXT + 1)}));
        let mut secret = text("x");
        secret.mark("/text", davit_marks::Marks::SECRET);
        assert!(are_alike(&abridge(&text("x")), &abridge(&secret)));
        assert!(!are_alike(&abridge(&text("y")), &abridge(&secret)));
    }

    #[test]
    fn bulk_comes_back_after_a_transform_has_moved_it() {
        let version = json!({"schema": {"openAPIV3Schema": {"type": "object"}}, "note": "x".repeat(LONGEST_TEXT + 1)});
        let original = Marked::from(json!({"kind": "CustomResourceDefinition", "versions": [version]}));
        let mut shown = abridge(&original);
        assert!(shown.value.to_string().len() < 300);
        assert_eq!(restore(shown.clone(), &original), original);
        shown.value["versions"].as_array_mut().unwrap().insert(0, json!({}));
        assert_eq!(restore(shown, &original).value["versions"], json!([{}, version]));
    }
}
