//! Picks the given keys that the chart does not know.

use davit_marks::Marks;
use davit_template::survey::Places;
use davit_template::{Map, Value};

use super::UnusedValue;
use super::level::{Level, enter};
use super::nearest::nearest;

/// How many keys are looked into. It bounds the search for suggestions when the values are meant for another chart.
const MAX_SUSPECTS: usize = 1_000;

pub(super) fn find(known: &Places, given: &Map) -> Vec<UnusedValue> {
    let mut suspects = Vec::new();
    search(known, &Level { outer: None, path: Vec::new(), places: vec![Places::ROOT] }, given, false, &mut suspects);
    suspects
}

fn search(known: &Places, level: &Level, given: &Map, is_taken_whole: bool, suspects: &mut Vec<UnusedValue>) {
    let facts = || level.places.iter().map(|place| &known[*place]);
    if facts().any(|facts| facts.is_free_form) {
        return;
    }
    // Templates pass all of `.Values` around for many reasons, so there only a trial can tell what they read.
    let is_chart = facts().any(|facts| facts.is_chart);
    let is_taken_whole = !is_chart && (is_taken_whole || facts().any(|facts| facts.is_taken_whole));
    let takes_any_key = is_taken_whole || (!is_chart && facts().any(|facts| facts.any_key.is_some()));
    let has_keys = is_chart || facts().any(|facts| !facts.keys.is_empty());
    for (key, value) in given.borrow().iter().filter(|(key, _)| !key.marks().has(Marks::HIDDEN | Marks::UNKNOWN)) {
        let key = key.lossy();
        let path = [level.path.as_slice(), &[key.to_string()]].concat();
        if has_keys && suspects.len() < MAX_SUSPECTS && facts().all(|facts| !facts.keys.contains_key(&*key)) {
            let nearest = nearest(known, level, &key, value);
            // A branch that is printed whole may be switched off by a key of its own, as `enabled` beside a probe's
            // settings. A slip in that key must not pass as one more setting.
            if !takes_any_key || nearest.as_ref().is_some_and(|nearest| nearest.is_slip) {
                suspects.push(UnusedValue { path, nearest: nearest.map(|nearest| nearest.path) });
                continue;
            }
        }
        if let Value::Map(inner) = value {
            let level = Level { outer: Some(level), path, places: enter(known, &level.places, &key) };
            search(known, &level, inner, is_taken_whole, suspects);
        }
    }
}
