//! Finds which objects a manifest needs, by the way in which Kubernetes' APIs and most CRDs name their references.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::claims;
use crate::model::key::{Key, text};
use crate::model::kinds::Group;

/// Fields that name an object without needing it, and fields that hold data or a schema.
const PASSED_OVER: [&str; 12] = [
    "binaryData",
    "claimRef",
    "data",
    "metadata",
    "openAPIV3Schema",
    "resourceNames",
    "scaleTargetRef",
    "secrets",
    "selector",
    "status",
    "subjects",
    "targetRef",
];

/// The objects that a run may delete, by what others would call them.
pub struct Wanted<'a> {
    by_name: HashMap<&'a str, Vec<&'a Key>>,
    /// CRDs, by the group and kind that they define.
    crds: HashMap<(&'a str, &'a str), &'a Key>,
    claims: Vec<&'a Key>,
}

impl<'a> Wanted<'a> {
    pub fn among(candidates: impl IntoIterator<Item = (&'a Key, &'a Value)>) -> Self {
        let mut wanted = Self { by_name: HashMap::new(), crds: HashMap::new(), claims: Vec::new() };
        for (key, live) in candidates {
            wanted.by_name.entry(&key.name).or_default().push(key);
            wanted.claims.extend(key.is_claim().then_some(key));
            if key.is_crd() {
                wanted.crds.insert((text(live, "/spec/group"), text(live, "/spec/names/kind")), key);
            }
        }
        wanted
    }

    /// Those of the objects that `manifest`, the object at `user`, needs.
    pub fn by(&self, user: &Key, manifest: &Value) -> Vec<&'a Key> {
        let mut found: Vec<_> = self.crds.get(&(&user.group, &user.kind)).copied().into_iter().collect();
        found.extend(self.named(&user.namespace).filter(|key| Group::of(key) == Group::Namespaces));
        found.extend(
            self.claims.iter().filter(|claim| user.is_stateful_set() && claims::place_in(manifest, claim).is_some()),
        );
        if !self.by_name.is_empty() {
            self.search(manifest, "", &user.namespace, true, &mut found);
        }
        found.retain(|key| *key != user);
        found
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &'a Key> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    /// `field` is the name of the field that holds `value`, or the list that it is in.
    fn search(&self, value: &Value, field: &str, namespace: &str, is_root: bool, found: &mut Vec<&'a Key>) {
        let reaches = |key: &Key, namespace: &str| key.namespace.is_empty() || key.namespace == namespace;
        match value {
            Value::String(name) => {
                found.extend(self.named(name).filter(|key| reaches(key, namespace) && names_kind(field, &key.kind)));
            }
            Value::Array(items) => items.iter().for_each(|item| self.search(item, field, namespace, false, found)),
            Value::Object(fields) => {
                let namespace = value["namespace"].as_str().unwrap_or(namespace);
                let is_kind = |key: &Key| match value["kind"].as_str() {
                    Some(kind) => kind == key.kind,
                    None => names_kind(field, &key.kind),
                };
                found.extend(self.named(text(value, "/name")).filter(|key| reaches(key, namespace) && is_kind(key)));
                // Deeper down, `data` and `secrets` are ordinary names for references.
                let is_searched =
                    |name: &str| !PASSED_OVER.contains(&name) || (!is_root && matches!(name, "data" | "secrets"));
                for (name, part) in fields.iter().filter(|(name, _)| is_searched(name)) {
                    self.search(part, name, namespace, false, found);
                }
            }
            _ => {}
        }
    }
}

/// Whether a field such as `secretKeyRef`, `imagePullSecrets` or `claimName` refers to objects of `kind`.
fn names_kind(field: &str, kind: &str) -> bool {
    let word = match kind {
        "PersistentVolumeClaim" => "claim".into(),
        "PersistentVolume" => return field == "volumeName",
        "Service" if field == "backendRefs" => return true,
        _ => kind.to_ascii_lowercase(),
    };
    let field = field.to_ascii_lowercase();
    let endings = ["", "s", "name", "names", "ref", "refs", "keyref", "keyselector"];
    endings.iter().any(|ending| field.strip_suffix(ending).is_some_and(|stem| stem.ends_with(&word)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_used(kind: &str, namespace: &str, manifest: Value) -> bool {
        let (key, user) = (Key::new("v1", kind, namespace, "x"), Key::new("a.io/v1", "User", "shop", "u"));
        !Wanted::among([(&key, &Value::Null)]).by(&user, &manifest).is_empty()
    }

    #[test]
    fn references_are_found_by_their_fields() {
        for (kind, namespace, spec) in [
            ("PersistentVolumeClaim", "shop", json!({"volumes": [{"persistentVolumeClaim": {"claimName": "x"}}]})),
            ("Secret", "shop", json!({"volumes": [{"name": "v", "secret": {"secretName": "x"}}]})),
            ("Secret", "shop", json!({"volumes": [{"projected": {"sources": [{"secret": {"name": "x"}}]}}]})),
            ("Secret", "shop", json!({"env": [{"valueFrom": {"secretKeyRef": {"name": "x", "key": "k"}}}]})),
            ("Secret", "shop", json!({"imagePullSecrets": [{"name": "x"}]})),
            ("Secret", "shop", json!({"auth": {"existingSecret": "x"}})),
            ("Secret", "shop", json!({"secrets": ["x"]})),
            ("Secret", "other", json!({"passwordSecretRef": {"name": "x", "namespace": "other"}})),
            ("ConfigMap", "shop", json!({"envFrom": [{"configMapRef": {"name": "x"}}]})),
            ("ServiceAccount", "shop", json!({"serviceAccountName": "x"})),
            ("Service", "shop", json!({"backend": {"service": {"name": "x"}}})),
            ("Service", "shop", json!({"serviceName": "x"})),
            ("StorageClass", "", json!({"storageClassName": "x"})),
            ("PersistentVolume", "", json!({"volumeName": "x"})),
            ("Role", "shop", json!({"roleRef": {"kind": "Role", "name": "x"}})),
        ] {
            assert!(is_used(kind, namespace, json!({"spec": spec})), "{kind} in {spec}");
        }
    }

    #[test]
    fn a_name_alone_is_no_reference() {
        for (kind, namespace, manifest) in [
            ("Secret", "shop", json!({"spec": {"volumes": [{"name": "x", "configMap": {"name": "x"}}]}})),
            ("Secret", "other", json!({"spec": {"secretName": "x"}})),
            ("Secret", "shop", json!({"data": {"secretName": "x"}})),
            ("Secret", "shop", json!({"metadata": {"labels": {"secret": "x"}}})),
            ("Service", "shop", json!({"spec": {"serviceAccountName": "x"}})),
            ("Role", "shop", json!({"roleRef": {"kind": "ClusterRole", "name": "x"}})),
            ("ServiceAccount", "shop", json!({"subjects": [{"kind": "ServiceAccount", "name": "x"}]})),
            ("Deployment", "shop", json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "x"}}})),
        ] {
            assert!(!is_used(kind, namespace, manifest.clone()), "{kind} in {manifest}");
        }
    }

    #[test]
    fn an_object_needs_its_namespace_and_its_crd() {
        let crd = json!({"spec": {"group": "a.io", "names": {"kind": "User"}}});
        let keys = [
            Key::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "users.a.io"),
            Key::new("v1", "Namespace", "", "shop"),
        ];
        let wanted = Wanted::among([(&keys[0], &crd), (&keys[1], &Value::Null)]);
        assert_eq!(wanted.by(&Key::new("a.io/v1", "User", "shop", "u"), &json!({})), keys.each_ref());
    }
}
