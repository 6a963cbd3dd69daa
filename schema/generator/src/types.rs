//! Turns JSON Schemas into Pulumi's types.

use std::collections::BTreeMap;

use davit_schema::json_schema::{choices, is_secret, items, kinds, reference};
use serde_json::{Map, Value, json};

/// Converts schemas, and collects the named types that they refer to.
pub struct Types {
    pub definitions: Map<String, Value>,
    /// The type token of each definition that may need one.
    pub tokens: BTreeMap<String, String>,
    /// Reads a schema's description.
    pub description: fn(&Value) -> Option<String>,
    /// The types reached so far, by token.
    pub named: Map<String, Value>,
}

impl Types {
    /// A struct as an object type, or an enum of strings.
    pub fn definition(&mut self, schema: &Value) -> Value {
        let variants = self.variants(schema);
        let definition = if variants.is_empty() {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let properties: Map<_, _> = fields.map(|(name, field)| (name.clone(), self.property(field))).collect();
            let required: Vec<_> = items(&schema["required"]).collect();
            json!({"type": "object", "properties": properties, "required": required})
        } else {
            json!({"type": "string", "enum": variants})
        };
        self.described(definition, schema)
    }

    /// schemars lists undocumented variants under `enum`, and each documented one as a `const` under `oneOf`.
    fn variants(&self, schema: &Value) -> Vec<Value> {
        let documented = schema.get("const").map(|value| self.described(json!({"value": value}), schema));
        let undocumented = items(&schema["enum"]).map(|value| json!({"value": value}));
        let nested = items(&schema["oneOf"]).flat_map(|variant| self.variants(variant));
        documented.into_iter().chain(undocumented).chain(nested).collect()
    }

    fn property(&mut self, schema: &Value) -> Value {
        let type_of = self.type_of(schema);
        let mut property = self.described(type_of, schema);
        if is_secret(schema) {
            property["secret"] = true.into();
        }
        if let Some(constant) = schema.get("const") {
            property["const"] = constant.clone();
        }
        property
    }

    /// Pulumi has no null type: an optional field is one that is not required.
    fn type_of(&mut self, schema: &Value) -> Value {
        if let Some(name) = reference(schema) {
            return self.referred(name);
        }
        let members = choices(&schema["anyOf"]).chain(choices(&schema["oneOf"]));
        let mut choices: Vec<_> = members.map(|member| self.type_of(member)).collect();
        choices.extend(kinds(schema).map(|kind| match (kind, schema.get("additionalProperties")) {
            ("array", _) => json!({"type": kind, "items": self.type_of(&schema["items"])}),
            ("object", Some(values)) => json!({"type": kind, "additionalProperties": self.type_of(values)}),
            // This is how Kubernetes describes raw JSON, which may also be a scalar.
            ("object", None) => any(),
            _ => json!({"type": kind}),
        }));
        match choices.as_slice() {
            [] => any(),
            [only] => only.clone(),
            _ => json!({"oneOf": choices}),
        }
    }

    /// Pulumi names only structs and enums. Any other definition is written out where it is used.
    fn referred(&mut self, name: &str) -> Value {
        let schema = self.definitions[name].clone();
        if schema["x-kubernetes-int-or-string"] == true {
            let number = if name.ends_with(".Quantity") { "number" } else { "integer" };
            return json!({"oneOf": [{"type": number}, {"type": "string"}]});
        }
        if schema.get("properties").is_none() && self.variants(&schema).is_empty() {
            return self.type_of(&schema);
        }
        let token = self.tokens.get(name).unwrap_or_else(|| panic!("{name} is in no module")).clone();
        if !self.named.contains_key(&token) {
            // Entered first, since a type may hold itself.
            self.named.insert(token.clone(), Value::Null);
            let definition = self.definition(&schema);
            self.named.insert(token.clone(), definition);
        }
        json!({"$ref": format!("#/types/{token}")})
    }

    fn described(&self, mut target: Value, schema: &Value) -> Value {
        if let Some(description) = (self.description)(schema) {
            target["description"] = description.into();
        }
        target
    }
}

fn any() -> Value {
    json!({"$ref": "pulumi.json#/Any"})
}

/// A resource, from the object types of its inputs and its outputs.
pub fn resource(inputs: &Value, outputs: &Value) -> Value {
    json!({
        "description": inputs["description"],
        "inputProperties": inputs["properties"],
        "requiredInputs": inputs["required"],
        "properties": outputs["properties"],
        "required": outputs["required"],
    })
}
