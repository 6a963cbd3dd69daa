//! Terraform's `set`, `set_list`, `set_sensitive` and `set_wo`, which work as those of `helm_release` 3.

use std::collections::BTreeSet;

use davit_chart::{SetKind, ValuesLayer};
use davit_marks::{Marked, Marks};
use serde_json::{Value, json};

use crate::model::key::{items, text};

/// In the order in which they are applied.
const INPUTS: [&str; 4] = ["set", "setList", SENSITIVE, WRITE_ONLY];
const SENSITIVE: &str = "setSensitive";
const WRITE_ONLY: &str = "setWo";
/// The inputs whose values are secret.
pub const SECRET: [&str; 2] = [SENSITIVE, WRITE_ONLY];

/// What a render sees in place of a value that the engine does not know yet.
const STAND_IN: &str = "unknownvalue";

#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    layer: ValuesLayer,
    /// What it sets, with marks on what is secret or unknown.
    pub values: Marked,
    pub is_sensitive: bool,
}

/// Takes the assignments out of `given`. `None` if it is not known yet which there are.
pub fn take(given: &mut Marked) -> Result<Option<Vec<Assignment>>, String> {
    let (mut all, mut are_known) = (Vec::new(), true);
    for input in INPUTS {
        let Some(list) = given.remove(input) else { continue };
        are_known &= !list.at("").has(Marks::UNKNOWN);
        for index in 0..items(&list.value, "").len() {
            let Some(entry) = list.part(&format!("/{index}")) else { continue };
            let is_open = |field| entry.within(field).has(Marks::UNKNOWN);
            if is_open("/name") || is_open("/type") || (input == "setList" && is_open("/value")) {
                are_known = false;
            } else {
                all.push(Assignment::new(input, &entry).map_err(|problem| format!("{input}[{index}]: {problem}"))?);
            }
        }
    }
    Ok(are_known.then_some(all))
}

