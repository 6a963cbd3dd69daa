//! A revision as plain JSON, with placeholders for its secrets.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks};

use crate::model::abridge::abridge;
use crate::model::key::text;
use crate::model::object::Object;
use crate::model::revision::Revision;

pub const PLACEHOLDER: &str = "(sensitive)";
/// What every placeholder starts with.
pub const PLACEHOLDER_START: &str = "(sensitive";
const LONGEST_TEXT: usize = 64 * 1024;

impl Revision {
    /// `seen` is the manifest of `object`, or that with live values in it.
    pub fn show(&self, object: &Object, seen: &Marked) -> String {
        let since = self.secrets_since.get(&object.key);
        let placeholder = |pointer: &str, value: &serde_json::Value| match since.and_then(|since| since.get(pointer)) {
            _ if object.manifest.value.pointer(pointer) != Some(value) => "(sensitive, changed in the cluster)".into(),
            Some(revision) => format!("(sensitive, set in revision {revision})").into(),
            None => PLACEHOLDER.into(),
        };
        abridge(seen, LONGEST_TEXT).replaced(Marks::HIDDEN, placeholder).to_string()
    }

    pub fn shown_notes(&self) -> String {
        if self.notes.within("").has(Marks::HIDDEN) { PLACEHOLDER } else { text(&self.notes.value, "") }.into()
    }

    /// Notes which secret fields differ from those of `deployed`. A digest would tell as much, and invite guessing.
    pub fn date_secrets(&mut self, deployed: &Self) {
        let earlier: BTreeMap<_, _> =
            deployed.objects.iter().map(|object| (&object.key, &object.manifest.value)).collect();
        let kept = self.kept.iter().filter_map(|kept| deployed.secrets_since.get_key_value(&kept.object.key));
        self.secrets_since.extend(kept.map(|(key, dates)| (key.clone(), dates.clone())));
        for Object { key, manifest, .. } in &self.objects {
            let Some(earlier) = earlier.get(key) else { continue };
            let date = |pointer: &str| match earlier.pointer(pointer) {
                Some(old) if Some(old) != manifest.value.pointer(pointer) => Some(self.number),
                _ => deployed.secrets_since.get(key)?.get(pointer).copied(),
            };
            let dates =
                manifest.outermost(Marks::HIDDEN).filter_map(|pointer| Some((pointer.to_owned(), date(pointer)?)));
            let dates: BTreeMap<_, _> = dates.collect();
            if !dates.is_empty() {
                self.secrets_since.insert(key.clone(), dates);
            }
        }
    }
}
