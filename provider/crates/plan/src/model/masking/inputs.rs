//! Sorts the text of a user's values into what is secret and what may show.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_marks::{Marked, Marks, SHORTEST_SECRET, child};
use regex::Regex;
use serde_json::Value;

use super::texts::merged;
use super::words::pattern;
use super::{context, shape};

/// Short lines of a secret are mostly syntax.
const SHORTEST_LINE: usize = 12;

/// A word is the first group. The rest are escapes, which would otherwise join the word after them.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\u[0-9a-fA-F]{4}|\\[nrt]|%[0-9][0-9A-F]|([A-Za-z0-9[^\x00-\x7F]]+)"));

pub fn words(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    WORD.captures_iter(text).filter_map(|all| all.get(1))
}

/// The parts of `text` to mask. `key` is the name under which it stands, and `is_public` excuses a token's look.
pub fn classify(text: &str, key: &str, is_public: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let named = merged(context::find(text));
    // What is left is judged without the named parts, so that a URL's password does not take its host along.
    let mut rest = text.to_owned();
    for range in &named {
        rest.replace_range(range.clone(), &" ".repeat(range.len()));
    }
    let odd = shape::find(&rest, key).into_iter().filter(|range| !is_public(&text[range.clone()]));
    merged(odd.chain(named).collect())
}

#[derive(Default)]
pub struct Sorted {
    /// The whole strings, keys and numbers that hold a secret.
    pub holders: BTreeSet<String>,
    /// The secrets, each in the spellings that a chart commonly gives it.
    pub secrets: BTreeSet<String>,
    /// The words of the rest, in lower case.
    pub harmless: HashSet<String>,
}

impl Sorted {
    /// Parts of `values` that are marked as secret are so as a whole.
    pub fn add(&mut self, values: &Marked, is_public: &dyn Fn(&str) -> bool) {
        self.visit(values, &values.value, "", "", is_public);
    }

    fn visit(&mut self, all: &Marked, value: &Value, pointer: &str, key: &str, is_public: &dyn Fn(&str) -> bool) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    let odd = shape::find(name, "").into_iter().filter(|range| !is_public(&name[range.clone()]));
                    self.sort(name, odd.collect());
                    // An entry of an `env` list is named by its sibling.
                    let entry = ["name", "key"].iter().find_map(|sibling| fields.get(*sibling)?.as_str());
                    let key = entry.filter(|_| name == "value").unwrap_or(name);
                    self.visit(all, field, &child(pointer, name), key, is_public);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    // An argument is named by the flag before it.
                    let earlier = index.checked_sub(1).and_then(|earlier| items[earlier].as_str());
                    let flag = earlier.filter(|flag| flag.starts_with("--") && !flag.contains('='));
                    let key = flag.filter(|_| !item.as_str().is_some_and(|it| it.starts_with("--"))).unwrap_or(key);
                    self.visit(all, item, &format!("{pointer}/{index}"), key, is_public);
                }
            }
            _ if all.at(pointer).has(Marks::UNKNOWN) => {}
            Value::String(text) => {
                let is_whole = all.at(pointer).has(Marks::SECRET)
                    || (context::is_secret_name(key) && context::may_be_secret(text));
                let mut ranges = classify(text, key, is_public);
                if is_whole {
                    // A chart may take such a secret apart, too.
                    ranges.iter().for_each(|range| self.add_secret(&text[range.clone()]));
                    ranges = std::iter::once(0..text.len()).collect();
                }
                self.sort(text, ranges);
            }
            Value::Number(number) if all.at(pointer).has(Marks::SECRET) => self.add_secret(&number.to_string()),
            Value::Number(number) if context::is_secret_name(key) && number.to_string().len() >= SHORTEST_SECRET => {
                let digits = number.to_string();
                self.sort(&digits, std::iter::once(0..digits.len()).collect());
            }
            other => self.sort(&other.to_string(), Vec::new()),
        }
    }

    fn sort(&mut self, text: &str, secret: Vec<Range<usize>>) {
        if !secret.is_empty() {
            self.holders.insert(text.into());
        }
        let mut done = 0;
        for range in secret.into_iter().chain(std::iter::once(text.len()..text.len())) {
            self.harmless.extend(words(&text[done..range.start]).map(|word| word.as_str().to_ascii_lowercase()));
            self.add_secret(&text[range.clone()]);
            done = range.end;
        }
    }

    fn add_secret(&mut self, secret: &str) {
        let decoded = STANDARD.decode(secret).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let decoded =
            decoded.filter(|text| text.len() >= 4 && !text.trim().contains(|it: char| it.is_control() && it != '\n'));
        for text in [Some(secret), decoded.as_deref()].into_iter().flatten().map(str::trim).filter(|it| !it.is_empty())
        {
            let quoted = Value::from(text).to_string();
            self.secrets.extend([text.to_owned(), quoted[1..quoted.len() - 1].to_owned(), STANDARD.encode(text)]);
            let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            self.secrets.extend(lines.map(Into::into));
        }
    }
}
