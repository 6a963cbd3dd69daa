//! The Terraform schemas, derived from the JSON Schemas of the same types as Pulumi's.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::{Map, Value};

use crate::json_schema::{self, choices, description, is_secret, items, kinds, reference};
use crate::{ChartInputs, ChartOutputs, ObjectInputs, ProviderConfig};

/// The version that is stored with each state.
const STATE_VERSION: i64 = 2;

/// The chart's inputs that have no bearing on what is rendered.
const INSTALL_ONLY: &[&str] = &[
    "createNamespace",
    "timeout",
    "postHooks",
    "skipHooks",
    "runTests",
    "deleteCrds",
    "deleteData",
    "skipAwait",
    "waitFor",
    "order",
    "ignoreFields",
    "adopt",
    "regenerate",
    "regenerateFields",
    "trigger",
    "exports",
    "rollbackOnFailure",
    "atomic",
    "namespaceLabels",
    "description",
    "maxHistory",
];

/// The provider's configuration, a resource or a data source.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub version: i64,
    pub description: String,
    pub attributes: Vec<Attribute>,
}

/// One attribute of a block or of a nested attribute.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    /// The snake_case name that users write.
    pub name: String,
    /// The camelCase name that the input types deserialize.
    pub field: String,
    pub kind: Type,
    pub description: String,
    pub presence: Presence,
    pub sensitive: bool,
    /// Sent in the configuration alone, and null in every plan and state.
    pub write_only: bool,
}

/// Who gives an attribute its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// The user, or else the provider.
    OptionalComputed,
    Computed,
}

/// What an attribute holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    String,
    Number,
    Bool,
    /// Any value, sent along with its type.
    Dynamic,
    List(Box<Type>),
    Map(Box<Type>),
    /// Nested attributes.
    Object(Vec<Attribute>),
}

/// The provider's configuration.
pub fn provider() -> &'static Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        let mut schema = Schema::of::<ProviderConfig>();
        let description = "How much of each chart a plan prints: `objects` (the default), or `summary`, which keeps only \
             digests in `resources` and `hook_manifests`, and in `changes` only what is made, deleted, replaced, kept or renewed.";
        schema.attributes.push(Attribute::new("planDetail", Type::String, Presence::Optional, description));
        schema
    });
    &SCHEMA
}

/// The resource `davit_chart`.
pub fn chart() -> &'static Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        let mut schema = chart_inputs("A Helm chart's release. It completes when its objects and hooks are ready.");
        for namespace in schema.attributes.iter_mut().filter(|attribute| attribute.name == "namespace") {
            namespace.presence = Presence::OptionalComputed;
        }
        let write_only = Attribute::new(
            "sensitiveValuesWo",
            Type::Dynamic,
            Presence::Optional,
            "Secret values as a nested object, merged last of all and never stored in a plan or in the state.",
        );
        schema.attributes.push(Attribute { sensitive: true, write_only: true, ..write_only });
        schema.attributes.extend(chart_outputs().filter(|output| output.name != "resources"));
        schema.attributes.extend([
            computed(
                "resources",
                map_of_strings(),
                "The release's objects as JSON, keyed by `Kind[.group]/namespace/name`. Secret fields are placeholders.",
            ),
            computed("hooks", list_of_strings(), "The hooks that the revision runs, in order."),
            computed(
                "hookManifests",
                map_of_strings(),
                "All of the chart's hooks as JSON, keyed like `resources`. Secret fields are placeholders.",
            ),
            computed("summary", Type::String, "What the plan does, in a few lines. The next plan starts from null."),
            computed(
                "deletions",
                list_of_strings(),
                "The keys of the objects that the plan deletes, or null. The apply stops if it would delete another.",
            ),
            computed(
                "replacements",
                list_of_strings(),
                "The keys of the objects that the last change deletes and makes anew, apart from Jobs and Pods.",
            ),
            source_digests(),
            cluster(),
            computed("id", Type::String, "The release, as `namespace/name`."),
            computed("owner", Type::String, "The token by which the release's record names this resource as its owner."),
            computed(
                "status",
                Type::String,
                "The release's status: `deployed`, `pending`, `failed`, `deleting`, or `imported` until a release that \
                 moves in is taken over.",
            ),
        ]);
        schema
    });
    &SCHEMA
}

