//! Guesses from their keys which values are secret, for an engine that does not say.

use davit_marks::{Marked, Marks, child};
use serde_json::{Map, Value};

/// Endings of keys under which everything is secret.
const HOLDERS: [&str; 10] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "pwd",
    "token",
    "tokens",
    "credentials",
    "dsn",
    "connectionstring",
];
/// Endings of keys that are secret if they hold a scalar. Over a map they mostly head settings.
const SCALARS: [&str; 3] = ["key", "secret", "pass"];
/// Parts of keys that name a Secret or a label, and hold no secret themselves.
const REFERENCES: [&str; 7] = ["existing", "topology", "pullsecret", "tlssecret", "publickey", "labelkey", "bypass"];
/// Beside one of these, `key` belongs to a toleration, a selector or a reference to a Secret.
const BESIDE_PLAIN_KEY: [&str; 5] = ["operator", "effect", "name", "path", "secretName"];

/// Marks the values whose keys are named like a password, a token or a key.
pub fn mark_by_name(values: &mut Marked) {
    let mut found = Vec::new();
    search(&values.value, "", false, &mut found);
    found.into_iter().for_each(|pointer| values.mark(pointer, Marks::SECRET));
}

/// Just the secret values of a values file, marked, to be merged over it.
pub fn secrets_of(document: Value) -> Marked {
    let mut values = Marked::from(document);
    mark_by_name(&mut values);
    values.value = only_marked(&values, &values.value, "");
    values
}

fn only_marked(values: &Marked, value: &Value, pointer: &str) -> Value {
    // Lists are not merged, so one that holds a secret comes whole.
    let Some(fields) = value.as_object() else { return value.clone() };
    let kept = fields
        .iter()
        .map(|(name, field)| (name, field, child(pointer, name)))
        .filter(|(_, _, place)| !values.within(place).is_empty());
    Value::Object(kept.map(|(name, field, place)| (name.clone(), only_marked(values, field, &place))).collect())
}

fn search(value: &Value, pointer: &str, is_secret: bool, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_secret = (is_secret && !is_setting(name)) || is_named_secret(name, field, fields);
                search(field, &child(pointer, name), is_secret, found);
            }
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| search(item, &format!("{pointer}/{index}"), is_secret, found)),
        Value::String(text) if is_secret && !text.is_empty() => found.push(pointer.into()),
        Value::Number(_) if is_secret => found.push(pointer.into()),
        _ => {}
    }
}

fn is_named_secret(name: &str, field: &Value, siblings: &Map<String, Value>) -> bool {
    // An entry of an `env` list is named by its sibling.
    let (name, is_entry) = match siblings.get("name").and_then(Value::as_str) {
        Some(entry) if name == "value" => (letters(entry), true),
        _ => (letters(name), false),
    };
    let is_plain_key =
        name == "key" && !is_entry && BESIDE_PLAIN_KEY.iter().any(|sibling| siblings.contains_key(*sibling));
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    !is_plain_key
        && !is_reference(&name)
        && (ends_in(&HOLDERS) || (ends_in(&SCALARS) && !field.is_object() && !field.is_array()))
}

fn is_setting(name: &str) -> bool {
    let name = letters(name);
    is_reference(&name) || matches!(name.as_str(), "name" | "secretname" | "namespace" | "annotations" | "labels")
}

/// `name` is in lower-case letters.
pub(crate) fn is_reference(name: &str) -> bool {
    REFERENCES.iter().any(|part| name.contains(part))
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_found_and_references_are_not() {
        let secrets = secrets_of(json!({
            "auth": {"rootPassword": "a", "existingSecret": "b", "api_key": "c", "emptyToken": "", "user": "d"},
            "env": [{"name": "DB_PASSWORD", "value": "e"}, {"name": "MODE", "value": "f"}],
            "tls": {"key": "g"},
            "token": {"name": "h", "value": "i", "create": true},
            "tolerations": [{"key": "j", "operator": "Exists"}],
            "topologyKey": "k",
        }));
        let marked: Vec<_> = secrets.marks.keys().collect();
        assert_eq!(marked, ["/auth/api_key", "/auth/rootPassword", "/env/0/value", "/tls/key", "/token/value"]);
        assert_eq!(secrets.value["auth"], json!({"rootPassword": "a", "api_key": "c"}));
        assert_eq!(secrets.value["env"].as_array().map(Vec::len), Some(2));
    }
}
