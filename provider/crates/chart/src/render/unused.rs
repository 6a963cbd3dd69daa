//! Finds the keys of the user's values that a chart does not use.
//!
//! A key must meet two tests. The chart does not know it: no `values.yaml`, schema, condition or template has it at that
//! place. And the render does not read it: the output stays the same when the key is removed, and when its value is
//! altered. Ordinary renders take no part in this, and so keep no account of what they read.

mod known;
mod level;
mod nearest;
mod suspects;
mod trials;

use std::fmt;

use davit_template::{Engine, Map};

use self::trials::Trials;
use super::capabilities::KubeVersion;
use crate::findings::Findings;
use crate::values::node::Node;
use crate::values::{dependencies, layers};
use crate::{Chart, Error, Request};

/// A key of the user's values that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnusedValue {
    /// It ends at the first key that the chart does not know.
    pub path: Vec<String>,
    /// The known key that was most likely meant.
    pub nearest: Option<Vec<String>>,
}

impl fmt::Display for UnusedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: the chart does not use it.", spelled("values", &self.path))?;
        self.nearest.iter().try_for_each(|nearest| write!(f, " Did you mean {}?", spelled("", nearest)))
    }
}

fn spelled(start: &str, path: &[String]) -> String {
    path.iter().fold(start.to_owned(), |before, key| {
        match !key.is_empty() && key.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)) {
            true if before.is_empty() => key.clone(),
            true => format!("{before}.{key}"),
            false => format!("{before}[{key:?}]"),
        }
    })
}

impl Chart {
    /// The unused keys of the request's values, in order. It is worth asking only after a render that has
    /// [`has_undeclared_values`](crate::Rendered::has_undeclared_values).
    ///
    /// The templates may run several times, so the request should replay the generated values and the lookups of that
    /// render. Whatever is in doubt counts as used: there is no result if an unknown decides the structure, or if the
    /// chart does not render.
    pub fn unused_values(&self, request: &Request) -> Vec<UnusedValue> {
        self.on_render_thread(|| self.find_unused(request)).unwrap_or_default()
    }

    fn find_unused(&self, request: &Request) -> Result<Vec<UnusedValue>, Error> {
        let mut findings = Findings::default();
        let given = layers::merge(request.values, &mut findings)?;
        let mut engine = Engine::new();
        let Some(known) = known::gather(&dependencies::resolve_all(self)?, &given, request, &mut engine)? else {
            return Ok(Vec::new());
        };
        let suspects = suspects::find(&known.places, &given);
        if suspects.is_empty() {
            return Ok(suspects);
        }
        let root = dependencies::resolve(self, &given, &mut findings)?;
        if findings.unknown_decided_structure {
            return Ok(Vec::new());
        }
        engine.forget_templates();
        if known.sums_all_values {
            engine.blank_checksums();
        }
        let trials = Trials::begin(engine, &root, &given, request, KubeVersion::of(request.capabilities)?);
        Ok(trials.map(|mut trials| trials.without_effect(&suspects)).unwrap_or_default())
    }
}

/// Whether `given` has a key that the defaults lack, apart from those in a map that the defaults leave to the user.
pub(super) fn has_undeclared(given: &Map, root: &Node) -> bool {
    fn lacks(given: &Map, defaults: &Map, chart: Option<&Node>) -> bool {
        given.borrow().iter().any(|(key, value)| {
            let Some(default) = defaults.get(key) else { return true };
            let Some((given, defaults)) = value.as_map().zip(default.as_map()) else { return false };
            let is_key = |name: &str| name.as_bytes() == key.as_bytes();
            let subchart = chart.and_then(|chart| chart.children.iter().find(|child| is_key(&child.name)));
            // Other charts have defaults for these keys, so an empty map here does not leave them to the user.
            let is_shared = chart.is_some_and(|chart| {
                let mut listed = chart.chart.metadata.dependencies.iter().flatten();
                is_key("global") || subchart.is_some() || listed.any(|entry| is_key(entry.local_name()))
            });
            (is_shared || !defaults.is_empty()) && lacks(given, defaults, subchart)
        })
    }
    lacks(given, &root.defaults, Some(root))
}
