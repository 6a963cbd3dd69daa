//! The tree of a chart and its subcharts, as one render uses them.

use davit_template::Map;

use super::file;
use crate::{Chart, Dependency, Error};

/// One use of a chart in a render.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub chart: &'a Chart,
    /// The alias, if there is one.
    pub name: String,
    /// Never changed in place, so the aliases of a chart can share it.
    pub defaults: Map,
    /// Once resolved: the enabled entries, named by their aliases.
    pub dependencies: Option<Vec<Dependency>>,
    pub children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub(super) fn new(chart: &'a Chart) -> Result<Self, Error> {
        Ok(Self {
            chart,
            name: chart.name().to_owned(),
            defaults: file::defaults(chart)?,
            dependencies: chart.metadata.dependencies.clone(),
            children: chart.subcharts.iter().map(Self::new).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn size(&self) -> usize {
        1 + self.children.iter().map(Self::size).sum::<usize>()
    }
}
