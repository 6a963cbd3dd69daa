//! The Pulumi package: what GetSchema returns and SDKs are generated from.

use std::collections::BTreeMap;

use davit_schema::pulumi::CHART_TOKEN;
use davit_schema::{ChartInputs, ChartOutputs, ProviderConfig, json_schema};
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::kinds::Kind;
use crate::objects::{META_MODULE, Objects, objects};
use crate::types::{Types, resource};

const GO_IMPORT_PATH: &str = "davit.dev/sdk/go/davit";

/// The content of `schema.json`.
pub fn package() -> Value {
    let mut generator = json_schema::generator();
    let schemas = [ProviderConfig::json_schema, ChartInputs::json_schema, ChartOutputs::json_schema]
        .map(|schema_of| schema_of(&mut generator));
    let definitions = generator.definitions().clone();
    let mut own = Types {
        tokens: definitions.keys().map(|name| (name.clone(), format!("davit:index:{name}"))).collect(),
        definitions,
        description: json_schema::description,
        named: Map::new(),
    };
    let [config, inputs, outputs] = schemas.map(|schema| own.definition(schema.as_value()));
    let mut chart = resource(&inputs, &outputs);
    chart["isComponent"] = true.into();

    let Objects { kinds, mut resources, mut types } = objects();
    resources.insert(CHART_TOKEN.into(), chart);
    types.extend(own.named);
    fit_properties_to_csharp(&mut resources);
    fit_properties_to_csharp(&mut types);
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
        "resources": resources,
        "types": types,
        "language": languages(&kinds),
    })
}

/// The settings of Pulumi's SDK generators. A token holds the whole API group, whose dots no language takes in a name.
fn languages(kinds: &[Kind]) -> Value {
    let packages = kinds.iter().map(|kind| (kind.module(), format!("{}/{}", kind.package, kind.version)));
    let packages: BTreeMap<_, _> = packages.chain([(META_MODULE.to_owned(), META_MODULE.to_owned())]).collect();
    // In Go they would all be called `v1`.
    let aliases: BTreeMap<_, _> =
        packages.values().map(|package| (format!("{GO_IMPORT_PATH}/{package}"), package.replace('/', ""))).collect();
    let dotted = |spell: fn(&str) -> String| -> BTreeMap<_, _> {
        packages
            .iter()
            .map(|(module, path)| (module, path.split('/').map(spell).collect::<Vec<_>>().join(".")))
            .collect()
    };
    json!({
        "csharp": {
            "respectSchemaVersion": true,
            "namespaces": dotted(pascal_case),
        },
        "go": {
            "respectSchemaVersion": true,
            "importBasePath": GO_IMPORT_PATH,
            "moduleToPackage": packages,
            "packageImportAliases": aliases,
            "disableInputTypeRegistrations": true,
        },
        "java": {
            "basePackage": "dev",
            "packages": dotted(str::to_owned),
        },
        "nodejs": {
            "respectSchemaVersion": true,
            "packageName": "@davit/pulumi",
            "moduleToPackage": packages,
        },
        "python": {
            "respectSchemaVersion": true,
            "packageName": "pulumi_davit",
            "moduleNameOverrides": packages,
            "inputTypes": "classes-and-dicts",
            "pyproject": {"enabled": true},
            "requires": {"pulumi": ">=3.125.0,<4.0.0"},
        },
    })
}

/// Changes each property for which Pulumi would generate C# that does not compile.
fn fit_properties_to_csharp(definitions: &mut Map<String, Value>) {
    for (token, definition) in definitions {
        let class = token.rsplit(':').next().unwrap_or(token);
        for (name, property) in definition.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            if let Some(name) = csharp_name(class, name) {
                property["language"]["csharp"]["name"] = name.into();
            }
            // A list gets a private field, whose name ignores the one above. A union gets none, and has two members.
            if name.contains(is_separator) && property["type"] == "array" {
                let list = json!({"type": "array", "items": property["items"]});
                property["oneOf"] = json!([list, list]);
                property.as_object_mut().unwrap().retain(|key, _| list.get(key).is_none());
            }
        }
    }
}

/// A member cannot have the name of its class, nor hold a `$` or a `-`.
fn csharp_name(class: &str, property: &str) -> Option<String> {
    let name = pascal_case(property);
    if name == class { Some(format!("{name}Value")) } else { property.contains(is_separator).then_some(name) }
}

fn pascal_case(name: &str) -> String {
    let words = name.split(is_separator).filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric()
}
