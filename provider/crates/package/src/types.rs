//! Names the objects in a shape, and writes them as Pulumi's types.

use std::collections::{BTreeMap, HashSet};

use davit_schema::pulumi::pascal_case;
use serde_json::{Map, Value, json};

use crate::shape::{Field, Others, Shape};

/// Java makes a file of each class, with a longer name than this.
const MAX_NAME: usize = 160;
/// The generators add these to a type's name, for further classes.
const SUFFIXES: [&str; 14] = [
    "",
    "args",
    "argsdict",
    "array",
    "arrayinput",
    "arrayoutput",
    "input",
    "map",
    "mapinput",
    "mapoutput",
    "output",
    "ptr",
    "ptrinput",
    "ptroutput",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Every key is optional, and one that the types lack can be set in `extraValues`.
    Values,
    /// The types are the only way to set a field, so an object that they cannot describe in full is a map.
    Object,
}

/// The types of one module.
pub struct Types {
    /// Such as `davit-web:index`.
    module: String,
    used_for: Use,
    taken: HashSet<String>,
    pub named: Map<String, Value>,
}

impl Types {
    pub fn new(module: String, used_for: Use) -> Self {
        Self { module, used_for, taken: HashSet::new(), named: Map::new() }
    }

    /// `wanted`, or that with a number if a class of that name may exist.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        for number in 2.. {
            let classes = SUFFIXES.map(|suffix| name.to_ascii_lowercase() + suffix);
            if !classes.iter().any(|class| self.taken.contains(class)) {
                self.taken.extend(classes);
                break;
            }
            name = format!("{wanted}{number}");
        }
        name
    }

    pub fn property(&mut self, name: &str, field: &Field) -> Value {
        let mut property = self.type_of(name, &field.shape);
        if !field.description.is_empty() {
            property["description"] = inert(&field.description).into();
        }
        property
    }

    pub fn type_of(&mut self, name: &str, shape: &Shape) -> Value {
        match shape {
            Shape::Unknown | Shape::Any => json!({"$ref": "pulumi.json#/Any"}),
            Shape::Scalar(kinds) => match &kinds[..] {
                [kind] => json!({"type": kind}),
                _ => json!({"oneOf": Value::from_iter(kinds.iter().map(|kind| json!({"type": kind})))}),
            },
            Shape::List(item) => json!({"type": "array", "items": self.type_of(name, item)}),
            Shape::Map(value) => json!({"type": "object", "additionalProperties": self.type_of(name, value)}),
            Shape::Object { fields, others } => {
                let typed = nameable(fields);
                let is_enough = match self.used_for {
                    Use::Values => 2 * typed.len() > fields.len(),
                    Use::Object => typed.len() == fields.len() && *others != Others::Allowed,
                };
                match is_enough && name.len() <= MAX_NAME {
                    true => self.object(name, &typed),
                    false => self.type_of(name, &Shape::open_map()),
                }
            }
        }
    }

    fn object(&mut self, wanted: &str, fields: &[(&String, &Field)]) -> Value {
        let name = self.claim(wanted);
        let mut property = |key: &str, field| self.property(&format!("{name}{}", pascal_case(key)), field);
        let properties: Map<_, _> = fields.iter().map(|&(key, field)| (key.clone(), property(key, field))).collect();
        let required = fields.iter().filter(|(_, field)| field.is_required && self.used_for == Use::Object);
        let required: Vec<_> = required.map(|(key, _)| key).collect();
        let token = format!("{}:{name}", self.module);
        self.named.insert(token.clone(), json!({"type": "object", "properties": properties, "required": required}));
        json!({"$ref": format!("#/types/{token}")})
    }
}

/// The fields whose keys become a name of their own in every language. Python spells `a-b`, `a_b` and `aB` alike.
pub fn nameable(fields: &BTreeMap<String, Field>) -> Vec<(&String, &Field)> {
    let folded = |key: &str| pascal_case(key).to_ascii_lowercase();
    let mut counts = BTreeMap::<String, usize>::new();
    fields.keys().for_each(|key| *counts.entry(folded(key)).or_default() += 1);
    let is_name = |key: &str| {
        key.starts_with(|first: char| first.is_ascii_alphabetic())
            && key.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'))
            && key != "pulumi"
    };
    fields.iter().filter(|(key, _)| is_name(key) && counts[&folded(key)] == 1).collect()
}

/// A chart's text goes into comments in source code, where Java reads `\u` as an escape and Pulumi `{{%` as a directive.
pub fn inert(text: &str) -> String {
    let is_break = |letter: char| {
        letter != '\n' && (letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}'))
    };
    text.replace(is_break, " ").replace("\\u", "\\ u").replace("{{%", "{{ %").replace("*/", "* /")
}
