//! Prints what has changed between two looks of a watch.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Instant;

use davit_release::{Error, ListedRelease, ObjectStatus, ReleaseId, ReleaseStatus, State};
use serde_json::{Value, json};

use super::text::{headline, unreadable};
use crate::{Format, tell};

/// How the lines of one watch look.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub start: Instant,
    /// Whether several releases share the output, so that each line has to name its own.
    pub is_shared: bool,
}

impl Style {
    fn line(self, text: &str) -> io::Result<()> {
        writeln!(io::stdout(), "{:>4}s  {text}", self.start.elapsed().as_secs())
    }

    pub fn about(self, release: &ReleaseId, text: &str) -> String {
        if self.is_shared { format!("{release}: {text}") } else { text.into() }
    }

    /// Scripts read each line of JSON as a status, so beside that a log goes to standard error.
    pub fn log(self, release: &ReleaseId, hook: &str, line: &str) {
        let text = self.about(release, &format!("{hook} | {line}"));
        match self.format {
            Format::Json => tell(&text),
            // The next status meets the same error, and ends the watch.
            Format::Text => drop(self.line(&text)),
        }
    }
}

pub fn json_of(release: &ReleaseId, status: &Result<ReleaseStatus, Error>) -> Value {
    match status {
        Ok(status) => json!(status),
        Err(error) => {
            let mut json = json!(ListedRelease::unreadable(release, error));
            (json["lockedBy"], json["hooks"], json["objects"]) = (Value::Null, json!([]), json!([]));
            json
        }
    }
}

/// Remembers what it has printed of one release.
pub struct Printer {
    style: Style,
    release: ReleaseId,
    json: Value,
    headline: String,
    rows: HashMap<String, ObjectStatus>,
}

impl Printer {
    pub fn new(style: Style, release: &ReleaseId) -> Self {
        Self { style, release: release.clone(), json: Value::Null, headline: String::new(), rows: HashMap::new() }
    }

    /// Counts the rows that are in order as printed.
    pub fn pass_over_fine_rows(&mut self, status: &ReleaseStatus) {
        self.rows.extend(status.objects.iter().filter(|row| row.is_fine()).map(|row| (row.title(), row.clone())));
    }

    pub fn print(&mut self, status: &Result<ReleaseStatus, Error>) -> io::Result<()> {
        if let Format::Json = self.style.format {
            return self.print_json(json_of(&self.release, status));
        }
        let headline = status.as_ref().map_or_else(|error| unreadable(&self.release, error), headline);
        let is_news = self.headline != headline;
        // The outcome of a run reads best after the steps that led to it.
        let goes_last = !status.as_ref().is_ok_and(|status| status.is_unfinished) && !self.headline.is_empty();
        if is_news && !goes_last {
            self.style.line(&headline)?;
        }
        for row in status.iter().flat_map(|status| status.hooks.iter().chain(&status.objects)) {
            let last = self.rows.insert(row.title(), row.clone());
            // A hook that its delete policy has removed looks like one that has yet to start.
            let is_cleaned_up = row.event.is_some() && row.state == State::Pending && last.is_some();
            if last.as_ref() != Some(row) && !is_cleaned_up {
                self.line(&format!("{}: {}", row.title(), row.condition()))?;
                row.details.iter().try_for_each(|line| self.line(&format!("  {line}")))?;
            }
        }
        if is_news && goes_last {
            self.style.line(&headline)?;
        }
        self.headline = headline;
        Ok(())
    }

    /// `exists` is false if the run has removed the release.
    pub fn print_end(&mut self, exists: bool) -> io::Result<()> {
        let ReleaseId { name, namespace } = &self.release;
        match (exists, self.style.format) {
            (true, Format::Json) => Ok(()),
            (true, Format::Text) => self.line("the run has ended"),
            (false, Format::Json) => {
                self.print_json(json!({"name": name, "namespace": namespace, "status": "uninstalled"}))
            }
            (false, Format::Text) => self.style.line(&format!("release {} is uninstalled", self.release)),
        }
    }

    fn print_json(&mut self, json: Value) -> io::Result<()> {
        if json != self.json {
            writeln!(io::stdout(), "{json}")?;
            self.json = json;
        }
        Ok(())
    }

    fn line(&self, text: &str) -> io::Result<()> {
        self.style.line(&self.style.about(&self.release, text))
    }
}
