//! Decides what a run of a release does. Nothing here reads a cluster, a clock or the environment.

pub mod model;
pub mod plan;
