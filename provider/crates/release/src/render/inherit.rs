//! Carries the passwords and certificates of a release that another tool installed over to davit's first render of it.
//!
//! A generated value that shows in a field, plain or in base64, is read back from the live object and replayed from
//! then on. What cannot be read back (a hash, a certificate whose authority's key is gone) is pinned: the field keeps
//! its live value for as long as the chart renders it the same.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use davit_chart::generated::{Entry, Generated};
use davit_marks::{Marks, SHORTEST_SECRET};
use jiff::SignedDuration;
use serde_json::Value;

use davit_plan::model::drift::{self, Difference};
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::pin::{Pin, decoded};

/// The fields that derive from generated or volatile values and are also in `live`: (object, pointer, rendered, live).
fn chance_fields<'a>(
    objects: &'a [Object],
    live: &'a HashMap<Key, Value>,
) -> impl Iterator<Item = (&'a Object, &'a str, &'a Value, &'a Value)> {
    objects.iter().flat_map(move |object| {
        object.manifest.outermost(Marks::GENERATED | Marks::VOLATILE).filter_map(move |pointer| {
            let (ours, theirs) = (object.manifest.value.pointer(pointer)?, live.get(&object.key)?.pointer(pointer)?);
            is_same_place(&object.manifest.value, live.get(&object.key)?, pointer)
                .then_some((object, pointer, ours, theirs))
        })
    })
}

/// Whether each list item on the way to `pointer` has the same name in both.
fn is_same_place(ours: &Value, theirs: &Value, pointer: &str) -> bool {
    let name = |object: &Value, end: usize| object.pointer(&pointer[..end]).and_then(|part| part.get("name")).cloned();
    let is_item = |end: &usize| pointer[..*end].rsplit('/').next().is_some_and(|step| step.parse::<usize>().is_ok());
    pointer.match_indices('/').map(|(end, _)| end).filter(is_item).all(|end| name(ours, end) == name(theirs, end))
}

/// What another tool generated in place of some of our values.
#[derive(Default)]
pub struct Recovered(BTreeMap<String, String>);

impl Recovered {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `generated`, with these values in place of its own.
    pub fn put_into(&self, generated: &Generated) -> Generated {
        let mut entries = generated.entries().clone();
        for entry in entries.values_mut() {
            if let Some(old) = single(entry).and_then(|value| self.0.get(value)) {
                entry.inherit(old);
            }
        }
        entries.into()
    }

    /// The entries of `generated` that hold one of these values.
    pub fn only(&self, generated: &Generated) -> Generated {
        let mut entries = generated.entries().clone();
        entries.retain(|_, entry| entry.parts.len() == 1 && self.0.values().any(|old| *old == entry.parts[0]));
        entries.into()
    }
}

fn single(entry: &Entry) -> Option<&str> {
    match &entry.parts[..] {
        [value] if value.len() >= SHORTEST_SECRET => Some(value),
        _ => None,
    }
}

/// Each way in which a generated value may show, with that value. Charts often change the case of a random text.
fn spellings(generated: &Generated, respell: fn(&str) -> String) -> BTreeMap<String, &str> {
    generated.entries().values().filter_map(single).map(|value| (respell(value), value)).collect()
}

const CASES: [fn(&str) -> String; 3] = [str::to_owned, str::to_lowercase, str::to_uppercase];

/// Reads generated values back from the fields of `live`.
pub fn read_values(generated: &Generated, objects: &[Object], live: &HashMap<Key, Value>) -> Recovered {
    let mut texts = Vec::new();
    for (_, _, ours, theirs) in chance_fields(objects, live) {
        let mut pair = ours.as_str().zip(theirs.as_str()).map(|(ours, theirs)| (ours.to_owned(), theirs.to_owned()));
        while let Some((ours, theirs)) = pair.filter(|(ours, _)| !ours.is_empty()) {
            pair = decoded(&ours).zip(decoded(&theirs));
            texts.push((ours, theirs));
        }
    }
    // Shorter texts are read first, because a value with less text around it is less likely to be misread.
    texts.sort_by_key(|(ours, _)| ours.len());
    let mut found = BTreeMap::new();
    for read in [align, align_loosely] {
        for spellings in CASES.map(|case| spellings(generated, case)) {
            let values: Vec<_> = spellings.keys().map(String::as_str).collect();
            for (value, old) in texts.iter().filter_map(|(ours, theirs)| read(ours, theirs, &values)).flatten() {
                found.entry(spellings[value].into()).or_insert_with(|| old.into());
            }
        }
    }
    Recovered(found)
}

