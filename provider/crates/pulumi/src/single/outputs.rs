//! An object's outputs: its live fields, and in a preview as much of them as is known.

use davit_marks::{Marked, Marks, child};
use davit_release::{Key, Receipt, StandaloneObject, normalize, text};
use davit_schema::pulumi::{ASSIGNED_METADATA, CUSTOM_RESOURCE_TOKEN, DECLARED_METADATA, OTHER_FIELDS};
use serde_json::{Value, json};

use super::inputs;
use crate::resource::Resource;

/// Outputs of davit's and the engine's own, which a field of a custom kind must not be taken for.
const RESERVED: [&str; 6] = ["applied", "drift", "id", "receipt", "uid", "urn"];

/// What the state holds of the object. Without `live`, as after a failed wait, the manifest stands in for it.
pub fn stored(object: &Resource<'_>, single: &StandaloneObject, receipt: &Receipt, live: Option<&Value>) -> Marked {
    let manifest = &single.object.manifest;
    let mut outputs = match live.filter(|live| !live.is_null()) {
        Some(live) => of(object.token, single.marked(live)),
        None => of(object.token, manifest.clone()),
    };
    outputs.insert("receipt", json!(json!(receipt).to_string()).into());
    // The receipt holds digests of the manifest.
    if manifest.within("").has(Marks::HIDDEN) {
        outputs.mark("/receipt", Marks::SECRET);
    }
    outputs
}

/// The outputs in a preview.
///
/// Go's SDK takes an output for unknown if any part of it is. So that it knows an object's name, `metadata` holds no
/// unknown uid, and `uid` is an output of its own.
pub fn expected(object: &Resource<'_>, mut manifest: Marked) -> Marked {
    normalize(&mut manifest);
    let old = &object.outputs;
    for field in ["creationTimestamp", "uid"] {
        if let Some(value) = old.value["metadata"].get(field).filter(|_| manifest.value["metadata"].is_object()) {
            manifest.value["metadata"][field] = value.clone();
        }
    }
    let key = Key::of(&manifest.value);
    for field in assigned_fields(&key) {
        leave_to_server(&mut manifest, "/spec", field, old.part(&child("/spec", field)));
    }
    if key.is("", "Service") && matches!(text(&manifest.value, "/spec/type"), "NodePort" | "LoadBalancer") {
        for index in 0..manifest.value["spec"]["ports"].as_array().map_or(0, Vec::len) {
            leave_to_server(&mut manifest, &format!("/spec/ports/{index}"), "nodePort", None);
        }
    }
    let mut outputs = of(object.token, manifest);
    outputs.remove("status");
    leave_to_server(&mut outputs, "", "status", None);
    leave_to_server(&mut outputs, "", "uid", None);
    outputs
}

/// Whether `outputs` have to be written anew although the object does not: they show what is now a secret, or they
/// hold the drift of an imported object that the program has since agreed with.
pub fn are_stale(single: &StandaloneObject, outputs: &Marked) -> bool {
    let manifest = &single.object.manifest;
    let is_plain = |output: &str| outputs.value.pointer(output).is_some() && !outputs.within(output).has(Marks::HIDDEN);
    let is_exposed = |place: &str| match place.split('/').nth(1).unwrap_or_default() {
        "metadata" => is_plain(place),
        field => is_plain(&format!("/{field}")) || is_plain(&format!("/{OTHER_FIELDS}/{field}")),
    };
    manifest.outermost(Marks::HIDDEN).any(is_exposed)
        || (single.receipt().is_imported() && outputs.value.get("applied").is_some())
}

/// The outputs of an object of any kind, as a `CustomResource` shows them to the program.
pub fn as_custom_resource(mut outputs: Marked) -> Marked {
    let uid = outputs.remove("uid");
    for name in RESERVED {
        outputs.remove(name);
    }
    let mut outputs = inputs::properties(CUSTOM_RESOURCE_TOKEN, outputs);
    uid.into_iter().for_each(|uid| outputs.insert("uid", uid));
    outputs
}

fn of(token: &str, mut object: Marked) -> Marked {
    let names = object.value["metadata"].as_object().into_iter().flat_map(|fields| fields.keys());
    let is_output = |name: &str| DECLARED_METADATA.contains(&name) || ASSIGNED_METADATA.contains(&name);
    let unwanted: Vec<_> = names.filter(|name| !is_output(name)).map(|name| child("/metadata", name)).collect();
    unwanted.iter().for_each(|place| object.remove_at(place));
    let mut outputs = inputs::properties(token, object);
    for name in RESERVED {
        outputs.remove(name);
    }
    if let Some(uid) = outputs.value["metadata"].get("uid").cloned() {
        outputs.insert("uid", uid.into());
    }
    outputs
}

/// The fields of `spec` that the cluster picks, and that stay as they are afterwards.
fn assigned_fields(key: &Key) -> &'static [&'static str] {
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Service") => &["clusterIP", "clusterIPs"],
        ("", "PersistentVolumeClaim") => &["storageClassName", "volumeName"],
        ("", "Pod") => &["nodeName"],
        _ => &[],
    }
}

/// Unless the program sets `field`, gives it the value that it already has, or else marks it as unknown.
fn leave_to_server(object: &mut Marked, parent: &str, field: &str, known: Option<Marked>) {
    let fields = object.value.pointer_mut(parent).and_then(Value::as_object_mut);
    let Some(fields) = fields.filter(|fields| !fields.contains_key(field)) else { return };
    let (value, marks) = known.map_or((Value::Null, Marks::UNKNOWN), |known| (known.value.clone(), known.within("")));
    fields.insert(field.into(), value);
    object.mark(child(parent, field), marks);
}
