//! The fields of live objects that a chart hands on to other resources.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks, child};
use davit_schema::ExportRule;
use serde_json::Value;

use crate::model::error::{ErrorKind, Result};
use crate::model::key::Key;
use crate::model::pin::decoded;
use crate::model::revision::Revision;
use crate::model::selector::{FieldPath, Selector};

#[derive(Clone)]
pub struct Export {
    pub name: String,
    pub key: Key,
    pub api_version: String,
    pub is_in_chart: bool,
    pub is_secret: bool,
    pub path: String,
    steps: Vec<String>,
}

/// Finds the object of each rule. Fails for one that names none or several.
pub fn resolve(rules: &BTreeMap<String, ExportRule>, revision: &Revision, namespace: &str) -> Result<Vec<Export>> {
    let resolve = |(name, rule): (&String, &ExportRule)| {
        Export::new(name, rule, revision, namespace)
            .map_err(|problem| ErrorKind::Input.error(format_args!("exports: {name}: {problem}")))
    };
    rules.iter().map(resolve).collect()
}

impl Export {
    fn new(name: &str, rule: &ExportRule, revision: &Revision, namespace: &str) -> Result<Self, String> {
        let (selector, FieldPath(mut steps)) = (Selector::parse(&rule.object)?, FieldPath::parse(&rule.path)?);
        if steps.iter().any(|step| step == "*") {
            return Err(format!("the path {} must name one field", rule.path));
        }
        let hooks = revision.hooks.iter().map(|hook| &hook.object);
        let all = revision.sent_objects().chain(hooks).filter(|object| selector.matches(&object.key));
        let matching: Vec<_> =
            all.map(|object| (&object.key, object)).collect::<BTreeMap<_, _>>().into_values().collect();
        let (key, api_version) = match (&matching[..], &rule.api_version, &selector.name) {
            ([object], ..) => (object.key.clone(), object.api_version().to_owned()),
            ([], Some(api_version), Some(name)) if !name.contains('*') => {
                let (kind, namespace) = (
                    selector.kind.split('.').next().unwrap_or_default(),
                    selector.namespace.as_deref().unwrap_or(namespace),
                );
                (Key::new(api_version, kind, namespace, name), api_version.clone())
            }
            ([], ..) => {
                return Err(format!(
                    "the chart holds no {}. For an object outside the chart, give its `apiVersion`",
                    rule.object
                ));
            }
            (several, ..) => {
                return Err(format!("{} matches {} objects, and must match one", rule.object, several.len()));
            }
        };
        if key.is("", "Secret") && steps.first().is_some_and(|first| first == "stringData") {
            steps[0] = "data".into();
        }
        let pointer = steps.iter().fold(String::new(), |pointer, step| child(&pointer, step));
        // A controller may echo a secret in any field that the chart does not set.
        let is_secret = key.is("", "Secret")
            || matching.first().is_some_and(|object| {
                let manifest = &object.manifest;
                manifest
                    .within(if manifest.value.pointer(&pointer).is_some() { &pointer } else { "" })
                    .has(Marks::HIDDEN)
            });
        Ok(Self {
            name: name.into(),
            key,
            api_version,
            is_in_chart: !matching.is_empty(),
            is_secret,
            path: rule.path.clone(),
            steps,
        })
    }

    /// Whether two manifests give the field one value. If they do not set it, the server keeps it as long as the object
    /// `stays` and the part that holds the field is the same.
    pub fn is_same_in(&self, old: &Value, new: &Marked, stays: bool) -> bool {
        let is_known = |steps: &[String]| {
            let pointers = steps.iter().scan(String::new(), |pointer, step| {
                *pointer = child(pointer, step);
                Some(pointer.clone())
            });
            let pointer =
                pointers.take_while(|pointer| new.value.pointer(pointer).is_some()).last().unwrap_or_default();
            !new.within(&pointer).has(Marks::UNKNOWN | Marks::VOLATILE)
        };
        let is_same = |steps: &[String]| {
            find(&new.value, steps).is_some_and(|it| Some(it) == find(old, steps)) && is_known(steps)
        };
        is_same(&self.steps) || (stays && is_same(&self.steps[..1]))
    }

    /// The field as text, or what keeps it from being read.
    pub fn read(&self, live: &Value) -> Result<String, &'static str> {
        let value = find(live, &self.steps).filter(|value| !value.is_null()).ok_or("it has no such field")?;
        let is_encoded = self.key.is("", "Secret") && self.steps.first().is_some_and(|first| first == "data");
        let text = |text: &str| {
            if is_encoded { decoded(text).ok_or("the field is not UTF-8 text") } else { Ok(text.to_owned()) }
        };
        match value {
            Value::String(value) => text(value),
            Value::Object(data) if is_encoded => {
                let entries = data
                    .iter()
                    .map(|(name, value)| Ok((name.clone(), text(value.as_str().unwrap_or_default())?.into())));
                Ok(Value::Object(entries.collect::<Result<_, &str>>()?).to_string())
            }
            other => Ok(other.to_string()),
        }
    }
}

/// A key may hold dots, as in `data.tls.crt`.
fn find<'a>(value: &'a Value, steps: &[String]) -> Option<&'a Value> {
    match (value, steps) {
        (_, []) => Some(value),
        (Value::Array(items), [index, rest @ ..]) => find(items.get(index.parse::<usize>().ok()?)?, rest),
        _ => (1..=steps.len()).find_map(|length| find(value.get(steps[..length].join("."))?, &steps[length..])),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::object::Object;

    #[test]
    fn a_field_of_one_object_is_read_as_text() {
        let object = |kind, name| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": {"tls.crt": "YQ==", "raw": "/w=="}, "ports": [80]});
        let all = [object("Secret", "a"), object("ConfigMap", "a"), object("ConfigMap", "b")];
        let objects = all.iter().map(|it| Object::new(it.clone().into(), "t").unwrap()).collect();
        let revision = Revision { objects, ..Revision::default() };
        let table = [
            ("Secret", "data.tls.crt", "a, secret"),
            ("Secret/a", r#"stringData["tls.crt"]"#, "a, secret"),
            ("ConfigMap/a", "data.tls.crt", "YQ=="),
            ("ConfigMap/a", "ports[0]", "80"),
            ("ConfigMap/a", "ports", "[80]"),
            ("Secret", "data.raw", "the field is not UTF-8 text, secret"),
            ("ConfigMap/a", "data.absent", "it has no such field"),
            ("ConfigMap", "data", "ConfigMap matches 2 objects, and must match one"),
            (
                "Service/a",
                "spec",
                "the chart holds no Service/a. For an object outside the chart, give its `apiVersion`",
            ),
        ];
        for (selector, path, expected) in table {
            let rule = ExportRule { object: selector.into(), path: path.into(), api_version: None };
            let found = Export::new("x", &rule, &revision, "shop").map(|export| {
                export.read(&all[0]).unwrap_or_else(String::from) + if export.is_secret { ", secret" } else { "" }
            });
            assert_eq!(found.unwrap_or_else(|problem| problem), expected);
        }
    }
}
