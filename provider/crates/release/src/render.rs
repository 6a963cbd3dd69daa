//! Renders a chart as the revision that a run is about.

mod certificates;
pub mod donor;
mod emptiness;
pub mod gather;
pub mod generated;
pub mod inherit;
pub mod installed;
pub mod lookups;
pub mod pins;
pub mod renderer;
pub mod revisions;
pub mod source;
pub mod takeover;
pub mod unknowns;
mod unused;
