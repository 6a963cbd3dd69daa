//! What a step says while it runs, and the filter that keeps secrets out of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_marks::{Marked, Marks};
use serde_json::Value;

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What is being awaited. The next status replaces it.
    Status,
    Info,
    Warning,
}

type Sink = dyn Fn(Level, &str) + Send + Sync;

/// Where the messages of one step go.
#[derive(Clone)]
pub struct Report(Arc<Sink>);

impl Report {
    pub fn new(sink: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn silent() -> Self {
        Self::new(|_, _| {})
    }

    pub fn status(&self, text: impl AsRef<str>) {
        self.0(Level::Status, text.as_ref());
    }

    pub fn info(&self, text: impl AsRef<str>) {
        self.0(Level::Info, text.as_ref());
    }

    pub fn warning(&self, text: impl AsRef<str>) {
        self.0(Level::Warning, text.as_ref());
    }

    /// A report that opens each message with `subject`.
    pub fn about(&self, subject: impl std::fmt::Display) -> Self {
        let (inner, subject) = (self.clone(), subject.to_string());
        Self::new(move |level, text| inner.0(level, &format!("{subject}: {text}")))
    }
}

/// Shorter texts would match all over a message and hide nothing worth hiding.
const SHORTEST_SECRET: usize = 4;
/// A log may quote one line of a key or a configuration file. Short lines are mostly syntax.
const SHORTEST_SECRET_LINE: usize = 12;

/// Removes known secrets from text that others wrote: server errors, events and pod logs.
#[derive(Clone, Default)]
pub struct Scrubber(Arc<Vec<String>>);

impl Scrubber {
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
        Self(Arc::new(secrets))
    }

    pub fn text(&self, text: &str) -> String {
        let found = self.0.iter().filter(|secret| text.contains(secret.as_str()));
        found.fold(text.to_owned(), |text, secret| text.replace(secret.as_str(), "[secret]"))
    }

    /// Whether `value` quotes a secret.
    pub fn finds_in(&self, value: &Value) -> bool {
        let text = value.to_string();
        self.0.iter().any(|secret| text.contains(secret.as_str()))
    }

    pub fn error(&self, error: Error) -> Error {
        Error { message: self.text(&error.message), ..error }
    }

    pub fn report(&self, report: &Report) -> Report {
        let (scrubber, inner) = (self.clone(), report.clone());
        Report::new(move |level, text| inner.0(level, &scrubber.text(text)))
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
        let scrubber = Scrubber::new(["swordfish"], [&secret]);
        let log = format!(r#"hunter"2 "hunter\"2" {} visible"#, STANDARD.encode("swordfish"));
        assert_eq!(scrubber.text(&log), r#"[secret] "[secret]" [secret] visible"#);
    }
}
