//! Masks the tokens of a user's values that may be secret, for an engine that does not say which are.
//!
//! Each string of the values is classified token by token, and one that holds a secret goes through the render with
//! [`Marks::FROM_VALUES`]. In a field that comes out with the mark, only words that the chart or the harmless part of the
//! values holds may show. So it does not matter what the chart did to the secret. After [`Masker::screen`], the mark
//! is on just the fields that have something to mask, and the object lists the texts.

mod context;
mod inputs;
mod shape;
pub mod texts;
mod words;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use davit_chart::Chart;
use davit_marks::{Marked, Marks, child};
use serde_json::Value;

use self::inputs::{Sorted, classify};
use self::texts::{Finder, is_distinctive, merged};
use crate::model::history::Stored;
use crate::model::object::Object;
use crate::model::placeholder;
use crate::model::report::Scrubber;
use crate::model::revision::Revision;

/// What ends a token in which an unknown word stands.
const DELIMITERS: &str = "\"'`,;:=@{}[]()<>\\";

pub struct Masker {
    sorted: Sorted,
    /// The secrets, in any case.
    known: Finder,
    /// The secrets that are looked for in fields without the mark too.
    distinctive: Finder,
    /// The secrets in lower case, one a line.
    lowered: String,
    /// The words of the secrets in lower case, which stay masked when a chart takes one with a secret's name apart.
    secret_words: HashSet<String>,
    /// The release's name and namespace, which the engine shows anyway.
    names: Vec<String>,
    chart: Option<Arc<Chart>>,
    /// Reading a large chart takes time, and most values give no cause to.
    chart_words: OnceLock<HashSet<String>>,
}

/// How much is known of where the fields of a manifest came from.
#[derive(Clone, Copy)]
enum Origin {
    /// The marks tell. If `are_secrets_guessed`, only the names of keys have made anything secret.
    Marked { are_secrets_guessed: bool },
    /// Any field may come from the values.
    Unknown,
}

impl Masker {
    /// `values` are the documents of the values files, and `values` itself. `names` are the release's and its namespace's.
    pub fn new(values: &[Marked], chart: Option<Arc<Chart>>, names: Vec<String>) -> Self {
        let files = LazyCell::new(|| chart.as_deref().map(Chart::texts).unwrap_or_default());
        let is_public = |token: &str| is_name(&names, token) || files.iter().any(|file| file.contains(token));
        let mut sorted = Sorted::default();
        for layer in values {
            sorted.add(layer, &is_public);
        }
        drop(files);
        let lowered = sorted.secrets.iter().map(|secret| secret.to_ascii_lowercase() + "\n").collect::<String>();
        Self {
            known: Finder::in_any_case(&sorted.secrets),
            distinctive: Finder::new(sorted.secrets.iter().filter(|secret| is_distinctive(secret))),
            secret_words: inputs::words(&lowered).filter(|word| word.len() > 3).map(|it| it.as_str().into()).collect(),
            lowered,
            sorted,
            names,
            chart,
            chart_words: OnceLock::new(),
        }
    }

    /// Whether a revision that was rendered without the mark may hold a secret. A file may have changed since.
    pub fn has_cause(&self, has_files: bool) -> bool {
        has_files || self.has_secrets()
    }

    fn has_secrets(&self) -> bool {
        !self.sorted.secrets.is_empty()
    }

    /// The strings of the values that are to carry the mark through a render.
    pub fn holders(&self) -> &BTreeSet<String> {
        &self.sorted.holders
    }

    pub fn scrubber(&self) -> Scrubber {
        Scrubber::new(self.sorted.secrets.iter().map(String::as_str), [])
    }

    /// Decides what is masked in a revision that was rendered with the mark on [`Self::holders`].
    ///
    /// Without secret inputs or looked-up Secrets, a field that is secret only for a key's name is masked by token too.
    pub fn screen(&self, revision: &mut Revision, has_secret_inputs: bool) {
        let has_looked_up = revision.lookups.values().any(|answer| answer.within("").has(Marks::SECRET));
        self.screen_all(revision, Origin::Marked { are_secrets_guessed: !has_secret_inputs && !has_looked_up });
    }

