//! Edits that make the server take an object without changing what it means.

use davit_marks::Marked;
use serde_json::Value;

use davit_plan::model::key::{items, text};
use davit_plan::model::normalize::drop_nulls;

const UNDECLARED: &str = ": field not declared in schema";

/// Removes what `complaint` objects to and a client-side write would have dropped. `None` if there is nothing.
pub fn mend(object: &mut Value, complaint: &str) -> Option<Vec<String>> {
    let mut warnings = Vec::new();
    for line in complaint.lines() {
        let Some((before, _)) = line.split_once(UNDECLARED) else { continue };
        let path = before.split_once("): ").map_or(before, |(_, path)| path).trim();
        if remove_field(object, path) {
            warnings.push(format!("unknown field {} is left out", path.trim_start_matches('.')));
        }
    }
    if !warnings.is_empty() {
        return Some(warnings);
    }
    let mut without_nulls = Marked::from(complaint.contains("null").then(|| object.clone())?);
    drop_nulls(&mut without_nulls, "");
    (without_nulls.value != *object).then(|| {
        *object = without_nulls.value;
        warnings
    })
}

/// Follows a path such as `.spec.containers[name="a"].colour`. A field that one list item may not have, none may.
fn remove_field(value: &mut Value, path: &str) -> bool {
    match value {
        Value::Array(items) => {
            let ends = path.match_indices(']').map(|(at, _)| &path[at + 1..]);
            let Some(rest) = ends.into_iter().find(|rest| rest.starts_with(['.', '['])) else { return false };
            items.iter_mut().filter_map(|item| remove_field(item, rest).then_some(())).count() > 0
        }
        Value::Object(fields) => {
            let Some(path) = path.strip_prefix('.') else { return false };
            // A key may hold dots, so the object says where each one ends.
            let descend = |(name, field): (&String, &mut Value)| {
                path.strip_prefix(name.as_str()).is_some_and(|rest| remove_field(field, rest))
            };
            fields.remove(path).is_some() || fields.iter_mut().any(descend)
        }
        _ => false,
    }
}

/// Adds to `crd` the versions that it lacks and that objects are stored in. Returns their names.
pub fn keep_stored_versions(crd: &mut Value, live: &Value) -> Vec<String> {
    let is_stored = |version: &&Value| items(live, "/status/storedVersions").contains(&version["name"]);
    let Some(versions) = crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut) else { return Vec::new() };
    let mut kept = Vec::new();
    for old in items(live, "/spec/versions").iter().filter(is_stored) {
        if !versions.iter().any(|version| version["name"] == old["name"]) {
            let mut old = old.clone();
            old["storage"] = false.into();
            kept.push(text(&old, "/name").to_owned());
            versions.push(old);
        }
    }
    kept
}

/// `live` with the content of `wanted` in place of its own. Others' labels and annotations stay.
pub fn written_over(mut live: Value, wanted: &Value) -> Value {
    for (name, field) in wanted.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata") {
        live[name] = field.clone();
    }
    for map in ["labels", "annotations"] {
        for (name, text) in wanted["metadata"][map].as_object().into_iter().flatten() {
            live["metadata"][map][name] = text.clone();
        }
    }
    live
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn undeclared_fields_are_removed_and_named() {
        let mut object = json!({"spec": {"a.b": {"x": 1}, "containers": [{"name": "c]", "colour": 1}, {"colour": 2}]}});
        let complaint = "failed to create typed patch object (n/o; apps/v1, Kind=Deployment): errors:\n  \
            .spec.containers[name=\"c]\"].colour: field not declared in schema\n  .spec.a.b.x: field not declared in schema";
        assert_eq!(mend(&mut object, complaint).unwrap().len(), 2);
        assert_eq!(object, json!({"spec": {"a.b": {}, "containers": [{"name": "c]"}, {}]}}));
        assert_eq!(mend(&mut object, complaint), None);
    }

    #[test]
    fn a_stored_version_is_never_dropped() {
        let versions = json!([{"name": "v0"}, {"name": "v1", "storage": true}]);
        let live = json!({"spec": {"versions": versions}, "status": {"storedVersions": ["v1"]}});
        let mut crd = json!({"spec": {"versions": [{"name": "v2", "storage": true}]}});
        assert_eq!(keep_stored_versions(&mut crd, &live), ["v1"]);
        assert_eq!(crd["spec"]["versions"][1], json!({"name": "v1", "storage": false}));
    }
}