/// Reads generated values back from the names of `recorded` objects, where just one of them fits a random name.
pub fn read_names(generated: &Generated, objects: &[Object], recorded: &[(Object, bool)]) -> Recovered {
    let ours: HashSet<_> = objects.iter().map(|object| &object.key).collect();
    let unmatched = || recorded.iter().map(|(object, _)| &object.key).filter(|key| !ours.contains(key));
    let mut found = BTreeMap::new();
    for spellings in CASES.map(|case| spellings(generated, case)) {
        let values: Vec<_> = spellings.keys().map(String::as_str).collect();
        for Object { key, .. } in objects.iter().filter(|object| object.identity_marks().has(Marks::GENERATED)) {
            let is_alike = |old: &&Key| {
                old.is(&key.group, &key.kind) && old.namespace == key.namespace && old.name.len() == key.name.len()
            };
            let readings = unmatched().filter(is_alike).filter_map(|old| align(&key.name, &old.name, &values));
            let readings: Vec<_> = readings.collect();
            let [reading] = &readings[..] else { continue };
            for (value, old) in reading {
                // Two of our names may fit the same old one.
                if !found.values().any(|taken| taken == old) {
                    found.entry(spellings[*value].to_owned()).or_insert_with(|| (*old).to_owned());
                }
            }
        }
    }
    Recovered(found)
}

/// Moves the stored dates of certificates back by `age`. The live certificates that are pinned in their place are that
/// much older, and must be renewed before they expire.
pub fn aged(generated: &Generated, age: SignedDuration) -> Generated {
    let mut entries = generated.entries().clone();
    for expiry in entries.values_mut().filter_map(|entry| entry.expiry.as_mut()) {
        let earlier = |time: jiff::Timestamp| time.checked_sub(age).unwrap_or(time);
        (expiry.issued, expiry.expires) = (earlier(expiry.issued), earlier(expiry.expires));
    }
    entries.into()
}

/// Reads `ours` as fixed text around some of `values`, and finds what `theirs` has in place of each.
fn align<'a>(mut ours: &str, mut theirs: &'a str, values: &[&'a str]) -> Option<Vec<(&'a str, &'a str)>> {
    let next = |text: &str| values.iter().filter_map(|value| Some((text.find(value)?, *value))).min();
    let mut pairs = Vec::new();
    while let Some((at, value)) = next(ours) {
        (theirs, ours) = (theirs.strip_prefix(&ours[..at])?, &ours[at + value.len()..]);
        let length = match next(ours) {
            None => theirs.strip_suffix(ours)?.len(),
            // With no text between two values, only their length tells them apart.
            Some((0, _)) => value.len(),
            Some((at, _)) => theirs.find(&ours[..at])?,
        };
        let (old, rest) = theirs.split_at_checked(length).filter(|(old, _)| !old.is_empty())?;
        pairs.push((value, old));
        theirs = rest;
    }
    Some(pairs)
}

/// For texts that differ in more than their `values`: finds each by the start of its line, its length and what ends it.
fn align_loosely<'a>(ours: &str, theirs: &'a str, values: &[&'a str]) -> Option<Vec<(&'a str, &'a str)>> {
    let find = |value: &'a str| {
        let (before, after) = ours.lines().find_map(|line| line.split_once(value))?;
        let is_end = |rest: &&str| rest.chars().next() == after.chars().next();
        let readings = theirs.lines().filter_map(|line| {
            let (old, rest) = line.strip_prefix(before)?.split_at_checked(value.len())?;
            is_end(&rest).then_some(old)
        });
        let readings: BTreeSet<_> = readings.collect();
        readings.first().filter(|_| readings.len() == 1 && !before.trim().is_empty()).map(|old| (value, *old))
    };
    Some(values.iter().copied().filter_map(find).collect())
}

