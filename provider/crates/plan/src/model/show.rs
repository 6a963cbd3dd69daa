//! A revision as plain JSON, with placeholders for its secrets.

use std::collections::BTreeMap;

use davit_marks::{GENERAL_STAND_IN, Marked, Marks};
use serde_json::Value;

use crate::model::abridge::abridge;
use crate::model::key::text;
use crate::model::object::Object;
use crate::model::placeholder::{DRIFTED, PLACEHOLDER, dated, dated_stand_in};
use crate::model::revision::Revision;

pub const LONGEST_TEXT: usize = 64 * 1024;

impl Revision {
    /// `seen` is the manifest of `object`, or that with live values in it.
    pub fn show(&self, object: &Object, seen: &Marked) -> String {
        // The digest of a long text is made after the masking, so that it says nothing about a secret.
        abridge(&self.masked(object, seen), LONGEST_TEXT).value.to_string()
    }

    /// `seen` with placeholders for its secret fields, and stand-ins for its text from the values.
    pub fn masked(&self, object: &Object, seen: &Marked) -> Marked {
        let since = |pointer: &str| self.secrets_since.get(&object.key)?.get(pointer).copied();
        let mut value =
            seen.replaced(Marks::HIDDEN | Marks::FROM_VALUES, |pointer, part| match object.stand_ins.get(pointer) {
                // A hand edit may have put a secret there that nothing is known of.
                _ if object.manifest.value.pointer(pointer) != Some(part) => DRIFTED.into(),
                _ if seen.at(pointer).has(Marks::HIDDEN) => dated(since(pointer)).into(),
                stand_in => dated_stand_in(stand_in.map_or(GENERAL_STAND_IN, String::as_str), since(pointer)).into(),
            });
        if !object.key_stand_ins.is_empty() {
            rename_keys(&mut value, &object.key_stand_ins);
        }
        Marked { value, marks: seen.marks.clone() }
    }

    pub fn shown_notes(&self) -> String {
        match &self.notes_stand_in {
            _ if self.notes.within("").has(Marks::HIDDEN) => PLACEHOLDER.into(),
            Some(stand_in) => stand_in.clone(),
            None if self.notes.within("").has(Marks::FROM_VALUES) => PLACEHOLDER.into(),
            None => text(&self.notes.value, "").into(),
        }
    }

    /// Whether the same stand-ins show in `other`, which has the same objects.
    pub fn is_masked_like(&self, other: &Self) -> bool {
        let mut pairs = self.objects_and_hooks().zip(other.objects_and_hooks());
        self.notes_stand_in == other.notes_stand_in
            && pairs.all(|(own, other)| own.stand_ins == other.stand_ins && own.key_stand_ins == other.key_stand_ins)
    }

    /// Notes which secret fields differ from those of `deployed`. A digest would tell as much, and invite guessing.
    pub fn date_secrets(&mut self, deployed: &Self) {
        let earlier: BTreeMap<_, _> = deployed.objects.iter().map(|object| (&object.key, object)).collect();
        let kept = self.kept.iter().filter_map(|kept| deployed.secrets_since.get_key_value(&kept.object.key));
        self.secrets_since.extend(kept.map(|(key, dates)| (key.clone(), dates.clone())));
        for Object { key, manifest, stand_ins, .. } in &self.objects {
            let Some(earlier) = earlier.get(key) else { continue };
            // An edit of the readable part of a text shows by itself.
            let differs = |pointer: &str, old: &Value, new: &Value| {
                old != new
                    && (manifest.within(pointer).has(Marks::HIDDEN)
                        || earlier.stand_ins.get(pointer) == stand_ins.get(pointer))
            };
            let date =
                |pointer: &str| match earlier.manifest.value.pointer(pointer).zip(manifest.value.pointer(pointer)) {
                    Some((old, new)) if differs(pointer, old, new) => Some(self.number),
                    _ => deployed.secrets_since.get(key)?.get(pointer).copied(),
                };
            let places = manifest.outermost(Marks::HIDDEN | Marks::FROM_VALUES);
            let dates: BTreeMap<_, _> =
                places.filter_map(|pointer| Some((pointer.to_owned(), date(pointer)?))).collect();
            if !dates.is_empty() {
                self.secrets_since.insert(key.clone(), dates);
            }
        }
    }
}

fn rename_keys(value: &mut Value, stand_ins: &BTreeMap<String, String>) {
    value.as_array_mut().into_iter().flatten().for_each(|item| rename_keys(item, stand_ins));
    let Some(fields) = value.as_object_mut() else { return };
    for (key, mut field) in std::mem::take(fields) {
        rename_keys(&mut field, stand_ins);
        let key = stand_ins.get(&key).cloned().unwrap_or(key);
        let key = if fields.contains_key(&key) { format!("{key} #{}", fields.len() + 1) } else { key };
        fields.insert(key, field);
    }
}
