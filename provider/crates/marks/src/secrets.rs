//! Finds known secrets in text that others wrote: server errors, events, pod logs, a program's complaints.

mod escapes;
mod ordinary;
mod parts;
mod spellings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use serde_json::Value;

pub use self::ordinary::{is_harmless, names_credential};
use crate::{Marked, Marks};

/// A shorter secret would be found by chance in any text.
pub const SHORTEST_SECRET: usize = 4;
/// So many bytes in a row of a random secret are recognized without the rest, as in a line that was cut or wrapped.
const FRAGMENT: usize = 12;
/// Fragments take far more memory than the secret, so past this length they no longer overlap.
const MOST_FRAGMENTS: usize = 32 << 10;
/// A word or number of up to this length is often part of a longer one by chance.
const SHORT_WORD: usize = 7;
const PLACEHOLDER: &str = "[secret]";

/// Secrets and their parts, such as the password in a URL, in each of their spellings.
#[derive(Default)]
pub struct Secrets {
    texts: BTreeSet<String>,
    /// What every reader knows, one name a line.
    public_names: String,
    /// Built on first use, since most runs never search anything.
    index: OnceLock<Index>,
}

#[derive(Default)]
struct Index {
    /// By their first bytes, so that a search takes no longer for a release with thousands of secrets.
    spellings: HashMap<[u8; SHORTEST_SECRET], BTreeSet<String>>,
    fragments: HashSet<[u8; FRAGMENT]>,
}

impl Secrets {
    /// Collects `texts`, and the hidden parts of `data`. Each may be plain or in base64.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>, data: impl IntoIterator<Item = &'a Marked>) -> Self {
        let mut texts: BTreeSet<_> = texts.into_iter().map(String::from).collect();
        for marked in data {
            for pointer in marked.outermost(Marks::HIDDEN) {
                // A random suffix in a name is no secret, and messages need the name.
                if pointer != "/metadata/name" || marked.at(pointer).has(Marks::SECRET) {
                    marked.value.pointer(pointer).into_iter().for_each(|part| add_leaves(&mut texts, part));
                }
            }
        }
        Self { texts, ..Self::default() }
    }

    /// Leaves a secret alone that is a part of one of `names`. A gap in a name that readers know would spell it.
    pub fn except_in<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { public_names: Vec::from_iter(BTreeSet::from_iter(names)).join("\n"), ..self }
    }

    /// The text with `[secret]` in place of each secret.
    pub fn scrub(&self, text: &str) -> String {
        Self::scrub_all([self], text)
    }

    /// Scrubs with several sets at once. In turn, one set could break up a secret that the next would have hidden whole.
    pub fn scrub_all<'a>(sets: impl IntoIterator<Item = &'a Self>, text: &str) -> String {
        let mut found: Vec<_> = sets.into_iter().flat_map(|set| set.find(text, true)).collect();
        found.sort_by_key(|range| range.start);
        let (mut scrubbed, mut hidden_to) = (String::new(), None);
        for range in found.into_iter().filter(|range| !is_in_placeholder(text, range)) {
            let (start, end) = (text.floor_char_boundary(range.start), text.ceil_char_boundary(range.end));
            if hidden_to.is_none_or(|hidden_to| start > hidden_to) {
                scrubbed.extend([&text[hidden_to.unwrap_or(0)..start], PLACEHOLDER]);
            }
            hidden_to = hidden_to.max(Some(end));
        }
        scrubbed + &text[hidden_to.unwrap_or(0)..]
    }

    /// Whether the text quotes a secret.
    pub fn are_in(&self, text: &str) -> bool {
        !self.find(text, false).is_empty()
    }

    fn find(&self, text: &str, takes_fragments: bool) -> Vec<Range<usize>> {
        if self.texts.is_empty() || text.len() < SHORTEST_SECRET {
            return Vec::new();
        }
        let index = self.index.get_or_init(|| Index::of(&self.texts, &self.public_names));
        let mut found = index.find(text.as_bytes(), takes_fragments);
        for reading in escapes::readings(text) {
            found.extend(index.find(&reading.bytes, takes_fragments).into_iter().map(|range| reading.source(range)));
        }
        found
    }
}

