//! The texts that stand for secrets, and the check that none of them comes back as an input.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

pub const PLACEHOLDER: &str = "(sensitive)";
pub const DRIFTED: &str = "(sensitive, changed in the cluster)";

/// The last form is that of a text which is too long to show.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let forms =
        r"\(sensitive(?:, set in revision [0-9]+|, changed in the cluster)?\)|^\([0-9]+ bytes, digest [0-9a-f]{32}\)$";
    Regex::new(forms).expect("the pattern is valid")
});

/// The placeholder of a secret that last changed in the revision `since`, if it ever has.
pub fn dated(since: Option<u32>) -> String {
    since.map_or_else(|| PLACEHOLDER.into(), |revision| format!("(sensitive, set in revision {revision})"))
}

/// `text` with as many spaces in place of each placeholder.
pub fn blanked(text: &str) -> String {
    ANY.replace_all(text, |found: &Captures| " ".repeat(found[0].len())).into_owned()
}

/// Says where `value` holds a placeholder, if it does.
pub fn find_placeholder(value: &Value) -> Option<String> {
    let (path, found) = search(value)?;
    let place = if path.is_empty() { "it".into() } else { format!("the value at {}", path.trim_start_matches('.')) };
    Some(format!("{place} holds {found:?}, which is davit's placeholder for text that it does not show"))
}

fn search(value: &Value) -> Option<(String, &str)> {
    match value {
        Value::String(text) => Some((String::new(), ANY.find(text)?.as_str())),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| search(item).map(|(path, found)| (format!("[{index}]{path}"), found))),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| {
                // The prose of a schema may well call a field "(sensitive)", so only its stand-in counts.
                if name == "openAPIV3Schema" {
                    let stand_in = field["description"].as_str().filter(|text| text.starts_with("(schema, digest "));
                    return Some((format!(".{name}"), stand_in?));
                }
                let (path, found) =
                    ANY.find(name).map(|found| (String::new(), found.as_str())).or_else(|| search(field))?;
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
            (json!({"a": "(sensitive data follows)"}), None),
            (json!({"openAPIV3Schema": {"description": "The password (sensitive)"}}), None),
        ] {
            assert_eq!(search(&value).map(|(path, _)| path[1..].to_owned()).as_deref(), place);
        }
    }
}
