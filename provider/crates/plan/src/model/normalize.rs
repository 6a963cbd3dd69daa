//! Turns a manifest into the form that server-side apply accepts, with the effect that Helm 3 would have given it.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_marks::{Marked, Marks, child};
use serde_json::{Value, json};

use crate::model::key::{Key, items, text};
use crate::model::kinds;

const SERVER_METADATA: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];
/// Go decodes a null in a map of strings as the empty string, so there the key stays.
const STRING_MAPS: [&str; 6] = ["annotations", "data", "labels", "matchLabels", "nodeSelector", "stringData"];
const POD_SPECS: [&str; 4] = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/template/spec"];

/// Normalizes `manifest` in place and returns warnings. Doing so twice changes nothing more.
pub fn normalize(manifest: &mut Marked) -> Vec<String> {
    let key = Key::of(&manifest.value);
    let mut warnings = Vec::new();
    for field in SERVER_METADATA {
        manifest.remove_at(&child("/metadata", field));
    }
    if !kinds::is_built_in(&key.group) {
        // A null can mean something in a custom resource, but not in its metadata.
        drop_nulls(manifest, "/metadata");
        return warnings;
    }
    manifest.remove_at("/status");
    drop_nulls(manifest, "");
    if key.is("", "Secret") {
        fold_string_data(manifest);
    }
    if key.is("rbac.authorization.k8s.io", "ClusterRole") && manifest.value.get("aggregationRule").is_some() {
        manifest.remove_at("/rules");
    }
    for spec in POD_SPECS {
        for list in ["containers", "initContainers"] {
            for index in 0..items(&manifest.value, &format!("{spec}/{list}")).len() {
                let container = format!("{spec}/{list}/{index}");
                merge_repeated_env(manifest, &container, &mut warnings);
                drop_repeated_ports(manifest, &container, &mut warnings);
            }
        }
    }
    warnings
}

pub fn drop_nulls(manifest: &mut Marked, root: &str) {
    let mut nulls = Vec::new();
    if let Some(value) = manifest.value.pointer_mut(root) {
        find_nulls(value, &mut root.to_owned(), false, &mut nulls);
    }
    // Backwards, so that a removed list item does not move those still to be removed.
    nulls.iter().rev().for_each(|pointer| manifest.remove_at(pointer));
}

fn find_nulls(value: &mut Value, pointer: &mut String, holds_strings: bool, nulls: &mut Vec<String>) {
    let mut visit = |step: &str, part: &mut Value, holds_strings_below: bool, is_string: bool| match part {
        Value::Null if is_string => *part = "".into(),
        Value::Null => nulls.push(child(pointer, step)),
        Value::Array(_) | Value::Object(_) => {
            let length = pointer.len();
            pointer.push_str(&child("", step));
            find_nulls(part, pointer, holds_strings_below, nulls);
            pointer.truncate(length);
        }
        _ => {}
    };
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                // A schema's properties may bear any name, and are no maps of strings.
                if name != "openAPIV3Schema" {
                    visit(name, field, STRING_MAPS.contains(&name.as_str()), holds_strings);
                }
            }
        }
        Value::Array(list) => {
            let of_strings = list.iter().any(Value::is_string);
            for (index, item) in list.iter_mut().enumerate() {
                visit(&index.to_string(), item, false, of_strings);
            }
        }
        _ => {}
    }
}

/// The server does not store `stringData`, so apply could neither track nor remove its keys.
fn fold_string_data(secret: &mut Marked) {
    let plain = secret.value.get("stringData").and_then(Value::as_object);
    let is_foldable = plain.is_some_and(|fields| fields.values().all(Value::is_string))
        && secret.value.get("data").is_none_or(Value::is_object);
    if is_foldable && let Some(plain) = secret.remove("stringData") {
        for (name, text) in plain.value.as_object().into_iter().flatten() {
            secret.value["data"][name] = STANDARD.encode(text.as_str().unwrap_or_default()).into();
            secret.mark(child("/data", name), plain.at(&child("", name)));
        }
    }
    hide_secret_data(secret);
}

/// Marks each value of a Secret, and leaves its keys readable.
pub fn hide_secret_data(secret: &mut Marked) {
    if !Key::of(&secret.value).is("", "Secret") {
        return;
    }
    for field in ["/data", "/stringData"] {
        match secret.value.pointer(field) {
            Some(Value::Object(fields)) => {
                let places: Vec<_> = fields.keys().map(|name| child(field, name)).collect();
                places.into_iter().for_each(|place| secret.mark(place, Marks::SECRET));
            }
            Some(_) => secret.mark(field, Marks::SECRET),
            None => {}
        }
    }
}

