//! Fills the user's values up with the defaults of a chart and its subcharts.
//!
//! The maps are changed in place, and nested globals are shared between charts, as they are in Helm. Templates can
//! tell the difference.

use davit_template::{Map, Value};

use super::node::Node;
use super::tree::deep_copy;
use crate::Error;
use crate::findings::Findings;

/// What becomes of nulls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    /// They stay, for a later pass to act on.
    Keep,
    /// A null deletes the default under it, and null defaults are dropped.
    Delete,
}

/// A copy of `given` with the defaults of `node` and its subcharts beneath it.
pub(crate) fn coalesce(node: &Node, given: &Map, nulls: Nulls, findings: &mut Findings) -> Result<Map, Error> {
    let values = deep_copy(given);
    fill_chart(node, &values, nulls, &Place::ROOT, findings)?;
    Ok(values)
}

/// Adds to `values` what only `defaults` has.
pub(crate) fn fill_gaps(values: &Map, defaults: &Map) {
    fill_table(values, defaults, Nulls::Keep, &Place::ROOT, &mut Findings::default());
}

/// A path into the values, which is only spelled out for a message.
struct Place<'a>(Option<(&'a Place<'a>, &'a [u8])>);

impl<'a> Place<'a> {
    const ROOT: Self = Self(None);

    fn join(&'a self, key: &'a [u8]) -> Self {
        Self(Some((self, key)))
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            None => Ok(()),
            Some((Self(None), key)) => f.write_str(&String::from_utf8_lossy(key)),
            Some((parent, key)) => write!(f, "{parent}.{}", String::from_utf8_lossy(key)),
        }
    }
}

fn fill_chart(node: &Node, values: &Map, nulls: Nulls, place: &Place, findings: &mut Findings) -> Result<(), Error> {
    for (key, default) in deep_copy(&node.defaults).borrow().iter() {
        match (values.get(key), default) {
            (Some(Value::Nil), _) if nulls == Nulls::Delete => drop(values.remove(key)),
            (Some(Value::Map(given)), Value::Map(default)) => {
                // Nulls meant for a subchart must last until its own defaults are seen.
                let for_subchart = node.children.iter().any(|child| child.name.as_bytes() == key.as_bytes());
                let nulls = if for_subchart { Nulls::Keep } else { nulls };
                if nulls == Nulls::Delete {
                    drop_nulls(default);
                }
                fill_table(&given, default, nulls, &place.join(key), findings);
            }
            (Some(given), _) => note_mismatch(&given, default, &place.join(key), findings),
            (None, Value::Nil) if nulls == Nulls::Delete => {}
            (None, _) => {
                if let (Value::Map(default), Nulls::Delete) = (default, nulls) {
                    drop_nulls(default);
                }
                values.insert(key.clone(), default.clone());
            }
        }
    }
    for child in &node.children {
        let place = place.join(child.name.as_bytes());
        let own = match values.get(&child.name) {
            None => Map::new(),
            Some(Value::Map(own)) => own,
            Some(other) if other.is_unknown() => {
                findings.unknown_decided_structure = true;
                Map::new()
            }
            Some(_) => return Err(Error::Request(format!("the value {place} must be a map, as it is for a subchart"))),
        };
        values.insert(child.name.as_str(), own.clone());
        pass_globals(values, &own, findings);
        fill_chart(child, &own, nulls, &place, findings)?;
    }
    Ok(())
}

fn fill_table(values: &Map, defaults: &Map, nulls: Nulls, place: &Place, findings: &mut Findings) {
    if values.is_same(defaults) {
        return;
    }
    for (key, default) in defaults.entries() {
        match (values.get(&key), &default) {
            (None, _) => drop(values.insert(key, default)),
            (Some(Value::Nil), _) if nulls == Nulls::Delete && !default.is_nil() => drop(values.remove(&key)),
            (Some(Value::Map(given)), Value::Map(default)) => {
                fill_table(&given, default, nulls, &place.join(&key), findings)
            }
            (Some(given), _) => note_mismatch(&given, &default, &place.join(&key), findings),
        }
    }
}

/// Warns where a map and something else meet. An empty default is only a placeholder, and says nothing of the type.
fn note_mismatch(given: &Value, default: &Value, place: &Place, findings: &mut Findings) {
    let is_map = |value: &Value| value.as_map().is_some();
    if is_map(given) != is_map(default) && default.is_true() && !given.is_nil() && !given.is_unknown() {
        let (given, default) = (given.kind_name(), default.kind_name());
        findings.warn(format!("the value {place} is a {given} and replaces a default that is a {default}"));
    }
}

fn drop_nulls(map: &Map) {
    let mut nulls = Vec::new();
    for (key, value) in map.borrow().iter() {
        match value {
            Value::Nil => nulls.push(key.clone()),
            Value::Map(inner) => drop_nulls(inner),
            _ => {}
        }
    }
    for key in nulls {
        map.remove(key);
    }
}

/// Gives a subchart its parent's `global`. The parent wins, except where only one of the two has a map.
fn pass_globals(parent: &Map, child: &Map, findings: &mut Findings) {
    let globals = |values: &Map| values.get("global").unwrap_or_else(|| Map::new().into());
    let (from, to) = match (globals(parent), globals(child)) {
        (Value::Map(from), Value::Map(to)) => (from, to),
        (from, _) if from.is_unknown() => return drop(child.insert("global", from)),
        (_, to) if to.is_unknown() => return,
        _ => return findings.warn("the value global is not a map, so subcharts do not get it".into()),
    };
    for (key, value) in from.entries() {
        match (value, to.get(&key)) {
            (Value::Map(map), None) => drop(to.insert(key, map.shallow_copy())),
            (Value::Map(map), Some(Value::Map(own))) => {
                let merged = map.shallow_copy();
                fill_gaps(&merged, &own);
                to.insert(key, merged);
            }
            (value, _) if value.is_unknown() => drop(to.insert(key, value)),
            (Value::Map(_), Some(_)) | (_, Some(Value::Map(_))) => {}
            (value, _) => drop(to.insert(key, value)),
        }
    }
    child.insert("global", to);
}
