//! Finds and replaces given texts, in a string or in JSON.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::{Map, Value};

use super::words::is_plain;

/// Sorted, with those that touch joined.
pub fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.retain(|range| !range.is_empty());
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
        touches
    });
    ranges
}

/// Whether `secret` could not stand in a text by chance.
pub fn is_distinctive(secret: &str) -> bool {
    secret.len() >= 8 && !is_plain(secret)
}

/// A set of texts that is searched for in one pass, however many they are.
pub struct Finder {
    automaton: AhoCorasick,
    is_distinctive: Vec<bool>,
}

impl Finder {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        Self::build(secrets.into_iter().collect(), false)
    }

    pub fn in_any_case<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        Self::build(secrets.into_iter().collect(), true)
    }

    fn build(secrets: Vec<&String>, ignores_case: bool) -> Self {
        let mut builder = AhoCorasick::builder();
        // This kind is the quickest to build, and only gigabytes of text overflow it.
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).ascii_case_insensitive(ignores_case);
        let automaton = builder.build(&secrets).expect("the values are far smaller than the automaton's limit");
        Self { automaton, is_distinctive: secrets.iter().map(|secret| is_distinctive(secret)).collect() }
    }

    /// Where the secrets stand in `text`. One that reads as a word does not count as a part of a longer word.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.is_distinctive.is_empty() {
            return Vec::new();
        }
        let is_inside_word = |at: usize| {
            let (before, after) = text.as_bytes().split_at(at);
            let ends_escape = matches!(before, [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _]);
            !ends_escape
                && [before.last(), after.first()].iter().all(|byte| byte.is_some_and(u8::is_ascii_alphanumeric))
        };
        let found = self.automaton.find_overlapping_iter(text).filter(|found| {
            self.is_distinctive[found.pattern().as_usize()]
                || !(is_inside_word(found.start()) || is_inside_word(found.end()))
        });
        merged(found.map(|found| found.range()).collect())
    }

    pub fn replace(&self, text: &str, placeholder: &str) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for range in self.find(text) {
            shown.extend([&text[done..range.start], placeholder]);
            done = range.end;
        }
        shown + &text[done..]
    }

    /// Replaces the secrets in the keys, strings and numbers of `value`.
    pub fn replace_within(&self, value: &Value, placeholder: &str) -> Value {
        match value {
            Value::String(text) => self.replace(text, placeholder).into(),
            Value::Number(number) if !self.find(&number.to_string()).is_empty() => placeholder.into(),
            Value::Array(items) => items.iter().map(|item| self.replace_within(item, placeholder)).collect(),
            Value::Object(fields) => {
                let mut shown = Map::new();
                for (name, field) in fields {
                    let name = self.replace(name, placeholder);
                    let name = if shown.contains_key(&name) { format!("{name} #{}", shown.len() + 1) } else { name };
                    shown.insert(name, self.replace_within(field, placeholder));
                }
                shown.into()
            }
            other => other.clone(),
        }
    }

    /// What [`Self::replace_within`] would replace, in order.
    pub fn found_within(&self, value: &Value) -> Vec<String> {
        let found = |text: &str| self.find(text).into_iter().map(|range| text[range].to_owned()).collect::<Vec<_>>();
        match value {
            Value::String(text) => found(text),
            Value::Array(items) => items.iter().flat_map(|item| self.found_within(item)).collect(),
            Value::Object(fields) => {
                fields.iter().flat_map(|(name, field)| [found(name), self.found_within(field)].concat()).collect()
            }
            other => found(&other.to_string()),
        }
    }
}