/// The data source `davit_manifests`.
pub fn manifests() -> &'static Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        let mut schema = chart_inputs("A Helm chart's objects, rendered and not installed.");
        schema.attributes.retain(|input| !INSTALL_ONLY.contains(&input.field.as_str()));
        let rendered = ["notes", "chart_version", "app_version"];
        schema.attributes.extend(chart_outputs().filter(|output| rendered.contains(&output.name.as_str())));
        let real = "The objects that have secret fields, as JSON with the real values, keyed like `manifests`.";
        schema.attributes.extend([
            computed(
                "manifests",
                map_of_strings(),
                "Every object as JSON, keyed by `Kind[.group]/namespace/name`, for `for_each`. Secret fields are \
                 placeholders.",
            ),
            Attribute { sensitive: true, ..computed("sensitiveManifests", map_of_strings(), real) },
            computed("hooks", list_of_strings(), "The chart's hooks, which are not in `manifests`."),
        ]);
        schema
    });
    &SCHEMA
}

/// The resource `davit_object`.
pub fn object() -> &'static Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        let mut schema = Schema::of::<ObjectInputs>();
        schema.attributes.extend([
            computed("id", Type::String, "The object, as `Kind[.group]/namespace/name`."),
            cluster(),
            computed("drift", list_of_strings(), "The fields that were changed in the cluster."),
            computed(
                "status",
                Type::String,
                "The object's status after the apply, as JSON. Null for an object with secret fields.",
            ),
            Attribute {
                sensitive: true,
                ..computed("receipt", Type::String, "davit's own record of what it applied.")
            },
        ]);
        schema
    });
    &SCHEMA
}

impl Schema {
    /// The attribute with this snake_case name.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    fn of<T: JsonSchema>() -> Self {
        let mut generator = json_schema::generator();
        let schema = T::json_schema(&mut generator).to_value();
        let attributes = attributes_of(&schema, generator.definitions());
        Self { version: STATE_VERSION, description: description(&schema).unwrap_or_default(), attributes }
    }
}

impl Attribute {
    /// An attribute that is neither sensitive nor write-only. `field` is its camelCase name.
    pub fn new(field: &str, kind: Type, presence: Presence, description: &str) -> Self {
        let (name, field, description) = (snake_case(field), field.to_owned(), description.to_owned());
        Self { name, field, kind, description, presence, sensitive: false, write_only: false }
    }
}

/// Terraform does not tell a provider a resource's name, so the release's has no default.
fn chart_inputs(description: &str) -> Schema {
    let mut schema = Schema { description: description.to_owned(), ..Schema::of::<ChartInputs>() };
    for name in schema.attributes.iter_mut().filter(|attribute| attribute.name == "name") {
        *name = Attribute::new("name", Type::String, Presence::Required, "The release's name.");
    }
    for values in schema.attributes.iter_mut().filter(|attribute| attribute.name == "values") {
        values.description += " In Terraform also a list of YAML texts, merged in order.";
    }
    let name = Attribute::new("name", Type::String, Presence::Required, "The value's path, as for Helm's `--set`.");
    let value = |kind, presence| Attribute::new("value", kind, presence, "What to set it to.");
    let kind = Attribute::new("type", Type::String, Presence::Optional, "`auto` (the default), `string` or `literal`.");
    let list = |field, entry: &[Attribute], description| {
        Attribute::new(field, Type::List(Box::new(Type::Object(entry.into()))), Presence::Optional, description)
    };
    let single = [name.clone(), value(Type::String, Presence::Optional), kind];
    schema.attributes.extend([
        Attribute::new(
            "publicValues",
            list_of_strings(),
            Presence::Optional,
            "Paths of values that hold no secret, such as `config.level`, or `*` for all. Their text shows in every \
             field of a plan, and not only in names, labels, images and other public fields.",
        ),
        list("set", &single, "Single values, set after `values` as in `helm_release`."),
        list("setList", &[name, value(list_of_strings(), Presence::Required)], "Lists, set after `set`."),
        Attribute { sensitive: true, ..list("setSensitive", &single, "Secret values, set after `set_list`.") },
    ]);
    schema
}

fn chart_outputs() -> impl Iterator<Item = Attribute> {
    let outputs = Schema::of::<ChartOutputs>().attributes.into_iter();
    outputs.map(|mut output| {
        if let Type::Object(nested) = &mut output.kind {
            nested.iter_mut().for_each(|attribute| attribute.presence = Presence::Computed);
        }
        Attribute { presence: Presence::Computed, sensitive: output.name == "exported", ..output }
    })
}

fn cluster() -> Attribute {
    computed("cluster", Type::String, "The address and the identity of the cluster that holds the resource, as JSON.")
}

fn source_digests() -> Attribute {
    let files =
        computed("valuesFiles", Type::String, "The digest of those `values_files` that are outside the chart, if any.");
    let secrets =
        computed("secrets", Type::String, "The digest of plain manifests with their Secrets, if they have any.");
    let digests = vec![
        computed("chart", Type::String, "The digest of the chart's files."),
        // The files may hold a password, which the digest would let a reader of the plan guess.
        Attribute { sensitive: true, ..files },
        Attribute { sensitive: true, ..secrets },
    ];
    computed("sourceDigests", Type::Object(digests), "What was rendered. A saved plan fails if it has changed since.")
}

