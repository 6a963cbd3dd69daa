//! Merges the user's layers of values.

use davit_marks::Marked;
use davit_template::{Map, Value};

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
}

pub(crate) fn merge(layers: &[ValuesLayer], findings: &mut Findings) -> Result<Map, Error> {
    let merged = Map::new();
    for layer in layers {
        match layer {
            ValuesLayer::File { name, bytes } => overlay(&merged, &read(name, bytes, Some(findings))?),
            ValuesLayer::Set { kind, text } => set::apply(*kind, text, &merged)?,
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
