//! One object of a release.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks};
use serde::{Deserialize, Serialize};

use crate::model::error::{ErrorKind, Result};
use crate::model::key::{Key, annotation, text};
use crate::model::kinds::Group;

/// One object of a release, in the form that is sent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub key: Key,
    pub manifest: Marked,
    /// The template that made it.
    pub source: String,
    pub wave: u32,
    pub group: Group,
    /// What shows in place of each field that is marked as coming from the values, by its JSON pointer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stand_ins: BTreeMap<String, String>,
    /// What shows in place of each key that a template made from a value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub key_stand_ins: BTreeMap<String, String>,
    /// Whether the name and the namespace were hidden when the object first appeared, if its marks now say otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_hidden: Option<[bool; 2]>,
}

// The manifest alone would show the fields that come from the values.
impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let manifest = self.manifest.replaced(Marks::HIDDEN | Marks::FROM_VALUES, |_, _| "[secret]".into());
        f.debug_struct("Object").field("source", &self.source).field("manifest", &manifest).finish_non_exhaustive()
    }
}

impl Object {
    pub fn new(manifest: Marked, source: &str) -> Result<Self> {
        for pointer in ["/apiVersion", "/kind", "/metadata/name"] {
            if text(&manifest.value, pointer).is_empty() {
                let field = pointer[1..].replace('/', ".");
                return Err(ErrorKind::Input.error(format_args!("{source}: an object needs a string at {field}")));
            }
        }
        let key = Key::of(&manifest.value);
        Ok(Self {
            group: Group::of(&key),
            key,
            manifest,
            source: source.into(),
            wave: 0,
            stand_ins: BTreeMap::new(),
            key_stand_ins: BTreeMap::new(),
            first_hidden: None,
        })
    }

    pub fn api_version(&self) -> &str {
        text(&self.manifest.value, "/apiVersion")
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        annotation(&self.manifest.value, name)
    }

    /// The marks on what identifies the object.
    pub fn identity_marks(&self) -> Marks {
        let places = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        places.iter().fold(Marks::NONE, |marks, place| marks | self.manifest.at(place))
    }

    /// The key, with a digest in place of a name or namespace that derives from a secret.
    pub fn public_key(&self, digest_key: &str) -> Key {
        let mut key = self.key.clone();
        for (is_hidden, part) in self.hidden_parts().into_iter().zip([&mut key.name, &mut key.namespace]) {
            if is_hidden {
                *part = format!("secret-{}", &crate::model::digest::keyed(digest_key, part)[..8]);
            }
        }
        key
    }

    /// Keeps the public key of `earlier`, which is the same object, whichever values have become secret since.
    pub fn keep_public_key(&mut self, earlier: &Self) {
        self.first_hidden = None;
        self.first_hidden = Some(earlier.hidden_parts()).filter(|hidden| *hidden != self.hidden_parts());
    }

    fn hidden_parts(&self) -> [bool; 2] {
        let is_marked =
            |pointer| self.manifest.marks.get(pointer).is_some_and(|it| it.has(Marks::SECRET | Marks::FROM_VALUES));
        self.first_hidden.unwrap_or_else(|| ["/metadata/name", "/metadata/namespace"].map(is_marked))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_public_key_stays_as_it_first_was() {
        let object = |marks| {
            let mut manifest = Marked::from(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop"}}));
            manifest.mark("/metadata/name", marks);
            Object::new(manifest, "test").unwrap()
        };
        for (first, later, is_shown) in [(Marks::NONE, Marks::SECRET, true), (Marks::SECRET, Marks::NONE, false)] {
            let (mut second, mut third) = (object(later), object(later));
            second.keep_public_key(&object(first));
            third.keep_public_key(&second);
            assert_eq!(third.public_key("key"), object(first).public_key("key"));
            assert_eq!(third.public_key("key").name == "shop", is_shown);
        }
    }
}
