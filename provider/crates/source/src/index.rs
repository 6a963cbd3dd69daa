//! Finds one chart's entries in a repository's `index.yaml`, without building the rest.

use std::collections::HashMap;

use davit_yaml::{Scalar, Sink, Span};
use serde::Deserialize;

use crate::{Error, versions};

/// One version of a chart.
#[derive(Debug, Default, Deserialize, PartialEq)]
pub(crate) struct Entry {
    pub version: Option<String>,
    pub digest: Option<String>,
    pub urls: Option<Vec<String>>,
}

/// The entry to download for `version`, which may be a range.
pub(crate) fn find(index: &[u8], name: &str, version: Option<&str>) -> Result<Entry, Error> {
    let mut entries = entries(index, name)?;
    entries.retain(|entry| entry.urls.as_ref().is_some_and(|urls| !urls.is_empty()));
    if entries.is_empty() {
        return Err(Error::Unavailable("the repository has no such chart".into()));
    }
    let offered: Vec<_> = entries.iter().map(|entry| entry.version.as_deref().unwrap_or_default()).collect();
    let position = versions::choose(&offered, version)?;
    Ok(entries.swap_remove(position))
}

fn entries(index: &[u8], name: &str) -> Result<Vec<Entry>, Error> {
    #[derive(Deserialize)]
    struct JsonIndex {
        entries: HashMap<String, Vec<Option<Entry>>>,
    }
    // JSON has escapes that YAML 1.1 lacks.
    if let Ok(mut json) = serde_json::from_slice::<JsonIndex>(index) {
        return Ok(json.entries.remove(name).into_iter().flatten().flatten().collect());
    }
    let mut finder = Finder { name, ..Finder::default() };
    let parsed = davit_yaml::decode(index).and_then(|text| davit_yaml::parse(&text, &mut finder));
    match parsed {
        Ok(_) if finder.is_index => Ok(finder.found),
        // Such as a login page, or a web site that answers 200 to everything.
        Ok(_) => Err(Error::Unavailable("index.yaml is not the index of a chart repository".into())),
        Err(cause) => Err(Error::Unavailable(format!("index.yaml is not valid: {cause}"))),
    }
}

// How many collections are open at each level of `entries: {NAME: [{urls: [URL]}]}`.
const TOP: usize = 1;
const CHARTS: usize = 2;
const ENTRY: usize = 4;
const URLS: usize = 5;

#[derive(Default)]
struct Finder<'a> {
    name: &'a str,
    depth: usize,
    is_index: bool,
    in_entries: bool,
    in_chart: bool,
    field: String,
    found: Vec<Entry>,
}

impl Sink for Finder<'_> {
    fn key(&mut self, key: &str, _: Span) {
        match self.depth {
            TOP => {
                (self.in_entries, self.in_chart) = (key == "entries", false);
                self.is_index |= self.in_entries;
            }
            CHARTS => self.in_chart = self.in_entries && key == self.name,
            ENTRY if self.in_chart => key.clone_into(&mut self.field),
            _ => {}
        }
    }

    fn scalar(&mut self, value: Scalar<'_>, _: Span) {
        let Some(entry) = self.found.last_mut().filter(|_| self.in_chart) else { return };
        let text = || value.to_text().map(String::from);
        match (self.depth, self.field.as_str()) {
            (ENTRY, "version") => entry.version = text(),
            (ENTRY, "digest") => entry.digest = text(),
            (URLS, "urls") => entry.urls.get_or_insert_default().extend(text()),
            _ => {}
        }
    }

    fn begin_mapping(&mut self) {
        self.depth += 1;
        if self.in_chart && self.depth == ENTRY {
            self.found.push(Entry::default());
        }
    }

    fn end_mapping(&mut self) {
        self.depth -= 1;
    }

    fn begin_sequence(&mut self) {
        self.depth += 1;
    }

    fn end_sequence(&mut self) {
        self.depth -= 1;
    }
}