/// Pins for the fields that still differ from `live`.
pub fn pins(objects: &[Object], live: &HashMap<Key, Value>, digest_key: &str) -> Vec<Pin> {
    let differing = chance_fields(objects, live).filter(|(_, _, ours, theirs)| ours != theirs);
    differing.map(|(object, pointer, ours, theirs)| Pin::new(object, pointer, ours, theirs, digest_key)).collect()
}

/// Pins for texts that lack only their last blank lines. Helm 3 cut those off each document, and Helm 4 does not.
pub fn cosmetic_pins(objects: &[Object], live: &HashMap<Key, Value>, digest_key: &str) -> Vec<Pin> {
    let is_cut = |ours: &str, theirs: &str| {
        theirs.ends_with('\n') && ours.strip_prefix(theirs).is_some_and(|rest| rest.trim().is_empty())
    };
    let mut pins = Vec::new();
    for (object, live) in objects.iter().filter_map(|object| Some((object, live.get(&object.key)?))) {
        for Difference { pointer, live, .. } in drift::differences(&object.manifest.value, live) {
            let Some((ours, theirs)) = object.manifest.value.pointer(&pointer).zip(live) else { continue };
            let plain = |value: &Value| match object.key.is("", "Secret") {
                true => decoded(value.as_str()?),
                false => value.as_str().map(Into::into),
            };
            if plain(ours).zip(plain(&theirs)).is_some_and(|(ours, theirs)| is_cut(&ours, &theirs)) {
                pins.push(Pin { is_cosmetic: true, ..Pin::new(object, &pointer, ours, &theirs, digest_key) });
            }
        }
    }
    pins
}

#[cfg(test)]
mod tests {
    use davit_marks::Marked;
    use serde_json::json;

    use super::*;
    use crate::render::pins::apply_pins;

    fn secret(data: Value) -> Object {
        let mut manifest =
            Marked::from(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": data}));
        for name in data.as_object().unwrap().keys() {
            manifest.mark(format!("/data/{name}"), Marks::GENERATED);
        }
        Object::new(manifest, "t.yaml").unwrap()
    }

    #[test]
    fn values_are_read_back_from_the_text_around_them() {
        let found = align("db://USER:PASS@host", "db://bob:s3:cret@host", &["PASS", "USER"]);
        assert_eq!(found, Some(vec![("USER", "bob"), ("PASS", "s3:cret")]));
        assert_eq!(align("db://PASS@host", "other://x@host", &["PASS"]), None);
    }

    #[test]
    fn a_value_is_found_although_the_text_around_it_has_changed() {
        let read = |ours, theirs| align_loosely(ours, theirs, &["PASS"]).unwrap();
        assert_eq!(read("db://app:PASS@new", "db://app:word@old"), [("PASS", "word")]);
        assert_eq!(read("size = 2\nkey = PASS\n", "key = word\nsize = 1\n"), [("PASS", "word")]);
        assert_eq!(read("key = PASS", "key = longer"), []);
        assert_eq!(read("key = PASS", "key = word\nkey = else"), []);
    }

    #[test]
    fn one_renewed_certificate_unpins_them_all_and_nothing_else() {
        let old = secret(json!({"ca": "-----BEGIN old ca", "cert": "-----BEGIN old cert", "hash": "old"}));
        let live = HashMap::from([(old.key.clone(), old.manifest.value.clone())]);
        let mut same = [secret(json!({"ca": "ca", "cert": "cert", "hash": "hash"}))];
        let pins = pins(&same, &live, "key");
        assert_eq!(apply_pins(&mut same.each_mut(), &pins, "key").len(), 3);
        assert_eq!(same[0].manifest.value, old.manifest.value);

        let mut renewed = [secret(json!({"ca": "ca", "cert": "renewed", "hash": "hash"}))];
        apply_pins(&mut renewed.each_mut(), &pins, "key");
        assert_eq!(renewed[0].manifest.value["data"], json!({"ca": "ca", "cert": "renewed", "hash": "old"}));
    }
}