    /// Decides it for the stored revisions that were rendered without the mark, by the look of each field.
    pub fn screen_stored(&self, stored: &mut Stored) {
        for revision in [&mut stored.deployed, &mut stored.attempt].into_iter().flatten() {
            if revision.masked_in_notes.is_none() {
                self.screen_all(Arc::make_mut(revision), Origin::Unknown);
            }
        }
    }

    /// A copy of `value` in which all is masked that looks secret. It may hold placeholders already.
    pub fn masked_by_look(&self, value: Value) -> Value {
        let mut marked = Marked::from(value);
        let masked = Finder::new(&self.screen_fields(&mut marked, Origin::Unknown));
        marked.replaced(Marks::FROM_VALUES, |_, part| masked.replace_within(part, placeholder::PLACEHOLDER))
    }

    fn screen_all(&self, revision: &mut Revision, origin: Origin) {
        let hooks = revision.hooks.iter_mut().map(|hook| &mut hook.object);
        let kept = revision.kept.iter_mut().map(|kept| &mut kept.object);
        for Object { key, manifest, masked, .. } in revision.objects.iter_mut().chain(hooks).chain(kept) {
            let origin = match origin {
                Origin::Marked { .. } if key.is("", "Secret") => Origin::Marked { are_secrets_guessed: false },
                origin => origin,
            };
            *masked = self.screen_fields(manifest, origin);
        }
        revision.masked_in_notes = Some(self.screen_fields(&mut revision.notes, origin));
        revision.secrets.extend(self.sorted.secrets.iter().cloned());
    }

    /// Leaves the mark on just the fields that have something to mask, and returns the texts.
    fn screen_fields(&self, marked: &mut Marked, origin: Origin) -> Vec<String> {
        if !self.has_secrets() && matches!(origin, Origin::Marked { .. }) {
            return Vec::new();
        }
        let mut found = Vec::new();
        self.visit(marked, &marked.value, "", "", origin, &mut found);
        marked.marks.values_mut().for_each(|marks| *marks = marks.without(Marks::FROM_VALUES));
        marked.marks.retain(|_, marks| !marks.is_empty());
        let mut masked = BTreeSet::new();
        for (pointer, texts) in found {
            let own = marked.marks.remove(&pointer).unwrap_or_default();
            marked.mark(pointer, own.without(Marks::SECRET) | Marks::FROM_VALUES);
            masked.extend(texts);
        }
        masked.into_iter().collect()
    }

