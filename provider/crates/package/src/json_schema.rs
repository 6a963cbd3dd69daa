//! Reads a shape from a `values.schema.json` or from a CRD's schema. What cannot be typed is left untyped.

use davit_schema::json_schema::{choices, items, kinds};
use serde_json::Value;

use crate::shape::{Field, MAX_DEPTH, Others, Shape};

/// References can multiply, so a small schema could otherwise ask for any number of types.
const MAX_SCHEMAS: usize = 40_000;
const SCALARS: [&str; 4] = ["boolean", "integer", "number", "string"];

pub fn shape_of(root: &Value) -> Shape {
    Reader { root, open: Vec::new(), budget: MAX_SCHEMAS }.field(root).shape
}

struct Reader<'a> {
    root: &'a Value,
    /// The schemas that are being read, from the root down.
    open: Vec<&'a Value>,
    budget: usize,
}

impl<'a> Reader<'a> {
    fn field(&mut self, schema: &'a Value) -> Field {
        // A reference takes a level of its own.
        if self.budget == 0 || self.open.len() > 2 * MAX_DEPTH || self.open.iter().any(|it| std::ptr::eq(*it, schema)) {
            return Field { shape: Shape::Any, ..Field::default() };
        }
        self.budget -= 1;
        self.open.push(schema);
        let mut field = Field { shape: self.own_shape(schema), description: description(schema), is_required: false };
        let referred = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        let mut parts: Vec<_> = referred.into_iter().chain(items(&schema["allOf"])).map(|it| self.field(it)).collect();
        let alternatives = choices(&schema["anyOf"]).chain(choices(&schema["oneOf"]));
        let alternatives: Vec<_> = alternatives.map(|it| self.field(it).shape).collect();
        parts.push(Field { shape: union(alternatives), ..Field::default() });
        parts.into_iter().for_each(|part| field.fill(part));
        if field.shape == Shape::Unknown && kinds(schema).eq(["object"]) {
            field.shape = Shape::open_map();
        }
        self.open.pop();
        field
    }

    fn own_shape(&mut self, schema: &'a Value) -> Shape {
        if schema["x-kubernetes-int-or-string"] == true {
            return Shape::Scalar(vec!["integer", "string"]);
        }
        let mut named: Vec<_> = kinds(schema).collect();
        if named.is_empty() {
            named.extend(items(&schema["enum"]).filter_map(kind_of));
            named.extend(schema.get("properties").map(|_| "object"));
        }
        match named[..] {
            ["object"] => self.object(schema),
            ["array"] => Shape::List(Box::new(self.field(&schema["items"]).shape)),
            _ => union(named.into_iter().map(scalar).collect()),
        }
    }

    fn object(&mut self, schema: &'a Value) -> Shape {
        let additional = &schema["additionalProperties"];
        let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
            let is_map = additional.is_object() && schema["patternProperties"].is_null();
            return if is_map { Shape::Map(Box::new(self.field(additional).shape)) } else { Shape::Unknown };
        };
        let fields = properties.iter().map(|(key, property)| {
            let is_required = items(&schema["required"]).any(|it| it == key) && property.get("default").is_none();
            (key.clone(), Field { is_required, ..self.field(property) })
        });
        let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true || schema["patternProperties"].is_object();
        let others = match additional {
            _ if is_open => Others::Allowed,
            Value::Null => Others::Unsaid,
            Value::Bool(false) => Others::Forbidden,
            _ => Others::Allowed,
        };
        Shape::Object { fields: fields.collect(), others }
    }
}

fn scalar(kind: &str) -> Shape {
    SCALARS.into_iter().find(|it| *it == kind).map_or(Shape::Any, |kind| Shape::Scalar(vec![kind]))
}

fn kind_of(value: &Value) -> Option<&str> {
    match value {
        Value::Null => None,
        Value::Bool(_) => Some("boolean"),
        Value::Number(number) if number.is_f64() => Some("number"),
        Value::Number(_) => Some("integer"),
        Value::String(_) => Some("string"),
        Value::Array(_) | Value::Object(_) => Some("other"),
    }
}

fn union(mut members: Vec<Shape>) -> Shape {
    members.dedup();
    if members.len() < 2 {
        return members.pop().unwrap_or_default();
    }
    let mut kinds = Vec::new();
    for member in members {
        let Shape::Scalar(more) = member else { return Shape::Any };
        kinds.extend(more);
    }
    kinds.sort_unstable();
    kinds.dedup();
    Shape::Scalar(kinds)
}

fn description(schema: &Value) -> String {
    let allowed: Vec<_> = items(&schema["enum"]).map(|value| format!("`{value}`")).collect();
    let allowed = (!allowed.is_empty()).then(|| format!("One of {}.", allowed.join(", ")));
    let paragraphs = schema["description"].as_str().map(str::trim).into_iter().chain(allowed.as_deref());
    paragraphs.collect::<Vec<_>>().join("\n\n")
}
