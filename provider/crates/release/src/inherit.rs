//! Carries the passwords and certificates of a release that Helm installed over to davit's first render of it.
//!
//! A generated value that shows in a field, plain or in base64, is read back from the live object and replayed from
//! then on. What cannot be read back (a hash, a certificate whose authority's key is gone) is pinned: the field keeps
//! its live value for as long as the chart renders it the same.

use std::collections::{BTreeMap, HashMap};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_chart::Generated;
use davit_marks::Marks;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest;
use crate::object::{Key, Object};

/// A shorter value would be found by chance in any text.
const SHORTEST_VALUE: usize = 4;

/// A field that keeps the value with which the release was taken over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    key: Key,
    pointer: String,
    /// The digest of what the chart rendered there at the time.
    rendered: String,
    value: Value,
}

/// The fields that derive from chance or the clock and are otherwise in `live`: (object, pointer, rendered, live).
fn differing<'a>(
    objects: &'a [Object],
    live: &'a HashMap<Key, Value>,
) -> impl Iterator<Item = (&'a Object, &'a str, &'a Value, &'a Value)> {
    objects.iter().flat_map(move |object| {
        object.manifest.outermost(Marks::GENERATED | Marks::VOLATILE).filter_map(move |pointer| {
            let (ours, theirs) = (object.manifest.value.pointer(pointer)?, live.get(&object.key)?.pointer(pointer)?);
            (ours != theirs && is_same_place(&object.manifest.value, live.get(&object.key)?, pointer))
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

/// `generated`, with the values that can be read back from `live` in place of its own.
///
/// Certificates are dated back by `age`, so that they are renewed before the live ones that stand in for them end.
pub fn recover(
    generated: &Generated,
    objects: &[Object],
    live: &HashMap<Key, Value>,
    age: SignedDuration,
) -> Generated {
    let mut entries = generated.entries().clone();
    let singles = entries.values().filter_map(|entry| match &entry.parts[..] {
        [value] if value.len() >= SHORTEST_VALUE => Some(value.as_str()),
        _ => None,
    });
    let (values, mut found): (Vec<_>, BTreeMap<String, String>) = (singles.collect(), BTreeMap::new());
    for (_, _, ours, theirs) in differing(objects, live) {
        let mut texts = ours.as_str().zip(theirs.as_str()).map(|(ours, theirs)| (ours.to_owned(), theirs.to_owned()));
        while let Some((ours, theirs)) = texts {
            for (value, old) in align(&ours, &theirs, &values).unwrap_or_default() {
                found.entry(value.into()).or_insert_with(|| old.into());
            }
            texts = decoded(&ours).zip(decoded(&theirs)).filter(|_| !ours.is_empty());
        }
    }
    for entry in entries.values_mut() {
        if let Some(old) = found.get(&entry.parts[0]).filter(|_| entry.parts.len() == 1) {
            entry.inherit(old);
        }
        if let Some(expiry) = &mut entry.expiry {
            let earlier = |time: jiff::Timestamp| time.checked_sub(age).unwrap_or(time);
            (expiry.issued, expiry.expires) = (earlier(expiry.issued), earlier(expiry.expires));
        }
    }
    entries.into()
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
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

/// Pins for the fields that still differ from `live`.
pub fn pins(objects: &[Object], live: &HashMap<Key, Value>, digest_key: &str) -> Vec<Pin> {
    let pin = |(object, pointer, ours, theirs): (&Object, &str, &Value, &Value)| Pin {
        key: object.key.clone(),
        pointer: pointer.into(),
        rendered: digest::keyed(digest_key, ours),
        value: theirs.clone(),
    };
    differing(objects, live).map(pin).collect()
}

/// Writes the pins that still hold into `objects`, and returns those.
pub fn apply_pins(objects: &mut [&mut Object], pins: &[Pin], digest_key: &str) -> Vec<Pin> {
    // A field may have moved within its object, as when a list gains an item.
    let place = |pin: &Pin| {
        let index = objects.iter().position(|object| object.key == pin.key)?;
        let manifest = &objects[index].manifest;
        let is_it = |pointer: &&str| {
            manifest.value.pointer(pointer).is_some_and(|ours| digest::keyed(digest_key, ours) == pin.rendered)
        };
        let mut places =
            [pin.pointer.as_str()].into_iter().chain(manifest.outermost(Marks::GENERATED | Marks::VOLATILE));
        Some((index, places.find(is_it)?.to_owned()))
    };
    let places: Vec<_> = pins.iter().map(place).collect();
    // Certificates belong together: a new one is signed by the new authority, which must then be the one in use.
    let keeps_certificates = pins.iter().zip(&places).all(|(pin, place)| place.is_some() || !pin.is_pem());
    let mut kept = Vec::new();
    for (pin, place) in pins.iter().zip(places).filter(|(pin, _)| keeps_certificates || !pin.is_pem()) {
        if let Some(field) = place.and_then(|(index, pointer)| objects[index].manifest.value.pointer_mut(&pointer)) {
            *field = pin.value.clone();
            kept.push(pin.clone());
        }
    }
    kept
}

impl Pin {
    fn is_pem(&self) -> bool {
        let text = self.value.as_str().unwrap_or_default();
        decoded(text).as_deref().unwrap_or(text).contains("-----BEGIN ")
    }
}

#[cfg(test)]
mod tests {
    use davit_marks::Marked;
    use serde_json::json;

    use super::*;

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
