//! The provider's `plan_detail`: how much of each object the attributes hold, and so how much a plan prints.

use davit_marks::Marked;
use davit_release::{Key, digest, text};
use davit_schema::ChartChanges;
use serde_json::{Value, json};

use crate::block::{Block, Error};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Objects,
    Summary,
}

impl Detail {
    pub fn parse(given: &Marked) -> Option<Self> {
        match given.value.as_str() {
            None | Some("objects") if given.marks.is_empty() => Some(Self::Objects),
            Some("summary") => Some(Self::Summary),
            _ => None,
        }
    }

    /// Turns the JSON of each object in a map into what an attribute holds of it. Doing so twice changes nothing more.
    pub fn of(self, mut objects: Value) -> Value {
        for shown in
            objects.as_object_mut().into_iter().flat_map(|it| it.values_mut()).filter(|_| self == Self::Summary)
        {
            if let Ok(mut object) = serde_json::from_str::<Value>(text(shown, "")) {
                // A new version of a chart changes a label of every object, which the summary says in one line.
                davit_marks::remove(&mut object, "/metadata/labels");
                *shown = format!("{} {}", text(&object, "/apiVersion"), &digest::plain(&object)[..12]).into();
            }
        }
        objects
    }

    /// Shortens a state as it is loaded. The lists that tell of the last change would print again as they go.
    pub fn apply_to(self, state: &mut Block) -> Result<(), Error> {
        if self == Self::Summary {
            for name in ["resources", "hook_manifests"] {
                state.set(name, &self.of(state.get(name)?.value).into())?;
            }
            state.set("changes", &self.of_changes(json!(ChartChanges::default())).into())?;
            state.set("hooks", &json!([]).into())?;
        }
        Ok(())
    }

    /// The CLI prints a line for each entry of a list, so a short plan keeps only the lists that are mostly empty.
    pub fn of_changes(self, mut changes: Value) -> Value {
        for name in ["updated", "restarted", "hooks", "edits"].into_iter().filter(|_| self == Self::Summary) {
            changes[name] = Value::Null;
        }
        changes
    }
}

/// An entry of `resources` as an object. Of a digest only its identity is left.
pub fn object_of(id: &str, shown: &str) -> Option<Value> {
    serde_json::from_str(shown).ok().or_else(|| {
        let (Key { kind, namespace, name, .. }, (api_version, _)) =
            (id.to_owned().try_into().ok()?, shown.split_once(' ')?);
        Some(json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}}))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_follows_all_but_the_labels_and_still_names_its_object() {
        let digest = |label: &str, data: &str| {
            let object = json!({"apiVersion": "v1", "metadata": {"labels": {"v": label}}, "data": data});
            Detail::Summary.of(json!({"ConfigMap/shop/a": object.to_string()}))
        };
        assert_eq!(digest("1", "a"), digest("2", "a"));
        assert_ne!(digest("1", "a"), digest("1", "b"));
        assert_eq!(Detail::Summary.of(digest("1", "a")), digest("1", "a"));
        let object = object_of("ConfigMap/shop/a", text(&digest("1", "a")["ConfigMap/shop/a"], "")).unwrap();
        assert_eq!(Key::of(&object), Key::new("v1", "ConfigMap", "shop", "a"));
    }
}
