//! An object's inputs are its manifest, but for what its type token implies and a CustomResource's `otherFields`.

use davit_marks::{Marked, Marks, child};
use davit_release::{FieldPath, hide_secret_data};
use davit_schema::pulumi::{CUSTOM_RESOURCE_TOKEN, OTHER_FIELDS};
use serde_json::json;
use tonic::Status;

use crate::failure::failed;
use crate::resource::Resource;

/// The fields of a CustomResource that are properties of their own.
const OWN_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// The API version and kind that `token` stands for. A CustomResource's stands for none.
pub fn kind_of(token: &str) -> Result<Option<(&str, &str)>, Status> {
    match token.split(':').collect::<Vec<_>>()[..] {
        [_, "index", _] => Ok(None),
        [_, module, kind] => Ok(Some((module.strip_prefix("core/").unwrap_or(module), kind))),
        _ => Err(failed(format_args!("{token} is not a type of this provider"))),
    }
}

/// The inputs with their kind and name, and with a Secret's data hidden.
pub fn completed(object: &Resource<'_>) -> Result<Marked, Status> {
    let mut inputs = object.inputs.clone();
    if let Some((api_version, kind)) = kind_of(object.token)? {
        inputs.insert("apiVersion", json!(api_version).into());
        inputs.insert("kind", json!(kind).into());
    }
    let metadata = &inputs.value["metadata"];
    if metadata.is_null() || (metadata.is_object() && metadata["name"].is_null()) {
        inputs.value["metadata"]["name"] = object.name.into();
    }
    hide_secret_data(&mut inputs);
    let others = inputs.part(&child("", OTHER_FIELDS)).filter(|_| object.token == CUSTOM_RESOURCE_TOKEN);
    if let Some(others) = others.filter(|others| !others.value.is_null() && !others.at("").has(Marks::UNKNOWN)) {
        let names = others.value.as_object().ok_or_else(|| failed(format_args!("{OTHER_FIELDS} must be a map")))?;
        if let Some(name) = OWN_FIELDS.iter().find(|name| names.contains_key(**name)) {
            return Err(failed(format_args!("{OTHER_FIELDS} cannot hold `{name}`, which is a property of its own")));
        }
        let mut whole = manifest(object.token, &inputs);
        hide_secret_data(&mut whole);
        inputs = spelt_like(&inputs, &whole);
    }
    Ok(inputs)
}

/// The manifest that `inputs` stand for.
pub fn manifest(token: &str, inputs: &Marked) -> Marked {
    let mut manifest = inputs.clone();
    if token == CUSTOM_RESOURCE_TOKEN
        && let Some(others) = manifest.remove(OTHER_FIELDS)
    {
        for name in others.value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            manifest.insert(name, others.part(&child("", name)).unwrap_or_default());
        }
    }
    manifest
}

/// An object as the properties of a resource of type `token`.
pub fn properties(token: &str, object: Marked) -> Marked {
    if token == CUSTOM_RESOURCE_TOKEN { gather(object, |name| !OWN_FIELDS.contains(&name)) } else { object }
}

/// `manifest` as inputs like `inputs`: with the same fields under `otherFields`, and a namespace only if they have one.
pub fn spelt_like(inputs: &Marked, manifest: &Marked) -> Marked {
    let mut spelt = gather(manifest.clone(), |name| inputs.value[OTHER_FIELDS].get(name).is_some());
    let place = child("", OTHER_FIELDS);
    spelt.mark(place.as_str(), inputs.at(&place));
    if inputs.value["metadata"].get("namespace").is_none() {
        spelt.remove_at("/metadata/namespace");
    }
    spelt
}

/// The field of the manifest that a path into the inputs leads to.
pub fn in_manifest(mut path: FieldPath) -> FieldPath {
    if path.0.len() > 1 && path.0[0] == OTHER_FIELDS {
        path.0.remove(0);
    }
    path
}

fn gather(mut object: Marked, is_other: impl Fn(&str) -> bool) -> Marked {
    let names = object.value.as_object().into_iter().flat_map(|fields| fields.keys());
    let names: Vec<_> = names.filter(|name| is_other(name)).cloned().collect();
    let mut others = Marked::default();
    for name in &names {
        others.insert(name, object.remove(name).unwrap_or_default());
    }
    if !names.is_empty() {
        object.insert(OTHER_FIELDS, others);
    }
    object
}
