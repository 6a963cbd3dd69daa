//! Finds the values that a preview has drawn or read from the clock, and for which its update will have others.
//!
//! An update plan holds the run to each known value of its preview, so these must be unknown there. They are marked in
//! Check, which has the stored inputs and comes after the program's transforms, so a transform still gets real values.

use davit_marks::{Marked, Marks};
use davit_release::Revision;
use serde_json::Value;

use crate::property::places_of;

/// A child's name is made from these, so they cannot be unknown.
const IDENTITY: [&str; 2] = ["/metadata/name", "/metadata/namespace"];

/// Fields that another render may fill differently, each with its place and its value.
#[derive(Clone, Default)]
pub struct Fresh(Vec<(String, Value)>);

impl Fresh {
    /// The fields of `data`, which `revision` has rendered, that its update cannot take over from the `live` object.
    pub fn of(data: &Marked, revision: &Revision, live: Option<&Value>) -> Self {
        let is_looked_up = |place: &str, value: &Value| {
            !data.within(place).has(Marks::GENERATED)
                && revision.lookups.values().any(|answer| !places_of(&answer.value, value).is_empty())
        };
        let fields = data.outermost(Marks::GENERATED | Marks::VOLATILE).filter_map(|place| {
            let value = data.value.pointer(place)?;
            let is_settled = live.and_then(|live| live.pointer(place)) == Some(value) || is_looked_up(place, value);
            (!is_settled).then(|| (place.to_owned(), value.clone()))
        });
        Self(fields.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the object's name or namespace is among the fields.
    pub fn has_identity(&self) -> bool {
        self.0.iter().any(|(place, _)| IDENTITY.contains(&place.as_str()))
    }

    /// Marks the fields as unknown in `inputs`, wherever a transform has put them, unless `old` has the same.
    pub fn hide(&self, inputs: &mut Marked, old: &Value) {
        for (place, value) in &self.0 {
            let mut places = places_of(&inputs.value, value);
            // A short value may equal another field by chance, so its own place is preferred.
            if places.contains(place) || (places.is_empty() && inputs.value.pointer(place).is_some()) {
                places = vec![place.clone()];
            }
            places.retain(|place| !IDENTITY.contains(&&**place) && old.pointer(place) != inputs.value.pointer(place));
            places.into_iter().for_each(|place| inputs.mark(place, Marks::UNKNOWN));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_unknown_unless_something_stored_has_it() {
        let (none, same, other) = (Value::Null, json!({"a": "x"}), json!({"a": "y"}));
        let moved = json!({"b": ["x"]});
        for (marks, live, answer, old, inputs, unknown) in [
            (Marks::GENERATED, &none, &none, &none, &same, Some("/a")),
            (Marks::VOLATILE, &other, &other, &other, &same, Some("/a")),
            (Marks::GENERATED, &same, &none, &none, &same, None),
            (Marks::GENERATED, &none, &none, &same, &same, None),
            (Marks::VOLATILE, &none, &moved, &none, &same, None),
            (Marks::SECRET, &none, &none, &none, &same, None),
            (Marks::GENERATED, &none, &none, &none, &moved, Some("/b/0")),
            (Marks::GENERATED, &none, &none, &none, &other, Some("/a")),
            (Marks::GENERATED, &none, &none, &other, &other, None),
        ] {
            let (mut rendered, mut inputs) = (Marked::from(same.clone()), Marked::from(inputs.clone()));
            rendered.mark("/a", marks);
            let revision = Revision { lookups: [(String::new(), answer.clone().into())].into(), ..Revision::default() };
            Fresh::of(&rendered, &revision, Some(live)).hide(&mut inputs, old);
            assert_eq!(inputs.outermost(Marks::UNKNOWN).next(), unknown, "{marks:?} {live} {answer} {old}");
        }
    }
}
