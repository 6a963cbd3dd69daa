//! Decides all that a run does.

pub mod order;
pub mod phases;
