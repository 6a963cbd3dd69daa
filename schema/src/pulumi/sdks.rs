//! What Pulumi's SDK generators need to be told, for davit's own package and for that of a chart.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// The names of a package in each language.
pub struct Sdks {
    /// The path of each module. A token may hold a whole API group, whose dots no language takes in a name.
    pub modules: BTreeMap<String, String>,
    pub go: String,
    pub nodejs: String,
    pub python: String,
}

impl Sdks {
    /// The schema's `language`.
    pub fn settings(&self) -> Value {
        let Self { modules: packages, go, nodejs, python } = self;
        // In Go they would all be called `v1`.
        let aliases: BTreeMap<_, _> =
            packages.values().map(|package| (format!("{go}/{package}"), package.replace('/', ""))).collect();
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
                "importBasePath": go,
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
                "packageName": nodejs,
                "moduleToPackage": packages,
            },
            "python": {
                "respectSchemaVersion": true,
                "packageName": python,
                "moduleNameOverrides": packages,
                "inputTypes": "classes-and-dicts",
                "pyproject": {"enabled": true},
                "requires": {"pulumi": ">=3.125.0,<4.0.0"},
            },
        })
    }
}

/// Changes each property for which Pulumi would generate C# that does not compile.
pub fn fit_to_csharp(definitions: &mut Map<String, Value>) {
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
                property.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| list.get(key).is_none()));
            }
        }
    }
}

/// A member cannot have the name of its class, nor hold a `$` or a `-`.
fn csharp_name(class: &str, property: &str) -> Option<String> {
    let name = pascal_case(property);
    if name == class { Some(format!("{name}Value")) } else { property.contains(is_separator).then_some(name) }
}

pub fn pascal_case(name: &str) -> String {
    let words = name.split(is_separator).filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric()
}
