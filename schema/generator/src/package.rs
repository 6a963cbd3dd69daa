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
    json!({
        "go": {
            "respectSchemaVersion": true,
            "importBasePath": GO_IMPORT_PATH,
            "moduleToPackage": packages,
            "packageImportAliases": aliases,
            "disableInputTypeRegistrations": true,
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
