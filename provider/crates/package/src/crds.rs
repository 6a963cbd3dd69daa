//! A class for each served version of each CRD.

use std::collections::{BTreeMap, BTreeSet};

use davit_schema::json_schema::items;
use davit_schema::pulumi::{OTHER_FIELDS, pascal_case};
use serde_json::{Map, Value, json};

use crate::json_schema;
use crate::shape::{Field, Shape};
use crate::types::{Types, Use, inert, nameable};

/// Modules that the package or its SDKs have already.
const TAKEN_MODULES: [&str; 7] = ["config", "index", "inputs", "meta", "outputs", "provider", "types"];
/// Fields that every class has from `CustomResource`, and names that SDKs use in a resource's constructor.
const TAKEN_FIELDS: [&str; 8] = ["apiVersion", "kind", "metadata", "id", "urn", "opts", "resourceName", OTHER_FIELDS];

#[derive(Default)]
pub struct Classes {
    /// The path in the SDKs of each token's module.
    pub modules: BTreeMap<String, String>,
    pub resources: Map<String, Value>,
    pub types: Map<String, Value>,
}

/// One kind in one version.
struct Kind<'a> {
    group: &'a str,
    version: &'a str,
    name: &'a str,
    schema: &'a Value,
}

impl Kind<'_> {
    /// The type token of the resource that carries out the class.
    fn token(&self) -> String {
        format!("davit:{}/{}:{}", self.group, self.version, self.name)
    }
}

/// The token of davit's own resource that a class stands for. An SDK may send no other sign of the object's kind.
pub fn object_token(class: &str) -> String {
    // Pulumi lets no module start with a digit, so such a group has an underscore before it.
    format!("davit:{}", class.split_once(':').unwrap_or_default().1.trim_start_matches('_'))
}

/// `untyped` is the schema of `CustomResource`, which each class starts from.
pub fn classes(package: &str, crds: &BTreeMap<String, Value>, untyped: &Value) -> Classes {
    let kinds: Vec<_> = crds.values().flat_map(kinds_of).collect();
    let groups: BTreeSet<_> = kinds.iter().map(|kind| kind.group).collect();
    let mut apis = BTreeMap::<_, Vec<_>>::new();
    kinds.iter().for_each(|kind| apis.entry((kind.group, kind.version)).or_default().push(kind));
    let mut classes = Classes::default();
    for ((group, version), members) in apis {
        let pad = if group.starts_with(char::is_numeric) { "_" } else { "" };
        let api = format!("{pad}{group}/{version}");
        let mut types = Types::new(format!("{package}:{api}"), Use::Object);
        members.iter().for_each(|kind| drop(types.claim(kind.name)));
        for kind in members {
            let mut class = class(kind, untyped.clone(), &mut types);
            // Moving to another version of the API is then an update of the same object.
            let others =
                kinds.iter().filter(|it| (it.group, it.name) == (kind.group, kind.name) && it.version != kind.version);
            class["aliases"] = others.map(|other| json!({"type": other.token()})).collect();
            classes.resources.insert(format!("{package}:{api}:{}", kind.name), class);
        }
        classes.types.extend(types.named);
        classes.modules.insert(api, format!("{}/{}", module(group, &groups), identifier(version)));
    }
    classes
}

fn kinds_of(crd: &Value) -> impl Iterator<Item = Kind<'_>> {
    let served = items(&crd["spec"]["versions"]).filter(|version| version["served"] != false);
    served.filter_map(|version| {
        Some(Kind {
            group: crd["spec"]["group"].as_str().filter(|group| is_name(group))?,
            version: version["name"].as_str().filter(|version| is_name(version))?,
            name: crd["spec"]["names"]["kind"]
                .as_str()
                .filter(|name| name.starts_with(char::is_alphabetic) && pascal_case(name) == *name)?,
            schema: &version["schema"]["openAPIV3Schema"],
        })
    })
}

/// The API server takes no other group, version or kind.
fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '-'))
}

/// A group's first word, such as `monitoring`, or all of it if that would not tell it from another.
fn module(group: &str, groups: &BTreeSet<&str>) -> String {
    let short = |group: &str| identifier(group.split('.').next().unwrap_or_default());
    let is_shared = groups.iter().any(|other| *other != group && short(other) == short(group));
    if is_shared || TAKEN_MODULES.contains(&&*short(group)) { identifier(group) } else { short(group) }
}

fn identifier(text: &str) -> String {
    let letters = pascal_case(text).to_ascii_lowercase();
    if letters.starts_with(char::is_alphabetic) { letters } else { format!("x{letters}") }
}

fn class(kind: &Kind<'_>, mut class: Value, types: &mut Types) -> Value {
    let api_version = format!("{}/{}", kind.group, kind.version);
    let description = kind.schema["description"].as_str().map(inert);
    class["description"] = description.unwrap_or_else(|| format!("A {} of `{api_version}`.", kind.name)).into();
    class["isComponent"] = true.into();
    if let Some(inputs) = class["inputProperties"].as_object_mut() {
        inputs.retain(|input, _| !matches!(input.as_str(), "apiVersion" | "kind"));
    }
    let mut required = Vec::new();
    if let Shape::Object { fields, .. } = json_schema::shape_of(kind.schema) {
        let own = nameable(&fields).into_iter().filter(|(key, _)| !TAKEN_FIELDS.contains(&key.as_str()));
        for (key, field @ Field { is_required, .. }) in own {
            // Only `status` is a typed output, since the SDKs hold each type once for inputs and once for outputs.
            let side = if key == "status" { "properties" } else { "inputProperties" };
            class[side][key] = types.property(&format!("{}{}", kind.name, pascal_case(key)), field);
            required.extend((*is_required && key != "status").then(|| key.clone()));
        }
    }
    class["requiredInputs"] = required.into();
    class
}
