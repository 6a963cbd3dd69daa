//! The resources that are single Kubernetes objects.

use std::collections::BTreeMap;

use davit_schema::json_schema::{self, items};
use davit_schema::pulumi::{ASSIGNED_METADATA, CUSTOM_RESOURCE_TOKEN, DECLARED_METADATA, META_MODULE, OTHER_FIELDS};
use serde_json::{Map, Value, json};

use crate::kinds::{self, Kind};
use crate::types::{Types, resource};

const META_PREFIX: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";
const METADATA: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const LIVE_METADATA: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.LiveObjectMeta";

/// Kubernetes' part of the schema.
pub struct Objects {
    pub kinds: Vec<Kind>,
    pub resources: Map<String, Value>,
    pub types: Map<String, Value>,
}

pub fn objects() -> Objects {
    let mut generator = json_schema::generator();
    let kinds = kinds::all(&mut generator);
    let mut definitions = generator.definitions().clone();
    split_metadata(&mut definitions);
    let mut types = Types {
        tokens: tokens(&definitions, &kinds),
        definitions,
        // Unlike in a doc comment, the line breaks are meant.
        description: |schema| schema["description"].as_str().map(Into::into),
        named: Map::new(),
    };
    let mut resources = Map::new();
    for kind in &kinds {
        let mut resource = built_in(kind, &mut types);
        // Moving to another version of the API is then an update of the same object.
        let versions = kinds.iter().filter(|other| (other.group, other.name) == (kind.group, kind.name));
        let others = versions.filter(|other| other.version != kind.version);
        let aliases: Vec<_> = others.map(|other| json!({"type": other.token()})).collect();
        if !aliases.is_empty() {
            resource["aliases"] = aliases.into();
        }
        resources.insert(kind.token(), resource);
    }
    resources.insert(CUSTOM_RESOURCE_TOKEN.into(), custom_resource(&mut types));
    Objects { kinds, resources, types: types.named }
}

/// Leaves in `ObjectMeta` what a program can set, and adds `LiveObjectMeta` for outputs.
fn split_metadata(definitions: &mut Map<String, Value>) {
    let mut fields = definitions[METADATA]["properties"].clone();
    fields["generateName"]["description"] =
        "A prefix for a name that the server makes up. It has no effect on a declared object, which always has a name."
            .into();
    let select =
        |names: &[&str]| -> Map<_, _> { names.iter().map(|&name| (name.into(), fields[name].clone())).collect() };
    definitions[METADATA]["properties"] = select(&DECLARED_METADATA).into();
    let live = json!({
        "description": "An object's metadata as the cluster has it.",
        "properties": select(&[&DECLARED_METADATA[..], &ASSIGNED_METADATA[..]].concat()),
        "required": ["name"],
    });
    definitions.insert(LIVE_METADATA.into(), live);
}

/// A type lies in the module of the kinds that it is defined beside.
fn tokens(definitions: &Map<String, Value>, kinds: &[Kind]) -> BTreeMap<String, String> {
    let modules = kinds.iter().filter_map(|kind| Some((kind.definition.rsplit_once('.')?.0, kind.module())));
    let modules: BTreeMap<_, _> = modules.chain([(META_PREFIX, META_MODULE.to_owned())]).collect();
    let token = |definition: &String| {
        let (prefix, name) = definition.rsplit_once('.')?;
        // A StatefulSet holds whole claims. Their type cannot have the name of the resource's class.
        let role = if kinds.iter().any(|kind| kind.definition == *definition) { "Embedded" } else { "" };
        Some((definition.clone(), format!("davit:{}:{role}{name}", modules.get(prefix)?)))
    };
    definitions.keys().filter_map(token).collect()
}

fn built_in(kind: &Kind, types: &mut Types) -> Value {
    let mut schema = types.definitions[&kind.definition].clone();
    let fields = &mut schema["properties"];
    fields["apiVersion"] =
        json!({"type": "string", "const": kind.api_version, "description": "The group and version."});
    fields["kind"] = json!({"type": "string", "const": kind.name, "description": "The kind."});
    if (kind.group, kind.name) == ("", "Secret") {
        fields["data"]["x-secret"] = true.into();
        fields["stringData"]["x-secret"] = true.into();
    }
    // The server returns these even when they are empty.
    let always = ["spec", "status"].into_iter().filter(|field| schema["properties"].get(field).is_some()).collect();
    object_resource(&schema, always, types)
}

fn custom_resource(types: &mut Types) -> Value {
    let fields = |description| json!({"type": "object", "additionalProperties": true, "description": description});
    let schema = json!({
        "description": "An object of any kind, such as one that a CRD defines. It completes when the object is ready.",
        "properties": {
            "apiVersion": {"type": "string", "description": "The group and version, such as `cert-manager.io/v1`."},
            "kind": {"type": "string", "description": "The kind, such as `Certificate`."},
            "spec": fields("The object's `spec`."),
            "status": fields("The object's `status` once it is ready, or at the last refresh."),
            OTHER_FIELDS: fields("Top-level fields besides `apiVersion`, `kind`, `metadata`, `spec` and `status`."),
        },
        "required": ["apiVersion", "kind"],
    });
    object_resource(&schema, Vec::new(), types)
}

/// The inputs are what a manifest can set, and the outputs are the live object, which has the fields `always`.
fn object_resource(schema: &Value, always: Vec<&str>, types: &mut Types) -> Value {
    let metadata = |name, description| json!({"$ref": format!("#/$defs/{name}"), "description": description});
    let required = items(&schema["required"]).filter_map(Value::as_str);
    let required: Vec<_> = required.filter(|field| !matches!(*field, "metadata" | "status")).collect();

    let mut inputs = without(schema, "status");
    inputs["required"] = json!(required);
    inputs["properties"]["metadata"] = metadata(
        METADATA,
        "The object's metadata. The name defaults to the resource's, and the namespace to that of the kubeconfig's \
         context.",
    );

    let mut outputs = without(schema, "stringData");
    let mut present = [required, always, vec!["apiVersion", "kind", "metadata", "uid"]].concat();
    present.sort_unstable();
    present.dedup();
    outputs["required"] = json!(present);
    outputs["properties"]["metadata"] =
        metadata(LIVE_METADATA, "The object's metadata. A preview knows it, without what the server has yet to set.");
    outputs["properties"]["uid"] = json!({
        "type": "string",
        "description": "The object's `metadata.uid`, which a preview treats as unknown until the object exists.",
    });
    resource(&types.definition(&inputs), &types.definition(&outputs))
}

fn without(schema: &Value, field: &str) -> Value {
    let mut schema = schema.clone();
    if let Some(fields) = schema["properties"].as_object_mut() {
        fields.remove(field);
    }
    schema
}
