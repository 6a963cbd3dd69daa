//! Finds values such as `1000000` that end up in a string as `1e+06`, because a values file has only floats.

use std::collections::BTreeMap;

use davit_template::{Map, Str, Value, format};

/// The paths of the values that print with an exponent, by how they print.
#[derive(Default)]
pub(crate) struct LargeNumbers(BTreeMap<String, String>);

impl LargeNumbers {
    pub fn in_values(values: &Map) -> Self {
        let mut numbers = Self(BTreeMap::new());
        numbers.collect(&Value::Map(values.clone()), &mut Vec::new());
        numbers
    }

    fn collect(&mut self, value: &Value, path: &mut Vec<Str>) {
        match value {
            Value::Float(number, marks)
                if number.abs() >= 1e6 && marks.without(davit_marks::Marks::FROM_VALUES).is_empty() =>
            {
                let printed = format::display(&number.abs().into()).unwrap_or_default().lossy().into_owned();
                let spelled = || path.iter().map(Str::redacted).collect::<Vec<_>>().join(".");
                self.0
                    .entry(printed)
                    .and_modify(|paths| *paths += &format!(" or {}", spelled()))
                    .or_insert_with(spelled);
            }
            Value::List(items) => items.iter().for_each(|item| self.collect(item, path)),
            Value::Map(map) => {
                for (key, item) in map.borrow().iter() {
                    path.push(key.clone());
                    self.collect(item, path);
                    path.pop();
                }
            }
            _ => {}
        }
    }

    /// A quick test that rules out nearly every document.
    pub(super) fn may_be_in(&self, text: &str) -> bool {
        !self.0.is_empty() && memchr::memmem::find(text.as_bytes(), b"e+").is_some()
    }

    pub(super) fn found_in(&self, text: &str) -> impl Iterator<Item = String> {
        text.match_indices("e+").filter_map(|(at, _)| {
            let start = text[..at].trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').len();
            let end = text.len() - text[at + 2..].trim_start_matches(|c: char| c.is_ascii_digit()).len();
            self.0.get(&text[start..end]).cloned()
        })
    }
}
