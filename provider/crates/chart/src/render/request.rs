//! What a caller gives to a render.

use davit_marks::Marked;
use davit_template::{Host, Map, Value};

use crate::{Capabilities, Generated, ValuesLayer};

/// What templates see as `.Release`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_install: bool,
}

/// Answers the template function `lookup`.
pub trait Lookup: Send + Sync {
    /// The object with its marks, a list if `name` is empty, or `{}` if there is none. It may block.
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Marked, String>;
}

/// Everything that a render depends on, apart from the chart.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub release: &'a Release,
    pub values: &'a [ValuesLayer],
    pub capabilities: &'a Capabilities,
    /// Adds the kinds in the enabled charts' `crds/` to `.Capabilities.APIVersions`.
    pub own_crds_are_served: bool,
    /// Does not check the values against any `values.schema.json`.
    pub skips_schema: bool,
    /// Puts the subcharts' notes after the chart's own.
    pub adds_subchart_notes: bool,
    /// A post-renderer may decrypt cipher text, which is then looked for in what that prints.
    pub has_post_renderer: bool,
    /// What `now` gives.
    pub now: jiff::Timestamp,
    /// The real time, for certificates.
    pub clock: jiff::Timestamp,
    /// The generated values of earlier renders, to be replayed.
    pub generated: &'a Generated,
    /// Without one, `lookup` finds nothing.
    pub lookup: Option<&'a dyn Lookup>,
}

impl Host for Request<'_> {
    fn now(&self) -> jiff::Timestamp {
        self.now
    }

    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Value, String> {
        let Some(cluster) = self.lookup else { return Ok(Map::new().into()) };
        cluster.lookup(api_version, kind, namespace, name).map(|found| Value::from_marked(&found))
    }
}