fn computed(field: &str, kind: Type, description: &str) -> Attribute {
    Attribute::new(field, kind, Presence::Computed, description)
}

fn map_of_strings() -> Type {
    Type::Map(Box::new(Type::String))
}

fn list_of_strings() -> Type {
    Type::List(Box::new(Type::String))
}

fn attributes_of(schema: &Value, definitions: &Map<String, Value>) -> Vec<Attribute> {
    let attribute = |(field, property): (&String, &Value)| {
        let is_required = items(&schema["required"]).any(|required| required == field);
        let presence = if is_required { Presence::Required } else { Presence::Optional };
        let description = description(property).unwrap_or_default();
        let attribute = Attribute::new(field, type_of(property, definitions), presence, &description);
        Attribute { sensitive: is_secret(property), ..attribute }
    };
    schema["properties"].as_object().into_iter().flatten().map(attribute).collect()
}

/// Terraform has no unions, and a collection's elements share one type. Whatever is looser is dynamic as a whole.
fn type_of(schema: &Value, definitions: &Map<String, Value>) -> Type {
    if let Some(definition) = reference(schema).and_then(|name| definitions.get(name)) {
        return type_of(definition, definitions);
    }
    let collection = |wrap: fn(Box<Type>) -> Type, elements| match type_of(elements, definitions) {
        Type::Dynamic => Type::Dynamic,
        element => wrap(Box::new(element)),
    };
    let members = choices(&schema["anyOf"]).chain(choices(&schema["oneOf"]));
    let mut types: Vec<_> = members.map(|member| type_of(member, definitions)).collect();
    types.extend(kinds(schema).map(|kind| match kind {
        "string" => Type::String,
        "boolean" => Type::Bool,
        "array" => collection(Type::List, &schema["items"]),
        "object" if schema["properties"].is_object() => Type::Object(attributes_of(schema, definitions)),
        "object" => collection(Type::Map, &schema["additionalProperties"]),
        _ => Type::Number,
    }));
    types.dedup();
    <[Type; 1]>::try_from(types).map_or(Type::Dynamic, |[only]| only)
}

/// The name in Terraform of the field with this camelCase name.
pub fn snake_case(field: &str) -> String {
    let mut name = String::new();
    for letter in field.chars() {
        if letter.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn check(attributes: &[Attribute]) {
        let names: BTreeSet<_> = attributes.iter().map(|attribute| &attribute.name).collect();
        assert_eq!(names.len(), attributes.len(), "a name is used twice among {names:?}");
        for attribute in attributes {
            assert!(!attribute.description.is_empty(), "{} has no description", attribute.name);
            let mut kind = &attribute.kind;
            while let Type::List(element) | Type::Map(element) = kind {
                kind = element;
            }
            if let Type::Object(nested) = kind {
                check(nested);
            }
        }
    }

    #[test]
    fn every_attribute_has_its_own_name_and_a_description() {
        for schema in [provider(), chart(), manifests(), object()] {
            assert!(!schema.description.is_empty());
            check(&schema.attributes);
        }
    }

    #[test]
    fn inputs_keep_their_types_and_secrecy() {
        let attribute = |name| chart().attribute(name).unwrap();
        assert_eq!(attribute("name").presence, Presence::Required);
        assert_eq!(attribute("namespace").presence, Presence::OptionalComputed);
        assert_eq!(attribute("chart_version").presence, Presence::Computed);
        assert_eq!(attribute("timeout").kind, Type::Number);
        assert_eq!(attribute("post_hooks").kind, Type::String);
        assert_eq!(attribute("values").kind, Type::Dynamic);
        assert_eq!(attribute("ignore_fields").kind, Type::Map(Box::new(list_of_strings())));
        assert_eq!(attribute("resources").kind, map_of_strings());
        assert!(matches!(&attribute("wait_for").kind, Type::List(rule) if matches!(**rule, Type::Object(_))));
        assert!(attribute("sensitive_values").sensitive && !attribute("values").sensitive);
        assert!(attribute("sensitive_values_wo").write_only);
        let manifest = object().attribute("manifest").unwrap();
        assert_eq!((&manifest.kind, manifest.presence), (&Type::Dynamic, Presence::Required));
    }

    #[test]
    fn the_data_source_has_nothing_of_an_install() {
        assert!(manifests().attribute("values_files").is_some());
        for name in ["wait_for", "revision", "sensitive_values_wo"] {
            assert_eq!(manifests().attribute(name), None);
        }
    }
}
