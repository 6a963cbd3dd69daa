//! Finds the known key that an unknown one was most likely meant to be.

use std::cmp::Reverse;

use davit_template::Value;
use davit_template::survey::{Place, Places};

use super::level::{Level, enter};

/// Comparing two keys takes the product of their lengths, and nobody types a longer one.
const LONGEST_KEY: usize = 100;

pub(super) struct Nearest {
    pub path: Vec<String>,
    /// Whether one wrong letter or one missing level is all that parts the key from one that a template names.
    pub is_slip: bool,
}

/// The kinds of mistake, from the most likely to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mistake {
    Case,
    Letter,
    MissingLevel,
    ExtraLevel,
    Letters(usize),
}

pub(super) fn nearest(known: &Places, level: &Level, key: &str, value: &Value) -> Option<Nearest> {
    let keys_of = |places: &[Place]| places.iter().flat_map(|place| &known[*place].keys).collect::<Vec<_>>();
    let find = |places: &[Place]| places.iter().filter_map(|place| known[*place].keys.get(key)).collect::<Vec<_>>();
    let path = |level: &Level, keys: &[&str]| {
        level.path.iter().cloned().chain(keys.iter().map(|key| (*key).to_owned())).collect::<Vec<_>>()
    };
    let mut choices = Vec::new();
    for (name, place) in keys_of(&level.places) {
        choices.extend(misspelling(key, name).map(|mistake| (mistake, *place, path(level, &[name]))));
        let below = if name == "global" { enter(known, &level.places, name) } else { vec![*place] };
        choices
            .extend(find(&below).into_iter().map(|place| (Mistake::MissingLevel, *place, path(level, &[name, key]))));
    }
    if let Some(outer) = level.outer {
        choices.extend(find(&outer.places).into_iter().map(|place| (Mistake::ExtraLevel, *place, path(outer, &[key]))));
    }
    let is_slip = choices.iter().any(|(mistake, place, _)| *mistake <= Mistake::MissingLevel && known[*place].is_named);
    // A place that knows more of the keys within the value is the more likely one.
    let fit = |place: Place| {
        value.as_map().map_or(0, |map| known[place].keys.keys().filter(|inner| map.contains(inner)).count())
    };
    let best = choices.into_iter().map(|(mistake, place, path)| (Reverse(fit(place)), mistake, path)).min();
    best.map(|(.., path)| Nearest { path, is_slip })
}

fn misspelling(given: &str, known: &str) -> Option<Mistake> {
    let longest = given.len().max(known.len());
    let allowed = longest / 3;
    if longest > LONGEST_KEY || given.len().abs_diff(known.len()) > allowed {
        return None;
    }
    match strsim::osa_distance(&given.to_lowercase(), &known.to_lowercase()) {
        0 => Some(Mistake::Case),
        edits if edits > allowed => None,
        1 => Some(Mistake::Letter),
        edits => Some(Mistake::Letters(edits)),
    }
}
