//! What a step says while it runs, and the filter that keeps secrets out of it.

use std::sync::Arc;

use davit_marks::{Marked, Secrets};
use serde_json::Value;

use crate::model::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What is being awaited. The next status replaces it.
    Status,
    Info,
    /// What a plan does, in a few lines.
    Summary,
    Warning,
}

type Sink = dyn Fn(Level, &str) + Send + Sync;

/// Where the messages of one step go.
#[derive(Clone)]
pub struct Report {
    sink: Arc<Sink>,
    secrets: Vec<Arc<Secrets>>,
}

impl Report {
    pub fn new(sink: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        Self { sink: Arc::new(sink), secrets: Vec::new() }
    }

    pub fn silent() -> Self {
        Self::new(|_, _| {})
    }

    pub fn status(&self, text: impl AsRef<str>) {
        self.say(Level::Status, text.as_ref());
    }

    pub fn info(&self, text: impl AsRef<str>) {
        self.say(Level::Info, text.as_ref());
    }

    pub fn summary(&self, text: impl AsRef<str>) {
        self.say(Level::Summary, text.as_ref());
    }

    pub fn warning(&self, text: impl AsRef<str>) {
        self.say(Level::Warning, text.as_ref());
    }

    /// A report that opens each message with `subject`.
    pub fn about(&self, subject: impl std::fmt::Display) -> Self {
        let (inner, subject) = (self.clone(), subject.to_string());
        let report = Self::new(move |level, text| inner.say(level, &format!("{subject}: {text}")));
        Self { secrets: self.secrets.clone(), ..report }
    }

    /// What this report hides. Whoever shortens a text has to hide these first, as half a secret is not found later.
    pub fn secrets(&self) -> &[Arc<Secrets>] {
        &self.secrets
    }

    fn say(&self, level: Level, text: &str) {
        (self.sink)(level, &Secrets::scrub_all(self.secrets.iter().map(Arc::as_ref), text));
    }
}

/// Keeps a release's secrets out of its errors and reports.
#[derive(Clone, Default)]
pub struct Scrubber(Arc<Secrets>);

impl From<Secrets> for Scrubber {
    fn from(secrets: Secrets) -> Self {
        Self(Arc::new(secrets))
    }
}

impl Scrubber {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>, data: impl IntoIterator<Item = &'a Marked>) -> Self {
        Self(Arc::new(Secrets::new(texts, data)))
    }

    pub fn text(&self, text: &str) -> String {
        self.0.scrub(text)
    }

    /// Whether `value` quotes a secret.
    pub fn finds_in(&self, value: &Value) -> bool {
        self.0.are_in(&value.to_string())
    }

    pub fn error(&self, error: Error) -> Error {
        Error { message: self.text(&error.message), ..error }
    }

    pub fn report(&self, report: &Report) -> Report {
        let mut report = report.clone();
        if !report.secrets.iter().any(|known| Arc::ptr_eq(known, &self.0)) {
            report.secrets.push(self.0.clone());
        }
        report
    }
}
