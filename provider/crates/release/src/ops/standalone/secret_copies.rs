//! Finds the annotations in which tools keep a copy of a Secret, or of an object with containers' variables.

use davit_marks::{Secrets, child};
use serde_json::Value;

use super::variables::Variables;
use davit_plan::model::key::Key;

/// Parts of the names of such annotations. Their copy may be compressed, or older than the data.
const NAMES: [&str; 3] = ["last-applied", "/applied", "/original"];

/// The places of the annotations of `live` that may hold its data or its variables.
pub fn places(live: &Value) -> Vec<String> {
    if !Key::of(live).is("", "Secret") && Variables::all_in(live).is_empty() {
        return Vec::new();
    }
    let values = live["data"].as_object().into_iter().flat_map(|data| data.values());
    let secrets = Secrets::new(values.filter_map(Value::as_str), []);
    let is_copy = |name: &str, text: &str| NAMES.iter().any(|part| name.contains(part)) || secrets.are_in(text);
    let annotations = live["metadata"]["annotations"].as_object().into_iter().flatten();
    // The server demands the account's name on a token, and the token's payload repeats it.
    let annotations = annotations.filter(|(name, _)| !name.starts_with("kubernetes.io/service-account."));
    let copies = annotations.filter(|(name, text)| is_copy(name, text.as_str().unwrap_or_default()));
    copies.map(|(name, _)| child("/metadata/annotations", name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_annotation_is_a_copy_by_its_name_or_by_what_it_quotes() {
        for (kind, name, text, is_copy) in [
            ("Secret", "note", "was hunter-two", true),
            ("Secret", "note", r#"{"password":"aHVudGVyLXR3bw=="}"#, true),
            ("Secret", "objectset.rio.cattle.io/applied", "H4sIAAAA", true),
            ("Secret", "kapp.k14s.io/original", "an older password", true),
            ("Secret", "team", "shop", false),
            ("ConfigMap", "kapp.k14s.io/original", "hunter-two", false),
        ] {
            let (metadata, data) = (json!({"annotations": {name: text}}), json!({"password": "aHVudGVyLXR3bw=="}));
            let live = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data});
            assert_eq!(places(&live).len(), usize::from(is_copy), "{kind} {name}: {text}");
        }
    }
}