impl Index {
    fn of(texts: &BTreeSet<String>, public_names: &str) -> Self {
        let mut index = Self::default();
        // Only what could be a name is looked for, so that thousands of random secrets cost no search.
        let is_public = |secret: &str| {
            secret.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
                && public_names.contains(secret)
        };
        for secret in texts.iter().flat_map(|text| parts::of(text)) {
            let is_public = is_public(secret.trim());
            let encodings = spellings::encoded(secret.as_bytes());
            // A URL or a file shares long stretches with harmless text. Its random parts are secrets of their own.
            let token =
                Some(&secret).filter(|it| !is_public && !it.contains(char::is_whitespace) && !it.contains("://"));
            token.into_iter().chain(encodings.first()).for_each(|token| index.add_fragments(token));
            for spelling in spellings::quoted(secret.trim()).into_iter().filter(|_| !is_public).chain(encodings) {
                if let Some(&start) = spelling.as_bytes().first_chunk() {
                    index.spellings.entry(start).or_default().insert(spelling);
                }
            }
        }
        index
    }

    fn add_fragments(&mut self, token: &str) {
        let rest = token.as_bytes().get(MOST_FRAGMENTS..).unwrap_or_default().as_chunks::<FRAGMENT>().0;
        let fragments = token.as_bytes().array_windows::<FRAGMENT>().take(MOST_FRAGMENTS).chain(rest);
        self.fragments.extend(fragments.filter(|fragment| ordinary::irregularity(*fragment) >= 2));
    }

    fn find(&self, text: &[u8], takes_fragments: bool) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for (start, window) in text.array_windows().enumerate() {
            let candidates = self.spellings.get(window).into_iter().flatten();
            let matches = candidates.filter(|spelling| text[start..].starts_with(spelling.as_bytes()));
            let ranges = matches.map(|spelling| start..start + spelling.len());
            found.extend(ranges.filter(|range| !is_in_longer_word(text, range)));
        }
        if takes_fragments && !self.fragments.is_empty() {
            let known = text.array_windows::<FRAGMENT>().enumerate().filter(|(_, it)| self.fragments.contains(*it));
            found.extend(known.map(|(start, _)| start..start + FRAGMENT));
        }
        found
    }
}

/// Whether a match is only the `admin` of `administrator` or the `5432` of `154321`.
fn is_in_longer_word(text: &[u8], range: &Range<usize>) -> bool {
    let (before, word, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    // A value directly follows the letter of an option, as in `mysql -pVALUE`.
    let follows_option = matches!(before, [.., b'-', _]);
    let continues = |is_alike: fn(&u8) -> bool| {
        word.iter().all(is_alike)
            && (after.first().is_some_and(is_alike) || (before.last().is_some_and(is_alike) && !follows_option))
    };
    word.len() <= SHORT_WORD && (continues(u8::is_ascii_lowercase) || continues(u8::is_ascii_digit))
}

/// Text may be scrubbed twice, and `secret` is a common password in tests.
fn is_in_placeholder(text: &str, range: &Range<usize>) -> bool {
    let mut starts = range.end.saturating_sub(PLACEHOLDER.len())..=range.start;
    starts.any(|start| text.as_bytes()[start..].starts_with(PLACEHOLDER.as_bytes()))
}

fn add_leaves(texts: &mut BTreeSet<String>, value: &Value) {
    match value {
        Value::String(text) => drop(texts.insert(text.clone())),
        Value::Number(number) => drop(texts.insert(number.to_string())),
        Value::Array(items) => items.iter().for_each(|item| add_leaves(texts, item)),
        Value::Object(fields) => fields.values().for_each(|field| add_leaves(texts, field)),
        Value::Null | Value::Bool(_) => {}
    }
}
