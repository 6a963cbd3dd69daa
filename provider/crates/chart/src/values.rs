//! From the user's layers and the charts' defaults to the values of each enabled chart.

pub(crate) mod coalesce;
pub(crate) mod dependencies;
pub(crate) mod file;
pub(crate) mod layers;
pub(crate) mod node;
pub(crate) mod set;
pub(crate) mod tree;