impl Assignment {
    fn new(input: &str, entry: &Marked) -> Result<Self, String> {
        let (name, is_unknown) = (text(&entry.value, "/name"), entry.at("/value").has(Marks::UNKNOWN));
        let value = match &entry.value["value"] {
            _ if is_unknown => STAND_IN.into(),
            Value::Array(list) => {
                format!("{{{}}}", list.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
            }
            other => text(other, "").into(),
        };
        let (kind, is_sensitive) = (text(&entry.value, "/type"), SECRET.contains(&input));
        let mut layer = layer(name, kind, &value)?;
        // Text that Helm's syntax cannot read, or that it would make a list of, can only be meant as it stands.
        if is_sensitive && kind != "literal" && (layer.alone().is_err() || (kind == "string" && value.starts_with('{')))
        {
            let escaped = value.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
            layer = ValuesLayer::Set { kind: SetKind::String, text: format!("{name}={escaped}") };
        } else if is_sensitive && layer.alone().is_ok_and(|values| !arrives_whole(kind, &value, &values.value)) {
            return Err(format!(
                "the value of {name} would not arrive whole, since Helm's syntax gives a meaning to {}. Pass it in \
                 `sensitiveValues`, which takes any text",
                if kind == "literal" {
                    "YAML's special characters"
                } else {
                    "a comma, a backslash, braces and words such as null"
                }
            ));
        }
        // The parser's message quotes a part of the value, and any value may be sensitive.
        let problem = |_| format!("cannot read the value of {name}. As in Helm's --set, write a comma in it as \\,");
        let mut values = layer.alone().map_err(problem)?;
        let mut leaves = Vec::new();
        collect_leaves(String::new(), &values.value, &mut leaves);
        let places: Vec<_> = leaves.into_iter().map(|(place, _)| place).collect();
        for place in places {
            values.mark(&place, if is_sensitive { Marks::SECRET } else { Marks::NONE });
            values.mark(place, if is_unknown { Marks::UNKNOWN } else { Marks::NONE });
        }
        Ok(Self { name: name.into(), layer, values, is_sensitive })
    }

    pub fn is_unknown(&self) -> bool {
        self.values.within("").has(Marks::UNKNOWN)
    }

    /// The layers that set the values, with their marks.
    pub fn layers(&self) -> Vec<ValuesLayer> {
        // Only an index reaches into a list of an earlier layer, and a typed layer would replace that list.
        if !self.name.contains('[') && !self.values.marks.is_empty() {
            return vec![ValuesLayer::Typed(self.values.clone())];
        }
        let mut leaves = Vec::new();
        collect_leaves(String::new(), &self.values.value, &mut leaves);
        let marking = [Marks::SECRET, Marks::UNKNOWN].into_iter().filter_map(|marks| {
            let marked = leaves.iter().filter(|(place, _)| self.values.at(place).has(marks));
            let texts: BTreeSet<_> =
                marked.map(|(_, leaf)| leaf.as_str().map_or_else(|| leaf.to_string(), String::from)).collect();
            (!texts.is_empty()).then_some(ValuesLayer::Marks { texts, marks })
        });
        [self.layer.clone()].into_iter().chain(marking).collect()
    }
}

fn layer(name: &str, kind: &str, value: &str) -> Result<ValuesLayer, String> {
    let set = |kind| ValuesLayer::Set { kind, text: format!("{name}={value}") };
    Ok(match kind {
        "" | "auto" => set(SetKind::Typed),
        "string" => set(SetKind::String),
        // The Helm provider reads the value as YAML, and takes the whole name for one key.
        "literal" => ValuesLayer::File { name: name.into(), bytes: format!("{}: {value}", json!(name)).into() },
        other => return Err(format!("the type {other:?} is none of auto, string and literal")),
    })
}

/// Whether `values` hold all of the text `given` and nothing else. `\,` is the documented way to write a comma.
fn arrives_whole(kind: &str, given: &str, values: &Value) -> bool {
    let mut leaves = Vec::new();
    collect_leaves(String::new(), values, &mut leaves);
    match leaves[..] {
        _ if kind == "literal" && (given.starts_with(['"', '\'', '|', '>', '[', '{']) || given.contains('\n')) => true,
        [(_, Value::String(text))] => text == given || *text == given.replace("\\,", ","),
        [(_, other)] => serde_json::to_string(other).is_ok_and(|text| text == given),
        _ => given.is_empty(),
    }
}

fn collect_leaves<'a>(pointer: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| collect_leaves(davit_marks::child(&pointer, name), it, leaves))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| collect_leaves(format!("{pointer}/{at}"), it, leaves))
        }
        Value::Null => {}
        _ => leaves.push((pointer, value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_read_as_the_helm_provider_reads_them() {
        const NOT_WHOLE: &str = "setSensitive[0]: the value of a would not arrive whole";
        let table = [
            ("set", json!({"name": "a.b", "value": "3"}), Ok(json!({"a": {"b": 3}}))),
            ("set", json!({"name": "a", "value": "3", "type": "string"}), Ok(json!({"a": "3"}))),
            ("set", json!({"name": "a\\.b[1]", "value": "x\\,y"}), Ok(json!({"a.b": [null, "x,y"]}))),
            ("set", json!({"name": "a.b", "value": "[x, z]", "type": "literal"}), Ok(json!({"a.b": ["x", "z"]}))),
            ("set", json!({"name": "a"}), Ok(json!({"a": ""}))),
            ("setList", json!({"name": "a", "value": ["1", null, "x"]}), Ok(json!({"a": [1, "x"]}))),
            ("set", json!({"name": "a", "value": "1", "type": "json"}), Err("set[0]: the type \"json\"")),
            ("set", json!({"name": "a", "value": "sword,fish"}), Err("set[0]: cannot read the value of a. As")),
            (SENSITIVE, json!({"name": "a", "value": "sword,fish"}), Ok(json!({"a": "sword,fish"}))),
            (SENSITIVE, json!({"name": "a", "value": "sword\\,fish"}), Ok(json!({"a": "sword,fish"}))),
            (SENSITIVE, json!({"name": "a", "value": "{fi\\sh"}), Ok(json!({"a": "{fi\\sh"}))),
            (SENSITIVE, json!({"name": "a", "value": "{fi,sh}", "type": "string"}), Ok(json!({"a": "{fi,sh}"}))),
            (SENSITIVE, json!({"name": "a[1]", "value": "fish=="}), Ok(json!({"a": [null, "fish=="]}))),
            (SENSITIVE, json!({"name": "a", "value": "1234"}), Ok(json!({"a": 1234}))),
            (SENSITIVE, json!({"name": "a", "value": "x,fish=1"}), Err(NOT_WHOLE)),
            (SENSITIVE, json!({"name": "a", "value": "fish,"}), Err(NOT_WHOLE)),
            (SENSITIVE, json!({"name": "a", "value": "sword\\fish"}), Err(NOT_WHOLE)),
            (SENSITIVE, json!({"name": "a", "value": "{fish}"}), Err(NOT_WHOLE)),
            (SENSITIVE, json!({"name": "a", "value": "null"}), Err(NOT_WHOLE)),
            (SENSITIVE, json!({"name": "a", "value": "sword #fish", "type": "literal"}), Err(NOT_WHOLE)),
        ];
        for (input, entry, expected) in table {
            match (take(&mut json!({input: [entry]}).into()), expected) {
                (Ok(Some(all)), Ok(values)) => assert_eq!(all[0].values.value, values),
                (Err(problem), Err(start)) => {
                    assert!(problem.starts_with(start) && !problem.contains("fish"), "{problem}")
                }
                _ => panic!("{entry}"),
            }
        }
    }
}
