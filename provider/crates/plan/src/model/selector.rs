//! How inputs name objects and fields.

use davit_marks::{Marked, Marks, child, contains, segments};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::key::Key;

/// `*`, `Kind`, `Kind/name` or `Kind/namespace/name`. A kind may carry its group, and a name may hold `*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Selector {
    pub fn every() -> Self {
        Self { kind: "*".into(), namespace: None, name: None }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [kind] => (kind, None, None),
            [kind, name] => (kind, None, Some(name)),
            [kind, namespace, name] => (kind, Some(namespace), Some(name)),
            _ => ("", None, None),
        };
        if kind.is_empty() || name == Some("") {
            return Err(format!("{text:?} is not of the form Kind, Kind/name or *"));
        }
        Ok(Self { kind: kind.into(), namespace: namespace.map(Into::into), name: name.map(Into::into) })
    }

    pub fn matches(&self, key: &Key) -> bool {
        let (kind, group) = self.kind.split_once('.').unwrap_or((&self.kind, &key.group));
        (kind == "*" || kind.eq_ignore_ascii_case(&key.kind))
            && group == key.group
            && self.namespace.as_ref().is_none_or(|namespace| glob(namespace, &key.namespace))
            && self.name.as_ref().is_none_or(|name| glob(name, &key.name))
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// A path such as `spec.containers[*].image` or `metadata.annotations["a.b/c"]`. `*` stands for any key or index.
/// As in Pulumi's property paths, `\"` is a quote in a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldPath(pub Vec<String>);

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a path such as spec.replicas or metadata.annotations[\"a.b/c\"]");
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            rest = rest.strip_prefix('.').unwrap_or(rest);
            let (step, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
                let mut ends = quoted.match_indices("\"]").map(|(end, _)| end);
                let end = ends.find(|end| !quoted[..*end].ends_with('\\')).ok_or_else(invalid)?;
                (&quoted[..end], &quoted[end + 2..])
            } else if let Some(index) = rest.strip_prefix('[') {
                index.split_once(']').ok_or_else(invalid)?
            } else {
                rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
            };
            if step.is_empty() {
                return Err(invalid());
            }
            steps.push(step.replace("\\\"", "\""));
            rest = after;
        }
        if steps.is_empty() { Err(invalid()) } else { Ok(Self(steps)) }
    }

    /// Whether the field at `pointer` is this one or lies below it.
    pub fn covers(&self, pointer: &str) -> bool {
        let mut walked = segments(pointer);
        self.0.iter().all(|step| walked.next().is_some_and(|segment| step == "*" || *step == segment))
    }
}

/// The paths of the rules whose selector matches `key`.
pub fn fields_for(rules: &[(Selector, FieldPath)], key: &Key) -> Vec<FieldPath> {
    rules.iter().filter(|(selector, _)| selector.matches(key)).map(|(_, path)| path.clone()).collect()
}

/// `pointer` up to the first hidden part of `manifest`, since the keys of a hidden map are as secret as its values.
pub fn shown_pointer<'a>(manifest: &'a Marked, pointer: &'a str) -> &'a str {
    manifest.outermost(Marks::HIDDEN).find(|hidden| contains(hidden, pointer)).unwrap_or(pointer)
}

/// The paths to fields of `manifest` as a message or a state may hold them.
pub fn shown_paths<'a>(manifest: &'a Marked, pointers: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let paths = pointers.into_iter().map(|pointer| path_text(&manifest.value, shown_pointer(manifest, pointer)));
    let mut paths: Vec<_> = paths.collect();
    paths.dedup();
    paths
}

/// Writes a JSON pointer into `value` the way people write paths.
pub fn path_text(value: &Value, pointer: &str) -> String {
    let (mut path, mut walked) = (String::new(), String::new());
    for segment in segments(pointer) {
        if value.pointer(&walked).is_some_and(Value::is_array) {
            path += &format!("[{segment}]");
        } else if segment.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            path += &format!("{}{segment}", if path.is_empty() { "" } else { "." });
        } else {
            path += &format!("[\"{}\"]", segment.replace('"', "\\\""));
        }
        walked = child(&walked, &segment);
    }
    path
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shown_path_ends_where_a_secret_starts() {
        for (place, marks, expected) in [
            ("/data", Marks::SECRET, &["data"][..]),
            ("/data", Marks::GENERATED, &["data"]),
            ("/data", Marks::VOLATILE, &["data.a", "data.b"]),
            ("/data/a", Marks::SECRET, &["data.a", "data.b"]),
            ("/dat", Marks::SECRET, &["data.a", "data.b"]),
        ] {
            let mut manifest = Marked::from(json!({"data": {"a": 1, "b": 2}}));
            manifest.mark(place, marks);
            assert_eq!(shown_paths(&manifest, ["/data/a", "/data/b"]), expected, "{place}");
        }
    }

    #[test]
    fn selectors_match_by_kind_group_namespace_and_name() {
        let key = Key::new("apps/v1", "Deployment", "shop", "web-api");
        let matches = |text| Selector::parse(text).unwrap().matches(&key);
        for text in ["*", "deployment", "Deployment.apps/web-api", "Deployment/web-*", "*/shop/*-a*i"] {
            assert!(matches(text), "{text}");
        }
        for text in ["Job", "Deployment.other", "Deployment/web", "Deployment/other/web-api"] {
            assert!(!matches(text), "{text}");
        }
        assert!(Selector::parse("Deployment/").is_err());
    }

    #[test]
    fn a_key_with_quotes_reads_back() {
        let text = path_text(&json!({}), r#"/a"]b/c"#);
        assert_eq!(text, r#"["a\"]b"].c"#);
        assert_eq!(FieldPath::parse(&text).unwrap().0, [r#"a"]b"#, "c"]);
    }

    #[test]
    fn paths_cover_what_is_below_them() {
        let path = FieldPath::parse(r#"hooks[*].labels["a.b/c"]"#).unwrap();
        assert!(path.covers("/hooks/3/labels/a.b~1c/deeper"));
        assert!(!path.covers("/hooks/3/labels"));
        assert!(FieldPath::parse("a..b").is_err());
        assert_eq!(path_text(&json!({"a": [{"b.c": 1}]}), "/a/0/b.c"), r#"a[0]["b.c"]"#);
    }
}
