//! Finds known secrets in text that others wrote: server errors, events, pod logs, a program's complaints.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::{Marked, Marks};

/// A shorter secret would be found by chance in any text.
pub const SHORTEST_SECRET: usize = 4;
/// A log may quote one line of a key or a configuration file. Short lines are mostly syntax.
const SHORTEST_SECRET_LINE: usize = 12;

/// Secrets in each of their spellings: plain, in base64, escaped for JSON, and line by line.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Collects `texts`, and the hidden parts of `data`.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>, data: impl IntoIterator<Item = &'a Marked>) -> Self {
        let mut secrets = BTreeSet::new();
        texts.into_iter().for_each(|text| add_spellings(&mut secrets, text));
        for marked in data {
            for pointer in marked.outermost(Marks::HIDDEN) {
                // A random suffix in a name is no secret, and messages need the name.
                if pointer != "/metadata/name" || marked.at(pointer).has(Marks::SECRET) {
                    marked.value.pointer(pointer).into_iter().for_each(|part| add_leaves(&mut secrets, part));
                }
            }
        }
        let mut secrets: Vec<_> = secrets.into_iter().collect();
        // Longest first, so that a secret inside another does not leave the rest of that one readable.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// The text with `[secret]` in place of each secret.
    pub fn scrub(&self, text: &str) -> String {
        let found = self.0.iter().filter(|secret| text.contains(secret.as_str()));
        found.fold(text.to_owned(), |text, secret| text.replace(secret.as_str(), "[secret]"))
    }

    /// Whether the text quotes a secret.
    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret.as_str()))
    }
}

fn add_leaves(secrets: &mut BTreeSet<String>, value: &Value) {
    match value {
        Value::String(text) => add_spellings(secrets, text),
        Value::Number(number) => add_spellings(secrets, &number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| add_leaves(secrets, item)),
        Value::Object(fields) => fields.values().for_each(|field| add_leaves(secrets, field)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn add_spellings(secrets: &mut BTreeSet<String>, text: &str) {
    let decoded = STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    for plain in [Some(text), decoded.as_deref()].into_iter().flatten() {
        let trimmed = plain.trim();
        if trimmed.len() < SHORTEST_SECRET || matches!(trimmed, "true" | "false" | "null") {
            continue;
        }
        let quoted = Value::from(trimmed).to_string();
        secrets.extend([trimmed.to_owned(), quoted[1..quoted.len() - 1].to_owned(), STANDARD.encode(plain)]);
        secrets.extend(plain.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET_LINE).map(Into::into));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_removed_in_each_spelling() {
        let mut secret = Marked::from(json!({"data": {"a": STANDARD.encode("hunter\"2")}, "plain": "visible"}));
        secret.mark("/data", Marks::SECRET);
        let secrets = Secrets::new(["swordfish"], [&secret]);
        let log = format!(r#"hunter"2 "hunter\"2" {} visible"#, STANDARD.encode("swordfish"));
        assert_eq!(secrets.scrub(&log), r#"[secret] "[secret]" [secret] visible"#);
    }
}
