//! The marks by which a live object says whose it is.

use serde_json::{Value, json};

use crate::model::error::{Error, ErrorKind};
use crate::model::key::{Key, ReleaseId, annotation};

pub const OWNER: &str = "davit.dev/owner";
/// The keyed digest of the manifest last sent.
pub const DIGEST: &str = "davit.dev/digest";
/// On a namespace that davit made. No other is deleted without consent.
pub const CREATED: &str = "davit.dev/created";
/// Precedes the token on an object that no state holds: its create has not succeeded, or its destroy has kept it.
pub const UNFINISHED: &str = "unfinished-";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// On whose behalf objects are written.
#[derive(Clone, Default)]
pub struct Claimant {
    pub owner: String,
    /// `None` for an object that is declared on its own.
    pub release: Option<ReleaseId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Us,
    Nobody,
    /// The object names this release, but neither a token nor a record bears that out.
    Helm,
    /// With the words to name it.
    Other(String),
}

impl Claimant {
    /// The manifest as it is sent. Helm's own marks are among these, so that Helm can take the object back.
    pub fn stamp(&self, manifest: &Value, digest: &str) -> Value {
        let mut object = manifest.clone();
        let mut set = |map: &str, name: &str, text: &str| {
            if !object["metadata"][map].is_object() {
                object["metadata"][map] = json!({});
            }
            object["metadata"][map][name] = text.into();
        };
        set("annotations", OWNER, &self.owner);
        set("annotations", DIGEST, digest);
        if let Some(release) = &self.release {
            set("annotations", RELEASE_NAME, &release.name);
            set("annotations", RELEASE_NAMESPACE, &release.namespace);
            set("labels", "app.kubernetes.io/managed-by", "Helm");
        }
        object
    }

    /// Whose `live` is by its marks alone. Any token will do beside the name of our release, as the record says who owns
    /// the release.
    pub fn holder(&self, live: &Value) -> Holder {
        match (named_release(live), annotation(live, OWNER)) {
            // A copy of a record has the token of the original, so the token alone does not settle it.
            (Some(named), _) if self.release.as_ref().is_some_and(|ours| *ours != named) => {
                Holder::Other(format!("release {named}"))
            }
            (_, Some(owner)) if owner == self.owner => Holder::Us,
            (Some(named), Some(_)) if Some(&named) == self.release.as_ref() => Holder::Us,
            (Some(named), None) if Some(&named) == self.release.as_ref() => Holder::Helm,
            (Some(named), _) => Holder::Other(format!("release {named}")),
            (None, Some(owner)) if owner.starts_with(UNFINISHED) && self.release.is_none() => Holder::Us,
            (None, Some(_)) => Holder::Other("another davit resource".into()),
            (None, None) => Holder::Nobody,
        }
    }

    /// [`Self::holder`], given whether Helm's record of this release lists the object.
    pub fn holder_given(&self, live: &Value, is_in_helms_record: bool) -> Holder {
        match self.holder(live) {
            Holder::Helm if is_in_helms_record => Holder::Us,
            Holder::Nobody if is_in_helms_record && is_hook(live) => Holder::Us,
            Holder::Nobody if is_hook(live) => Holder::Other("a release that has it as a hook".into()),
            holder => holder,
        }
    }
}

pub fn named_release(live: &Value) -> Option<ReleaseId> {
    let (name, namespace) = annotation(live, RELEASE_NAME).zip(annotation(live, RELEASE_NAMESPACE))?;
    Some(ReleaseId { namespace: namespace.into(), name: name.into() })
}

pub fn names_release(live: &Value, release: &ReleaseId) -> bool {
    named_release(live).as_ref() == Some(release)
}

/// What is cluster-scoped does not count: it outlives a deleted namespace, and holds no password.
pub fn holds_object_of<'a>(live: impl IntoIterator<Item = &'a Value>, owner: &str) -> bool {
    live.into_iter().any(|live| !Key::of(live).namespace.is_empty() && annotation(live, OWNER) == Some(owner))
}

/// Helm puts no owner on hooks, and leaves them behind.
pub fn is_hook(live: &Value) -> bool {
    annotation(live, "helm.sh/hook").is_some()
}

impl Holder {
    pub fn describe(&self) -> &str {
        match self {
            Self::Other(other) => other,
            Self::Helm => "a Helm release of this name, of which davit finds no record",
            Self::Us | Self::Nobody => "something else",
        }
    }

    pub fn refusal(&self, key: &Key) -> Error {
        let (object, holder) = (key.title(), self.describe());
        ErrorKind::Ownership.error(format_args!("{object} exists and belongs to {holder}; set `adopt` to take it over"))
    }
}
