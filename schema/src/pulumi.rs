//! The Pulumi package schema, derived from the JSON Schemas of the input and output types.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::json_schema::{self, choices, description, is_secret, items, kinds, reference};
use crate::{ChartInputs, ChartOutputs, ProviderConfig};

/// The type token of the chart component.
pub const CHART_TOKEN: &str = "davit:index:Chart";

const TYPE_PREFIX: &str = "davit:index:";

/// The schema that GetSchema returns and that SDKs are generated from. `schema.json` is a copy.
pub fn package() -> Value {
    let mut generator = json_schema::generator();
    let config = fields_of::<ProviderConfig>(&mut generator);
    let inputs = fields_of::<ChartInputs>(&mut generator);
    let outputs = fields_of::<ChartOutputs>(&mut generator);
    let definitions = generator.definitions().iter();
    let types: Map<_, _> = definitions.map(|(name, schema)| (format!("{TYPE_PREFIX}{name}"), named(schema))).collect();
    let versioned = json!({"respectSchemaVersion": true});

    json!({
        "name": "davit",
        "displayName": "davit",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Installs Helm charts as typed resources, runs their hooks and waits until they are ready.",
        "keywords": ["kubernetes", "helm", "category/cloud", "kind/native"],
        "license": env!("CARGO_PKG_LICENSE"),
        "config": {"variables": config["properties"]},
        "provider": {
            "description": config["description"],
            "inputProperties": config["properties"],
            "requiredInputs": config["required"],
        },
        "resources": {
            CHART_TOKEN: {
                "isComponent": true,
                "description": inputs["description"],
                "inputProperties": inputs["properties"],
                "requiredInputs": inputs["required"],
                "properties": outputs["properties"],
                "required": outputs["required"],
            },
        },
        "types": types,
        "language": {"go": versioned, "nodejs": versioned, "python": versioned},
    })
}

/// A struct as a Pulumi object type. The types that it refers to are left in `generator`.
fn fields_of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    named(T::json_schema(generator).as_value())
}

/// A struct, or an enum of strings.
fn named(schema: &Value) -> Value {
    let variants = variants(schema);
    let definition = if variants.is_empty() {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let properties: Map<_, _> = fields.map(|(name, field)| (name.clone(), property(field))).collect();
        let required: Vec<_> = items(&schema["required"]).collect();
        json!({"type": "object", "properties": properties, "required": required})
    } else {
        json!({"type": "string", "enum": variants})
    };
    described(definition, schema)
}

/// schemars lists undocumented variants under `enum`, and each documented one as a `const` under `oneOf`.
fn variants(schema: &Value) -> Vec<Value> {
    let documented = schema.get("const").map(|value| described(json!({"value": value}), schema));
    let undocumented = items(&schema["enum"]).map(|value| json!({"value": value}));
    documented.into_iter().chain(undocumented).chain(items(&schema["oneOf"]).flat_map(variants)).collect()
}

fn property(schema: &Value) -> Value {
    let mut property = described(type_of(schema), schema);
    if is_secret(schema) {
        property["secret"] = true.into();
    }
    property
}

/// Pulumi has no null type: an optional field is one that is not required.
fn type_of(schema: &Value) -> Value {
    if let Some(name) = reference(schema) {
        return json!({"$ref": format!("#/types/{TYPE_PREFIX}{name}")});
    }
    let mut choices: Vec<_> = choices(&schema["anyOf"]).map(type_of).collect();
    choices.extend(kinds(schema).map(|kind| match kind {
        "array" => json!({"type": kind, "items": type_of(&schema["items"])}),
        "object" => json!({"type": kind, "additionalProperties": type_of(&schema["additionalProperties"])}),
        _ => json!({"type": kind}),
    }));
    match choices.as_slice() {
        [] => json!({"$ref": "pulumi.json#/Any"}),
        [only] => only.clone(),
        _ => json!({"oneOf": choices}),
    }
}

/// Adds the schema's doc comment.
fn described(mut target: Value, schema: &Value) -> Value {
    if let Some(comment) = description(schema) {
        target["description"] = comment.into();
    }
    target
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::{env, fs};

    use super::*;

    #[test]
    fn the_committed_schema_is_current() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema.json");
        let current = format!("{:#}\n", package());
        if env::var_os("DAVIT_WRITE_SCHEMA").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == current, "schema.json is stale; run `make schema`");
    }

    #[test]
    fn inputs_keep_their_types_and_secrecy() {
        let package = package();
        let chart = &package["resources"][CHART_TOKEN];
        let inputs = &chart["inputProperties"];
        assert_eq!(chart["requiredInputs"], json!(["chart"]));
        assert_eq!(inputs["timeout"]["type"], "integer");
        assert_eq!(inputs["values"]["additionalProperties"]["$ref"], "pulumi.json#/Any");
        assert_eq!(inputs["waitFor"]["items"]["$ref"], "#/types/davit:index:WaitRule");
        assert_eq!(inputs["postHooks"]["$ref"], "#/types/davit:index:PostHooks");
        assert_eq!(package["types"]["davit:index:PostHooks"]["enum"][1]["value"], "afterReady");
        assert_eq!(inputs["values"]["secret"], Value::Null);
        assert_eq!(inputs["sensitiveValues"]["secret"], true);
        assert_eq!(package["config"]["variables"]["token"]["secret"], true);
    }
}
