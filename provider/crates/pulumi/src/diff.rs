//! The per-field answer to Diff.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks, child};
use davit_release::{Change, path_text, shown_paths};
use serde_json::Value;

use crate::proto::diff_response::DiffChanges;
use crate::proto::property_diff::Kind;
use crate::proto::{DiffResponse, PropertyDiff};

/// The fields in which two sets of inputs differ, by property path.
pub struct Fields(BTreeMap<String, Kind>);

impl Fields {
    pub fn between(old: &Marked, new: &Marked) -> Self {
        let mut fields = Self(BTreeMap::new());
        fields.compare("", Some(&old.value), Some(&new.value), (old, new));
        fields
    }

    fn compare(&mut self, pointer: &str, old: Option<&Value>, new: Option<&Value>, roots: (&Marked, &Marked)) {
        if old == new {
            return;
        }
        // The keys of a secret map are as secret as its values.
        let is_opaque =
            !pointer.is_empty() && (roots.0.at(pointer) | roots.1.at(pointer)).has(Marks::HIDDEN | Marks::UNKNOWN);
        match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) if !is_opaque => {
                for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                    self.compare(&child(pointer, name), old.get(name), new.get(name), roots);
                }
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) if !is_opaque => {
                for index in 0..old.len().max(new.len()) {
                    self.compare(&format!("{pointer}/{index}"), old.get(index), new.get(index), roots);
                }
            }
            (None, _) => drop(self.0.insert(path_text(&roots.1.value, pointer), Kind::Add)),
            (_, None) => drop(self.0.insert(path_text(&roots.0.value, pointer), Kind::Delete)),
            _ => drop(self.0.insert(path_text(&roots.1.value, pointer), Kind::Update)),
        }
    }

    /// An update if any field differs or `is_forced`.
    pub fn update(self, is_forced: bool) -> DiffResponse {
        let changes = if is_forced || !self.0.is_empty() { DiffChanges::DiffSome } else { DiffChanges::DiffNone };
        let mut diffs: Vec<_> = self.0.keys().map(|path| top_level(path).to_owned()).collect();
        diffs.dedup();
        let detailed =
            self.0.into_iter().map(|(path, kind)| (path, PropertyDiff { kind: kind.into(), input_diff: true }));
        let detailed_diff: BTreeMap<_, _> = detailed.collect();
        DiffResponse {
            changes: changes.into(),
            diffs,
            has_detailed_diff: !detailed_diff.is_empty(),
            detailed_diff,
            ..DiffResponse::default()
        }
    }

    /// A replacement, blamed on the fields for which `forces` holds. Two objects cannot bear one name at a time.
    pub fn replace(mut self, forces: impl Fn(&str) -> bool) -> DiffResponse {
        let mut replaces = Vec::new();
        for (path, kind) in self.0.iter_mut().filter(|(path, _)| forces(path)) {
            replaces.push(top_level(path).to_owned());
            *kind = match kind {
                Kind::Add => Kind::AddReplace,
                Kind::Delete => Kind::DeleteReplace,
                _ => Kind::UpdateReplace,
            };
        }
        if replaces.is_empty() {
            self.0.insert("spec".into(), Kind::UpdateReplace);
            replaces.push("spec".into());
        }
        replaces.dedup();
        DiffResponse { replaces, delete_before_replace: true, ..self.update(true) }
    }

    /// The answer for an object to which `change` will happen. `manifest` is what its drift refers to.
    pub fn answer(mut self, change: &Change, manifest: &Marked) -> DiffResponse {
        match change {
            Change::Replace(_) => return self.replace(|path| top_level(path) != "metadata"),
            // The engine takes an update's old value from the state, which lacks the live one: it would print `a => a`.
            Change::Update { drift } if self.0.is_empty() => {
                let paths = shown_paths(manifest, drift.iter().map(|difference| &*difference.pointer));
                self.0.extend(paths.into_iter().map(|path| (path, Kind::Add)));
            }
            _ => {}
        }
        self.update(change.writes())
    }
}

fn top_level(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_changed_field_is_listed_but_not_inside_a_secret() {
        let old = Marked::from(json!({"list": [1, 2], "gone": 1, "map": {"a.b": 1}, "vault": {"key": 1}}));
        let mut new = Marked::from(json!({"list": [1, 3, 4], "map": {"a.b": 2}, "vault": {"other": 1}}));
        new.mark("/vault", Marks::SECRET);
        let expected = [
            ("gone", Kind::Delete),
            ("list[1]", Kind::Update),
            ("list[2]", Kind::Add),
            (r#"map["a.b"]"#, Kind::Update),
            ("vault", Kind::Update),
        ];
        assert_eq!(Fields::between(&old, &new).0, expected.map(|(path, kind)| (path.to_owned(), kind)).into());
    }
}
