//! The API server erases from a stored object each field that the schema of its CRD does not have.

use serde_json::Value;

use crate::model::key::{items, text};
use crate::model::selector::path_text;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// What a schema does with a field of an object that it describes.
enum Treatment<'a> {
    Described(&'a Value),
    Kept,
    Pruned,
}

fn treatment<'a>(schema: &'a Value, name: &str) -> Treatment<'a> {
    let is_embedded = schema["x-kubernetes-embedded-resource"] == true;
    match (schema["properties"].get(name), &schema["additionalProperties"]) {
        _ if is_embedded && matches!(name, "apiVersion" | "kind" | "metadata") => Treatment::Kept,
        (Some(field), _) | (None, field @ Value::Object(_)) => Treatment::Described(field),
        (None, others) if *others == true || schema[KEEPS_UNKNOWN] == true => Treatment::Kept,
        (None, _) => Treatment::Pruned,
    }
}

/// The server keeps an object's identity, and a controller writes its status anew.
fn is_safe_at_root(name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata" | "status")
}

/// The schema under which objects are stored now, with each new schema that will be applied to them.
fn schemas<'a>(old: &'a Value, new: &'a Value) -> Vec<(&'a Value, &'a Value)> {
    let schema = |version: &'a Value| &version["schema"]["openAPIV3Schema"];
    let stored = items(old, "/spec/versions").iter().find(|version| version["storage"] == true);
    let Some(stored) = stored.filter(|_| new["spec"]["preserveUnknownFields"] != true) else { return Vec::new() };
    // A conversion webhook decides by itself what a new stored version holds.
    let is_converted = text(new, "/spec/conversion/strategy") == "Webhook";
    let applies = |version: &&Value| version["name"] == stored["name"] || (version["storage"] == true && !is_converted);
    items(new, "/spec/versions").iter().filter(applies).map(|version| (schema(stored), schema(version))).collect()
}

/// Whether the CRD `new` prunes anything that `old` allows.
pub fn may_prune(old: &Value, new: &Value) -> bool {
    let keeps_all = old["spec"]["preserveUnknownFields"] == true;
    schemas(old, new).into_iter().any(|(old, new)| keeps_all || is_narrower(old, new, true))
}

fn is_narrower(old: &Value, new: &Value, is_root: bool) -> bool {
    let is_open = |schema: &Value| schema[KEEPS_UNKNOWN] == true || !schema["additionalProperties"].is_null();
    let mut fields = old["properties"].as_object().into_iter().flatten();
    let loses = |(name, old): (&String, &Value)| match treatment(new, name) {
        _ if is_root && is_safe_at_root(name) => false,
        Treatment::Described(new) => is_narrower(old, new, false),
        Treatment::Kept => false,
        Treatment::Pruned => true,
    };
    let below = |name| old[name].is_object() && new[name].is_object() && is_narrower(&old[name], &new[name], false);
    (is_open(old) && (!is_open(new) || old["properties"] != new["properties"]))
        || fields.any(loses)
        || below("items")
        || below("additionalProperties")
}

/// The paths of the fields that `object` would lose when its CRD changes from `old` to `new`. A field that only holds its
/// old default does not count, and neither does one whose pointer `is_given_up`.
pub fn pruned_fields(old: &Value, new: &Value, object: &Value, is_given_up: impl Fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    schemas(old, new).into_iter().for_each(|(old, new)| search(old, new, object, "", &mut found));
    found.sort();
    found.dedup();
    found.iter().filter(|pointer| !is_given_up(pointer)).map(|pointer| path_text(object, pointer)).collect()
}

fn search(old: &Value, new: &Value, value: &Value, pointer: &str, found: &mut Vec<String>) {
    for (index, item) in value.as_array().filter(|_| new["items"].is_object()).into_iter().flatten().enumerate() {
        search(&old["items"], &new["items"], item, &format!("{pointer}/{index}"), found);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let before = if let Treatment::Described(schema) = treatment(old, name) { schema } else { &Value::Null };
        match treatment(new, name) {
            _ if pointer.is_empty() && is_safe_at_root(name) => {}
            Treatment::Described(schema) => search(before, schema, field, &davit_marks::child(pointer, name), found),
            Treatment::Pruned if !is_default(before, field) => found.push(davit_marks::child(pointer, name)),
            Treatment::Pruned | Treatment::Kept => {}
        }
    }
}

fn is_default(schema: &Value, value: &Value) -> bool {
    let has_only_defaults = |fields: &serde_json::Map<_, _>| {
        fields.iter().all(|(name, field)| is_default(&schema["properties"][name], field))
    };
    schema["default"] == *value || value.as_object().is_some_and(has_only_defaults)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(spec: &Value) -> Value {
        let schema = json!({"properties": {"spec": spec}});
        json!({"spec": {"versions": [{"name": "v1", "storage": true, "schema": {"openAPIV3Schema": schema}}]}})
    }

    #[test]
    fn a_field_is_lost_if_the_server_prunes_it_and_someone_has_set_it() {
        let with = |fields| json!({"properties": fields});
        let (both, one, open) = (with(json!({"a": {}, "b": {}})), with(json!({"a": {}})), json!({KEEPS_UNKNOWN: true}));
        let list = |item: &Value| with(json!({"all": {"items": item}}));
        let map = |item: &Value| json!({"additionalProperties": item});
        let used = json!({"a": 1, "b": 2});
        for (old, new, spec, may, lost) in [
            (&both, &one, &used, true, "spec.b"),
            (&both, &one, &json!({"a": 1}), true, ""),
            (&one, &both, &json!({"a": 1}), false, ""),
            (&both, &open, &used, false, ""),
            (&open, &one, &used, true, "spec.b"),
            (&with(json!({"a": {}, "b": {"default": 2}})), &one, &used, true, ""),
            (&list(&both), &list(&one), &json!({"all": [{"a": 1}, used]}), true, "spec.all[1].b"),
            (&map(&both), &map(&one), &json!({"x": used}), true, "spec.x.b"),
            (&map(&both), &map(&both), &json!({"x": used}), false, ""),
        ] {
            let (old, new, object) = (crd(old), crd(new), json!({"spec": spec, "status": {"phase": "Ready"}}));
            assert_eq!(
                (may_prune(&old, &new), pruned_fields(&old, &new, &object, |_| false).join(" ")),
                (may, lost.into()),
                "{new}"
            );
        }
    }
}
