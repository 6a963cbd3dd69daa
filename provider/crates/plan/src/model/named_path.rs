//! A field's place, with list items known by their names, so that it can be found in any version of an object.

use davit_marks::{child, segments};
use serde_json::{Map, Value};

use crate::model::managers::{Manager, field_sets};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(String),
    Item(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamedPath(Vec<Step>);

impl NamedPath {
    /// `None` if the pointer leads through a list item without a name.
    pub fn of(object: &Value, pointer: &str) -> Option<Self> {
        let (mut steps, mut part) = (Vec::new(), object);
        for step in segments(pointer) {
            if part.is_array() {
                part = part.get(step.parse::<usize>().ok()?)?;
                steps.push(Step::Item(part["name"].as_str()?.into()));
            } else {
                part = &part[&*step];
                steps.push(Step::Field(step.to_string()));
            }
        }
        Some(Self(steps))
    }

    pub fn then(&self, step: Step) -> Self {
        Self([&self.0[..], &[step]].concat())
    }

    /// The field's JSON pointer in `object`. The last field itself may be absent.
    pub fn pointer_in(&self, object: &Value) -> Option<String> {
        let (mut pointer, mut part) = (String::new(), object);
        for step in &self.0 {
            (pointer, part) = match step {
                Step::Field(name) => (child(&pointer, name), part.as_object().map(|_| &part[name])?),
                Step::Item(name) => {
                    let index = part.as_array()?.iter().position(|item| item["name"] == **name)?;
                    (format!("{pointer}/{index}"), &part[index])
                }
            };
        }
        Some(pointer)
    }

    pub fn value_in<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        object.pointer(&self.pointer_in(object)?)
    }

    /// Those who own the field in `live`, or something in it, or a single value that holds it.
    pub fn managers_in(&self, live: &Value) -> Vec<Manager> {
        let owns = |set: &Value| {
            let mut set = set.as_object();
            for step in &self.0 {
                let Some(members) = set.filter(|members| !members.is_empty()) else { break };
                set = member(members, step).and_then(Value::as_object);
            }
            set.is_some()
        };
        let owners = field_sets(live).into_iter().filter(|(_, set)| set.as_object().is_some_and(|it| !it.is_empty()));
        owners.filter(|(_, set)| owns(set)).map(|(manager, _)| manager).collect()
    }
}

fn member<'a>(members: &'a Map<String, Value>, step: &Step) -> Option<&'a Value> {
    match step {
        Step::Field(name) => members.get(&format!("f:{name}")),
        Step::Item(name) => members.get(&format!("k:{}", serde_json::json!({ "name": name }))),
    }
}

/// Whether `live` has all that `written` says, with whatever the server has added to it or left out as empty.
pub fn is_within(written: &Value, live: &Value) -> bool {
    match (written, live) {
        (Value::Object(fields), Value::Object(_)) => fields.iter().all(|(name, part)| is_within(part, &live[name])),
        (Value::Array(items), Value::Array(twins)) => {
            items.len() == twins.len() && items.iter().zip(twins).all(|(item, twin)| is_within(item, twin))
        }
        (_, Value::Null) => davit_readiness::fields::is_blank(written) || *written == false || *written == 0,
        _ => written == live,
    }
}
