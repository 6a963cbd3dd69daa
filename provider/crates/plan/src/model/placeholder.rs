//! The texts that stand for secrets, and the check that none of them comes back as an input.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub const PLACEHOLDER: &str = "(sensitive)";
pub const DRIFTED: &str = "(sensitive, changed in the cluster)";

/// The second form is that of a text which is too long to show.
const OF_SECRETS: &str =
    r"\(sensitive(?:, set in revision [0-9]+|, changed in the cluster)?\)|^\([0-9]+ bytes, digest [0-9a-f]{32}\)$";
const OF_VALUES: &str = r#"\(values(?:\.[\w-]+|\[[0-9]+\]|\["(?:[^"\\]|\\.)*"\])*(?: in [^()\n]+)?\)"#;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{OF_SECRETS}|{OF_VALUES}")));
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| pattern(OF_VALUES));
/// A script or a comment in the values may well hold `max(values.a)`, so there a stand-in counts only as a whole text.
static IN_VALUES: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{OF_SECRETS}|^{OF_VALUES}$|\(set in revision [0-9]+\)$")));
static DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r" ?\(set in revision [0-9]+\)$"));

/// The placeholder of a secret that last changed in the revision `since`, if it ever has.
pub fn dated(since: Option<u32>) -> String {
    since.map_or_else(|| PLACEHOLDER.into(), |revision| format!("(sensitive, set in revision {revision})"))
}

/// `stand_in` with a note of the revision in which the text behind it last changed, if it ever has.
pub fn dated_stand_in(stand_in: &str, since: Option<u32>) -> String {
    match since {
        _ if stand_in == PLACEHOLDER => dated(since),
        Some(revision) if stand_in.ends_with('\n') => format!("{stand_in}(set in revision {revision})"),
        Some(revision) => format!("{stand_in} (set in revision {revision})"),
        None => stand_in.into(),
    }
}

/// What [`dated_stand_in`] was given.
pub fn undated(text: &str) -> &str {
    DATE.find(text).map_or(text, |date| &text[..date.start()])
}

/// The first placeholder in `text`.
pub fn found_in(text: &str) -> Option<&str> {
    ANY.find(text).map(|found| found.as_str())
}

/// The stand-ins of values in `text`, such as `(values.db.host)`.
pub fn stand_ins_in(text: &str) -> impl Iterator<Item = &str> {
    STAND_IN.find_iter(text).map(|found| found.as_str())
}

/// Says where an object holds a placeholder, if it does.
pub fn find_placeholder(object: &Value) -> Option<String> {
    describe(object, &ANY)
}

/// Says where a chart's input holds a placeholder, if it does.
pub fn find_placeholder_in_values(value: &Value) -> Option<String> {
    describe(value, &IN_VALUES)
}

fn describe(value: &Value, forms: &Regex) -> Option<String> {
    let (path, found) = search(value, forms)?;
    let place = if path.is_empty() { "it".into() } else { format!("the value at {}", path.trim_start_matches('.')) };
    Some(format!("{place} holds {found:?}, which is davit's placeholder for text that it does not show"))
}

fn search<'a>(value: &'a Value, forms: &Regex) -> Option<(String, &'a str)> {
    // Prose mentions Helm's files, and code calls a function on a variable of this name.
    let is_own = |text: &str, at: usize, found: &str| {
        matches!(found, "(values.yaml)" | "(values.yml)" | "(values.schema.json)")
            || ((found == "(values)" || (found.starts_with("(values") && text.contains('\n')))
                && text[..at].ends_with(char::is_alphanumeric))
    };
    let find =
        |text: &'a str| forms.find_iter(text).find(|it| !is_own(text, it.start(), it.as_str())).map(|it| it.as_str());
    match value {
        Value::String(text) => Some((String::new(), find(text)?)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| search(item, forms).map(|(path, found)| (format!("[{index}]{path}"), found))),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| {
                // The prose of a schema may well call a field "(sensitive)", so only its stand-in counts.
                if name == "openAPIV3Schema" {
                    let stand_in = field["description"].as_str().filter(|text| text.starts_with("(schema, digest "));
                    return Some((format!(".{name}"), stand_in?));
                }
                let (path, found) = find(name).map(|found| (String::new(), found)).or_else(|| search(field, forms))?;
                Some((format!(".{name}{path}"), found))
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_placeholder_is_found_whole_or_as_a_token() {
        for (value, place) in [
            (json!({"a": {"b": PLACEHOLDER}}), Some("a.b")),
            (json!({"a": [1, format!("db://app:{}@db", dated(Some(12)))]}), Some("a[1]")),
            (json!({"a": DRIFTED}), Some("a")),
            (json!({"a": {PLACEHOLDER: 1}}), Some("a.(sensitive)")),
            (json!({"openAPIV3Schema": {"description": "(schema, digest 0a1b)"}}), Some("openAPIV3Schema")),
            (json!({"a": "-Xmx(values.jvm[0][\"a.b\"] in prod.yaml)m"}), Some("a")),
            (json!({"a": "see the defaults (values.yaml), or len(values)"}), None),
            (json!({"a": "(sensitive data follows)"}), None),
            (json!({"openAPIV3Schema": {"description": "The password (sensitive)"}}), None),
        ] {
            assert_eq!(search(&value, &ANY).map(|(path, _)| path[1..].to_owned()).as_deref(), place);
        }
    }
}
