//! A revision as plain JSON, with placeholders for its secrets.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks};
use serde_json::Value;

use crate::model::abridge::abridge;
use crate::model::key::text;
use crate::model::masking::texts::Finder;
use crate::model::object::Object;
use crate::model::placeholder::{DRIFTED, PLACEHOLDER, dated};
use crate::model::revision::Revision;

pub const LONGEST_TEXT: usize = 64 * 1024;

impl Revision {
    /// `seen` is the manifest of `object`, or that with live values in it.
    pub fn show(&self, object: &Object, seen: &Marked) -> String {
        // The digest of a long text is made after the masking, so that it says nothing about a secret.
        abridge(&self.masked(object, seen), LONGEST_TEXT).value.to_string()
    }

    /// `seen` with placeholders for its secret fields and its masked tokens.
    pub fn masked(&self, object: &Object, seen: &Marked) -> Marked {
        let dates = self.secrets_since.get(&object.key);
        let placeholder = |pointer: &str| dated(dates.and_then(|dates| dates.get(pointer).copied()));
        let has_drifted = |pointer: &str| object.manifest.value.pointer(pointer) != seen.value.pointer(pointer);
        let value = seen.replaced(Marks::HIDDEN, |pointer, _| {
            if has_drifted(pointer) { DRIFTED.into() } else { placeholder(pointer).into() }
        });
        let (mut shown, tokens) = (Marked { value, marks: seen.marks.clone() }, Finder::new(&object.masked));
        // A hand edit may have put a secret there that nothing is known of.
        shown.value = shown.replaced(Marks::FROM_VALUES, |pointer, part| match has_drifted(pointer) {
            true => DRIFTED.into(),
            false => tokens.replace_within(part, &placeholder(pointer)),
        });
        shown
    }

    pub fn shown_notes(&self) -> String {
        if self.notes.within("").has(Marks::HIDDEN) {
            return PLACEHOLDER.into();
        }
        Finder::new(self.masked_in_notes.iter().flatten()).replace(text(&self.notes.value, ""), PLACEHOLDER)
    }

    /// Notes which secret fields differ from those of `deployed`. A digest would tell as much, and invite guessing.
    pub fn date_secrets(&mut self, deployed: &Self) {
        let earlier: BTreeMap<_, _> = deployed.objects.iter().map(|object| (&object.key, object)).collect();
        let kept = self.kept.iter().filter_map(|kept| deployed.secrets_since.get_key_value(&kept.object.key));
        self.secrets_since.extend(kept.map(|(key, dates)| (key.clone(), dates.clone())));
        for Object { key, manifest, masked, .. } in &self.objects {
            let Some(earlier) = earlier.get(key) else { continue };
            // An edit of the readable part of a text shows by itself.
            let differs = |pointer: &str, old: &Value, new: &Value| {
                old != new
                    && (manifest.within(pointer).has(Marks::HIDDEN)
                        || Finder::new(&earlier.masked).found_within(old) != Finder::new(masked).found_within(new))
            };
            let date =
                |pointer: &str| match earlier.manifest.value.pointer(pointer).zip(manifest.value.pointer(pointer)) {
                    Some((old, new)) if differs(pointer, old, new) => Some(self.number),
                    _ => deployed.secrets_since.get(key)?.get(pointer).copied(),
                };
            let places = manifest.outermost(Marks::HIDDEN).chain(manifest.outermost(Marks::FROM_VALUES));
            let dates: BTreeMap<_, _> =
                places.filter_map(|pointer| Some((pointer.to_owned(), date(pointer)?))).collect();
            if !dates.is_empty() {
                self.secrets_since.insert(key.clone(), dates);
            }
        }
    }
}
