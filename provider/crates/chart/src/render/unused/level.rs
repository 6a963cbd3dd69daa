//! Where a map of the given values stands among the places that the chart knows.

use davit_template::survey::{Place, Places};

/// One map of the given values, with the places that describe it.
pub(super) struct Level<'a> {
    pub outer: Option<&'a Level<'a>>,
    pub path: Vec<String>,
    pub places: Vec<Place>,
}

/// The places that describe what is under `key`. A chart hands its globals to every chart below it.
pub(super) fn enter(known: &Places, parents: &[Place], key: &str) -> Vec<Place> {
    let (mut parents, mut places) = (parents.to_vec(), Vec::new());
    while let Some(parent) = parents.pop() {
        places.extend(known[parent].keys.get(key).copied().into_iter().chain(known[parent].any_key));
        if key == "global" {
            parents.extend(known.subcharts(parent).map(|(_, subchart)| subchart));
        }
    }
    places
}
