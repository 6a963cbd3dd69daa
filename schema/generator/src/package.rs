//! The Pulumi package: what GetSchema returns and SDKs are generated from.

use davit_schema::pulumi::{CHART_TOKEN, META_MODULE, Sdks, fit_to_csharp};
use davit_schema::{ChartInputs, ChartOutputs, ProviderConfig, json_schema};
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::kinds::Kind;
use crate::objects::{Objects, objects};
use crate::types::{Types, resource};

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
    fit_to_csharp(&mut resources);
    fit_to_csharp(&mut types);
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
        "language": sdks(&kinds).settings(),
    })
}

fn sdks(kinds: &[Kind]) -> Sdks {
    let modules = kinds.iter().map(|kind| (kind.module(), format!("{}/{}", kind.package, kind.version)));
    Sdks {
        modules: modules.chain([(META_MODULE.to_owned(), META_MODULE.to_owned())]).collect(),
        go: "davit.dev/sdk/go/davit".into(),
        nodejs: "@davit/pulumi".into(),
        python: "pulumi_davit".into(),
    }
}
