//! Merges the user's layers of values.

use std::collections::BTreeSet;

use davit_marks::{Marked, Marks};
use davit_template::{List, Map, Value};

use super::file::read;
use super::set::{self, SetKind};
use super::tree::overlay;
use crate::Error;
use crate::findings::Findings;

/// One source of the user's values. Later layers win: maps merge, and lists and scalars are replaced.
#[derive(Clone)]
pub enum ValuesLayer {
    /// A YAML file, whose numbers are all `float64`, as in Helm.
    File { name: String, bytes: Vec<u8> },
    /// Whole numbers are `int64`, strings stay strings, nulls survive and marks are kept.
    Typed(Marked),
    /// The argument of `--set` or one of its kin.
    Set { kind: SetKind, text: String },
    /// Changes no value, but puts `marks` on each string, key and number of the earlier layers that is one of `texts`.
    Marks { texts: BTreeSet<String>, marks: Marks },
    /// Changes no value, but marks each string and number of the earlier layers that has no mark yet as coming from the
    /// values. Its stand-in names its path, and `file` if there is one. Nothing at or below a `public` path is marked.
    StandIns { file: Option<String>, public: Vec<Vec<String>> },
}

impl ValuesLayer {
    /// The values that this layer gives when it is the only one.
    pub fn alone(&self) -> Result<Marked, Error> {
        Self::merged(std::slice::from_ref(self))
    }

    /// The values that `layers` give together.
    pub fn merged(layers: &[Self]) -> Result<Marked, Error> {
        let values = Value::Map(merge(layers, &mut Findings::default())?);
        values.to_marked().map_err(|fault| Error::Request(fault.to_string()))
    }
}

pub(crate) fn merge(layers: &[ValuesLayer], findings: &mut Findings) -> Result<Map, Error> {
    let merged = Map::new();
    for layer in layers {
        match layer {
            ValuesLayer::File { name, bytes } => overlay(&merged, &read(name, bytes, Some(findings))?),
            ValuesLayer::Set { kind, text } => set::apply(*kind, text, &merged)?,
            ValuesLayer::Marks { texts, marks } => drop(with_marked_texts(&merged.clone().into(), texts, *marks)),
            ValuesLayer::StandIns { file, public } => {
                let public: Vec<_> = public.iter().map(Vec::as_slice).collect();
                with_stand_ins(&merged.clone().into(), "values", file.as_deref(), &public);
            }
            ValuesLayer::Typed(typed) => match Value::from_marked(typed) {
                Value::Map(map) => overlay(&merged, &map),
                Value::Nil => {}
                other if other.is_unknown() => findings.unknown_decided_structure = true,
                other => return Err(Error::Request(format!("values must be a map, not a {}", other.kind_name()))),
            },
        }
    }
    Ok(merged)
}

/// Maps are changed in place.
fn with_marked_texts(value: &Value, texts: &BTreeSet<String>, marks: Marks) -> Value {
    match value {
        Value::Str(text) if texts.contains(&*text.lossy()) => text.with_marks(marks).into(),
        Value::Int(number, ..) if texts.contains(&number.to_string()) => value.clone().with_marks(marks),
        Value::Float(number, _) if texts.contains(&number.to_string()) => value.clone().with_marks(marks),
        Value::List(list) if !list.is_empty() => {
            List::new(list.shape(), list.iter().map(|item| with_marked_texts(item, texts, marks)).collect()).into()
        }
        Value::Map(map) => {
            for (key, item) in map.entries() {
                // An insert alone would keep the old key.
                map.remove(&key);
                let key = if texts.contains(&*key.lossy()) { key.with_marks(marks) } else { key };
                map.insert(key, with_marked_texts(&item, texts, marks));
            }
            value.clone()
        }
        other => other.clone(),
    }
}

/// Maps are changed in place. `public` holds what is left of the public paths that lead through `path`.
fn with_stand_ins(value: &Value, path: &str, file: Option<&str>, public: &[&[String]]) -> Value {
    let descend = |item: &Value, step: &str, path: String| {
        let rests = public.iter().filter_map(|steps| steps.split_first()).filter(|(it, _)| *it == "*" || *it == step);
        with_stand_ins(item, &path, file, &rests.map(|(_, rest)| rest).collect::<Vec<_>>())
    };
    match value {
        _ if public.iter().any(|steps| steps.is_empty()) || !value.own_marks().is_empty() => value.clone(),
        Value::Str(text) if text.trim_ascii().is_empty() => value.clone(),
        Value::Str(_) | Value::Int(..) | Value::Float(..) => {
            let place = file.map(|file| format!(" in {file}")).unwrap_or_default();
            value.clone().with_marks(Marks::from_values(&format!("({path}{place})")))
        }
        Value::List(list) if !list.is_empty() => {
            let items =
                list.iter().enumerate().map(|(at, item)| descend(item, &at.to_string(), format!("{path}[{at}]")));
            List::new(list.shape(), items.collect()).into()
        }
        Value::Map(map) => {
            for (key, item) in map.entries() {
                let name = key.redacted();
                let is_word = name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
                let path = if is_word { format!("{path}.{name}") } else { format!("{path}[{name:?}]") };
                map.insert(key, descend(&item, &name, path));
            }
            value.clone()
        }
        other => other.clone(),
    }
}
