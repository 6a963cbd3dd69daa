//! One object of a release.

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
    /// The texts to mask in the fields that are marked as coming from the values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<String>,
}

// The masked texts are secret, and the manifest hides only whole fields.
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
        Ok(Self { group: Group::of(&key), key, manifest, source: source.into(), wave: 0, masked: Vec::new() })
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
        for (pointer, part) in [("/metadata/name", &mut key.name), ("/metadata/namespace", &mut key.namespace)] {
            if self.manifest.marks.get(pointer).is_some_and(|marks| marks.has(Marks::SECRET | Marks::FROM_VALUES)) {
                *part = format!("secret-{}", &crate::model::digest::keyed(digest_key, part)[..8]);
            }
        }
        key
    }
}
