//! What a pod cannot start without.

use davit_marks::Marks;
use serde_json::Value;

use crate::model::claims::TEMPLATES;
use crate::model::key::{Key, items, text};
use crate::model::object::Object;

pub struct Need<'a> {
    pub key: Key,
    /// The entry of a Secret or ConfigMap, if not all are taken.
    pub entry: Option<&'a str>,
    pub is_optional: bool,
    /// Whether a container reads it only as it starts, as a variable or through a `subPath`.
    pub is_read_once: bool,
}

/// Where the template of an object's pods is. A Pod is its own.
pub fn template_pointer(key: &Key) -> Option<&'static str> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Pod") => Some(""),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        ("apps", "ControllerRevision") => None,
        ("apps", _) | ("batch", "Job") | ("", "ReplicationController") => Some("/spec/template"),
        _ => None,
    }
}

/// The template of the object's pods, unless it is to have none or a part of it is not known yet.
pub fn template(Object { key, manifest, .. }: &Object) -> Option<&Value> {
    let (pointer, spec) = (template_pointer(key)?, &manifest.value["spec"]);
    let is_idle = spec["replicas"] == 0 || spec["suspend"] == true;
    manifest
        .value
        .pointer(pointer)
        .filter(|_| !is_idle && !manifest.within(&format!("{pointer}/spec")).has(Marks::UNKNOWN))
}

pub fn containers(template: &Value) -> impl Iterator<Item = &Value> {
    items(template, "/spec/initContainers").iter().chain(items(template, "/spec/containers"))
}

/// The template's volumes, without those that a StatefulSet replaces with a claim template of the same name.
pub fn volumes<'a>(workload: &'a Value, template: &'a Value) -> impl Iterator<Item = &'a Value> {
    let is_replaced =
        |volume: &Value| items(workload, TEMPLATES).iter().any(|claim| claim["metadata"]["name"] == volume["name"]);
    items(template, "/spec/volumes").iter().filter(move |volume| !is_replaced(volume))
}

pub fn needs<'a>(workload: &'a Value, template: &'a Value, namespace: &str) -> Vec<Need<'a>> {
    let mut found = Vec::new();
    let mut add = |api_version: &str, kind: &str, name: &str, source: &'a Value, is_read_once: bool| {
        let key = Key::new(api_version, kind, if api_version == "v1" { namespace } else { "" }, name);
        let listed = items(source, "/items").iter().map(|item| item["key"].as_str());
        let entries: Vec<_> =
            if items(source, "/items").is_empty() { vec![source["key"].as_str()] } else { listed.collect() };
        let need = |entry| Need { key: key.clone(), entry, is_optional: source["optional"] == true, is_read_once };
        found.extend(entries.into_iter().filter(|_| !name.is_empty()).map(need));
    };
    let account = template["spec"]["serviceAccountName"].as_str().unwrap_or(text(template, "/spec/serviceAccount"));
    add("v1", "ServiceAccount", if account == "default" { "" } else { account }, &Value::Null, false);
    add("scheduling.k8s.io/v1", "PriorityClass", text(template, "/spec/priorityClassName"), &Value::Null, false);
    add("node.k8s.io/v1", "RuntimeClass", text(template, "/spec/runtimeClassName"), &Value::Null, false);
    for (kind, field) in [("Secret", "secret"), ("ConfigMap", "configMap")] {
        for container in containers(template) {
            let single = items(container, "/env").iter().map(|it| &it["valueFrom"][format!("{field}KeyRef")]);
            let whole = items(container, "/envFrom").iter().map(|it| &it[format!("{field}Ref")]);
            single.chain(whole).for_each(|source| add("v1", kind, text(source, "/name"), source, true));
        }
    }
    for volume in volumes(workload, template) {
        add("v1", "PersistentVolumeClaim", text(volume, "/persistentVolumeClaim/claimName"), &Value::Null, false);
        // The kubelet sets up only the volumes that a container mounts.
        let mounts =
            containers(template).flat_map(|it| items(it, "/volumeMounts")).filter(|it| it["name"] == volume["name"]);
        let mounts: Vec<_> = mounts.collect();
        let is_read_once = mounts.iter().all(|mount| !text(mount, "/subPath").is_empty());
        for source in [volume].into_iter().chain(items(volume, "/projected/sources")).filter(|_| !mounts.is_empty()) {
            let secret = &source["secret"];
            add("v1", "Secret", secret["secretName"].as_str().unwrap_or(text(secret, "/name")), secret, is_read_once);
            add("v1", "ConfigMap", text(source, "/configMap/name"), &source["configMap"], is_read_once);
        }
    }
    found
}

/// An entry of a Secret or a ConfigMap.
pub fn entry_of<'a>(object: &'a Value, entry: &str) -> Option<&'a Value> {
    ["data", "binaryData", "stringData"].iter().find_map(|field| object[field].get(entry))
}
