//! The identity of releases and objects, and the fields that every object has.

use std::fmt;

use davit_readiness::fields;
pub use davit_readiness::fields::{group_of, uid_of as uid};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl ReleaseId {
    /// Reads `namespace/name`.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('/').map(|(namespace, name)| Self { namespace: namespace.into(), name: name.into() })
    }

    pub fn uninstall_command(&self) -> String {
        format!("davit uninstall {} --namespace {}", self.name, self.namespace)
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What makes two manifests the same object. The API version is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key {
    pub kind: String,
    pub group: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), group: group_of(api_version).into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let field = |pointer| text(object, pointer);
        Self::new(field("/apiVersion"), field("/kind"), field("/metadata/namespace"), field("/metadata/name"))
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_claim(&self) -> bool {
        self.is("", "PersistentVolumeClaim")
    }

    pub fn is_stateful_set(&self) -> bool {
        self.is("apps", "StatefulSet")
    }

    /// Whether this is something that runs to an end, as a hook.
    pub fn runs(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// The form for messages, such as `Deployment shop/web`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.path())
    }
}

/// `Kind[.group]/namespace/name`, the form in outputs and records.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}/{}/{}", self.kind, self.group, self.namespace, self.name)
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let [kind, namespace, name] = text.splitn(3, '/').collect::<Vec<_>>()[..] else {
            return Err(format!("{text:?} is not of the form Kind[.group]/namespace/name"));
        };
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        Ok(Self { kind: kind.into(), group: group.into(), namespace: namespace.into(), name: name.into() })
    }
}

/// The string at `pointer`, or the empty string.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).map_or("", fields::text)
}

/// The items of the list at `pointer`, if there is one.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).map_or(&[], fields::items)
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

/// Whether `helm.sh/resource-policy` forbids deleting the object.
pub fn is_kept(object: &Value) -> bool {
    annotation(object, "helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

pub fn has_failed(live: &Value) -> bool {
    let is_failure = |condition: &Value| condition["type"] == "Failed" && condition["status"] == "True";
    text(live, "/status/phase") == "Failed" || items(live, "/status/conditions").iter().any(is_failure)
}

/// Whether the object is being deleted.
pub fn is_terminating(live: &Value) -> bool {
    live["metadata"].get("deletionTimestamp").is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_back_and_ignore_the_version() {
        let role = Key::new("rbac.authorization.k8s.io/v1", "ClusterRole", "", "system:a.b");
        assert_eq!(role.to_string(), "ClusterRole.rbac.authorization.k8s.io//system:a.b");
        assert_eq!(Key::try_from(role.to_string()), Ok(role));
        assert_eq!(Key::new("autoscaling/v1", "H", "n", "a"), Key::new("autoscaling/v2", "H", "n", "a"));
    }
}