    fn visit(
        &self,
        all: &Marked,
        value: &Value,
        pointer: &str,
        key: &str,
        origin: Origin,
        found: &mut Vec<(String, Vec<String>)>,
    ) {
        let marks = all.at(pointer);
        let is_guess = matches!(origin, Origin::Marked { are_secrets_guessed: true, .. })
            && value.is_string()
            && marks.has(Marks::FROM_VALUES);
        if marks.has(Marks::GENERATED) || (marks.has(Marks::SECRET) && !is_guess) {
            return;
        }
        let texts = match value {
            Value::String(text) => self.masked_in(text, key, marks, origin),
            Value::Number(number) if marks.has(Marks::FROM_VALUES) => {
                self.masked_in(&number.to_string(), key, marks, origin)
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(all, item, &format!("{pointer}/{index}"), key, origin, found);
                }
                return;
            }
            // A CRD's schema shows as a digest, and its prose would only be mistaken for settings.
            Value::Object(_) if key == "openAPIV3Schema" && matches!(origin, Origin::Unknown) => return,
            Value::Object(fields) => {
                let mut in_keys = Vec::new();
                for (name, field) in fields {
                    let place = child(pointer, name);
                    self.visit(all, field, &place, name, origin, found);
                    // Only a key that derives from the values can hold a word that is new.
                    let is_new = matches!(origin, Origin::Marked { .. })
                        && all.at(&place).has(Marks::FROM_VALUES)
                        && !self.unknown_tokens(name, &[], Marks::NONE).is_empty();
                    in_keys.extend(match is_new {
                        true => self.masked_in(name, "", Marks::FROM_VALUES, origin),
                        false => slices(name, self.distinctive.find(name)),
                    });
                }
                in_keys
            }
            _ => return,
        };
        if !texts.is_empty() {
            found.push((pointer.into(), texts));
        }
    }

    fn masked_in(&self, text: &str, key: &str, marks: Marks, origin: Origin) -> Vec<String> {
        let known = || self.known.find(text);
        let ranges = match origin {
            Origin::Marked { .. } if marks.has(Marks::FROM_VALUES) => {
                let known = known();
                [self.unknown_tokens(text, &known, marks), known].concat()
            }
            Origin::Marked { .. } => self.distinctive.find(text),
            Origin::Unknown => {
                let blanked = placeholder::blanked(text);
                let mut ranges = [classify(&blanked, key, &|token| is_name(&self.names, token)), known()].concat();
                ranges.retain(|range| blanked[range.clone()] == text[range.clone()]);
                ranges
            }
        };
        slices(text, merged(ranges))
    }

    /// The tokens outside `known` with a word that is neither the chart's nor among the harmless ones of the values.
    fn unknown_tokens(&self, text: &str, known: &[Range<usize>], marks: Marks) -> Vec<Range<usize>> {
        let is_known = |word: &str| {
            let lowered = word.to_ascii_lowercase();
            let is_of_secret = marks.has(Marks::SECRET) && self.secret_words.contains(&lowered);
            self.sorted.harmless.contains(&lowered)
                || self.names.iter().any(|name| name.split(['-', '.']).any(|part| part == lowered))
                || (!is_of_secret && self.chart_words().contains(&lowered))
                // A template may compute a number, or add a unit to one.
                || (words::is_measure(word) && !self.lowered.contains(&lowered))
        };
        let is_delimiter = |letter: char| letter.is_whitespace() || DELIMITERS.contains(letter);
        let (mut tokens, mut start) = (Vec::<Range<usize>>::new(), 0);
        for next in known.iter().chain([&(text.len()..text.len())]) {
            let gap = &text[start..next.start];
            for word in inputs::words(gap) {
                if tokens.last().is_some_and(|last| start + word.end() <= last.end) || is_known(word.as_str()) {
                    continue;
                }
                let before = gap[..word.start()].trim_end_matches(|letter| !is_delimiter(letter));
                let after =
                    gap[word.end()..].trim_start_matches(|letter| !is_delimiter(letter)).trim_start_matches('=');
                tokens.push(start + before.len()..next.start - after.len());
            }
            start = next.end;
        }
        tokens
    }

    fn chart_words(&self) -> &HashSet<String> {
        self.chart_words.get_or_init(|| {
            let texts = self.chart.as_deref().map(Chart::texts).unwrap_or_default();
            let all = texts.iter().flat_map(|text| text.split(|it: char| it.is_ascii() && !it.is_ascii_alphanumeric()));
            let distinct: HashSet<_> = all.chain(["helm", "null", "true", "false", "map"]).collect();
            distinct.into_iter().map(str::to_ascii_lowercase).collect()
        })
    }
}

/// Whether all that looks random in `token` is a part of one of `names`, as in `pr-7f9c2b1d-web`.
fn is_name(names: &[String], token: &str) -> bool {
    let is_part = |part: &&str| names.iter().any(|name| name.split(['-', '.']).any(|own| own == *part));
    let (own, rest): (Vec<_>, Vec<_>) = token.split(['-', '.', '_', '/']).partition(is_part);
    own.iter().any(|part| !words::is_plain(part)) && shape::find(&rest.join("-"), "").is_empty()
}

fn slices(text: &str, ranges: Vec<Range<usize>>) -> Vec<String> {
    ranges.into_iter().map(|range| text[range].to_owned()).collect()
}

#[cfg(test)]
mod tests;