/// The kubelet lets the last entry of a name win, and expands `$(NAME)` with the entries before it.
fn merge_repeated_env(manifest: &mut Marked, container: &str, warnings: &mut Vec<String>) {
    let list = format!("{container}/env");
    let mut index = 0;
    while let Some(entry) = items(&manifest.value, &list).get(index).cloned() {
        let (env, name) = (items(&manifest.value, &list), text(&entry, "/name"));
        // An entry without a name is the server's to refuse.
        let repeats = |later: &usize| !name.is_empty() && text(&env[*later], "/name") == name;
        let Some(next) = (index + 1..env.len()).find(repeats) else {
            index += 1;
            continue;
        };
        let reference = format!("$({name})");
        let readers: Vec<_> = (index + 1..=next).filter(|at| text(&env[*at], "/value").contains(&reference)).collect();
        let container_name = text(&manifest.value, &format!("{container}/name"));
        warnings.push(format!("container {container_name} sets {name} more than once; the last value wins"));
        // A value cannot be written in if it comes from elsewhere, or refers to a name that is set before a reader.
        // Its readers then get it under another name.
        let is_read = |other: &Value| {
            text(&entry, "/value").split("$$").any(|part| part.contains(&format!("$({})", text(other, "/name"))))
        };
        let must_stay = |last: &usize| entry.get("valueFrom").is_some() || env[index + 1..*last].iter().any(is_read);
        let alias = readers.last().is_some_and(must_stay).then(|| format!("{name}_{index}"));
        let earlier = alias.as_ref().map_or_else(|| text(&entry, "/value").to_owned(), |alias| format!("$({alias})"));
        let marks = manifest.within(&format!("{list}/{index}/value"));
        for reader in readers {
            let place = format!("{list}/{reader}/value");
            let parts: Vec<_> =
                text(&manifest.value, &place).split("$$").map(|part| part.replace(&reference, &earlier)).collect();
            set(&mut manifest.value, &place, json!(parts.join("$$")));
            manifest.mark(place, marks);
        }
        match alias {
            Some(alias) => set(&mut manifest.value, &format!("{list}/{index}/name"), json!(alias)),
            None => manifest.remove_at(&format!("{list}/{index}")),
        }
    }
}

fn drop_repeated_ports(manifest: &mut Marked, container: &str, warnings: &mut Vec<String>) {
    let list = format!("{container}/ports");
    let identity =
        |port: &Value| (port["containerPort"].clone(), port["protocol"].as_str().unwrap_or("TCP").to_owned());
    for index in (0..items(&manifest.value, &list).len()).rev() {
        let ports = items(&manifest.value, &list);
        let port = &ports[index];
        let Some(first) = ports[..index].iter().position(|other| identity(other) == identity(port)) else { continue };
        // Two names for one port are both in use. Such a list goes to the server whole, without apply.
        if port.get("name").is_some_and(|name| ports[first].get("name") != Some(name)) {
            continue;
        }
        let name = text(&manifest.value, &format!("{container}/name"));
        warnings.push(format!("container {name} lists port {} more than once", port["containerPort"]));
        manifest.remove_at(&format!("{list}/{index}"));
    }
}

fn set(value: &mut Value, pointer: &str, new: Value) {
    if let Some(place) = value.pointer_mut(pointer) {
        *place = new;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalized(value: Value) -> Marked {
        let mut manifest = Marked::from(value);
        normalize(&mut manifest);
        let mut again = manifest.clone();
        assert!(normalize(&mut again).is_empty() && again == manifest);
        manifest
    }

    fn env_of(env: Value) -> Value {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "c", "env": env}]}});
        normalized(pod).value["spec"]["containers"][0]["env"].clone()
    }

    #[test]
    fn the_last_env_entry_wins_and_references_keep_their_meaning() {
        let env = json!([
            {"name": "A", "value": "1"},
            {"name": "B", "value": "$(A) $$(A)"},
            {"name": "A", "value": "$(A):2"},
        ]);
        assert_eq!(env_of(env), json!([{"name": "B", "value": "1 $$(A)"}, {"name": "A", "value": "1:2"}]));
        let env = json!([{"name": "A", "valueFrom": {}}, {"name": "A", "value": "$(A)!"}]);
        assert_eq!(env_of(env), json!([{"name": "A_0", "valueFrom": {}}, {"name": "A", "value": "$(A_0)!"}]));
    }

    #[test]
    fn a_reference_does_not_move_past_the_entry_that_it_names() {
        let env = |first| json!([{"name": first, "value": "$(B)"}, {"name": "B", "value": "1"}, {"name": "A", "value": format!("$({first})")}]);
        assert_eq!(env_of(env("A")), env("A_0"));
    }

    #[test]
    fn env_entries_without_a_name_are_left_as_they_are() {
        let env = json!([{"valueFrom": {}}, {"value": "$$()"}]);
        assert_eq!(env_of(env.clone()), env);
    }

    #[test]
    fn string_data_becomes_secret_data() {
        let secret = normalized(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "x", "b": null}}));
        assert_eq!(secret.value, json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "eA==", "b": ""}}));
        assert_eq!(secret.at("/data/a"), Marks::SECRET);
    }

    #[test]
    fn nulls_go_from_built_in_kinds_and_stay_in_custom_resources() {
        let spec = json!({"a": null, "b": [null, {"c": null}]});
        let service = normalized(json!({"apiVersion": "v1", "kind": "Service", "spec": spec}));
        assert_eq!(service.value["spec"], json!({"b": [{}]}));
        let custom = normalized(json!({"apiVersion": "x.io/v1", "metadata": {"labels": null}, "spec": spec}));
        assert_eq!(custom.value, json!({"apiVersion": "x.io/v1", "metadata": {}, "spec": spec}));
    }
}
